"""The ends of a query's range: models that reach far, and a proof that none passes.

With one free block the two meet, since the program is linear. With more, the search is
block coordinate descent. The proof then solves a relaxation, in which a block may have
another distribution for each event of the blocks before it. Evidence makes the mean a
ratio, for which see Dinkelbach, "On nonlinear fractional programming" (1967).
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from exactscm.bounding.block import Event
from exactscm.bounding.identify import tightened
from exactscm.bounding.latent import Latent, LatentSearch
from exactscm.bounding.polynomial import Polynomial
from exactscm.bounding.problem import Problem
from exactscm.bounding.program import Mixture, Program
from exactscm.errors import DataError, ImpossibleEvidence, QueryError
from exactscm.tabular.columns import Floats, Ints

CLOSE = 1e-8
"""A model attains an end if it is within this share of the query's range."""

POINT = 1e-11
"""Rounding and the solver stay below this share of the query's largest value."""

MOST_OFFSET = 1e7
"""The most that a query's terms may exceed its range, which rounding would swamp."""

_NOISE = 1e-13
_STARTS = 8
_ROUNDS = 50
_PENALTY = 1e4
"""The cost of a violation, beside the query's. Any value keeps the proof valid."""
_RARE = (_NOISE, 0.003, 0.01, 0.03, 0.1, 1)
"""Probabilities up to which sampling error may be all that there is to an event."""
_HALVINGS = 30
_MOST_PROGRAMS = 2000
"""Halving a gap stops once it has solved this many."""
_EFFORT = 2e7
"""The work of one proof, in events: each program solved counts as 1,000 or more."""

Point = dict[int, Mixture | Latent]
Solvers = Mapping[int, Program | LatentSearch]
Forbidden = frozenset[tuple[int, Event]]
"""Some events, each with its block."""


class End(NamedTuple):
    """The query's value in a model, which is given by some of its blocks."""

    value: float
    point: Point


class AssumptionsViolated(DataError):
    """In every model, some events in separate blocks break an assumption together."""

    rare_events: list[Forbidden]
    """For some models where that is seldom, the events that are rare in them."""


class Search:
    """The bounds on one query. `outer` holds its value in every model."""

    def __init__(self, problem: Problem, query: str, given: str | None) -> None:
        self.problem = problem = problem.copy()
        self.query, self.given = query, given
        self._rng = np.random.default_rng(0)
        self._sums = sums = Polynomial.of(problem, query, given)
        self.scale = max(map(abs, sums.range)) or 1.0
        self._span = min(self.scale, sums.range[1] - sums.range[0]) or self.scale
        self._check_offset()
        for place in problem.rows:
            problem.pin_rows(place, sums.events[place])
        self._programs: dict[int, Program] = {}
        self._loosened: set[int] = set()
        self._least_costs: dict[tuple[int, bytes, bytes], float] = {}
        self._substitute_identified()
        sums.sums[:2] /= sums.denominator.max(initial=0) or 1
        if sums.violation.any() and self._lower_bound(sums.violation) > 1e-9:
            refusal = AssumptionsViolated(
                "no coupling of the tables meets the assumptions"
            )
            refusal.rare_events = list(self._rare_events())
            raise refusal

        (lower, least), (upper, most) = self._end(1), self._end(-1)
        if upper - lower <= 1e-12 * self.scale:
            lower = upper = (lower + upper) / 2
        self.outer = lower + 0.0, upper + 0.0
        self._ends = least, most
        self.free = [problem.blocks[place] for place in sums.blocks()]
        self.sharp = self._is_close(lower, upper) or (
            not any(block.causes for block in self.free)
            and all(
                end is not None and self._is_close(bound, end.value)
                for bound, end in zip(self.outer, self._ends, strict=True)
            )
        )

    def __reduce__(self) -> tuple[type[Self], tuple[Problem, str, str | None]]:
        """The solver's state does not pickle, and the search is repeatable."""
        return type(self), (self.problem, self.query, self.given)

    @cached_property
    def ends(self) -> tuple[End, End] | None:
        """The models that reach furthest, with every block. None if none was found."""
        problem, events = self.problem, self._sums.events
        solvers: dict[int, Program | LatentSearch] = {}
        for place, block in enumerate(problem.blocks):
            if block.causes and block.refitted:
                return None
            if block.causes:
                solvers[place] = latent = LatentSearch(block, events[place], problem)
                if latent.best is None:
                    return None
            else:
                solvers[place] = self._program(place)
        ends = self._ends
        if any(block.causes for block in self.free):
            free = {place: solvers[place] for place in self._sums.blocks()}
            ends = self._furthest(1, free), self._furthest(-1, free)
        rest = {place: solver.start for place, solver in solvers.items()}
        found = [End(end.value, rest | end.point) for end in ends if end is not None]
        return (found[0], found[-1]) if found else None

    def _check_offset(self) -> None:
        sums = self._sums
        size = np.abs(sums.numerator).max(initial=0) / (sums.denominator.sum() or 1)
        if sums.blocks() and size > MOST_OFFSET * self._span:
            raise QueryError(
                f"the query's terms are about {size:.1g} in size, and its range is "
                f"only {self._span:.1g}, which rounding would swamp: subtract a "
                "constant from the values first"
            )

    def _is_close(self, a: float, b: float) -> bool:
        return abs(a - b) <= CLOSE * self._span

    def _program(self, place: int) -> Program:
        if place not in self._programs:
            block, events = self.problem.blocks[place], self._sums.events[place]
            program = Program(tightened(block, events), events, self.problem.sizes)
            if block.causes and not program.is_feasible:
                self._loosened.add(place)
                # A sample can break the equalities that the missing edges imply.
                program = Program(block, events, self.problem.sizes)
            self._programs[place] = program
        return self._programs[place]

    def _substitute_identified(self) -> None:
        """Put in the probabilities that are the same in every model."""
        sums = self._sums
        for place in sums.blocks():
            block = self.problem.blocks[place]
            if block.identify and block.forbidden:
                self._program(place)  # It finds out whether to loosen the block.
            if block.identify and place not in self._loosened:
                probabilities = [block.identify(event) for event in sums.events[place]]
                sums.substitute(place, np.array(probabilities, float))
        for place in sorted(sums.blocks(), key=lambda k: len(sums.events[k])):
            if len(sums.blocks()) > 1 and place in sums.blocks():
                # If any event can move, so can a sum of them with random weights.
                read = sums.costs(place, np.ones(sums.ids.shape[1])) > 0
                costs = self._rng.uniform(1, 2, len(read)) * read
                low, high = (
                    self._program(place).minimise(sign * costs)[1].masses
                    for sign in (1, -1)
                )
                if np.allclose(low[read], high[read], rtol=1e-10, atol=1e-15):
                    sums.substitute(place, low)

    def _end(self, sign: int) -> tuple[float, End | None]:
        """The lower bound (sign 1) or the upper (-1), and the model nearest to it."""
        sums = self._sums
        solvers = {place: self._program(place) for place in sums.blocks()}
        proved = min(sign * end for end in sums.range)
        best = None
        for end in self._descents(sign, solvers):
            if (
                best is None
                or sign * end.value < sign * best.value - _NOISE * self.scale
            ):
                best = end
                weight = self._value(sums.denominator, end.point)
                if self._is_lower_bound(sign, sign * end.value, weight):
                    return sign * max(sign * end.value, proved), end

        likeliest, rarest = (
            -self._lower_bound(-sums.denominator),
            self._lower_bound(sums.denominator),
        )
        if likeliest <= _NOISE:
            raise ImpossibleEvidence(
                f"the evidence {self.given!r} has probability 0 in every model that "
                "fits, or too near it to tell, so nothing can be conditioned on it"
            )
        reached = max(sign * end for end in sums.range)
        reached = reached if best is None else sign * best.value
        if rarest > _NOISE:
            short = min(self._lower_bound(self._objective(sign, reached)), 0)
            proved = max(proved, reached + short / rarest)
        enough = len(self._least_costs) + _MOST_PROGRAMS
        for _ in range(_HALVINGS if likeliest > rarest * (1 + CLOSE) else 0):
            if len(self._least_costs) > enough:
                break
            middle = (proved + reached) / 2
            if self._is_lower_bound(sign, middle, likeliest):
                proved = middle
            else:
                reached = middle
        return sign * proved, best

    # Models that reach far

    def _furthest(self, sign: int, solvers: Solvers) -> End | None:
        ends = self._descents(sign, solvers)
        return min(ends, key=lambda end: sign * end.value, default=None)

    def _descents(self, sign: int, solvers: Solvers) -> Iterator[End]:
        """Local minima of the mean times `sign`, by Dinkelbach's method for ratios."""
        sums = self._sums
        for point in self._starts(solvers):
            if self._value(sums.denominator, point) <= _NOISE:
                self._improve(
                    point, _PENALTY * sums.violation - sums.denominator, solvers
                )
            for _ in range(
                _ROUNDS if self._value(sums.denominator, point) > _NOISE else 0
            ):
                objective = self._objective(sign, sign * self._mean(point))
                if not self._improve(point, objective, solvers):
                    break
            if (
                self._value(sums.denominator, point)
                > _NOISE
                >= self._value(sums.violation, point)
            ):
                yield End(self._mean(point), point)

    def _rare_events(self) -> Iterator[Forbidden]:
        sums = self._sums
        solvers = {place: self._program(place) for place in sums.blocks()}
        for point in self._starts(solvers):
            for _ in range(_ROUNDS):
                if not self._improve(point, sums.violation, solvers):
                    break
            for rare in _RARE:
                yield frozenset(
                    (place, sums.events[place][k])
                    for place, own in point.items()
                    for k in np.flatnonzero(own.masses <= rare)
                )

    def _starts(self, solvers: Solvers) -> Iterator[Point]:
        yield {place: solver.start for place, solver in solvers.items()}
        for _ in range(_STARTS if len(solvers) > 1 else 0):
            yield {
                place: solver.start
                if isinstance(solver, LatentSearch)
                else solver.minimise(self._rng.normal(size=len(solver.start.masses)))[1]
                for place, solver in solvers.items()
            }

    def _improve(self, point: Point, objective: Floats, solvers: Solvers) -> bool:
        """Give each block in turn its best distribution, and say if that helped."""
        sums, moved = self._sums, False
        for place, solver in solvers.items():
            others = {k: own.masses for k, own in point.items() if k != place}
            costs = sums.costs(place, objective * sums.products(others))
            _, found = solver.minimise(costs)
            gain = costs @ (point[place].masses - found.masses)
            noise = _NOISE * (np.abs(costs) @ (point[place].masses + found.masses))
            if (
                gain > noise
                and self._value(sums.denominator, point | {place: found}) > _NOISE
            ):
                point[place], moved = found, True
        return moved

    def _value(self, coefficients: Floats, point: Point) -> float:
        masses = {place: own.masses for place, own in point.items()}
        return float(coefficients @ self._sums.products(masses))

    def _mean(self, point: Point) -> float:
        return self._value(self._sums.numerator, point) / self._value(
            self._sums.denominator, point
        )

    def _objective(self, sign: int, level: float) -> Floats:
        """A sum that is negative just where the mean times `sign` is below `level`."""
        sums = self._sums
        return (
            sign * sums.numerator
            - level * sums.denominator
            + _PENALTY * self.scale * sums.violation
        )

    # Proofs

    def _is_lower_bound(self, sign: int, level: float, weight: float) -> bool:
        """Whether no model is below `level`. The evidence can have that `weight`."""
        rounding = self.scale * min(10 * _NOISE, 1e-10 * weight)
        return self._lower_bound(self._objective(sign, level), -rounding) >= -rounding

    def _lower_bound(self, coefficients: Floats, enough: float = np.inf) -> float:
        """A bound below a sum: the best of several orders of the blocks."""
        blocks, best = self._sums.blocks(), -np.inf
        if not blocks:
            return float(coefficients.sum())
        turns = ([*blocks[:k], *blocks[k + 1 :], b] for k, b in enumerate(blocks))
        for order in dict.fromkeys(map(tuple, chain([blocks, blocks[::-1]], turns))):
            self._effort = _EFFORT / len(blocks)
            used = np.flatnonzero(coefficients)
            best = max(best, self._nested(coefficients, used, order))
            if best >= enough:
                break
        return best

    def _nested(
        self, coefficients: Floats, used: Ints, order: tuple[int, ...]
    ) -> float:
        """The least over the first block, with the rest chosen anew for each event."""
        place, rest = order[0], order[1:]
        ids = self._sums.ids[place, used]
        events, ranks = np.unique(ids, return_inverse=True)
        if rest and self._effort > 0 and len(used):
            edges = np.cumsum(np.bincount(ranks))[:-1]
            parts = np.split(used[np.argsort(ranks, kind="stable")], edges)
            costs = np.array([self._nested(coefficients, part, rest) for part in parts])
        else:
            # Whatever else a monomial holds is between 0 and 1.
            is_last = ~self._sums.ids[:, used][list(rest)].any(0)
            own = coefficients[used]
            costs = np.bincount(ranks, np.where(is_last, own, np.minimum(own, 0)))
        certain, varying = float(costs[events == 0].sum()), (events > 0) & (costs != 0)
        return certain + self._least(place, events[varying], costs[varying])

    def _least(self, place: int, events: Ints, costs: Floats) -> float:
        if not len(events):
            return 0.0
        scale = float(np.abs(costs).max())
        key = place, events.tobytes(), (costs / scale).tobytes()
        if key not in self._least_costs:
            dense = np.zeros(len(self._sums.events[place]))
            if self._effort < -_EFFORT / 4:
                return float(np.minimum(costs, 0).sum())
            self._effort -= max(len(dense), 1000)
            dense[events] = costs
            self._least_costs[key] = self._program(place).minimise(dense)[0] / scale
        return scale * self._least_costs[key]
