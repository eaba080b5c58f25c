"""`sample(given=)`, against the reference's posterior."""

from collections import Counter

import exactscm as xs
import pytest
from reference.generator import random_model, random_query
from reference.interpreter import Impossible, Reference
from reference.product import build
from reference.syntax import exact, quote

DRAWS = 4000


@pytest.mark.parametrize("seed", range(30))
def test_draws_follow_the_posterior(seed):
    spec = random_model(seed, size=4, draws=4, tables=0.3 * (seed % 2))
    coupling = ("monotone", "independent")[seed % 4 // 2]
    model, truth = build(spec), Reference(**spec, coupling=coupling)
    term = random_query(spec, seed, "term").text
    given = random_query(spec, seed + 1000, "condition").text
    options = {"given": given, "columns": {"@": term}, "coupling": coupling}
    try:
        law = truth.distribution(*map(quote, model.endogenous), term, given=given)
    except Impossible:
        with pytest.raises(xs.ImpossibleEvidence):
            model.sample(DRAWS, seed, **options)
        return
    drawn = Counter(model.sample(DRAWS, seed, **options).itertuples(False, None))
    counts = {tuple(map(exact, row)): count for row, count in drawn.items()}
    assert counts.keys() <= law.keys()
    for row, p in law.items():
        assert abs(counts.get(row, 0) - DRAWS * p) < 5 * (DRAWS * p) ** 0.5 + 2


def test_a_rare_unit_keeps_its_noise_in_another_world():
    equations = {
        "X": "uniform(['a', 'b'])",
        "Y": "bernoulli(4e-30 if X == 'a' else 1e-30)",
    }
    model, seen = xs.SCM(endogenous=equations), {"X": "a", "Y": 1}
    other = model.sample(20_000, seed=0, do={"X": "b"}, given=seen)
    assert other.Y.mean() == pytest.approx(0.25, abs=0.015)
    same = model.sample(5, seed=0, given=seen)
    assert same.to_dict("records") == [seen] * 5
    assert same.dtypes.equals(model.sample(5, seed=0).dtypes)


def test_a_long_sum_and_the_same_rows_on_any_threads():
    coins = {f"A{k}": "bernoulli(0.001)" for k in range(100)}
    model, given = xs.SCM(endogenous=coins), f"{' + '.join(coins)} == 90"
    df = model.sample(20_000, seed=3, given=given, threads=2)
    assert (df.sum(axis=1) == 90).all()
    assert df.mean().to_numpy() == pytest.approx(0.9, abs=0.01)
    assert df[:100].equals(model.sample(100, seed=3, given=given, threads=1))


def test_an_unnamed_coupling_is_refused():
    table = xs.Table(["X"], {(0,): {0: 0.7, 1: 0.3}, (1,): {0: 0.4, 1: 0.6}})
    model = xs.SCM(endogenous={"X": "bernoulli(0.5)", "Y": table})
    with pytest.raises(xs.NotIdentified):
        model.sample(10, do={"X": 1}, given="X == 0 and Y == 0")
    assert not model.sample(10, do={"X": 1}, given="X == 1 and Y == 0").Y.any()
