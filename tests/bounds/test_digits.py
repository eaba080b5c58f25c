"""Rare events, tiny differences and large offsets: a bound keeps its leading digits."""

import math
from fractions import Fraction as F

import exactscm as xs
import highspy
import numpy as np
import pandas as pd
import pytest
from bounds.test_cases import BOW, EFFECT, HELPED, counts
from exactscm.bounding import latent, simplex

NECESSITY = "Y(X=0) == 0", "X == 1 and Y == 1"


def table(*rates, order=(1, 0)):
    rows = ({1: p, 0: 1 - p} for p in rates)
    return xs.Table(
        ["X"], {x: {y: row[y] for y in order} for x, row in enumerate(rows)}
    )


def model(x="bernoulli(0.5)", **equations):
    return xs.SCM(endogenous={"X": x, **equations})


def close(*ends, rel=1e-9):
    return pytest.approx([float(end) for end in ends], rel=rel, abs=0)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("rare", [F(1, 10**12), F(1, 10**30), F(1, 10**200)])
def test_the_necessity_of_a_rare_outcome(rare, order):
    b = model(Y=table(rare / 2, rare, order=order)).bounds(*NECESSITY)
    assert (list(b), b.sharp) == ([0.5, 1], True)
    assert [m.prob(*NECESSITY) for m in b.witnesses] == close(0.5, 1)


@pytest.mark.parametrize("seed", range(25))
def test_frechet_bounds_on_several_worlds(seed):
    rng = np.random.default_rng(seed)
    worlds, tiny = int(rng.integers(2, 5)), F(1, 10 ** int(rng.integers(1, 40)))
    near = [0, 1, 1, 1, F(1, 2)]
    rates = [
        abs(near[rng.integers(5)] - tiny * int(rng.integers(1, 9)) / 10)
        for _ in range(worlds)
    ]
    m = model(f"uniform(range({worlds}))", Y=table(*rates))
    low, high = max(0, sum(rates) - worlds + 1), min(rates)
    event = " and ".join(f"Y(X={x}) == 1" for x in range(worlds))
    offset = 10 ** int(rng.integers(20))
    for query, given, ends in [
        (event, None, (low, high)),
        (event, "Y(X=0) == 1", (low / rates[0], high / rates[0])),
        (f"not ({event})", None, (1 - high, 1 - low)),
        (f"{offset} + ({event})", None, (offset + low, offset + high)),
    ]:
        b = m.bounds(query, given)
        assert list(b) == close(*ends, rel=1e-15)
        assert b.sharp
        assert not b.identified


def test_evidence_that_is_a_long_product():
    marks = {f"A{i}": table(F(1, 100), F(99, 100)) for i in range(7)}
    m = model(**marks, Score=" + ".join(marks))
    b = m.bounds("Score(X=1) > 0", given="X == 0 and Score == 7")
    assert (list(b), b.sharp) == ([0, 1], True)


def test_a_long_product_of_fitted_tables():
    graph = "; ".join(f"X -> A{i}" for i in range(4))
    cells = np.indices([2] * 5).reshape(5, -1).T
    weights = np.where(cells[:, 1:], 1e-4, 1 - 1e-4).prod(1) / 2
    df = pd.DataFrame(cells, columns=["X", "A0", "A1", "A2", "A3"]).assign(p=weights)
    both = " and ".join(f"A{i}(X=0) == 1 and A{i}(X=1) == 1" for i in range(4))
    assert list(xs.bounds(df, graph, both, weights="p")) == close(0, 1e-16)
    seen = "X == 0 and A0 + A1 + A2 + A3 == 4"
    assert list(xs.bounds(df, graph, both, seen, weights="p")) == close(0, 1)


def test_a_large_rare_value_hides_nothing():
    m = model(Y=table(F(3, 10), F(6, 10)), R="bernoulli(1e-18)")
    b = m.bounds("(Y(X=0) == 1 and Y(X=1) == 1) - 1e14*R")
    assert list(b) == close(-1e-4, 0.2999)
    assert not m.bounds(f"Y(X=1) + 1e-30 * ({HELPED})").identified
    assert m.bounds("(Y(X=1) > Y(X=0)) - (Y(X=1) < Y(X=0))").identified


@pytest.mark.parametrize("size", [3, 30, 300])
def test_irrational_tables(size):
    rates = [f"logistic({shift} - {size})" for shift in (0, 1)]
    y = xs.Table(["X"], {x: {1: p, 0: f"1 - {p}"} for x, p in enumerate(rates)})
    p0, p1 = (1 / (1 + math.exp(size - shift)) for shift in (0, 1))
    m = model("bernoulli(logistic(1))", Y=y)
    assert list(m.bounds(*NECESSITY)) == close(1 - p0 / p1, 1)
    assert list(m.bounds("Y(X=1) < Y(X=0)")) == close(0, p0)
    effect = m.bounds("(Y(X=1) > Y(X=0)) - (Y(X=1) < Y(X=0))")
    assert effect.identified
    assert list(effect) == close(p1 - p0, p1 - p0)


@pytest.mark.parametrize("seed", range(12))
def test_a_rare_stratum_has_the_bounds_that_it_has_alone(seed):
    rng = np.random.default_rng(seed)
    rare, inner = 10.0 ** -rng.integers(5, 60), rng.dirichlet(np.ones(4)).reshape(2, 2)
    cells = np.vstack([inner * rare, [[0.3, 0.7 - rare]]])
    df = counts("XY", cells)
    b = xs.bounds(df, BOW, EFFECT, "X < 2", weights="n")
    lower = -inner[0, 1] - inner[1, 0]
    assert list(b) == close(lower, lower + 1, rel=1e-7)
    assert b.sharp
    df = counts("XY", [[0.5, rare * inner[0, 1]], [0.5, rare]])
    b = xs.bounds(df, "X -> Y", *NECESSITY, weights="n")
    assert list(b) == close(1 - inner[0, 1], 1, rel=1e-7)


def test_a_rare_breach_of_an_assumption_is_seen():
    rare = F(1, 10**20)
    with pytest.raises(xs.DataError, match="no coupling"):
        model(Y=table(2 * rare, rare)).bounds(HELPED, assume="Y(X=1) >= Y(X=0)")
    df = counts("XY", [[0.5, 2e-20], [0.5, 1e-20]])
    with pytest.raises(xs.DataError, match="assumption"):
        xs.bounds(df, "X -> Y", HELPED, weights="n", assume="Y(X=1) >= Y(X=0)")
    with pytest.raises(xs.DataError, match="independent"):
        xs.bounds(df, "X; Y", "Y", weights="n")


def test_what_floats_cannot_hold_is_refused(monkeypatch):
    tiny = F(1, 10**400)
    assert list(model(Y=table(tiny / 2, tiny)).bounds(*NECESSITY)) == [0.5, 1]
    with pytest.raises(xs.QueryError, match="too small"):
        model(Y=table(tiny / 2, tiny)).bounds(HELPED)
    monkeypatch.setattr(simplex, "MOST_ROWS", 2)
    df = counts("XY", [[0.5, 0.5], [1e-14, 3e-14]])
    with pytest.raises(xs.TooLarge, match="floats would lose"):
        xs.bounds(df, BOW, EFFECT, "X == 1", weights="n")


def test_running_out_of_memory_is_a_refusal(monkeypatch):
    def full(*_):
        raise MemoryError

    monkeypatch.setattr(highspy.Highs, "run", full)
    with pytest.raises(xs.TooLarge, match="out of memory"):
        xs.bounds(counts("XY", [[30, 10], [15, 45]]), BOW, EFFECT, weights="n")


def test_printing_starts_no_search_for_models(monkeypatch):
    df = counts("ABC", np.ones((2, 2, 2)) / 8)
    b = xs.bounds(df, "A -> B -> C; A <-> B; B <-> C", "C(B=1)", weights="n")
    with monkeypatch.context() as patch:
        patch.delattr(latent.LatentSearch, "_fit")
        assert "not searched for" in str(b)
    assert f"{b.inner[0]:+.4f}" in str(b)
