"""Running a question at many points: in one call of the core, or in parts."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from exactscm import _core
from exactscm.arrays import Floats
from exactscm.base.model import Model
from exactscm.base.options import convert, lasting
from exactscm.errors import Error, ModelError, QueryError, TooLarge
from exactscm.sweep.points import Points, check_room
from exactscm.values import Value

Contrast = tuple[int, int | None]

MAX_REBUILDS = 100_000
"""The most times that one sweep builds the model afresh."""

TASK = 1 << 18
"""The most points in one task of an executor."""


class Ask(NamedTuple):
    """A question in a form that pickles: the core's constructor, and its arguments."""

    kind: Literal["mean", "joint", "nested"]
    arguments: tuple[Any, ...]
    contrasts: Sequence[Contrast] | None = None

    def of(self, model: Model) -> "_core.Question":
        build: Callable[..., _core.Question] = getattr(_core.Question, self.kind)
        return build(model.core, *self.arguments)


class Answers(NamedTuple):
    """A flat array for each output, by its number or, in a joint, by its values."""

    outputs: dict[tuple[Value, ...], Floats]
    method: str


def sweep(
    model: Model, ask: Ask, points: Points, options: Mapping[str, Any]
) -> Answers:
    """The answers at every point, with NaN where the evidence is impossible."""
    exact = [name for name, values in points.columns.items() if values.dtype == object]
    if options.get("invalid") == "nan":
        # A callable's look-up would miss, and that is no undefined point.
        behind = (behind_callable(model, points.columns, v) for v in model.callables)
        exact = list(dict.fromkeys(chain(exact, *behind)))
    if exact:
        return _rebuilding(model, ask, points, options, exact)
    try:
        return _whole(model, ask, points, options)
    except (ModelError, QueryError) as refusal:
        if not (fixed := behind_callable(model, points.columns, refusal.variable)):
            raise
    return _rebuilding(model, ask, points, options, fixed)


@contextmanager
def naming(point: Mapping[str, Value]) -> Iterator[None]:
    """Make a refusal say at which point it arose."""
    try:
        yield
    except Error as refusal:
        where = ", ".join(f"{name} = {value}" for name, value in point.items())
        refusal.args = (f"at {where}: {refusal}",)
        raise


def _whole(
    model: Model, ask: Ask, points: Points, options: Mapping[str, Any]
) -> Answers:
    if "executor" in options:
        convert(options)  # A bad option is refused here, not in every worker.
    if options.get("executor") is None or points.size == 1:
        return _here(model, options, ask, points, points.size)
    from exactscm.base.executor import share_out

    check_room(points.size, len(ask.contrasts or [0]), options.get("memory"))
    # Each task plans afresh, so there are few, unless their results would be large.
    tasks = min(max(points.size >> 12, 8), 64)
    blocks = list(points.blocks(min(-(-points.size // tasks), TASK)))
    shares = [(ask, block, points.size) for _, block in blocks]
    done = share_out(model, options, _here, shares)
    return _joined(((blocks[k][0], part) for k, part in done), ask, points, options)


def _here(
    model: Model, options: Mapping[str, Any], ask: Ask, points: Points, total: int
) -> Answers:
    """The answers at some of a sweep's `total` points, from this process."""
    # Arrays that came over a network may be misaligned.
    columns = [(n, np.require(c, float, ["C", "A"])) for n, c in points.columns.items()]
    arguments = columns, points.is_grid, total, ask.contrasts
    local = lasting(options)
    outputs, labels, method = model.ask(ask.of(model).sweep, local, *arguments)
    return Answers(dict(zip(map(tuple, labels), outputs, strict=True)), method)


def behind_callable(
    model: Model, names: Collection[str], blamed: str | None
) -> list[str]:
    """Those of some parameters that may move the key of a callable's look-up."""
    if blamed is None or blamed not in model.callables:
        return []
    inputs = model.callables[blamed].batch.inputs
    behind = model.core.parameters_behind_keys([blamed])
    read = [name for name in names if name in inputs]
    return read or [name for name in names if name in behind]


def _rebuilding(
    model: Model, ask: Ask, points: Points, options: Mapping[str, Any], fixed: list[str]
) -> Answers:
    """Build the model at each setting of the `fixed` parameters, and sweep the rest."""
    import pandas as pd

    check_room(points.size, len(fixed) + len(ask.contrasts or [0]))
    groups = pd.DataFrame({name: points.flat(name) for name in fixed}).groupby(
        fixed, sort=False
    )
    if groups.ngroups > MAX_REBUILDS:
        raise TooLarge(
            f"the model must be built afresh for {groups.ngroups:,} settings of "
            f"{', '.join(fixed)}, and the limit is {MAX_REBUILDS:,}; sweep over "
            "floats, and write the callables that depend on them as text"
        )

    def parts(places: Any) -> Iterator[tuple[Any, Answers]]:
        """The model is built at the first of the points where it is defined."""
        for skipped, place in enumerate(places):
            try:
                with naming(point := points.at(place)):
                    there = model.changed(parameters=point)
            except ModelError:
                if options.get("invalid") != "nan":
                    raise
                nans: dict[tuple[Value, ...], Floats] = {
                    (k,): np.full(1, np.nan) for k in range(len(ask.contrasts or ()))
                }
                yield [place], Answers(nans, "")
            else:
                yield part(there, point, places[skipped:])
                return

    def part(
        there: Model, point: Mapping[str, Value], places: Any
    ) -> tuple[Any, Answers]:
        rows = points.rows(places).columns
        rest = {name: values for name, values in rows.items() if name not in fixed}
        # Where all are fixed, a grid of no axes is the one point that is left.
        left = Points(rest, is_grid=not rest)
        with naming({name: point[name] for name in fixed}):
            return places, sweep(there, ask, left, options)

    return _joined(
        chain.from_iterable(map(parts, groups.indices.values())), ask, points, options
    )


def _joined(
    parts: Iterable[tuple[Any, Answers]],
    ask: Ask,
    points: Points,
    options: Mapping[str, Any],
) -> Answers:
    """The answers at all points, from those at some places each."""
    outputs: dict[tuple[Value, ...], Floats] = {}
    method = ""
    for places, part in parts:
        method = method or part.method
        for label, values in part.outputs.items():
            if label not in outputs:
                check_room(points.size, len(outputs) + 1, options.get("memory"))
                outputs[label] = np.zeros(points.size)
            outputs[label][places] = values
    if ask.kind == "joint":
        # Where the evidence is impossible, so is a value that only other parts met.
        is_possible = sum(outputs.values()) > 0
        for values in outputs.values():
            np.copyto(values, np.nan, where=np.logical_not(is_possible))
    return Answers(outputs, method)
