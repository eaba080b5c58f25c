"""An audit's strata as DataFrames. Variables go in the index, so no name can clash."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from exactscm.base.frames import level
from exactscm.fairness import strata
from exactscm.fairness.gaps import Gaps
from exactscm.fairness.subject import Subject


def gap_table(blocks: Sequence[tuple[Any, Subject, Gaps]]) -> pd.DataFrame:
    """Rival models may differ in their variables: one that a model lacks is blank."""
    columns = [strata.every(subject, found) for _, subject, found in blocks]
    levels: dict[str, dict[Any, int]] = {name: {} for each in columns for name in each}
    codes: dict[str, list[Any]] = {name: [] for name in levels}
    frames = []
    for (label, _, found), present in zip(blocks, columns, strict=True):
        size = len(found.gap)
        for name, known in levels.items():
            if name in present:
                values, digit = present[name]
                places = [known.setdefault(value, len(known)) for value in values]
                codes[name].append(np.array(places)[digit])
            else:
                codes[name].append(np.full(size, -1))
        content: dict[str, Any] = {} if label is None else {"model": [label] * size}
        content |= {"other": found.other, "probability": found.probability}
        if found.means is not None:
            content["mean"], content["other_mean"] = found.means
        frames.append(pd.DataFrame({**content, "gap": found.gap}))
    labels: list[Any] = [level(list(known)) for known in levels.values()]
    joined: list[Any] = [np.concatenate(parts) for parts in codes.values()]
    index = pd.MultiIndex(labels, joined, names=list(levels))
    flat = index.get_level_values(0) if index.nlevels == 1 else index
    return pd.concat(frames).set_axis(flat)


def parts_table(
    subject: Subject, rows: Sequence[tuple[tuple[Any, ...], dict[str, Any]]]
) -> pd.DataFrame:
    keys, parts = zip(*rows, strict=True)
    names = ["model", "x0", "x1", subject.truth, subject.prediction][: len(keys[0])]
    frame = pd.DataFrame(list(parts), pd.MultiIndex.from_tuples(keys, names=names))
    # With one model and two groups, those levels say nothing.
    idle: list[Any] = [0] if keys[0][0] is None else []
    idle += [1, 2] if len({key[1:3] for key in keys}) == 1 else []
    return frame.droplevel(idle)
