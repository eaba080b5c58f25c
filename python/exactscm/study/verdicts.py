"""The tests of an estimator's bias and coverage on one key.

A key fails where a test shows a fault. It passes only where a test of equivalence rules
out a gross one (Schuirmann, 1987, "A comparison of the two one-sided tests procedure
and the power approach"). Between the two, the verdict is "inconclusive".
"""

from collections.abc import Sequence
from math import copysign, inf, nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc, stdtr

from exactscm.arrays import Floats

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

_WILD = 0.05
"""The share of the answers, at each end, that may be wild."""

GROSS_COVERAGE = 2 / 3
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


def judge(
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
    intervals = sum(answer.low is not None for answer in answers)
    covered = int(((lows - rounding <= truth) & (truth <= highs + rounding)).sum())

    def relative_bias_of(errors: Floats) -> float:
        """Ratios and products of means have a bias of order 1/n, and are sound."""
        excess = abs(float(errors.mean())) - 2 * deviation / n - rounding
        spread = float(errors.std(ddof=1))
        return excess / spread if spread else copysign(inf, excess)

    relative_bias = relative_bias_of(errors)
    sound_coverage = max(level - _SOUND_SHORTFALL * (1 - level), level / 2)
    faults = []
    if 2 * stdtr(count - 1, (_SOUND_BIAS - relative_bias) * sqrt(count)) < risk:
        faults.append("biased")
    if intervals and bdtr(covered, intervals, sound_coverage) < risk:
        faults.append("undercovers")

    # How often an estimator with a gross fault would do as well as this one did.
    # A few wild answers would swell the spread, and hide the bias of all the others.
    usual = errors.clip(*np.quantile(errors, [_WILD, 1 - _WILD], method="nearest"))
    most_bias = max(relative_bias, relative_bias_of(usual), 0)
    luck = stdtr(count - 1, (most_bias - _GROSS_BIAS) * sqrt(count))
    if intervals:
        luck = max(luck, bdtrc(covered - 1, intervals, GROSS_COVERAGE * level))
    is_cleared = luck < _FALSE_PASS and 2 * count > repeats
    verdict = ", ".join(faults) or ("ok" if is_cleared else "inconclusive")
    coverage = covered / intervals if intervals else nan
    rmse = float(np.sqrt(np.square(errors).mean()))
    return Row(truth, float(errors.mean()), rmse, coverage, count, verdict)
