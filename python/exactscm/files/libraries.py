"""The tables of pgmpy's and pyAgrum's networks. Neither library is imported."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from exactscm.errors import ModelError, TooLarge
from exactscm.table import Table
from exactscm.values import Value, as_value, brief, listing

MAX_ENTRIES = 1 << 23
"""In all tables together. They pass through Python's dicts, unlike those of a file."""


def pgmpy_tables(network: Any) -> dict[str, Table]:
    if not _is_a(network, "pgmpy", "DiscreteBayesianNetwork", "BayesianNetwork"):
        raise ModelError(
            f"from_pgmpy takes a pgmpy DiscreteBayesianNetwork, not {brief(network)}"
        )
    cpds = {cpd.variable: cpd for cpd in network.get_cpds()}
    for node in network:
        if not _is_a(cpds.get(node), "pgmpy", "TabularCPD"):
            raise ModelError(f"{node} has no TabularCPD: give it one with add_cpds")
    _check_size(math.prod(map(int, cpds[node].cardinality)) for node in network)
    tables: dict[str, Table] = {}
    for node in network:
        if (name := str(node)) in tables:
            raise ModelError(f"two nodes are both written {name}: rename one")
        cpd, edges = cpds[node], list(network.predecessors(node))
        parents = cpd.variables[1:]
        if set(parents) != set(edges):
            raise ModelError(
                f"{name} has the parents [{listing(edges)}] in the graph, "
                f"but [{listing(parents)}] in its CPD"
            )
        # A CPD may list a parent's states in an order of its own.
        states = [_states(v, cpd.state_names[v]) for v in (*parents, node)]
        # A column of `get_values` is a row here, and the last parent runs fastest.
        rows = cpd.get_values().T.tolist()
        tables[name] = _table(name, [str(v) for v in parents], states, rows)
    return tables


def pyagrum_tables(network: Any) -> dict[str, Table]:
    if not _is_a(network, "pyagrum", "BayesNet"):
        raise ModelError(f"from_pyagrum takes a pyAgrum BayesNet, not {brief(network)}")
    nodes = sorted(network.nodes())
    _check_size(
        math.prod(network.variable(v).domainSize() for v in network.cpt(node).names)
        for node in nodes
    )
    tables = {}
    for node in nodes:
        name, cpt = network.variable(node).name(), network.cpt(node)
        parents = [v for v in cpt.names if v != name]
        states = [_states(v, network.variable(v).labels()) for v in (*parents, name)]
        # On a gate, `toarray` returns uninitialised memory, so copy to a plain tensor.
        # There the first variable added runs fastest.
        plain = type(cpt)()
        for v in (name, *reversed(parents)):
            plain.add(network.variable(v))
        plain.fillWith(cpt)
        rows = plain.toarray().reshape(-1, len(states[-1])).tolist()
        tables[name] = _table(name, parents, states, rows)
    return tables


def _is_a(thing: object, package: str, *classes: str) -> bool:
    return any(
        kind.__name__ in classes and kind.__module__.lower().startswith(package)
        for kind in type(thing).__mro__
    )


def _check_size(tables: Iterable[int]) -> None:
    if (entries := sum(tables)) > MAX_ENTRIES:
        raise TooLarge(
            f"the network's tables have {entries:,} entries, and the limit is "
            f"{MAX_ENTRIES:,}: write its largest tables as equations instead"
        )


def _states(variable: object, given: Iterable[object]) -> list[Value]:
    states = [str(s) if (value := as_value(s)) is None else value for s in given]
    if len(set(states)) < len(states):
        raise ModelError(f"{variable} has a state twice, among {listing(states)}")
    return states


def _table(
    name: str,
    parents: list[str],
    states: Sequence[list[Value]],
    rows: list[list[float]],
) -> Table:
    """`states` has the parents' and then the child's. The last parent runs fastest."""
    *settings, own = states
    if (len(rows), len(rows[0])) != (math.prod(map(len, settings)), len(own)):
        raise ModelError(f"{name}: its state names do not fit the shape of its table")
    table = {}
    for setting, row in zip(product(*settings), rows, strict=True):
        total = sum(row)
        if not (abs(total - 1) <= 0.001 + len(row) * 2**-52 and min(row) >= 0):
            where = (
                f" for {dict(zip(parents, setting, strict=True))}" if parents else ""
            )
            raise ModelError(
                f"{name}: the row{where} is ({listing(row)}) and sums to {total:.12g}, "
                "but must hold probabilities that sum to 1 within 0.001"
            )
        # The core divides a row that is this near, and keeps its decimals exact.
        divisor = 1 if abs(total - 1) < 1e-10 else total
        table[setting] = {s: p / divisor for s, p in zip(own, row, strict=True)}
    return Table(parents, table)
