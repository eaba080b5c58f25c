"""The report on one model."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from exactscm.base.options import Options, lasting
from exactscm.errors import QueryError
from exactscm.explanation.model_report import GLANCE, ModelReport
from exactscm.explanation.roles import RoleArguments
from exactscm.measures import (
    CONTRASTS,
    KEYS,
    PARTS,
    Group,
    checked_group,
    from_terms,
    term,
)
from exactscm.report.record import Record
from exactscm.scm import SCM
from exactscm.values import Number, brief, suggestion

if TYPE_CHECKING:
    import pandas as pd

    from exactscm.explanation.ratios import Ratios
    from exactscm.explanation.sensitivity import Sensitivity
    from exactscm.render.summary import Note
    from exactscm.report.verification import Verification
    from exactscm.sweep.run import Ask


class Explanation(ModelReport[Number]):
    """The measures of a model. All else is computed when it is asked for."""

    def __init__(
        self,
        model: SCM,
        roles: RoleArguments,
        keys: Sequence[str],
        options: Mapping[str, Any],
    ) -> None:
        self._terms, method = model.answer("nested", options, *roles)
        self._keys = keys
        ModelReport.__init__(self, model, roles, options and lasting(options), method)

    @cached_property
    def _values(self) -> dict[str, Number]:  # type: ignore[override]
        values = from_terms(self._terms)
        if self._keys is KEYS and type(values["TV"]) is float:
            return values
        return {key: self._rounded(values[key]) for key in self._keys}

    def _rounded(self, number: Number) -> Number:
        """The core gives fractions where floats would lose the means' differences."""
        return number if self._options.get("exact") else float(number)

    @property
    def means(self) -> tuple[Number, ...]:  # type: ignore[override]
        return tuple(self._rounded(self._terms[term(g, g, g)]) for g in (0, 1))

    @property
    def magnitude(self) -> float | None:  # type: ignore[override]
        if self._options.get("exact") or type(self._terms[0]) is float:
            return None
        # Their distance from the core's centre is unknown: allow much for it.
        return 1000 * float(max(self._terms) - min(self._terms))

    def _verify(self, seconds: float | None) -> "Verification":
        from exactscm.explanation.verification import verify

        measures = {**from_terms(self._terms), **self}
        return verify(self._comparison(), measures, self._terms, self.method, seconds)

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
        from exactscm.sweep.gradient import by_parameters

        ask, chosen = self._derivative(key, group, options)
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

        ask, chosen = self._derivative(key, group, options)
        return sensitivity(self.model, key, ask, parameters, entries, chosen)

    def qii(self, **options: Unpack[Options]) -> Number:
        """Def. 12: the fall in E[y] when X is drawn apart from Y's other parents."""
        from exactscm.explanation.classic import qii

        return qii(self._comparison(options))

    def risk_ratios(self) -> "Ratios":
        """The same measures as ratios of means. The parts multiply to TV."""
        from exactscm.explanation.ratios import risk_ratios

        return risk_ratios(self._comparison(), self._terms)

    def odds_ratios(self) -> "Ratios":
        """The same measures as ratios of odds, where y is an event."""
        from exactscm.explanation.ratios import odds_ratios

        return odds_ratios(self._comparison(), self._terms)

    def _derivative(
        self, key: object, group: object, options: Mapping[str, Any]
    ) -> tuple["Ask", dict[str, Any]]:
        """The question behind a key or a part, and the options to ask it with."""
        from exactscm.sweep.run import Ask

        parts = PARTS[checked_group(group)]
        if not isinstance(key, str) or key not in (*KEYS, *parts):
            hint = suggestion(key, [*KEYS, *parts])
            raise QueryError(f"there is no measure {brief(key)}: {hint}")
        sign, name = parts.get(key, (1, key))
        a, b = CONTRASTS[name][::sign]
        chosen = {**self._options, "exact": False, **options}
        return Ask("nested", self._roles, [(a, b)]), chosen

    # What a printed report adds

    @cached_property
    def _classics(self) -> "tuple[dict[str, Number], list[Note]]":
        from exactscm.explanation.classic import at_a_glance

        return at_a_glance(self._comparison(), GLANCE)

    def record(self) -> Record:
        return super().record()._replace(other_measures=self._classics[0])

    def footnotes(self) -> "list[Note]":
        *notes, verdict = super().footnotes()
        return [*notes, *self._classics[1], verdict]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each measure, indexed by its key."""
        from exactscm.report.export import to_frame

        return to_frame(super().record())  # It has no use for CDE and QII.
