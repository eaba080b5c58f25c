"""The causal diagram of a model. Points are complex numbers, in inches."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from numpy.typing import NDArray

from exactscm import _core
from exactscm.base.model import Model
from exactscm.errors import Error, TooLarge
from exactscm.graphs.graph import Graph
from exactscm.graphs.layout import layout
from exactscm.render.canvas import COLOURS, DARK, PLAIN, figure_of, new_figure, wrapped

MAX_VARIABLES = 250
MAX_EDGES = 1000
"""Arrows and dashed arcs together."""

_LARGEST = 40
"""Inches along a figure's side, past which everything shrinks."""

Points = NDArray[np.complex128]


class _Node(NamedTuple):
    centre: complex
    radii: complex

    def covers(self, points: Points) -> NDArray[np.bool_]:
        away, reach = points - self.centre, self.radii + (0.03 + 0.03j)
        return np.hypot(away.real / reach.real, away.imag / reach.imag) < 1


def draw(model: Model, ax: Axes | None) -> Figure:
    _check_size(len(model.endogenous), MAX_VARIABLES, "variables")
    graph = Graph.of_model(model)
    parents, confounded = graph.parents, graph.confounded
    _check_size(sum(map(len, parents.values())) + len(confounded), MAX_EDGES, "edges")
    places, routes = layout(parents)
    labels = {name: wrapped(name, 16) for name in parents}
    radii = {name: _radii(label) for name, label in labels.items()}
    column = 0.85 + 2 * max(r.real for r in radii.values())
    row = 0.4 + 2 * max(r.imag for r in radii.values())
    nodes = {
        n: _Node(complex(x * column, y * row), radii[n]) for n, (x, y) in places.items()
    }

    def between(a: str, b: str, points: Points) -> Points:
        return points[~nodes[a].covers(points) & ~nodes[b].covers(points)]

    arrows = [
        between(
            a, b, _curve(np.array([complex(x * column, y * row) for x, y in route]))
        )
        for (a, b), route in routes.items()
    ]
    arcs = [
        between(a, b, _arc(nodes[a], nodes[b], [*nodes.values()]))
        for a, b in confounded
    ]
    corners = [n.centre + side * n.radii for n in nodes.values() for side in (-1, 1)]
    ax, zoom = _axes(ax, np.concatenate([corners, *arrows, *arcs]))

    _edges(ax, arrows, arrows, DARK, "solid", zoom)
    _edges(
        ax, arcs, arcs + [a[::-1] for a in arcs], COLOURS["spurious"], "dashed", zoom
    )
    fills = _role_colours(model)
    for name, (centre, half) in nodes.items():
        at = centre.real, centre.imag
        fill = fills.get(name, "white")
        ax.add_patch(
            Ellipse(at, 2 * half.real, 2 * half.imag, fc=fill, ec=DARK, zorder=3)
        )
        size = max(1.0, 11 * zoom)
        ax.text(
            *at, labels[name], ha="center", va="center", size=size, zorder=4, **PLAIN
        )
    return figure_of(ax)


def _check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLarge(
            f"the diagram has {count:,} {what}, and at most {limit:,} can be drawn; "
            "parents(name) gives the graph"
        )


def _role_colours(model: Model) -> dict[str, str]:
    found = {}
    with suppress(Error):  # A faulty y is for `explain` to refuse.
        found = dict.fromkeys(_core.names_in(model.roles.get("y", "0")), "#CFE5F3")
    return found | {model.roles.get("x", ""): "#FBE0C8"}


def _radii(label: str) -> complex:
    lines = label.split("\n")
    wide = 0.15 + 0.06 * max(map(len, lines))
    return complex(max(0.24, wide), 0.11 + 0.13 * len(lines))


def _curve(stops: Points) -> Points:
    """A smooth line from the first stop to the last, by Chaikin's corner cutting."""
    for _ in range(4):
        cuts = np.stack([3 * stops[:-1] + stops[1:], stops[:-1] + 3 * stops[1:]], 1) / 4
        stops = np.concatenate([stops[:1], cuts.ravel(), stops[-1:]])
    along = np.concatenate([[0], np.cumsum(abs(np.diff(stops)))])
    return np.interp(np.linspace(0, along[-1], int(60 * along[-1])), along, stops)


def _arc(start: _Node, end: _Node, nodes: list[_Node]) -> Points:
    """The bow between two nodes that meets the fewest others, outwards if it may."""
    chord = end.centre - start.centre
    outwards = start.centre + chord / 2 - np.mean([n.centre for n in nodes]) + 1e-3j
    up = 1j * chord / abs(chord) * (1 if (outwards / chord).imag > 0 else -1)
    height = min(0.3 + 0.16 * abs(chord), 2.0)
    t = np.linspace(0, 1, int(90 * abs(chord)))
    bows = [
        start.centre + t * chord + 4 * t * (1 - t) * height * up * reach
        for reach in (1, -1, 1.6, -1.6)
    ]
    return min(bows, key=lambda bow: sum(n.covers(bow[::8]).any() for n in nodes))


def _axes(ax: Axes | None, points: Points) -> tuple[Axes, float]:
    """Axes that show these points, and the scale at which they do."""
    low = np.array([points.real.min(), points.imag.min()]) - 0.15
    high = np.array([points.real.max(), points.imag.max()]) + 0.15
    if ax is None:
        zoom = min(1.0, _LARGEST / max(high - low))
        ax = new_figure(*(zoom * (high - low))).add_axes((0, 0, 1, 1))
        figure_of(ax).set_layout_engine("none")
    else:
        inches = figure_of(ax).get_size_inches() * ax.get_position().size
        zoom = min(inches / (high - low))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    return ax, zoom


def _edges(
    ax: Axes,
    lines: list[Points],
    headed: list[Points],
    colour: str,
    dash: str,
    zoom: float,
) -> None:
    """Draw lines, and an arrowhead at the end of each of `headed`."""
    barbs = np.array([0, -0.11 + 0.04j, -0.11 - 0.04j])
    heads = [p[-1] + barbs * np.sign(p[-1] - p[-min(7, len(p))]) for p in headed]
    strokes = [np.c_[p.real, p.imag][1:-1] for p in lines]
    width = 1.1 * zoom**0.5
    ax.add_collection(LineCollection(strokes, color=colour, linestyle=dash, lw=width))
    ax.add_collection(PolyCollection([np.c_[h.real, h.imag] for h in heads], fc=colour))
