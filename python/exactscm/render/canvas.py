"""What all pictures share: the figure, the colours, and text that stays text."""

from textwrap import fill
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exactscm.errors import QueryError
from exactscm.render.terminal import printable
from exactscm.values import brief

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {"direct": "#D55E00", "indirect": "#0072B2", "spurious": "#009E73"}
DARK = "#3C4450"
LIGHT = "#A9B0BA"

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties under which `$x$` is not read as mathematics."""


def new_figure(width: float, height: float, detached: bool = False) -> Figure:
    """A figure, in inches. A detached one is unknown to pyplot, and opens no window."""
    if detached:
        return Figure((width, height), layout="constrained")
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def figure_of(ax: object) -> Figure:
    """The figure that holds a user's axes."""
    if not isinstance(ax, Axes):
        raise QueryError(f"ax must be a matplotlib Axes, not {brief(ax)}")
    return ax.figure.figure


def wrapped(text: str, width: int) -> str:
    """Users' text, in a few lines."""
    return fill(printable(text), width, max_lines=4, placeholder=" ...")
