"""The result of a cross-check: bias and coverage by key, and the tests of both.

A key fails where a test shows a fault. It passes only where a test of equivalence rules
out a gross one (Schuirmann, 1987, "A comparison of the two one-sided tests procedure
and the power approach"). Between the two, the verdict is "inconclusive".
"""

from collections.abc import Mapping, Sequence
from math import copysign, inf, nan, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, stdtr

from exactscm.render.result import Result
from exactscm.render.summary import Grid, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FALSE_ALARM = 1e-3
"""The chance that a sound estimator fails any test. Bonferroni shares it among them."""

_SOUND_BIAS = 0.1
"""In standard deviations of the estimator. It costs 0.1% of coverage."""

_SOUND_SHORTFALL = 0.4
"""Of an interval's chance to miss: a sound 95% interval covers at least 93%."""

_FALSE_PASS = 0.01
"""The most chance that an estimator with a gross fault has of passing."""

_GROSS_BIAS = 1.0
"""In standard deviations of the estimator."""

_GROSS_COVERAGE = 2 / 3
"""As a share of the coverage that the intervals claim."""

_ROUNDING = 1e-9
_LARGEST = 1e150
"""Past it, a sum of squared errors overflows."""


class Answer(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


class Row(NamedTuple):
    truth: float
    bias: float = nan
    rmse: float = nan
    coverage: float = nan
    answered: int = 0
    verdict: str = "refused"


class Crosscheck(Result):
    """How an estimator did. `ok` says that every key it answers passed, at any size."""

    def __init__(
        self,
        truth: Mapping[str, float],
        answers: Mapping[tuple[int, str], Sequence[Answer]],
        repeats: int,
        level: float,
        deviation: float,
    ) -> None:
        """`deviation` is the standard deviation of the outcome."""
        self.repeats, self.level = repeats, level
        self.sizes = list(dict.fromkeys(size for size, _ in answers))
        tests = sum(1 + (each[0].low is not None) for each in answers.values() if each)
        risk = FALSE_ALARM / tests
        answered = {key for (_, key), each in answers.items() if each}
        self._rows = {
            (n, key): _judge(truth[key], each, repeats, level, risk, deviation, n)
            if key in answered
            else Row(truth[key])
            for (n, key), each in answers.items()
        }
        verdicts = {row.verdict for row in self._rows.values()} - {"refused"}
        self.ok = verdicts == {"ok"}
        self._failed = not verdicts <= {"ok", "inconclusive"}

    def __bool__(self) -> bool:
        return self.ok

    def to_frame(self) -> pd.DataFrame:
        """A row for each key, or with several sizes for each size and key."""
        index = pd.MultiIndex.from_tuples(self._rows, names=["n", "measure"])
        frame = pd.DataFrame(list(self._rows.values()), index=index)
        return frame if len(self.sizes) > 1 else frame.droplevel("n")

    def plot(self) -> "Figure":
        """Draw bias and coverage by key, and with several sizes how the error falls."""
        from exactscm.study.verdict_chart import draw

        return draw(self._rows, self.sizes, self.level)

    def picture(self) -> "Figure":
        from exactscm.study.verdict_chart import draw

        return draw(self._rows, self.sizes, self.level, detached=True)

    def to_dict(self) -> dict[str, Any]:
        rows = [
            {"n": n, "measure": key, **row._asdict()}
            for (n, key), row in self._rows.items()
        ]
        settings = {"repeats": self.repeats, "level": self.level}
        return {"ok": self.ok, **settings, "rows": rows}

    def summary(self) -> Summary:
        def number(value: float, style: str) -> str:
            return "" if value != value else format(value, style)

        grids = [
            Grid(
                [f"n = {n:,}", *Row._fields],
                [
                    [
                        key,
                        number(row.truth, "+z.4f"),
                        number(row.bias, "+z.4f"),
                        number(row.rmse, ".4f"),
                        number(row.coverage, ".1%"),
                        str(row.answered),
                        row.verdict,
                    ]
                    for (size, key), row in self._rows.items()
                    if size == n
                ],
                "<>>>>><",
            )
            for n in self.sizes
        ]
        title = f"Cross-check on {self.repeats:,} samples"
        if self.ok or self._failed:
            return Summary(f"{title}: {'ok' if self.ok else 'FAILED'}", grids)
        why = (
            "A pass needs answers on most samples, and enough of them to rule out a "
            "bias of one standard deviation and a coverage of "
            f"{_GROSS_COVERAGE * self.level:.0%}."
        )
        return Summary(f"{title}: inconclusive", grids, [("Inconclusive", why)])


def _judge(
    truth: float,
    answers: Sequence[Answer],
    repeats: int,
    level: float,
    risk: float,
    deviation: float,
    n: int,
) -> Row:
    """Fail a key only where the chance of doing as badly is below `risk`."""
    count = len(answers)
    if count < 2:
        return Row(truth, answered=count, verdict="inconclusive")
    values, lows, highs = np.array(answers, float).T
    if not (np.abs(values) < _LARGEST).all():
        return Row(truth, answered=count, verdict="not finite")
    errors, rounding = values - truth, _ROUNDING * max(deviation, abs(truth))
    bias, spread = float(errors.mean()), float(errors.std(ddof=1))
    intervals = sum(answer.low is not None for answer in answers)
    covered = int(((lows - rounding <= truth) & (truth <= highs + rounding)).sum())

    # Ratios and products of means have a bias of order 1/n, and are sound all the same.
    excess = abs(bias) - 2 * deviation / n - rounding
    relative_bias = excess / spread if spread else copysign(inf, excess)
    sound_coverage = max(level - _SOUND_SHORTFALL * (1 - level), level / 2)
    faults = []
    if 2 * stdtr(count - 1, (_SOUND_BIAS - relative_bias) * sqrt(count)) < risk:
        faults.append("biased")
    if intervals and bdtr(covered, intervals, sound_coverage) < risk:
        faults.append("undercovers")

    # How often an estimator with a gross fault would do as well as this one did.
    luck = stdtr(count - 1, (max(relative_bias, 0) - _GROSS_BIAS) * sqrt(count))
    if intervals:
        luck = max(luck, bdtrc(covered - 1, intervals, _GROSS_COVERAGE * level))
    is_cleared = luck < _FALSE_PASS and 2 * count > repeats
    verdict = ", ".join(faults) or ("ok" if is_cleared else "inconclusive")
    coverage = covered / intervals if intervals else nan
    rmse = float(np.sqrt(np.square(errors).mean()))
    return Row(truth, bias, rmse, coverage, count, verdict)
