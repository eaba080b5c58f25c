"""Cross-fitting: the folds, and the rows as each fit sees them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactscm.estimation.study import Study
from exactscm.tabular.columns import Ints

FOLDS = 5


class Folds(NamedTuple):
    """A study whose rows are split among the fits that hold them out.

    A row with a count is split as that many single rows would be. With several
    shuffles each row is held out once in each, and counts as a share of itself.
    """

    study: Study
    rows: Ints
    """The place of each row in the study before the split."""
    fit: Ints
    shuffles: int

    @property
    def fits(self) -> int:
        return FOLDS * self.shuffles


def split(study: Study, shuffles: int, seed: int) -> Folds:
    random = np.random.default_rng(seed)
    held = np.zeros((len(study.y), shuffles, FOLDS))
    singles = np.flatnonzero(study.counts == 1)
    several = np.flatnonzero(study.counts > 1)
    counts = study.counts[several].astype(np.int64)
    for shuffle in range(shuffles):
        # Dealt in turn within each group, so that every fold has its share of each.
        dealt = random.permutation(singles)
        dealt = dealt[np.argsort(study.group[dealt], kind="stable")]
        held[dealt, shuffle, np.arange(len(dealt)) % FOLDS] = 1
        held[several, shuffle] = random.multinomial(counts, [1 / FOLDS] * FOLDS)
    rows, fit = np.nonzero(held.reshape(len(held), -1))
    shares = held[held > 0] / shuffles
    pieces = replace(study, group=study.group[rows], y=study.y[rows], counts=shares)
    return Folds(pieces, rows, fit, shuffles)
