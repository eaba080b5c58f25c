"""A design matrix: dense features, and one-hot factors that stay as codes.

A term is a group of features that share a penalty, such as one column's splines.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from exactscm.arrays import Floats, Ints, total

Floats32 = NDArray[np.float32]
"""Single precision halves the time and the memory, and nuisances need no more."""

CHUNK = 1 << 12
"""Rows at a time, where a whole copy would leave the cache."""


class Dense(NamedTuple):
    """Features, one a line, and the term that each belongs to, counted from 0."""

    lines: Floats32
    terms: list[int]
    smooth: list[bool]
    """By term: whether the data choose its ridge."""

    def take(self, rows: Ints) -> "Dense":
        return self._replace(lines=self.lines.take(rows, axis=1))


class Factor(NamedTuple):
    """One smooth term, with a coefficient for each level."""

    codes: Ints
    levels: int

    def take(self, rows: Ints) -> "Factor":
        return self._replace(codes=self.codes[rows])


@dataclass(frozen=True)
class DesignMatrix:
    """The first feature is the constant 1. Products take one line for each fit."""

    blocks: list[Dense | Factor] = field(default_factory=list)

    def take(self, rows: Ints) -> Self:
        """Some distinct rows, in ascending order."""
        first = self.blocks[0]
        if isinstance(first, Dense) and len(rows) == first.lines.shape[1]:
            return self
        return replace(self, blocks=[block.take(rows) for block in self.blocks])

    @cached_property
    def smooth(self) -> NDArray[np.bool_]:
        flags = (b.smooth if isinstance(b, Dense) else [True] for b in self.blocks)
        return np.concatenate(list(flags))

    @cached_property
    def terms(self) -> Ints:
        """The term of each coefficient."""
        found: list[int] = []
        for block in self.blocks:
            own = block.terms if isinstance(block, Dense) else [0] * block.levels
            first = found[-1] + 1 if found else 0
            found += [first + term for term in own]
        return np.array(found)

    @property
    def factor_sizes(self) -> list[int]:
        return [block.levels for block in self.blocks if isinstance(block, Factor)]

    @property
    def width(self) -> int:
        return len(self.terms)

    def _spans(self) -> Iterator[tuple[slice, Dense | Factor]]:
        start = 0
        for block in self.blocks:
            width = len(block.terms) if isinstance(block, Dense) else block.levels
            yield slice(start, start + width), block
            start += width

    def times(self, coefficients: Floats) -> Floats32:
        singles = coefficients.astype(np.float32)
        parts = (
            singles[:, span] @ block.lines
            if isinstance(block, Dense)
            else singles[:, span].take(block.codes, axis=1)
            for span, block in self._spans()
        )
        found: Floats32 = next(parts)
        for part in parts:
            found += part
        return found

    def transposed(self, values: NDArray[Any]) -> Floats:
        singles = values.astype(np.float32, copy=False)
        parts = [
            singles @ block.lines.T
            if isinstance(block, Dense)
            else [total(block.codes, line, block.levels) for line in values]
            for block in self.blocks
        ]
        return np.concatenate(parts, axis=1, dtype=np.float64)

    def gram(self, weights: Floats) -> "Gram":
        """XᵀWX, in double precision: rounding must not outweigh a light ridge."""
        spans = list(self._spans())
        dense = [(span, block) for span, block in spans if isinstance(block, Dense)]
        factors = [(span, block) for span, block in spans if isinstance(block, Factor)]
        factors.sort(key=lambda each: each[1].levels)
        wide, widest = factors.pop() if factors else (slice(0, 0), None)
        rest = np.r_[tuple(span for span, _ in [*dense, *factors])]
        blocks: list[Dense | Factor] = [block for _, block in dense]
        blocks += [block for _, block in factors]

        end = sum(len(block.terms) for _, block in dense)
        square, roots = np.zeros((len(rest), len(rest))), np.sqrt(weights)
        for start in range(0, len(weights), CHUNK):
            rows = slice(start, start + CHUNK)
            lines = np.concatenate(
                [b.lines[:, rows] for _, b in dense], dtype=np.float64
            )
            lines *= roots[rows]
            square[:end, :end] += lines @ lines.T
        for k, (_, factor) in enumerate(factors, len(dense) + 1):
            start, end = end, end + factor.levels
            square[:end, start:end] = _sums_by_level(blocks[:k], factor, weights)
            square[start:end, :end] = square[:end, start:end].T
        if widest is None:
            return Gram(square, np.zeros((len(rest), 0)), np.zeros(0), rest, wide)
        across = _sums_by_level(blocks, widest, weights)
        return Gram(
            square, across, total(widest.codes, weights, widest.levels), rest, wide
        )


class Gram(NamedTuple):
    """A Gram matrix in blocks. That of the widest factor is diagonal.

    So a factor of any number of levels costs time and memory only in proportion.
    """

    square: Floats
    across: Floats
    diagonal: Floats
    rest: Ints
    """The places of the coefficients in `square`."""
    wide: slice
    """The places of those in `diagonal`."""

    def inverse(self, ridge: Floats) -> "Inverse":
        """The inverse of the matrix plus ridges, by the Schur complement."""
        diagonal = self.diagonal + ridge[self.wide]
        scaled = self.across / diagonal
        complement = self.square + np.diag(ridge[self.rest]) - scaled @ self.across.T
        inner = np.linalg.inv(complement).astype(np.float64, copy=False)
        return Inverse(inner, scaled, 1 / diagonal, self.rest, self.wide)


class Inverse(NamedTuple):
    inner: Floats
    scaled: Floats
    reciprocals: Floats
    rest: Ints
    wide: slice

    def solve(self, lines: Floats) -> Floats:
        """Each line times the inverse."""
        found, wide = np.empty_like(lines), lines[:, self.wide]
        found[:, self.rest] = rest = (
            lines[:, self.rest] - wide @ self.scaled.T
        ) @ self.inner
        found[:, self.wide] = wide * self.reciprocals - rest @ self.scaled
        return found

    def diagonal(self) -> Floats:
        found = np.empty(len(self.rest) + len(self.reciprocals))
        found[self.rest] = np.diag(self.inner)
        found[self.wide] = self.reciprocals + np.einsum(
            "ij,ij->j", self.inner @ self.scaled, self.scaled
        )
        return found


def _sums_by_level(
    blocks: list[Dense | Factor], factor: Factor, weights: Floats
) -> Floats:
    """The weighted sum of each of the blocks' features, at each level of a factor."""
    sums = []
    for block in blocks:
        if isinstance(block, Dense):
            sums += [
                total(factor.codes, line * weights, factor.levels)
                for line in block.lines
            ]
        else:
            pairs = block.codes * factor.levels + factor.codes
            table = total(pairs, weights, block.levels * factor.levels)
            sums += list(table.reshape(block.levels, -1))
    return np.array(sums)
