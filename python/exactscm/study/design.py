"""What a study tried, as its result keeps it. It holds no estimator, so it pickles."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from exactscm.scm import SCM
from exactscm.study.estimands import Truth
from exactscm.study.samples import Samples
from exactscm.sweep.run import naming
from exactscm.values import Value


class Scenario(NamedTuple):
    """One point of the grid, at one size."""

    point: Mapping[str, Value]
    model: SCM
    truths: Mapping[str, Truth]
    samples: Samples


class Case(NamedTuple):
    """One estimator of one estimand, in the scenario with this number."""

    scenario: int
    estimator: str
    measure: str


class Design(NamedTuple):
    scenarios: Sequence[Scenario]
    estimators: Sequence[str]
    estimands: Mapping[str, str] | None
    """None for the 18 measures, of which an estimator answers those that it likes."""
    repeats: int | None
    """None for all the possible samples."""
    level: float
    hidden: Sequence[str]
    is_observational: bool
    """Whether the rows come from the observed distribution."""
    options: Mapping[str, Any]

    @property
    def has_names(self) -> bool:
        """Whether the estimators were given by name."""
        return list(self.estimators) != [""]

    @property
    def parameters(self) -> list[str]:
        return list(self.scenarios[0].point)

    @property
    def sizes(self) -> list[int]:
        return sorted({scenario.samples.n for scenario in self.scenarios})


def at_point(point: Mapping[str, Value]) -> AbstractContextManager[None]:
    """Make a refusal say at which point of a grid it arose, if there is a grid."""
    return naming(point) if point else nullcontext()
