"""Level 1 of Kusner et al. (2017): only what the protected columns do not cause."""

from itertools import compress
from typing import Any, Self

import numpy as np

from exactscm.graphs.graph import GraphLike
from exactscm.learn.columns import find_protected
from exactscm.learn.inputs import BadData, read_frame
from exactscm.learn.structure import covering_graph
from exactscm.learn.world import FairTransformer
from exactscm.tabular.frames import is_frame
from exactscm.values import listing


class NonDescendants(FairTransformer):
    """Drop the protected columns and all that descend from them in a causal graph.

    Any predictor on the remaining columns is counterfactually fair if the graph holds.

    protected: a column's name or position, or a list of them.
    graph: edges as text. It must place every column, and may have hidden nodes.
        An array's columns are named x0, x1 and so on.
    """

    def __init__(self, protected: Any, graph: GraphLike) -> None:
        self.protected = protected
        self.graph = graph

    def fit(self, X: Any, y: Any = None) -> Self:
        names = list(read_frame(self, X, fitting=True).columns)
        protected = find_protected(self.protected, names)
        graph = covering_graph(self.graph, names)
        dropped = graph.descendants(*protected).union(protected)
        if dropped.issuperset(names):
            raise BadData(
                f"each of the {len(names)} feature(s) is or descends from "
                f"{listing(protected)}, so none is left: use Residuals or LatentFactors"
            )
        self.support_ = np.array([name not in dropped for name in names])
        self.columns_ = names
        return self

    def transform(self, X: Any) -> Any:
        """The columns kept, as they came: any frame gives a pandas one."""
        kept = read_frame(self, X, fitting=False).loc[:, self.support_]
        return kept if is_frame(X) else kept.to_numpy()

    def _outputs(self) -> list[str]:
        return list(compress(self.columns_, self.support_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
