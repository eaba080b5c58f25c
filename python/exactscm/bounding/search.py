"""The ends of a query's range: models that reach far, and a proof that none passes.

With one free block the two meet, since the program is linear. With more, the models
come from block coordinate descent, and the proof from `Relaxation`. Evidence makes the
mean a ratio, for which see Dinkelbach, "On nonlinear fractional programming" (1967).

It works in floats or in fractions, as the polynomial does. Its values lack the offset.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Numbers
from exactscm.bounding.block import Event
from exactscm.bounding.identify import tightened
from exactscm.bounding.latent import Latent, LatentSearch
from exactscm.bounding.polynomial import Polynomial, Scalar
from exactscm.bounding.problem import Problem
from exactscm.bounding.program import Mixture, Program
from exactscm.bounding.relaxation import Relaxation
from exactscm.bounding.simplex import fractions
from exactscm.errors import DataError, ImpossibleEvidence

NOISE = 1e-13
"""In floats, a probability below this may be rounding error."""

_STARTS = 8
_ROUNDS = 50
_PENALTY = 10_000
"""The cost of a violation, beside the query's. Any value keeps the proof valid."""
_RARE = (NOISE, 0.003, 0.01, 0.03, 0.1, 1)
"""Probabilities up to which sampling error may be all that there is to an event."""
_HALVINGS = 36
_MOST_PROGRAMS = 2000
"""Halving a gap stops once it has solved this many."""

Point = dict[int, Mixture | Latent]
Solvers = Mapping[int, Program | LatentSearch]
Forbidden = frozenset[tuple[int, Event]]
"""Some events, each with its block."""


class End(NamedTuple):
    """The query's value in a model, which is given by some of its blocks."""

    value: Scalar
    point: Point
    evidence: Scalar
    """The denominator there."""


class AssumptionsViolated(DataError):
    """In every model, some events in separate blocks break an assumption together."""

    rare_events: list[Forbidden]
    """For some models where that is seldom, the events that are rare in them."""


class Search:
    """`outer` holds the polynomial's value in every model, and `nearest` are the
    models that came closest to each end. It changes the polynomial.
    """

    def __init__(self, problem: Problem, sums: Polynomial, is_rounded: bool) -> None:
        """`is_rounded` says that the numbers were floats, whatever they are now."""
        self._problem, self._sums = problem, sums
        self.is_exact = sums.is_exact
        self._rng = np.random.default_rng(0)
        self._noise = 0 if sums.is_exact else NOISE
        self._allowed = 100 * NOISE if is_rounded else 0
        """The probability of a violation that may be rounding."""
        self.programs: dict[int, Program] = {}
        self._loosened: set[int] = set()
        self._proof = Relaxation(sums, self._program)
        self._substitute_identified()
        sums.sums[:3] /= sums.denominator.max(initial=0) or 1
        self.scale = min(np.abs(sums.range).max(), sums.size.sum()) or 1
        """The size of the query's terms."""
        if sums.violation.any() and (
            self._proof.lower_bound(sums.violation) > 100 * self._allowed
        ):
            refusal = AssumptionsViolated(
                "no coupling of the tables meets the assumptions"
            )
            refusal.rare_events = list(self._rare_events())
            raise refusal
        self.free = [problem.blocks[place] for place in sums.blocks()]
        (lower, least), (upper, most) = self._end(1), self._end(-1)
        self.outer, self.nearest = (lower, upper), (least, most)

    def models(self) -> tuple[End, End] | None:
        """The models that reach furthest, with every block. None if none was found."""
        problem, events = self._problem, self._sums.events
        solvers: dict[int, Program | LatentSearch] = {}
        for place, block in enumerate(problem.blocks):
            if not block.causes:
                solvers[place] = self._program(place)
            elif block.refitted or block.has_gaps or self.is_exact:
                return None  # The local search cannot meet such targets.
            else:
                solvers[place] = latent = LatentSearch(block, events[place], problem)
                if latent.best is None:
                    return None
        ends = self.nearest
        if any(block.causes for block in self.free):
            free = {place: solvers[place] for place in self._sums.blocks()}
            ends = self._furthest(1, free), self._furthest(-1, free)
        rest = {place: solver.start for place, solver in solvers.items()}
        found = [end._replace(point=rest | end.point) for end in ends if end]
        return (found[0], found[-1]) if found else None

    def rarest_evidence(self) -> Scalar:
        """A bound below the denominator."""
        return self._proof.lower_bound(self._sums.denominator)

    def _program(self, place: int) -> Program:
        if place not in self.programs:
            block, events = self._problem.blocks[place], self._sums.events[place]
            given = events, self._problem.sizes, self.is_exact
            program = Program(tightened(block, events), *given)
            if block.causes and not program.is_feasible:
                self._loosened.add(place)
                # A sample can break the equalities that the missing edges imply.
                program = Program(block, *given)
            if self.is_exact and not program.is_feasible:
                raise DataError(
                    f"no mechanisms give {block.label} the probabilities of their "
                    "rarest values: drop an assumption, or add the edge that is missing"
                )
            self.programs[place] = program
        return self.programs[place]

    def _numbers(self, floats: Numbers) -> Numbers:
        return fractions(floats) if self.is_exact else floats

    def _substitute_identified(self) -> None:
        """Put in the probabilities that are the same in every model."""
        sums = self._sums
        for place in sums.blocks():
            block = self._problem.blocks[place]
            if block.identify and block.forbidden:
                self._program(place)  # It finds out whether to loosen the block.
            if block.identify and place not in self._loosened:
                masses = np.array(list(map(block.identify, sums.events[place])), float)
                known = ~np.isnan(masses)
                sums.substitute(place, self._numbers(np.nan_to_num(masses)), known)
        for place in sorted(sums.blocks(), key=lambda k: len(sums.events[k])):
            if len(sums.blocks()) > 1 and place in sums.blocks():
                # If any event can move, so can a sum of them with random weights.
                read = sums.costs(place, np.ones(sums.ids.shape[1])) > 0
                costs = self._numbers(self._rng.uniform(1, 2, len(read)) * read)
                low, high = (
                    self._program(place).minimise(sign * costs)[1].masses
                    for sign in (1, -1)
                )
                moves = 100 * np.abs(low - high) > self._noise * (1000 * low + 1)
                if not moves[read].any():
                    sums.substitute(place, low, read)

    def _end(self, sign: int) -> tuple[Scalar, End | None]:
        """The lower bound (sign 1) or the upper (-1), and the model nearest to it."""
        sums, proof = self._sums, self._proof
        solvers = {place: self._program(place) for place in sums.blocks()}
        proved, best = min(sign * sums.range), None
        for end in self._descents(sign, solvers):
            if not best or sign * (best.value - end.value) > self._noise * self.scale:
                best, level = end, sign * end.value
                if level <= proved or self._is_lower_bound(sign, level, end.evidence):
                    return sign * max(level, proved), end

        likeliest = -proof.lower_bound(-sums.denominator)
        rarest = self.rarest_evidence()
        if likeliest <= self._noise:
            raise ImpossibleEvidence(
                "the evidence has probability 0 in every model that fits, so nothing "
                "can be conditioned on it"
            )
        reached = sign * best.value if best else max(sign * sums.range)
        if rarest > self._noise:
            short = min(proof.lower_bound(self._objective(sign, reached)), 0)
            proved = max(proved, reached + short / rarest)
        # If the evidence's probability varies, that was not the best level to prove.
        enough = proof.solved + _MOST_PROGRAMS
        for _ in range(_HALVINGS if (likeliest - rarest) * 10**8 > rarest else 0):
            if proof.solved > enough:
                break
            middle = (proved + reached) / 2
            if self._is_lower_bound(sign, middle, likeliest):
                proved = middle
            else:
                reached = middle
        return sign * proved, best

    def _is_lower_bound(self, sign: int, level: Scalar, evidence: Scalar) -> bool:
        """Whether no model is below `level`, given what the denominator can be."""
        rounding = self._noise * self.scale * min(10, 1000 * evidence)
        least = self._proof.lower_bound(self._objective(sign, level), -rounding)
        return bool(least >= -rounding)

    def _objective(self, sign: int, level: Scalar) -> Numbers:
        """A sum that is negative just where the mean times `sign` is below `level`."""
        sums = self._sums
        penalty = _PENALTY * (self.scale + abs(level)) * sums.violation
        return sign * sums.numerator - level * sums.denominator + penalty  # type: ignore[no-any-return]

    # Models that reach far

    def _furthest(self, sign: int, solvers: Solvers) -> End | None:
        ends = self._descents(sign, solvers)
        return min(ends, key=lambda end: sign * end.value, default=None)

    def _descents(self, sign: int, solvers: Solvers) -> Iterator[End]:
        """Local minima of the mean times `sign`, by Dinkelbach's method."""
        sums = self._sums
        for point in self._starts(solvers, sign * sums.numerator):
            if not self._meets_evidence(point):
                objective = _PENALTY * sums.violation - sums.denominator
                if not self._improve(point, objective, solvers):
                    continue
            for _ in range(_ROUNDS):
                objective = self._objective(sign, sign * self._at(point).value)
                if not self._improve(point, objective, solvers):
                    break
            if self._value(sums.violation, point) <= self._allowed:
                yield self._at(point)

    def _rare_events(self) -> Iterator[Forbidden]:
        sums = self._sums
        solvers = {place: self._program(place) for place in sums.blocks()}
        for point in self._starts(solvers, sums.violation):
            for _ in range(_ROUNDS):
                if not self._improve(point, sums.violation, solvers):
                    break
            for rare in _RARE:
                yield frozenset(
                    (place, sums.events[place][k])
                    for place, own in point.items()
                    for k in np.flatnonzero(own.masses <= rare)
                )

    def _starts(self, solvers: Solvers, objective: Numbers) -> Iterator[Point]:
        """Where to descend from: any point, then random corners, then a greedy one."""
        sums = self._sums

        def corner(costs: Mapping[int, Numbers]) -> Point:
            return {
                place: solver.start
                if isinstance(solver, LatentSearch)
                else solver.minimise(costs[place])[1]
                for place, solver in solvers.items()
            }

        yield {place: solver.start for place, solver in solvers.items()}
        if len(solvers) < 2:
            return
        inside = dict.fromkeys(solvers, 0 * sums.range[:1])
        for _ in range(_STARTS):
            draws = {k: self._rng.normal(size=len(sums.events[k])) for k in solvers}
            point = corner({k: self._numbers(own) for k, own in draws.items()})
            inside = {k: inside[k] + own.masses / _STARTS for k, own in point.items()}
            yield point
        # At a corner, a long product is 0 and stays so whatever one block does. Between
        # the corners it is positive, so there each block can tell which way to go.
        for aim in objective, -objective, -sums.denominator:
            yield corner({k: self._costs(k, aim, inside) for k in solvers})

    def _costs(
        self, place: int, objective: Numbers, masses: Mapping[int, Numbers]
    ) -> Numbers:
        """What each of a block's events adds to a sum, with the other blocks held."""
        others = {k: own for k, own in masses.items() if k != place}
        return self._sums.costs(place, objective * self._sums.products(others))

    def _improve(self, point: Point, objective: Numbers, solvers: Solvers) -> bool:
        """Give each block in turn its best distribution, and say if that helped."""
        moved = False
        for place, solver in solvers.items():
            costs = self._costs(place, objective, _masses(point))
            old, found = point[place].masses, solver.minimise(costs)[1]
            noise = self._noise * (np.abs(costs) @ (old + found.masses))
            is_better = costs @ (old - found.masses) > noise
            if is_better and self._meets_evidence(point | {place: found}):
                point[place], moved = found, True
        return moved

    def _value(self, coefficients: Numbers, point: Point) -> Scalar:
        return coefficients @ self._sums.products(_masses(point))

    def _meets_evidence(self, point: Point) -> bool:
        return bool(self._value(self._sums.denominator, point) > self._noise)

    def _at(self, point: Point) -> End:
        above, below = self._value(self._sums.sums[:2], point)
        return End(above / below, point, below)


def _masses(point: Point) -> dict[int, Numbers]:
    return {place: own.masses for place, own in point.items()}
