"""`SweptExplanation.verify`: the identities and a second route, at every point.

It works a block of points at a time, so its memory does not grow with the sweep.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import nan
from time import monotonic
from typing import Any

import numpy as np

from exactscm.arrays import Floats
from exactscm.errors import ImpossibleEvidence
from exactscm.explanation.comparison import Comparison
from exactscm.explanation.model_report import GLANCE
from exactscm.explanation.routes import (
    ENGINES,
    TooSlow,
    attempt,
    by_interpreter,
    other_engine,
    queries,
)
from exactscm.explanation.verification import (
    INTERPRETER,
    TOLERANCE,
    tolerance_far_from_zero,
)
from exactscm.measures import CONTRASTS, from_terms
from exactscm.report.verification import Check, Verification, identity_residuals, worst
from exactscm.sweep.points import Points
from exactscm.sweep.run import Ask, sweep

BLOCK = 1 << 16
"""The points that a pass over the results takes at a time."""

SPOTS = 12
"""The points, beside the ends and an impossible one, that are asked one by one."""

RECORDING = 200
"""About how many times slower an engine may run on symbols than on floats."""

HEAD_START = 0.5
"""A route may use this share of its time before it has anything to show."""


def verify(
    asked: Comparison,
    measures: Mapping[str, Any],
    points: Points,
    method: str,
    for_other_engine: float,
    seconds: float,
) -> Verification:
    """Check the arrays that the engine `method` gave."""
    checker = _Checker(asked, measures, points, method)
    checks = list(checker.identities())
    skipped: dict[str, str] = {}
    other = other_engine(method)
    for name, engine, allowed in [
        (f"{ENGINES[other]} at every point", other, for_other_engine),
        ("plain queries at every point", method, seconds),
    ]:
        with attempt(name, skipped):
            checks.append(Check(name, checker.by_engine(engine, allowed), True))
        if name not in skipped:
            break
    # These share none of the code of sweeps, but cannot vouch for the other points.
    spots = checker.spots()
    with attempt(name := f"{len(spots)} points one by one", skipped):
        checks.append(Check(name, checker.one_by_one(spots, seconds), False))
    with attempt(name := f"{INTERPRETER} at {len(spots)} points", skipped):
        residual, strict = checker.by_interpreter(spots, min(seconds, GLANCE))
        checks.append(Check(name, residual, False, strict))

    if any(check.residual > TOLERANCE * checker.scale for check in checks):
        checker.widen_scale()
    return Verification(tuple(checks), TOLERANCE * checker.scale, skipped)


class _Checker:
    """Each way of checking gives its largest residual, or NaN for a misplaced NaN."""

    def __init__(
        self,
        asked: Comparison,
        measures: Mapping[str, Any],
        points: Points,
        method: str,
    ) -> None:
        self.asked, self.points, self.method = asked, points, method
        self.found = {key: np.asarray(array).ravel() for key, array in measures.items()}
        used = {place for key in measures for place in CONTRASTS[key]}
        self.queries = {k: each for k, each in enumerate(queries(asked)) if k in used}
        self.scale = 0.0
        """The largest mean that has been met."""

    def identities(self) -> Iterator[Check]:
        """NaN is passed over: a measure can be defined where its parts are not."""
        largest: dict[str, float] = {}
        for at, _ in self.points.blocks(BLOCK):
            block = {key: values[at] for key, values in self.found.items()}
            for name, gaps in identity_residuals(block):
                largest[name] = max(largest.get(name, 0.0), _largest(gaps))
        return (Check(name, gap, False) for name, gap in largest.items())

    def by_engine(self, method: str, seconds: float) -> float:
        """Sweep each term as a query of its own.

        No plan shows what the points will cost, so it gives up once it falls behind.
        """
        asked, start, done = self.asked, monotonic(), 0.0
        times = 1 if method == self.method else RECORDING
        self._check_cost(times, seconds, method=method)

        def watch(share: float = 0.0) -> None:
            if monotonic() - start >= seconds * min(HEAD_START + done, 1):
                raise TooSlow

        options = {**asked.options, "method": method, "progress": watch}

        def means(query: tuple[str, str | None], block: Points) -> Floats:
            nonlocal done
            watch()
            ask = Ask("mean", (*query, False), [(0, None)])
            [values] = sweep(asked.model, ask, block, options).outputs.values()
            done += block.size / self.points.size / len(self.queries)
            return values

        gaps = []
        for at, block in self.points.blocks(4 * BLOCK):
            terms = {k: means(query, block) for k, query in self.queries.items()}
            gaps.append(self._gap(at, terms))
        return float(worst(gaps))

    def spots(self) -> list[int]:
        size = self.points.size
        chosen = {0, size - 1, *np.random.default_rng(0).integers(size, size=SPOTS)}
        for at, _ in self.points.blocks(BLOCK):
            gaps = np.isnan(sum(values[at] for values in self.found.values()))
            if gaps.any():
                chosen.add(at.start + gaps.argmax())
                break
        return sorted(map(int, chosen)) if size > SPOTS else list(range(size))

    def one_by_one(self, spots: Sequence[int], seconds: float) -> float:
        """Build the model at each point, and ask it for each term."""
        asked, deadline = self.asked, monotonic() + seconds
        self._check_cost(len(spots), seconds)
        terms = {k: np.full(len(spots), nan) for k in self.queries}
        for place, spot in enumerate(spots):
            model = asked.model.at(**self.points.at(spot))
            for k, query in self.queries.items():
                if monotonic() >= deadline:
                    raise TooSlow
                try:
                    terms[k][place] = model.mean(*query, **asked.options)
                except ImpossibleEvidence:
                    continue
        return self._gap(list(spots), terms)

    def by_interpreter(
        self, spots: Sequence[int], seconds: float
    ) -> tuple[float, float | None]:
        """The residual where both groups occur, and its tolerance if that is strict."""
        gaps, tolerances, each = [], [], seconds / len(spots)
        for spot in spots:
            ours = {key: values[spot] for key, values in self.found.items()}
            if np.isnan(list(ours.values())).any():
                continue
            model = self.asked.model.at(**self.points.at(spot))
            there = replace(self.asked, model=model)
            terms = by_interpreter(there, each)
            self.scale = max(self.scale, *(abs(float(term)) for term in terms))
            theirs = from_terms(terms)
            gaps += [abs(value - float(theirs[key])) for key, value in ours.items()]
            tolerances.append(tolerance_far_from_zero(there, terms, each))
        strict = [tolerance for tolerance in tolerances if tolerance is not None]
        is_strict = len(strict) == len(tolerances)
        return float(worst(gaps)), max(strict, default=None) if is_strict else None

    def widen_scale(self) -> None:
        """Take the largest E|y|, which is more than the means show if signs cancel."""
        asked = self.asked
        roles = asked.x, asked.x0, asked.x1, f"abs{asked.y_where({})}", asked.w
        ask = Ask("nested", roles, [(k, None) for k in self.queries])
        for _, block in self.points.blocks(4 * BLOCK):
            terms = sweep(asked.model, ask, block, asked.options).outputs.values()
            self.scale = max(self.scale, *map(_largest, terms))

    def _check_cost(self, times: float, seconds: float, **changed: Any) -> None:
        """Refuse at once what the planner expects to take too long."""
        total = 0.0
        for query in self.queries.values():
            try:
                total += times * self.asked.seconds(*query, **changed)
            except ImpossibleEvidence:  # At the model's own values, not at the points.
                continue
            if total > seconds:
                raise TooSlow

    def _gap(self, at: Any, terms: Mapping[int, Floats]) -> float:
        self.scale = max(self.scale, *map(_largest, terms.values()))
        gaps = []
        for key, values in self.found.items():
            plus, minus = CONTRASTS[key]
            ours, theirs = values[at], terms[plus] - terms[minus]
            alike = np.array_equal(np.isnan(ours), np.isnan(theirs))
            gaps.append(_largest(ours - theirs) if alike else nan)
        return float(worst(gaps))


def _largest(values: Floats) -> float:
    """The greatest size, with NaN passed over."""
    return float(np.fmax.reduce(np.abs(values), initial=0.0))
