"""Newton's method, for the few dozen parameters that these learners have."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Floats

Derivatives = tuple[float, Floats, Floats]
"""A value, its gradient and its Hessian."""

_MOST_STEPS = 200


class Minimum(NamedTuple):
    point: Floats
    gap: float
    """How far above the minimum the value is, by the local quadratic."""


def minimize(
    objective: Callable[[Floats], Derivatives],
    start: Floats,
    tolerance: float,
    *,
    longest: float = np.inf,
    halvings: int = 50,
) -> Minimum:
    """Descend until the gap is within `tolerance`, or no step of `longest` helps."""
    point, gap = start, np.inf
    value, gradient, hessian = objective(point)
    for _ in range(_MOST_STEPS):
        # Absolute curvatures lead away from a saddle, and a flat direction is left be.
        curvatures, axes = np.linalg.eigh(hessian)
        curvatures = np.abs(curvatures)
        curvatures += 1e-14 * curvatures.max(initial=0) + 1e-300
        step = -axes @ (axes.T @ gradient / curvatures)
        gap = -float(gradient @ step) / 2
        if gap <= tolerance:
            break
        step *= min(1, longest / np.abs(step).max())
        for _ in range(halvings):
            trial = objective(point + step)
            if trial[0] < value + 1e-4 * (gradient @ step):
                break
            step /= 2
        else:
            break
        point = point + step
        value, gradient, hessian = trial
    return Minimum(point, gap)
