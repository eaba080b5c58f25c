"""The columns as a matrix, in the form that a user's learner is quickest with."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from exactscm.arrays import Floats
from exactscm.errors import TooLarge
from exactscm.estimation.nuisance.features import check_width, factor_of
from exactscm.estimation.sample import Names, Sample
from exactscm.tabular.columns import MISSING, Column

_MOST_NUMBERS = 500_000_000
"""In the matrix that a learner is given: 4 GB."""

_SPARSE = 10
"""Features for each column, from which a sparse matrix pays."""


class Matrix(NamedTuple):
    values: Any
    options: dict[str, Any]
    """The parameters that tell the learner how to read it."""


def matrix_for(learner: Any, sample: Sample, names: Names) -> Matrix:
    """Numbers as they are, and then labels: as codes if it takes them, else one-hot."""
    columns = [sample.columns[name] for name in names]
    labels = [column for column in columns if not column.numeric]
    lines = [line for column in columns if column.numeric for line in _numbers(column)]
    width = len(lines) + sum(len(column.levels) for column in labels)
    check_width(width, columns)
    if labels and _takes_codes(learner):
        codes = [line for each in labels for line in _codes(each, learner.max_bins)]
        mask = [False] * len(lines) + [True] * len(codes)
        return Matrix(_stacked(lines + codes, sample), {"categorical_features": mask})
    if labels and width > _SPARSE * len(columns) and _takes_sparse(learner):
        from scipy.sparse import hstack

        _check_size(len(lines) + len(labels), sample)
        blocks: Any = [_stacked(lines, sample), _one_hot(labels)]
        return Matrix(hstack(blocks, format="csr"), {})
    _check_size(width, sample)
    return Matrix(
        _stacked(
            lines + list(_one_hot(labels).T.toarray()) if labels else lines, sample
        ),
        {},
    )


def _takes_codes(learner: Any) -> bool:
    """Whether it is a histogram booster that is left to find its own categories."""
    given = getattr(learner, "categorical_features", None)
    return isinstance(given, str) and hasattr(learner, "max_bins")


def _takes_sparse(learner: Any) -> bool:
    from sklearn.utils import get_tags

    try:
        return bool(get_tags(learner).input_tags.sparse)
    except AttributeError:  # It predates scikit-learn's tags.
        return False


def _numbers(column: Column) -> list[Any]:
    """A missing value is the middle level, and has an indicator of its own."""
    lacking = column.codes == MISSING
    lines = [lacking] if lacking.any() else []
    if len(column.levels):
        lines.insert(
            0, np.append(column.levels, np.median(column.levels))[column.codes]
        )
    return lines


def _codes(column: Column, most: int) -> list[Any]:
    """Lines of at most `most` codes each. In each, 0 stands for the other lines'."""
    line, code = np.divmod(factor_of(column).codes, most - 1)
    return [np.where(line == k, code + 1, 0) for k in range(line.max() + 1)]


def _one_hot(columns: Sequence[Column]) -> Any:
    from sklearn.preprocessing import OneHotEncoder

    return OneHotEncoder().fit_transform(np.column_stack([c.codes for c in columns]))


def _stacked(lines: list[Any], sample: Sample) -> Floats:
    _check_size(len(lines), sample)
    return np.array(lines, np.float64).reshape(-1, len(sample.y)).T


def _check_size(width: int, sample: Sample) -> None:
    if width * sample.counts.sum() > _MOST_NUMBERS:
        raise TooLarge(
            f"learners get {sample.counts.sum():,.0f} rows of {width:,} features, "
            f"over {_MOST_NUMBERS:,} numbers: the default models need less"
        )
