"""A summary as plain text."""

from textwrap import fill
from unicodedata import category, east_asian_width

from exactscm.render.summary import Grid, Summary

WIDTH = 79


def render(summary: Summary) -> str:
    notes = "\n".join(_note(*note) for note in summary.notes)
    blocks = [printable(summary.title), *map(table, summary.grids), notes]
    return "\n\n".join(filter(None, blocks))


def table(grid: Grid) -> str:
    """Aligned columns, with the first one indented under its heading."""
    rows = [[f"  {first}", *rest] for first, *rest in grid.rows]
    if any(grid.header):
        rows.insert(0, grid.header)
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, align: str) -> str:
        room = " " * (width - _width(cell))
        return cell + room if align == "<" else room + cell

    lines = ("   ".join(map(padded, row, widths, grid.align)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it stays text."""
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if category(c) in ("Cc", "Cs") else c for c in text)


def _note(heading: str, text: str) -> str:
    line = printable(f"{heading}: " * bool(heading) + " ".join(text.split()))
    return fill(line, WIDTH, subsequent_indent="  ", break_long_words=False)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(c) in "WF") for c in text if category(c) != "Mn")
