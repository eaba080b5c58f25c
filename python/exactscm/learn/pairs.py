"""Each training row beside what it would have been in every other group."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from exactscm.arrays import Floats, Ints, distinct_rows
from exactscm.errors import QueryError, TooLarge
from exactscm.learn.columns import Columns
from exactscm.learn.inputs import BadData, refusing
from exactscm.learn.world import Counterfactuals, join
from exactscm.notation import counterfactual, literals
from exactscm.scm import SCM
from exactscm.tabular.labels import as_state
from exactscm.values import listing

MOST_PAIRS = 10_000_000


def other_groups(columns: Columns, values: Floats) -> tuple[Ints, Ints]:
    """Each row once for each group not its own, and a row that is of that group."""
    places = [columns.names.index(name) for name in columns.protected]
    first, kinds = distinct_rows(values[:, places])
    if len(first) < 2:
        raise BadData(f"{listing(columns.protected)} has one value: X needs two groups")
    if len(values) * (len(first) - 1) > MOST_PAIRS:
        raise TooLarge(
            f"{len(values):,} rows in {len(first):,} groups make over {MOST_PAIRS:,} "
            f"pairs: merge values of {listing(columns.protected)}, or use fewer rows"
        )
    row, group = np.nonzero(kinds[:, None] != np.arange(len(first)))
    return row, first[group]


def fit_world(world: Any, columns: Columns, frame: pd.DataFrame, y: Floats) -> Any:
    """A fitted copy of a learner. A model needs no fitting."""
    if isinstance(world, SCM):
        return world
    if not hasattr(world, "counterfactual_distribution"):
        raise QueryError(
            f"a world is a Residuals, a LatentFactors or an SCM, not {world!r}"
        )
    with refusing("a world"):
        fitted = clone(world).fit(frame, y)
    if set(fitted.columns_.protected) != set(columns.protected):
        raise QueryError(
            f"a world protects {listing(fitted.columns_.protected)}, and the learner "
            f"{listing(columns.protected)}: give both the same columns"
        )
    return fitted


def counterfactual_cases(
    world: Any,
    columns: Columns,
    values: Floats,
    coupling: str | None,
    outcome: tuple[str, NDArray[Any]] | None = None,
) -> Counterfactuals:
    """The cases of each pair of `other_groups`, whose position is their `row`.

    `outcome` is the name and the values of y, where its counterfactual is wanted too.
    """
    row, other = other_groups(columns, values)
    frame = columns.frame(values[row])
    do = columns.frame(values[other])[list(columns.protected)]
    name, y = (None, None) if outcome is None else (outcome[0], outcome[1][row])
    if not isinstance(world, SCM):
        found: Counterfactuals = world.counterfactual_distribution(
            frame, dict(do.items()), y
        )
        return found
    if name is None:
        return _from_model(world, frame, do, coupling)
    frame[name] = y
    found = _from_model(world, frame, do, coupling)
    return found._replace(y=found.X.pop(name).to_numpy())


def _from_model(
    model: SCM, frame: pd.DataFrame, do: pd.DataFrame, coupling: str | None
) -> Counterfactuals:
    """Exact counterfactuals, from a joint distribution of two worlds for each group."""
    names = list(frame.columns)
    if absent := [name for name in names if name not in model.endogenous]:
        raise BadData(
            f"the model has no variable {listing(absent)}: "
            f"its variables are {listing(model.endogenous)}"
        )
    states = {name: _states(frame[name]) for name in names}
    parts = []
    for _, members in do.groupby(list(do.columns), observed=True):
        rows = members.index.to_numpy()
        world = literals({name: as_state(members[name].iloc[0]) for name in do.columns})
        terms = [counterfactual(name, each) for each in ({}, world) for name in names]
        coded, masses = model.answer("joint", {"coupling": coupling}, terms, None)
        cells = [_plain(own)[codes] for own, codes in coded]
        both = [
            pd.factorize(np.concatenate([states[name][rows], cell]))[0]
            for name, cell in zip(names, cells, strict=False)
        ]
        kinds = distinct_rows(np.column_stack(both))[1]
        pair, cell = join(kinds[: len(rows)], kinds[len(rows) :])
        mass = np.asarray(masses, float)[cell]
        total = np.bincount(pair, mass, len(rows))
        if not total.all():
            odd = frame.iloc[rows[total.argmin()]].to_dict()
            raise BadData(f"the model gives probability 0 to the row {odd}")
        changed = {n: c[cell] for n, c in zip(names, cells[len(names) :], strict=True)}
        parts.append((rows[pair], mass / total[pair], pd.DataFrame(changed)))
    row, probability, frames = zip(*parts, strict=True)
    return Counterfactuals(
        np.concatenate(row), np.concatenate(probability), pd.concat(frames), None
    )


def _states(column: "pd.Series[Any]") -> Any:
    codes, cells = pd.factorize(column)
    return _plain([as_state(cell) for cell in cells])[codes]


def _plain(states: list[Any]) -> Any:
    """Labels and floats, as a table holds them."""
    return np.array([s if isinstance(s, str) else float(s) for s in states], object)
