"""A scenario's samples: drawn at random, or every one that is possible.

They are made a block at a time, since a frame costs more than a small sample's rows.
A block depends only on its number, so any process makes the same one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from exactscm.arrays import Floats, Ints
from exactscm.scm import SCM

BLOCK_ROWS = 1 << 15
BLOCK_SAMPLES = 256


class Block(NamedTuple):
    """Samples of n rows, one under another."""

    rows: pd.DataFrame
    n: int
    probabilities: Floats | None = None

    def sample(self, place: int) -> pd.DataFrame:
        """A new frame, which its estimator may change."""
        start = place * self.n
        return self.rows.iloc[start : start + self.n].reset_index(drop=True)


@dataclass(frozen=True)
class Samples:
    """`count` samples of `n` rows, numbered from 0."""

    n: int
    count: int
    seed: int

    @property
    def per_block(self) -> int:
        return min(max(BLOCK_ROWS // self.n, 1), BLOCK_SAMPLES)

    def numbers(self, block: int) -> range:
        """Those of a block's samples."""
        return range(self.count)[block * self.per_block : (block + 1) * self.per_block]

    def block(self, block: int) -> Block:
        raise NotImplementedError

    def sample(self, number: int) -> pd.DataFrame:
        block, place = divmod(number, self.per_block)
        return self.block(block).sample(place)

    def _entropy(self, block: int) -> np.random.SeedSequence:
        """The points of a grid share it, so that chance blurs no contrast of them."""
        return np.random.SeedSequence(self.seed, spawn_key=(self.n, block))


@dataclass(frozen=True)
class Draws(Samples):
    """Independent samples. `arguments` are those of `m.sample`."""

    model: SCM
    arguments: Mapping[str, Any]
    hidden: Sequence[str]

    def block(self, block: int) -> Block:
        seed = int(self._entropy(block).generate_state(1, np.uint64)[0])
        size = self.n * len(self.numbers(block))
        rows = self.model.sample(size, seed, **self.arguments)
        # A copy holds columns of one type together, which makes slicing quicker.
        return Block(rows.drop(columns=list(self.hidden)).copy(), self.n)


@dataclass(frozen=True)
class Tables(Samples):
    """A sample for each table of counts of the possible rows, which have `masses`."""

    rows: pd.DataFrame
    masses: Floats

    def block(self, block: int) -> Block:
        counts = tables(self.n, len(self.masses), np.array(self.numbers(block)))
        logs = (xlogy(counts, self.masses) - gammaln(counts + 1)).sum(axis=1)
        kinds = np.tile(np.arange(len(self.masses)), len(counts))
        places = kinds.repeat(counts.ravel()).reshape(len(counts), self.n)
        # Sorted rows would be unlike any real sample.
        places = np.random.default_rng(self._entropy(block)).permuted(places, axis=1)
        rows = self.rows.take(places.ravel()).copy()
        return Block(rows, self.n, np.exp(gammaln(self.n + 1) + logs))


def count_tables(n: int, cells: int, most: int) -> int:
    """The ways to share n rows among cells, or some number over `most`."""
    # The count grows with this term, and passes any limit well before it is 64.
    return min(comb(n + cells - 1, min(n, cells - 1, 64)), most + 1)


def tables(n: int, cells: int, numbers: Ints) -> Ints:
    """The tables of counts with these numbers, a row each.

    A table is a line of n stars, parted by bars into cells. The places of whichever
    are fewer are the number's digits in the combinatorial number system.
    """
    length, chosen = n + cells - 1, min(n, cells - 1)
    binomials = [np.ones(length, np.int64)]
    for _ in range(chosen):
        binomials.append(np.cumsum(binomials[-1]) - binomials[-1])
    places = np.empty((len(numbers), chosen), np.int64)
    for k in range(chosen, 0, -1):
        places[:, k - 1] = np.searchsorted(binomials[k], numbers, "right") - 1
        numbers = numbers - binomials[k][places[:, k - 1]]
    if chosen == cells - 1:
        return np.diff(places, prepend=-1, append=length) - 1
    counts = np.zeros((len(places), cells), np.int64)
    np.add.at(counts, (np.arange(len(places))[:, None], places - np.arange(n)), 1)
    return counts
