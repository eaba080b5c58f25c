"""What an estimate shows, and the command that prints it."""

import gzip
import json
import re
import subprocess
import sys

import exactscm as xs
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from click.testing import CliRunner
from exactscm.cli import main

ROLES = [
    "--x",
    "sex",
    "--x0",
    "M",
    "--y",
    "hired == 'yes'",
    "--z",
    "age,city",
    "--w",
    "hours",
]


def run(path, *arguments):
    return CliRunner().invoke(main, ["estimate", str(path), *ROLES, *arguments])


def test_keys_and_parts_have_intervals(people, hiring):
    found = xs.estimate(people, **hiring)
    assert isinstance(found, xs.Report)
    assert found.to_frame().shape == (18, 4)
    low, high = found.interval("DE(x1,x0|x1)")
    assert found.interval("direct") == (-high, -low)
    assert found.interval("direct", "x0") == found.interval("DE(x0,x1|x0)")
    assert found.interval("TV", level=0.5)[1] == pytest.approx(
        found["TV"] + 0.6745 * found.se("TV"), 1e-3
    )
    assert sum(found.parts("x0").values()) == pytest.approx(found["TV"])
    with pytest.raises(xs.QueryError, match="no key"):
        found.se("tv")
    with pytest.raises(xs.QueryError, match="level"):
        found.interval("TV", level=95)


def test_the_report_states_its_assumptions_and_passes_no_judgement(people, hiring):
    found = xs.estimate(people.replace({"F": "<script>$x$"}), **hiring)
    page = found.to_html()
    for text in str(found), page:
        assert "Assumes" in text
        assert not re.search(r"fair(ly)?\b", text, re.IGNORECASE)
    assert "<script" not in page
    figure = found.plot("bars")
    whiskers = [tuple(line.get_xdata()) for line in figure.axes[0].lines]
    assert found.interval("TE") in whiskers
    plt.close(figure)


@pytest.mark.parametrize("method", ["dr", "linear"])
def test_verify_claims_no_more_than_the_identities(people, hiring, method):
    whole = xs.estimate(people, **hiring, method=method).verify()
    partly = xs.estimate(people.assign(hours=people.sex), **hiring, method=method)
    assert whole.ok is None
    assert whole.residual < 1e-14
    assert partly.verify().ok is None
    assert 0 < len(partly.verify()) < len(whole)
    assert "add up" in repr(whole)
    with pytest.raises(xs.DataError, match="'age'"):
        xs.estimate(people.assign(age=people.sex), **hiring).verify()


def test_estimates_need_no_scikit_learn():
    code = """if True:
        import sys
        sys.modules["sklearn"] = None
        import exactscm as xs
        m = xs.SCM({}, {"Z": "uniform(range(20))", "X": "bernoulli(0.5)", "Y": "Z + X"})
        e = xs.estimate(m.sample(500, 0), x="X", x0=0, y="Y", z="Z", method="dr")
        assert abs(e["TE"] - 1) < 1e-3 and e.interval("TE")
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def _titled_workbook(df, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Notes"]]).to_excel(book, sheet_name="About")
        df.to_excel(book, sheet_name="People", startrow=2, startcol=1, index=False)


def _from_a_spreadsheet(df, path):
    text = df.rename(columns=" {} ".format).to_csv(
        index=False, sep=";", lineterminator="\r\n"
    )
    text = f"Applicants, 2024\r\n\r\n{text.replace('Rome', 'Rome ')};;;;\r\n"
    path.write_bytes(text.encode("utf-8-sig"))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda df, path: df.to_csv(path)),
        (
            "a.TSV.GZ",
            lambda df, p: p.write_bytes(gzip.compress(df.to_csv(sep="\t").encode())),
        ),
        ("a.parquet", lambda df, path: df.set_index("sex").to_parquet(path)),
        ("a.xlsx", _titled_workbook),
        ("b.csv", _from_a_spreadsheet),
    ],
)
def test_files(people, hiring, tmp_path, name, write):
    df = people[:300].round(3)
    write(df, tmp_path / name)
    result = run(tmp_path / name, "--json")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["measures"] == pytest.approx(
        dict(xs.estimate(df, **hiring))
    )


def test_decimal_commas_and_other_encodings_are_named_not_guessed(
    people, hiring, tmp_path
):
    path, df = tmp_path / "a.csv", people.replace({"Oslo": "Tromsø"})
    df.to_csv(path, sep=";", decimal=",", encoding="cp1252")
    assert "--encoding" in run(path).stderr
    assert "--decimal" in run(path, "--encoding", "cp1252").stderr
    result = run(path, "--encoding", "cp1252", "--decimal", ",", "--json")
    assert json.loads(result.stdout)["measures"] == pytest.approx(
        dict(xs.estimate(df, **hiring))
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", None, "No such file"),
        ("a.csv", "", "is empty"),
        (
            "a.csv",
            "Sax,age,city,hours,hired\n",
            "no column 'sex'; its columns are 'Sax'",
        ),
        ("a.csv", "sex,age,city,hours,hired,age\n", "several columns named 'age'"),
        ("a.csv", "sex,age,city,hours,hired\n", "no rows"),
        ("a.csv", "sex,age,city,hours,hired\nM,1,a,1,no,9\n", "cannot read"),
        (
            "a.csv",
            "sex,age,city,hours,hired\nM,1,a,1,no\nF,1,a,1,NO\n",
            "'NO' and 'no'",
        ),
        ("a.csv", "sex,age,city,hours,hired\nM,1,a,1,no\nm,1,a,1,yes\n", "'M' and 'm'"),
        ("a.csv", "sex,age,city,hours,hired\nM,,a,1,no\n", "1 in 'age'"),
        ("a.csv.gz", "plain", "cannot read"),
        ("a.parquet", "plain", "cannot read"),
        ("a.xlsx", "plain", "cannot read"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_text(content)
    result = run(tmp_path / name)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("groups", [[0, 1], [False, True], ["01", "x"], [0.5, 2]])
def test_a_group_is_typed_as_the_file_has_it(tmp_path, groups):
    df = pd.DataFrame({"x": groups * 2, "y": [0, 0, 1, 1], "n": [30, 10, 10, 30]})
    df.to_csv(tmp_path / "a.csv")
    roles = ["--x", "x", "--x0", str(groups[0]), "--y", "y", "--weights", "n", "--json"]
    result = CliRunner().invoke(main, ["estimate", str(tmp_path / "a.csv"), *roles])
    assert json.loads(result.stdout)["measures"]["TV"] == pytest.approx(0.5)


def test_numbers_are_labels_only_on_request(people, hiring, tmp_path):
    df = people.assign(city=people.index % 40)
    df.to_csv(tmp_path / "a.csv")
    result = run(tmp_path / "a.csv", "--labels", "city", "--json")
    expected = xs.estimate(df.astype({"city": "category"}), **hiring)
    assert json.loads(result.stdout)["measures"] == pytest.approx(
        dict(expected), abs=1e-6
    )
    for odd in "#DIV/0!", "about 3", "(3)", "\N{MINUS SIGN}3":
        df.assign(city=[odd, *df.city[1:]]).to_csv(tmp_path / "a.csv")
        assert f"as text, such as {odd!r}" in run(tmp_path / "a.csv").stderr
