"""The simplex method with no rounding, for small programs.

HiGHS's tolerances are absolute, so it takes a probability of 1e-12 for 0. This is the
revised simplex method in whole numbers: it keeps the basis's inverse times its
determinant, so every division is exact (Edmonds, "Systems of distinct representatives
and linear algebra", 1967).
"""

from collections.abc import Sequence
from fractions import Fraction
from math import lcm

import numpy as np

from exactscm.arrays import Ints, Numbers
from exactscm.bounding.block import Block, Event
from exactscm.bounding.master import Flow, merged
from exactscm.errors import TooLarge

MOST_ROWS = 400
MOST_COLUMNS = 50_000
_MOST_WORK = 2e8
"""The entries that one solve may read."""

_ROUNDING = Fraction(1, 2**49)
"""Rounded targets are raised by this share, so that a mixture fits below them."""
_SHORTFALL = Fraction(1, 10**9)
"""The share by which a mixture may then fall short, and still be said to meet one."""

_STALL = 50
"""After this many steps without gain, Bland's rule takes over, which cannot cycle."""


def fractions(numbers: Numbers) -> Numbers:
    """The same numbers, each as a `Fraction`."""
    return np.array(list(map(Fraction, numbers.ravel().tolist())), object).reshape(
        numbers.shape
    )


def _whole(numbers: Sequence[Fraction]) -> tuple[Numbers, int]:
    """Some fractions' numerators over their common denominator, and that."""
    unit = lcm(*(n.denominator for n in numbers))
    return np.array(
        [n.numerator * (unit // n.denominator) for n in numbers], object
    ), unit


class ExactPart:
    """One linear program over response functions, with its last solution.

    The rows are the known events and then the nodes, as in `Master`. The first basis
    has an artificial column for each row, which holds the row's shortfall.
    """

    def __init__(
        self, block: Block, events: Sequence[Event], sizes: Sequence[int]
    ) -> None:
        self._label, known = block.label, len(block.known)
        self._responses = responses = merged(block, events, sizes)
        self._count, size = responses.choices, known + responses.nodes
        if size > MOST_ROWS or self._count > MOST_COLUMNS:
            raise TooLarge(
                f"the program for {block.label} has {size:,} rows and {self._count:,} "
                f"columns, and the limits are {MOST_ROWS:,} and {MOST_COLUMNS:,}"
            )
        columns, rows, values = responses.columns(
            np.arange(self._count, dtype=np.uint32)
        )
        asked = (rows >= known) & (rows < known + len(events))
        self._asked, self._events = (columns[asked], rows[asked] - known), len(events)
        self._rows = np.where(rows < known, rows, rows.astype(int) - len(events))[
            ~asked
        ]
        self._values = values[~asked].astype(int).astype(object)
        self._starts = np.searchsorted(columns[~asked], np.arange(self._count + 1))

        is_rounded = block.targets.dtype != object
        targets = fractions(block.targets) * (1 + _ROUNDING * is_rounded)
        sides, unit = _whole(
            [*targets, *[Fraction(0)] * (responses.nodes - 1), Fraction(1)]
        )
        # Each row of the inverse is followed by its basic column's value.
        self._table = np.column_stack([np.identity(size, object), sides])
        self._determinant = 1
        self._basis = np.arange(size) + self._count
        """Each row's basic column. The artificial ones are numbered after the rest."""

        # A shortfall costs more in a smaller target, so rounding ends up in large ones.
        prices = [1 + unit // side if side and is_rounded else 1 for side in sides]
        self._optimise(np.array([0] * self._count + prices, object), sides == 0)
        artificial = np.flatnonzero(self._basis >= self._count)
        allowed = sides[self._basis[artificial] - self._count] * _SHORTFALL * is_rounded
        shortfalls = self._table[artificial, -1]
        self.is_feasible = bool((shortfalls <= allowed * self._determinant).all())
        # What was reached is the target from here on. It is whole in a finer unit.
        lost = shortfalls[self._basis[artificial] == self._count + size - 1].sum()
        self._total = unit * self._determinant - lost
        self._table[artificial, -1] = 0
        self._table[:, -1] *= self._determinant
        self._read()

    def minimise(self, costs: Numbers) -> Fraction:
        """The least mean cost, given that of each event."""
        whole, _ = _whole(list(fractions(costs)))
        charges = np.zeros(self._count + len(self._basis), object)
        np.add.at(charges, self._asked[0], whole[self._asked[1]])
        if self._optimise(charges, np.ones(len(self._basis), bool)):
            self._read()
        return Fraction(costs @ self.masses)

    def _read(self) -> None:
        """Note the basis's solution."""
        flows = np.zeros(self._count + len(self._basis), object)
        flows[self._basis] = self._table[:, -1]
        masses = np.zeros(self._events, object)
        np.add.at(masses, self._asked[1], flows[self._asked[0]])
        unit = Fraction(1) / (self._determinant * self._total or 1)
        self.masses = masses * unit
        used = np.flatnonzero(flows).astype(np.uint32)
        self.flow = Flow(self._responses, used, (flows[used] * unit).astype(float))

    def _optimise(self, costs: Numbers, is_closed: Numbers) -> bool:
        """Pivot until no column is cheaper, and say if any was.

        The artificial column of a closed row must stay at 0.
        """
        work, stalled, moved = 0, 0, False
        while work < _MOST_WORK:
            charged = np.flatnonzero(costs[self._basis])
            duals = costs[self._basis[charged]] @ self._table[charged, :-1]
            paid = np.add.reduceat(duals[self._rows] * self._values, self._starts[:-1])
            reduced = costs * self._determinant - np.append(paid, duals)
            reduced[self._count :][is_closed] = 0
            column = int(
                np.argmin(reduced) if stalled < _STALL else np.argmax(reduced < 0)
            )
            if reduced[column] >= 0:
                return moved
            steps = self._steps(column)
            row = self._leaving(steps, is_closed)
            stalled = 0 if self._table[row, -1] else stalled + 1
            self._pivot(row, steps)
            self._basis[row], moved = column, True
            work += len(self._rows) + self._count + self._table.size
        raise TooLarge(f"the program for {self._label} takes too many steps")

    def _steps(self, column: int) -> Numbers:
        """How fast each basic column falls as this one rises, times the determinant."""
        if column >= self._count:
            return self._table[:, column - self._count].copy()
        entries = slice(*self._starts[column : column + 2])
        return np.asarray(self._table[:, self._rows[entries]] @ self._values[entries])

    def _leaving(self, steps: Numbers, is_closed: Numbers) -> int:
        """The row whose basic column first falls to 0, by the ratio test."""
        rows: Ints = np.flatnonzero(steps)
        for row in rows[self._basis[rows] >= self._count]:
            if is_closed[self._basis[row] - self._count]:
                return int(row)
        falling: list[int] = rows[steps[rows] > 0].tolist()
        values = self._table[:, -1]
        return min(
            falling, key=lambda r: (Fraction(values[r], int(steps[r])), self._basis[r])
        )

    def _pivot(self, row: int, steps: Numbers) -> None:
        table, old, new = self._table, self._determinant, abs(steps[row])
        pivot = table[row] * (1 if steps[row] > 0 else -1)
        # Where the determinant stays the same, so do the rows that the column lacks.
        rows = np.flatnonzero(steps) if new == old else slice(None)
        table[rows] = (table[rows] * new - np.outer(steps[rows], pivot)) // old
        table[row], self._determinant = pivot, new
