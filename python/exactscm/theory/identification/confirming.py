"""A formula's text against its query, by the engines, in fractions, in a random model.

A formula with k symbols has 2^k terms or more. So in a large graph only some variables
vary, and each has only some of its edges. That is still a model of the graph.
"""

from collections.abc import Collection, Iterable, Iterator
from math import prod

import numpy as np

from exactscm.errors import Error
from exactscm.formulas.evaluate import exactly
from exactscm.formulas.formula import Formula
from exactscm.graphs.graph import Graph
from exactscm.graphs.masks import bits, mask_of
from exactscm.theory import draws
from exactscm.theory.family import Family
from exactscm.theory.identification.algebra import (
    Addition,
    Chance,
    Factor,
    Product,
    Sum,
)
from exactscm.theory.identification.derivation import Derivation

SETTINGS = 128
"""The most joint states of the variables that vary, unless the query has more."""

TERMS = 1024
"""The most terms with the sums written out, unless the query's variables need more."""

SIBLINGS = 4
"""The most `<->` edges that a variable keeps."""

DENOMINATOR = 1000


def confirm(
    derivation: Derivation, formula: Product, text: str, rng: np.random.Generator
) -> list[str]:
    """Raise unless the formula equals the query. Give the variables held constant."""
    query, read, needed = derivation.query, 0, mask_of(derivation.query.variables)
    for chance in _chances(formula):
        read |= chance.heads | chance.given
        needed |= mask_of(
            var
            for var, slot in chance.values
            if isinstance(slot, str) and slot != query.states[var][0]
        )
    relevant = derivation.graph.ancestors(read | needed)
    varying = [*bits(needed)] or [0]
    least = len(varying)
    for group in (read & ~needed, relevant & ~read & ~needed):
        varying += rng.permutation([*bits(group)]).tolist()
    sizes = [len(own) for own in query.states]
    while len(varying) > least and (
        prod(sizes[var] for var in varying) > SETTINGS
        or _terms(formula.items(), sizes, mask_of(varying)) > TERMS
    ):
        varying.pop()
    states = {query.names[var]: query.values[var] for var in varying}
    family = Family(_subgraph(derivation, varying), states)
    model = family.model(draws.small(family.full(2), DENOMINATOR, rng))
    still = (
        relevant | mask_of(v for own in derivation.experiments for v in bits(own))
    ) & ~mask_of(varying)
    if still:
        model = model.changed(
            {query.names[v]: query.states[v][0] for v in bits(still)}, {}
        )
    truth = model.mean(query.texts[0], given=query.texts[1], exact=True, threads=1)
    if (found := exactly(model, Formula(model, text), {"threads": 1})) != truth:
        raise Error(
            f"the formula {text} gives {found} in a model where the query is {truth}. "
            "This is a fault in exactscm; please report the graph and the query"
        )
    return [query.names[var] for var in bits(still & relevant)]


def _chances(factors: Iterable[Factor]) -> Iterator[Chance]:
    for factor in factors:
        if isinstance(factor, Chance):
            yield factor
        elif isinstance(factor, Sum):
            yield from _chances(own for own, _ in factor.body)
        elif isinstance(factor, Addition):
            yield from _chances(own for body, _ in factor.addends for own, _ in body)


def _terms(
    product: Iterable[tuple[Factor, int]], sizes: list[int], varying: int
) -> int:
    found = 0
    for factor, _ in product:
        if isinstance(factor, Sum):
            own = (symbol % len(sizes) for symbol in bits(factor.symbols))
            turns = prod(sizes[var] for var in own if varying >> var & 1)
            found += turns * _terms(factor.body, sizes, varying)
        elif isinstance(factor, Addition):
            found += sum(_terms(body, sizes, varying) for body, _ in factor.addends)
        else:
            found += 1
    return found


def _subgraph(derivation: Derivation, varying: Collection[int]) -> Graph:
    """The graph on some variables, less the edges that would make a table large."""
    graph, query, among = derivation.graph, derivation.query, mask_of(varying)
    parents: dict[str, list[str]] = {}
    for var in bits(among):
        own = [*bits(graph.parents[var] & among)]
        while own[1:] and prod(len(query.states[p]) for p in own) > SETTINGS:
            own.pop(0)
        parents[query.names[var]] = [query.names[parent] for parent in own]
    confounded, siblings = [], dict.fromkeys(varying, 0)
    for pair in graph.confounded:
        if all(siblings.get(var, SIBLINGS) < SIBLINGS for var in pair):
            confounded.append((query.names[pair[0]], query.names[pair[1]]))
            siblings |= {var: siblings[var] + 1 for var in pair}
    return Graph.of_parents(parents, confounded)
