"""A query as sums of monomials, each the product of one event's probability a block."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np

from exactscm.arrays import Bools, Ints, Numbers, total
from exactscm.bounding.block import Event
from exactscm.bounding.problem import Problem
from exactscm.bounding.simplex import fractions

Scalar = Any
"""A float or a `Fraction`, as the polynomial's coefficients are."""


@dataclass
class Polynomial:
    """The mean is `offset` + `numerator` / `denominator`, where `violation` is 0."""

    events: list[list[Event]]
    """For each block. The first is certain."""
    ids: Ints
    """For each block, each monomial's event."""
    sums: Numbers
    """The coefficients of the numerator, denominator, size and violation."""
    range: Numbers
    """Two values that the ratio cannot pass."""
    offset: Fraction
    """What the query's values have in common, which would cost the ratio its digits."""

    @classmethod
    def of(cls, problem: Problem, query: str, given: str | None) -> Self:
        found = problem.expand(query, given)
        coefficients = np.array(found.coefficients).reshape(-1, 3).T
        places = [{e: k for k, e in enumerate(own)} for own in found.events]
        count = coefficients.shape[1]
        ids = np.zeros((len(places), count + len(problem.violations)), np.intp)
        ids[:, :count] = found.monomials.reshape(count, len(places)).T
        for monomial, violation in enumerate(problem.violations, count):
            for block, event in violation.items():
                own = places[block]
                ids[block, monomial] = own.setdefault(tuple(event), len(own))
        sums = np.zeros((4, ids.shape[1]), coefficients.dtype)
        sums[:3, :count], sums[3, count:] = coefficients, 1
        events = [list(own) for own in places]
        return cls(events, ids, sums, np.array(found.range), found.offset)

    def converted(self, exact: bool) -> Self:
        """A copy, in fractions or in floats."""
        sums, ends = (
            fractions(each) if exact else each.astype(float)
            for each in (self.sums, self.range)
        )
        return replace(self, ids=self.ids.copy(), sums=sums, range=ends)

    numerator = property(lambda self: self.sums[0])
    denominator = property(lambda self: self.sums[1])
    size = property(lambda self: self.sums[2])
    """The numerator as it would be if no term cancelled another."""
    violation = property(lambda self: self.sums[3])

    @property
    def is_exact(self) -> bool:
        return bool(self.sums.dtype == object)

    def blocks(self) -> list[int]:
        """Those that it reads."""
        return [block for block, ids in enumerate(self.ids) if ids.any()]

    def substitute(self, block: int, masses: Numbers, is_known: Bools) -> None:
        """Put in the probabilities of those of a block's events that are known."""
        known = is_known[self.ids[block]]
        self.sums[:, known] *= masses[self.ids[block, known]]
        self.ids[block, known] = 0
        # Only whether a violation is possible matters, and rounding must not say so.
        self.sums[3] = 1 * (self.violation > (0 if self.is_exact else 1e-14))
        kept = (self.sums != 0).any(0)
        self.ids, self.sums = self.ids[:, kept], self.sums[:, kept]

    def products(self, masses: Mapping[int, Numbers]) -> Numbers:
        """Each monomial's product over some blocks."""
        found = np.ones(self.ids.shape[1], self.sums.dtype)
        for block, own in masses.items():
            found *= own[self.ids[block]]
        return found

    def costs(self, block: int, coefficients: Numbers) -> Numbers:
        """The sum of the coefficients of each of a block's events."""
        return total(self.ids[block], coefficients, len(self.events[block]))
