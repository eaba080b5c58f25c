"""From the numbers that stand for strata, back to the values of their variables."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from exactscm._core import quote
from exactscm.arrays import Ints
from exactscm.errors import ImpossibleEvidence, QueryError
from exactscm.fairness.cells import places_of
from exactscm.fairness.gaps import Gaps
from exactscm.fairness.subject import Subject
from exactscm.notation import holds
from exactscm.values import Value


class CodedValues(NamedTuple):
    """A variable's value in each row, as a place among its states."""

    states: Sequence[Value]
    places: Ints


def one(subject: Subject, found: Gaps, row: int) -> dict[str, Value]:
    """The values in one row: the group's, the features' and the truth's."""
    found = found.only(np.array([row]))
    known = _first(_stored(subject, found, found.context))
    given = holds(known)
    try:
        for name in found.features:
            if name not in known:
                (known[name],) = subject.distribution(quote(name), given)
    except (QueryError, ImpossibleEvidence):  # evidence cannot name an irrational value
        known = _first(every(subject, found))
    return {name: known[name] for name in _names(subject, found)}


def every(subject: Subject, found: Gaps) -> dict[str, CodedValues]:
    """The same for all rows. A feature that others fix is looked up by its parents."""
    model, columns = subject.model, _stored(subject, found, found.context)
    missing = {
        name: [parent for parent in model.parents(name) if parent != subject.x]
        for name in found.features
        if name not in columns
    }
    for name in TopologicalSorter(missing).static_order():
        if name in missing:
            coding = places_of(model.states(name))
            context = [(parent, quote(parent)) for parent in missing[name]]
            cells = subject.cells(found.group, context, quote(name), coding)
            number = np.zeros(len(found.gap), np.int64)
            for parent in map(columns.__getitem__, missing[name]):
                number = number * len(parent.states) + parent.places
            columns[name] = CodedValues(list(coding), cells.outcome_in(number))
    return {name: columns[name] for name in _names(subject, found)}


def _first(columns: dict[str, CodedValues]) -> dict[str, Value]:
    return {name: states[places[0]] for name, (states, places) in columns.items()}


def _names(subject: Subject, found: Gaps) -> list[str]:
    return [subject.x, *found.features, *found.truths]


def _stored(subject: Subject, found: Gaps, context: Ints) -> dict[str, CodedValues]:
    """The group, and the digits of the contexts."""
    columns = {subject.x: CodedValues([found.group], np.zeros_like(context))}
    free = subject.free_features if found.features else []
    for name in reversed([*free, *found.truths]):
        states = subject.model.states(name)
        context, digit = np.divmod(context, len(states))
        columns[name] = CodedValues(states, digit)
    return columns
