"""The report on one model."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from exactscm.base.options import Options
from exactscm.explanation.roles import Cast
from exactscm.measures import Group, Roles, from_terms, term
from exactscm.model import SCM
from exactscm.report.record import Record
from exactscm.report.report import Report
from exactscm.values import Number, Value

if TYPE_CHECKING:
    import pandas as pd

    from exactscm.explanation.question import Question
    from exactscm.explanation.ratios import Ratios
    from exactscm.explanation.sensitivity import Sensitivity
    from exactscm.explanation.verification import Verification

GLANCE = 0.2
"""The seconds that a printed report may spend on each thing that it adds."""


class Explanation(Report[Number]):
    """The 18 measures of a model. All else is computed when it is asked for.

    Those calls run with the options given to `explain`, unless they are given others.
    """

    def __init__(
        self,
        model: SCM,
        cast: Cast,
        options: Mapping[str, Any],
        terms: list[Number],
        method: str,
    ) -> None:
        self.model = model
        self.method = method
        """The engine that ran."""
        self._cast = cast
        self._options = options
        self._terms = terms

    @cached_property
    def _values(self) -> dict[str, Number]:  # type: ignore[override]
        return from_terms(self._terms)

    @cached_property
    def roles(self) -> Roles:  # type: ignore[override]
        return Roles(*self._cast[:4])

    @property
    def mediators(self) -> list[str]:
        """The variables that the indirect effects pass through."""
        return list(self._question().mediators)

    def verify(self, seconds: float = 5.0) -> "Verification":
        """Check Eqs. 6 to 10, and recompute the terms by independent routes.

        A route is taken if it is expected to need at most `seconds` on one core.
        """
        from exactscm.explanation.verification import verify

        measures = {**from_terms(self._terms), **self}
        return verify(self._question(), measures, self._terms, self.method, seconds)

    def gradient(
        self,
        key: str = "TV",
        group: Group = "x1",
        *,
        parameters: Iterable[str] | None = None,
        **options: Unpack[Options],
    ) -> dict[str, float]:
        """The derivative of a measure, or of a part for `group`, by each parameter.

        See `SCM.gradient` for the rule at a kink.
        """
        from exactscm.sweep.gradient import by_parameters, measure

        ask, chosen = measure(self, key, group, options)
        return by_parameters(self.model, ask, parameters, chosen)

    def sensitivity(
        self,
        key: str = "TV",
        group: Group = "x1",
        *,
        parameters: Iterable[str] | None = None,
        entries: bool | None = None,
        **options: Unpack[Options],
    ) -> "Sensitivity":
        """The parameters, ranked by the size of a measure's derivative by each.

        With `entries`, which is the default if there are no parameters, it ranks every
        entry of every table, with the rest of its row scaling as in `SCM.vary`.
        """
        from exactscm.explanation.sensitivity import sensitivity

        return sensitivity(self, key, group, parameters, entries, options)

    def qii(self, **options: Unpack[Options]) -> Number:
        """Def. 12: the fall in E[y] when X is drawn apart from Y's other parents."""
        from exactscm.explanation.classic import qii

        return qii(self._question(options))

    def cde(
        self, setting: Mapping[str, Value] | None = None, **options: Unpack[Options]
    ) -> "Number | pd.DataFrame":
        """Def. 11: the effect of x0 to x1, with the variables in `setting` held fixed.

        Without a setting, a table over all settings of Y's other parents.
        """
        from exactscm.explanation.classic import cde, cde_table

        question = self._question(options)
        return cde_table(question) if setting is None else cde(question, setting)

    def ett(
        self, setting: Mapping[str, Value] | None = None, **options: Unpack[Options]
    ) -> Number:
        """Def. 8: the effect of x0 to x1 on those of x0 who are seen in `setting`."""
        from exactscm.explanation.classic import ett

        return ett(self._question(options), {} if setting is None else setting)

    def risk_ratios(self) -> "Ratios":
        """The same measures as ratios of means. The parts multiply to TV."""
        from exactscm.explanation.ratios import risk_ratios

        return risk_ratios(self._question(), self._terms)

    def odds_ratios(self) -> "Ratios":
        """The same measures as ratios of odds, where y is an event."""
        from exactscm.explanation.ratios import odds_ratios

        return odds_ratios(self._question(), self._terms)

    def _question(self, options: Mapping[str, Any] | None = None) -> "Question":
        from exactscm.explanation.question import Question

        return Question(self.model, *self._cast, {**self._options, **(options or {})})

    # What a printed report adds

    @cached_property
    def _verification(self) -> "Verification":
        return self.verify(GLANCE)

    @cached_property
    def _classics(self) -> tuple[dict[str, Number], list[tuple[str, str]]]:
        from exactscm.explanation.classic import at_a_glance

        return at_a_glance(self._question(), GLANCE)

    @property
    def means(self) -> tuple[Number, ...]:  # type: ignore[override]
        return self._terms[term(0, 0, 0)], self._terms[term(1, 1, 1)]

    def record(self) -> Record:
        return super().record()._replace(other_measures=self._classics[0])

    def to_frame(self) -> "pd.DataFrame":
        from exactscm.report.export import to_frame

        return to_frame(super().record())

    def footnotes(self) -> list[tuple[str, str]]:
        verdict = self._verification.verdict()
        return [*self._question().notes(), *self._classics[1], verdict]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "mediators": self.mediators,
            "method": self.method,
            "verification": self._verification.to_dict(),
        }
