"""The limits of docs/limits.md that no other test reaches, under caps."""

import pytest

_SETUP = """
import numpy as np, pandas as pd
from decimal import Decimal

def model(parameters=None, **equations):
    return xs.SCM(None, {"X": "bernoulli(0.5)"} | equations, parameters)

def coins(n):
    names = [f"V{i}" for i in range(n)]
    return model(**dict.fromkeys(names, "bernoulli(0.5)"), Y=" + ".join(["X", *names]))

def binary(n):
    return model(Y=" + ".join(f"{2**k} * bernoulli(0.5)" for k in range(n)))

def shifts(n):
    equations = {f"V{i}": f"(A + {i}) % 1000003" for i in range(n)}
    return model(A="uniform(range(2 ** 20))", **equations)

def robust(rows, **options):
    return xs.estimate(rows, x="X", x0=0, y="Y", method="dr", **options)

def axes(n):
    names = [f"p{i}" for i in range(n)]
    return model(dict.fromkeys(names, 0)).mean("X + p0", over=dict.fromkeys(names, [1]))

def people(rows, columns):
    numbers = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(numbers).add_prefix("c").assign(X=np.arange(rows) % 2)

def labelled(labels):
    row = np.arange(20 * labels)
    z = np.char.add("z", (row % labels).astype(str))
    return pd.DataFrame({"X": row // labels % 2, "Z": z, "Y": row % 7 % 2})

def penalised(rows):
    learner = xs.MultiWorldRegressor("X", [xs.Residuals("X")])
    return learner.fit(rows, rows.c0)
"""

# A call of size n, its limit, its answer there, and the refusal one past it.
SHARP = {
    "nesting": (
        "model().mean('(' * (n-1) + 'X' + ')' * (n-1))",
        10_000,
        "0.5",
        "nests",
    ),
    "bits": ("model().mean(f'(2 ** {n-1} + X) % 2')", 65_536, "0.5", "binary digits"),
    "logarithm": ("model().mean(f'exp(-{n}) < X')", 499_999, "0.5", "beyond exp"),
    "decimal": (
        "model({'p': Decimal(f'1e-{n}')}).prob('p < X')",
        10_000,
        "0.5",
        "exponent",
    ),
    "table": (
        "model(Y=f'uniform(range({n}))').prob('Y < 4', exact=True)",
        2**22,
        "1/1048576",
        "the limit is 4194304",
    ),
    "states": ("len(binary(n).states('Y'))", 16, "65536", "over 65536 values"),
    "threads": ("model().mean('X', threads=n)", 4096, "0.5", "from 1 to 4096"),
    "axes": ("axes(n).item()", 32, "1.5", "at most 32 parameters"),
    "fitted states": (
        "len(xs.fit(labelled(n), 'Z -> Y').states('Z'))",
        1000,
        "1000",
        "at most 1,000",
    ),
}

PAST = {
    "coins(28).distribution(*(f'V{i}' for i in range(28)))": "the limit is 134217728",
    "xs.explain(coins(23), 'X', 0, 1, 'Y').cde()": "the limit is 4,194,304",
    "model().mean('[' * 4000 + '1, 0' + ']' * 4000 + '[0]' * 3999 + '[X]')": "look-ups",
    "shifts(300)": "tables of",
    "xs.explain(coins(22), 'X', 0, 1, 'Y').cde()": "half of the memory",
    "model().sample(200_000_000)": "memory=",
    "xs.audit(model(X='uniform(range(201))', D='X % 2'), x='X', prediction='D')": "200",
    "robust(labelled(3100).assign(V=lambda rows: rows.Z + '!'), z=['Z', 'V'])": "3,000",
    "robust(labelled(2).assign(n=1e9), weights='n', weighting='counts')": "1e+10",
    "penalised(people(20, 2001))": "the limit is 2,000",
    "penalised(people(12_000, 1).assign(X=labelled(900).Z))": "10,000,000 pairs",
    "xs.LatentFactors('X').fit(people(50, 400))": "over 1,500 parameters",
}


def program(*calls):
    """An expression that prints each call's value or refusal, a line for each."""
    lines = [_SETUP]
    for call in calls:
        lines += ["try:", f"    print({call})", "except xs.Error as error:"]
        lines += ["    print(type(error).__name__, repr(str(error)))"]
    return f"exec({chr(10).join(lines)!r}, {{'xs': xs}}) or ''"


@pytest.mark.parametrize("name", SHARP)
def test_at_a_limit_and_one_past_it(capped, name):
    call, limit, answer, words = SHARP[name]
    calls = (f"(lambda n: {call})({n})" for n in (limit, limit + 1))
    at, past = capped(program(*calls), seconds=10).splitlines()
    assert at == answer
    assert words in past


@pytest.mark.parametrize("call", PAST)
def test_past_a_limit(capped, call):
    found = capped(program(call), seconds=10)
    assert found.startswith("TooLarge")
    assert PAST[call] in found
