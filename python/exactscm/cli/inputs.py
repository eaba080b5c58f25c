"""From typed text to models, numbers and states."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from exactscm.api import load
from exactscm.errors import QueryError
from exactscm.scm import SCM
from exactscm.values import Value, as_value, find_state, listing


def open_model(path: str, settings: Sequence[str]) -> SCM:
    """Load a model, at the parameter values of `--set`."""
    model = load(path)
    parameters: dict[str, Value] = {}
    for setting in settings:
        name, _, text = (part.strip() for part in setting.rpartition("="))
        if not name or (value := typed_number(text)) is None:
            raise QueryError(
                f"--set takes NAME=NUMBER, such as g0=0.5, not {setting!r}"
            )
        if parameters.setdefault(name, value) != value:
            raise QueryError(f"--set gives {name} two values")
    return model.at(**parameters) if parameters else model


def typed_number(text: str) -> Value | None:
    """The number that is typed as `2`, `0.1`, `1/3` or `True`, or None."""
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    try:
        parts = [as_value(Decimal(part)) for part in text.split("/", 1)]
        above, below = (Fraction(str(p)) for p in [*parts, 1][:2])
        return as_value(above / below)
    except (ArithmeticError, ValueError):
        return None


def typed_value(text: str, variable: str, states: Sequence[Value]) -> Value:
    """The state that a text names: the string itself, or else the number."""
    if text in states:
        return text
    value = typed_number(text)
    if value is not None and (found := find_state(value, states)) is not None:
        return found
    raise QueryError(f"{variable} is never {text!r}: its states are {listing(states)}")


def typed_roles(
    model: SCM, x: str | None, x0: str | None, x1: str | None
) -> tuple[Value | None, Value | None]:
    """The states that `--x0` and `--x1` name."""
    x = x or model.roles.get("x")
    if x is None:
        return x0, x1  # `explain` will ask for x.
    states = model.states(x)
    first, second = (t if t is None else typed_value(t, x, states) for t in (x0, x1))
    return first, second
