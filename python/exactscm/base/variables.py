"""The variables and states that a call's arguments name, checked against a model."""

from collections.abc import Mapping

from exactscm.arguments import text
from exactscm.base.structure import Structure
from exactscm.errors import QueryError
from exactscm.notation import fresh_names
from exactscm.values import Value, as_value, brief, find_state, listing, suggestion


def variable(
    model: Structure, role: str, given: object, *, hidden: bool = False
) -> str:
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


def state(model: Structure, name: str, given: object) -> Value:
    """One of a variable's states, as the model spells it."""
    value, states = plain(f"a value of {name}", given), model.states(name)
    if (found := find_state(value, states)) is None:
        raise QueryError(f"{name} is never {brief(value)}: it takes {listing(states)}")
    return found


def assignment(model: Structure, role: str, given: object) -> dict[str, Value]:
    """A dict that gives some endogenous variables one value each."""
    if not isinstance(given, Mapping):
        raise QueryError(f'{role} is a dict such as {{"Z": 0}}, not {brief(given)}')
    found: dict[str, Value] = {}
    for key, value in given.items():
        name = variable(model, f"each key of {role}", key)
        if name in found:
            raise QueryError(f"{role} names {name} twice")
        found[name] = plain(f"the value of {name}", value)
    return found


def unused_names(model: Structure, number: int) -> list[str]:
    """Names for switches, or for new variables or parameters."""
    return fresh_names(number, model.endogenous, model.exogenous, model.parameters)
