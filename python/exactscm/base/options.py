"""The options that every query takes, and their one conversion for the core."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from exactscm import _core
from exactscm.base import progress
from exactscm.errors import QueryError
from exactscm.values import brief, suggestion

if TYPE_CHECKING:
    from concurrent.futures import Executor

Coupling = Literal["monotone", "independent", "gumbel"]


class Options(TypedDict, total=False):
    """How to run a query."""

    exact: bool
    """Answer in fractions."""
    method: Literal["auto", "enumerate", "eliminate"]
    coupling: Coupling | Mapping[str, Coupling] | None
    """How the rows of a table are tied across worlds: for all tables, or by name."""
    invalid: Literal["error", "nan"]
    """What an impossible row gives, or a sweep's point where the model is undefined."""
    threads: int | None
    """By default, all cores."""
    memory: int | None
    """In bytes. By default, half of what the process may use."""
    progress: bool | Callable[[float], object] | None
    """Whether to show a bar after a second, or a function of the share done."""
    backend: str | None
    """The SIMD instructions to use. By default, the fastest that the machine has."""
    executor: "Executor | None"
    """It runs a sweep's points, or a query's slices, as its tasks."""


DEFAULT = _core.Options(progress=progress.if_watched)


def convert(options: Mapping[str, Any], **hooks: Any) -> _core.Options:
    """The core's form of the options. The core checks their values.

    `hooks` are the core's own keywords, by which processes share a query.
    """
    if not options and not hooks:
        return DEFAULT
    for name in options:
        if name not in Options.__annotations__:
            hint = suggestion(name, Options.__annotations__)
            if name == "over":
                hint = "only prob, mean, evaluate, distribution and explain sweep"
            if name == "symbolic":
                hint = "only prob, mean, evaluate and explain take it"
            raise QueryError(f"there is no option {name!r}: {hint}")
    if (executor := options.get("executor")) is not None:
        _check_executor(executor)
    hooks["progress"] = listener(options.get("progress"))
    return _core.Options(**{**lasting(options), **hooks})


def check_symbolic(symbolic: object, over: object, options: Mapping[str, Any]) -> None:
    """Refuse what cannot go with a closed form."""
    if symbolic is not True:
        raise QueryError(f"symbolic is True or False, not {brief(symbolic)}")
    if over is not None:
        raise QueryError("a closed form holds at all values, so it takes no over=")
    convert(options)


def lasting(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options without the executor, which may be shut down after the call."""
    if "executor" not in options:
        return options
    return {name: value for name, value in options.items() if name != "executor"}


def _check_executor(executor: object) -> None:
    from concurrent.futures import Executor

    if not isinstance(executor, Executor):
        raise QueryError(
            "executor must be a concurrent.futures.Executor, such as a process pool "
            f"or Dask's client.get_executor(), not {brief(executor)}"
        )


def listener(choice: Any) -> Callable[[float], object] | None:
    """The function that `progress=` stands for."""
    if choice is None:
        return progress.if_watched
    if isinstance(choice, bool):
        return progress.always if choice else None
    if callable(choice):
        return choice  # type: ignore[no-any-return]
    raise QueryError(f"progress is True, False or a function, not {brief(choice)}")
