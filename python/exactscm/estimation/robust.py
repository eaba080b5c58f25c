"""The doubly robust estimator: Theorem 2 with cross-fitted nuisances."""

from typing import Any

import numpy as np

from exactscm.errors import DataError, TooLarge
from exactscm.estimation.influence import Findings, Linearised, contrast, simplified
from exactscm.estimation.nuisance.folds import split
from exactscm.estimation.nuisance.learners import Learners
from exactscm.estimation.nuisance.regressions import (
    MOST_ROWS,
    Regressions,
    log_densities,
)
from exactscm.estimation.onestep import Nuisances, nested_mean
from exactscm.estimation.positivity import MOST_RATIO, Positivity, name_of
from exactscm.estimation.rare_labels import RareLabels
from exactscm.estimation.sample import Sample
from exactscm.tabular.columns import Floats

FEWEST_ROWS = 10

_SHUFFLES = 3
_MANY_ROWS = 50_000
"""Past this many rows the choice of folds no longer shows, and one shuffle will do."""


def doubly_robust(rows: Sample, seed: int, regressor: Any, classifier: Any) -> Findings:
    sample = rows.merged()
    sizes = sample.sizes()
    if sizes[:2].min() < FEWEST_ROWS:
        small = int(sizes[:2].argmin())
        raise DataError(
            f"only {sizes[small]:.0f} rows have {name_of(sample, small)}: "
            f"cross-fitting needs at least {FEWEST_ROWS} in each group"
        )
    if sizes.sum() > MOST_ROWS:
        raise TooLarge(
            f"the weights count {sizes.sum():.3g} rows, and dr takes at most "
            f"{MOST_ROWS:.0e}: they must be frequency counts"
        )
    custom = regressor is not None or classifier is not None
    folds = split(sample, 1 if custom or sizes.sum() > _MANY_ROWS else _SHUFFLES, seed)
    defaults = Regressions(sample)
    overlap = Positivity(sample, defaults.log_density)
    rare = RareLabels(sample)
    learners = Learners(sample, folds, seed)

    def densities(with_w: bool) -> dict[int, Floats]:
        if not (sample.w if with_w else sample.z):
            return {}
        if classifier is not None:
            logits = learners.logits(classifier, with_w)
        else:
            logits = defaults.logits(folds, with_w)
        logs = log_densities(logits, sizes).items()
        return {g: np.exp(each.clip(-100, 100)) for g, each in logs}

    means = defaults.means(folds) if regressor is None else learners.means(regressor)
    fitted = Nuisances(means, densities(False), densities(True), most_weight=MOST_RATIO)

    def nested(a: int, b: int, g: int) -> Linearised:
        overlap.check(a, b, g)
        term = nested_mean(folds.sample, fitted, a, b, g)
        rare.check(a, b, g, float(folds.sample.counts @ term.influence**2) ** 0.5)
        return term

    found = contrast(folds.sample, simplified(sample, nested), 1e-7)
    found.notes += overlap.summary()
    return found
