"""Theorem 2, exactly, on the table of counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactscm.estimation.influence import Findings, Linearised, contrast, simplified
from exactscm.estimation.onestep import Means, Nuisances, Regression, nested_mean
from exactscm.estimation.positivity import NoOverlap, Positivity, name_of
from exactscm.estimation.sample import Sample
from exactscm.tabular.columns import Column, Floats, Ints, cells, summed, total

WELL_FILLED = 5
"""The count of each group in each cell from which "auto" trusts the plug-in."""


def is_well_filled(sample: Sample) -> bool:
    columns = [*sample.z, *sample.w]
    if not columns:
        return True
    if max(len(c.levels) for c in columns) * WELL_FILLED > sample.sizes()[:2].min():
        return False
    return bool(_table(sample, columns)[1][:2].min() >= WELL_FILLED)


def plugin(sample: Sample) -> Findings:
    """The estimates from a sample's `two_point_cells`."""
    z, z_counts = _table(sample, sample.z)
    zw, zw_counts = _table(sample, [*sample.z, *sample.w])

    def means(ids: Ints, counts: Floats, group: int, values: Floats) -> Regression:
        mass = sample.counts * (sample.group == group) * values
        sums = total(ids, mass, counts.shape[1])
        return Regression((sums / np.maximum(counts[group], 1))[ids])

    outcome = {a: means(zw, zw_counts, a, sample.y) for a in (0, 1)}
    outer = {
        (a, b): means(z, z_counts, b, outcome[a].values) for a in (0, 1) for b in (0, 1)
    }
    sizes = np.maximum(sample.sizes(), 1)
    fitted = Nuisances(
        Means(outcome, outer),
        {g: z_counts[g][z] / sizes[g] for g in range(3)},
        {g: zw_counts[g][zw] / sizes[g] for g in (0, 1)},
    )

    def log_density(columns: Sequence[Column], group: int) -> Floats:
        ids, counts = _table(sample, columns)
        return np.log(np.maximum(counts[group] / sizes[group], 1e-300))[ids]  # type: ignore[no-any-return]

    overlap = Positivity(sample, log_density)

    def nested(a: int, b: int, g: int) -> Linearised:
        _require(sample, sample.z, (sample.group == g) & (z_counts[b][z] == 0), z, b)
        needed = (sample.group == b) & (z_counts[g][z] > 0)
        _require(
            sample, [*sample.z, *sample.w], needed & (zw_counts[a][zw] == 0), zw, a
        )
        overlap.check(a, b, g)
        return nested_mean(sample, fitted, a, b, g)

    found = contrast(sample, simplified(sample, nested), 1e-13, steady=True)
    found.notes += overlap.summary()
    return found


def two_point_cells(sample: Sample) -> Sample:
    """Two rows for each cell of (group, z, w), with its count, mean and variance.

    A cell's variance is drawn toward the pooled one by the weight of one row, so that
    a cell of one row, or of a few that agree, does not pass for certain.
    """

    def powers(rows: slice) -> list[Floats]:
        mass = sample.counts[rows] * sample.y[rows]
        return [sample.counts[rows], mass, mass * sample.y[rows]]

    columns = [sample.group_column(), *sample.z, *sample.w]
    columns, (counts, sums, squares) = summed(columns, powers)
    means = sums / counts
    squares = np.maximum(squares - means * sums, 0)
    pooled = squares.sum() / max(counts.sum() - len(counts), 1)
    deviation = np.sqrt((squares + pooled) / counts)
    group, *twice = (c.take(np.arange(2 * len(counts)) // 2) for c in columns)
    return replace(
        sample,
        group=group.codes,
        z=twice[: len(sample.z)],
        w=twice[len(sample.z) :],
        y=np.column_stack([means - deviation, means + deviation]).ravel(),
        counts=np.repeat(counts / 2, 2),
    )


def _table(sample: Sample, columns: Sequence[Column]) -> tuple[Ints, Floats]:
    """Each row's cell, and each group's count in each cell."""
    ids, count = cells(columns, len(sample.y))
    return ids, total(3 * ids + sample.group, sample.counts, 3 * count).reshape(-1, 3).T


def _require(
    sample: Sample,
    columns: Sequence[Column],
    lacking: np.ndarray,
    ids: Ints,
    group: int,
) -> None:
    if lacking.any():
        cell = ", ".join(column.show(int(lacking.argmax())) for column in columns)
        more = len(np.unique(ids[lacking])) - 1
        raise NoOverlap(
            f"the plug-in needs a cell that is empty: "
            f"no row with {name_of(sample, group)} has {cell}"
            + (f", and {more:,} more cells are empty" if more else "")
            + '. method="dr" smooths over sparse cells, where the groups overlap'
        )
