"""Each row's posterior over standard normal latents, by adaptive Gauss-Hermite rules.

The nodes are centred on the row's own mode and scaled by its curvature. A fixed rule
would miss a posterior that a precise column makes narrower than the nodes' spacing.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, roots_hermitenorm

from exactscm.arrays import Floats
from exactscm.learn.families import Count, Family
from exactscm.learn.inputs import BadData

_BLOCK = 1 << 19
"""Numbers in a block's largest array, so that memory does not grow with the rows."""


class Evidence(NamedTuple):
    """A column as evidence: its eta is `offset + z @ loadings`."""

    family: Family
    observed: Floats
    offset: Floats
    loadings: Floats

    def eta(self, z: Floats) -> Floats:
        """At nodes of the shape (latents, rows, nodes)."""
        found: Floats = np.tensordot(self.loadings, z, 1) + self.offset[:, None]
        return found


class Posterior(NamedTuple):
    z: Floats
    """The nodes, in the shape (latents, rows, nodes)."""
    weights: Floats
    """Each row's add up to 1."""
    log_evidence: Floats


def blocks(rows: int, width: int) -> Iterator[slice]:
    size = max(_BLOCK // width, 1)
    return (slice(start, start + size) for start in range(0, rows, size))


@cache
def _rule(nodes: int, latents: int, kinked: bool) -> tuple[Floats, Floats]:
    """Points, and the logarithms of their weights for an integral with no kernel."""
    if kinked:
        return _lattice(nodes**latents, latents)
    points, weights = roots_hermitenorm(nodes)
    grid = np.array(list(product(range(nodes), repeat=latents))).T
    logs = np.log(weights / weights.sum()) + points**2 / 2
    return points[grid], logs[grid].sum(axis=0)


def _lattice(least: int, latents: int) -> tuple[Floats, Floats]:
    """A Fibonacci lattice of at least so many points, stretched towards its ends.

    At a corner only the spacing across it counts. Gauss's rule spends most of its nodes
    in the tails, and a grid's points line up, where a lattice's never do.
    """
    stride, size = 1, 2
    while size < least:
        stride, size = size, stride + size
    places = np.outer([1, stride][:latents], np.arange(size)) % size
    even = 6.2 * ((places + 0.5) / size - 0.5)
    points, logs = np.sinh(even), np.log(np.cosh(even)).sum(axis=0)
    return points, logs - logsumexp(logs - (points**2).sum(axis=0) / 2)


def posterior(
    evidence: Sequence[Evidence], nodes: int, kinked: bool = False
) -> Posterior:
    """With `nodes` nodes for each latent, placed for a smooth or kinked integrand."""
    mode, precision = _mode(evidence)
    points, log_weights = _rule(nodes, len(mode), kinked)
    curvatures, axes = np.linalg.eigh(precision)
    spread = axes / np.sqrt(curvatures)[:, None, :]
    z = mode + spread.transpose(1, 0, 2) @ points
    logs = log_weights - 0.5 * (z * z).sum(axis=0)
    for column in evidence:
        logs += column.family.log_density(column.observed[:, None], column.eta(z))
    peak = logs.max(axis=1)
    weights = np.exp(logs - peak[:, None])
    total = weights.sum(axis=1)
    log_evidence = peak + np.log(total) - 0.5 * np.log(curvatures).sum(axis=1)
    return Posterior(z, weights / total[:, None], log_evidence)


def _mode(evidence: Sequence[Evidence]) -> tuple[Floats, Floats]:
    """Each row's mode, and the precision there. The log posterior is concave."""
    loadings = np.array([column.loadings for column in evidence])
    curved = loadings[[isinstance(column.family, Count) for column in evidence]]
    latents = loadings.shape[1]
    outer = loadings[:, :, None] * loadings[:, None, :]
    z = np.zeros((latents, len(evidence[0].observed), 1))
    for _ in range(500):
        terms = [r.family.derivatives(r.observed, r.eta(z)[:, 0]) for r in evidence]
        first, second = np.array(terms).transpose(1, 2, 0)
        gradient = first @ loadings - z[:, :, 0].T
        precision = np.eye(latents) + np.tensordot(second, outer, 1)
        step = _solve(precision, gradient)
        if (gradient * step).sum(axis=1).max() < 1e-12:
            return z, precision
        # A curvature grows at most as exp(change in eta), so this share always climbs.
        change = np.abs(step @ curved.T).max(axis=1, initial=1e-300)
        z += (step.T * np.log1p(change) / change)[:, :, None]
    raise BadData(
        "a row is too far from the others for its latents to be found: "
        "look for a mistyped value"
    )


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    if vectors.shape[1] == 1:
        return vectors / matrices[:, 0]
    return np.asarray(np.linalg.solve(matrices, vectors[:, :, None])[:, :, 0])
