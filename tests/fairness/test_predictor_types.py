"""An estimator in a model predicts what it does on the rows that it was fitted on."""

import pickle
from contextlib import nullcontext

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBRegressor

CODES = np.random.default_rng(0).integers(3, size=(2, 300))
GROUP = np.array(["b", "a", "c"])[CODES[0]]
Y = CODES[0] + np.array([0, 5, 2])[CODES[1]] * (1 + CODES[0])


def column(values, dtype=None):
    return pd.Series(values, dtype=dtype).take(CODES[1]).reset_index(drop=True)


KINDS = {
    "intervals": pd.cut(column([30, 70, 110]), [0, 50, 100, 150]),
    "category": column(list("zxy"), pd.CategoricalDtype(list("zyx"))),
    "coded category": column([7, 1, 2], "category"),
    "category with NaN": column(["x", None, "y"], "category"),
    "float32": column([0.1, 0.2, 0.7], "float32"),
    "NaN": column([1, np.nan, 3]),
    "text with NaN": column(["x", np.nan, "y"]),
    "text with None": column(["x", None, "y"], object),
    "text with a marker": column(["x", "NA", "y"]),
    "padded text": column([" x", "y ", "e\u0301"]),
    "flags": column([True, False, True]),
    "dates": column(pd.date_range("2020-01-01", periods=3)),
}
TYPED = list(KINDS)[:6]  # LightGBM and XGBoost cannot be fitted on the first.


def encoded(*before):
    steps = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(make_column_transformer((steps, ["g", "v"])), Ridge())


ESTIMATORS = {
    "one-hot": (encoded, KINDS),
    "imputer": (
        lambda: encoded(SimpleImputer(strategy="most_frequent")),
        ["intervals", "text with NaN", "padded text"],
    ),
    "histogram": (lambda: HistGradientBoostingRegressor(max_iter=3), TYPED),
    "LightGBM": (
        lambda: LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1),
        TYPED[1:],
    ),
    "XGBoost": (
        lambda: XGBRegressor(n_estimators=3, n_jobs=1, enable_categorical=True),
        TYPED[1:],
    ),
}


def check(model, estimator, X, **options):
    """The model's D has the distribution of the estimator's own predictions."""
    found = model.with_predictor("D", estimator, **options)
    own = estimator.predict(X).astype(float)
    for group in "abc":
        for power in 1, 2:
            mean = found.mean(f"D ** {power}", given=f"g == '{group}'")
            assert mean == pytest.approx((own[X.g == group] ** power).mean(), rel=1e-5)


def rows(kind):
    return pd.DataFrame({"g": pd.Categorical(GROUP), "v": KINDS[kind]})


@pytest.mark.parametrize(
    ("name", "kind"), [(n, k) for n, (_, kinds) in ESTIMATORS.items() for k in kinds]
)
def test_an_estimator_gets_its_own_types(name, kind):
    X = rows(kind)
    estimator = ESTIMATORS[name][0]().fit(X, Y)
    model = xs.fit(X, "g -> v", missing="category")
    check(model, estimator, X)
    check(xs.SCM(endogenous=dict(model.endogenous)), estimator, X)  # As from a file.


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_may_be_fitted_on_a_models_sample(name):
    model = xs.fit(rows("intervals"), "g -> v")
    X = model.sample(300, seed=0)
    estimator = ESTIMATORS[name][0]().fit(X, X.v.cat.codes**2 + X.g.cat.codes)
    cells = model.with_predictor("D", estimator).distribution("g", "v", "D")
    cells = cells.reset_index()
    own = estimator.predict(cells[["g", "v"]].astype(X.dtypes))
    assert list(cells.D) == pytest.approx(own, rel=1e-5, abs=1e-6)
    assert cells.D.nunique() > 2


class Step(TransformerMixin, BaseEstimator):
    """It keeps no names, and reads a column as its text."""

    def fit(self, X, y=None):
        self.texts_ = list(map(repr, X.v.drop_duplicates()))
        return self

    def transform(self, X):
        return np.array([[repr(v) == t for t in self.texts_] for v in X.v], float)


@pytest.mark.parametrize("kind", KINDS)
def test_custom_code_needs_the_training_rows(kind):
    X = rows(kind)
    model = xs.fit(X, "g -> v", missing="category")
    model = pickle.loads(pickle.dumps(model))
    for step in Step(), FunctionTransformer(Step().fit(X).transform):
        estimator = make_pipeline(step, Ridge()).fit(X, Y)
        with pytest.raises(xs.ModelError, match="like="):
            model.with_predictor("D", estimator, ["g", "v"])
        check(model, estimator, X, inputs=["g", "v"], like=X)


def test_like_must_hold_each_label_but_not_each_number():
    for kind, is_enough in ("padded text", False), ("flags", True):
        X = rows(kind)
        estimator = make_pipeline(Step(), Ridge()).fit(X, Y)
        options = {"inputs": ["g", "v"], "like": X[:1]}
        with nullcontext() if is_enough else pytest.raises(xs.ModelError, match="each"):
            check(xs.fit(X, "g -> v"), estimator, X, **options)


@pytest.mark.parametrize("labels", [["M", "F"], ["Male", "female"]])
def test_labels_that_the_estimator_spells_otherwise_are_refused(labels):
    X = pd.DataFrame({"g": list("ab"), "v": labels})
    model = xs.fit(X.assign(v=["Male", "Female"]), "g; v")
    for before in [], [SimpleImputer(strategy="most_frequent")]:
        with pytest.raises(xs.ModelError, match="spell them alike"):
            model.with_predictor("D", encoded(*before).fit(X, [0, 1]))


@pytest.mark.parametrize("cells", [[" x", "x", "y"], ["NA", None, "y"], ["", ".", "y"]])
def test_cells_that_only_the_estimator_tells_apart_are_refused(cells):
    X = pd.DataFrame({"g": GROUP, "v": column(cells, object)})
    model = xs.fit(X, "g -> v", missing="category")
    for estimator in encoded(), make_pipeline(Step(), Ridge()):
        with pytest.raises(xs.ModelError, match="one state for both"):
            model.with_predictor("D", estimator.fit(X, Y), ["g", "v"], like=X)


def test_a_step_that_draws_is_refused():
    X = pd.DataFrame({"g": GROUP, "v": CODES.sum(axis=0)})
    model = xs.fit(X, "g -> v")
    for step in xs.Residuals("g"), xs.LatentFactors("g"):
        with pytest.raises(xs.ModelError, match="random draws"):
            model.with_predictor("D", make_pipeline(step, Ridge()).fit(X, Y))
    additive = make_pipeline(xs.Residuals("g", noise="additive"), Ridge())
    check(model, additive.fit(X, Y), X)
    check(model, xs.MultiWorldRegressor("g", xs.Residuals("g"), epsilon=9).fit(X, Y), X)
