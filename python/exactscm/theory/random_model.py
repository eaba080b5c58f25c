"""`xs.random_model`."""

from collections.abc import Iterable

import numpy as np

from exactscm.arguments import checked_count, checked_seed, names_of
from exactscm.errors import within_memory
from exactscm.graphs.graph import Graph, GraphLike
from exactscm.scm import SCM
from exactscm.theory import draws
from exactscm.theory.assumptions import Assumptions
from exactscm.theory.family import MOST_ENTRIES, States

DENOMINATOR = 20


@within_memory
def random_model(
    graph: GraphLike,
    *,
    seed: int = 0,
    states: States = 2,
    assume: Iterable[str] = (),
    hidden: int | None = None,
) -> SCM:
    """A random model of a graph, in small fractions, with any response functions.

    `states` is one count, or a dict of counts or of lists of values. Each of `assume`
    is an event that holds for every unit. Every observation has positive probability,
    unless the assumptions rule it out. `hidden` is the number of states of each hidden
    cause: by default the most that a variable has, and one more under assumptions.

    >>> m = random_model("Z -> X -> Y; X <-> Y", assume=["X(Z=1) >= X(Z=0)"])
    >>> m.prob("X(Z=1) < X(Z=0)", exact=True)
    Fraction(0, 1)
    """
    rng = np.random.default_rng(checked_seed(seed))
    assumed = Assumptions(
        Graph(graph), states, names_of("assume", assume, "a list of events")
    )
    family = assumed.family
    if hidden is None:
        hidden = max(map(len, family.states)) + bool(assumed)
        while hidden > 2 and family.entries(hidden) > MOST_ENTRIES // 8:
            hidden -= max(hidden // 4, 1)
    support = assumed.support(checked_count("hidden", hidden, 1, MOST_ENTRIES), rng)
    return family.model(draws.small(support, DENOMINATOR, rng))
