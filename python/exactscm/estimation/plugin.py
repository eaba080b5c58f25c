"""Theorem 2, exactly, on the table of counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactscm.estimation.influence import Findings, Term, contrast, simplified
from exactscm.estimation.onestep import Means, Nuisances, Regression, nested_mean
from exactscm.estimation.overlap import NoOverlap, Overlap, name_of
from exactscm.estimation.study import Study
from exactscm.tabular.columns import Column, Floats, Ints, cells, summed, total

WELL_FILLED = 5
"""The count of each group in each cell from which "auto" trusts the plug-in."""


def is_well_filled(study: Study) -> bool:
    columns = [*study.z, *study.w]
    if not columns:
        return True
    if max(len(c.levels) for c in columns) * WELL_FILLED > study.sizes()[:2].min():
        return False
    return bool(_table(study, columns)[1][:2].min() >= WELL_FILLED)


def plugin(study: Study) -> Findings:
    """The estimates from a study's `two_point_cells`."""
    z, z_counts = _table(study, study.z)
    zw, zw_counts = _table(study, [*study.z, *study.w])

    def means(ids: Ints, counts: Floats, group: int, values: Floats) -> Regression:
        mass = study.counts * (study.group == group) * values
        sums = total(ids, mass, counts.shape[1])
        return Regression((sums / np.maximum(counts[group], 1))[ids])

    outcome = {a: means(zw, zw_counts, a, study.y) for a in (0, 1)}
    outer = {
        (a, b): means(z, z_counts, b, outcome[a].values) for a in (0, 1) for b in (0, 1)
    }
    sizes = np.maximum(study.sizes(), 1)
    fitted = Nuisances(
        Means(outcome, outer),
        {g: z_counts[g][z] / sizes[g] for g in range(3)},
        {g: zw_counts[g][zw] / sizes[g] for g in (0, 1)},
    )

    def log_density(columns: Sequence[Column], group: int) -> Floats:
        ids, counts = _table(study, columns)
        return np.log(np.maximum(counts[group] / sizes[group], 1e-300))[ids]  # type: ignore[no-any-return]

    overlap = Overlap(study, log_density)

    def nested(a: int, b: int, g: int) -> Term:
        _require(study, study.z, (study.group == g) & (z_counts[b][z] == 0), z, b)
        needed = (study.group == b) & (z_counts[g][z] > 0)
        _require(study, [*study.z, *study.w], needed & (zw_counts[a][zw] == 0), zw, a)
        overlap.check(a, b, g)
        return nested_mean(study, fitted, a, b, g)

    found = contrast(study, simplified(study, nested), 1e-13, steady=True)
    found.notes += overlap.summary()
    return found


def two_point_cells(study: Study) -> Study:
    """Two rows for each cell of (group, z, w), with its count, mean and variance.

    A cell's variance is drawn toward the pooled one by the weight of one row, so that
    a cell of one row, or of a few that agree, does not pass for certain.
    """

    def powers(rows: slice) -> list[Floats]:
        mass = study.counts[rows] * study.y[rows]
        return [study.counts[rows], mass, mass * study.y[rows]]

    columns = [study.group_column(), *study.z, *study.w]
    columns, (counts, sums, squares) = summed(columns, powers)
    means = sums / counts
    squares = np.maximum(squares - means * sums, 0)
    pooled = squares.sum() / max(counts.sum() - len(counts), 1)
    deviation = np.sqrt((squares + pooled) / counts)
    group, *twice = (c.take(np.arange(2 * len(counts)) // 2) for c in columns)
    return replace(
        study,
        group=group.codes,
        z=twice[: len(study.z)],
        w=twice[len(study.z) :],
        y=np.column_stack([means - deviation, means + deviation]).ravel(),
        counts=np.repeat(counts / 2, 2),
    )


def _table(study: Study, columns: Sequence[Column]) -> tuple[Ints, Floats]:
    """Each row's cell, and each group's count in each cell."""
    ids, count = cells(columns, len(study.y))
    return ids, total(3 * ids + study.group, study.counts, 3 * count).reshape(-1, 3).T


def _require(
    study: Study, columns: Sequence[Column], lacking: np.ndarray, ids: Ints, group: int
) -> None:
    if lacking.any():
        cell = ", ".join(column.show(int(lacking.argmax())) for column in columns)
        more = len(np.unique(ids[lacking])) - 1
        raise NoOverlap(
            f"the plug-in needs a cell that is empty: "
            f"no row with {name_of(study, group)} has {cell}"
            + (f", and {more:,} more cells are empty" if more else "")
            + '. method="dr" smooths over sparse cells, where the groups overlap'
        )
