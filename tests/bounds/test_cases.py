"""Bounds that are published, known in closed form, or identified."""

import json

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from bounds.units import (
    event_text,
    graph_text,
    population,
    query_text,
)

BOW = "X -> Y; X <-> Y"
EFFECT = "Y(X=1) - Y(X=0)"
HELPED = "Y(X=1) == 1 and Y(X=0) == 0"


def counts(names, table):
    table = np.array(table)
    rows = [(*cell, table[cell]) for cell in np.ndindex(table.shape)]
    return pd.DataFrame(rows, columns=[*names, "n"])


def coin(parents, chances):
    rows = {key: {0: round(1 - p, 12), 1: p} for key, p in chances.items()}
    return xs.Table(parents, rows)


def test_shared_cases(shared):
    for case in json.loads((shared / "cases" / "bounds.json").read_text()):
        b = xs.bounds(
            pd.DataFrame(case["data"]),
            graph=case["graph"],
            query=case["query"],
            given=case["given"],
            weights="count",
            experiments=[
                (e["do"], pd.DataFrame(e["data"])) for e in case["experiments"]
            ],
            assume=case["assume"],
        )
        ends = pytest.approx([case["lower"], case["upper"]], abs=1e-9)
        assert b.sharp, case["name"]
        assert list(b) == ends, case["name"]
        assert [m.mean(case["query"], case["given"]) for m in b.witnesses] == ends


def test_rows_counts_and_labels_agree():
    table = counts("XY", [[30, 10], [15, 45]])
    rows = table.loc[table.index.repeat(table.n), ["X", "Y"]]
    words = rows.replace({"X": {0: "no", 1: "yes"}, "Y": {0: "ill", 1: "well"}})
    words = words.rename(columns={"X": "took it"})
    manski = pytest.approx([-0.25, 0.75])
    assert list(xs.bounds(table, BOW, EFFECT, weights="n")) == manski
    assert list(xs.bounds(rows, BOW, EFFECT)) == manski
    query = "(Y(`took it`='yes') == 'well') - (Y(`took it`='no') == 'well')"
    b = xs.bounds(words, "`took it` -> Y; `took it` <-> Y", query)
    assert list(b) == manski
    assert [model.mean(query) for model in b.witnesses] == manski


def test_a_witness_knows_a_word_that_it_never_gives():
    df = pd.DataFrame({"X": [0, 1], "Y": ["a", "b"]})
    b = xs.bounds(df, BOW, "Y(X=1) == 'c'", states={"Y": ["a", "b", "c"]})
    assert [model.prob("Y(X=1) == 'c'") for model in b.witnesses] == [0, 0.5]


def test_states_that_never_occur_are_kept():
    empty = counts("XY", [[5, 5, 0], [5, 5, 0]])
    seen = empty[empty.n > 0]
    declared = seen.astype({"Y": pd.CategoricalDtype([0, 1, 2])})
    assert xs.bounds(seen, BOW, "Y(X=1)", weights="n").upper == 0.75
    for df, states in (empty, None), (declared, None), (seen, {"Y": [2]}):
        assert xs.bounds(df, BOW, "Y(X=1)", weights="n", states=states).upper == 1.25
    nobody = pd.DataFrame({"X": [0, 0, 1, 1], "Y": 0})
    assert list(xs.bounds(nobody, BOW, "Y(X=1)")) == [0, 0.5]


def test_an_empty_cell_widens_a_point_by_its_weight():
    df = counts("ZXY", [[[10, 10], [5, 15]], [[30, 30], [0, 0]]])
    b = xs.bounds(df, "Z -> X; Z -> Y; X -> Y", "Y(X=1)", weights="n")
    assert b.sharp
    assert list(b) == pytest.approx([0.4 * 0.75, 0.4 * 0.75 + 0.6])


def test_experiments_alone_and_without_the_column_that_they_set():
    arms = [({"X": 0}, counts("Y", [70, 30])), ({"X": 1}, counts("Y", [40, 60]))]
    b = xs.bounds(None, BOW, HELPED, weights="n", experiments=arms)
    assert list(b) == pytest.approx([0.3, 0.6])


X1, X0 = {"X": 1}, {"X": 0}
IDENTIFIED = {
    "back door": ({"Z": "", "X": "Z", "Y": "ZX"}, ["ZY"], []),
    "front door": ({"X": "", "M": "X", "Y": "M"}, ["XY"], []),
    "front door, treated": ({"X": "", "M": "X", "Y": "M"}, ["XY"], [(("X", {}), 0)]),
    "napkin": ({"W": "", "Z": "W", "X": "Z", "Y": "X"}, ["WX", "WY"], []),
    "M, treated": ({"Z": "", "X": "", "Y": "X"}, ["XZ", "ZY"], [(("X", {}), 0)]),
    "two cliques": ({"X": "", "M": "X", "Z": "M", "Y": "Z"}, ["XZ", "MY"], []),
    "only given": ({"X": "", "Z": "X", "Y": "XZ"}, ["XZ"], [(("Z", X1), 1)]),
}


@pytest.mark.parametrize("name", IDENTIFIED)
def test_what_is_identified_is_a_point(name):
    parents, causes, given = IDENTIFIED[name]
    sizes = dict.fromkeys(parents, 2)
    rng = np.random.default_rng(5)
    while not (truth := population(rng, parents, sizes, causes, 9)).frame().p.all():
        pass  # An empty cell would leave the effect open.
    query = [(1, [(("Y", X1), 1)])]
    asked = query_text(query), event_text(given)
    b = xs.bounds(truth.frame(), graph_text(parents, causes), *asked, weights="p")
    assert b.sharp
    assert b.identified
    assert list(b) == pytest.approx([truth.mean(query, given)] * 2, abs=1e-12)
    assert b.witnesses[0].mean(*asked) == pytest.approx(b.lower, abs=1e-7)


def test_overlapping_causes_give_outer_and_inner_bounds():
    parents, causes = {"Z": "", "X": "", "Y": "X"}, ["XZ", "ZY"]
    sizes = dict.fromkeys(parents, 2)
    truth = population(np.random.default_rng(5), parents, sizes, causes, states=9)
    b = xs.bounds(truth.frame(), graph_text(parents, causes), HELPED, weights="p")
    assert not b.sharp
    assert "more than one hidden cause" in str(b)
    treated, untreated = (truth.mean([(1, [(("Y", do), 1)])], []) for do in (X1, X0))
    frechet = max(0, treated - untreated), min(treated, 1 - untreated)
    assert frechet[0] - 1e-9 <= b.lower < b.upper <= frechet[1] + 1e-9
    assert b.lower <= b.inner[0] < b.inner[1] <= b.upper
    for model, end in zip(b.witnesses, b.inner, strict=True):
        assert model.prob(HELPED) == pytest.approx(end, abs=1e-7)
        assert not set(model.parents("X")) & set(model.parents("Y"))
        joint = model.distribution("Z", "X", "Y").sort_index()
        assert list(joint) == pytest.approx(list(truth.frame().p), abs=1e-7)


TABLES = {"X": coin([], {(): 0.5}), "Y": coin(["X"], {0: 0.3, 1: 0.6})}


def test_a_tables_couplings_span_the_frechet_bounds():
    m = xs.SCM(endogenous=TABLES)
    assert list(m.bounds(HELPED)) == pytest.approx([0.3, 0.6])
    assert list(xs.bounds(m, query=HELPED)) == pytest.approx([0.3, 0.6])
    assert list(m.bounds("Y(X=0) == 0", "X == 1 and Y == 1")) == pytest.approx([0.5, 1])
    assert list(m.bounds(HELPED, assume=["Y(X=1) >= Y(X=0)"])) == pytest.approx(
        [0.3] * 2
    )
    assert m.bounds(EFFECT).identified
    with pytest.raises(xs.DataError, match="no coupling of the table of Y"):
        m.bounds(HELPED, assume=["Y(X=1) <= Y(X=0)"])


def test_the_refusal_shows_a_call_that_works():
    m = xs.SCM(endogenous=TABLES)
    with pytest.raises(xs.NotIdentified) as refusal:
        m.prob("Y(X=0) == 0", given="X == 1 and Y == 1")
    call = str(refusal.value).rpartition("Here: ")[2]
    assert list(eval(call)) == pytest.approx([0.5, 1])


def test_equations_and_parameters_stand_beside_tables():
    m = xs.SCM(
        parameters={"p": 0.6},
        exogenous={"U": "bernoulli(0.5)"},
        endogenous={
            "X": "U",
            "W": xs.Table(["X"], {0: {0: 0.7, 1: 0.3}, 1: {0: "1 - p", 1: "p"}}),
            "Y": "W * bernoulli(0.2 + 0.6*U)",
        },
    )
    b = m.bounds(HELPED)
    assert list(b) == pytest.approx([0.15, 0.3])
    assert [model.prob(HELPED) for model in b.witnesses] == pytest.approx([0.15, 0.3])


def test_two_free_tables_hold_a_grid_of_their_couplings():
    m = xs.SCM(
        endogenous={
            "X": coin([], {(): 0.5}),
            "W": coin(["X"], {0: 0.3, 1: 0.6}),
            "Y": coin(["W"], {0: 0.2, 1: 0.7}),
        }
    )
    # W falls with probability a, and Y is a falling function of W with probability c.
    a, c = np.meshgrid(np.linspace(0, 0.3, 31), np.linspace(0, 0.2, 21))
    values = (0.3 + a) * (0.5 + c) + a * c
    b = m.bounds(HELPED)
    assert b.sharp
    assert list(b) == pytest.approx([values.min(), values.max()])
    kept = m.bounds(HELPED, assume=["Y(X=1) >= Y(X=0)"])
    assert list(kept) == pytest.approx([0.15, 0.15])
    assert kept.witnesses[1].prob("Y(X=1) >= Y(X=0)") == pytest.approx(1)


@pytest.mark.parametrize("rare", [1e-4, 1e-8, 1e-11])
def test_rare_evidence_keeps_its_digits(rare):
    df = counts("XY", [[0.5, 0.5 - 4 * rare], [rare, 3 * rare]])
    b = xs.bounds(df, BOW, EFFECT, "X == 1", weights="n")
    assert list(b) == pytest.approx([-0.25, 0.75], abs=1e-7)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_scale_of_the_query_does_not_matter(unit):
    df = counts("XY", [[30, 10], [15, 45]])
    b = xs.bounds(df, BOW, f"{unit} * ({EFFECT})", weights="n")
    assert b.sharp
    assert b.sign is None
    assert [end / unit for end in b] == pytest.approx([-0.25, 0.75])


def test_a_long_chain_costs_only_its_free_part():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"V0": rng.integers(2, size=3000)})
    for k in range(1, 40):
        df[f"V{k}"] = df[f"V{k - 1}"] ^ (rng.random(3000) < 0.02)
    chain = " -> ".join(df.columns)
    b = xs.bounds(df, f"{chain}; V0 <-> V1", "V39(V0=1)")
    fitted = xs.fit(df, chain)
    low, high = (fitted.mean(f"V39(V1={state})") for state in (0, 1))
    shares = np.array([(df.V0 & df.V1).mean(), 1 - (df.V0 & ~df.V1).mean()])
    assert list(b) == pytest.approx(low + (high - low) * shares)
