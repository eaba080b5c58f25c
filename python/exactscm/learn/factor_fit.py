"""Fit a latent-factor model, adding quadrature nodes until more change nothing."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactscm.arrays import Floats
from exactscm.errors import TooLarge
from exactscm.learn.columns import standardize
from exactscm.learn.families import Count, Family, Gaussian
from exactscm.learn.inputs import BadData
from exactscm.learn.likelihood import Likelihood, Response
from exactscm.learn.newton import Derivatives, minimize

MOST_PARAMETERS = 1500

_NODES = (5, 9, 15, 23, 35, 55, 85, 135, 215, 325)
_MOST_POINTS = 50_000_000
"""Two latents get over 55 nodes each only while rows times nodes is below this."""
_STEEPEST = 8.0
"""A count's loading is held to about this. Where the likelihood would make a column a
step function of the latent, no number of nodes would do."""
_STEEP_PENALTY = 0.01
"""The weight of a squared penalty on the part of a loading past `_STEEPEST`."""
_LEAST_VARIANCE = 1e-8
"""As a share of a column's own. The likelihood often peaks where a noise vanishes."""
_PRIOR_SCALE = 10.0
"""Of a count's standardised weights, which a group with no events sends to infinity."""


class Spec(NamedTuple):
    """A column and what its equation reads."""

    name: str
    family: Family
    observed: Floats
    causes: Floats
    reads: NDArray[np.bool_]
    """Whether it reads each latent."""
    scale: float | None
    """The deviation of its Gaussian noise, if that is not to be fitted."""


class Equation(NamedTuple):
    """In the data's units, eta is `intercept + causes @ weights + U @ loadings`."""

    family: Family
    intercept: float
    weights: Floats
    loadings: Floats


class Fit(NamedTuple):
    equations: list[Equation]
    mixing: Floats
    """The latents U are `mixing @ z`, for independent standard normal z."""
    nodes: int
    log_likelihood: float
    """The mean over the rows."""


def fit_factors(specs: Sequence[Spec], correlated: bool, tol: float) -> Fit:
    problem = _Problem(specs, correlated)
    likelihood, point = problem.likelihood, problem.start
    most = max(_MOST_POINTS / len(likelihood.shares), 55**2)
    for nodes, more in pairwise(n for n in _NODES if n**likelihood.latents <= most):
        objective = partial(problem.objective, nodes)
        point, gap = minimize(objective, point, tol * 1e-4, longest=2, halvings=8)
        parameters = problem.parameters(point)
        coarse, fine = (likelihood.log_evidence(parameters, n) for n in (nodes, more))
        if gap <= tol / 10 and likelihood.shares @ np.abs(fine - coarse) <= tol:
            return problem.result(point, more, float(likelihood.shares @ fine))
    loadings = [np.abs(found[2]).max() for found in likelihood.split(parameters)]
    raise BadData(
        f"the latent model does not converge to tol={tol:g}. The steepest column is "
        f"{specs[int(np.argmax(loadings))].name}: make it Gaussian or drop it, "
        "or raise tol"
    )


def _mixing(latents: int, angle: float, derivative: int = 0) -> Floats:
    """The correlation is the angle's sine, so that 1 is no singular point."""
    turned = angle + derivative * np.pi / 2
    matrix = np.array([[derivative == 0, 0], [np.sin(turned), np.cos(turned)]])
    return matrix[:latents, :latents]


class _Problem:
    """The likelihood on standardised columns, as a function of the free parameters.

    A point is laid out as the likelihood's parameters, with loadings on the correlated
    latents, a square root for each variance, and then the angle between the latents.
    """

    def __init__(self, specs: Sequence[Spec], correlated: bool) -> None:
        self.latents = latents = len(specs[0].reads)
        if sum(spec.causes.shape[1] + latents + 2 for spec in specs) > MOST_PARAMETERS:
            raise TooLarge(
                f"the latent model has over {MOST_PARAMETERS:,} parameters: "
                "use fewer columns, labels or edges"
            )
        columns, self.units = [], []
        for spec in specs:
            x, center, spread = standardize(np.c_[spec.observed, spec.causes])
            if isinstance(spec.family, Count):
                x[:, 0], center[0], spread[0] = spec.observed, 0, 1
            design = np.c_[np.ones(len(x)), x[:, 1:]]
            columns.append(Response(spec.family, x[:, 0], design))
            self.units.append((center, spread))
        self.likelihood = Likelihood(columns, latents)

        size = self.likelihood.starts[-1] + 1
        self.template, self.prior = np.zeros(size), np.zeros(size)
        self.free = np.ones(size, bool)
        self.free[-1] = correlated
        self.counts = [isinstance(spec.family, Count) for spec in specs]
        self.floors: dict[int, float] = {}
        self.loadings = np.empty((len(specs), latents), np.intp)
        directions = _directions(columns, np.array([spec.reads for spec in specs]))
        for j, spec in enumerate(specs):
            self._lay_out(j, spec, directions[j], len(columns[j].observed))
        self.start = self.template[self.free]

    def _lay_out(self, j: int, spec: Spec, direction: Floats, rows: int) -> None:
        start, end = self.likelihood.starts[j : j + 2]
        places = start + 1 + spec.causes.shape[1] + np.arange(self.latents)
        self.loadings[j], self.free[places] = places, spec.reads
        if isinstance(spec.family, Count):
            mean = float(spec.observed.mean())
            self.template[start] = spec.family.link(mean)
            self.template[places] = direction / np.sqrt(1 + mean)
            self.prior[start:end] = 1 / (rows * _PRIOR_SCALE**2)
            return
        self.template[places] = direction
        if spec.scale is None:
            self.floors[end - 1], self.template[end - 1] = _LEAST_VARIANCE, 0.8
        else:
            self.floors[end - 1] = (spec.scale / self.units[j][1][0]) ** 2
            self.free[end - 1] = False

    def _filled(self, point: Floats) -> Floats:
        full = self.template.copy()
        full[self.free] = point
        return full

    def parameters(self, point: Floats) -> Floats:
        full = self._filled(point)
        full[self.loadings] = full[self.loadings] @ _mixing(self.latents, full[-1])
        for place, floor in self.floors.items():
            full[place] = floor + full[place] ** 2
        return full[:-1]

    def objective(self, nodes: int, point: Floats) -> Derivatives:
        """The likelihood's derivatives, by the chain rule, and the prior's."""
        parameters, full = self.parameters(point), self._filled(point)
        value, gradient, hessian = self.likelihood.derivatives(parameters, nodes)
        jacobian, curvature = np.eye(len(parameters), len(full)), np.diag(self.prior)
        for place in self.floors:
            jacobian[place, place] = 2 * full[place]
            curvature[place, place] += 2 * gradient[place]
        penalty_gradient, steep = self.prior * full, self.loadings[self.counts].ravel()
        excess = full[steep] - full[steep].clip(-_STEEPEST, _STEEPEST)
        value += float(self.prior @ full**2 + _STEEP_PENALTY * excess @ excess) / 2
        penalty_gradient[steep] += _STEEP_PENALTY * excess
        curvature[steep, steep] += _STEEP_PENALTY * (excess != 0)
        mixing = [_mixing(self.latents, full[-1], order) for order in range(3)]
        for places in self.loadings:
            jacobian[np.ix_(places, places)] = mixing[0].T
            jacobian[places, -1] = full[places] @ mixing[1]
            curvature[places, -1] = curvature[-1, places] = mixing[1] @ gradient[places]
            curvature[-1, -1] += full[places] @ mixing[2] @ gradient[places]
        return (
            value,
            (gradient @ jacobian + penalty_gradient)[self.free],
            (jacobian.T @ hessian @ jacobian + curvature)[np.ix_(self.free, self.free)],
        )

    def result(self, point: Floats, nodes: int, log_likelihood: float) -> Fit:
        full = self._filled(point)
        loadings = full[self.loadings]
        # A latent's sign is arbitrary: let the first column that reads it rise with it.
        first = loadings[self.free[self.loadings].argmax(axis=0), range(self.latents)]
        signs = np.where(first < 0, -1.0, 1.0)
        equations = []
        for (family, weights, _), row, (center, spread) in zip(
            self.likelihood.split(self.parameters(point)),
            loadings * signs,
            self.units,
            strict=True,
        ):
            if isinstance(family, Gaussian):
                family = Gaussian(family.variance * spread[0] ** 2)
            slopes = spread[0] * weights[1:] / spread[1:]
            intercept = center[0] + spread[0] * weights[0] - slopes @ center[1:]
            equations.append(Equation(family, intercept, slopes, spread[0] * row))
            log_likelihood -= np.log(spread[0])
        mixing = signs[:, None] * _mixing(self.latents, full[-1])
        return Fit(equations, mixing, nodes, float(log_likelihood))


def _directions(columns: Sequence[Response], reads: NDArray[np.bool_]) -> Floats:
    """Loadings to start from: the principal components of the columns' residuals."""
    residuals = [x - design @ np.linalg.lstsq(design, x)[0] for _, x, design in columns]
    left = standardize(np.column_stack(residuals))[0]
    found = np.zeros(reads.shape)
    for latent, children in enumerate(reads.T):
        block = left[:, children]
        axis = np.linalg.eigh(block.T @ block)[1][:, -1]
        found[children, latent] = 0.6 * axis / axis[np.abs(axis).argmax()]
        left[:, children] -= 0.5 * np.outer(block @ axis, axis)
    return found
