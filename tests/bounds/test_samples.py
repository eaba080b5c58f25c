"""Samples: the fit, the tests, the bootstrap, and what is refused."""

import pickle

import exactscm as xs
import pandas as pd
import pytest
from bounds.test_cases import BOW, EFFECT, HELPED, counts

IV = "Z -> X; X -> Y; X <-> Y"
NO_HARM = "Y(X=1) >= Y(X=0)"
SMALL = counts("XY", [[30, 10], [15, 45]])


def test_a_slight_breach_of_monotonicity_is_fitted_by_pooling():
    df = counts("XY", [[47, 53], [153, 147]])
    b = xs.bounds(df, "X -> Y", "Y(X=0)", weights="n", assume=[NO_HARM])
    assert list(b) == pytest.approx([0.5] * 2, abs=1e-6)
    assert "moved probabilities by up to 0.03" in " ".join(b.notes)


def test_a_slight_breach_of_the_instrumental_inequality_is_fitted():
    df = counts("ZXY", [[[52, 8], [20, 20]], [[8, 52], [20, 20]]])
    b = xs.bounds(df, IV, "Y(X=0)", weights="n")
    assert list(b) == pytest.approx([0.5, 0.5], abs=1e-6)
    fitted = b.witnesses[0].distribution("X", "Y", given="Z == 0").sort_index()
    assert list(fitted) == pytest.approx([0.5, 1 / 12, 5 / 24, 5 / 24], abs=1e-6)


def test_a_breach_of_the_instrumental_inequality_is_refused():
    df = counts("ZXY", [[[90, 4], [3, 3]], [[4, 90], [3, 3]]])
    with pytest.raises(xs.DataError, match=r"instrumental inequality.*p = "):
        xs.bounds(df, IV, EFFECT, weights="n")
    with pytest.raises(xs.DataError, match="taken as exact"):
        xs.bounds(df.assign(n=df.n / 200), IV, EFFECT, weights="n")
    fitted = xs.bounds(df, IV, EFFECT, weights="n", alpha=0)
    assert "moved probabilities by up to 0.4" in fitted.notes[0]


def test_other_contradictions_are_refused():
    with pytest.raises(xs.DataError, match=r"(X|Y) is independent of"):
        xs.bounds(SMALL, "X; Y", "Y", weights="n")
    with pytest.raises(xs.DataError, match="that meet the assumptions"):
        xs.bounds(SMALL, "X -> Y", "Y", weights="n", assume=["Y(X=1) <= Y(X=0)"])
    with pytest.raises(xs.DataError, match="a row that occurs is impossible"):
        xs.bounds(SMALL, BOW, "Y", weights="n", assume=["Y(X=1) == 1"], alpha=0)
    with pytest.raises(xs.DataError, match="no mechanism of X, Y meets"):
        xs.bounds(SMALL, BOW, "Y", weights="n", assume=["Y(X=1) == 1", "Y(X=1) == 0"])
    trial = [({"X": 1}, counts("Y", [990, 10]))]
    with pytest.raises(xs.DataError, match="probabilities of X, Y"):
        xs.bounds(SMALL, BOW, "Y", weights="n", experiments=trial)
    with pytest.raises(xs.DataError, match="independent of the experiment given X"):
        xs.bounds(SMALL, "X -> Y", "Y", weights="n", experiments=trial)


@pytest.mark.parametrize("rows", [40, 2000])
def test_a_true_graph_is_rejected_no_more_than_alpha_says(rows):
    model = xs.SCM(
        exogenous={"U": "bernoulli(0.5)"},
        endogenous={
            "A": "uniform(range(0, 5))",
            "Z": "bernoulli(0.5)",
            "X": "bernoulli(0.2 + 0.5*U)",
            "Y": "bernoulli(0.1 + 0.6*U)",
        },
    )
    assume = ["X(Z=1) >= X(Z=0)", NO_HARM]  # Both hold with equality, the hardest case.
    rejected = 0
    for seed in range(60):
        df = model.sample(rows, seed=seed)
        try:
            xs.bounds(df, f"A; {IV}", EFFECT, assume=assume, alpha=0.05)
        except xs.DataError:
            rejected += 1
    assert rejected <= 5


def test_the_bootstrap_gives_each_ends_binomial_interval():
    b = xs.bounds(SMALL.assign(n=10 * SMALL.n), BOW, "Y(X=1)", weights="n")
    found = b.bootstrap(400, level=0.9, seed=1)
    for end, interval in zip(b, found, strict=True):
        reach = 1.645 * (end * (1 - end) / 1000) ** 0.5
        assert interval == pytest.approx([end - reach, end + reach], abs=reach / 4)
    assert b.bootstrap(20) == b.bootstrap(20) != b.bootstrap(20, seed=1)


def test_missing_values_are_refused_dropped_or_kept():
    df = pd.DataFrame({"X": [0, 0, 1, 1, 1], "Y": [0, 1, 1, 1, None]})
    with pytest.raises(xs.DataError, match="values are missing"):
        xs.bounds(df, BOW, EFFECT)
    dropped = xs.bounds(df, BOW, "Y(X=1) == 1", missing="drop")
    assert list(dropped) == [0.5, 1]
    assert "1 in Y, left out" in str(dropped)
    kept = xs.bounds(df, BOW, "Y(X=1) == 1", missing="category")
    assert list(kept) == pytest.approx([0.4, 1])


ARM = counts("Y", [5, 5])


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"df": [1]}, xs.DataError, "must be a pandas DataFrame"),
        ({"df": None}, xs.DataError, "must be a pandas DataFrame"),
        ({"graph": None}, xs.QueryError, "need a graph"),
        ({"graph": "X -> Q"}, xs.DataError, "no column 'Q'"),
        ({"graph": "X -> Y -> X"}, xs.ModelError, "cycle"),
        ({"query": None}, xs.QueryError, "must be a string"),
        ({"query": "Q(X=1)"}, xs.QueryError, "unknown name Q"),
        ({"query": "Y(X=2)"}, xs.Error, "no row"),
        ({"query": "1 / Y(X=1)"}, xs.Error, "zero"),
        ({"given": "X == 1 and X == 0"}, xs.ImpossibleEvidence, "probability 0"),
        (
            {"given": "Y(X=1) < Y(X=0)", "assume": [NO_HARM]},
            xs.ImpossibleEvidence,
            "in every model",
        ),
        ({"assume": [1]}, xs.QueryError, "list of events"),
        ({"assume": ["Y("]}, xs.QueryError, "in an assumption"),
        ({"assume": [EFFECT]}, xs.QueryError, "must be 0 or 1"),
        ({"assume": ["1 == 0"]}, xs.DataError, "fails"),
        ({"alpha": 2}, xs.QueryError, "alpha"),
        ({"states": ["Y"]}, xs.QueryError, "states is a dict"),
        ({"states": {"y": [2]}}, xs.QueryError, "did you mean 'Y'"),
        ({"states": {"Y": ["1"]}}, xs.DataError, "spell them alike"),
        ({"experiments": ARM}, xs.QueryError, "list of pairs"),
        ({"experiments": [(ARM, {"X": 1})]}, xs.QueryError, "comes first"),
        ({"experiments": [({"X": None}, ARM)]}, xs.QueryError, "number or a string"),
        ({"experiments": [({"X": 1}, SMALL)]}, xs.DataError, "'X' holds 0, 1"),
        ({"experiments": [({}, ARM)]}, xs.DataError, "needs its cause 'X'"),
        ({"experiments": [({"X": 1}, 3)]}, xs.DataError, "in experiment 1"),
    ],
)
def test_bad_input_is_refused(change, error, words):
    arguments = {"df": SMALL, "graph": BOW, "query": HELPED, "weights": "n"}
    with pytest.raises(error, match=words):
        xs.bounds(**arguments | change)


def test_a_bootstrap_needs_a_sample():
    with pytest.raises(xs.QueryError, match="count units"):
        xs.bounds(SMALL.assign(n=SMALL.n / 100), BOW, EFFECT, weights="n").bootstrap()
    with pytest.raises(xs.QueryError, match="no sampling error"):
        xs.fit(SMALL, "X -> Y", "n").bounds(HELPED).bootstrap()
    with pytest.raises(xs.QueryError, match="repeats"):
        xs.bounds(SMALL, BOW, EFFECT, weights="n").bootstrap(1.5)


@pytest.mark.parametrize(
    ("shape", "query", "words"),
    [
        ((12, 12, 12), EFFECT, "steps to merge"),
        ((40, 40, 40), EFFECT, "rows or more"),
        ((70, 70, 70), EFFECT, "settings in the data"),
        ((2, 9, 20), "Y(X=0) == Y(X=1) == Y(X=2) == Y(X=3) == Y(X=4)", "cases"),
        ((2, 2000, 2), EFFECT, "at most 1,000"),
    ],
)
def test_a_large_problem_is_refused_under_caps(capped, shape, query, words):
    cells = f"__import__('numpy').indices({shape}).reshape(3, -1).T"
    df = f"__import__('pandas').DataFrame({cells}, columns=list('ZXY'))"
    found = capped(f"xs.bounds({df}, {IV!r}, {query!r})", seconds=10)
    assert found.startswith("TooLarge")
    assert words in found


def test_rare_outcomes_keep_their_sign_and_their_range():
    df = counts("XY", [[10**10, 30], [10**10, 90]])
    assert xs.bounds(df, "X -> Y", EFFECT, weights="n").sign == 1
    helped = xs.bounds(df, "X -> Y", "Y(X=1) > Y(X=0)", weights="n")
    assert list(helped) == pytest.approx([6e-9, 9e-9], rel=1e-6, abs=0)
    assert not helped.identified


@pytest.mark.parametrize("query", ["Y(X=1)", EFFECT])
def test_an_offset_is_harmless(query):
    def bound(offset):
        return xs.bounds(SMALL.assign(Y=SMALL.Y + offset), BOW, query, weights="n")

    plain, moved = bound(0), bound(10**6)
    assert moved.sharp
    assert moved.upper - moved.lower == pytest.approx(plain.upper - plain.lower)
    huge = bound(10**13)
    shift = 0 if query == EFFECT else 10**13
    assert list(huge) == pytest.approx([end + shift for end in plain], rel=1e-15)
    assert not huge.identified


def test_endless_states_are_refused():
    with pytest.raises(xs.TooLarge, match="states gives Y"):
        xs.bounds(SMALL, BOW, EFFECT, weights="n", states={"Y": range(10**12)})


def test_bounds_pickle():
    b = xs.bounds(SMALL, BOW, EFFECT, weights="n", assume=[NO_HARM])
    again = pickle.loads(pickle.dumps(b))
    assert again.to_json() == b.to_json()
    assert again.witnesses[1].mean(EFFECT) == pytest.approx(b.upper)


def test_overlapping_causes_pool_an_experiment_as_the_fit_does():
    df = counts("ABC", [[[20, 20], [10, 10]], [[5, 5], [15, 15]]])
    trial = [({"C": 1}, counts("AB", [[32, 16], [13, 39]]))]
    graph = "A -> B; A <-> B; A <-> C"
    b = xs.bounds(df, graph, "A", weights="n", experiments=trial)
    assert list(b) == pytest.approx([92 / 200] * 2)
    assert b.witnesses[0].mean("A") == pytest.approx(92 / 200)


def test_what_a_sample_identifies_never_breaks_an_assumption():
    napkin = xs.SCM(
        {"U": "bernoulli(0.5)", "V": "bernoulli(0.5)"},
        {
            "W": "bernoulli(0.2 + 0.3*U + 0.3*V)",
            "Z": "bernoulli(0.3 + 0.4*W)",
            "X": "bernoulli(0.2 + 0.3*Z + 0.3*U)",
            "Y": "bernoulli(0.4 + 0.2*V)",
        },
    )
    graph = "W -> Z -> X -> Y; W <-> X; W <-> Y"
    for seed in range(8):
        df = napkin.sample(2000, seed=seed)
        assert xs.bounds(df, graph, EFFECT, assume=[NO_HARM]).lower >= -1e-9
