"""The functions that make or take an `xs.SCM`: a docstring and one call down."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from exactscm import files
from exactscm.arguments import ALPHA, Given
from exactscm.errors import QueryError, within_memory
from exactscm.scm import SCM, typed
from exactscm.values import Value

if TYPE_CHECKING:
    from exactscm.bounding.result import Bounds
    from exactscm.graphs.graph import GraphLike
    from exactscm.tabular.records import Missing
    from exactscm.tabular.weighting import Weighting


@within_memory
def load(path: str | PathLike[str]) -> SCM:
    """Read a model from a `.toml` file, or a Bayesian network as a model of tables.

    Networks may be `.bif`, `.xmlbif`, `.bifxml`, `.xml`, `.xdsl`, `.net` or `.oobn`.
    Any of the files may be gzipped, with `.gz` added to its name.
    """
    return files.load(SCM, path)


@within_memory
def fit(
    df: Any,
    graph: "GraphLike",
    weights: str | None = None,
    *,
    missing: "Missing" = "error",
    prior: float = 0,
    roles: Mapping[str, Any] | None = None,
) -> SCM:
    """Fit a table for each node of a graph such as `"Z -> X; Z -> Y; X -> Y"`.

    The probabilities are the data's frequencies, as exact fractions. `prior` adds that
    count to every entry, which also fills the rows that the data lack.
    """
    from exactscm.fitting import fit_tables

    tables, column_types = fit_tables(df, graph, weights, missing, prior)
    return typed(SCM(endogenous=tables, roles=roles), column_types)


@within_memory
def bounds(
    df: Any,
    graph: "GraphLike | None" = None,
    query: str | None = None,
    given: Given = None,
    *,
    weights: str | None = None,
    weighting: "Weighting | None" = None,
    cluster: str | None = None,
    strata: str | None = None,
    experiments: Sequence[tuple[Mapping[str, Value], Any]] = (),
    assume: Iterable[str] = (),
    states: Mapping[str, Iterable[Value]] | None = None,
    missing: "Missing" = "error",
    alpha: float = ALPHA,
) -> "Bounds":
    """The range of a query's mean, over all the models of a graph that fit the data.

    In `graph`, a clique of `<->` is one hidden cause. `weights` names a column of
    counts, probabilities or, with `weighting="sampling"`, a survey's weights. Each of
    `experiments` is what was set and the rows that came of it, and each of `assume` is
    an event that holds for every unit. `states` adds values that the data lack. Data
    that a test at the level `alpha` finds to contradict the graph or the assumptions
    are refused.

    With a model in place of `df`, this is `model.bounds(query, given)`.
    """
    from exactscm.bounding.result import Bounds
    from exactscm.bounding.source import Source

    design = {
        "weights": weights,
        "weighting": weighting,
        "cluster": cluster,
        "strata": strata,
    }
    if not isinstance(df, SCM):
        reading = {"missing": missing, "experiments": experiments, "states": states}
        source = Source.of_data(
            SCM, df, graph, query, assume, alpha, **design, **reading
        )
        return Bounds.of(source, query, given)
    is_empty = isinstance(experiments, Sequence) and not experiments
    if not is_empty or any(v is not None for v in (graph, states, *design.values())):
        raise QueryError(
            "a model has its own graph and probabilities: "
            "call xs.bounds(model, query=..., given=...)"
        )
    return Bounds.of(Source.of_model(df, assume), query, given)


@within_memory
def from_pgmpy(network: Any) -> SCM:
    """The model of a pgmpy `DiscreteBayesianNetwork`.

    States that are numbers or strings stay so. Other states, and names, become their
    `str`. A row that sums to within 0.001 of 1 is divided by its sum.
    """
    from exactscm.files.libraries import pgmpy_tables

    return SCM(endogenous=pgmpy_tables(network))


@within_memory
def from_pyagrum(network: Any) -> SCM:
    """The model of a pyAgrum `BayesNet`. Its states are its labels, which are strings.

    A row that sums to within 0.001 of 1 is divided by its sum.
    """
    from exactscm.files.libraries import pyagrum_tables

    return SCM(endogenous=pyagrum_tables(network))
