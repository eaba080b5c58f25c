"""The penalised learners, against their objectives written out for a general solver."""

from itertools import product

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from exactscm.learn import (
    CounterfactualOdds,
    LatentFactors,
    MultiWorldClassifier,
    MultiWorldRegressor,
    Residuals,
)
from scipy import optimize, special
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import PolynomialFeatures


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, u = rng.integers(2, size=400), rng.normal(size=400)
    X = pd.DataFrame({"A": a, "g": u + a + rng.normal(size=400)})
    X["n"] = rng.poisson(np.exp(0.4 * u + 0.8 * a))
    return X, 5 * (u + a + rng.normal(size=400))


def worlds():
    latent = LatentFactors("A", families={"n": "poisson"}, outcome="y")
    return [Residuals("A", "A -> g; n"), latent]


def changes(world, X):
    cases = world.counterfactual_distribution(X, {"A": 1 - X.A})
    return cases, cases.X.to_numpy(float) - X.to_numpy(float)[cases.row]


@pytest.mark.parametrize("penalty", [0.3, 3, 300])
def test_the_hinge_objective_is_minimised(table, penalty):
    X, y = table
    options = {"epsilon": 0.5, "lambdas": [penalty], "coverage": 0, "alpha": 0}
    learner = MultiWorldRegressor("A", worlds(), **options).fit(X, y)
    found = [changes(world, X) for world in learner.worlds_]
    moves = np.vstack([moved for _, moved in found])
    moves, kind = np.unique(moves.round(9), axis=0, return_inverse=True)
    mass = np.concatenate([cases.probability for cases, _ in found]) / len(X)
    mass = np.bincount(kind, mass)

    def objective(v):  # the intercept, three weights, then a slack for each move
        return np.mean((y - v[0] - X.to_numpy() @ v[1:4]) ** 2) + penalty * mass @ v[4:]

    ones, slack = np.zeros((len(moves), 1)), np.eye(len(moves))
    sides = np.block([[ones, moves, slack], [ones, -moves, slack]])
    peer = optimize.minimize(
        objective,
        np.zeros(4 + len(moves)),
        method="SLSQP",
        bounds=[(None, None)] * 4 + [(0, None)] * len(moves),
        constraints=optimize.LinearConstraint(sides, -0.5),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    excess = np.maximum(np.abs(moves @ learner.coef_) - 0.5, 0)
    ours = objective(np.r_[learner.intercept_, learner.coef_, excess])
    assert ours == pytest.approx(peer.fun, abs=1e-4)
    assert learner.coef_ == pytest.approx(peer.x[1:4], abs=2e-3)


def test_the_search_keeps_the_least_lambda_that_is_fair_in_every_world(table):
    X, y = table
    grid = [0.01, 0.1, 1, 10, 100, 1000]

    def share_fair(learner):
        shares = []
        for world in learner.worlds_:
            cases, moved = changes(world, X)
            over = np.abs(moved @ learner.coef_) > 0.5 + 1e-6 * y.std()
            shares.append(
                (np.bincount(cases.row, cases.probability * over) <= 0.05).mean()
            )
        return shares

    learner = MultiWorldRegressor("A", worlds(), epsilon=0.5, lambdas=grid).fit(X, y)
    assert list(learner.coverage_) == share_fair(learner)
    assert min(learner.coverage_) >= 0.95
    before = [grid[grid.index(learner.lambda_) - 1]]
    learner.set_params(lambdas=before, coverage=0).fit(X, y)
    assert min(share_fair(learner)) < 0.95


def test_a_path_runs_from_fair_to_unconstrained(table):
    X, y = table
    tight, middle, loose = MultiWorldRegressor("A", alpha=0).path(X, y, [0, 1, 100])
    assert loose.lambda_ == 0
    assert np.allclose(loose.predict(X), LinearRegression().fit(X, y).predict(X))
    residuals = Residuals("A", noise="additive").fit_transform(X)
    level_3 = LinearRegression().fit(residuals, y).predict(residuals)
    assert np.allclose(tight.predict(X), level_3, atol=1e-4)
    alone = MultiWorldRegressor("A", epsilon=1, alpha=0).fit(X, y)
    assert np.allclose(middle.coef_, alone.coef_)


def test_a_classifier_on_curved_features_keeps_log_odds_close(table):
    X, y = table
    labels = np.where(y > 2, "pass", "fail")
    learner = MultiWorldClassifier("A", features=PolynomialFeatures(2), epsilon=0.2)
    other = learner.fit(X, labels).worlds_[0].counterfactuals(X, {"A": 1 - X.A})
    gaps = np.abs(learner.decision_function(other) - learner.decision_function(X))
    assert (gaps <= 0.2 + 1e-5).mean() >= 0.95
    assert learner.lambda_ > 0
    assert learner.score(X, labels) > 0.6


CLINIC = {
    "A": 'categorical({"a": 0.5, "b": 0.3, "c": 0.2})',
    "S": 'bernoulli(0.2 + 0.4*U + {"a": 0, "b": 0.3, "c": 0.1}[A])',
    "Y": 'bernoulli(0.1 + 0.5*U + 0.2*(A == "b"))',
}


def clinic_units():
    """Each setting of the noise, on a grid that the thresholds lie on."""
    for u, s, y in product((0, 1), np.arange(0.05, 1, 0.1), np.arange(0.05, 1, 0.1)):
        yield {
            a: (
                int(s < 0.2 + 0.4 * u + more),
                int(y < 0.1 + 0.5 * u + 0.2 * (a == "b")),
            )
            for a, more in {"a": 0, "b": 0.3, "c": 0.1}.items()
        }


def test_the_odds_objective_is_minimised_with_a_model_as_the_world():
    model = xs.SCM({"U": "bernoulli(0.5)"}, CLINIC)
    rng, units = np.random.default_rng(1), list(clinic_units())
    groups = rng.choice(["a", "b", "c"], 300)
    rows = [(a, *units[rng.integers(len(units))][a]) for a in map(str, groups)]
    data = pd.DataFrame(rows, columns=["A", "S", "Y"])

    def logit(v, a, s):
        return v[0] + v[1] * (a == "b") + v[2] * (a == "c") + v[3] * s

    def entropy(score, y):
        return np.logaddexp(0, score) - y * score

    def objective(v):
        loss = 0
        for (a, s, y), count in data.value_counts().items():
            loss += count * entropy(logit(v, a, s), y)
            alike = [unit for unit in units if unit[a] == (s, y)]
            for other in {"a", "b", "c"} - {a}:
                s2, y2 = np.array([unit[other] for unit in alike]).T
                gap = logit(v, other, s2) - logit(v, a, s)
                terms = 0.5 * entropy(logit(v, other, s2), y2) + 2 * (y2 == y) * gap**2
                loss += count * terms.mean()
        return loss / len(data)

    learner = CounterfactualOdds("A", model, lambda_cf=0.5, lambda_clp=2, alpha=0)
    learner.fit(data[["A", "S"]], data.Y)
    peer = optimize.minimize(objective, np.zeros(4), tol=1e-7).x
    assert np.r_[learner.intercept_, learner.coef_] == pytest.approx(peer, abs=1e-4)
    with pytest.raises(xs.DataError, match="probability 0 to the row"):
        learner.fit(data[["A", "S"]].assign(S=2), data.Y)


def test_without_its_penalties_it_is_logistic_regression(table):
    X, y = table
    plain = CounterfactualOdds("A", lambda_clp=0, alpha=0).fit(X, y > 2)
    peer = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y > 2)
    assert np.allclose(plain.predict_proba(X), peer.predict_proba(X), atol=1e-5)
    paired = CounterfactualOdds("A", lambda_clp=100).fit(X, y > 2)
    other = paired.world_.counterfactuals(X, {"A": 1 - X.A})
    gaps = [
        np.abs(
            special.logit(m.predict_proba(other)) - special.logit(m.predict_proba(X))
        )
        for m in (paired, plain)
    ]
    assert gaps[0].max() < 0.02 < 1 < gaps[1].min()
