"""Time the product beside a peer, check that they agree, and print the ratio.

A benchmark module has a docstring and `GROUPS`, a dict from a name to a function
that takes a `Bench`. A group is run once for each seed, and rows with the same label
are merged: each figure is the median over the seeds, with the worst beside it. A
module's `SEEDS`, a dict from a group's name to a count, overrides the usual five.
"""

import gc
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"

_LEAST_ROUNDS = 3
_TURN = 0.02  # seconds: long enough for a short call to run with warm caches
_REST = 0.03  # seconds: long enough for the last side's idle threads to stop spinning


class Skip(Exception):
    """A group cannot run on this machine."""


class Disagreement(Exception):
    """Two sides gave different answers, so their times mean nothing."""


class Side(NamedTuple):
    """A call to time. `fresh`, if given, builds its argument anew and is not timed.

    The product's side gets a new model each time, so that no call can reuse the
    work of an earlier one.
    """

    call: Callable[..., Any]
    fresh: Callable[[], Any] | None = None


class Timing(NamedTuple):
    """A side's shortest time, and its answer."""

    seconds: float
    answer: Any


def shared(*parts: str) -> Path:
    """A path in the folder of public files beside the checkout, or else a skip."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        raise Skip(f"../shared/{'/'.join(parts)} is absent")
    return path


def once(side: Side | Callable[[], Any]) -> Timing:
    """Time one call, with the garbage collector off."""
    call, fresh = side if isinstance(side, Side) else Side(side)
    arguments = () if fresh is None else (fresh(),)
    gc.disable()
    try:
        start = time.perf_counter()
        answer = call(*arguments)
        return Timing(time.perf_counter() - start, answer)
    finally:
        gc.enable()


def isolated(environment: Mapping[str, str], call: Callable[[], Any]) -> Any:
    """Make a call in a new process, for settings that are read only at the start."""
    context = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, environment), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(call).result()


def agree(label: str, ours: Any, theirs: Any, tolerance: float = 1e-10) -> None:
    """Compare numbers, arrays, or mappings of them (on the keys of `theirs`)."""
    if isinstance(theirs, Mapping):
        for key, value in theirs.items():
            agree(f"{label}, {key}", ours[key], value, tolerance)
        return
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    if ours.shape != theirs.shape:
        raise Disagreement(f"{label}: the shapes are {ours.shape} and {theirs.shape}")
    gap = np.abs(ours - theirs).max()
    if not gap <= tolerance:
        raise Disagreement(f"{label}: the answers differ by {gap:.3g}")


def duration(seconds: float) -> str:
    """A time to three figures, in a unit that suits it."""
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if seconds >= scale * 0.9995:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} us"


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


class Row(NamedTuple):
    """One seed's result. Among its `cells`, a float is a time, and the rest is text."""

    cells: tuple[float | str, float | str, float | str]
    figure: float
    show: Callable[[float], str] = _times
    floor: float | None = None
    """What the figure must reach, or stay within if less is better."""
    aim: float | None = None
    note: str = ""
    less_is_better: bool = False
    by_worst: bool = False
    """Whether the worst seed is judged, and not the median."""


@dataclass
class Bench:
    """One run: its current seed, its time for each row, and its rows so far."""

    seed: int
    seconds: float = 1.0
    only: Sequence[str] = ()
    missed: list[str] = field(default_factory=list)
    rows: dict[str, list[Row]] = field(default_factory=dict)

    def cases(self, names: Iterable[str]) -> list[str]:
        """Those of a group's cases that `--only` leaves."""
        return [name for name in names if not self.only or name in self.only]

    def time(
        self, *sides: Side | Callable[[], Any], share: float = 1.0
    ) -> list[Timing]:
        """The best time of each side. They take turns, so that noise hits all alike.

        This takes `share` of the time for a row, or three rounds if that is longer.
        A side that takes over twice the time for a row runs only once.
        """
        best = [Timing(math.inf, None)] * len(sides)
        end, rounds = time.perf_counter() + self.seconds * share, 0
        while rounds < _LEAST_ROUNDS or time.perf_counter() < end:
            for k, side in enumerate(sides):
                if rounds and best[k].seconds > 2 * max(self.seconds, 1):
                    continue
                time.sleep(_REST if len(sides) > 1 else 0)
                turn = time.perf_counter() + _TURN
                while True:
                    seconds, answer = once(side)
                    best[k] = Timing(min(seconds, best[k].seconds), answer)
                    if time.perf_counter() > turn:
                        break
            rounds += 1
        return best

    def race(
        self,
        work: str,
        ours: Side | Callable[[], Any],
        peer: str,
        theirs: Side | Callable[[], Any],
        *,
        floor: float | None = None,
        aim: float | None = None,
        tolerance: float = 1e-10,
        share: float = 1.0,
    ) -> float:
        """Time two sides, check their answers, add a row and return its ratio."""
        a, b = self.time(ours, theirs, share=share)
        agree(work, a.answer, b.answer, tolerance)
        return self.ratio(work, a.seconds, peer, b.seconds, floor=floor, aim=aim)

    def ratio(
        self,
        work: str,
        ours: float,
        peer: str,
        theirs: float,
        *,
        floor: float | None = None,
        aim: float | None = None,
        note: str = "",
        by_worst: bool = False,
    ) -> float:
        """Add a row for two times, and return how many times faster ours is."""
        cells, ratio = (float(ours), peer, float(theirs)), theirs / ours
        self._add(work, Row(cells, ratio, _times, floor, aim, note, by_worst=by_worst))
        return ratio

    def geometric_mean(
        self,
        work: str,
        ratios: Sequence[float],
        *,
        floor: float | None = None,
        aim: float | None = None,
    ) -> None:
        """Add a row that sums up some ratios."""
        if ratios:
            mean = statistics.geometric_mean(ratios)
            note = f"of {len(ratios)}; the least is {_times(min(ratios))}"
            row = Row(("", "", ""), mean, _times, floor, aim, note)
            self._add(f"{work}, geometric mean", row)

    def limit(
        self,
        work: str,
        value: float,
        most: float,
        unit: str = "s",
        note: str = "",
        aim: float | None = None,
    ) -> None:
        """Add a row for a measurement that has a ceiling and no peer."""
        units = {"s": duration, "×": _times}
        show = units.get(unit, lambda number: f"{number:.0f} {unit}")
        self._add(work, Row(("", "at most", ""), value, show, most, aim, note, True))

    def growth(
        self, work: str, small: float, usual: float, large: float, needs: float, at: str
    ) -> None:
        """Add a row for one call at three sizes. Caches may double what it needs."""
        cells = usual, small, large
        self._add(work, Row(cells, large / usual, _times, 2 * needs, None, at, True))

    def _add(self, work: str, row: Row) -> None:
        self.rows.setdefault(work, []).append(row)

    def report(self) -> None:
        """Print each row so far, merged over its seeds."""
        for work, rows in self.rows.items():
            sign = -1 if rows[0].less_is_better else 1
            rows.sort(key=lambda row, sign=sign: sign * row.figure)
            worst, middle = rows[0], rows[(len(rows) - 1) // 2]
            median = statistics.median(row.figure for row in rows)
            judged = sign * (worst.figure if middle.by_worst else median)
            verdict = ""
            if middle.floor is not None:
                verdict = "ok" if judged >= sign * middle.floor else "MISSED"
            if middle.aim is not None and judged >= sign * middle.aim:
                verdict = "aim met"
            if verdict == "MISSED":
                self.missed.append(work)
            cells = [
                cell
                if isinstance(cell, str)
                else duration(statistics.median(float(row.cells[k]) for row in rows))
                for k, cell in enumerate(middle.cells)
            ]
            figures = median, worst.figure, middle.floor, middle.aim
            cells += ["" if x is None else middle.show(x) for x in figures]
            _line(work, *cells, f"{verdict} {middle.note}")
        self.rows.clear()


def heading(title: str, columns: Sequence[str] | None = None) -> None:
    """Start a table. After the fourth of its six `columns` comes the worst seed's."""
    names = columns or ("ours", "peer", "theirs", "median", "floor", "aim")
    print(f"\n{title}")
    _line("work", *names[:4], "worst", *names[4:], "")


def _line(*cells: str) -> None:
    line = "{:44} {:>9}  {:16} {:>9} {:>8} {:>8} {:>7} {:>6}  {}".format(*cells)
    print(line.rstrip(), flush=True)
