"""The derivative of a formula by each of its terms, in one reverse pass."""

from collections.abc import Callable, Mapping, Sequence
from math import exp, log, pi, sqrt
from typing import Any, NamedTuple

import numpy as np

from exactscm.formulas.formula import Step
from exactscm.formulas.operations import OPERATIONS, SIGNS
from exactscm.values import Value

IRRATIONAL_ERROR = 1e-14
"""A bound on the relative error of a function that is computed in floats."""


class Node(NamedTuple):
    """A step's result, and its derivative by each operand."""

    value: Any
    slopes: Sequence[Any] = ()
    is_fixed: bool = False
    """Whether it stays put as the possible rows change their probabilities."""
    error: float = 0.0
    """How far rounding may have moved it. Two values so close may be tied."""


class Calculus:
    """Arithmetic in one kind of number, to which `number` turns any other.

    A step's result is None where it is undefined or has no derivative.
    """

    def __init__(self, number: Callable[[Any], Any], is_exact: bool) -> None:
        self._number, self._is_exact = number, is_exact

    def gradient(
        self,
        steps: Sequence[Step],
        terms: Sequence[Node | None],
        parameters: Mapping[str, Value],
    ) -> list[Any] | None:
        """The derivative of the last step by each term."""
        nodes: list[Node | None] = []
        for step in steps:
            leaf: Any = step.leaf
            if step.name == "Term":
                nodes.append(terms[leaf])
            elif leaf is None:
                nodes.append(self._apply(step.name, [nodes[k] for k in step.operands]))
            else:
                value = parameters[leaf] if step.name == "Parameter" else leaf
                is_label = isinstance(value, str)
                nodes.append(Node(value if is_label else self._number(value), (), True))
        if nodes[-1] is None:
            return None
        by_step: list[Any] = [0] * (len(steps) - 1) + [1]
        by_term: list[Any] = [0] * len(terms)
        for k in reversed(range(len(steps))):
            if (node := nodes[k]) is None or node.is_fixed or not by_step[k]:
                continue
            if steps[k].name == "Term":
                by_term[int(steps[k].leaf or 0)] += by_step[k]
            for operand, slope in zip(steps[k].operands, node.slopes, strict=False):
                by_step[operand] += by_step[k] * slope
        return by_term

    def _apply(self, name: str, given: list[Node | None]) -> Node | None:
        zero, one = (Node(self._number(k), (), True) for k in (0, 1))
        if name in ("And", "Or"):
            second = self._apply("Truth", given[1:])
            arms = [second, zero] if name == "And" else [one, second]
            return self._apply("Choose", [given[0], *arms])
        if name in ("Truth", "Not"):
            return self._apply("Equal" if name == "Not" else "NotEqual", [*given, zero])
        if name == "Choose":
            if (holds := self._apply("Truth", given[:1])) is None:
                return None
            arm, slopes = (
                (given[1], (0, 1, 0)) if holds.value else (given[2], (0, 0, 1))
            )
            return arm and arm._replace(slopes=slopes)
        if name == "Abs":
            opposite = self._apply("Subtract", [zero, *given])
            found = self._apply("Max", [*given, opposite])
            if found is None or found.is_fixed:
                return found
            return found._replace(slopes=[found.slopes[0] - found.slopes[1]])
        if name == "Multiply" and any(own and _is_nil(own) for own in given):
            return zero  # A stratum of probability 0 adds nothing.
        operands = [own for own in given if own is not None]
        if len(operands) < len(given):
            return None
        try:
            if (found := self._operate(name, operands)) is None:
                return None
            pairs = zip(found.slopes, operands, strict=False)
            carried = sum(abs(float(by)) * own.error for by, own in pairs if own.error)
        except (ArithmeticError, ValueError, KeyError, TypeError):
            return None
        return found._replace(error=found.error + carried)

    def _operate(self, name: str, operands: list[Node]) -> Node | None:
        a, b = operands[0].value, operands[-1].value
        is_fixed = all(own.is_fixed for own in operands)
        if name in SIGNS or name in ("Min", "Max"):
            if not is_fixed and abs(a - b) <= sum(own.error for own in operands):
                return None
            if name in SIGNS:
                return Node(self._number(((a > b) - (a < b)) in SIGNS[name]), (), True)
            if (a < b) == (name == "Min"):
                return Node(a, (1, 0), operands[0].is_fixed)
            return Node(b, (0, 1), operands[1].is_fixed)
        if name == "Add":
            return Node(a + b, (1, 1), is_fixed)
        if name == "Subtract":
            return Node(a - b, (1, -1), is_fixed)
        if name == "Multiply":
            return Node(a * b, (b, a), is_fixed)
        if name == "Divide":
            return Node(a / b, (1 / b, -a / b / b), is_fixed or _is_nil(operands[0]))
        if name == "Power" and operands[1].is_fixed and b == int(b):
            power = int(b)
            slope = power * a ** (power - 1) if power not in (0, 1) else power
            return Node(a**power if power else self._number(1), (slope, 0), is_fixed)
        with np.errstate(all="raise", under="ignore"):
            rough = float(OPERATIONS[name](*(float(own.value) for own in operands)))
        value = self._irrational(rough)
        slopes = () if is_fixed else self._slopes(name, a, b, value)
        return Node(value, slopes, is_fixed, IRRATIONAL_ERROR * abs(rough))

    def _slopes(self, name: str, a: Any, b: Any, value: Any) -> tuple[Any, ...]:
        """Those of a function. Any other step, such as `round`, is a KeyError."""
        x = float(a)
        rules: dict[str, Callable[[], tuple[Any, ...]]] = {
            "Power": lambda: (b * value / a, value * self._irrational(log(x))),
            "Exp": lambda: (value,),
            "Log": lambda: (1 / a,),
            "Sqrt": lambda: (1 / (2 * value),),
            "Logistic": lambda: (value * self._irrational(OPERATIONS[name](-x)),),
            "Logit": lambda: (1 / (a * (1 - a)),),
            "NormalCdf": lambda: (self._irrational(exp(-x * x / 2) / sqrt(2 * pi)),),
        }
        return rules[name]()

    def _irrational(self, value: float) -> Any:
        """Among fractions it stays a float, and so marks all that it enters."""
        return float(value) if self._is_exact else self._number(float(value))


def _is_nil(node: Node) -> bool:
    return node.is_fixed and not node.value
