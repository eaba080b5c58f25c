"""`xs.bounds`."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from exactscm.arguments import evidence, text
from exactscm.bounding.result import Bounds
from exactscm.bounding.search import Search
from exactscm.bounding.source import ALPHA, Source
from exactscm.errors import QueryError
from exactscm.model import SCM
from exactscm.tabular.records import Missing
from exactscm.values import Value


def bounds(
    df: pd.DataFrame | SCM | None,
    graph: str | None = None,
    query: str | None = None,
    given: str | None = None,
    *,
    weights: str | None = None,
    experiments: Sequence[tuple[Mapping[str, Value], pd.DataFrame]] = (),
    assume: Iterable[str] = (),
    states: Mapping[str, Iterable[Value]] | None = None,
    missing: Missing = "error",
    alpha: float = ALPHA,
) -> Bounds:
    """The range of a query's mean, over all the models of a graph that fit the data.

    In `graph`, a clique of `<->` is one hidden cause. `weights` names a column of
    counts or probabilities. Each of `experiments` is what was set and the rows that
    came of it, and each of `assume` is an event that holds for every unit. `states`
    adds values that the data lack. Data that a test at the level `alpha` finds to
    contradict the graph or the assumptions are refused.

    With a model in place of `df`, this is `model.bounds(query, given)`.
    """
    if isinstance(df, SCM):
        is_empty = isinstance(experiments, Sequence) and not experiments
        if not is_empty or any(each is not None for each in (graph, weights, states)):
            raise QueryError(
                "a model has its own graph and probabilities: "
                "call xs.bounds(model, query=..., given=...)"
            )
        return of_model(df, query, given, assume)
    asked = text("the query", query), evidence(given)
    source = Source.of_data(
        df,
        graph,
        weights=weights,
        missing=missing,
        experiments=experiments,
        assume=assume,
        states=states,
        alpha=alpha,
    )
    return Bounds(source, Search(source.problem, *asked))


def of_model(model: SCM, query: object, given: object, assume: object) -> Bounds:
    """The range of a query's mean, over all the couplings of a model's tables."""
    asked = text("the query", query), evidence(given)
    source = Source.of_model(model, assume)
    return Bounds(source, Search(source.problem, *asked))
