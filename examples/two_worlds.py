"""Accuracy against epsilon, when fair in two causal worlds (Russell et al., 2017).

In one world the noise is additive (Level 3), and in the other there are latents
(Level 2). The COMPAS data are ProPublica's (Angwin, Larson, Mattu and Kirchner, 2016).
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import exactscm as xs
import law_school
import pandas as pd
from exactscm.tabular.files import read_table
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scripts import run
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import train_test_split

COUNTS = ["priors_count", "juv_fel_count", "juv_misd_count"]
RECORD = ["felony", *COUNTS]
OBSERVED = [f"{cause} -> {effect}" for cause in ("race", "age") for effect in RECORD]
LATENT = [
    "juvenile <-> adult",
    "juv_fel_count <- juvenile -> juv_misd_count",
    "felony <- adult -> priors_count",
    *(f"{cause} -> score" for cause in ("adult", "race", "age", *RECORD)),
]


class Study(NamedTuple):
    title: str
    X: pd.DataFrame
    y: pd.Series
    worlds: dict[str, Any]
    epsilons: Sequence[float]


def law(path: Path) -> Study:
    data = law_school.read(path)
    data = data[data.race.isin(["Black", "White"])]
    worlds = {
        "additive": xs.Residuals("race", noise="additive"),
        "latent": law_school.knowledge(["race"]),
    }
    X, epsilons = data[["race", *law_school.SCORES]], [0, 0.1, 0.2, 0.3, 0.5, 0.8, 1.2]
    return Study("Law school: first-year average", X, data.zfya, worlds, epsilons)


def compas(path: Path) -> Study:
    data = read_table(path, ["race", "age", "c_charge_degree", *COUNTS, "decile_score"])
    data = data[data.race.isin(["African-American", "Caucasian"])]
    X = data.assign(felony=data.c_charge_degree == "F")[["race", "age", *RECORD]]
    worlds = {
        "additive": xs.Residuals("race", ";".join(OBSERVED), noise="additive"),
        "latent": xs.LatentFactors(
            "race",
            ";".join(OBSERVED + LATENT),
            latents=["juvenile", "adult"],
            families=dict.fromkeys(COUNTS, "poisson"),
            outcome="score",
        ),
    }
    epsilons = [0, 0.1, 0.25, 0.5, 1, 2, 3, 4]
    return Study("COMPAS: decile score", X, data.decile_score, worlds, epsilons)


def compare(study: Study, ax: Axes) -> None:
    X, test, y, truth = train_test_split(
        study.X, study.y, test_size=0.2, random_state=0
    )
    fitted = {k: [FrozenEstimator(w.fit(X, y))] for k, w in study.worlds.items()}
    fitted["both"] = [*fitted["additive"], *fitted["latent"]]
    errors = pd.DataFrame(index=pd.Index(study.epsilons, name="epsilon"))
    for name, worlds in fitted.items():
        path = xs.MultiWorldRegressor("race", worlds).path(X, y, study.epsilons)
        errors[name] = [rmse(truth, learner.predict(test)) for learner in path]
    errors["both: lambda"] = [learner.lambda_ for learner in path]
    free = xs.MultiWorldRegressor("race", lambdas=[0], coverage=0).fit(X, y)
    ends = {
        "unconstrained": rmse(truth, free.predict(test)),
        "a constant": rmse(truth, [y.mean()] * len(truth)),
    }
    print(f"\n{study.title}. Test RMSE when fair in these worlds:")
    print(errors.round(3))
    print(", ".join(f"{name} {error:.3f}" for name, error in ends.items()))
    for name, style in zip(fitted, ("s-", "o-", "kx--"), strict=True):
        ax.plot(errors[name], style, label=f"fair in: {name}")
    for name, error in ends.items():
        ax.axhline(error, color="grey", linestyle=":")
        ax.annotate(
            name, (0.02, error), xycoords=("axes fraction", "data"), va="bottom"
        )
    ax.set(title=study.title, xlabel="ε", ylabel="test RMSE")
    ax.legend(frameon=False, loc="center right")


def main(law_data: Path, compas_data: Path) -> Figure:
    figure = Figure((11, 4.5), layout="constrained")
    studies = law(law_data), compas(compas_data)
    for study, ax in zip(studies, figure.subplots(1, 2), strict=True):
        compare(study, ax)
    return figure


if __name__ == "__main__":
    run(
        main,
        "two_worlds.png",
        law_data="as for law_school.py",
        compas_data="its scores",
    )
