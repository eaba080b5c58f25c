"""The explanation formula from observational data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, get_args

import pandas as pd
from threadpoolctl import ThreadpoolController

from exactscm.arguments import checked_seed
from exactscm.errors import QueryError
from exactscm.estimation.influence import Findings
from exactscm.estimation.linear import linear
from exactscm.estimation.nuisance.learners import check_learner
from exactscm.estimation.plugin import (
    WELL_FILLED,
    is_well_filled,
    plugin,
    two_point_cells,
)
from exactscm.estimation.quantities import for_regression
from exactscm.estimation.result import Estimate
from exactscm.estimation.robust import FEWEST_ROWS, doubly_robust
from exactscm.estimation.sample import Sample, read_sample
from exactscm.measures import Roles
from exactscm.tabular.records import Missing, names_of
from exactscm.values import Value, brief, listing

if TYPE_CHECKING:
    from exactscm.estimation.bounded import BoundsReport

Method = Literal["auto", "plugin", "dr", "linear", "bounds"]

_KNOWLEDGE = {"experiments", "assume", "states", "alpha"}

_DESCRIPTIONS = {
    "plugin": "Theorem 2 on the table of counts",
    "dr": "Theorem 2, doubly robust and cross-fitted on 5 folds",
    "linear": "Theorem 3 by least squares, on the two groups' rows",
}

_thread_pools = cache(ThreadpoolController)


def estimate(
    df: pd.DataFrame,
    *,
    x: str,
    x0: Value,
    x1: Value | None = None,
    y: str,
    z: Sequence[str] = (),
    w: Sequence[str] = (),
    method: Method = "auto",
    weights: str | None = None,
    missing: Missing = "error",
    seed: int = 0,
    regressor: Any = None,
    classifier: Any = None,
    graph: str | None = None,
    **knowledge: Any,
) -> "Estimate | BoundsReport":
    """Estimate the 18 measures, with intervals, from a table of people.

    `x` is the column of the groups `x0` and `x1`; without `x1`, it is everyone else.
    `y` is an expression over one column, such as `"hired == 1"`. `z` names the
    confounders, `w` the mediators, and `weights` a column of frequency counts.
    `method="dr"` takes a scikit-learn `regressor` and `classifier` for its own models.

    `method="bounds"` takes a `graph`, which may have hidden causes, and gives each
    measure's range. It also takes the `experiments`, `assume`, `states` and `alpha` of
    `xs.bounds`.

    A measure that the data cannot give is in `.refused`, and reading it raises.
    """
    if not isinstance(method, str) or method not in get_args(Method):
        raise QueryError(
            f"method is one of {listing(get_args(Method))}, not {brief(method)}"
        )
    seed = checked_seed(seed)
    check_learner("regressor", regressor)
    check_learner("classifier", classifier)
    if regressor is not None or classifier is not None:
        if method not in ("auto", "dr"):
            raise QueryError(f'learners serve method="dr", not method="{method}"')
        method = "dr"
    roles, confounders = Roles(x, x0, x1, y), {"z": names_of("z", z)}
    for name in knowledge.keys() - _KNOWLEDGE:
        raise QueryError(f"estimate has no option {name!r}")
    if method == "bounds":
        from exactscm.estimation.bounded import BoundsReport

        knowledge |= {"weights": weights, "missing": missing}
        return BoundsReport(
            df, graph, roles, confounders["z"], names_of("w", w), knowledge
        )
    if graph is not None or knowledge:
        name = next(iter(knowledge), "graph")
        raise QueryError(f'{name} serves method="bounds", not method="{method}"')
    sample, _ = read_sample(df, roles, confounders, names_of("w", w), weights, missing)

    reason = ""
    if method == "auto":
        method, reason = _choose(sample)
    if method == "plugin":
        sample = two_point_cells(sample)
        found = plugin(sample)
        if not reason:
            _require_more_than_tv(sample, found)
    else:
        sample = replace(
            sample,
            z=list(map(for_regression, sample.z)),
            w=list(map(for_regression, sample.w)),
        )
        # These products are small. On a busy machine, BLAS's threads spend a hundred
        # times as long waiting for each other, and they change the last digits.
        with _thread_pools().limit(limits=1, user_api="blas"):
            if method == "linear":
                found = linear(sample)
            else:
                found = doubly_robust(sample, seed, regressor, classifier)
    learners = [
        type(each).__name__ for each in (regressor, classifier) if each is not None
    ]
    how = _DESCRIPTIONS[method] + (
        f", with {' and '.join(learners)}" if learners else ""
    )
    notes = [
        ("Method", f"{method} ({how}){reason}."),
        ("Assumes", _assumptions(sample, method)),
    ]
    return Estimate(sample, found, method, notes)


def _choose(sample: Sample) -> tuple[Method, str]:
    filled = f"every cell has {WELL_FILLED} rows of each group"
    if sample.sizes()[:2].min() < FEWEST_ROWS:
        return "plugin", ", since a group is too small to split into folds"
    if is_well_filled(sample):
        return "plugin", f", since {filled}"
    return "dr", f", since not {filled}"


def _require_more_than_tv(sample: Sample, found: Findings) -> None:
    """Refuse the whole call where empty cells leave neither decomposition."""
    keys = ("DE(x0,x1|x0)", "DE(x1,x0|x1)")
    if all(key in found.refused for key in keys):
        raise found.refused[keys[0]]


def _assumptions(sample: Sample, method: str) -> str:
    x = sample.roles.x
    z, w = (", ".join(column.name for column in each) for each in (sample.z, sample.w))
    claims = [
        f"The confounders ({z}) are not caused by {x}"
        if z
        else "There is no confounder",
        f"the mediators ({w}) come after {x} and before the outcome"
        if w
        else "with no mediator named, every causal path counts as direct",
        f"nothing {'else ' if z else ''}confounds {x}{', the mediators' if w else ''} "
        "and the outcome",
        "the rows are independent",
    ]
    if method == "linear":
        claims.append("every effect is linear")
    return (
        f"{'; '.join(claims)}. The data cannot confirm this causal order. "
        "The intervals cover sampling error only."
    )
