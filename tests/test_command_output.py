"""No command replaces its input, or passes a cut output off as whole."""

import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from exactscm.cli import main, sweep
from exactscm.render import export

LOGISTIC = Path(__file__).resolve().parents[1] / "examples" / "logistic.toml"
ROWS = "X,Y,g0\n" + "0,0,1\n0,1,2\n1,0,3\n1,1,4\n" * 20

posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs links and limits")


def run(*words):
    return CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)


BOUNDS = ["Y(X=1)", "--graph", "X -> Y; X <-> Y"]
COMMANDS = [
    ("m.toml", ["explain", "m.toml", "--html"]),
    ("d.csv", ["estimate", "d.csv", "--x", "X", "--x0", "0", "--y", "Y", "--html"]),
    ("d.csv", ["sweep", "m.toml", "--points", "d.csv", "--over", "g0", "--out"]),
    ("m.toml", ["bounds", "m.toml", "Y", "--witnesses", "low.toml"]),
    (
        "e.csv",
        [
            "bounds",
            "d.csv",
            *BOUNDS,
            "--experiment",
            "X=1",
            "e.csv",
            "--witnesses",
            "a.toml",
        ],
    ),
]


@posix
@pytest.mark.parametrize(("name", "words"), COMMANDS)
def test_no_spelling_of_an_input_is_written_to(tmp_path, monkeypatch, name, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(LOGISTIC, "m.toml")
    for table in ("d.csv", "e.csv"):
        Path(table).write_text(ROWS)
    before = Path(name).read_bytes()
    os.symlink(name, f"soft-{name}")
    os.link(name, f"hard-{name}")
    os.symlink(".", "here")
    starts = "", "./", "~/", "here/", "absent/../", "soft-", "hard-", f"{tmp_path}/"
    for start in starts:
        result = run(*words, start + name)
        assert result.exit_code == 2
        assert f"is also the input {name}" in result.stderr
    assert Path(name).read_bytes() == before


def test_two_outputs_are_two_files(tmp_path):
    path = tmp_path / "a.svg"
    result = run("explain", LOGISTIC, "--plot", path, "--html", f"{tmp_path}/./a.svg")
    assert "is also the output" in result.stderr
    assert not path.exists()


def spawn(flags, words, **streams):
    command = [sys.executable, "-B", *flags, "-m", "exactscm", *map(str, words)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **streams)


@posix
@pytest.mark.parametrize("flags", [[], ["-u"]])
@pytest.mark.parametrize("words", [["explain", LOGISTIC, "--json"], ["--version"]])
def test_a_full_disk_is_a_refusal(tmp_path, flags, words):
    import resource

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    with open(tmp_path / "out", "w") as out:
        done = spawn(flags, words, stdout=out, preexec_fn=fill)
    assert done.returncode == 2
    assert done.stderr == "Error: the output is not whole: File too large\n"


@posix
def test_a_closed_pipe_ends_it_quietly_and_a_closed_stream_is_refused():
    reader, writer = os.pipe()
    os.close(reader)
    done = spawn([], ["query", LOGISTIC, "Y"], stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
    done = spawn([], ["query", LOGISTIC, "Y"], preexec_fn=lambda: os.close(1))
    assert done.returncode == 2
    assert "standard output is closed" in done.stderr


@pytest.mark.parametrize("seed", range(20))
def test_json_in_pieces_reads_back(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(export, "PIECE", int(rng.integers(1, 12)))
    array = rng.choice([0.1, -3.0, np.nan], rng.integers(0, 5, rng.integers(1, 4)))
    content = {"a\n": {"b": array, 3: {}}, "c": [Fraction(1, 4), "x\ny"]}
    listed = np.where(np.isnan(array), None, array).tolist()
    expected = {"a\n": {"b": listed, "3": {}}, "c": [0.25, "x\ny"]}
    assert json.loads(export.dumps(content)) == expected


def test_a_large_array_is_never_text_all_at_once(monkeypatch):
    monkeypatch.setattr(export, "PIECE", 100)
    content = {"measures": {"TV": np.linspace(0, 1, 30_000).reshape(2, -1)}}
    tracemalloc.start()
    size = sum(map(len, export.json_pieces(content)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 10


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_written_in_blocks_is_whole(tmp_path, monkeypatch, suffix):
    def written(name):
        path = tmp_path / f"{name}.{suffix}"
        run("sweep", LOGISTIC, "--over", "g0=0:1:5", "--over", "gx=0:1:3", "-o", path)
        return getattr(pd, f"read_{suffix}")(path)

    whole = written("whole")
    monkeypatch.setattr(sweep, "ROWS", 4)
    assert len(whole) == 15
    pd.testing.assert_frame_equal(written("blocks"), whole)
