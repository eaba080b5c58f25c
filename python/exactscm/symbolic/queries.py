"""`prob` and `mean` in closed form, and what every closed form shares."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import sympy

from exactscm._core import Question
from exactscm.base.model import Model
from exactscm.errors import QueryError
from exactscm.symbolic.field import Field, in_a_field
from exactscm.symbolic.ratio import Ratio
from exactscm.symbolic.regions import Cases, Region, as_number, explore, select
from exactscm.symbolic.tracing import trace


def solve(work: Callable[[Region], list[Ratio]]) -> tuple[Field, Cases | None]:
    """The numbers that `work` gives in each region, and the field that they are in."""
    return in_a_field(lambda field: (field, explore(field, work)))


def refuse(at_own_values: Callable[[], object]) -> NoReturn:
    """For what is defined nowhere. The ordinary call says why."""
    at_own_values()
    raise QueryError("there is no closed form: it is undefined at all values")


def mean(
    model: Model,
    query: str,
    given: str | None,
    is_event: bool,
    options: Mapping[str, Any],
) -> Any:
    question = Question.mean(model.core, query, given, is_event)
    field, cases = solve(lambda region: trace(model, question, options, region).numbers)
    if cases is not None:
        return as_number(field, select(field, cases, lambda numbers: numbers[0]))
    # This raises, unless `invalid="nan"` lets impossible evidence pass.
    (Model.prob if is_event else Model.mean)(model, query, given, **options)
    return sympy.nan
