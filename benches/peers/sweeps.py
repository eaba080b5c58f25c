"""Parameter sweeps in JAX: a generic float64 tensor contraction, under jit and vmap.

Each public function compiles, and returns the callable to be timed. A grid runs in
batches on a thread for each core: one vmap over all of it is several times slower.
"""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benches.peers import bif, networks, workloads
from benches.peers.measures import KEYS, Allocator, Sweep, from_joint
from benches.peers.networks import DIRECT, MEDIATED, Case

_BATCH = 4096


class Entry(NamedTuple):
    """A table entry, named as `m.vary(parameter, *entry)` names it."""

    variable: str
    state: str
    given: dict[str, str]


ALARM_CASE = Case(x="VENTLUNG", x0="ZERO", x1="LOW", y="EXPCO2", y_state="LOW")
ALARM_ENTRIES = {
    "p": Entry("VENTTUBE", "LOW", {"DISCONNECT": "FALSE", "VENTMACH": "NORMAL"}),
    "q": Entry("VENTALV", "ZERO", {"INTUBATION": "NORMAL", "VENTLUNG": "ZERO"}),
}


def _sweep(
    factors: networks.Factors,
    varied: Callable[..., dict[str, Any]],
    defaults: dict[str, float],
    keep: list[str],
    allocate: Allocator,
) -> Sweep:
    """Contract `factors` over a grid; `varied(**point)` gives the tables that move."""
    import jax
    import jax.numpy as jnp
    import opt_einsum

    jax.config.update("jax_enable_x64", True)
    moving = varied(**defaults)
    # Plan with the batch axis in view, so that the fixed tables meet first, once.
    scopes, shapes = [], []
    for name, (axes, table) in factors.items():
        scopes.append(axes + ["@batch"] * (name in moving))
        shapes.append(table.shape + (_BATCH,) * (name in moving))
    path, _ = opt_einsum.contract_path(
        networks.formula(scopes, [*keep, "@batch"]),
        *shapes,
        shapes=True,
        optimize=opt_einsum.DynamicProgramming(search_outer=len(shapes) < 16),
    )
    formula = networks.formula((axes for axes, _ in factors.values()), keep)

    def point(at: dict[str, Any]) -> Any:
        tables = {name: table for name, (_, table) in factors.items()} | varied(**at)
        joint = jnp.einsum(formula, *tables.values(), optimize=path)
        return jnp.array(from_joint(joint))

    batch = jax.jit(jax.vmap(point, out_axes=1))

    def run(over: Mapping[str, ArrayLike]) -> dict[str, NDArray[np.float64]]:
        mesh = np.meshgrid(
            *(np.asarray(v, float) for v in over.values()), indexing="ij"
        )
        out = allocate((len(KEYS), mesh[0].size))

        def fill(start: int) -> None:
            part = out[:, start : start + _BATCH]
            at = {name: np.full(_BATCH, v, float) for name, v in defaults.items()}
            for name, values in zip(over, mesh, strict=True):
                at[name][: part.shape[1]] = values.ravel()[start : start + _BATCH]
            part[:] = np.asarray(batch(at))[:, : part.shape[1]]

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(fill, range(0, out.shape[1], _BATCH)))
        return dict(zip(KEYS, out.reshape(-1, *mesh[0].shape), strict=True))

    run({name: [value] for name, value in defaults.items()})
    return run


def logistic(allocate: Allocator = np.empty) -> Sweep:
    """`workloads.logistic`, as a product of one table for each variable."""
    import jax
    import jax.numpy as jnp

    z, x, w = np.ix_([0, 2], [0, 1], [0, 0.5])

    def varied(g0: Any, gx: Any, gw: Any, gz: Any, pu: Any) -> dict[str, Any]:
        p = jax.nn.sigmoid(g0 + gx * x + gw * w + gz * z)
        return {"U": jnp.array([1 - pu, pu]), "Y": jnp.stack([1 - p, p], axis=-1)}

    factors = {
        "U": (["U"], np.empty(2)),
        "Z": (["U", "Z"], np.eye(2)),
        "X": (["Z", "X"], np.eye(2)),
        "W": ([MEDIATED, "W"], np.eye(2)),
        "Y": (["Z", DIRECT, "W", "Y"], np.empty((2, 2, 2, 2))),
    }
    defaults = workloads.logistic()["parameters"]
    return _sweep(factors, varied, defaults, ["X", DIRECT, MEDIATED, "Y"], allocate)


def _row(network: bif.Network, entry: Entry) -> NDArray[np.float64]:
    node = network[entry.variable]
    key = tuple(network[p].states.index(entry.given[p]) for p in node.parents)
    return node.table[key]


def at_entry(network: bif.Network, entry: Entry, value: float) -> bif.Network:
    """A copy of `network` with one entry set, and the rest of its row rescaled."""
    node = network[entry.variable]
    network = network | {entry.variable: node._replace(table=node.table.copy())}
    row, k = _row(network, entry), node.states.index(entry.state)
    row[k] = 0
    row *= (1 - value) / row.sum()
    row[k] = value
    return network


def entries(
    network: bif.Network, case: Case, varying: dict[str, Entry], allocate: Allocator
) -> Sweep:
    """Sweep one entry in each of some tables of Y and its ancestors."""
    ends, defaults = {}, {}
    for name, e in varying.items():
        lo, hi = (networks.split(at_entry(network, e, v), **case) for v in (0, 1))
        ends[e.variable] = name, lo[e.variable][1], hi[e.variable][1]
        defaults[name] = _row(network, e)[network[e.variable].states.index(e.state)]
    if len(ends) < len(varying):
        raise ValueError("each entry must be in a table of its own")

    def varied(**at: Any) -> dict[str, Any]:
        return {v: lo + at[name] * (hi - lo) for v, (name, lo, hi) in ends.items()}

    keep = [case["x"], DIRECT, MEDIATED, case["y"]]
    return _sweep(networks.split(network, **case), varied, defaults, keep, allocate)


def alarm(allocate: Allocator = np.empty) -> Sweep:
    """ALARM_CASE, over the parameters p and q of ALARM_ENTRIES."""
    return entries(bif.read("alarm"), ALARM_CASE, ALARM_ENTRIES, allocate)
