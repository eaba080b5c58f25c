"""A model of tables, fitted to data on a given graph."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import product
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from exactscm.arrays import Numbers, total
from exactscm.errors import DataError, NotIdentified, QueryError, TooLarge
from exactscm.graphs.graph import Graph, GraphLike
from exactscm.table import Table
from exactscm.tabular.columns import MISSING, MISSING_STATE, Column
from exactscm.tabular.records import GRAPH, Missing, read_records
from exactscm.values import Value, as_value, brief, exact, listing

MOST_STATES = 1000
MOST_ENTRIES = 1_000_000


def fit_tables(
    df: object, graph: GraphLike, weights: str | None, missing: Missing, prior: float
) -> tuple[dict[str, Table], dict[str, Any]]:
    """The tables of `xs.fit`, and each column's values in its own type."""
    diagram = Graph(graph)
    if diagram.confounded:
        left, right = diagram.confounded[0]
        raise NotIdentified(
            f"the data do not fix a model with the hidden cause {left} <-> {right}: "
            f"xs.bounds(df, graph={str(diagram)!r}, query=...) gives the range of a "
            "query over all such models"
        )
    if not isinstance(prior, Real) or not 0 <= prior < 1e15:
        raise QueryError(f"prior is a count of 0 or more, not {brief(prior)}")
    nodes = {GRAPH: list(diagram.parents)}
    records = read_records(df, nodes, weights, missing, whole=False, unused=True)
    # Without a prior, the data give no row for a value of a parent that never occurs.
    causes = set().union(*diagram.parents.values())
    columns = {
        name: column.compact()
        if (name in causes and not prior) or len(column.levels) > MOST_STATES
        else column
        for name, column in records.columns.items()
    }
    counts = records.counts if records.fractions is None else records.fractions
    states = {name: states_of(column) for name, column in columns.items()}
    entries = {
        name: prod(len(states[each]) for each in (*parents, name))
        for name, parents in diagram.parents.items()
    }
    check_entries(entries)
    tables = {
        name: _table(
            [columns[each] for each in (*parents, name)],
            states,
            counts,
            _rational(as_value(prior) or 0),
        )
        for name, parents in diagram.parents.items()
    }
    sources = records.sources
    return tables, {v: _cells(columns[v], sources[v], states[v]) for v in tables}


def _cells(column: Column, series: Any, states: list[Value]) -> Any:
    """An array of the column's own type that holds each of its values."""
    lacks = len(states) > len(column.levels)
    if column.numeric and isinstance(series.dtype, np.dtype) and series.dtype != object:
        cells = np.append(column.levels, np.nan) if lacks else column.levels
        return cells.astype(series.dtype)
    if series.dtype == "category":  # Its type lists them.
        return series.array.take([MISSING] * lacks, allow_fill=True)
    first = series.array[:1000].unique()  # These often hold them all, spelled plainly.
    return first if set(first) == set(states) else series.array.unique()


def check_entries(entries: Mapping[str, int]) -> None:
    """Refuse tables that are too large, given the entries of each."""
    if sum(entries.values()) > MOST_ENTRIES:
        largest = max(entries, key=entries.__getitem__)
        raise TooLarge(
            f"the tables would have over {MOST_ENTRIES:,} entries in all. The largest "
            f"is that of {largest!r}: give it fewer parents, or use xs.estimate"
        )


def states_of(column: Column) -> list[Value]:
    """A column's values, and last a state for the missing ones, if there are any."""
    if len(column.levels) > MOST_STATES:
        raise TooLarge(
            f"the column {column.name!r} has {len(column.levels):,} values, and a "
            f"table takes at most {MOST_STATES:,}: xs.estimate takes such a column"
        )
    states = column.values()
    if (column.codes == MISSING).any():
        if MISSING_STATE in states:
            raise DataError(
                f"the column {column.name!r} has both missing values and the label "
                f"{MISSING_STATE!r}: fill them with a label of your own"
            )
        states.append(MISSING_STATE)
    return states


def _table(
    family: list[Column],
    states: dict[str, list[Value]],
    counts: Numbers,
    prior: int | Fraction,
) -> Table:
    """The table of the last column, given the others."""
    names = [column.name for column in family]
    shape = [len(states[name]) for name in names]
    # Wrapping sends a missing value's code, -1, to the last state.
    places = np.ravel_multi_index(
        [column.codes for column in family], shape, mode="wrap"
    )
    table = total(places, counts, prod(shape)).reshape(-1, shape[-1])
    settings = list(product(*(states[name] for name in names[:-1])))
    empty = np.flatnonzero(table.sum(1) == 0)
    if len(empty) and not prior:
        cell = zip(names, settings[empty[0]], strict=False)
        raise DataError(
            f"the table of {names[-1]!r} cannot be fitted: no row has "
            f"{', '.join(f'{name} = {listing([value])}' for name, value in cell)} "
            f"({len(empty):,} of its {len(settings):,} settings are empty). Give it "
            "fewer parents, merge rare values, or let prior=1 add 1 to every count"
        )
    rows: Any = []
    for setting, row in zip(settings, table.tolist(), strict=True):
        shares = [_rational(count) + prior for count in row]
        size = sum(shares)
        rows.append((setting, [Fraction(share, size) for share in shares]))
    # A state for the missing values has no place in the order.
    ordered = family[-1].ordered and shape[-1] == len(family[-1].levels)
    return Table.from_definition((names[:-1], states[names[-1]], rows), ordered)


def _rational(count: Any) -> int | Fraction:
    """Whole numbers add far faster than fractions."""
    return int(count) if count % 1 == 0 and count < 2**53 else exact(count)
