"""What the estimators ask of a learner, and the propensity scores that it gives."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from exactscm.arrays import Bools, Floats
from exactscm.estimation.sample import Names, Sample, Subgroup


class Regression(NamedTuple):
    values: Floats
    sensitivity: Callable[[Floats], Floats] | None = None
    """The derivative of a weighted sum of the values by each training row's target.

    Right weights cancel the values out of an estimate. Wrong or truncated ones do not,
    and then the regression's own noise belongs in the standard error.
    """
    by_trees: Floats | None = None
    """What trees added to an additive model's values, if they did."""


class Learner(Protocol):
    """It trains on some rows, with the columns `names`, and predicts all rows."""

    def regress(self, names: Names, donors: Subgroup, target: Floats) -> Regression: ...

    def log_odds(self, names: Names, rows: Bools, event: Bools) -> Floats: ...


class Propensities:
    """Propensity scores between subgroups. Each pair is fitted once."""

    def __init__(self, sample: Sample, learner: Learner) -> None:
        self._sample, self._learner = sample, learner
        self._fitted: dict[tuple[Subgroup, Names, Subgroup], Floats] = {}

    def log_odds(self, targets: Subgroup, names: Names, donors: Subgroup) -> Floats:
        """Of being a target and no donor, against being a donor."""
        if targets.group < donors.group and not donors.with_outcome:
            return -self.log_odds(donors, names, targets)
        key = targets, names, donors
        if key not in self._fitted:
            own, other = self._sample.rows_of(targets), self._sample.rows_of(donors)
            self._fitted[key] = self._learner.log_odds(names, own | other, own & ~other)
        return self._fitted[key]

    def density_ratio(
        self, targets: Subgroup, names: Names, donors: Subgroup
    ) -> Floats:
        """P(a row's values | targets) / P(its values | donors), by Bayes' rule."""
        sample = self._sample
        odds: Floats = np.exp(self.log_odds(targets, names, donors).clip(-250, 250))
        if targets.group == donors.group:  # The donors are among the targets.
            odds += 1
        above, below = (
            float(sample.weights @ sample.rows_of(s)) for s in (donors, targets)
        )
        return odds * (above / below)
