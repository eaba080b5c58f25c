"""A tabulated predictor with many values, audited through the joint of its inputs.

A joint of the strata and such a score has a cell for every pair of them. An input and
its counterfactual take few pairs of values, so their joint is small, and the table
gives the score in each of its cells.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple, cast

import numpy as np

from exactscm._core import literal, quote
from exactscm.arrays import Ints, Numbers, distinct, total
from exactscm.fairness.cells import Cells, Context, Scale, places_of
from exactscm.fairness.joints import Joints
from exactscm.notation import holds
from exactscm.values import Value, exact

_SLICE = 1 << 18
"""Cells in one joint, few enough to stay in the cache."""
_MOST_KEYS = 100_000

Chance = Callable[[Ints, Ints], Numbers]
"""From the codes of the factual and the changed score, a number from 0 to 1."""


class _Digit(NamedTuple):
    """A term's part in the context, or in the factual or changed place in the table."""

    role: int
    text: str
    unit: int
    places: Mapping[Value, int]


class _Axis(NamedTuple):
    """An expression in the joint that is asked for."""

    text: str
    shifts: dict[Value, Any]
    """What each value adds to the context, and to the two places in the table."""
    is_coded: bool = False
    """Whether its values are numbers that stand for settings of several terms."""


@dataclass
class BlackBox:
    """The prediction as a code for each setting of its inputs, or -1 if it failed."""

    joints: Joints
    inputs: Mapping[str, Mapping[Value, int]]
    values: list[Value]
    codes: Ints
    _laws: dict[Any, Cells] = field(default_factory=dict)

    @classmethod
    def of(cls, joints: Joints) -> "BlackBox | None":
        call = joints.model.callables.get(joints.prediction)
        if call is None or joints.model.core.draws(joints.prediction):
            return None
        scores: dict[Value, int] = {}
        codes = [
            -1 if isinstance(v, Exception) else scores.setdefault(v, len(scores))
            for v in cast("list[Value | Exception]", call.results)
        ]
        # These may hold more than a variable's states: values of other worlds.
        places = map(places_of, call.domains)
        domains = dict(zip(call.batch.inputs, places, strict=True))
        inputs = {name: domains[name] for name in call.variables}
        table = np.reshape(codes, list(map(len, inputs.values())))
        return cls(joints, inputs, list(scores), table)

    @cached_property
    def scale(self) -> Scale:
        return self.joints.scale(self.values)

    def differs(self, changed: Mapping[str, str]) -> str | None:
        """Where no two settings share a score, it changes just if an input does."""
        read = [
            (name, size)
            for axis, (name, size) in enumerate(
                zip(self.inputs, self.codes.shape, strict=True)
            )
            if np.diff(self.codes, axis=axis).any()
        ]
        if self.codes.min() < 0 or prod(size for _, size in read) > len(self.values):
            return None
        tests = [f"{changed[k]} != {quote(k)}" for k, _ in read if k in changed]
        return " or ".join(tests) or "0"

    def exceeds(self, epsilon: Fraction) -> Chance:
        """Whether two scores are over epsilon apart. A near tie is settled exactly."""
        if not epsilon:
            return np.not_equal
        origin, steps = self.scale
        if steps.dtype == object:
            most = np.array(epsilon, object)
            return lambda own, other: abs(steps[other] - steps[own]) > most
        doubt = 1e-14 * (abs(origin) + abs(steps).max() + float(epsilon))

        def chance(own: Ints, other: Ints) -> Numbers:
            excess = abs(steps[other] - steps[own]) - float(epsilon)
            found, near = excess > 0, np.flatnonzero(abs(excess) <= doubt)
            if len(near):
                pairs, pair = distinct(own[near] * len(steps) + other[near])
                ends = (divmod(int(each), len(steps)) for each in pairs)
                gaps = (exact(self.values[i]) - exact(self.values[k]) for i, k in ends)
                found[near] = np.array([abs(gap) > epsilon for gap in gaps])[pair]
            return found

        return chance

    def proxy(self) -> tuple[Chance, Scale]:
        """A Bernoulli proxy for the changed score, and the scores at its 0 and 1."""
        origin, steps = self.scale
        low, span = steps.min(), np.ptp(steps) or 1
        chances = (steps - low) / span
        scale = self.scale._replace(
            origin=origin + low, steps=np.array([0 * low, span])
        )
        return lambda _, other: chances[other], scale

    def cells(
        self,
        group: Value,
        context: Context,
        changed: Mapping[str, str],
        chance: Chance,
        most: int,
    ) -> Cells | None:
        """The joint of a context and an event of this chance, up to `most` cells."""
        parts = []
        for part in self._scores(group, context, changed, most):
            if part is None:
                return None
            number, own, other, mass = part
            contexts, place = distinct(number)
            ones = chance(own, other)
            for side, share in enumerate((1 - ones, ones)):
                summed = total(place, mass * share, len(contexts))
                parts.append((contexts, np.full(len(contexts), side), summed))
        return Cells(*map(np.concatenate, zip(*parts, strict=True)))

    def law(self, group: Value, context: Context, most: int) -> Cells | None:
        """The joint of a context and the factual score's code."""
        query = group, *context
        if query not in self._laws:
            parts = []
            for part in self._scores(group, context, {}, most):
                if part is None:
                    return None
                number, own, _, mass = part
                parts.append((number, own, mass))
            self._laws[query] = Cells(*map(np.concatenate, zip(*parts, strict=True)))
        return self._laws[query]

    def _scores(
        self, group: Value, context: Context, changed: Mapping[str, str], most: int
    ) -> Iterator[tuple[Ints, Ints, Ints, Numbers] | None]:
        """Contexts, both scores and masses, by slices. None if the table cannot do."""
        axes = self._axes(group, context, changed)
        if axes is None or prod(len(c.shifts) for c in axes) > most:
            yield None
            return
        for (number, *places), mass in self._slices(axes, group):
            own, other = (self.codes.ravel()[place] for place in places)
            yield (
                (number, own, other, mass) if min(own.min(), other.min()) >= 0 else None
            )

    def _axes(
        self, group: Value, context: Context, changed: Mapping[str, str]
    ) -> list[_Axis] | None:
        """An axis for each variable. That of one that changes holds both its values."""
        joints = self.joints
        strata = {name: places_of(joints.model.states(name)) for name, _ in context}
        factual = [(name, quote(name)) for name in self.inputs]
        moved = [(name, changed.get(name, text)) for name, text in factual]
        roles = (context, strata), (factual, self.inputs), (moved, self.inputs)
        digits: dict[str, list[_Digit]] = {}
        for role, (terms, domains) in enumerate(roles):
            unit = 1
            for name, text in reversed(terms):
                joints.check_distinct(name)
                digit = _Digit(role, text, unit, domains[name])
                digits.setdefault(name, []).append(digit)
                unit *= len(domains[name])
                if unit >= 2**62:
                    return None
        axes = []
        for name, own in digits.items():
            texts = list(dict.fromkeys(digit.text for digit in own))
            places = self.inputs.get(name, ())
            if len(texts) > 1 and len(places) ** len(texts) > _MOST_KEYS:
                return None
            seen = joints.settings(texts, holds({joints.x: group}))
            shifts = np.zeros((len(seen), 3), np.int64)
            for role, text, unit, known in own:
                found = [known.get(setting[texts.index(text)], -1) for setting in seen]
                if min(found) < 0:
                    return None
                shifts[:, role] = unit * np.array(found)
            if len(texts) == 1:
                values: list[Value] = [value for (value,) in seen]
                (text,) = texts
            else:
                values, text = list(range(len(seen))), _coded(texts, places, seen)
            by_value = dict(zip(values, shifts, strict=True))
            axes.append(_Axis(text, by_value, is_coded=len(texts) > 1))
        return axes

    def _slices(
        self, axes: list[_Axis], group: Value
    ) -> Iterator[tuple[Ints, Numbers]]:
        """The cells' summed shifts and their masses, given the first few axes."""
        joints, given = self.joints, holds({self.joints.x: group})
        # Evidence cannot name an irrational value, so coded axes go first.
        axes = sorted(axes, key=lambda axis: not axis.is_coded)
        coded, split = sum(axis.is_coded for axis in axes), 0
        while split < coded and prod(len(c.shifts) for c in axes[split:]) > _SLICE:
            split += 1
        outer = axes[:split]
        inner = axes[split:] or [_Axis("0", {0: (0, 0, 0)})]
        settings = joints.settings([c.text for c in outer], given) if outer else {(): 1}
        for setting, weight in settings.items():
            fixed = list(zip(outer, setting, strict=True))
            evidence = " and ".join([given, *(f"{c.text} == {k}" for c, k in fixed)])
            found, mass = joints.joint([c.text for c in inner], evidence, weight)
            # Number the cells, and look up their shifts once for all the axes.
            cell = np.zeros(len(mass), np.uint32)
            totals = sum((c.shifts[k] for c, k in fixed), np.zeros(3, int))[:, None]
            for axis, (values, codes) in zip(inner[::-1], found[::-1], strict=True):
                shifts = np.array([axis.shifts.get(v, (0, 0, 0)) for v in values]).T
                cell += codes * np.uint32(totals.shape[1])
                totals = (shifts[:, :, None] + totals[:, None]).reshape(3, -1)
            yield totals.take(cell, axis=1), mass


def _coded(
    texts: Sequence[str], states: Iterable[Value], seen: Mapping[tuple[Value, ...], Any]
) -> str:
    """A look-up that numbers the settings seen. It lists all, so that none fails."""
    numbers = {setting: number for number, setting in enumerate(seen)}
    entries = (
        f"({', '.join(map(literal, setting))}): {numbers.get(setting, 0)}"
        for setting in product(states, repeat=len(texts))
    )
    return f"{{{', '.join(entries)}}}[{', '.join(texts)}]"
