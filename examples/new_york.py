"""Arrests in New York's stops of 2014, had everyone been of one race.

The model is Kusner et al.'s (2017): race and a latent that is independent of it cause
what happens in a stop. The data are the New York City Police Department's.
"""

from pathlib import Path

import exactscm as xs
import numpy as np
import pandas as pd
from exactscm.tabular.files import read_table
from matplotlib.figure import Figure
from scripts import run

EVENTS = ["arrested", "frisked", "searched", "weapon", "force", "summons"]
PLACE = ["x_coord", "y_coord"]
RACES = ["White", "Black Hispanic"]


def maps(stops: pd.DataFrame, arrests: dict[str, pd.Series]) -> Figure:
    """Arrests by place, and how they would change."""
    figure = Figure((14, 5), layout="constrained")
    axes = figure.subplots(1, len(arrests))
    x, y = stops[PLACE].to_numpy().T
    for ax, (name, chance) in zip(axes, arrests.items(), strict=True):
        change = chance is not arrests["as observed"]
        cells = ax.hexbin(
            x,
            y,
            chance - change * stops.arrested,
            gridsize=32,
            reduce_C_function=np.sum,
            cmap="RdBu_r" if change else "viridis",
            edgecolors="lightgrey",
            linewidths=0.2,
        )
        if change:
            cells.set_clim(-30, 30)
        label = "change in arrests" if change else "arrests"
        extend = "both" if change else "neither"
        figure.colorbar(cells, label=label, shrink=0.7, extend=extend)
        ax.set(title=f"{chance.sum():,.0f} arrests {name}", aspect="equal")
        ax.set_axis_off()
    return figure


def main(data: Path) -> Figure:
    stops = read_table(data, ["race", "sex", *EVENTS, *PLACE]).dropna(subset=PLACE)
    stops = stops[(stops.sex == "Male") & ~stops.race.isin(["Other", "Unknown"])]
    X = stops[["race", *EVENTS]]
    world = xs.LatentFactors("race", adapt=False).fit(X)
    arrests = {"as observed": X.arrested}
    for race in RACES:
        arrests[f"had all been {race}"] = world.counterfactuals(
            X, {"race": race}
        ).arrested
    print(f"{len(X):,} stops of males, of known race and place")
    for name, chance in arrests.items():
        print(f"  Arrests {name:28} {chance.sum():6,.0f}  {chance.mean():6.1%}")
    return maps(stops, arrests)


if __name__ == "__main__":
    run(main, "new_york.png", data="race, sex, the six indicators and the coordinates")
