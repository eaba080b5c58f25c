"""The categories that a fitted estimator knows, found in it and in its parts.

scikit-learn's encoders keep them in `categories_`, LightGBM in `pandas_categorical`,
and XGBoost from 3.1 in `get_categories`. None of those libraries is imported.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "exactscm")


@dataclass
class Categories:
    by_column: dict[str, list[Any]] = field(default_factory=dict)
    """The values known in each column that an encoder reads as it is given."""
    unplaced: list[list[Any]] = field(default_factory=list)
    """The lists of encoders that have no names, or that follow another step."""
    in_order: list[list[Any]] | None = None
    """LightGBM's lists: one for each column that was a category, without its name."""
    typed: set[str] | None = None
    """The columns that XGBoost needs as categories."""
    by_position: bool = False
    """Whether it knows a category only by its code, as XGBoost did before 3.1."""
    boosted: bool = False
    """Whether some part needs labels to be categories."""
    custom_step: str | None = None
    """A step of the user's own code. It shows nothing of what it was fitted on."""
    custom_estimator: str | None = None
    """Likewise, but it predicts."""
    draws: bool = False
    """Whether a fair learner among its steps draws within ties."""

    @property
    def is_custom(self) -> bool:
        return bool(self.custom_step or self.custom_estimator)


def categories_of(estimator: Any) -> Categories:
    found = Categories()
    _visit(estimator, True, None, found, {})
    return found


def _visit(
    part: Any,
    is_first: bool,
    names: Sequence[str] | None,
    found: Categories,
    seen: dict[int, Any],
) -> None:
    """`is_first` says that the part gets the columns unchanged, under `names`."""
    if id(part) in seen:
        return
    seen[id(part)] = part
    if isinstance(part, list | tuple | dict):
        for each in part.values() if isinstance(part, dict) else part:
            _visit(each, is_first, names, found, seen)
    elif not hasattr(part, "__dict__") or not _is_estimator(part):
        return
    elif "steps" in vars(part):
        for _, step in part.steps:
            _visit(step, is_first, names, found, seen)
            # An imputer leaves the values that are there, but gives a bare array.
            if type(step).__name__ == "SimpleImputer" and hasattr(step, "statistics_"):
                has_names = hasattr(step, "feature_names_in_")
                names = list(step.get_feature_names_out()) if has_names else None
            elif _is_estimator(step):
                is_first = False
    elif "pandas_categorical" in vars(part):
        lists = part.pandas_categorical or []
        found.unplaced += lists
        found.boosted |= bool(lists)
        found.in_order = lists if is_first else None
    elif type(part).__name__ == "Booster" and hasattr(part, "feature_types"):
        _visit_xgboost(part, is_first, found)
    else:
        own = getattr(part, "feature_names_in_", names)
        _add(own if is_first else None, vars(part).get("categories_", ()), found)
        # A penalised learner's worlds take no part in its predictions.
        parts = [v for k, v in vars(part).items() if not k.startswith("world")]
        _visit(parts, is_first, None, found, seen)
        found.draws |= bool(vars(part).get("adapted_"))
        _note_custom(part, found)


def _note_custom(part: Any, found: Categories) -> None:
    kind = type(part)
    is_wrapper = kind.__name__ == "FunctionTransformer"
    if _is_custom(part.func if is_wrapper else getattr(kind, "transform", None)):
        found.custom_step = kind.__name__
    elif _is_custom(getattr(kind, "fit", None)):
        found.custom_estimator = kind.__name__


def _is_custom(function: Any) -> bool:
    """A ufunc such as `np.log1p` is not, as it takes only numbers."""
    function = function.func if isinstance(function, partial) else function
    if function is None or isinstance(function, np.ufunc):
        return False
    return str(getattr(function, "__module__", "")).partition(".")[0] not in _LIBRARIES


def _is_estimator(part: Any) -> bool:
    return any(
        hasattr(type(part), call) for call in ("fit", "predict", "predict_proba")
    )


def _add(names: Any, lists: Any, found: Categories) -> None:
    # pandas gives dates as Timestamps, and NumPy keeps a float32 as it is.
    lists = [
        list(pd.Index(v) if np.asarray(v).dtype.kind in "mM" else v) for v in lists
    ]
    if names is None or len(names) != len(lists):
        found.unplaced += lists
        return
    for name, values in zip(names, lists, strict=True):
        found.by_column.setdefault(str(name), []).extend(values)


def _visit_xgboost(booster: Any, is_first: bool, found: Categories) -> None:
    types = zip(booster.feature_names or (), booster.feature_types or (), strict=False)
    typed = [name for name, kind in types if kind == "c"]
    found.typed = set(typed) if is_first else None
    found.boosted |= bool(typed)
    if not typed:
        return
    try:
        lists = dict(booster.get_categories(export_to_arrow=True).to_arrow())
        values = [lists[name].to_pylist() for name in typed]
    except (AttributeError, ImportError, KeyError, ValueError):
        found.by_position = True
    else:
        _add(typed if is_first else None, values, found)
