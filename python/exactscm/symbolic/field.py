"""The numbers of a closed form: ratios of polynomials in some generators.

A generator is a parameter, or a call such as `exp(a + b)` or `min(p, q)`. Algebra that
takes the generators for unrelated holds whatever they stand for.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from exactscm.errors import QueryError, TooLarge
from exactscm.symbolic.ratio import Ratio

T = TypeVar("T")

GENERATORS = 1024
"""The most parameters and calls in one closed form."""

FACTORED = 2000, 64
"""A polynomial is factored if it has at most so many terms, and this degree."""

LOGARITHM = 500_000
"""The greatest size of a constant's logarithm, as for any irrational number."""

ARITHMETIC: dict[str, Callable[[Ratio, Ratio], Ratio]] = {
    "Add": operator.add,
    "Subtract": operator.sub,
    "Multiply": operator.mul,
    "Divide": operator.truediv,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Abs": sympy.Abs,
    "Exp": sympy.exp,
    "Floor": sympy.floor,
    "Log": sympy.log,
    "Logistic": lambda x: 1 / (1 + sympy.exp(-x)),
    "NormalCdf": lambda x: (1 + sympy.erf(x / sympy.sqrt(2))) / 2,
    "Power": sympy.Pow,
    # sympy's own search for the least takes milliseconds.
    "Min": partial(sympy.Min, evaluate=False),
    "Max": partial(sympy.Max, evaluate=False),
}

CHANCES = ("Logistic", "NormalCdf")
"""These lie strictly between 0 and 1, and 1 - F(x) is F(-x)."""


class Generator(NamedTuple):
    name: str
    """That of a function, or "Parameter"."""
    arguments: Sequence[Ratio]
    expression: Any
    is_total: bool
    """Whether it has a real value at all values of the parameters."""


class _Full(Exception):
    """A field has no generator left."""


def in_a_field(work: Callable[["Field"], T]) -> T:
    """FLINT fixes the number of generators, so work that needs more starts again."""
    size = 16
    while size <= GENERATORS:
        try:
            return work(Field(size))
        except _Full:
            size *= 4
    raise TooLarge(
        f"the closed form has over {GENERATORS:,} parameters and calls of functions, "
        "which is the limit; ask about fewer variables"
    )


class Field:
    """Makes the numbers, and writes them in sympy."""

    def __init__(self, size: int) -> None:
        self._ring = fmpq_mpoly_ctx.get(("g", size), "lex")
        self._generators: list[Generator] = []
        self._known: dict[tuple[str, ...], Ratio] = {}
        self.zero, self.one = self.number("0"), self.number("1")

    def number(self, fraction: str) -> Ratio:
        return Ratio(self._ring.constant(fmpq(fraction)))

    def parameter(self, name: str) -> Ratio:
        if (key := ("Parameter", name)) not in self._known:
            self._add(key, Generator("Parameter", (), sympy.Symbol(name), True))
        return self._known[key]

    def _add(self, key: tuple[str, ...], generator: Generator) -> None:
        if (count := len(self._generators)) == self._ring.nvars():
            raise _Full
        self._generators.append(generator)
        self._known[key] = Ratio(self._ring.gen(count))

    def generators(self, polynomial: fmpq_mpoly) -> Iterator[Generator]:
        """Those that a polynomial reads."""
        pairs = zip(self._generators, polynomial.degrees(), strict=False)
        return (generator for generator, degree in pairs if degree > 0)

    def lone(self, x: Ratio) -> Generator | None:
        """The generator that `x` is, if it is one."""
        top = x.top
        is_one = len(top) == top.total_degree() == 1 and top.coefficient(0) == 1
        return next(self.generators(top)) if is_one and x.bottom is None else None

    def is_total(self, x: Ratio) -> bool:
        """Whether its formula has a real value at all values of the parameters."""
        return x.bottom is None and all(g.is_total for g in self.generators(x.top))

    def sign(self, polynomial: fmpq_mpoly) -> int | None:
        """Its sign, if its terms show that this is the same everywhere."""
        if any(g.name not in ("Exp", *CHANCES) for g in self.generators(polynomial)):
            return None
        signs = {1 if c > 0 else -1 for c in polynomial.coeffs()} or {0}
        return signs.pop() if len(signs) == 1 else None

    def apply(self, name: str, arguments: Sequence[Ratio]) -> Ratio:
        """One step of the core's program."""
        if name in ARITHMETIC:
            return ARITHMETIC[name](*arguments)
        last = arguments[-1]
        if name == "Power" and (times := last.constant) is not None and times.q == 1:
            return arguments[0] ** int(times.p)
        if name in CHANCES and (mirror := self._known.get((name, repr(-last)))):
            return self.one - mirror
        if name in ("Min", "Max"):
            arguments = self._contenders(name, arguments)
            if len(arguments) == 1:
                return arguments[0]
        if (key := (name, *map(repr, arguments))) not in self._known:
            call = _called(name, [*map(self.expression, arguments)])
            if call.is_Rational:
                return Ratio(self._ring.constant(fmpq(call.p, call.q)))
            is_total = name not in ("Log", "Power") and all(
                map(self.is_total, arguments)
            )
            self._add(key, Generator(name, arguments, call, is_total))
        return self._known[key]

    def _contenders(self, name: str, arguments: Sequence[Ratio]) -> list[Ratio]:
        """The arguments of nested calls of Min or Max, but for those that never win."""

        def never_beats(a: Ratio, b: Ratio) -> bool:
            gap = a - b if name == "Min" else b - a
            return gap.bottom is None and self.sign(gap.top) in (0, 1)

        kept: list[Ratio] = []
        for argument in arguments:
            call = self.lone(argument)
            for x in call.arguments if call and call.name == name else [argument]:
                if not any(never_beats(x, other) for other in kept):
                    kept = [x, *(other for other in kept if not never_beats(other, x))]
        return sorted(kept, key=repr)

    def expression(self, x: Ratio) -> Any:
        """In sympy, as a product of irreducible factors unless it is very long."""
        if x.bottom is None and x.top.total_degree() <= 1:
            return self.expanded(x.top)
        scale, factors = _factors(x.top)
        if x.bottom is not None:
            divisor, below = _factors(x.bottom)
            scale, factors = scale / divisor, factors + [(f, -k) for f, k in below]
        powers = (self.expanded(factor) ** int(times) for factor, times in factors)
        found = sympy.Mul(rational(scale), *powers)
        if found.has(sympy.zoo, sympy.nan):
            raise QueryError("the closed form divides by zero")
        return found

    def expanded(self, polynomial: fmpq_mpoly) -> Any:
        """In sympy, as a sum of terms."""
        bases = [generator.expression for generator in self._generators]

        def term(degrees: Sequence[int], coefficient: fmpq) -> Any:
            pairs = zip(bases, degrees, strict=False)
            powers = [base if k == 1 else base ** int(k) for base, k in pairs if k]
            return sympy.Mul(rational(coefficient), *powers)

        return sympy.Add(*map(term, polynomial.monoms(), polynomial.coeffs()))


def _called(name: str, arguments: Sequence[Any]) -> Any:
    """A function's value. A huge constant is refused, as sympy would write it out."""
    if name in ("Exp", "Logistic", "Power") and all(x.is_number for x in arguments):
        *base, exponent = arguments
        scale = sympy.log(abs(base[0])) if base and not base[0].is_zero else 1
        if abs((exponent * scale).evalf()) > LOGARITHM:
            raise TooLarge(f"a number is beyond exp(±{LOGARITHM:,})")
    return FUNCTIONS[name](*arguments)


def rational(x: fmpq) -> Any:
    return sympy.Rational(int(x.p), int(x.q))


def _factors(polynomial: fmpq_mpoly) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
    terms, degree = FACTORED
    if 1 < len(polynomial) <= terms and polynomial.total_degree() <= degree:
        return polynomial.factor()
    return fmpq(1), [(polynomial, 1)]
