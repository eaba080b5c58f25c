"""A question's numbers in one region: the core writes a program, and this runs it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from exactscm._core import Question
from exactscm.base.model import Model
from exactscm.base.options import lasting
from exactscm.errors import ModelError, QueryError
from exactscm.symbolic.ratio import BYTES, Ratio, size, too_long
from exactscm.symbolic.regions import Region, Undefined
from exactscm.table import Table
from exactscm.values import Value

Step = tuple[str, list[int], str | None]

UNDEFINED_ROW = (
    "DivisionByZero",
    "MissingKey",
    "NoLogarithm",
    "NoLogit",
    "NotReal",
    "NegativeProbability",
    "WrongSum",
)


class Impossible(Undefined):
    """The evidence has probability 0 throughout a region."""


class Traced(NamedTuple):
    numbers: list[Ratio]
    mass: Ratio
    """It is 0 just where the evidence is impossible."""
    labels: list[Value]
    """For a joint distribution, the values of its expressions."""


class _Program:
    """The steps so far. Each is computed when it is first needed."""

    def __init__(self, model: Model, region: Region) -> None:
        self.steps: list[Step] = []
        self._names, self._region = list(model.parameters), region
        self._values: dict[int, Ratio] = {}
        self._bytes = 0

    def decide(self, steps: list[Step], comparison: str, sides: Sequence[int]) -> bool:
        self.steps += steps
        return self._region.holds(comparison, *self.values(sides))

    def values(self, places: Sequence[int]) -> list[Ratio]:
        field, values = self._region.field, self._values
        needed, pending = set(), list(places)
        while pending:
            if (place := pending.pop()) not in needed and place not in values:
                needed.add(place)
                pending += self.steps[place][1]
        for place in sorted(needed):
            name, operands, leaf = self.steps[place]
            if leaf is None:
                values[place] = field.apply(name, [values[k] for k in operands])
            elif name == "Constant":
                values[place] = field.number(leaf)
            else:
                values[place] = field.parameter(self._names[int(leaf)])
            self._bytes += size(values[place].top)
            if self._bytes > BYTES:
                raise too_long()
        return [values[place] for place in places]


def trace(
    model: Model, question: Question, options: Mapping[str, Any], region: Region
) -> Traced:
    """It raises `Undefined` where it can tell that the region holds no answer."""
    program = _Program(model, region)
    try:
        steps, numbers, divisors, faults, labels = model.ask(
            question.trace, lasting(options), program.decide
        )
    except ModelError as refusal:
        # No model has a table with an undefined row, whether or not that is read.
        equation = {**model.exogenous, **model.endogenous}.get(refusal.variable or "")
        if refusal.kind in UNDEFINED_ROW and isinstance(equation, Table):
            raise Undefined from None
        raise
    program.steps += steps
    weights = program.values([place for place, _ in faults])
    for weight, (_, variable) in zip(weights, faults, strict=True):
        # At other values the callable would be called afresh, and may be defined.
        if weight and variable in model.callables:
            raise QueryError(
                f"symbolic=True cannot see inside the callable of {variable}, whose "
                "inputs move with a parameter; write its equation as text"
            )
    masses = program.values(divisors)
    if not all(masses):
        raise Impossible
    total = sum(weights, region.field.zero)
    if total and any(map(region.is_never_zero, [*weights, total / masses[0]])):
        raise Undefined
    return Traced(program.values(numbers), masses[0], labels)
