"""Theorem 3: the measures of a linear model, by least squares.

With any number of confounders and mediators, its sums of products of coefficients are
differences between three coefficients of x: in the regressions of y on x alone (TV),
on x and z (the total effect), and on x, z and w (the direct effect).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactscm.errors import DataError
from exactscm.estimation.design import CHUNK
from exactscm.estimation.features import check_width
from exactscm.estimation.influence import Findings, Term, contrast, simplified
from exactscm.estimation.overlap import NoOverlap, Overlap
from exactscm.estimation.regressions import MOST_ROWS, Regressions
from exactscm.estimation.study import OTHERS, Study
from exactscm.tabular.columns import MISSING, Column, Floats
from exactscm.values import listing

_COLLINEAR = 1e-11


def linear(rows: Study) -> Findings:
    # Each effect is the same at every z, so a third group's z would change nothing.
    compared = rows.group != OTHERS
    study = rows.take(compared)
    study = replace(
        study, z=[c.compact() for c in study.z], w=[c.compact() for c in study.w]
    )
    if study.sizes()[:2].min() < 2:
        raise DataError("a group has one row, which shows nothing of its variance")
    slopes: dict[int, Term] = {}

    def slope(columns: list[Column]) -> Term:
        if len(columns) not in slopes:
            value, own = _slope(study, columns)
            influence = np.zeros(len(compared))
            influence[compared] = own
            slopes[len(columns)] = Term(value, influence)
        return slopes[len(columns)]

    # Overlap is a matter of shares, which smaller counts keep.
    scaled = replace(rows, counts=rows.counts * min(MOST_ROWS / rows.counts.sum(), 1))
    overlap = Overlap(scaled, Regressions(scaled).log_density)

    def nested(a: int, b: int, g: int) -> Term:
        """g × spurious + b × indirect + a × direct: the common constant cancels."""
        steps = zip((g, b - g, a - b), ([], study.z, [*study.z, *study.w]), strict=True)
        terms = [(times, slope(columns)) for times, columns in steps if times]
        overlap.check(a, b, g)
        value = sum(times * term.value for times, term in terms)
        return Term(value, sum((t * term.influence for t, term in terms), 0 * rows.y))

    found = contrast(rows, simplified(rows, nested), 1e-11)
    found.notes += overlap.summary()
    return found


def _slope(study: Study, columns: Sequence[Column]) -> Term:
    """The coefficient of x, with the influence that MacKinnon and White call HC2."""
    counts = study.counts
    spans = [_span(column) for column in columns]
    width = 2 + sum(len(span) for span in spans)
    check_width(width, columns)
    chunks = [slice(i, i + CHUNK) for i in range(0, len(counts), CHUNK)]
    scaled = [_scaled(column) for column in columns]

    def features(rows: slice) -> Floats:
        group = study.group[rows]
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
        moments += weighted @ study.y[rows]
    roots = np.sqrt(np.diag(gram)) + 1e-300
    sizes, axes = np.linalg.eigh(gram / roots / roots[:, None])
    kept = sizes > _COLLINEAR * sizes[-1]
    if np.square(axes[0, ~kept]).sum() > 1e-8:
        tied = np.abs(axes[:, ~kept] @ axes[0, ~kept])[2:] > 1e-6
        names = np.repeat([column.name for column in columns], [len(s) for s in spans])
        raise NoOverlap(
            f"{study.roles.x!r} is a linear function of "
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
        residuals = study.y[rows] - coefficients @ lines
        influence[rows] = root[0] @ whitened * residuals / np.sqrt(slack.clip(1e-6))
    return Term(float(coefficients[0]), influence)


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
