"""The linear program over a block's response functions, solved by column generation.

HiGHS solves the master problem, which has only some of the columns. The core prices all
the others at its dual values, and the cheapest join it, until none would lower the cost
(Gilmore and Gomory, "A linear programming approach to the cutting-stock problem",
1961).
"""

from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

import highspy
import numpy as np
from numpy.typing import NDArray

from exactscm import _core
from exactscm.arrays import Floats, total
from exactscm.bounding.block import Block, Event
from exactscm.errors import DataError, TooLarge

MOST_ROWS = 30_000
MOST_SECONDS = 300
"""For one solve. The limits on size are meant to refuse long before it."""

LISTED = 2000
"""Columns are listed up to this many, or `_WIDE` a row, and else generated."""

_WIDE = 8
_MASS = 1024.0
"""HiGHS's tolerances are absolute, so flows and costs are scaled up by this."""
_PRICED = 1e-9
_STEPS = 1_500_000
"""Simplex iterations times rows, between chances to press Ctrl-C."""


class Flow(NamedTuple):
    """A distribution over response functions, as the probabilities of some columns."""

    responses: _core.Responses
    columns: NDArray[np.uint32]
    flows: Floats


class Master:
    """The mixtures of a block's response functions, with a row for each known event.

    The first columns are the caller's: on each of those rows, one for each of `signs`.
    """

    def __init__(
        self,
        block: Block,
        events: Sequence[Event],
        sizes: Sequence[int],
        signs: Sequence[float],
    ) -> None:
        self.known = len(block.known)
        self.events = self.known + len(events)
        self.targets = np.zeros(self.known)
        self._label = block.label
        self._responses = responses = merged(block, events, sizes)
        self._highs = highs = highspy.Highs()  # type: ignore[no-untyped-call]
        highs.silent()
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("solver", "simplex")
        # New costs and new columns leave the basis feasible, so go on by the primal.
        highs.setOptionValue("simplex_strategy", 4)
        highs.setOptionValue("primal_feasibility_tolerance", 1e-9)
        highs.setOptionValue("dual_feasibility_tolerance", 1e-9)
        sides = np.zeros(self.known + responses.nodes)
        sides[-1] = _MASS
        highs.setOptionValue("simplex_iteration_limit", min(_STEPS // len(sides), 2000))
        none = np.zeros(0, np.int32)
        highs.addRows(len(sides), sides, sides, 0, none, none, np.zeros(0))

        self._own = np.arange(self.known * len(signs), dtype=np.int32)
        self._append(self._own, self._own // len(signs), np.tile(signs, self.known))
        self._columns = np.zeros(0, np.uint32)
        self._listed = np.zeros(responses.choices, bool)
        # Each pair is a column and an event that it makes true.
        self._pairs = np.zeros((2, 0), np.intp)
        if responses.choices <= max(LISTED, _WIDE * len(sides)):
            self._list(np.arange(responses.choices, dtype=np.uint32))
        else:
            self._list(responses.price(np.zeros(self.events), 1, len(sides))[1])

    def set_targets(self, targets: Floats) -> None:
        self.targets, sides = targets, targets * _MASS
        rows = np.arange(self.known, dtype=np.int32)
        self._highs.changeRowsBounds(self.known, rows, sides, sides)  # type: ignore[attr-defined]

    def set_own(self, costs: Floats, most: Floats) -> None:
        """Give the caller's columns their costs and their upper bounds."""
        own = self._own
        self._highs.changeColsCost(len(own), own, costs * _MASS)
        self._highs.changeColsBounds(len(own), own, np.zeros(len(own)), most * _MASS)

    def solve(self, costs: Floats) -> tuple[float, Floats]:
        """Minimise a cost on events: a bound on the least, and the events' masses.

        The bound comes from pricing every response function at the rows' duals. It
        holds whatever those are, so it does not rest on the solver's tolerances.
        """
        deadline = monotonic() + MOST_SECONDS
        while True:
            columns, events = self._pairs
            count = len(self._columns)
            places = np.arange(count, dtype=np.int32) + len(self._own)
            charges = total(columns, costs[events] * _MASS, count)
            self._highs.changeColsCost(count, places, charges)
            solution = self._run(deadline)
            duals = np.array(solution.row_dual) / _MASS
            reduced = costs.copy()
            reduced[: self.known] -= duals[: self.known]
            below = (
                duals[-1] - _PRICED / _MASS if count < len(self._listed) else -np.inf
            )
            least, cheaper = self._responses.price(reduced, below, self.known + 16)
            if not self._list(cheaper):
                break
        self._flows = np.maximum(solution.col_value[len(self._own) :], 0) / _MASS
        masses = total(events, self._flows[columns], self.events)
        return least + float(duals[: self.known] @ self.targets), masses

    def flow(self) -> Flow:
        """The last solution."""
        used = self._flows > 0
        return Flow(self._responses, self._columns[used], self._flows[used])

    def _run(self, deadline: float) -> highspy.HighsSolution:
        highs, states, fresh = self._highs, highspy.HighsModelStatus, False
        while monotonic() < deadline:
            highs.run()
            status = highs.getModelStatus()
            if status == states.kOptimal:
                return highs.getSolution()
            if status == states.kMemoryLimit:
                raise MemoryError
            if status != states.kIterationLimit:
                if fresh:
                    raise DataError(
                        f"the probabilities of {self._label} span too many orders of "
                        f"magnitude for the solver ({status.name})"
                    )
                highs.clearSolver()  # An old basis can be ill-conditioned.
                fresh = True
        raise TooLarge(
            f"the program for {self._label} ran past the limit of {MOST_SECONDS} s: "
            "merge rare values, or give them fewer parents"
        )

    def _list(self, wanted: NDArray[np.uint32]) -> bool:
        """Add those of some columns that are new, and say whether any is."""
        wanted = wanted[~self._listed[wanted]]
        if not len(wanted):
            return False
        columns, rows, values = self._responses.columns(wanted)
        is_event = rows < self.events
        pairs = [columns[is_event] + len(self._columns), rows[is_event]]
        self._pairs = np.concatenate([self._pairs, pairs], axis=1)
        self._columns = np.concatenate([self._columns, wanted])
        self._listed[wanted] = True
        kept = ~is_event | (rows < self.known)
        rows[~is_event] -= self.events - self.known
        starts = np.searchsorted(columns[kept], np.arange(len(wanted)))
        self._append(starts, rows[kept], values[kept])
        return True

    def _append(
        self, starts: NDArray[np.integer], rows: NDArray[np.integer], values: Floats
    ) -> None:
        zeros = np.zeros(len(starts))
        entries = len(rows), starts.astype(np.int32), rows.astype(np.int32), values
        self._highs.addCols(len(starts), zeros, zeros, zeros + np.inf, *entries)


def merged(
    block: Block, events: Sequence[Event], sizes: Sequence[int]
) -> _core.Responses:
    """A block's response functions, as far as its known events and these differ."""
    try:
        _check_rows(len(block.known))
        found = _core.Responses.merge([*block.known, *events], block.forbidden, sizes)
        if found is not None:
            _check_rows(len(block.known) + found.nodes)
    except TooLarge as reason:
        raise TooLarge(f"cannot bound {block.label}: {reason}") from None
    if found is None:
        raise DataError(f"no mechanism of {block.label} meets all the assumptions")
    return found


def _check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise TooLarge(
            f"the program has {rows:,} rows or more, and the limit is {MOST_ROWS:,}; "
            "merge rare values, or give them fewer parents"
        )
