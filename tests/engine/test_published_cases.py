"""Small examples from the literature, against the numbers that their sources print."""

from fractions import Fraction
from math import exp
from pathlib import Path

import exactscm as xs
import pytest
from reference import engines

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ROLES = {"x": "X", "x0": 0, "x1": 1, "y": "Y == 1"}


def coins(**chances):
    return {name: f"bernoulli({chance})" for name, chance in chances.items()}


def assert_means(model, *cases):
    """Each case is a query, its evidence, and its value: a fraction, or as printed."""
    for query, given, printed in cases:
        places = printed.partition(".")[2]
        rounding = 0.5 * 10 ** -len(places) if places else 1e-14
        for options in engines():
            found = model.mean(query, given, **options)
            assert abs(found - Fraction(printed)) <= rounding, (query, given, options)


# Zhang and Bareinboim, "Fairness in Decision-Making" (2018)


def test_fig_2a_a_disparity_that_is_all_spurious():
    r = xs.explain(xs.load(EXAMPLES / "religious_hiring.toml"), exact=True)
    assert {key for key, value in r.items() if value} == {
        "TV",
        "SE(x0,x1)",
        "SE(x1,x0)",
    }
    assert r["TV"] == r["SE(x0,x1)"] == -1
    assert r.qii() == r.cde({"Z": 1, "W": 0}) == 0


def test_fig_2b_effects_that_cancel():
    r = xs.explain(xs.load(EXAMPLES / "extended.toml"), exact=True)
    assert r["TV"] == r["TE"] == 0
    for key in ("DE(x0,x1|x0)", "IE(x0,x1|x0)", "NDE(x0,x1)", "NIE(x0,x1)"):
        assert r[key] == Fraction(-4, 5)
    assert r.cde({"Z": 0, "W": 1}) == -r.cde({"Z": 1, "W": 1}) == Fraction(16, 25)
    assert r.qii() == Fraction(18, 125)


def test_task_2_the_parts_and_the_policies():
    r = xs.explain(xs.load(EXAMPLES / "logistic.toml"))
    assert round(r["TV"], 4) == 0.3520
    assert [round(part, 4) for part in r.parts().values()] == [0.0747, 0.0462, 0.2311]
    assert [round(tv, 4) for tv in r.policies().values()] == [0.2773, 0.3057, 0.1209]


def test_appendix_3_closed_forms():
    hired = "bernoulli(logistic((X + W + Z) / 2))"
    m = xs.SCM(endogenous={**coins(Z=0.5), "X": "Z", "W": "X", "Y": hired}, roles=ROLES)
    rate = [1 / (1 + exp(-raised / 2)) for raised in range(4)]
    steps = [rate[k] - rate[k - 1] for k in (3, 2, 1)]
    assert list(xs.explain(m).parts().values()) == pytest.approx(steps, abs=1e-14)


@pytest.mark.parametrize(("reads", "direct"), [("X", True), ("W", False)])
def test_appendix_2_one_path_at_a_time(reads, direct):
    """Lemmas 5 to 13: Y copies X, or else a copy of X, and errs one time in ten."""
    equations = {**coins(X=0.5), "W": "X", "Y": f"{reads} ^ Slip"}
    r = xs.explain(xs.SCM(coins(Slip=0.1), equations, roles=ROLES), exact=True)
    effect = Fraction(4, 5)
    assert r["TE"] == r["ETT(x0,x1)"] == effect
    assert (r["NDE(x0,x1)"], r["NIE(x0,x1)"]) == (
        (effect, 0) if direct else (0, effect)
    )


def test_berkeley_admissions():
    """The counts of Bickel, Hammel and O'Connell (1975), for six departments."""
    assert_means(
        xs.load(EXAMPLES / "berkeley.toml"),
        ("Admit == 1", 'Sex == "Male"', "1198/2691"),
        ("Admit == 1", 'Sex == "Female"', "557/1835"),
        ("Admit == 1", 'Sex == "Female" and Dept == "A"', "89/108"),
    )


# Pearl, "Causality", section 7.1


@pytest.mark.parametrize(("order", "nerves"), [("3/10", "1/5"), ("1/2", "1/7")])
def test_the_firing_squad(order, nerves):
    m = xs.SCM(
        coins(Order=order, Nerves=nerves),
        {
            "Signal": "Order",
            "First": "Signal or Nerves",
            "Second": "Signal",
            "Dead": "First or Second",
        },
    )
    p, q = Fraction(order), Fraction(nerves)
    spared = q * (1 - p) / (1 - (1 - q) * (1 - p))
    assert_means(
        m,
        ("not Dead(First=0)", "Dead", str(spared)),
        ("Dead(First=1) and not Second(First=1)", "not Signal", "1"),
        ("Dead(First=0)", "Dead and Signal", "1"),
    )


# Bareinboim, "Causal Artificial Intelligence"


def test_example_2_2_a_drug_that_looks_good_and_does_harm():
    m = xs.SCM(
        coins(Resistant=0.25, Shows=0.95, Complies=0.9, Luck=0.7),
        {
            "Symptom": "Resistant and Shows",
            "Drug": "Symptom == Complies",
            "Lives": "Resistant if Drug else Resistant == Luck",
        },
    )
    assert_means(
        m,
        ("Lives", "Drug", "0.7414"),
        ("Lives", "not Drug", "0.3197"),
        ("Lives(Drug=1) - Lives(Drug=0)", None, "-3/20"),
        ("Lives(Drug=1)", "not Drug and not Lives", "0.02174"),
        ("Lives(Drug=1)", "not Drug and Lives", "0.1079"),
        ("Lives(Drug=1) > Lives(Drug=0)", None, "3/40"),
    )


def test_example_5_1_patients_who_choose_their_own_care():
    """A patient has a choice, and lives under neither, one or both kinds of care."""
    in_160 = [4, 4, 2, 30, 1, 1, 11, 107]
    kinds = ", ".join(f"{kind}: {count}/160" for kind, count in enumerate(in_160))
    m = xs.SCM(
        {"Kind": f"categorical({{{kinds}}})"},
        {"Machine": "Kind >= 4", "Lives": "Kind % 2 if Machine else Kind % 4 >= 2"},
    )
    assert_means(
        m,
        ("Lives", "Machine", "9/10"),
        ("Lives(Machine=1)", None, "0.8875"),
        ("Lives(Machine=0)", None, "0.9375"),
        ("Lives(Machine=1)", "not Machine", "17/20"),
        ("Lives(Machine=0)", "Machine", "0.9833"),
        ("Lives(Machine=0)", "Machine and not Lives", "0.9167"),
        ("Lives(Machine=0)", "Machine and Lives", "0.9907"),
    )


def test_example_5_7_natural_effects_of_exercise():
    m = xs.SCM(
        coins(Keen=0.6, Common=0.3, Diet=0.5, Frail=0.1),
        {
            "X": "Keen or Common",
            "W": "Common if X else Diet",
            "Y": "Frail or not (X and W)",
        },
        roles=ROLES,
    )
    r = xs.explain(m, exact=True)
    assert (r["NDE(x0,x1)"], r["NIE(x0,x1)"]) == (Fraction(-9, 20), 0)
    assert_means(m, ("W(X=1) - W(X=0)", None, "-1/5"))


# The examples of other libraries


def test_the_sprinkler_of_whatif():
    """Kiesel, Rückschloß and Weitkämper (2023)."""
    equations = {
        "Warm": "bernoulli(0.5)",
        "Sprinkler": "Warm and bernoulli(0.7)",
        "Rain": "bernoulli(0.1) if Warm else bernoulli(0.6)",
        "Wet": "Rain or Sprinkler",
    }
    m = xs.SCM(endogenous=equations)
    assert_means(m, ("Wet(Sprinkler=0)", "Sprinkler", "1/10"))


def test_the_forest_fire_of_chirho():
    causes = coins(Match=0.7, Lightning=0.4)
    alone = "Fire(Match=1) > Fire(Match=0)"
    together = "Fire(Match=1, Lightning=1) > Fire(Match=0, Lightning=0)"
    assert_means(
        xs.SCM(endogenous={**causes, "Fire": "Match or Lightning"}),
        (alone, None, "3/5"),
        (alone, "Match and Lightning", "0"),
        (f"{together} and Match and Lightning", None, "7/25"),
    )
