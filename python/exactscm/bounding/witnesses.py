"""A point of the search as an ordinary model, and the engine's check of it."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactscm import _core
from exactscm.arrays import Floats
from exactscm.base.model import Model
from exactscm.bounding.block import Block, Event
from exactscm.bounding.latent import Latent
from exactscm.bounding.problem import Problem
from exactscm.bounding.program import Mixture
from exactscm.bounding.ranges import Range
from exactscm.bounding.search import End
from exactscm.errors import Error, TooLarge
from exactscm.notation import categorical, counterfactual, literals, look_up
from exactscm.table import Table
from exactscm.values import Number, Value

TOLERANCE = 1e-7
MOST_ENTRIES = 1 << 22


class _Mechanism(NamedTuple):
    """What a variable does at each setting of its hidden causes."""

    causes: list[str]
    settings: list[tuple[int, ...]]
    rows: dict[int, NDArray[Any]]
    """For some rows of its table: each setting's state, or its distribution."""


def witness(found: Range, end: End) -> Model:
    """The model at an end. It matches what is known, and gives the query that value."""
    problem = found.problem
    model = _Writer(problem).model(end)
    # An ordered table stands for draws that each have their own noise.
    mean = partial(model.mean, coupling="independent")
    miss = abs(Fraction(mean(found.query, found.given)) - found.value(end.value))
    # The engine works in floats, so its mean too is off by a share of the terms.
    size = max(*map(abs, found.outer), found.scale / 10**6) + 10**11 * max(found.errors)
    misses = {"the query": float(miss / size)}
    for text in problem.assume:
        misses[f"the assumption {text!r}"] = 1 - float(mean(text))
    for block in problem.blocks:
        targets = block.targets.astype(float)
        short = targets - _probabilities(model, problem, block.known)
        # A witness has no missing outcomes, so it need only leave room for the data.
        short = short if block.has_gaps else np.abs(short)
        misses[block.label] = (short / (targets if found.is_exact else 1)).max(
            initial=0
        )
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

    def model(self, end: End) -> Model:
        base = self._problem.model
        found: dict[int, _Mechanism] = {}
        for place, own in end.point.items():
            block = self._problem.blocks[place]
            if isinstance(own, Mixture):
                found |= self._mixture(block, own)
            else:
                found |= self._latent(block, own)
        equations = dict(base.endogenous)
        for var, mechanism in found.items():
            name = self._problem.names[var]
            write = _ordered_table if base.core.is_ordered(name) else _equation
            equations[name] = write(self._problem.table(var), mechanism)
        return type(base)(self._hidden, equations, base.parameters, base.roles)

    def _cause(self, variables: Sequence[int], weights: Iterable[float]) -> str:
        """Add a hidden cause, and give its name."""
        problem = self._problem
        name = "_".join(["U", *(problem.names[var] for var in variables)])
        while name in (*self._hidden, *problem.names, *problem.model.parameters):
            name += "_"
        self._hidden[name] = categorical(enumerate(weights))
        return name

    def _mixture(self, block: Block, mixture: Mixture) -> dict[int, _Mechanism]:
        """One hidden cause, whose states are the response functions."""
        cells, weights, functions = _functions(mixture)
        causes = [self._cause(block.variables, weights)] if cells else []
        settings = list(np.ndindex(*[len(weights)] * len(causes)))
        found = {var: _Mechanism(causes, settings, {}) for var in block.variables}
        for (var, row), states in zip(cells, functions.T, strict=True):
            if var in found:
                found[var].rows[row] = states
        return found

    def _latent(self, block: Block, latent: Latent) -> dict[int, _Mechanism]:
        names = list(map(self._cause, block.causes, latent.causes))
        found = {}
        for var in block.variables:
            own = [n for n, of in zip(names, block.causes, strict=True) if var in of]
            settings = list(np.ndindex(*[len(latent.causes[0])] * len(own)))
            found[var] = _Mechanism(own, settings, {})
        for (var, row), table in latent.cells.items():
            found[var].rows[row] = table
        return found


def _equation(table: "_core._Table", mechanism: _Mechanism) -> str:
    """A row that nothing turns on keeps its probabilities, and its own noise."""
    parents, states, rows = table
    causes = list(map(_core.quote, mechanism.causes))
    # A word that the equation never names would be taken for a typing slip.
    unnamed = [state for state in states if isinstance(state, str)]
    texts = []
    for row, (key, probabilities) in enumerate(rows):
        own = mechanism.rows.get(row)
        if own is not None and own.ndim == 1:
            listed, unnamed = [*(states[k] for k in own), *unnamed], []
            texts.append(
                (key, f"[{', '.join(map(_core.literal, listed))}][{causes[0]}]")
            )
            continue
        if own is not None:
            columns = (
                zip(mechanism.settings, map(_core.literal, c), strict=True)
                for c in own.T
            )
            probabilities = [look_up(causes, column) for column in columns]
        texts.append((key, categorical(zip(states, probabilities, strict=True))))
    return look_up(list(map(_core.quote, parents)), texts)


def _ordered_table(table: "_core._Table", mechanism: _Mechanism) -> Table:
    """Only a table declares an order, so here the hidden causes are more parents."""
    parents, states, rows = table
    certain = np.identity(len(states), int)
    found: list[Any] = []
    for row, (key, probabilities) in enumerate(rows):
        each = [probabilities] * len(mechanism.settings)
        if (own := mechanism.rows.get(row)) is not None:
            each = (certain[own] if own.ndim == 1 else own).tolist()
        found += zip([(*key, *at) for at in mechanism.settings], each, strict=True)
    return Table.from_definition(([*parents, *mechanism.causes], states, found), True)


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


def _probabilities(model: Model, problem: Problem, events: Sequence[Event]) -> Floats:
    """The engine's probability of events that lie in one world each."""
    events = [[c for c in event if c[0] < len(problem.names)] for event in events]
    tables = {var: problem.table(var) for var in {c[0] for e in events for c in e}}
    joint = cache(lambda texts: model.distribution(*texts).to_dict())
    found: list[Number] = []
    for event in events:
        if not event:
            found.append(1)
            continue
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
