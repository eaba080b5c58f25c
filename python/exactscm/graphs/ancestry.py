"""Walks along the edges of a graph."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from exactscm.base.structure import Structure

T = TypeVar("T")


def reached(starts: Iterable[T], step: Callable[[T], Iterable[T]]) -> set[T]:
    """The nodes that are one or more steps from one of `starts`."""
    found: set[T] = set()
    waiting = list(starts)
    while waiting:
        new = [node for node in step(waiting.pop()) if node not in found]
        found.update(new)
        waiting.extend(new)
    return found


def ancestors(model: Structure, *names: str, held: Iterable[str] = ()) -> set[str]:
    """The variables with a path to one of `names` through none of `held`."""
    stops = set(held).difference(names)
    return reached(names, lambda name: () if name in stops else model.parents(name))
