"""Observed data and experiments, as one table of counts over a graph's variables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from exactscm.arrays import group_rows
from exactscm.errors import DataError, Error, QueryError, TooLarge
from exactscm.fitting import MOST_STATES, states_of
from exactscm.graphs.graph import Graph
from exactscm.tabular.columns import (
    MISSING,
    Column,
    Floats,
    Ints,
    encode,
    tabulate,
)
from exactscm.tabular.records import read_records
from exactscm.values import Value, as_value, brief, listing, suggestion

_EXPERIMENTS = 'experiments is a list of pairs such as ({"X": 1}, df)'


@dataclass(frozen=True)
class Samples:
    """Distinct rows with positive counts. Variables are numbered in causal order."""

    names: list[str]
    states: list[list[Value]]
    codes: Ints
    """For each variable, its state in each row of data, or `MISSING` if unseen."""
    counts: Floats
    regimes: Ints
    """Each row's sample: the observed data, or an experiment."""
    natural: list[frozenset[int]]
    """For each sample, the variables that it records and does not set."""
    dropped: int

    @property
    def are_counts(self) -> bool:
        """Whether the weights count units. If not, they give an exact distribution."""
        return bool((self.counts == np.floor(self.counts)).all())

    def groups(self, variables: Iterable[int], rows: Ints) -> tuple[Ints, int]:
        """Number the distinct settings of some variables in some rows."""
        return group_rows((self.codes[var, rows] for var in variables), len(rows))

    def resampled(self, rng: np.random.Generator) -> Self:
        """As many units again, drawn with replacement within each sample."""
        counts = self.counts.copy()
        for regime in range(len(self.natural)):
            own = self.regimes == regime
            size = counts[own].sum()
            counts[own] = rng.multinomial(int(size), counts[own] / size)
        kept = counts > 0
        return replace(
            self,
            codes=self.codes[:, kept],
            counts=counts[kept],
            regimes=self.regimes[kept],
        )


class _Sample(NamedTuple):
    do: dict[str, Value]
    columns: dict[str, Column]
    counts: Floats
    dropped: int
    states: dict[str, list[Value]]
    """With those that only a category or a row of weight 0 names."""


def read_samples(
    df: object,
    graph: Graph,
    experiments: object,
    weights: object,
    missing: object,
    declared: object,
) -> Samples:
    """Check and code the data. `df` may be None where there are experiments."""
    names, pairs = list(graph.order), _pairs(experiments, graph)
    samples = []
    if df is not None or not pairs:
        samples.append(_read({}, df, names, weights, missing))
    for number, (do, frame) in enumerate(pairs, 1):
        try:
            samples.append(_experiment(do, frame, graph, weights, missing))
        except Error as fault:
            raise type(fault)(f"in experiment {number}, {brief(do)}: {fault}") from None
    listed = _declared(declared, graph)
    states = [_all_states(name, samples, listed.get(name)) for name in names]
    codes = [
        np.concatenate([_codes(name, own, sample) for sample in samples])
        for name, own in zip(names, states, strict=True)
    ]
    return Samples(
        names,
        states,
        np.array(codes),
        np.concatenate([sample.counts for sample in samples]),
        np.repeat(np.arange(len(samples)), [len(sample.counts) for sample in samples]),
        [
            frozenset(names.index(name) for name in s.columns if name not in s.do)
            for s in samples
        ],
        sum(sample.dropped for sample in samples),
    )


def _pairs(experiments: object, graph: Graph) -> list[tuple[dict[str, Value], Any]]:
    if experiments is None:
        return []
    if not isinstance(experiments, Sequence) or isinstance(experiments, str):
        raise QueryError(f"{_EXPERIMENTS}, not {type(experiments).__name__}")
    pairs = []
    for pair in experiments:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise QueryError(f"{_EXPERIMENTS}, but it holds a {type(pair).__name__}")
        if not isinstance(pair[0], Mapping):
            raise QueryError(f"{_EXPERIMENTS}: what is set comes first, as a dict")
        do = {
            _node(name, graph, "an experiment"): _value(value, name)
            for name, value in pair[0].items()
        }
        pairs.append((do, pair[1]))
    return pairs


def _declared(states: object, graph: Graph) -> dict[str, list[Value]]:
    if states is None:
        return {}
    if not isinstance(states, Mapping) or not all(
        isinstance(own, Iterable) and not isinstance(own, str)
        for own in states.values()
    ):
        raise QueryError(
            f'states is a dict such as {{"Y": [0, 1, 2]}}, not {brief(states)}'
        )
    found = {}
    for name, own in states.items():
        values = [_value(state, name) for state in islice(own, MOST_STATES + 1)]
        if len(values) > MOST_STATES:
            raise TooLarge(f"states gives {name} over the limit of {MOST_STATES:,}")
        found[_node(name, graph, "states")] = values
    return found


def _node(name: object, graph: Graph, place: str) -> str:
    if not isinstance(name, str) or name not in graph.parents:
        hint = suggestion(name, graph.parents)
        raise QueryError(f"{place} names {brief(name)}, which the graph lacks: {hint}")
    return name


def _value(given: object, name: object) -> Value:
    if (value := as_value(given)) is None:
        raise QueryError(
            f"a value of {name} is a number or a string, not {brief(given)}"
        )
    return value


def _experiment(
    do: dict[str, Value], df: object, graph: Graph, weights: object, missing: object
) -> _Sample:
    """It may leave out what it sets, and what is no cause of the rest."""
    held = df.columns if isinstance(df, pd.DataFrame) else graph.order
    names = [name for name in graph.order if name in held]
    if set(names) <= set(do):
        raise DataError(f"it has no column to learn from, of {listing(graph.order)}")
    for name in (name for name in names if name not in do):
        for parent in graph.parents[name]:
            if parent not in names and parent not in do:
                raise DataError(
                    f"it has {name!r}, so it needs its cause {parent!r} too"
                )
    sample = _read(do, df, names, weights, missing)
    for name in do.keys() & set(names):
        if (seen := states_of(sample.columns[name])) != [do[name]]:
            raise DataError(f"the column {name!r} holds {listing(seen)}")
    return sample


def _read(
    do: dict[str, Value], df: Any, names: list[str], weights: Any, missing: object
) -> _Sample:
    records = read_records(df, {"the graph": names}, weights, missing, whole=False)
    states = {name: [value] for name, value in do.items()}
    for name, column in records.columns.items():
        states[name] = states_of(column)
        if column.declared or weights is not None:
            whole = encode(name, df[name])
            named = (whole if whole.declared else whole.compact()).values()
            states[name] = list(dict.fromkeys([*named, *states[name]]))
    columns, counts = tabulate(list(records.columns.values()), records.counts)
    return _Sample(do, {c.name: c for c in columns}, counts, records.dropped, states)


def _all_states(
    name: str, samples: list[_Sample], declared: list[Value] | None
) -> list[Value]:
    states = dict.fromkeys(declared or ())
    for sample in samples:
        spelled = {_loosely(state): state for state in states}
        for state in sample.states.get(name, ()):
            if state not in states and _loosely(state) in spelled:
                raise DataError(
                    f"{name} is {brief(spelled[_loosely(state)])} in one place and "
                    f"{brief(state)} in another: spell them alike"
                )
            states[state] = None
    if not states:
        raise DataError(f"no sample has {name!r}: give its values in states=")
    if declared is None and len(states) == 1 and states.keys() < {0, 1}:
        return [0, 1]  # A binary outcome that never occurred is still possible.
    found = list(
        states_of(Column(name, np.array(list(states), object), np.zeros(0, int)))
    )
    return found if any(isinstance(state, str) for state in found) else sorted(found)


def _loosely(state: Value) -> str:
    return str(state).strip().casefold().removesuffix(".0")


def _codes(name: str, states: list[Value], sample: _Sample) -> Ints:
    if name in sample.do or name not in sample.columns:
        code = states.index(sample.do[name]) if name in sample.do else MISSING
        return np.full(len(sample.counts), code)
    column = sample.columns[name]
    places = np.array([states.index(state) for state in states_of(column)])
    return places[column.codes]  # A missing value's code, -1, picks the last state.
