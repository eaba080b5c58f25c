"""Nuisances from the user's own scikit-learn estimators."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from exactscm.errors import QueryError
from exactscm.estimation.nuisance.folds import Folds
from exactscm.estimation.nuisance.matrices import Matrix, matrix_for
from exactscm.estimation.onestep import Means, Regression
from exactscm.estimation.sample import Sample
from exactscm.tabular.columns import Floats, Ints
from exactscm.values import brief


def check_learner(role: str, learner: object) -> None:
    if learner is None:
        return
    method = "predict_proba" if role == "classifier" else "predict"
    fits = all(hasattr(learner, name) for name in ("fit", "get_params", method))
    if (
        isinstance(learner, type)
        or not fits
        or (role == "regressor" and hasattr(learner, "predict_proba"))
    ):
        raise QueryError(
            f"{role} must be a scikit-learn {role}, such as "
            f"HistGradientBoosting{role.title()}(), not {brief(learner)}"
        )


class Learners:
    """Learners get a row for each count."""

    def __init__(self, sample: Sample, folds: Folds, seed: int) -> None:
        self._sample, self._folds, self._seed = sample, folds, seed

    def logits(self, classifier: Any, with_w: bool) -> dict[int, Floats]:
        sample = self._sample
        features = matrix_for(classifier, sample, with_w)
        groups = [1, 2] if sample.sizes()[2] and not with_w else [1]
        found = {g: np.empty(len(self._folds.rows)) for g in groups}
        for held, tested, trained in self._splits():
            for g in groups:
                rows = trained[sample.group[trained] <= g]
                model = self._fit(classifier, features, rows, sample.group[rows] == g)
                p = _predict(model, features, tested).clip(1e-9, 1 - 1e-9)
                found[g][held] = np.log(p / (1 - p))
        return found

    def means(self, regressor: Any) -> Means:
        sample, size = self._sample, len(self._folds.rows)
        y = sample.origin + sample.unit * sample.y
        z, zw = (matrix_for(regressor, sample, with_w) for with_w in (False, True))
        outcome = {a: np.zeros(size) for a in (0, 1)}
        nested = {(a, b): np.zeros(size) for a in (0, 1) for b in (0, 1)}
        for held, tested, trained in self._splits():
            for a, b in (0, 1), (1, 0):
                own, other = (trained[sample.group[trained] == g] for g in (a, b))
                targets = {a: (own, y[own])}
                if sample.w:
                    model = self._fit(regressor, zw, own, y[own])
                    outcome[a][held] = _predict(model, zw, tested)
                    targets[b] = other, _predict(model, zw, other)
                for g, (rows, target) in targets.items() if sample.z else ():
                    model = self._fit(regressor, z, rows, target)
                    nested[a, g][held] = _predict(model, z, tested)
        for predictions in [*outcome.values(), *nested.values()]:
            predictions -= sample.origin
            predictions /= sample.unit
        return Means(
            {a: Regression(values) for a, values in outcome.items()},
            {ab: Regression(values) for ab, values in nested.items()},
        )

    def _splits(self) -> Iterator[tuple[Any, Ints, Ints]]:
        """For each fit: its held-out pieces, their rows, and its training rows."""
        folds, random = self._folds, np.random.default_rng(self._seed)
        for fit in range(folds.fits):
            held = folds.fit == fit
            counts = self._sample.counts.copy()
            counts[folds.rows[held]] -= folds.shuffles * folds.sample.counts[held]
            trained = np.repeat(np.arange(len(counts)), counts.round().astype(np.int64))
            if held.any():  # Shuffled, as some learners split their rows in order.
                yield held, folds.rows[held], random.permutation(trained)

    def _fit(self, learner: Any, features: Matrix, rows: Ints, target: Any) -> Any:
        from sklearn.base import clone

        try:
            model = clone(learner)
            unseeded = {
                name: self._seed % 2**32
                for name, value in model.get_params().items()
                if name.endswith("random_state") and value is None
            }
            model.set_params(**unseeded, **features.options)
            model.fit(features.values[rows], target)
        except Exception as error:
            raise QueryError(f"{brief(learner)} failed to fit: {error}") from error
        return model


def _predict(model: Any, features: Matrix, rows: Ints) -> Floats:
    """A classifier's probability of the last class, or a regressor's prediction."""
    try:
        predict = getattr(model, "predict_proba", None) or model.predict
        found = np.asarray(predict(features.values[rows]), np.float64)
    except Exception as error:
        raise QueryError(f"{brief(model)} failed to predict: {error}") from error
    if not np.isfinite(found).all():
        raise QueryError(f"{brief(model)} predicted a number that is not finite")
    return found.reshape(len(rows), -1)[:, -1]
