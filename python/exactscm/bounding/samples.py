"""Observed data and experiments, as one table of counts over a graph's variables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from exactscm.arrays import Floats, Ints, group_rows, total
from exactscm.bounding.resampling import Design
from exactscm.values import Value

_RARE = 50
"""A count below this is too skewed for its own resamples to show its error."""


@dataclass(frozen=True)
class Samples:
    """Distinct rows with positive counts. Variables are numbered in causal order."""

    names: list[str]
    states: list[list[Value]]
    ordered: frozenset[int]
    """The variables whose labels are in a declared order."""
    codes: Ints
    """For each variable, its state in each row of data. That is `MISSING` if the sample
    lacks the variable, and one past the last state for a missing outcome."""
    counts: Floats
    regimes: Ints
    """Each row's sample: the observed data, or an experiment."""
    natural: list[frozenset[int]]
    """For each sample, the variables that it records and does not set."""
    designs: list[Design | None]
    """How each sample was drawn. None for an exact distribution."""
    notes: list[tuple[str, str]]
    """How the data were read."""
    at_random: int | None = None
    """The outcome whose missing values are taken to be like those of like rows."""

    @property
    def are_counts(self) -> bool:
        """Whether the counts are sample sizes, as a test needs."""
        return all(self.designs)

    def has_gaps(self, var: int) -> bool:
        """Whether it is an outcome that some rows lack."""
        return bool((self.codes[var] == len(self.states[var])).any())

    def groups(self, variables: Iterable[int], rows: Ints) -> tuple[Ints, int]:
        """Number the distinct settings of some variables in some rows."""
        return group_rows((self.codes[var, rows] for var in variables), len(rows))

    def filled(self) -> Self:
        """With outcomes that are missing at random shared among those of like rows.

        A gap stays where no like row has an outcome. The counts shrink by the most that
        a row stands for, so that no test sees more outcomes than there are.
        """
        if (var := self.at_random) is None or not self.has_gaps(var):
            return self
        rest = [self.regimes, *np.delete(self.codes, var, axis=0)]
        ids, count = group_rows(rest, len(self.counts))
        seen = self.counts * (self.codes[var] < len(self.states[var]))
        whole, part = (total(ids, each, count)[ids] for each in (self.counts, seen))
        times = whole / np.where(part > 0, part, whole)
        counts = np.where(part > 0, seen * times, self.counts)
        return self._with(self.codes, counts / times.max(), self.regimes)

    def resampled(self, rng: np.random.Generator) -> Self:
        """Each sample drawn again from itself."""
        counts = self.counts.copy()
        for regime, design in enumerate(self.designs):
            if design:
                counts[self.regimes == regime] = design.resampled(rng)
        return self._with(self.codes, counts, self.regimes)

    def padded(
        self, units: float, most: int, rng: np.random.Generator
    ) -> Iterator[Self]:
        """Copies with more units in one rare or empty cell, for up to `most` cells.

        Those tried differ from a row of the data in at most one variable.
        """
        rows = np.vstack([self.codes, self.regimes]).T
        place = {row.tobytes(): k for k, row in enumerate(rows)}
        tried, found = set(), 0
        for k in rng.integers(len(rows), size=20 * most):
            cell, regime = rows[k].copy(), self.regimes[k]
            var = rng.choice(sorted(self.natural[regime]))
            cell[var] = rng.integers(len(self.states[var]))
            if not (design := self.designs[regime]) or cell.tobytes() in tried:
                continue
            tried.add(cell.tobytes())
            counts = np.append(self.counts, 0)
            at = place.get(cell.tobytes(), -1)
            if counts[at] < _RARE * design.unit:
                counts[at] += units * design.unit
                more = np.vstack([rows, cell]).T
                yield self._with(more[:-1], counts, more[-1])
                if (found := found + 1) == most:
                    return

    def _with(self, codes: Ints, counts: Floats, regimes: Ints) -> Self:
        kept = counts > 0
        return replace(
            self, codes=codes[:, kept], counts=counts[kept], regimes=regimes[kept]
        )
