"""The roles that `explain` is given, completed from the model's own."""

from typing import Any

from exactscm.arguments import names_of, text
from exactscm.errors import QueryError
from exactscm.scm import SCM
from exactscm.values import Value, as_value, brief, listing

RoleArguments = tuple[str, Value, Value, str, tuple[str, ...] | None]
"""x, x0, x1, y and w, as the core takes them. A plain tuple is quickest to make."""


def resolve_roles(
    model: SCM, x: Any, x0: Any, x1: Any, y: Any, w: Any
) -> RoleArguments:
    """The roles given, completed from the model's own. The core checks their sense."""
    if not isinstance(model, SCM):
        raise QueryError(
            f"explain takes an xs.SCM, not {brief(model)}: "
            "xs.load reads a model's file, and xs.estimate takes data"
        )
    default = model.roles.get
    x = default("x") if x is None else text("x", x)
    y = default("y") if y is None else text("y", y)
    if x is None or y is None:
        wanted = "x, the variable" if x is None else 'y, an outcome such as "Y == 1",'
        raise QueryError(
            f"explain needs {wanted} to compare by: give it, or add it to the "
            f"model's roles. The variables are {listing(model.endogenous)}"
        )
    x = model.unquoted(x)
    x0 = _default_group(model, x, "x0") if x0 is None else _group("x0", x0)
    x1 = _default_group(model, x, "x1") if x1 is None else _group("x1", x1)
    if x0 is None or x1 is None:
        x0, x1 = _both_groups(model.states(x), x, x0, x1)
    if (w := default("w") if w is None else w) is None:
        return x, x0, x1, y, None
    names = names_of("w", w, "a list of variables' names")
    return x, x0, x1, y, tuple(map(model.unquoted, names))


def _default_group(model: SCM, x: str, role: str) -> Any:
    """The group in the model's roles, unless it is a state only of another x."""
    value = model.roles.get(role)
    is_own = model.unquoted(model.roles.get("x", x)) == x
    return value if is_own or value in model.states(x) else None


def _group(role: str, given: object) -> Value:
    if type(given) is str or type(given) is int:
        return given
    if (value := as_value(given)) is None:
        raise QueryError(f"{role} must be one value of x, not {brief(given)}")
    return value


def _both_groups(states: list[Value], x: str, x0: Any, x1: Any) -> tuple[Value, Value]:
    """Where x has two states, naming one group names the other."""
    others = [state for state in states if state != x0 and state != x1]
    if len(states) != 2 or len(others) != 1:
        raise QueryError(
            f"explain needs x0 and x1, the two values of {x} to compare: "
            f"choose from {listing(states)}"
        )
    return (others[0], x1) if x0 is None else (x0, others[0])
