"""The cells of a joint distribution as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

from exactscm.arrays import Ints, Numbers
from exactscm.values import Value


class Cells(NamedTuple):
    """A joint distribution within one group."""

    context: Ints
    """The values that are conditioned on, as digits of one number."""
    outcome: Ints
    mass: Numbers


def places_of(values: Sequence[Value]) -> dict[Value, int]:
    return {value: place for place, value in enumerate(dict.fromkeys(values))}
