"""From estimates of the twelve nested means to the 18 measures and their errors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from exactscm.errors import Error, NotIdentified
from exactscm.estimation.sample import Sample
from exactscm.measures import CONTRASTS, EVERYONE, term
from exactscm.tabular.columns import Floats, total

_FEW_EVENTS = 10


class Linearised(NamedTuple):
    """An estimate, and how far one unit of each row's count moves it.

    Its variance is the sum of count × influence².
    """

    value: float
    influence: Floats


class Measure(NamedTuple):
    value: float
    se: float
    freedom: float
    """The degrees of freedom of `se`."""


@dataclass
class Findings:
    """What an estimator hands to the report."""

    measures: dict[str, Measure] = field(default_factory=dict)
    refused: dict[str, Error] = field(default_factory=dict)
    notes: list[tuple[str, str]] = field(default_factory=list)


NestedMean = Callable[[int, int, int], Linearised]
"""T(a, b | g) for a group g. It raises an `xs.Error` where the data do not give it."""

_PLACES = {
    term(a, b, g): (a, b, g) for a in (0, 1) for b in (0, 1) for g in (EVERYONE, 0, 1)
}


def simplified(sample: Sample, nested: NestedMean) -> NestedMean:
    """Make the means that an empty z or w equates the very same, with no rounding."""
    once = cache(nested)

    def mean(a: int, b: int, g: int) -> Linearised:
        b = b if sample.w else a
        return once(a, b, g if sample.z else b)

    return mean


def contrast(
    sample: Sample, nested: NestedMean, rounding: float, steady: bool = False
) -> Findings:
    """The measures. Row i of each influence belongs to row i of the sample.

    `rounding` is the arithmetic's error, which no interval may be narrower than.
    With `steady`, squared influences are variances already, not single squares.
    """
    terms: dict[int, Linearised | Error] = {}
    for place, (a, b, g) in _PLACES.items():
        try:
            terms[place] = (
                _overall(sample, nested, a, b) if g is None else nested(a, b, g)
            )
        except NotIdentified as refusal:
            terms[place] = refusal
    allowance = _allowance(sample)
    found = Findings()
    for key, (plus, minus) in CONTRASTS.items():
        first, second = terms[plus], terms[minus]
        if isinstance(first, Error) or isinstance(second, Error):
            found.refused[key] = first if isinstance(first, Error) else second  # type: ignore[assignment]
            continue
        squares = np.square(first.influence - second.influence)
        variance = float(sample.counts @ squares)
        # Satterthwaite: a variance that a few rows make up is itself unsure.
        spread = float((sample.counts * squares) @ squares)
        freedom = (1 if steady else 2) * variance**2 / spread if spread else np.inf
        if _PLACES[plus][0] != _PLACES[minus][0]:
            variance += allowance
        if first is not second:
            variance += rounding**2
        value = sample.unit * (first.value - second.value)
        found.measures[key] = Measure(
            value, sample.unit * variance**0.5, max(freedom, 2)
        )
    return found


def _overall(sample: Sample, nested: NestedMean, a: int, b: int) -> Linearised:
    """T(a, b): the groups' means, weighed by shares that are themselves estimates."""
    sizes = sample.sizes()
    terms = {g: nested(a, b, g) for g in range(3) if sizes[g]}
    if all(each is terms[0] for each in terms.values()):
        return terms[0]
    shares = sizes / sizes.sum()
    values = np.array([terms[g].value if g in terms else 0 for g in range(3)])
    value = float(shares @ values)
    influence = ((values - value) / sizes.sum())[sample.group]
    for g, each in terms.items():
        influence += shares[g] * each.influence
    return Linearised(value, influence)


def _allowance(sample: Sample) -> float:
    """Variance for one more event, in a group that has too few to show its own.

    Without it, no hires among twenty would pass for a rate of exactly 0.
    """
    sizes = sample.sizes()[:2]
    events = total(sample.group, sample.counts * sample.y, 3)[:2]
    few = np.minimum(events, sizes - events) < _FEW_EVENTS
    return float((few / sizes**2).sum()) if sample.binary else 0.0
