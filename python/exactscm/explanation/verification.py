"""`Explanation.verify`: the paper's identities, and the terms by other routes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from sys import float_info
from typing import Any

from exactscm.errors import Error
from exactscm.explanation import routes
from exactscm.explanation.comparison import FAR, Comparison, size
from exactscm.explanation.model_report import GLANCE
from exactscm.measures import from_terms
from exactscm.report.verification import Check, Verification, identity_residuals, worst
from exactscm.values import Number

SECONDS = 30.0
"""By default, a route is taken if it is expected to need this long on one core."""

EXTRA = 0.02
"""The seconds allowed for each further route, once one has been taken."""

TOLERANCE = 4096 * float_info.epsilon
"""The rounding error that is allowed, as a share of the outcome's size."""

SPREAD_TOLERANCE = 1e-9
"""An outcome that lies `FAR` times its spread from 0 is held to this share of that."""

INTERPRETER = "the plain interpreter"

Route = Callable[[Comparison, float], list[Number]]


def verify(
    asked: Comparison,
    measures: Mapping[str, Number],
    terms: Sequence[Number],
    method: str,
    seconds: float | None,
) -> Verification:
    """Check the measures and the terms that the engine `method` gave."""
    seconds = SECONDS if seconds is None else seconds
    other = routes.other_engine(method)
    ways: dict[str, Route] = {
        routes.ENGINES[other]: partial(routes.by_engine, method=other),
        "Theorem 2": routes.by_theorem_2,
        INTERPRETER: routes.by_interpreter,
    }
    skipped: dict[str, str] = {}
    strict = tolerance_far_from_zero(asked, terms, seconds)
    if strict is not None:
        for name in [name for name in ways if name != INTERPRETER]:
            skipped[name] = "its floats are too coarse for an outcome so far from 0"
            del ways[name]

    checks = [Check(*found, False) for found in identity_residuals(measures)]
    for name, others in _recompute(asked, ways, seconds, skipped).items():
        if strict is not None:  # The interpreter's terms are the finer centre.
            strict = tolerance_far_from_zero(asked, others, seconds) or strict
        again = from_terms(others)
        gaps: list[Any] = [abs(measures[key] - again[key]) for key in measures]
        for ours, theirs in zip(terms, others, strict=True):
            # Far from 0, a term may be rounded more coarsely than the measures.
            rounding = 0 if strict is None else TOLERANCE * size([theirs])
            gaps.append(size([ours - theirs]) - rounding)
        checks.append(Check(name, worst(gaps), True))
    residual = worst(check.residual for check in checks)
    tolerance = _tolerance(asked, terms, residual) if strict is None else strict
    return Verification(tuple(checks), tolerance, skipped)


def _recompute(
    asked: Comparison,
    ways: Mapping[str, Route],
    seconds: float,
    skipped: dict[str, str],
) -> dict[str, list[Number]]:
    """Take one route, a quick one if possible, and others that cost next to nothing.

    The last goes first, as it is the one that shares least with the first answer.
    """
    found: dict[str, list[Number]] = {}
    for allowed in sorted({min(seconds, GLANCE), seconds}):
        for name in reversed(list(ways)):
            if not found or allowed <= GLANCE:
                with routes.attempt(name, skipped):
                    found[name] = ways[name](
                        asked, min(allowed, EXTRA) if found else allowed
                    )
    return {name: found[name] for name in ways if name in found}


def tolerance_far_from_zero(
    asked: Comparison, terms: Sequence[Number], seconds: float
) -> float | None:
    """The tolerance for an outcome with a large offset, and None for any other.

    Rounding at the size of such an outcome could hide a whole effect.
    """
    if asked.exact or not size(terms) > FAR * (max(terms) - min(terms)):
        return None
    distance = f"abs{asked.y_less(terms[0])}"
    with suppress(Error):
        if asked.seconds(distance, asked.in_group(0)) <= seconds:
            spread = float(max(asked.nested_means(distance)))
            if size(terms) > FAR * spread > 0:
                return SPREAD_TOLERANCE * spread
    return None


def _tolerance(asked: Comparison, terms: Sequence[Number], residual: Number) -> Number:
    if asked.exact:
        return Fraction(0)
    scale = size(terms)
    if residual > TOLERANCE * scale:
        # The scale is the largest E|y|. It is more than the terms show if signs cancel.
        scale = max(asked.nested_means(f"abs{asked.y_where({})}"))
    # Below the least normal float, rounding errors shrink no further.
    return TOLERANCE * max(scale, float_info.min)
