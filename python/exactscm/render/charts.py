"""A report's pictures: a waterfall of TV's parts, and the bars of Fig. 2."""

from math import isfinite
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exactscm.errors import QueryError
from exactscm.measures import Group
from exactscm.render.canvas import (
    COLOURS,
    DARK,
    LIGHT,
    PLAIN,
    figure_of,
    new_figure,
    wrapped,
)
from exactscm.render.numbers import Style, is_array, to_float
from exactscm.render.summary import (
    EQUATIONS,
    group_name,
    known_parts,
    part_source,
    style_of,
    title,
)
from exactscm.report.report import Interval, Report
from exactscm.values import brief


class _Bar(NamedTuple):
    label: str
    value: Any
    """None where it is refused."""
    interval: Interval | None
    colour: str


def draw(
    report: Report[Any],
    kind: str | None,
    group: Group,
    ax: Axes | None,
    detached: bool = False,
) -> Figure:
    """Draw one kind of chart. The default is both, or on given axes the waterfall."""
    panels = {"waterfall": _waterfall, "bars": _bars}
    if kind is not None and kind not in list(panels):
        raise QueryError(
            f'the kind of plot is "waterfall" or "bars", not {brief(kind)}'
        )
    if any(map(is_array, report.values())):
        raise QueryError("these charts show one point: explain the model at(...) it")
    if ax is not None:
        figure = figure_of(ax)
        panels[kind or "waterfall"](ax, report, group)
        return figure
    kinds = [kind] if kind else list(panels)
    figure = new_figure(0.8 + 5.2 * len(kinds), 4.6, detached)
    for place, name in enumerate(kinds, 1):
        panels[name](figure.add_subplot(1, len(kinds), place), report, group)
    heading = wrapped(title(report.roles), 52 * len(kinds))
    figure.suptitle(heading, fontweight="bold", **PLAIN)
    return figure


def _waterfall(ax: Axes, report: Report[Any], group: Group) -> None:
    style, bars = style_of(report), _parts(report, group)
    whole = all(bar.value is not None for bar in bars)
    total = _measure(report, "TV", DARK)._replace(label="disparity (TV)")
    start = origin = float(report._multiplies)
    for place, bar in enumerate(bars):
        end = _draw_bar(ax, place, bar, start, report, style, upright=True)
        # With a part missing, the others do not lead to TV, and stand side by side.
        if whole and (end or not report._multiplies):
            ax.plot([place + 0.3, place + 0.7], [end, end], color=LIGHT, linewidth=1)
            start = end
    _draw_bar(ax, len(bars), total, origin, report, style, upright=True)

    labels = [bar.label for bar in [*bars, total]]
    if total.value is not None and not report._multiplies:
        for place, bar in enumerate(bars):
            if bar.value is not None and (share := style.share(bar.value, total.value)):
                labels[place] += f"\n{share}"
    ax.set_xticks(range(len(labels)), labels)
    ax.set_xlim(-0.6, len(labels) - 0.4)
    ax.axhline(origin, color=DARK, linewidth=0.8)
    ax.margins(y=0.14)
    ax.set_ylabel(_scale(report))
    _finish(ax, f"Parts, for {group_name(report.roles, group)} ({EQUATIONS[group]})")


def _bars(ax: Axes, report: Report[Any], group: Group) -> None:
    style = style_of(report)
    classic = ["TE", "ETT(x0,x1)", "NDE(x0,x1)", "NIE(x0,x1)"]
    bars = [
        _measure(report, "TV", DARK),
        *(_measure(report, key, LIGHT) for key in classic),
        *(_Bar(k, value, None, LIGHT) for k, value in report._other_measures().items()),
        *(
            part._replace(label=part_source(report, group, part.label))
            for part in _parts(report, group)
        ),
    ]
    origin = float(report._multiplies)
    for place, bar in enumerate(bars):
        _draw_bar(ax, place, bar, origin, report, style, upright=False)
    ax.set_yticks(range(len(bars)), [bar.label for bar in bars])
    ax.set_ylim(len(bars) - 0.4, -0.6)
    ax.axvline(origin, color=DARK, linewidth=0.8)
    ax.margins(x=0.26)
    ax.locator_params(axis="x", nbins=6)
    ax.set_xlabel(_scale(report))
    _finish(ax, "Measures")


def _parts(report: Report[Any], group: Group) -> list[_Bar]:
    known = known_parts(report, group)
    return [
        _Bar(name, known[name], report._part_interval(group, name), colour)
        if name in known
        else _Bar(name, None, None, colour)
        for name, colour in COLOURS.items()
    ]


def _measure(report: Report[Any], key: str, colour: str) -> _Bar:
    if key in report:
        return _Bar(key, report[key], report._interval(key), colour)
    return _Bar(key, None, None, colour)


def _draw_bar(
    ax: Axes,
    place: int,
    bar: _Bar,
    start: float,
    report: Report[Any],
    style: Style,
    upright: bool,
) -> float:
    """Draw a bar from `start`, with its error bar and its value, and return its end."""

    def reached(value: Any) -> float:
        step = 0.0 if style.is_zero(value) else to_float(value)
        return start * step if report._multiplies else start + step

    def point(along: Any, across: Any) -> tuple[Any, Any]:
        return (across, along) if upright else (along, across)

    known = bar.value is not None and isfinite(to_float(bar.value))
    end = reached(bar.value) if known else start
    paint = ax.bar if upright else ax.barh
    paint(place, end - start, 0.6, start, color=bar.colour, edgecolor=bar.colour)
    whiskers = [reached(limit) for limit in bar.interval or ()]
    if whiskers:
        line = point(whiskers, [place, place])
        ax.plot(*line, color="black", linewidth=1.2, marker="_" if upright else "|")

    missing = "refused" if report.refused or report._multiplies else "left out"
    rises = end >= start
    tip = (max if rises else min)(filter(isfinite, [end, *whiskers]))
    sides = ("bottom", "top") if upright else ("left", "right")
    horizontal, vertical = point(sides[not rises], "center")
    ax.annotate(
        missing if bar.value is None else style.effect(bar.value),
        point(tip, place),
        point(4 if rises else -4, 0),
        textcoords="offset points",
        ha=horizontal,
        va=vertical,
        fontsize=9,
    )
    return end


def _scale(report: Report[Any]) -> str:
    scale = getattr(report, "scale", "difference in means")
    if any(map(report._interval, report)):
        return f"{scale}, with {report._interval_label}"
    return scale


def _finish(ax: Axes, heading: str) -> None:
    ax.use_sticky_edges = False
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(wrapped(heading, 56), fontsize=11, **PLAIN)
