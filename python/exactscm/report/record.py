"""A report's content as plain data, which its tables, charts and exports all read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from exactscm.errors import Error
from exactscm.measures import PARTS, Group, Interval, Roles


class Record(NamedTuple):
    """Its values are numbers, or arrays of one shape."""

    roles: Roles
    values: Mapping[str, Any]
    parts: Mapping[Group, Mapping[str, Any]]
    """Those of each group's parts that can be had."""
    refused: Mapping[str, Error]
    means: tuple[Any, ...]
    """E[y | x0] and E[y | x1], or nothing."""
    ratio: str | None
    """The kind of ratio that the measures are, or None for differences."""
    magnitude: float | None
    """The size of the numbers that were subtracted, if they were centred first."""
    intervals: Mapping[str, Interval] = {}
    """95% intervals, by key."""
    standard_errors: Mapping[str, float] = {}
    other_measures: Mapping[str, Any] = {}
    """Measures to show beside the 18, by label."""

    def part_interval(self, group: Group, name: str) -> Interval | None:
        sign, key = PARTS[group][name]
        ends = self.intervals.get(key)
        if ends is None or sign > 0:
            return ends
        low, high = ends
        if self.ratio:
            return 1 / high, 1 / low if low else float("inf")
        return 0 - high, 0 - low  # `-high` could give -0.0.

    def part_source(self, group: Group, name: str) -> str:
        """A part in terms of its key, such as `-DE(x1,x0|x1)`."""
        sign, key = PARTS[group][name]
        return key if sign > 0 else f"1/{key}" if self.ratio else f"-{key}"
