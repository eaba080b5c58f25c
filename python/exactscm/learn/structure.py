"""A learner's causal graph, checked against its table."""

from collections.abc import Collection, Sequence

from exactscm.errors import ModelError
from exactscm.graphs.graph import Graph, GraphLike
from exactscm.learn.columns import Columns
from exactscm.tabular.frames import matching
from exactscm.values import listing


def covering_graph(given: GraphLike, names: Collection[str]) -> Graph:
    """The graph, which must place every column: one left out could be a proxy."""
    graph = Graph(given, keep=names)
    own = {node: node for node in graph.parents}
    for node in graph.parents.keys() - set(names):  # Such as `Sex` for `sex`.
        if len(found := matching(set(names) - set(own.values()), node)) == 1:
            own[node] = found[0]
    graph = Graph.of_parents(
        {own[node]: [own[p] for p in up] for node, up in graph.parents.items()},
        [(own[left], own[right]) for left, right in graph.confounded],
    )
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
    graph: Graph, columns: Columns, unobserved: Collection[str]
) -> None:
    """Refuse a graph in which the table cannot give the equations."""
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
