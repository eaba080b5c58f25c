"""The curvature of the likelihood at its maximum: what the data fix, and how tightly.

The observed information comes from differences of exact gradients. Newton's method
uses it to settle on the maximum. Parameters are locally identified where it has full
rank (Rothenberg, "Identification in parametric models", 1971), and its inverse is
their covariance.
"""

from typing import NamedTuple

import numpy as np

from exactscm.arrays import Bools, Floats
from exactscm.errors import NotIdentified
from exactscm.rows.likelihood import Likelihood, Point
from exactscm.rows.region import Region, sizes
from exactscm.rows.search import region_at
from exactscm.values import listing

_STEP = 1e-5
"""A difference's step, as a share of the length over which the curvature changes."""

_FLAT = 1e-7
"""An eigenvalue below this, of the information scaled to a unit diagonal, is 0."""

_NOISE = 1e-9
"""A slope or a curvature below this, over a parameter's whole size, is 0."""

_SETTLED = 1e-9
_MOST_STEPS = 12


class Maximum(NamedTuple):
    """The estimates, their covariance, and whether each is held by a border."""

    values: Floats
    covariance: Floats
    is_on_border: Bools


class _Curvature(NamedTuple):
    """The information of one row, along some directions."""

    directions: Floats
    information: Floats
    slopes: Floats
    is_held: Bools
    """Whether a direction leads in from a border that the likelihood presses on."""


def settle(likelihood: Likelihood, point: Point) -> Maximum:
    """The maximum near a point. It is refused unless it is a single point."""
    lengths = sizes(point.values)
    for _ in range(_MOST_STEPS):
        region = region_at(likelihood, point.values)
        curvature = _curvature(likelihood, region, point, lengths)
        step, flat = _newton(curvature, sizes(point.values))
        diagonal = np.abs(np.diag(curvature.information)) @ curvature.directions**2
        earlier, lengths = (
            lengths,
            sizes(point.values) / np.sqrt(1 + diagonal * sizes(point.values) ** 2),
        )
        moves = np.abs(step) / lengths
        if moves.max() < _SETTLED and (earlier < 100 * lengths).all():
            break
        step *= min(1, region.room(point.values, step))
        tries = filter(
            None, (likelihood.at(point.values + step / 4**k) for k in range(6))
        )
        point = next((p for p in tries if p.height > point.height - 1e-13), point)
    else:
        if not flat.any() and moves.max() > 1000 * _SETTLED:
            raise _refusal(
                likelihood,
                moves > 0.01 * moves.max(),
                "the likelihood has no smooth maximum in {}: it keeps rising, as when "
                "a logistic's outcome never varies in some group, or it has a kink",
            )
    if flat.any():
        raise _refusal(
            likelihood,
            flat,
            "the data leave {} free: other values fit as well, and may give other "
            "counterfactuals",
        )
    snapped = region.snapped(point.values)
    held = curvature.directions[curvature.is_held]
    return Maximum(
        snapped if likelihood.at(snapped) else point.values,
        _covariance(curvature, likelihood.total),
        (np.abs(held) > 1e-9).any(axis=0),
    )


def _refusal(likelihood: Likelihood, which: Bools, message: str) -> NotIdentified:
    names = [name for name, is_so in zip(likelihood.names, which, strict=True) if is_so]
    error = NotIdentified(
        f"{message.format(listing(names, 60))}. Hold some at the model's values, by "
        "naming only the others in parameters=, or observe more variables"
    )
    error.value = names
    return error


def _curvature(
    likelihood: Likelihood, region: Region, point: Point, lengths: Floats
) -> _Curvature:
    along, inwards = region.directions(point.values)
    presses = (
        inwards @ point.slopes * (np.abs(inwards) @ sizes(point.values)) < -100 * _NOISE
    )
    directions, is_held, changes = [], [], []
    for direction, held in zip(
        [*along, *inwards], [False] * len(along) + presses.tolist(), strict=True
    ):
        length = 1 / (np.abs(direction) @ (1 / lengths))
        clearance = max(region.clearance(point.values, direction), _STEP * length)
        step = _STEP * min(length, clearance)
        change = _change(likelihood, point, direction, step)
        if change is None and held:  # Another border of the same corner bars the way.
            continue
        if change is None:
            change = _change(likelihood, point, direction, -step)
        if change is None:
            raise _refusal(
                likelihood,
                np.abs(direction) > 1e-9,
                "the maximum is at an edge of the model where {} cannot vary",
            )
        directions.append(direction)
        is_held.append(held)
        changes.append(change)
    basis = np.reshape(directions, (-1, len(lengths)))
    information = -basis @ np.reshape(changes, basis.shape).T
    symmetric = (information + information.T) / 2
    return _Curvature(basis, symmetric, basis @ point.slopes, np.array(is_held, bool))


def _change(
    likelihood: Likelihood, point: Point, direction: Floats, step: float
) -> Floats | None:
    """The gradient's derivative along a direction, to second order, from one side."""
    near, far = (likelihood.at(point.values + k * step * direction) for k in (1, 2))
    if near is None or far is None:
        return None
    return (4 * near.slopes - far.slopes - 3 * point.slopes) / (2 * step)


def _newton(curvature: _Curvature, size: Floats) -> tuple[Floats, Bools]:
    """Newton's step where the likelihood curves, and the flat parameters."""
    free = ~curvature.is_held
    directions, information = (
        curvature.directions[free],
        curvature.information[np.ix_(free, free)],
    )
    diagonal, reach = np.diag(information), np.abs(directions) @ size
    curves = diagonal * reach**2 > _NOISE
    scales = 1 / np.sqrt(diagonal[curves])
    values, vectors = np.linalg.eigh(
        information[np.ix_(curves, curves)] * np.outer(scales, scales)
    )
    axes, is_flat = (vectors.T * scales) @ directions[curves], values < _FLAT
    slopes = (vectors.T * scales) @ curvature.slopes[free][curves]
    step = (slopes[~is_flat] / values[~is_flat]) @ axes[~is_flat]
    flats = np.abs(np.vstack([axes[is_flat], directions[~curves]])) / size
    return step, (flats > 1e-4 * flats.max(axis=1, keepdims=True)).any(axis=0)


def _covariance(curvature: _Curvature, total: float) -> Floats:
    """The inverse of the information of all the rows.

    Away from a border the likelihood falls like exp(-s t) for a slope s, which has the
    variance 1/s². So s² is added to the information, and no estimate counts as certain.
    """
    information, held = total * curvature.information, curvature.is_held
    if held.any():
        block, across = np.ix_(held, held), information[np.ix_(~held, held)]
        shared = across.T @ np.linalg.solve(information[np.ix_(~held, ~held)], across)
        values, vectors = np.linalg.eigh(information[block] - shared)
        own = (vectors * values.clip(min=0)) @ vectors.T
        information[block] = (
            shared + own + np.diag((total * curvature.slopes[held]) ** 2)
        )
    return curvature.directions.T @ np.linalg.solve(information, curvature.directions)
