"""Random models, against their own true values and the plain program."""

from itertools import combinations, product
from math import prod

import exactscm as xs
import numpy as np
import pytest
from bounds.units import (
    event_text,
    graph_text,
    plain_bounds,
    population,
    query_text,
    random_dag,
    random_question,
)
from exactscm.bounding import master, program, ranges


def bound(truth, causes, query, given, experiments=(), **options):
    return xs.bounds(
        truth.frame(),
        graph=graph_text(truth.parents, causes),
        query=query_text(query),
        given=event_text(given),
        weights="p",
        experiments=[(do, truth.frame(do)) for do in experiments],
        **options,
    )


def check_witnesses(b, truth, query, given, experiments=()):
    for model, end in zip(b.witnesses, b.inner, strict=True):
        value = model.mean(query_text(query), event_text(given))
        assert value == pytest.approx(end, abs=1e-7)
        for do in [{}, *experiments]:
            world = ", ".join(f"{name}={value}" for name, value in do.items())
            joint = model.distribution(*(f"{name}({world})" for name in truth.sizes))
            for *cell, p in truth.frame(do).itertuples(index=False):
                assert joint.get(tuple(cell), 0) == pytest.approx(p, abs=1e-7)


def random_experiments(rng, truth):
    names = [name for name in list(truth.sizes)[:-1] if rng.random() < 0.15]
    return [{name: int(rng.integers(truth.sizes[name]))} for name in names]


@pytest.mark.parametrize("route", ["listed", "generated", "fractions"])
@pytest.mark.parametrize("seed", range(30))
def test_a_clique_agrees_with_the_plain_program(seed, route, monkeypatch):
    if route == "fractions":
        monkeypatch.setattr(ranges, "FINEST", 2)
    if route == "generated":
        monkeypatch.setattr(program, "BATCH", 1)
        monkeypatch.setattr(master, "LISTED", 0)
        monkeypatch.setattr(master, "_WIDE", 0)
    rng = np.random.default_rng([1, seed])
    while True:
        parents, sizes = random_dag(rng, rng.integers(3, 5))
        counts = (sizes[n] ** prod(sizes[p] for p in parents[n]) for n in sizes)
        if prod(counts) <= 3000:
            break
    clique = [name for name in parents if parents[name] or rng.random() < 0.4]
    truth = population(rng, parents, sizes, [clique])
    query, given = random_question(rng, truth)
    experiments = random_experiments(rng, truth)
    b = bound(truth, [clique], query, given, experiments)
    expected = plain_bounds(truth, clique, query, given, experiments)
    if all(
        len(set(truth.value((n, {})))) == sizes[n] for n in sizes if n not in clique
    ):
        assert b.sharp
        assert list(b) == pytest.approx(expected, abs=1e-7)
    assert b.lower - 1e-7 <= expected[0] <= expected[1] <= b.upper + 1e-7
    check_witnesses(b, truth, query, given, experiments)


@pytest.mark.parametrize("seed", range(15))
def test_monotonicity_agrees_with_the_plain_program(seed):
    rng = np.random.default_rng([2, seed])
    parents = {"A": [], "B": ["A"], "C": ["B"]}
    sizes = {name: int(rng.integers(2, 4)) for name in parents}
    truth = population(rng, parents, sizes, [["B", "C"]], states=9)
    truth.responses["C"].sort(axis=1)
    query, given = random_question(rng, truth)
    assume = [f"C(B={k + 1}) >= C(B={k})" for k in range(sizes["B"] - 1)]
    b = bound(truth, [["B", "C"]], query, given, assume=assume)

    def rises(units):
        return (np.diff(units.responses["C"], axis=1) >= 0).all(1)

    expected = plain_bounds(truth, ["B", "C"], query, given, allowed=rises)
    if len(set(truth.value(("A", {})))) == sizes["A"]:
        assert list(b) == pytest.approx(expected, abs=1e-7)
    assert b.lower - 1e-9 <= truth.mean(query, given) <= b.upper + 1e-9
    assert all(model.prob(text) == 1 for model in b.witnesses for text in assume)


@pytest.mark.parametrize("seed", range(80))
def test_any_graph_holds_the_truth(seed):
    rng = np.random.default_rng([3, seed])
    parents, sizes = random_dag(rng, rng.integers(3, 6), density=0.5)
    causes = [pair for pair in combinations(parents, 2) if rng.random() < 0.2][:3]
    truth = population(rng, parents, sizes, causes)
    query, given = random_question(rng, truth)
    experiments = random_experiments(rng, truth)
    b = bound(truth, causes, query, given, experiments)
    assert b.lower - 1e-9 <= truth.mean(query, given) <= b.upper + 1e-9
    reached = [name for cause in causes for name in cause]
    if len(set(reached)) == len(reached):
        assert b.lower - 1e-9 <= b.inner[0] <= b.inner[1] <= b.upper + 1e-9
        check_witnesses(b, truth, query, given, experiments)


@pytest.mark.parametrize("seed", range(40))
def test_the_couplings_of_tables_hold_the_truth(seed):
    rng = np.random.default_rng([4, seed])
    parents, sizes = random_dag(rng, rng.integers(3, 5))
    truth = population(rng, parents, sizes, [])
    tables = {}
    for name, own in parents.items():
        settings = product(*(range(sizes[parent]) for parent in own))
        rows = (
            np.bincount(r, truth.weights, sizes[name]) for r in truth.responses[name].T
        )
        pairs = zip(settings, rows, strict=True)
        tables[name] = xs.Table(own, {key: dict(enumerate(row)) for key, row in pairs})
    model = xs.SCM(endogenous=tables)
    query, given = random_question(rng, truth)
    asked = query_text(query), event_text(given)
    b = model.bounds(*asked)
    values = [truth.mean(query, given), model.mean(*asked, coupling="independent")]
    assert b.lower - 1e-9 <= min(values) <= max(values) <= b.upper + 1e-9
    check_witnesses(b, truth, query, given)
