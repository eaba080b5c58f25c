"""Scores with many values, which an audit reads through the joint of their inputs."""

import random
from fractions import Fraction
from itertools import product

import exactscm as xs
import pytest
from exactscm.fairness import black_box, subject


def lender(features, values):
    chance = "bernoulli(0.2 + 0.3*U + 0.1*X)"
    step = f"min({values - 1}, uniform(range({values})) + X * {chance})"
    equations = {f"W{k}": step for k in range(features)}
    return xs.SCM(
        {"U": "bernoulli(0.5)"}, equations | {"X": "bernoulli(0.4)", "Y": chance}
    )


@pytest.mark.parametrize("seed", range(12))
def test_it_agrees_with_the_joint_of_the_score(seed, monkeypatch):
    rng = random.Random(seed)
    model = (
        lender(2, 3)
        .with_predictor("S", "W0 > W1")
        .with_predictor("A", "bernoulli(U/3)")
    )
    inputs = ["W0", *rng.sample(["W1", "X", "S", "A", "U", "Y"], 2)]
    settings = list(product(*map(model.states, inputs)))
    # With ties and gaps of exactly epsilon, with none, and with an input left unread.
    scores = rng.sample(range(40), len(settings))
    table = {
        s: (v % 7 if seed % 2 else v) / 10
        for s, v in zip(settings, scores, strict=True)
    }
    read = (lambda a, b, c: table[a, 0, c]) if seed % 4 == 2 else lambda *s: table[s]
    model = model.with_predictor("D", read, inputs=inputs)
    arguments = {
        "x": "X",
        "truth": "Y",
        "epsilon": 0.3 * (seed % 3 > 0),
        "paths": ["X -> W0 -> D"],
        "features": ["W0", "S"] if seed % 5 == 0 else None,
        "exact": seed > 8,
    }
    keys = list(xs.audit(model, **arguments))[1:]
    expected = list(map(xs.audit(model, **arguments).table, keys))
    monkeypatch.setattr(subject, "WIDE", 0)
    monkeypatch.setattr(subject.Subject, "width", 10**9)
    monkeypatch.setattr(subject.Subject, "proxies", None)
    monkeypatch.setattr(black_box, "_SLICE", 10**6 if seed % 4 < 2 else 40)
    audit = xs.audit(model, **arguments)
    for key, table in zip(keys, expected, strict=True):
        found = audit.table(key)
        assert found.index.equals(table.index), key
        error = abs(found.to_numpy() - table.to_numpy()).max()
        assert error <= (0 if arguments["exact"] else 1e-13), key
        assert type(audit[key]) is (Fraction if arguments["exact"] else float)


@pytest.mark.parametrize("ties", [1, 3])
def test_ten_thousand_values_over_as_many_strata(ties):
    def score(W0, W1, W2, W3):
        return (1000 * W0 + 100 * W1 + 10 * W2 + W3) // ties / 1000

    model = lender(4, 10).with_predictor("D", score)
    audit = xs.audit(model, x="X", truth="Y", epsilon=0.1)
    for stratum in [(0, 0, 0, 0), (3, 9, 1, 2), (9, 5, 9, 7)]:
        given = "X == 0 and " + " and ".join(
            f"W{k} == {w}" for k, w in enumerate(stratum)
        )
        law = model.distribution(*(f"W{k}(X=1)" for k in range(4)), given=given)
        gaps = [round(score(*new) - score(*stratum), 9) for new in law.index]
        for key, reading in {
            "counterfactual_fairness": bool,
            "counterfactual_fairness_mean": float,
            "delta": lambda gap: gap > 0.1,
        }.items():
            truth = law.to_numpy() @ list(map(reading, gaps))
            assert audit.table(key).gap[0, *stratum] == pytest.approx(truth, abs=1e-12)


def test_a_failure_in_the_other_world_is_named(monkeypatch):
    monkeypatch.setattr(subject, "WIDE", 0)
    equations = {"X": "U", "W": "uniform([1, 2, 3]) * (X == U)"}
    model = xs.SCM({"U": "bernoulli(0.5)"}, equations).with_predictor(
        "D", lambda W: 6 / W
    )
    for key in ("delta", "counterfactual_fairness_mean"):
        with pytest.raises(xs.Error, match="ZeroDivisionError"):
            xs.audit(model, x="X")[key]
