"""The outcome `y`: an expression of the model language over one column."""

import re
from datetime import datetime, timedelta

import numpy as np

from exactscm import _core
from exactscm.arrays import Floats
from exactscm.errors import DataError, QueryError
from exactscm.tabular.columns import Column
from exactscm.tabular.labels import composed
from exactscm.values import brief, listing

_QUOTED = re.compile(r"""(["'`])(\\.|.)*?\1""", re.DOTALL)


def outcome_column(y: object) -> str:
    """The name of the column that `y` reads."""
    if not isinstance(y, str):
        raise QueryError(f'y is an expression such as "hired == 1", not {brief(y)}')
    names = _core.names_in(composed(y))
    if len(names) != 1:
        raise QueryError(
            f"y must read one column, but {brief(y)} reads {listing(names) or 'none'}. "
            "A label goes in quotes, as in hired == 'yes', and an odd name in backticks"
        )
    return names[0]


def is_bare(y: str, name: str) -> bool:
    """Whether `y` is the column's name and nothing more."""
    return composed(y).strip() in (name, f"`{name}`")


def evaluate(y: str, column: Column) -> Floats:
    """The value of `y` in each row, or NaN where the column is missing."""
    if not len(column.levels):
        raise DataError(f"the outcome {column.name!r} is missing in every row")
    if column.numeric and is_bare(y, column.name):
        levels = column.levels.astype(np.float64, copy=False)
    else:
        _check_order(y, column)
        try:
            levels = _core.evaluate(composed(y), column.name, column.values())
        except QueryError as error:
            raise DataError(
                f"y cannot be taken on the column {column.name!r} "
                f"({listing(column.values(), 8)}): {error}"
            ) from None
    if levels.min() == levels.max():
        raise DataError(
            f"y = {brief(y)} is {levels[0]:g} in every row, so there is nothing to "
            f"compare; the column {column.name!r} holds {listing(column.values())}"
        )
    return np.append(levels, np.nan)[column.codes]


def _check_order(y: str, column: Column) -> None:
    """The language orders labels as text, which would misorder these."""
    if isinstance(column.levels[0], datetime | timedelta):
        raise DataError(
            f"the outcome {column.name!r} holds times: make it a number or an event"
        )
    if column.ordered and re.search(r"[<>]|\b(min|max)\s*\(", _QUOTED.sub("", y)):
        values = column.values()
        texts = [value for value in values if isinstance(value, str)]
        if texts != sorted(texts):
            raise DataError(
                f"y = {brief(y)} would order the labels of {column.name!r} by the "
                f"alphabet, not as {listing(values)}: list the ones that count, as in "
                f"{_core.quote(column.name)} in {texts[-2:]}"
            )
