"""A query's range with its leading digits: the choice of arithmetic, and its error.

| The inputs | Arithmetic | Error |
|---|---|---|
| A small model in rational numbers | Fractions | None |
| Others, where no probability is tiny | Floats, with HiGHS | From its tolerances |
| The rest | Fractions | From solving again with the inputs' last digits changed |

The last is the perturbation method of La Porte and Vignes (1974).
"""

from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from exactscm.base import progress
from exactscm.bounding.polynomial import Polynomial, Scalar
from exactscm.bounding.problem import Problem
from exactscm.bounding.search import NOISE, End, Search
from exactscm.bounding.simplex import fractions
from exactscm.errors import ImpossibleEvidence, QueryError, TooLarge, within_memory

FINEST = 1e-11
"""The least probability that floats can tell from 0, and their error in a mean."""

MOST_MONOMIALS = 100_000
"""In fractions."""

_CLOSE = Fraction(1, 10**8)
"""A model attains an end if it is within this share of the end, and of the width."""

_LIKELY = 1e-6
"""The least probability of evidence that floats may divide by."""

_SMALL = 64, 2000
"""The known events in a block, and the monomials, up to which fractions are quick."""


class Range:
    """The bounds on one query. `outer` holds its value in every model."""

    errors: tuple[Fraction, Fraction, Fraction]
    """What rounding may have done to each end, and to the width."""

    def __init__(self, problem: Problem, query: str, given: str | None) -> None:
        self.problem = problem = problem.copy()
        self.query, self.given = query, given
        self._sums = sums = Polynomial.of(problem, query, given)
        for place in problem.rows:
            problem.pin_rows(place, sums.events[place])
        self._search = search = self._solve()
        lower, upper = (self.value(end) for end in search.outer)
        if upper - lower <= self.errors[2]:
            lower = upper = (lower + upper) / 2
        self.outer = lower, upper
        self.scale, self.free = Fraction(search.scale), search.free
        self.is_exact = search.is_exact
        self.sharp = lower == upper or (
            not any(block.causes for block in self.free)
            and all(map(self._attains, search.nearest, self.outer, self.errors))
        )

    def __reduce__(self) -> tuple[type[Self], tuple[Problem, str, str | None]]:
        """The solver's state does not pickle, and the search is repeatable."""
        return type(self), (self.problem, self.query, self.given)

    def value(self, ratio: Scalar) -> Fraction:
        """The mean, from one of the search's values."""
        return self._sums.offset + Fraction(ratio)

    @property
    def possible(self) -> list[float]:
        """Values that the mean cannot pass, whatever the free tables hold."""
        return [float(self.value(end)) for end in self._sums.range]

    @cached_property
    @within_memory
    def models(self) -> tuple[End, End] | None:
        """The models that reach furthest. None if none was found."""
        try:
            return self._search.models()
        finally:
            progress.finish()

    @property
    def is_slow_to_model(self) -> bool:
        """Whether `models` still has a local search to do, which takes seconds."""
        is_done = "models" in self.__dict__
        return not is_done and any(block.causes for block in self.problem.blocks)

    def _attains(self, end: End | None, bound: Fraction, error: Fraction) -> bool:
        near = _CLOSE * min(abs(bound), self.outer[1] - self.outer[0])
        return end is not None and abs(self.value(end.value) - bound) <= near + error

    def _solve(self) -> Search:
        sums, blocks = self._sums, self.problem.blocks
        is_rational = sums.is_exact and all(b.targets.dtype == object for b in blocks)
        known = max((len(block.known) for block in blocks), default=0)
        if is_rational and known <= _SMALL[0] and sums.ids.shape[1] <= _SMALL[1]:
            with suppress(TooLarge):
                return self._in_fractions(is_rational)
        rarest = self._rarest()
        if prod(rarest) >= FINEST:
            if search := self._in_floats():
                return search
        elif min(rarest) >= FINEST:
            # Only products can be too small for floats, and few answers turn on those.
            with suppress(ImpossibleEvidence):
                if (search := self._in_floats()) and self._is_clear_of_zero(search):
                    return search
        try:
            return self._in_fractions(is_rational)
        except TooLarge as reason:
            raise TooLarge(
                "floats would lose this answer's digits, as it turns on very rare "
                f"events or very small differences, and in fractions {reason}: merge "
                "rare values, or give them fewer parents"
            ) from None

    def _rarest(self) -> list[float]:
        """The least known probability in each block, and the least coefficient as a
        share of the greatest. Their product is about the least that a monomial adds.
        """
        sums = self._sums
        if not sums.blocks():
            return [1.0]
        targets = (self.problem.blocks[place].targets for place in sums.blocks())
        weights = (own[own > 0] for own in (sums.size, sums.denominator))
        share = min(own.min() / own.max() for own in weights if len(own))
        return [float(share), *(float(own.min(initial=1)) for own in targets)]

    def _is_clear_of_zero(self, search: Search) -> bool:
        """Whether the evidence is likely in every model, and no end is nearly 0 but one
        that the query's own values cannot pass.
        """
        is_tiny = any(
            abs(self.value(end)) <= self.errors[0] and end != limit
            for end, limit in zip(search.outer, self._sums.range, strict=True)
        )
        return not is_tiny and search.rarest_evidence() >= _LIKELY

    def _in_floats(self) -> Search | None:
        """None if the error may reach a leading digit."""
        search = Search(self.problem, self._sums.converted(exact=False), True)
        scale = search.scale + max(map(abs, search.outer))
        rarest = min((end.evidence for end in search.nearest if end), default=1)
        # Products of known probabilities are off only in their last digits.
        share = max(FINEST, NOISE / rarest) if search.programs else NOISE / 10
        error = Fraction(share * scale)
        self.errors = error, error, error
        lower, upper = map(self.value, search.outer)
        # Far below the error, a number is taken for 0: no probability is so small.
        unsure = (
            error / 20 < abs(x) < 10**4 * error for x in (lower, upper, upper - lower)
        )
        # Fractions would add nothing to probabilities that HiGHS itself fitted.
        has_more = not any(block.refitted for block in self.problem.blocks)
        return None if share > NOISE / _LIKELY or (has_more and any(unsure)) else search

    def _in_fractions(self, is_rational: bool) -> Search:
        if (count := self._sums.ids.shape[1]) > MOST_MONOMIALS:
            raise TooLarge(
                f"it has {count:,} terms, and the limit is {MOST_MONOMIALS:,}"
            )
        search = Search(self.problem, self._sums.converted(exact=True), not is_rational)
        self.errors = Fraction(0), Fraction(0), Fraction(0)
        if is_rational:
            return search
        rng = np.random.default_rng(0)
        moves = np.array([self._perturbed(rng).outer for _ in range(3)]) - search.outer
        lower, upper = np.abs(moves).max(0)
        self.errors = lower, upper, np.abs(np.diff(moves)).max()
        largest = max(abs(self.value(end)) for end in search.outer)
        if max(lower, upper) > max(largest / 10**4, search.scale / 10**11):
            raise QueryError(
                "the answer turns on digits that the probabilities, which are rounded, "
                "do not have: give them as fractions in a model of tables"
            )
        return search

    def _perturbed(self, rng: np.random.Generator) -> Search:
        """The search again, with each input changed by far more than its rounding."""
        problem, sums = self.problem.copy(), self._sums.converted(exact=True)
        for block in problem.blocks:
            if block.targets.dtype != object:
                block.targets = block.targets * rng.uniform(
                    1, 1 + NOISE, len(block.known)
                )
        shares = fractions(rng.uniform(-NOISE, NOISE, (2, sums.ids.shape[1])))
        sums.sums[:2] += shares * np.array([sums.size, sums.denominator])
        return Search(problem, sums, True)
