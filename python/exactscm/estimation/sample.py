"""What the estimators work on: rows, each with a group, an outcome and a count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from exactscm.errors import DataError, QueryError
from exactscm.measures import Roles
from exactscm.tabular.columns import (
    MISSING,
    Column,
    Floats,
    Ints,
    cells,
    examples,
    total,
)
from exactscm.tabular.outcome import evaluate, is_bare, outcome_column
from exactscm.tabular.records import read_records
from exactscm.values import Value, brief, listing

OTHERS = 2
"""The group of the rows that are neither x0 (group 0) nor x1 (group 1)."""

_LARGEST_OUTCOME = 1e150


@dataclass(frozen=True)
class Sample:
    """`y` is the outcome less `origin`, in steps of `unit`: it runs from 0 to 1."""

    roles: Roles
    group: Ints
    y: Floats
    counts: Floats
    z: list[Column]
    w: list[Column]
    origin: float
    unit: float
    binary: bool
    dropped: int

    def sizes(self) -> Floats:
        """The counts of the three groups."""
        return total(self.group, self.counts, 3)

    def group_column(self) -> Column:
        return Column(self.roles.x, np.arange(3), self.group)

    def take(self, rows: Any) -> Self:
        return replace(
            self,
            group=self.group[rows],
            y=self.y[rows],
            counts=self.counts[rows],
            z=[column.take(rows) for column in self.z],
            w=[column.take(rows) for column in self.w],
        )

    def merged(self) -> Self:
        """The distinct rows, sorted by group, z, w and y.

        What follows then depends neither on the order of the rows, nor on whether
        equal rows came one by one or with a count.
        """
        y = Column("y", *np.unique(self.y, return_inverse=True))
        ids, count = cells([self.group_column(), *self.z, *self.w, y], len(self.y))
        return replace(
            self.take(examples(ids, count)), counts=total(ids, self.counts, count)
        )


def read_sample(
    df: object,
    roles: Roles,
    z: Mapping[str, Sequence[str]],
    w: Sequence[str],
    weights: object,
    missing: object,
) -> tuple[Sample, Column]:
    """The sample, and the column x. `z` lists its columns by argument."""
    if not isinstance(roles.x, str):
        raise QueryError(f"x is the name of a column, not {brief(roles.x)}")
    name = outcome_column(roles.y)
    records = read_records(
        df,
        {"x": [roles.x], "y": [name], **z, "w": w},
        weights,
        missing,
        outcome=name,
        complete=[name],
        raw=name if is_bare(roles.y, name) else None,
    )
    x = records.columns[roles.x]
    roles, group = _groups(x, roles)
    y = evaluate(roles.y, records.columns[name])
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
        records.counts,
        [records.columns[name] for names in z.values() for name in names],
        [records.columns[name] for name in w],
        low,
        high - low,
        bool(((y == 0) | (y == 1)).all()),
        records.dropped,
    )
    return sample, x


def _groups(x: Column, roles: Roles) -> tuple[Roles, Ints]:
    """The roles as the data spell them, and each row's group."""
    values = x.values()
    first = level_of(x, values, "x0", roles.x0)
    group_of = np.full(len(values) + 1, 1 if roles.x1 is None else OTHERS, np.int8)
    group_of[first] = 0
    x1 = None
    if roles.x1 is not None:
        second = level_of(x, values, "x1", roles.x1)
        if second == first:
            raise QueryError(f"x0 and x1 are both {brief(roles.x0)}: name two groups")
        group_of[second], x1 = 1, values[second]
    elif not (x.codes == MISSING).any():
        if len(values) == 1:
            raise DataError(
                f"every row has {x.show(0)}: there is no one to compare with"
            )
        x1 = values[1 - first] if len(values) == 2 else None
    return roles._replace(x0=values[first], x1=x1), group_of[x.codes]


def level_of(column: Column, values: list[Value], role: str, given: object) -> int:
    """The code of a group, among the column's `values`."""
    if (code := column.code_of(given)) is None:
        raise DataError(
            f"no row has {role} = {brief(given)} in the column {column.name!r}; "
            f"its groups are {listing(values, 60)}"
        )
    return code
