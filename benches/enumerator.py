"""Enumeration, beside kernels compiled for one model, ProbLog and pyAgrum."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import exactscm as xs

from benches.harness import Bench, Side, Skip, agree, duration, isolated, once
from benches.peers import compiled, kernels, networks, workloads
from benches.peers.measures import Report
from benches.peers.workloads import Spec

LARGE = {
    "dense": (30, workloads.dense, kernels.dense),
    "threshold": (28, workloads.threshold, kernels.threshold),
}


def large(name: str, seed: int) -> tuple[str, Spec, Callable[[], Callable[[], Report]]]:
    """A large workload's label and equations, and a call that compiles its kernel."""
    n, workload, kernel = LARGE[name]
    spec = workload(n, seed)
    return f"{name}({n})", spec, partial(kernel, spec)


def explain(spec: Spec, **options: Any) -> Side:
    """Explain a new model. Building it is not timed."""
    return Side(lambda m: dict(xs.explain(m, **options)), lambda: xs.SCM(**spec))


def from_text(spec: Spec, **options: Any) -> Side:
    """Build a model and explain it, with both timed."""
    return Side(lambda: dict(xs.explain(xs.SCM(**spec), **options)))


def _rate(spec: Spec, seconds: float) -> str:
    rows = map(workloads.probabilities, spec["exogenous"].values())
    return f"{math.prod(map(len, rows)) / seconds:.2e} configurations/s"


def against_kernel(name: str, floor: float, aim: float, bench: Bench) -> None:
    label, spec, build = large(name, bench.seed)
    # numba's first compilation also loads numba: keep that out of its time.
    import numba

    numba.njit(lambda: 0)()
    compiling, kernel = once(build)
    ours, whole, theirs = bench.time(explain(spec), from_text(spec), kernel)
    agree(label, ours.answer, theirs.answer)
    agree(label, whole.answer, theirs.answer)
    bench.ratio(
        f"{label}, default options",
        ours.seconds,
        "numba, compiled",
        theirs.seconds,
        floor=floor,
        aim=aim,
        note=_rate(spec, ours.seconds),
        by_worst=True,
    )
    bench.ratio(
        f"{label}, from text to report",
        whole.seconds,
        "numba, compiling",
        compiling + theirs.seconds,
        floor=10,
        aim=30,
    )


def _both_on_avx2(seed: int, seconds: float) -> tuple[float, float]:
    label, spec, build = large("dense", seed)
    ours, theirs = Bench(seed, seconds).time(explain(spec, backend="avx2"), build())
    agree(label, ours.answer, theirs.answer)
    return ours.seconds, theirs.seconds


def avx2(bench: Bench) -> None:
    if "avx2" not in xs._core.backends():
        raise Skip("this processor has no AVX2")
    from llvmlite.binding import get_host_cpu_features

    # numba compiles for this processor as it is, less every part of AVX-512.
    features = ",".join(
        f"+{name}" if has and not re.match("avx512|avx10|evex", name) else f"-{name}"
        for name, has in get_host_cpu_features().items()
    )
    race = partial(_both_on_avx2, bench.seed, bench.seconds)
    ours, theirs = isolated({"NUMBA_CPU_FEATURES": features}, race)
    work, peer = "dense(30), both sides on AVX2", "numba, compiled"
    bench.ratio(work, ours, peer, theirs, floor=1.5, aim=3, by_worst=True)


def exact(bench: Bench) -> None:
    label, spec, _ = large("dense", bench.seed)
    fractions, floats = bench.time(explain(spec, exact=True), explain(spec))
    agree(label, fractions.answer, floats.answer)
    work, note = f"{label}, exact, over our floats", duration(fractions.seconds)
    bench.limit(work, fractions.seconds / floats.seconds, 5, "×", note, aim=2)


def mixed(bench: Bench) -> None:
    spec = workloads.dense(24, bench.seed, "mixed")
    peer = partial(compiled.dense, spec)
    work = 'dense(24, "mixed"), from text to report'
    bench.race(work, from_text(spec), "ProbLog", peer, floor=200, aim=1000)


def paper(bench: Bench) -> None:
    ours = from_text(workloads.paper(bench.seed))
    peer = partial(networks.paper, workloads.paper_tables(bench.seed))
    bench.race("paper, from text to report", ours, "pyAgrum", peer, floor=2, aim=5)


def threads(bench: Bench) -> None:
    label, spec, _ = large("dense", bench.seed)
    one, two = (explain(spec, method="enumerate", threads=n) for n in (1, 2))
    work = f"{label}, on two threads"
    bench.race(work, two, "one thread", one, floor=1.8, tolerance=0)


def backends(bench: Bench) -> None:
    names = xs._core.backends()
    for workload in bench.cases(LARGE):
        label, spec, _ = large(workload, bench.seed)
        sides = (explain(spec, method="enumerate", backend=name) for name in names)
        *others, last = bench.time(*sides)
        for name, ours in zip(names, others, strict=False):
            agree(f"{label}, {name}", ours.answer, last.answer)
            work, note = f"{label}, {name}", _rate(spec, ours.seconds)
            bench.ratio(work, ours.seconds, names[-1], last.seconds, note=note)


GROUPS = {
    "dense": partial(against_kernel, "dense", 2, 4),
    "avx2": avx2,
    "exact": exact,
    "threshold": partial(against_kernel, "threshold", 1, 3),
    "mixed": mixed,
    "paper": paper,
    "threads": threads,
    "backends": backends,
}

SEEDS = {"dense": 10, "avx2": 10}
