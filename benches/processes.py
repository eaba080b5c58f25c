"""Long processes, from text to answer. Each is checked by a forward recursion."""

import math
import random
from collections.abc import Callable

import exactscm as xs
import numpy as np

from benches.harness import Bench, agree

SECONDS, AIM = 1.0, 0.05


def _row(bench: Bench, work: str, answer: Callable[[], float], truth: float) -> None:
    (ours,) = bench.time(answer)
    agree(work, ours.answer, truth)
    bench.limit(work, ours.seconds, SECONDS, aim=AIM)


def regime(bench: Bench, steps: int = 200) -> None:
    """Treat whenever the last test was bad. A hidden frailty confounds every step."""
    rng = random.Random(bench.seed)
    chances = [[rng.randint(5, 95) / 100 for _ in range(8)] for _ in range(steps)]
    equations = {"L0": "bernoulli(0.5)"}
    for t, row in enumerate(chances):
        equations[f"A{t}"] = f"bernoulli(0.2 + 0.4*L{t} + 0.3*U)"
        equations[f"L{t + 1}"] = f"bernoulli({row}[4*U + 2*L{t} + A{t}])"
    query = f"L{steps}({', '.join(f'A{t} := L{t}' for t in range(steps))})"

    bad = np.full(2, 0.5)  # for each frailty
    for table in np.reshape(chances, (steps, 2, 2, 2)):
        bad = (1 - bad) * table[:, 0, 0] + bad * table[:, 1, 1]
    _row(
        bench,
        f"a dynamic regime of {steps} steps",
        lambda: xs.SCM({"U": "bernoulli(0.3)"}, equations).mean(query),
        bad @ [0.7, 0.3],
    )


def epidemic(bench: Bench, people: int = 50, steps: int = 10) -> None:
    """The mean number whom a Reed-Frost epidemic spares."""
    escape = random.Random(bench.seed).randint(950, 980) / 1000
    equations = {"I0": "1", "S0": f"{people - 1}"}
    for t in range(steps):
        equations[f"I{t + 1}"] = f"binomial(S{t}, 1 - {escape}**I{t})"
        equations[f"S{t + 1}"] = f"S{t} - I{t + 1}"

    law = np.zeros((people, people))  # by the susceptible, and then by the cases
    law[people - 1, 1] = 1
    for _ in range(steps):
        last, law = law, np.zeros_like(law)
        spared = escape ** np.arange(people)
        for s in range(people):
            for k in range(s + 1):
                chance = math.comb(s, k) * (1 - spared) ** k * spared ** (s - k)
                law[s - k, k] = last[s] @ chance
    _row(
        bench,
        f"Reed-Frost, {people} people and {steps} steps",
        lambda: xs.SCM(endogenous=equations).mean(f"S{steps}"),
        law.sum(axis=1) @ np.arange(people),
    )


GROUPS = {"regime": regime, "epidemic": epidemic}
