"""`m.evaluate` with `over=`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from exactscm._core import quote
from exactscm.arrays import Floats
from exactscm.base.model import Model
from exactscm.base.options import convert, lasting
from exactscm.errors import ImpossibleEvidence, QueryError, TooLarge
from exactscm.formulas.evaluate import ACCURATE, evaluate
from exactscm.formulas.formula import Formula
from exactscm.formulas.passes import Passes
from exactscm.formulas.rounded import rounded
from exactscm.sweep.array import SweepArray
from exactscm.sweep.points import Points, check_room, read_points
from exactscm.sweep.run import MAX_REBUILDS, naming
from exactscm.values import Value

ABSOLUTE = 1e-10
"""A bound on the error that will do at any size, so that a curve may cross 0."""

NUMBERS = 1 << 23
"""The results of steps that are held at once."""


def evaluate_over(
    model: Model, text: str, over: object, options: Mapping[str, Any]
) -> SweepArray:
    """The result at each point, which is NaN where it needs impossible evidence."""
    convert(options)
    if options.get("exact"):
        raise QueryError(
            "a sweep is in floats; for fractions, ask at each point with at()"
        )
    points = read_points(over, model.parameters)
    check_room(points.size, 2, options.get("memory"))
    formula = Formula(model, text)
    if formula.summed:
        formula = Formula(model, text, _states(model, formula, points, options))
    values, is_sound = np.empty(points.size), np.empty(points.size, bool)
    for places, block in points.blocks(max(NUMBERS // len(formula.steps), 256)):
        means = Passes(model, options, block).means(formula.terms)
        read = {step.leaf for step in formula.steps if step.name == "Parameter"}
        swept = {name: block.flat(name) for name in block.columns if name in read}
        found = rounded(formula, means, {**model.parameters, **swept})
        values[places], is_sound[places] = (
            found.value,
            found.is_within(ACCURATE, ABSOLUTE),
        )
    _mend(values, np.flatnonzero(~is_sound), model, formula, points, lasting(options))
    return SweepArray.of(values, points, title=" ".join(text.split()))


def _states(
    model: Model, formula: Formula, points: Points, options: Mapping[str, Any]
) -> dict[str, list[Value]]:
    """The states that each summed variable has at any point."""
    with naming(point := points.at(0)):
        first = model.changed(parameters=point)
    passes, found = Passes(model, options, points), {}
    for name in formula.summed:
        cells = passes.joint([quote(name)], None)
        met = (value for (value,), mass in cells.items() if mass.any())
        found[name] = list(dict.fromkeys([*first.states(name), *met]))
    return found


def _mend(
    values: Floats,
    places: "np.ndarray[Any, Any]",
    model: Model,
    formula: Formula,
    points: Points,
    options: Mapping[str, Any],
) -> None:
    """Answer one by one the points at which floats cancel or tie."""
    if len(places) > MAX_REBUILDS:
        raise TooLarge(
            f"floats cancel or tie at {len(places):,} points, which need fractions, "
            f"and the limit is {MAX_REBUILDS:,}; sweep fewer, or the difference of two "
            "sides"
        )
    for place in places.tolist():
        with naming(point := points.at(place)):
            try:
                values[place] = evaluate(
                    model.changed(parameters=point), formula, options
                )
            except ImpossibleEvidence:
                values[place] = np.nan
