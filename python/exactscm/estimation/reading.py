"""From a user's frame and roles to a sample."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Ints
from exactscm.errors import DataError, QueryError
from exactscm.estimation.sample import OTHERS, Sample, Subgroup
from exactscm.estimation.survey import Survey
from exactscm.measures import Roles
from exactscm.tabular.columns import MISSING, Column
from exactscm.tabular.frames import matching
from exactscm.tabular.outcome import evaluate, is_bare, outcome_column
from exactscm.tabular.records import Records, read_records
from exactscm.tabular.weighting import (
    check_weighting,
    effective_counts,
    require_table_of_counts,
)
from exactscm.values import brief, listing

_LARGEST_OUTCOME = 1e150


class Sampling(NamedTuple):
    """The user's arguments on how the rows were drawn."""

    weights: str | None
    weighting: str | None
    cluster: str | None
    strata: str | None

    def describe(self, survey: Survey | None) -> list[tuple[str, str]]:
        """The report's note on them."""
        parts = []
        if self.weights is not None:
            kind = "sampling weights" if self.weighting == "sampling" else "counts"
            parts.append(f"{self.weights} holds {kind}")
        if survey and self.cluster is not None:
            parts.append(f"{survey.sizes.sum():,.0f} clusters by {self.cluster}")
        if survey and self.strata is not None:
            parts.append(f"{len(survey.sizes):,} strata by {self.strata}")
        if survey:
            parts.append("the standard errors are linearised for this design")
        return [("Design", "; ".join(parts) + ".")] if parts else []


def read_sample(
    df: object,
    roles: Roles,
    z: Mapping[str, Sequence[str]],
    w: Sequence[str],
    sampling: Sampling,
    missing: object,
) -> tuple[Sample, Records]:
    """The sample, and the record of its reading. `z` lists its columns by argument."""
    check_weighting(sampling.weighting, sampling.weights)
    design = {"cluster": sampling.cluster, "strata": sampling.strata}
    design = {role: name for role, name in design.items() if name is not None}
    for role, given in {"x": roles.x, **design}.items():
        if not isinstance(given, str):
            raise QueryError(f"{role} is the name of a column, not {brief(given)}")
    outcome = outcome_column(roles.y)
    named: dict[str, Sequence[str]] = {"x": [roles.x], "y": [outcome], **z, "w": w}
    read_as = {}  # A column may be a confounder, and the clusters too.
    for role, given in design.items():
        used = [name for names in named.values() for name in names]
        alike = matching(used, str(given))
        read_as[role] = alike[0] if alike else str(given)
        named[role] = [] if alike else [str(given)]

    spared = {outcome: "kept without an outcome"}
    if not (isinstance(missing, str) and missing == "drop"):
        spared = {roles.x: "kept, in neither group"}
    is_weighted = sampling.weighting == "sampling"
    records = read_records(
        df,
        named,
        sampling.weights,
        missing,
        outcome=outcome,
        complete=[outcome, *read_as.values()],
        spared=spared,
        raw=outcome if is_bare(roles.y, outcome) else None,
        whole=sampling.weighting == "counts",
        merge=not is_weighted,
    )
    columns, counts = records.columns, records.counts
    if sampling.weights is not None and sampling.weighting is None:
        require_table_of_counts(records, sampling.weights)
        if (counts % 1).any():
            raise DataError(
                f"the weights {sampling.weights!r} are not whole numbers, so they are "
                'no counts. If they are a survey\'s, say weighting="sampling"'
            )
    weights = counts
    if is_weighted:
        counts, weights = np.ones(len(counts)), effective_counts(counts)
    survey = None
    if is_weighted or design:
        by_role = {role: columns[name] for role, name in read_as.items()}
        survey = Survey.of(by_role.get("cluster"), by_role.get("strata"), counts)

    roles, group = _groups(columns[roles.x], roles)
    y = evaluate(roles.y, columns[outcome])
    observed = None
    if outcome in records.gaps:
        observed = columns[outcome].codes != MISSING
        y[~observed] = np.nanmin(y)
    low, high = float(y.min()), float(y.max())
    if max(-low, high) > _LARGEST_OUTCOME:
        raise DataError(
            f"y = {brief(roles.y)} goes past ±{_LARGEST_OUTCOME:g}: rescale it"
        )
    y -= low
    y /= high - low
    sample = Sample(
        roles,
        group,
        y,
        observed,
        counts,
        weights,
        [columns[name] for names in z.values() for name in names],
        [columns[name] for name in w],
        survey,
        origin=low,
        unit=high - low,
        binary=all(((part == 0) | (part == 1)).all() for part in (y[:99], y)),
    )
    check_groups(sample)
    return sample, records


def check_groups(sample: Sample) -> None:
    """Refuse a group without outcomes, or with all of them in one cluster."""
    clusters = sample.survey.clusters if sample.survey else None
    if sample.observed is None and clusters is None:
        return
    for group in 0, 1:
        rows, name = (
            sample.rows_of(sample.respondents(group)),
            sample.name_of(Subgroup(group)),
        )
        if not rows.any():
            raise DataError(f"no row with {name} has an outcome")
        if clusters is not None and np.ptp(clusters[rows]) == 0:
            raise DataError(
                f"the rows with {name} lie in one cluster, "
                "which shows nothing of their variance"
            )


def _groups(x: Column, roles: Roles) -> tuple[Roles, Ints]:
    """The roles as the data spell them, and each row's group."""
    values = x.values()
    first = level_of(x, "x0", roles.x0)
    group_of = np.full(len(values) + 1, 1 if roles.x1 is None else OTHERS, np.int8)
    group_of[first], group_of[MISSING] = 0, OTHERS
    if roles.x1 is not None:
        second = level_of(x, "x1", roles.x1)
        if second == first:
            raise QueryError(f"x0 and x1 are both {brief(roles.x0)}: name two groups")
        group_of[second] = 1
        roles = roles._replace(x1=values[second])
    elif len(values) == 1:
        raise DataError(
            f"{x.name!r} holds only {listing(values)}: there is no one to compare with"
        )
    elif len(values) == 2:
        roles = roles._replace(x1=values[1 - first])
    return roles._replace(x0=values[first]), group_of[x.codes]


def level_of(column: Column, role: str, given: object) -> int:
    """The code of the group that a user names."""
    code = column.code_of(given)
    if code is None:
        raise DataError(
            f"no row has {role} = {brief(given)} in the column {column.name!r}; "
            f"its groups are {listing(column.values(), 60)}"
        )
    return code
