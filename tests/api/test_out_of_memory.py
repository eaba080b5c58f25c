"""Wherever Python runs out of memory, a public call refuses with `TooLarge`."""

import inspect
import json
import random
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import exactscm as xs
import pytest
from click.testing import CliRunner
from exactscm.cli import audit, main

PACKAGE = str(Path(xs.__file__).parent)
ROLES = {"x": "X", "x0": 0, "x1": 1, "y": "Y"}
GRID = {"p": [0.1, 0.2]}


@pytest.fixture(scope="module")
def c(tmp_path_factory):
    equations = {
        "X": "bernoulli(0.5)",
        "W": "bernoulli(p + 0.4*X)",
        "Y": "bernoulli(0.2 + 0.3*W + 0.2*X)",
        "D": "W",
    }
    model = xs.SCM(endogenous=equations, parameters={"p": 0.3}, roles=ROLES)
    rows, folder = model.sample(300, seed=0), tmp_path_factory.mktemp("files")
    model.save(folder / "m.toml")
    rows.to_csv(folder / "rows.csv", index=False)
    swept = model.mean("Y", over=GRID)
    return SimpleNamespace(
        m=model, df=rows, folder=folder, swept=swept, report=xs.explain(model)
    )


def command(*words):
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    if done.exit_code:
        assert done.exit_code == 2
        raise xs.TooLarge(done.stderr)


CALLS = {
    "callable": lambda c: c.m.replace(D=lambda X, W: X * W),
    "table": lambda c: xs.Table(["X"], {0: {0: 1}, 1: {1: 1}}),
    "load": lambda c: xs.load(c.folder / "m.toml"),
    "save": lambda c: c.m.save(c.folder / "copy.toml"),
    "distribution": lambda c: c.m.distribution("X", "Y"),
    "sample": lambda c: c.m.sample(5, seed=0),
    "sweep": lambda c: c.m.distribution("Y", over=GRID),
    "closed form": lambda c: c.m.mean("Y(X=1)", "X == 0", symbolic=True),
    "symbolic report": lambda c: xs.explain(c.m, symbolic=True),
    "frame": lambda c: c.swept.to_frame(),
    "json": lambda c: c.report.to_json(),
    "print": lambda c: str(c.report),
    "fit": lambda c: xs.fit(c.df, "X -> Y"),
    "estimate": lambda c: xs.estimate(c.df, **ROLES, w=["W"]),
    "bounds": lambda c: xs.bounds(c.df, "X -> Y; X <-> Y", "Y(X=1)").witnesses,
    "audit": lambda c: xs.audit(c.m, x="X")["counterfactual_fairness"],
    "efficiency": lambda c: xs.efficiency_bound(c.m, "E(Y(X=1))"),
    "graph": lambda c: xs.Graph("X -> Y").to_dot(),
    "learner": lambda c: xs.Residuals("X").fit_transform(c.df[["X", "W"]]),
    "command": lambda c: command(
        "estimate", c.folder / "rows.csv", "--x=X", "--x0=0", "--y=Y"
    ),
}


def failing_at(moment, call):
    """Runs `call`, with no memory left as the package's function of this number starts.

    Gives the number of those that started.
    """
    started = count()

    def trace(frame, *_):
        code = frame.f_code
        is_inner = frame.f_back.f_code.co_filename.startswith(PACKAGE)
        # Python ignores an exception in a generator that it is closing.
        is_plain = not code.co_flags & inspect.CO_GENERATOR
        is_guard = code.co_name in ("guarded", "within_memory")
        is_own = code.co_filename.startswith(PACKAGE) and not is_guard
        if is_own and is_inner and is_plain and next(started) == moment:
            raise MemoryError

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(earlier)
    return next(started)


@pytest.mark.parametrize("name", CALLS)
def test_at_any_moment_of_a_call(c, name):
    def call():
        return CALLS[name](c)

    call()  # It loads its modules.
    moments = failing_at(None, call)
    for moment in random.Random(0).choices(range(moments // 4, moments), k=4):
        with pytest.raises(xs.TooLarge, match="out of memory"):
            failing_at(moment, call)


def test_every_public_function_is_guarded():
    functions = filter(inspect.isfunction, (getattr(xs, name) for name in xs.__all__))
    bare = [f.__name__ for f in functions if not hasattr(f, "__wrapped__")]
    assert bare == ["explain"], "it takes microseconds, and its sweep is guarded"


def test_another_refusal_is_kept_while_the_user_handles_a_memory_error():
    try:
        raise MemoryError
    except MemoryError:
        with pytest.raises(xs.ModelError):
            xs.Table(["X"], {})


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_an_audits_table_is_the_same_in_blocks(c, flags, monkeypatch):
    def printed():
        words = ["audit", str(c.folder / "m.toml"), "--table", "delta", *flags]
        return CliRunner().invoke(main, words).stdout

    whole = printed()
    monkeypatch.setattr(audit, "CELLS", 20)
    assert printed() == whole
    frame = xs.audit(c.m).table("delta")
    rows = json.loads(whole)["data"] if flags else whole.splitlines()[1:]
    assert len(rows) == len(frame) == 8
