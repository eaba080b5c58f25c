"""By cost, a sweep is recorded, weighed from truth tables, or asked point by point."""

import random
from concurrent.futures import ThreadPoolExecutor

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

LATTICE = """xs.SCM(parameters={"p": 0.1}, endogenous={
    f"V{i}_{j}": f"bernoulli(p{f' + 0.31*V{i-1}_{j}' * (i > 0)}"
    f"{f' + 0.27*V{i}_{j-1}' * (j > 0)})" for i in range(12) for j in range(12)})"""


def score(count, outcome):
    """The text of a model in which Y reads a sum with very many values."""
    rng = random.Random(0)
    total = " + ".join(f"{round(rng.uniform(-1, 1), 7)}*A{i}" for i in range(count))
    equations = {f"A{i}": "bernoulli(0.4)" for i in range(count)}
    return f"xs.SCM(None, {equations | {'Y': outcome.format(total)}}, {{'p': 0.1}})"


@pytest.mark.parametrize(
    ("text", "event"),
    [
        (LATTICE, "V11_11"),
        (score(21, "{} > p"), "Y"),
        (score(21, "{} + p*A0 > 0.2"), "Y"),
        (score(21, "{} <= sqrt(p)"), "Y"),
    ],
    ids=["lattice", "threshold", "weight", "root"],
)
def test_a_program_that_would_be_huge_is_not_recorded(capped, text, event):
    gap = f"""(lambda m, ps: max(abs(
        m.prob({event!r}, over={{"p": ps}}) - [m.at(p=p).prob({event!r}) for p in ps]
    )))({text}, [0.1, 0.2])"""
    assert float(capped(gap)) < 1e-13


@pytest.mark.parametrize("count", [30_000, 500], ids=["recorded", "one by one"])
def test_a_long_sweep_can_be_interrupted(count):
    class Stop(Exception):
        pass

    def stop(share):
        raise Stop

    over = {"p": np.linspace(0.1, 0.2, count)}
    with pytest.raises(Stop):
        eval(LATTICE).prob("V11_11", over=over, progress=stop)


def test_a_program_that_outgrows_the_memory_gives_way():
    chain = {f"V{i}": f"bernoulli(p + 0.5*V{i - 1})" for i in range(1, 400)}
    m, p = xs.SCM(None, {"V0": "0", **chain}, {"p": 0.1}), np.linspace(0, 0.5, 20)
    assert_allclose(m.prob("V399", over={"p": p}, memory=1_000_000), 2 * p, 1e-12)


@pytest.mark.parametrize("comparison", ["<", "<=", "==", "!=", ">=", ">"])
def test_a_threshold_on_a_long_sum(comparison):
    coins = {f"A{i}": "bernoulli(0.4)" for i in range(12)}
    m = xs.SCM(None, coins, {"t": 0})
    event = f"({' + '.join(coins)}) / 2 - 1 {comparison} t"
    values = np.arange(-8, 25) / 4
    expected = [m.at(t=t).prob(event, exact=True) for t in values]
    assert_allclose(m.prob(event, over={"t": values}), np.array(expected, float), 1e-13)


def test_points_that_all_round_differently():
    m = xs.SCM(None, {"U": "bernoulli(0.25)", "Y": "round(t + U/2)"}, {"t": 0})
    t = np.random.default_rng(0).permutation(3000) * 1.25
    found = m.mean("Y", over={"t": t})
    assert_allclose(found, 0.75 * np.round(t) + 0.25 * np.round(t + 0.5), 1e-14)
    assert_array_equal(found, m.mean("Y", over={"t": t}, threads=1))
    law = m.distribution("Y", given="t < 700", over={"t": t[:600]})
    assert law.impossible == np.sum(t[:600] >= 700)
    assert_allclose(
        sum(y * p for y, p in law.items())[t[:600] < 700], found[:600][t[:600] < 700]
    )


def circuit(seed):
    """A dense circuit, each of whose sources of two or three states has a parameter."""
    rng = random.Random(seed)
    draws = ["bernoulli({0})", "categorical({{0: {0}/3, 1: 1 - {0}, 2: {0}*2/3}})"]
    noise = {f"U{i}": draws[i % 5 < seed].format(f"p{i}") for i in range(14)}
    gates, names = {"X": "(U0 + U1 + U2) % 2"}, [*noise]
    for i in range(20):
        a, b, c = names[i], *rng.sample([*names, "X"], 2)
        gates[f"G{i}"] = rng.choice([f"({a} + {b} + {c}) % 2", f"{a} + {b} + {c} > 1"])
        names.append(f"G{i}")
    gates["Y"] = f"(X + {' + '.join(names[14:])}) % 3"
    return xs.SCM(noise, gates, {f"p{i}": 0.5 for i in range(14)})


@pytest.mark.parametrize("seed", range(3))
def test_every_probability_of_the_noise_moves(seed):
    m, way = circuit(seed), {"method": "enumerate"}
    values = np.random.default_rng(seed).uniform(size=(203, 14))
    values[0, 5:], values[1, 3:9], values[2] = 0, 1, 1e-90
    over = pd.DataFrame(values, columns=list(m.parameters))
    report = xs.explain(m, "X", 0, 1, "Y == 1", over=over, **way)
    law = m.distribution("Y", "G19", given="U3 and U4", over=over, **way)
    for k in [0, 1, 2, 101, 202]:
        there = m.at(**over.iloc[k])
        for key, value in xs.explain(there, "X", 0, 1, "Y == 1").items():
            assert report[key][k] == pytest.approx(value, abs=1e-13), (k, key)
        for label, p in there.distribution("Y", "G19", given="U3 and U4").items():
            assert law[label][k] == pytest.approx(p, rel=1e-11, abs=1e-320), k
    with ThreadPoolExecutor(1) as pool:
        shared = xs.explain(m, "X", 0, 1, "Y == 1", over=over, executor=pool, **way)
    assert_array_equal(shared["TV"], report["TV"])
