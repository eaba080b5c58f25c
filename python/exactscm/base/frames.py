"""The core's columns of values, as pandas objects."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exactscm.values import Value

if TYPE_CHECKING:
    from exactscm._core import _Codes


def level(values: Sequence[Value], name: str | None = None) -> "pd.Index[Any]":
    """An index of distinct values, none of which is rounded to fit a common type."""
    index: pd.Index[Any] = pd.Index(list(values), name=name)
    if index.dtype.kind == "f" and index.tolist() != list(values):
        return pd.Index(list(values), name=name, dtype=object)
    return index


def series(columns: "Sequence[_Codes]", names: Sequence[str], masses: Any) -> Any:
    """Probabilities by value: numbers ascend, and strings keep their states' order."""
    levels, codes, merged = [], [], False
    for values, places in columns:
        if len(distinct := dict.fromkeys(values)) < len(values):
            # Irrational values that round to one float share a label, and so a row.
            place = {value: i for i, value in enumerate(distinct)}
            places = np.array([place[value] for value in values], np.uint32)[places]
            values, merged = list(distinct), True
        if not any(isinstance(value, str) for value in values):
            order = sorted(range(len(values)), key=values.__getitem__)
            values = [values[i] for i in order]
            places = np.argsort(order).astype(np.uint32)[places]
        levels.append(level(values))
        codes.append(places)
    index: Any
    if len(names) == 1:
        index = levels[0].take(codes[0].astype(np.intp)).rename(names[0])
    else:
        index = pd.MultiIndex(levels, codes, names=names, verify_integrity=False)  # type: ignore[arg-type]
    found = pd.Series(masses, index=index, name="probability", copy=False)
    found = found.take(np.lexsort(codes[::-1]))
    if merged:
        return found.groupby(level=list(range(len(names))), sort=False).sum()
    return found
