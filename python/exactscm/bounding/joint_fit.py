"""Fitting a sample to assumptions that reach across c-components.

A violation of such an assumption is a set of events in independent blocks, so it has
probability 0 only if one of those events has. A local search chooses which event of
each violation to forbid, and each choice leaves an ordinary fit in each block.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import chain, takewhile
from math import inf

from exactscm.arrays import Floats
from exactscm.bounding.block import Event
from exactscm.bounding.factors import Misfit
from exactscm.bounding.problem import Problem, refit
from exactscm.bounding.ranges import Range
from exactscm.bounding.search import AssumptionsViolated, Forbidden
from exactscm.errors import DataError

MOST_FITS = 400
"""The search keeps the best choice that it has after this many fits of a block."""


def fit_jointly(problem: Problem) -> None:
    """Leave the targets as they are, unless it is proved that no model meets them."""
    try:
        if problem.violations:
            Range(problem, "0", None)
    except AssumptionsViolated as proof:
        _refit_together(problem, proof.rare_events)


def _refit_together(problem: Problem, starts: list[Forbidden]) -> None:
    """Move the targets to the likeliest that are found to meet all the assumptions."""
    violations = [
        sorted((k, tuple(e)) for k, e in c.items()) for c in problem.violations
    ]
    places = sorted({place for violation in violations for place, _ in violation})

    @cache
    def fit(place: int, events: frozenset[Event]) -> tuple[Misfit, Floats]:
        factor = problem.factors[place]
        forbidden = [*factor.block.forbidden, *sorted(events, key=tuple)]
        block = replace(factor.block, forbidden=forbidden)
        try:
            return refit(factor._replace(block=block), problem.sizes), block.targets
        except DataError:  # Every mechanism is forbidden.
            return Misfit("", inf, False, inf, 0), block.targets

    def fits(chosen: Forbidden) -> list[tuple[Misfit, Floats]]:
        """Forbid the chosen events, and the last of any violation that they miss."""
        events = chosen | {
            violation[-1] for violation in violations if chosen.isdisjoint(violation)
        }
        return [fit(k, frozenset(e for own, e in events if own == k)) for k in places]

    def loss(chosen: Forbidden) -> float:
        return sum(misfit.statistic for misfit, _ in fits(chosen))

    def best_of(present: Forbidden, others: Iterable[Forbidden]) -> Forbidden:
        tried = takewhile(lambda _: fit.cache_info().misses < MOST_FITS, others)
        return min(chain([present], tried), key=loss)

    options = sorted({event for violation in violations for event in violation[:-1]})
    best = best_of(frozenset(), (start.intersection(options) for start in starts))
    while True:
        steps = [best ^ {option} for option in options]
        if (found := best_of(best, steps)) == best:
            found = best_of(best, (s - {old} for s in steps for old in sorted(best)))
        if found == best:
            break
        best = found

    misfits, targets = zip(*fits(best), strict=True)
    for place, own in zip(places, targets, strict=True):
        block = problem.blocks[place]
        block.refitted |= bool((block.targets != own).any())
        block.targets = own
    labels = "; ".join(problem.blocks[place].label for place in places)
    problem.misfits.append(
        Misfit(
            f"the probabilities of {labels} together meet the assumptions",
            max(misfit.distance for misfit in misfits),
            all(misfit.is_met for misfit in misfits),
            loss(best),
            sum(problem.factors[place].freedom for place in places),
        )
    )
