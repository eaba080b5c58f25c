"""One-step estimates of the nested means, by their efficient influence functions.

With the outcome regression m_a(z, w) = E[y | a, z, w] and the nested regression
n_ab(z) = E[m_a | b, z], T(a, b | g) is the mean of n_ab over the group g. Two weighted
means of residuals correct it, so that an error in the regressions or in the weights
alone does no harm. On a table of counts both are 0, and only their influence remains.

See Tchetgen Tchetgen and Shpitser (2012), "Semiparametric theory for causal mediation
analysis".
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactscm.estimation.influence import Linearised
from exactscm.estimation.sample import Sample
from exactscm.tabular.columns import Floats


class Regression(NamedTuple):
    values: Floats
    sensitivity: Callable[[Floats], Floats] | None = None
    """From a weight for each row's value, how far each residual moves their sum.

    Right weights leave no such sum in an estimate. Wrong or capped ones do, and then
    the regression's own noise belongs in the standard error.
    """


class Means(NamedTuple):
    outcome: dict[int, Regression]
    """m_a, by a."""
    nested: dict[tuple[int, int], Regression]
    """n_ab, by a and b."""


class Nuisances(NamedTuple):
    """Fitted values, for each row of a sample that is sorted by group."""

    means: Means
    z_density: dict[int, Floats]
    """P(z | g) by g, up to a factor that the groups share."""
    zw_density: dict[int, Floats]
    """P(z, w | g), likewise, for x0 and x1."""
    most_weight: float = np.inf


def spans(sample: Sample) -> list[slice]:
    """The rows of each group."""
    ends = np.searchsorted(sample.group, range(4)).tolist()
    return [slice(*ends[g : g + 2]) for g in range(3)]


def ratio(density: dict[int, Floats], top: int, bottom: int, rows: slice) -> Floats:
    """How much likelier each row is in one group than in another. 0/0 is 0."""
    above, below = density[top][rows], density[bottom][rows]
    if top == bottom:
        return np.ones(len(above))
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def nested_mean(
    sample: Sample, fitted: Nuisances, a: int, b: int, g: int
) -> Linearised:
    """T(a, b | g): a mean over the group g, corrected over b and then over a."""
    rows = spans(sample)
    steps = []
    if g != b:
        weights = ratio(fitted.z_density, g, b, rows[b])
        steps.append((fitted.means.nested[a, b], b, weights))
    if a != b:
        weights = ratio(fitted.zw_density, b, a, rows[a])
        if g != b:
            weights *= ratio(fitted.z_density, g, b, rows[a])
        steps.append((fitted.means.outcome[a], a, weights))
    targets = [*(regression.values for regression, _, _ in steps), sample.y]

    counts = sample.counts[rows[g]]
    value = float(counts @ targets[0][rows[g]] / counts.sum())
    influence, mass = np.zeros((2, len(sample.y)))
    influence[rows[g]] = (targets[0][rows[g]] - value) / counts.sum()
    mass[rows[g]] = counts / counts.sum()  # The weight of each row's fitted value.
    for (regression, group, weights), target in zip(steps, targets[1:], strict=True):
        own, counts = rows[group], sample.counts[rows[group]]
        residuals = target[own] - regression.values[own]
        weights = np.minimum(weights, fitted.most_weight)
        weights /= counts @ weights
        correction = float((counts * weights) @ residuals)
        if regression.sensitivity:
            mass[own] -= counts * weights
            weights += regression.sensitivity(mass)[own]
        value += correction
        influence[own] += weights * (residuals - correction)
        mass[:] = 0
        mass[own] = counts * weights
    return Linearised(value, influence)
