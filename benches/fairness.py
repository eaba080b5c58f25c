"""The law-school latent model against NUTS, and an audit of many strata."""

import random
from typing import Any

import exactscm as xs
import numpy as np
import pandas as pd

from benches.harness import Bench, Side, agree, once, shared

WARMUP, DRAWS = 500, 250
"""One short chain, which favours the peer. A shorter one often fails to converge."""


def _nuts(X: pd.DataFrame, y: pd.Series, seed: int) -> np.ndarray:
    """The posterior mean of each student's K."""
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    labels = pd.get_dummies(X[["race", "sex"]], drop_first=True).to_numpy(np.float32)
    design = np.c_[np.ones(len(X), np.float32), labels - labels.mean(axis=0)]

    def model() -> None:
        weights = numpyro.sample(
            "weights", dist.Normal(0, 10).expand([3, design.shape[1]])
        )
        loadings = numpyro.sample("loadings", dist.HalfNormal(10).expand([3]))
        sigma = numpyro.sample("sigma", dist.HalfNormal(1))
        k = numpyro.sample("K", dist.Normal().expand([len(X)]))
        eta = weights @ design.T + loadings[:, None] * k
        numpyro.sample("ugpa", dist.Normal(eta[0], sigma), obs=X.ugpa.to_numpy())
        rate = jax.numpy.exp(eta[1])
        numpyro.sample("lsat", dist.Poisson(rate), obs=X.lsat.to_numpy(int))
        numpyro.sample("zfya", dist.Normal(eta[2], 1), obs=y.to_numpy())

    chain = MCMC(NUTS(model), num_warmup=WARMUP, num_samples=DRAWS, progress_bar=False)
    chain.run(jax.random.key(seed))
    return np.asarray(chain.get_samples()["K"].mean(axis=0))


def fair_k(bench: Bench) -> None:
    data = pd.read_csv(shared("data", "law_school.csv.gz")).round({"lsat": 0})
    data = data.sample(frac=0.8, random_state=bench.seed)
    X, y = data[["race", "sex", "lsat", "ugpa"]], data.zfya
    learner = xs.LatentFactors(
        ["race", "sex"],
        families={"lsat": "poisson"},
        outcome="y",
        scales={"y": 1},
        adapt=False,
    )
    work = f"Fair K, {len(X):,} students"
    (ours,) = bench.time(lambda: learner.fit_transform(X, y)[:, 0])
    bench.limit(work, ours.seconds, 2)
    theirs = once(lambda: _nuts(X, y, bench.seed))
    # A sampler's answer is noisy, so the two are compared by their correlation.
    correlation = np.corrcoef(ours.answer, theirs.answer)[0, 1]
    agree(work, correlation, 1, 0.01)
    note = f"{WARMUP} + {DRAWS} draws; the K correlate at {correlation:.4f}"
    bench.ratio(work, ours.seconds, "NumPyro NUTS", theirs.seconds, floor=20, note=note)


def _lender(seed: int, features: int) -> xs.SCM:
    """X and a hidden cause act on each feature, and a rule counts the features."""
    rng = random.Random(seed)

    def chance() -> str:
        base, hidden, group = (rng.randint(5, 30) / 100 for _ in range(3))
        return f"bernoulli({base} + {hidden}*U + {group}*X)"

    equations = {f"W{k}": chance() for k in range(features)}
    rule = f"{' + '.join(equations)} > {features // 2}"
    roles = {"X": "bernoulli(0.4)", "Y": chance(), "D": rule}
    return xs.SCM({"U": "bernoulli(0.5)"}, equations | roles)


def strata(bench: Bench) -> None:
    def read_all(model: xs.SCM) -> dict[str, Any]:
        return dict(xs.audit(model, x="X", truth="Y"))

    (ours,) = bench.time(Side(read_all, lambda: _lender(bench.seed, 16)))
    model = _lender(bench.seed, 16)
    worst = xs.audit(model, x="X", truth="Y").worst("counterfactual_fairness")
    given = " and ".join(f"{name} == {value}" for name, value in worst.stratum.items())
    alone = model.prob(f"D(X={worst.other}) != D", given)
    agree("audit", ours.answer["counterfactual_fairness"], alone)
    bench.limit(f"audit, all 12 keys, {2**17:,} strata", ours.seconds, 1)


GROUPS = {"strata": strata, "fair_k": fair_k}
