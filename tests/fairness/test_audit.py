"""Audits of models whose answers can be worked out by hand."""

import json
import random
from fractions import Fraction
from pathlib import Path

import exactscm as xs
import pytest
from click.testing import CliRunner
from exactscm.cli import main

RED_CAR = Path(__file__).parents[2] / "examples" / "red_car.toml"


@pytest.fixture(scope="module")
def cars():
    return xs.load(RED_CAR)


def test_the_red_car_is_unaware_and_counterfactually_unfair(cars):
    audit = xs.audit(cars, truth="Crash", exact=True)
    assert audit["unaware"] is True
    assert audit["demographic_parity"] == Fraction(3, 10)
    # Of group 1, 55% drive red cars, and 30% do only because they are of group 1.
    assert audit["counterfactual_fairness"] == audit["delta"] == Fraction(30, 55)
    worst = audit.worst("counterfactual_fairness")
    assert (worst.stratum, worst.other) == ({"X": 1, "Red": 1}, 0)
    assert worst.probability == Fraction(4, 10) * Fraction(55, 100)


def test_a_predictor_on_the_latent_is_fair_and_one_on_both_is_aware(cars):
    fair = xs.audit(cars.replace(D="Aggressive"), truth="Crash")
    assert fair["counterfactual_fairness"] == fair["counterfactual_odds"] == 0
    assert fair["delta"] == 0
    assert xs.audit(cars.replace(D="Red - 0.3*X"))["unaware"] is False


def test_epsilon_is_an_exact_decimal_and_the_comparison_is_strict(cars):
    score = cars.replace(D="0.1 + 0.2*Red")
    assert xs.audit(score, epsilon=0.2)["delta"] == 0
    assert xs.audit(score, truth="Crash", epsilon=0.19)["delta"] == pytest.approx(
        30 / 55
    )


def test_a_large_offset_costs_a_mean_no_digits(cars):
    audit = xs.audit(cars.replace(D="10**20 + Red"))
    assert audit["demographic_parity_mean"] == pytest.approx(0.3, abs=1e-14)


def test_a_stratum_too_rare_for_a_float_is_not_passed_over():
    rare = {f"S{k}": "bernoulli(1e-200)" for k in range(4)}
    equations = {"X": "bernoulli(0.5)", "R": " and ".join(rare), "D": "R * X"}
    model = xs.SCM(rare, equations)
    assert xs.audit(model, x="X", exact=True)["counterfactual_fairness"] == 1
    with pytest.raises(xs.QueryError, match="too rare for a float"):
        xs.audit(model, x="X")["counterfactual_fairness"]


def test_scores_that_round_to_one_float_are_not_taken_for_equal(cars):
    audit = xs.audit(cars.replace(D="logistic(50 + X)"))
    assert audit["demographic_parity_mean"] == pytest.approx(0, abs=1e-15)
    with pytest.raises(xs.QueryError, match="too close"):
        audit["demographic_parity"]


def test_rival_models_give_the_worst_of_each(cars):
    taste = cars.replace(Red="bernoulli(0.25)").with_predictor("Extra", "Red")
    audit = xs.audit({"taste": taste, "group": cars}, truth="Crash")
    assert audit["counterfactual_fairness"] == pytest.approx(30 / 55)
    assert audit.worst("counterfactual_fairness").model == "group"
    table = audit.table("counterfactual_fairness")
    assert table.index.names == ["X", "Red", "Extra"]
    assert table.groupby("model").probability.sum().tolist() == pytest.approx([1, 1])
    assert audit.error_parts().index.names == ["model", "Crash", "D"]
    assert xs.audit([taste, cars]).worst("delta").model == 1


def test_groups_are_compared_as_asked():
    model = xs.SCM(
        endogenous={
            "X": 'categorical({"a": 0.5, "b": 0.3, "c": 0.2, "none": 0})',
            "D": 'bernoulli({"a": 0.4, "b": 0.1, "c": 0.9, "none": 1}[X])',
        }
    )

    def gap(*pair, **more):
        return xs.audit(model, "X", *pair, **more)["demographic_parity"]

    assert gap() == gap(groups=["a", "b", "c"]) == pytest.approx(0.8)
    assert gap("a") == gap(None, "a") == pytest.approx(0.5)
    assert gap("a", "b") == pytest.approx(0.3)
    with pytest.raises(xs.ImpossibleEvidence, match="'none' has probability 0"):
        gap("a", "none")


def test_an_undefined_key_is_refused_only_when_it_is_read():
    coin = xs.Table([], {(): {0: 0.5, 1: 0.5}})
    rows = {(0,): {"no": 0.8, "yes": 0.2}, (1,): {"no": 0.3, "yes": 0.7}}
    model = xs.SCM(endogenous={"X": coin, "W": xs.Table(["X"], rows), "D": "W"})
    audit = xs.audit(model, x="X")
    assert audit["demographic_parity"] == pytest.approx(0.5)
    assert "counterfactual_fairness" in audit
    for key, kind, message in [
        ("counterfactual_fairness", xs.NotIdentified, "coupling"),
        ("demographic_parity_mean", xs.QueryError, "strings"),
        ("equalized_odds", xs.QueryError, "truth="),
        ("equalised_odds", KeyError, "did you mean 'equalized_odds'"),
    ]:
        with pytest.raises(kind, match=message):
            audit[key]
    assert audit.get("other") is None
    assert "coupling" in json.loads(audit.to_json())["refused"]["delta"]
    assert "truth=" in str(audit)
    coupled = xs.audit(model, x="X", coupling="monotone")
    assert coupled["counterfactual_fairness"] == pytest.approx(5 / 7)


def test_error_parts_of_a_mean_are_those_of_a_yes(cars):
    audit = xs.audit(cars.replace(D="Red or X and Aggressive"), truth="Crash")
    for group in ("x0", "x1"):
        parts = audit.error_parts(group)
        assert parts.total.tolist() == pytest.approx(
            list(parts.iloc[:, 1:].sum(axis=1))
        )
        means = audit.error_parts(group, mean=True).to_numpy()
        assert means == pytest.approx(parts.xs(1, level="D").to_numpy())
    assert audit.error_parts("x0").direct[1, 1] > audit.error_parts("x1").direct[1, 1]


def test_a_hundred_thousand_strata_take_a_few_passes(monkeypatch):
    features = {f"W{k}": "bernoulli(0.2 + 0.3*U + 0.2*X)" for k in range(16)}
    derived = {"T": "100 * S + W0 + 2 * X", "S": " + ".join(features)}
    others = derived | {"X": "bernoulli(0.5)", "D": "S > 8"}
    model = xs.SCM({"U": "bernoulli(0.5)"}, features | others)
    passes, run = [], xs.SCM.ask
    monkeypatch.setattr(xs.SCM, "ask", lambda *a: passes.append(1) or run(*a))
    audit = xs.audit(model, x="X")
    table = audit.table("counterfactual_fairness")
    assert len(table) == 2**17
    assert len(passes) <= 9
    for place in (0, 777, 99_999):
        stratum = zip(table.index.names, table.index[place], strict=True)
        given = " and ".join(f"{name} == {value}" for name, value in stratum)
        alone = model.prob(f"D(X={table.other.iloc[place]}) != D", given)
        assert table.gap.iloc[place] == pytest.approx(alone, abs=1e-12)


@pytest.mark.parametrize("score", ["({}) / 7", "logistic(({}) / 900 - 2)"])
def test_a_score_with_a_value_for_each_stratum_has_its_means(score):
    features = {f"W{k}": "bernoulli(0.2 + 0.3*U + 0.2*X)" for k in range(12)}
    total = " + ".join(f"{2**k} * W{k}" for k in range(12))
    others = {"X": "bernoulli(0.5)", "D": score.format(total)}
    model = xs.SCM({"U": "bernoulli(0.5)"}, features | others)
    table = xs.audit(model, x="X").table("counterfactual_fairness_mean")
    for place in (0, 777, 5000):
        stratum = zip(table.index.names, table.index[place], strict=True)
        given = " and ".join(f"{name} == {value}" for name, value in stratum)
        row = table.iloc[place]
        means = [model.mean(term, given) for term in ("D", f"D(X={int(row.other)})")]
        assert [row["mean"], row.other_mean] == pytest.approx(means, abs=1e-11)
        assert row.gap == pytest.approx(abs(means[1] - means[0]), abs=1e-11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "x"}, "did you mean 'X'"),
        ({"x": "Aggressive"}, "endogenous"),
        ({"x0": 2}, "X is never 2"),
        ({"x0": 1, "x1": 1}, "named twice"),
        ({"x0": [0]}, "a number or a string"),
        ({"groups": [0]}, "two groups"),
        ({"groups": 2}, "must be a list"),
        ({"groups": [0, 1], "x0": 0}, "either"),
        ({"prediction": None}, "must be a string"),
        ({"truth": "D"}, "three different"),
        ({"epsilon": -1}, "at least 0"),
        ({"epsilon": float("nan")}, "at least 0"),
        ({"features": ["Blue"]}, "each feature"),
        ({"paths": "X -> Crash -> D"}, "no path"),
        ({"paths": "Red -> D"}, "runs from X to D"),
        ({"couple": "monotone"}, "did you mean 'coupling'"),
        ({"model": []}, "empty"),
        ({"model": "red_car.toml"}, "xs.SCM"),
    ],
)
def test_a_bad_argument_is_refused_by_name(cars, arguments, message):
    with pytest.raises(xs.QueryError, match=message):
        xs.audit(**{"model": cars} | arguments)


def run(*words):
    return CliRunner().invoke(main, ["audit", str(RED_CAR), *words])


def test_the_command_prints_and_gives_json():
    assert "X=1 against 0, Red=1" in run("--truth", "Crash").output
    found = json.loads(run("--truth", "Crash", "--json", "--exact").output)
    assert found["measures"]["unaware"] is True
    assert found["exact"]["counterfactual_fairness"] == "6/11"
    assert found["worst"]["delta"]["stratum"] == {"X": 1, "Red": 1}
    own = run("--prediction", "P", "--predictor", "2*X", "--paths", "X -> P", "--json")
    assert json.loads(own.output)["measures"]["path_specific_fairness_mean"] == 2
    strata = json.loads(run("--table", "delta", "--features", "", "--json").output)
    assert [row[-1] for row in strata["data"]] == pytest.approx([0.3, 0.3])
    assert "indirect" in run("--truth", "Crash", "--error-parts").output
    refused = run("--groups", "0,7")
    assert refused.exit_code == 2
    assert "X is never '7'" in refused.stderr


def test_error_rates_are_compared_wherever_both_groups_have_the_truth():
    equations = {"X": "uniform([0, 1, 2])", "Y": "bernoulli(X / 4)"}
    model = xs.SCM(endogenous=equations | {"D": "bernoulli((X + X * Y) / 8)"})
    audit = xs.audit(model, x="X", truth="Y")
    assert audit["equal_opportunity"] == audit["equalized_odds"] == 0.25
    two = xs.audit(model, "X", 0, 1, truth="Y")
    assert two["equalized_odds"] == 0.125
    with pytest.raises(xs.ImpossibleEvidence, match="Y == 1 does not occur"):
        two["equal_opportunity"]


def test_the_worst_stratum_may_hold_an_irrational_value(cars):
    model = cars.with_predictor("N", "sqrt(2 + Red + bernoulli(0.5) * 3)")
    audit = xs.audit(model.with_predictor("M", "N > 2"), truth="Crash")
    worst = audit.worst("counterfactual_fairness")
    assert worst.gap == pytest.approx(30 / 55)
    assert (worst.stratum["N"], worst.stratum["M"]) in [(3**0.5, 0), (6**0.5, 1)]


def test_recourse_from_an_irrational_score(cars):
    model = cars.replace(D="logistic(Red)")
    (action,) = xs.recourse(model, {"X": 1, "Red": 1}, ["X"], probability=0.5)
    assert action == ({"X": 0}, 1, pytest.approx(30 / 55))


def test_a_rare_worst_stratum_stands_beside_the_average():
    equations = {"X": "bernoulli(0.5)", "Odd": "bernoulli(1/10000)", "D": "X and Odd"}
    audit = xs.audit(xs.SCM(endogenous=equations), "X", exact=True)
    key = "counterfactual_fairness"
    assert (audit[key], audit.average(key)) == (1, Fraction(1, 10000))
    printed = " ".join(str(audit).split())
    assert f"{key} 1 1/10000 1 5e-05 X=" in printed
    assert json.loads(audit.to_json())["average"][key] == 1e-4


@pytest.mark.parametrize("seed", range(8))
def test_every_comparison_is_made_or_named(seed):
    rng = random.Random(seed)
    rates = [0.5, 0.3, *rng.choices([0, 0.4, 1], k=2)]
    rng.shuffle(rates)
    equations = {"X": "uniform(range(4))", "Y": f"bernoulli({rates}[X])", "D": "Y"}
    audit = xs.audit(xs.SCM(endogenous=equations), "X", truth="Y")
    printed = " ".join(str(audit).split())
    for key, sure in {"equal_opportunity": [0], "equalized_odds": [0, 1]}.items():
        named = [
            f"X={group}, which never has Y = {1 - rate}"
            for group, rate in enumerate(rates)
            if rate in sure
        ]
        assert sorted(audit.not_compared(key)) == named
        assert all(each in printed for each in named)
        assert (f"{key} *" in printed) == bool(named)
    assert bool(audit.not_compared("counterfactual_odds")) == bool({0, 1} & {*rates})
    assert not audit.not_compared("demographic_parity")
