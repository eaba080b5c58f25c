"""Which columns a regression takes as quantities, and which as labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Times(Column):
    """Dates or durations, in days. Dates count from `first`, in its time zone."""

    first: pd.Timestamp | None = None

    def calendar(self) -> list[Column]:
        """The cycles through which a date may act, as labels."""
        if self.first is None:
            return []
        times: Any = self.first + pd.to_timedelta(self.levels, "D").round("ms")
        found = []
        for part in "hour", "day_of_week", "day", "month":
            levels, places = np.unique(getattr(times, part), return_inverse=True)
            if 1 < len(levels) < len(self.levels):
                codes = np.append(places, MISSING)[self.codes]
                found.append(Column(self.name, levels.astype(object), codes))
        return found

    def describe(self) -> str:
        kind = "durations" if self.first is None else "dates"
        return f"{kind}, over {np.ptp(self.levels):,.6g} days"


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
    if (found := _elapsed(column.levels)) is not None:
        elapsed, first = found
        levels, places = np.unique(elapsed / pd.Timedelta(days=1), return_inverse=True)
        codes = np.append(places, MISSING)[column.codes]
        return Times(column.name, levels, codes, first=first)
    if len(column.levels) > _FEW_LABELS:
        _check_texts(column.name, [str(level) for level in column.levels])
    return column


def with_calendars(columns: Sequence[Column]) -> list[Column]:
    """The columns, and then the calendars of those that hold dates."""
    dates = (column for column in columns if isinstance(column, Times))
    return [*columns, *(part for column in dates for part in column.calendar())]


def _elapsed(levels: Any) -> tuple[Any, pd.Timestamp | None] | None:
    """Times as durations, and the date that they count from. Otherwise None."""
    kind = pd.api.types.infer_dtype(levels)
    if kind == "timedelta":
        return pd.to_timedelta(levels), None
    if kind == "time":
        return pd.to_timedelta([f"{level:%H:%M:%S.%f}" for level in levels]), None
    if kind == "period":
        levels = [level.start_time for level in levels]
    elif kind not in ("date", "datetime") and not (
        kind == "string" and all(map(_ISO_DATE.fullmatch, levels))
    ):
        return None
    times = pd.to_datetime(levels, errors="coerce", utc=True, format="ISO8601")
    return None if times.hasnans else (times - times[0], pd.Timestamp(levels[0]))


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
