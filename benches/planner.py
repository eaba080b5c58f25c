"""Default options, beside the better of our own engines."""

from collections.abc import Callable
from functools import partial

import exactscm as xs

from benches import enumerator, networks
from benches.harness import Bench, Side, agree, duration, once
from benches.peers import workloads

_PATIENCE = 1.0  # seconds; an engine that is this far behind is not the better one


class _Behind(Exception):
    """Stops a run from its progress callback."""


def _finishes(side: Callable[..., Side], method: str, seconds: float) -> bool:
    """Whether an engine takes the job, and is done in about the time given."""
    ticks = iter(range(int(10 * seconds)))

    def progress(_: float) -> None:
        if next(ticks, None) is None:
            raise _Behind

    try:
        once(side(method=method, progress=progress))
    except (xs.TooLarge, _Behind):
        return False
    return True


def against_engines(
    bench: Bench, label: str, side: Callable[..., Side], share: float = 1.0
) -> None:
    """`side(**options)` is the work."""
    allowed = _PATIENCE + 2 * once(side()).seconds
    methods = [m for m in ("enumerate", "eliminate") if _finishes(side, m, allowed)]
    auto, *forced = bench.time(side(), *(side(method=m) for m in methods), share=share)
    for timing in forced:
        agree(label, auto.answer, timing.answer)
    times = sorted(zip((timing.seconds for timing in forced), methods, strict=True))
    (seconds, better), *worse = times
    note = "".join(f"({method}: {duration(s)})" for s, method in worse)
    bench.ratio(label, auto.seconds, better, seconds, floor=1 / 1.3, note=note)


def on_equations(bench: Bench) -> None:
    specs = {
        "dense": partial(workloads.dense, 30),
        "threshold": partial(workloads.threshold, 28),
        "mixed": partial(workloads.dense, 24, gates="mixed"),
        "paper": workloads.paper,
    }
    for name in bench.cases(specs):
        side = partial(enumerator.explain, specs[name](bench.seed))
        against_engines(bench, f"auto, {name}", side)


def on_networks(bench: Bench) -> None:
    for label, path, _, case in networks.choices(bench):
        side = partial(networks.explain, path, case)
        against_engines(bench, f"auto, {label}", side, share=0.2)


GROUPS = {
    "equations": on_equations,
    "networks": on_networks,
}
