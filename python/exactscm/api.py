"""The functions that make an `xs.SCM`. Each is a docstring and one call down."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from exactscm import files
from exactscm.model import SCM

if TYPE_CHECKING:
    from exactscm.tabular.records import Missing


def load(path: str | PathLike[str]) -> SCM:
    """Read a model from a `.toml` file, or a Bayesian network as a model of tables.

    Networks may be `.bif`, `.xmlbif`, `.bifxml`, `.xml`, `.xdsl` or `.net`. Any of the
    files may be gzipped, with `.gz` added to its name.
    """
    return files.load(SCM, path)


def fit(
    df: Any,
    graph: str,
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

    return SCM(endogenous=fit_tables(df, graph, weights, missing, prior), roles=roles)


def from_pgmpy(network: Any) -> SCM:
    """The model of a pgmpy `DiscreteBayesianNetwork`.

    States that are numbers or strings stay so. Other states, and names, become their
    `str`. A row that sums to within 0.001 of 1 is divided by its sum.
    """
    from exactscm.files.libraries import pgmpy_tables

    return SCM(endogenous=pgmpy_tables(network))


def from_pyagrum(network: Any) -> SCM:
    """The model of a pyAgrum `BayesNet`. Its states are its labels, which are strings.

    A row that sums to within 0.001 of 1 is divided by its sum.
    """
    from exactscm.files.libraries import pyagrum_tables

    return SCM(endogenous=pyagrum_tables(network))
