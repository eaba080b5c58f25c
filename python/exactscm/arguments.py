"""Checks of the arguments that several calls take."""

from numbers import Integral, Real
from typing import Any

from exactscm.errors import Error, QueryError
from exactscm.values import brief

LEVEL = 0.95
"""The default confidence level."""

ALPHA = 0.001
"""The default level of the tests of a graph against data."""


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


def several(role: str, given: Any) -> list[Any]:
    """The items of a collection. A string is one item."""
    if (items := _items(given)) is None:
        raise QueryError(f"{role} must be a list, not {brief(given)}")
    return items


def names_of(
    role: str,
    given: object,
    wanted: str = "a list of names",
    *,
    ordered: bool = False,
    refusal: type[Error] = QueryError,
) -> list[str]:
    """One name or several, as in `w="A"` or `w=["A", "B"]`. None is no names.

    A set is sorted, so that runs agree. Where the names are `ordered`, it is refused.
    """
    names = [] if given is None else _items(given)
    is_set = isinstance(given, set | frozenset)
    if names is None or (is_set and ordered) or not all(map(_is_text, names)):
        raise refusal(f"{role} must be {wanted}, not {brief(given)}")
    return sorted(names) if is_set else names


def _is_text(item: object) -> bool:
    return isinstance(item, str)


def _items(given: Any) -> list[Any] | None:
    if isinstance(given, str):
        return [given]
    if getattr(given, "ndim", 1) != 1:  # A DataFrame would give its columns' names.
        return None
    try:
        return list(given)
    except TypeError:
        return None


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
