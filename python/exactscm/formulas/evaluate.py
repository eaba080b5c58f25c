"""`m.evaluate`: in floats where those are accurate, and otherwise exactly."""

from collections.abc import Mapping
from fractions import Fraction
from math import inf, isnan
from sys import float_info
from typing import Any

from exactscm._core import Question
from exactscm.base.model import Model
from exactscm.base.options import convert, lasting
from exactscm.errors import Error, QueryError, TooLarge
from exactscm.formulas.formula import Formula
from exactscm.formulas.passes import Mean, Passes
from exactscm.values import Number

ACCURATE = 1e-9
"""The bound on the relative error at which floats are good enough."""

LAST_RESORT = 1e-6
"""The bound where fractions cannot serve. It is relative only above 1."""

IRRATIONAL = ("IrrationalProbabilities", "IrrationalValue", "IrrationalFactor")


def evaluate(
    model: Model, formula: Formula, options: Mapping[str, Any]
) -> Number | bool:
    """The value of a formula, or whether a claim holds."""
    convert(options)  # A bad option is refused even where there is no term.
    if not options.get("exact"):
        number: Number = _in_floats(model, formula, options)
    elif isinstance(number := exactly(model, formula, options), float):
        raise QueryError(
            f"exact=True needs a rational result, and this one, {number:.6g}, is "
            "irrational; leave it out"
        )
    return bool(number) if formula.is_claim else number


def exactly(model: Model, formula: Formula, options: Mapping[str, Any]) -> Number:
    """The result from terms in fractions. It is a float only where it is irrational."""
    terms = Passes(model, {**options, "exact": True}).fractions(formula.terms)
    return formula.value(model, terms)


def _in_floats(model: Model, formula: Formula, options: Mapping[str, Any]) -> float:
    from exactscm.formulas.rounded import rounded

    means = Passes(model, options).means(formula.terms)
    found = rounded(formula, means, model.parameters)
    if not found.is_within(ACCURATE):
        try:
            return _finite(exactly(model, formula, options))
        except Error as refusal:
            if refusal.kind not in IRRATIONAL and not isinstance(refusal, TooLarge):
                raise
        residues, prime = _residues(model, formula, options)
        found = rounded(formula, means, model.parameters, residues, prime)
    if found.is_within(LAST_RESORT, LAST_RESORT) and not isnan(found.value):
        return float(found.value)
    raise _refusal(model, formula, means, isnan(found.value) and found.error < inf)


def _finite(number: Number) -> float:
    if not -float_info.max <= number <= float_info.max:
        raise QueryError("the answer is too large for a float; ask with exact=True")
    return float(number)


def _residues(
    model: Model, formula: Formula, options: Mapping[str, Any]
) -> tuple[list[int], int]:
    """Each term modulo a prime, and that prime."""
    questions = (Question.mean(model.core, *t.texts, t.is_event) for t in formula.terms)
    found = [model.ask(question.residue, lasting(options)) for question in questions]
    return [residue for residue, _ in found], found[0][1] if found else 0


def _refusal(
    model: Model, formula: Formula, means: list[Mean], is_impossible: bool
) -> Error:
    """Why there is no result. The core says where it is undefined at these floats."""
    message = (
        "floats cannot give this result, as its terms cancel or nearly tie, and this "
        "model has no answer in fractions; round its irrational probabilities"
    )
    try:
        formula.value(model, [None if isnan(x) else Fraction(x) for x, _ in means])
    except Error as fault:
        if is_impossible:
            return fault
        message += f". Or it is undefined: {fault}"
    return QueryError(message)
