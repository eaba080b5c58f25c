"""Where a problem came from: its arguments checked, its notes, and its resamples."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from exactscm.arguments import ALPHA, names_of
from exactscm.base.model import Model
from exactscm.bounding.block import Diagram
from exactscm.bounding.joint_fit import fit_jointly
from exactscm.bounding.memory import within_memory
from exactscm.bounding.problem import Problem, judge, of_data, of_model
from exactscm.bounding.samples import Samples, read_samples
from exactscm.errors import QueryError
from exactscm.graphs.graph import Graph, GraphLike
from exactscm.values import brief, listing


@dataclass(frozen=True)
class Source:
    problem: Problem
    data: tuple[Samples, Diagram] | None = None

    @classmethod
    def of_model(cls, model: Model, assume: object) -> Self:
        with within_memory():
            return cls(of_model(model, _assumptions(assume)))

    @classmethod
    def of_data(
        cls,
        kind: type[Model],
        df: object,
        graph: "GraphLike | None",
        weights: object = None,
        missing: object = "error",
        experiments: object = (),
        states: object = None,
        assume: object = (),
        alpha: object = ALPHA,
    ) -> Self:
        """Fit a graph to data. The fitted model, and so each witness, is a `kind`."""
        if graph is None:
            raise QueryError('bounds from data need a graph, such as "X -> Y; X <-> Y"')
        if not isinstance(alpha, Real) or not 0 <= float(alpha) < 1:
            raise QueryError(
                f"alpha is the level of a test, from 0 to below 1, not {brief(alpha)}"
            )
        parsed, texts = Graph(graph), _assumptions(assume)
        samples = read_samples(df, parsed, experiments, weights, missing, states)
        return cls._fitted(kind, samples, parsed.numbered(), texts, float(alpha))

    @classmethod
    def _fitted(
        cls,
        kind: type[Model],
        samples: Samples,
        diagram: Diagram,
        assume: Sequence[str],
        alpha: float,
    ) -> Self:
        with within_memory():
            problem = of_data(kind, samples, diagram, assume)
            fit_jointly(problem)
        judge(problem.misfits, samples.are_counts, alpha)
        return cls(problem, (samples, diagram))

    def resampled(self, rng: np.random.Generator) -> Self:
        if self.data is None:
            raise QueryError("a model's bounds have no sampling error to bootstrap")
        samples, diagram = self.data
        if not samples.are_counts:
            raise QueryError(
                "a bootstrap needs weights that count units, whole numbers"
            )
        kind, assume = type(self.problem.model), self.problem.assume
        return self._fitted(kind, samples.resampled(rng), diagram, assume, 0)

    def notes(self) -> list[tuple[str, str]]:
        assume = [
            ("Assumes", f"{text}, for every unit.") for text in self.problem.assume
        ]
        if self.data is None:
            return [("Over", "all couplings of the model's tables."), *assume]
        samples = self.data[0]
        states = zip(samples.names, samples.states, strict=True)
        taken = "; ".join(f"{name}: {listing(own, 8)}" for name, own in states)
        notes = [("Fit", self._fit(samples)), *assume]
        notes.append(("States", f"{taken}. No others are taken to be possible."))
        if samples.dropped:
            notes.append(("Rows", f"{samples.dropped:,} left out for missing values."))
        return notes

    def _fit(self, samples: Samples) -> str:
        moved = [misfit for misfit in self.problem.misfits if not misfit.is_met]
        size = f" to {samples.counts.sum():,.0f} rows" if samples.are_counts else ""
        said = f"the graph's factorisation was fitted{size}, "
        if not moved:
            said += "and meets the data exactly."
        else:
            most = max(misfit.distance for misfit in moved)
            said += f"which moved probabilities by up to {most:.2g}"
            if samples.are_counts:
                said += f" (least p-value {min(m.p_value for m in moved):.2g})"
            said += "."
        return said + " Sampling error is not included." * samples.are_counts


def _assumptions(assume: object) -> list[str]:
    return names_of("assume", assume, 'a list of events such as "Y(X=1) >= Y(X=0)"')
