"""Names for kinds of array, and the grouping of equal rows."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]
Numbers = NDArray[Any]
"""Floats, or fractions."""


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, which are not negative, in order, and each key's place."""
    span = int(keys.max(initial=-1)) + 1
    if span > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(span, bool)  # Where most keys occur, no sort is needed.
    seen[keys] = True
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[keys]


def group_rows(columns: Iterable[NDArray[Any]], rows: int) -> tuple[Ints, int]:
    """Each row's group, and the number of groups. Equal rows share a group.

    If the columns are codes, which are integers from -1, the groups ascend as the rows
    do. Any other column is hashed.
    """
    keys: Ints = np.zeros(rows, np.int64)
    span = 1
    for column in columns:
        if column.dtype.kind != "i":
            import pandas as pd

            column = pd.factorize(column)[0]
        size = int(column.max(initial=-1)) + 2
        if span * size >= 1 << 62:
            found, keys = distinct(keys)
            if (span := len(found)) == rows:
                return keys, rows
        keys *= size
        keys += column
        keys += 1
        span *= size
    found, groups = distinct(keys)
    return groups, len(found)


def examples(groups: Ints, count: int) -> Ints:
    """A row of each group."""
    rows = np.empty(count, np.intp)
    rows[groups] = np.arange(len(groups))
    return rows


def distinct_rows(matrix: NDArray[Any]) -> tuple[Ints, Ints]:
    """A row of each group of a matrix's equal rows, and each row's group."""
    groups, count = group_rows(matrix.T, len(matrix))
    return examples(groups, count), groups


def total(groups: Ints, weights: Numbers | None, count: int) -> Numbers:
    """The sum of the weights in each group: floats, or fractions if they are."""
    if weights is None or weights.dtype != object:
        return np.bincount(groups, weights, count).astype(np.float64, copy=False)
    sums = np.full(count, Fraction(0), object)
    np.add.at(sums, groups, weights)
    return sums
