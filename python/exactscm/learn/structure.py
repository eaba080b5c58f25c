"""A learner's causal graph, checked against its table."""

from collections.abc import Collection, Iterable, Sequence

from exactscm.errors import ModelError
from exactscm.graphs.graph import Graph, GraphLike
from exactscm.learn.columns import Columns
from exactscm.values import listing


def covering_graph(given: GraphLike, names: Collection[str]) -> Graph:
    """The graph, which must place every column: one left out could be a proxy."""
    graph = Graph(given, keep=names)
    absent = [name for name in names if name not in graph.parents]
    if absent:
        raise ModelError(
            f"the graph does not place {listing(absent)}: give the edges, name a "
            "column alone if it has none, or drop it from X"
        )
    return graph


def star(causes: Sequence[str], effects: Sequence[str]) -> Graph:
    """Every cause acts on every effect."""
    parents = dict.fromkeys(causes, ()) | dict.fromkeys(effects, tuple(causes))
    return Graph.of_parents(parents)


def check_mechanisms(
    graph: Graph, columns: Columns, fitted: Iterable[str], unobserved: Collection[str]
) -> None:
    """Refuse a graph in which the table cannot give the equations of `fitted`."""
    for name in graph.order:
        if name not in columns.names and name not in unobserved:
            raise ModelError(
                f"the graph names {name}, which is no column of X: "
                f"the columns are {listing(columns.names)}. If it is hidden, add "
                f'"{name} [latent]" to the graph'
            )
    affected = graph.descendants(*columns.protected)
    for name in columns.protected:
        if name in affected:
            raise ModelError(
                f"{name} is protected, and descends from another protected column: "
                "protect only the first, or remove the path"
            )
    for name in fitted:
        if name in columns.labels:
            raise ModelError(
                f"{name} holds labels, and its equation needs numbers: code it as "
                "0 and 1, or give a graph in which it has no causes"
            )
