"""Each criterion's gap in every stratum: a joint distribution or two, grouped."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactscm._core import literal, quote
from exactscm.arrays import Ints, Numbers, distinct, total
from exactscm.errors import QueryError
from exactscm.fairness.cells import Cells, Context, Scale
from exactscm.fairness.subject import Subject
from exactscm.values import Value


class Gaps(NamedTuple):
    """One group against another, with an entry for each context where both occur."""

    group: Value
    other: Value
    features: Sequence[str]
    truths: Sequence[str]
    """The truth, where the gap is given it."""
    context: Ints
    """The states of the free features and of the truth, as digits of one number."""
    probability: Numbers
    """Of the group and the context together."""
    gap: Numbers
    means: tuple[Numbers, Numbers] | None = None
    """For a gap in means: the group's own, and the other."""
    unmatched: Any = 0
    """The probability of the group's contexts that the other side lacks."""

    def only(self, rows: Ints) -> "Gaps":
        return self._replace(
            context=self.context[rows],
            probability=self.probability[rows],
            gap=self.gap[rows],
            means=self.means and (self.means[0][rows], self.means[1][rows]),
        )


Measure = Callable[[Subject, Value, Value], Gaps]

_EVENT: dict[Value, int] = {0: 0, 1: 1}
_MOST_CELLS = 1 << 28
_MOST_FOR_MEANS = 1 << 23
"""Cells in a joint of a black box's inputs. Past it, proxies give means sooner."""


def between_groups(
    subject: Subject, a: Value, b: Value, *, by_truth: bool, mean: bool
) -> Gaps:
    """D in one group against D in another."""
    truths = [subject.known_truth()] if by_truth else []
    context = [(name, quote(name)) for name in truths]
    if box := subject.black_box:
        first, second = (box.law(g, context, _MOST_FOR_MEANS) for g in (a, b))
        if first and second:
            return _compare(
                subject, a, b, [], truths, first, second, box.scale if mean else None
            )
    own, other = (
        subject.cells(g, context, quote(subject.prediction), subject.predictions)
        for g in (a, b)
    )
    scale = subject.scale() if mean else None
    return _compare(subject, a, b, [], truths, own, other, scale)


def between_worlds(
    subject: Subject, a: Value, b: Value, *, by_truth: bool, paths: bool, mean: bool
) -> Gaps:
    """D within a group's strata against what D would have been there."""
    truths = [subject.known_truth()] if by_truth else []
    if by_truth and subject.truth in subject.features:
        raise QueryError(f"this is given {subject.truth}, which is also a feature")
    if mean:
        subject.check_numeric()
    own, other = (_context(subject, truths, group) for group in (None, b))
    scale = None
    # A joint grows with the score's values, so trade a score for an event if possible.
    if subject.is_wide and mean:
        *sides, scale = _proxies(subject, a, b, paths, own, other)
    elif subject.is_wide and subject.is_decided(subject.prediction):
        changes = _changes(subject, a, b, paths, other, Fraction(0))
        sides = [subject.cells(a, own, "0", _EVENT), changes]
    else:
        changed, coding = _changed(subject, a, b, paths), subject.predictions
        sides = [
            subject.cells(a, own, quote(subject.prediction), coding),
            subject.cells(a, other, changed, coding),
        ]
        scale = subject.scale() if mean else None
    return _compare(subject, a, b, subject.features, truths, sides[0], sides[1], scale)


def chance_of_change(
    subject: Subject, a: Value, b: Value, *, epsilon: Fraction, paths: bool
) -> Gaps:
    """P(|D(X=other) - D| > epsilon) within a group's strata."""
    if epsilon and not subject.is_numeric:
        raise QueryError(f"{subject.prediction} takes strings, so epsilon must be 0")
    cells = _changes(subject, a, b, paths, _context(subject, [], None), epsilon)
    strata, place = distinct(cells.context)
    mass = total(place, cells.mass, len(strata))
    chance = total(place, cells.mass * cells.outcome, len(strata)) / mass
    return Gaps(a, b, subject.features, [], strata, mass * subject.shares[a], chance)


def _context(subject: Subject, truths: Sequence[str], group: Value | None) -> Context:
    """The factual features, and the truth as it is or had all been of a group."""
    features = [(name, quote(name)) for name in subject.free_features]
    return features + [(name, subject.had(name, group)) for name in truths]


def _changes(
    subject: Subject,
    a: Value,
    b: Value,
    paths: bool,
    context: Context,
    epsilon: Fraction,
) -> Cells:
    """The joint of a context and whether D would change by over epsilon."""
    changed, factual = _changed(subject, a, b, paths), quote(subject.prediction)
    event = f"{changed} != {factual}"
    if epsilon:
        event = f"abs({changed} - {factual}) > {literal(epsilon)}"
    if box := subject.black_box:
        inputs = _changed_inputs(subject, a, b, paths)
        if not epsilon and (simpler := box.differs(inputs)):
            event = simpler
        else:
            most = min(subject.width, _MOST_CELLS)
            if cells := box.cells(a, context, inputs, box.exceeds(epsilon), most):
                return cells
    elif not epsilon and not subject.is_wide and subject.is_decided(subject.prediction):
        # Each stratum has one D, so the joints of the other keys serve again.
        subject.check_distinct(subject.prediction)
        own, other = (
            subject.cells(a, context, text, subject.predictions)
            for text in (factual, changed)
        )
        differs = other.outcome != own.outcome_in(other.context)
        return other._replace(outcome=differs.astype(int))
    return subject.cells(a, context, event, _EVENT)


def _proxies(
    subject: Subject, a: Value, b: Value, paths: bool, own: Context, other: Context
) -> tuple[Cells, Cells, Scale]:
    """In each world, the joint of a context and a Bernoulli proxy for the score."""
    if box := subject.black_box:
        inputs, (chance, scale) = _changed_inputs(subject, a, b, paths), box.proxy()
        second = box.cells(a, other, inputs, chance, _MOST_FOR_MEANS)
        if second and (first := box.cells(a, own, {}, chance, _MOST_CELLS)):
            return first, second, scale
    source, terms, scale = subject.proxies(a, _changed(subject, a, b, paths))
    first = source.cells(a, own, terms[0], _EVENT)
    return first, source.cells(a, other, terms[1], _EVENT), scale


def _changed_inputs(
    subject: Subject, a: Value, b: Value, paths: bool
) -> dict[str, str]:
    """The terms that the changed prediction reads in place of its inputs."""
    if paths and subject.paths is not None:
        return subject.paths.inputs(on=b, off=a)
    return {
        name: literal(b) if name == subject.x else subject.had(name, b)
        for name in subject.model.parents(subject.prediction)
    }


def _changed(subject: Subject, a: Value, b: Value, paths: bool) -> str:
    if paths and subject.paths is not None:
        return subject.paths.term(on=b, off=a)
    return subject.had(subject.prediction, b)


def _compare(
    subject: Subject,
    a: Value,
    b: Value,
    features: Sequence[str],
    truths: Sequence[str],
    own: Cells,
    other: Cells,
    scale: Scale | None,
) -> Gaps:
    """Half the summed differences in P(D = d | context), or the difference in means."""
    contexts, place = distinct(np.r_[own.context, other.context])
    size, places = len(contexts), np.split(place, [len(own.context)])
    sides = list(zip(places, (own, other), strict=True))
    totals = [total(at, cells.mass, size) for at, cells in sides]
    chances = [
        cells.mass / whole[at] for (at, cells), whole in zip(sides, totals, strict=True)
    ]
    width = 1 + int(max(own.outcome.max(), other.outcome.max(initial=0)))
    pairs, pair = distinct(place * width + np.r_[own.outcome, other.outcome])
    change = total(pair, np.r_[-chances[0], chances[1]], len(pairs))
    means = None
    if scale is None:
        subject.check_distinct(subject.prediction)
        gap = total(pairs // width, abs(change), size) / 2
    else:
        origin, scores = scale
        gap = abs(total(pairs // width, change * scores[pairs % width], size))
        first, second = (
            origin + total(at, chance * scores[cells.outcome], size)
            for (at, cells), chance in zip(sides, chances, strict=True)
        )
        means = first, second
    probability = totals[0] * subject.shares[a]
    unmatched = probability[totals[1] == 0].sum()
    found = Gaps(a, b, features, truths, contexts, probability, gap, means, unmatched)
    return found.only(np.flatnonzero((totals[0] > 0) & (totals[1] > 0)))
