"""Raw columns as features: splines for numbers, and one-hot codes for labels.

The splines are those of Wood (2017), "Generalized Additive Models", chapter 5.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Floats, Ints, total
from exactscm.errors import TooLarge
from exactscm.estimation.nuisance.design_matrix import (
    CHUNK,
    Dense,
    DesignMatrix,
    Factor,
    Floats32,
)
from exactscm.tabular.columns import MISSING, Column

MOST_FEATURES = 3000
MOST_CROSSINGS = 50_000_000
"""The levels of the widest factor, times the other features."""

MOST_NUMBERS = 1_500_000_000
"""In the dense part of a design: 6 GB."""

_DENSE_LEVELS = 16
"""A column with more labels than this is cheaper as codes than as indicators."""

_KNOTS = 9
_BULK = np.array([0.001, 0.999])
_SPIKE = 0.2
"""A number that holds this share of the rows gets its own indicator."""

_MOSTLY = 0.5
"""Past this share, as in a count that is mostly 0, all other values are tail."""


class Piece(NamedTuple):
    """One term's features, by level. The last level stands for a missing value."""

    table: Floats
    smooth: bool


def design_of(columns: Sequence[Column], counts: Floats, rows: float) -> DesignMatrix:
    """The additive design for so many `rows`: a constant, and each column's terms."""
    widths = [
        min(len(c.levels), _KNOTS + 3) if c.numeric else len(c.levels) for c in columns
    ]
    # The widest factor is exempt, if its labels recur: see `Gram`.
    widest = max(widths)
    rest = sum(widths) - widest
    if 2 * widest > rows or widest * rest > MOST_CROSSINGS:
        check_width(sum(widths), columns)
    check_width(rest, [c for k, c in enumerate(columns) if k != widths.index(widest)])
    dense = sum(width for width in widths if width <= _DENSE_LEVELS)
    if dense * len(counts) > MOST_NUMBERS:
        raise TooLarge(
            f"{len(counts):,} distinct rows of {dense:,} features are over the limit "
            f"of {MOST_NUMBERS:,} numbers: use fewer columns, or a random sample"
        )
    pieces: list[tuple[Column, Floats32]] = []
    terms, smooth, factors = [0], [False], []
    for column in columns:
        shares = level_shares(column, counts)
        if not column.numeric and len(column.levels) > _DENSE_LEVELS:
            factors.append(factor_of(column))
            continue
        for piece in (_of_numbers if column.numeric else _of_labels)(column, shares):
            pieces.append((column, piece.table.astype(np.float32)))
            terms += [len(smooth)] * len(piece.table)
            smooth.append(piece.smooth)
    lines = np.ones((len(terms), len(counts)), np.float32)
    start = 1
    while pieces:
        column, table = pieces.pop(0)
        table.take(column.codes, 1, lines[start : start + len(table)], mode="wrap")
        start += len(table)
    return DesignMatrix([Dense(lines, terms, smooth), *factors])


def factor_of(column: Column) -> Factor:
    size = len(column.levels) + 1
    return Factor(column.codes.astype(np.intp) % size, size)


def level_shares(column: Column, counts: Floats) -> Floats:
    factor = factor_of(column)
    return total(factor.codes, counts, factor.levels) / counts.sum()  # type: ignore[no-any-return]


def quantile_bins(column: Column, counts: Floats, bins: int) -> Ints:
    """Each row's bin among equally full ones. A missing value gets the bin `bins`."""
    shares = level_shares(column, counts)
    table = np.arange(len(shares))
    if len(shares) > bins:
        table = np.minimum((np.cumsum(shares) - shares / 2) * bins, bins - 1).astype(
            np.intp
        )
    table[MISSING] = bins
    return table[column.codes]


def check_width(width: int, columns: Sequence[Column]) -> None:
    if width > MOST_FEATURES:
        labels = [column for column in columns if not column.numeric] or columns
        widest = max(labels, key=lambda column: len(column.levels))
        raise TooLarge(
            f"the columns make {width:,} features, and the limit is {MOST_FEATURES:,}. "
            f"The widest is {widest.name!r}, with {len(widest.levels):,} values: "
            "merge its labels, or leave it out if it only identifies a row"
        )


def standardised(lines: Floats, shares: Floats) -> Floats:
    """Centred, and scaled together to a variance of 1, or less if a row would pass 3.

    A feature of a few rare rows would otherwise be huge there, and escape its ridge.
    """
    lines = lines - (lines @ shares)[:, None]
    squares = np.einsum("ij,ij->j", lines, lines)
    lines /= max(squares @ shares, squares[shares > 0].max() / 9, 1e-300) ** 0.5
    return lines


def trend(column: Column, shares: Floats) -> Floats:
    """The levels on a scale that is linear in the bulk and logarithmic in the tails.

    A row far out, such as one with 20 offences where most have none, then has no more
    leverage on a fit than the rows around it bear out. A missing value gets the median.
    """
    values = column.levels.astype(np.float64)
    values /= np.abs(values).max() or 1
    gaps = values - _quantiles(values, shares[:-1], 0.5)
    sizes = np.abs(gaps)
    order = np.argsort(sizes, kind="stable")
    usual = _quantiles(sizes[order], (shares[:-1] * (sizes > 0))[order], 0.5)
    bulk = usual if shares.max() > _MOSTLY else 3 * usual
    return np.append(np.arcsinh(gaps / (bulk or 1)), 0)


def _quantiles(values: Floats, shares: Floats, at: float | Floats) -> Floats:
    below = np.cumsum(shares)
    return values[np.searchsorted(below, np.multiply(at, below[-1]))]  # type: ignore[no-any-return]


def _of_labels(column: Column, shares: Floats) -> Iterator[Piece]:
    used = np.flatnonzero(shares)
    indicators = np.eye(len(shares))[used]
    if len(used) == 2:
        yield Piece(standardised(indicators[:1], shares), False)
    elif len(used) > 2:
        yield Piece(indicators - shares[used, None], True)


def _of_numbers(column: Column, shares: Floats) -> Iterator[Piece]:
    def indicator(level: int) -> Piece:
        line = np.arange(len(shares)) == level % len(shares)
        return Piece(standardised(line[None].astype(np.float64), shares), False)

    count = len(column.levels)
    if shares[MISSING] and count:
        yield indicator(MISSING)
    if count < 2:
        return
    scale = trend(column, shares)
    ends = _quantiles(scale[:-1], shares[:-1], _BULK)
    bulk = scale.clip(*ends) if count > _KNOTS and ends[0] < ends[1] else scale
    yield Piece(standardised(bulk[None], shares), False)
    if count < 3:
        return
    knots, rest = scale[:-1], shares[:-1].copy()
    for level in np.flatnonzero(rest > (_SPIKE if count > _KNOTS else _MOSTLY)):
        rest[level] = 0
        yield indicator(int(level))
    if shares.max() > _MOSTLY and count <= 3 * _KNOTS:
        return  # A spline would bend to the few rows at each of the higher counts.
    if count > _KNOTS:
        knots = _quantiles(knots, rest, np.linspace(0.01, 0.99, _KNOTS))
        if shares.max() <= _MOSTLY:
            # An effect may be linear in the raw value all the way out: the data decide.
            yield Piece(
                standardised(np.sinh(scale.clip(-300, 300))[None], shares), True
            )
    knots = knots[np.diff(knots, prepend=-np.inf) > 1e-4]
    if len(knots) > 2:
        yield Piece(_spline(scale, knots, shares), True)


def _spline(scale: Floats, knots: Floats, shares: Floats) -> Floats:
    """Natural cubic splines, in the basis where a ridge penalises their curvature."""
    natural = np.linalg.svd(np.stack([np.ones(len(knots)), knots]))[2][2:]
    energy = natural @ np.abs(knots[:, None] - knots) ** 3 @ natural.T
    sizes, axes = np.linalg.eigh(energy)
    mix = (axes / np.sqrt(sizes.clip(1e-12 * sizes[-1]))).T @ natural
    inside = scale.clip(knots[0], knots[-1])
    line = standardised(inside[None], shares)[0]
    lines = np.empty((len(mix), len(scale)))
    for start in range(0, len(scale), CHUNK):
        gaps = np.abs(knots[:, None] - inside[start : start + CHUNK])
        lines[:, start : start + CHUNK] = mix @ (gaps * gaps * gaps)
    slopes = lines @ (line * shares) / (np.square(line) @ shares)
    for each, slope in zip(lines, slopes, strict=True):
        each -= slope * line  # The straight part is the trend's.
    return standardised(lines, shares)
