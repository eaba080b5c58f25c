"""Columns as integer codes, and the table of counts that they make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exactscm.arrays import Floats, Ints, examples, group_rows, total
from exactscm.errors import DataError
from exactscm.tabular.labels import (
    DECLARED,
    NA,
    as_label,
    check_placeholders,
    check_spellings,
    composed,
    markers_among,
)
from exactscm.values import Value, as_value, listing

MISSING = -1
MISSING_STATE = "missing"
"""What a model calls a missing value that is kept as a category."""

_SHORT_RANGE = 1 << 12
"""Integers within this range are coded by a subtraction, which beats hashing."""


@dataclass(frozen=True)
class Column:
    """Row i holds `levels[codes[i]]`, or nothing where its code is `MISSING`."""

    name: str
    levels: NDArray[Any]
    codes: Ints
    declared: bool = False
    """Whether the user made it a category, so that its numbers are labels."""
    ordered: bool = False
    """Whether it is a category whose levels have an order of their own."""
    markers: tuple[str, ...] = ()
    """The texts in it, such as `N/A`, that were read as missing values."""

    @property
    def numeric(self) -> bool:
        return self.levels.dtype != object

    def take(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows])

    def compact(self) -> Self:
        """The column without the levels that no row holds."""
        used = np.zeros(len(self.levels) + 1, bool)
        for rows in slice(1 << 12), slice(None):  # The first rows often settle it.
            used[self.codes[rows]] = True
            if used[:-1].all():
                return self
        places = np.cumsum(used) - 1
        places[MISSING] = MISSING
        return replace(self, levels=self.levels[used[:-1]], codes=places[self.codes])

    def values(self) -> list[Value]:
        """The levels, as the model language takes them."""
        if self.levels.dtype.kind in "iu" or self.levels.dtype == np.float64:
            return self.levels.tolist()  # type: ignore[no-any-return]
        if self.numeric:  # Through its text, so that a float32 0.1 is 1/10 as well.
            return list(map(float, self.levels.astype(str).tolist()))
        found = (as_value(level) for level in self.levels)
        return [
            str(level) if value is None else value
            for level, value in zip(self.levels, found, strict=True)
        ]

    def code_of(self, given: object) -> int | None:
        """The code of the level that a user names, by the rules that read the data."""
        value = as_value(given)
        if value is None and given is not None:
            value = str(given)  # As `values` spells a date or an interval.
        values = self.values()
        if not isinstance(value, str):
            return values.index(value) if value in values else None
        for plain in composed, as_label:
            texts = [plain(each) if isinstance(each, str) else None for each in values]
            if texts.count(plain(value)) == 1:
                return texts.index(plain(value))
        return None

    def describe(self) -> str:
        """How the column was read, for a report."""
        if self.numeric and len(self.levels):
            return f"numbers from {self.levels.min():g} to {self.levels.max():g}"
        kind = "ordered labels" if self.ordered else "labels"
        shown = listing(replace(self, levels=self.levels[:7]).values(), 6)
        return f"{len(self.levels):,} {kind} ({shown})"

    def show(self, row: int) -> str:
        """`name = value`, for a message."""
        code = self.codes[row]
        if code == MISSING:
            return f"{self.name} missing"
        return f"{self.name} = {listing(self.levels[code : code + 1].tolist())}"


def encode(name: str, series: "pd.Series[Any]", is_outcome: bool = False) -> Column:
    """Code a column by the rules in `labels`. Its levels ascend, or keep their order.

    What a user declares is taken at its word, except in an outcome, where a stray
    label would count as a failure.
    """
    column = _coded(name, series, is_outcome)
    if column.numeric or not any(isinstance(x, str) for x in column.levels):
        return column
    labels = column.compact().levels if column.declared else column.levels
    if is_outcome or not (column.ordered or name in series.attrs.get(DECLARED, ())):
        check_spellings(name, labels)
    check_placeholders(name, labels, is_outcome, column.declared)
    return column


def _coded(name: str, series: "pd.Series[Any]", is_outcome: bool = False) -> Column:
    """The column with its labels made plain, and its markers missing."""
    column = _as_given(name, series)
    levels = column.levels
    if column.numeric or not any(isinstance(level, str) for level in levels):
        return column
    texts = [as_label(x) or None if isinstance(x, str) else x for x in levels]
    markers: set[object] = set()
    if NA not in series.attrs:
        labels = [each for each in texts if each is not None]
        markers = markers_among(labels, is_outcome or not column.declared)
    texts = [None if each in markers else each for each in texts]
    if texts == levels.tolist():
        return column
    places, levels = pd.factorize(np.fromiter(texts, object), sort=not column.declared)
    if not column.declared:  # Without its markers, it may be all numbers.
        levels = _plain(name, pd.Index(levels).infer_objects())
    codes = np.append(places, MISSING)[column.codes]
    found = tuple(sorted(map(str, markers)))
    return replace(column, levels=levels, codes=codes, markers=found)


def _as_given(name: str, series: "pd.Series[Any]") -> Column:
    if hasattr(getattr(series.dtype, "pyarrow_dtype", None), "index_type"):
        dictionary = series.array.__arrow_array__()
        series = dictionary.to_pandas()
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = series.cat.categories.to_numpy(object)
        return Column(name, levels, series.array.codes, True, bool(series.cat.ordered))
    if series.dtype.kind == "c":
        raise DataError(
            f"the column {name!r} holds {series.dtype}: "
            "turn it into real numbers or labels"
        )
    if isinstance(series.dtype, np.dtype) and not series.dtype.isnative:
        series = series.astype(series.dtype.newbyteorder("="))  # As from FITS files.
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biu":
        values = series.to_numpy()
        values = values.view(np.uint8) if values.dtype == bool else values
        low, high = int(values.min()), int(values.max())
        if high - low < _SHORT_RANGE:
            values = values.astype(np.int16) if values.dtype == np.int8 else values
            codes = np.empty(len(values), np.int16)
            np.subtract(values, low, out=codes, casting="unsafe")
            return Column(name, np.array(range(low, high + 1), values.dtype), codes)
    try:
        places, distinct = pd.factorize(series, sort=True)
    except (TypeError, NotImplementedError):  # The second is Arrow's.
        raise DataError(
            f"the column {name!r} holds things that are neither numbers nor labels"
        ) from None
    levels = _plain(name, distinct.infer_objects())
    column = Column(name, levels, places)
    # Nullable floats can hold NaN beside NA.
    if column.numeric and (lacking := np.isnan(levels)).any():
        codes = np.where(lacking[places], MISSING, places)
        return replace(column, codes=codes).compact()
    return column


def _plain(name: str, distinct: "pd.Index[Any]") -> NDArray[Any]:
    """Numbers as a numeric array, and anything else as objects."""
    if isinstance(distinct.dtype, pd.ArrowDtype) and distinct.dtype.kind == "O":
        distinct = pd.Index(distinct.tolist(), tupleize_cols=False)
    if distinct.inferred_type in ("decimal", "mixed-integer-float"):
        distinct = distinct.astype(float)  # Databases hand numbers over as Decimals.
    if distinct.dtype.kind not in "biuf":
        return distinct.to_numpy(object)
    levels = np.asarray(distinct)
    return finite(name, levels.astype(np.uint8) if levels.dtype == bool else levels)


def finite(name: str, numbers: NDArray[Any]) -> NDArray[Any]:
    if np.isinf(numbers).any():
        raise DataError(f"the column {name!r} holds an infinite number")
    return numbers


def cells(columns: Sequence[Column], rows: int) -> tuple[Ints, int]:
    """Each row's rank among the distinct rows, and how many of those there are."""
    return group_rows((column.codes for column in columns), rows)


def is_small(columns: Sequence[Column]) -> bool:
    """Whether the full table of the columns' levels is smaller than their rows."""
    space = prod(len(column.levels) + 1 for column in columns)
    return space <= min(len(columns[0].codes), 1 << 24)


def tabulate(
    columns: Sequence[Column], counts: Floats | None
) -> tuple[list[Column], Floats]:
    """The distinct rows in ascending order, and the count of each."""
    distinct, sums = summed(
        columns, lambda rows: [None if counts is None else counts[rows]]
    )
    return distinct, sums[0]


def summed(
    columns: Sequence[Column], weights: Callable[[slice], Sequence[Floats | None]]
) -> tuple[list[Column], Floats]:
    """The distinct rows in ascending order, and their sums of each line of weights.

    `weights` gives the lines for a slice of the rows. The first is their counts.
    """
    size = len(columns[0].codes)
    if not is_small(columns):
        ids, count = cells(columns, size)
        rows = examples(ids, count)
        sums = np.array([total(ids, line, count) for line in weights(slice(None))])
        return [column.take(rows) for column in columns], sums
    shape = [len(column.levels) + 1 for column in columns]
    shift = sum(prod(shape[i + 1 :]) for i in range(len(shape)))  # Codes start at -1.
    table = np.zeros((len(weights(slice(0))), prod(shape)))
    step = max(1 << 15, 4 * prod(shape))  # A chunk's keys stay in the cache.
    for start in range(0, size, step):
        chunk = slice(start, start + step)
        key = columns[0].codes[chunk].astype(np.int32)
        for column, levels in zip(columns[1:], shape[1:], strict=True):
            key *= levels
            key += column.codes[chunk]
        wide = np.add(key, shift, dtype=np.intp)
        for sums, line in zip(table, weights(chunk), strict=True):
            sums += np.bincount(wide, line, len(sums))
    filled = np.flatnonzero(table[0])
    places = zip(columns, np.unravel_index(filled, shape), strict=True)
    return [replace(column, codes=at - 1) for column, at in places], table[:, filled]


def examples_by_state(name: str, series: "pd.Series[Any]") -> "pd.Series[Any]":
    """Each distinct cell of a column, in its own type, indexed by its state."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = np.arange(MISSING if series.hasnans else 0, len(series.cat.categories))
        cells = pd.Series(pd.Categorical.from_codes(codes, dtype=series.dtype))
    else:
        cells = series.drop_duplicates()
    column = _coded(name, cells)
    states = np.array([*column.values(), MISSING_STATE], object)[column.codes]
    return cells.set_axis(pd.Index(states, dtype=object))
