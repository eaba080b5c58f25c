"""Rows of evidence: a posterior for each row, and a fit with a hidden cause."""

import importlib
from functools import partial

import exactscm as xs
import numpy as np
import pandas as pd

from benches.harness import Bench, Side, agree, once, shared
from benches.peers import bif
from benches.peers.rows import Floats, by_einsum, em_by_pgmpy

ROWS = 100_000
SEEDS = {"fit": 1}


def posteriors(bench: Bench) -> None:
    """A random variable given all the leaves, and given a random half of the others."""
    rng = np.random.default_rng(bench.seed)
    for name in bench.cases(["alarm", "hepar2", "win95pts"]):
        path = shared("networks", f"{name}.bif.gz")
        network, df = bif.read(path), xs.load(path).sample(ROWS, bench.seed)
        causes = sorted(
            {parent for node in network.values() for parent in node.parents}
        )
        target = str(rng.choice(causes))
        others = rng.permutation([v for v in network if v != target]).tolist()
        evidence = {
            "its leaves": [v for v in network if v not in causes],
            "half of it": others[: len(others) // 2],
        }
        event = f"`{target}` == {network[target].states[0]!r}"
        for label, seen in evidence.items():
            codes = {v: df[v].cat.codes.to_numpy(np.intp) for v in seen}
            ask = partial(xs.SCM.prob, event=event, given=df[seen])
            bench.race(
                f"{name}: 10^5 rows of {label}",
                Side(ask, partial(xs.load, path)),
                "opt_einsum",
                by_einsum(network, target, codes),
                floor=3,
                aim=10,
            )


def latent_classes(prior: Floats, rates: Floats) -> xs.SCM:
    """A hidden class, and binary items whose rates depend on it."""
    classes, items = map(range, rates.shape)
    shares = [f"h{c}" for c in classes[:-1]]
    row = ", ".join(
        f"{c}: {p}" for c, p in enumerate([*shares, " - ".join(["1", *shares])])
    )
    equations = {
        f"A{k}": f"bernoulli({{{', '.join(f'{c}: p{c}_{k}' for c in classes)}}}[H])"
        for k in items
    }
    parameters = dict(zip(shares, prior.tolist(), strict=False))
    parameters |= {f"p{c}_{k}": rates[c, k] for c in classes for k in items}
    return xs.SCM({"H": f"categorical({{{row}}})"}, equations, parameters)


def fit(bench: Bench, items: int = 10) -> None:
    """Both start at one point. Ours also tries others, and finds standard errors."""
    rng = np.random.default_rng(bench.seed)
    prior, rates = np.array([0.6, 0.4]), rng.uniform(0.05, 0.95, (2, items))
    df: pd.DataFrame = latent_classes(prior, rates).sample(ROWS, bench.seed)
    start = np.full(2, 0.5), rng.uniform(0.3, 0.7, rates.shape)
    [ours] = bench.time(
        Side(partial(xs.SCM.fit, df=df), partial(latent_classes, *start))
    )
    importlib.import_module("pgmpy.parameter_estimator")  # Loading it is not timed.
    theirs = once(partial(em_by_pgmpy, df, *start, 1e-4))
    # EM only approaches the maximum. A gap of 1 is within the sampling error.
    height = latent_classes(*theirs.answer).log_likelihood(df)
    agree("the log-likelihood", ours.answer.log_likelihood, height, 1)
    work = f"a hidden class, {items} items, 10^5 rows"
    bench.ratio(work, ours.seconds, "pgmpy's EM", theirs.seconds, floor=10, aim=100)


GROUPS = {"posteriors": posteriors, "fit": fit}
