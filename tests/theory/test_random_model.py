"""Random models of a graph."""

import random
from itertools import combinations

import exactscm as xs
import pytest
from reference import Reference

IV = "Z -> X -> Y; X <-> Y"


def random_graph(rng, size):
    pairs = list(combinations([f"V{k}" for k in range(size)], 2))
    edges = [
        f"{a} {k} {b}" for a, b in pairs for k in ("->", "<->") if rng.random() < 0.4
    ]
    return xs.Graph("; ".join([*(f"V{k}" for k in range(size)), *edges]))


def is_positive(m):
    cells = 1
    for name in m.endogenous:
        cells *= len(m.states(name))
    return len(m.distribution(*map(xs._core.quote, m.endogenous))) == cells


@pytest.mark.parametrize("seed", range(20))
def test_it_has_the_graph_and_a_positive_distribution(seed):
    graph = random_graph(random.Random(seed), 2 + seed % 4)
    m = xs.random_model(graph, seed=seed, states={"V1": 3})
    assert m.graph == graph
    assert (m.states("V0"), m.states("V1")) == ([0, 1], [0, 1, 2])
    assert is_positive(m)
    assert m == xs.random_model(graph, seed=seed, states={"V1": 3})
    assert m != xs.random_model(graph, seed=seed + 1, states={"V1": 3})


def test_response_functions_are_neither_monotone_nor_independent():
    models = [xs.random_model("X -> Y", seed=seed) for seed in range(20)]
    assert all(len(m.distribution("Y(X=0)", "Y(X=1)")) == 4 for m in models)
    covariance = "E(Y(X=0) * Y(X=1)) - E(Y(X=0)) * E(Y(X=1))"
    found = [m.evaluate(covariance, exact=True) for m in models]
    assert min(found) < 0 < max(found)


@pytest.mark.parametrize(
    ("graph", "assume"),
    [
        (IV, ["X(Z=1) >= X(Z=0)"]),
        (IV, ["X(Z=1) >= X(Z=0)", "Y(X=1) >= Y(X=0)"]),
        ("X -> M -> Y; X -> Y; M <-> Y", ["Y(X=1) >= Y(X=0)"]),
        ("Z -> X -> Y; Z -> Y; Z <-> Y", ["Y(Z=1, X=0) == Y(Z=0, X=0)"]),
        ("A -> Y; B -> Y; C -> Y", [f"Y({v}=1) >= Y({v}=0)" for v in "ABC"]),
        (IV, ["X == 0 or Y(X=1) >= Y(X=0)"]),
    ],
)
def test_assumptions_hold_for_every_unit(graph, assume):
    for seed in range(8):
        m = xs.random_model(graph, seed=seed, assume=assume)
        assert [m.prob(event, exact=True) for event in assume] == [1] * len(assume)
        assert m.graph == xs.Graph(graph)
        assert is_positive(m)


def test_an_assumption_may_rule_out_observations():
    m = xs.random_model(IV, assume="X(Z=0) == 0")
    truth = Reference(exogenous=dict(m.exogenous), endogenous=dict(m.endogenous))
    assert truth.mean("X", "Z == 0") == 0 < truth.mean("X", "Z == 1") < 1


def test_labels_and_odd_names(tmp_path):
    states = {"a b": ["low", "it's"], "U_Y": [-1, 0.5, 7]}
    m = xs.random_model("`a b` -> Y; U_Y -> Y", states=states)
    assert {name: set(m.states(name)) for name in states} == {
        k: set(v) for k, v in states.items()
    }
    m.save(tmp_path / "m.toml")
    assert xs.load(tmp_path / "m.toml") == m


@pytest.mark.parametrize(
    ("options", "refusal", "message"),
    [
        ({"states": 1}, xs.QueryError, "whole number"),
        ({"states": [0, 1]}, xs.QueryError, "whole number"),
        ({"states": {"y": 2}}, xs.QueryError, "did you mean 'Y'"),
        ({"states": {"Y": [1, 1.0]}}, xs.QueryError, "distinct"),
        ({"states": {"Y": "ab"}}, xs.QueryError, "distinct"),
        ({"states": 1000}, xs.TooLarge, "probabilities"),
        ({"hidden": 10**5}, xs.TooLarge, "probabilities"),
        ({"seed": -1}, xs.QueryError, "seed"),
        ({"assume": ["W > 0"]}, xs.QueryError, "in an assumption"),
        ({"assume": ["X > 1"]}, xs.QueryError, "no model|every model"),
        ({"assume": ["Y(X=1) > Y(X=0)", "Y(X=1) == 0"]}, xs.QueryError, "no model"),
    ],
)
def test_refusals(options, refusal, message):
    with pytest.raises(refusal, match=message):
        xs.random_model(IV, **options)
