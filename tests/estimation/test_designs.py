"""Weights, clusters, strata and missing values, against other implementations."""

import json

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from exactscm.cli import main
from exactscm.measures import KEYS

ROLES = {"x": "x", "x0": 0, "y": "y"}
WEIGHTED = {"weights": "p", "weighting": "sampling"}


@pytest.fixture(scope="module")
def survey():
    """Six strata of eight clusters, whose labels start again in each stratum."""
    random, n = np.random.default_rng(0), 1500
    unit, z = random.integers(48, size=n), random.integers(2, size=n)
    x = 1 * (random.logistic(size=n) < z - 0.5 + np.sin(unit))
    w = 1 * (random.logistic(size=n) < x - 0.5)
    y = x + w + z * x + np.cos(unit) + random.normal(size=n)
    design = {"h": unit // 8, "c": unit % 8, "unit": unit}
    weights = random.integers(20, 300, n)
    return pd.DataFrame({"x": x, "z": z, "w": w, "y": y, "p": weights, **design})


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(
    ("method", "columns"), [("plugin", []), ("dr", []), ("linear", ["z", "w"])]
)
def test_errors_agree_with_statsmodels(survey, method, columns, clustered):
    from statsmodels.regression.linear_model import WLS

    groups = survey.unit if clustered else np.arange(len(survey))
    options = {"groups": groups, "use_correction": False}
    features = survey[["x", *columns]].assign(one=1)
    fit = WLS(survey.y, features, survey.p).fit(cov_type="cluster", cov_kwds=options)
    design = WEIGHTED | ({"cluster": "unit"} if clustered else {})
    found = xs.estimate(survey, **ROLES, z=columns, method=method, **design)
    units = len(set(groups))
    assert found["TE"] == pytest.approx(fit.params["x"])
    assert found.se("TE") == pytest.approx(fit.bse["x"] * (units / (units - 1)) ** 0.5)


def _direct(df, weights):
    """Among x1, the mean of y less that of x0 in the same cell."""
    cell, x, y = (2 * df.z + df.w).to_numpy(), df.x.to_numpy(), df.y.to_numpy()
    donors = weights * (x == 0) * ~np.isnan(y)
    own = weights * (x == 1) * ~np.isnan(y)
    means = [
        np.bincount(cell, m * np.nan_to_num(y)) / np.bincount(cell, m)
        for m in (donors, own)
    ]
    return np.average((means[1] - means[0])[cell], weights=weights * x)


@pytest.mark.parametrize("lacking", [0, 0.4])
def test_stratified_errors_agree_with_the_infinitesimal_jackknife(survey, lacking):
    chance = np.random.default_rng(1).random(len(survey))
    df = survey.assign(y=survey.y.mask(chance < lacking * survey.w))
    weights, step = df.p.to_numpy(float), 1e-6
    value = _direct(df, weights)
    moved = [_direct(df, weights * (1 + step * (df.unit == u))) for u in range(48)]
    totals = ((np.array(moved) - value) / step).reshape(6, 8)
    design = WEIGHTED | {"cluster": "c", "strata": "h", "missing": "drop"}
    found = xs.estimate(df, **ROLES, z="z", w="w", **design)
    assert found.method == "plugin"
    assert found.parts()["direct"] == pytest.approx(value)
    variance = 8 * totals.var(axis=1, ddof=1).sum()
    assert found.se("direct") == pytest.approx(variance**0.5, rel=1e-4)
    assert "48 clusters by c; 6 strata by h" in " ".join(str(found).split())
    robust = xs.estimate(df, **ROLES, z="z", w="w", **design, method="dr")
    assert abs(robust.parts()["direct"] - value) < 0.3 * found.se("direct")
    assert robust.se("direct") == pytest.approx(found.se("direct"), rel=0.1)


@pytest.mark.parametrize("method", ["plugin", "dr", "linear"])
def test_the_scale_of_sampling_weights_and_the_order_of_rows_are_moot(survey, method):
    roles = ROLES | WEIGHTED | {"z": "z", "w": "w", "cluster": "unit", "method": method}
    scaled = survey.assign(p=survey.p / 1024)[::-1]
    expected = xs.estimate(survey, **roles).to_frame()
    pd.testing.assert_frame_equal(xs.estimate(scaled, **roles).to_frame(), expected)


def test_only_a_plain_table_may_leave_its_weighting_out(survey):
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "p": [30, 10, 0, 40]})
    assert xs.estimate(table, **ROLES, weights="p")["TV"] == pytest.approx(0.75)
    for df in survey, pd.concat([table, table]), table.assign(y=range(4), p=9):
        with pytest.raises(xs.DataError, match="say what the weights 'p' are"):
            xs.estimate(df, **ROLES, weights="p")
    with pytest.raises(xs.DataError, match="no counts"):
        xs.estimate(table.assign(p=table.p + 0.5), **ROLES, weights="p")


def test_weights_undo_a_selection_on_the_outcome():
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.pipeline import make_pipeline

    random, n = np.random.default_rng(2), 8000
    z = random.normal(size=n)
    x = random.logistic(size=n) < z / 2
    y = 2 * x + z + random.normal(size=n)
    chance = np.where((y > 1) & x, 0.9, 0.2)
    df = pd.DataFrame({"x": x, "z": z, "y": y, "p": 1 / chance})
    df = df[random.random(n) < chance]
    assert xs.estimate(df, **ROLES, z="z").interval("TE")[0] > 2.05
    learners = make_pipeline(LinearRegression()), LogisticRegression()
    for regressor, classifier in (None, None), learners:
        roles = ROLES | WEIGHTED | {"regressor": regressor, "classifier": classifier}
        found = xs.estimate(df, **roles, z="z")
        assert abs(found["TE"] - 2) < 3 * found.se("TE") < 0.2


def test_groups_that_come_by_cluster():
    random, errors = np.random.default_rng(3), []
    firm = np.repeat(np.arange(60), 10)
    for _ in range(15):
        size, luck = random.normal(size=(2, 60))
        x = (random.logistic(size=60) < size / 2)[firm]
        y = x + (size + luck)[firm] + random.normal(size=len(firm))
        df = pd.DataFrame({"x": x, "y": y, "size": size[firm], "firm": firm})
        found = xs.estimate(df, **ROLES, z="size", cluster="firm")
        errors.append((found["TE"] - 1) / found.se("TE"))
    assert 0.6 < np.sqrt(np.mean(np.square(errors))) < 1.4


def test_the_clusters_may_be_a_confounder_too(survey):
    df = survey.astype({"unit": "category"})
    found = xs.estimate(df, **ROLES, z=["z", "unit"], cluster="UNIT")
    assert abs(found["TE"] - 1.75) < 3 * found.se("TE") < 0.4


@pytest.mark.parametrize("method", ["plugin", "dr", "linear"])
def test_rows_without_an_outcome_still_count(method):
    model = xs.SCM(
        endogenous={
            "z": "bernoulli(0.5)",
            "x": "bernoulli(0.3 + 0.3*z)",
            "w": "bernoulli(0.2 + 0.4*x + 0.2*z)",
            "y": "x + 3*w + z + uniform([0, 1])",
            "lost": "bernoulli(0.7*w*x + 0.2*z*(1 - w))",
        },
        roles=ROLES | {"x1": 1},
    )
    df, truth = model.sample(6000, 4), xs.explain(model)
    df["y"] = df.y.mask(df.lost == 1)
    roles = ROLES | {"z": "z", "w": "w", "method": method}
    found = xs.estimate(df, **roles, missing="drop")
    assert all(abs(found[k] - truth[k]) < 3.5 * found.se(k) for k in KEYS)
    assert sum(found.rows.values()) == len(df)
    assert "missing at random" in " ".join(str(found).split())
    assert xs.estimate(df.dropna(), **roles).interval("TV")[1] < truth["TV"]


def test_a_label_whose_outcomes_are_all_missing_is_refused(survey):
    df = survey.assign(y=survey.y.mask(survey.h == 0), h=survey.h.astype(str) + "h")
    with pytest.raises(xs.DataError, match=r"and an outcome\. To blame: 'h'"):
        xs.estimate(df, **ROLES, z="h", missing="drop")["TV"]


def test_an_unknown_group_joins_neither_side(survey):
    df = survey.assign(x=survey.x.mask(survey.index % 3 == 0))
    found = xs.estimate(df, **ROLES, missing="category")
    assert found["TV"] == pytest.approx(df.groupby("x").y.mean().diff()[1])
    assert (found.roles.x1, found.rows["others"]) == (1, 500)


def test_an_experiment_takes_the_design(confounded):
    df = confounded.sample(1500, 5, randomize="X", hold=["W"])
    alone = xs.estimate_experiment(df, **confounded.roles)
    thrice = pd.concat([df] * 3).reset_index().assign(p=7.5)
    design = WEIGHTED | {"cluster": "index"}
    found = xs.estimate_experiment(thrice, **confounded.roles, **design)
    assert dict(found) == pytest.approx(dict(alone))
    assert all(found.se(k) == pytest.approx(alone.se(k), rel=0.01) for k in alone)


def test_the_command_takes_the_design(survey, tmp_path):
    survey.to_csv(tmp_path / "a.csv")
    roles = ROLES | WEIGHTED | {"z": "h", "cluster": "c", "strata": "h"}
    flags = [
        text for name, value in roles.items() for text in (f"--{name}", str(value))
    ]
    result = CliRunner().invoke(
        main, ["estimate", str(tmp_path / "a.csv"), *flags, "--trim", "--json"]
    )
    expected = xs.estimate(survey, **roles, trim=True)
    assert json.loads(result.stdout) == json.loads(expected.to_json())
