"""Interventions that are mechanisms, `Y(X := e)`, and `resample`."""

import random
import re
from fractions import Fraction
from functools import partial

import exactscm as xs
import numpy as np
import pytest
from reference import (
    METHODS,
    Reference,
    assert_agree,
    build,
    cells,
    random_coupling,
    random_model,
    random_query,
    states,
)
from reference.generator import random_mechanism
from reference.syntax import literal, quote

WAYS = [{}, *({"method": method, "exact": True} for method in METHODS)]

MEDIATION = {
    "parameters": {"a": 0.3, "b": 0.25},
    "exogenous": {"U": "bernoulli(0.4)"},
    "endogenous": {
        "C": "bernoulli(a)",
        "X": "bernoulli(0.2 + 0.3*C + 0.4*U)",
        "L": "bernoulli(0.1 + 0.5*X + 0.2*U)",
        "M": "binomial(2, 0.1 + b*X + 0.2*L + 0.1*C)",
        "Y": "bernoulli(0.1 + 0.1*X + 0.2*M*L + 0.1*C + 0.2*U)",
    },
}

QUERIES = [
    ("Y(X := C, M := min(M + 1, 2))", None),
    ("L(X := bernoulli(b)) - L", "L(X := 1 - X) > 0"),
    ("Y(X=1, M=resample(M(X=0), C))", None),
    ("Y(X=1, M := resample(M, L))", "X == 0 and L == 1"),
    ("Y(X=X, M := resample(M) if L else M(X=C))", "C == 1"),
    ("resample(L, resample(X, C), a * U)", "X == 0"),
    ("Y", "resample(M, X) == M"),
]


@pytest.fixture(scope="module")
def m():
    return build(MEDIATION)


def test_every_regime_of_the_two_wave_trial_gives_sixty():
    """After Hernán and Robins, "Causal Inference: What If"."""
    rows = {
        (0, 0, 0): (2400, 84),
        (0, 0, 1): (1600, 84),
        (0, 1, 0): (2400, 52),
        (0, 1, 1): (9600, 52),
        (1, 0, 0): (4800, 76),
        (1, 0, 1): (3200, 76),
        (1, 1, 0): (1600, 44),
        (1, 1, 1): (6400, 44),
    }

    def count(*start):
        return sum(n for key, (n, _) in rows.items() if key[: len(start)] == start)

    def table(*parents):
        keys = {key[: len(parents)] for key in rows}
        shares = {
            k: {v: Fraction(count(*k, v), count(*k)) for v in (0, 1)} for k in keys
        }
        return xs.Table(list(parents), shares)

    means = {key: mean for key, (_, mean) in rows.items()}
    tables = {"A0": table(), "L1": table("A0"), "A1": table("A0", "L1")}
    trial = xs.SCM(endogenous=tables | {"Y": f"{means}[A0, L1, A1]"})
    for first in ("0", "1", "1 - A0", "bernoulli(0.3)"):
        for second in ("0", "1", "L1", "1 - L1", "L1 ^ A0", "A1 or bernoulli(L1 / 2)"):
            assert trial.mean(f"Y(A0 := {first}, A1 := {second})", exact=True) == 60
    assert trial.mean("Y", given="A0 == 1 and A1 == 1", exact=True) == Fraction(164, 3)


def renamed(text, old, new):
    """A text of the generator's, with one name changed."""
    if not old.isidentifier() or old == "class":
        return text.replace(quote(old), new)
    return re.sub(rf"(?<![\w`']){old}(?![\w`'])", new, text)


@pytest.mark.parametrize("seed", range(40))
def test_a_mechanism_is_its_equation_written_into_a_twin(seed):
    """The twin is a model with those equations, asked about its factual world."""
    rng = random.Random(seed)
    spec = random_model(seed, size=5, tables=0.3 * (seed % 2))
    truth, values, model = Reference(**spec), states(spec), build(spec)
    mechanisms = {}
    for name in rng.sample(truth.endogenous, 2):
        while "resample" in (text := random_mechanism(rng, truth, values, name)):
            pass
        mechanisms[name] = text
    # Each replaced variable keeps its old equation under a new name.
    twin = dict(spec["endogenous"])
    for k, (name, text) in enumerate(mechanisms.items()):
        old = f"Natural{k}"
        # The branch that nothing takes keeps labels that the children compare with.
        twin[old], twin[name] = (
            twin[name],
            f"{renamed(text, name, old)} if 1 else {old}",
        )
    world = ", ".join(f"{quote(name)} := {text}" for name, text in mechanisms.items())
    expected = build(spec | {"endogenous": twin})
    for name in truth.endogenous:
        law = cells(expected.distribution(quote(name), exact=True))
        for way in WAYS[1:]:
            assert cells(model.distribution(f"{quote(name)}({world})", **way)) == law


@pytest.mark.parametrize("seed", range(20))
def test_a_regime_and_a_shift_are_their_nested_terms(seed):
    """Unit by unit, so that the two share all their noise."""
    rng, spec = random.Random(seed), random_model(seed, tables=0.3 * (seed % 2))
    truth, values, model = Reference(**spec), states(spec), build(spec)
    order = sorted(truth.endogenous, key=lambda v: len(truth.ancestors(v)))
    mechanisms, nested = [], []
    for place in sorted(rng.sample(range(len(order) - 1), 2)):
        name, read = order[place], rng.choice(order[: place + 1])
        rule = ", ".join(
            f"{literal(key)}: {literal(rng.choice(values[name]))}"
            for key in values[read]
        )
        mechanisms.append(f"{quote(name)} := {{{rule}}}[{quote(read)}]")
        nested.append(f"{quote(name)}={{{rule}}}[{quote(read)}({', '.join(nested)})]")
    y = quote(order[-1])
    same = f"{y}({', '.join(mechanisms[::-1])}) == {y}({', '.join(nested)})"
    assert model.prob(same, exact=True) == 1


@pytest.mark.parametrize("seed", range(20))
def test_resample_is_its_distribution_written_out(seed):
    rng, spec = random.Random(seed), random_model(seed, size=5)
    truth, model = Reference(**spec), build(spec)
    subject, given = random_query(spec, seed, "term")
    group = quote(rng.choice(truth.endogenous))
    rows = {}
    for (key, value), p in truth.distribution(group, subject).items():
        rows.setdefault(key, {})[value] = p

    def draw(row):
        pairs = (f"{literal(v)}: {p / sum(row.values())}" for v, p in row.items())
        return f"categorical({{{', '.join(pairs)}}})"

    draws = ", ".join(f"{literal(key)}: {draw(row)}" for key, row in rows.items())
    twin = spec | {"endogenous": spec["endogenous"] | {"R": f"{{{draws}}}[{group}]"}}
    y = quote(truth.outcome(spec["roles"]["y"]))
    ask = partial(model.distribution, f"resample({subject}, {group})", y, given=given)
    expected = partial(Reference(**twin).distribution, "R", y, given=given)
    assert_agree(lambda **way: cells(ask(**way)), expected, WAYS)


@pytest.mark.parametrize(("text", "given"), QUERIES)
def test_every_kind_of_answer(m, text, given):
    def truth(**point):
        parameters = MEDIATION["parameters"] | point
        return Reference(**MEDIATION | {"parameters": parameters}).mean(text, given)

    expected = truth()
    assert_agree(partial(m.mean, text, given=given), lambda: expected, WAYS)
    assert interpreted(m, text, given) == expected
    grid = {"a": [0.01, 1], "b": [0, 0.6]}
    swept = [[float(truth(a=a, b=b)) for b in grid["b"]] for a in grid["a"]]
    np.testing.assert_allclose(m.mean(text, given=given, over=grid), swept, 0, 1e-13)
    step = Fraction(1, 10**20)
    for name, slope in m.gradient(text, given=given).items():
        moved = truth(**{name: Fraction(str(m.parameters[name])) + step})
        assert slope == pytest.approx(float((moved - expected) / step), abs=1e-12)
    if given is None:
        column = m.sample(40_000, seed=1, columns=[text])[text]
        assert column.mean() == pytest.approx(float(expected), abs=0.01)


def interpreted(model, text, given=None, switches=(), **options):
    """The mean by the core's second route."""
    means = model.ask(
        model.core.interpret,
        options | {"exact": True},
        text,
        [given or "True"],
        dict(switches),
        10.0,
    )
    return means if switches else means[0]


def test_each_draw_that_is_written_has_its_own_noise(m):
    coin = "X(X := bernoulli(0.5))"
    half = Fraction(1, 2)
    assert m.prob(f"{coin} == {coin}", exact=True) == half
    assert m.prob(coin, given=coin, exact=True) == half == interpreted(m, coin, coin)
    assert len(m.distribution(coin, coin)) == 4
    assert m.prob(f"0 < {coin} < 1", exact=True) == 0
    assert m.prob("resample(C) == resample(C)", exact=True) == Fraction(29, 50)
    alone = m.sample(100, seed=0, columns=[coin])[coin]
    assert m.sample(100, seed=0, columns=[f"1 - {coin}", coin])[coin].equals(alone)


def test_a_term_with_brackets_names_its_whole_world(m):
    for text, same in [
        ("Y(X=1, M := L())", "Y(X=1, M=L)"),
        ("Y(X=1, M := L)", "Y(X=1, M=L(X=1))"),
        ("Y(X=1, M := L(C=1))", "Y(X=1, M=L(C=1))"),
        ("Y(X=1, M := M(L=1 - L))", "Y(X=1, M=M(L=1 - L(X=1)))"),
        ("Y(X := L, L := C)", "Y(X=C, L=C)"),
        ("Y(X := X, U := U)", "Y"),
    ]:
        assert m.prob(f"{text} == {same}", exact=True) == 1, text


def test_a_switch_is_no_part_of_the_population(m):
    text = "Y(X=s, M=resample(M(X=1 - s), L(X=s), C)) + resample(s)"
    truth = Reference(**MEDIATION)
    expected = [truth.mean(re.sub(r"\bs\b", s, text), "U == 1") for s in "01"]
    assert m.answer("means", {"exact": True}, text, {"s": [0, 1]}, "U == 1") == expected
    assert interpreted(m, text, "U == 1", {"s": [0, 1]}) == expected


@pytest.mark.parametrize(
    "text", [*(text for text, _ in QUERIES), "Y(L := 1 - L, M := Y(C=L, M := L))"]
)
def test_a_query_moved_into_a_world_is_that_of_the_changed_model(m, text):
    moved = m.in_world(text, {"L": "1 - U", "C": "C"})
    assert m.mean(moved, exact=True) == m.replace(L="1 - U").mean(text, exact=True)


def test_a_moved_setting_stays_factual_inside_a_mechanism(m):
    moved = m.in_world("Y(X := 1 - X, M := L(C=0))", {"U": "X"})
    assert m.prob(f"{moved} == Y(U=X, X=1 - X(U=X), M=L(C=0, U=X))", exact=True) == 1


def test_numbers_that_are_equal_are_one_group(m):
    tie = "resample(X, sqrt(6) if X else sqrt(2) * sqrt(3)) == X"
    free = m.prob("resample(X) == X")
    assert m.prob(tie) == pytest.approx(free)
    swept = m.prob("resample(X, b * X) == X", over={"b": [0.1, 0, -0.1, 0, 0.2]})
    np.testing.assert_allclose(swept, [1, free, 1, free, 1])


def test_a_group_that_a_parameter_empties(m):
    text = "Y(C=1, M=resample(M, C))"
    points = [0, 0.5, 1]
    expected = [m.at(a=a).mean(text) for a in points]
    np.testing.assert_allclose(m.mean(text, over={"a": points}), expected)
    with pytest.raises(xs.QueryError, match="one of its groups has probability 0"):
        m.at(a=0).gradient(text)


def test_resample_keeps_rare_groups_and_long_products():
    causes = {f"A{k}": "bernoulli(0.5)" for k in range(30)}
    misses = " * ".join(f"(1 - 0.0{k + 10} * A{k})" for k in range(30))
    rare = {"R": "bernoulli(exp(-2000))", "Z": "bernoulli(0.2 + 0.5 * R)"}
    model = xs.SCM(endogenous=causes | rare | {"Y": f"bernoulli(1 - {misses})"})
    assert model.mean("resample(Z, R)", given="R == 1") == pytest.approx(0.7)
    changed = "Y(A0=1) - Y(A0=0) == 1"
    assert model.prob(f"resample({changed})") == pytest.approx(model.prob(changed))


TABLES = {
    "X": xs.Table([], {(): {"no": 0.4, "yes": 0.6}}),
    "M": xs.Table(
        ["X"], {("no",): {0: 0.5, 1: 0.3, 2: 0.2}, ("yes",): {0: 0.1, 1: 0.3, 2: 0.6}}
    ),
    "Y": "bernoulli(0.2 + 0.3 * M)",
}


def test_only_a_resample_across_worlds_needs_a_coupling():
    model = xs.SCM(endogenous=TABLES)
    assert model.mean("Y(M=resample(M(X='no'), X))") == pytest.approx(0.41)
    across = "Y(M=resample(M(X='no'), M)) * M"
    with pytest.raises(xs.NotIdentified, match="table of M"):
        model.mean(across)
    found = set()
    for coupling in map(random_coupling, range(3)):
        found.add(mean := model.mean(across, coupling=coupling, exact=True))
        assert mean == interpreted(model, across, coupling=coupling)
    assert len(found) == 3


def test_samples_of_tables_follow_the_coupling():
    model, soft = xs.SCM(endogenous=TABLES), "M(X := X if bernoulli(0.5) else 'no')"
    with pytest.raises(xs.NotIdentified):
        model.sample(10, seed=0, columns=[soft])
    for coupling in map(random_coupling, range(3)):
        df = model.sample(20_000, seed=0, columns=[soft], coupling=coupling)
        expected = model.prob(f"{soft} == M", coupling=coupling)
        assert (df[soft] == df.M).mean() == pytest.approx(expected, abs=0.01)


def test_the_second_route_gives_the_gumbel_example():
    rows = {(0,): [5, 5, 6, 4], (1,): [0, 5, 5, 10]}
    rows = {k: {s: Fraction(n, 20) for s, n in enumerate(r)} for k, r in rows.items()}
    model = xs.SCM(endogenous={"X": "bernoulli(0.5)", "Y": xs.Table(["X"], rows)})
    for state, share in enumerate([0, 10, 0, 3]):
        found = interpreted(
            model, f"Y(X=1) == {state}", "Y(X=0) == 1", coupling="gumbel"
        )
        assert found == Fraction(share, 13)


def test_bounds_take_mechanisms_and_refuse_resample():
    model = xs.SCM(endogenous=TABLES)

    def ends(text):
        found = model.bounds(text, given="M == 1")
        return np.array([found.lower, found.upper])

    flipped = ends("M(X='no' if X == 'yes' else 'yes')")
    np.testing.assert_allclose(ends("M(X := 'no' if X == 'yes' else 'yes')"), flipped)
    soft = ends("M(X := X if bernoulli(0.25) else 'no')")
    np.testing.assert_allclose(soft, 0.25 + 0.75 * ends("M(X='no')"))
    with pytest.raises(xs.QueryError, match="bounds do not take resample"):
        ends("Y(M=resample(M))")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Y(M := Y)", "cycle: M reads Y, Y reads M"),
        ("Y(X := M(C=L))", "cycle: X reads L, L reads X"),
        ("0 and Y(C := U, U := C)", "cycle: C reads U, U reads C"),
        ("Y(X := M, M := M + 0)", "cycle"),
        ("Y(X=bernoulli(0.3))", r"as in Y\(X := bernoulli\(0.3\)\)"),
        ("Y(X := 1) + bernoulli(0.3)", "draws only in a mechanism"),
        ("Y(X := 1, X=0)", "set twice"),
        ("X := 1", "stands in the brackets of a world"),
        ("Y(a := 1)", "is a parameter"),
        ("Y(X := bernoulli(2))", "must lie in"),
        ("Y(M := M + 9)", "must lie in"),
        ("Y(X := 'yes' if C else 0)", "X is never"),
        ("resample(Y, 1 / C)", "division by zero"),
        ("resample(1 / C, X)", "division by zero"),
        ("resample()", "resample"),
    ],
)
def test_refusals(m, text, said):
    with pytest.raises(xs.QueryError, match=said):
        m.mean(text)


def test_where_resample_cannot_stand(m):
    with pytest.raises(xs.ModelError, match="an equation cannot resample"):
        m.replace(Y="resample(M)")
    with pytest.raises(xs.QueryError, match="y cannot resample"):
        xs.explain(m, x="X", x0=0, x1=1, y="resample(Y)")
    with pytest.raises(xs.QueryError, match="X is never 1"):
        xs.SCM(endogenous=TABLES).mean("Y(X := bernoulli(0.5))")


def test_a_variable_may_bear_the_name_of_a_draw():
    model = xs.SCM(endogenous={"X": "bernoulli(0.5)", "binomial": "X", "resample": "X"})
    text = "resample(X := binomial(X=1) + binomial(n=4, p=0.5))"
    assert model.mean(text, exact=True) == 3


def test_a_long_chain_of_resampling_stays_in_range():
    """As fractions, the rows would double their digits at each step."""
    steps, equations = range(60), {"L0": "bernoulli(0.5)"}
    for t in steps:
        equations[f"A{t}"] = f"bernoulli(0.2 + 0.4*L{t} + 0.3*U)"
        equations[f"L{t + 1}"] = f"bernoulli(0.1 + 0.3*A{t} + 0.2*L{t} + 0.35*U)"
    model = xs.SCM({"U": "bernoulli(0.3)"}, equations)
    world = ", ".join(f"A{t} := resample(A{t}, L{t})" for t in steps)
    bad, frailty = np.full(2, 0.5), np.array([0.7, 0.3])
    for _ in steps:
        tests = np.array([1 - bad, bad])
        treats = 0.2 + np.add.outer([0, 0.4], [0, 0.3])
        drawn = (tests * treats) @ frailty / (tests @ frailty)
        bad = 0.1 + 0.3 * drawn @ tests + 0.2 * bad + [0, 0.35]
    assert model.mean(f"L60({world})") == pytest.approx(bad @ frailty, abs=1e-12)


@pytest.mark.parametrize("seen", [0, 4, 11])
def test_a_wide_draw_that_is_observed_keeps_its_noise(seen):
    spec = {
        "parameters": {"p": 0.3},
        "endogenous": {"N": "11", "X": "binomial(N, p)", "Y": "binomial(X, 0.5)"},
    }
    model, text = build(spec), "X(N := N - bernoulli(0.5))"
    for given in (f"X == {seen}", f"X + Y >= 0 and X == {seen}"):
        ours = partial(model.mean, text, given=given)
        assert_agree(ours, partial(Reference(**spec).mean, text, given), WAYS)
    points = [model.at(p=p).mean(text, given=given) for p in (0.1, 0.3, 0.8)]
    np.testing.assert_allclose(ours(over={"p": [0.1, 0.3, 0.8]}), points, 1e-12)
