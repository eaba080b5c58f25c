"""Kernels written for one model each, compiled by numba and run on all cores.

Each public function compiles, and returns the callable to be timed.
"""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benches.peers import workloads
from benches.peers.measures import KEYS, Allocator, Report, Sweep, contrasts, report
from benches.peers.workloads import Spec

_CHUNKS = 64
_WORD_BITS = 6
_LOOP_BITS = 7
_BLOCK = 2048
_TILE = 512
_UFUNCS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Gt: "greater",
    "min": "minimum",
    "max": "maximum",
}

# The inner inputs run along a block, and the outer ones stay fixed over it. X
# reads only outer inputs, so a block falls in one group and has four outputs.
_ENUMERATOR = """
def kernel(inner, weights, tables, odds, start, stop, sums):
    out = np.empty(4 * {size}, cast)
    octets = out.view(np.uint8)
    for block in range(start, stop):
        rest, weight = np.uint64(block), 1.0
        {outer}
        for i in range({size}):
            {body}
        s0 = s1 = s2 = s3 = 0.0
        for i in range({size}):
            {weigh}
        for k, s in enumerate((s0, s1, s2, s3, 1.0)):
            sums[np.int64(X != 0), k] += weight * s
"""


def _weights(spec: Spec, names: Sequence[str]) -> NDArray[np.float64]:
    """The probability of each setting of `names`, the last changing fastest."""
    weights = np.ones(1)
    for u in names:
        row = workloads.probabilities(spec["exogenous"][u])
        weights = np.outer(weights, row).ravel()
    return weights


def _spare_inputs(spec: Spec) -> list[str]:
    """The inputs that X does not read, those with the fewest descendants first."""
    sources = workloads.sources(spec)
    spare = [u for u in spec["exogenous"] if u not in sources["X"]]
    return sorted(spare, key=lambda u: sum(u in found for found in sources.values()))


def _narrow(node: ast.expr) -> str:
    """Spell arithmetic with ufuncs: numba's operators would widen it to 64 bits."""
    match node:
        case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in _UFUNCS:
            return f"cast(np.{_UFUNCS[type(op)]}({_narrow(a)}, {_narrow(b)}))"
        case ast.Call(ast.Name(name), [a, b]):
            return f"np.{_UFUNCS[name]}({_narrow(a)}, {_narrow(b)})"
    return f"cast({ast.unparse(node)})"


def _enumerator(
    spec: Spec,
    inner: dict[str, NDArray[Any]],
    weights: NDArray[np.float64],
    tables: NDArray[np.float64],
    cast: type[np.integer],
    one: int,
    term: str,
) -> Callable[[], Report]:
    """Fill in _ENUMERATOR and compile it.

    `inner` gives each inner input's values along a block, and `weights` the weight
    of each place in it. Values have the type `cast`, in which `one` stands for 1.
    `term` is the code that turns the output at index `{at}` into a number.
    """
    import numba

    outer = [u for u in spec["exogenous"] if u not in inner]
    rows = [workloads.probabilities(spec["exogenous"][u]) for u in outer]
    odds = np.array([row + [0.0] * (4 - len(row)) for row in rows])
    fixed = []
    for k, (u, row) in enumerate(zip(outer, rows, strict=True)):
        fixed += [
            f"level = rest % np.uint64({len(row)})",
            f"rest //= np.uint64({len(row)})",
            f"weight *= odds[{k}, level]",
            f"{u} = cast(cast(level) * ONE)",
        ]
    size, body = len(weights), []
    moving = {u for u, column in inner.items() if (column != column[0]).any()}
    for k, u in enumerate(inner):
        if u in moving:
            body.append(f"{u} = inner[{k * size} + i]")
        else:
            fixed.append(f"{u} = inner[{k * size}]")
    sources = workloads.sources(spec)
    for name, text in workloads.worlds(spec, "ZERO", "ONE").items():
        lines = body if sources[name.split("_")[0]] & moving else fixed
        lines.append(f"{name} = {_narrow(ast.parse(text, mode='eval').body)}")
    body += [f"out[{k * size} + i] = Y_{k:02b}" for k in range(4)]
    terms = [term.format(at=f"({k * size} + i)") for k in range(4)]
    source = _ENUMERATOR.format(
        size=size,
        outer=("\n" + " " * 8).join(fixed),
        body=("\n" + " " * 12).join(body),
        weigh="; ".join(f"s{k} += weights[i] * ({t})" for k, t in enumerate(terms)),
    )
    scope: dict[str, Any] = {"np": np, "cast": cast, "ZERO": cast(0), "ONE": cast(one)}
    exec(source, scope)
    # fastmath lets LLVM vectorise the weighing, which pays except over look-ups.
    kernel = numba.njit(scope["kernel"], fastmath=not tables.size)
    columns = np.array([*inner.values()], cast).ravel()

    @numba.njit(parallel=True)
    def spread(inner: Any, weights: Any, tables: Any, odds: Any, blocks: int) -> Any:
        sums = np.zeros((_CHUNKS, 2, 5))
        for c in numba.prange(_CHUNKS):
            start, stop = blocks * c // _CHUNKS, blocks * (c + 1) // _CHUNKS
            kernel(inner, weights, tables, odds, start, stop, sums[c])
        return sums

    def run() -> Report:
        blocks = math.prod(map(len, rows))
        sums = spread(columns, weights, tables, odds, blocks).sum(axis=0)
        hits, mass = sums[:, :4], sums[:, 4:]
        return report(np.stack([mass - hits, hits], axis=-1).reshape(2, 2, 2, 2))

    spread(columns, weights, tables, odds, 0)
    return run


def dense(spec: Spec) -> Callable[[], Report]:
    """Enumerate a `workloads.dense` model, 64 configurations to a machine word."""
    spare = _spare_inputs(spec)
    looped = spare[: max(0, min(_LOOP_BITS, len(spare) - _WORD_BITS))]
    packed = spare[len(looped) :][:_WORD_BITS]
    # The setting that each bit of each word stands for. Where a small model cannot
    # fill a word, its settings repeat, and the repeats get no weight.
    index = np.arange(64 << len(looped)).reshape(-1, 64)
    index = index // 64 << len(packed) | index % (1 << len(packed))
    inner = {
        u: np.packbits(index >> k & 1, axis=1, bitorder="little").view("<u8").ravel()
        for k, u in enumerate(reversed(looped + packed))
    }
    lanes = np.pad(_weights(spec, packed), (0, 64 - (1 << len(packed))))
    tables = lanes.reshape(8, 8) @ (np.arange(256) >> np.arange(8)[:, None] & 1)
    term = " + ".join(f"tables[{256 * j} + octets[8 * {{at}} + {j}]]" for j in range(8))
    weights = _weights(spec, looped)
    return _enumerator(spec, inner, weights, tables.ravel(), np.uint64, 2**64 - 1, term)


def threshold(spec: Spec) -> Callable[[], Report]:
    """Enumerate a `workloads.threshold` model, one configuration to a byte."""
    looped = _spare_inputs(spec)
    shape = [len(_weights(spec, [u])) for u in looped]
    while math.prod(shape) > _BLOCK:
        del looped[-1], shape[-1]
    inner = {u: v.ravel() for u, v in zip(looped, np.indices(shape), strict=True)}
    weights = _weights(spec, looped)
    reach = 3 * sum(map(int, re.findall(r"(\d+)\*", spec["endogenous"]["Y"])))
    cast = np.int8 if reach < 128 else np.int16
    return _enumerator(spec, inner, weights, np.empty(0), cast, 1, "out[{at}]")


def logistic(allocate: Allocator = np.empty) -> Sweep:
    """The closed form of `workloads.logistic` over a grid, given as `over=` is.

    With X = U, W = X/2 and Z = 2U, the nested mean in group g is
    1 / (1 + exp(-g0) exp(-gx)**a exp(-gw/2)**b exp(-2gz)**g). So the exponentials
    are taken once for each axis, and a point costs eight divisions.
    """
    import numba

    defaults = workloads.logistic()["parameters"]
    slopes = {"g0": 1, "gx": 1, "gw": 0.5, "gz": 2}
    # Each key is one of the twelve nested means less another: find which.
    signs = np.array(contrasts(*np.eye(12).reshape(3, 2, 2, 12)))
    plus, minus = signs.argmax(axis=1), signs.argmin(axis=1)

    @numba.njit
    def unroll(axis: Any, stride: int, start: int, tile: Any) -> None:
        """Write one axis's value at each grid point from `start` on."""
        k, phase = start // stride % len(axis), start % stride
        for i in range(_TILE):
            tile[i] = axis[k]
            phase += 1
            if phase == stride:
                k, phase = k + 1 if k + 1 < len(axis) else 0, 0

    @numba.njit(error_model="numpy")
    def fill(axes: Any, strides: Any, out: Any, first: int, last: int) -> None:
        at, means = np.empty((5, _TILE)), np.empty((12, _TILE))
        for start in range(first * _TILE, last * _TILE, _TILE):
            for k in range(5):
                unroll(axes[k], strides[k], start, at[k])
            for k in range(4):
                a, b = k // 2, k % 2
                for i in range(_TILE):
                    e = at[0, i] * (at[1, i] if a else 1) * (at[2, i] if b else 1)
                    u, v, p = 1 / (1 + e), 1 / (1 + e * at[3, i]), at[4, i]
                    means[k, i] = (1 - p) * u + p * v
                    means[4 + k, i], means[8 + k, i] = u, v
            for k in range(len(KEYS)):
                row = out[k, start : start + _TILE]
                for i in range(len(row)):
                    row[i] = means[plus[k], i] - means[minus[k], i]

    @numba.njit(parallel=True)
    def spread(axes: Any, strides: Any, out: Any) -> None:
        n = -(-out.shape[1] // _TILE)
        for c in numba.prange(_CHUNKS):
            fill(axes, strides, out, n * c // _CHUNKS, n * (c + 1) // _CHUNKS)

    def run(over: Mapping[str, ArrayLike]) -> dict[str, NDArray[np.float64]]:
        at = {k: np.array(v, float, ndmin=1) for k, v in {**defaults, **over}.items()}
        shape = [len(at[name]) for name in over]
        strides = {name: math.prod(shape[k + 1 :]) for k, name in enumerate(over)}
        axes = (*(np.exp(-slope * at[k]) for k, slope in slopes.items()), at["pu"])
        out = allocate((len(KEYS), math.prod(shape)))
        spread(axes, tuple(strides.get(name, 1) for name in defaults), out)
        return dict(zip(KEYS, out.reshape(-1, *shape), strict=True))

    run({})
    return run
