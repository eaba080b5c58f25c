"""`verify` with its defaults. It must reach a verdict on every workload."""

from collections.abc import Callable
from functools import partial
from typing import Any

import exactscm as xs

from benches import growth, networks
from benches.harness import Bench, Disagreement, Side
from benches.peers import workloads

SECONDS = 30
"""What `verify` allows a route by default."""


def _verify(bench: Bench, label: str, explain: Callable[[], Any]) -> None:
    (ours,) = bench.time(Side(lambda report: report.verify(), explain), share=0.2)
    if not ours.answer.ok:
        raise Disagreement(f"{label}: {ours.answer}")
    bench.limit(f"verify, {label}", ours.seconds, SECONDS)


def on_equations(bench: Bench) -> None:
    specs = {
        "paper": workloads.paper,
        "mixed": partial(workloads.dense, 24, gates="mixed"),
        "dense": partial(workloads.dense, 30),
        "threshold": partial(workloads.threshold, 28),
        "ladder": lambda _: growth.ladder(10_000),
    }
    for name in bench.cases(specs):
        _verify(bench, name, partial(xs.explain, xs.SCM(**specs[name](bench.seed))))


def on_networks(bench: Bench) -> None:
    for _, path, _, case in networks.choices(bench):
        explain = partial(xs.explain, xs.load(path), **networks.roles(case))
        _verify(bench, path.name.partition(".")[0], explain)


GROUPS = {"equations": on_equations, "networks": on_networks}
