"""What a result says, as tables of text. The terminal and the page only lay it out."""

from collections.abc import Mapping, Sequence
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

    def first_of(self, total: int) -> "Grid":
        """The table as the start of `total` rows, with a last that counts the rest."""
        if total <= len(self.rows):
            return self
        rest = [f"and {total - len(self.rows):,} more", *[""] * (len(self.align) - 1)]
        return self._replace(rows=[*self.rows, rest])


class Summary(NamedTuple):
    """A title, tables and notes. Any of them may be empty."""

    title: str = ""
    grids: Sequence[Grid] = ()
    notes: Sequence[Note] = ()
    source: str = ""
    """Where the definitions come from, for the foot of a page."""


def by_reason(reasons: Mapping[str, object]) -> list[tuple[str, str]]:
    """Each reason once, after the list of the keys that have it."""
    keys: dict[str, list[str]] = {}
    for key, reason in reasons.items():
        keys.setdefault(str(reason), []).append(key)
    return [(", ".join(each), reason) for reason, each in keys.items()]


def coupling_note(coupling: object) -> list[Note]:
    """What a result assumes, if it was given a coupling."""
    named = coupling if isinstance(coupling, Mapping) else {"each table": coupling}
    text = "; ".join(f"the {way} coupling of {of}'s rows" for of, way in named.items())
    return [("Assumes", text)] if coupling else []
