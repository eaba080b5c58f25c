"""Every call that takes data reads it by the same rules."""

from contextlib import nullcontext
from fractions import Fraction
from unicodedata import normalize

import exactscm as xs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exactscm.tabular.records import read_records

GRAPH = "g -> y"
QUERY = "y(g='b') == 'sí'"


def people(seed=0, n=200):
    rng = np.random.default_rng(seed)
    g = rng.choice(["a", "b"], n)
    y = np.where(rng.random(n) < np.where(g == "a", 0.3, 0.6), "sí", "no")
    return pd.DataFrame({"g": g, "y": y})


def _estimate(df, **options):
    found = xs.estimate(df, x="g", x0="a", y="y == 'sí'", **options)
    return found["TV"]


def _fit(df, **options):
    m = xs.fit(df, GRAPH, **options)
    return m.prob(QUERY) - m.prob("y(g='a') == 'sí'")


def _bounds(df, **options):
    return xs.bounds(df, GRAPH, f"({QUERY}) - (y(g='a') == 'sí')", **options).lower


CALLS = [_estimate, _fit, _bounds]


def gap(df):
    rates = (df.y == "sí").groupby(df.g).mean()
    return pytest.approx(rates["b"] - rates["a"])


def some(df, change, seed=0):
    chosen = np.random.default_rng(seed).random(len(df)) < 0.3
    return df.assign(y=df.y.mask(chosen, df.y.map(change)))


FORMS = {
    "polars": pl.from_pandas,
    "lazy": lambda df: pl.from_pandas(df).lazy(),
    "polars category": lambda df: pl.from_pandas(df).cast(pl.Categorical),
    "Arrow": pa.Table.from_pandas,
    "Arrow batch": pa.RecordBatch.from_pandas,
    "Arrow strings": lambda df: df.astype(pd.ArrowDtype(pa.string())),
    "Arrow dictionary": lambda df: df.astype(
        pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))
    ),
    "capitals": lambda df: df.rename(columns={"g": "G", "y": " Y"}),
    "padding": lambda df: some(df, " {} ".format),
    "padded category": lambda df: some(df, " {} ".format).astype("category"),
    "decomposed": lambda df: some(df, lambda text: normalize("NFD", text)),
    "decomposed category": lambda df: some(df, lambda t: normalize("NFD", t)).astype(
        "category"
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_form_of_a_frame_gives_one_answer(call):
    for seed, (name, form) in enumerate(FORMS.items()):
        df = people(seed)
        assert call(form(df)) == gap(df), name


@pytest.mark.parametrize("call", CALLS)
def test_a_second_spelling_is_refused(call):
    forms = ["{}.", "{}\u200b", "<b>{}</b>", "\x1b[31m{}\x1b[0m", "**{}**"]
    changes = [str.upper, "\n".join, *(form.format for form in forms)]
    for seed, change in enumerate(changes):
        df = some(people(seed), change, seed)
        for form in df, df.astype("category"):
            with pytest.raises(xs.DataError, match="has both"):
                call(form)


def test_an_order_tells_spellings_apart_but_not_in_an_outcome():
    genes = pd.CategoricalDtype(["aa", "Aa", "AA"], ordered=True)
    assert _read(["AA", "Aa"], genes).columns["c"].values() == ["Aa", "AA"]
    with pytest.raises(xs.DataError, match="has both"):
        _read(["AA", "Aa"], genes, outcome="c")
    assert _read(["AA"], genes, outcome="c").columns["c"].values() == ["AA"]


@pytest.mark.parametrize("call", CALLS)
def test_a_dot_or_a_blank_is_a_missing_value(call):
    for marker in (".", " ", None):
        df = some(people(), lambda _, marker=marker: marker)
        with pytest.raises(xs.DataError, match="missing"):
            call(df)
        assert call(df, missing="drop") == gap(df[df.y.isin(["sí", "no"])])


def test_a_name_that_two_columns_could_bear_is_refused():
    df = people().rename(columns={"y": "Out"}).assign(OUT=1)
    assert xs.fit(df, "Out").states("Out") == ["no", "sí"]
    with pytest.raises(xs.DataError, match="several columns"):
        xs.fit(df, "out")
    with pytest.raises(xs.DataError, match="one role"):
        xs.fit(df, "g -> G")


def _read(cells, dtype=object, **options):
    df = pd.DataFrame({"c": pd.Series(cells, dtype=dtype)})
    return read_records(df, {"z": ["c"]}, missing="drop", **options)


def test_markers_are_missing_except_among_a_categorys_words():
    assert _read([1, 0, "NA", ".a"]).columns["c"].levels.tolist() == [0, 1]
    assert _read(["EU", "NA"]).columns["c"].values() == ["EU"]
    assert _read(["EU", "NA"], "category").columns["c"].values() == ["EU", "NA"]
    assert _read(["1", "NA"], "category").columns["c"].values() == ["1"]
    assert _read(["no", "NA"], "category", outcome="c").columns["c"].values() == ["no"]
    found = _read(["yes", "no", "N/A"], outcome="c")
    assert dict(found.notes()) == {
        "Columns": "c: 2 labels ('no', 'yes').",
        "Missing": "1 in c, left out; 1 rows left out in all. "
        "Text that counts as missing: 'N/A'.",
    }


@pytest.mark.parametrize(
    ("cells", "outcome"),
    [(["0", "1", "?"], None), ([0, 1, "unknown"], "c"), (["yes", "no", "-"], "c")],
)
def test_a_placeholder_is_refused(cells, outcome):
    with pytest.raises(xs.DataError, match="--na"):
        _read(cells, outcome=outcome)
    is_refused = "-" in cells  # A sign in an outcome, even if it is declared.
    with pytest.raises(xs.DataError, match="rename") if is_refused else nullcontext():
        assert len(_read(cells, "category", outcome=outcome).columns["c"].levels) == 3


def test_labels_that_only_look_like_slips_stand():
    for cells in (["A", "A+", "A-"], ["+", "-"], ["0", "1", "2+"], ["-1", "1"]):
        assert len(_read(cells, outcome="c").columns["c"].levels) == len(cells)


def test_spared_cells_stay_and_rows_keep_their_places():
    df = pd.DataFrame({"x": [0, None, 1, 1], "y": [None, None, 1, 1]})
    roles, spared = {"x": ["x"], "y": ["y"]}, {"y": "bounded"}
    found = read_records(df, roles, missing="drop", spared=spared, merge=False)
    assert found.rows.tolist() == [0, 2, 3]
    assert found.columns["y"].codes.tolist() == [-1, 0, 0]
    assert found.dropped == 1


def test_a_prior_counts_the_categories_that_no_row_holds():
    labels = list("aaaabb")
    for df in (
        pd.DataFrame({"A": pd.Categorical(labels, list("abc"))}),
        pl.DataFrame({"A": pl.Series(labels, dtype=pl.Enum(list("abc")))}),
    ):
        assert xs.fit(df, "A", prior=1).prob("A == 'c'", exact=True) == Fraction(1, 9)
        assert xs.fit(df, "A").prob("A == 'c'") == 0
    df = pd.DataFrame({"A": pd.Categorical(labels, list("abc")), "B": [0, 1] * 3})
    assert xs.fit(df, "A -> B").states("A") == ["a", "b"]


def test_fractions_as_weights_give_the_model_back():
    equations = {"X": "bernoulli(1/3)", "Y": "bernoulli(1/7 + X/11)"}
    m = xs.SCM(endogenous=equations)
    df = m.distribution("X", "Y", exact=True).reset_index()
    fitted = xs.fit(df, "X -> Y", "probability")
    assert fitted.prob("Y(X=1) == 1", exact=True) == Fraction(18, 77)
    found = xs.bounds(df, "X -> Y", "Y(X=1)", weights="probability")
    assert found.lower == pytest.approx(18 / 77)


def test_every_report_says_how_it_read_the_data():
    df = some(people(), lambda _: ".").rename(columns={"g": "G"})
    gaps = (df.y == ".").sum()
    for report in (
        xs.estimate(df, x="g", x0="a", y="y == 'sí'", missing="drop"),
        xs.bounds(df, GRAPH, QUERY, missing="drop"),
    ):
        text = " ".join(str(report).split())
        assert "g (the column 'G'): 2 labels ('a', 'b')" in text
        assert f"Missing: {gaps} in y" in text
