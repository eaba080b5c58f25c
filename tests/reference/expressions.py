"""Random expressions, which have a value whatever values their names take."""

from fractions import Fraction
from itertools import pairwise, product

from reference.syntax import literal

WORDS = ["low", "mid", "high", "n/a", "it's"]
NUMBERS = [-3, -1, 0, 0, 1, 1, 2, 3, 7, 100, 0.1, 0.2, 0.3, 0.5, -1.5, 2.5]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]


def is_text(values):
    return isinstance(values[0], str)


def is_whole(values):
    return all(isinstance(value, int) for value in values)


def is_bit(values):
    return set(values) <= {0, 1}


def shares(rng, count):
    """Probabilities that sum to 1. Some are 0."""
    scale = rng.choice([4, 10, 100, 7])
    cuts = [0, *sorted(rng.randint(0, scale) for _ in range(count - 1)), scale]
    return [Fraction(high - low, scale) for low, high in pairwise(cuts)]


class Writer:
    """Writes expressions over `scope`, a dict from a term's text to its values.

    It spends up to `draws` draws. `chances` and `limits` are the parameters that may
    stand for a probability, and on one side of a comparison.
    """

    def __init__(self, rng, scope, draws=0, chances=(), limits=(), irrational=False):
        self.rng, self.scope, self.draws = rng, scope, draws
        self.chances, self.limits, self.irrational = chances, limits, irrational

    def term(self, fits=lambda values: True):
        found = [term for term, values in self.scope.items() if fits(values)]
        return self.rng.choice(found) if found else None

    def _spend(self, chance):
        if self.draws and self.rng.random() < chance:
            self.draws -= 1
            return True
        return False

    def _constant(self):
        return literal(self.rng.choice(NUMBERS))

    def test(self):
        """A comparison of one term with its own values."""
        rng, term = self.rng, self.term()
        if term is None:
            return rng.choice(["True", "False"])
        values = self.scope[term]
        if is_bit(values) and rng.random() < 0.6:
            return term
        if rng.random() < 0.3:
            some = ", ".join(map(literal, rng.choices(values, k=2)))
            a, b = rng.choice(["[]", "()"])
            return f"({term} {rng.choice(['in', 'not in'])} {a}{some}{b})"
        op = rng.choice(COMPARISONS[:2] if is_text(values) else COMPARISONS)
        return f"({term} {op} {literal(rng.choice(values))})"

    def look_up(self, entry):
        """A look-up on one or two terms, with `entry()` for each entry."""
        rng, a, b = self.rng, self.term(), self.term()
        if a is None:
            return entry()
        keys = self.scope[a]
        if a != b and len(keys) * len(self.scope[b]) <= 9 and rng.random() < 0.4:
            pairs = product(map(literal, keys), map(literal, self.scope[b]))
            body = ", ".join(f"({i}, {j}): {entry()}" for i, j in pairs)
            return f"{{{body}}}[{a}, {b}]"
        if is_whole(keys) and 0 <= min(keys) <= max(keys) < 5:
            return f"[{', '.join(entry() for _ in range(max(keys) + 1))}][{a}]"
        keys = rng.sample(keys, len(keys))
        return f"{{{', '.join(f'{literal(k)}: {entry()}' for k in keys)}}}[{a}]"

    def probability(self):
        rng = self.rng

        def fixed():
            if self.chances and rng.random() < 0.3:
                form = rng.choice(["{}", "{}", "(1 - {})", "(0.1 + 0.5 * {})"])
                return form.format(rng.choice(self.chances))
            if rng.random() < 0.1:
                return rng.choice(["0", "1", "(1/3)", "0.5"])
            return literal(rng.randint(1, 99) / 100)

        if self.irrational and rng.random() < 0.5:
            forms = ["logistic({} / 3)", "exp(-abs({}))", "(1 / sqrt(1 + abs({})))"]
            forms += ["(1 / (1 + log(1 + abs({}))))", "normal_cdf({} / 4)"]
            forms.append("(0.5 + logit(0.5 + {} / 40) / 3)")
            return rng.choice(forms).format(f"max(-9, min(9, {self.number(0)}))")
        match rng.randrange(6) if self.scope else 0:
            case 0:
                return fixed()
            case 1:
                return f"(0.1 + 0.5*{self.test()} + 0.3*{self.condition(0)})"
            case 2:
                return f"({fixed()} if {self.condition(1)} else {fixed()})"
        return self.look_up(fixed)

    def draw(self, pool):
        """A draw of several values from a list."""
        rng = self.rng
        values = [*map(literal, rng.sample([*dict.fromkeys(pool)], rng.randint(2, 3)))]
        if self.irrational and rng.random() < 0.3:
            scores = (f"{v}: {rng.randint(-3, 3)} * {self.test()} / 2" for v in values)
            return f"softmax({{{', '.join(scores)}}})"
        match rng.randrange(4):
            case 0:
                return f"uniform([{', '.join(values + values[: rng.randrange(2)])}])"
            case 1:
                row = map(literal, shares(rng, len(values)))
            case 2:
                test = self.test()
                rows = [map(literal, shares(rng, len(values))) for _ in "01"]
                row = [f"[{a}, {b}][{test}]" for a, b in zip(*rows, strict=True)]
            case _:
                draws, self.draws = self.draws, 0  # p is written twice
                p, self.draws = self.probability(), draws
                row = [p, f"1 - {p}"]
                if len(values) == 3:
                    row = [f"0.25 * {p}", f"1 - {p}", f"0.75 * {p}"]
        body = ", ".join(f"{v}: {p}" for v, p in zip(values, row, strict=True))
        return f"categorical({{{body}}})"

    def count(self):
        """A draw from one of the usual families."""
        rng = self.rng
        match rng.randrange(3) if self.irrational else 0:
            case 0:
                return f"binomial(1 + {self.test()}, {self.probability()})"
            case 1:
                return f"poisson(0.5 + {self.test()}, max=2)"
        values = rng.choice(["range(-1, 2)", "[2, 0.5, -1]"])
        return f"normal({self.test()} - 0.3, sd=1.5, values={values})"

    def weighted_sum(self):
        rng = self.rng
        text = self.number(0)
        for _ in range(rng.choice([1, 2, 2, 3, 12])):
            weight = rng.choice(["", "", "2*", "3*", "0.5*", "0.1*", "-2*", "37*"])
            text += f" {rng.choice('++-')} {weight}{self.number(0)}"
        return f"({text})"

    def condition(self, depth):
        """An expression that is 0 or 1."""
        rng = self.rng
        if self._spend(0.35):
            return f"bernoulli({self.probability()})"
        if depth == 0:
            return self.test()
        bit, number = (lambda f=f: f(depth - 1) for f in (self.condition, self.number))
        op, limit = rng.choice(COMPARISONS), rng.choice([*self.limits, "0", "1", "1.5"])
        match rng.randrange(11):
            case 0 | 1 | 2:
                return f"({bit()} {rng.choice('&|^^')} {bit()})"
            case 3:
                return f"({bit()} {rng.choice(['and', 'or'])} {bit()})"
            case 4:
                return f"({bit()} or not {number()} and {bit()})"
            case 5:
                return f"({number()} {op} {number()})"
            case 6:
                return f"({limit} {op} {number()} <= {number()})"
            case 7:
                return f"({bit()} if {bit()} else {bit()})"
            case 8:
                return self.look_up(lambda: rng.choice(["0", "1", self.test()]))
        return f"({self.weighted_sum()} {op} {limit})"

    def whole(self):
        return self.term(is_whole) or self.test()

    def number(self, depth):
        rng = self.rng
        if self._spend(0.2):
            low = rng.randint(-2, 1)
            if rng.random() < 0.35:
                return self.count()
            if rng.random() < 0.3:
                return f"uniform(range({low}, {low + rng.randint(1, 4)}))"
            return self.draw(NUMBERS)
        if depth == 0:
            if rng.random() < 0.1:
                return self._constant()
            return self.term(lambda values: not is_text(values)) or self.condition(0)

        def number():
            return self.number(depth - 1)

        match rng.randrange(13):
            case 0 | 1:
                return f"({number()} {rng.choice('+-*')} {number()})"
            case 2:
                op, by = rng.choice(["/", "//", "%"]), rng.choice([2, 3, -2, 0.5])
                return f"({number()} {op} {by})"
            case 3:
                by, op = self.whole(), rng.choice(["/", "//", "%"])
                return f"({number()} {op} {by} if {by} else {self._constant()})"
            case 4:
                return f"{rng.choice(['min', 'max'])}({number()}, {number()})"
            case 5:
                form = ["abs({})", "round({})", "round({} / 4, 1)", "(-{})", "({})**2"]
                form += ["floor({} / 2)", "ceil({} / 2)", "clip({}, -1, 2.5)"]
                form.append("comb(3, min(4, floor(abs({}))))")
                return rng.choice(form).format(number())
            case 6:
                return f"({self.whole()} {rng.choice('&|^')} {self.whole()})"
            case 7:
                return f"({number()} if {self.condition(depth - 1)} else {number()})"
            case 8:
                return self.look_up(
                    rng.choice([self._constant, lambda: self.number(0)])
                )
            case 9:
                return f"min(2, max(-1, {self.weighted_sum()}))"
            case 10:
                return self.condition(depth)
        return self.weighted_sum()

    def text(self):
        def word():
            return literal(self.rng.choice(WORDS))

        if self._spend(0.7):
            return self.draw(WORDS)
        if self.rng.random() < 0.5:
            return self.look_up(word)
        return f"({self.term(is_text) or word()} if {self.condition(1)} else {word()})"
