"""Building a model, reading its parts, and deriving others from it."""

import copy
import pickle
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import exactscm as xs
import numpy as np
import pytest


@pytest.fixture
def m():
    return xs.SCM(
        exogenous={"U": "bernoulli(p)"},
        endogenous={"Y": "bernoulli(0.1 + 0.5*X + 0.2*U)", "X": "U"},
        parameters={"p": 0.3},
        roles={"x": "X", "x0": 0, "x1": 1, "y": "Y"},
    )


def test_parts_are_read_only_views(m):
    assert list(m.endogenous) == ["Y", "X"]
    assert m.exogenous == {"U": "bernoulli(p)"}
    assert m.parameters == {"p": 0.3}
    assert sorted(m.parents("Y")) == ["U", "X"]
    assert sorted(m.states("X")) == [0, 1]
    for part in (m.endogenous, m.exogenous, m.parameters, m.roles):
        with pytest.raises(TypeError):
            part["x"] = "1"
    with pytest.raises(AttributeError, match="immutable"):
        m.endogenous = {}
    with pytest.raises(AttributeError, match="immutable"):
        del m.roles


def test_later_changes_to_the_arguments_do_not_reach_the_model():
    equations, roles = {"X": "bernoulli(0.25)"}, {"x": "X", "w": ["W"]}
    m = xs.SCM(endogenous=equations, roles=roles)
    equations["X"] = "1"
    roles["w"].append("V")
    assert m.prob("X") == 0.25
    assert m.roles["w"] == ("W",)


def test_a_pickled_model_is_equal_and_answers_alike(m):
    m = m.replace(X=lambda U: 1 - U, Y=xs.Table("X", {0: {0: 1}, 1: {0: 0.5, 1: 0.5}}))
    again = pickle.loads(pickle.dumps(m))
    assert again == m
    assert hash(again) == hash(m)
    assert again != m.at(p=0.4)
    assert again.prob("Y", exact=True) == Fraction(7, 20)
    assert copy.deepcopy(m) is m


def test_at_and_replace_leave_the_original_alone(m):
    assert m.at(p=Fraction(1, 3)).prob("X", exact=True) == Fraction(1, 3)
    assert m.replace(X=1).prob("Y", exact=True) == Fraction(66, 100)
    assert m.replace(U="0").prob("Y", exact=True) == Fraction(1, 10)
    assert list(m.replace(Y="X").endogenous) == ["Y", "X"]
    assert m.prob("Y", exact=True) == Fraction(31, 100)


@pytest.mark.parametrize(
    "number", [0.1, np.float64(0.1), np.float32(0.1), Decimal("0.1"), Fraction(1, 10)]
)
def test_a_number_is_the_decimal_that_it_prints_as(number):
    m = xs.SCM(endogenous={"A": number, "B": "p"}, parameters={"p": number})
    assert m.mean("A + B", exact=True) == Fraction(1, 5)


def test_distribution_is_indexed_by_sorted_values():
    m = xs.SCM(
        endogenous={
            "N": "categorical({2: 0.5, -1: 0.25, 0.5: 0.25, 7: 0})",
            "S": '"big" if N > 0 else "small"',
        }
    )
    one = m.distribution("N")
    assert list(one.items()) == [(-1, 0.25), (0.5, 0.25), (2, 0.5)]
    both = m.distribution("S", "N / 3", given="N > 0", exact=True)
    assert both.index.names == ["S", "N / 3"]
    assert both.to_dict() == {
        ("big", Fraction(1, 6)): Fraction(1, 3),
        ("big", Fraction(2, 3)): Fraction(2, 3),
    }
    assert m.marginals(given="N < 1")["S"] == {"big": 0.5, "small": 0.5}


def test_a_large_integer_is_not_rounded_to_fit_beside_a_decimal():
    m = xs.SCM(endogenous={"N": "uniform([0.5, 2**53, 2**53 + 1])"})
    assert m.distribution("N").index.tolist() == [0.5, 2**53, 2**53 + 1]


@pytest.mark.parametrize("method", ["enumerate", "eliminate"])
def test_plan_names_its_engine(m, method):
    plan = m.plan("Y(X=1)", method=method)
    assert plan.method == method
    assert str(plan).startswith(f"{method}: ")
    assert 0 <= plan.seconds < 0.1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "needs an endogenous variable"),
        ({"endogenous": ["X"]}, "must be a dict"),
        ({"endogenous": {1: "1"}}, "must be a string"),
        ({"endogenous": {"X": None}}, "X: an equation is"),
        ({"endogenous": {"X": float("nan")}}, "X: an equation is"),
        ({"endogenous": {"X": "1"}, "parameters": {"p": "a"}}, "parameter p"),
        ({"endogenous": {"X": "1"}, "parameters": {"p": float("inf")}}, "parameter p"),
        ({"endogenous": {"X": "1"}, "roles": {"X0": 1}}, "did you mean 'x0'"),
        ({"endogenous": {"X": "1"}, "roles": {"y": 1}}, "role y"),
        ({"endogenous": {"X": "1"}, "roles": {"x0": [1]}}, "role x0"),
        ({"endogenous": {"X": "1"}, "roles": {"w": 3}}, "role w"),
        ({"endogenous": {"X": "'\ud800'"}}, "."),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(xs.ModelError, match=words):
        xs.SCM(**arguments)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.prob(True), "must be a string"),
        (lambda m: m.mean("Y", given=["X", 1]), "given must be text"),
        (lambda m: m.distribution(), "name an expression"),
        (lambda m: m.distribution(["X", "Y"]), "must be a string"),
        (lambda m: m.prob("Y", exakt=True), "did you mean 'exact'"),
        (lambda m: m.prob("Y", exact="no"), "exact"),
        (lambda m: m.prob("Y", method=3), "method"),
        (lambda m: m.prob("Y", coupling=True), "coupling"),
        (lambda m: m.prob("Y", threads=-1), "threads"),
        (lambda m: m.prob("Y", threads="2"), "threads"),
        (lambda m: m.prob("Y", memory="1GB"), "memory"),
        (lambda m: m.prob("Y", backend=1), "back"),
        (lambda m: m.prob("Y", progress="yes"), "progress"),
        (lambda m: m.prob("Y == '\ud800'"), "."),
        (lambda m: m.at(P=1), "did you mean 'p'"),
        (lambda m: m.states("Q"), "Q"),
        (lambda m: m.parents(None), "must be a string"),
    ],
)
def test_bad_queries(m, call, words):
    with pytest.raises(xs.QueryError, match=words):
        call(m)


def test_replace_adds_a_variable_or_a_parameter(m):
    more = m.replace(Z="bernoulli(x) * Y", x=0.25, p=0.5)
    assert list(more.endogenous) == ["Y", "X", "Z"]
    assert more.parameters == {**m.parameters, "x": 0.25, "p": 0.5}
    assert more.at(x=0.5).mean("Z", exact=True) == m.at(p=0.5).mean("Y", exact=True) / 2


def test_replace_refuses_a_slip(m):
    with pytest.raises(xs.ModelError, match="did you mean 'Y'"):
        m.replace(y="1")
    with pytest.raises(xs.ModelError, match="did you mean 'Income'"):
        m.replace(Income="X").replace(Incme=0)
    with pytest.raises(xs.ModelError, match="parameter"):
        m.replace(p="X")


def test_a_printed_report_needs_no_heavy_library():
    code = """
import sys, exactscm as xs
m = xs.SCM(endogenous={"X": "bernoulli(0.5)", "Y": "X"})
r = xs.explain(m, "X", 0, 1, "Y")
heavy = {"numpy", "pandas", "matplotlib", "scipy", "sklearn", "click", "tqdm"}
assert r["TV"] == 1 and not heavy & sys.modules.keys()
str(r)
assert heavy & sys.modules.keys() <= {"numpy"}
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_plan_past_every_limit_prints_no_infinity():
    coins = {f"U{i}": "bernoulli(0.3)" for i in range(1200)}
    m = xs.SCM(coins, {"Y": f"{' + '.join(coins)} > 300"})
    plan = m.plan("Y", method="enumerate")
    assert "past the limit" in str(plan)
    assert "inf" not in str(plan)
