"""A design matrix: dense features, and one-hot factors that stay as codes.

A term is a group of features that share a penalty, such as one column's splines.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from exactscm.tabular.columns import Floats, Ints, total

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

    def take(self, rows: slice) -> "Dense":
        lines = self.lines[:, rows]
        return self._replace(lines=lines.copy() if rows.step else lines)


class Factor(NamedTuple):
    """One smooth term, with a coefficient for each level."""

    codes: Ints
    levels: int

    def take(self, rows: slice) -> "Factor":
        return self._replace(codes=self.codes[rows])


@dataclass(frozen=True)
class DesignMatrix:
    """The first feature is the constant 1. Products take one line for each fit."""

    blocks: list[Dense | Factor] = field(default_factory=list)

    def take(self, rows: slice) -> Self:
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
            else _sums(block, values)
            for block in self.blocks
        ]
        return np.concatenate(parts, axis=1, dtype=np.float64)

    def gram(self, weights: Floats) -> Floats:
        """XᵀWX, in double precision: rounding must not outweigh a light ridge."""
        gram = np.zeros((self.width, self.width))
        dense = [(s, b) for s, b in self._spans() if isinstance(b, Dense)]
        factors = [(s, b) for s, b in self._spans() if isinstance(b, Factor)]
        places = np.concatenate([np.arange(s.start, s.stop) for s, _ in dense])
        square = np.zeros((len(places), len(places)))
        roots = np.sqrt(weights)
        for start in range(0, len(weights), CHUNK):
            rows = slice(start, start + CHUNK)
            lines = np.concatenate(
                [b.lines[:, rows] for _, b in dense], dtype=np.float64
            )
            lines *= roots[rows]
            square += lines @ lines.T
            if factors:
                lines *= roots[rows]
            for span, factor in factors:
                gram[places, span] += _sums(factor.take(rows), lines)
        gram[np.ix_(places, places)] = square
        for i, (span, factor) in enumerate(factors):
            gram[span, places] = gram[places, span].T
            gram[span, span] = np.diag(total(factor.codes, weights, factor.levels))
            for other_span, other in factors[:i]:
                pairs = factor.codes * other.levels + other.codes
                table = total(pairs, weights, factor.levels * other.levels)
                gram[span, other_span] = table.reshape(factor.levels, -1)
                gram[other_span, span] = gram[span, other_span].T
        return gram

    def inverse(self, gram: Floats, ridge: Floats) -> Floats:
        """The inverse of a Gram matrix plus ridges.

        The widest factor's block is diagonal, and a Schur complement takes it out.
        """
        hessian = gram + np.diag(ridge)
        spans = [span for span, block in self._spans() if isinstance(block, Factor)]
        wide = max(spans, key=lambda span: span.stop - span.start, default=slice(0, 0))
        if wide.stop - wide.start < 64:
            return np.linalg.inv(hessian).astype(np.float64, copy=False)
        rest = np.r_[: wide.start, wide.stop : self.width]
        diagonal, across = np.diag(hessian)[wide], hessian[wide][:, rest]
        scaled = across / diagonal[:, None]
        inner = np.linalg.inv(hessian[np.ix_(rest, rest)] - across.T @ scaled)
        side = scaled @ inner
        hessian[np.ix_(rest, rest)] = inner
        hessian[wide, rest], hessian[rest, wide] = -side, -side.T
        hessian[wide, wide] = side @ scaled.T + np.diag(1 / diagonal)
        return hessian


def _sums(factor: Factor, lines: NDArray[Any]) -> Floats:
    return np.array([np.bincount(factor.codes, line, factor.levels) for line in lines])
