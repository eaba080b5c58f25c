"""How often `Bounds.bootstrap` covers each true end: the target is 93% or more."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any, NamedTuple

import exactscm as xs
import numpy as np

from benches.harness import Bench

SAMPLES, REPEATS = 400, 200
"""The samples, and the resamples of each, for `--seconds 1`. The coverage then varies
by about 1% by chance. Both shrink with the seconds, the resamples to 20 at least."""

IV = "Z -> X -> Y; X <-> Y"
EFFECT = "Y(X=1) - Y(X=0)"


class Case(NamedTuple):
    equations: dict[str, str]
    graph: str = IV
    rows: int = 1000
    query: str = EFFECT
    options: dict[str, Any] = {}  # noqa: RUF012


def instrument(levels: int, strength: float) -> dict[str, str]:
    return {
        "Z": f"uniform(range({levels}))",
        "X": f"bernoulli(0.3 + 0.1*U + {strength} * Z / {levels - 1})",
        "Y": "bernoulli(0.3 + 0.1*U)",
    }


CASES = {
    "idle instrument": Case(instrument(4, 0)),
    "weak instrument": Case(instrument(2, 0.04)),
    "strong instrument": Case(instrument(2, 0.3)),
    "many-valued instrument": Case(instrument(12, 0.05)),
    "no defiers": Case(instrument(2, 0.01), options={"assume": "X(Z=1) >= X(Z=0)"}),
    "rare outcome": Case(
        {"X": "bernoulli(0.5)", "Y": "bernoulli(0.001 + 0.004*X)"},
        "X -> Y",
        query="Y(X=1) > Y(X=0)",
    ),
    "necessity": Case(
        {"X": "bernoulli(0.3)", "Y": "bernoulli(0.3 + 0.05*X)"},
        "X -> Y",
        300,
        "Y(X=0) == 0",
        {"given": "X == 1 and Y == 1"},
    ),
    "empty strata": Case(
        {
            "Z": "uniform(range(30))",
            "X": "bernoulli(0.1 + 0.02*Z)",
            "Y": "bernoulli(0.1 + 0.3*X + 0.02*Z)",
        },
        "Z -> X -> Y; Z -> Y",
        200,
    ),
}


def misses(case: Case, samples: int, seed: int, repeats: int) -> np.ndarray:
    """The share of samples whose interval misses the lower end, and the upper."""
    model = xs.SCM({"U": "uniform(range(5))"}, case.equations)
    population = model.distribution(*case.equations).rename("p").reset_index()
    asked = case.graph, case.query
    truth = xs.bounds(population, *asked, weights="p", **case.options)
    missed = np.zeros(2)
    for k in range(samples):
        df = model.sample(case.rows, seed=seed * samples + k)
        found = xs.bounds(df, *asked, alpha=0, **case.options).bootstrap(
            repeats, seed=k
        )
        pairs = zip(found, truth, strict=True)
        missed += [not low - 1e-9 <= end <= high + 1e-9 for (low, high), end in pairs]
    return missed / samples


def coverage(bench: Bench) -> None:
    samples = max(round(SAMPLES * bench.seconds), 2)
    repeats = int(np.clip(REPEATS * bench.seconds, 20, REPEATS))
    names = list(bench.cases(CASES))
    run = partial(misses, samples=samples, seed=bench.seed, repeats=repeats)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        shares = pool.map(run, map(CASES.get, names))
        for name, share in zip(names, shares, strict=True):
            bench.limit(f"an end is missed, {name}", 100 * share.max(), 7, "%")


GROUPS = {"ends": coverage}

SEEDS = {"ends": 1}
