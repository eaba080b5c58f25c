"""What a result says, as tables of text. The terminal and the page only lay it out."""

from collections.abc import Sequence
from typing import NamedTuple

Note = tuple[str, str]
"""A heading and a sentence, such as `("Assumes", "no hidden confounder")`.

A sentence whose heading is empty stands alone.
"""


class Grid(NamedTuple):
    """A table. `align` has a `<` or a `>` for each column."""

    header: list[str]
    rows: list[list[str]]
    align: str

    def trimmed(self) -> "Grid":
        """The table without its empty columns."""
        kept = [i for i in range(len(self.align)) if any(row[i] for row in self.rows)]
        header, *rows = ([row[i] for i in kept] for row in [self.header, *self.rows])
        return Grid(header, rows, "".join(self.align[i] for i in kept))


class Summary(NamedTuple):
    """A title, tables and notes. Any of them may be empty."""

    title: str = ""
    grids: Sequence[Grid] = ()
    notes: Sequence[Note] = ()
    source: str = ""
    """Where the definitions come from, for the foot of a page."""
