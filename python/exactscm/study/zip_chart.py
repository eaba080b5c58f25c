"""The zip plot of Morris, White and Crowther (2019): every interval, in order of error.

Where intervals are sound, the red ones, which miss the truth, start at the grey line.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from exactscm.errors import QueryError
from exactscm.render.canvas import COLOURS, DARK, finish, new_figure
from exactscm.study.performance import LARGEST, Performance

MOST_PANELS = 40

STRIPES = 1000
"""The heights at which a panel shows an interval."""

_COVERS = "#8DB9D8"


def draw(panels: Sequence[tuple[str, Performance]]) -> Figure:
    panels = [(name, own) for name, own in panels if not np.isnan(own.row.coverage)]
    if not panels:
        raise QueryError("there is no interval to draw")
    if len(panels) > MOST_PANELS:
        raise QueryError(
            f"a picture holds at most {MOST_PANELS} panels, and this has "
            f'{len(panels):,}: pick some, as plot_zip({{"n": 500}}) does'
        )
    rows = -(-len(panels) // 4)
    columns = -(-len(panels) // rows)
    figure = new_figure(0.8 + 2.9 * columns, 0.4 + 3.0 * rows)
    grid = figure.subplots(rows, columns, squeeze=False, sharey=True)
    for ax, (name, own) in zip(grid.flat, panels, strict=False):
        _panel(ax, own)
        finish(ax, f"{name}: {own.row.coverage:.1%}", 30)
    for ax in grid.flat[len(panels) :]:
        ax.remove()
    for ax in grid[:, 0]:
        ax.set_ylabel("samples, in order of error")
    return figure


def _panel(ax: Axes, found: Performance) -> None:
    kept = np.flatnonzero(found.has_interval & found.is_finite & (found.weights > 0))
    errors, truth = found.errors[kept], found.truth.value
    # The error as a share of the arm that points at the truth. Past 1, it misses.
    ends = np.where(errors > 0, found.lows[kept], found.highs[kept])
    with np.errstate(all="ignore"):
        strain = np.abs(errors / (found.values[kept] - ends))
    order = kept[np.lexsort((strain, ~found.covers[kept]))]
    shares = np.cumsum(found.weights[order])
    edges = np.linspace(0, 1, STRIPES + 1)
    shown = order[np.searchsorted(shares, shares[-1] * (edges[:-1] + 0.5 / STRIPES))]

    # A few wild or endless intervals run off the sides.
    lows, highs = found.lows[shown], found.highs[shown]
    seen = np.concatenate([lows, highs, found.values[shown]])
    left, right = np.quantile(seen[np.abs(seen) < LARGEST], [0.002, 0.998])
    left, right = min(left, truth), max(right, truth)
    margin = 0.05 * (right - left) or 0.05 * abs(truth) or 1
    left, right = left - margin, right + margin
    lows, highs = lows.clip(left, right), highs.clip(left, right)
    bottoms, tops = edges[:-1], edges[1:]
    corners = [[lows, bottoms], [highs, bottoms], [highs, tops], [lows, tops]]
    colours = np.where(found.covers[shown], _COVERS, COLOURS["direct"]).tolist()
    stripes = list(np.transpose(corners, (2, 0, 1)))
    ax.add_collection(PolyCollection(stripes, color=colours, linewidth=0.3))
    ax.axvline(truth, color=DARK, linewidth=1)
    ax.axhline(found.level, color="grey", linewidth=1)
    ax.set(xlim=(left, right), ylim=(0, 1))
    ax.locator_params("x", nbins=4)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
