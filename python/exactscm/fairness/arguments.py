"""Checks of the arguments that these calls share, and the text of their queries."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from exactscm._core import literal, quote
from exactscm.arguments import text
from exactscm.errors import QueryError
from exactscm.model import SCM
from exactscm.values import (
    Value,
    as_value,
    brief,
    exact,
    is_same_number,
    listing,
    suggestion,
)


def checked_model(model: object) -> SCM:
    if not isinstance(model, SCM):
        raise QueryError(f"the model must be an xs.SCM, not {brief(model)}")
    return model


def variable(model: SCM, role: str, given: object, *, hidden: bool = False) -> str:
    """The name of an endogenous variable or, with `hidden`, of either kind."""
    name = text(role, given)
    for spelling in (name, model.unquoted(name.strip())):
        if spelling in model.endogenous or (hidden and spelling in model.exogenous):
            return spelling
    known = [*model.endogenous, *(model.exogenous if hidden else ())]
    kind = "a variable" if hidden else "an endogenous variable"
    raise QueryError(
        f"{role} must name {kind}, not {brief(name)}: {suggestion(name, known)}"
    )


def plain(role: str, given: object) -> Value:
    if (value := as_value(given)) is None:
        raise QueryError(f"{role} must be a number or a string, not {brief(given)}")
    return value


def state(model: SCM, name: str, given: object) -> Value:
    """One of a variable's states, as the model spells it."""
    value, states = plain(f"a value of {name}", given), model.states(name)
    for known in states:
        if known == value or (
            type(known) is not type(value) and is_same_number(known, value)
        ):
            return known
    raise QueryError(f"{name} is never {brief(value)}: it takes {listing(states)}")


def amount(role: str, given: object, most: float | None = None) -> Fraction:
    """A finite number from 0 to `most`."""
    value = as_value(given)
    if value is None or isinstance(value, str) or not 0 <= value <= (most or 1e300):
        span = "of at least 0" if most is None else f"from 0 to {most}"
        raise QueryError(f"{role} must be a number {span}, not {brief(given)}")
    return exact(value)


def several(role: str, given: Any) -> list[Any]:
    """The items of a collection. A string is one item."""
    if isinstance(given, str):
        return [given]
    try:
        return list(given)
    except TypeError:
        raise QueryError(f"{role} must be a list, not {brief(given)}") from None


def term(name: str, settings: Mapping[str, str]) -> str:
    """A variable in the world where others are set to these expressions."""
    world = ", ".join(f"{quote(other)}={to}" for other, to in settings.items())
    return f"{quote(name)}({world})" if settings else quote(name)


def holds(values: Mapping[str, Value]) -> str:
    """The evidence that variables have these values."""
    return " and ".join(f"{quote(k)} == {literal(v)}" for k, v in values.items())


def unused_prefix(model: SCM) -> str:
    """A name with which none of the model's names starts."""
    taken = [*model.endogenous, *model.exogenous, *model.parameters]
    return "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in taken))
