"""How a column is distributed around its linear predictor, eta."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from exactscm.arrays import Floats


@dataclass(frozen=True)
class Gaussian:
    """Mean eta."""

    variance: float = 1.0
    support = "numbers"

    def allows(self, x: Floats) -> bool:
        return True

    def log_density(self, x: Floats, eta: Floats) -> Floats:
        found: Floats = (x - eta) ** 2 / self.variance
        return -0.5 * (found + float(np.log(2 * np.pi * self.variance)))

    def derivatives(self, x: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The log density's first derivative in eta, and its second negated."""
        return (x - eta) / self.variance, np.full(eta.shape, 1 / self.variance)


class Count(ABC):
    """A whole number: the quantile of its distribution at a uniform noise."""

    support: str
    largest: float

    def allows(self, x: Floats) -> bool:
        return bool(((x >= 0) & (x <= self.largest) & (x == x.round())).all())

    @abstractmethod
    def log_density(self, x: Floats, eta: Floats) -> Floats: ...

    @abstractmethod
    def derivatives(self, x: Floats, eta: Floats) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def link(self, mean: float) -> float:
        """The eta that gives nearly this mean, finite even at the support's edge."""

    @abstractmethod
    def at_most(self, k: Floats, eta: Floats) -> Floats: ...

    @abstractmethod
    def above(self, k: Floats, eta: Floats) -> Floats: ...


@dataclass(frozen=True)
class Poisson(Count):
    """Mean exp(eta)."""

    support = "whole numbers from 0"
    largest = 1e9

    @staticmethod
    def _rate(eta: Floats) -> Floats:
        return np.exp(np.minimum(eta, 100))  # a far node has weight 0, not NaN

    def log_density(self, x: Floats, eta: Floats) -> Floats:
        return x * eta - self._rate(eta) - special.gammaln(x + 1)

    def derivatives(self, x: Floats, eta: Floats) -> tuple[Floats, Floats]:
        rate = self._rate(eta)
        return x - rate, rate

    def link(self, mean: float) -> float:
        return float(np.log(mean + 1e-3))

    def at_most(self, k: Floats, eta: Floats) -> Floats:
        return np.where(k < 0, 0, special.pdtr(np.maximum(k, 0), self._rate(eta)))

    def above(self, k: Floats, eta: Floats) -> Floats:
        return np.where(k < 0, 1, special.pdtrc(np.maximum(k, 0), self._rate(eta)))


@dataclass(frozen=True)
class Bernoulli(Count):
    """Mean logistic(eta)."""

    support = "0 and 1"
    largest = 1

    def log_density(self, x: Floats, eta: Floats) -> Floats:
        return x * eta - np.maximum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))

    def derivatives(self, x: Floats, eta: Floats) -> tuple[Floats, Floats]:
        p = special.expit(eta)
        return x - p, p * (1 - p)

    def link(self, mean: float) -> float:
        return float(np.log((mean + 1e-3) / (1 - mean + 1e-3)))

    def at_most(self, k: Floats, eta: Floats) -> Floats:
        return np.where(k == 0, special.expit(-eta), k > 0)

    def above(self, k: Floats, eta: Floats) -> Floats:
        return np.where(k == 0, special.expit(eta), k < 0)


Family = Gaussian | Count

FAMILIES: dict[str, Family] = {
    "gaussian": Gaussian(),
    "poisson": Poisson(),
    "bernoulli": Bernoulli(),
}
