"""The picture of a cross-check."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from exactscm.render.canvas import COLOURS, DARK, LIGHT, finish, new_figure
from exactscm.study.verdicts import Row

_FAILED = COLOURS["direct"]


def draw(
    rows: Mapping[tuple[int, str], Row],
    sizes: Sequence[int],
    level: float,
    detached: bool = False,
) -> Figure:
    last = {
        key: row
        for (n, key), row in rows.items()
        if n == sizes[-1] and row.answered > 1
    }
    has_intervals = any(row.coverage == row.coverage for row in last.values())
    panels = 1 + has_intervals + (len(sizes) > 1)
    figure = new_figure(1.2 + 3.4 * panels, max(3, 1.2 + 0.26 * len(last)), detached)
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    for place, row in enumerate(last.values()):
        spread = np.sqrt(max(row.rmse**2 - row.bias**2, 0))
        axes[0].errorbar(row.bias, place, xerr=spread, fmt="o", color=_colour(row))
        if has_intervals:
            axes[1].plot(row.coverage, place, "o", color=_colour(row))
    axes[0].set_yticks(range(len(last)), list(last))
    axes[0].invert_yaxis()
    axes[0].axvline(0, color=LIGHT, zorder=0)
    axes[0].locator_params("x", nbins=5)
    axes[0].set(title=f"Error at n = {sizes[-1]:,}", xlabel="mean ± standard deviation")
    if has_intervals:
        axes[1].set(title="Coverage", yticks=[], ylim=axes[0].get_ylim())
        axes[1].axvline(level, color=LIGHT, zorder=0)
        axes[1].xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes[1].set_xlim(min(axes[1].get_xlim()[0], level - 0.1), 1.01)
    if len(sizes) > 1:
        _convergence(axes[-1], rows, sizes, last)
    for ax in axes:
        finish(ax)
    return figure


def _colour(row: Row) -> str:
    return DARK if row.verdict == "ok" else _FAILED


def _convergence(
    ax: Axes,
    rows: Mapping[tuple[int, str], Row],
    sizes: Sequence[int],
    last: Mapping[str, Row],
) -> None:
    curves = {key: np.array([rows[n, key].rmse for n in sizes]) for key in last}
    curves = {key: curve for key, curve in curves.items() if curve[-1] > 1e-12}
    for key, curve in curves.items():
        ax.loglog(
            sizes, curve, "o-", color=_colour(last[key]), linewidth=1, markersize=3
        )
    if curves:
        end = min(curve[-1] for curve in curves.values()) / 2
        guide = end * np.sqrt(sizes[-1] / np.array(sizes))
        ax.loglog(sizes, guide, "--", color=LIGHT, label="slope of 1/√n")
        ax.legend(frameon=False)
    ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set(title="Convergence", xlabel="n", ylabel="RMSE")
