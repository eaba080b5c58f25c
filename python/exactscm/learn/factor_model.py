"""A fitted latent-factor model: rows' latents, and their counterfactuals."""

from dataclasses import dataclass

import numpy as np

from exactscm.arrays import Floats, Ints, distinct_rows
from exactscm.errors import TooLarge
from exactscm.learn.columns import Columns
from exactscm.learn.factor_fit import Equation
from exactscm.learn.families import Count, Poisson
from exactscm.learn.inputs import BadData
from exactscm.learn.quadrature import Evidence, blocks, posterior
from exactscm.learn.world import Cases, join

MOST_CASES = 20_000_000

_NEGLIGIBLE = 1e-8
"""A count has no largest value, so cases less likely than this are left out."""
_KINKED_NODES = {1: 377, 2: 39}
"""A counterfactual count steps with the latents, so its integrand has corners."""
_MOST_STEPS = 20_000
_MOST_WEIGHTS = 100_000_000
"""Branches times nodes, for one row. Several rows are taken apart at a tenth of it."""


class _Crowded(TooLarge):
    """Some rows have too many branches to hold at once."""


@dataclass(frozen=True)
class FactorModel:
    """The equations in causal order. An outcome is the last of them and of `names`."""

    columns: Columns
    names: tuple[str, ...]
    causes: dict[str, tuple[str, ...]]
    equations: dict[str, Equation]
    mixing: Floats
    nodes: int

    def _offset(self, name: str, values: Floats) -> Floats:
        equation = self.equations[name]
        causes = self.columns.design(values, self.causes[name])
        return equation.intercept + causes @ equation.weights

    def _evidence(self, values: Floats) -> dict[str, Evidence]:
        """The equations of the columns in `values`, which may lack the outcome."""
        return {
            name: Evidence(
                equation.family,
                values[:, self.names.index(name)],
                self._offset(name, values),
                equation.loadings @ self.mixing,
            )
            for name, equation in self.equations.items()
            if self.names.index(name) < values.shape[1]
        }

    def means(self, values: Floats) -> Floats:
        """Each row's posterior mean of each latent."""
        first, kinds = distinct_rows(values)
        parts = []
        for rows in blocks(len(first), 4 * self.nodes ** len(self.mixing)):
            evidence = self._evidence(values[first[rows]])
            z, weights, _ = posterior(list(evidence.values()), self.nodes)
            parts.append(self.mixing @ np.vecdot(z, weights))
        return np.hstack(parts).T[kinds]

    def cases(self, values: Floats, changed: Floats) -> Cases:
        """Each row's counterfactuals, with its latents and its noise kept."""
        first, kinds = distinct_rows(np.hstack([values, changed]))
        nodes, latents = self.nodes, len(self.mixing)
        kinked = any(isinstance(e.family, Poisson) for e in self.equations.values())
        if kinked:
            nodes = max(nodes, _KINKED_NODES[latents])
        parts, count, copies = [], 0, np.bincount(kinds)
        waiting = np.split(
            np.arange(len(first)),
            [rows.start for rows in blocks(len(first), 16 * nodes**latents)][1:],
        )[::-1]
        while waiting:
            rows = waiting.pop()
            try:
                part = self._cases(
                    values[first[rows]], changed[first[rows]], nodes, kinked
                )
            except _Crowded as refusal:
                if len(rows) == 1:
                    raise TooLarge(str(refusal)) from None
                waiting += np.array_split(rows, 2)[::-1]
                continue
            parts.append(part._replace(row=rows[part.row]))
            count += int(copies[rows[part.row]].sum())
            if count > MOST_CASES:
                raise TooLarge(
                    f"these rows have over {MOST_CASES:,} counterfactual cases: ask "
                    "for fewer rows at a time, or make some of the Poisson and "
                    "Bernoulli columns Gaussian"
                )
        kind, probability, found = map(np.concatenate, zip(*parts, strict=True))
        row, case = join(kinds, kind)
        return Cases(row, probability[case], found[case])

    def _cases(
        self, values: Floats, changed: Floats, nodes: int, kinked: bool
    ) -> Cases:
        """Branch on each count in turn. A branch has a weight at each of its nodes."""
        evidence = self._evidence(values)
        z, weights, _ = posterior(list(evidence.values()), nodes, kinked)
        matter = weights.max(axis=0) > _NEGLIGIBLE / 100
        z, whole = z[:, :, matter], weights[:, matter]
        row, found, weights = np.arange(len(values)), changed.copy(), whole
        room = _MOST_WEIGHTS // (1 if len(values) == 1 else 10)
        for name, column in evidence.items():
            place = self.names.index(name)
            shift = self._offset(name, found) - column.offset[row]
            if not isinstance(column.family, Count):
                found[:, place] += shift
                continue
            first, kinds = distinct_rows(np.column_stack([row, shift]))
            rows = row[first]
            kind, count, chances = _moves(
                name,
                column.family,
                column.observed[rows],
                column.eta(z)[rows],
                shift[first],
                whole[rows],
                room,
            )
            branches = np.bincount(kind, minlength=len(first))[kinds].sum()
            _check_room(name, room - branches * weights.shape[1], count)
            branch, move = join(kinds, kind)
            weights = weights[branch] * chances[move]
            kept = weights.sum(axis=1) > _NEGLIGIBLE
            row, found, weights = row[branch[kept]], found[branch[kept]], weights[kept]
            found[:, place] = count[move[kept]]
            total = np.bincount(row, weights.sum(axis=1), len(values))
            if total.min() < 1 - 1e-4:
                raise BadData(
                    f"{name} = {column.observed[total.argmin()]:g} is so far out in "
                    "its fitted distribution that it has no counterfactual to compute"
                )
        probability = weights.sum(axis=1)
        return Cases(row, probability / np.bincount(row, probability)[row], found)


def _check_room(name: str, left: int, counts: Floats) -> None:
    if left < 0:
        raise _Crowded(
            f"a row has too many counterfactual cases, as its {name} could reach "
            f"{counts.max():,.0f}. A group with hardly any events does that: "
            f"fit on more rows, or make {name} Gaussian"
        )


def _moves(
    name: str,
    family: Count,
    x: Floats,
    eta: Floats,
    shift: Floats,
    weights: Floats,
    room: int,
) -> tuple[Ints, Floats, Floats]:
    """Where a count goes when its eta shifts: rows, counts, and chances at each node.

    The noise is uniform between the distribution function's values at x - 1 and at x.
    The count moves with the shift's sign, so walk that way until the noise is spent.
    """
    upper = family.derivatives(x[:, None], eta)[0] > 0

    def level(rows: Ints, k: Floats, eta: Floats) -> Floats:
        """The distribution function, less 1 in the upper tail to keep its digits."""
        ks, high = np.broadcast_to(k[:, None], eta.shape), upper[rows]
        found = np.empty(eta.shape)
        found[high] = -family.above(ks[high], eta[high])
        found[~high] = family.at_most(ks[~high], eta[~high])
        return found

    rows, down = np.arange(len(x)), shift < 0
    width = np.exp(family.log_density(x[:, None], eta))
    start = level(rows, x - 1 + down, eta)
    sign = np.where(down, -1.0, 1.0)
    valid = width > 1e-300
    scale = sign[:, None] * valid / np.where(valid, width, 1)
    spent, parts = np.zeros(eta.shape), []
    for step in range(_MOST_STEPS):
        k = x[rows] + step * sign[rows]
        reached = level(rows, k - down[rows], eta[rows] + shift[rows, None])
        share = np.clip((reached - start[rows]) * scale[rows], spent, 1)
        share[shift[rows] == 0] = 1
        some = np.vecdot(share - spent, weights[rows]) > _NEGLIGIBLE
        parts.append((rows[some], k[some], (share - spent)[some]))
        room -= parts[-1][2].size
        _check_room(name, room, k)
        going = np.vecdot(valid[rows] * (1 - share), weights[rows]) > _NEGLIGIBLE
        rows, spent = rows[going], share[going]
        if not len(rows):
            found, counts, chances = map(np.concatenate, zip(*parts, strict=True))
            return found, counts, chances
    raise TooLarge(
        f"a counterfactual {name} is over {_MOST_STEPS:,} from its factual count: "
        "make so large a count Gaussian"
    )
