"""An audit for people, and for programs. A key that is refused gives its reason."""

from typing import TYPE_CHECKING, Any

from exactscm.errors import Error
from exactscm.fairness.result import Audit, Worst
from exactscm.render.export import exact_text
from exactscm.render.numbers import Style
from exactscm.render.summary import Grid, Summary
from exactscm.values import Value, listing

if TYPE_CHECKING:
    import pandas as pd


def _read_all(audit: Audit) -> tuple[dict[str, Worst], dict[str, str]]:
    found, refused = {}, {}
    for key in audit._measures:
        try:
            found[key] = audit.worst(key)
        except Error as refusal:
            refused[key] = str(refusal).removeprefix(f"{key}: ").removeprefix(f"{key} ")
    return found, refused


def _groups(audit: Audit) -> list[Value]:
    pairs = (pair for _, pairs in audit._worlds.values() for pair in pairs)
    return list(dict.fromkeys(group for group, _ in pairs))


def to_dict(audit: Audit) -> dict[str, Any]:
    found, refused = _read_all(audit)
    subject = audit._first
    return {
        "roles": {
            "x": subject.x,
            "groups": _groups(audit),
            "prediction": subject.prediction,
            "truth": subject.truth,
            "epsilon": audit._epsilon,
        },
        "measures": {key: audit[key] for key in audit if key not in refused},
        "exact": {k: text for k, w in found.items() if (text := exact_text(w.gap))},
        "worst": {key: worst._asdict() for key, worst in found.items()},
        "refused": refused,
    }


def summarise(audit: Audit) -> Summary:
    found, refused = _read_all(audit)
    subject = audit._first
    shares = Style([1.0])
    rows = [["unaware", "yes" if audit["unaware"] else "no", "", ""]]
    for key, worst in found.items():
        if key.endswith("_mean"):
            continue
        mean = found.get(f"{key}_mean")
        zero = shares.is_zero(worst.gap)
        rows.append([key, _shown(worst), _shown(mean), "" if zero else _place(worst)])
    header = ["Criterion", "Gap", "In means", "Where the gap is largest"]
    by_reason: dict[str, list[str]] = {}
    for key, reason in refused.items():
        by_reason.setdefault(reason, []).append(key)
    notes = [(f"No {', '.join(keys)}", reason) for reason, keys in by_reason.items()]
    if "delta" in found:
        change = f"{float(audit._epsilon):g}"
        notes.append(("delta", f"the chance of a change of more than {change}"))
    if coupling := subject.options.get("coupling"):
        notes.append(("Assumes", f"the {coupling} coupling of each table's rows"))
    title = (
        f"Audit of {subject.prediction}, for {subject.x} in {listing(_groups(audit))}"
    )
    return Summary(title, [Grid(header, rows, "<>><")], notes)


def _shown(worst: Worst | None) -> str:
    if worst is None:
        return ""
    scale = [worst.gap, type(worst.gap)(1)]
    return Style(scale, signed=False).level(worst.gap)


def _place(worst: Worst) -> str:
    (x, group), *rest = worst.stratum.items()
    parts = [f"{x}={group} against {worst.other}"]
    parts += [f"{name}={value}" for name, value in rest[:6]]
    if len(rest) > 6:
        parts.append("...")
    if worst.model is not None:
        parts.append(f"model {worst.model}")
    return ", ".join(parts)


def as_grid(frame: "pd.DataFrame") -> Grid:
    """One of an audit's tables, for a terminal."""
    flat = frame.reset_index(allow_duplicates=True)
    columns = []
    for place, (name, column) in enumerate(flat.items()):
        values = column.tolist()
        if place < frame.index.nlevels or name in ("model", "other"):
            columns.append([str(value) for value in values])
        else:
            style = Style([*values, type(values[0])(1)], signed=False)
            columns.append([style.level(value) for value in values])
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Grid(list(flat.columns), rows, "<" + ">" * (len(columns) - 1))
