"""Pictures of policies: the paper's Figs. 3(c) and 4."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from exactscm.errors import QueryError
from exactscm.measures import PARTS, Interval
from exactscm.render.canvas import (
    COLOURS,
    DARK,
    LIGHT,
    figure_of,
    finish,
    legend,
    new_figure,
    panel,
)
from exactscm.render.numbers import is_array, to_float
from exactscm.report.record import Record
from exactscm.report.tables import style_of
from exactscm.sweep import charts
from exactscm.sweep.points import Points
from exactscm.values import brief

_, DE = PARTS["x1"]["direct"]

NARROW = "#BFE6DA"
NOW = COLOURS["direct"]


def draw_policies(
    record: Record, policies: Mapping[str, Any], best: Any, ax: Axes | None
) -> Figure:
    tv = record.values["TV"]
    left = {"TV": tv}
    left |= {f"without {name}": value for name, value in policies.items()}
    points = tv.points if is_array(tv) else None
    is_map = points is not None and len(charts.moving(points)) == 2
    figure, ax = panel(ax)
    if points is None:
        style, origin = style_of(record), int(bool(record.ratio))
        heights = [to_float(value) - origin for value in left.values()]
        bars = ax.bar(list(left), heights, 0.6, origin, color=[DARK, *COLOURS.values()])
        labels = [style.effect(value) for value in left.values()]
        labels[1 + list(policies).index(best)] += " (best)"
        ax.bar_label(bars, labels, padding=3, fontsize=9)
        ax.axhline(origin, color=DARK, linewidth=0.8)
        ax.margins(y=0.12)
    elif is_map:
        masks = {f"without {name}": (best == name, COLOURS[name]) for name in policies}
        _regions(ax, points, masks)
    else:
        charts.lines(ax, points, left)
    heading = "The disparity that each policy leaves"
    finish(ax, "The policy that leaves the least |TV|" if is_map else heading)
    return figure


def draw_tailoring(
    de: Any, r: Any, narrow: Any, kind: str | None, ax: Axes | None
) -> Figure:
    panels = {"interval": _interval, "feasible": _feasible}
    if kind is not None and kind not in list(panels):
        raise QueryError(f'the plot is "interval" or "feasible", not {brief(kind)}')
    if is_array(de):
        if kind == "feasible":
            raise QueryError(
                "the feasible region is for one point: use the report's at"
            )
        return _swept(de.points, de, r, narrow, ax)
    if ax is not None or kind is not None:
        figure, ax = panel(ax)
        panels[kind or "interval"](ax, to_float(de), to_float(r))
        return figure_of(ax)
    figure = new_figure(11, 4.8)
    for place, draw in enumerate(panels.values(), 1):
        draw(figure.add_subplot(1, 2, place), to_float(de), to_float(r))
    return figure


def draw_search(
    points: Points,
    de: Any,
    r: Any,
    intervals: Sequence[Interval],
    best: tuple[float, float] | None,
    ax: Axes | None,
) -> Figure:
    """DE and R along a parameter. `best` is a value of it, and TV there."""
    figure, ax = panel(ax)
    marks = _terms(ax, points, de, r)
    for low, high in intervals:
        marks["narrowly tailored"] = ax.axvspan(low, high, color=NARROW, zorder=0)
    if best is not None:
        [marks["least |TV|"]] = ax.plot(best[0], abs(best[1]), "o", c=DARK)
    legend(ax, list(marks.values()), list(marks))
    finish(ax, "Narrow tailoring (Def. 7)")
    return figure


def _interval(ax: Axes, de: float, r: float) -> None:
    """Fig. 4(a): |TV| along DE, with R fixed."""
    low, high = min(0, r, de), max(0, r, de)
    room = 0.45 * (high - low) or 1.0
    x = np.array(sorted([low - room, 0, r, high + room]))
    marks = {
        "|TV| = |R − DE|": ax.plot(x, abs(r - x), color=DARK)[0],
        "narrowly tailored": ax.axvspan(min(0, r), max(0, r), color=NARROW, zorder=0),
        "now": ax.plot(de, abs(r - de), "o", color=NOW)[0],
    }
    ax.set(xlim=(x[0], x[-1]), ylim=(0, 1.18 * abs(r - x).max()))
    words = ["wider\ndisparity", "reverse\ndiscrimination"][:: 1 if r >= 0 else -1]
    for middle, word in zip([x[:2].mean(), x[2:].mean()], words, strict=True):
        where = ax.get_xaxis_transform()
        ax.text(middle, 0.98, word, ha="center", va="top", size=9, transform=where)
    ax.set(xlabel=DE, ylabel="|TV|")
    legend(ax, list(marks.values()), list(marks))
    finish(ax, f"Changing DE alone, with R = {r:.4g}")


def _feasible(ax: Axes, de: float, r: float) -> None:
    """Fig. 4(b): the pairs of DE and R that do not widen the disparity."""
    tv, reach = abs(r - de), 1.8 * max(abs(de), abs(r), abs(r - de)) or 1.0
    x = np.array([-reach, reach])
    marks = {
        "|R − DE| ≤ the present |TV|": ax.fill_between(x, x - tv, x + tv, color=NARROW),
        "no disparity": ax.plot(x, x, "--", color=DARK, linewidth=1)[0],
        "now": ax.plot(de, r, "o", color=NOW, zorder=3)[0],
    }
    for line in (ax.axhline, ax.axvline):
        line(0, color=LIGHT, linewidth=0.8)
    ax.set(xlim=x, ylim=x, xlabel=DE, ylabel="residual disparity R")
    legend(ax, list(marks.values()), list(marks))
    finish(ax, "Changing both: the feasible region")


def _swept(points: Points, de: Any, r: Any, narrow: Any, ax: Axes | None) -> Figure:
    is_map = len(charts.moving(points)) == 2
    figure, ax = panel(ax)
    if is_map:
        masks = {
            "wider disparity": (de * r <= 0, LIGHT),
            "reverse discrimination": (de * r > 0, NOW),
            "narrowly tailored": (narrow, COLOURS["spurious"]),
        }
        _regions(ax, points, masks)
    else:
        marks = _terms(ax, points, de, r)
        x, where = charts.along(ax, points, narrow)
        marks["narrowly tailored"] = ax.fill_between(
            x, 0, 1, where > 0, color=NARROW, transform=ax.get_xaxis_transform()
        )
        legend(ax, list(marks.values()), list(marks))
    finish(ax, "Narrow tailoring (Def. 7)")
    return figure


def _terms(ax: Axes, points: Points, de: Any, r: Any) -> dict[str, Any]:
    """Draw DE, R and |TV| along one parameter, and give each line by its name."""
    x, de, r = charts.along(ax, points, de, r)
    ax.axhline(0, color=LIGHT, linewidth=0.8)
    return {
        DE: ax.plot(x, de, color=NOW)[0],
        "residual disparity R": ax.plot(x, r, "--", color=COLOURS["indirect"])[0],
        "|TV|": ax.plot(x, abs(r - de), color=DARK)[0],
    }


def _regions(ax: Axes, points: Points, masks: Mapping[str, tuple[Any, str]]) -> None:
    """Colour the points where each mask holds, over two parameters."""
    codes = np.full(points.shape, np.nan)
    for code, (mask, _) in enumerate(masks.values()):
        codes[np.asarray(mask)] = code
    colours = [colour for _, colour in masks.values()]
    scale = Normalize(-0.5, len(masks) - 0.5)
    charts.paint(ax, points, codes, cmap=ListedColormap(colours), norm=scale)
    legend(ax, [Patch(color=colour) for colour in colours], list(masks))
