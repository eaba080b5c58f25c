"""What a report says, as tables of text. The terminal and the page only lay it out."""

from collections.abc import Callable
from typing import Any, NamedTuple

from exactscm.errors import Error
from exactscm.measures import KEYS, PARTS, Group
from exactscm.render.numbers import Style
from exactscm.report.report import Report, Roles

MEANINGS = {
    "TV": "total variation",
    "TE": "total effect",
    "ETT": "effect on the treated",
    "NDE": "natural direct",
    "NIE": "natural indirect",
    "DE": "direct",
    "IE": "indirect",
    "SE": "spurious",
    "CDE": "controlled direct",
    "QII": "input influence",
}

EQUATIONS: dict[Group, str] = {"x1": "Eq. 9", "x0": "Eq. 10"}


class Grid(NamedTuple):
    """A table. `align` has a `<` or a `>` for each column."""

    header: list[str]
    rows: list[list[str]]
    align: str


class Summary(NamedTuple):
    title: str
    grids: list[Grid]
    notes: list[tuple[str, str]]


def summarise(report: Report[Any]) -> Summary:
    style = style_of(report)
    grids = [
        _disparity(report, style),
        *(_parts(report, style, group) for group in PARTS),
        _measures(report, style),
    ]
    notes = [*_refusals(report), *report._notes()]
    return Summary(title(report.roles), [_trimmed(g) for g in grids if g.rows], notes)


def style_of(report: Report[Any]) -> Style:
    means = report._group_means() or ()
    return Style(report.values(), means=means, ratios=report._multiplies)


def title(roles: Roles) -> str:
    x1, x0 = group_name(roles, "x1"), group_name(roles, "x0")
    return f"Disparity in {' '.join(roles.y.split())}: {x1} against {x0}"


def group_name(roles: Roles, group: Group) -> str:
    """A group in the user's own words, such as `Sex = Female`."""
    if group == "x0":
        return f"{roles.x} = {roles.x0}"
    return f"{roles.x} != {roles.x0}" if roles.x1 is None else f"{roles.x} = {roles.x1}"


def family(key: str) -> str:
    """`DE` for `DE(x0,x1|x0)`."""
    return key.replace(",", "(").partition("(")[0]


def known_parts(report: Report[Any], group: Group) -> dict[str, Any]:
    """The parts that the report holds."""
    found = {name: _or_none(report._part, group, name) for name in PARTS[group]}
    return {name: value for name, value in found.items() if value is not None}


def part_source(report: Report[Any], group: Group, name: str) -> str:
    """A part in terms of its key, such as `-DE(x1,x0|x1)`."""
    sign, key = PARTS[group][name]
    return key if sign > 0 else f"1/{key}" if report._multiplies else f"-{key}"


def _or_none(read: Callable[..., Any], *args: Any) -> Any:
    try:
        return read(*args)
    except Error:
        return None


def _disparity(report: Report[Any], style: Style) -> Grid:
    rows = [
        [f"{group}: {group_name(report.roles, group)}", style.mean(mean), ""]
        for group, mean in zip(sorted(PARTS), report._group_means() or (), strict=False)
    ]
    if "TV" in report:
        interval = style.effect(*report._interval("TV") or ())
        rows.append(["disparity (TV)", style.effect(report["TV"]), interval])
    return Grid(["", "", report._interval_label], rows, "<>>")


def _parts(report: Report[Any], style: Style, group: Group) -> Grid:
    known = known_parts(report, group)
    adds_up = "TV" in report and not report._multiplies
    rows = []
    for name, (_, key) in PARTS[group].items() if known else ():
        source = part_source(report, group, name)
        if name in known:
            share = style.share(known[name], report["TV"]) if adds_up else ""
            interval = style.effect(*report._part_interval(group, name) or ())
            rows.append([name, style.effect(known[name]), interval, share, source])
        elif key in report.refused or key in report:  # A ratio of 0 has no inverse.
            rows.append([name, "refused", "", "", source])
    heading = f"Parts, for {group_name(report.roles, group)}"
    header = [heading, "", report._interval_label, "share", EQUATIONS[group]]
    return Grid(header, rows, "<>>><")


def _measures(report: Report[Any], style: Style) -> Grid:
    """Each measure beside its reverse, unless intervals need the room."""

    def value(key: str) -> str:
        if key in report:
            return style.effect(report[key])
        return "refused" if key in report.refused else ""

    others = [
        [label, style.effect(found), "", MEANINGS.get(family(label), "")]
        for label, found in report._other_measures().items()
    ]
    if any(map(report._interval, report)):
        header = ["Measure", "", report._interval_label, ""]
        intervals = {key: style.effect(*report._interval(key) or ()) for key in report}
        rows = [[k, value(k), intervals.get(k, ""), MEANINGS[family(k)]] for k in KEYS]
    else:
        header = ["Measure", "a,b = x0,x1", "a,b = x1,x0", ""]
        rows = []
        for key in (key for key in KEYS if "(x1,x0" not in key):
            reverse = value(key.replace("(x0,x1", "(x1,x0")) if "(" in key else ""
            label = key.replace("(x0,x1", "(a,b")
            rows.append([label, value(key), reverse, MEANINGS[family(key)]])
    return Grid(header, [row for row in rows + others if row[1] or row[2]], "<>><")


def _refusals(report: Report[Any]) -> list[tuple[str, str]]:
    keys: dict[str, list[str]] = {}
    for key, refusal in report.refused.items():
        keys.setdefault(str(refusal), []).append(key)
    return [("Refused", f"{', '.join(each)}: {why}") for why, each in keys.items()]


def _trimmed(grid: Grid) -> Grid:
    """The grid without its empty columns."""
    kept = [i for i in range(len(grid.align)) if any(row[i] for row in grid.rows)]
    header, *rows = ([row[i] for i in kept] for row in [grid.header, *grid.rows])
    return Grid(header, rows, "".join(grid.align[i] for i in kept))
