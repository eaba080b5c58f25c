"""What the data fix of a c-component that has several hidden causes.

The linear program gives a c-component one hidden cause, and so forgets the missing
edges. This finds the events that those identify, as in the napkin graph. It takes the
steps of `graphs.identification` on tables of numbers, and the comments give their lines
in the ID algorithm.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from exactscm.arrays import Floats, Ints
from exactscm.bounding.block import Block, Diagram, Event, Group
from exactscm.bounding.samples import Samples
from exactscm.errors import TooLarge
from exactscm.graphs.identification import reductions
from exactscm.graphs.masks import Masks, bits, mask_of

MOST_SETTINGS = 1 << 22


class Identifier:
    """`parts` are what each sample leaves unset of the c-component. `pooled` has the
    rows that a variable was fitted on, by its c-component among the variables up to it.

    A factor Q[S] is the distribution of S with all else set. It is an array with an
    axis for each variable in the part's family, and NaN where the data say nothing.
    """

    def __init__(
        self,
        samples: Samples,
        diagram: Diagram,
        parts: list[Group],
        pooled: dict[Group, Ints],
    ) -> None:
        self._samples, self._diagram, self._pooled = samples, diagram, pooled
        self._parts, self._masks = parts, Masks.of(diagram, range(len(samples.names)))
        self._factors: dict[tuple[Group, Group], Floats | None] = {}

    def __call__(self, event: Event) -> float | None:
        """The event's probability, if it is a product of identified factors."""
        cells = {var: (row, state) for var, row, state in event}
        if len(cells) < len(event):
            return None
        # Line 4: a factor for each c-component of the variables that are not set.
        probabilities = [
            self._probability(group, cells)
            for group in self._diagram.c_components(cells)
        ]
        found = 0.0 if 0 in probabilities else prod(probabilities)
        return None if np.isnan(found) else found

    def _probability(self, group: Group, cells: dict[int, tuple[int, int]]) -> float:
        world = {var: cells[var][1] for var in group}
        for var in group:
            row = cells[var][0]
            for parent in reversed(self._diagram.parents[var]):
                row, state = divmod(row, len(self._samples.states[parent]))
                if world.setdefault(parent, state) != state:
                    return np.nan
        for part in (part for part in self._parts if group <= part):
            if (group, part) not in self._factors:
                self._factors[group, part] = self._factor(group, part)
            if (factor := self._factors[group, part]) is None:
                continue
            axes = zip(sorted(self._diagram.family(part)), factor.shape, strict=True)
            at = (world.get(var, slice(None)) if size > 1 else 0 for var, size in axes)
            # In the population it is the same at every setting of the other variables.
            estimates = factor[tuple(at)]
            if not np.isnan(estimates).all():
                return float(np.nanmean(estimates))
        return np.nan

    def _factor(self, group: Group, part: Group) -> Floats | None:
        samples, diagram = self._samples, self._diagram
        axes = sorted(diagram.family(part))
        shape = [len(samples.states[var]) for var in axes]
        if prod(shape) > MOST_SETTINGS or len(shape) > 32:
            names = ", ".join(samples.names[var] for var in axes)
            raise TooLarge(
                f"{names} have {prod(shape):,} settings, and the limit where hidden "
                f"causes overlap is {MOST_SETTINGS:,}"
            )

        def summed(table: Floats, variables: Iterable[int]) -> Floats:
            return np.asarray(
                table.sum(tuple(map(axes.index, variables)), keepdims=True)
            )

        among, factor = diagram.c_component(min(group), part), np.ones(shape)
        if not group <= among:
            return None
        if (steps := reductions(self._masks, mask_of(group), mask_of(among))) is None:
            return None
        # Lines 6 and 7: Q[among] is a product of conditional probabilities.
        for var in sorted(among):
            own = diagram.c_component(var, {other for other in among if other <= var})
            read, rows = diagram.family(own), self._pooled[own]
            is_read = np.isin(axes, list(read))
            table = np.zeros(np.where(is_read, shape, 1))
            codes = samples.codes[axes][:, rows] * is_read[:, None]
            np.add.at(table, tuple(codes), samples.counts[rows])
            factor = _times(factor, table, summed(table, [var]))
        for step in steps:
            kept, component = (frozenset(bits(own)) for own in step)
            whole = summed(factor, among - kept)  # Line 2
            if kept == group:
                return whole  # Line 1
            among, factor = component, np.ones(whole.shape)
            for var in sorted(among):  # Line 7
                table = summed(whole, [later for later in kept if later > var])
                factor = _times(factor, table, summed(table, [var]))
        return factor


def tightened(block: Block, events: Sequence[Event]) -> Block:
    """The block, knowing also the identified parts of some events."""
    if block.identify is None:
        return block
    parts = dict.fromkeys(
        part
        for event in events
        for k in range(len(event))
        for part in ((event[k],), (*event[:k], *event[k + 1 :]))
        if part
    )
    found = {part: p for part in parts if (p := block.identify(part)) is not None}
    targets = np.append(block.targets, list(found.values()))
    return replace(block, known=[*block.known, *found], targets=targets)


def _times(factor: Floats, above: Floats, below: Floats) -> Floats:
    """Multiply by a conditional probability. A 0 stays 0, even times 0 / 0."""
    with np.errstate(invalid="ignore"):
        return np.where(factor == 0, 0, factor * above / below)
