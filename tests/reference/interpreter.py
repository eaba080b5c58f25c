"""The whole model language, one unit at a time, in fractions.

A unit is a box of noise: an interval of [0, 1) for each draw. Evaluation starts from
the whole cube, and where a draw's cuts pass through the box, it goes on in one piece
and leaves the others for later. So only what some unit reaches is ever evaluated.
"""

import ast
import math
from collections import defaultdict
from fractions import Fraction
from itertools import accumulate, pairwise
from statistics import NormalDist
from typing import NamedTuple

from reference.gumbel import gumbel_joint
from reference.syntax import OPERATORS, exact, names, parse

FACTUAL = frozenset()

_FUNCTIONS = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": round,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "logistic": lambda x: 1 / (1 + math.exp(-x)),
    "logit": lambda p: math.log(p / (1 - p)),
    "normal_cdf": NormalDist().cdf,
    "floor": math.floor,
    "ceil": math.ceil,
    "clip": lambda x, low, high: min(max(x, low), high),
    "comb": math.comb,
}


def _binomial(n, p):
    return [(k, math.comb(n, k) * p**k * (1 - p) ** (n - k)) for k in range(n + 1)]


def _poisson(rate, max):
    row = [exact(math.exp(-rate)) * rate**k / math.factorial(k) for k in range(max)]
    return list(enumerate([*row, 1 - sum(row)]))


def _normal(mean, sd, values):
    values = sorted(values)
    # Exact scores, so that cuts which tie across worlds round alike.
    scores = [(Fraction(a + b, 2) - mean) / sd for a, b in pairwise(values)]
    cuts = [exact(NormalDist().cdf(score)) for score in scores]
    shares = [b - a for a, b in pairwise([0, *cuts, 1])]
    return list(zip(values, shares, strict=True))


_FAMILIES = {"binomial": _binomial, "poisson": _poisson, "normal": _normal}


class Table(NamedTuple):
    parents: list
    rows: dict


class Site(NamedTuple):
    """Where an expression stands.

    `text` tells its draws from those of any other text. Its world is reached from
    `home` through `path`, which has a call and a variable for each `:=` around it.
    """

    text: object
    home: frozenset = FACTUAL
    path: tuple = ()

    def replaces(self, name):
        return bool(self.path) and self.path[-1][1] == name


class Mechanism(NamedTuple):
    """The expression after a `:=`."""

    node: ast.expr
    site: Site


class Fault(Exception):
    """Some unit reaches an expression that has no value."""


class Impossible(Exception):
    """No unit meets the evidence."""


class ThirdRow(Exception):
    """Some unit reads three rows of a table under the Gumbel coupling."""


class Unit:
    """A box of noise, which narrows as it is read, and the values found in it."""

    def __init__(self, model, box, pending):
        self.model, self.box, self.pending, self.known = model, box, pending, {}
        self.texts = 0

    def mass(self):
        return math.prod(high - low for low, high in self.box.values())

    def __call__(self, text, settings=()):
        """An expression's value, in the world that a dict of settings gives."""
        self.texts += 1
        world = frozenset(dict(settings).items())
        return self.evaluate(parse(text), world, Site(self.texts, world))

    def variable(self, name, world=FACTUAL):
        if (name, world) not in self.known:
            self.known[name, world] = self._solve(name, world)
        return self.known[name, world]

    def _solve(self, name, world):
        match dict(world).get(name):
            case None:
                return self._natural(name, world)
            case Mechanism(node, site):
                return self.evaluate(node, world, site)
            case value:
                return value

    def _natural(self, name, world):
        if name in self.model.parameters:
            return self.model.parameters[name]
        equation = self.model.equations[name]
        if isinstance(equation, str):
            return self.evaluate(parse(equation), world, Site(name))
        key = tuple(self.variable(parent, world) for parent in equation.parents)
        rows = {tuple(map(exact, k)): row for k, row in equation.rows.items()}
        order = [*dict.fromkeys(state for row in rows.values() for state in row)]
        coupling = self.model.coupling
        coupling = coupling[name] if isinstance(coupling, dict) else coupling
        if coupling == "gumbel":
            chances = {k: [exact(rows[k].get(s, 0)) for s in order] for k in rows}
            return exact(order[self._gumbel(name, key, chances)])
        if coupling == "rotated":
            turn = [*rows].index(key) % len(order)
            order = order[turn:] + order[:turn]
        noise = (name, key) if coupling == "independent" else name
        return self.draw(noise, [(exact(s), exact(rows[key].get(s, 0))) for s in order])

    def _gumbel(self, name, key, rows):
        """The place of a row's state, given that of the row that was read first."""
        read = self.known.setdefault((name, "rows"), {})
        if key not in read:
            if len(read) == 2:
                raise ThirdRow(name)
            chances = rows[key]
            for first, i in read.items():
                p, q = rows[first], rows[key]
                chances = [gumbel_joint(p, q, i, j) / p[i] for j in range(len(p))]
            read[key] = self.draw((name, key), enumerate(chances))
        return read[key]

    def draw(self, noise, outcomes):
        """The value whose interval holds the noise, given (value, probability)s."""
        values, shares = zip(*outcomes, strict=True)
        total = Fraction(sum(shares))
        if min(shares) < 0 or abs(total - 1) > Fraction(1, 10**9):
            raise Fault(f"the probabilities {shares}")
        low, high = self.box.get(noise, (0, 1))
        cuts = pairwise([0, *(cut / total for cut in accumulate(shares))])
        (value, piece), *others = [
            (value, (max(low, a), min(high, b)))
            for value, (a, b) in zip(values, cuts, strict=True)
            if max(low, a) < min(high, b)
        ]
        self.pending += [self.box | {noise: other} for _, other in others]
        self.box[noise] = piece
        return value

    def _enter(self, call, world, site):
        """The world that a call names, where the call itself stands in `world`."""

        def setting(each):
            if not each.is_mechanism:
                return self.evaluate(each.value, world, site)
            path = (*site.path, (call, each.arg))
            return Mechanism(each.value, site._replace(path=path))

        return frozenset((each.arg, setting(each)) for each in call.keywords)

    def _resample(self, node, world, site):
        subject, *conditions = node.args

        def read(unit):
            """Another unit has values of its own, and so a world of its own."""
            world = site.home
            for depth, (call, _) in enumerate(site.path):
                world = unit._enter(call, world, site._replace(path=site.path[:depth]))
            group = tuple(unit.evaluate(each, world, site) for each in conditions)
            return group, unit.evaluate(subject, world, site)

        if (node, site.home) not in self.model.joints:
            self.model.joints[node, site.home] = self.model.law(read)
        ours = tuple(self.evaluate(each, world, site) for each in conditions)
        joint = self.model.joints[node, site.home]
        row = {value: p for (group, value), p in joint.items() if group == ours}
        shares = [(value, p / sum(row.values())) for value, p in row.items()]
        return self.draw((site.text, node), shares)

    def evaluate(self, node, world, site):
        owner = site.text

        def of(child):
            return self.evaluate(child, world, site)

        match node:
            case ast.Constant(value):
                return exact(value)
            case ast.Name(name) if site.replaces(name):
                return self._natural(name, world)
            case ast.Name(name):
                return self.variable(name, world)
            case ast.BinOp(a, ast.Div() | ast.Pow() as op, b):
                return exact(OPERATORS[type(op)](Fraction(_number(of(a))), of(b)))
            case ast.BinOp(a, op, b):
                return exact(OPERATORS[type(op)](_number(of(a)), _number(of(b))))
            case ast.UnaryOp(op, a):
                return exact(OPERATORS[type(op)](_number(of(a))))
            case ast.BoolOp(op, operands):
                joined = all if isinstance(op, ast.And) else any
                return int(joined(_number(of(a)) for a in operands))
            case ast.Compare(first, ops, others):
                left = of(first)
                for op, other in zip(ops, others, strict=True):
                    if not OPERATORS[type(op)](left, left := of(other)):
                        return 0
                return 1
            case ast.IfExp(condition, a, b):
                return of(a if _number(of(condition)) else b)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return tuple(map(of, items))
            case ast.Subscript():
                return of(self._entry(node, of))
            case ast.Call(ast.Name(name), given, named) if name in _FAMILIES:
                row = _FAMILIES[name](
                    *map(of, given), **{k.arg: of(k.value) for k in named}
                )
                return self.draw((owner, node), row)
            case ast.Call(ast.Name(name), []):
                return self.variable(name, self._enter(node, world, site))
            case ast.Call(ast.Name("resample")):
                return self._resample(node, world, site)
            case ast.Call(ast.Name("range"), arguments):
                return tuple(range(*map(of, arguments)))
            case ast.Call(ast.Name("bernoulli"), [p]):
                p = of(p)
                return self.draw((owner, node), [(1, p), (0, 1 - p)])
            case ast.Call(ast.Name("categorical"), [ast.Dict(keys, shares)]):
                row = zip(map(of, keys), map(of, shares), strict=True)
                return self.draw((owner, node), list(row))
            case ast.Call(ast.Name("softmax"), [ast.Dict(keys, scores)]):
                weights = [Fraction(math.exp(of(score))) for score in scores]
                shares = [weight / sum(weights) for weight in weights]
                row = zip(map(of, keys), shares, strict=True)
                return self.draw((owner, node), list(row))
            case ast.Call(ast.Name("uniform"), [values]):
                values = of(values)
                share = Fraction(1, len(values))
                return self.draw((owner, node), [(v, share) for v in values])
            case ast.Call(ast.Name(name), arguments):
                return exact(_FUNCTIONS[name](*(_number(of(a)) for a in arguments)))
        raise NotImplementedError(ast.dump(node))

    def _entry(self, node, of):
        """The entry that a look-up picks, unevaluated."""
        if not isinstance(node, ast.Subscript):
            return node
        table = self._entry(node.value, of)
        if isinstance(table, ast.Dict):
            entries = dict(zip(map(of, table.keys), table.values, strict=True))
        else:
            entries = dict(enumerate(table.elts))
        return entries[of(node.slice)]


def _number(value):
    if isinstance(value, str):
        raise TypeError(f"{value!r} is not a number")
    return value


class Reference:
    """A model. Irrational functions are rounded to floats, and all else is exact.

    Beside the product's couplings there is "rotated", in which each row starts at
    another state. An identified answer is the same under all.
    """

    def __init__(
        self,
        exogenous=(),
        endogenous=(),
        parameters=(),
        roles=(),
        coupling="monotone",
    ):
        self.endogenous, self.roles = list(endogenous), dict(roles)
        self.equations = dict(exogenous) | dict(endogenous)
        self.parameters = {name: exact(v) for name, v in dict(parameters).items()}
        self.coupling, self.joints = coupling, {}

    def law(self, read, given=None):
        """The distribution of `read(unit)`, among the units that meet the evidence."""
        masses, pending = defaultdict(Fraction), [{}]
        while pending:
            unit = Unit(self, pending.pop(), pending)
            try:
                if given is None or unit(given):
                    value = read(unit)
                    masses[value] += unit.mass()
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                raise Fault(repr(error)) from error
        if not masses:
            raise Impossible(given)
        total = sum(masses.values())
        return {value: mass / total for value, mass in masses.items()}

    def distribution(self, *texts, given=None):
        """A dict from tuples of values to their probabilities, all positive."""
        return self.law(lambda unit: tuple(map(unit, texts)), given)

    def mean(self, text, given=None):
        return _mean(self.law(lambda unit: unit(text), given))

    def marginals(self, given=None):
        return {
            name: self.law(lambda unit, name=name: unit.variable(name), given)
            for name in self.endogenous
        }

    def parents(self, name):
        equation = self.equations[name]
        read = names(equation) if isinstance(equation, str) else equation.parents
        return {parent for parent in read if parent in self.equations}

    def ancestors(self, name):
        return set().union(*({p} | self.ancestors(p) for p in self.parents(name)))

    def outcome(self, y):
        """The variable that the expression y reads."""
        (name,) = names(y) & set(self.endogenous)
        return name

    def explain(self, w=None, **roles):
        """The 18 measures, straight from their definitions."""
        x, x0, x1, y = map((self.roles | roles).get, ("x", "x0", "x1", "y"))
        if w is None:
            w = [v for v in self.ancestors(self.outcome(y)) if x in self.ancestors(v)]
        levels = {"x0": exact(x0), "x1": exact(x1)}

        def read(unit):
            found = {"group": unit.variable(x), "factual": unit(y)}
            for a, level in levels.items():
                found[a] = unit(y, {x: level})
                for b, other in levels.items():
                    held = {v: unit.variable(v, frozenset([(x, other)])) for v in w}
                    found[a + b] = unit(y, {x: level} | held)
            return tuple(found.items())

        rows = [(dict(row), mass) for row, mass in self.law(read).items()]

        def mean(term, g=None):
            kept = [(r[term], p) for r, p in rows if not g or r["group"] == levels[g]]
            if not kept:
                raise Impossible(f"{x} == {levels[g]!r}")
            return sum(v * p for v, p in kept) / sum(p for _, p in kept)

        return measures(mean)

    def qii(self, **roles):
        """Definition 12: X and Y's other parents are drawn apart, and then set."""
        x, y = map((self.roles | roles).get, ("x", "y"))
        others = sorted(self.parents(self.outcome(y)) & set(self.endogenous) - {x})
        xs = self.law(lambda unit: unit.variable(x))
        zs = self.law(lambda unit: tuple((v, unit.variable(v)) for v in others))
        return self.mean(y) - sum(
            p * q * _mean(self.law(lambda unit, s=(*z, (x, level)): unit(y, s)))
            for level, p in xs.items()
            for z, q in zs.items()
        )


def _mean(law):
    return sum(value * mass for value, mass in law.items())


def measures(mean):
    """The 18 measures, from `mean(term, group=None)`.

    The terms are "factual", "x1" for y(X=x1), and "x1x0" for y(X=x1, W=W(X=x0)).
    """
    found = {
        "TV": mean("factual", "x1") - mean("factual", "x0"),
        "TE": mean("x1") - mean("x0"),
    }
    for a, b in (("x0", "x1"), ("x1", "x0")):
        found[f"ETT({a},{b})"] = mean(b, a) - mean("factual", a)
        found[f"NDE({a},{b})"] = mean(b + a) - mean(a)
        found[f"NIE({a},{b})"] = mean(a + b) - mean(a)
        found[f"SE({a},{b})"] = mean(a, b) - mean("factual", a)
        for g in ("x0", "x1"):
            found[f"DE({a},{b}|{g})"] = mean(b + a, g) - mean(a, g)
            found[f"IE({a},{b}|{g})"] = mean(a + b, g) - mean(a, g)
    return found
