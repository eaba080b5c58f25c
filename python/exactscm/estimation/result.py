"""A report from data: the 18 measures, each with a standard error and an interval."""

from typing import TYPE_CHECKING, Any

from scipy.special import stdtrit

from exactscm.arguments import LEVEL, checked_level
from exactscm.estimation.influence import Findings, Measure
from exactscm.estimation.positivity import name_of
from exactscm.estimation.sample import Sample
from exactscm.measures import PARTS, Group, Interval, checked_group
from exactscm.report.record import Record
from exactscm.report.report import Report
from exactscm.tabular.columns import total

if TYPE_CHECKING:
    from exactscm.report.verification import Verification


class Estimate(Report[float]):
    """Estimates of the measures. `method` names the estimator that ran.

    `se` and `interval` take a key, or a part: `e.se("direct", group="x0")`.
    """

    def __init__(
        self,
        sample: Sample,
        found: Findings,
        method: str,
        notes: list[tuple[str, str]],
        means: tuple[float, float] | None = None,
    ) -> None:
        values = {key: measure.value for key, measure in found.measures.items()}
        super().__init__(values, sample.roles, found.refused)
        self.method, self._unit = method, sample.unit
        self.z = tuple(column.name for column in sample.z)
        self.w = tuple(column.name for column in sample.w)
        sizes = sample.sizes()
        self.rows = dict(zip(("x0", "x1", "others"), map(round, sizes), strict=True))
        self.rows["dropped"] = sample.dropped
        self._measures = found.measures
        self._footnotes = [("Rows", _rows(sample)), *notes, *found.notes]
        if means is None:
            means = tuple(
                total(sample.group, sample.counts * sample.y, 3)[:2] / sizes[:2]
            )
        low, high = (float(sample.origin + sample.unit * mean) for mean in means)
        self.means = low, high

    def se(self, key: str, group: Group = "x1") -> float:
        """The standard error of a measure, or of a part of `parts(group)`."""
        return self._measure(key, group).se

    def interval(
        self, key: str, group: Group = "x1", *, level: float = LEVEL
    ) -> Interval:
        """The confidence interval of a measure, or of a part of `parts(group)`.

        It is Student's, and so wider where a few rows carry most of the variance.
        """
        value, se, freedom = self._measure(key, group)
        reach = se * float(stdtrit(freedom, (1 + checked_level(level)) / 2))
        return value - reach, value + reach

    def verify(self) -> "Verification":
        """Check Eqs. 6 to 10 on the measures that stand. At best, `.ok` is None.

        Data offer no second route: `xs.crosscheck` tests an estimator on a model.
        """
        from exactscm.report.verification import check_identities

        return check_identities(self, self._unit)

    def _measure(self, key: str, group: Group) -> Measure:
        parts = PARTS[checked_group(group)]
        if isinstance(key, str) and key in parts:
            value = self.part(key, group)
            return self._measures[parts[key][1]]._replace(value=value)
        self[key]  # Raises for a key that is unknown or refused.
        return self._measures[key]

    def record(self) -> Record:
        intervals = {key: self.interval(key) for key in self}
        errors = {key: self.se(key) for key in self}
        return super().record()._replace(intervals=intervals, standard_errors=errors)

    def footnotes(self) -> list[tuple[str, str]]:
        return self._footnotes

    def to_dict(self) -> dict[str, Any]:
        used = {"method": self.method, "z": self.z, "w": self.w, "rows": self.rows}
        return super().to_dict() | used


def _rows(sample: Sample) -> str:
    sizes = enumerate(sample.sizes())
    counts = [f"{size:,.0f} with {name_of(sample, g)}" for g, size in sizes if size]
    if sample.dropped:
        counts.append(f"{sample.dropped:,} left out for missing values")
    return f"{'; '.join(counts)}."
