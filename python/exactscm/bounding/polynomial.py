"""A query as sums of monomials, each the product of one event's probability a block."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from exactscm.bounding.block import Event
from exactscm.bounding.problem import Problem
from exactscm.tabular.columns import Floats, Ints, total


@dataclass
class Polynomial:
    """The mean is `numerator` / `denominator`, in models where `violation` is 0."""

    events: list[list[Event]]
    """For each block. The first is certain."""
    ids: Ints
    """For each block, each monomial's event."""
    sums: Floats
    """The coefficients of the three sums."""
    range: tuple[float, float]

    @classmethod
    def of(cls, problem: Problem, query: str, given: str | None) -> Self:
        found = problem.expand(query, given)
        places = [{tuple(e): k for k, e in enumerate(own)} for own in found.events]
        count = len(found.coefficients) // 2
        ids = np.zeros((len(places), count + len(problem.violations)), np.intp)
        ids[:, :count] = found.monomials.reshape(count, len(places)).T
        for monomial, violation in enumerate(problem.violations, count):
            for block, event in violation.items():
                own = places[block]
                ids[block, monomial] = own.setdefault(tuple(event), len(own))
        sums = np.zeros((3, ids.shape[1]))
        sums[:2, :count] = found.coefficients.reshape(count, 2).T
        sums[2, count:] = 1
        return cls([list(own) for own in places], ids, sums, found.range)

    numerator = property(lambda self: self.sums[0])
    denominator = property(lambda self: self.sums[1])
    violation = property(lambda self: self.sums[2])

    def blocks(self) -> list[int]:
        """Those that it reads."""
        return [block for block, ids in enumerate(self.ids) if ids.any()]

    def substitute(self, block: int, masses: Floats) -> None:
        """Put in the probabilities of a block's events, except those that are NaN."""
        probabilities = masses[self.ids[block]]
        known = ~np.isnan(probabilities)
        self.sums[:, known] *= probabilities[known]
        self.ids[block, known] = 0
        # Only whether a violation is possible matters, and rounding must not say so.
        self.sums[2] = self.violation > 1e-14
        kept = self.sums.any(0)
        self.ids, self.sums = self.ids[:, kept], self.sums[:, kept]

    def products(self, masses: Mapping[int, Floats]) -> Floats:
        """Each monomial's product over some blocks."""
        found = np.ones(self.ids.shape[1])
        for block, own in masses.items():
            found *= own[self.ids[block]]
        return found

    def costs(self, block: int, coefficients: Floats) -> Floats:
        """The sum of the coefficients of each of a block's events."""
        return total(self.ids[block], coefficients, len(self.events[block]))
