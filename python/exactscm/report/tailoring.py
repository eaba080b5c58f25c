"""Task 3: reparatory policies, and when they are narrowly tailored."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal

from exactscm.errors import QueryError
from exactscm.measures import PARTS
from exactscm.render.numbers import Style, is_array, to_float
from exactscm.render.result import Result
from exactscm.render.summary import Grid, Summary
from exactscm.report.policies import rounding
from exactscm.report.record import Record
from exactscm.values import as_value, brief, exact

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DE, IE, SE = (key for _, key in PARTS["x1"].values())


@dataclass(frozen=True, eq=False, repr=False)
class Tailoring(Result):
    """TV = R - DE (Eq. 9), and the policies that do not overshoot. Ends are included.

    Its numbers are arrays if the report's are.
    """

    de: Any
    """DE(x1,x0|x1) as it is: the term that a reparatory policy changes."""
    residual: Any
    """R = SE(x0,x1) + IE(x0,x1|x1): the disparity that is left without it."""
    _slack: Any
    """The rounding error in those."""

    @property
    def disparity(self) -> Any:
        """TV, before any new policy."""
        return self.residual - self.de

    @property
    def interval(self) -> tuple[Any, Any]:
        """Def. 7: the narrowly tailored DE, which is [0, R], or [R, 0] if R < 0."""
        r = self.residual
        if not is_array(r):
            return min(r - r, r), max(r - r, r)
        import numpy as np

        return np.minimum(r, 0), np.maximum(r, 0)

    def is_narrow(self, de: Any = None) -> Any:
        """Whether a policy with this DE, by default the present one, meets Def. 7."""
        de = self.de if de is None else self._checked("de", de)
        low, high = self.interval
        return (low - self._slack <= de) & (de <= high + self._slack)

    def is_feasible(self, de: Any, residual: Any = None) -> Any:
        """Whether |R - DE| is at most the present |TV|, for a policy that sets both."""
        de = self._checked("de", de)
        r = (
            self.residual
            if residual is None
            else self._checked("residual", residual, de)
        )
        return abs(r - de) <= abs(self.disparity) + self._slack

    def plot(
        self,
        kind: Literal["interval", "feasible"] | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw Fig. 4: the "interval" of Def. 7, the "feasible" region, or both.

        For a sweep, it draws where the present DE lies in the interval.
        """
        from exactscm.report.policy_charts import draw_tailoring

        return draw_tailoring(self.de, self.residual, self.is_narrow(), kind, ax)

    def _checked(self, name: str, given: Any, beside: Any = 0) -> Any:
        """A number, or an array that lines up with the others."""
        if is_array(given) or isinstance(given, list | tuple):
            import numpy as np

            try:
                array = np.asarray(given).astype(float, casting="same_kind")
                np.broadcast_shapes(array.shape, np.shape(self.de), np.shape(beside))
            except (TypeError, ValueError):
                raise QueryError(
                    f"{name} must be numbers, in a shape that fits the others, "
                    f"not {brief(given)}"
                ) from None
            return array
        if (value := as_value(given)) is None or isinstance(value, str):
            raise QueryError(f"{name} must be a finite number, not {brief(given)}")
        if isinstance(value, float):
            return exact(value) if isinstance(self.de, Fraction) else value
        return value if isinstance(self.de, Fraction) else to_float(Fraction(value))

    def to_dict(self) -> dict[str, Any]:
        terms = {"de": self.de, "residual": self.residual, "disparity": self.disparity}
        return terms | {"interval": self.interval, "is_narrow": self.is_narrow()}

    def summary(self) -> Summary:
        style, narrow = Style([self.de, self.residual]), self.is_narrow()
        rows = [
            ["residual disparity R", style.effect(self.residual)],
            [f"direct effect {DE}", style.effect(self.de)],
            ["disparity TV = R - DE", style.effect(self.disparity)],
        ]
        if is_array(narrow):
            verdict = f"at {int(narrow.sum()):,} of {narrow.size:,} points"
        else:
            rows.append(["narrowly tailored DE", style.effect(*self.interval)])
            verdict = "yes" if narrow else "no"
        rows.append(["the present DE is narrow", verdict])
        return Summary(grids=[Grid(["Narrow tailoring (Def. 7)", ""], rows, "<>")])


def tailoring(report: Mapping[str, Any], record: Record) -> Tailoring:
    if record.ratio:
        raise QueryError(
            "narrow tailoring is defined for differences, not for ratios: "
            "call it on the report that these came from"
        )
    de, spurious, indirect = (report[key] for key in (DE, SE, IE))
    return Tailoring(de, spurious + indirect, rounding(record, de, spurious, indirect))
