"""The text of queries, such as `Y(X=1, W=W(X=0))`, built from names and values.

A world maps each variable that is set to the text of its new value. Names are given
bare, and get their backticks here.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count, islice

from exactscm._core import literal, quote
from exactscm.values import Value

World = Mapping[str, str]


def literals(values: Mapping[str, Value]) -> dict[str, str]:
    """The world in which variables are set to these values."""
    return {name: literal(value) for name, value in values.items()}


def settings(world: World) -> str:
    """`X=1, W=0`."""
    return ", ".join(f"{quote(name)}={to}" for name, to in world.items())


def counterfactual(name: str, world: World) -> str:
    """`Y(X=1, W=0)`, or `Y` where nothing is set."""
    return f"{quote(name)}({settings(world)})" if world else quote(name)


def nested(x: str, a: str, b: str, mediators: Iterable[str]) -> dict[str, str]:
    """The world `X=a, W=W(X=b)`, which is just `X=a` where a and b are the same."""
    held = () if a == b else mediators
    return {x: a} | {name: counterfactual(name, {x: b}) for name in held}


def holds(values: Mapping[str, Value]) -> str:
    """The evidence `X == 1 and Z == 0`."""
    return " and ".join(f"{quote(k)} == {literal(v)}" for k, v in values.items())


def query_title(expression: str, given: str | None = None, event: bool = False) -> str:
    """`E[Y | X == 1]`, or for an event `P(Y | X == 1)`, on one line."""
    asked = " ".join((f"{expression} | {given}" if given else expression).split())
    return f"P({asked})" if event else f"E[{asked}]"


def categorical(probabilities: Iterable[tuple[Value, Value]]) -> str:
    """`categorical({0: p, 1: q})`. A probability that is a string is an expression."""
    pairs = (
        f"{literal(state)}: {p if isinstance(p, str) else literal(p)}"
        for state, p in probabilities
    )
    return f"categorical({{{', '.join(pairs)}}})"


def look_up(index: list[str], entries: Iterable[tuple[Sequence[Value], str]]) -> str:
    """`{(0, 0): a, (0, 1): b}[X, W]`, or the one entry where there is no index."""
    if not index:
        return next(iter(entries))[1]
    form = "({}): {}" if index[1:] else "{}: {}"
    lines = (form.format(", ".join(map(literal, key)), text) for key, text in entries)
    return "{" + ",\n ".join(lines) + f"}}[{', '.join(index)}]"


def fresh_names(number: int, *taken: Iterable[str]) -> list[str]:
    """Names for new variables or switches, none of which is in any of `taken`."""
    used = set().union(*taken)
    names = (f"_{i}" for i in count())
    return list(islice((name for name in names if name not in used), number))
