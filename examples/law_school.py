"""Predict first-year grades with and without fairness (Kusner et al., 2017).

The data are Wightman's (1998), from the LSAC National Longitudinal Bar Passage Study.
"""

import time
from pathlib import Path

import exactscm as xs
import numpy as np
import pandas as pd
from exactscm.tabular.files import read_table
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde
from scripts import run
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

PROTECTED = ["race", "sex"]
SCORES = ["lsat", "ugpa"]
SWAPS = [
    ("race", "Black", "White"),
    ("race", "Asian", "White"),
    ("race", "Mexican", "White"),
    ("sex", "Female", "Male"),
]


def read(path: Path) -> pd.DataFrame:
    data = read_table(path, [*PROTECTED, *SCORES, "zfya", "first_pf"])
    return data.round({"lsat": 0})  # the model takes it for a count


def knowledge(protected: list[str]) -> xs.LatentFactors:
    """The Level 2 model: race, sex and a latent K cause the scores and the grade."""
    return xs.LatentFactors(
        protected,
        latents="K",
        families={"lsat": "poisson"},
        outcome="zfya",
        scales={"zfya": 1.0},
    )


def predictors() -> dict[str, Pipeline]:
    labels = OneHotEncoder(drop="first", sparse_output=False), PROTECTED
    steps = {
        "Full": make_column_transformer(labels, ("passthrough", SCORES)),
        "Unaware": make_column_transformer(("passthrough", SCORES)),
        "Fair Add": xs.Residuals(PROTECTED, noise="additive"),
        "Fair K": knowledge(PROTECTED),
    }
    return {name: make_pipeline(s, LinearRegression()) for name, s in steps.items()}


def densities(fitted: dict[str, Pipeline], X: pd.DataFrame) -> Figure:
    """Each group's predictions, and theirs in another group under the Level 2 model."""
    figure = Figure((12, 9), layout="constrained")
    axes = figure.subplots(len(fitted), len(SWAPS), sharex="row", sharey="row")
    world = fitted["Fair K"][0]
    for column, (name, own, other) in zip(axes.T, SWAPS, strict=True):
        rows = X[X[name] == own]
        cases = world.counterfactual_distribution(rows, {name: other})
        column[0].set_title(f"{own} students, had they been {other}", fontsize=10)
        column[-1].set_xlabel("predicted first-year average")
        for ax, (label, predictor) in zip(column, fitted.items(), strict=True):
            factual = predictor.predict(rows)
            for scores, weights, legend in (
                (factual, None, "factual"),
                (predictor.predict(cases.X), cases.probability, "counterfactual"),
            ):
                # The default bandwidth would depend on the number of cases.
                density = gaussian_kde(scores, 0.25, weights)
                grid = np.linspace(scores.min() - 0.15, scores.max() + 0.15, 150)
                ax.fill_between(grid, density(grid), alpha=0.5, label=legend)
            ax.set(yticks=[], ylabel=label if column[0] is axes[0, 0] else "")
    axes[0, -1].legend(frameon=False, loc="upper left")
    return figure


def main(data: Path, repeats: int = 20) -> Figure:
    table = read(data)
    X, y = table[PROTECTED + SCORES], table.zfya
    splits = StratifiedShuffleSplit(repeats, test_size=0.2, random_state=0)
    fitted, records = predictors(), []
    for train, test in splits.split(X, table.first_pf):
        for name, predictor in fitted.items():
            start = time.perf_counter()
            predictor.fit(X.iloc[train], y.iloc[train])
            seconds = time.perf_counter() - start
            guesses = predictor.predict(X.iloc[test])
            records.append(
                (name, root_mean_squared_error(y.iloc[test], guesses), seconds)
            )
    results = pd.DataFrame(records, columns=["predictor", "rmse", "seconds"])
    summary = results.groupby("predictor", sort=False).agg(
        RMSE=("rmse", "mean"), sd=("rmse", "std"), seconds=("seconds", "mean")
    )
    print(f"{len(table):,} students, {repeats} splits of 80% and 20%")
    print(summary.round(3).rename_axis(None))
    return densities(fitted, X)


if __name__ == "__main__":
    run(main, "law_school.png", data="race, sex, lsat, ugpa, zfya and first_pf")
