"""Counterfactuals on wide, mostly deterministic models, beside exact model counters.

Our time is that of `prob` on a new model, lowering and planning included. A peer's
is that of solving its own simplified twin network, whose encoding is not timed. Each
peer runs in a child process, for at most ten times `--seconds`.
"""

import contextlib
import gzip
import math
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import count
from multiprocessing.connection import Connection
from typing import NamedTuple

import exactscm as xs

from benches.harness import Bench, Side, Timing, agree, duration, once, shared
from benches.peers import counting, structured
from benches.peers.structured import Case, Coupling

_LIMIT = 10  # a peer's time, in units of --seconds
_ENCODING = 20.0  # seconds that a peer may take to start and to encode a case
_STARTING = 0.3  # seconds by which imports may slow a peer's first run
_RESIDENT = 4 << 30  # bytes that a peer may hold
_TICK = 0.05  # seconds between two looks at a running peer


class Peer(NamedTuple):
    solver: Callable[[Case], counting.Run]
    module: str
    tolerance: float = 1e-8


PEERS = {
    "frontier": Peer(counting.by_frontier, "numpy"),
    "cotengra": Peer(counting.by_cotengra, "cotengrust"),
    "ganak": Peer(counting.by_ganak, "pyganak"),
    "d4": Peer(counting.by_d4, "py_d4", 1e-4),
    "tididi": Peer(counting.by_tididi, "tididi_cnf"),
    "cudd": Peer(counting.by_cudd, "dd"),
}

# Each family, with its sizes and the peer that tends to reach furthest.
FAMILIES = {
    "contagion": (structured.contagion, range(8, 20), "frontier"),
    "cascade": (structured.cascade, range(30, 130, 10), "cotengra"),
    "grid": (structured.grid, range(16, 100, 8), "frontier"),
    "diagnosis": (structured.diagnosis, range(8, 30, 2), "cotengra"),
    "multiplier": (structured.multiplier, range(12, 40, 2), "cotengra"),
    "pedigree": (structured.pedigree, range(4, 40, 2), "cotengra"),
    "inventory": (structured.inventory, range(100, 1300, 150), "frontier"),
    "sparse": (structured.sparse, range(60, 400, 20), "cotengra"),
}

Best = tuple[str, Timing]


def _solve(name: str, case: Case, pipe: Connection) -> None:
    """In a child: say when the case is encoded, and then send the timing."""
    with open(os.devnull, "w") as nowhere:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere.fileno(), stream.fileno())
    __import__(PEERS[name].module)
    run = PEERS[name].solver(case)
    pipe.send(None)
    first = once(run)
    pipe.send(first)
    # A quick peer gets a second run, with its imports done and its caches warm.
    pipe.send(min(first, once(run)) if first.seconds < 1 else first)


def _resident(process: int) -> int:
    with contextlib.suppress(OSError), open(f"/proc/{process}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def attempt(name: str, case: Case, seconds: float) -> Timing | None:
    """A peer's timing, unless it fails or passes its limits."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_solve, args=(name, case, theirs))
    child.start()
    theirs.close()
    timing = None
    with contextlib.suppress(EOFError):
        for allowed in (_ENCODING, seconds, seconds):
            ticks = range(math.ceil(allowed / _TICK))
            if not any(
                ours.poll(_TICK) for _ in ticks if _resident(child.pid or 0) < _RESIDENT
            ):
                break
            timing = ours.recv()
    child.kill()
    child.join()
    return timing


def installed(first: str = "frontier") -> list[str]:
    """The peers that can run here, with `first` first."""
    names = [name for name, peer in PEERS.items() if find_spec(peer.module)]
    return sorted(names, key=lambda name: name != first)


def finishers(bench: Bench, case: Case, names: Iterable[str]) -> Iterator[Best]:
    """Each peer that finishes, within the limit and the time of the one before."""
    seconds = _LIMIT * bench.seconds
    for name in names:
        if timing := attempt(name, case, seconds):
            seconds = min(seconds, timing.seconds + _STARTING)
            yield name, timing


def race(
    bench: Bench, work: str, case: Case, found: Sequence[Best], note: str = ""
) -> list[float]:
    """Print a row for a case, and give its ratio if both sides answered."""
    question = structured.query(case)
    side = Side(lambda m: m.prob(**question), partial(xs.SCM, **structured.spec(case)))
    try:
        if not found:
            print(f"{work}: {duration(once(side).seconds)}, and no peer answers {note}")
            return []
        (ours,) = bench.time(side, share=0.1)
    except xs.TooLarge as refusal:
        print(f"{work}: REFUSED {note}: {refusal}")
        bench.missed.extend([work] if found else [])
        return []
    for name, timing in found:
        tolerance = PEERS[name].tolerance * abs(timing.answer)
        agree(f"{work}, {name}", ours.answer, timing.answer, tolerance)
    name, timing = min(found, key=lambda best: best[1].seconds)
    return [bench.ratio(work, ours.seconds, name, timing.seconds, floor=1, note=note)]


def seeded(generate: Callable[[int], Case], seed: int) -> Case:
    """The case of the first seed, from `seed` on, in which a cause moves an effect."""
    for offset in count():
        with contextlib.suppress(ValueError):
            return generate(seed + offset)
    raise AssertionError


def families(bench: Bench) -> list[float]:
    """Each family at the last size before one that no peer does in time."""
    ratios = []
    for family in bench.cases(FAMILIES):
        generate, sizes, first = FAMILIES[family]
        reached = None
        for size in sizes:
            case = seeded(partial(generate, size), bench.seed)
            rest = finishers(bench, case, installed(first))
            if not (best := next(rest, None)):
                break
            first, reached = best[0], (size, case, best, rest)
        if reached:
            size, case, best, rest = reached
            ratios += race(bench, family, case, [best, *rest], f"at n = {size}")
    return ratios


def grids(bench: Bench) -> list[float]:
    files = sorted(shared("networks", "grids").glob("*.erg.gz"))
    paths = {path.name.removesuffix(".erg.gz"): path for path in files}
    ratios = []
    for name in bench.cases(paths):
        case = structured.ergo(gzip.decompress(paths[name].read_bytes()).decode())
        found = [*finishers(bench, case, installed())]
        ratios += race(bench, f"public grid {name}", case, found)
    return ratios


def networks(coupling: Coupling, bench: Bench) -> list[float]:
    files = sorted(shared("networks").glob("*.bif.gz"))
    ratios = []
    for name in bench.cases(path.name.removesuffix(".bif.gz") for path in files):
        case = seeded(partial(structured.network, name, coupling=coupling), bench.seed)
        found = [*finishers(bench, case, installed("cotengra"))]
        ratios += race(bench, f"necessity on {name}, {coupling}", case, found)
    return ratios


def summed_up(work: str, rows: Callable[[Bench], list[float]], bench: Bench) -> None:
    bench.geometric_mean(work, rows(bench), floor=4, aim=10)


# One seed takes minutes, most of which the peers spend in reaching their limits.
SEEDS = dict.fromkeys(["families", "monotone", "independent"], 1)

GROUPS = {
    name: partial(summed_up, name, rows)
    for name, rows in {
        "families": families,
        "grids": grids,
        "monotone": partial(networks, "monotone"),
        "independent": partial(networks, "independent"),
    }.items()
}
