"""The picture of a sensitivity analysis."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exactscm.render.canvas import (
    COLOURS,
    DARK,
    PLAIN,
    figure_of,
    finish,
    legend,
    new_figure,
    wrapped,
)


def tornado(swings: pd.DataFrame, key: str, step: str, ax: Axes | None) -> Figure:
    """The changes in a measure, with the widest swing on top."""
    changes = swings.to_numpy(dtype=float)
    spans = np.fmax.reduce(changes, 1, initial=0) - np.fmin.reduce(
        changes, 1, initial=0
    )
    order = np.argsort(-spans, kind="stable")
    labels = [wrapped(label, 46) for label in swings.index[order]]
    if ax is None:
        tall = 0.16 + 0.15 * max(label.count("\n") + 1 for label in labels)
        width = 5.4 + 0.075 * min(max(map(len, labels)), 46)
        ax = new_figure(width, 1.9 + tall * len(labels)).add_subplot()
    figure, places = figure_of(ax), np.arange(len(labels))
    # Where both changes have one sign, the shorter bar must not be hidden.
    apart = np.where(changes[order].prod(axis=1) > 0, 0.18, 0)
    bars = []
    for side, shift, colour in [
        (0, -1, COLOURS["indirect"]),
        (1, 1, COLOURS["direct"]),
    ]:
        lengths = changes[order, side]
        middles = places + shift * apart
        bars.append(ax.barh(middles, lengths, 0.72 - 2 * apart, color=colour))
        for place in places[np.isnan(lengths)]:
            note = f"undefined {('below', 'above')[side]}"
            where = {"va": "center", "transform": ax.get_yaxis_transform()}
            ax.text(0.01, place + 0.2 * shift, note, where, fontsize=7)
    ax.set_yticks(places, labels, fontsize=9, **PLAIN)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.axvline(0, color=DARK, linewidth=0.8)
    ax.use_sticky_edges = False
    ax.locator_params(axis="x", nbins=6)
    ax.set_xlabel(f"change in {key}")
    legend(ax, bars, [f"down by {step}", f"up by {step}"])
    finish(ax, f"Sensitivity of {key}")
    return figure
