"""A model's point queries. The sweeps, bounds, reports and audits are built on them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from exactscm.arguments import evidence, joint_expressions, text
from exactscm.base import progress
from exactscm.base.options import DEFAULT, Options, convert
from exactscm.base.structure import Structure
from exactscm.errors import Error, NotIdentified
from exactscm.values import Number, Value

if TYPE_CHECKING:
    import pandas as pd

    from exactscm.base.plan import Plan

T = TypeVar("T")


class Model(Structure):
    """A model, and its answers at its own parameter values. `xs.SCM` adds the rest."""

    def prob(
        self, event: str, given: str | None = None, **options: Unpack[Options]
    ) -> Number:
        """The probability of an event, such as `"Y(X=1, W=W(X=0)) == 1"`."""
        query = text("the event", event), evidence(given)
        return self.ask(self.core.mean, options, *query, True)

    def mean(
        self, expression: str, given: str | None = None, **options: Unpack[Options]
    ) -> Number:
        """The expectation of an expression, such as `"Y(X=1) - Y(X=0)"`."""
        query = text("the expression", expression), evidence(given)
        return self.ask(self.core.mean, options, *query, False)

    def distribution(
        self, *expressions: str, given: str | None = None, **options: Unpack[Options]
    ) -> "pd.Series[Any]":
        """The joint distribution, indexed by the values of positive probability."""
        from exactscm.base.frames import series

        texts = joint_expressions(expressions)
        columns, masses = self.ask(self.core.joint, options, texts, evidence(given))
        found: pd.Series[Any] = series(columns, texts, masses)
        return found

    def marginals(
        self, given: str | None = None, **options: Unpack[Options]
    ) -> dict[str, dict[Value, Number]]:
        """The posterior of every endogenous variable, in one pass."""
        return self.ask(self.core.marginals, options, evidence(given))

    def plan(
        self, expression: str, given: str | None = None, **options: Unpack[Options]
    ) -> "Plan":
        """The engine that `mean` would choose, and its cost, without running it."""
        from exactscm.base.plan import Plan

        query = text("the expression", expression), evidence(given)
        plan = self.ask(self.core.plan, options, *query)
        return Plan(plan.method, plan.seconds, plan.work, plan.memory, plan.slices)

    def ask(self, call: Callable[..., T], options: Mapping[str, Any], *args: Any) -> T:
        """Call a method of `core` that takes its options last."""
        try:
            if not options:
                return call(*args, DEFAULT)
            if options.get("executor") is None:
                return call(*args, convert(options))
            from exactscm.base.executor import dispatcher

            dispatch = dispatcher(self, call.__name__, args, options)
            return call(*args, convert(options, dispatch=dispatch))
        except Error as refusal:
            self._blame_callable(refusal)
            if isinstance(refusal, NotIdentified) and call.__name__ == "mean":
                given = "" if args[1] is None else f", given={args[1]!r}"
                refusal.args = (f"{refusal}. Here: m.bounds({args[0]!r}{given})",)
            raise
        finally:
            if progress.running:
                progress.finish()
