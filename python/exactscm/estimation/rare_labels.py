"""Labels with too few rows for a smoothing model to adjust for.

A label that one group lacks gets that group's usual outcome, and a rare one gets nearly
the usual propensity. Both models then err alike, and double robustness is no help: the
share of such rows, times the confounding by their labels, is left as a bias.
"""

from functools import cache

import numpy as np

from exactscm.estimation.nuisance.features import factor_of
from exactscm.estimation.positivity import NoOverlap, name_of
from exactscm.estimation.sample import Sample
from exactscm.tabular.columns import Column, total

RARE = 10
"""A label with fewer rows than this cannot show that a group lacks it."""

_MOST_BIAS = 0.6
"""In standard errors."""

_MOST_SHARE = 0.5
"""Past it, too few rows share a label to gauge the bias by."""

_LEAST_SHARE = 0.03


class RareLabels:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._labels = {c.name: c for c in [*sample.z, *sample.w] if not c.numeric}
        self._gauge = cache(
            lambda name, own, other: _gauge(sample, self._labels[name], own, other)
        )

    def check(self, a: int, b: int, g: int, se: float) -> None:
        """Refuse T(a, b | g) if such labels would bias it, for its standard error."""
        sample = self._sample
        needs = [(column.name, g, other) for column in sample.z for other in (b, a)]
        needs += [(column.name, b, a) for column in sample.w]
        for name, own, other in needs:
            if own == other or name not in self._labels:
                continue
            share, confounding = self._gauge(name, own, other)
            if share > _MOST_SHARE or share * confounding > _MOST_BIAS * se:
                raise NoOverlap(
                    f"the labels are too rare to adjust for: {share:.0%} of the rows "
                    f"with {name_of(sample, own)} have one of under {RARE} rows, "
                    f"none with {name_of(sample, other)}. To blame: {name!r}. Merge "
                    "its rare labels, or leave it out if it only identifies a row"
                )


def _gauge(sample: Sample, column: Column, own: int, other: int) -> tuple[float, float]:
    """The share of a group whose rare label another lacks, and the labels' confounding.

    That is the covariance of one row's group with the outcome of another row of its
    label, over the variance of the group.
    """
    codes, levels = factor_of(column)
    mine, theirs = (
        total(codes, sample.counts * (sample.group == g), levels) for g in (own, other)
    )
    share = float(mine[(theirs == 0) & (mine < RARE)].sum() / mine.sum())
    sizes = mine + theirs
    paired = (sizes > 1) & (sizes < 2 * RARE)
    if share < _LEAST_SHARE or not (mine[paired].any() and theirs[paired].any()):
        return share, 0.0
    rows = paired[codes] & np.isin(sample.group, (own, other))
    codes, counts, y = codes[rows], sample.counts[rows], sample.y[rows]
    is_own = (sample.group[rows] == own).astype(np.intp)
    rate = counts @ is_own / counts.sum()
    dx = is_own - rate
    dy = y - (total(is_own, counts * y, 2) / total(is_own, counts, 2))[is_own]
    xs, ys, same = (total(codes, counts * each, levels) for each in (dx, dy, dx * dy))
    covariance = ((xs * ys - same)[paired] / (sizes[paired] - 1)).sum() / counts.sum()
    return share, float(abs(covariance) / (rate * (1 - rate)))
