"""Places for the nodes of an acyclic graph: in columns, with few edges crossing."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean

import numpy as np
from scipy.optimize import isotonic_regression

Point = tuple[float, float]
Edge = tuple[str, str]

_SWEEPS = 12


def layout(
    parents: Mapping[str, Sequence[str]],
) -> tuple[dict[str, Point], dict[Edge, list[Point]]]:
    """Each node's column and height, and the points that each edge passes through.

    This is Sugiyama's method. An edge that skips columns holds a place in each, so
    that it passes between the nodes.
    """
    depth = _columns(parents)
    columns: dict[int, list[Hashable]] = defaultdict(list)
    for name in parents:
        columns[depth[name]].append(name)
    chains: dict[Edge, list[Hashable]] = {}
    neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
    for child, names in parents.items():
        for parent in names:
            stops = [(parent, child, i) for i in range(depth[parent] + 1, depth[child])]
            for stop in stops:
                columns[stop[2]].append(stop)
            chains[parent, child] = [parent, *stops, child]
            for left, right in pairwise(chains[parent, child]):
                neighbours[left].append(right)
                neighbours[right].append(left)

    height = {n: float(i) for column in columns.values() for i, n in enumerate(column)}
    for sweep in range(_SWEEPS):
        for index in sorted(columns, reverse=bool(sweep % 2)):
            wanted = {
                node: fmean(height[n] for n in neighbours[node] or [node])
                for node in columns[index]
            }
            height |= _spread(wanted)
    place = {n: (float(i), -height[n]) for i, column in columns.items() for n in column}
    routes = {edge: [place[n] for n in chain] for edge, chain in chains.items()}
    return {name: place[name] for name in parents}, routes


def _columns(parents: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Each node comes after its parents, and a root just before its first child."""
    depth: dict[str, int] = {}
    for name in TopologicalSorter(parents).static_order():
        depth[name] = max((depth[parent] + 1 for parent in parents[name]), default=0)
    first_child: dict[str, int] = {}
    for child in sorted(parents, key=depth.__getitem__, reverse=True):
        first_child |= dict.fromkeys(parents[child], depth[child])
    return depth | {n: d - 1 for n, d in first_child.items() if not parents[n]}


def _spread(wanted: dict[Hashable, float]) -> dict[Hashable, float]:
    """The heights nearest to those wanted that leave each node its room."""
    order = sorted(wanted, key=wanted.__getitem__)
    room = [1.0 if isinstance(node, str) else 0.45 for node in order]
    gaps = ((above + below) / 2 for above, below in pairwise(room))
    offsets = np.array([0.0, *accumulate(gaps)])
    # Less their offsets, the heights must ascend.
    bases = isotonic_regression([wanted[node] for node in order] - offsets).x
    return dict(zip(order, (bases + offsets).tolist(), strict=True))
