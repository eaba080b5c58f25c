"""The learners as scikit-learn's tools and users' tables meet them."""

import pickle

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from exactscm.learn import (
    CounterfactualOdds,
    LatentFactors,
    MultiWorldClassifier,
    MultiWorldRegressor,
    NonDescendants,
    Residuals,
)
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

WIDE = "; ".join(["x0 -> x2", *(f"x{i}" for i in range(10))])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "learner",
    [
        NonDescendants(0, WIDE),
        Residuals(0),
        LatentFactors(0),
        MultiWorldRegressor(0, epsilon=1e3),
        MultiWorldClassifier(0, epsilon=1e3),
        CounterfactualOdds(0, LatentFactors(0, outcome="Y", tol=0.01), lambda_clp=0.01),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_check_estimator(learner):
    check_estimator(learner)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    group, k = rng.integers(2, size=200), rng.normal(size=200)
    X = pd.DataFrame(
        {
            "sex": np.array(["F", "M"])[group],
            "score": k + group + rng.normal(size=200),
            "count": rng.poisson(np.exp(0.5 * k + 0.3 * group)),
        },
        index=np.arange(200)[::-1] * 2,
    )
    return X, k + rng.normal(size=200)


@pytest.mark.parametrize(
    "step",
    [
        NonDescendants("sex", "sex -> score; count"),
        Residuals("sex"),
        LatentFactors("sex", families={"count": "poisson"}, outcome="y"),
    ],
)
def test_pipelines_search_pickle_and_name_their_columns(table, step):
    X, y = table
    pipeline = make_pipeline(step, StandardScaler(), LinearRegression())
    grid = {"linearregression__fit_intercept": [True, False]}
    best = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert best.score(X, y) > 0.05
    assert (pickle.loads(pickle.dumps(best)).predict(X) == best.predict(X)).all()
    fitted = best.best_estimator_[0].set_output(transform="pandas")
    out = fitted.transform(X)
    assert list(out.columns) == list(fitted.get_feature_names_out())
    assert out.index.equals(X.index)


def test_the_top_level_names_are_the_classes():
    assert xs.LatentFactors is LatentFactors
    assert xs.learn.Counterfactuals._fields == ("row", "probability", "X", "y")


COUNT = {"count": "poisson"}
BASE = "sex -> score; sex -> count; U -> score; U -> count"


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Residuals("Sax"), "no column 'Sax'.*'sex'"),
        (Residuals([]), "protected is empty"),
        (Residuals(None), "no column None"),
        (Residuals("sex", "sex -> score"), "does not place 'count'"),
        (Residuals("sex", "sex -> score <- H; count"), "H, which is no column"),
        (Residuals("sex", "sex -> score; sex <-> score; count"), "hidden cause"),
        (LatentFactors("score", "score -> sex; U -> count"), "sex holds labels"),
        (Residuals("sex", noise="rank"), "noise is"),
        (Residuals(["sex", "count"], "sex -> count -> score"), "another protected"),
        (Residuals("sex", regressor="trees"), "no predict method"),
        (NonDescendants("sex", "sex -> score -> count"), "none is left"),
        (NonDescendants("sex", None), "a graph is text"),
        (LatentFactors("sex", latents=["a", "b", "c"]), "one name or two"),
        (LatentFactors("sex", outcome="score"), "named twice"),
        (LatentFactors("sex", families={"score": "poisson"}), "whole numbers"),
        (LatentFactors("sex", families={"count": "bernoulli"}), "takes 0 and 1"),
        (LatentFactors("sex", families={"count": "gamma"}), "one of"),
        (LatentFactors("sex", families={"cuont": "poisson"}), "no equation"),
        (LatentFactors("sex", families="poisson"), "must be a dict"),
        (LatentFactors("sex", families=COUNT, scales={"count": 1}), "not Gaussian"),
        (LatentFactors("sex", scales={"score": 0}), "above 0"),
        (LatentFactors("sex", BASE + "; U -> sex"), "independent"),
        (LatentFactors("sex", BASE + "; score <-> count"), "only the two latents"),
        (LatentFactors("sex", BASE + "; y -> score", outcome="y"), "prediction time"),
        (LatentFactors("sex", "sex -> score; count; U"), "causes no column"),
        (MultiWorldRegressor("sex", epsilon=-1), "epsilon must be"),
        (MultiWorldRegressor("sex", delta="small"), "delta must be"),
        (MultiWorldRegressor("sex", []), "worlds is empty"),
        (MultiWorldRegressor("sex", ["linear"]), "a world is"),
        (MultiWorldRegressor("sex", [Residuals(["sex", "count"])]), "same columns"),
        (MultiWorldRegressor("sex", epsilon=0, lambdas=[0]), "larger lambdas"),
        (MultiWorldClassifier("sex"), "binary"),
    ],
)
def test_a_bad_setting_is_refused_by_name(table, learner, message):
    with pytest.raises(xs.Error, match=message):
        learner.fit(*table)


def test_bad_rows_are_refused_by_name(table):
    X, y = table
    fitted = LatentFactors("sex", families=COUNT).fit(X)
    for rows, message in [
        (X.assign(sex="X"), "had no 'X'"),
        (X.assign(score=np.nan), r"score \(200\)"),
        (X.assign(score=np.inf), "inf"),
        (X.assign(score="high"), "column score"),
        (X.assign(count=-1), "whole numbers"),
        (X.drop(columns="count"), "count"),
        (X[:0], "0 sample"),
        ("table.csv", "2D array"),
    ]:
        with pytest.raises(xs.DataError, match=message):
            fitted.transform(rows)
    for do, message in [
        ({"score": 1}, "not protected"),
        ({"sex": "f"}, "had no 'f'"),
        ({"sex": ["F"]}, "1 values of sex for 200 rows"),
        ({"sex": None}, "missing"),
        ("F", "must map"),
    ]:
        with pytest.raises(xs.Error, match=message):
            fitted.counterfactuals(X, do)
    with pytest.raises(xs.Error, match="not fitted"):
        Residuals("sex").transform(X)
    world = LatentFactors("sex", outcome="y", families={"y": "gaussian"})
    with pytest.raises(xs.Error, match="Bernoulli"):
        CounterfactualOdds("sex", world).fit(X, y > 0)
    names = pd.DataFrame({"sex": ["F", "M"] * 600, "id": map(str, range(1200))})
    with pytest.raises(xs.TooLarge, match="id has 1,200 labels"):
        Residuals("sex").fit(names)
