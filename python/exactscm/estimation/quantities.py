"""Which columns a regression takes as quantities, and which as labels."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from exactscm.errors import DataError
from exactscm.tabular.columns import MISSING, Column
from exactscm.values import listing

_FEW_LABELS = 16
"""With no more labels than this, their order matters little."""

_AMOUNT = re.compile(r"\W{0,3}\d[\d.,'\s]*([eE][-+]?\d+)?\W{0,2}")
"""A number as people write it, with any sign, currency or brackets."""

_DATE = re.compile(
    r"(\d{1,4}([-/.])\w{1,3}\2\d{1,4}|(\w+,? )?(\d\d?\.? \w+\.?|\w+\.? \d\d?),? \d{4})"
    r"([ T].*)?"
)
"""Such as 31/12/2024, 31 Dec 2024 and December 31, 2024."""

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?")
_AS_LABELS = 'or, if they are labels, say so with .astype("category") or with --labels'


def for_regression(column: Column) -> Column:
    """The column with dates and durations as numbers.

    Numbers that came as text are refused: as labels they would lose their order.
    """
    if column.declared or not len(column.levels):
        return column
    if column.levels.dtype.kind in "iu":  # Floats would merge those past 2^53.
        wide = column.levels.astype(np.uint64)
        is_huge = max(-int(column.levels[0]), int(column.levels[-1])) > 2**53
        return replace(column, levels=wide - wide[0]) if is_huge else column
    if column.numeric:
        return column
    if (elapsed := _elapsed(column.levels)) is not None:
        levels, places = np.unique(elapsed / pd.Timedelta(days=1), return_inverse=True)
        codes = np.append(places, MISSING)[column.codes]
        return replace(column, levels=levels, codes=codes)
    if len(column.levels) > _FEW_LABELS:
        _check_texts(column.name, [str(level) for level in column.levels])
    return column


def _elapsed(levels: Any) -> Any:
    """The time since the first level, or None if the levels are not times."""
    kind = pd.api.types.infer_dtype(levels)
    if kind == "timedelta":
        return pd.to_timedelta(levels)
    if kind == "time":
        return pd.to_timedelta([f"{level:%H:%M:%S.%f}" for level in levels])
    if kind == "period":
        levels = [level.start_time for level in levels]
    elif kind not in ("date", "datetime") and not (
        kind == "string" and all(map(_ISO_DATE.fullmatch, levels))
    ):
        return None
    times = pd.to_datetime(levels, errors="coerce", utc=True, format="ISO8601")
    return None if times.hasnans else times - times[0]


def _check_texts(name: str, texts: list[str]) -> None:
    stray = max(3, len(texts) / 20)
    words = [text for text in texts if not _DATE.fullmatch(text)]
    if len(words) <= stray:
        raise DataError(
            f"the column {name!r} holds dates as text, such as "
            f"{listing(words or texts, 3)}. Write them all like 2024-12-31 {_AS_LABELS}"
        )
    words = [text for text in texts if not _AMOUNT.fullmatch(text)]
    if len(words) <= stray:
        odd = words or [text for text in texts if not re.fullmatch("-?[0-9.]+", text)]
        raise DataError(
            f"the column {name!r} holds numbers as text, such as "
            f"{listing(odd or texts, 3)}. Make them plain numbers {_AS_LABELS}"
        )
