"""An expression, a callable or a fitted estimator, as one more variable of a model."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from inspect import signature
from typing import Any

from exactscm.arguments import as_names
from exactscm.base.callables import Batch, Setting
from exactscm.base.model import Model
from exactscm.errors import Error, ModelError
from exactscm.values import brief, listing, suggestion

METHODS = ("predict", "predict_proba", "decision_function")


def with_predictor(model: Model, name: str, f: Any, inputs: Any, method: str) -> Any:
    """See `SCM.with_predictor`."""
    known = [*model.endogenous, *model.exogenous, *model.parameters]
    if not isinstance(name, str):
        raise ModelError(f"the predictor's name must be a string, not {brief(name)}")
    if name in known:
        raise ModelError(
            f"the model already has {name}: choose another name, or use `replace`"
        )
    if not isinstance(method, str) or method not in METHODS:
        raise ModelError(f"method is one of {listing(METHODS)}, not {brief(method)}")
    names = None if inputs is None else as_names(inputs)
    if inputs is not None and (names is None or isinstance(inputs, set | frozenset)):
        raise ModelError(f"inputs must be a list of names, not {brief(inputs)}")
    if any(hasattr(f, each) for each in METHODS):
        f = _estimator(name, f, names, method)
        names = tuple(f.inputs)
    elif method != "predict":
        raise ModelError(f"{name}: method is for estimators, and {brief(f)} is none")
    elif callable(f) and names is not None:
        f = Batch(names, partial(_each, _by_position(f, names)))
    for place, each in enumerate(names or ()):
        if each not in known:
            hint = suggestion(each, known)
            raise ModelError(f"{name}: its input {each!r} is not in the model: {hint}")
        if each in (names or ())[:place]:
            raise ModelError(f"{name}: its inputs name {each} twice")
    extended = model.changed(equations={name: f})
    if names is not None and (more := set(extended.parents(name)) - set(names)):
        raise ModelError(f"{name} reads {listing(sorted(more))}, which inputs= lacks")
    return extended


def _by_position(f: Callable[..., Any], inputs: Sequence[str]) -> Callable[..., Any]:
    """`f` as a function of the inputs in their order, whatever its own order is."""
    try:
        arguments = signature(f).parameters.values()
    except (TypeError, ValueError):
        return f
    named = {
        a.name for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)
    }
    if not named.issuperset(inputs):
        return f
    return lambda *setting: f(**dict(zip(inputs, setting, strict=True)))


def _each(f: Callable[..., Any], settings: list[Setting]) -> list[Any]:
    results = []
    for setting in settings:
        try:
            results.append(f(*setting))
        except Exception as error:
            results.append(error)
    return results


def _estimator(
    name: str, estimator: Any, inputs: Sequence[str] | None, method: str
) -> Batch:
    if not hasattr(estimator, method):
        raise ModelError(f"{name}: {brief(estimator)} has no {method}")
    columns = getattr(estimator, "feature_names_in_", None)
    if columns is None:
        if inputs is None:
            raise ModelError(
                f"{name}: the estimator was not fitted on named columns, so list its "
                "variables in the order of its columns, as inputs=[...]"
            )
    else:
        columns = [str(column) for column in columns]
        if inputs is None or sorted(inputs) == sorted(columns):
            inputs = columns
        elif len(inputs) != len(columns) or any(
            given != column and given in columns
            for given, column in zip(inputs, columns, strict=True)
        ):
            raise ModelError(
                f"{name}: the inputs {listing(inputs)} do not line up with the columns "
                f"that the estimator was fitted on, {listing(columns)}"
            )
    return Batch(inputs, partial(_predict, name, estimator, method, columns))


def _predict(
    name: str,
    estimator: Any,
    method: str,
    columns: list[str] | None,
    settings: list[Setting],
) -> list[Any]:
    import numpy as np
    import pandas as pd

    rows = pd.DataFrame(settings, columns=columns)
    for column in rows.columns[rows.dtypes == np.dtype(object)]:
        rows[column] = [
            float(v) if isinstance(v, Fraction) else v for v in rows[column]
        ]
    try:
        given = rows.to_numpy() if columns is None else rows
        results = np.asarray(getattr(estimator, method)(given))
    except Error:
        raise
    except Exception as error:
        raise ModelError(
            f"{name}: the estimator's {method} failed with "
            f"{type(error).__name__}: {error}"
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
