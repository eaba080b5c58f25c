"""Whether one c-factor can be computed from another, and by which steps.

The c-factor Q[S] is the distribution of the variables S when all others are set. This
is Identify of Tian and Pearl, "A general identification condition for causal effects"
(2002). The comments give the lines of the same steps in ID (Shpitser and Pearl,
"Identification of joint interventional distributions in recursive semi-Markovian causal
models", 2006, Figure 3). The caller does the arithmetic, on formulas or on numbers.
"""

from typing import NamedTuple

from exactscm.graphs.masks import Masks


class Reduction(NamedTuple):
    """A step from one c-factor to a smaller one."""

    ancestral: int
    """Summing the other variables out gives Q[ancestral]."""
    component: int
    """Q[component] is the product, over its variables v in causal order, of
    Q[ancestral] summed over those after v, divided by the same summed over v too."""


def reductions(graph: Masks, wanted: int, known: int) -> list[Reduction] | None:
    """The steps from Q[known] to Q[wanted], or None if it is not identified.

    `<->` holds each of the two sets together, and the first is within the second.
    """
    steps = []
    while known != wanted:  # Lines 1 and 6: nothing is left to set.
        ancestral = graph.ancestors(wanted, known)  # Line 2
        if ancestral == known:
            return None  # Line 5: the two sets form a hedge.
        known = graph.c_component(wanted, ancestral)  # Line 7
        steps.append(Reduction(ancestral, known))
    return steps
