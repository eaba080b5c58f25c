"""The public data sets, against their reference values."""

import json

import exactscm as xs
import numpy as np
import pandas as pd
import pytest

ARGUMENTS = ("x", "x0", "x1", "y", "z", "w", "weights", "method")


def load(shared, number):
    case = json.loads((shared / "data" / "answers.json").read_text())[number]
    df = pd.read_csv(shared / "data" / case["data"])
    return df, {name: case[name] for name in ARGUMENTS}, case


@pytest.mark.parametrize("number", range(4))
def test_plugin(shared, number):
    df, roles, case = load(shared, number)
    assert dict(xs.estimate(df, **roles)) == pytest.approx(case["measures"], abs=1e-12)


@pytest.mark.parametrize("number", range(4, 7))
def test_dr(shared, number):
    df, roles, case = load(shared, number)
    found = xs.estimate(df, **roles)
    assert not found.refused
    assert found["TV"] == pytest.approx(case["TV"], abs=1e-12)
    for group, parts in case["parts"].items():
        for part, value in parts.items():
            se = case["se"][group][part]
            assert abs(found.parts(group)[part] - value) < 2 * se
            assert found.se(part, group) == pytest.approx(se, rel=0.3)


def test_mostly_zero_counts_leave_dr_steady_across_seeds(shared):
    df, roles, _ = load(shared, 4)
    runs = [xs.estimate(df, **roles, seed=seed) for seed in range(10)]
    for key in runs[0]:
        assert np.std([run[key] for run in runs]) <= 0.3 * runs[0].se(key)


def test_relationship_parts_the_sexes(shared):
    df, roles, _ = load(shared, 6)
    found = xs.estimate(df, **roles | {"w": [*roles["w"], "relationship"]})
    assert {key.partition("(")[0] for key in found} == {"TV", "TE", "ETT", "SE"}
    for group in "x0", "x1":
        with pytest.raises(xs.DataError, match=r"To blame: 'relationship'\."):
            found.parts(group)


@pytest.mark.parametrize("race", ["Asian", "Native American"])
def test_a_group_that_is_merely_small(shared, race):
    df, roles, _ = load(shared, 4)
    assert not xs.estimate(df, **roles | {"x1": race}).refused
