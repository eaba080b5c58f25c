"""No boosted model reads the group from what `Residuals` gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exactscm.learn import LatentFactors, Residuals
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

ROWS = 12_000
GROUP = np.random.default_rng(0).integers(2, size=ROWS)
A, B, C = np.random.default_rng(1).normal(size=(3, ROWS))

LEAKS = {
    "fractional parts": [np.exp(A + GROUP).round()],
    "yes or no": [A + GROUP > 0],
    "labels": [np.array(list("cab"))[np.digitize(A + GROUP, [0, 1])]],
    "supports": [np.maximum(A + GROUP, 0), np.abs(B) + GROUP],
    "spreads": [A * (1 + GROUP)],
    "correlations": [A, A * (2 * GROUP - 1) + B / 2],
    "near copies": [A + GROUP, A + GROUP + B * (1 + GROUP) / 50],
    "a total": [(5 * A).round() + 5 * GROUP, (5 * B).round()],
    "a product": [np.exp(A + GROUP), np.exp(B), np.exp(A + GROUP + B)],
    "parity": [A > 0, B > 0, (A > 0) ^ (B > 0) ^ (GROUP > 0)],
    "signs": [A, B, np.abs(C) * np.sign(A * B) * (2 * GROUP - 1)],
}
LEAKS["a total"].append(sum(LEAKS["a total"]))


def auc(features, target):
    """Of a model that is fitted on the even rows, on the odd ones."""
    target = np.asarray(target)
    model = LGBMClassifier(n_estimators=20, learning_rate=0.3, n_jobs=1, verbose=-1)
    model.fit(features[::2], target[::2])
    return roc_auc_score(target[1::2], model.predict_proba(features[1::2])[:, 1])


def table(leak):
    return pd.DataFrame({"g": GROUP} | {f"c{k}": c for k, c in enumerate(LEAKS[leak])})


@pytest.mark.parametrize("leak", LEAKS)
def test_the_group_is_hidden_in_fitted_rows_and_in_new_ones(leak):
    X = table(leak)
    assert auc(pd.get_dummies(X.iloc[:, 1:]).to_numpy(float), GROUP) > 0.65
    fitted = Residuals("g").fit(X[:6000])
    for rows in X[:6000], X[6000:]:
        assert auc(fitted.transform(rows), rows.g) == pytest.approx(0.5, abs=0.05)


def test_an_adapted_count_keeps_its_values_and_its_rank_in_the_group():
    X = table("fractional parts")
    found = Residuals("g").fit_transform(X)[:, 0]
    assert set(found) <= set(X.c0)
    assert np.corrcoef(pd.Series(found).rank(), pd.Series(A).rank())[0, 1] > 0.9


def test_a_counterfactual_label_keeps_its_quantile():
    X = table("labels").astype({"c0": pd.CategoricalDtype(list("cab"), ordered=True)})
    world = Residuals("g").fit(X)
    assert list(world.counterfactuals(X, {"g": X.g}).c0) == list(X.c0)
    found = world.counterfactuals(X[X.g == 0], {"g": 1}).c0
    assert (found.cat.codes >= X.c0.cat.codes[X.g == 0]).all()
    shares = X.c0[X.g == 1].value_counts(normalize=True).to_dict()
    assert found.value_counts(normalize=True).to_dict() == pytest.approx(
        shares, abs=0.02
    )


def test_a_row_draws_alike_wherever_it_stands():
    X = table("yes or no")[:500]
    world = Residuals("g").fit(X)
    whole, some = world.transform(X), X.sample(50, random_state=0)
    assert (world.transform(some) == whole[some.index]).all()
    assert (Residuals(0).fit_transform(X.to_numpy(float)) == whole).all()
    assert (Residuals("g", seed=1).fit_transform(X) != whole).any()


def test_text_is_labels_in_every_frame():
    X = table("labels")[:300].replace({"a": "1", "b": "10", "c": "2"})
    expected = Residuals("g").fit_transform(X)
    for form in (
        pl.from_pandas(X),
        pa.Table.from_pandas(X),
        X.astype({"c0": pd.ArrowDtype(pa.string())}),
    ):
        fitted = Residuals("G", "G -> C0").fit(form)
        assert list(fitted.get_feature_names_out()) == ["c0=10", "c0=2"]
        assert (fitted.transform(form) == expected).all()


@pytest.mark.parametrize(
    ("name", "protected", "group", "outcome", "least"),
    [
        ("compas", "race", "African-American", "two_year_recid", 0.66),
        ("adult", "sex", "Male", "income", 0.8),
    ],
)
def test_real_tables_as_they_are(shared, name, protected, group, outcome, least):
    X = pd.read_csv(shared / "data" / f"{name}.csv.gz", nrows=12_000)
    y = X.pop(outcome)
    fair = Residuals(protected).fit_transform(X, y)
    assert auc(fair, X[protected] == group) == pytest.approx(0.5, abs=0.05)
    assert auc(fair, y) > least


def test_posterior_means_of_counts_are_adapted():
    counts = np.random.default_rng(2).poisson(np.exp((A + GROUP) / 2), (2, ROWS))
    X = pd.DataFrame({"g": GROUP, "age": B, "m": counts[0], "n": counts[1]})
    graph = "g -> m <- U; g -> n <- U; age"
    world = LatentFactors("g", graph, families={"m": "poisson", "n": "poisson"})
    adapted = world.fit_transform(X)
    means = world.set_params(adapt=False).fit_transform(X)
    assert auc(means, GROUP) > 0.9
    assert auc(adapted, GROUP) == pytest.approx(0.5, abs=0.05)
    assert np.corrcoef(means[:, 0], adapted[:, 0])[0, 1] > 0.9
    assert (adapted[:, 1] == B).all()


@pytest.mark.parametrize("leak", ["parity", "spreads", "supports", "a product"])
def test_no_latent_shows_the_group(leak):
    X = table(leak)[:6000].assign(d=(A + C * (1 + GROUP))[:6000])
    found = LatentFactors("g", tol=1e-3).fit_transform(X)
    assert auc(found, X.g) == pytest.approx(0.5, abs=0.05)
