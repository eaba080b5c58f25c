"""Large tables with few entries in a row, and the memory that lowering may take."""

import pickle
import random
from collections import Counter
from fractions import Fraction

import exactscm as xs
import pytest
from reference import Reference, assert_same, build
from reference.interpreter import Table

SIZE = 270


def walk(seed):
    """Only a few rows can be picked, which keeps the reference quick."""
    rng = random.Random(seed)
    rows = {}
    for z in range(SIZE):
        states = [z, *rng.sample(range(z + 1, z + 4), rng.randrange(3))]
        shares = [rng.randint(1, 5) for _ in states]
        rows[(z,)] = {
            s: Fraction(k, sum(shares)) for s, k in zip(states, shares, strict=True)
        }
    return {"endogenous": {"Z": "uniform([200, 201, 202])", "Y": Table(["Z"], rows)}}


@pytest.mark.parametrize(
    ("seed", "coupling"),
    [(0, "monotone"), (0, "independent"), (1, "monotone"), (1, "gumbel")],
)
def test_a_sparse_table_keeps_every_coupling(seed, coupling):
    spec = walk(seed)
    model, truth = build(spec), Reference(**spec, coupling=coupling)
    query = "Y(Z=201) * (Y(Z=201) == Y)", "Y > 200"
    expected = truth.mean(*query)
    for options in ({}, {"exact": True}):
        assert_same(model.mean(*query, coupling=coupling, **options), expected, options)


def test_a_sparse_table_is_whole_wherever_it_is_read(tmp_path):
    spec = walk(0)
    model, table = build(spec), xs.Table(*spec["endogenous"]["Y"])
    given = spec["endogenous"]["Y"].rows[(201,)]
    assert tuple(table.rows[(201,)]) == table.states
    assert {y: p for y, p in table.rows[(201,)].items() if p} == pytest.approx(given)
    assert tuple(model.states("Y")) == table.states
    model.save(tmp_path / "walk.toml")
    assert (tmp_path / "walk.toml").stat().st_size < 100 * SIZE
    truth = Reference(**spec).mean("Y")
    for again in (xs.load(tmp_path / "walk.toml"), pickle.loads(pickle.dumps(model))):
        assert again.endogenous["Y"] == model.endogenous["Y"]
        assert again.mean("Y", exact=True) == truth
    drawn = Counter(model.sample(3000, seed=0).query("Z == 201")["Y"])
    assert {y: n / drawn.total() for y, n in drawn.items()} == pytest.approx(
        given, abs=0.06
    )
    assert xs.explain(model, x="Z", x0=200, x1=201, y="Y").verify().ok


@pytest.mark.parametrize("row", ["[[2, 1]]", "[[0, 0.5], [0, 0.5]]", "[[0, 0.5], 0.5]"])
def test_a_row_of_pairs_names_each_state_once(row, tmp_path):
    path = tmp_path / "pairs.toml"
    path.write_text(f"[endogenous]\nY.states = [0, 1]\nY.rows = [[[], {row}]]\n")
    with pytest.raises(xs.ModelError, match=r"row 1: a row of pairs"):
        xs.load(path)


def test_ten_thousand_rows_of_two_entries_are_answered(capped):
    table = (
        "xs.Table(['Z'], {z: {z: 0.25, (z + 1) % 10000: 0.75} for z in range(10000)})"
    )
    model = f"xs.SCM(endogenous={{'Z': 'uniform(range(10000))', 'Y': {table}}})"
    assert capped(f"{model}.prob('Z == 4', given='Y == 5', exact=True)") == "3/4"


def test_the_digits_of_a_table_count_against_memory():
    model = xs.SCM(endogenous={"A": "uniform(range(300))", "B": "uniform(range(300))"})
    with pytest.raises(xs.TooLarge, match="memory="):
        model.mean("(2**40000 * A + B) % 7", memory=1e7)


@pytest.mark.parametrize("exact", [False, True])
def test_evidence_that_leaves_two_copies_no_joint_state(exact):
    row = {0: 0.25, 1: 0, 2: 0.75}
    table = xs.Table(["B"], dict.fromkeys(range(3), row))
    equations = {"X": "bernoulli(0.5)", "B": "uniform(range(3))", "Y": table}
    with pytest.raises(xs.ImpossibleEvidence):
        xs.SCM(endogenous=equations).mean(
            "Y", "Y(B=1) == 1", coupling="monotone", method="eliminate", exact=exact
        )
