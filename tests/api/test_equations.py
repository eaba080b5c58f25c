"""Callables and tables as equations."""

import random
from decimal import Decimal
from fractions import Fraction
from functools import partial

import exactscm as xs
import mpmath
import numpy as np
import pytest
import sympy
from exactscm.base.callables import Batch


def test_a_callable_is_called_on_each_combination_and_by_no_query():
    calls = []

    def total(A, *, B):
        calls.append((A, B))
        return np.int64(A + len(B))

    m = xs.SCM(
        endogenous={"S": total, "A": "bernoulli(0.5)", "B": 'uniform(["a", "b\\""])'}
    )
    built = len(calls)
    assert m.mean("S", exact=True) == 2
    assert m.mean("S(A=1)", exact=True) == Fraction(5, 2)
    assert len(calls) == built
    assert sorted(set(calls)) == [(0, "a"), (0, 'b"'), (1, "a"), (1, 'b"')]


@pytest.mark.parametrize(
    ("function", "mean"),
    [
        (lambda: 7, 7),
        (lambda A, k=3: k * A, 3),
        (lambda A=100: A, 1),
        (lambda A, /, **rest: -A, -1),
        (lambda A: np.bool_(A > 0), Fraction(2, 3)),
        (lambda A: Fraction(A, 7), Fraction(1, 7)),
        (lambda A: A / 10, Fraction(1, 10)),
        (partial(lambda A, p: A + p, p=5), 6),
        (lambda p: p, Fraction(1, 4)),
    ],
)
def test_which_arguments_are_inputs(function, mean):
    equations = {"A": "uniform([0, 1, 2])", "Y": function}
    m = xs.SCM(endogenous=equations, parameters={"p": 0.25})
    assert m.mean("Y", exact=True) == mean


def test_at_and_replace_tabulate_only_what_is_new():
    calls = []

    def scaled(A, k):
        calls.append((A, k))
        return A * k

    m = xs.SCM(endogenous={"A": "bernoulli(0.5)", "Y": scaled}, parameters={"k": 2})
    calls.clear()
    assert m.replace(A="bernoulli(0.25)").mean("Y") == 0.5
    assert not calls
    assert m.replace(A="uniform([1, 4])").mean("Y") == 5
    assert calls == [(4, 2)]
    assert m.at(k=10).at(k=6).mean("Y") == 3
    assert m.replace(Y="k").at(k=9).mean("Y") == 9
    assert m.mean("Y") == 1


def test_a_failure_counts_only_where_it_is_reached():
    def ratio(A, B):
        return 1 / (1 + A - B)

    m = xs.SCM(endogenous={"A": "bernoulli(0.5)", "B": "A", "Y": ratio})
    assert m.mean("Y") == 1
    assert m.mean("Y(A=1, B=0)") == 0.5
    with pytest.raises(
        xs.ModelError, match=r"Y: .*A=0, B=1.*ZeroDivisionError"
    ) as caught:
        m.mean("Y(B=1)")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(xs.QueryError, match="Q"):
        m.mean("Y + Q")
    with pytest.raises(xs.ModelError, match=r"A=0, B=1.*ZeroDivisionError"):
        m.replace(B="1 - A").mean("Y")


def test_the_failure_shown_is_the_one_that_is_reached():
    equations = {"A": "uniform([0, 1])", "B": "A", "Y": lambda A, B: {(0, 0): 1}[A, B]}
    with pytest.raises(xs.ModelError, match=r"A=1, B=1.*KeyError"):
        xs.SCM(endogenous=equations).mean("Y")


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda A: None, "returned None"),
        (lambda A: float("nan") if A else 0, "returned nan"),
        (lambda A: [A], r"returned \["),
        (lambda *inputs: 1, "name them"),
        (lambda Q: 1, "Q"),
        (lambda Y: 1, "Y"),
        (Batch(["A"], lambda rows: [1]), "1 values for 2 rows"),
    ],
)
def test_bad_callables(function, words):
    with pytest.raises(xs.ModelError, match=words):
        xs.SCM(endogenous={"A": "bernoulli(0.5)", "Y": function}).mean("Y")


def test_a_failure_among_many_is_still_shown():
    equations = {"A": "uniform(range(0, 99))", "B": "A", "Y": lambda A, B: 1 / (B < 50)}
    with pytest.raises(xs.ModelError, match="ZeroDivisionError"):
        xs.SCM(endogenous=equations).mean("Y")


@pytest.mark.parametrize("value", [-2, 0.1, Fraction(-1, 3), 1e-30, 'a ("b"), c'])
def test_the_failure_is_found_for_every_kind_of_value(value):
    inputs = {"a b": "bernoulli(0.5)", "A": xs.Table([], {(): {7: 0.5, value: 0.5}})}
    with pytest.raises(xs.ModelError, match=r"y z: .*KeyError") as caught:
        xs.SCM(endogenous={**inputs, "y z": lambda A: {7: 1}[A]}).mean("`y z`")
    assert caught.value.__cause__.args == (value,)


def test_a_callable_is_not_known_at_a_value_that_a_query_makes_up():
    m = xs.SCM(endogenous={"A": "bernoulli(0.5)", "Y": lambda A: 2 * A})
    with pytest.raises(xs.QueryError, match="5 is not among them"):
        m.mean("Y(A=5)")


def test_too_many_combinations_are_refused_before_any_call():
    def never(A, B, C):
        pytest.fail("it was called")

    inputs = dict.fromkeys("ABC", "uniform(range(0, 101))")
    with pytest.raises(xs.TooLarge, match="1,030,301"):
        xs.SCM(endogenous={**inputs, "Y": never})


RNG = np.random.default_rng(0)


class Simulator:
    def __init__(self):
        self.state = {"rng": random.Random(0)}

    def __call__(self, A):
        return A and self.state["rng"].random() < 1e-9


@pytest.mark.parametrize(
    "function",
    [
        lambda A: RNG.binomial(1, 0.3 + 0.2 * A),
        lambda A: RNG.random() < 1e-9,
        lambda A: np.random.rand() < 1e-9 * A,
        lambda: random.random() < 1e-9,
        lambda A: np.random.default_rng().random() < 0.5,
        lambda A, turns=iter(range(10**6)): next(turns) > 20,  # noqa: B008
        partial(lambda A, rng: rng.rand() < 1e-9, rng=np.random.RandomState(0)),
        Simulator(),
    ],
)
def test_a_callable_that_draws_is_refused(function):
    with pytest.raises(xs.ModelError, match=r"Y: .*draws.*bernoulli"):
        xs.SCM(endogenous={"A": "bernoulli(0.5)", "Y": function})


def test_a_callable_may_seed_a_generator():
    def seeded(A):
        random.seed(A)
        return random.randrange(1000)

    m = xs.SCM(endogenous={"A": "bernoulli(0.5)", "Y": seeded})
    assert m.mean("Y") == (seeded(0) + seeded(1)) / 2


@pytest.mark.parametrize(
    "kind", [Fraction, Decimal, sympy.Rational, sympy.Float, mpmath.mpf, np.float32]
)
def test_every_type_of_number_is_taken(kind):
    p, rest = kind("0.25"), kind("0.75")
    table = xs.Table(["A"], {0: {p: p, 1: rest}, 1: {1: 1}})
    equations = {"A": "bernoulli(q)", "T": table, "C": p, "F": lambda A: p}
    m = xs.SCM(endogenous=equations, parameters={"q": rest})
    assert m.at(q=p).mean("(T == 1/4) + C + F", exact=True) == Fraction(11, 16)
    assert list(m.prob("A", over={"q": [p, rest]})) == [0.25, 0.75]
    assert xs.explain(m, x="T", x0=p, x1=1, y="A")["TV"] == pytest.approx(0.8)
    assert m.sample(1, seed=0, do={"A": kind("1")})["A"][0] == 1


def test_an_exact_number_stays_exact_and_others_are_refused():
    m = xs.SCM(endogenous={"A": "bernoulli(q)"}, parameters={"q": 0.5})
    assert m.at(q=sympy.Rational(1, 3)).prob("A", exact=True) == Fraction(1, 3)
    assert list(m.prob("A", over={"q": [sympy.Rational(1, 3)]})) == [1 / 3]
    for wrong in (sympy.oo, sympy.nan, sympy.sqrt(2), sympy.Symbol("x"), 1j):
        with pytest.raises(xs.ModelError, match="finite number"):
            m.at(q=wrong)


def test_a_batch_is_one_call():
    calls = []

    def predict(rows):
        calls.append(rows)
        return np.array(rows).sum(axis=1)

    m = xs.SCM(endogenous={"a b": "bernoulli(0.5)", "C": "uniform([1, 3])"})
    assert m.changed({"D": Batch(["a b", "C"], predict)}).mean("D") == 2.5
    assert len(calls) == 1


def test_a_tables_states_are_in_order_of_first_appearance():
    table = xs.Table(["X"], {0: {"b": 1}, (1,): {"a": 0.25, "c": 0.25, "b": 0.5}})
    assert table.states == ("b", "a", "c")
    assert table.rows[(0,)] == {"b": 1, "a": 0, "c": 0}
    m = xs.SCM(endogenous={"X": "bernoulli(0.5)", "Y": table})
    assert m.endogenous["Y"] == table
    assert m.states("Y") == ["b", "a", "c"]
    assert m.prob('Y == "b"') == 0.75


@pytest.mark.parametrize(
    ("parents", "rows", "words"),
    [
        (None, {(): {0: 1}}, "list of names"),
        ({"A", "B"}, {(0, 0): {0: 1}}, "list of names"),
        (["A"], [[0.5, 0.5]], "rows map"),
        (["A"], {}, "rows map"),
        (["A"], {(0, 1): {0: 1}}, "one value for each"),
        (["A"], {0: [0.5, 0.5]}, "state: probability"),
        (["A"], {0: {0: float("nan")}}, "nan"),
        (["A"], {0: {None: 1}}, "None"),
        (["A"], {0: {}, 1: {}}, "Y"),
        (["A"], {0: {0: 0.5}, 1: {0: 1}}, "Y"),
        (["A"], {0: {0: 1}}, "Y"),
        (["A"], {0: {0: 1}, (0,): {1: 1}, 1: {0: 1}}, "Y"),
        (["B"], {0: {0: 1}}, "B"),
    ],
)
def test_bad_tables(parents, rows, words):
    with pytest.raises(xs.ModelError, match=words):
        xs.SCM(endogenous={"A": "bernoulli(0.5)", "Y": xs.Table(parents, rows)}).mean(
            "Y"
        )


def test_a_table_without_parents_shows_its_one_key():
    with pytest.raises(xs.ModelError, match=r"Table\(\[\], \{\(\): "):
        xs.Table([], {0: 0.5, 1: 0.5})
