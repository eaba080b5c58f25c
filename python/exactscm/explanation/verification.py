"""`Explanation.verify`: the paper's identities, and the terms by other routes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from sys import float_info

from exactscm.explanation import routes
from exactscm.explanation.comparison import Comparison
from exactscm.explanation.model_report import GLANCE
from exactscm.report.verification import Check, Verification, identity_residuals, worst
from exactscm.values import Number

SECONDS = 5.0

TOLERANCE = 4096 * float_info.epsilon
"""The rounding error that is allowed, as a share of the outcome's scale."""


def verify(
    asked: Comparison,
    measures: Mapping[str, Number],
    terms: Sequence[Number],
    method: str,
    seconds: float | None,
) -> Verification:
    """Check the measures and the terms that the engine `method` gave."""
    checks = [Check(*found, False) for found in identity_residuals(measures)]
    again, skipped = _recompute(asked, method, SECONDS if seconds is None else seconds)
    for name, others in again.items():
        gaps = [abs(a - b) for a, b in zip(terms, others, strict=True)]
        checks.append(Check(name, worst(gaps), True))
    tolerance = _tolerance(asked, terms, worst([check.residual for check in checks]))
    return Verification(tuple(checks), tolerance, skipped)


def _recompute(
    asked: Comparison, method: str, seconds: float
) -> tuple[dict[str, list[Number]], dict[str, str]]:
    """Take every route that is quick, or failing that the first that is affordable."""
    other = routes.other_engine(method)
    ways: dict[str, Callable[[Comparison, float], list[Number]]] = {
        routes.ENGINES[other]: partial(routes.by_engine, method=other),
        "Theorem 2": routes.by_theorem_2,
        # Last, since it learns that it is too slow only by running.
        "the plain interpreter": routes.by_interpreter,
    }
    found: dict[str, list[Number]] = {}
    skipped: dict[str, str] = {}
    for allowed in sorted({min(seconds, GLANCE), seconds}):
        for name, way in ways.items():
            if found and allowed > GLANCE:
                break
            with routes.attempt(name, skipped):
                found[name] = way(asked, allowed)
    return found, skipped


def _tolerance(asked: Comparison, terms: Sequence[Number], residual: Number) -> Number:
    if asked.exact:
        return type(terms[0])(0)
    scale = max(max(terms), -min(terms))
    if residual > TOLERANCE * scale:
        # The scale is the largest E|y|. It is more than the terms show if signs cancel.
        scale = max(asked.nested_means(f"abs{asked.y_where({})}"))
    # Below the least normal float, rounding errors shrink no further.
    return TOLERANCE * max(scale, float_info.min)
