"""Simulation studies: the time that `crosscheck` adds, and how it scales."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import exactscm as xs
import pandas as pd

from benches.harness import Bench, Disagreement, Skip

EQUATIONS = {
    "Z": "bernoulli(0.5)",
    "X": "bernoulli(0.2 + 0.6*Z)",
    "Y": "bernoulli(0.1 + 0.3*X + 0.2*Z + 0.2*X*Z)",
}
ROWS, SECONDS = 500, 1e-3


def estimator(df: pd.DataFrame) -> tuple[float, float, float]:
    """A mean and its interval, and then busy until it has had 1 ms of a processor."""
    end, y = time.thread_time() + SECONDS, df["Y"].to_numpy()
    value, reach = y.mean(), 1.96 * y.std() / len(y) ** 0.5
    while time.thread_time() < end:
        pass
    return value, value - reach, value + reach


def _study(bench: Bench, repeats: int, **options: Any) -> pd.DataFrame:
    model, mean = xs.SCM(endogenous=EQUATIONS), {"mean": "E(Y)"}
    return xs.crosscheck(
        model, estimator, ROWS, repeats, bench.seed, estimands=mean, **options
    ).to_frame()


def overhead(bench: Bench, repeats: int = 1000) -> None:
    """From the model's text to the report, against the estimator's calls alone."""
    df = xs.SCM(endogenous=EQUATIONS).sample(ROWS, bench.seed)
    ours, alone = bench.time(
        lambda: _study(bench, repeats), lambda: [estimator(df) for _ in range(repeats)]
    )
    added = 100 * (ours.seconds / alone.seconds - 1)
    bench.limit(f"overhead on 1 ms, {ROWS} rows a sample", added, 10, "%")


def processes(bench: Bench, repeats: int = 2000) -> None:
    if (os.cpu_count() or 1) < 2:
        raise Skip("it needs two cores")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        _study(bench, 200, executor=pool)  # The workers start, and load their modules.
        two, one = bench.time(
            lambda: _study(bench, repeats, executor=pool),
            lambda: _study(bench, repeats),
        )
    if not two.answer.equals(one.answer):
        raise Disagreement("two processes gave another report than one")
    work = f"{repeats:,} repeats of 1 ms, on two processes"
    bench.ratio(work, two.seconds, "one process", one.seconds, floor=1.8)


GROUPS = {"overhead": overhead, "processes": processes}
SEEDS = {"overhead": 3, "processes": 3}
