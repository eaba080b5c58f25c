"""What a callable returns, in plain form: a value, a distribution, or a failure."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from math import isfinite
from typing import Any

from exactscm.values import Value, as_value, brief

Distribution = tuple[tuple[Value, Value], ...]
"""Values with their probabilities, in the order in which they cut the noise."""

Returned = Value | Distribution | Exception

MAX_SUPPORT = 1 << 14
"""The most values of one of scipy's distributions."""


def plain(result: Any) -> Returned:
    """An exception stands for a result that no equation can give."""
    if (value := as_value(result)) is not None:
        return value
    if isinstance(result, Exception):
        return result
    try:
        if isinstance(result, Mapping):
            return _distribution(result.items())
        if hasattr(result, "support") and hasattr(result, "cdf"):
            return _distribution(_masses(result))
    except (TypeError, ValueError) as fault:
        return fault
    return ValueError(
        f"it returned {brief(result)}, not a finite number, a string or a distribution"
    )


def _distribution(given: Iterable[tuple[object, object]]) -> Distribution:
    found: dict[Value, Value] = {}
    for pair in given:
        value, p = map(as_value, pair)
        if value is None or p is None or isinstance(p, str) or value in found:
            raise ValueError(
                f"it returned {brief(pair)} in a distribution, which pairs distinct "
                "numbers or strings with their probabilities"
            )
        found[value] = p
    if not found:
        raise ValueError("it returned an empty distribution")
    return tuple(found.items())


def _masses(frozen: Any) -> Iterable[tuple[object, object]]:
    """The values of one of scipy's distributions, rising, with their probabilities."""
    import numpy as np

    low, high = map(float, frozen.support())
    listed = getattr(frozen, "dist", frozen)
    if hasattr(listed, "xk"):  # It was made by rv_discrete(values=...).
        return zip(listed.xk + (low - listed.xk[0]), listed.pk, strict=True)
    if not (hasattr(frozen, "pmf") and high - low < MAX_SUPPORT):
        raise ValueError(
            f"it returned a distribution on [{low:g}, {high:g}], and one must be "
            f"discrete with at most {MAX_SUPPORT:,} values; write the draw as text, "
            'as in "poisson(2, max=20)" or "normal(0, 1, values=range(-3, 4))"'
        )
    values = low + np.arange(round(high - low) + 1)
    masses = frozen.pmf(values).tolist()
    # A mass that underflows a float is not impossible.
    for k in np.flatnonzero(np.less(masses, 1e-300)):
        if isfinite(log := frozen.logpmf(values[k])):
            masses[k] = Decimal(log).exp()
    return zip(values, masses, strict=True)
