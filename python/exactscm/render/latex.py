"""Tables for LaTeX. They need no package."""

from exactscm.render.summary import Grid
from exactscm.render.terminal import printable

_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # After a row's end they are options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def escaped(text: str) -> str:
    """Users' text, so that it stays text."""
    return printable(text).translate(_ESCAPES)


def tabular(grid: Grid) -> str:
    """One `tabular`, with a rule under its header."""
    header, *rows = (
        " & ".join(map(escaped, row)) + r" \\" for row in [grid.header, *grid.rows]
    )
    columns = grid.align.replace("<", "l").replace(">", "r")
    opening = rf"\begin{{tabular}}[t]{{{columns}}}"
    return "\n".join([opening, header, r"\hline", *rows, r"\end{tabular}"])
