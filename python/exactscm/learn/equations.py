"""The two kinds of equation in `Residuals`: additive noise, and a quantile as noise.

Each gives a column's fair form, which the protected columns do not cause, and its value
in a world where earlier columns have changed.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import chi2
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from exactscm.arrays import Floats, Ints, distinct, distinct_rows, total
from exactscm.learn.columns import Columns, standardize
from exactscm.learn.inputs import BadData, refusing
from exactscm.learn.quantiles import FEW_VALUES, ConditionalQuantiles, Place

_FALSE_ALARM = 0.001
_MOST_PAIRED = 12


class Additive:
    """A regression on the column's causes, plus noise. The fair form is the noise."""

    def __init__(
        self,
        columns: Columns,
        name: str,
        causes: Sequence[str],
        values: Floats,
        regressor: Any,
    ) -> None:
        self.columns, self.causes = columns, causes
        self.column = columns.names.index(name)
        design, effect = columns.design(values, causes), values[:, self.column]
        if not design.shape[1]:
            raise BadData(f"the causes of {name} have one value: X needs two groups")
        if regressor is not None:
            with refusing(f"the regression of {name}"):
                self.regressor = clone(regressor).fit(design, effect)
            return
        # Unscaled, a cause in large units would hide the others from the solver.
        scaled, center, spread = standardize(design)
        self.regressor = LinearRegression().fit(scaled, effect)
        self.regressor.coef_ /= spread
        self.regressor.intercept_ -= self.regressor.coef_ @ center

    def _expected(self, values: Floats) -> Floats:
        design = self.columns.design(values, self.causes)
        return np.asarray(self.regressor.predict(design), float)

    def fair(self, values: Floats, output: Floats, draws: Floats) -> Floats:
        return values[:, self.column] - self._expected(values)

    def moved(self, values: Floats, changed: Floats, draws: Floats) -> Floats:
        return values[:, self.column] + self._expected(changed) - self._expected(values)


class Quantile:
    """The noise is the column's quantile, given its group and the columns `given`.

    The fair form is the value at that quantile among all rows, given the fair forms of
    those columns. It keeps the column's scale, and repeated values hide the group.
    """

    def __init__(
        self,
        columns: Columns,
        name: str,
        given: Sequence[int],
        values: Floats,
        pooled: Floats,
        order: Ints | None,
    ) -> None:
        """`pooled` is `values`, with residuals in the additive columns.

        `order` lists the codes of a column of labels, from least to greatest.
        """
        self.column, self.given, self.order = columns.names.index(name), given, order
        protected = {columns.names.index(each): each for each in columns.protected}
        self.labelled = [k for k in protected if protected[k] in columns.labels]
        self.causes = [*(k for k in protected if k not in self.labelled), *given]
        first, groups = distinct_rows(values[:, self.labelled])
        self.groups = {tuple(values[row, self.labelled]): groups[row] for row in first}
        column = self._ranks(values)
        self.own = ConditionalQuantiles(column, values[:, self.causes], groups)
        self.pooled = ConditionalQuantiles(column, pooled[:, given], 0 * groups)

    def _ranks(self, values: Floats) -> Floats:
        column = values[:, self.column]
        if self.order is None:
            return column
        return np.argsort(self.order).astype(float)[column.astype(np.intp)]

    def _values(self, ranks: Floats) -> Floats:
        if self.order is None:
            return ranks
        return self.order.astype(float)[ranks.astype(np.intp)]

    def _locate(self, values: Floats) -> Place:
        first, kinds = distinct_rows(values[:, self.labelled])
        groups = [self.groups.get(tuple(values[row, self.labelled])) for row in first]
        if None in groups:
            raise BadData(
                "the protected columns have values that no row had together in "
                "fit, so that group's quantiles are not known"
            )
        return self.own.locate(values[:, self.causes], np.array(groups)[kinds])

    def fair(self, values: Floats, output: Floats, draws: Floats) -> Floats:
        noise = self.own.quantile(self._ranks(values), self._locate(values), draws)
        place = self.pooled.locate(output[:, self.given], np.zeros(len(values), int))
        return self._values(self.pooled.value(noise, place))

    def moved(self, values: Floats, changed: Floats, draws: Floats) -> Floats:
        before, after = self._locate(values), self._locate(changed)
        noise = self.own.quantile(self._ranks(values), before, draws)
        is_same = (before.leaf == after.leaf) & (before.trend == after.trend)
        found = self._values(self.own.value(noise, after))
        return np.where(is_same, values[:, self.column], found)


def has_ties(column: Floats) -> bool:
    """Whether a residual would show its group, by where it lies between the values."""
    is_whole = bool((column == column.round()).all())
    return is_whole or len(np.unique(column)) < 0.99 * len(column)


def tells_groups_apart(residual: Floats, protected: Floats, others: Floats) -> bool:
    """Whether the groups differ in a residual's shape, or in how it goes with others.

    These are chi-squared tests: of the residual alone, of what a line in the others
    leaves of it, within each third of another column, and within the halves of two.
    """
    first, groups = distinct_rows(np.column_stack([_binned(c, 4) for c in protected.T]))
    design = np.c_[np.ones(len(residual)), standardize(others)[0]]
    rest = residual - design @ np.linalg.lstsq(design, residual)[0]
    fine = int(np.clip(len(residual) ** 0.5 / 5, 4, 32))
    alone = [residual, rest] if rest.std() > 1e-9 * residual.std() else [residual]
    tests = [(0 * groups, _binned(each, k)) for each in alone for k in (4, fine)]
    thirds = _binned(residual, 3)
    tests += [(_binned(other, 3), thirds) for other in others.T]
    halves = [other > np.median(other) for other in others.T[-_MOST_PAIRED:]]
    tests += [(2 * a + b, thirds) for a, b in combinations(halves, 2)]
    for strata, bins in tests:
        shape = (strata.max() + 1, len(first), bins.max() + 1)
        cells = np.ravel_multi_index((strata, groups, bins), shape)
        seen = total(cells, None, int(np.prod(shape))).reshape(shape)
        by_group, by_bin = seen.sum(2, keepdims=True), seen.sum(1, keepdims=True)
        expected = by_group * by_bin / np.maximum(by_bin.sum(2, keepdims=True), 1)
        statistic = ((seen - expected) ** 2 / np.maximum(expected, 1)).sum()
        freedom = np.vdot((by_group > 0).sum(1) - 1, ((by_bin > 0).sum(2) - 1).clip(0))
        if chi2.sf(statistic, max(freedom, 1)) < _FALSE_ALARM / len(tests):
            return True
    return False


def _binned(column: Floats, count: int) -> Ints:
    """Codes from 0: of the values if they are few, or else of `count` equal parts."""
    if len(np.unique(column)) <= FEW_VALUES:
        return np.unique(column, return_inverse=True)[1]
    cuts = np.quantile(column, np.arange(1, count) / count)
    return distinct(cuts.searchsorted(column))[1]
