"""A user's DataFrame, checked: its columns, its weights and its missing values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from exactscm.arrays import Floats
from exactscm.errors import DataError, QueryError
from exactscm.tabular.columns import (
    MISSING,
    Column,
    encode,
    finite,
    is_small,
    tabulate,
)
from exactscm.values import brief, listing

Missing = Literal["error", "drop", "category"]

_MOST_WEIGHT = 1e15
"""Counts add exactly in floats up to about here."""


class Records(NamedTuple):
    """Rows with positive counts, by column. Equal rows may have been merged."""

    columns: dict[str, Column]
    counts: Floats
    dropped: int
    """The count of the rows that `missing="drop"` left out."""


def names_of(role: str, given: object) -> list[str]:
    """The column names in an argument such as `z=`. One name may stand alone."""
    if given is None:
        return []
    if isinstance(given, str):
        return [given]
    if isinstance(given, Iterable) and not isinstance(given, pd.DataFrame):
        names = list(given)
        if all(isinstance(name, str) for name in names):
            return sorted(names) if isinstance(given, set | frozenset) else names
    raise QueryError(f"{role} is a list of column names, not {brief(given)}")


def read_records(
    df: object,
    roles: Mapping[str, Sequence[str]],
    weights: object = None,
    missing: object = "error",
    *,
    complete: Sequence[str] = (),
    raw: str | None = None,
    whole: bool = True,
) -> Records:
    """Code the columns that have a role.

    Under `missing="category"`, the `complete` columns still may lack no value. The
    column `raw` is only ever summed, so floats there are neither sorted nor merged.
    Without `whole`, weights may be fractions.
    """
    if not isinstance(df, pd.DataFrame):
        raise DataError(f"the data must be a pandas DataFrame, not {type(df).__name__}")
    if not isinstance(missing, str) or missing not in ("error", "drop", "category"):
        raise QueryError(
            f'missing is "error", "drop" or "category", not {brief(missing)}'
        )
    if not isinstance(weights, str | None):
        raise QueryError(f"weights is the name of a column, not {brief(weights)}")
    _check_names(df, {**roles, "weights": [] if weights is None else [weights]})
    if len(df) == 0:
        raise DataError("the data have no rows")

    names = [name for names in roles.values() for name in names]
    columns = [_column(name, df[name], name == raw) for name in names]
    counts = None if weights is None else _counts(weights, df[weights], whole)
    if is_small(columns):
        columns, counts = tabulate(columns, counts)
    elif counts is None:
        counts = np.ones(len(df))

    kept = counts > 0
    lacking = {
        c.name: gaps for c in columns if (gaps := kept & (c.codes == MISSING)).any()
    }
    if missing == "category":
        lacking = {name: gaps for name, gaps in lacking.items() if name in complete}
    if lacking and missing != "drop":
        raise _missing_values(lacking, counts, missing)
    for gaps in lacking.values():
        kept &= ~gaps
    dropped = 0
    if not kept.all():
        if not kept.any():
            cause = f"lacks one of {listing(lacking)}" if lacking else "has weight 0"
            raise DataError(f"no row is left: every row {cause}")
        dropped = round(counts[~kept].sum())
        columns, counts = [column.take(kept) for column in columns], counts[kept]
    return Records({c.name: c.compact() for c in columns}, counts, dropped)


def _check_names(df: pd.DataFrame, roles: Mapping[str, Sequence[str]]) -> None:
    labels = list(df.columns)
    role_of: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if name not in labels and name in df.index.names:
                raise DataError(f"{name!r} is in the index: use df.reset_index()")
            if name not in labels:
                raise DataError(
                    f"the data have no column {brief(name)} (given as {role}); "
                    f"the columns are {listing(labels, 60)}"
                )
            if labels.count(name) > 1:
                raise DataError(f"the data have several columns named {name!r}")
            if name in role_of:
                both = f"both in {role_of[name]} and in {role}"
                where = f"twice in {role}" if role == role_of[name] else both
                raise DataError(f"the column {name!r} is {where}: give it one role")
            role_of[name] = role


def _column(name: str, series: "pd.Series[Any]", raw: bool) -> Column:
    if not (raw and series.dtype == np.float64):
        return encode(name, series)
    levels = finite(name, series.to_numpy())
    codes = np.arange(len(levels))
    codes[np.isnan(levels)] = MISSING
    return Column(name, levels, codes)


def _counts(name: str, series: "pd.Series[Any]", whole: bool) -> Floats:
    if series.dtype.kind == "O":  # Numbers in a category, or as Python objects.
        series = series.astype(object).infer_objects()
    if series.dtype.kind not in "biuf":
        raise DataError(f"the weights {name!r} must be numbers, not {series.dtype}")
    counts: Floats = series.to_numpy(np.float64, na_value=np.nan)
    bad = ~((counts >= 0) & (counts <= _MOST_WEIGHT))
    if whole:
        bad |= counts != np.floor(counts)
    if bad.any():
        kind = "frequency counts, which are whole numbers" if whole else "numbers"
        raise DataError(
            f"the weights {name!r} must be {kind} from 0 to {_MOST_WEIGHT:g}, "
            f"but {bad.sum():,} of them are not, such as {counts[bad][0]:g}"
        )
    return counts


def _missing_values(
    lacking: Mapping[str, Any], counts: Floats, missing: str
) -> DataError:
    found = ", ".join(
        f"{round(counts[gaps].sum())} in {name!r}" for name, gaps in lacking.items()
    )
    advice = 'missing="drop" leaves those rows out'
    if missing == "category":
        return DataError(
            f"values are missing that cannot be a category: {found}. {advice}"
        )
    return DataError(
        f"values are missing: {found}. {advice}, "
        'and missing="category" treats a missing value as one more level'
    )
