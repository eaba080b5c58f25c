"""A fitted estimator as an equation, which is called once on all settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from exactscm.base.callables import Batch, Combination
from exactscm.errors import DataError, Error, ModelError
from exactscm.predictor.categories import categories_of
from exactscm.predictor.rows import as_rows, check_custom
from exactscm.tabular.columns import examples_by_state
from exactscm.tabular.frames import as_frame, find_column, is_frame, matching
from exactscm.values import brief, listing


def as_equation(
    name: str,
    estimator: Any,
    method: str,
    inputs: Sequence[str] | None,
    variables: Sequence[str],
    column_types: Mapping[str, Any],
    like: object,
) -> Batch:
    if not hasattr(estimator, method):
        raise ModelError(f"{name}: {brief(estimator)} has no {method}")
    fitted = getattr(estimator, "feature_names_in_", None)
    named = None if fitted is None else [str(column) for column in fitted]
    inputs = _inputs(name, named, inputs, variables)
    columns = named or inputs
    pairs = list(zip(columns, inputs, strict=True))
    known = categories_of(estimator)
    if known.draws:
        raise ModelError(
            f"{name}: the estimator adapts columns by random draws, so it is no "
            "function of its inputs. Compare its predictions on rows, or fit it with "
            'Residuals(noise="additive") or LatentFactors(adapt=False)'
        )
    takes_frame = bool(named) or (is_frame(like) and known.is_custom)
    if like is None:
        examples = {
            c: examples_by_state(
                v, pd.Series(column_types[v], dtype=column_types[v].dtype)
            )
            for c, v in pairs
            if v in column_types
        }
    else:
        frame = pd.DataFrame(like) if isinstance(like, np.ndarray) else as_frame(like)
        if not is_frame(like) and len(frame.columns) == len(columns):
            frame = frame.set_axis(columns, axis="columns")
        examples = {c: _examples(frame, c, v) for c, v in pairs}

    def predict(settings: list[Combination]) -> list[Any]:
        try:
            check_custom(settings, columns, None if like is None else examples, known)
            rows = as_rows(settings, columns, examples, known)
        except ModelError as refusal:
            raise ModelError(f"{name}: {refusal}") from None
        return _call(name, estimator, method, rows if takes_frame else rows.to_numpy())

    return Batch(inputs, predict)


def _inputs(
    name: str,
    columns: list[str] | None,
    inputs: Sequence[str] | None,
    variables: Sequence[str],
) -> list[str]:
    """The variable for each of the estimator's columns."""
    if columns is None:
        if inputs is None:
            raise ModelError(
                f"{name}: the estimator was not fitted on named columns, so list its "
                "variables in the order of its columns, as inputs=[...]"
            )
        return list(inputs)
    own = [_variable(column, variables) for column in columns]
    if inputs is None or sorted(inputs) == sorted(own):
        return own
    if len(inputs) != len(own) or any(
        given != column and given in own
        for given, column in zip(inputs, own, strict=True)
    ):
        raise ModelError(
            f"{name}: the inputs {listing(inputs)} do not line up with the columns "
            f"that the estimator was fitted on, {listing(columns)}"
        )
    return list(inputs)


def _variable(column: str, variables: Sequence[str]) -> str:
    # LightGBM writes a name's spaces as underscores.
    found = matching(variables, column)
    found = found or [v for v in variables if v.replace(" ", "_") == column]
    return found[0] if len(found) == 1 else column


def _examples(like: Any, column: str, variable: str) -> Any:
    for name in column, variable:
        if (label := find_column(like.columns, name)) is not None:
            return examples_by_state(variable, like[label])
    raise DataError(f"like has no column {column!r}: it has {listing(like.columns)}")


def _call(name: str, estimator: Any, method: str, rows: Any) -> list[Any]:
    try:
        results = np.asarray(getattr(estimator, method)(rows))
    except Error:
        raise
    except Exception as error:
        raise ModelError(
            f"{name}: the estimator's {method} failed with {type(error).__name__}: "
            f"{error}. If it needs other types, give rows that have them as like="
        ) from error
    width = 2 if method == "predict_proba" else 1
    if results.shape[1:] == (width,):
        results = results[:, -1]
    if results.ndim != 1:
        raise ModelError(
            f"{name}: the estimator's {method} gave an array of the shape "
            f"{results.shape}, and a variable needs one value a row, or two classes"
        )
    return list(results)
