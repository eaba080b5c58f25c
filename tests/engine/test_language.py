"""Each form of the model language, with values worked out by hand."""

from fractions import Fraction

import exactscm as xs
import numpy as np
import pytest
from reference import Reference, assert_same, cells, engines

SPEC = {
    "parameters": {"g": 0.1},
    "exogenous": {"U": "bernoulli(0.25)"},
    "endogenous": {
        "Y": "10 * X + W",
        "W": "X ^ U",
        "X": "bernoulli(0.5)",
        "Z": "uniform(range(-1, 3))",
        "S": 'categorical({"low": 0.2, "high": 0.8, "never": 0})',
        "B": "bernoulli([0.3, 0.6][X])",
        "C": "categorical({2: [0.5, 0.1][X], 0: 0.2, 1: [0.3, 0.7][X]})",
        "hours per week": "uniform([20, 40])",
        "class": "`hours per week` >= 40",
    },
}

MEANS = [
    ("0.1 + 0.2 == 0.3", 1),
    ("3 * g == 0.3", 1),
    ("1e-3 + .5 + 2. + 1_000 + 1E2", "1102.501"),
    ("True + True - False", 2),
    ("-2 ** 2 + 2 ** -1 + 2 ** 3 ** 2", "508.5"),
    ("7 - 2 - 1 + 12 / 3 / 2", 6),
    ("1 | 6 ^ 3 & 2", 5),
    ("-7 // 2 + 10 * (-7 % 2) + 100 * (7 % -2)", -94),
    ("5.5 // 2 + 5.5 % 2", "3.5"),
    ("Z // 2", 0),
    ("Z % 3", "5/4"),
    ("Z & 3", "3/2"),
    ("Z ^ -2", "-3/2"),
    ("2 ** Z", "15/8"),
    ("Z ** 2", "3/2"),
    ("Z and 5", "3/4"),
    ("Z or 5", 1),
    ("not Z", "1/4"),
    ("not Z == 1", "3/4"),
    ("-1 < Z <= 1 != X", "1/4"),
    ("Z in [0, 2, 9]", "1/2"),
    ("Z not in (X, 2)", "1/2"),
    ('S in ["low", "never"]', "0.2"),
    ('S == "never"', 0),
    ("Z == 7", 0),
    ("Z == 0.5", 0),
    ("X == True", "1/2"),
    ("X == 1.0", "1/2"),
    ("1 if Z < 0 else 2 if Z == 0 else 3", "9/4"),
    ("round(0.5) + round(1.5) + round(2.5) + round(-0.5) + round(-1.5)", 2),
    ("round(Z / 8, 2)", "1/16"),
    ("round(25, -1) + round(35, -1)", 60),
    ("abs(Z) + min(Z, 0, 1) + max(Z, 1)", 2),
    ("[0.2, 0.7][X]", "0.45"),
    ("[[1, 2], [3, 4]][X][U]", "9/4"),
    ('{"low": 1, "high": Z}[S]', "0.6"),
    ("{(0, 0): 1, (0, 1): 2, (1, 0): 3, (1, 1): 4,}[X, U]", "9/4"),
    ("{0.5: 1, 1: 3}[(X + 1) / 2]", 2),
    ("X +\n  U", "3/4"),
    ("1 / Z if Z else 0", "1/8"),
    ("Z != 0 and 1 / Z > 0", "1/2"),
    ("[0, 1 / X][X]", "1/2"),
    ("1 / (X + W - U + 1 - 2 * (X and not U))", 1),
    ("9007199254740993 * X - 9007199254740992 * X == X", 1),
    ("(10 ** 30 + Z) % 7", "3/2"),
    ("2 ** 62 * (Z + 2) > 2 ** 63", "1/2"),
    ("Y() - Y", 0),
    ("Y(Y=3)", 3),
    ("Y(X=1, W=W(X=0))", "41/4"),
    ("Y(X=1, W=W) - 10 == W", 1),
    ("Y(X=1 - X) + Y", 11),
    ("Y(X=W(X=W(X=0)), W=0)", 0),
    ("Y(W=2.5)", "7.5"),
    ("Y(X=2)", "89/4"),
    ("`class`(`hours per week`=40)", 1),
    ("`X` + `class`", 1),
    ("B(X=0) > B(X=1)", 0),
    ("B(X=0) < B(X=1)", "0.3"),
    ("C(X=0) == 2 and C(X=1) == 0", "0.2"),
    ("C(X=0) == 2 and C(X=1) == 1", "0.2"),
    ("C(X=0) == 0 and C(X=1) == 0", 0),
]


@pytest.fixture(scope="module")
def model():
    return xs.SCM(**SPEC)


@pytest.mark.parametrize(("text", "expected"), MEANS)
def test_means(model, text, expected):
    assert Reference(**SPEC).mean(text) == Fraction(expected)
    for options in engines():
        scale = max(1, abs(Fraction(expected)))
        assert_same(model.mean(text, **options), Fraction(expected), options, scale)


@pytest.mark.parametrize(
    ("text", "given", "expected"),
    [
        ("U", "W(X=1) == 1", 0),
        ("X", "W(X=1) == 1", "1/2"),
        ("X", "W == 1", "3/4"),
        ("B(X=1)", "X == 0 and B == 0", "3/7"),
        ("B(X=0)", "X == 1 and B == 1", "1/2"),
        ("Z", "True", "1/2"),
        ("1 / Z", "Z != 0", "1/6"),
    ],
)
def test_evidence(model, text, given, expected):
    for options in engines():
        found = model.mean(text, given=given, **options)
        assert_same(found, Fraction(expected), options)


def test_irrational_functions(model):
    z = np.arange(-1, 3)
    expected = np.exp(z) + np.log(z + 2) + np.sqrt(z + 1) + 1 / (1 + np.exp(-z))
    text = "exp(Z) + log(Z + 2) + sqrt(Z + 1) + logistic(Z) + (Z + 1) ** 0.5"
    for options in engines(exactly=False):
        found = model.mean(text, **options)
        assert_same(found, (expected + np.sqrt(z + 1)).mean(), options)


@pytest.mark.parametrize(
    "equation",
    [
        "1 / Z if Z else 0",
        "1 / (A - B + 1) - 1 + Z / 4",
        "{(0, 0): 0, (1, 1): 0.5}[A, B]",
        "bernoulli(0.25 + A - B)",
        "{0: 0.25}[bernoulli(0)]",
        "bernoulli(2) if A != B else 0.25",
    ],
)
def test_a_fault_that_no_unit_reaches_is_no_fault(equation):
    equations = {"A": "bernoulli(0.5)", "B": "A", "Z": "2 * A", "Y": equation}
    for options in engines():
        found = xs.SCM(endogenous=equations).mean("Y", **options)
        assert_same(found, Fraction(1, 4), options)


def test_probabilities_within_a_billionth_are_divided_by_their_sum():
    draw = "categorical({0: 0.3333333333, 1: 0.3333333333, 2: 0.3333333333})"
    assert xs.SCM(endogenous={"X": draw}).prob("X == 2", exact=True) == Fraction(1, 3)


def test_a_repeated_value_in_uniform_counts_twice():
    model = xs.SCM(endogenous={"X": "uniform([1, 2, 1])"})
    assert model.prob("X == 1", exact=True) == Fraction(2, 3)


def test_a_python_float_is_the_decimal_that_it_prints():
    for g in (0.1, np.float64(0.1), Fraction(1, 10)):
        model = xs.SCM(endogenous={"X": "bernoulli(g)"}, parameters={"g": g})
        assert model.mean("X", exact=True) == Fraction(1, 10)


def test_a_callable_is_tabulated():
    calls = []

    def outcome(X, S):
        calls.append((X, S))
        return 0.1 * (S == "b") + X

    inputs = {"X": "bernoulli(0.5)", "S": 'uniform(["a", "b"])'}
    model = xs.SCM(endogenous=inputs | {"Y": outcome})
    assert model.mean("Y(X=0)", exact=True) == Fraction(1, 20)
    assert sorted(set(calls)) == [(0, "a"), (0, "b"), (1, "a"), (1, "b")]


def test_a_distribution_is_indexed_by_the_values(model):
    found = cells(model.distribution("S", "Z / 2", given="Z > 0", exact=True))
    masses = {"low": Fraction(1, 10), "high": Fraction(2, 5)}
    assert found == {(s, z): p for s, p in masses.items() for z in (Fraction(1, 2), 1)}


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("sqrt(4 * X) == 2 * X", 1),
        ("logistic(0 * X) == 0.5", 1),
        ("exp(X) > 1", 0.5),
        ("log(X + 1) == 0", 0.5),
        ("logistic(X - 0.5) > 0.5", 0.5),
        ("logistic(X - 1) >= 0.5", 0.5),
        ("sqrt(X + 2) == sqrt(3)", 0.5),
        ("round(exp(X)) == 3", 0.5),
    ],
)
def test_comparing_irrational_numbers(model, event, expected):
    assert model.prob(event) == expected


@pytest.mark.parametrize(
    "truth",
    [
        "sqrt(X + 2) ** 2 == X + 2",
        "sqrt(X + 2) * sqrt(X + 2) <= X + 2",
        "exp(log(X + 5)) >= X + 5",
        "log(1000 + 0 * X) / log(10) >= 3",
        "log(1000) // log(10) == 3",
        "logistic(X + 50) < 1",
        "logistic(X + 50) < logistic(X + 51)",
        "logistic(X + 0.3) + logistic(-X - 0.3) == 1",
        "exp(X - 800) > 0",
        "exp(1e-20) > 1",
        "sqrt(2) + 1e-20 > sqrt(2)",
        "sqrt(10 ** 40 + 1) > 10 ** 20",
        "round(sqrt(12.5) * sqrt(0.5)) == 2",
    ],
)
def test_a_near_tie_of_irrational_numbers_is_decided(model, truth):
    assert model.prob(truth) == 1
