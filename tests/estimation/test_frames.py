"""DataFrames as people have them give the clean frame's result, or say why not."""

import exactscm as xs
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

ROLES = {"x": "x", "x0": 0, "y": "y == 1", "z": "z", "w": "w"}


@pytest.fixture(scope="module")
def clean():
    random, n = np.random.default_rng(0), 600
    z = random.integers(30, size=n)
    x = 1 * (random.random(n) < 0.3 + z / 80)
    w = random.binomial(3, 0.3 + 0.2 * x)
    y = 1 * (random.random(n) < 0.1 + z / 80 + 0.1 * w)
    return pd.DataFrame({"x": x, "z": z, "w": w, "y": y})


def _dates(days):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")


SAME = {
    "nullable": lambda z: z.astype("Int64"),
    "objects": lambda z: z.astype(object),
    "big-endian": lambda z: z.astype(">f8"),
    "past 2^53": lambda z: z + 2**60,
    "timestamps": _dates,
    "time zone": lambda z: _dates(z).dt.tz_localize("UTC"),
    "dates": lambda z: _dates(z).dt.date,
    "Arrow dates": lambda z: _dates(z).dt.date.astype("date32[pyarrow]"),
    "periods": lambda z: _dates(z).dt.to_period("D"),
    "ISO text": lambda z: _dates(z).astype(str),
    "durations": lambda z: pd.to_timedelta(z, "D"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_quantity_in_any_form(clean, form):
    found = xs.estimate(clean.assign(z=SAME[form](clean.z)), **ROLES)
    assert dict(found) == pytest.approx(dict(xs.estimate(clean, **ROLES)), abs=1e-5)


def _some(column, other):
    return column.astype(object).where(column.index % 5 > 0, other)


def _sexes(df, other):
    sex = df.x.map({0: "Male", 1: "Female"})
    return df.assign(x=_some(sex, other(sex))), {"x0": "Male"}


def _grades(df):
    grades = pd.Categorical.from_codes(df.y + df.w % 2, ["low", "mid", "high"], True)
    return df.assign(y=grades)


REFUSED = [
    (lambda df: (df.assign(x=_some(df.x, df.x.astype(str))), {}), "both 0 and '0'"),
    (lambda df: (df.assign(y=_some(df.y, df.y.astype(str))), {}), "both 0 and '0'"),
    (lambda df: _sexes(df, lambda sex: sex.str.lower()), "both 'Female' and 'female'"),
    (lambda df: _sexes(df, lambda sex: ""), "missing: 120 in 'x'"),
    (
        lambda df: (
            df.assign(
                z=pd.arrays.ArrowExtensionArray(pa.array(np.r_[np.nan, df.z[1:]]))
            ),
            {},
        ),
        "missing: 1 in 'z'",
    ),
    (
        lambda df: (
            df.assign(z=pd.arrays.ArrowExtensionArray(pa.array([[1]] * len(df)))),
            {},
        ),
        "neither numbers nor labels",
    ),
    (
        lambda df: (df.assign(z=_dates(df.z).dt.strftime("%d/%m/%Y")), {}),
        "dates as text",
    ),
    (lambda df: (df.assign(y=_dates(df.z)), {"y": "y > '2020-01-05'"}), "holds times"),
    (lambda df: (df.assign(z=_dates(df.z).dt.strftime("%b %d, %Y")), {}), "dates as"),
    (lambda df: (df.assign(z=_dates(df.z).dt.strftime("%d %B %Y")), {}), "dates as"),
    (lambda df: (df.set_index("x"), {}), "reset_index"),
]


@pytest.mark.parametrize(("change", "message"), REFUSED)
def test_what_would_be_misread_is_refused(clean, change, message):
    df, roles = change(clean)
    with pytest.raises(xs.DataError, match=message):
        xs.estimate(df, **ROLES | roles)


@pytest.mark.parametrize("y", ["y in ['mid', 'high']", "y >= 'mid'"])
def test_an_ordered_outcome_keeps_its_order(clean, y):
    df = _grades(clean)
    rates = (df.y >= "mid").groupby(df.x).mean()
    found = xs.estimate(df, x="x", x0=0, y=y)
    assert found["TV"] == pytest.approx(rates[1] - rates[0])


def test_a_group_may_be_an_interval_and_counts_may_be_objects(clean):
    df = clean.assign(x=pd.cut(clean.x, 2), n=pd.Series([1] * len(clean), dtype=object))
    found = xs.estimate(
        df, **ROLES | {"x0": df.x.cat.categories[0]}, weights="n", weighting="counts"
    )
    assert dict(found) == dict(xs.estimate(clean, **ROLES))


def test_samples_take_names_in_backticks():
    model = xs.SCM(endogenous={"a b": "bernoulli(0.5)", "c d": "`a b`"})
    assert model.sample(9, 0, do={"`a b`": 1})["c d"].eq(1).all()
    assert "held" in model.sample(9, 0, randomize="`a b`", hold="`c d`")
    with pytest.raises(xs.QueryError, match="twice"):
        model.sample(9, 0, do={"`a b`": 1, "a b": 0})
