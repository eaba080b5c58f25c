"""A summary as plain text."""

from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest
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
    return "\n".join(table_pieces(lambda: [grid]))


def table_pieces(blocks: Callable[[], Iterable[Grid]]) -> Iterator[str]:
    """One table, from blocks of rows that are made twice: to measure and to show."""
    widths: list[int] = []
    for grid in blocks():
        own = (max(map(_width, column)) for column in zip(*_cells(grid), strict=True))
        widths = [max(pair) for pair in zip_longest(widths, own, fillvalue=0)]

    def padded(cell: str, width: int, align: str) -> str:
        room = " " * (width - _width(cell))
        return cell + room if align == "<" else room + cell

    for grid in blocks():
        lines = ("   ".join(map(padded, r, widths, grid.align)) for r in _cells(grid))
        yield "\n".join(line.rstrip() for line in lines)


def _cells(grid: Grid) -> list[list[str]]:
    rows = [[f"  {first}", *rest] for first, *rest in grid.rows]
    if any(grid.header):
        rows.insert(0, grid.header)
    return [[printable(cell) for cell in row] for row in rows]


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
