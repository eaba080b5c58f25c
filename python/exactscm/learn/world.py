"""What Levels 2 and 3 share: a fitted causal model that gives rows' counterfactuals."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from exactscm.arrays import Floats, Ints
from exactscm.errors import WithinMemory
from exactscm.learn.columns import Columns
from exactscm.learn.inputs import BadData, check_fitted, read_frame


class Counterfactuals(NamedTuple):
    """The cases that rows could have been. Each row's probabilities add up to 1."""

    row: Ints
    """The position of each case's factual row."""
    probability: Floats
    X: pd.DataFrame
    y: Floats | None
    """The counterfactual outcome, where the factual one was given."""


class Cases(NamedTuple):
    """Counterfactuals as numbers. An outcome, if any, is the last column."""

    row: Ints
    probability: Floats
    values: Floats


class FairTransformer(WithinMemory, TransformerMixin, BaseEstimator, ABC):
    """A transformer whose output the protected columns do not cause."""

    @abstractmethod
    def _outputs(self) -> list[str]: ...

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        check_fitted(self)
        count = self.n_features_in_
        if input_features is not None and np.shape(input_features) != (count,):
            raise BadData(f"input_features should have length equal to {count}")
        return np.array(self._outputs(), dtype=object)


class World(FairTransformer):
    """One that has an equation for each column that it changes."""

    columns_: Columns

    @abstractmethod
    def _cases(self, values: Floats, changed: Floats, index: Any) -> Cases:
        """Carry a change in the protected columns through the equations."""

    def _read(self, X: Any, y: Any = None) -> Floats:
        if y is not None:
            raise BadData(
                f"this {type(self).__name__} has no equation for y: "
                "use LatentFactors with outcome="
            )
        frame = read_frame(self, X, fitting=False)
        return self.columns_.read(frame)

    def counterfactual_distribution(
        self, X: Any, do: Mapping[Any, Any], y: Any = None
    ) -> Counterfactuals:
        """What each row could have been under `do`, such as `{"sex": "Female"}`.

        A value of `do` may also be a list, with an entry for each row. With `y`, the
        outcome is evidence too, and its counterfactual is returned.
        """
        values = self._read(X, y)
        cases = self._cases(values, self.columns_.changed(values, do), index_of(X))
        outcome = None if y is None else cases.values[:, -1]
        frame = self.columns_.frame(cases.values)
        return Counterfactuals(cases.row, cases.probability, frame, outcome)

    def counterfactuals(self, X: Any, do: Mapping[Any, Any]) -> pd.DataFrame:
        """Each row's expected values under `do`, given all that the row shows."""
        values = self._read(X)
        changed = self.columns_.changed(values, do)
        row, probability, found = self._cases(values, changed, index_of(X))
        # Averaging the change leaves an unchanged column exactly as it was.
        for column, shift in zip(changed.T, (found - changed[row]).T, strict=True):
            column += np.bincount(row, probability * shift, len(values))
        frame = self.columns_.frame(changed)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame


def index_of(X: Any) -> "pd.Index[Any] | None":
    return X.index if isinstance(X, pd.DataFrame) else None


def join(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The positions of all pairs with equal keys, in the order of `left`."""
    order = np.argsort(right, kind="stable")
    sizes = np.bincount(right, minlength=left.max(initial=-1) + 1)
    matches = sizes[left]
    on_left = np.repeat(np.arange(len(left)), matches)
    skip = (np.cumsum(sizes) - sizes)[left] - (np.cumsum(matches) - matches)
    return on_left, order[np.arange(len(on_left)) + skip[on_left]]
