"""A graph over numbered variables, and the sets of them that bounds turn on."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from exactscm.graphs.ancestry import reached
from exactscm.graphs.text import Graph

Group = frozenset[int]


@dataclass(frozen=True)
class Diagram:
    """Variables are numbered in causal order."""

    parents: list[list[int]]
    siblings: list[list[int]]
    """The other ends of each variable's two-headed edges."""

    @classmethod
    def of(cls, graph: Graph) -> Self:
        number = {name: var for var, name in enumerate(graph.order)}
        siblings: list[list[int]] = [[] for _ in graph.order]
        for left, right in graph.confounded:
            siblings[number[left]].append(number[right])
            siblings[number[right]].append(number[left])
        parents = [[number[p] for p in graph.parents[name]] for name in graph.order]
        return cls(parents, siblings)

    def component(self, var: int, among: Collection[int]) -> Group:
        """The variables that two-headed edges join to `var`, within `among`."""
        return _reach([var], self.siblings, among)

    def components(self, among: Collection[int]) -> list[Group]:
        found: dict[int, Group] = {}
        for var in sorted(among):
            if var not in found:
                own = self.component(var, among)
                found.update(dict.fromkeys(own, own))
        return list(dict.fromkeys(found.values()))

    def ancestors(self, roots: Collection[int], among: Collection[int]) -> Group:
        return _reach(roots, self.parents, among)

    def family(self, group: Collection[int]) -> Group:
        """Some variables and their parents."""
        return frozenset(group).union(*(self.parents[var] for var in group))

    def blanket(self, var: int, among: Collection[int]) -> Group:
        """Given these, `var` is independent of all else before it."""
        earlier = {other for other in among if other <= var}
        return self.family(self.component(var, earlier)) - {var}

    def is_clique(self, component: Group) -> bool:
        return all(len(self.siblings[var]) == len(component) - 1 for var in component)

    def cliques(self, among: Group) -> Iterator[list[int]]:
        """The maximal cliques of two-headed edges, by Bron and Kerbosch."""
        pending: list[tuple[list[int], Group, Group]] = [([], among, frozenset())]
        while pending:
            clique, open_, closed = pending.pop()
            if not open_ | closed:
                yield sorted(clique)
                continue
            pivot = max(open_ | closed, key=lambda var: len(self.siblings[var]))
            for var in sorted(open_.difference(self.siblings[pivot])):
                near = frozenset(self.siblings[var])
                pending.append(([*clique, var], open_ & near, closed & near))
                open_, closed = open_ - {var}, closed | {var}


def _reach(
    roots: Collection[int], edges: Sequence[Sequence[int]], among: Collection[int]
) -> Group:
    found = reached(roots, lambda var: [near for near in edges[var] if near in among])
    return frozenset(found.union(roots))
