"""Models of a c-component with several hidden causes, found by local search.

No linear program describes them. Each cause gets a few states, each cell a noise of
its own, and damped Gauss-Newton steps fit the probabilities given the causes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Floats, Ints
from exactscm.base import progress
from exactscm.bounding.block import Block, Event
from exactscm.bounding.problem import Problem

_MET = 2e-9
_POLISHED = (1e-10, 1e-11, 1e-12)
_STATES = (4, 6, 4, 8, 6, 12, 16, 3, 2)
"""The states of each hidden cause, in successive tries."""
_STEPS = 300
_PATIENCE = 20
"""A fit is given up if its error has not halved in this many steps."""
_PUSHES = 6
_MOST_ENTRIES = 2_000_000
_WORK = 1e8
"""The array entries that finding a model may take, and again pushing it outward."""


class Latent(NamedTuple):
    """A model of one block."""

    masses: Floats
    """The probability of each of the query's events."""
    causes: list[Floats]
    """Each hidden cause's distribution."""
    cells: dict[tuple[int, int], Floats]
    """For a variable and a row, its distribution at each setting of its causes."""


class _Shape:
    """Where each probability lies in one vector, and which each event multiplies."""

    def __init__(
        self, block: Block, events: Sequence[Event], sizes: list[int], states: int
    ) -> None:
        count = len(block.causes)
        hidden = np.indices([states] * count).reshape(count, -1)
        widths, self._causes = [states] * count, count
        self._cells: dict[tuple[int, int], slice] = {}
        start, settings, own = states * count, {}, {}
        for var in block.variables:
            causes = [k for k, reached in enumerate(block.causes) if var in reached]
            settings[var] = states ** len(causes)
            own[var] = np.ravel_multi_index(hidden[causes], [states] * len(causes))
        for var, row in sorted({cell[:2] for event in events for cell in event}):
            self._cells[var, row] = slice(start, start + settings[var] * sizes[var])
            widths += [sizes[var]] * settings[var]
            start += settings[var] * sizes[var]
        self.length, self._sizes, self._states = start, sizes, states
        self._owners = np.repeat(np.arange(len(widths)), widths)
        self._starts = np.cumsum([0, *widths[:-1]])
        # A short event is padded with a last entry, which is 1.
        depth = count + max(map(len, events))
        self._picks: Ints = np.full((len(events), depth, hidden.shape[1]), start)
        self.size = self._picks.size + len(events) * start
        self._picks[:, :count] = hidden + states * np.arange(count)[:, None]
        for picks, event in zip(self._picks, events, strict=True):
            for k, (var, row, state) in enumerate(event, count):
                picks[k] = self._cells[var, row].start + own[var] * sizes[var] + state

    def probabilities(self, roots: Floats) -> Floats:
        """Squares, unlike exponentials, reach the zeros that the data may need."""
        squares = roots**2
        return squares / np.add.reduceat(squares, self._starts)[self._owners]

    def terms(self, roots: Floats) -> Floats:
        """The probability of each event together with each setting of the causes."""
        return np.append(self.probabilities(roots), 1)[self._picks].prod(1)  # type: ignore[no-any-return]

    def jacobian(self, roots: Floats, terms: Floats) -> Floats:
        """The derivative of each event's probability by each root."""
        events, width = len(terms), self.length + 1
        places = self._picks + width * np.arange(events)[:, None, None]
        shares = np.broadcast_to(terms[:, None], places.shape)
        direct = np.bincount(places.ravel(), shares.ravel(), events * width)
        direct = direct.reshape(events, width)[:, :-1]
        pooled = np.add.reduceat(direct, self._starts, axis=1)[:, self._owners]
        return (
            2
            * (direct - pooled * self.probabilities(roots))
            / np.where(roots, roots, 1)
        )

    def model(self, roots: Floats, masses: Floats) -> Latent:
        probabilities = self.probabilities(roots)
        causes = probabilities[: self._causes * self._states].reshape(self._causes, -1)
        cells = {
            cell: probabilities[span].reshape(-1, self._sizes[cell[0]])
            for cell, span in self._cells.items()
        }
        return Latent(masses, list(causes), cells)


class LatentSearch:
    """Models of a block that meet its targets. `best` is None if none was found."""

    def __init__(self, block: Block, events: Sequence[Event], problem: Problem) -> None:
        self._targets = np.append(block.targets, np.zeros(len(block.forbidden)))
        self._found: dict[bytes, Latent] = {}
        self.best: Floats | None = None
        self._work, self._spent = _WORK, 0
        every = [*block.known, *block.forbidden, *events]
        depth = len(block.causes) + max(map(len, every))
        states_in_all = sum(
            problem.sizes[v] for v, _ in {c[:2] for e in every for c in e}
        )
        rng = np.random.default_rng(0)
        for states in _STATES:
            settings = states ** len(block.causes)
            if len(every) * settings * max(depth, states_in_all / 4) > _MOST_ENTRIES:
                continue
            self._shape = _Shape(block, every, problem.sizes, states)
            self.best = self._fit(rng.normal(size=self._shape.length))
            if self.best is not None:
                self._work = _WORK
                self.start = self._model(self.best)
                break

    def minimise(self, costs: Floats) -> tuple[float, Latent]:
        """No bound, and a model of low cost: it asks for less while it can."""
        scale = float(np.abs(costs[1:]).max(initial=0))
        if self.best is None or not scale:
            return -np.inf, self.start
        costs = np.append(0, costs[1:] / scale)
        if (key := costs.round(1).tobytes()) not in self._found:
            # Each call may spend half of what is left, so the other end has its turn.
            self._work = kept = self._work / 2
            roots, reached, step = self.best, float(costs @ self.start.masses), 0.1
            for _ in range(2 * _PUSHES):
                further = self._fit(roots, costs, reached - step)
                if further is not None:
                    roots, reached = further, reached - step
                elif (step := step / 3) < 0.1 / 3**_PUSHES * 9:
                    break
            self._work = kept + max(self._work, 0)
            self._found[key] = self._model(roots)
        return -np.inf, self._found[key]

    def _model(self, roots: Floats) -> Latent:
        """Dividing by rare evidence magnifies a miss, so it first closes in further."""
        for met in _POLISHED:
            if (closer := self._fit(roots, met=met)) is None:
                break
            roots = closer
        masses = self._shape.terms(roots).sum(1)[len(self._targets) :]
        return self._shape.model(roots, masses)

    def _fit(
        self,
        roots: Floats,
        costs: Floats | None = None,
        aim: float = 0,
        met: float = _MET,
    ) -> Floats | None:
        """Roots near these that meet the targets, and have the mean cost `aim`."""
        shape, known = self._shape, len(self._targets)
        targets = self._targets if costs is None else np.append(self._targets, aim)

        def rows(table: Floats) -> Floats:
            if costs is None:
                return table[:known]
            return np.concatenate([table[:known], [costs @ table[known:]]])

        terms, damping = shape.terms(roots), 0.1
        miss = targets - rows(terms.sum(1))
        errors = []
        for _ in range(_STEPS):
            if np.abs(miss).max(initial=0) <= met:
                return roots
            errors.append(miss @ miss)
            self._work -= shape.size
            self._spent += shape.size
            progress.if_watched(min(self._spent / (2 * _WORK), 1))
            if self._work < 0:
                break
            if len(errors) > _PATIENCE and errors[-1] > errors[-_PATIENCE] / 2:
                break
            jacobian = rows(shape.jacobian(roots, terms))
            gram = jacobian @ jacobian.T
            while True:
                ridge = damping * np.sqrt(miss @ miss) + 1e-15 * gram.diagonal()
                tried = roots + np.linalg.solve(gram + np.diag(ridge), miss) @ jacobian
                after = targets - rows((terms := shape.terms(tried)).sum(1))
                if after @ after < miss @ miss:
                    break
                if (damping := 4 * damping) > 1e6:
                    return None
            tried = np.sign(tried) * np.sqrt(shape.probabilities(tried))
            roots, miss, damping = tried, after, max(damping / 3, 1e-6)
        return None
