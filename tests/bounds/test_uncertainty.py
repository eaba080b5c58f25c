"""Sampling error, survey weights and missing outcomes. Coverage is in `benches/`."""

from fractions import Fraction
from itertools import product

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from bounds.test_cases import BOW, EFFECT, counts
from bounds.test_samples import IV, SMALL
from scipy.stats import binomtest

ROLES = {"x": "X", "x0": 0, "y": "Y", "method": "bounds"}


def test_intervals_hold_the_ends_under_an_idle_instrument():
    rng, held = np.random.default_rng(0), np.zeros(2)
    cells = np.tile([[79, 71], [71, 79]], (4, 1, 1)) / 1200
    for _ in range(10):
        df = counts("ZXY", rng.multinomial(1000, cells.ravel()).reshape(cells.shape))
        found = xs.bounds(df, IV, EFFECT, weights="n").bootstrap(30)
        ends = zip(found, (-71 / 150, 79 / 150), strict=True)
        held += [low <= end <= high < low + 0.3 for (low, high), end in ends]
    assert held.min() >= 9


@pytest.mark.parametrize("events", [0, 1, 5])
def test_a_rare_outcome_gets_an_interval_like_wilsons(events):
    df = counts("XY", [[400, 100], [500 - events, events]])
    low, high = xs.bounds(df, "X -> Y", "Y(X=1)", weights="n").bootstrap(100).upper
    wilson = binomtest(events, 500).proportion_ci(method="wilson")
    assert 0 <= low <= wilson.low + 1e-12
    assert high == pytest.approx(wilson.high, rel=0.2)


def test_noise_settles_no_sign_and_an_effect_does():
    rng, graph, settled = np.random.default_rng(0), "Z -> X -> Y; Z -> Y", 0
    for _ in range(8):
        df = pd.DataFrame(rng.integers(2, size=(300, 3)), columns=list("ZXY"))
        settled += xs.bounds(df, graph, EFFECT).sign is not None
    assert settled <= 1
    signs = {"direct": "not settled", "indirect": "zero", "spurious": "not settled"}
    assert xs.estimate(df, graph=graph, **ROLES).signs() == signs
    df["Y"] |= df.X
    assert xs.estimate(df, graph=graph, **ROLES).signs()["direct"] == "positive"
    nobody = pd.DataFrame({"X": [0, 1] * 5, "Y": 0})
    assert xs.bounds(nobody, "X -> Y", EFFECT).sign is None


def survey(rng, rows=300):
    df = pd.DataFrame(rng.integers(2, size=(rows, 2)), columns=list("XY"))
    return df.assign(w=rng.integers(100, 2000, rows))


def test_survey_weights_never_pass_as_counts():
    df = survey(np.random.default_rng(0))
    for weights in df.w, df.w / 7, df.w / df.w.sum():
        with pytest.raises(xs.DataError, match='weighting="sampling"'):
            xs.bounds(df.assign(w=weights), BOW, "Y(X=1)", weights="w")
    b = xs.bounds(df, BOW, "Y(X=1)", weights="w", weighting="sampling")
    hit = df.X * df.Y
    assert b.lower == pytest.approx(np.average(hit, weights=df.w))
    error = np.linalg.norm(df.w * (hit - b.lower)) / df.w.sum()
    assert np.ptp(b.bootstrap().lower) == pytest.approx(3.92 * error, rel=0.2)
    assert xs.bounds(df, "X; Y", "Y", weights="w", weighting="sampling").identified


def test_copies_within_clusters_add_no_information():
    df = survey(np.random.default_rng(1), 200).assign(firm=range(200))
    widths = [
        np.ptp(xs.bounds(rows, BOW, "Y(X=1)", **design).bootstrap().lower)
        for rows, design in [(df, {}), (pd.concat([df] * 20), {"cluster": "firm"})]
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)
    with pytest.raises(xs.DataError, match="only one cluster"):
        xs.bounds(df.assign(s=df.firm), BOW, "Y", cluster="firm", strata="s")


def test_weights_that_are_no_counts():
    thirds = SMALL.assign(n=[Fraction(int(n), 100) for n in SMALL.n])
    b = xs.bounds(thirds, BOW, EFFECT, weights="n")
    assert list(b) == pytest.approx([-0.25, 0.75])
    assert "rescaled" not in str(b)
    short = xs.bounds(SMALL.assign(n=SMALL.n * 0.0031), BOW, EFFECT, weights="n")
    assert "Weights: they sum to 0.31, not 1, and were rescaled" in " ".join(
        short.notes
    )


def test_a_missing_outcome_gets_worst_case_bounds():
    y = np.repeat([1, 0, np.nan] * 2, [300, 600, 100, 350, 350, 300])
    df = pd.DataFrame({"X": np.repeat([0, 1], 1000), "Y": y})
    report = xs.estimate(df, graph="X -> Y", missing="category", **ROLES)
    for key in "TE", "TV":
        assert report.interval(key) == pytest.approx([-0.05, 0.35])
    assert report["TE"].sign is None
    assert [m.mean(EFFECT) for m in report["TE"].witnesses] == pytest.approx(
        [-0.05, 0.35]
    )
    assert "400 in Y" in str(report)
    with pytest.raises(xs.DataError, match="leave its effects out"):
        xs.bounds(df.assign(V=0), "X -> Y -> V", EFFECT, missing="category")


@pytest.mark.parametrize("graph", [BOW, IV, "Z -> X -> Y; Z -> Y"])
@pytest.mark.parametrize("seed", range(3))
def test_worst_case_bounds_span_every_filling(seed, graph):
    rng = np.random.default_rng(seed)
    seen = counts("ZXY", rng.integers(20, 40, (2, 2, 2)))
    gaps = counts("ZX", rng.integers(1, 9, (2, 2)))

    def bound(fills):
        df = pd.concat([seen, gaps.assign(Y=fills)])
        options = {"weights": "n", "weighting": "counts", "missing": "category"}
        return xs.bounds(df, graph, EFFECT, **options)

    filled = np.array([list(bound(fills)) for fills in product([0, 1], repeat=4)])
    b = bound(np.nan)
    assert b.sharp
    assert b.lower <= filled.min() + 1e-9
    assert b.upper >= filled.max() - 1e-9
    if graph != IV:  # There, the extremes may fill a cell in part.
        assert list(b) == pytest.approx([filled.min(), filled.max()])
    assert [m.mean(EFFECT) for m in b.witnesses] == pytest.approx(list(b))


def test_any_frame_is_read_and_described():
    polars = pytest.importorskip("polars")
    df = polars.DataFrame({"x": [0, 0, 1, 1], "y": ["no", "yes", "yes", "yes"]})
    trial = [({"X": 1}, polars.DataFrame({"y": ["no", "yes", "yes", "yes"]}))]
    b = xs.bounds(df, BOW, "Y(X=1) == 'yes'", experiments=trial)
    assert list(b) == pytest.approx([0.75, 0.75])
    assert "Y (the column 'y'): 2 labels ('no', 'yes')" in " ".join(b.notes)
    assert "does not show that the query is identified" in " ".join(b.notes)


def test_an_outcome_of_many_values_gets_advice_that_works():
    df = pd.DataFrame({"X": np.arange(1500) % 2, "Y": np.linspace(0, 1, 1500)})
    with pytest.raises(xs.TooLarge, match="round it") as refusal:
        xs.estimate(df, graph=BOW, **ROLES)
    assert "xs.estimate" not in str(refusal.value)
    assert np.ptp(
        xs.estimate(df.round(1), graph=BOW, **ROLES).interval("TE")
    ) == pytest.approx(1)


def test_labels_keep_their_declared_order():
    grades = pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
    df = counts("XY", [[50, 30, 20], [20, 30, 50]])
    words = df.assign(Y=pd.Categorical.from_codes(df.Y, dtype=grades))
    rises = ["Y(X=1) >= Y(X=0)"]
    for graph, assume in product(["X -> Y", BOW], [[], rises]):
        options = {"weights": "n", "assume": assume, "states": {"Y": ["high"]}}
        for query in "Y(X=1) >= {}", "Y(X=1) > Y(X=0)":
            b = xs.bounds(words, graph, query.format("'medium'"), **options)
            coded = xs.bounds(df, graph, query.format(1), **options | {"states": None})
            assert list(b) == pytest.approx(list(coded))
            attained = [m.prob(query.format("'medium'")) for m in b.witnesses]
            assert attained == pytest.approx(list(b))
    roles = ROLES | {"y": "Y >= 'medium'", "graph": "X -> Y", "weights": "n"}
    assert xs.estimate(words, **roles).interval("TE") == pytest.approx([0.3, 0.3])
    b = xs.fit(words, "X -> Y", "n").bounds("Y(X=1) > Y(X=0)", assume=rises)
    assert list(b) == pytest.approx([0.3, 0.6])
    with pytest.raises(xs.QueryError, match="order"):
        xs.bounds(words.astype({"Y": str}), BOW, "Y(X=1) >= 'medium'", weights="n")


def test_an_estimate_keeps_the_rows_that_lack_only_the_outcome():
    """P(W) is 0.3 or 0.7 by X, and P(Y) is 0.1 or 0.9 by W. One cell loses 60%."""
    cells = [(0, 0, 630, 70, 0), (0, 1, 30, 270, 0), (1, 0, 270, 30, 0)]
    cells.append((1, 1, 28, 252, 420))
    rows = [
        (x, w, *y) for x, w, *ns in cells for y in zip((0, 1, None), ns, strict=True)
    ]
    df = pd.DataFrame(rows, columns=[*"XWY", "n"])
    options = ROLES | {"graph": "X -> W -> Y", "weights": "n", "missing": "drop"}
    found = xs.estimate(df, **options)
    assert list(found["TE"]) == pytest.approx([0.32, 0.32])
    assert "Y is missing at random" in str(found["TE"])
    low, high = found["TE"].bootstrap(50).lower
    assert 0.26 < low < 0.3 < 0.34 < high < 0.38

    df.loc[(df.W == 1) & df.Y.notna(), "n"] = 0
    df.loc[(df.X == 0) & (df.W == 1) & df.Y.isna(), "n"] = 300
    df.loc[(df.X == 1) & (df.W == 1) & df.Y.isna(), "n"] = 700
    assert list(xs.estimate(df, **options)["TE"]) == pytest.approx([-0.04, 0.36])


def test_a_surveys_fractional_weights_are_no_exact_distribution():
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.integers(2, size=(50, 2)), columns=["X", "Y"])
    df["p"] = rng.uniform(20, 300, 50)
    with pytest.raises(xs.DataError, match='weighting="sampling"'):
        xs.bounds(df, "X -> Y", EFFECT, weights="p", weighting="counts")
