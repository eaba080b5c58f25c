"""Models far past enumeration, from text to answer, checked against closed forms."""

import math
import random
from collections.abc import Callable
from typing import Any

import exactscm as xs
import numpy as np

from benches.harness import Bench, agree
from benches.peers.measures import report


def _within_a_second(
    bench: Bench, work: str, call: Callable[[], Any], expected: Any
) -> None:
    (ours,) = bench.time(call)
    agree(work, ours.answer, expected, 1e-9)
    bench.limit(work, ours.seconds, 1.0)


def chain(bench: Bench, n: int = 10_000) -> None:
    """X -> W1 -> ... -> Wn -> Y and X -> Y, where U confounds X and Y."""
    rng = random.Random(bench.seed)
    # Each link flips so rarely that X still shows at the far end.
    links = [(rng.randint(1, 99), 10**6 - rng.randint(1, 99)) for _ in range(n)]
    names = ["X", *(f"W{i}" for i in range(1, n + 1))]
    equations = {"X": "bernoulli(0.2 + 0.5 * U)"}
    reach = np.array([0.0, 1.0])  # P(Wi(X=b) = 1), for each b
    for parent, name, (low, high) in zip(names, names[1:], links, strict=False):
        equations[name] = f"bernoulli([{low}e-6, {high}e-6][{parent}])"
        reach = (low + (high - low) * reach) / 1e6
    equations["Y"] = f"bernoulli(0.1 + 0.2 * X + 0.3 * W{n} + 0.3 * U)"

    joint = np.zeros((2, 2, 2, 2))
    for u, g, a, b in np.ndindex(2, 2, 2, 2):
        mass = [0.6, 0.4][u] * [0.8 - 0.5 * u, 0.2 + 0.5 * u][g]
        y = 0.1 + 0.2 * a + 0.3 * reach[b] + 0.3 * u
        joint[g, a, b] += mass * (1 - y), mass * y

    def run() -> dict[str, float]:
        m = xs.SCM(exogenous={"U": "bernoulli(0.4)"}, endogenous=equations)
        return dict(xs.explain(m, x="X", x0=0, x1=1, y="Y == 1"))

    _within_a_second(bench, f"explain, a chain of {n:,}", run, report(joint))


def coins(bench: Bench, n: int = 200) -> None:
    rng = random.Random(bench.seed)
    biases = {f"U{i}": rng.randint(20, 80) / 100 for i in range(n)}
    counts = np.ones(1)
    for p in biases.values():
        counts = np.convolve(counts, [1 - p, p])

    def run() -> float:
        m = xs.SCM(
            exogenous={u: f"bernoulli({p})" for u, p in biases.items()},
            endogenous={"Y": f"{' + '.join(biases)} > {n // 2}"},
        )
        return m.prob("Y == 1")

    work = f"a threshold on a sum of {n} coins"
    _within_a_second(bench, work, run, counts[n // 2 + 1 :].sum())


def observations(bench: Bench, n: int = 2000) -> None:
    """Each has probability under 0.31, so that together they are below 1e-1000."""
    rng = random.Random(bench.seed)
    rates = {f"S{i}": [rng.randint(290, 310) / 1000 for _ in "01"] for i in range(n)}
    log_odds = math.fsum(math.log(p1 / p0) for p0, p1 in rates.values())
    equations = {"H": "bernoulli(0.5)"}
    equations |= {s: f"bernoulli({pair}[H])" for s, pair in rates.items()}
    seen = " and ".join(f"{s} == 1" for s in rates)

    def run() -> float:
        return xs.SCM(endogenous=equations).prob("H == 1", given=seen)

    work = f"a posterior under {n:,} observations"
    _within_a_second(bench, work, run, 1 / (1 + math.exp(-log_odds)))


def noisy_or(bench: Bench, n: int = 200) -> None:
    rng = random.Random(bench.seed)
    strengths = {f"A{i}": rng.randint(100, 2000) / 10**5 for i in range(n)}
    safe = " * ".join(f"(1 - {q} * {a})" for a, q in strengths.items())
    equations = dict.fromkeys(strengths, "bernoulli(0.4)")
    equations["Y"] = f"bernoulli(1 - {safe})"

    def run() -> float:
        return xs.SCM(endogenous=equations).prob("Y == 0")

    expected = math.prod(1 - 0.4 * q for q in strengths.values())
    _within_a_second(bench, f"a noisy-OR of {n} causes", run, expected)


GROUPS = {
    "chain": chain,
    "coins": coins,
    "observations": observations,
    "noisy_or": noisy_or,
}
