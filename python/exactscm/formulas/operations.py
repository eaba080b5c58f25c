"""A formula's operations on arrays of floats."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _special(name: str) -> Callable[..., Any]:
    """A function of scipy's, which is slow to import."""

    def call(x: Any) -> Any:
        from scipy import special

        return getattr(special, name)(x)

    return call


def _round(x: Any, places: Any = 0) -> Any:
    scale = np.power(10.0, places)
    return np.rint(x * scale) / scale


OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Subtract": np.subtract,
    "Multiply": np.multiply,
    "Divide": np.divide,
    "Power": np.power,
    "Min": np.minimum,
    "Max": np.maximum,
    "Abs": np.abs,
    "Round": _round,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "FloorDivide": np.floor_divide,
    "Exp": np.exp,
    "Log": np.log,
    "Sqrt": np.sqrt,
    "Logistic": _special("expit"),
    "Logit": _special("logit"),
    "NormalCdf": _special("ndtr"),
}
"""By the names of the steps. The rest, such as `%` and `comb`, need exact numbers."""

SIGNS: dict[str, tuple[int, ...]] = {
    "Equal": (0,),
    "NotEqual": (-1, 1),
    "Less": (-1,),
    "AtMost": (-1, 0),
    "Greater": (1,),
    "AtLeast": (0, 1),
}
"""The signs of `a - b` at which each comparison holds."""
