"""A closed form, beside enumeration in sympy followed by `cancel`."""

import random
from fractions import Fraction
from functools import partial
from itertools import product

import exactscm as xs
import sympy
from sympy.core.cache import clear_cache

from benches.harness import Bench, Disagreement, Side

FLOOR, AIM = 10, 100

# Binary variables in causal order. Each probability is linear in the parents.
CASES = {
    "4 parameters": {
        "X": ("0.5", {}),
        "W": ("a", {"X": "b"}),
        "Y": ("0.1", {"X": "c", "W": "d"}),
    },
    "8 parameters": {
        "Z": ("a", {}),
        "X": ("b", {"Z": "c"}),
        "W": ("d", {"X": "e", "Z": "0.1"}),
        "Y": ("0.1", {"X": "f", "W": "g", "Z": "h"}),
    },
    "12 parameters": {
        "Z": ("a", {}),
        "V": ("0.2", {"Z": "b"}),
        "X": ("c", {"Z": "d", "V": "e"}),
        "W": ("f", {"X": "g", "V": "h"}),
        "Y": ("i", {"X": "j", "W": "k", "Z": "l"}),
    },
}


def _model(network, seed):
    rng, equations, names = random.Random(seed), {}, set()
    for name, (base, slopes) in network.items():
        terms = [base, *(f"{slope}*{parent}" for parent, slope in slopes.items())]
        equations[name] = f"bernoulli({' + '.join(terms)})"
        names |= {text for text in [base, *slopes.values()] if text.isalpha()}
    values = {name: Fraction(rng.randint(1, 24), 100) for name in sorted(names)}
    clear_cache()
    return xs.SCM(endogenous=equations, parameters=values)


def _ours(model):
    return model.mean("Y(X=1, W=W(X=0))", given="X == 0", symbolic=True)


def _enumerated(network):
    """Each variable is read in one world, so its states can stand for its noise."""
    top = bottom = 0
    for states in product((0, 1), repeat=len(network)):
        unit = dict(zip(network, states, strict=True))
        if unit["X"] != 0:
            continue
        weight = 1
        for name, (base, slopes) in network.items():
            seen = unit | {"X": 1} if name == "Y" else unit
            p = _number(base) + sum(_number(s) * seen[v] for v, s in slopes.items())
            weight *= p if unit[name] else 1 - p
        top, bottom = top + weight * unit["Y"], bottom + weight
    return sympy.cancel(top / bottom)


def _number(text):
    return sympy.Symbol(text) if text.isalpha() else sympy.Rational(text)


def _afresh(network):
    """Neither side may reuse the expressions of an earlier call."""
    clear_cache()
    return network


def on_a_nested_mean(bench: Bench) -> None:
    for name in bench.cases(CASES):
        network = CASES[name]
        ours, theirs = bench.time(
            Side(_ours, partial(_model, network, bench.seed)),
            Side(_enumerated, partial(_afresh, network)),
        )
        if sympy.cancel(ours.answer - theirs.answer) != 0:
            raise Disagreement(f"{name}: {ours.answer} is not {theirs.answer}")
        work, peer = f"closed form, {name}", "sympy"
        bench.ratio(work, ours.seconds, peer, theirs.seconds, floor=FLOOR, aim=AIM)


GROUPS = {"mean": on_a_nested_mean}
