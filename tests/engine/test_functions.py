"""The usual functions and draws, against mpmath, scipy and the reference."""

import pickle
import random
from fractions import Fraction

import exactscm as xs
import mpmath
import numpy as np
import pytest
from reference import Reference, assert_same, build, cells, engines
from scipy import stats

COIN = "bernoulli(0.5)"
ONE_COIN = xs.SCM(endogenous={"X": COIN})


def model(equation, **parameters):
    return xs.SCM(endogenous={"X": COIN, "Y": equation}, parameters=parameters)


@pytest.mark.parametrize(
    "claim",
    [
        "(floor(-0.5), ceil(-0.5), floor(sqrt(2)**2), ceil(sqrt(2))) == (-1, 0, 2, 2)",
        "(clip(-1, 0, 2), clip(0.5, 0, 2), clip(3 + X, 0, 2)) == (0, 0.5, 2)",
        "(comb(5, 2), comb(2, 5), comb(0, 0), comb(1e9, 1e9 - 1)) == (10, 0, 1, 1e9)",
        "logit(0.5) == 0 and logit(logistic(0.3)) == 0.3 == logistic(logit(0.3))",
        "normal_cdf(0) == 0.5 and normal_cdf(1.5) + normal_cdf(-1.5) == 1",
    ],
)
def test_exact_values(claim):
    assert ONE_COIN.prob(claim) == 1


@pytest.mark.parametrize(
    "x", ["1e-30", "0.3", "2", "9", "36.9", "37.1", "60.1", "900.1"]
)
def test_normal_tails_keep_their_digits(x):
    with mpmath.workdps(80):
        tail = mpmath.ncdf(-mpmath.mpf(x))
        slice_ = tail - mpmath.ncdf(-mpmath.mpf(x) - mpmath.mpf("1e-20"))
        truths = {
            f"normal_cdf(-{x})": tail,
            f"1 - normal_cdf({x})": tail,
            f"normal_cdf({x} + 1e-20) - normal_cdf({x})": slice_,
        }
        for text, truth in truths.items():
            scale = int(mpmath.log(truth))
            found = ONE_COIN.mean(f"({text}) / exp({scale})")
            assert found == pytest.approx(float(truth / mpmath.exp(scale)), rel=1e-12)


@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (
            "binomial(400, 0.013)",
            [
                mpmath.binomial(400, k)
                * mpmath.mpf("0.013") ** k
                * mpmath.mpf("0.987") ** (400 - k)
                for k in range(401)
            ],
        ),
        (
            "poisson(2.5, max=600)",
            [
                mpmath.exp(-2.5) * mpmath.mpf(2.5) ** k / mpmath.factorial(k)
                for k in range(600)
            ]
            + [mpmath.gammainc(600, 0, 2.5, regularized=True)],
        ),
        (
            "poisson(rate=9, max=2)",
            [mpmath.exp(-9), 9 * mpmath.exp(-9), 1 - 10 * mpmath.exp(-9)],
        ),
        (
            "normal(0, 0.01, values=[2, 0, 1])",
            [mpmath.ncdf(50), mpmath.ncdf(-50), mpmath.ncdf(-150)],
        ),
        ("softmax({0: 900, 1: 0, 2: -900})", [1, mpmath.exp(-900), mpmath.exp(-1800)]),
    ],
)
def test_a_draw_keeps_the_digits_of_its_rarest_values(draw, truth):
    m, last = model(draw), len(truth) - 1
    expected = {k: float(p) for k, p in enumerate(truth)}
    assert m.marginals()["Y"] == pytest.approx(expected, rel=1e-11, abs=1e-300)
    odds = float(truth[last] / (truth[last] + truth[last - 1]))
    found = m.prob(f"Y == {last}", given=f"Y >= {last - 1}")
    assert found == pytest.approx(odds, rel=1e-11, abs=0)


def random_draw(rng, parent):
    a, b = rng.randint(1, 4) / 10, rng.randint(0, 2)
    return rng.choice(
        [
            f"binomial({b} + ceil({parent} / 2), {a} + 0.2 * clip({parent}, 0, 3))",
            f"binomial(n=comb(3, {parent}), p={a})",
            f"poisson({a} * {parent} + {b}, max=3)",
            f"normal({parent} - {a}, {1 + a}, values=range({b + 2}))",
            f"normal(logit({a}) + {parent}, 2 + {parent}, values=[3, 0, 1])",
            f"softmax({{2: {a} * {parent}, 0: {b}, 1: floor({parent} / 2)}})",
            f"bernoulli(normal_cdf({parent} - {a}))",
        ]
    )


@pytest.mark.parametrize("seed", range(26))
def test_draws_cut_their_noise_as_the_reference_does(seed):
    rng = random.Random(seed)
    equations = {"X": COIN, "W": random_draw(rng, "X"), "Y": random_draw(rng, "W")}
    spec, terms = {"endogenous": equations}, ["Y(X=0)", "Y(X=1)", "W"]
    truth = Reference(**spec).distribution(*terms)
    for options in engines(exactly=False):
        found = cells(build(spec).distribution(*terms, **options))
        assert_same(found, truth, options)
    assert xs.explain(build(spec), x="X", x0=0, x1=1, y="Y").verify().ok


def test_a_binomial_is_rational_where_its_chance_is():
    m = model("binomial(60, 0.123)")
    assert m.mean("Y", exact=True) == Fraction("7.38")
    assert m.prob("Y == 60", exact=True) == Fraction("0.123") ** 60


@pytest.mark.parametrize(
    "equation",
    [
        "binomial(3 + X, t / 10)",
        "poisson(t + X, max=12)",
        "normal(t + X, t, values=range(-2, 9))",
        "softmax({0: t, 1: t * X, 5: 1})",
        "bernoulli(normal_cdf(X - 4 * t))",
        "floor(t) + ceil(t * X) + comb(floor(t), 2) + clip(t, 1, 2) + logit(t / 10)",
    ],
)
def test_sweeps_and_gradients(equation):
    m, points = model(equation, t=1.3), [0.01, 0.7, 1.3, 2.9, 8.5]
    truth = [m.at(t=t).mean("Y") for t in points]
    assert list(m.mean("Y", over={"t": points})) == pytest.approx(
        truth, rel=1e-11, abs=0
    )
    slope = (m.at(t=1.30001).mean("Y") - m.at(t=1.29999).mean("Y")) / 2e-5
    assert m.gradient("Y")["t"] == pytest.approx(slope, rel=1e-6)


def test_a_variable_may_bear_the_name_of_a_function():
    names = ["floor", "ceil", "clip", "comb", "logit", "normal_cdf", "normal", "do"]
    m = xs.SCM(endogenous={"X": COIN} | dict.fromkeys(names, "X + floor(1.5)"))
    assert m.mean(" + ".join(f"{name}(X=1) - {name}" for name in names)) == 4


@pytest.mark.parametrize(
    ("equation", "words"),
    [
        ("expit(X)", "did you mean logistic"),
        ("logit(X)", "has no logit"),
        ("comb(X - 1, 1)", "cannot be negative"),
        ("binomial(2.5, 0.5)", "not a whole number"),
        ("binomial(2, X + 0.5)", "1.5, where X is 1"),
        ("binomial(2, 0.5, n=3)", "binomial needs"),
        ("poisson(2)", "max=10"),
        ("poisson(-X, max=3)", "rate cannot be negative"),
        ("normal(0, 1)", "values=range"),
        ("normal(0, X, values=[0, 1])", "must be positive"),
        ("normal(0, 1, values=[1, 1])", "stands twice"),
        ('normal(0, 1, values=["a"])', "is a string"),
        ("softmax([1, 2])", "value: score"),
        (lambda X: {}, "empty distribution"),
        (lambda X: {0: "half"}, "with their probabilities"),
        (lambda X: {0: 0.5, 1: X}, "sum to"),
        (lambda X: stats.poisson(1), "must be discrete"),
        (lambda X: stats.uniform(), "must be discrete"),
    ],
)
def test_bad_calls(equation, words):
    with pytest.raises(xs.ModelError, match=words):
        model(equation)


def test_a_draw_of_too_many_values_is_refused():
    with pytest.raises(xs.TooLarge, match="16384"):
        model("binomial(10**9, 0.5)")


@pytest.mark.parametrize("text", ["Y == 1 | do(X=1)", "Y_{X=1} == 1", "Y | do(X)"])
def test_other_notations_are_shown_ours(text):
    with pytest.raises(xs.QueryError, match=r"Y\(X=1\)"):
        model("X").prob(text)


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda X: {1: 0.25 + X / 2, 0: 0.75 - X / 2}, "bernoulli(0.25 + X/2)"),
        (
            lambda X: [{2: 0.5, 7: 0.5}, {7: 0.25, 1: 0.5, 2: 0.25}][X],
            "categorical([{2: 0.5, 7: 0.5}, {7: 0.25, 1: 0.5, 2: 0.25}][X])",
        ),
        (
            lambda X: {0: 0.5, 1: 0.5} if X else 3,
            "categorical([{3: 1}, {0: 0.5, 1: 0.5}][X])",
        ),
        (lambda X: stats.binom(2 + X, 0.3, loc=1), "1 + binomial(2 + X, 0.3)"),
        (
            lambda X: stats.rv_discrete(values=([5, 2], [0.25, 0.75]))(loc=X),
            "X + categorical({2: 0.75, 5: 0.25})",
        ),
    ],
)
def test_a_callable_may_return_a_distribution(function, text, tmp_path):
    m, terms = model(function), ["Y(X=0)", "Y(X=1)"]
    truth = cells(model(text).distribution(*terms))
    m.save(tmp_path / "m.toml")
    for copy in (m, pickle.loads(pickle.dumps(m)), xs.load(tmp_path / "m.toml")):
        assert cells(copy.distribution(*terms)) == pytest.approx(truth)


def test_a_tail_of_scipys_that_underflows_is_not_impossible():
    m = model(lambda X: stats.binom(40, [1e-10, 2e-10][X]))
    assert m.prob("X == 0", given="Y == 40") == pytest.approx(1 / (1 + 2**40), rel=1e-9)


def test_an_epidemic_of_binomials_matches_its_transition_matrix():
    people, equations = 14, {"S0": "13", "I0": "1"}
    state = np.zeros((people, people + 1))
    state[13, 1] = 1
    for t in range(4):
        equations[f"I{t + 1}"] = f"binomial(S{t}, 1 - 0.93 ** I{t})"
        equations[f"S{t + 1}"] = f"S{t} - I{t + 1}"
        before, state = state, np.zeros_like(state)
        for s, i in np.argwhere(before):
            new = np.arange(s + 1)
            state[s - new, new] += before[s, i] * stats.binom.pmf(new, s, 1 - 0.93**i)
    found = xs.SCM(endogenous=equations).mean("S4")
    assert found == pytest.approx(state.sum(1) @ np.arange(people), rel=1e-12)
