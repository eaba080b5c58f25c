"""A table's columns as a matrix of numbers, in which a label is its place in a list."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from exactscm.arrays import Floats, examples
from exactscm.errors import QueryError, TooLarge
from exactscm.learn.inputs import BadData, listed, refusing
from exactscm.tabular.columns import MISSING, encode
from exactscm.tabular.frames import find_column
from exactscm.tabular.labels import as_state
from exactscm.values import listing

MOST_CODES = 32
"""A protected column of whole numbers holds group codes if it has no more values than
this. With more it is a quantity, such as age."""

MOST_LABELS = 1000


def find_protected(protected: Any, names: Sequence[str]) -> tuple[str, ...]:
    """The names of the protected columns, given by name or by position."""
    found = [_find(column, names) for column in listed(protected)]
    if not found:
        raise QueryError("protected is empty: name at least one column")
    return tuple(dict.fromkeys(found))


def _find(column: Any, names: Sequence[str]) -> str:
    if isinstance(column, str) and (name := find_column(names, column)) is not None:
        return str(name)
    position = isinstance(column, Integral) and not isinstance(column, bool)
    if position and 0 <= int(column) < len(names):
        return names[int(column)]
    raise BadData(f"X has no column {column!r}: its columns are {listing(names)}")


def standardize(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The columns with mean 0 and deviation 1, their means, and their deviations."""
    constant = np.ptp(matrix, axis=0) == 0
    center = np.where(constant, matrix[0], matrix.mean(axis=0))
    spread = np.where(constant, 1.0, matrix.std(axis=0))
    return (matrix - center) / spread, center, spread


@dataclass(frozen=True)
class Columns:
    """What `fit` saw: the names, and the labels of the columns that hold labels."""

    names: tuple[str, ...]
    protected: tuple[str, ...]
    labels: dict[str, pd.Index]
    ordered: frozenset[str]
    """The columns whose labels have an order of their own."""

    @classmethod
    def of(cls, frame: pd.DataFrame, protected: Any) -> tuple[Self, Floats]:
        """The columns of a frame, and its rows as numbers."""
        names = tuple(frame.columns)
        chosen = find_protected(protected, names)
        _check_complete(frame)
        labelled = [
            name for name in names if _holds_labels(frame[name], name in chosen)
        ]
        ordered = {v for v in labelled if getattr(frame[v].dtype, "ordered", False)}
        labels = {name: _labels(frame[name], name in ordered) for name in labelled}
        columns = cls(names, chosen, labels, frozenset(ordered))
        return columns, columns.read(frame)

    def unprotected(self) -> list[str]:
        if len(self.names) == len(self.protected):
            raise BadData(f"all {len(self.names)} feature(s) of X are protected")
        return [name for name in self.names if name not in self.protected]

    def read(self, frame: pd.DataFrame) -> Floats:
        _check_complete(frame)
        return np.column_stack([self._read(name, frame[name]) for name in self.names])

    def _read(self, name: str, column: pd.Series) -> Floats:
        with refusing(f"column {name}"):
            if name not in self.labels:
                numbers = _numbers(column)
                if not (np.abs(numbers) < 1e150).all():  # squares must stay finite
                    raise BadData(f"column {name} holds inf, or a value past 1e150")
                return numbers
            codes, seen = pd.factorize(column)
        known = {as_state(label): k for k, label in enumerate(self.labels[name])}
        known |= {label: k for k, label in enumerate(self.labels[name])}
        places = [known.get(label, known.get(as_state(label))) for label in seen]
        if None in places:
            raise BadData(
                f"column {name} had no {seen[places.index(None)]!r} when it was "
                f"fitted: its labels are {listing(self.labels[name])}"
            )
        return np.array(places, float)[codes]

    def changed(self, values: Floats, do: Any) -> Floats:
        """The rows with protected columns set, each to one value or to one a row."""
        if not isinstance(do, Mapping) or not do:
            raise QueryError(
                f"do must map protected columns ({listing(self.protected)}) to values"
            )
        result = values.copy()
        for column, value in do.items():
            name = _find(column, self.names)
            if name not in self.protected:
                raise QueryError(
                    f"do sets {name}, which is not protected: "
                    f"choose from {listing(self.protected)}"
                )
            with refusing(f"do[{name!r}]"):
                settings = pd.Series(value if np.ndim(value) else [value], name=name)
            if np.ndim(value) and len(settings) != len(values):
                raise BadData(
                    f"do has {len(settings)} values of {name} for {len(values)} rows"
                )
            _check_complete(settings.to_frame())
            result[:, self.names.index(name)] = self._read(name, settings)
        return result

    def design(self, values: Floats, names: Iterable[str]) -> Floats:
        """These columns for a regression: an indicator for each label but the first."""
        parts = [np.empty((len(values), 0))]
        for name in names:
            column = values[:, self.names.index(name), None]
            if name in self.labels:
                column = 1.0 * (column == np.arange(1, len(self.labels[name])))
            parts.append(column)
        return np.hstack(parts)

    def design_names(self, names: Iterable[str]) -> list[str]:
        found = []
        for name in names:
            if name in self.labels:
                found += [f"{name}={label}" for label in self.labels[name][1:]]
            else:
                found.append(name)
        return found

    def frame(self, values: Floats) -> pd.DataFrame:
        """The inverse of `read`."""
        return pd.DataFrame(
            {
                name: pd.Categorical.from_codes(column.astype(int), self.labels[name])
                if name in self.labels
                else column
                for name, column in zip(self.names, values.T, strict=False)
            }
        )


def _numbers(column: pd.Series) -> Floats:
    if column.dtype.kind in "cmM":
        raise BadData(f"column {column.name} is {column.dtype}: make it real numbers")
    return column.to_numpy(float)


def _holds_labels(column: pd.Series, protected: bool) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "OU" and any(isinstance(item, str) for item in column):
        return True
    if not protected:
        return False
    with refusing(f"column {column.name}"):
        values = pd.unique(_numbers(column))
    whole = np.isfinite(values).all() and (values == values.round()).all()
    return len(values) <= MOST_CODES and bool(whole)


def _labels(column: pd.Series, ordered: bool) -> pd.Index:
    """A cell for each label that some row holds."""
    name, cells = str(column.name), column.drop_duplicates()
    coded = encode(name, cells).compact()
    if (coded.codes == MISSING).any():
        odd = cells[coded.codes == MISSING].iloc[0]
        raise BadData(
            f"values are missing ({odd!r}) in {name}: drop or fill those rows. If "
            'that is a label, say so with .astype("category")'
        )
    if len(coded.levels) > MOST_LABELS:
        raise TooLarge(
            f"column {name} has {len(coded.levels):,} labels, and the limit is "
            f"{MOST_LABELS:,}: drop it, or make it numeric"
        )
    found = cells.iloc[examples(coded.codes, len(coded.levels))].tolist()
    with refusing(f"column {name} mixes kinds of value"):
        found = sorted(found) if coded.declared and not ordered else found
    labels: pd.Index = pd.Index(found)
    return labels


def _check_complete(frame: pd.DataFrame) -> None:
    counts = frame.isna().sum()
    if counts.any():
        where = ", ".join(f"{name} ({n})" for name, n in counts.items() if n)
        raise BadData(f"values are missing (NaN) in {where}: drop or fill those rows")
