"""The result of a cross-check: bias and coverage by key, and the tests of both."""

from collections.abc import Mapping, Sequence
from math import nan, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtr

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
    """How an estimator did. `ok` says that no key failed, at any size."""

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
        self._rows = {
            (size, key): _judge(
                truth[key], each, level, FALSE_ALARM / tests, deviation, size
            )
            for (size, key), each in answers.items()
        }
        verdicts = {row.verdict for row in self._rows.values()}
        self.ok = "ok" in verdicts and verdicts <= {"ok", "refused"}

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
        title = (
            f"Cross-check on {self.repeats:,} samples: {'ok' if self.ok else 'FAILED'}"
        )
        return Summary(title, grids)


def _judge(
    truth: float,
    answers: Sequence[Answer],
    level: float,
    risk: float,
    deviation: float,
    n: int,
) -> Row:
    """Fail a key only where the chance of doing as badly is below `risk`."""
    count = len(answers)
    if count < 2:
        return Row(truth, answered=count)
    values, lows, highs = np.array(answers, float).T
    intervals = sum(answer.low is not None for answer in answers)
    if not (np.abs(values) < _LARGEST).all():
        return Row(truth, answered=count, verdict="not finite")
    errors, rounding = values - truth, _ROUNDING * max(deviation, abs(truth))
    bias, spread = float(errors.mean()), float(errors.std(ddof=1))
    # Ratios and products of means have a bias of order 1/n, and are sound all the same.
    excess = abs(bias) - _SOUND_BIAS * spread - 2 * deviation / n - rounding
    faults = []
    if excess > 0 and (
        not spread or 2 * stdtr(count - 1, -excess / spread * sqrt(count)) < risk
    ):
        faults.append("biased")
    covered = int(((lows - rounding <= truth) & (truth <= highs + rounding)).sum())
    sound = max(level - _SOUND_SHORTFALL * (1 - level), level / 2)
    if intervals and bdtr(covered, intervals, sound) < risk:
        faults.append("undercovers")
    coverage = covered / intervals if intervals else nan
    rmse = float(np.sqrt(np.square(errors).mean()))
    return Row(truth, bias, rmse, coverage, count, ", ".join(faults) or "ok")
