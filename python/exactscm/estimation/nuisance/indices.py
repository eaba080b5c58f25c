"""Scores of several columns through which a target acts, as features for the trees.

A cut-off on a sum of points, on a ratio such as debt to income, or on a distance runs
slantwise across the columns. An additive model cannot bend to it, and trees, which cut
along one column at a time, leave a staircase of errors. Given the score, one cut does.

A score is a weighted sum of the columns, of their logarithms, or of them and their
squares. Gauss-Newton steps turn its weights to where a broken line of the score adds
most to an additive fit: Friedman and Stuetzle (1981), "Projection pursuit regression".
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from exactscm.arrays import Floats
from exactscm.estimation.nuisance.features import level_shares
from exactscm.tabular.columns import Column

_MOST_FEATURES, _MOST_SQUARES = 16, 6
_FEW_LABELS = 4
"""A column with no more labels than this may give points for each."""

_SEARCHED, _POLISHED = 8000, 100_000
"""About the most patterns on which a score is looked for, and then refined."""

_BENDS = np.linspace(0, 1, 18)[1:-1]
"""The quantiles of a score at which its line may bend."""

_MOST_SCORES, _MOST_STEPS = 3, 12
_HINT, _CLEAR = 32, 60
"""The chi-squared of the bends from which a start is followed up, and a score is kept.
Chance alone gives about 16."""


class Response(NamedTuple):
    """A target's weight and mean in each pattern."""

    weights: Floats
    means: Floats


class _Feature(NamedTuple):
    """Tables by the level of a column, in which a missing value comes last."""

    column: Column
    raw: Floats
    logarithm: Floats
    """The raw values, unless all are positive."""
    rank: Floats
    """From -1 to 1."""

    @property
    def is_curved(self) -> bool:
        """Whether it has the values to bend on its own."""
        return self.column.numeric and len(self.column.levels) > 2


_Basis = list[tuple[Column, Floats]]
"""The terms of a score: columns, each with a table by level."""


def indices(
    columns: Sequence[Column], shares: Floats, responses: Sequence[Response]
) -> Iterator[Floats]:
    """The scores with which some response clearly bends, by pattern."""
    features = [each for column in columns for each in _features_of(column, shares)]
    if len(features) < 2:
        return
    if len(features) > _MOST_FEATURES:
        features.sort(key=lambda each: -_relevance(each, responses))
        del features[_MOST_FEATURES:]
    bases = [[(each.column, each.raw) for each in features]]
    if any(each.logarithm is not each.raw for each in features):
        bases.append([(each.column, each.logarithm) for each in features])
    if (
        1
        < len(curved := [each for each in features if each.is_curved])
        <= _MOST_SQUARES
    ):
        bases.append(bases[0] + [(each.column, each.raw**2) for each in curved])
    searches = [[_Pursuit(features, b, r, _SEARCHED) for b in bases] for r in responses]
    # Other effects can hide a score from one response's start, and not from another's.
    linear = [[own[k].linear for own in searches] for k in range(len(bases))]
    for response, own in zip(responses, searches, strict=True):
        found = [s.climb(s.starts(each)) for s, each in zip(own, linear, strict=True)]
        best = int(np.argmax([gain for gain, _ in found]))
        search, basis, (gain, weights) = own[best], bases[best], found[best]
        scores: list[Floats] = []
        while gain > _CLEAR:
            if np.count_nonzero(response.weights) > 3 * _SEARCHED:
                finer = _Pursuit(features, basis, response, _POLISHED)
                finer.control(scores)
                weights = finer.climb([weights])[1]
            terms = zip(weights, basis, strict=True)
            parts = ((k * table)[c.codes] for k, (c, table) in terms)
            scores.append(sum(parts, np.zeros(len(shares))))
            if len(scores) == _MOST_SCORES:
                break
            search.control(scores[-1:])
            gain, weights = search.climb(search.starts(linear[best]))
        yield from scores


class _Pursuit:
    """Least squares of a response on a score, beside a cubic in each column."""

    def __init__(
        self, features: Sequence[_Feature], basis: _Basis, response: Response, most: int
    ) -> None:
        rows = np.flatnonzero(response.weights)
        self._rows = rows = rows[:: -(-len(rows) // most)]
        self._roots = roots = np.sqrt(response.weights[rows])
        self._lines = np.array([table[column.codes[rows]] for column, table in basis])
        self._target = response.means[rows] * roots
        plain = np.vstack([self._lines, np.ones(len(rows))]) * roots
        self.linear = (_inverse(plain @ plain.T) @ (plain @ self._target))[:-1]
        """The weights by least squares."""
        ranks = [f.rank[f.column.codes[rows]] for f in features if f.is_curved]
        squares = [rank * rank * roots for rank in ranks]
        self._set_controls([plain, *squares, *map(np.multiply, squares, ranks)])

    def control(self, scores: Sequence[Floats]) -> None:
        """Look only for what some scores leave."""
        bends = [_bends(score[self._rows]) * self._roots for score in scores]
        self._set_controls([self._additive, *bends])

    def _set_controls(self, lines: list[Floats]) -> None:
        self._additive = additive = np.vstack(lines)
        self._inverse = _inverse(additive @ additive.T)
        fitted = self._inverse @ (additive @ self._target) @ additive
        self._residuals = self._target - fitted
        self._freedom = max(len(self._rows) - len(additive) - len(_BENDS), 0)

    def starts(self, linear: list[Floats]) -> list[Floats]:
        """Those given, and the directions in which the residuals curve most.

        Between the two extreme ones lie the scores of a rule with two conditions.
        """
        curvature = (self._lines * (self._roots * self._residuals)) @ self._lines.T
        least, most = np.linalg.eigh(curvature)[1].T[[0, -1]]
        return [*linear, least, most, most + least, most - least]

    def climb(self, starts: Sequence[Floats]) -> tuple[float, Floats]:
        """The chi-squared that steps from the best start reach, and its weights.

        It is less 2 for each weight, as in Akaike's criterion.
        """
        weights, (gain, bends, slopes) = max(
            ((each, self._fit(each)) for each in starts), key=lambda each: each[1][0]
        )
        for _ in range(_MOST_STEPS if gain > _HINT else 0):
            moves = self._solve(np.vstack([bends, slopes * self._lines]))[1]
            tried = (weights + share * moves[len(bends) :] for share in (1, 0.4))
            fits = ((each, self._fit(each)) for each in tried)
            if not (better := next((f for f in fits if f[1][0] > gain + 1), None)):
                break
            weights, (gain, bends, slopes) = better
        return gain - 2 * len(weights), weights

    def _fit(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """The chi-squared of a score's bends, their features, and the line's slopes."""
        bends = _bends(weights @ self._lines)
        explained, sizes = self._solve(bends)
        total = float(self._residuals @ self._residuals)
        left = max(total - explained, 1e-3 * total, 1e-12)
        return explained / left * self._freedom, bends, sizes @ (bends > 0)

    def _solve(self, lines: Floats) -> tuple[float, Floats]:
        """The sum of squares that some features explain, and their coefficients."""
        lines = lines * self._roots
        shared, gram = lines @ self._additive.T, lines @ lines.T
        moments = lines @ self._residuals
        gram += np.diag(1e-8 * np.diag(gram)) - shared @ self._inverse @ shared.T
        coefficients = _inverse(gram) @ moments
        return float(coefficients @ moments), coefficients


def _bends(score: Floats) -> Floats:
    knots = np.sort(score)[(_BENDS * len(score)).astype(int)]
    bends: Floats = np.maximum(score - knots[:, None], 0)
    return bends


def _inverse(gram: Floats) -> Floats:
    """With a slight ridge, as features may be redundant."""
    ridge = np.diag(1e-9 * np.abs(np.diag(gram)) + 1e-20)
    return np.asarray(np.linalg.inv(gram + ridge), np.float64)


def _features_of(column: Column, shares: Floats) -> Iterator[_Feature]:
    shares, count = level_shares(column, shares), len(column.levels)
    if count < 2:
        return
    if not column.numeric:
        for level in range(1, count if count <= _FEW_LABELS else 0):
            line = _scaled((np.arange(count) == level) * 1.0, shares)
            yield _Feature(column, line, line, line)
        return
    values = column.levels.astype(np.float64)
    values /= np.abs(values).max()
    raw = _scaled(values, shares)
    logarithm = _scaled(np.log(values), shares) if values.min() > 0 else raw
    rank = np.append((2 * np.cumsum(shares) - shares)[:-1] - 1, 0)
    yield _Feature(column, raw, logarithm, rank)


def _scaled(values: Floats, shares: Floats) -> Floats:
    """Standardised, with the mean for a missing value."""
    gaps: Floats = np.append(values - shares[:-1] @ values / shares[:-1].sum(), 0)
    return gaps / float((shares @ gaps**2) ** 0.5 or 1)


def _relevance(feature: _Feature, responses: Sequence[Response]) -> float:
    """The sum of its squared correlations with the responses."""
    line, found = feature.raw[feature.column.codes], 0.0
    for weights, means in responses:
        gaps = means - weights @ means / weights.sum()
        spread = float(weights @ gaps**2 * weights.sum()) or 1
        found += float(weights @ (gaps * line)) ** 2 / spread
    return found
