"""Theorem 3: the measures of a linear model, by least squares.

With any number of confounders and mediators, its sums of products of coefficients are
differences between three coefficients of x: in the regressions of y on x alone (TV),
on x and z (the total effect), and on x, z and w (the direct effect).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactscm.errors import DataError
from exactscm.estimation.influence import Findings, Linearised, contrast, simplified
from exactscm.estimation.nuisance.design_matrix import CHUNK
from exactscm.estimation.nuisance.features import check_width
from exactscm.estimation.nuisance.regressions import MOST_ROWS, Regressions
from exactscm.estimation.positivity import NoOverlap, Positivity
from exactscm.estimation.sample import OTHERS, Sample
from exactscm.tabular.columns import MISSING, Column, Floats
from exactscm.values import listing

_COLLINEAR = 1e-11


def linear(rows: Sample) -> Findings:
    # Each effect is the same at every z, so a third group's z would change nothing.
    compared = rows.group != OTHERS
    sample = rows.take(compared)
    sample = replace(
        sample, z=[c.compact() for c in sample.z], w=[c.compact() for c in sample.w]
    )
    if sample.sizes()[:2].min() < 2:
        raise DataError("a group has one row, which shows nothing of its variance")
    slopes: dict[int, Linearised] = {}

    def slope(columns: list[Column]) -> Linearised:
        if len(columns) not in slopes:
            value, own = _slope(sample, columns)
            influence = np.zeros(len(compared))
            influence[compared] = own
            slopes[len(columns)] = Linearised(value, influence)
        return slopes[len(columns)]

    # Overlap is a matter of shares, which smaller counts keep.
    scaled = replace(rows, counts=rows.counts * min(MOST_ROWS / rows.counts.sum(), 1))
    overlap = Positivity(scaled, Regressions(scaled).log_density)

    def nested(a: int, b: int, g: int) -> Linearised:
        """g × spurious + b × indirect + a × direct: the common constant cancels."""
        steps = zip(
            (g, b - g, a - b), ([], sample.z, [*sample.z, *sample.w]), strict=True
        )
        terms = [(times, slope(columns)) for times, columns in steps if times]
        overlap.check(a, b, g)
        value = sum(times * term.value for times, term in terms)
        return Linearised(
            value, sum((t * term.influence for t, term in terms), 0 * rows.y)
        )

    found = contrast(rows, simplified(rows, nested), 1e-11)
    found.notes += overlap.summary()
    return found


def _slope(sample: Sample, columns: Sequence[Column]) -> Linearised:
    """The coefficient of x, with the influence that MacKinnon and White call HC2."""
    counts = sample.counts
    spans = [_span(column) for column in columns]
    width = 2 + sum(len(span) for span in spans)
    check_width(width, columns)
    chunks = [slice(i, i + CHUNK) for i in range(0, len(counts), CHUNK)]
    scaled = [_scaled(column) for column in columns]

    def features(rows: slice) -> Floats:
        group = sample.group[rows]
        blocks = [np.array([group, np.ones(len(group))])]
        for column, span, numbers in zip(columns, spans, scaled, strict=True):
            codes = column.codes[rows]
            blocks.append(span[:, None] == codes)
            if numbers is not None:
                blocks[-1] = np.vstack([numbers[codes], blocks[-1][1:]])
        return np.concatenate(blocks)

    gram, moments = np.zeros((width, width)), np.zeros(width)
    for rows in chunks:
        lines = features(rows)
        weighted = lines * counts[rows]
        gram += weighted @ lines.T
        moments += weighted @ sample.y[rows]
    roots = np.sqrt(np.diag(gram)) + 1e-300
    sizes, axes = np.linalg.eigh(gram / roots / roots[:, None])
    kept = sizes > _COLLINEAR * sizes[-1]
    if np.square(axes[0, ~kept]).sum() > 1e-8:
        tied = np.abs(axes[:, ~kept] @ axes[0, ~kept])[2:] > 1e-6
        names = np.repeat([column.name for column in columns], [len(s) for s in spans])
        raise NoOverlap(
            f"{sample.roles.x!r} is a linear function of "
            f"{listing(dict.fromkeys(names[tied].tolist()))}, so no regression can "
            "tell their effects apart"
        )
    if counts.sum() <= kept.sum():
        raise DataError(
            f"{counts.sum():.0f} rows are too few for {kept.sum()} coefficients"
        )
    root = (
        axes[:, kept] / np.sqrt(sizes[kept]) / roots[:, None]
    )  # Of the Gram's inverse.
    coefficients = root @ (moments @ root)
    influence = np.empty(len(counts))
    for rows in chunks:
        lines = features(rows)
        whitened = root.T @ lines
        slack = 1 - np.square(whitened).sum(0)
        residuals = sample.y[rows] - coefficients @ lines
        influence[rows] = root[0] @ whitened * residuals / np.sqrt(slack.clip(1e-6))
    return Linearised(float(coefficients[0]), influence)


def _span(column: Column) -> np.ndarray:
    """The code that each feature indicates, but for a number's first: its value."""
    lacking = [MISSING] if (column.codes == MISSING).any() else []
    return np.array(
        [*([0] if column.numeric else range(1, len(column.levels))), *lacking]
    )


def _scaled(column: Column) -> Floats | None:
    """A numeric column's levels, centred, with 0 for a missing value."""
    if not column.numeric:
        return None
    values = column.levels.astype(np.float64)
    if len(values):
        values /= np.abs(values).max() or 1
        values -= values[len(values) // 2]
    return np.append(values, 0)
