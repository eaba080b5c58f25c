"""Checks of the arguments that these calls share."""

from fractions import Fraction

from exactscm.arguments import text
from exactscm.errors import QueryError
from exactscm.scm import SCM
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
