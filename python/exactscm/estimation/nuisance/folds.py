"""Cross-fitting: each row is predicted by a fit that did not see it.

See Chernozhukov and others (2018), "Double/debiased machine learning".
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactscm.estimation.sample import Sample
from exactscm.tabular.columns import Ints

FOLDS = 5


class Folds(NamedTuple):
    """A sample whose rows are split among the fits that hold them out.

    A row with a count is split as that many single rows would be. With several
    shuffles each row is held out once in each, and counts as a share of itself.
    """

    sample: Sample
    rows: Ints
    """The place of each row in the sample before the split."""
    fit: Ints
    shuffles: int

    @property
    def fits(self) -> int:
        return FOLDS * self.shuffles


def split(sample: Sample, shuffles: int, seed: int) -> Folds:
    random = np.random.default_rng(seed)
    held = np.zeros((len(sample.y), shuffles, FOLDS))
    singles = np.flatnonzero(sample.counts == 1)
    several = np.flatnonzero(sample.counts > 1)
    counts = sample.counts[several].astype(np.int64)
    for shuffle in range(shuffles):
        # Dealt in turn within each group, so that every fold has its share of each.
        dealt = random.permutation(singles)
        dealt = dealt[np.argsort(sample.group[dealt], kind="stable")]
        held[dealt, shuffle, np.arange(len(dealt)) % FOLDS] = 1
        held[several, shuffle] = random.multinomial(counts, [1 / FOLDS] * FOLDS)
    rows, fit = np.nonzero(held.reshape(len(held), -1))
    shares = held[held > 0] / shuffles
    pieces = replace(sample, group=sample.group[rows], y=sample.y[rows], counts=shares)
    return Folds(pieces, rows, fit, shuffles)
