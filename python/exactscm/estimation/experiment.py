"""Theorem 4: the measures that counterfactual randomization identifies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from exactscm.errors import DataError, NotIdentified, QueryError
from exactscm.estimation.influence import Linearised, contrast
from exactscm.estimation.plugin import two_point_cells
from exactscm.estimation.positivity import NoOverlap, name_of
from exactscm.estimation.result import Estimate
from exactscm.estimation.sample import Sample, level_of, read_sample
from exactscm.measures import Roles
from exactscm.sampling import ASSIGNED, HELD
from exactscm.tabular.columns import Column, cells, total
from exactscm.tabular.records import Missing, names_of
from exactscm.values import Value, brief, listing

_UNUSED = 4
"""The arm of a unit assigned neither x0 nor x1. The others are a + 2 × (w is held)."""


def estimate_experiment(
    df: pd.DataFrame,
    *,
    x: str,
    x0: Value,
    x1: Value | None = None,
    y: str,
    w: Sequence[str] = (),
    assigned: str = ASSIGNED,
    held: str = HELD,
    weights: str | None = None,
    missing: Missing = "error",
) -> Estimate:
    """Estimate the measures from an experiment, whatever the hidden confounders.

    Each row has the unit's natural `x`, the value `assigned` in its place, whether the
    mediators were `held` at their natural values meanwhile (0 or 1), and the outcome.
    Name those natural values as `w` if the chance of an arm depended on them.

    This gives TV, TE, ETT, SE, DE(a,b|a) and IE(a,b|b). The rest raise `NotIdentified`.
    """
    for role, name in ("assigned", assigned), ("held", held):
        if not isinstance(name, str):
            raise QueryError(f"{role} is the name of a column, not {brief(name)}")
    design = {"assigned": [assigned], "held": [held]}
    rows, natural = read_sample(
        df, Roles(x, x0, x1, y), design, names_of("w", w), weights, missing
    )
    if rows.roles.x1 is None:
        raise QueryError(
            f"an experiment assigns one value, so name x1: "
            f"one of {listing(natural.values())}"
        )
    sample = two_point_cells(replace(rows, z=[_arms(rows)]))
    arms = sample.z[0].codes
    strata, count = cells(sample.w, len(sample.y))

    @cache
    def nested(a: int, b: int, g: int) -> Linearised:
        if a != b and g != b:
            raise NotIdentified(
                "this needs a unit's w under an x that is not its own, with x set "
                "apart from it. An experiment can hold w only at its natural value"
            )
        in_group = sample.group == g
        in_arm = in_group & (arms == a + 2 * (a != b))
        group_counts = total(strata, sample.counts * in_group, count)
        arm_counts = total(strata, sample.counts * in_arm, count)
        if (lacking := in_group & (arm_counts[strata] == 0)).any():
            raise _empty_arm(sample, int(lacking.argmax()), a, a != b)
        shares, arm_counts = (
            group_counts / group_counts.sum(),
            np.maximum(arm_counts, 1),
        )
        means = total(strata, sample.counts * in_arm * sample.y, count) / arm_counts
        value = float(shares @ means)
        influence = in_group * (means[strata] - value) / group_counts.sum()
        influence += in_arm * (shares / arm_counts)[strata] * (sample.y - means[strata])
        return Linearised(value, influence)

    found = contrast(sample, nested, 1e-13, steady=True)
    known = ", ".join([x, *(column.name for column in sample.w)])
    notes = [
        ("Method", "experiment (Theorem 4, from counterfactual randomization)."),
        (
            "Assumes",
            f"Arms were assigned at random, given the natural {known}; overriding a "
            "variable changes only its effects; the rows are independent. Hidden "
            "common causes do no harm. The intervals cover sampling error only.",
        ),
    ]
    means = nested(0, 0, 0).value, nested(1, 1, 1).value
    return Estimate(replace(sample, z=[]), found, "experiment", notes, means)


def _arms(sample: Sample) -> Column:
    assigned, held = sample.z
    flags = held.values()
    if not set(flags) <= {0, 1} or (held.codes < 0).any() or (assigned.codes < 0).any():
        raise DataError(
            f"every row needs its arm: a value in {assigned.name!r}, and 0 or 1 in "
            f"{held.name!r}, which holds {listing(flags)}"
        )
    values = assigned.values()
    arm_of = np.full(len(values), _UNUSED)
    for a, group in enumerate((sample.roles.x0, sample.roles.x1)):
        arm_of[level_of(assigned, values, f"x{a}", group)] = a
    arms = arm_of[assigned.codes]
    # A unit assigned its natural x has its natural w, held or not.
    apart = (
        (np.array(flags)[held.codes] == 1) & (arms != sample.group) & (arms != _UNUSED)
    )
    return Column("arm", np.arange(_UNUSED + 1), arms + 2 * apart)


def _empty_arm(sample: Sample, row: int, a: int, held: bool) -> NoOverlap:
    who = [name_of(sample, int(sample.group[row])), *(c.show(row) for c in sample.w)]
    arm = "with the mediators held" if held else "alone"
    advice = (
        ". Leave out w if the chance of an arm did not depend on it" if sample.w else ""
    )
    return NoOverlap(
        f"no unit with {', '.join(who)} was assigned {name_of(sample, a)} {arm}{advice}"
    )
