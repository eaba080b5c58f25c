"""A mean, and a difference of means, keeps its digits on any offset."""

import random
from fractions import Fraction

import exactscm as xs
import numpy as np
import pytest


def shifted(outcome, chance="0.3 + effect*X"):
    equations = {
        "Z": "bernoulli(0.3)",
        "X": "bernoulli(0.4 + 0.2*Z)",
        "Known": "bernoulli(0.9)",
        "W": f"bernoulli({chance})",
        "Y": outcome,
    }
    return xs.SCM(endogenous=equations, parameters={"effect": 0.001})


OUTCOMES = [
    "1700000000000 + W + bernoulli(0.5)",
    "-1e30 + W",
    "[1700000000000, 1700000000001][W]",
    "(1700000000000 + W/0.9) * Known",
    "1e15 * Known + W",
    "1700000000000 + W/0.9 if Known else -999",
    "1e12 * uniform(range(5)) if not Known else W/0.9",
]


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("chance", ["0.3 + effect*X", "logistic(1) + effect*X"])
def test_an_effect_on_a_large_offset(outcome, chance):
    model = shifted(outcome, chance)
    effect = pytest.approx(0.001, rel=1e-9)
    assert model.mean("Y(X=1) - Y(X=0)") == effect
    report = xs.explain(model, "X", 0, 1, "Y")
    assert report["TV"] == effect
    assert report["NIE(x0,x1)"] == effect
    assert type(report["TV"]) is float


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_sweeps_and_gradients_on_a_large_offset(outcome):
    model, effects = shifted(outcome), np.linspace(0.001, 0.002, 9)
    swept = xs.explain(model, "X", 0, 1, "Y", over={"effect": effects})
    assert np.allclose(swept["TV"], effects, rtol=1e-9, atol=0)
    swept = model.mean("Y(X=1) - Y(X=0)", over={"effect": effects})
    assert np.allclose(swept, effects, rtol=1e-9, atol=0)
    if outcome in OUTCOMES[:3]:
        assert model.gradient("Y(X=1)")["effect"] == pytest.approx(1, rel=1e-9)
    else:
        with pytest.raises(xs.QueryError, match="floats would lose"):
            model.gradient("Y(X=1)")


def test_an_effect_on_an_event_that_is_all_but_certain():
    equations = {"X": "bernoulli(0.5)", "Y": "bernoulli(1 - 1e-20 - 2e-20*X)"}
    model, effect = (
        xs.SCM(endogenous=equations),
        pytest.approx(-2e-20, rel=1e-12, abs=0),
    )
    assert model.mean("Y(X=1) - Y(X=0)") == effect
    assert xs.explain(model, "X", 0, 1, "Y == 1")["TV"] == effect


@pytest.mark.parametrize(
    "query", ["1 - A", "2 - A - B", "A + 3*B - 4", "5 - 2*A - 3*B"]
)
def test_a_sum_of_complements(query):
    chances = {"A": "bernoulli(1 - 1e-20)", "B": "bernoulli(1 - 3e-30)"}
    model = xs.SCM(endogenous=chances)
    truth = model.mean(query, exact=True)
    assert 0 < abs(truth) < 1e-19
    assert model.mean(query) == pytest.approx(float(truth), rel=1e-12, abs=0)


@pytest.mark.parametrize("seed", range(20))
def test_random_offsets_against_the_model_without_one(seed):
    rng = random.Random(seed)
    offset = rng.choice([-1, 1]) * 10 ** rng.randrange(4, 40)
    steps = [Fraction(rng.randrange(-50, 50), 10) for _ in range(4)]
    outcome = f"[{', '.join(map(str, steps))}][2*W + Z] + X/8"
    truth = xs.explain(shifted(outcome), "X", 0, 1, "Y", exact=True)
    found = xs.explain(shifted(f"{offset} + {outcome}"), "X", 0, 1, "Y")
    assert dict(found) == pytest.approx(dict(truth), abs=1e-11)


@pytest.mark.parametrize(
    ("outcome", "effect"),
    [("log(1e12 + W)", 1e-15), ("exp(30) + W", 1e-3), ("1e30 + W", 1e-3)],
)
def test_an_effect_on_an_offset_is_verified(outcome, effect):
    report = xs.explain(shifted(outcome), "X", 0, 1, "Y")
    assert report["TV"] == pytest.approx(effect, rel=1e-9, abs=0)
    assert report.verify().ok


def test_nested_means_keep_an_offset_that_no_float_holds():
    means, _ = shifted("1e30 + W").answer("nested", {}, "X", 0, 1, "Y", None)
    assert float(means[0] - 10**30) == pytest.approx(0.3)


@pytest.mark.parametrize("scale", ["1e-3", "1e-6", "1e-9"])
def test_a_tiny_effect_beside_a_moderate_one(scale):
    model = shifted(f"1e12*{scale}*Known + {scale}*W")
    effect = pytest.approx(0.001 * float(scale), rel=1e-9, abs=0)
    assert xs.explain(model, "X", 0, 1, "Y")["TV"] == effect
