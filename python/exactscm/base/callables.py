"""Python callables as equations: each becomes a look-up when the model is built."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any, NamedTuple

from exactscm import _core
from exactscm.errors import Error, ModelError, QueryError, TooLarge
from exactscm.values import Value, as_value, brief

MAX_COMBINATIONS = 1_000_000
"""The most settings of its inputs on which one callable is tabulated."""

Setting = tuple[Value, ...]


class Batch(NamedTuple):
    """An equation that is evaluated on many settings of its inputs in one call.

    `evaluate` returns a value for each setting, or an exception where it has none.
    """

    inputs: Sequence[str]
    evaluate: Callable[[list[Setting]], Sequence[Any]]


def as_batch(name: str, function: Callable[..., Any], names: Container[str]) -> Batch:
    """A callable whose arguments are named for its inputs.

    An argument with a default is an input only if it is among the model's `names`.
    """
    from inspect import signature

    try:
        arguments = list(signature(function).parameters.values())
    except (TypeError, ValueError):
        arguments = None
    if arguments is None or any(a.kind is a.VAR_POSITIONAL for a in arguments):
        raise ModelError(
            f"{name}: the inputs of {brief(function)} cannot be told from its "
            "arguments; name them, as in `lambda X, Z: f(X, Z)`"
        )
    bound = function.keywords if isinstance(function, partial) else {}
    inputs = [
        a.name
        for a in arguments
        if a.kind is not a.VAR_KEYWORD
        and a.name not in bound
        and (a.default is a.empty or a.name in names)
    ]
    positional = [a for a in arguments if a.kind is a.POSITIONAL_ONLY]

    def call(setting: Setting) -> Any:
        named = dict(zip(inputs, setting, strict=True))
        leading = [named.pop(a.name, a.default) for a in positional]
        try:
            return function(*leading, **named)
        except Exception as error:
            return error

    return Batch(inputs, lambda settings: [call(setting) for setting in settings])


class Tabulation:
    """A callable's results in one model. The core calls it with its inputs' states."""

    def __init__(
        self,
        name: str,
        batch: Batch,
        parameters: Mapping[str, Value],
        earlier: "Tabulation | None" = None,
    ) -> None:
        self.name = name
        self.batch = batch
        self.parameters = {k: parameters[k] for k in batch.inputs if k in parameters}
        """The inputs that are parameters. The look-up holds only at these values."""
        self.variables = [k for k in batch.inputs if k not in parameters]
        self._results: dict[Setting, Value | Exception] = (
            earlier._results if earlier else {}
        )

    def __call__(self, states: list[list[Value]]) -> str:
        """The look-up's text. A setting on which the callable fails is left out."""
        # Irrational states may round to one float, which is all that a callable sees.
        distinct = (list(dict.fromkeys(each)) for each in states)
        values = dict(zip(self.variables, distinct, strict=True))
        values |= {name: [value] for name, value in self.parameters.items()}
        domains = [values[name] for name in self.batch.inputs]
        if (count := prod(map(len, domains))) > MAX_COMBINATIONS:
            raise TooLarge(
                f"{self.name}: its callable has {count:,} combinations of inputs, and "
                f"the limit is {MAX_COMBINATIONS:,}; write the equation as text, or "
                "split it into variables with fewer inputs"
            )
        self._evaluate(list(product(*domains)))
        keys = product(*([_core.literal(v) for v in domain] for domain in domains))
        entries = [
            (key, _core.literal(result))
            for key, result in zip(keys, self._results.values(), strict=True)
            if not isinstance(result, Exception)
        ]
        if not entries:
            raise self._failure(next(iter(self._results)))
        if not domains:
            return entries[0][1]
        body = ", ".join(f"({', '.join(key)}): {text}" for key, text in entries)
        return f"{{{body}}}[{', '.join(map(_core.quote, self.batch.inputs))}]"

    def _evaluate(self, settings: list[Setting]) -> None:
        """Keep the results for these settings, calling only for those that are new."""
        known = self._results
        new = [setting for setting in settings if setting not in known]
        results = self.batch.evaluate(new) if new else []
        if len(results) != len(new):
            raise ModelError(
                f"{self.name}: its callable gave {len(results):,} values "
                f"for {len(new):,} rows of inputs"
            )
        fresh = dict(zip(new, map(_checked, results), strict=True))
        self._results = {s: known[s] if s in known else fresh[s] for s in settings}

    def cause_of(self, refusal: Error) -> Error | None:
        """A refusal that arose in the look-up, in terms of the callable."""
        first_line = str(refusal).partition("\n")[0]
        if not isinstance(refusal, ModelError | QueryError) or not any(
            first_line.startswith(f"in the equation of {name}: ")
            for name in (self.name, _core.quote(self.name))
        ):
            return None
        failed = [
            s for s, found in self._results.items() if isinstance(found, Exception)
        ]
        if missing := re.search(r"has no key (.*?) \(it has ", first_line):
            for setting in failed:
                if _bare(", ".join(map(_core.literal, setting))) == _bare(missing[1]):
                    return self._failure(setting)
            return type(refusal)(
                f"{self.name}: its callable was tabulated on the values that its "
                f"inputs ({', '.join(self.batch.inputs)}) take, and {missing[1]} is "
                "not among them; write the equation as text"
            )
        if failed and isinstance(refusal, ModelError):
            # Past the first few faults in a look-up, the core does not name the key.
            more = f" (one of {len(failed):,} failures, of which some can occur)"
            return self._failure(failed[-1], more)
        return None

    def _failure(self, setting: Setting, more: str = "") -> ModelError:
        cause = self._results[setting]
        assert isinstance(cause, Exception)
        pairs = zip(self.batch.inputs, setting, strict=True)
        where = ", ".join(f"{name}={brief(value)}" for name, value in pairs)
        failure = ModelError(
            f"{self.name}: its callable failed on ({where}) "
            f"with {type(cause).__name__}: {cause}{more}"
        )
        failure.__cause__ = cause
        return failure


def _bare(key: str) -> str:
    """A key's text without the brackets and spaces that stand outside its strings."""
    return re.sub(r'("(?:\\.|[^"\\])*")|[() ]', r"\1", key)


def _checked(result: object) -> Value | Exception:
    if isinstance(result, Exception):
        return result
    value = as_value(result)
    if value is None:
        return ValueError(
            f"it returned {brief(result)}, not a finite number or a string"
        )
    return value
