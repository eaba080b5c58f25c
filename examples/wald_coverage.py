"""The exact coverage of two 95% intervals for a proportion of 0.2, at each n to 100.

Wald's interval falls short, in a saw-tooth: one more row can cost several points of
coverage. A simulation would need a great many repeats at each size to show that.
"""

from math import sqrt

import exactscm as xs
import pandas as pd
from matplotlib.figure import Figure
from scripts import run

Z = 1.959963984540054
SIZES = range(10, 101)


def wald(df: pd.DataFrame) -> tuple[float, float, float]:
    n, p = len(df), df["Y"].to_numpy().mean()
    reach = Z * sqrt(p * (1 - p) / n)
    return p, p - reach, p + reach


def wilson(df: pd.DataFrame) -> tuple[float, float, float]:
    n, p = len(df), df["Y"].to_numpy().mean()
    centre = (n * p + Z**2 / 2) / (n + Z**2)
    reach = Z * sqrt(n * p * (1 - p) + Z**2 / 4) / (n + Z**2)
    return p, centre - reach, centre + reach


def main() -> Figure:
    check = xs.crosscheck(
        xs.SCM(endogenous={"Y": "bernoulli(0.2)"}),
        {"Wald": wald, "Wilson": wilson},
        estimands={"p": "P(Y == 1)"},
        n=SIZES,
        repeats="all",
    )
    coverage = check.to_frame()["coverage"].xs("p", level="measure").unstack()
    figure = Figure((8, 4), layout="constrained")
    ax = figure.add_subplot(xlabel="n", ylabel="exact coverage")
    ax.axhline(0.95, color="grey", linewidth=1)
    print("The least coverage:")
    for name, curve in coverage.items():
        print(f"  {name:7} at n = {curve.idxmin():<4} {curve.min():.6f}")
        ax.plot(curve, ".-", linewidth=1, markersize=4, label=name)
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    run(main, "wald_coverage.png")
