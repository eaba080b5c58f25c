"""The progress bar. It costs nothing until the core reports on a long run."""

import sys
from _thread import get_ident
from collections.abc import Callable
from time import monotonic
from typing import Any

DELAY = 0.9
"""Seconds from the first report to the bar. The first comes a tenth of a second in."""


class Run:
    """One long run, and its bar once that is due."""

    def __init__(self) -> None:
        self.start = monotonic()
        self.bar: Any = None

    def report(self, share: float) -> None:
        if self.bar is not None:
            self.bar.update(share - self.bar.n)
        elif monotonic() - self.start >= DELAY:
            self.bar = _open_bar(share)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

    def in_place_of(
        self, listener: Callable[[float], object] | None
    ) -> Callable[[float], object] | None:
        """A listener for work made of queries, each of which clears the usual bar."""
        if listener is if_watched:
            return self.report if _is_watched() else None
        return self.report if listener is always else listener


running: dict[int, Run] = {}
"""The long runs under way, by the thread that waits for each."""


def always(share: float) -> None:
    """Report the share done. The caller must call `finish` when the run ends."""
    running.setdefault(get_ident(), Run()).report(share)


def if_watched(share: float) -> None:
    """As `always`, but only on a terminal or in a notebook."""
    if _is_watched():
        always(share)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def finish() -> None:
    """Clear this thread's bar."""
    if (run := running.pop(get_ident(), None)) is not None:
        run.close()


def _open_bar(share: float) -> Any:
    # The text bar works in notebooks too, where `tqdm.auto` warns without ipywidgets.
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {remaining} left"
    return tqdm(total=1.0, initial=share, leave=False, miniters=0, bar_format=layout)
