"""Fitting a sample to assumptions that tie separate components together.

A clash has probability 0 only if one of its events has. So the search chooses which
events to forbid, and each choice leaves an ordinary fit in each block.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import chain, takewhile
from math import inf

from exactscm.bounding.block import Event
from exactscm.bounding.factors import Misfit
from exactscm.bounding.problem import Problem, refit
from exactscm.bounding.search import Bans, Search, UnavoidableClash
from exactscm.errors import DataError
from exactscm.tabular.columns import Floats

MOST_FITS = 400
"""The search keeps the best choice that it has after this many fits of a block."""


def fit_ties(problem: Problem) -> None:
    """Leave the targets as they are, unless it is proved that no model meets them."""
    try:
        if problem.clashes:
            Search(problem, "0", None)
    except UnavoidableClash as proof:
        _untie(problem, proof.unused)


def _untie(problem: Problem, starts: list[Bans]) -> None:
    """Move the targets to the likeliest that are found to meet all the assumptions."""
    clashes = [sorted((k, tuple(e)) for k, e in c.items()) for c in problem.clashes]
    places = sorted({place for clash in clashes for place, _ in clash})

    @cache
    def fit(place: int, banned: frozenset[Event]) -> tuple[Misfit, Floats]:
        factor = problem.factors[place]
        forbidden = [*factor.block.forbidden, *sorted(banned, key=tuple)]
        block = replace(factor.block, forbidden=forbidden)
        try:
            return refit(factor._replace(block=block), problem.sizes), block.targets
        except DataError:  # Every mechanism is forbidden.
            return Misfit("", inf, inf, 0), block.targets

    def fits(chosen: Bans) -> list[tuple[Misfit, Floats]]:
        """A clash that has none of the chosen events loses its last."""
        bans = chosen | {clash[-1] for clash in clashes if chosen.isdisjoint(clash)}
        return [fit(k, frozenset(e for own, e in bans if own == k)) for k in places]

    def loss(chosen: Bans) -> float:
        return sum(misfit.statistic for misfit, _ in fits(chosen))

    def best_of(present: Bans, others: Iterable[Bans]) -> Bans:
        tried = takewhile(lambda _: fit.cache_info().misses < MOST_FITS, others)
        return min(chain([present], tried), key=loss)

    options = sorted({ban for clash in clashes for ban in clash[:-1]})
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
            loss(best),
            sum(problem.factors[place].freedom for place in places),
        )
    )
