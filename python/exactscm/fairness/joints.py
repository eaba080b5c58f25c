"""One model's joint distributions, with values coded alike from one to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from exactscm._core import literal, quote
from exactscm.arrays import Ints, Numbers
from exactscm.errors import QueryError, TooLarge
from exactscm.fairness.arguments import holds, term, unused_prefix
from exactscm.fairness.black_box import BlackBox
from exactscm.fairness.grouping import Cells, places_of
from exactscm.fairness.paths import Paths
from exactscm.model import SCM
from exactscm.values import Value, exact

WIDE = 1 << 18
_LEAST_FLOAT = 1e-290


class Scale(NamedTuple):
    """The number that each code stands for, as a step from an origin to keep digits."""

    origin: Any
    steps: Numbers


@dataclass
class Subject:
    """A model under audit, and the parts that its variables play."""

    model: SCM
    x: str
    prediction: str
    truth: str | None
    features: Sequence[str]
    paths: Paths | None
    options: Mapping[str, Any]
    _known: dict[Any, Cells] = field(default_factory=dict)
    _distinct: set[str] = field(default_factory=set)
    _tossing: dict[Any, "Subject"] = field(default_factory=dict)

    @cached_property
    def shares(self) -> dict[Value, Any]:
        """The groups that occur, and their probabilities."""
        return self.distribution(quote(self.x), None)

    @cached_property
    def predictions(self) -> dict[Value, int]:
        return places_of(self.model.states(self.prediction))

    @cached_property
    def is_numeric(self) -> bool:
        return not any(isinstance(value, str) for value in self.predictions)

    def check_numeric(self) -> None:
        if not self.is_numeric:
            raise QueryError(f"{self.prediction} takes strings, which have no mean")

    def scale(self, values: Sequence[Any] | None = None) -> Scale:
        """Of the predictions seen so far, or of some other numbers."""
        self.check_numeric()
        numbers: list[Any] = list(self.predictions if values is None else values)
        if self.options.get("exact"):
            return Scale(Fraction(0), np.array(list(map(exact, numbers)), object))
        try:
            steps = np.array([number - numbers[0] for number in numbers], float)
            return Scale(float(numbers[0]), steps)
        except OverflowError:
            raise QueryError(
                f"{self.prediction} is too large for a float: pass exact=True"
            ) from None

    @cached_property
    def width(self) -> int:
        """The cells in a joint of the strata and the prediction."""
        sizes = [len(self.model.states(name)) for name in self.free_features]
        return len(self.predictions) * prod(sizes)

    @property
    def is_wide(self) -> bool:
        return len(self.predictions) > 2 and self.width > WIDE

    @cached_property
    def black_box(self) -> BlackBox | None:
        """The table of a wide score that came from a callable or an estimator."""
        return BlackBox.of(self) if self.is_wide else None

    @cached_property
    def free_features(self) -> list[str]:
        """A feature that the others fix would widen each joint, and add no stratum."""
        return [name for name in self.features if not self.is_decided(name)]

    def is_decided(self, name: str) -> bool:
        """Whether a variable's equation reads only the stratum, and draws nothing."""
        stratum = {self.x, *self.features}
        return not self.model.core.draws(name) and stratum >= set(
            self.model.parents(name)
        )

    def as_coins(
        self, group: Value, scores: tuple[str, str]
    ) -> tuple["Subject", tuple[str, str], Scale]:
        """For each score a coin, whose chance of heads is linear in that score."""
        seen = [
            *self.predictions,
            *self.distribution(scores[1], holds({self.x: group})),
        ]
        least, most = exact(min(seen)), exact(max(seen))
        margin = (most - least) / 8  # an irrational score is seen rounded
        ends = low, high = least - margin, most + margin
        name = unused_prefix(self.model)
        if ends not in self._tossing:
            chance = f"({scores[0]} - {literal(low)}) / ({literal(high - low)})"
            model = self.model.changed(equations={name: f"bernoulli({chance})"})
            self._tossing[ends] = replace(self, model=model, _known={})
        tossed = (
            name if scores[1] == scores[0] else term(name, {self.prediction: scores[1]})
        )
        return self._tossing[ends], (name, tossed), self.scale(ends)

    def known_truth(self) -> str:
        if self.truth is None:
            raise QueryError("this needs the true outcome: name it, as truth=")
        return self.truth

    def had(self, name: str, group: Value | None) -> str:
        """A variable had everyone been of this group, or with None as it is."""
        if group is None or self.x not in self.model.ancestors(name):
            return quote(name)
        return term(name, {self.x: literal(group)})

    def distribution(self, expression: str, given: str | None) -> dict[Value, Any]:
        return {v: mass for (v,), mass in self.settings([expression], given).items()}

    def settings(
        self, texts: Sequence[str], given: str | None
    ) -> dict[tuple[Value, ...], Any]:
        """The values that expressions take together, and their probabilities."""
        columns, masses = self.joint(texts, given)
        rows = (map(values.__getitem__, codes.tolist()) for values, codes in columns)
        found: dict[tuple[Value, ...], Any] = {}
        for setting, mass in zip(zip(*rows, strict=True), masses, strict=True):
            found[setting] = found.get(setting, 0) + mass
        return found

    def check_distinct(self, name: str) -> None:
        """Irrational values arrive as floats, in which two may look alike."""
        if name in self._distinct:
            return
        states = self.model.core.states(name)
        if len(set(states)) < len(states):
            raise QueryError(
                f"{name} takes values too close for a float to tell apart: round it"
            )
        self._distinct.add(name)

    def cells(
        self,
        group: Value,
        context: Sequence[tuple[str, str]],
        outcome: str,
        coding: dict[Value, int],
    ) -> Cells:
        """`context` pairs each expression with the variable whose states it takes."""
        query = group, tuple(context), outcome
        if query not in self._known:
            states = [self.model.states(name) for name, _ in context]
            for name, _ in context:
                self.check_distinct(name)
            texts = [*(text for _, text in context), outcome]
            try:
                if prod(map(len, states)) >= 2**62:
                    raise TooLarge("there are too many strata to list")
                columns, masses = self.joint(texts, holds({self.x: group}))
            except TooLarge as refusal:
                raise TooLarge(
                    f"{refusal}. Name fewer features=, or round {self.prediction} "
                    "to fewer values"
                ) from None
            number, factual = (
                np.zeros(len(masses), np.int64),
                np.ones(len(masses), bool),
            )
            for known, column in zip(states, columns, strict=False):
                places = places_of(known)
                digit = _recode(column, places)
                number *= len(known)
                number += digit
                if len(places) > len(known):  # such a context has nothing to match
                    factual &= digit < len(known)
            outcomes = _recode(columns[-1], coding)
            self._known[query] = Cells(
                number[factual], outcomes[factual], masses[factual]
            )
        return self._known[query]

    def joint(
        self, texts: Sequence[str], given: str | None, weight: Any = 1
    ) -> tuple[Any, Numbers]:
        columns, masses = self.model.answer("joint", self.options, texts, given)
        masses = np.asarray(masses) * weight
        if masses.dtype != object and masses.min() < _LEAST_FLOAT:
            raise QueryError("a stratum is too rare for a float: pass exact=True")
        return columns, masses


def _recode(column: Any, places: dict[Value, int]) -> Ints:
    """Another world may hold values that this one lacks. They get the next places."""
    values, codes = column
    found: Ints = np.array([places.setdefault(v, len(places)) for v in values])[codes]
    return found
