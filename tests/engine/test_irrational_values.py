"""Irrational values where they meet floats: as labels, as keys, and as they cancel."""

import math
import operator
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import exactscm as xs
import mpmath
import pytest

FACTORS = [1, 2, 3, 6]
DIE = f"uniform({FACTORS})"
COIN = "bernoulli(0.5)"


@pytest.fixture
def logs():
    """S reaches log(6) in two ways."""
    return xs.SCM(endogenous={"A": DIE, "B": DIE, "S": "log(A) + log(B)"})


def test_marginals_keep_the_mass_of_values_that_round_alike(logs):
    found = Counter()
    for value, p in logs.marginals()["S"].items():
        found[round(math.exp(value))] += p
    truth = Counter(a * b for a, b in product(FACTORS, FACTORS))
    assert found == pytest.approx({value: n / 16 for value, n in truth.items()})


def test_values_that_round_alike_share_a_label():
    m = xs.SCM(
        endogenous={
            "X": "uniform([0, 50, 60, 70])",
            "P": "logistic(X)",
            "K": 'uniform(["b", "a"])',
        }
    )
    assert m.states("P") == [0.5, 1.0]
    assert list(m.distribution("P").items()) == [(0.5, 0.25), (1.0, 0.75)]
    both = m.distribution("K", "P")
    assert both.index.names == ["K", "P"]
    assert list(both.items()) == [
        (("b", 0.5), 0.125),
        (("b", 1.0), 0.375),
        (("a", 0.5), 0.125),
        (("a", 1.0), 0.375),
    ]
    assert m.marginals()["P"] == {0.5: 0.25, 1.0: 0.75}


def test_a_callable_reads_values_that_round_alike(logs):
    assert logs.with_predictor("D", lambda S: S > 1.5).prob("D") == 10 / 16


@pytest.mark.parametrize(
    ("score", "function"),
    [
        ("logistic(5 + X)", lambda x: 1 / (1 + math.exp(-5 - x))),
        ("logistic(30 * X)", lambda x: 1 / (1 + math.exp(-30 * x))),
        ("exp(-X / 100)", lambda x: math.exp(-x / 100)),
        ("exp(-1000 * X)", lambda x: math.exp(-1000 * x)),
    ],
)
def test_a_callable_reads_an_irrational_score(score, function):
    m = xs.SCM(endogenous={"X": "uniform(range(4))", "P": score, "D": lambda P: 2 * P})
    assert m.mean("D") == pytest.approx(sum(map(function, range(4))) / 2, abs=1e-14)


ONE_COIN = xs.SCM(endogenous={"X": COIN})


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("(sqrt(10**20 + 1) - 10**10) * 2e10", 1),
        ("(exp(1 + 1e-15) - exp(1)) / 1e-15", math.e),
        ("(sqrt(2) + 1e90) - 1e90", math.sqrt(2)),
        ("(1 - exp(-1e-400)) * 1e400", 1),
        ("(1 - sqrt(1 - 1e-300)) * 1e300", 0.5),
        ("(1 + 1e-30) ** (1e30 + 0.5)", math.e),
        ("log(1 - logistic(20000.1))", -20000.1),
        ("log(1 - 1 / (1 + exp(-4000)))", -4000),
        ("exp(100) // 1 % 1000", 118),
    ],
)
def test_what_cancels_keeps_its_digits(text, truth):
    assert ONE_COIN.mean(text) == pytest.approx(truth, rel=1e-12)


@pytest.mark.parametrize("z", [32, 34, 100, 700, 2000])
@pytest.mark.parametrize(
    "form",
    ["1 / (1 + exp(-({})))", "exp({0}) / (exp({0}) + 1)", "(1 + exp(-({}))) ** -1"],
)
def test_a_logistic_by_hand_keeps_its_complement(form, z):
    m = xs.SCM(endogenous={"X": COIN, "Y": f"bernoulli({form.format(f'{z} + X')})"})
    assert m.prob("X", given="Y == 0") == pytest.approx(1 / (1 + math.e), rel=1e-12)


@pytest.mark.parametrize(
    "claim",
    [
        "sqrt(2) ** 2 == 2",
        "sqrt(2) * sqrt(3) == sqrt(6)",
        "(sqrt(2) + 1) * (sqrt(2) - 1) == 1",
        "sqrt(5 + 2 * sqrt(6)) == sqrt(2) + sqrt(3)",
        "(2 ** (1/3)) ** 3 - 2 == 0",
        "sqrt(2) * sqrt(3) < sqrt(6 + 1e-500)",
        "exp(log(3)) == 3 and log(exp(0.1)) == 0.1 and log(8) / log(2) == 3",
        "1 / (1 + exp(-0.3)) == logistic(0.3) == exp(0.3) / (1 + exp(0.3))",
        "logistic(0.3) < logistic(0.3 + 1e-200)",
    ],
)
def test_ties_and_near_ties_are_decided(claim):
    assert ONE_COIN.prob(claim) == 1


def test_a_tie_that_no_algebra_shows_is_refused():
    with pytest.raises(xs.QueryError, match="too close"):
        ONE_COIN.prob("log(1 + exp(1)) - log(1 + exp(-1)) == 1")
    with pytest.raises(xs.QueryError, match="cancel"):
        ONE_COIN.mean("log(1 + exp(1)) - log(1 + exp(-1)) - 1")


@pytest.mark.parametrize("seed", range(20))
def test_the_laws_of_exponents_show_ties_and_no_others(seed):
    rng = random.Random(seed)
    a, b = (
        rng.choice(["{}", "(-{})", "sqrt({})", "log({})", "logistic({})"]).format(
            rng.randrange(1, 500) / 100
        )
        for _ in range(2)
    )
    for left, right in [
        ("exp({a}) * exp({b})", "exp({a} + {b})"),
        ("exp({a}) / (exp({a}) + exp({b}))", "logistic({a} - {b})"),
        ("1 - 0.3 * exp({a})**2 * exp({b})", "1 - 0.3 * exp(2*{a} + {b})"),
        ("0.9**{a} * 0.81**{b}", "0.9**({a} + 2*{b})"),
        ("exp({a} * log(6))", "2**{a} * 3**{a}"),
        ("log(logistic({a}) / (1 - logistic({a})))", "{a}"),
        ("logistic({a} + 3/sqrt(6) + sqrt(24))", "logistic({a} + 5*sqrt(1.5))"),
        ("sqrt(1 + exp({a}))**2", "1 + exp({a})"),
        ("log(5 * exp({a}) / sqrt(exp({b})))", "log(5) + {a} - {b}/2"),
    ]:
        same = right.format(a=a, b=b)
        assert ONE_COIN.mean(f"abs({left.format(a=a, b=b)} - ({same}))") == 0
        near = left.format(a=f"({a} + 1e-60)", b=b)
        assert ONE_COIN.prob(f"{near} == {same}") == 0


@pytest.mark.parametrize(
    ("chance", "in_floats"),
    [
        ("0.1 * exp(A/10) * exp(B/5)", lambda a, b: 0.1 * math.exp(a / 10 + b / 5)),
        ("exp(-0.3)**A * exp(-0.6)**B", lambda a, b: math.exp(-0.3 * a - 0.6 * b)),
        (
            "exp(A/10) / (exp(A/10) + exp(B/10))",
            lambda a, b: 1 / (1 + math.exp((b - a) / 10)),
        ),
    ],
)
def test_cuts_that_tie_by_the_laws_of_exponents(chance, in_floats):
    inputs = dict.fromkeys("AB", "uniform(range(4))")
    model = xs.SCM(endogenous={**inputs, "Y": f"bernoulli({chance})"})
    cells = product(range(4), repeat=2)
    truth = sum(min(in_floats(*cell), in_floats(3, 1)) for cell in cells) / 16
    assert model.prob("Y and Y(A=3, B=1)") == pytest.approx(truth, rel=1e-12)


def test_a_value_that_equals_a_short_decimal_reads_as_that():
    equations = {"A": "uniform([2, 3, 6])", "S": "sqrt(A) * sqrt(A)"}
    model = xs.SCM(endogenous={**equations, "Y": lambda S: S >= 3})
    assert model.states("S") == [2, 3, 6]
    assert model.mean("Y", exact=True) == Fraction(2, 3)


@pytest.mark.parametrize(
    ("text", "combine"),
    [("sqrt(A) * sqrt(B)", operator.mul), ("exp(A/7) * exp(B/7)", operator.add)],
)
def test_equal_numbers_are_one_row(logs, text, combine):
    truth = Counter(combine(a, b) for a, b in product(FACTORS, FACTORS))
    masses = [truth[value] / 16 for value in sorted(truth)]
    assert list(logs.distribution(text)) == masses
    assert list(logs.replace(S=text).marginals()["S"].values()) == masses


@pytest.mark.parametrize(
    ("score", "function"),
    [
        ("1 - logistic(4 * A)", lambda a: 1 - 1 / (1 + math.exp(-4 * a))),
        ("exp(log(A))", lambda a: math.exp(math.log(a))),
        ("logistic(log(A))", lambda a: 1 / (1 + math.exp(-math.log(a)))),
        ("sqrt(A + 1e-4) - sqrt(A)", lambda a: math.sqrt(a + 1e-4) - math.sqrt(a)),
    ],
)
def test_a_saved_callable_finds_keys_that_floats_computed(score, function):
    saved = f"{ {function(a): a for a in FACTORS} }[P]"
    assert xs.SCM(endogenous={"A": DIE, "P": score, "D": saved}).mean("D") == 3


def random_number(rng, depth):
    """A positive number as text and by mpmath, in which terms often nearly cancel."""
    if depth == 0:
        text = f"{rng.randint(1, 99)}e{rng.choice([-40, -17, -2, -1, -1])}"
        return text, mpmath.mpf(text)
    (a, x), (b, y) = (
        random_number(rng, depth - 1),
        random_number(rng, rng.randrange(depth)),
    )
    forms = [
        (f"({a} + {b})", lambda: x + y),
        (f"({a} * {b})", lambda: x * y),
        (f"({a} / ({a} + {b}))", lambda: x / (x + y)),
        (f"(sqrt({a} + {b}) - sqrt({a}))", lambda: mpmath.sqrt(x + y) - mpmath.sqrt(x)),
        (f"log(1 + {a})", lambda: mpmath.log(1 + x)),
        (f"(1 - exp(-{a}))", lambda: 1 - mpmath.exp(-x)),
        (f"((1 + {a}) ** {b} - 1)", lambda: (1 + x) ** y - 1),
        (f"(logistic({a}) - 0.5)", lambda: 1 / (1 + mpmath.exp(-x)) - 0.5),
        (
            f"(1 - logistic({a}) * logistic({b}))",
            lambda: 1 - 1 / (1 + mpmath.exp(-x)) / (1 + mpmath.exp(-y)),
        ),
    ]
    text, value = rng.choice(forms if max(x, y) < 100 else forms[:5])
    return text, value()


def test_random_numbers_keep_their_leading_digits():
    rng = random.Random(0)
    with mpmath.workdps(700):
        for _ in range(300):
            text, truth = random_number(rng, rng.randint(1, 4))
            ratio = ONE_COIN.mean(f"{text} / {mpmath.nstr(truth, 25)}")
            assert ratio == pytest.approx(1, rel=1e-12), text


def test_a_long_chain_of_irrational_steps():
    total = " + ".join(["sqrt(2)"] * 50_000)
    assert ONE_COIN.prob(f"{total} == 50000 * sqrt(2)") == 1


def two_worlds(first, second):
    return xs.SCM(endogenous={"X": COIN, "Y": f"bernoulli({second} if X else {first})"})


@pytest.mark.parametrize("method", ["enumerate", "eliminate"])
@pytest.mark.parametrize(
    "spellings",
    [
        ("logistic(0.3)", "1 / (1 + exp(-0.3))"),
        ("logistic(-2)", "1 - logistic(2)"),
        ("sqrt(6) / 4", "sqrt(2) * sqrt(3) / 4"),
        ("1 / 2", "sqrt(2) * sqrt(2) / 4"),
    ],
)
def test_equal_cuts_tie_however_they_are_spelled(spellings, method):
    with pytest.raises(xs.ImpossibleEvidence):
        two_worlds(*spellings).prob(
            "Y(X=1) == 1", given="Y(X=0) != Y(X=1)", method=method
        )


@pytest.mark.parametrize("method", ["enumerate", "eliminate"])
@pytest.mark.parametrize("seed", range(6))
def test_the_cell_between_close_cuts_keeps_its_digits(seed, method):
    rng = random.Random(seed)
    t, gap = (
        round(rng.uniform(-60, 60) ** (seed % 2 * 2 - 1), 3),
        10.0 ** -rng.randrange(14, 40),
    )
    model = two_worlds(f"logistic({t})", f"logistic({t} + {gap})")
    slope = 1 / (2 + math.exp(t) + math.exp(-t))
    found = model.prob("Y(X=1) > Y(X=0)", method=method)
    assert found == pytest.approx(gap * slope, rel=1e-11, abs=0)


@pytest.mark.parametrize("method", ["enumerate", "eliminate"])
def test_a_tiny_state_between_two_likely_ones_keeps_its_digits(method):
    row = "0: logistic(0.3), 1: exp(-60 - X), 2: logistic(-0.3) - exp(-60 - X)"
    model = xs.SCM(endogenous={"X": COIN, "Y": f"categorical({{{row}}})"})
    both = model.prob("Y(X=0) == 1 and Y(X=1) == 1", method=method)
    assert both == pytest.approx(math.exp(-61), rel=1e-11, abs=0)


def test_equal_values_are_one_row_of_a_distribution():
    model = xs.SCM(endogenous=dict.fromkeys("AB", DIE))
    found = model.distribution("sqrt(A) * sqrt(B)")
    squares = model.distribution("A * B")
    assert found.tolist() == squares.tolist()
    assert found.index.tolist() == pytest.approx([math.sqrt(x) for x in squares.index])
