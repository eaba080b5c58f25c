"""The degree of an equation, once its denominators are cleared.

A probability is linear in the distribution of each hidden cause. So an equation of
degree d is a mean over d independent draws of each cause, and if it holds wherever the
causes have d states, then by polarisation it holds however many they have.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from exactscm.formulas.formula import Formula, Step

MOST = 1 << 16
"""Past this, an equation counts as no polynomial."""


class _Ratio(NamedTuple):
    """A ratio of polynomials in probabilities."""

    above: int
    """The degree of the numerator."""
    below: Counter[Hashable]
    """The degree that each distinct factor gives the denominator."""


def degrees(formula: Formula) -> list[int | None]:
    """For each step, the degree of its numerator. None if it is no such ratio.

    An `==` has that of the difference of its sides.
    """

    def apply(step: Step, operands: list[_Ratio | None]) -> _Ratio | None:
        if step.name == "Term":
            term = formula.terms[int(step.leaf or 0)]
            given = term.texts[1]
            # A fresh draw from a variable's distribution is not linear in it.
            return None if term.draws else _Ratio(1, Counter([given] if given else []))
        if step.name == "Constant":
            return _Ratio(0, Counter())
        if len(operands) != 2 or any(
            formula.steps[k].name == "Equal" for k in step.operands
        ):
            return None
        a, b = operands
        if a is None or b is None:
            return None
        found = _combined(step, a, b, formula.steps[step.operands[1]].leaf)
        return found if found and found.above + found.below.total() <= MOST else None

    return [ratio and ratio.above for ratio in formula.fold(apply)]


def _combined(step: Step, a: _Ratio, b: _Ratio, constant: object) -> _Ratio | None:
    common = a.below | b.below
    left, right = (x.above + common.total() - x.below.total() for x in (a, b))
    if step.name in ("Add", "Subtract", "Equal"):
        return _Ratio(max(left, right), common)
    if step.name == "Multiply":
        return _Ratio(a.above + b.above, a.below + b.below)
    if step.name == "Divide":
        below = (a.below - b.below) + Counter({step.operands[1]: b.above})
        return _Ratio(a.above + (b.below - a.below).total(), below)
    if (
        step.name == "Power"
        and not b.above
        and isinstance(constant, int)
        and constant >= 0
    ):
        below = Counter({factor: d * constant for factor, d in a.below.items()})
        return _Ratio(a.above * constant, below)
    return None
