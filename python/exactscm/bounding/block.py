"""Variables whose response functions share one unknown distribution.

A *cell* is one row of a variable's table. A *response function* gives each cell a
state, and so is one unit's mechanism.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from exactscm.arrays import Numbers
from exactscm.graphs.mixed import MixedGraph

Diagram = MixedGraph[int]
"""A graph whose variables are numbered in causal order."""

Group = frozenset[int]

Event = Sequence[tuple[int, int, int]]
"""That some cells hold some states: each variable, table row and state, sorted."""


@dataclass
class Block:
    """A c-component, or one table. Blocks are independent of each other."""

    variables: list[int]
    label: str
    """The variables' names, for messages."""
    known: list[Event]
    targets: Numbers
    """The probability of each known event: fractions, or floats if it was rounded."""
    forbidden: list[Event] = field(default_factory=list)
    causes: list[list[int]] = field(default_factory=list)
    """If the block is no clique, the variables that each hidden cause reaches."""
    identify: Callable[[Event], float | None] | None = None
    """For such a block, the probability of an event that its missing edges fix."""
    has_gaps: bool = False
    """Whether its known events also say that an outcome was recorded, or was not."""
    refitted: bool = False
    """Whether the targets are no longer the frequencies that `identify` works from."""
