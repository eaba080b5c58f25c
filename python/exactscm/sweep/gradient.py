"""Derivatives by the parameters and by the tables' entries, in one reverse pass."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from exactscm._core import names_in
from exactscm.arguments import names_of
from exactscm.arrays import Floats
from exactscm.base.model import Model
from exactscm.base.options import convert, lasting
from exactscm.errors import ModelError, QueryError
from exactscm.sweep.points import check_names
from exactscm.sweep.run import Ask

NUDGE = Fraction(1, 10**11)
"""A relative change that leaves a draw's probabilities adding up to nearly 1."""


def of_mean(
    model: Model,
    expression: str,
    given: str | None,
    parameters: object,
    options: Mapping[str, Any],
) -> dict[str, float]:
    ask = Ask("mean", (expression, given, False), [(0, None)])
    return by_parameters(model, ask, parameters, options)


def chosen_parameters(model: Model, parameters: object) -> list[str]:
    """The names in `parameters=`, which by default are all the model's."""
    known = model.parameters
    names = list(known) if parameters is None else names_of("parameters", parameters)
    check_names(names, known)
    return list(dict.fromkeys(names))


def by_parameters(
    model: Model, ask: Ask, parameters: object, options: Mapping[str, Any]
) -> dict[str, float]:
    names = chosen_parameters(model, parameters)
    derivatives, _ = _differentiate(model, ask, False, options)
    _check_smooth(model, ask, names, options)
    by_name = dict(zip(model.parameters, derivatives, strict=True))
    return {name: by_name[name] + 0.0 for name in names}


def by_entries(
    model: Model, ask: Ask, options: Mapping[str, Any]
) -> dict[str, tuple[Floats, Floats]]:
    """For each table, its probabilities and the derivative by each, a row for a row.

    As in `SCM.vary`, the rest of an entry's row keeps its proportions.
    """
    partials = dict(_differentiate(model, ask, True, options)[1])
    found = {}
    for name in [*model.exogenous, *model.endogenous]:
        table = model.definition(name)
        if isinstance(table, str) or len(table[1]) == 1:
            continue
        rows = [row for _, row in table[2]]
        p = np.array(
            [[model.mean(e) if isinstance(e, str) else e for e in row] for row in rows],
            dtype=float,
        )
        partial = partials.get(name, np.zeros(p.size)).reshape(p.shape)
        weights = np.where(_of_others(p) > 0, 0.0, 1.0)
        # Where the rest of the row is all 0, it shares equally.
        above = _of_others(partial * p) + weights * _of_others(partial)
        below = _of_others(p) + weights * (p.shape[1] - 1)
        found[name] = p, partial - above / below
    return found


def _of_others(rows: Floats) -> Floats:
    """For each entry, the sum of the rest of its row. A subtraction would cancel."""
    sums = np.zeros_like(rows)
    sums[:, 1:] += rows[:, :-1].cumsum(axis=1)
    sums[:, :-1] += rows[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return sums


def _differentiate(
    model: Model, ask: Ask, entries: bool, options: Mapping[str, Any]
) -> tuple[list[float], list[tuple[str, Floats]]]:
    """It is one pass on this machine, which an executor has no part in."""
    if "executor" in options:
        convert(options)
    [contrast] = ask.contrasts or ()
    return model.ask(ask.of(model).gradient, lasting(options), contrast, entries)


def _check_smooth(
    model: Model, ask: Ask, names: Sequence[str], options: Mapping[str, Any]
) -> None:
    """Refuse parameters that move a callable's input, whose look-up looks constant."""
    read, here = _read_by(model, ask), model.parameters
    behind = model.core.parameters_behind_keys(list(read))
    if not (suspects := [name for name in names if name in behind]):
        return
    hidden, observed = (
        {variable: equations[variable] for variable in equations if variable in read}
        for equations in (model.exogenous, model.endogenous)
    )
    if not observed:
        hidden, observed = {}, hidden

    def holds(names: list[str], sign: int) -> bool:
        """Whether the look-ups, as they are, still answer a little way off."""
        moved = dict(here)
        for k, name in enumerate(names):
            value = Fraction(str(here[name]))
            # The steps are in no simple ratio, so that they do not cancel in a sum.
            step = (abs(value) or 1) / (k + Fraction(1009, 997))
            moved[name] = value + sign * NUDGE * step
        try:
            _differentiate(Model(hidden, observed, moved), ask, False, options)
        except (ModelError, QueryError):
            return False
        return True

    for name in () if holds(suspects, 1) else suspects:
        if not holds([name], 1) and not holds([name], -1):
            raise QueryError(
                f"there is no derivative by {name}: it moves the input of a callable, "
                "or the key of a look-up, which is known only at its present value. "
                f"Write that equation as a formula, or leave {name} out of parameters="
            )


def _read_by(model: Model, ask: Ask) -> set[str]:
    """The variables that a question names, and their ancestors."""
    if ask.kind == "nested":
        x, _, _, y, w = ask.arguments
        names = {x, *names_in(y), *(w or ())}
    else:
        names = {name for text in ask.arguments[:2] if text for name in names_in(text)}
    variables = names - set(model.parameters)
    return variables | model.ancestors(*variables)
