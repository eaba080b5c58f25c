"""A proof that a polynomial is no less than some number, in any model.

With one block this is its linear program. With several, each block may have another
distribution for each event of the blocks before it. That can only lower the least
value, and it leaves a nest of linear programs.
"""

from collections.abc import Callable, Hashable
from itertools import chain

import numpy as np

from exactscm.arrays import Ints, Numbers, total
from exactscm.bounding.polynomial import Polynomial, Scalar
from exactscm.bounding.program import Program

_EFFORT = 2e7
"""The work of one proof, in events."""


class Relaxation:
    """Bounds below the sums that have a polynomial's monomials."""

    def __init__(self, sums: Polynomial, program: Callable[[int], Program]) -> None:
        self._sums, self._program = sums, program
        self._least_costs: dict[Hashable, Scalar] = {}
        self._effort = 0.0

    @property
    def solved(self) -> int:
        """The number of programs so far."""
        return len(self._least_costs)

    def lower_bound(self, coefficients: Numbers, enough: Scalar = np.inf) -> Scalar:
        """The best bound from several orders of the blocks, or one that is `enough`."""
        blocks, best = self._sums.blocks(), -np.inf
        if not blocks:
            return coefficients.sum()
        turns = ([*blocks[:k], *blocks[k + 1 :], b] for k, b in enumerate(blocks))
        for order in dict.fromkeys(map(tuple, chain([blocks, blocks[::-1]], turns))):
            self._effort = _EFFORT / len(blocks)
            used = np.flatnonzero(coefficients)
            best = max(best, self._nested(coefficients, used, order))
            if best >= enough:
                break
        return best

    def _nested(
        self, coefficients: Numbers, used: Ints, order: tuple[int, ...]
    ) -> Scalar:
        """The least over the first block, with the rest chosen anew for each event."""
        place, rest = order[0], order[1:]
        events, ranks = np.unique(self._sums.ids[place, used], return_inverse=True)
        if rest and self._effort > 0 and len(used):
            edges = np.cumsum(np.bincount(ranks))[:-1]
            parts = np.split(used[np.argsort(ranks, kind="stable")], edges)
            least = [self._nested(coefficients, part, rest) for part in parts]
            costs = np.array(least, coefficients.dtype)
        else:
            # Whatever else a monomial holds is between 0 and 1.
            is_last = ~self._sums.ids[:, used][list(rest)].any(0)
            own = coefficients[used]
            costs = total(ranks, np.where(is_last | (own < 0), own, 0), len(events))
        varying = (events > 0) & (costs != 0)
        certain = costs[events == 0].sum()
        return certain + self._least(place, events[varying], costs[varying])

    def _least(self, place: int, events: Ints, costs: Numbers) -> Scalar:
        """The least mean cost in one block. Costs in one proportion are solved once."""
        if not len(events):
            return 0
        scale = np.abs(costs).max()
        key = place, events.tobytes(), tuple((costs / scale).tolist())
        if key not in self._least_costs:
            if self._effort < -_EFFORT / 4:
                return costs[costs < 0].sum()
            dense = np.zeros(len(self._sums.events[place]), costs.dtype)
            self._effort -= max(len(dense), 1000) * (4 if self._sums.is_exact else 1)
            dense[events] = costs
            self._least_costs[key] = self._program(place).minimise(dense)[0] / scale
        return scale * self._least_costs[key]
