"""Checks of the arguments that several calls take."""

from numbers import Integral, Real
from typing import Any

from exactscm.errors import QueryError
from exactscm.values import brief

LEVEL = 0.95
"""The default confidence level."""


def text(what: str, given: object) -> str:
    """An argument of a query that must be a string."""
    if isinstance(given, str):
        return given
    raise QueryError(f"{what} must be a string, not {brief(given)}")


def evidence(given: object) -> str | None:
    """The `given=` of a query."""
    if given is None or isinstance(given, str):
        return given
    raise QueryError(
        f'given must be text such as "X == 1 and Z == 0", not {brief(given)}'
    )


def joint_expressions(given: tuple[object, ...]) -> list[str]:
    """The expressions of a joint distribution."""
    if not given:
        raise QueryError('name an expression, as in distribution("Y(X=1)")')
    return [text("each expression", each) for each in given]


def as_names(given: Any) -> tuple[str, ...] | None:
    """One name or several as a tuple, or None for anything else."""
    if isinstance(given, str):
        return (given,)
    try:
        names = tuple(given)
    except TypeError:
        return None
    return names if all(isinstance(name, str) for name in names) else None


def checked_count(name: str, given: object, least: int, most: int | None = None) -> int:
    if isinstance(given, Integral) and not isinstance(given, bool):
        count = int(given)
        if least <= count and (most is None or count <= most):
            return count
    span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise QueryError(f"{name} is a whole number {span}, not {brief(given)}")


def checked_seed(seed: object) -> int:
    return checked_count("seed", seed, 0, 2**64 - 1)


def checked_level(level: object) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise QueryError(f"level is between 0 and 1, such as 0.95, not {brief(level)}")
    return float(level)
