"""What every report on the 18 measures shares, whether exact or estimated."""

from collections.abc import Iterator, Mapping
from os import PathLike
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

from exactscm.errors import Error, QueryError
from exactscm.measures import KEYS, PARTS, Group
from exactscm.values import Value, brief, suggestion

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from exactscm.render.summary import Summary
    from exactscm.report.policies import Policies
    from exactscm.report.tailoring import Tailoring

N = TypeVar("N")

Interval = tuple[float, float]


class Roles(NamedTuple):
    """Who is compared, and on what. `x1` is None for everyone but `x0`."""

    x: str
    x0: Value
    x1: Value | None
    y: str


class UnknownKey(QueryError, KeyError):
    """A report has no such key."""

    def __str__(self) -> str:
        return str(self.args[0])  # A KeyError would put it in quotes.


class Report(Mapping[str, N], Generic[N]):
    """A mapping from the keys of `measures.KEYS` to their values.

    A measure that could not be had is in `refused` instead, and reading it raises its
    error. Subclasses add to what is shown and exported through the hooks at the end.
    """

    refused: Mapping[str, Error] = MappingProxyType({})
    _multiplies = False
    """Whether the measures are ratios, whose parts multiply."""

    def __init__(
        self,
        values: dict[str, N],
        roles: Roles,
        refused: Mapping[str, Error] | None = None,
    ) -> None:
        self._values = values
        self.roles = roles
        if refused:
            self.refused = dict(refused)

    def __getitem__(self, key: str) -> N:
        try:
            return self._values[key]
        except (KeyError, TypeError):
            pass
        if isinstance(key, str) and key in self.refused:
            raise self.refused[key].with_traceback(None)
        hint = suggestion(key, [*self._values, *self.refused])
        if key in KEYS:
            hint = "it was not among the measures asked for"
        raise UnknownKey(f"the report has no key {brief(key)}: {hint}")

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def parts(self, group: Group = "x1") -> dict[str, N]:
        """TV's direct, indirect and spurious parts: Eq. 9 for x1, Eq. 10 for x0."""
        return {name: self._part(group, name) for name in PARTS[checked_group(group)]}

    def policies(self, group: Group = "x1") -> "Policies[N]":
        """Task 2: the TV that is left without each of its parts. `.best` names one."""
        from exactscm.report.policies import Policies

        return Policies(self, checked_group(group))

    def tailoring(self) -> "Tailoring":
        """Task 3: the residual disparity, and the narrowly tailored policies."""
        from exactscm.report.tailoring import tailoring

        return tailoring(self)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each measure, indexed by its key."""
        from exactscm.render.export import to_frame

        return to_frame(self)

    def to_json(self) -> str:
        """One JSON object. Fractions are kept, as `"p/q"`, under `"exact"`."""
        from exactscm.render.export import dumps, to_dict

        return dumps(to_dict(self))

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """One self-contained page, which is also written to `path` if that is given."""
        from exactscm.files.disk import write_text
        from exactscm.render.page import page

        html = page(self)
        if path is not None:
            write_text(path, html, QueryError)
        return html

    def plot(
        self,
        kind: Literal["waterfall", "bars"] | None = None,
        *,
        group: Group = "x1",
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw a waterfall of TV's parts, the measures as bars, or by default both."""
        from exactscm.render.charts import draw

        return draw(self, kind, checked_group(group), ax)

    def __repr__(self) -> str:
        from exactscm.render.terminal import render

        return render(self._summary())

    def _repr_html_(self) -> str:
        from exactscm.render.page import fragment

        return fragment(self)

    def _part(self, group: Group, name: str) -> N:
        sign, key = PARTS[group][name]
        value: Any = self[key]
        part: N = value if sign > 0 else 0 - value  # `-value` would give -0.0.
        return part

    # Hooks

    _interval_label = "95% interval"

    def _summary(self) -> "Summary":
        """The tables and notes to print."""
        from exactscm.render.summary import summarise

        return summarise(self)

    def _picture(self) -> "Figure":
        """The picture for a page."""
        from exactscm.render.charts import draw

        return draw(self, None, "x1", None, detached=True)

    def _interval(self, key: str) -> Interval | None:
        """The interval around a measure that the report holds, if it has one."""
        return None

    def _part_interval(self, group: Group, name: str) -> Interval | None:
        sign, key = PARTS[group][name]
        ends = self._interval(key)
        return ends if ends is None or sign > 0 else (0 - ends[1], 0 - ends[0])

    def _standard_error(self, key: str) -> float | None:
        return None

    def _group_means(self) -> tuple[N, N] | None:
        """E[y | x0] and E[y | x1]."""
        return None

    def _other_measures(self) -> dict[str, N]:
        """Measures to show beside the 18, by label. They must be quick to get."""
        return {}

    def _notes(self) -> list[tuple[str, str]]:
        """Lines for the foot of the report, such as `("Assumes", "...")`."""
        return []

    def _details(self) -> dict[str, Any]:
        """More entries for the JSON object."""
        return {}


def checked_group(group: object) -> Group:
    if not isinstance(group, str) or group not in PARTS:
        raise QueryError(f'the group is the word "x0" or "x1", not {brief(group)}')
    return group
