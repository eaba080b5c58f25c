"""What lowering does to keep a query small, against the reference and closed forms."""

import math
import random
from fractions import Fraction
from functools import partial
from itertools import product

import exactscm as xs
import numpy as np
import pytest
from reference import Reference, assert_agree, build, engines, random_query
from reference.interpreter import Table

WAYS = [{}, *engines()[-2:]]


def agree(spec, queries, ways=WAYS, scale=1, **coupling):
    model, truth = build(spec), Reference(**spec, **coupling)
    for query in queries:
        print(spec, query)
        ours = partial(model.mean, *query, **coupling)
        assert_agree(ours, partial(truth.mean, *query), ways, scale)


def mostly_certain(seed):
    """Tables with many certain or equal rows, and states that may never occur."""
    rng, tables = random.Random(seed), {}
    for name in "ABCDE":
        parents = rng.sample(list(tables), min(len(tables), 2))
        likely = rng.sample(range(3), rng.choice([2, 2, 3]))
        pool = [{s: 1} for s in likely] + [{likely[0]: 0.25, likely[1]: 0.75}] * 2
        keys = product(range(3), repeat=len(parents))
        rows = {key: rng.choice(pool if parents else pool[-1:]) for key in keys}
        tables[name] = Table(
            parents, {k: {0: 0, 1: 0, 2: 0} | r for k, r in rows.items()}
        )
    return {"parameters": {}, "exogenous": {}, "endogenous": tables}


@pytest.mark.parametrize("seed", range(12))
def test_folding_certain_rows_keeps_every_coupling(seed):
    spec = mostly_certain(seed)
    queries = [random_query(spec, 10 * seed + k, "condition") for k in range(2)]
    queries += [("E(A=0) == E(A=1)", None), ("E(B=2) + D(A=2) * E", "C != 1")]
    for coupling in ("monotone", "independent"):
        agree(spec, queries, scale=6, coupling=coupling)


def test_equal_rows_that_are_not_certain_still_need_a_coupling():
    half = {0: 0.5, 1: 0.5}
    table = xs.Table(["X"], {0: half, 1: half, 2: {0: 1}})
    model = xs.SCM(endogenous={"X": "uniform([0, 1])", "Y": table})
    with pytest.raises(xs.NotIdentified):
        model.prob("Y(X=0) == Y(X=1)")


@pytest.mark.parametrize("as_tables", [False, True])
def test_certainty_spreads_through_a_lattice_too_wide_to_eliminate(as_tables):
    def cell(above, left):
        if not as_tables:
            return f"bernoulli({above} * (0.3 + 0.7*{left}))"
        rows = {(a, b): a * (0.3, 1)[b] for a, b in product((0, 1), repeat=2)}
        return xs.Table(
            [above, left], {k: {1: p, 0: round(1 - p, 1)} for k, p in rows.items()}
        )

    size = 45
    equations = {f"V0_{j}": "X" for j in range(size)} | {"X": "bernoulli(0.5)"}
    for i in range(1, size):
        equations[f"V{i}_0"] = "bernoulli(0.5)"
        equations |= {
            f"V{i}_{j}": cell(f"V{i - 1}_{j}", f"V{i}_{j - 1}") for j in range(1, size)
        }
    model = xs.SCM(endogenous=equations | {"Z": "bernoulli(0.5)", "Y": "Z + V44_44"})
    assert model.prob("V44_44(X=0) == 0") == 1
    report = xs.explain(model.replace(X="0"), x="Z", x0=0, x1=1, y="Y")
    assert report["ETT(x0,x1)"] == 1


def test_draws_of_equations_lose_their_impossible_states():
    endogenous = {
        "X": "bernoulli(0.5)",
        "W": "categorical({0: 0.5*X, 1: 0.5, 2: 0.5 - 0.5*X, 3: 0})",
        "Y": "categorical({W: 0.25 + 0.75*(W == 2), 5: 0.75*(W != 2)})",
    }
    queries = [
        ("Y(X=0) * Y(X=1)", None),
        ("W(X=0) - Y(W=2)", "W(X=1) == 1"),
        ("Y", "W == 3"),
    ]
    agree({"endogenous": endogenous}, queries, engines(), scale=25)


# Four causes of 6 values each make a product too long to multiply out.
CAUSES = dict.fromkeys("ABC", "uniform(range(6))") | {"D": "uniform(range(X, X + 6))"}
SURVIVAL = "(1 - 0.0101*A) * (1 - 0.0523*B) * (1 - 0.0677*C) * (1 - 0.1301*D)"


@pytest.mark.parametrize(
    ("p", "query"),
    [
        (f"1 - 0.9 * {SURVIVAL}", ("Y(X=1)", "Y == 0")),
        (f"0.1*X + 0.8 * {SURVIVAL}", ("Y(X=1) != Y", None)),
        (SURVIVAL, ("Y(A=B, B=A) * Y", None)),
        ("0.01 * 1.1**A * 1.13**B * 1.17**C * 1.3**D", ("Y(X=1, A=5*Y)", None)),
    ],
)
def test_a_long_product_keeps_the_joint_distribution_of_its_copies(p, query):
    endogenous = {"X": "0"} | CAUSES | {"Y": f"bernoulli({p})"}
    agree({"endogenous": endogenous}, [query], [{}, {"exact": True}])


def causes(count, seed=0):
    rng = random.Random(seed)
    weights = [Fraction(rng.randrange(10**5, 3 * 10**5), 10**6) for _ in range(count)]
    return {f"A{i}": "bernoulli(0.25 + 0.5*X)" for i in range(count)}, weights


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_named", [False, True])
def test_a_noisy_or_of_many_causes(seed, is_named):
    equations, weights = causes(40, seed)
    risk = "1 - " + " * ".join(f"(1 - {float(q)}*A{i})" for i, q in enumerate(weights))
    equations |= (
        {"Risk": risk, "Y": "bernoulli(Risk)"}
        if is_named
        else {"Y": f"bernoulli({risk})"}
    )
    model = xs.SCM(endogenous={"X": "bernoulli(0.5)"} | equations)
    safe = [
        math.prod(1 - q * p for q in weights) for p in (Fraction(1, 4), Fraction(3, 4))
    ]
    report = xs.explain(model, x="X", x0=0, x1=1, y="Y", exact=True)
    assert report["ETT(x0,x1)"] == safe[0] - safe[1]
    assert model.mean("Y(X=1) - Y(X=0)", exact=True) == safe[0] - safe[1]
    # Removing one cause saves the units whose noise lies between the two risks.
    others = safe[1] / (1 - weights[7] * Fraction(3, 4))
    necessity = model.prob("Y(A7=0) == 0", given="X and A7 and Y", exact=True)
    assert necessity == others * weights[7] / (1 - others * (1 - weights[7]))


def test_the_mean_of_a_long_product_of_either_sign():
    equations, weights = causes(30)
    text = " * ".join(f"({float(q)} - 3*A{i})" for i, q in enumerate(weights))
    model = xs.SCM(endogenous={"X": "bernoulli(0.5)", "Y": f"A0 + {text}"} | equations)
    low, high = (
        p + math.prod(q - 3 * p for q in weights) for p in map(Fraction, (0.25, 0.75))
    )
    assert model.mean("Y(X=1) - 2*Y(X=0)", exact=True) == high - 2 * low
    assert model.mean("Y", given="X == 1") == pytest.approx(high, rel=1e-12)


def test_products_of_exponentials_and_in_sweeps():
    equations, weights = causes(30)
    total = " + ".join(f"{float(q)}*A{i}" for i, q in enumerate(weights))
    growth = " * ".join(f"(1 + r*{float(q)}*A{i})" for i, q in enumerate(weights))
    endogenous = {"X": "1", "Y": f"bernoulli(1 - exp(-({total})))", "Wealth": growth}
    endogenous["Z"] = f"bernoulli(1 - {growth.replace('+', '-')})"
    model = xs.SCM(parameters={"r": 0.5}, endogenous=endogenous | equations)
    safe = math.prod(0.25 + 0.75 * math.exp(-q) for q in weights)
    assert model.prob("Y == 0") == pytest.approx(safe, rel=1e-12)
    with pytest.raises(xs.QueryError, match="irrational"):
        model.mean(f"exp({total})", exact=True)
    rates = np.array([0, 0.3, 2])
    for query, sign in (("Wealth", 1), ("Z == 0", -1)):
        truth = math.prod(1 + sign * 0.75 * rates * float(q) for q in weights)
        swept = model.mean(query, over={"r": rates})
        assert np.asarray(swept) == pytest.approx(truth, rel=1e-12)


def test_a_product_of_huge_fractions_is_answered(capped):
    model = (
        "xs.SCM(endogenous={'Days': 'uniform(range(2000))',"
        "'Dose': 'uniform(range(1000))',"
        "'Y': 'bernoulli(0.99**Days * Dose / 1000)'})"
    )
    truth = (1 - 0.99**2000) / 20 * 0.4995
    assert float(capped(f"{model}.mean('Y')")) == pytest.approx(truth, rel=1e-12)


def series(steps):
    equations = {"L0": "bernoulli(0.5)", "A0": "bernoulli(0.3 + 0.4*L0)"}
    for t in range(1, steps):
        equations[f"L{t}"] = f"bernoulli(0.2 + 0.3*L{t - 1} + 0.3*A{t - 1})"
        equations[f"A{t}"] = f"bernoulli(0.2 + 0.3*L{t} + 0.3*A{t - 1})"
    return equations


SHAPES = {
    "series": series(40),
    "pairs": {f"L{t}": "bernoulli(0.5)" for t in range(40)}
    | {f"A{t}": f"bernoulli(0.3 + 0.4*L{t})" for t in range(40)},
    "chains": {
        f"V{k}_{t}": f"bernoulli(0.2 + 0.6*V{k}_{t - 1})" if t else "bernoulli(0.5)"
        for t in range(4)
        for k in range(25)
    },
    "tree": {"T1": "bernoulli(0.5)"}
    | {f"T{k}": f"bernoulli(0.2 + 0.6*T{k // 2})" for k in range(2, 128)},
}


def bracketed(rng, terms):
    if len(terms) == 1:
        return terms[0]
    cut = rng.randrange(1, len(terms))
    return f"({bracketed(rng, terms[:cut])} + {bracketed(rng, terms[cut:])})"


@pytest.mark.parametrize("shape", SHAPES)
def test_a_sum_costs_the_same_however_it_is_written(shape):
    rng, names = random.Random(0), list(SHAPES[shape])
    plans = []
    for _ in range(3):
        total = bracketed(rng, rng.sample(names, len(names)))
        outcome = {"Y": f"bernoulli({total} / 200)"}
        plans.append(xs.SCM(endogenous=SHAPES[shape] | outcome).plan("Y"))
    assert len({plan.work for plan in plans}) == 1
    assert plans[0].work < 2e7


def test_a_long_maximum_follows_the_graph():
    names = random.Random(0).sample(list(series(100)), 200)
    model = xs.SCM(endogenous=series(100))
    none = 0.5 * 0.7 * 0.8**198
    for query in (f"max({', '.join(names)}) == 0", f"not ({' or '.join(names)})"):
        assert model.prob(query) == pytest.approx(none, rel=1e-12)


@pytest.mark.parametrize(
    "ends",
    [
        "0, 3 + 2*X",
        "X, 2*X + 3",
        "9, X, -2",
        "X, X + 3",
        "2, 8 - 5*X, 1 - X",
        "0, X + 1, 2",
    ],
)
def test_a_range_with_moving_ends_is_one_draw(ends):
    endogenous = {"X": "uniform([0, 2, 3])", "Y": f"uniform(range({ends}))"}
    queries = [
        ("Y(X=0) * Y(X=3)", None),
        ("Y(X=2)", "Y <= 2"),
        ("Y(X=Y(X=0) // 9) > Y", None),
    ]
    agree({"endogenous": endogenous}, queries, scale=81)
    values = {y for (y,) in Reference(endogenous=endogenous).distribution("Y")}
    assert set(xs.SCM(endogenous=endogenous).states("Y")) == values


@pytest.mark.parametrize(
    ("cause", "equation", "mean"),
    [
        ("bernoulli(0.5)", "uniform(range(0, 3000 + 1000*X))", 1749.5),
        ("uniform(range(300))", "uniform(range(0, X + 1))", 74.75),
        ("uniform(range(5000))", "uniform(range(X, X + 5))", 2501.5),
        (
            "bernoulli(0.5)",
            "uniform(range(1500)) if X else uniform(range(2000))",
            874.5,
        ),
    ],
)
def test_wide_ranges_are_answered(cause, equation, mean):
    model = xs.SCM(endogenous={"X": cause, "Y": equation})
    assert model.mean("Y") == pytest.approx(mean, rel=1e-12)


def condition(rng):
    def test():
        subject, k = rng.choice(["A", "B", "A % 5"]), rng.randrange(-1, 13)
        return rng.choice(
            [
                f"{subject} == {k}",
                f"{k} == {subject}",
                f"{k} <= {subject} < {k + 2.5}",
                f"{subject} in [{k}, {k + 3}]",
                f"{subject} {rng.choice(['<', '<=', '>', '>=', '!='])} {k}",
                f"{k} {rng.choice(['<', '<=', '>', '>='])} {subject}",
                f"C {rng.choice(['==', '!='])} '{rng.choice('xyz')}'",
            ]
        )

    return "A == B" if rng.random() < 0.03 else " and ".join(test() for _ in range(3))


@pytest.mark.parametrize("seed", range(10))
def test_a_long_run_of_conditions_is_what_python_makes_of_it(seed):
    rng = random.Random(seed)
    domains = {"A": rng.sample(range(12), 12), "B": [0, 2.5, 7, 4], "C": list("zxy")}
    model = xs.SCM(endogenous={name: f"uniform({v})" for name, v in domains.items()})
    conditions = [condition(rng) for _ in range(40)]
    arms = (
        f"{rng.choice([k, k, f'{k} * B'])} if {c} else "
        for k, c in enumerate(conditions)
    )
    for text in ("".join(arms) + "-1", " or ".join(conditions[:20])):
        code = compile(text, "", "eval")
        units = [
            dict(zip(domains, unit, strict=True)) for unit in product(*domains.values())
        ]
        truth = sum(Fraction(eval(code, unit)) * (unit["A"] + 1) for unit in units)
        assert model.mean(f"({text}) * (A + 1)", exact=True) == truth / len(units)


@pytest.mark.parametrize("test", ["X == {k}", "X <= {k}"])
def test_an_if_else_of_many_branches_is_not_quadratic(test):
    # A table for each condition would pass the limit on all the entries of a model.
    count = 20_000
    arms = "".join(f"{k % 7} if {test.format(k=k)} else " for k in range(count))
    model = xs.SCM(endogenous={"X": f"uniform(range({count}))", "Y": arms + "9"})
    assert model.prob("Y == X % 7") == pytest.approx(1)


def scored(count):
    rng = random.Random(0)
    weights = [round(rng.uniform(-1, 1), 7) for _ in range(count)]
    equations = {f"A{i}": "bernoulli(0.4)" for i in range(count)}
    equations["Score"] = " + ".join(f"{w}*A{i}" for i, w in enumerate(weights))
    return equations, weights


def test_a_sample_needs_no_table_of_a_long_sum():
    equations, weights = scored(30)
    model = xs.SCM(endogenous=equations | {"Y": "bernoulli(logistic(Score))"})
    rows = model.sample(1500, seed=1)
    score = rows[list(equations)[:-1]].to_numpy() @ weights
    assert rows["Score"].to_numpy() == pytest.approx(score, abs=1e-12)
    residual = rows["Y"] - 1 / (1 + np.exp(-score))
    assert abs(residual.mean()) < 0.04
    assert abs((residual * score).mean()) < 0.06


def test_a_row_is_the_same_by_tables_and_unit_by_unit():
    equations = {"A": "uniform(range(370))", "B": "uniform(range(A % 2, 370))"}
    equations["Y"] = "bernoulli(((A ^ B) % 10) / 10)"
    equations["T"] = xs.Table(["Y"], {0: {"b": 0.3, "a": 0.7}, 1: {"a": 0.5, "c": 0.5}})
    model = xs.SCM(endogenous=equations)
    assert model.sample(40, seed=3).equals(model.sample(5000, seed=3).head(40))


def test_a_process_has_no_states_that_its_draws_rule_out():
    endogenous = {"S0": "uniform([7, 9])", "I0": "uniform([1, 2])"}
    for t in (1, 2, 3):
        endogenous[f"I{t}"] = f"uniform(range(S{t - 1} // (3 - min(I{t - 1}, 2)) + 1))"
        endogenous[f"S{t}"] = f"S{t - 1} - I{t}"
    agree({"endogenous": endogenous}, [("S2(I0=2) * S1", "I2 > 0")], scale=81)
    epidemic = {"S0": "30", "I0": "1"}
    for t in range(1, 6):
        epidemic[f"I{t}"] = f"binomial(S{t - 1}, 1 - 0.97**I{t - 1})"
        epidemic[f"S{t}"] = f"S{t - 1} - I{t}"
    assert list(xs.SCM(endogenous=epidemic).states("S5")) == list(range(31))
