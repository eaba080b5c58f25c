"""`explain`: its roles, its mapping, and the measures that are computed on request."""

import json
import pickle
from fractions import Fraction as F
from math import prod

import exactscm as xs
import pytest
from exactscm.explanation import classic
from reference import Reference, build, random_model


def test_both_decompositions(standard):
    r = xs.explain(standard, exact=True)
    assert len(r) == 18
    assert r["TV"] == F("0.1")
    assert list(r.parts("x1").values()) == [F("0.24"), F("0.04"), F("-0.18")]
    assert list(r.parts("x0").values()) == [F("0.16"), F("0.12"), F("-0.18")]
    assert r.mediators == ["W"]
    assert pickle.loads(pickle.dumps(r)) == r


def test_an_unknown_key_is_a_key_error_and_a_refusal(standard):
    r = xs.explain(standard)
    with pytest.raises(
        xs.QueryError, match=r"^the .* mean 'DE\(x0,x1\|x0\)'"
    ) as caught:
        r["DE(x0, x1 | x0)"]
    assert isinstance(caught.value, KeyError)
    assert r.get("tv") is None
    assert [] not in r
    with pytest.raises(xs.QueryError, match="x0"):
        r.parts(0)


def test_roles_given_override_the_models(standard):
    assert xs.explain(standard, x0=1, x1=0, exact=True)["TV"] == F("-0.1")
    assert xs.explain(standard, w=[], exact=True)["NIE(x0,x1)"] == 0
    assert xs.explain(standard, w="W") == xs.explain(standard)
    bare = xs.SCM(endogenous=standard.endogenous)
    assert xs.explain(bare, x="X", x1=0, y="W", exact=True)["TE"] == F("-0.4")


@pytest.mark.parametrize(
    ("roles", "words"),
    [
        ({}, "needs x"),
        ({"x": "X"}, "needs y"),
        ({"x": "X", "y": "Y"}, "needs x0 and x1.*0, 1"),
        ({"x": "X", "y": "Y", "x0": 5}, "needs x0 and x1"),
        ({"x": 1, "y": "Y"}, "x must be a string"),
        ({"x": "X", "y": "Y", "x0": [0]}, "x0 must be one value"),
        ({"x": "X", "y": "Y", "x0": 0, "w": 3}, "w must be a list"),
        ({"x": "X", "y": "Y", "x0": 0, "x1": 0}, "x0"),
    ],
)
def test_bad_roles(standard, roles, words):
    with pytest.raises(xs.QueryError, match=words):
        xs.explain(xs.SCM(endogenous=standard.endogenous), **roles)


def test_explain_takes_a_model():
    with pytest.raises(xs.QueryError, match=r"xs\.load"):
        xs.explain("model.toml")


def test_def_11_cde(examples):
    r = xs.explain(xs.load(examples / "extended.toml"), exact=True)
    assert r.cde({"Z": 0, "W": 1}) == F(16, 25)
    table = r.cde()
    assert table.index.names == ["Z", "W"]
    assert table["CDE"].to_dict() == {
        (z, w): F(16, 25) if z != w else F(-16, 25) for z in (0, 1) for w in (0, 1)
    }


def test_cde_where_x_is_the_only_parent(standard):
    r = xs.explain(standard, y="W", exact=True)
    assert r.cde()["CDE"].tolist() == [r.cde({})] == [F("0.4")]


def test_def_8_ett(standard):
    # W = 1 at X = 0 puts its noise below 0.3, so it stays 1 when X is set.
    assert xs.explain(standard, exact=True).ett({"Z": 0, "W": 1}) == F("0.3")
    assert xs.explain(standard).ett({"W": 0}, exact=True) == F(1, 10) + F(4, 7) * F(
        3, 10
    )


def test_ett_on_tables_needs_a_coupling(examples):
    r = xs.explain(xs.load(examples / "berkeley.toml"), exact=True)
    with pytest.raises(xs.NotIdentified):
        r.ett({"Dept": "A"})
    assert r.ett({"Dept": "A"}, coupling="independent") == F(557, 1835) - F(512, 825)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"z": 0}, "did you mean 'Z'"),
        ({"X": 0}, "X is x"),
        ({"Y": 0}, "outcome"),
        ({"Z": None}, "Z must be"),
        ("Z=0", "is a dict"),
    ],
)
def test_bad_settings(standard, setting, words):
    with pytest.raises(xs.QueryError, match=words):
        xs.explain(standard).cde(setting)


@pytest.mark.parametrize("seed", range(40))
def test_def_12_qii_agrees_with_the_reference(seed):
    spec = random_model(seed, tables=0.2)
    expected = Reference(**spec).qii()
    r = xs.explain(build(spec))
    assert r.qii(exact=True) == expected
    assert r.qii() == pytest.approx(float(expected), abs=1e-12)


def test_qii_skips_settings_that_never_occur():
    equations = {"X": "bernoulli(0.5)", "A": "X", "B": "A", "Y": "X * A / (A == B)"}
    r = xs.explain(xs.SCM(endogenous=equations), "X", 0, 1, "Y", w=[], exact=True)
    assert r.qii() == F(1, 4)
    assert "No CDE: " in str(r)


def test_too_many_settings_are_refused(standard, monkeypatch):
    monkeypatch.setattr(classic, "MAX_SETTINGS", 3)
    # QII goes through the settings only where Y is confounded with its parents.
    equations = {**standard.endogenous, "Z": "U", "Y": "U + Z + X * W"}
    r = xs.explain(xs.SCM({"U": "bernoulli(0.5)"}, equations, roles=standard.roles))
    for call in (r.cde, r.qii):
        with pytest.raises(xs.TooLarge, match="limit is 3"):
            call()
    assert "Not shown: CDE and QII" in str(r)


@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("Y", 'Y() == "Y" # Y\'s'),
        ("max", 'max(max == "Y", 0)'),
        ("e1", '(e1 == "Y") * 1e1 / 10'),
        ("a`b c", '`a``b c` == "Y"'),
        ("नौकरी", "नौकरी == 'Y'"),
    ],
)
def test_only_the_outcome_is_moved_into_a_world(name, y):
    equation = '"Y" if bernoulli(0.25 + 0.5*X) else "N"'
    m = xs.SCM(endogenous={"X": "bernoulli(0.5)", name: equation})
    assert xs.explain(m, "X", 0, 1, y).cde({}) == 0.5


@pytest.mark.parametrize(
    "name", ["berkeley", "extended", "logistic", "religious_hiring"]
)
def test_the_examples_are_the_published_models(shared, examples, name):
    answers = json.loads((shared / "cases/models/explain.json").read_text())
    r = xs.explain(xs.load(examples / f"{name}.toml"))
    expected = {key: float(F(value)) for key, value in answers[f"{name}.toml"].items()}
    assert {**r, "QII": r.qii()} == pytest.approx(expected, abs=1e-12)


def test_ratios_multiply_to_the_disparity(standard):
    r = xs.explain(standard, exact=True)
    p0, p1 = (standard.prob("Y", given=f"X == {x}", exact=True) for x in (0, 1))
    as_x0 = standard.prob("Y(X=0, W=W)", given="X == 1", exact=True)
    scales = {lambda p: p: r.risk_ratios(), lambda p: p / (1 - p): r.odds_ratios()}
    for scale, ratios in scales.items():
        assert ratios["TV"] == scale(p1) / scale(p0)
        assert ratios.parts("x1")["direct"] == scale(p1) / scale(as_x0)
        for group in ("x0", "x1"):
            assert prod(ratios.parts(group).values()) == ratios["TV"]


def test_odds_near_certainty_keep_their_digits():
    m = xs.SCM(endogenous={"X": "bernoulli(0.5)", "Y": "bernoulli([1e-20, 3e-20][X])"})
    odds = xs.explain(m, "X", 0, 1, "Y == 0").odds_ratios()
    assert odds["TV"] == pytest.approx(1 / 3)


def test_undefined_ratios_are_refused(standard, examples):
    r = xs.explain(xs.load(examples / "religious_hiring.toml"))
    risk = r.risk_ratios()
    assert risk["TV"] == 0
    with pytest.raises(xs.QueryError, match="divides by is 0"):
        risk["SE(x1,x0)"]
    assert "refused" in str(risk)
    with pytest.raises(xs.QueryError, match="certain"):
        r.odds_ratios()["TV"]
    with pytest.raises(xs.QueryError, match="needs an event"):
        xs.explain(standard, y="Y / 2").odds_ratios()
    centred = standard.replace(Y="categorical({-1: 0.3, 3: 0.1, 0: 0.6}) + X")
    assert "TV" in xs.explain(centred, y="Y").risk_ratios().refused
    with pytest.raises(xs.QueryError, match="negative"):
        xs.explain(standard, y="Y - 1").risk_ratios()


@pytest.fixture
def odd():
    return xs.SCM(
        endogenous={
            "X": "bernoulli(0.5)",
            "age band": 'uniform(["young", "old"])',
            "a`b": 'bernoulli(0.2 + 0.5*(`age band` == "old"))',
            "Y": "bernoulli(0.1 + 0.2*X + 0.4*`a``b`)",
        },
        roles={"x": "X", "x0": 0, "x1": 1, "y": "Y == 1"},
    )


def test_backticks_may_stand_around_a_name_in_a_role_or_a_setting(odd):
    r = xs.explain(odd, "`age band`", "young", "old", w=["`a``b`"], exact=True)
    assert (r.roles.x, r.mediators) == ("age band", ["a`b"])
    assert r["NIE(x0,x1)"] == F(1, 5)
    assert r.cde({"`a``b`": 1}) == 0
    assert odd.states("`age band`") == ["young", "old"]


def test_the_groups_of_the_roles_are_not_forced_on_another_x(odd):
    assert xs.explain(odd, "age band", x0="young").roles.x1 == "old"
    with pytest.raises(xs.QueryError, match=r"needs x0 and x1.*'young', 'old'"):
        xs.explain(odd, "age band")
    assert xs.explain(odd, "a`b")["TE"] == pytest.approx(0.4)


def test_a_report_prints_where_a_mediator_has_too_many_values_to_list():
    die = "uniform(range(300))"
    m = xs.SCM(
        {"A": die, "B": die},
        {"X": "bernoulli(0.5)", "W": "1000*A + B + 6000*X", "Y": "W >= 100000"},
    )
    r = xs.explain(m, "X", 0, 1, "Y")
    assert "Not shown" in str(r)
    assert json.loads(r.to_json())["measures"]["TV"] == pytest.approx(0.02)


def test_a_ratio_of_means_that_have_lost_their_digits_is_refused():
    m = xs.SCM(endogenous={"X": "bernoulli(0.5)", "Y": "(1 + 0.3*X) * 1e-323"})
    with pytest.raises(xs.QueryError, match="exact=True"):
        xs.explain(m, "X", 0, 1, "Y").risk_ratios()["TV"]
    assert xs.explain(m, "X", 0, 1, "Y", exact=True).risk_ratios()["TV"] == F(13, 10)


def test_qii_of_an_unconfounded_outcome_needs_no_joint_of_its_parents():
    copies = {f"W{i}": "X * bernoulli(0.5)" for i in range(100)}
    y = f"X * ({' + '.join(copies)})"
    m = xs.SCM(endogenous={"X": "bernoulli(0.5)", **copies, "Y": y})
    # E[Y] is 25. With X drawn apart it is E[X] times the sum's mean of 25.
    assert xs.explain(m, "X", 0, 1, "Y", exact=True).qii() == F(25, 2)
