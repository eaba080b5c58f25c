"""Seeded random models and nested queries, small enough for the interpreter."""

import math
import random
from contextlib import suppress
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from reference.expressions import WORDS, Writer, is_text, shares
from reference.interpreter import Impossible, Reference, Table
from reference.syntax import exact, literal, names, quote

PARAMETERS = {"p": [0, 0.35, 1], "q": [0, 0.8, 1], "t": [-1, 0.5, 2]}
"""A random model is well defined at these values, and for p and q between them too.

p and q stand for probabilities, and t is compared with sums.
"""

_MOST_STATES = 6
_ODD_NAMES = ["class", "hours per week", "größe", "X_1"]


class Query(NamedTuple):
    text: str
    given: str | None


@lru_cache(maxsize=4096)
def _range(text, scope):
    """The values of an expression, whatever values its names take."""
    inputs = {n: f"uniform([{', '.join(map(literal, vs))}])" for n, vs in scope}
    law = Reference(inputs, {"@": text}).law(lambda unit: unit.variable("@"))
    return sorted(law)


def _values(equation, scope):
    if isinstance(equation, Table):
        rows = equation.rows.values()
        return sorted({exact(s) for row in rows for s, p in row.items() if p})
    scope = PARAMETERS | scope
    read = sorted(names(equation) & set(scope))
    return _range(equation, tuple((name, tuple(scope[name])) for name in read))


def states(spec):
    """Each variable's values, in any world that sets variables to such values."""
    truth, found = Reference(**spec), {}
    for name in sorted(truth.equations, key=lambda v: len(truth.ancestors(v))):
        found[name] = _values(truth.equations[name], found)
    return found


def _table(rng, scope):
    parents = list(scope)[:2]
    if math.prod(len(scope[parent]) for parent in parents) > 6:
        parents.pop()
    values = rng.choice([[0, 1], [1, 0], [2, -1, 0.5], WORDS[:2], WORDS[:3]])
    rows = {}
    for key in product(*(scope[parent] for parent in parents)):
        row = list(zip(values, shares(rng, len(values)), strict=True))
        rows[key] = dict(rng.sample(row, len(row)))
    return Table(parents, rows)


def random_model(
    seed, *, size=6, draws=6, tables=0.0, parameters=True, irrational=False
):
    """Keyword arguments for `Reference` and `build`, with roles for `explain`.

    There are up to `size` endogenous variables, and about `draws` draws. `tables` is
    the chance that a variable is a table. With `irrational`, probabilities use the
    irrational functions and draws. Both x0 and x1 have positive probability.
    """
    rng = random.Random(seed)
    while True:
        spec = _attempt(rng, size, draws, tables, parameters, irrational)
        if roles := _roles(rng, spec):
            return spec | {"roles": roles}


def _formula(writer):
    """An equation that reads all the names in the writer's scope, or else None."""
    rng = writer.rng
    kind = rng.choices(["condition", "number", "text"], [5, 4, 1.5])[0]
    text = writer.text() if kind == "text" else getattr(writer, kind)(rng.randint(1, 2))
    return text if set(map(quote, names(text))) >= set(writer.scope) else None


def _attempt(rng, size, draws, tables, parameters, irrational):
    scope, spec = {}, {"exogenous": {}, "endogenous": {}, "parameters": {}}
    options = {"irrational": irrational}
    if parameters and rng.random() < 0.5:
        spec["parameters"] = {name: values[1] for name, values in PARAMETERS.items()}
        options |= {"chances": ["p", "q"], "limits": ["t"]}

    hidden = [f"U{i}" for i in range(rng.randint(0, 2))]
    observed = [f"V{i}" for i in range(rng.randint(3, size))]
    if rng.random() < 0.2:
        observed[rng.randrange(3)] = rng.choice(_ODD_NAMES)
    for name in hidden + observed:
        is_table, values = name in observed and rng.random() < tables, []
        pool = [] if name in hidden else [v for v in scope if v in observed]
        pool += [] if name in hidden or is_table else hidden
        count = min(len(pool), rng.choice([1, 2, 2, 3, 3]))
        while not 2 <= len(values) <= _MOST_STATES:
            inputs = {v: scope[v] for v in rng.sample(pool, count)}
            budget = min(max(draws, 0), rng.choice([0, 1, 1, 2])) if inputs else 1
            terms = {quote(v): values for v, values in inputs.items()}
            writer = Writer(rng, terms, budget, **options)
            equation = _table(rng, inputs) if is_table else _formula(writer)
            values = _values(equation, scope) if equation else []
        scope[name] = values
        draws -= 1 if is_table else budget - writer.draws
        spec["exogenous" if name in hidden else "endogenous"][name] = equation
    order = rng.sample(observed, len(observed))
    return spec | {"endogenous": {name: spec["endogenous"][name] for name in order}}


def _roles(rng, spec):
    truth = Reference(**spec)
    *causes, y = sorted(truth.endogenous, key=lambda v: len(truth.ancestors(v)))
    x = rng.choice(causes[:2])
    if min(len(truth.law(lambda unit, v=v: unit.variable(v))) for v in (x, y)) < 2:
        return None
    values = states(spec)[y]
    event = f"{quote(y)} == {literal(rng.choice(values))}"
    outcome = event if is_text(values) or rng.random() < 0.5 else quote(y)
    x0, x1 = rng.sample(sorted(truth.law(lambda unit: unit.variable(x))), 2)
    return {"x": x, "x0": x0, "x1": x1, "y": outcome}


def random_coupling(seed):
    """A coupling that a table can be given."""
    return ("monotone", "independent", "gumbel")[seed % 3]


def random_mechanism(rng, truth, values, name, depth=0, draws=True):
    """An expression for `name := ...`, whose values are among the variable's own.

    It reads only variables with fewer ancestors, or as many and an earlier name, so
    that the mechanisms of one world form no cycle.
    """

    def rank(v):
        return len(truth.ancestors(v)), v

    earlier = [v for v in values if rank(v) <= rank(name)]
    read = rng.sample(earlier, min(len(earlier), 2))
    terms = {quote(v): values[v] for v in read}
    if depth and rng.random() < 0.3:
        other = rng.choice(earlier)
        term = random_term(rng, truth, values, other, depth)
        # Its settings are read in the mechanism's world too.
        if all(v in earlier for v in values if v in names(term)):
            terms[term] = values[other]
    chances = ["p", "q"] if truth.parameters else []
    writer = Writer(rng, terms, rng.randrange(1 + draws), chances)

    def option():
        return rng.choice([quote(name), literal(rng.choice(values[name]))])

    match rng.randrange(5):
        case 0:
            return writer.look_up(option)
        case 1 if draws:
            return f"uniform([{option()}, {option()}])"
        case 2 if draws:
            return f"resample({', '.join([quote(name), *list(terms)[1:]])})"
    return f"({option()} if {writer.condition(rng.randrange(2))} else {option()})"


def random_term(rng, truth, values, name, depth=2, draws=False):
    """A variable in a random world, nested up to `depth` deep.

    With `draws` its settings may draw, and then two copies of its text may differ.
    """
    causes = sorted(truth.ancestors(name) & set(truth.endogenous))
    if rng.random() < 0.1:
        causes = truth.endogenous
    if depth == 0 or not causes or name not in truth.endogenous or rng.random() < 0.2:
        return quote(name)
    settings = []
    for cause in rng.sample(causes, min(len(causes), rng.choice([1, 1, 2, 3]))):
        if rng.random() < (0.5 if draws else 0.2):
            mechanism = random_mechanism(rng, truth, values, cause, depth - 1, draws)
            settings.append(f"{quote(cause)} := {mechanism}")
            continue
        twins = [v for v in values if set(values[v]) <= set(values[cause])]
        source = cause if rng.random() < 0.8 else rng.choice(twins)
        nested = random_term(rng, truth, values, source, depth - 1)
        if draws and rng.random() < 0.5:
            conditions = map(quote, rng.sample(list(values), rng.randrange(3)))
            nested = f"resample({', '.join([nested, *conditions])})"
        fixed = literal(rng.choice(values[cause]))
        settings.append(f"{quote(cause)}={nested if rng.random() < 0.4 else fixed}")
    return f"{quote(name)}({', '.join(settings)})"


def random_query(spec, seed, kind="number"):
    """A query of the kind "number", "condition" or "term".

    Now and then it is constant, or its evidence is impossible.
    """
    rng, truth, values = random.Random(seed), Reference(**spec), states(spec)
    weights = [1 + len(truth.ancestors(name)) for name in values]

    def writer(count):
        chosen = rng.choices(list(values), weights, k=count)
        terms = {random_term(rng, truth, values, v): values[v] for v in chosen}
        return Writer(rng, terms, limits=["t"] if spec["parameters"] else [])

    def drawing():
        (name,) = rng.choices(list(values), weights)
        term = random_term(rng, truth, values, name, draws=True)
        return Writer(rng, {term: values[name]})

    for _ in range(4):
        asked, depth = writer(rng.randint(1, 3)), rng.choice([0, 1, 1, 2])
        text = asked.term() if kind == "term" else getattr(asked, kind)(depth)
        seen = (writer(2).condition(rng.randrange(3) // 2) for _ in "12")
        clauses = list(islice(seen, rng.randrange(3)))
        if rng.random() < 0.3:
            joined = f"{text} {'^' if kind == 'condition' else '+'} {drawing().test()}"
            text = drawing().term() if kind == "term" else f"({joined})"
        if clauses and rng.random() < 0.15:
            clauses[0] = drawing().test()
        given = " and ".join(clauses) or None
        with suppress(Impossible):
            if len(truth.distribution(text, given=given)) > 1:
                break
        if rng.random() < 0.15:
            break
    return Query(text, given)
