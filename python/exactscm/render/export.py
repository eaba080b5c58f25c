"""A report for programs: as JSON, and as a DataFrame."""

import json
from fractions import Fraction
from math import isfinite
from typing import TYPE_CHECKING, Any

from exactscm.measures import PARTS
from exactscm.render.numbers import to_float
from exactscm.render.summary import known_parts
from exactscm.report.report import Report
from exactscm.values import fraction_text

if TYPE_CHECKING:
    import pandas as pd


def to_dict(report: Report[Any]) -> dict[str, Any]:
    """The report's content. Entries that it has nothing for are left out."""
    roles = report.roles._asdict().items()
    means = report._group_means() or ()
    parts = {group: known_parts(report, group) for group in PARTS}
    optional = {
        "exact": _present({k: exact_text(v) for k, v in report.items()}),
        "means": dict(zip(("x0", "x1"), means, strict=False)),
        "standard_errors": _present({k: report._standard_error(k) for k in report}),
        "intervals": _present({k: report._interval(k) for k in report}),
        "part_intervals": {
            group: intervals
            for group, names in parts.items()
            if (
                intervals := _present(
                    {n: report._part_interval(group, n) for n in names}
                )
            )
        },
        "refused": {key: str(refusal) for key, refusal in report.refused.items()},
        "other_measures": report._other_measures(),
        "notes": [": ".join(note) for note in report._notes()],
    }
    return {
        "roles": {role: exact_text(value) or value for role, value in roles},
        "measures": dict(report),
        "parts": parts,
        **{name: entry for name, entry in optional.items() if entry},
        **report._details(),
    }


def exact_text(value: object) -> str | None:
    """A fraction as `p/q`, and None for anything else."""
    return fraction_text(value) if isinstance(value, Fraction) else None


def dumps(content: Any) -> str:
    """Strict JSON: fractions become floats, arrays lists, and NaN null."""
    return json.dumps(_plain(content), indent=2, allow_nan=False)


def to_frame(report: Report[Any]) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for key, value in report.items():
        low, high = report._interval(key) or (None, None)
        error = report._standard_error(key)
        rows.append(_present({"value": value, "se": error, "low": low, "high": high}))
    return pd.DataFrame(rows, index=pd.Index(list(report), name="measure"))


def _present(entries: dict[str, Any]) -> dict[str, Any]:
    return {name: entry for name, entry in entries.items() if entry is not None}


def _plain(content: Any) -> Any:
    if hasattr(content, "tolist"):
        content = content.tolist()
    if isinstance(content, dict):
        return {key: _plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_plain(value) for value in content]
    if isinstance(content, float | Fraction):
        return number if isfinite(number := to_float(content)) else None
    return content
