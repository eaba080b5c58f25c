"""Whether the groups are alike enough to compare, and which columns part them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from exactscm.errors import DataError, NotIdentified
from exactscm.estimation.sample import OTHERS, Sample
from exactscm.report.tables import group_name
from exactscm.tabular.columns import Column, Floats
from exactscm.values import listing

MOST_RATIO = 100.0
"""A row is unmatched where it is over this many times likelier in its own group."""

MOST_UNMATCHED = 0.1

LogDensity = Callable[[Sequence[Column], int], Floats]
"""log P(the columns | a group) in each row, up to a term that the groups share."""


class NoOverlap(DataError, NotIdentified):
    """The data hold no one to compare some of a group with."""


def name_of(sample: Sample, group: int) -> str:
    if group == OTHERS:
        return f"any other {sample.roles.x}"
    return group_name(sample.roles, "x1" if group else "x0")


class Positivity:
    def __init__(self, sample: Sample, log_density: LogDensity) -> None:
        self._sample = sample
        self._log_density = log_density
        self._refusal = cache(self._refusal_of)

    def check(self, a: int, b: int, g: int) -> None:
        """Refuse T(a, b | g) if the rows that it needs have no match.

        It gives the z of group g the w of group b, and then the y of group a.
        """
        sample = self._sample
        if g != b and (refusal := self._refusal(g, b, False)):
            raise refusal
        if a == b:
            return
        # The z that only group b has does not matter to group a.
        moot = g == a and sample.z and self._refusal(b, a, False)
        if not moot and (refusal := self._refusal(b, a, True)):
            raise refusal
        if g != b:
            shift = self._log_ratio(sample.z, g, b, b)
            log_ratio = self._log_ratio([*sample.z, *sample.w], b, a, b)
            log_ratio -= (
                np.maximum(self._log_ratio(sample.z, b, a, b), 0) if moot else 0
            )
            mass = sample.counts[sample.group == b] * np.exp(
                np.minimum(shift, np.log(MOST_RATIO))
            )
            share = mass[log_ratio > np.log(MOST_RATIO)].sum() / mass.sum()
            if share > MOST_UNMATCHED:
                who = f"{name_of(sample, b)}, weighed to the z of {name_of(sample, g)},"
                raise self._message(share, who, a, sample.w)

    def unmatched(self, own: int, other: int, columns: Sequence[Column]) -> float:
        """The share of a group that has no match in another."""
        if not columns:
            return 0.0
        counts = self._sample.counts[self._sample.group == own]
        return float(counts[self._lonely(own, other, columns)].sum() / counts.sum())

    def summary(self) -> list[tuple[str, str]]:
        """A note on how much of each group is unmatched."""
        sample = self._sample
        columns = [*sample.z, *sample.w]
        shares = (
            f"{self.unmatched(g, 1 - g, columns):.1%} of {name_of(sample, g)}"
            for g in (0, 1)
        )
        text = f"{' and '.join(shares)} have no match in the other group."
        return [("Overlap", text)] if columns else []

    def _lonely(self, own: int, other: int, columns: Sequence[Column]) -> Any:
        return self._log_ratio(columns, own, other, own) > np.log(MOST_RATIO)

    def _log_ratio(
        self, columns: Sequence[Column], top: int, bottom: int, group: int
    ) -> Floats:
        rows = self._sample.group == group
        logs = self._log_density(columns, top) - self._log_density(columns, bottom)
        return np.compress(rows, logs)

    def _refusal_of(self, own: int, other: int, with_w: bool) -> NoOverlap | None:
        columns = [*self._sample.z, *(self._sample.w if with_w else [])]
        share = self.unmatched(own, other, columns)
        if share <= MOST_UNMATCHED:
            return None
        blamed = self._blame(own, other, columns)
        return self._message(share, name_of(self._sample, own), other, blamed)

    def _blame(self, own: int, other: int, columns: list[Column]) -> list[Column]:
        """A few columns without which the groups overlap, none of them needless."""
        lonely = self._lonely(own, other, columns)
        counts = self._sample.counts[self._sample.group == own][lonely]

        def parting(column: Column) -> float:
            log_ratio = self._log_ratio([column], own, other, own)[lonely]
            return float(counts @ np.minimum(log_ratio, 2 * np.log(MOST_RATIO)))

        def overlap_without(left_out: list[Column]) -> bool:
            names = {column.name for column in left_out}
            rest = [column for column in columns if column.name not in names]
            return self.unmatched(own, other, rest) <= MOST_UNMATCHED

        ranked = sorted(columns, key=parting, reverse=True)
        sizes = range(1, len(ranked) + 1)
        blamed = next(ranked[:k] for k in sizes if overlap_without(ranked[:k]))
        for column in blamed[-2::-1]:
            fewer = [each for each in blamed if each is not column]
            blamed = fewer if overlap_without(fewer) else blamed
        return blamed

    def _message(
        self, share: float, who: str, other: int, blamed: Sequence[Column]
    ) -> NoOverlap:
        names = listing(column.name for column in blamed)
        return NoOverlap(
            f"the groups do not overlap: {share:.0%} of the rows with {who} have no "
            f"match among those with {name_of(self._sample, other)} (they are over "
            f"{MOST_RATIO:g} times likelier in their own). To blame: {names}. Keep "
            "only the rows that both groups have, or give those columns no role; "
            "either asks another question"
        )
