"""Level 3: additive noise, which the protected columns do not cause."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from exactscm.arrays import Floats
from exactscm.errors import NotIdentified, QueryError
from exactscm.graphs.graph import Graph, GraphLike
from exactscm.learn.columns import Columns, standardize
from exactscm.learn.inputs import BadData, check_fitted, read_frame, refusing
from exactscm.learn.structure import check_mechanisms, covering_graph, star
from exactscm.learn.world import Cases, World, output_names


class Residuals(World):
    """Replace each descendant of the protected columns by its residual on its causes.

    Non-descendants pass through, and the protected columns are dropped.

    protected: a column's name or position, or a list of them.
    graph: edges as text. By default the protected columns cause each of the others.
    regressor: fits each column on its causes. By default, least squares.
    """

    def __init__(
        self, protected: Any, graph: "GraphLike | None" = None, *, regressor: Any = None
    ) -> None:
        self.protected = protected
        self.graph = graph
        self.regressor = regressor

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = read_frame(self, X, fitting=True)
        columns = Columns.of(frame, self.protected)
        values = columns.read(frame)
        others = [name for name in columns.names if name not in columns.protected]
        if not others:
            raise BadData(f"all {len(columns.names)} feature(s) of X are protected")
        if self.graph is None:
            graph = star(columns.protected, others)
        else:
            graph = covering_graph(self.graph, columns.names)
        affected = graph.descendants(*columns.protected)
        self.parents_ = {v: graph.parents[v] for v in graph.order if v in affected}
        check_mechanisms(graph, columns, self.parents_, ())
        _check_unconfounded(graph, affected)
        self.regressors_ = {
            name: self._regress(
                name,
                columns.design(values, causes),
                values[:, columns.names.index(name)],
            )
            for name, causes in self.parents_.items()
        }
        self.kept_ = others
        self.columns_ = columns
        return self

    def _regress(self, name: str, causes: Floats, effect: Floats) -> Any:
        if not causes.shape[1]:
            raise BadData(f"the causes of {name} have one value: X needs two groups")
        if self.regressor is None:
            # Unscaled, a cause in large units would hide the others from the solver.
            scaled, center, spread = standardize(causes)
            fitted = LinearRegression().fit(scaled, effect)
            fitted.coef_ /= spread
            fitted.intercept_ -= fitted.coef_ @ center
            return fitted
        if not hasattr(self.regressor, "predict"):
            raise QueryError(f"regressor has no predict method: {self.regressor!r}")
        with refusing(f"the regression of {name}"):
            return clone(self.regressor).fit(causes, effect)

    def _expected(self, name: str, values: Floats) -> Floats:
        causes = self.columns_.design(values, self.parents_[name])
        return np.asarray(self.regressors_[name].predict(causes), float)

    def transform(self, X: Any) -> Floats:
        values = self._read(X)
        noise = values.copy()
        for name in self.parents_:
            noise[:, self.columns_.names.index(name)] -= self._expected(name, values)
        return self.columns_.design(noise, self.kept_)

    def _cases(self, values: Floats, changed: Floats) -> Cases:
        found = changed.copy()
        for name in self.parents_:
            shift = self._expected(name, found) - self._expected(name, values)
            found[:, self.columns_.names.index(name)] += shift
        return Cases(np.arange(len(found)), np.ones(len(found)), found)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        check_fitted(self)
        outputs = self.columns_.design_names(self.kept_)
        return output_names(self.columns_.names, input_features, outputs)


def _check_unconfounded(graph: Graph, affected: set[str]) -> None:
    """A regression finds an equation only if its noise is free of its ancestors'."""
    for pair in graph.confounded:
        for cause, effect in (pair, pair[::-1]):
            if effect in affected and effect in graph.descendants(cause):
                raise NotIdentified(
                    f"{effect} shares a hidden cause with its ancestor {cause}, so "
                    "a regression does not give its noise"
                )
