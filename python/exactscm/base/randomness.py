"""Telling that a callable draws. Tabulated once, it would pass for a constant.

Calling it again shows a common draw. A rare one shows in the generator that it uses.
"""

import gc
import pickle
import random
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import cycle, islice
from time import monotonic
from types import FunctionType, ModuleType
from typing import Any, TypeVar

S = TypeVar("S")

REPEATS = 200
"""The most calls that are made again."""

PATIENCE = 0.1
"""Seconds after which a slow callable is called again no more."""

REACH = 2000
"""The most objects that are searched for generators."""


def varies(call: Callable[[S], object], known: Sequence[tuple[S, object]]) -> bool:
    """Whether `call` gives another result on some of the `known` settings."""
    end = monotonic() + PATIENCE
    for setting, result in islice(cycle(known), REPEATS):
        if call(setting) != result:
            return True
        if monotonic() > end:
            break
    return False


class Generators:
    """The global random generators, and those that a callable holds or names."""

    def __init__(self, function: object) -> None:
        numpy = import_module("numpy.random") if "numpy" in sys.modules else None
        self._states: list[Callable[[], object]] = [random.getstate]
        self._states += [numpy.get_state] if numpy else []
        found, seen = [function], {id(function)}
        for each in islice(found, REACH):
            if (
                isinstance(each, random.Random)
                and type(each) is not random.SystemRandom
            ):
                self._states.append(each.getstate)
            elif numpy and isinstance(each, numpy.BitGenerator):
                self._states.append(lambda bits=each: bits.state)  # type: ignore[misc]
            else:
                new = [held for held in _held(each) if id(held) not in seen]
                seen.update(map(id, new))
                found += new
        self._last = self._state()

    def _state(self) -> bytes:
        return pickle.dumps([state() for state in self._states])

    def moved(self) -> bool:
        """Whether any has moved since the last look."""
        before, self._last = self._last, self._state()
        return before != self._last

    def moved_by(self, call: Callable[[], object]) -> bool:
        """Whether `call` moves one every time. One that it seeds ends where it did."""
        # Another thread may draw too, but not in step with all of these.
        return all((call(), self.moved())[1] for _ in range(5))


def _held(each: Any) -> list[object]:
    """What an object refers to, unless it is a module, a class or bulk data."""
    if isinstance(each, FunctionType):
        names = each.__code__.co_names
        named = [each.__globals__[name] for name in names if name in each.__globals__]
        return [*named, each.__closure__, each.__defaults__, each.__kwdefaults__]
    is_bulk = isinstance(each, list | tuple | dict | set) and len(each) > 100
    return (
        [] if is_bulk or isinstance(each, ModuleType | type) else gc.get_referents(each)
    )
