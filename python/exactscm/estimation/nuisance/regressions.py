"""The default nuisances: generalised linear models on splines and one-hot labels."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactscm.estimation.nuisance.design_matrix import DesignMatrix, Floats32
from exactscm.estimation.nuisance.features import design_of
from exactscm.estimation.nuisance.folds import Folds
from exactscm.estimation.nuisance.glm import (
    Fit,
    Target,
    mean_of,
    refit,
    slope_of,
    undersmoothed,
)
from exactscm.estimation.nuisance.interactions import Interactions
from exactscm.estimation.onestep import Means, Regression
from exactscm.estimation.sample import OTHERS, Sample
from exactscm.tabular.columns import Column, Floats, cells, examples, total

MOST_ROWS = 10**10
"""By count. Past it, the ridges are lost in the rounding of the Hessians."""

_LEAST_GAIN = 0.005
"""What a product must be worth in a propensity, where it makes the weights wilder.
The outcome's models take every product that is significant, which removes the bias."""

_OUTCOME_RIDGES = 1 / 25
"""The share of its tuned ridges that a regression keeps. Those that predict best shrink
too much for an interval: times the propensity's shrinkage, that is left as a bias."""

_OVERLAP_RIDGES = 1 / 8


class Patterns:
    """The distinct settings of the group and some columns: the rows of a design."""

    def __init__(self, sample: Sample, columns: Sequence[Column]) -> None:
        self.ids, self.count = cells([sample.group_column(), *columns], len(sample.y))
        self.examples = examples(self.ids, self.count)
        self.group = sample.group[self.examples]
        self.counts = total(self.ids, sample.counts, self.count)
        self.sizes = sample.sizes()
        own = [column.take(self.examples) for column in columns]
        self._design = design_of(own, self.counts)
        self._interactions = Interactions(own, self.counts)

    def regression(
        self, group: int, sums: Floats, squares: float, logistic: bool
    ) -> "Model":
        """Regress a value on the columns in one group, from its sums by pattern."""
        rows = self._of(group, group)
        target = Target(self.counts[rows], sums[rows], squares, logistic)
        design, fit = self._interactions.fit(self._design, rows, target, 0)
        return Model(rows, design, undersmoothed(design, fit, _OUTCOME_RIDGES))

    @cached_property
    def propensities(self) -> dict[int, "Model"]:
        """x1 against x0, and any third group against those two."""
        return {g: self._propensity(g) for g in (1, OTHERS) if self.sizes[g]}

    def overlap_logits(self, group: int) -> Floats:
        """A propensity on all the rows, as the test of overlap takes it.

        Lighter ridges keep it from hiding labels that one group lacks. Van Houwelingen
        and le Cessie's shrinkage then takes out what chance alone would fit, which in a
        small group is most of it.
        """
        model, sums = self.propensities[group], self.counts * (self.group == group)
        fit = undersmoothed(model.design, model.fit, _OVERLAP_RIDGES)
        training = (each[None].astype(np.float32) for each in (self.counts, sums))
        logits = model._replace(fit=fit).linear_by_fit(*training)[0].astype(np.float64)
        base = np.log(self.sizes[group] / self.sizes[:group].sum())
        losses = np.logaddexp(0, logits) - np.logaddexp(0, base)
        gain = 2 * (sums * (logits - base) - self.counts * losses)[model.rows].sum()
        freedom = (1 - fit.ridge * np.diag(fit.inverse))[1:].sum()
        return base + max(1 - freedom / max(gain, 1e-9), 0) * (logits - base)  # type: ignore[no-any-return]

    def _propensity(self, group: int) -> "Model":
        rows = self._of(0, group)
        counts = self.counts[rows]
        target = Target(
            counts, counts * (self.group[rows] == group), self.sizes[group], True
        )
        return Model(
            rows, *self._interactions.fit(self._design, rows, target, _LEAST_GAIN)
        )

    def _of(self, first: int, last: int) -> slice:
        """The patterns of a run of groups."""
        return slice(*np.searchsorted(self.group, [first, last + 1]).tolist())


class Model(NamedTuple):
    """A regression on some patterns, which predicts for all."""

    rows: slice
    design: DesignMatrix
    fit: Fit

    def linear(self) -> Floats32:
        return self.design.times(self.fit.coefficients[None])[0]  # type: ignore[no-any-return]

    def linear_by_fit(self, counts: Floats32, sums: Floats32) -> Floats32:
        """A line of predictions for each line of training counts and sums."""
        own = self.design.take(self.rows)
        training = counts[:, self.rows], sums[:, self.rows]
        return self.design.times(refit(own, self.fit, *training))


def log_densities(logits: dict[int, Floats], sizes: Floats) -> dict[int, Floats]:
    """log P(row | group) for each group, from the logits of `Patterns.propensities`."""
    logs = {0: np.zeros(len(logits[1])), 1: logits[1].astype(np.float64)}
    if OTHERS in logits:
        logs[OTHERS] = logits[OTHERS] + np.logaddexp(0, logs[1])
    return {g: each - np.log(sizes[g]) for g, each in logs.items()}


class Regressions:
    """The models of a sample, tuned on all its rows and refitted for each fold."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._z = Patterns(sample, sample.z)
        self._zw = Patterns(sample, [*sample.z, *sample.w]) if sample.w else self._z
        self._logs: dict[tuple[str, ...], dict[int, Floats]] = {}

    def log_density(self, columns: Sequence[Column], group: int) -> Floats:
        """As `overlap.LogDensity`. Without folds, no refusal depends on the seed."""
        sample, names = self._sample, tuple(column.name for column in columns)
        if names not in self._logs:
            if names == tuple(column.name for column in sample.z):
                patterns = self._z
            elif len(names) == len(sample.z) + len(sample.w):
                patterns = self._zw
            else:
                patterns = Patterns(sample, columns)
            logits = {
                g: patterns.overlap_logits(g)[patterns.ids]
                for g in patterns.propensities
            }
            self._logs[names] = log_densities(logits, patterns.sizes)
        return self._logs[names][group]

    def logits(self, folds: Folds, with_w: bool) -> dict[int, Floats]:
        """The propensities' logits for each held-out row."""
        patterns = self._zw if with_w else self._z
        counts = _training(patterns, folds, 1.0)
        return {
            g: _held(
                patterns,
                folds,
                model.linear_by_fit(counts, counts * (patterns.group == g)),
            )
            for g, model in patterns.propensities.items()
            if g == 1 or not with_w
        }

    def means(self, folds: Folds) -> Means:
        """The regressions, for each held-out row."""
        sample, z, zw = self._sample, self._z, self._zw
        found = Means({}, {})
        if sample.z:
            z_counts = _training(z, folds, 1.0)
            for a in (0, 1):
                found.nested[a, a] = _held_out(
                    z, folds, *self._of_y(z, folds, z_counts, a)
                )
        if not sample.w:
            return found
        counts = _training(zw, folds, 1.0)
        within = z.ids[zw.examples]
        starts = np.flatnonzero(np.diff(within, prepend=-1))
        for a, b in (0, 1), (1, 0):
            model, by_fit = self._of_y(zw, folds, counts, a)
            found.outcome[a] = _held_out(zw, folds, model, by_fit)
            if sample.z:
                mean = mean_of(model.linear().astype(np.float64), sample.binary)
                mass = zw.counts * mean * (zw.group == b)
                sums = total(within, mass, z.count)
                outer = z.regression(b, sums, float(mass @ mean), sample.binary)
                training = np.add.reduceat(
                    counts * mean_of(by_fit, sample.binary), starts, 1
                )
                by_fit = outer.linear_by_fit(z_counts, training)
                found.nested[a, b] = _held_out(z, folds, outer, by_fit)
        return found

    def _of_y(
        self, patterns: Patterns, folds: Folds, counts: Floats32, group: int
    ) -> tuple[Model, Floats32]:
        """The regression of y in one group, and each fit's linear predictions."""
        sample = self._sample
        mass = sample.counts * sample.y * (sample.group == group)
        sums = total(patterns.ids, mass, patterns.count)
        model = patterns.regression(group, sums, float(mass @ sample.y), sample.binary)
        return model, model.linear_by_fit(
            counts, _training(patterns, folds, folds.sample.y)
        )


def _held_out(
    patterns: Patterns, folds: Folds, model: Model, by_fit: Floats32
) -> Regression:
    ids, logistic = patterns.ids[folds.rows], model.fit.logistic
    slope = slope_of(mean_of(model.linear(), logistic), logistic)

    def sensitivity(weights: Floats) -> Floats:
        gradient = model.design.transposed(
            (total(ids, weights, patterns.count) * slope)[None]
        )
        return model.design.times(gradient @ model.fit.inverse)[0][ids]  # type: ignore[no-any-return]

    return Regression(mean_of(_held(patterns, folds, by_fit), logistic), sensitivity)


def _training(patterns: Patterns, folds: Folds, values: Floats | float) -> Floats32:
    """For each fit and pattern, the sum of a value over the rows that it trains on."""
    places = folds.fit * patterns.count + patterns.ids[folds.rows]
    held = total(places, folds.sample.counts * values, folds.fits * patterns.count)
    held = held.reshape(folds.fits, -1)
    return (held.sum(0) - folds.shuffles * held).astype(np.float32)  # type: ignore[no-any-return]


def _held(patterns: Patterns, folds: Folds, by_fit: Floats32) -> Floats:
    """Each row's prediction by the fit that held it out."""
    return by_fit[folds.fit, patterns.ids[folds.rows]].astype(np.float64)
