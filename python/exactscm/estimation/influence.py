"""From the nested means and their influence functions to the 18 measures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from math import hypot, inf
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Floats
from exactscm.errors import DataError, Error, NotIdentified
from exactscm.estimation.intervals import Measure, skewness_range
from exactscm.estimation.sample import Sample
from exactscm.estimation.tails import is_skewed, unseen_event
from exactscm.measures import CONTRASTS, EVERYONE, term

_SHOWS_TAIL = 30
"""From this many rows or clusters in each group, few degrees of freedom mean a long
tail. With fewer, only the outcome's own skewness does."""

_MOST_BIAS = 1.0
"""In standard errors. A measure whose bias is clearly larger is refused."""

_TRIFLING_BIAS = 1e-4
"""Of the outcome's range. A bias this small, as where the columns fix the outcome
exactly, only lengthens the interval."""


class Unsupported(DataError, NotIdentified):
    """The rows at hand cannot give a measure."""


class Bias(NamedTuple):
    """An estimate of a bias, and a sentence on its cause and remedy."""

    value: float
    se: float
    cause: str


class Linearised(NamedTuple):
    """An estimate, and its influence function: its derivative by each row's weight."""

    value: float
    influence: Floats
    biases: tuple[Bias, ...] = ()
    hidden_bias: float = 0
    """The most, in size and sign, that may be left where no test would show it."""


NestedMean = Callable[[int, int, int], Linearised]
"""T(a, b | g) for a group g. It raises `NotIdentified` where the data lack it."""


@dataclass
class Findings:
    """What an estimator hands to the report."""

    measures: dict[str, Measure] = field(default_factory=dict)
    refused: dict[str, Error] = field(default_factory=dict)
    means: tuple[float, ...] = ()
    """The outcome's mean in x0 and in x1, unless one is refused."""
    notes: list[tuple[str, str]] = field(default_factory=list)


_PLACES = {
    term(a, b, g): (a, b, g) for a in (0, 1) for b in (0, 1) for g in (EVERYONE, 0, 1)
}


def combined(parts: Iterable[tuple[float, Linearised]]) -> Linearised:
    """A sum of estimates, each times a constant."""
    value, hidden, biases = 0.0, 0.0, list[Bias]()
    influence: Floats = np.zeros(())
    for times, part in parts:
        value += times * part.value
        hidden += times * part.hidden_bias
        influence = influence + times * part.influence
        biases += [
            Bias(times * b.value, abs(times) * b.se, b.cause) for b in part.biases
        ]
    return Linearised(value, influence, tuple(biases), hidden)


def simplified(sample: Sample, nested: NestedMean) -> NestedMean:
    """Make the means that an empty z or w equates the very same, with no rounding."""
    once = cache(nested)

    def mean(a: int, b: int, g: int) -> Linearised:
        b = b if sample.w else a
        return once(a, b, g if sample.z else b)

    return mean


def contrast(
    sample: Sample, nested: NestedMean, rounding: float, rows: Sample | None = None
) -> Findings:
    """The measures. Row i of each influence function belongs to row i of the sample.

    `rounding` is the arithmetic's error, which no interval may be narrower than.
    Where the sample is `plugin.two_point_cells`, `rows` are those that it stands for.
    """
    means: dict[int, Linearised | Error] = {}
    for place, (a, b, g) in _PLACES.items():
        try:
            means[place] = (
                _overall(sample, nested, a, b) if g is None else nested(a, b, g)
            )
        except NotIdentified as refusal:
            means[place] = refusal
    found = Findings()
    first, second = means[term(0, 0, 0)], means[term(1, 1, 1)]
    if not (isinstance(first, Error) or isinstance(second, Error)):
        found.means = tuple(
            sample.origin + sample.unit * m.value for m in (first, second)
        )
    errors = Uncertainty(sample, rounding, rows or sample)
    for key, (plus, minus) in CONTRASTS.items():
        first, second = means[plus], means[minus]
        if isinstance(first, Error):
            found.refused[key] = first
        elif isinstance(second, Error):
            found.refused[key] = second
        elif first is second:
            found.measures[key] = Measure(0.0, 0.0, inf)
        else:
            direction = _PLACES[plus][0] - _PLACES[minus][0]
            try:
                difference = combined([(1, first), (-1, second)])
                found.measures[key] = errors.measure(difference, direction)
            except Unsupported as refusal:
                found.refused[key] = refusal
    return found


class Uncertainty:
    """What the errors of all the estimates from one sample have in common."""

    def __init__(self, sample: Sample, rounding: float, rows: Sample) -> None:
        self._sample, self._rounding = sample, rounding
        self._by_cell = rows is not sample and not sample.survey
        first, second = (unseen_event(rows, group) for group in (0, 1))
        self._unseen = first.variance + second.variance, second.third - first.third
        self._most_freedom = _design_freedom(sample)
        fewest = min(sample.count_of(sample.respondents(group)) for group in (0, 1))
        self._may_have_tail = not sample.binary and (
            min(fewest, self._most_freedom + 1) >= _SHOWS_TAIL or is_skewed(sample)
        )

    def measure(self, estimate: Linearised, direction: int) -> Measure:
        """An estimate and its error in the outcome's units, unless it is too biased.

        `direction` is 1 if it takes outcomes of x0 from those of x1, -1 if the reverse,
        and 0 if it reads only one group's.
        """
        sample = self._sample
        parts, counts = sample.contributions(estimate.influence)
        squares = np.square(parts)
        weighted = counts * squares
        variance = float(weighted.sum()) + abs(direction) * self._unseen[0]
        third = float(weighted @ parts) + direction * self._unseen[1]
        fourth = float(weighted @ squares)
        # Satterthwaite (1946): a variance that a few rows make up is itself unsure. The
        # factor 2 is for squares of single rows, which scatter as a cell's do not.
        freedom = (1 if self._by_cell else 2) * variance**2 / fourth if fourth else inf
        se = (variance + self._rounding**2) ** 0.5
        bias = sum(each.value for each in estimate.biases)
        least_bias = abs(bias) - 2 * hypot(*(each.se for each in estimate.biases))
        if least_bias > max(_MOST_BIAS * se, _TRIFLING_BIAS):
            worst = max(estimate.biases, key=lambda each: each.value * bias)
            raise Unsupported(
                f"the estimate would be off by about {sample.unit * abs(bias):.2g}, or "
                f"{abs(bias) / se:.1f} standard errors: {worst.cause}"
            )
        freedom, skewness = max(freedom, 2), third / se**3
        shifts = sample.unit * np.array([bias, estimate.hidden_bias])
        return Measure(
            sample.unit * estimate.value,
            sample.unit * se,
            min(freedom, self._most_freedom),
            skewness_range(skewness, freedom)
            if self._may_have_tail
            else (skewness, skewness),
            (float(shifts.clip(max=0).sum()), float(shifts.clip(0).sum())),
        )


def _overall(sample: Sample, nested: NestedMean, a: int, b: int) -> Linearised:
    """T(a, b): the groups' means, weighed by shares that are themselves estimates."""
    sizes = sample.sizes
    means = {g: nested(a, b, g) for g in range(3) if sizes[g]}
    if all(each is means[0] for each in means.values()):
        return means[0]
    found = combined((float(sizes[g] / sizes.sum()), each) for g, each in means.items())
    gaps = np.array(
        [means[g].value - found.value if g in means else 0 for g in range(3)]
    )
    return found._replace(influence=found.influence + gaps[sample.group] / sizes.sum())


def _design_freedom(sample: Sample) -> float:
    """No more than the design has, nor than a group's effective clusters less one."""
    if sample.survey is None:
        return inf
    freedom, clusters = sample.survey.freedom, sample.survey.clusters
    if clusters is not None:
        for group in 0, 1:
            sizes = np.bincount(clusters, sample.weights * (sample.group == group))
            freedom = min(freedom, float(sizes.sum() ** 2 / (sizes @ sizes)) - 1)
    return max(freedom, 1)
