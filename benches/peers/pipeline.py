"""The doubly robust estimator as a plain scikit-learn pipeline.

It has the same formula and learners: additive models on splines and one-hot labels, and
LightGBM's trees on top, stopped early. It does less than `xs.estimate`: it gives six
parts and not 18 measures, and neither tunes penalties nor tests overlap and residuals.
"""

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    SplineTransformer,
)

_TREES = {
    "learning_rate": 0.3,
    "num_leaves": 20,
    "early_stopping_round": 8,
    "num_threads": 1,
    "verbosity": -1,
}


def _features(df: pd.DataFrame, names: list[str]):
    numbers = [name for name in names if df[name].dtype.kind in "iuf"]
    sparse = [name for name in numbers if (df[name] == 0).mean() > 0.5]
    counts = FunctionTransformer(lambda v: np.hstack([v > 0, np.log1p(np.abs(v))]))
    return make_column_transformer(
        (SplineTransformer(), [name for name in numbers if name not in sparse]),
        (counts, sparse),
        (OneHotEncoder(), [name for name in names if name not in numbers]),
    ).fit_transform(df)


def _regress(features, target, rows):
    """A function that predicts, fitted on some rows."""
    binary = np.isin(target[rows], (0, 1)).all()
    additive = LogisticRegression(max_iter=1000) if binary else Ridge()
    additive.fit(features[rows], target[rows])
    linear = additive.decision_function if binary else additive.predict
    trained, held = (
        lightgbm.Dataset(
            features[some], target[some], init_score=linear(features[some])
        )
        for some in train_test_split(rows, test_size=0.2, random_state=0)
    )
    settings = _TREES | {"objective": "binary" if binary else "regression"}
    trees = lightgbm.train(settings, trained, valid_sets=[held.set_reference(trained)])
    link = expit if binary else np.asarray
    return lambda new: link(
        linear(new) + trees.predict(new, raw_score=True, num_threads=1)
    )


def parts(
    df: pd.DataFrame, x: np.ndarray, y: np.ndarray, z: list[str], w: list[str]
) -> dict[str, tuple[float, float]]:
    """The six parts, each with its standard error. `x` and `y` are by row."""
    on_z, on_zw = _features(df, z), _features(df, z + w)
    p_z, p_zw = np.empty((2, len(df)))
    outcome, plain = np.empty((2, 2, len(df)))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(df, x):
        p_z[test] = _regress(on_z, x, train)(on_z[test])
        p_zw[test] = _regress(on_zw, x, train)(on_zw[test])
        for a in (0, 1):
            own = train[x[train] == a]
            outcome[a, test] = _regress(on_zw, y, own)(on_zw[test])
            plain[a, test] = _regress(on_z, y, own)(on_z[test])

    found = {}
    for g, sign in (1, 1), (0, -1):
        # In the group g, first y and then w too are moved to those of the group a.
        a, inside = 1 - g, x == g
        odds_z, odds_zw = (_weights(p if g else 1 - p, inside) for p in (p_z, p_zw))
        steps = [
            inside * y,
            inside * outcome[a] + ~inside * odds_zw * (y - outcome[a]),
            inside * plain[a] + ~inside * odds_z * (y - plain[a]),
        ]
        terms = [_mean(step, inside) for step in steps] + [_mean(~inside * y, ~inside)]
        for k, name in enumerate(("direct", "indirect", "spurious")):
            scores = sign * (terms[k] - terms[k + 1])
            found[f"x{g} {name}"] = scores.mean(), scores.std() / np.sqrt(len(df))
    return found


def _weights(p: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Density ratios capped at 100, by which the other rows add up to the group."""
    ratios = np.minimum(p / (1 - p) * (~inside).sum() / inside.sum(), 100)
    return ratios * inside.sum() / ratios[~inside].sum()


def _mean(scores: np.ndarray, group: np.ndarray) -> np.ndarray:
    """A mean over a group, plus each row's influence on it."""
    value = scores.sum() / group.sum()
    return value + (scores - group * value) / group.mean()
