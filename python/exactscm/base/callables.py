"""Python callables as equations: each becomes a look-up when the model is built."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from exactscm.base.returned import Returned, plain
from exactscm.errors import Error, ModelError, TooLarge
from exactscm.values import Value, brief

if TYPE_CHECKING:
    from exactscm._core import _Results

MAX_COMBINATIONS = 1_000_000
"""The most settings of its inputs on which one callable is tabulated."""

Combination = tuple[Value, ...]


class Batch(NamedTuple):
    """An equation that is evaluated on many settings of its inputs in one call.

    `evaluate` returns a value for each setting, or an exception where it has none.
    """

    inputs: Sequence[str]
    evaluate: Callable[[list[Combination]], Sequence[Any]]
    is_plain: bool = False
    """Whether a setting should get the same result in any batch."""

    @classmethod
    def of(cls, inputs: Sequence[str], function: Callable[..., Any]) -> "Batch":
        """A function that takes the inputs in their order."""

        def call(setting: Combination) -> Any:
            try:
                return function(*setting)
            except MemoryError:
                raise
            except Exception as error:
                return error

        return cls(inputs, lambda settings: list(map(call, settings)), is_plain=True)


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

    def call(*setting: Value) -> Any:
        named = dict(zip(inputs, setting, strict=True))
        leading = [named.pop(a.name, a.default) for a in positional]
        return function(*leading, **named)

    return Batch.of(inputs, call)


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
        self.domains: list[list[Value]] = earlier.domains if earlier else [[]]
        """The values of each input."""
        self.results: list[Returned] = earlier.results if earlier else []
        """One for each combination of the domains, the last changing fastest."""

    def __call__(self, states: list[list[Value]]) -> "_Results":
        """The table for the core, given the values that each variable can take."""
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
        if domains != self.domains:
            self.results, self.domains = self._evaluate(domains), domains
        results = [None if isinstance(r, Exception) else r for r in self.results]
        width = max((len(r) for r in results if type(r) is tuple), default=1)
        if count * width > MAX_COMBINATIONS:
            raise TooLarge(
                f"{self.name}: its callable has {count:,} combinations of inputs with "
                f"up to {width:,} values each, and the limit is {MAX_COMBINATIONS:,} "
                "in all; write the draw as text"
            )
        if results.count(None) == count > 0:
            raise self._failure(*next(self._failures()))
        return list(zip(self.batch.inputs, domains, strict=True)), results

    def _evaluate(self, domains: list[list[Value]]) -> list[Returned]:
        """The results on these domains, calling only for the settings that are new."""
        known = dict(zip(product(*self.domains), self.results, strict=True))
        new = [setting for setting in product(*domains) if setting not in known]
        fresh = iter(self._call(new, check=not known) if new else [])
        return [known[s] if s in known else next(fresh) for s in product(*domains)]

    def _call(self, settings: list[Combination], check: bool) -> list[Returned]:
        """The results on some settings. `check` refuses a callable that draws."""
        from exactscm.base.randomness import Generators, varies

        evaluate = self.batch.evaluate
        generators = Generators(evaluate) if check else None
        results = list(map(plain, evaluate(settings)))
        if len(results) != len(settings):
            raise ModelError(
                f"{self.name}: its callable gave {len(results):,} values "
                f"for {len(settings):,} rows of inputs"
            )
        if generators is None:
            return results
        draws = generators.moved() and generators.moved_by(lambda: evaluate(settings))
        if self.batch.is_plain and not draws:
            some = range(0, len(settings), len(settings) // 100 | 1)
            known = [(settings[k], _outcome(results[k])) for k in some]
            draws = varies(lambda s: _outcome(plain(evaluate([s])[0])), known)
        if draws:
            raise ModelError(
                f"{self.name}: its callable draws at random, or gives different "
                "results on the same inputs. Return the distribution instead, as in "
                "`lambda X: {1: 0.3 + 0.2*X, 0: 0.7 - 0.2*X}`, or write the draw as "
                'text, as in "bernoulli(0.3 + 0.2*X)"'
            )
        return results

    def _failures(self) -> Iterator[tuple[Combination, Exception]]:
        pairs = zip(product(*self.domains), self.results, strict=True)
        return ((s, found) for s, found in pairs if isinstance(found, Exception))

    def cause_of(self, refusal: Error) -> Error | None:
        """A refusal that arose in the look-up, in terms of the callable."""
        failures: dict[object, Exception] = dict(self._failures())
        if refusal.kind == "MissingKey":
            key = (
                refusal.value if isinstance(refusal.value, tuple) else (refusal.value,)
            )
            if key in failures:
                return self._failure(key, failures[key])
            return type(refusal)(
                f"{self.name}: its callable was tabulated on the values that its "
                f"inputs ({', '.join(self.batch.inputs)}) take, and "
                f"{brief(refusal.value)} is not among them; write the equation as text"
            )
        # Past the first few faults in a look-up, the core does not name the key.
        unnamed = refusal.kind == "UndefinedSomewhere"
        if failures and unnamed and isinstance(refusal, ModelError):
            more = f" (one of {len(failures):,} failures, of which some can occur)"
            return self._failure(*failures.popitem(), more)
        return None

    def _failure(self, setting: Any, cause: Exception, more: str = "") -> ModelError:
        pairs = zip(self.batch.inputs, setting, strict=True)
        where = ", ".join(f"{name}={brief(value)}" for name, value in pairs)
        failure = ModelError(
            f"{self.name}: its callable failed on ({where}) "
            f"with {type(cause).__name__}: {cause}{more}"
        )
        failure.__cause__ = cause
        return failure


def _outcome(result: Returned) -> object:
    """What two calls should agree on."""
    return type(result) if isinstance(result, Exception) else result
