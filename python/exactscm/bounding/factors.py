"""The graph's factorisation, fitted to samples: a factor for each c-component.

A c-component's factor is the product of its variables' probabilities, each given its
*blanket*: the earlier variables of the c-component, and their and its own parents (Tian
and Pearl, "A general identification condition for causal effects", 2002).
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import islice
from math import inf
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Floats, Ints, examples, group_rows, total
from exactscm.bounding.block import Block, Diagram, Event, Group
from exactscm.bounding.identify import Identifier
from exactscm.bounding.samples import Samples
from exactscm.errors import TooLarge

MOST_SETTINGS = 200_000
"""Of a c-component and its parents, in the data."""

_MOST_CAUSES = 64
"""More than any search for a model can take, so the rest need not be listed."""


class Misfit(NamedTuple):
    """How far the data are from one of the things that the graph or assumptions say."""

    claim: str
    distance: float
    """The largest change in a probability that the fit makes."""
    is_met: bool
    """Whether every change is no more than rounding."""
    statistic: float
    freedom: int

    @property
    def p_value(self) -> float:
        if self.statistic == inf:
            return 0.0
        from scipy.special import chdtrc

        return float(chdtrc(max(self.freedom, 1), max(self.statistic, 0)))


def is_rounding(moves: Floats, probabilities: Floats) -> bool:
    """Whether some changes are small, and small beside the rarest probability too."""
    return bool((moves <= np.minimum(1e-9, 1e-3 * probabilities)).all())


class Factor(NamedTuple):
    block: Block
    probabilities: Floats
    """The known events' probabilities, before any are moved to suit mechanisms."""
    counts: Floats
    """The units behind each known event."""
    freedom: int
    """The number of free probabilities."""
    is_saturated: bool
    """Whether mechanisms can give it any probabilities at all."""


class Factorisation:
    """Each variable's probabilities given its blanket, pooled over the samples."""

    def __init__(self, samples: Samples, diagram: Diagram) -> None:
        self._samples, self._diagram = samples, diagram
        self._probabilities = np.ones(samples.codes.shape)
        self._freedom = [0] * len(samples.names)
        self._histories = [samples.regimes]
        """For each variable, the rows numbered by their sample and all before it."""
        for codes in samples.codes:
            self._histories.append(
                group_rows([self._histories[-1], codes], len(codes))[0]
            )
        self._pooled: dict[Group, Ints] = {}
        self.misfits: list[Misfit] = []
        self.factors: list[Factor] = []
        for component in diagram.c_components():
            for var in sorted(component):
                self._fit(var, component)
            self.factors.append(self._factor(component))

    def _rows(self, regimes: list[int]) -> Ints:
        return np.flatnonzero(np.isin(self._samples.regimes, regimes))

    def _fit(self, var: int, component: Group) -> None:
        samples, pools = self._samples, defaultdict(list)
        for regime, natural in enumerate(samples.natural):
            if var in natural:
                earlier = {other for other in natural & component if other <= var}
                pools[self._diagram.c_component(var, earlier)].append(regime)
        for own, regimes in pools.items():
            rows, blanket = self._rows(regimes), self._diagram.family(own) - {var}
            self._pooled[own] = rows
            strata = samples.groups(blanket, rows)
            pairs = samples.groups([*blanket, var], rows)
            counts = samples.counts[rows]
            self._probabilities[var, rows] = _sums(pairs, counts) / _sums(
                strata, counts
            )
            self._freedom[var] += strata[1] * (len(samples.states[var]) - 1)
            # Whether an outcome is missing may depend on anything, so that has no test.
            if (len(blanket) < var or len(regimes) > 1) and not samples.has_gaps(var):
                self._test(var, blanket, rows, strata, pairs)

    def _test(
        self,
        var: int,
        blanket: Group,
        rows: Ints,
        strata: tuple[Ints, int],
        pairs: tuple[Ints, int],
    ) -> None:
        """Compare the fit with the frequencies given everything earlier.

        G is too large in sparse tables, and Pearson's statistic where two rare values
        meet, so the smaller counts.
        """
        samples = self._samples
        counts, regimes = samples.counts[rows], samples.regimes[rows]

        histories, ends = (
            group_rows([self._histories[v][rows]], len(rows)) for v in (var, var + 1)
        )
        each = examples(*ends)
        seen = total(ends[0], counts, ends[1])
        expected = (_sums(histories, counts) * self._probabilities[var, rows])[each]
        sizes = total(strata[0], counts, strata[1])
        pearson = total(strata[0][each], seen**2 / expected, strata[1]) - sizes
        ways = [
            total(strata[0][examples(*finer)], None, strata[1]) - 1
            for finer in (histories, pairs)
        ]
        if not (freedom := int(ways[0] @ ways[1])):
            return
        statistic = min(2 * seen @ np.log(seen / expected), pearson @ (1 - 1 / sizes))
        units = np.bincount(regimes, counts)[regimes[each]]
        moves = np.abs(seen - expected) / units
        others = [samples.names[v] for v in range(var) if v not in blanket]
        others = others if len(others) <= 8 else ["the variables before it"]
        others += ["the experiment"] * bool(np.ptp(regimes))
        claim = f"{samples.names[var]} is independent of {', '.join(others)}"
        if blanket:
            claim += f" given {', '.join(samples.names[v] for v in sorted(blanket))}"
        is_met = is_rounding(moves, seen / units)
        self.misfits.append(
            Misfit(claim, moves.max(), is_met, float(statistic), freedom)
        )

    def _factor(self, component: Group) -> Factor:
        """A known event for each seen setting of the c-component and its parents.

        An unseen setting needs none. If its parents' values were seen, the known events
        already use up their probability. If not, nothing constrains it.
        """
        samples, diagram, pools = self._samples, self._diagram, defaultdict(list)
        label = ", ".join(samples.names[var] for var in sorted(component))
        for regime, natural in enumerate(samples.natural):
            if natural & component:
                pools[natural & component].append(regime)
        block = Block(sorted(component), label, [], np.zeros(0))
        counts = np.zeros(0)
        pooled = {own: self._rows(regimes) for own, regimes in pools.items()}
        for own, rows in pooled.items():
            ids, count = samples.groups(diagram.family(own), rows)
            if count > MOST_SETTINGS and len(component) > 1:
                raise TooLarge(
                    f"cannot bound {label}: with their parents they have {count:,} "
                    f"settings in the data, and the limit is {MOST_SETTINGS:,}"
                )
            each, members = rows[examples(ids, count)], sorted(own)
            events: Iterable[Event]
            events = zip(*(self._cells(v, each) for v in members), strict=True)
            if gapped := set(filter(samples.has_gaps, own)):
                block.has_gaps = True
                settings, _ = samples.groups(diagram.family(own) - gapped, each)
                rows_of_gaps = (settings + len(block.known)).tolist()
                events = map(partial(self._with_gaps, gapped), events, rows_of_gaps)
            block.known += events
            targets = self._probabilities[members][:, each].prod(0)
            block.targets = np.append(block.targets, targets)
            counts = np.append(counts, total(ids, samples.counts[rows], count))
        if not diagram.is_clique(component):
            block.causes = sorted(
                map(sorted, islice(diagram.hidden_causes(component), _MOST_CAUSES))
            )
        if block.causes and not block.has_gaps:
            block.identify = Identifier(samples, diagram, list(pooled), self._pooled)
        freedom = sum(self._freedom[var] for var in component)
        is_saturated = self._is_saturated(component, len(pools))
        return Factor(block, block.targets, counts, freedom, is_saturated)

    def _with_gaps(self, gapped: set[int], event: Event, row: int) -> Event:
        """An event on outcomes that may be missing (Manski, "Anatomy of the selection
        problem", 1989).

        Each has an indicator in its block, numbered after all the variables, with a row
        for each setting of the rest. Where that is 1, the outcome's cell is left open.
        """
        states, cells = self._samples.states, []
        for var, own_row, state in event:
            is_missing = state == len(states[var])
            if not is_missing:
                cells.append((var, own_row, state))
            if var in gapped:
                cells.append((len(states) + var, row, int(is_missing)))
        return tuple(sorted(cells))

    def _is_saturated(self, component: Group, pools: int) -> bool:
        """Whether there is one sample, and each member reads all outside parents."""
        outside = self._diagram.family(component) - component
        parents = (self._diagram.parents[var] for var in component)
        return pools <= 1 and all(map(outside.issubset, parents))

    def _cells(self, var: int, rows: Ints) -> list[tuple[int, int, int]]:
        """For some rows of data, the variable's row in its table and its state."""
        samples, places = self._samples, np.zeros(len(rows), int)
        for parent in self._diagram.parents[var]:
            places = places * len(samples.states[parent]) + samples.codes[parent, rows]
        states = samples.codes[var, rows].tolist()
        return [(var, *cell) for cell in zip(places.tolist(), states, strict=True)]


def _sums(groups: tuple[Ints, int], counts: Floats) -> Floats:
    """For each row, the count of its group."""
    return total(groups[0], counts, groups[1])[groups[0]]
