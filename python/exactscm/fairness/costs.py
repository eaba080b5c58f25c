"""What each change to an actionable variable costs one individual."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from math import inf
from typing import Any

from exactscm.base.variables import plain, state
from exactscm.errors import QueryError
from exactscm.fairness.arguments import amount
from exactscm.scm import SCM
from exactscm.values import Value, brief, exact

Menu = dict[Value, Fraction]
"""The values to which a variable may be set, each with its cost."""


def menu(model: SCM, name: str, cost: Any, current: Callable[[str], Value]) -> Menu:
    """From a rate, a dict of values' costs, or a function of the old and new values."""
    states = model.states(name)
    if isinstance(cost, Mapping):
        labelled = any(isinstance(value, str) for value in states)
        prices = {
            state(model, name, new) if labelled else _number(name, new): price
            for new, price in cost.items()
        }
    else:
        old = current(name)
        price = (
            cost if callable(cost) else _at_rate(amount(f"the cost of {name}", cost))
        )
        try:
            prices = {new: price(old, new) for new in states if new != old}
        except Exception as error:
            raise QueryError(
                f"the cost of {name}, a function of its old and new values, failed "
                f"with {type(error).__name__}: {error}"
            ) from error
    return {
        new: amount(f"the cost of setting {name} to {brief(new)}", price)
        for new, price in prices.items()
        if not (isinstance(price, float) and price == inf)
    }


def _number(name: str, given: object) -> Value:
    value = plain(f"a value of {name}", given)
    if isinstance(value, str):
        raise QueryError(f"{name} takes numbers, not {brief(value)}")
    return value


def _at_rate(rate: Fraction) -> Callable[[Value, Value], Fraction]:
    def price(old: Value, new: Value) -> Fraction:
        if isinstance(old, str) or isinstance(new, str):
            return rate
        return rate * abs(exact(new) - exact(old))

    return price
