"""`xs.SCM`: the facade. Each method checks its arguments and makes one call down."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from types import MappingProxyType
from typing import (
    TYPE_CHECKING,
    Any,
    Self,
    TypeVar,
    Unpack,
    overload,
)

from exactscm._core import Question
from exactscm.arguments import evidence, joint_expressions, text
from exactscm.base.model import Model
from exactscm.base.options import Options
from exactscm.render.result import Result
from exactscm.values import Number, Value

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from exactscm.bounding.result import Bounds
    from exactscm.graphs.graph import Graph
    from exactscm.render.plan import Plan
    from exactscm.render.summary import Summary
    from exactscm.sweep.array import SweepArray
    from exactscm.sweep.points import Over
    from exactscm.sweep.queries import SweptDistribution


M = TypeVar("M", bound="SCM")


class SCM(Model, Result, bare=("prob", "mean", "plan")):
    """A finite structural causal model. It is immutable, and it pickles.

    `exogenous` and `endogenous` map names to equations, in any order. An equation is
    text in the model language, a number, an `xs.Table`, or a callable whose argument
    names are its inputs. `parameters` are named numbers, and `roles` holds defaults
    for `xs.explain`.

    >>> m = SCM(endogenous={"X": "bernoulli(0.5)", "Y": "bernoulli(0.2 + 0.5*X)"})
    >>> m.prob("Y(X=1) == 1", given="X == 0 and Y == 0", exact=True)
    Fraction(5, 8)
    """

    # Queries

    @overload
    def prob(
        self,
        event: str,
        given: str | None = None,
        *,
        over: None = None,
        **options: Unpack[Options],
    ) -> Number: ...
    @overload
    def prob(
        self,
        event: str,
        given: str | None = None,
        *,
        over: "Over",
        **options: Unpack[Options],
    ) -> "SweepArray": ...
    def prob(
        self,
        event: str,
        given: str | None = None,
        *,
        over: "Over | None" = None,
        **options: Unpack[Options],
    ) -> Any:
        """The probability of an event, such as `"Y(X=1, W=W(X=0)) == 1"`."""
        if over is None:
            return self._mean(event, given, True, options)
        from exactscm.sweep import queries

        query = text("the event", event), evidence(given)
        return queries.mean(self, *query, True, over, options)

    @overload
    def mean(
        self,
        expression: str,
        given: str | None = None,
        *,
        over: None = None,
        **options: Unpack[Options],
    ) -> Number: ...
    @overload
    def mean(
        self,
        expression: str,
        given: str | None = None,
        *,
        over: "Over",
        **options: Unpack[Options],
    ) -> "SweepArray": ...
    def mean(
        self,
        expression: str,
        given: str | None = None,
        *,
        over: "Over | None" = None,
        **options: Unpack[Options],
    ) -> Any:
        """The expectation of an expression, such as `"Y(X=1) - Y(X=0)"`."""
        if over is None:
            return self._mean(expression, given, False, options)
        from exactscm.sweep import queries

        query = text("the expression", expression), evidence(given)
        return queries.mean(self, *query, False, over, options)

    @overload
    def distribution(
        self,
        *expressions: str,
        given: str | None = None,
        over: None = None,
        **options: Unpack[Options],
    ) -> "pd.Series[Any]": ...
    @overload
    def distribution(
        self,
        *expressions: str,
        given: str | None = None,
        over: "Over",
        **options: Unpack[Options],
    ) -> "SweptDistribution": ...
    def distribution(
        self,
        *expressions: str,
        given: str | None = None,
        over: "Over | None" = None,
        **options: Unpack[Options],
    ) -> Any:
        """The joint distribution, indexed by the values of positive probability."""
        if over is None:
            return Model.distribution(self, *expressions, given=given, **options)
        from exactscm.sweep import queries

        texts = joint_expressions(expressions)
        return queries.distribution(self, texts, evidence(given), over, options)

    @overload
    def evaluate(
        self, formula: str, *, over: None = None, **options: Unpack[Options]
    ) -> Number | bool: ...
    @overload
    def evaluate(
        self, formula: str, *, over: "Over", **options: Unpack[Options]
    ) -> "SweepArray": ...
    def evaluate(
        self, formula: str, *, over: "Over | None" = None, **options: Unpack[Options]
    ) -> Any:
        """The value of arithmetic on `P(...)` and `E(...)`, or whether a claim holds.

        Evidence goes in `given=`, and `sum`, `min` and `max` run over a variable's
        states. A comparison is decided exactly, even without `exact=True`.

        >>> m = SCM(endogenous={"X": "bernoulli(0.5)", "Y": "bernoulli(0.2 + 0.5*X)"})
        >>> m.evaluate("E(Y(X=1)) / E(Y(X=0))", exact=True)
        Fraction(7, 2)
        >>> m.evaluate("E(Y) == sum(P(X == x) * E(Y, given=X == x) for x in X)")
        True
        """
        formula = text("the formula", formula)
        if over is None:
            from exactscm.formulas.evaluate import evaluate
            from exactscm.formulas.formula import Formula

            return evaluate(self, Formula(self, formula), options)
        from exactscm.formulas.swept import evaluate_over

        return evaluate_over(self, formula, over, options)

    def plan(
        self, expression: str, given: str | None = None, **options: Unpack[Options]
    ) -> "Plan":
        """The engine that `mean` would choose, and its cost, without running it."""
        from exactscm.render.plan import Plan

        query = text("the expression", expression), evidence(given)
        return Plan(*self.ask(Question.mean(self.core, *query, False).plan, options))

    def bounds(
        self, query: str, given: str | None = None, *, assume: Iterable[str] = ()
    ) -> "Bounds":
        """The range of a mean over all the couplings of the model's tables.

        Each of `assume` is an event that holds for every unit: `"Y(X=1) >= Y(X=0)"`.
        """
        from exactscm.bounding.result import Bounds
        from exactscm.bounding.source import Source

        return Bounds.of(Source.of_model(self, assume), query, given)

    def gradient(
        self,
        expression: str,
        given: str | None = None,
        *,
        parameters: Iterable[str] | None = None,
        **options: Unpack[Options],
    ) -> dict[str, float]:
        """The derivative of a mean by each parameter, or by those in `parameters`.

        At a kink it is that of the branch which the equations take: `min` and `max`
        take the first of tied arguments, `abs` has slope 1 at 0, and a step has 0.
        """
        from exactscm.sweep.gradient import of_mean

        query = text("the expression", expression), evidence(given)
        return of_mean(self, *query, parameters, options)

    def sample(
        self,
        n: int,
        seed: int | None = None,
        do: Mapping[str, Value] | None = None,
        *,
        columns: Iterable[str] | Mapping[str, str] | None = None,
        randomize: str | None = None,
        hold: Iterable[str] | None = None,
        **options: Unpack[Options],
    ) -> "pd.DataFrame":
        """The endogenous variables of `n` independent units, as seen or under `do`.

        `columns` adds expressions, such as `"Y(X=1)"`, on the same units. `randomize`
        and `hold` name the X and W of counterfactual randomization.
        """
        from exactscm.sampling import sample

        return sample(self, n, seed, do, columns, randomize, hold, options)

    # Other models

    def vary(
        self,
        name: str,
        variable: str,
        state: Value,
        given: Mapping[str, Value] | None = None,
    ) -> Self:
        """This model with the table entry P(variable = state | given) as a parameter.

        The rest of its row keeps its proportions, or shares equally if it is all 0.
        """
        from exactscm.sweep.vary import vary

        return vary(self, name, variable, state, given)

    def with_predictor(
        self,
        name: str,
        f: Any,
        inputs: Iterable[str] | None = None,
        *,
        method: str = "predict",
        like: Any = None,
    ) -> Self:
        """This model with one more variable: an expression, a callable or an estimator.

        A fitted estimator's `method` is called once, on every setting of `inputs`,
        which by default are the columns that it was fitted on. They get the types of
        its own categories, or of the columns that `xs.fit` saw. For an estimator that
        shows neither, `like` takes rows of the kind that it was fitted on.
        """
        from exactscm.predictor import with_predictor

        return with_predictor(self, self._column_types, name, f, inputs, method, like)

    _column_types: Mapping[str, Any] = MappingProxyType({})
    """From `xs.fit`: for each variable, the cells of data that its states stand for."""

    def changed(self, *args: Any, **parts: Any) -> Self:
        """This model with parts changed or added. A new variable is endogenous."""
        return typed(super().changed(*args, **parts), self._column_types)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_column_types": self._column_types} if self._column_types else None
        return (*super().__reduce__(), state)

    # Output

    @cached_property
    def graph(self) -> "Graph":
        """The endogenous variables' graph, with `<->` where two read one exogenous."""
        from exactscm.graphs.graph import Graph

        return Graph.of_model(self)

    def summary(self) -> "Summary":
        """The equations, which `print` and notebooks show."""
        from exactscm.render.equations import summarise

        return summarise(self)

    def to_dict(self) -> dict[str, Any]:
        """The parameters, equations and roles. `save` writes a file that loads."""
        from exactscm.render.equations import to_dict

        return to_dict(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.toml` file, which loses nothing, or a `.bif` file of tables."""
        from exactscm.files import save

        save(self, path)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the causal diagram. A dashed arc joins variables that are confounded."""
        from exactscm.render.diagram import draw

        return draw(self, ax)


def typed(model: M, column_types: Mapping[str, Any]) -> M:
    """Give a model that is not yet shared its column types."""
    if column_types:
        vars(model)["_column_types"] = column_types
    return model
