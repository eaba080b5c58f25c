"""A refusal's fields, and what the core says of equations so that nobody reads them."""

import pickle
from fractions import Fraction

import exactscm as xs
import pytest

COIN = "bernoulli(0.5)"
MODEL = xs.SCM(
    endogenous={"X": COIN, "é": 'uniform(["a", "b"])', "Y": "{0: 2, 1: 5}[X]"},
    parameters={"p": 0.5},
)


def with_equation(text):
    return lambda: MODEL.replace(Y=text)


@pytest.mark.parametrize(
    ("call", "kind", "variable", "marked", "value"),
    [
        (with_equation("2 + 1 / X"), "DivisionByZero", "Y", "1 / X", None),
        (
            with_equation("log(X - 1/3)"),
            "NoLogarithm",
            "Y",
            "log(X - 1/3)",
            Fraction(-1, 3),
        ),
        (
            with_equation("bernoulli(1.5)"),
            "NotAProbability",
            "Y",
            "bernoulli(1.5)",
            1.5,
        ),
        (
            with_equation('{(0, "a"): 1}[0, é]'),
            "MissingKey",
            "Y",
            '{(0, "a"): 1}[0, é]',
            (0, "b"),
        ),
        (lambda: MODEL.mean("Y(X=7)"), "MissingKey", "Y", "{0: 2, 1: 5}[X]", 7),
        (lambda: MODEL.prob('é == "c"'), "NeverTakes", "é", '"c"', "c"),
        (lambda: MODEL.prob('é == "a" and Quux'), "UnknownName", None, "Quux", "Quux"),
        (
            lambda: MODEL.mean("Y", given="X == 2"),
            "ImpossibleEvidence",
            None,
            "X == 2",
            None,
        ),
    ],
)
def test_a_refusal_carries_its_fields(call, kind, variable, marked, value):
    with pytest.raises(xs.Error) as caught:
        call()
    # A refusal comes back from an executor as a pickle.
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.variable, error.value) == (kind, variable, value)
    assert error.text[slice(*error.span)] == marked


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("Y > p", "(Y(X=1) > p)"),
        ("not(Y)or`Y`()", "(not Y(X=1) or Y(X=1))"),
        ('Y * (é == "a")  # Y', '(Y(X=1) * (é(X=1) == "a")  # Y\n)'),
        ("Y(X=1 - X) + Y(é=é)", "(Y(X=1 - X(X=1)) + Y(é=é(X=1), X=1))"),
    ],
)
def test_an_expression_moves_into_a_world(text, moved):
    found = MODEL.in_world(text, {"X": "1"})
    assert found.replace(" ", "") == moved.replace(" ", "")
    assert MODEL.mean(found) == MODEL.replace(X=1).mean(text)


def test_a_draw_is_not_told_by_its_spelling():
    m = xs.SCM(endogenous={"uniform": COIN, "A": "uniform + 1", "B": '"bernoulli("'})
    assert [m.core.draws(name) for name in m.endogenous] == [True, False, False]


def test_only_values_move_the_key_of_a_callable():
    equations = {"A": "bernoulli(p) + q  # r", "Y": lambda A, s: A * s}
    m = xs.SCM(endogenous=equations, parameters=dict.fromkeys("pqrs", 0.5))
    for model in (m, pickle.loads(pickle.dumps(m))):
        assert model.core.parameters_behind_keys(["A", "Y"]) == ["q", "s"]


def test_a_refusal_keeps_its_fields_where_a_file_is_named(tmp_path):
    path = tmp_path / "model.toml"
    path.write_text(f'[endogenous]\nX = "{COIN}"\nY = "2 + 1 / X"\n')
    with pytest.raises(xs.ModelError, match=r"model\.toml: ") as caught:
        xs.load(path)
    refusal = caught.value
    assert (refusal.kind, refusal.variable) == ("DivisionByZero", "Y")
    assert refusal.text[slice(*refusal.span)] == "1 / X"
