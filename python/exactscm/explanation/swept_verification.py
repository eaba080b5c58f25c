"""`SweptExplanation.verify`: the identities and a second route, at every point.

It works a block of points at a time, so its memory does not grow with the sweep.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import nan
from numbers import Real
from time import monotonic
from typing import Any

import numpy as np

from exactscm.errors import Error, ImpossibleEvidence, QueryError
from exactscm.explanation.routes import TooSlow, Unavailable, queries
from exactscm.explanation.swept import BLOCK, SweptExplanation
from exactscm.explanation.verification import IDENTITIES, TOLERANCE, Check, Verification
from exactscm.measures import CONTRASTS
from exactscm.sweep.points import Points
from exactscm.sweep.run import Ask, Floats, sweep
from exactscm.values import brief

SPOTS = 12
"""The points, beside the ends and an impossible one, that are asked one by one."""

RECORDING = 200
"""About how many times slower an engine may run on symbols than on floats."""

HEAD_START = 0.5
"""A route may use this share of its time before it has anything to show."""

ENGINES = {"enumerate": "the enumerator", "eliminate": "the elimination engine"}


def verify(report: SweptExplanation, seconds: object) -> Verification:
    if seconds is None:
        # The other engine can be far slower, and plain queries then do instead.
        for_other, allowed = 1 + 10 * report._seconds, 5 + 100 * report._seconds
    elif isinstance(seconds, Real) and float(seconds) >= 0:
        for_other = allowed = float(seconds)
    else:
        raise QueryError(f"seconds must be a number, 0 or more, not {brief(seconds)}")
    audit = _Audit(report, allowed)
    checks, skipped = list(audit.identities()), {}

    def attempt(name: str, independent: bool, way: Callable[[], float]) -> bool:
        try:
            checks.append(Check(name, way(), independent))
        except (Unavailable, Error) as reason:
            skipped[name] = str(reason).splitlines()[0]
        return name not in skipped

    other = next(method for method in ENGINES if method != report.method)
    name = f"{ENGINES[other]} at every point"
    if not attempt(name, True, lambda: audit.by_engine(other, for_other)):
        name = "plain queries at every point"
        attempt(name, True, lambda: audit.by_engine(report.method, allowed))
    # These share none of the code of sweeps, but cannot vouch for the other points.
    spots = audit.spots()
    attempt(f"{len(spots)} points one by one", False, lambda: audit.one_by_one(spots))

    if any(check.residual > TOLERANCE * audit.scale for check in checks):
        audit.widen_scale()
    return Verification(tuple(checks), TOLERANCE * audit.scale, skipped)


class _Audit:
    """Each way of checking gives its largest residual, or NaN for a misplaced NaN."""

    def __init__(self, report: SweptExplanation, seconds: float) -> None:
        self.points, self.seconds = report.points, seconds
        self.question, self.method = report._question(), report.method
        self.found = {key: np.asarray(array).ravel() for key, array in report.items()}
        used = {place for key in report for place in CONTRASTS[key]}
        self.queries = {k: q for k, q in enumerate(queries(self.question)) if k in used}
        self.scale = 0.0
        """The largest mean that has been met."""

    def identities(self) -> Iterator[Check]:
        """Those of Eqs. 6 to 10 whose measures the report holds."""
        found = self.found
        for name, (whole, parts) in IDENTITIES.items():
            if found.keys() >= {whole, *(key for _, key in parts)}:
                gaps = (
                    found[whole][at] - sum(s * found[key][at] for s, key in parts)
                    for at, _ in self.points.blocks(BLOCK)
                )
                # A measure can be defined where its parts are not.
                yield Check(name, max(map(_largest, gaps)), False)

    def by_engine(self, method: str, seconds: float) -> float:
        """Sweep each term as a query of its own.

        No plan shows what the points will cost, so it gives up once it falls behind.
        """
        q, start, done = self.question, monotonic(), 0.0
        times = 1 if method == self.method else RECORDING
        self._check_cost(times, seconds, method=method)

        def watch(share: float = 0.0) -> None:
            if monotonic() - start >= seconds * min(HEAD_START + done, 1):
                raise TooSlow

        options = {**q.options, "method": method, "progress": watch}

        def means(query: tuple[str, str | None], block: Points) -> Floats:
            nonlocal done
            watch()
            ask = Ask("mean", (*query, False), [(0, None)])
            [values] = sweep(q.model, ask, block, options).outputs.values()
            done += block.size / self.points.size / len(self.queries)
            return values

        return _worst(
            [
                self._gap(
                    at, {k: means(each, block) for k, each in self.queries.items()}
                )
                for at, block in self.points.blocks(4 * BLOCK)
            ]
        )

    def spots(self) -> list[int]:
        size = self.points.size
        chosen = {0, size - 1, *np.random.default_rng(0).integers(size, size=SPOTS)}
        for at, _ in self.points.blocks(BLOCK):
            gaps = np.isnan(sum(values[at] for values in self.found.values()))
            if gaps.any():
                chosen.add(at.start + gaps.argmax())
                break
        return sorted(map(int, chosen)) if size > SPOTS else list(range(size))

    def one_by_one(self, spots: Sequence[int]) -> float:
        """Build the model at each point, and ask it for each term."""
        q, deadline = self.question, monotonic() + self.seconds
        self._check_cost(len(spots), self.seconds)
        terms = {k: np.full(len(spots), nan) for k in self.queries}
        for place, spot in enumerate(spots):
            model = q.model.at(**self.points.at(spot))
            for k, query in self.queries.items():
                if monotonic() >= deadline:
                    raise TooSlow
                try:
                    terms[k][place] = model.mean(*query, **q.options)
                except ImpossibleEvidence:
                    continue
        return self._gap(list(spots), terms)

    def widen_scale(self) -> None:
        """Take the largest E|y|, which is more than the means show if signs cancel."""
        q = self.question
        cast = q.x, q.x0, q.x1, f"abs{q.y_where({})}", q.w
        ask = Ask("nested", cast, [(k, None) for k in self.queries])
        for _, block in self.points.blocks(4 * BLOCK):
            terms = sweep(q.model, ask, block, q.options).outputs.values()
            self.scale = max(self.scale, *map(_largest, terms))

    def _check_cost(self, times: float, seconds: float, **changed: Any) -> None:
        """Refuse at once what the planner expects to take too long."""
        total = 0.0
        for query in self.queries.values():
            try:
                total += times * self.question.seconds(*query, **changed)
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
        return _worst(gaps)


def _largest(values: Floats) -> float:
    """The greatest size, with NaN passed over."""
    return float(np.fmax.reduce(np.abs(values), initial=0.0))


def _worst(residuals: list[float]) -> float:
    return float(np.max(residuals))
