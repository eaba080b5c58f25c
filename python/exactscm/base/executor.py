"""`executor=`: a query's parts as tasks of a `concurrent.futures.Executor`.

The executor does all the scheduling, and any retrying after a worker is lost.
"""

import pickle
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar
from uuid import uuid4

from exactscm import _core
from exactscm.base import progress
from exactscm.base.options import convert, lasting, listener
from exactscm.base.structure import Structure
from exactscm.errors import Error, QueryError

T = TypeVar("T")

IN_FLIGHT = 256
"""The most tasks that are submitted and not yet collected."""

POLL = 0.1
"""Seconds between reports of progress."""

Packet = list[bytes]


class ExecutorFailed(QueryError):
    """A task was lost, as with a dead worker. It is no refusal by the task itself."""


def share_out(
    model: Structure,
    options: Mapping[str, Any],
    work: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
) -> Generator[tuple[int, T], None, None]:
    """Each task's number and `work(model, options, *task)`, in the order they end."""
    executor, report = options["executor"], listener(options.get("progress"))
    # Plans and last bits depend on these two, so workers get this machine's defaults.
    sent = {
        **lasting(options),
        "memory": options.get("memory") or _core.default_memory(),
        "backend": options.get("backend") or _core.backends()[0],
        "progress": False,
    }
    packed, waiting = pickle.dumps(model), enumerate(tasks)
    # Dask takes equal arguments for one task, which an earlier run may have cancelled.
    run = uuid4().hex
    running: dict[Future[T], int] = {}
    ended = 0
    try:
        while ended < len(tasks):
            with _as_refusal():
                for k, task in islice(waiting, IN_FLIGHT - len(running)):
                    running[
                        executor.submit(_perform, work, packed, sent, task, run)
                    ] = k
            wait(running, POLL, FIRST_COMPLETED)
            # `wait` leaves out a task that its executor cancelled in shutting down.
            for future in [future for future in running if future.done()]:
                with _as_refusal():
                    result = future.result()
                ended += 1
                yield running.pop(future), result
            if report is not None:
                report(ended / len(tasks))
    finally:
        for future in running:
            future.cancel()
        progress.finish()


def dispatcher(
    model: Structure,
    form: str,
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
) -> Callable[[list[Packet], list[tuple[int, int]]], list[Packet]]:
    """The core's `dispatch`, for one question."""

    def dispatch(history: list[Packet], branches: list[tuple[int, int]]) -> Any:
        tasks = [(form, arguments, (history, branch)) for branch in branches]
        sums = dict(share_out(model, options, _branch, tasks))
        return [sums[k] for k in range(len(tasks))]

    return dispatch


def _perform(
    work: Callable[..., T],
    packed: bytes,
    options: Mapping[str, Any],
    task: tuple[Any, ...],
    run: str,
) -> T:
    return work(_unpacked(packed), options, *task)


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Structure:
    """A worker builds a model once for all of its tasks."""
    model: Structure = pickle.loads(packed)
    return model


def _branch(
    model: Structure,
    options: Mapping[str, Any],
    form: str,
    arguments: tuple[Any, ...],
    branch: tuple[list[Packet], tuple[int, int]],
) -> Packet:
    question = getattr(_core.Question, form)(model.core, *arguments)
    try:
        question.answer(convert(options, branch=branch))
    except _core.BranchDone as done:
        sums: Packet = done.args[0]
        return sums
    raise QueryError("a worker planned the query otherwise: install one version on all")


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as failure:  # Each kind of executor has errors of its own.
        raise ExecutorFailed(
            f"the executor failed with {type(failure).__name__}: {failure}"
        ) from failure
