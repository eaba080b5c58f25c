"""`given=` as a dict, a row or a frame, and `invalid=`."""

import json
import math
import random
from fractions import Fraction

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from exactscm.cli import main
from reference.generator import random_coupling, random_model, random_query, states
from reference.interpreter import Impossible, Reference, ThirdRow
from reference.product import build
from reference.syntax import exact, literal, quote

TRIAL = xs.SCM(
    endogenous={
        "Z": "categorical({'low': 0.5, 'NA': 0.3, 'high': 0.2})",
        "X": "bernoulli(0.8 if Z == 'high' else 0.3)",
        "Y": "bernoulli(a + 0.5*X) if Z != 'NA' else 0",
    },
    parameters={"a": 0.2},
)
EFFECT = "Y(X=1) - Y(X=0)"


def random_rows(spec, seed, count=6):
    """Rows of any states, so some are impossible, with gaps."""
    rng, values = random.Random(seed), states(spec)
    names = rng.sample(list(values), min(len(values), rng.randint(1, 4)))
    gaps = rng.choice([0, 0.3])
    rows = [
        {v: None if rng.random() < gaps else rng.choice(values[v]) for v in names}
        for _ in range(count)
    ]
    texts = [
        " and ".join(
            f"{quote(v)} == {literal(x)}" for v, x in row.items() if x is not None
        )
        for row in rows
    ]
    return pd.DataFrame(rows, dtype=object), [text or None for text in texts]


@pytest.mark.parametrize("seed", range(40))
def test_each_row_agrees_with_the_reference(seed):
    spec = random_model(seed, size=5, draws=4, tables=0.3 * (seed % 2))
    coupling, text = random_coupling(seed), random_query(spec, seed).text
    model, truth = build(spec), Reference(**spec, coupling=coupling)
    df, texts = random_rows(spec, seed)
    laws = []
    for given in texts:
        try:
            laws.append(truth.distribution(text, given=given))
        except Impossible:
            laws.append(None)
        except ThirdRow:
            return
    means = [float(sum(x * p for (x,), p in w.items())) if w else np.nan for w in laws]
    options = {"coupling": coupling, "invalid": "nan"}
    for backend in xs._core.backends():
        found = model.mean(text, df, backend=backend, **options)
        assert found.tolist() == pytest.approx(means, abs=1e-12, nan_ok=True)
    table = model.distribution(text, given=df, **options)
    for law, (_, row) in zip(laws, table.iterrows(), strict=True):
        if law is None:
            assert row.isna().all()
        else:
            assert {(exact(x),): p for x, p in row.items() if p} == pytest.approx(law)


@pytest.mark.parametrize("seed", range(10))
def test_marginals_and_fractions(seed):
    spec = random_model(seed, size=4, draws=4, tables=0.3)
    model, truth = build(spec), Reference(**spec)
    df, texts = random_rows(spec, seed, 4)
    floats, fractions = (
        model.marginals(df, invalid="nan", exact=flag) for flag in (False, True)
    )
    for row, given in enumerate(texts):
        try:
            laws = truth.marginals(given)
        except Impossible:
            assert floats.loc[row].isna().all()
            continue
        expected = {(v, x): p for v in laws for x, p in laws[v].items()}
        for table, want in (floats, pytest.approx(expected)), (fractions, expected):
            assert {
                (v, exact(x)): p for (v, x), p in table.loc[row].items() if p
            } == want


def test_common_and_rare_patterns_of_gaps_on_any_threads():
    items = {f"A{k}": f"bernoulli(0.{2 + k % 3} + 0.5*H)" for k in range(70)}
    model = xs.SCM({"H": "bernoulli(0.3)"}, items)
    df, rng = model.sample(7000, seed=1).astype(float), np.random.default_rng(0)
    df.iloc[:2500, :60:2] = np.nan
    df.iloc[5000:] = df.iloc[5000:].mask(rng.random((2000, 70)) < 0.8)
    low = np.array([0.2 + k % 3 / 10 for k in range(70)])
    a, b = (
        prior * np.nanprod(df * p + (1 - df) * (1 - p), axis=1)
        for prior, p in ((0.7, low), (0.3, low + 0.5))
    )
    found = model.prob("H == 1", df, threads=1)
    assert found.to_numpy() == pytest.approx(b / (a + b), rel=1e-12, abs=0)
    assert found.equals(model.prob("H == 1", df, threads=2))
    assert model.log_likelihood(df) == pytest.approx(np.log(a + b).sum(), rel=1e-12)


def test_a_dict_and_a_row_are_their_text():
    text = "X == 0 and Y == 0"
    row = pd.DataFrame({"X": [0], "Y": [0], "Z": [np.nan]})
    for given in {"X": 0, "Y": 0, "Z": None}, row.iloc[0], next(row.itertuples(False)):
        assert TRIAL.mean(EFFECT, given) == TRIAL.mean(EFFECT, text)
        assert TRIAL.marginals(given) == TRIAL.marginals(text)
        assert TRIAL.gradient(EFFECT, given) == TRIAL.gradient(EFFECT, text)
        assert TRIAL.distribution("Z", given=given).equals(
            TRIAL.distribution("Z", given=text)
        )
        assert [*TRIAL.bounds(EFFECT, given)] == [*TRIAL.bounds(EFFECT, text)]
        assert TRIAL.mean(EFFECT, given, over={"a": [0.2]})[0] == pytest.approx(
            TRIAL.mean(EFFECT, text)
        )
    assert TRIAL.gradient(EFFECT, row).iloc[0].to_dict() == TRIAL.gradient(EFFECT, text)


def test_the_query_reads_the_row_and_the_answer_keeps_the_index():
    df = pd.DataFrame({" x": [0, 1, 0], "Y": [0, 1, 0], "Z": "low"}, list("abc"))
    found = TRIAL.prob("Y(X=1 - X) == Y", given=df)
    assert found.to_dict() == pytest.approx({"a": 3 / 8, "b": 2 / 7, "c": 3 / 8})
    assert TRIAL.prob("Y(X=1 - X) == Y", df, exact=True)["b"] == Fraction(2, 7)
    assert TRIAL.mean(EFFECT, df[:0]).empty
    assert TRIAL.mean(EFFECT, df[[]]).tolist() == pytest.approx([0.35] * 3)


def test_policies_draw_from_the_population_and_not_from_the_row():
    df, share = pd.DataFrame({"X": [0, 1], "Y": 0, "Z": "low"}), 0.4
    resampled, soft = "Y(X=resample(X))", "Y(X := X or bernoulli(0.5))"
    assert TRIAL.mean(resampled, df).tolist() == pytest.approx([share * 5 / 8, 0])
    assert TRIAL.mean(soft, df).tolist() == pytest.approx([5 / 16, 0])
    drawn = TRIAL.sample(20_000, 0, given=df.loc[0], columns=[resampled, soft])
    means = drawn[[resampled, soft]].mean().tolist()
    assert means == pytest.approx([share * 5 / 8, 5 / 16], abs=0.012)


def test_other_libraries_frames_and_a_state_called_na():
    cells = {"Z": ["NA", None, "low"], "Y": [0, 1, None]}
    frames = [pd.DataFrame(cells), pytest.importorskip("polars").DataFrame(cells)]
    for df in [*frames, pytest.importorskip("pyarrow").table(cells)]:
        assert TRIAL.prob("Z == 'NA'", df).tolist() == [1, 0, 0]


def test_labels_that_a_reader_made_numbers_or_booleans():
    model = xs.SCM(
        endogenous={"A": "uniform(['TRUE', 'FALSE'])", "B": "uniform(['1', '2+'])"}
    )
    df = pd.DataFrame({"A": [True, False], "B": [1.0, np.nan]})
    assert model.prob("A == 'TRUE' or B == '2+'", df).tolist() == [1, 0.5]


def test_irrational_states_are_found_by_their_floats():
    model = xs.SCM(endogenous={"A": "uniform([1, 2])", "B": "exp(A)"})
    df = model.sample(20, seed=0)
    assert model.mean("A", df[["B"]]).tolist() == df.A.tolist()


@pytest.mark.parametrize("options", [{}, {"exact": True}])
def test_impossible_rows(options):
    df = pd.DataFrame({"Z": ["low", "NA", "lwo"], "Y": 1}, [10, 20, 30])
    with pytest.raises(xs.ImpossibleEvidence, match=r"row 20 .*'NA', Y = 1.*all 2"):
        TRIAL.mean(EFFECT, df, **options)
    with pytest.raises(xs.ImpossibleEvidence, match=r"row 30 .* Z is never 'lwo'"):
        TRIAL.mean(EFFECT, df.drop(20), **options)
    found = TRIAL.mean(EFFECT, df, invalid="nan", **options)
    assert found.isna().tolist() == [False, True, True]
    assert math.isnan(TRIAL.mean(EFFECT, df.loc[20], invalid="nan", **options))


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (pd.DataFrame({"id": [1]}), {}, "'id' is no variable"),
        (pd.DataFrame({"a": [0.2]}), {}, "'a' is no variable"),
        (pd.DataFrame({"X": [1], "x": [0]}), {}, "both the variable X"),
        (pd.DataFrame({"X": [1]}), {"over": {"a": [0.1]}}, "not a frame"),
        (pd.DataFrame({"X": [1]}), {"invalid": "skip"}, "invalid"),
        ({"a": 0.2}, {}, "'a', which is no variable"),
        ({"W": None}, {}, "'W', which is no variable"),
        ({"X": [1]}, {}, "give a number"),
        ({"X": math.inf}, {}, "give a number"),
        ([1], {}, "a dict or a row"),
    ],
)
def test_refusals(given, options, message):
    with pytest.raises(xs.Error, match=message):
        TRIAL.mean(EFFECT, given, **options)


def test_a_coupling_is_tested_in_each_row():
    table = xs.Table(["X"], {(0,): {0: 0.7, 1: 0.3}, (1,): {0: 0.4, 1: 0.6}})
    model = xs.SCM(endogenous={"X": "bernoulli(0.5)", "Y": table})
    df = pd.DataFrame({"X": [1, 0, 0], "Y": [0, None, 0]})
    assert model.mean("Y(X=1)", df[:2]).tolist() == pytest.approx([0, 0.6])
    with pytest.raises(xs.NotIdentified, match=r"in row 2: .*coupled"):
        model.mean("Y(X=1)", df)
    assert model.mean("Y(X=1)", df, coupling="independent")[2] == pytest.approx(0.6)
    assert model.mean("Y(X=1)", df, coupling="monotone")[2] == pytest.approx(3 / 7)


def test_a_fault_counts_only_in_the_rows_that_meet_it():
    df = pd.DataFrame({"X": [1, None]})
    assert TRIAL.mean("1 / X", df[:1]).tolist() == [1]
    with pytest.raises(xs.QueryError, match=r"in row 1: .*zero"):
        TRIAL.mean("1 / X", df)


def test_evidence_far_below_the_floats():
    items = {f"A{k}": "bernoulli(1e-200 * (1 + H))" for k in range(4)}
    model = xs.SCM({"H": "bernoulli(0.5)"}, items)
    df = pd.DataFrame(dict.fromkeys(items, (1, 0)))
    assert model.prob("H == 1", df).tolist() == pytest.approx([16 / 17, 0.5])
    expected = math.log(8.5) - 800 * math.log(10)
    assert model.log_likelihood(df) == pytest.approx(expected, rel=1e-14)
    drawn = model.sample(20_000, seed=0, given=df.iloc[0], columns=["H"])
    assert drawn.H.mean() == pytest.approx(16 / 17, abs=0.007)


def test_small_differences_keep_their_digits():
    rare = "1 - bernoulli(1e-14 * (2 - X))"
    equations = {"X": "bernoulli(0.5)", "Y": rare, "W": "1e12 + 0.001*X"}
    model, df = xs.SCM(endogenous=equations), pd.DataFrame({"X": [0, 1]})
    for text, effect in (EFFECT, 1e-14), ("W(X=1) - W", [1e-3, 0]):
        assert model.mean(text, df).to_numpy() == pytest.approx(effect, 1e-12, 0)


@pytest.mark.parametrize("count", [3, 41, 2001])
@pytest.mark.parametrize(
    "equation",
    [
        "bernoulli(a*X)",
        xs.Table(["X"], {(0,): {0: 1}, (1,): {0: "1 - a", 1: "a"}}),
    ],
)
def test_a_sweep_past_the_edge_of_the_model(equation, count):
    model = xs.SCM(None, {"X": "bernoulli(0.5)", "Y": equation}, {"a": 0.5})
    a = np.linspace(0.5, 2.5, count)
    expected = pytest.approx(np.where(a <= 1, a / 2, np.nan), nan_ok=True)
    with pytest.raises(xs.ModelError):
        model.mean("Y", over={"a": a})
    options = {"over": {"a": a}, "invalid": "nan"}
    assert np.asarray(model.mean("Y", **options)) == expected
    assert np.asarray(model.distribution("Y", **options)[1]) == expected
    report = xs.explain(model, x="X", x0=0, x1=1, y="Y", **options)
    assert np.asarray(report["TV"]) / 2 == expected


def test_a_callable_in_a_sweep_is_not_undefined():
    equations = {"P": lambda a: 2 * a, "Y": "bernoulli(P * b)"}
    model = xs.SCM(None, equations, {"a": 0.25, "b": 1})
    found = model.mean("Y", over={"a": [0.1, 0.4], "b": [2, 1]}, invalid="nan")
    assert np.ravel(found) == pytest.approx([0.4, 0.2, np.nan, 0.8], nan_ok=True)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRIAL.save("m.toml")

    def run(text, *words):
        (tmp_path / "rows.csv").write_text(text)
        asked = ["query", "m.toml", "Y(X=1)", "--given-file", "rows.csv", *words]
        return CliRunner().invoke(main, asked)

    rows = "y;Z;X\n1;low;0\n1;NA;\nNA;NULL;1\n"
    assert "row 2 has probability 0" in run(rows).output
    lines = run(rows, "--invalid", "nan").output.splitlines()
    assert lines[:3] == ["Y,Z,X,E[Y(X=1)]", "1,low,0,1.0", "1,NA,,"]
    found = json.loads(run(rows, "--invalid", "nan", "--json", "--exact").output)
    assert found["exact"] == ["1/1", None, "217/400"]
    assert run("X\n0\n1\n", "--out", "out.csv").exit_code == 0
    assert pd.read_csv("out.csv").iloc[1].tolist() == pytest.approx([1, 217 / 400])
    assert "'id', which is no variable" in run("id,X,more\n7,1,2\n").output
    assert "two different files" in run(rows, "--out", "rows.csv").output
