"""The causal graph of named variables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Self

from exactscm.base.structure import Structure
from exactscm.graphs.mixed import MixedGraph
from exactscm.graphs.text import parse


class Graph(MixedGraph[str]):
    """An acyclic graph, whose two-headed edges stand for hidden common causes."""

    def __init__(self, graph: object) -> None:
        super().__init__(*parse(graph))

    @classmethod
    def of_parents(
        cls,
        parents: Mapping[str, Iterable[str]],
        confounded: Iterable[tuple[str, str]] = (),
    ) -> Self:
        """The graph in which each node has these parents."""
        graph = cls.__new__(cls)
        MixedGraph.__init__(graph, parents, confounded)
        return graph

    @classmethod
    def of_model(cls, model: Structure) -> Self:
        """The endogenous variables, with `<->` where two read one exogenous."""
        parents: dict[str, list[str]] = {name: [] for name in model.endogenous}
        readers = defaultdict(list)
        for name in parents:
            for parent in model.parents(name):
                if parent in parents:
                    parents[name].append(parent)
                else:
                    readers[parent].append(name)
        pairs = (pair for own in readers.values() for pair in combinations(own, 2))
        return cls.of_parents(parents, pairs)
