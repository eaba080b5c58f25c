"""A point of the search as an ordinary model, and the engine's check of it."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactscm import _core
from exactscm.base.model import Model
from exactscm.bounding.block import Block, Event
from exactscm.bounding.latent import Latent
from exactscm.bounding.problem import Problem
from exactscm.bounding.program import Mixture
from exactscm.bounding.ranges import Range
from exactscm.bounding.search import End
from exactscm.errors import Error, TooLarge
from exactscm.notation import counterfactual, literals
from exactscm.tabular.columns import Floats
from exactscm.values import Value

TOLERANCE = 1e-7
MOST_ENTRIES = 1 << 22

Entries = dict[tuple[int, int], str]
"""For a variable and a row of its table, the text of what stands there."""


def witness(found: Range, end: End) -> Model:
    """The model at an end. It matches what is known, and gives the query that value."""
    problem = found.problem
    model = _Writer(problem).model(end)
    miss = abs(Fraction(model.mean(found.query, found.given)) - found.value(end.value))
    # The engine works in floats, so its mean too is off by a share of the terms.
    size = max(*map(abs, found.outer), found.scale / 10**6) + 10**11 * max(found.errors)
    misses = {"the query": float(miss / size)}
    for text in problem.assume:
        misses[f"the assumption {text!r}"] = 1 - float(model.prob(text))
    for block in problem.blocks:
        targets = block.targets.astype(float)
        gaps = np.abs(_probabilities(model, problem, block.known) - targets)
        misses[block.label] = (gaps / (targets if found.is_exact else 1)).max(initial=0)
    for what, share in misses.items():
        if not share <= TOLERANCE:
            raise Error(
                f"the engine finds a witness off by {share:.2g} on {what}: the "
                "probabilities span too many orders of magnitude to write one in floats"
            )
    return model


class _Writer:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._hidden = dict(problem.model.exogenous)
        self._tables = {
            var: problem.table(var)
            for block in problem.blocks
            for var in block.variables
        }

    def model(self, end: End) -> Model:
        base = self._problem.model
        entries: Entries = {}
        for place, own in end.point.items():
            block = self._problem.blocks[place]
            if isinstance(own, Mixture):
                entries |= self._mixture(block, own)
            else:
                entries |= self._latent(block, own)
        equations = {
            self._problem.names[var]: self._equation(var, entries)
            for var in self._tables
        }
        endogenous = {**base.endogenous, **equations}
        return type(base)(self._hidden, endogenous, base.parameters, base.roles)

    def _cause(self, variables: Sequence[int], weights: Iterable[float]) -> str:
        """Add a hidden cause, and give its name as the language writes it."""
        problem = self._problem
        name = "_".join(["U", *(problem.names[var] for var in variables)])
        while name in (*self._hidden, *problem.names, *problem.model.parameters):
            name += "_"
        self._hidden[name] = _draw(enumerate(weights))
        return _core.quote(name)

    def _mixture(self, block: Block, mixture: Mixture) -> Entries:
        """One hidden cause, whose states are the response functions."""
        cells, weights, functions = _functions(mixture)
        if not cells:
            return {}
        cause = self._cause(block.variables, weights)
        entries, named = {}, set()
        for (var, row), states in zip(cells, functions.T, strict=True):
            values = self._tables[var][1]
            listed = [values[state] for state in states]
            if var not in named:
                # A word that the equation never names would be taken for a typing slip.
                listed += [v for v in values if isinstance(v, str) and v not in listed]
                named.add(var)
            entries[var, row] = f"[{', '.join(map(_core.literal, listed))}][{cause}]"
        return entries

    def _latent(self, block: Block, latent: Latent) -> Entries:
        pairs = zip(block.causes, latent.causes, strict=True)
        causes = [
            (reached, self._cause(reached, weights)) for reached, weights in pairs
        ]
        entries = {}
        for (var, row), table in latent.cells.items():
            own = [name for reached, name in causes if var in reached]
            settings = list(np.ndindex(*[len(latent.causes[0])] * len(own)))
            probabilities = (
                _look_up(own, zip(settings, map(_core.literal, column), strict=True))
                for column in table.T
            )
            entries[var, row] = _draw(
                zip(self._tables[var][1], probabilities, strict=True)
            )
        return entries

    def _equation(self, var: int, entries: Entries) -> str:
        """A row that nothing turns on keeps its probabilities, and its own noise."""
        parents, states, rows = self._tables[var]

        texts = [
            (
                key,
                entries.get((var, row))
                or _draw(zip(states, probabilities, strict=True)),
            )
            for row, (key, probabilities) in enumerate(rows)
        ]
        return _look_up(list(map(_core.quote, parents)), texts)


def _functions(mixture: Mixture) -> tuple[list[tuple[int, int]], Floats, NDArray[Any]]:
    """The cells, the weights, and each function's states. Parts share one noise."""
    parts = [p.responses.functions(p.columns, p.flows) for p in mixture.parts]
    cells = [cell for own, _, _ in parts for cell in own]
    if len(parts) == 1:  # Sums would lose the digits of a small weight.
        _, weights, states = parts[0]
        return cells, weights / weights.sum(), states.reshape(len(weights), -1)
    # Small weights come first, where a sum keeps their digits.
    orders = [np.argsort(weights, kind="stable") for _, weights, _ in parts]
    sums = [np.cumsum(np.sort(weights)) for _, weights, _ in parts]
    cuts = np.unique(np.concatenate([own / own[-1] for own in sums]))
    if len(cuts) * len(cells) > MOST_ENTRIES:
        raise TooLarge(f"a witness needs over {MOST_ENTRIES:,} entries")
    tables = [
        states.reshape(len(own), -1)[order[np.searchsorted(own / own[-1], cuts)]]
        for own, order, (_, _, states) in zip(sums, orders, parts, strict=True)
    ]
    return cells, np.diff(cuts, prepend=0), np.hstack(tables)


def _draw(probabilities: Iterable[tuple[Value, Value]]) -> str:
    """A probability that is a string is an expression."""
    pairs = (
        f"{_core.literal(state)}: {p if isinstance(p, str) else _core.literal(p)}"
        for state, p in probabilities
    )
    return f"categorical({{{', '.join(pairs)}}})"


def _look_up(index: list[str], entries: Iterable[tuple[Sequence[Value], str]]) -> str:
    if not index:
        return next(iter(entries))[1]
    lines = (f"({', '.join(map(_core.literal, key))}): {text}" for key, text in entries)
    return "{" + ",\n ".join(lines) + f"}}[{', '.join(index)}]"


def _probabilities(model: Model, problem: Problem, events: Sequence[Event]) -> Floats:
    """The engine's probability of events that lie in one world each."""
    tables = {var: problem.table(var) for var in {c[0] for e in events for c in e}}
    joint = cache(lambda texts: model.distribution(*texts).to_dict())
    found = []
    for event in events:
        world: dict[str, Value] = {}
        for var, row, _ in event:
            parents, _, rows = tables[var]
            world |= zip(parents, rows[row][0], strict=True)
        values = {problem.names[var]: tables[var][1][state] for var, _, state in event}
        held = literals({name: v for name, v in world.items() if name not in values})
        key = tuple(values.values())
        masses = joint(tuple(counterfactual(name, held) for name in values))
        found.append(masses.get(key if len(key) > 1 else key[0], 0))
    return np.array(found, float)
