"""Samples, experiments on them, and tables fitted to them."""

import runpy
from fractions import Fraction
from pathlib import Path

import exactscm as xs
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from scipy.stats import chisquare

IDENTIFIED = {
    *("TV", "TE", "ETT(x0,x1)", "ETT(x1,x0)", "SE(x0,x1)", "SE(x1,x0)"),
    *("DE(x0,x1|x0)", "DE(x1,x0|x1)", "IE(x0,x1|x1)", "IE(x1,x0|x0)"),
}


def follows(df, exact):
    seen = df.value_counts().reindex(exact.index, fill_value=0)
    return seen.sum() == len(df) and chisquare(seen, exact * len(df)).pvalue > 1e-4


def test_samples_follow_the_exact_distribution(confounded):
    df = confounded.sample(50_000, 1, columns={"Y1": "Y(X=1)"})
    assert list(df) == ["Z", "X", "W", "Y", "Y1"]
    assert follows(df, confounded.distribution("Z", "X", "W", "Y", "Y(X=1)"))
    df = confounded.sample(50_000, 1, do={"X": 1}, columns="X(Z=Z)")
    assert follows(df, confounded.distribution("Z", "1", "W(X=1)", "Y(X=1)", "X"))


@pytest.mark.parametrize("design", [{}, {"randomize": "X", "hold": ["W"]}])
def test_the_seed_alone_fixes_the_rows(confounded, design):
    one, two = (confounded.sample(100_001, 7, threads=k, **design) for k in (1, 2))
    assert one.equals(two)
    assert not one.equals(confounded.sample(100_001, 8, **design))
    assert not confounded.sample(100, **design).equals(confounded.sample(100, **design))
    assert list(confounded.sample(0, **design)) == list(one)


def test_values_keep_their_kind():
    equations = {"a b": "uniform(['z', 'a'])", "c": "uniform([0.5, 2])", "d": "1 / 3"}
    df = xs.SCM(endogenous=equations).sample(50, 0)
    assert list(df["a b"].cat.categories) == ["z", "a"]
    assert (set(df.c), set(df.d)) == ({0.5, 2}, {Fraction(1, 3)})
    assert set(xs.SCM(endogenous=equations).sample(9, 0, {"a b": "a"})["a b"]) == {"a"}


def test_each_arm_records_the_natural_x_and_w(confounded):
    df = confounded.sample(80_000, 2, randomize="X", hold="W")
    for (assigned, held), arm in df.groupby(["assigned", "held"]):
        y = f"Y(X={assigned}, W=W)" if held else f"Y(X={assigned})"
        assert follows(arm[["X", "W", "Y"]], confounded.distribution("X", "W", y))
    assert len(df[:100].groupby(["assigned", "held"])) == 4


@pytest.mark.parametrize(
    "arguments",
    [
        *({"n": n} for n in (-1, 2.5, True, "9")),
        *({"seed": seed} for seed in (-1, 2**64, "a")),
        *({"do": do} for do in ("X=1", {"U": 1}, {"x": 1}, {"X": None}, {1: 1})),
        *({"columns": columns} for columns in (["Q"], ["Y"], [1], {"a": 1})),
        {"hold": ["W"]},
        {"randomize": "X", "hold": ["X"]},
        {"randomize": "X", "do": {"Z": 1}},
        {"randomize": ["X"]},
        {"thread": 1},
    ],
)
def test_bad_requests(confounded, arguments):
    with pytest.raises(xs.QueryError):
        confounded.sample(**{"n": 5} | arguments)


def test_too_many_rows(confounded):
    with pytest.raises(xs.TooLarge):
        confounded.sample(10**13, randomize="X")


def test_theorem_4_on_the_population_is_exact(confounded, population):
    arms = []
    for assigned, held, size in (0, 0, 1), (1, 0, 2), (0, 1, 3), (1, 1, 1):
        y = f"Y(X={assigned}, W=W)" if held else f"Y(X={assigned})"
        arm = population(confounded, ["X", "W", y]).rename(columns={y: "Y"})
        arm["count"] *= size * 10**6 // arm["count"].sum()
        arms.append(arm.assign(assigned=assigned, held=held))
    df, truth = pd.concat(arms), xs.explain(confounded)
    expected = pytest.approx({key: truth[key] for key in IDENTIFIED}, abs=1e-14)
    found = xs.estimate_experiment(
        df, **confounded.roles, weights="count", weighting="counts"
    )
    assert dict(found) == expected
    for key in set(truth) - IDENTIFIED:
        with pytest.raises(xs.NotIdentified):
            found[key]


def test_naming_w_allows_for_arms_that_depend_on_it(confounded):
    df = confounded.sample(200_000, 3, randomize="X", hold="W")
    # Those with W = 1 move from the held arm to the other, half of the time.
    kept = (df.W == 0) | (df.held == 0) | (df.index % 2 == 0)
    df = df.assign(n=kept * (1 + (df.W == 1) * (df.held == 0) * (df.index % 2)))
    roles, key = {**confounded.roles, "weights": "n"}, "DE(x0,x1|x0)"
    truth = xs.explain(confounded)[key]
    found, naive = (
        xs.estimate_experiment(df, **roles, w=w, weighting="counts")
        for w in (["W"], [])
    )
    assert abs(found[key] - truth) < 3 * found.se(key) < abs(naive[key] - truth)


def test_an_experiment_without_a_held_arm(standard):
    df = standard.sample(20_000, 4, randomize="X")
    found = xs.estimate_experiment(df, **standard.roles)
    assert found["TE"] == pytest.approx(
        xs.explain(standard)["TE"], abs=4 * found.se("TE")
    )
    with pytest.raises(xs.NotIdentified, match="with the mediators held"):
        found["DE(x0,x1|x0)"]
    with pytest.raises(xs.QueryError, match="name x1"):
        xs.estimate_experiment(df, x="X", x0=0, y="Y")
    with pytest.raises(xs.DataError, match="0 or 1 in 'held'"):
        xs.estimate_experiment(df.assign(held="no"), **standard.roles)


GRAPH = "Z -> X -> W -> Y; Z -> W; Z -> Y; X -> Y"


def test_fit_recovers_the_model(standard, population):
    fitted = xs.fit(population(standard), GRAPH, "count", roles=standard.roles)
    assert dict(xs.explain(fitted, exact=True)) == dict(
        xs.explain(standard, exact=True)
    )
    shares = standard.distribution("Z", "X", "W", "Y").reset_index()
    fitted = xs.fit(shares, GRAPH, "probability")
    assert fitted.prob("Y(X=1) == 1") == pytest.approx(standard.prob("Y(X=1) == 1"))
    with pytest.raises(xs.NotIdentified):
        fitted.sample(10, columns=["Y(X=0)"])
    assert len(fitted.sample(10, columns=["Y(X=0)"], coupling="monotone")) == 10


def test_fit_fills_nothing_unasked():
    df = pd.DataFrame(
        {"a b": ["u", "u", "v", None], "c": [0, 1, 1, 1], "d": [0, 1, 1, 0]}
    )
    graph = "`a b` -> d; c -> d"
    with pytest.raises(xs.DataError, match="1 in 'a b'"):
        xs.fit(df, graph)
    with pytest.raises(xs.DataError, match="no row has a b = 'v', c = 0"):
        xs.fit(df, graph, missing="drop")
    model = xs.fit(df, graph, missing="category", prior=1)
    assert model.prob(
        "d == 0", "`a b` == 'missing' and c == 1", exact=True
    ) == Fraction(2, 3)
    assert model.prob("d(`a b`='v', c=0) == 0") == 0.5


def test_fit_refuses(people):
    with pytest.raises(xs.NotIdentified, match="bounds"):
        xs.fit(people, "sex <-> hired")
    with pytest.raises(xs.DataError, match="no column 'pay'"):
        xs.fit(people, "sex -> pay")
    with pytest.raises(xs.TooLarge, match="'age' has 2,000"):
        xs.fit(people, "age -> hired")
    wide = pd.DataFrame({f"c{i}": [0, 1] for i in range(80)})
    with pytest.raises(xs.TooLarge, match="'c0'"):
        xs.fit(wide, ";".join(f"c{i} -> c0" for i in range(1, 80)))


def test_figure_2(tmp_path):
    folder = Path(__file__).parents[2] / "examples"
    script = runpy.run_path(str(folder / "figure2.py"))
    for file in script["MODELS"].values():
        model = xs.load(folder / file)
        values, errors = script["sampled"](model).T
        assert (abs(values - script["exact"](model)) <= 4 * errors + 1e-12).all()
    script["main"](tmp_path / "figure.png")
    plt.close("all")
    assert (tmp_path / "figure.png").stat().st_size
