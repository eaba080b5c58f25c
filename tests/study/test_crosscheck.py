"""The cross-check passes sound estimators, and fails the others."""

import json
from functools import partial

import exactscm as xs
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from exactscm.study.estimands import Truth
from exactscm.study.performance import Performance
from exactscm.study.replies import Answer
from exactscm.study.verdicts import judge_all, overall
from scipy import stats


def gap(df, shift=0.0, reach=1.96):
    """TV and its interval, written apart from the library's estimators."""
    y0, y1 = (df.Y.to_numpy()[df.X.to_numpy() == group] for group in (0, 1))
    value, se = y1.mean() - y0.mean(), np.sqrt(y0.var() / len(y0) + y1.var() / len(y1))
    return {
        "TV": (value + shift, value + shift - reach * se, value + shift + reach * se)
    }


def verdict_on(*answers, n=10**9, deviation=1):
    """The verdict on a study with these lists of answers, each for a truth of 0."""
    found = [Performance(Truth(0, 0, deviation), n, own, 0.95) for own in answers]
    return overall(judge_all(found))


@pytest.mark.parametrize(("method", "repeats"), [("plugin", 600), ("dr", 300)])
def test_our_intervals_cover(standard, method, repeats):
    estimator = partial(xs.estimate, **standard.roles, z="Z", w="W", method=method)
    check = xs.crosscheck(standard, estimator, 3000, repeats)
    assert check.ok, check
    assert 0.93 <= check.to_frame()["coverage"].mean() <= 0.97


def test_hidden_confounding_fails_theorem_2_and_not_theorem_4(confounded):
    observing = partial(xs.estimate, **confounded.roles, z="Z", w="W", method="plugin")
    verdicts = xs.crosscheck(confounded, observing, repeats=50).to_frame()["verdict"]
    assert (verdicts["TV"], verdicts["TE"]) == ("ok", "biased, undercovers")
    trying = partial(xs.estimate_experiment, **confounded.roles)
    check = xs.crosscheck(confounded, trying, 4000, 400, experiment=True)
    assert check.ok, check
    assert check.to_frame()["verdict"].value_counts().to_dict() == {
        "ok": 10,
        "refused": 8,
    }
    assert 0.93 <= check.to_frame()["coverage"].mean() <= 0.97


@pytest.mark.parametrize(
    ("estimator", "verdict"),
    [
        (gap, "ok"),
        (partial(gap, reach=1.2), "undercovers"),
        (lambda df: {"TV": gap(df, shift=0.015)["TV"][0]}, "biased"),
        (lambda df: {"TV": 0}, "biased"),
        (lambda df: {"TV": np.nan}, "not finite"),
        (lambda df: {"TV": (gap(df)["TV"][0], np.nan, np.nan)}, "undercovers"),
    ],
)
def test_verdicts(standard, estimator, verdict):
    check = xs.crosscheck(standard, estimator)
    assert check.to_frame().loc["TV", "verdict"] == verdict
    assert check.ok is bool(check) is (verdict == "ok")
    assert verdict in str(check)


@pytest.mark.parametrize("repeats", [3, 200])
def test_false_alarms_at_the_edge_of_soundness(repeats):
    """18 independent keys, each as biased and as narrow as a sound estimator may be."""
    random, runs = np.random.default_rng(0), 150
    failed = 0
    for _ in range(runs):
        values = random.normal(0.1, 1, (18, repeats)).tolist()
        answers = ([Answer(v, v - 1.83, v + 1.83) for v in row] for row in values)
        failed += verdict_on(*answers) == "FAILED"
    assert failed <= 2


@pytest.mark.parametrize(
    ("repeats", "answered", "bias", "reach", "passes"),
    [
        (100, 100, 0, 1.96, range(198, 201)),
        (100, 100, 1, 9, [0]),
        (100, 100, 0, 0.9, [0]),
        (100, 49, 0, 1.96, [0]),
        (200, 2, 0, 1.96, [0]),
        (3, 3, 0, 1.96, [0]),
        (12, 12, 1, 9, range(7)),
    ],
)
def test_a_pass_has_power(repeats, answered, bias, reach, passes):
    studies = np.random.default_rng(1).normal(bias, 1, (200, answered)).tolist()
    gaps = [None] * (repeats - answered)
    answers = ([Answer(v, v - reach, v + reach) for v in own] for own in studies)
    assert sum(verdict_on(own + gaps) == "ok" for own in answers) in passes


def test_a_size_without_an_answer_is_no_pass(standard):
    check = xs.crosscheck(
        standard, lambda df: gap(df) if len(df) > 99 else {}, [9, 500]
    )
    assert check.to_frame()["verdict"].tolist() == ["inconclusive", "ok"]
    assert not check.ok
    assert "samples: inconclusive" in str(check)
    assert json.loads(check.to_json())["rows"][1]["answered"] == 200
    assert "inconclusive" in check.to_html()


def test_convergence_and_roles_by_keyword(standard):
    model = xs.SCM(endogenous=standard.endogenous)
    check = xs.crosscheck(model, gap, [6400, 400], 100, x="X", x0=0, x1=1, y="Y")
    frame = check.to_frame().xs("TV", level="measure")
    assert frame["truth"].tolist() == pytest.approx([xs.explain(standard)["TV"]] * 2)
    assert frame["rmse"][400] / frame["rmse"][6400] == pytest.approx(4, rel=0.3)
    figure = check.plot()
    assert [ax.get_title() for ax in figure.axes][1:] == ["Coverage", "Convergence"]
    plt.close(figure)


def test_an_estimator_may_refuse_some_samples_but_not_all(standard):
    def choosy(df, most):
        if df.Z[0] > most:
            raise xs.DataError("too thin")
        return gap(df)

    frame = xs.crosscheck(standard, partial(choosy, most=0), 500, 60).to_frame()
    assert 5 < frame.loc["TV", "answered"] < 30
    assert frame.loc["TV", "verdict"] == "inconclusive"
    with pytest.raises(xs.DataError, match="too thin"):
        xs.crosscheck(standard, partial(choosy, most=-1), 500, 5)


@pytest.mark.parametrize(
    "arguments",
    [
        *({"n": n} for n in (0, [], "5", [10, None])),
        {"repeats": 1},
        {"level": 95},
        {"estimator": None},
        *(
            {"estimator": lambda df, given=given: given}
            for given in (0.5, {}, {"tv": 0}, {"TV": (0, 1)}, {"TV": "0"})
        ),
    ],
)
def test_bad_arguments(standard, arguments):
    with pytest.raises(xs.QueryError):
        xs.crosscheck(standard, **{"estimator": gap, "n": 50, "repeats": 3} | arguments)


def test_errors_too_large_to_square_fail(standard):
    check = xs.crosscheck(standard, lambda df: {"TV": 1e200 * (1 + df.X[0])}, 10, 20)
    assert not check.ok


def test_a_few_rows_get_students_far_tail():
    df = pd.DataFrame({"x": [0] * 500 + [1] * 2, "y": [0, 1e-3] * 250 + [5, 9]})
    found = xs.estimate(df, x="x", x0=0, y="y")
    reach = found.interval("TV", level=0.999)[1] - found["TV"]
    assert reach / found.se("TV") == pytest.approx(stats.t.ppf(0.9995, 2), rel=1e-3)


def test_one_wild_answer_hides_no_bias():
    errors = np.random.default_rng(0).normal(0, 0.05, 200)
    errors[0] = 1000
    for bias, is_ok in (0, True), (0.35, False):
        answers = [Answer(bias + error) for error in errors]
        assert (verdict_on(answers, n=500, deviation=0.5) == "ok") == is_ok
