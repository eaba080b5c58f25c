"""A mixed graph whose sets of nodes are the bits of an integer.

Identification walks thousands of subgraphs, and here a walk takes microseconds.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from exactscm.graphs.mixed import MixedGraph, Node

Edge = tuple[int, int]


def bits(mask: int) -> Iterator[int]:
    """The members of a set, in rising order."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def mask_of(members: Iterable[int]) -> int:
    found = 0
    for member in members:
        found |= 1 << member
    return found


def neighbours(steps: Sequence[int], nodes: int) -> int:
    """The nodes that are one step from some nodes."""
    found = 0
    while nodes:
        last = nodes.bit_length() - 1
        found |= steps[last]
        nodes ^= 1 << last
    return found


def reached(steps: Sequence[int], nodes: int, among: int = -1) -> int:
    """Some nodes, and those of `among` that steps through `among` lead to."""
    new = nodes
    while new := neighbours(steps, new) & among & ~nodes:
        nodes |= new
    return nodes


class Masks:
    """The nodes are numbered in causal order. Siblings are joined by `<->`."""

    def __init__(
        self, size: int, arrows: Iterable[Edge], confounded: Iterable[Edge]
    ) -> None:
        self.size, self.arrows, self.confounded = size, [*arrows], [*confounded]
        self.parents, self.children, self.siblings = ([0] * size for _ in range(3))
        for parent, child in self.arrows:
            self.parents[child] |= 1 << parent
            self.children[parent] |= 1 << child
        for left, right in self.confounded:
            self.siblings[left] |= 1 << right
            self.siblings[right] |= 1 << left

    @classmethod
    def of(cls, graph: MixedGraph[Node], order: Sequence[Node]) -> Self:
        """Each node's number is its place in a causal `order`."""
        number = {node: place for place, node in enumerate(order)}
        return cls(
            len(order),
            [(number[p], number[v]) for v, own in graph.parents.items() for p in own],
            [(number[left], number[right]) for left, right in graph.confounded],
        )

    def under(self, held: int) -> "Masks":
        """The graph of an experiment, in which nothing points at the `held` nodes."""
        return Masks(
            self.size,
            (edge for edge in self.arrows if not held >> edge[1] & 1),
            (edge for edge in self.confounded if not held & mask_of(edge)),
        )

    def ancestors(self, nodes: int, among: int = -1) -> int:
        """Some nodes and their ancestors, in the subgraph on `among`."""
        return reached(self.parents, nodes, among)

    def c_component(self, nodes: int, among: int = -1) -> int:
        """Some nodes and all that `<->` ties to them, in the subgraph on `among`."""
        return reached(self.siblings, nodes, among)

    def c_components(self, among: int) -> Iterator[int]:
        while among:
            yield (own := self.c_component(among & -among, among))
            among ^= own

    def requisite(self, nodes: int, given: int) -> int:
        """The least part of `given` that separates some nodes from the rest of it.

        Among the ancestors of both sets, a c-component with its parents is a clique of
        the moral graph (Richardson, "Markov properties for acyclic directed mixed
        graphs", 2003). The walk crosses those cliques, and stops at `given`.
        """
        among = self.ancestors(nodes | given)
        new, crossed = nodes, 0
        while new:
            near = (new | neighbours(self.children, new) & among) & ~crossed
            near = self.c_component(near, among)
            crossed |= near
            found = (near | neighbours(self.parents, near)) & ~nodes
            nodes |= found
            new = found & ~given
        return nodes & given
