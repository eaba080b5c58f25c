"""The doubly robust estimator: Theorem 2 with cross-fitted nuisances."""

from typing import Any

import numpy as np

from exactscm.errors import DataError, TooLarge
from exactscm.estimation.folds import split
from exactscm.estimation.influence import Findings, Term, contrast, simplified
from exactscm.estimation.learners import Learners
from exactscm.estimation.onestep import Nuisances, nested_mean
from exactscm.estimation.overlap import ODDS, Overlap, name_of
from exactscm.estimation.rare_labels import RareLabels
from exactscm.estimation.regressions import MOST_ROWS, Regressions, log_densities
from exactscm.estimation.study import Study
from exactscm.tabular.columns import Floats

FEWEST_ROWS = 10

_SHUFFLES = 3
_MANY_ROWS = 50_000
"""Past this many rows the choice of folds no longer shows, and one shuffle will do."""


def doubly_robust(rows: Study, seed: int, regressor: Any, classifier: Any) -> Findings:
    study = rows.merged()
    sizes = study.sizes()
    if sizes[:2].min() < FEWEST_ROWS:
        small = int(sizes[:2].argmin())
        raise DataError(
            f"only {sizes[small]:.0f} rows have {name_of(study, small)}: "
            f"cross-fitting needs at least {FEWEST_ROWS} in each group"
        )
    if sizes.sum() > MOST_ROWS:
        raise TooLarge(
            f"the weights count {sizes.sum():.3g} rows, and dr takes at most "
            f"{MOST_ROWS:.0e}: they must be frequency counts"
        )
    custom = regressor is not None or classifier is not None
    folds = split(study, 1 if custom or sizes.sum() > _MANY_ROWS else _SHUFFLES, seed)
    defaults = Regressions(study)
    overlap = Overlap(study, defaults.log_density)
    rare = RareLabels(study)
    learners = Learners(study, folds, seed)

    def densities(with_w: bool) -> dict[int, Floats]:
        if not (study.w if with_w else study.z):
            return {}
        if classifier is not None:
            logits = learners.logits(classifier, with_w)
        else:
            logits = defaults.logits(folds, with_w)
        logs = log_densities(logits, sizes).items()
        return {g: np.exp(each.clip(-100, 100)) for g, each in logs}

    means = defaults.means(folds) if regressor is None else learners.means(regressor)
    fitted = Nuisances(means, densities(False), densities(True), most_weight=ODDS)

    def nested(a: int, b: int, g: int) -> Term:
        overlap.check(a, b, g)
        term = nested_mean(folds.study, fitted, a, b, g)
        rare.check(a, b, g, float(folds.study.counts @ term.influence**2) ** 0.5)
        return term

    found = contrast(folds.study, simplified(study, nested), 1e-7)
    found.notes += overlap.summary()
    return found
