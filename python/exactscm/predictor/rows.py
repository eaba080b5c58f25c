"""A model's states as the rows that an estimator was fitted on.

A state is a plain number or string, where a column may have held intervals, dates,
float32, categories or NaN. An encoder that ignores unknown values, given the text of an
interval, predicts a constant and raises nothing. So each state is turned back, by what
is known of its column: the rows in `like=`, the categories that the estimator keeps,
and the types that `xs.fit` saw. Where those do not settle it, it is refused.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from exactscm.errors import ModelError
from exactscm.predictor.categories import Categories
from exactscm.tabular.columns import MISSING_STATE
from exactscm.tabular.labels import as_state, folded, markers_among
from exactscm.values import Value, brief, listing

_WAY_OUT = "give some of the rows that it was fitted on, as like="
_ONCE_TYPED = re.compile(r"[(\[].+, .+[)\]]|\d{4}-\d\d-\d\d.*|-?\d+ days .*|missing")
"""The text of an interval, a date, a duration or NaN."""


def check_custom(
    settings: Sequence[Sequence[Value]],
    columns: Sequence[Any],
    like: "Mapping[Any, pd.Series[Any]] | None",
    known: Categories,
) -> None:
    """Only training rows tell what types, and what spellings, custom code needs."""
    if not known.is_custom:
        return
    part = known.custom_step or known.custom_estimator
    for column, states in zip(columns, zip(*settings, strict=True), strict=True):
        labels = sorted({state for state in states if isinstance(state, str)})
        if like is None:
            if labels or known.custom_step:
                raise ModelError(
                    f"its {part} does not show the types that it was fitted on: "
                    "give the rows that it was fitted on, as like="
                )
        elif lacking := [label for label in labels if label not in like[column].index]:
            raise ModelError(
                f"no row of like has {listing(lacking)} in {column!r}, so it is not "
                f"known how its {part} takes that: give rows that hold each label"
            )
        else:
            _by_state(column, like[column], list(set(states)))


def as_rows(
    settings: Sequence[Sequence[Value]],
    columns: Sequence[Any],
    examples: "Mapping[Any, pd.Series[Any]]",
    known: Categories,
) -> pd.DataFrame:
    """`examples` has, for some columns, the value that each state stands for."""
    coded = [
        pd.factorize(np.array(each, object)) for each in zip(*settings, strict=True)
    ]
    found = {
        column: _values(column, states.tolist(), examples.get(column), known)
        for column, (_, states) in zip(columns, coded, strict=True)
    }
    typed = known.typed if known.in_order is None else _placed(found, known.in_order)
    rows = {}
    for (column, values), (codes, _) in zip(found.items(), coded, strict=True):
        is_category = isinstance(values.dtype, pd.CategoricalDtype)
        if typed is not None and column not in typed:
            values = pd.Series(values.tolist()) if is_category else values
        elif not is_category and (
            typed is not None or (known.boosted and values.dtype.kind == "O")
        ):
            if known.by_position:
                raise ModelError(f"the order of {column!r} is not known: {_WAY_OUT}")
            own = pd.Series(known.by_column.get(column, []) + values.tolist()).dropna()
            values = pd.Series(pd.Categorical(values, own.infer_objects().unique()))
        rows[column] = values.take(codes).reset_index(drop=True)
    return pd.DataFrame(rows)


def _values(
    column: Any,
    states: list[Value],
    examples: "pd.Series[Any] | None",
    known: Categories,
) -> "pd.Series[Any]":
    """The value that each state stands for."""
    seen = {} if examples is None else dict(examples.items())
    values = [seen.get(s, float(s) if isinstance(s, Fraction) else s) for s in states]
    texts = {state for state in states if isinstance(state, str)} - {MISSING_STATE}
    pool = known.by_column.get(column) or [
        value
        for own in known.unplaced
        if not texts.isdisjoint(map(as_state, own))
        for value in own
    ]
    by_state = _by_state(column, pool, states)
    if column in known.by_column:
        _check_known(column, states, by_state)
    changed = False
    for place, (state, value) in enumerate(zip(states, values, strict=True)):
        if as_state(state) in by_state:
            own = by_state[as_state(state)]
            if not _is_same(own, value):
                values[place], changed = own, True
        elif state == MISSING_STATE and state not in seen and (pool or not texts):
            values[place] = np.nan
        elif state not in seen and not pool and _ONCE_TYPED.fullmatch(str(state)):
            raise ModelError(
                f"in {column!r}, the estimator may not have been fitted on the "
                f"text {state!r}, but on what that stands for: {_WAY_OUT}"
            )
    if examples is None or changed:
        has_none = any(value is None for value in values)
        return pd.Series(values, dtype=object if has_none else None)
    return _as_type(values, examples, all(state in seen for state in states))


def _is_same(one: Any, other: Any) -> bool:
    """As an encoder sees it: None is not NaN, nor a float32 0.1 the float 0.1."""
    if pd.isna(one) and pd.isna(other):
        return (one is None) == (other is None)
    return one in {other}


def _by_state(
    column: Any, values: Iterable[Any], states: list[Value]
) -> dict[Any, Any]:
    """The value behind each state. Reading data may have made one state of two."""
    found: dict[Any, Any] = {}
    wanted = set(map(as_state, states))
    for value in values:
        state = MISSING_STATE if pd.isna(value) else as_state(value)
        if state not in wanted and (state == "" or markers_among([state], True)):
            state = MISSING_STATE
        if not _is_same(found.setdefault(state, value), value) and state in wanted:
            raise ModelError(
                f"the estimator tells {brief(found[state])} from {brief(value)} in "
                f"{column!r}, and the model has one state for both: spell them one way"
            )
    return found


def _as_type(
    values: list[Any], examples: "pd.Series[Any]", all_seen: bool
) -> "pd.Series[Any]":
    dtype = examples.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        new = [v for v in values if not pd.isna(v) and v not in dtype.categories]
        if new:
            dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
    elif not all_seen and dtype.kind != "f":
        with suppress(ValueError, TypeError, OverflowError):
            if (typed := pd.Series(values, dtype=dtype)).tolist() == values:
                return typed
        return pd.Series(values)  # The cast would round or cut them.
    return pd.Series(values, dtype=dtype)


def _check_known(column: str, states: list[Value], known: Mapping[Any, Any]) -> None:
    """A rare label may be new to the estimator, but not all, nor a respelling."""
    new = [state for state in states if as_state(state) not in known]
    spelled = set(map(folded, known))
    if known and (len(new) == len(states) or any(folded(s) in spelled for s in new)):
        raise ModelError(
            f"the model's {column!r} has {listing(new)}, and the estimator was fitted "
            f"on {listing(sorted(known.values(), key=str))}: spell them alike"
        )


def _placed(columns: "dict[Any, pd.Series[Any]]", lists: list[list[Any]]) -> set[Any]:
    """The columns that LightGBM's lists belong to, by their order and their values."""

    def fits(column: Any, own: list[Any]) -> bool:
        return not set(own).isdisjoint(columns[column].dropna())

    def earliest(order: list[Any], lists: list[list[Any]]) -> set[Any]:
        rest = iter(order)
        return {next((c for c in rest if fits(c, own)), None) for own in lists}

    typed = [c for c in columns if isinstance(columns[c].dtype, pd.CategoricalDtype)]
    if len(typed) == len(lists) and all(map(fits, typed, lists)):
        return set(typed)
    found = earliest(list(columns), lists)
    if None in found or found != earliest(list(columns)[::-1], lists[::-1]):
        raise ModelError(
            f"the columns of the categories {brief(lists)} are not known: {_WAY_OUT}"
        )
    return found
