"""A classifier trained towards equalized counterfactual odds (Pfohl et al., 2019)."""

from typing import Any, Self

import numpy as np

from exactscm.arrays import Floats, distinct_rows
from exactscm.errors import QueryError
from exactscm.learn.columns import Columns
from exactscm.learn.families import Bernoulli
from exactscm.learn.inputs import BadData, number, read_classes, read_frame
from exactscm.learn.latent_factors import LatentFactors
from exactscm.learn.linear import (
    Basis,
    LogisticScore,
    log_loss,
    quadratic,
    ridge,
    total,
)
from exactscm.learn.newton import Derivatives, minimize
from exactscm.learn.pairs import counterfactual_cases, fit_world, other_groups
from exactscm.scm import SCM


class CounterfactualOdds(LogisticScore):
    """Logistic regression on the rows and on what they would be in each other group.

    The loss is the cross entropy of the rows, plus `lambda_cf` times that of their
    counterfactuals, plus `lambda_clp` times the squared change in log odds where the
    outcome stays the same. The last two are expectations, not samples.

    protected: a column's name or position, or a list of them.
    world: a LatentFactors with a Bernoulli outcome, which is fitted with the learner
        (by default, with one latent), or an SCM whose variables include the columns.
    outcome: the variable of an SCM that y holds.
    alpha: a ridge penalty on the weights of the standardised features.
    features: a transformer of the columns, with labels as indicators, such as splines.
    coupling: for a world that is a model of tables.
    """

    def __init__(
        self,
        protected: Any,
        world: Any = None,
        *,
        outcome: str = "Y",
        lambda_cf: float = 0.0,
        lambda_clp: float = 1.0,
        alpha: float = 1e-6,
        features: Any = None,
        coupling: str | None = None,
    ) -> None:
        self.protected = protected
        self.world = world
        self.outcome = outcome
        self.lambda_cf = lambda_cf
        self.lambda_clp = lambda_clp
        self.alpha = alpha
        self.features = features
        self.coupling = coupling

    def fit(self, X: Any, y: Any) -> Self:
        frame = read_frame(self, X, fitting=True)
        columns, values = Columns.of(frame, self.protected)
        self.classes_, target = read_classes(y, len(values))
        lambda_cf = number("lambda_cf", self.lambda_cf)
        lambda_clp = number("lambda_clp", self.lambda_clp)
        alpha = number("alpha", self.alpha)
        if not isinstance(self.outcome, str) or self.outcome in columns.names:
            raise QueryError(
                f"outcome must be a name that no column of X has, not {self.outcome!r}"
            )
        world = self.world
        if world is None:
            world = LatentFactors(self.protected, outcome=self.outcome)
        basis, rows = Basis(columns, values, self.features), len(values)
        self.world_ = fit_world(world, columns, frame, target)
        row, mass, changed, outcome = self._counterfactuals(columns, values, target)

        design, other = basis(values), basis(changed)
        changes = other - design[row]
        pairing = changes.T * (mass * (outcome == target[row]) / rows) @ changes
        penalty = lambda_clp * pairing + ridge(alpha, len(pairing))
        examples, weights = np.c_[target, design], np.ones(rows)
        if lambda_cf:
            examples = np.r_[examples, np.c_[outcome, other]]
            weights = np.r_[weights, lambda_cf * mass]
        first, kinds = distinct_rows(examples)
        labels, design = examples[first, 0], examples[first, 1:]
        weights = np.bincount(kinds, weights) / rows

        def objective(point: Floats) -> Derivatives:
            loss = log_loss(Bernoulli(), design, labels, weights, point)
            return total(loss, quadratic(penalty, point))

        self._keep(basis, minimize(objective, np.zeros(len(penalty)), 1e-16).point)
        return self

    def _counterfactuals(
        self, columns: Columns, values: Floats, target: Floats
    ) -> tuple[Any, Floats, Floats, Floats]:
        """Each case's factual row, its probability, its columns and its outcome."""
        # A model knows the classes by their own names.
        named = self.classes_ if isinstance(self.world_, SCM) else np.arange(2)
        pair, mass, changed, outcome = counterfactual_cases(
            self.world_,
            columns,
            values,
            self.coupling,
            (self.outcome, named[target.astype(np.intp)]),
        )
        if outcome is None or not np.isin(outcome, named.astype(object)).all():
            raise BadData(
                "the world gives counterfactual outcomes that are not y's classes: "
                "its outcome must be Bernoulli"
            )
        row = other_groups(columns, values)[0][pair]
        return row, mass, columns.read(changed), 1.0 * (outcome == named[1])
