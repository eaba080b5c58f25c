"""A probability keeps its leading digits in a sweep and in a gradient, however small.

The truth is the model at each point in fractions, or else a closed form.
"""

import math
import random
from fractions import Fraction

import exactscm as xs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import METHODS

both_engines = pytest.mark.parametrize("method", METHODS)


def model(parameters, **endogenous):
    equations = {"X": "bernoulli(0.5)", **endogenous}
    return xs.SCM(endogenous=equations, parameters=parameters)


def assert_digits(found, expected, context=""):
    assert_allclose(found, np.array(expected, float), 1e-10, 0, err_msg=str(context))


def test_a_complement_of_a_complement():
    m = model({"q": 0.5}, Y="bernoulli(1 - q*q)")
    assert_digits(m.prob("Y == 0", over={"q": [1e-8, 1e-9]}), [1e-16, 1e-18])
    assert_digits(m.at(q=1e-9).gradient("Y == 1")["q"], -2e-9)


def chance(rng, depth):
    """A rational formula in a and b that lies in [0, 1], and often cancels."""
    if depth == 0:
        return rng.choice(["a", "b", "a", "b", "0.3", "X"])
    p, q = chance(rng, depth - 1), chance(rng, rng.randrange(depth))
    forms = [
        f"1 - {p}",
        f"{p} * {q}",
        f"1 - (1 - {p}) * (1 - {q})",
        f"abs({p} - {q})",
        f"max({p} - {q}, 0)",
        f"min({p} + {q}, 1)",
        f"1 / (1 + {p})",
        f"({p} - {q}) ** 2",
        f"{p} + {q} - {p} * {q}",
    ]
    return f"({rng.choice(forms)})"


EDGES = [0, 1e-170, 1e-9, 0.3, 0.1 + 0.2, 0.3000000001, 0.7, 1 - 1e-13, 1]
QUERIES = [
    ("Y == 0", None),
    ("Y == 1 and W == 1", None),
    ("X == 1", "Y == 0 and W == 0"),
    ("Y(W=1) > Y(W=0)", "W == 1"),
]


@pytest.mark.parametrize("seed", range(16))
def test_random_formulas_agree_with_fractions(seed):
    rng = random.Random(seed)
    w, y0, y1 = (chance(rng, rng.randint(1, 3)) for _ in range(3))
    m = model(
        {"a": 0.5, "b": 0.5}, W=f"bernoulli({w})", Y=f"bernoulli([{y0}, {y1}][W])"
    )
    query = QUERIES[seed % len(QUERIES)]

    def truth(a, b):
        try:
            return m.at(a=a, b=b).prob(*query, exact=True)
        except xs.ImpossibleEvidence:
            return np.nan

    expected = np.array([[truth(a, b) for b in EDGES] for a in EDGES], float)
    # Repeats make the points worth recording, whatever their guards.
    over = {"a": EDGES * 5, "b": EDGES * 5}
    for method in METHODS:
        found = m.prob(*query, over=over, method=method)[:9, :9]
        assert_allclose(found, expected, 1e-10, 1e-320, err_msg=f"{w} {y0} {y1}")


LOGISTICS = [
    "1 / (1 + exp(-g - X))",
    "exp(g + X) / (1 + exp(g + X))",
    "1 - 1 / (exp(g + X) + 1)",
    "0.5 + 0.5 * (1 - exp(-g - X)) / (1 + exp(-g - X))",
]


@pytest.mark.parametrize("formula", LOGISTICS)
def test_a_logistic_written_by_hand(formula):
    m, g = model({"g": 0}, Y=f"bernoulli({formula})"), np.linspace(-60, 60, 25)
    for state, sign in [(1, -1), (0, 1)]:
        x0, x1 = (1 / (1 + np.exp(sign * (g + x))) for x in (0, 1))
        assert_digits(m.prob(f"Y == {state}", over={"g": g}), (x0 + x1) / 2)
        assert_digits(m.prob("X == 1", f"Y == {state}", over={"g": g}), x1 / (x0 + x1))
        for point in (-40, 40):
            slope = -sign / (2 + 2 * math.cosh(point))
            found = m.at(g=point).gradient(f"Y(X=0) == {state}")["g"]
            assert_digits(found, slope, (state, point))


@both_engines
def test_irrational_cuts_that_nearly_meet(method):
    m = model({"g": 0, "d": 1}, Y="bernoulli(logistic(g + d*X))")
    g, d = np.array([-40, -3, 0.5, 40.0])[:, None], np.array([1e-15, 1e-7, 1, 30])
    expected = -np.expm1(-d) / (1 + np.exp(-g - d)) / (1 + np.exp(g))
    found = m.prob("Y(X=1) > Y(X=0)", over={"g": g.ravel(), "d": d}, method=method)
    assert_digits(found, expected)


def test_a_logistic_of_several_parameters():
    m = model(
        {"a": 0, "b": 0, "c": 0}, Y="bernoulli(logistic(a - 2*(b - 1)*X + 0.25*c))"
    )
    values = np.array([-900, -400, -149, -3, 0.1, 75, 151, 449, 900])
    a, b, c = np.meshgrid(values, values, values, indexing="ij")
    for over, c_is in [("ab", 0), ("abc", c)]:
        t = (a - 2 * (b - 1) + c_is / 4)[..., 0 if over == "ab" else slice(None)]
        for state, sign in [(1, -1), (0, 1)]:
            found = m.prob(f"Y(X=1) == {state}", over=dict.fromkeys(over, values))
            assert_allclose(found, np.exp(-np.logaddexp(0, sign * t)), 1e-12, 1e-320)


def test_the_tails_of_a_normal():
    m, g = model({"g": 0}, Y="bernoulli(normal_cdf(g))"), np.linspace(-30, 30, 13)
    upper = [math.erfc(x / math.sqrt(2)) / 2 for x in g]
    assert_digits(m.prob("Y == 0", over={"g": g}), upper)
    density = math.exp(-200) / math.sqrt(math.tau)
    assert_digits(m.at(g=20).gradient("Y")["g"], density)


@both_engines
def test_weights_that_underflow(method):
    rare = dict.fromkeys("ABC", "bernoulli(p)")
    m, p = model({"p": 0.5}, **rare), np.array([0, 1e-107, 1e-120, 0.5] * 20)
    ask = {"over": {"p": p}, "method": method}
    found = m.prob("A and B and C", given="A + B > 1", **ask)
    assert_digits(found, np.where(p > 0, p, np.nan))
    assert_digits(m.mean("1e200 * (A and B and C)", **ask), 1e200 * p * p * p)
    assert_digits(m.mean("(p * p * p * 1e200) * X", **ask), 1e200 * p * p * p / 2)
    with pytest.raises(xs.Error, match="p = 1e-120"):
        m.mean("1 / (3 - A - B - C)", over={"p": [1e-120] + [0] * 99}, method=method)


@both_engines
def test_an_offset_that_is_swept(method):
    m = model({"c": 0, "e": 0}, W="bernoulli(0.3 + e*X)", Y="c + W + bernoulli(0.5)")
    over = {"c": [0, 1, -3e5, 1.7e12, 0.1, 1e30], "e": [0.001, 0.2] * 10}
    effects = np.broadcast_to(over["e"], (6, 20))
    assert_digits(
        xs.explain(m, "X", 0, 1, "Y", over=over, method=method)["TV"], effects
    )
    assert_digits(m.mean("Y(X=1) - Y(X=0)", over=over, method=method), effects)
    scaled = model({"c": 1}, W="bernoulli(0.3 + 0.001*X)", Y="c * bernoulli(0.5) + W")
    report = xs.explain(scaled, "X", 0, 1, "Y", over={"c": [1, 2, 3, 4, 1e15]})
    assert_digits(report["TV"], [0.001] * 5)


@both_engines
def test_an_effect_on_an_event_that_is_all_but_certain(method):
    m, g = model({"g": 0}, Y="bernoulli(logistic(g + X))"), np.linspace(-50, 50, 101)
    effect = -np.expm1(-1) / (1 + np.exp(-g - 1)) / (1 + np.exp(g))
    report = xs.explain(m, "X", 0, 1, "Y", over={"g": g}, method=method)
    assert_allclose(report["TV"], effect, 1e-9)
    assert_allclose(m.mean("Y(X=1) - Y(X=0)", over={"g": g}), effect, 1e-9)


@both_engines
@pytest.mark.parametrize("seed", range(6))
def test_gradients_of_near_certain_events(seed, method):
    rng = random.Random(seed)
    a, b = (Fraction(rng.randint(1, 9), 10 ** rng.randint(10, 40)) for _ in "ab")
    m = model(
        {"p": Fraction(3, 10), "a": a, "b": b},
        W="bernoulli(p + 0.2*X)",
        Y="bernoulli(1 - a*W - b*X*W)",
        E="bernoulli(0.1 + 0.7*W)",
    )
    query = ("Y == 1", "1700000000000 + Y")[seed % 2], "E == 1"
    found = m.gradient(*query, method=method)
    for name, value in m.parameters.items():
        step = Fraction(1, 10**80)
        moved = m.at(**{name: Fraction(str(value)) + step})
        slope = (moved.mean(*query, exact=True) - m.mean(*query, exact=True)) / step
        assert_digits(found[name], slope, name)
