"""The estimators against exact answers, textbook formulas and other libraries."""

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from exactscm.measures import KEYS

COLUMNS = {"z": ["Z"], "w": ["W"]}


def near(estimate, truth, errors=4):
    return all(abs(estimate[k] - truth[k]) <= errors * estimate.se(k) for k in KEYS)


def test_theorem_2_on_the_population_is_exact(standard, population):
    df = population(standard)
    found = xs.estimate(
        df, **standard.roles, **COLUMNS, weights="count", method="plugin"
    )
    assert dict(found) == pytest.approx(dict(xs.explain(standard)), abs=1e-14)


def test_without_x1_everyone_else_is_one_group(standard, population):
    df = population(standard)
    roles = {"x": "X", "x0": 0, "y": "Y", "weights": "count", **COLUMNS}
    pooled = xs.estimate(
        df.assign(X=df.X.clip(0, 1)), **roles, x1=1, weighting="counts"
    )
    assert dict(xs.estimate(df, **roles)) == pytest.approx(dict(pooled), abs=1e-15)


def test_the_plugins_errors_are_those_of_the_delta_method(standard, population):
    df = population(standard)
    df["count"] *= 10**6
    roles = {**standard.roles, **COLUMNS, "weights": "count", "method": "plugin"}
    found, variance = xs.estimate(df, **roles), 0
    for row, count in df["count"].items():
        moved = xs.estimate(
            df.assign(count=df["count"] + 100 * (df.index == row)), **roles
        )
        variance += count * np.square([(moved[k] - found[k]) / 100 for k in KEYS])
    assert [found.se(key) for key in KEYS] == pytest.approx(np.sqrt(variance), rel=1e-3)


@pytest.mark.parametrize("method", ["plugin", "dr", "linear"])
def test_counts_and_the_order_of_rows_change_nothing(standard, method):
    df = standard.sample(3000, 1)
    counted = df.value_counts().reset_index(name="n")
    counted.loc[len(counted)] = [7, 7, 7, 7, 0]
    roles = {**standard.roles, **COLUMNS, "method": method}
    expected = xs.estimate(df, **roles).to_frame()
    for found in (
        xs.estimate(df[::-1], **roles),
        xs.estimate(counted, **roles, weights="n", weighting="counts"),
    ):
        pd.testing.assert_frame_equal(found.to_frame(), expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["plugin", "dr", "linear"])
def test_an_empty_role_makes_its_part_exactly_zero(standard, method):
    df, roles = standard.sample(2000, 2), {**standard.roles, "method": method}
    no_z, no_w = xs.estimate(df, **roles, w="W"), xs.estimate(df, **roles, z="Z")
    assert no_z.parts()["spurious"] == no_z.se("spurious") == 0
    assert no_w.parts("x0")["indirect"] == no_w.se("indirect", "x0") == 0
    assert no_z["TE"] == pytest.approx(no_z["TV"])
    neither = xs.estimate(df, **roles)
    assert neither.parts()["direct"] == pytest.approx(
        df.groupby("X").Y.mean().diff()[1]
    )


def test_theorem_3_with_several_confounders_and_mediators():
    import statsmodels.api as sm

    random, n = np.random.default_rng(3), 500
    z = random.normal(size=(n, 2))
    x = 1.0 * (z.sum(1) / 3 + random.normal(size=n) > 0)
    w = np.outer(x, [0.5, -0.7]) + z @ [[1, 0.5], [0, 2]] + random.normal(size=(n, 2))
    y = 2 * x + z @ [1, -1] + w @ [0.5, 1] + random.normal(size=n) * (1 + x)
    df = pd.DataFrame(np.c_[x, y, z, w], columns=["x", "y", "z1", "z2", "w1", "w2"])
    roles = {"x": "x", "x0": 0, "y": "y", "z": ["z1", "z2"], "w": ["w1", "w2"]}
    found = xs.estimate(df, **roles, method="linear")

    def slopes(target, *columns):
        return np.linalg.lstsq(np.column_stack([np.ones(n), *columns]), target)[0][1:]

    on_y, on_w, z_on_x = slopes(y, x, z, w), slopes(w, x, z), slopes(z, x)[0]
    expected = {
        "direct": on_y[0],
        "indirect": on_w[0] @ on_y[3:],
        "spurious": z_on_x @ (on_y[1:3] + on_w[1:] @ on_y[3:]),
    }
    assert found.parts("x0") == pytest.approx(expected) == found.parts("x1")
    ols = sm.OLS(y, np.c_[x, np.ones(n), z, w]).fit(cov_type="HC2")
    assert found.se("direct") == pytest.approx(ols.bse[0])


def test_linear_takes_labels_and_redundant_columns(people, hiring):
    coded = pd.get_dummies(people, columns=["city"]).assign(months=people.age * 12)
    z = ["age", "months", "city_Oslo", "city_Rome", "city_None"]
    found = xs.estimate(coded, **hiring | {"z": z}, method="linear").to_frame()
    expected = xs.estimate(people, **hiring, method="linear").to_frame()
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("confounder", "cause"),
    [
        ("bernoulli(0.5)", "Z1 ^ Z2 ^ Z3"),
        ("uniform(range(-20, 21))", "0.5 + Z1 * Z2 / 800"),
        ("uniform(range(40))", "Z1 % 2"),
        ("uniform(range(300))", "abs(Z1 - 150) / 150"),
    ],
)
def test_dr_adjusts_for_what_no_straight_line_does(confounder, cause):
    z = ["Z1", "Z2", "Z3"]
    equations = {
        **dict.fromkeys(z, confounder),
        "X": f"bernoulli(0.15 + 0.7 * ({cause}))",
        "W": "bernoulli(0.3 + 0.3*X)",
        "Y": f"bernoulli(0.1 + 0.2*W + 0.6 * ({cause}))",
    }
    model = xs.SCM(endogenous=equations, roles={"x": "X", "x0": 0, "x1": 1, "y": "Y"})
    df, truth = model.sample(30_000, 4), xs.explain(model)
    assert near(xs.estimate(df, **model.roles, z=z, w="W", method="dr"), truth)
    assert not near(xs.estimate(df, **model.roles, z=z, w="W", method="linear"), truth)


def test_dr_does_not_shrink_away_a_confounder_of_many_labels():
    random, n, errors = np.random.default_rng(5), 3000, []
    effects = random.normal(0, 0.7, 100)
    for _ in range(20):
        z = random.integers(100, size=n)
        x, y = random.logistic(size=(2, n)) < effects[z]
        df = pd.DataFrame({"x": x, "y": y, "z": pd.Categorical(z)})
        found = xs.estimate(df, x="x", x0=0, y="y", z="z")
        errors.append(found["TE"] / found.se("TE"))
    assert abs(np.mean(errors)) < 0.6


def test_dr_is_blind_to_units_and_steady_under_an_outlier(people, hiring):
    expected = xs.estimate(people, **hiring)
    rescaled = xs.estimate(people.assign(age=people.age * 1e200), **hiring)
    assert dict(rescaled) == pytest.approx(dict(expected), abs=1e-5)
    people.loc[0, "age"] = 1e15
    assert near(xs.estimate(people, **hiring), expected, errors=0.6)


def test_dr_with_scikit_learn(standard):
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeRegressor

    df, roles = standard.sample(8000, 6), {**standard.roles, **COLUMNS}
    df["Z"] = df["Z"].astype("category")
    tree, logit = DecisionTreeRegressor(), LogisticRegression()
    plugin = xs.estimate(df, **roles)
    for learners in {"regressor": tree}, {"regressor": tree, "classifier": logit}:
        found = xs.estimate(df, **roles, **learners)
        assert near(found, plugin, errors=0.5)
        assert "DecisionTreeRegressor" in str(found)
    assert not hasattr(tree, "tree_")


@pytest.mark.parametrize("form", ["codes", "sparse", "dense"])
def test_learners_see_every_label(form):
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    regressor = {
        "codes": HistGradientBoostingRegressor(
            max_bins=16, max_iter=30, learning_rate=0.3
        ),
        "sparse": Ridge(0.01),
        "dense": make_pipeline(StandardScaler(), Ridge(0.01)),
    }[form]
    random = np.random.default_rng(8)
    z, noise = random.integers(40, size=3000), random.normal(size=3000)
    x = random.logistic(size=len(z)) < np.sin(z)
    df = pd.DataFrame(
        {"x": x, "y": x + 5 * np.sin(z), "z": pd.Categorical(z), "u": noise}
    )
    found = xs.estimate(df, x="x", x0=0, y="y", z=["z", "u"], regressor=regressor)
    assert found["TE"] == pytest.approx(1, abs=0.03)
    assert found.se("TE") < 0.02  # Blind to one label in ten, it would be over 0.04.


def test_right_weights_make_up_for_a_useless_regressor(standard):
    from sklearn.dummy import DummyRegressor

    df, roles = standard.sample(20_000, 7), {**standard.roles, **COLUMNS}
    assert near(
        xs.estimate(df, **roles, regressor=DummyRegressor()), xs.explain(standard)
    )


def test_auto_says_which_method_ran(standard, people, hiring):
    filled = xs.estimate(standard.sample(5000, 8), **standard.roles, **COLUMNS)
    sparse = xs.estimate(standard.sample(100, 8), **standard.roles, **COLUMNS)
    assert (filled.method, sparse.method) == ("plugin", "dr")
    assert "Method: dr" in str(xs.estimate(people, **hiring))


@pytest.mark.parametrize("method", ["plugin", "dr", "linear"])
def test_no_event_among_a_few_is_not_certainty(method):
    df = pd.DataFrame({"x": [0, 0, 1], "y": [0, 1, 0], "n": [9500, 500, 15]})
    found = xs.estimate(df, x="x", x0=0, y="y", weights="n", method=method)
    low, high = found.interval("TV")
    assert (
        low < 0 < high
    )  # At the same rate of 5%, none in 15 happens half of the time.


def test_rounding_is_no_finding(people):
    df = people.assign(pay=people.age + people.hours)
    for method in "linear", "dr":
        found = xs.estimate(
            df, x="sex", x0="M", y="pay", z="age", w="hours", method=method
        )
        assert abs(found.parts()["direct"]) < 3 * found.se("direct") < 1e-3


@pytest.mark.parametrize(
    ("y", "direct"),
    [
        ("hours > 40", lambda hours: hours > 40),
        ("log(hours) / 2", lambda hours: np.log(hours) / 2),
        ("`hours`", lambda hours: hours),
    ],
)
def test_the_outcome_is_an_expression(people, y, direct):
    means = direct(people.hours).groupby(people.sex).mean()
    assert xs.estimate(people, x="sex", x0="M", y=y)["TV"] == pytest.approx(
        means.F - means.M
    )


@pytest.mark.parametrize("baseline", [0, -8])
def test_dr_on_rows_enough_for_a_pilot_fit(baseline):
    random, n = np.random.default_rng(9), 90_000
    z = random.normal(size=n)
    x = random.logistic(size=n) < baseline + np.sin(2 * z)
    w = x + random.normal(size=n)
    y = 2 * x + w / 2 + np.sin(2 * z) + random.normal(size=n)
    df = pd.DataFrame({"x": x, "y": y, "z": z, "w": w})
    found = xs.estimate(df, x="x", x0=0, y="y", z="z", w="w")
    for part, truth in ("direct", 2), ("indirect", 0.5):
        assert abs(found.parts()[part] - truth) < 4 * found.se(part) < 1
