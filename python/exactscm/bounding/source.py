"""Where a problem came from: its arguments checked, its notes, and its resamples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

from exactscm import _core
from exactscm.arguments import ALPHA, names_of, text
from exactscm.base.model import Model
from exactscm.bounding.block import Diagram
from exactscm.bounding.joint_fit import fit_jointly
from exactscm.bounding.problem import Problem, judge, of_data, of_model
from exactscm.bounding.reading import Reader
from exactscm.bounding.samples import Samples
from exactscm.errors import QueryError
from exactscm.graphs.graph import Graph, GraphLike
from exactscm.values import brief, listing


@dataclass(frozen=True)
class Source:
    problem: Problem
    data: tuple[Samples, Diagram] | None = None
    shared: dict[object, Any] = field(default_factory=dict)
    """What one result worked out from resamples, for the others of a report."""

    @classmethod
    def of_model(cls, model: Model, assume: object) -> Self:
        return cls(of_model(model, _assumptions(assume)))

    @classmethod
    def of_data(
        cls,
        kind: type[Model],
        df: object,
        graph: "GraphLike | None",
        query: object,
        assume: object = (),
        alpha: object = ALPHA,
        **reading: Any,
    ) -> Self:
        """Fit a graph to data. The fitted model, and so each witness, is a `kind`.

        The outcome is the last variable that `query` names. `reading` is for `Reader`.
        """
        if graph is None:
            raise QueryError('bounds from data need a graph, such as "X -> Y; X <-> Y"')
        if not isinstance(alpha, Real) or not 0 <= float(alpha) < 1:
            raise QueryError(
                f"alpha is the level of a test, from 0 to below 1, not {brief(alpha)}"
            )
        parsed, texts = Graph(graph), _assumptions(assume)
        named = _core.names_in(text("the query", query))
        outcome = next((name for name in parsed.order[::-1] if name in named), None)
        samples = Reader(parsed, outcome, **reading).read(df)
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
        problem = of_data(kind, samples.filled(), diagram, assume)
        fit_jointly(problem)
        judge(problem.misfits, samples.are_counts, alpha)
        return cls(problem, (samples, diagram))

    @property
    def has_sampling_error(self) -> bool:
        return self.data is not None and any(self.data[0].designs)

    def sampled(self) -> Samples:
        """The data, which must have sampling error."""
        if self.data is None:
            raise QueryError("a model's bounds have no sampling error to bootstrap")
        if not self.has_sampling_error:
            raise QueryError(
                "a bootstrap needs weights that count units, whole numbers, or "
                'weighting="sampling"'
            )
        return self.data[0]

    def refitted(self, samples: Samples) -> Self:
        """The same graph and assumptions, fitted to other data with no test."""
        assert self.data is not None
        kind, assume = type(self.problem.model), self.problem.assume
        return self._fitted(kind, samples, self.data[1], assume, 0)

    def notes(self) -> list[tuple[str, str]]:
        assume = [
            ("Assumes", f"{each}, for every unit.") for each in self.problem.assume
        ]
        if self.data is None:
            return [("Over", "all couplings of the model's tables."), *assume]
        samples = self.data[0]
        if samples.at_random is not None and samples.has_gaps(samples.at_random):
            name = samples.names[samples.at_random]
            claim = f"{name} is missing at random, given the other variables."
            assume.append(("Assumes", claim))
        states = zip(samples.names, samples.states, strict=True)
        taken = "; ".join(f"{name}: {listing(own, 8)}" for name, own in states)
        possible = "States", f"{taken}. No others are taken to be possible."
        return [("Fit", self._fit(samples)), *assume, possible, *samples.notes]

    def _fit(self, samples: Samples) -> str:
        moved = [misfit for misfit in self.problem.misfits if not misfit.is_met]
        size = f" to {samples.counts.sum():,.0f} rows" if samples.are_counts else ""
        said = f"the graph's factorisation was fitted{size}, "
        if not moved:
            said += "and moved no probability."
        else:
            most = max(misfit.distance for misfit in moved)
            said += f"which moved probabilities by up to {most:.2g}"
            if samples.are_counts:
                said += f" (least p-value {min(m.p_value for m in moved):.2g})"
            said += "."
        if self.has_sampling_error:
            said += " The ends leave out sampling error, which the bootstrap gives."
        return said


def _assumptions(assume: object) -> list[str]:
    return names_of("assume", assume, 'a list of events such as "Y(X=1) >= Y(X=0)"')
