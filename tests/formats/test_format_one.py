"""Files and pickles of format 1 must always open, whole.

Those in `format1/` were saved by commit b7f119e. Never write them again.
"""

import pickle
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
