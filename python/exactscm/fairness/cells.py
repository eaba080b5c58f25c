"""The cells of a joint distribution as arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from exactscm.arrays import Ints, Numbers
from exactscm.values import Value


class Scale(NamedTuple):
    """The number that each code stands for, as a step from an origin to keep digits."""

    origin: Any
    steps: Numbers


class Cells(NamedTuple):
    """A joint distribution within one group."""

    context: Ints
    """The values that are conditioned on, as digits of one number."""
    outcome: Ints
    mass: Numbers

    def outcome_in(self, contexts: Ints) -> Ints:
        """The outcome in each of some contexts, where a context has only one."""
        order = np.argsort(self.context)
        return self.outcome[
            order[np.searchsorted(self.context, contexts, sorter=order)]
        ]


Context = Sequence[tuple[str, str]]
"""What is conditioned on: variables, each with the term that is read in its place."""


def places_of(values: Sequence[Value]) -> dict[Value, int]:
    return {value: place for place, value in enumerate(dict.fromkeys(values))}
