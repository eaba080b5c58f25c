"""`xs.explain`: the causal explanation formula of Zhang and Bareinboim (2018)."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, Unpack, overload

from exactscm.arguments import names_of
from exactscm.base.options import Options, check_symbolic
from exactscm.errors import QueryError, within_memory
from exactscm.explanation.result import Explanation
from exactscm.explanation.roles import resolve_roles
from exactscm.measures import KEYS
from exactscm.scm import SCM
from exactscm.values import Value, brief, suggestion

if TYPE_CHECKING:
    from exactscm.explanation.closed_form import SymbolicExplanation
    from exactscm.explanation.swept import SweptExplanation
    from exactscm.sweep.points import Over


@overload
def explain(
    model: SCM,
    x: str | None = None,
    x0: Value | None = None,
    x1: Value | None = None,
    y: str | None = None,
    w: Iterable[str] | None = None,
    *,
    over: None = None,
    symbolic: Literal[False] = False,
    measures: Iterable[str] | None = None,
    **options: Unpack[Options],
) -> "Explanation": ...
@overload
def explain(
    model: SCM,
    x: str | None = None,
    x0: Value | None = None,
    x1: Value | None = None,
    y: str | None = None,
    w: Iterable[str] | None = None,
    *,
    over: "Over",
    measures: Iterable[str] | None = None,
    **options: Unpack[Options],
) -> "SweptExplanation": ...
@overload
def explain(
    model: SCM,
    x: str | None = None,
    x0: Value | None = None,
    x1: Value | None = None,
    y: str | None = None,
    w: Iterable[str] | None = None,
    *,
    symbolic: Literal[True],
    measures: Iterable[str] | None = None,
    **options: Unpack[Options],
) -> "SymbolicExplanation": ...
def explain(
    model: SCM,
    x: str | None = None,
    x0: Value | None = None,
    x1: Value | None = None,
    y: str | None = None,
    w: Iterable[str] | None = None,
    *,
    over: "Over | None" = None,
    symbolic: bool = False,
    measures: Iterable[str] | None = None,
    **options: Unpack[Options],
) -> "Explanation | SweptExplanation | SymbolicExplanation":
    """Split the disparity in `y` between two groups into its causal parts.

    `x0` and `x1` are values of the variable `x`. `y` is an expression over one
    variable: `"Y == 1"` compares probabilities, and `"Y"` expectations. "Indirect"
    means through `w`, by default every variable on a directed path from x to y.
    What is left out is taken from the model's roles.

    `over` sweeps parameters, and `measures` keeps only some of the keys. With
    `symbolic`, each measure is a sympy expression in the parameters.
    """
    roles = resolve_roles(model, x, x0, x1, y, w)
    keys = KEYS if measures is None else _chosen(measures)
    if symbolic is not False:
        from exactscm.explanation.closed_form import SymbolicExplanation

        check_symbolic(symbolic, over, options)
        return within_memory(SymbolicExplanation)(model, roles, keys, options)
    if over is not None:
        from exactscm.explanation.swept import SweptExplanation

        return SweptExplanation(model, roles, keys, over, options)
    return Explanation(model, roles, keys, options)


def _chosen(measures: object) -> tuple[str, ...]:
    wanted = 'a list such as ["TV"]'
    if not (keys := names_of("measures", measures, wanted)):
        raise QueryError(f"measures must be {wanted}, not {brief(measures)}")
    for key in keys:
        if key not in KEYS:
            raise QueryError(f"there is no measure {key!r}: {suggestion(key, KEYS)}")
    return tuple(dict.fromkeys(keys))
