"""The parts of a gap in error rates (Zhang and Bareinboim, NeurIPS 2018).

It is the explanation formula among those whose truth is y, with the truth held at y in
every world, and the predictor's inputs as the mediators.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from exactscm._core import literal, quote
from exactscm.fairness.subject import Subject
from exactscm.measures import CONTRASTS, PARTS, TERMS, Group
from exactscm.notation import counterfactual, holds
from exactscm.values import Value, exact

Row = tuple[tuple[Value, ...], dict[str, Any]]


def error_parts(
    subject: Subject, x0: Value, x1: Value, group: Group, mean: bool
) -> Iterator[Row]:
    """For each truth that both groups have, and each prediction or else the mean."""
    truth = subject.known_truth()
    seen = [subject.distribution(quote(truth), holds({subject.x: g})) for g in (x0, x1)]
    if mean:
        subject.check_numeric()
    else:
        subject.check_distinct(subject.prediction)
    zero = 0 * subject.shares[x0]
    for y in subject.model.states(truth):
        if y not in seen[0] or y not in seen[1]:
            continue
        parts = _parts(subject, (x0, x1), y, group)
        values = list(dict.fromkeys(d for found in parts.values() for d in found))
        if mean:
            yield (y,), {name: _mean(changes) for name, changes in parts.items()}
            continue
        for d in sorted(values, key=lambda d: (isinstance(d, str), d)):
            yield (y, d), {name: found.get(d, zero) for name, found in parts.items()}


def _mean(changes: dict[Value, Any]) -> Any:
    """The changes add up to 0, so the values may be measured from the first."""
    origin = exact(next(iter(changes)))
    return sum((exact(d) - origin) * change for d, change in changes.items())


def _parts(
    subject: Subject, groups: tuple[Value, Value], y: Value, group: Group
) -> dict[str, dict[Value, Any]]:
    """Each part's change in the probability of each prediction."""
    x, truth, model = subject.x, subject.known_truth(), subject.model
    inputs = [
        name
        for name in model.parents(subject.prediction)
        if name in model.endogenous and name not in (x, truth)
    ]

    @cache
    def nested(a: int, b: int, g: int) -> dict[Value, Any]:
        outer, inner = ({x: literal(groups[k]), truth: literal(y)} for k in (a, b))
        if a != b:
            outer |= {name: counterfactual(name, inner) for name in inputs}
        given = holds({x: groups[g], truth: y})
        return subject.distribution(counterfactual(subject.prediction, outer), given)

    found = {}
    for name, (sign, key) in {"total": (1, "TV"), **PARTS[group]}.items():
        plus, minus = (nested(*TERMS[k]) for k in CONTRASTS[key][::sign])
        found[name] = {d: plus.get(d, 0) - minus.get(d, 0) for d in plus | minus}
    return found
