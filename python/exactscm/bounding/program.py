"""The distributions that a block can have, and the cheapest of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactscm.arrays import Floats, Ints, Numbers
from exactscm.bounding.block import Block, Event
from exactscm.bounding.master import Flow, Master
from exactscm.bounding.simplex import ExactPart

BATCH = 120
"""Parts that share no cell are solved apart, but together up to this many rows."""

EXACT_BATCH = 24
"""The same, in fractions."""

_SLACK = 1e-11
"""The total by which a mixture may miss its targets and still be said to meet them."""


class Mixture(NamedTuple):
    """A distribution over a block's response functions."""

    masses: Numbers
    """The probability of each of the program's events."""
    parts: list[Flow]
    """They share no cell, so they may be taken as independent."""


class Program:
    """The mixtures that give a block's known events their probabilities.

    Costs and masses have an entry for each of `events`, of which the first is certain.
    """

    def __init__(
        self,
        block: Block,
        events: Sequence[Event],
        sizes: Sequence[int],
        exact: bool = False,
    ) -> None:
        """If `exact`, costs and masses are fractions."""
        self._ones = np.full(len(events), Fraction(1) if exact else 1.0)
        solver, batch = (ExactPart, EXACT_BATCH) if exact else (_Part, BATCH)
        self._parts = [
            (own + 1, solver(part, [events[k + 1] for k in own], sizes))
            for part, _, own in split(block, events[1:], batch)
        ]
        self.is_feasible = all(part.is_feasible for _, part in self._parts)
        self.start = self._mixture()
        """Some mixture that meets the targets."""

    def minimise(self, costs: Numbers) -> tuple[Any, Mixture]:
        """A bound below the mean cost of every mixture, and one that attains it."""
        bound = sum(part.minimise(costs[own]) for own, part in self._parts)
        return costs[0] + bound, self._mixture()

    def _mixture(self) -> Mixture:
        masses = self._ones.copy()
        for own, part in self._parts:
            masses[own] = part.masses
        return Mixture(masses, [part.flow for _, part in self._parts])


class _Part:
    """One linear program, with its last solution."""

    def __init__(
        self, block: Block, events: Sequence[Event], sizes: Sequence[int]
    ) -> None:
        self._master = master = Master(block, events, sizes, (1.0, -1.0))
        targets = block.targets.astype(float)
        master.set_targets(targets)
        # First the least distance from the targets, and then none is allowed.
        ones = np.ones(2 * master.known)
        master.set_own(ones, ones * np.inf)
        _, masses = master.solve(np.zeros(master.events))
        reached, self.masses = np.split(masses, [master.known])
        miss = np.abs(reached - targets).sum()
        self.is_feasible = miss <= _SLACK * max(1, master.known / 100)
        if miss > _SLACK / 100:
            master.set_targets(reached)
        master.set_own(0 * ones, 0 * ones)
        self.flow = master.flow()
        self._costs, self._bound = np.zeros(len(events)), 0.0

    def minimise(self, costs: Floats) -> float:
        scale = float(np.abs(costs).max(initial=0))
        if scale and not np.array_equal(costs / scale, self._costs):
            master, self._costs = self._master, costs / scale
            self._bound, masses = master.solve(np.pad(self._costs, (master.known, 0)))
            self.masses, self.flow = masses[master.known :], master.flow()
        return scale * self._bound


def split(
    block: Block, events: Sequence[Event], batch: int = BATCH
) -> Iterator[tuple[Block, Ints, Ints]]:
    """Parts that share no cell, each with the places of its known and other events.

    A covariate outside the block gives one for each of its values. The simplex method
    takes time that grows with the square of the rows, so apart they are much quicker.
    """
    known, asked = len(block.known), len(block.known) + len(events)
    if known <= batch:
        yield block, np.arange(known), np.arange(len(events))
        return
    batches: list[list[int]] = []
    rows = batch
    for group in _connected([*block.known, *events, *block.forbidden]):
        if rows >= batch:
            batches.append([])
            rows = 0
        batches[-1] += group
        rows += sum(k < known for k in group)
    for places in map(np.sort, batches):
        own, others, forbidden = np.split(
            places, np.searchsorted(places, [known, asked])
        )
        part = replace(
            block,
            known=[block.known[k] for k in own],
            targets=block.targets[own],
            forbidden=[block.forbidden[k - asked] for k in forbidden],
        )
        yield part, own, others - known


def _connected(events: Sequence[Event]) -> Iterator[set[int]]:
    """The places of the events, in groups that shared cells hold together."""
    import networkx as nx

    links: nx.Graph[int] = nx.empty_graph(len(events))
    first_reader: dict[tuple[int, int], int] = {}
    for k, event in enumerate(events):
        links.add_edges_from((first_reader.setdefault(c[:2], k), k) for c in event)
    return nx.connected_components(links)
