"""The progress bar. It costs nothing until the core reports on a long run."""

import sys
from _thread import get_ident
from time import monotonic
from typing import Any

DELAY = 0.9
"""Seconds from the first report to the bar. The first comes a tenth of a second in."""


class _Run:
    def __init__(self) -> None:
        self.start = monotonic()
        self.bar: Any = None


running: dict[int, _Run] = {}
"""The long runs under way, by the thread that waits for each."""


def always(share: float) -> None:
    """Report the share done. The caller must call `finish` when the run ends."""
    run = running.setdefault(get_ident(), _Run())
    if run.bar is not None:
        run.bar.update(share - run.bar.n)
    elif monotonic() - run.start >= DELAY:
        run.bar = _open_bar(share)


def if_watched(share: float) -> None:
    """As `always`, but only on a terminal or in a notebook."""
    if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
        always(share)


def finish() -> None:
    """Clear this thread's bar."""
    run = running.pop(get_ident(), None)
    if run is not None and run.bar is not None:
        run.bar.close()


def _open_bar(share: float) -> Any:
    # The text bar works in notebooks too, where `tqdm.auto` warns without ipywidgets.
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {remaining} left"
    return tqdm(total=1.0, initial=share, leave=False, miniters=0, bar_format=layout)
