"""Files and pickles of format 1 must always open, whole.

Those in `format1/` were saved by commit b7f119e. Never write them again.
"""

import json
import pickle
import random
import re
from fractions import Fraction
from pathlib import Path

import exactscm as xs
import pytest

FOLDER = Path(__file__).parent / "format1"
THIRD, TINY = Fraction(1, 3), Fraction(1, 10**30 + 1)

# Each model's variables and parameters, and a mean that reads all its equations.
MODELS = {
    "text": (
        ["X", "hours per week", "Y"],
        {"base": 0.1},
        (
            "Y",
            Fraction("0.1") + Fraction("0.088") + Fraction("0.1428") + Fraction("0.12"),
        ),
    ),
    "tables": (["X", "W", "Y"], {"p": 0.25}, ("Y", Fraction(3, 5))),
    "callables": (["X", "Score", "Grade", "Y"], {"bar": 7}, ("Y", Fraction(2, 5))),
    "fractions": (
        ["X", "W", "Y"],
        {"third": THIRD, "tiny": TINY},
        ("Y", Fraction(4, 21) * THIRD + Fraction(17, 21) * TINY),
    ),
    "alphabet": (["X", "Grade", "Resit", "Best", "Y"], {}, ("Y", Fraction(59, 80))),
    "irrational": (["X", "Gain", "Gap", "Y"], {"scale": 20000}, ("Y", 2)),
    "network": (["X", "Y"], {}, ('Y == "high"', Fraction(12, 25))),
}


def opened(file):
    path = FOLDER / file
    return (
        pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else xs.load(path)
    )


@pytest.mark.parametrize(
    "file",
    [f"{name}.{kind}" for name in MODELS for kind in ("toml", "pickle")]
    + ["network.bif"],
)
def test_a_model_opens_and_answers(file, tmp_path):
    variables, parameters, (query, truth) = MODELS[file.split(".")[0]]
    model = opened(file)
    model.save(tmp_path / "again.toml")
    for each in (
        model,
        xs.load(tmp_path / "again.toml"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert list(each.endogenous) == variables
        assert dict(each.parameters) == parameters
        assert each.mean(query, exact=True) == truth


@pytest.mark.parametrize("kind", ["toml", "pickle"])
def test_roles_states_and_formulas_are_kept(kind):
    text = opened(f"text.{kind}")
    assert list(text.exogenous) == ["U"]
    assert list(text.roles["w"]) == ["hours per week"]
    assert xs.explain(text, exact=True)["DE(x0,x1|x0)"] == Fraction(1, 5)
    assert opened(f"tables.{kind}").at(p=0.5).mean("Y", exact=True) == Fraction(7, 10)
    assert list(opened(f"fractions.{kind}").states("W")) == [THIRD, 2**70]


def test_a_pickled_table_opens():
    table = opened("table.pickle")
    assert table == xs.Table(["X"], {0: {"no": 0.8, "yes": 0.2}, 1: {"yes": 1}})
    assert table.rows[(1,)] == {"no": 0, "yes": 1}


@pytest.mark.parametrize("kind", ["toml", "pickle"])
def test_the_alphabet_is_written_out(kind):
    model = opened(f"alphabet.{kind}")
    assert '{"a": 0, "b": 1}[U] > 0' in str(model)
    assert xs.explain(model, exact=True)["TV"] == Fraction(3, 20)
    with pytest.raises(xs.Error, match="AA"):
        model.replace(Resit='"AA"')


def test_only_format_one_orders_by_the_alphabet(tmp_path):
    file, text = tmp_path / "m.toml", (FOLDER / "alphabet.toml").read_text()
    for heading in ("", "format = 2"):
        file.write_text(text.replace("format = 1", heading))
        with pytest.raises(xs.ModelError, match="ordered = true"):
            xs.load(file)
    with pytest.raises(xs.ModelError, match="no declared order"):
        xs.SCM({}, {"A": 'uniform(["a", "b"])', "Y": 'A < "b"'}, {}, {})


def random_label(rng, depth):
    if depth == 0:
        return rng.choice(["A", "B", "'b'", "'é'", "uniform(['a', 'zz'])"])
    a, b = random_label(rng, depth - 1), random_label(rng, 0)
    choice = f"({a} if {random_event(rng, depth - 1)} else {b})"
    return rng.choice([f"max({a}, {b})", f"min([{a}, ({b}), A])", choice])


def random_event(rng, depth):
    a, b, c = (random_label(rng, rng.randint(0, depth)) for _ in range(3))
    op = rng.choice(["<", "<=", ">", ">="])
    return rng.choice(
        [
            f"({a}{op}{b})",
            f"not {a} {op} {b} <= {c}",
            f"not {a} {op} A in ['a', 'b']",
            f"(M {op} N if (M == 'NA') == (N in ['NA', '?']) else {a} < {b})",
        ]
    )


def numbered(text):
    """The text with a number for each label, in the order of the alphabet."""
    labels = sorted(["b", "a", "Z", "10", "9", "zz", "é", "NA", "?"])
    return re.sub("'(.*?)'", lambda found: str(100 + labels.index(found[1])), text)


def test_random_orderings_keep_the_answers_of_the_alphabet(tmp_path):
    rng, file = random.Random(0), tmp_path / "m.toml"
    for _ in range(40):
        equations = {
            "A": "uniform(['b', 'a', 'Z'])",
            "B": "uniform(['10', '9', 'b'])",
            "M": "uniform([1, 'NA'])",
            "N": "uniform([2, 'NA', '?'])",
            "Y": random_event(rng, 2),
        }
        lines = [f"{name} = {json.dumps(text)}" for name, text in equations.items()]
        file.write_text("\n".join(["format = 1", "[endogenous]", *lines]))
        twin = xs.SCM({}, {name: numbered(text) for name, text in equations.items()})
        query = "Y(A='b') * 2 + Y"
        truth = twin.mean(numbered(query), exact=True)
        assert xs.load(file).mean(query, exact=True) == truth, equations
