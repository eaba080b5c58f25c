"""What a column of weights stands for: counts of equal rows, or a survey's weights.

Both give the same estimates. But a weight of 200 is 200 observations if it is a count,
and one if it is a sampling weight, so the intervals differ widely.
"""

from math import prod
from typing import Literal, get_args

import pandas as pd

from exactscm.arrays import Floats, group_rows
from exactscm.errors import DataError, QueryError
from exactscm.tabular.records import Records
from exactscm.values import brief

Weighting = Literal["counts", "sampling"]


def check_weighting(weighting: object, weights: object) -> None:
    """Check the two arguments, before any data are read."""
    if weighting is None:
        return
    if not isinstance(weighting, str) or weighting not in get_args(Weighting):
        raise QueryError(f'weighting is "counts" or "sampling", not {brief(weighting)}')
    if weights is None:
        raise QueryError("weighting describes a column of weights: name it as weights")


def require_table_of_counts(records: Records, weights: str) -> None:
    """Refuse weights of an unstated kind, unless the frame is plainly a table.

    Its rows are then distinct, and fill over half of their columns' cross product.
    """
    codes = [pd.factorize(records.sources[name])[0] for name in records.columns]
    rows = len(codes[0])
    space = prod(int(each.max()) + 1 + bool(each.min() < 0) for each in codes)
    if not rows <= space < 2 * rows or group_rows(codes, rows)[1] < rows:
        raise DataError(
            f"say what the weights {weights!r} are, as the intervals depend on it: "
            'weighting="sampling" if each row is one unit of a survey, or '
            'weighting="counts" if it stands for that many observed rows'
        )


def effective_counts(weights: Floats) -> Floats:
    """Sampling weights, scaled to add up to Kish's effective sample size."""
    scaled: Floats = weights / weights.max()
    return scaled * (float(scaled.sum()) / float(scaled @ scaled))
