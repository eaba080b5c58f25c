"""The latent-factor model's likelihood, with its exact gradient and Hessian.

With the latents integrated out, the gradient is the posterior mean of the score, and
the Hessian adds the score's posterior covariance (Louis, 1982). Newton's method then
needs about ten passes over the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Floats, distinct_rows
from exactscm.learn.families import Family, Gaussian
from exactscm.learn.newton import Derivatives
from exactscm.learn.quadrature import Evidence, Posterior, blocks, posterior


class Response(NamedTuple):
    """A column to explain. Its design starts with a column of ones."""

    family: Family
    observed: Floats
    design: Floats


class Likelihood:
    """The mean negative log likelihood of the rows.

    A column's parameters are its weights, its loadings on independent latents, and its
    variance if it is Gaussian. A parameter's score is a channel, which varies with the
    latents, times a factor, which does not: all of a column's weights share a channel.
    """

    def __init__(self, columns: Sequence[Response], latents: int) -> None:
        table = np.column_stack([part for column in columns for part in column[1:]])
        first, kinds = distinct_rows(table)
        self.shares = np.bincount(kinds) / len(kinds)
        self.columns = [
            Response(f, x[first], design[first]) for f, x, design in columns
        ]
        self.latents = latents
        self.starts = [0]
        widths = []
        for column in columns:
            extra = latents + isinstance(column.family, Gaussian)
            widths += [column.design.shape[1]] + [1] * extra
            self.starts.append(sum(widths))
        self._channel = np.repeat(np.arange(len(widths)), widths)
        self._channels = len(widths)

    def split(self, parameters: Floats) -> list[tuple[Family, Floats, Floats]]:
        """Each column's family, weights and loadings."""
        found = []
        for (family, _, design), start in zip(self.columns, self.starts, strict=False):
            middle = start + design.shape[1]
            end = middle + self.latents
            if isinstance(family, Gaussian):
                family = Gaussian(float(parameters[end]))
            found.append((family, parameters[start:middle], parameters[middle:end]))
        return found

    def _evidence(self, parameters: Floats, rows: slice) -> list[Evidence]:
        return [
            Evidence(family, x[rows], design[rows] @ weights, loadings)
            for (_, x, design), (family, weights, loadings) in zip(
                self.columns, self.split(parameters), strict=True
            )
        ]

    def log_evidence(self, parameters: Floats, nodes: int) -> Floats:
        """Of each distinct row."""
        return np.concatenate(
            [
                posterior(self._evidence(parameters, rows), nodes).log_evidence
                for rows in blocks(len(self.shares), 4 * nodes**self.latents)
            ]
        )

    def derivatives(self, parameters: Floats, nodes: int) -> Derivatives:
        size, channel = len(parameters), self._channel
        value, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        width = self._channels * max(nodes**self.latents, self._channels) + size
        for rows in blocks(len(self.shares), width):
            evidence, shares = self._evidence(parameters, rows), self.shares[rows]
            found = posterior(evidence, nodes)
            first, second = self._by_channel(evidence, found)
            factors = self._factors(rows)
            weighted = factors * shares[:, None]
            value -= float(shares @ found.log_evidence)
            gradient -= (weighted * first[:, channel]).sum(axis=0)
            for one in range(self._channels):
                own = channel == one
                hessian[own] -= weighted[:, own].T @ (factors * second[:, one, channel])
        return value, gradient, hessian

    def _factors(self, rows: slice) -> Floats:
        factors = np.ones((len(self.shares[rows]), self.starts[-1]))
        for (_, _, design), start in zip(self.columns, self.starts, strict=False):
            factors[:, start : start + design.shape[1]] = design[rows]
        return factors

    def _by_channel(
        self, evidence: Sequence[Evidence], found: Posterior
    ) -> tuple[Floats, Floats]:
        """Each row's first and second derivatives of its log evidence."""
        z, weights, _ = found
        rows, nodes = weights.shape
        basis = np.stack([np.ones_like(weights), *z], axis=1)
        scores = np.empty((rows, self._channels, nodes))
        second = np.zeros((rows, self._channels, self._channels))
        at = 0
        for column in evidence:
            family, own = column.family, slice(at, at + 1 + self.latents)
            slope, curvature = family.derivatives(
                column.observed[:, None], column.eta(z)
            )
            np.multiply(basis, slope[:, None], out=scores[:, own])
            second[:, own, own] = -(basis * (weights * curvature)[:, None]) @ basis.mT
            at = own.stop
            if isinstance(family, Gaussian):
                precision, square = 1 / family.variance, slope * slope
                scores[:, at] = (square - precision) / 2
                mixed = -precision * np.vecdot(scores[:, own], weights[:, None])
                second[:, own, at] = second[:, at, own] = mixed
                second[:, at, at] = precision * (
                    precision / 2 - np.vecdot(square, weights)
                )
                at += 1
        first = np.vecdot(scores, weights[:, None])
        scores -= first[:, :, None]
        scores *= np.sqrt(weights)[:, None]
        return first, second + scores @ scores.mT
