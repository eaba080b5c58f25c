"""Level 2, against integration on a dense grid and against simulated individuals."""

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from exactscm.learn import LatentFactors, factor_fit, factor_model
from exactscm.learn.families import Bernoulli, Gaussian, Poisson
from scipy import special, stats
from sklearn.decomposition import FactorAnalysis

GRAPH = """
    U <-> V; U -> jobs; U -> score; U -> flag; V -> visits; V -> y; V -> test
    A -> jobs; A -> score; A -> flag; A -> visits; A -> y
    age -> jobs; flag -> visits; visits -> y; jobs -> score
"""
FAMILIES = {"jobs": "poisson", "visits": "poisson"}
TRUTH = {
    "jobs": {"(intercept)": -0.5, "U": 0.7, "A=1": 0.5, "age": 0.02},
    "score": {"(intercept)": 10, "U": 2, "A=1": -1, "jobs": 0.3, "(scale)": 1.5},
    "flag": {"(intercept)": 0.2, "U": 1.2, "A=1": -0.8},
    "visits": {"(intercept)": 0.5, "V": 0.5, "A=1": -0.3, "flag": 0.4},
    "test": {"(intercept)": 0, "V": 1, "(scale)": 0.7},
    "y": {"(intercept)": 1, "V": 0.8, "A=1": 0.6, "visits": 0.2, "(scale)": 1},
}


def eta(equation, values):
    terms = {**values, "(intercept)": 1, "(scale)": 0, "A=1": values["A"]}
    return sum(weight * terms[name] for name, weight in equation.items())


def distribution(name, equation, values):
    mean = eta(equation, values)
    if name == "flag":
        return stats.bernoulli(special.expit(mean))
    if name in FAMILIES:
        return stats.poisson(np.exp(mean))
    return stats.norm(mean, equation["(scale)"])


def simulate(equations, rho, n, seed, do=None):
    rng = np.random.default_rng(seed)
    u, v = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], n).T
    values = {"A": rng.integers(2, size=n), "age": rng.uniform(0, 40, n)}
    if do is not None:
        values["A"] = np.full(n, do)
    for name in TRUTH:
        law = distribution(name, equations[name], {**values, "U": u, "V": v})
        values[name] = law.ppf(rng.random(n))
    return pd.DataFrame(values)


def on_grid(equations, rho, rows):
    """Each row's evidence and posterior means, by the trapezoid rule."""
    u, v = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-7, 7, 71)] * 2))
    values = {name: rows[name].to_numpy()[:, None] for name in rows}
    density = stats.multivariate_normal([0, 0], [[1, rho], [rho, 1]]).pdf(np.c_[u, v])
    for name in set(TRUTH) & set(rows):
        law = distribution(name, equations[name], {**values, "U": u, "V": v})
        density = density * (law.pdf if "(scale)" in TRUTH[name] else law.pmf)(
            values[name]
        )
    total = density.sum(axis=1)
    return total * 0.2**2, density @ np.c_[u, v] / total[:, None]


def fit(data):
    learner = LatentFactors(
        "A", GRAPH, latents=["U", "V"], families=FAMILIES, outcome="y", adapt=False
    ).fit(data.drop(columns="y"), data.y)
    table = learner.equations_
    equations = {v: {term: table.at[v, term] for term in TRUTH[v]} for v in TRUTH}
    return learner, equations, learner.correlation_[0, 1]


@pytest.fixture(scope="module")
def fitted():
    data = simulate(TRUTH, -0.6, 4000, 0)
    return data, *fit(data)


def test_it_recovers_two_correlated_latents_behind_mixed_columns(fitted):
    _, _, equations, rho = fitted
    assert rho == pytest.approx(-0.6, abs=0.06)
    for name, equation in TRUTH.items():
        assert equations[name] == pytest.approx(equation, abs=0.15)


def test_latents_are_posterior_means_without_the_outcome(fitted):
    data, learner, equations, rho = fitted
    rows = data.drop(columns="y")[:40]
    found = learner.transform(rows)
    assert list(learner.get_feature_names_out()) == ["U", "V", "age", "test"]
    assert np.abs(found[:, :2] - on_grid(equations, rho, rows)[1]).max() < 1e-6


def test_the_likelihood_is_the_integral():
    data = simulate(TRUTH, 0.5, 120, 3)
    learner, equations, rho = fit(data)
    expected = np.log(on_grid(equations, rho, data)[0]).mean()
    assert learner.log_likelihood_ == pytest.approx(expected, abs=1e-5)
    assert expected > np.log(on_grid(TRUTH, 0.5, data)[0]).mean()


def test_gaussian_columns_reach_the_maximum_of_factor_analysis():
    rng = np.random.default_rng(2)
    X = np.outer(rng.normal(size=500), [1, -2, 30, 0.5]) + rng.normal(size=(500, 4))
    X[:, 2] += 20 * rng.normal(size=500)
    peer = FactorAnalysis(1, tol=1e-10, max_iter=10_000, svd_method="lapack").fit(X)
    ours = LatentFactors(0).fit(np.c_[np.zeros(500), X])
    assert ours.log_likelihood_ == pytest.approx(peer.score(X), abs=1e-8)
    latent, theirs = ours.transform(np.c_[np.zeros(500), X]), peer.transform(X)
    assert np.abs(latent - np.sign(peer.components_[0, 0]) * theirs).max() < 1e-3


def test_the_gradient_and_hessian_match_finite_differences():
    rng = np.random.default_rng(4)
    columns = [
        (Gaussian(), rng.normal(size=30), [True, False], None),
        (Gaussian(), rng.normal(size=30), [True, True], 0.8),
        (Poisson(), rng.poisson(2, 30) * 1.0, [True, True], None),
        (Bernoulli(), rng.integers(2, size=30) * 1.0, [False, True], None),
    ]
    specs = [
        factor_fit.Spec("", family, x, rng.normal(size=(30, 1)), np.array(reads), scale)
        for family, x, reads, scale in columns
    ]
    problem = factor_fit._Problem(specs, correlated=True)
    point = problem.start + 0.2 * rng.normal(size=len(problem.start))
    _, gradient, hessian = problem.objective(23, point)
    for k, step in enumerate(1e-5 * np.eye(len(point))):
        up, down = (problem.objective(23, point + s * step) for s in (1, -1))
        assert (up[0] - down[0]) / 2e-5 == pytest.approx(gradient[k], abs=1e-7)
        assert (up[1] - down[1]) / 2e-5 == pytest.approx(hessian[k], abs=1e-6)


@pytest.mark.parametrize("group", [0, 1])
def test_counterfactuals_match_individuals_simulated_in_both_worlds(fitted, group):
    _, learner, equations, rho = fitted
    factual = simulate(equations, rho, 700, 5)
    truth = simulate(equations, rho, 700, 5, do=group)
    X = factual.drop(columns="y")
    cases = learner.counterfactual_distribution(X, {"A": group}, factual.y)
    found = cases.X.assign(y=cases.y)
    assert np.allclose(np.bincount(cases.row, cases.probability), 1)
    # What really happened is among the cases, Gaussian columns and all.
    names = list(TRUTH)
    same = np.isclose(found[names], truth[names].to_numpy()[cases.row]).all(axis=1)
    assert (np.bincount(cases.row, same) == 1).all()
    for low, high in [(0, 0.1), (0.1, 0.3), (0.3, 0.6), (0.6, 1)]:
        chosen = (low < cases.probability) & (cases.probability <= high)
        p = cases.probability[chosen]
        assert abs(same[chosen].sum() - p.sum()) < 4 * np.sqrt(p @ (1 - p))
    means = learner.counterfactuals(X, {"A": group})
    assert (means[group == X.A][names[:-1]] == X[group == X.A][names[:-1]]).all(
        axis=None
    )
    assert np.abs((means.jobs - truth.jobs).mean()) < 0.04


def test_a_counterfactual_count_matches_the_integral_over_latent_and_noise():
    rng = np.random.default_rng(6)
    a, u = rng.integers(2, size=800), rng.normal(size=800)
    X = pd.DataFrame({"A": a, "n": rng.poisson(np.exp(2 + 0.3 * u - 0.6 * a))})
    X["g"] = u + rng.normal(size=800)
    learner = LatentFactors("A", families={"n": "poisson"}).fit(X)
    n, g = learner.equations_.loc["n"], learner.equations_.loc["g"]
    rows = pd.DataFrame({"A": [0, 0, 1, 1, 1], "n": [0, 9, 0, 5, 70], "g": 0.5})
    cases = learner.counterfactual_distribution(rows, {"A": 1 - rows.A})
    u, ks = np.linspace(-9, 12, 2001), np.arange(200)[:, None]
    for i, (a, count, _) in enumerate(rows.itertuples(index=False)):
        was, now = (
            stats.poisson(np.exp(n["(intercept)"] + n.U * u + n["A=1"] * value))
            for value in (a, 1 - a)
        )
        mean = g["(intercept)"] + g.U * u + g["A=1"] * a
        weight = stats.norm.pdf(u) * stats.norm.pdf(0.5, mean, g["(scale)"])
        top = np.minimum(was.sf(count - 1), now.sf(ks - 1))
        mass = np.maximum(top - np.maximum(was.sf(count), now.sf(ks)), 0) @ weight
        own = cases.row == i
        found = np.bincount(cases.X.n[own].astype(int), cases.probability[own], 200)
        assert np.abs(found - mass / mass.sum()).max() < 5e-4


def test_a_group_with_no_events_and_an_absurd_row():
    rng = np.random.default_rng(7)
    a, u = rng.integers(2, size=300), rng.normal(size=300)
    X = pd.DataFrame({"A": a, "rare": a * (rng.random(300) < special.expit(u))})
    X["n"], X["g"] = rng.poisson(3, 300), u + rng.normal(size=300)
    X["h"] = u + rng.normal(size=300)
    learner = LatentFactors("A", families={"n": "poisson"}).fit(X)
    assert learner.counterfactuals(X, {"A": 0}).rare.mean() < 0.005
    with pytest.raises(xs.DataError, match="n = 900 is so far out"):
        learner.counterfactuals(X[:1].assign(n=900), {"A": 1 - a[0]})


def test_a_column_that_is_a_step_in_the_latent_is_fitted():
    rng = np.random.default_rng(8)
    u = rng.normal(size=(20_000, 1))
    X = np.c_[u > 0.5, rng.random((20_000, 3)) < special.expit(2 * u)]
    found = LatentFactors(4).fit(np.c_[X, np.zeros(len(X))]).equations_
    assert 7 < found.U.iloc[0] < 9
    assert list(found.U[1:]) == pytest.approx([2, 2, 2], abs=0.2)


def test_a_precise_column_keeps_its_own_small_noise():
    rng = np.random.default_rng(9)
    a, u = rng.integers(2, size=2000), rng.normal(size=2000)
    X = pd.DataFrame({k: u + rng.normal(size=2000) for k in "ghk"}).assign(A=a)
    X["g"] += 1000 * a
    found = LatentFactors("A").fit(X).equations_
    assert list(found["(scale)"]) == pytest.approx([1, 1, 1], abs=0.07)
    assert list(found.U) == pytest.approx([1, 1, 1], abs=0.1)


def test_counts_behind_two_latents_match_the_integral_over_their_own():
    rng = np.random.default_rng(10)
    a, (u, v) = rng.integers(2, size=600), rng.normal(size=(2, 600))
    X = pd.DataFrame({"A": a, "n": rng.poisson(np.exp(1 + 0.8 * u - 0.6 * a))})
    X["m"] = rng.poisson(np.exp(0.5 * u))
    X[["g", "h", "k"]] = v[:, None] + rng.normal(size=(600, 3))
    graph = "A -> n <- U -> m; V -> g; V -> h; V -> k"
    families = dict.fromkeys("nm", "poisson")
    two = LatentFactors("A", graph, latents=["U", "V"], families=families).fit(X)
    n, m = two.equations_.loc["n"], two.equations_.loc["m"]
    rows, u, ks = X[:8], np.linspace(-8, 8, 1601), np.arange(60)[:, None]
    cases = two.counterfactual_distribution(rows, {"A": 1 - rows.A})
    for i, row in rows.iterrows():
        was, now = (
            stats.poisson(np.exp(n["(intercept)"] + n.U * u + n["A=1"] * value))
            for value in (row.A, 1 - row.A)
        )
        other = stats.poisson.pmf(row.m, np.exp(m["(intercept)"] + m.U * u))
        tails = now.sf(np.r_[[[-1]], ks]).clip(was.sf(row.n), was.sf(row.n - 1))
        mass = -np.diff(tails, axis=0) @ (stats.norm.pdf(u) * other)
        own = cases.row == i
        found = np.bincount(cases.X.n[own].astype(int), cases.probability[own], 60)
        assert np.abs(found[:60] - mass / mass.sum()).max() < 1e-4


def test_crowded_rows_are_taken_apart_and_one_alone_is_refused(fitted, monkeypatch):
    rows, learner = fitted[0].drop(columns="y")[:8], fitted[1]
    whole = learner.counterfactuals(rows, {"A": 1 - rows.A})
    most = np.bincount(learner.counterfactual_distribution(rows, {"A": 1 - rows.A}).row)
    monkeypatch.setattr(factor_model, "_MOST_WEIGHTS", most.max() * 1597)
    apart = learner.counterfactuals(rows, {"A": 1 - rows.A})
    pd.testing.assert_frame_equal(apart, whole, atol=1e-6)
    monkeypatch.setattr(factor_model, "_MOST_WEIGHTS", 10)
    with pytest.raises(xs.TooLarge, match="could reach"):
        learner.counterfactuals(rows, {"A": 1 - rows.A})
