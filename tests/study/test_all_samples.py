"""`repeats="all"`, against direct sums."""

import importlib
from itertools import product
from math import comb, prod
from pathlib import Path

import exactscm as xs
import numpy as np
import pytest
from exactscm.study.samples import count_tables, tables
from scipy import stats


@pytest.mark.parametrize(
    ("n", "cells"), [*product([2, 3, 7], [1, 2, 3, 4, 8]), (2, 90)]
)
def test_each_table_comes_once(n, cells):
    count = count_tables(n, cells, 10**6)
    found = tables(n, cells, np.arange(count))
    assert len(np.unique(found, axis=0)) == count == comb(n + cells - 1, n)
    assert (found >= 0).all()
    assert (found.sum(axis=1) == n).all()


def test_walds_saw_tooth_is_a_binomial_sum(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    script = importlib.import_module("wald_coverage")
    monkeypatch.setattr(script, "SIZES", [*range(10, 41), 300])
    [wald] = (own for own in script.main().axes[0].lines if own.get_label() == "Wald")
    for n, coverage in wald.get_xydata():
        p = np.arange(n + 1) / n
        covers = abs(p - 0.2) <= stats.norm.ppf(0.975) * np.sqrt(p * (1 - p) / n)
        direct = stats.binom.pmf(np.arange(n + 1), n, 0.2) @ covers
        assert coverage == pytest.approx(direct, abs=1e-12)
    assert np.diff(wald.get_ydata()).min() < -0.05
    assert "Wilson" in capsys.readouterr().out


def test_against_every_sequence_of_rows():
    equations = {
        "G": "'a' if bernoulli(0.6) else 'b'",
        "Y": "bernoulli(0.3 if G == 'a' else 0.9)",
    }
    law = {("a", 0): 0.42, ("a", 1): 0.18, ("b", 0): 0.04, ("b", 1): 0.36}

    def shrunk(rows):
        ys = [y for g, y in rows if g == "a"]
        return sum(ys) / len(ys) * 0.9

    def estimator(df):
        assert df["G"].dtype == "category"
        return shrunk(zip(df["G"], df["Y"], strict=True))

    model, asked = xs.SCM(endogenous=equations), "E(Y, given=G == 'a')"
    c = xs.crosscheck(model, estimator, 5, "all", estimands=asked)
    samples = [s for s in product(law, repeat=5) if any(g == "a" for g, _ in s)]
    weights = [prod(law[row] for row in rows) for rows in samples]
    errors = np.array([shrunk(rows) - 0.3 for rows in samples])
    bias, square = (np.average(errors**k, weights=weights) for k in (1, 2))
    expected = {"bias": bias, "rmse": square**0.5, "failed": 0.4**5, "bias_mcse": 0}
    expected["empirical_se"] = (square - bias**2) ** 0.5
    assert c.to_frame().iloc[0][list(expected)].to_dict() == pytest.approx(expected)
    assert c.estimates["probability"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("p", "estimator", "verdict"),
    [
        (0.3, lambda df: df.Y.mean(), "ok"),
        (1e-4, lambda df: df.Y.mean(), "ok"),
        (1, lambda df: df.Y.mean(), "ok"),
        (0.3, lambda df: df.Y.mean() + 0.04, "biased"),
        (0.3, lambda df: (v := df.Y.mean(), v - 0.1, v + 0.1), "undercovers"),
        (0.3, lambda df: 0.3 if df.Y.mean() > 0.35 else None, "inconclusive"),
        (0.3, lambda df: df.Y.mean() + 0.3 + 1e9 * (df.Y.sum() > 17), "inconclusive"),
        (0.3, lambda df: df.Y.mean() or np.inf, "not finite"),
    ],
)
def test_exact_verdicts(p, estimator, verdict):
    model = xs.SCM(endogenous={"Y": f"bernoulli({p})"})
    c = xs.crosscheck(model, estimator, 30, "all", estimands="E(Y)")
    assert c.to_frame()["verdict"].tolist() == [verdict]


@pytest.mark.parametrize(
    "estimator",
    [
        lambda df: df.Y[:10].mean(),
        lambda df: df.Y.mean() + np.random.default_rng().normal(0, 0.01),
        lambda df: (df.Y.mean(), 0, 1 + df.Y[0]),
    ],
)
@pytest.mark.parametrize("p", [0.001, 0.3, 0.999])
def test_an_estimator_that_reads_the_order_is_refused(estimator, p):
    model = xs.SCM(endogenous={"Y": f"bernoulli({p})"})
    with pytest.raises(xs.QueryError, match="two orders"):
        xs.crosscheck(model, estimator, 20, "all", estimands="E(Y)")
