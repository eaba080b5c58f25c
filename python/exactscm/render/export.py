"""Results for programs, as JSON."""

import json
from fractions import Fraction
from math import isfinite
from typing import Any

from exactscm.render.numbers import to_float
from exactscm.values import fraction_text


def exact_text(value: object) -> str | None:
    """A fraction as `p/q`, and None for anything else."""
    return fraction_text(value) if isinstance(value, Fraction) else None


def dumps(content: Any) -> str:
    """Strict JSON: fractions become floats, arrays lists, and NaN null."""
    return json.dumps(_plain(content), indent=2, allow_nan=False)


def _plain(content: Any) -> Any:
    if hasattr(content, "tolist"):
        content = content.tolist()
    if isinstance(content, dict):
        return {key: _plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_plain(value) for value in content]
    if isinstance(content, float | Fraction):
        return number if isfinite(number := to_float(content)) else None
    return content
