"""`xs.explain` with `over=`: a report whose measures are arrays."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

import numpy as np

from exactscm.base.options import Options, lasting
from exactscm.errors import QueryError
from exactscm.explanation import explain
from exactscm.explanation.question import Question
from exactscm.explanation.result import GLANCE, Explanation
from exactscm.explanation.roles import Cast
from exactscm.measures import CONTRASTS, Group, Roles, checked_group
from exactscm.model import SCM
from exactscm.report.report import Report
from exactscm.sweep.array import SweepArray
from exactscm.sweep.export import to_frame, to_xarray
from exactscm.sweep.points import read_points
from exactscm.sweep.run import Ask, sweep
from exactscm.values import Value

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from exactscm.explanation.verification import Verification

BLOCK = 1 << 16
"""The points that a pass over the results takes at a time."""


class SweptExplanation(Report[SweepArray]):
    """The measures at every point of a sweep.

    A measure is NaN at a point where a group that it conditions on has probability 0.
    """

    def __init__(
        self,
        model: SCM,
        cast: Cast,
        keys: Sequence[str],
        over: object,
        options: Mapping[str, Any],
    ) -> None:
        start = monotonic()
        self.model = model
        self.points = points = read_points(over, model.parameters)
        ask = Ask("nested", cast, [CONTRASTS[key] for key in keys])
        outputs, self.method = sweep(model, ask, points, options)
        pairs = zip(keys, outputs.values(), strict=True)
        arrays = {key: SweepArray.of(values, points, key) for key, values in pairs}
        super().__init__(arrays, Roles(*cast[:4]))
        self._cast = cast
        self._options = lasting(options)
        self._seconds = monotonic() - start

    @property
    def mediators(self) -> list[str]:
        """The variables that the indirect effects pass through."""
        return list(self._question().mediators)

    @cached_property
    def impossible(self) -> int:
        """The number of points at which some measure is NaN."""
        count, arrays = 0, [np.asarray(array).ravel() for array in self.values()]
        for start in range(0, self.points.size, BLOCK):
            gaps = [np.isnan(array[start : start + BLOCK]) for array in arrays]
            count += int(np.count_nonzero(np.any(gaps, axis=0)))
        return count

    def at(self, /, **parameters: Value) -> Explanation:
        """The whole report at one point, which need not be one of the sweep's."""
        if missing := [name for name in self.points.columns if name not in parameters]:
            raise QueryError(f"at needs a value for {', '.join(missing)}")
        model = self.model.at(**parameters)
        report: Explanation = explain(model, *self._cast, **self._options)
        return report

    def verify(self, seconds: float | None = None) -> "Verification":
        """Check Eqs. 6 to 10 and recompute the measures, at every point.

        A route is given up once it will not end within `seconds`. By default that is 5,
        plus 100 times the sweep's, and for the other engine 1, plus 10 times.
        """
        from exactscm.explanation.swept_verification import verify

        return verify(self, seconds)

    def cde(self, setting: Mapping[str, Value], **options: Unpack[Options]) -> Any:
        """Def. 11 at every point, with the variables in `setting` held fixed."""
        from exactscm.explanation.classic import cde

        return cde(self._question({**options, "over": self.points}), setting)

    def ett(
        self, setting: Mapping[str, Value] | None = None, **options: Unpack[Options]
    ) -> Any:
        """Def. 8 at every point, for those of x0 who are seen in `setting`."""
        from exactscm.explanation.classic import ett

        question = self._question({**options, "over": self.points})
        return ett(question, {} if setting is None else setting)

    def _at_one_point(self, *arguments: object, **options: object) -> NoReturn:
        raise QueryError("that is for one point: call it on the report's at(...)")

    gradient = sensitivity = qii = risk_ratios = odds_ratios = _at_one_point

    def to_frame(self) -> "pd.DataFrame":
        """A row for each point: the parameters, then the measures."""
        return to_frame(self.points, self)

    def to_xarray(self) -> "xr.Dataset":
        """The same memory, with the parameters as coordinates."""
        return to_xarray(self.points, self)

    def plot(
        self, kind: str | None = None, *, group: Group = "x1", ax: "Axes | None" = None
    ) -> "Figure":
        """Draw TV and its parts: lines over one parameter, or heat maps over two.

        The other kinds are "measures", "composition", "policies" and "tailoring".
        """
        from exactscm.explanation.swept_charts import draw_report

        return draw_report(self, kind, checked_group(group), ax)

    def _question(self, options: Mapping[str, Any] | None = None) -> Question:
        return Question(self.model, *self._cast, {**self._options, **(options or {})})

    # What a printed report adds

    @cached_property
    def _verification(self) -> "Verification":
        return self.verify(GLANCE)

    def picture(self) -> "Figure | None":
        from exactscm.explanation.swept_charts import draw_report

        try:
            return draw_report(self, None, "x1", None, detached=True)
        except QueryError:  # A sweep of three or more parameters has no picture.
            return None

    def footnotes(self) -> list[tuple[str, str]]:
        notes = [("Ranges over", self.points.describe()), *self._question().notes()]
        if self.impossible:
            count = f"{self.impossible:,} of {self.points.size:,} points"
            notes.append(("Impossible", f"a group is empty at {count}, which hold NaN"))
        return [*notes, self._verification.verdict()]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "over": dict(self.points.columns),
            "grid": self.points.is_grid,
            "impossible": self.impossible,
            "mediators": self.mediators,
            "method": self.method,
            "verification": self._verification.to_dict(),
        }
