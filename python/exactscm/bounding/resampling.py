"""How a sample was drawn, and so how to draw it again."""

from typing import NamedTuple, Self

import numpy as np

from exactscm.arrays import Floats, Ints, examples, group_rows, total
from exactscm.errors import DataError
from exactscm.tabular.weighting import effective_counts


class Counts(NamedTuple):
    """Independent units, counted by cell."""

    counts: Floats
    unit: float = 1.0
    """What one unit adds to a count."""
    freedom: float = np.inf
    """The degrees of freedom that a variance has."""

    def resampled(self, rng: np.random.Generator) -> Floats:
        size = self.counts.sum()
        return rng.multinomial(int(size), self.counts / size).astype(float)


class Survey(NamedTuple):
    """Weighted rows, in clusters that were drawn independently within strata."""

    counts: Floats
    """By cell. They add up to the effective number of clusters, so a test that takes
    them for counts errs on the side of the graph."""
    unit: float
    freedom: float
    cells: Ints
    weights: Floats
    clusters: Ints
    strata: list[Ints]
    """Each stratum's clusters."""

    @classmethod
    def of(
        cls, cells: Ints, weights: Floats, clusters: Ints | None, strata: Ints | None
    ) -> Self:
        """From each row's cell, weight, cluster and stratum."""
        rows = len(cells)
        strata = np.zeros(rows, int) if strata is None else strata
        clusters = np.arange(rows) if clusters is None else clusters
        clusters, count = group_rows([strata, clusters], rows)
        sizes = np.bincount(strata[examples(clusters, count)])
        if (sizes == 1).any():
            raise DataError(
                "a stratum has only one cluster, so its variance is unknown: merge it "
                "with a like one"
            )
        size = effective_counts(total(clusters, weights, count)).sum()
        weights = weights * (size / weights.sum())
        counts = total(cells, weights, cells.max() + 1)
        unit = size / effective_counts(weights).sum()
        members = np.split(np.arange(count), np.cumsum(sizes[sizes > 0])[:-1])
        return cls(
            counts, unit, count - len(members), cells, weights, clusters, members
        )

    def resampled(self, rng: np.random.Generator) -> Floats:
        """All but one of each stratum's clusters, drawn with replacement and scaled up
        (Rao and Wu, "Resampling inference with complex survey data", 1988).
        """
        times = [
            np.bincount(rng.integers(n, size=n - 1), minlength=n) * (n / (n - 1))
            for n in map(len, self.strata)
        ]
        weights = self.weights * np.concatenate(times)[self.clusters]
        return total(self.cells, weights, len(self.counts))


Design = Counts | Survey
