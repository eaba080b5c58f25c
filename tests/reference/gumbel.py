"""The joint distribution of two rows under Gumbel-max, as an integral."""

from fractions import Fraction
from itertools import pairwise


def gumbel_joint(p, q, i, j):
    """The probability that the row p picks the state i, and the row q the state j."""
    p, q = [*map(Fraction, p)], [*map(Fraction, q)]
    if not p[i] or not q[j]:
        return Fraction(0)
    if i == j:
        return 1 / sum(max(a / p[i], b / q[i]) for a, b in zip(p, q, strict=True))
    others = [(p[k] / p[i], q[k] / q[j]) for k in range(len(p)) if k not in (i, j)]

    def height(r):
        return 1 + r + sum(max(a, r * b) for a, b in others)

    # The integrand is 1 / height², and the height is linear between these corners.
    low, high = p[j] / p[i], q[j] / q[i] if q[i] else None
    if high is not None and high <= low:
        return Fraction(0)
    corners = {a / b for a, b in others if b}
    inside = sorted(r for r in corners if low < r and (high is None or r < high))
    ends = [low, *inside, *([] if high is None else [high])]
    total = sum((b - a) / (height(a) * height(b)) for a, b in pairwise(ends))
    if high is None:
        total += 1 / (height(ends[-1]) * (1 + sum(b for _, b in others)))
    return total
