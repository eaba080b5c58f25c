"""The likeliest distribution that a block can have, which may not be the sample's."""

from collections.abc import Sequence

import numpy as np

from exactscm.arrays import Floats
from exactscm.bounding.block import Block
from exactscm.bounding.master import Master
from exactscm.bounding.program import Program, split
from exactscm.errors import DataError

_OFFSETS = np.array([-81, -27, -9, -3, -1, 0, 1, 3, 9, 27, 81.0])
_WIDTHS = 0.06 * 0.4 ** np.arange(13)
_ENOUGH = 1e-4
"""Slopes this near each other can stall HiGHS, and by then the last fit will do."""


def likeliest(block: Block, counts: Floats, sizes: Sequence[int]) -> Floats:
    """The known events' probabilities that maximise Σ count × log probability."""
    found = block.targets.copy()
    for part, own, _ in split(block, []):
        if not Program(part, [()], sizes).is_feasible:
            found[own] = _maximise(part, counts[own], sizes)
    return found


def _maximise(block: Block, counts: Floats, sizes: Sequence[int]) -> Floats:
    """The logarithm is replaced by a broken line, which makes this a linear program.

    Its corners close in on the solution, until they are a millionth apart.
    """
    master = Master(block, [], sizes, [-1.0] * (len(_OFFSETS) + 1))
    shares = (counts / counts.sum())[:, None]
    centre = block.targets
    for width in _WIDTHS:
        corners = centre[:, None] * np.exp(width * _OFFSETS)
        lengths = np.diff(corners, prepend=0, append=np.inf)
        inner = width * np.diff(_OFFSETS) / lengths[:, 1:-1]
        slopes = np.hstack([1e3 / corners[:, :1], inner, 0.5 / corners[:, -1:]])
        master.set_own((-shares * slopes).ravel(), lengths.ravel())
        try:
            _, masses = master.solve(np.zeros(master.events))
        except DataError:
            if width > _ENOUGH:
                raise
            break
        centre = np.maximum(masses, corners[:, 0])
    return masses
