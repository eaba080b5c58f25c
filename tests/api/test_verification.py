"""`verify` passes what is right, fails what is wrong, and says when it cannot tell."""

import random
from fractions import Fraction

import exactscm as xs
import pytest
from exactscm.explanation import routes
from reference import build, random_model

ENGINES = {"enumerate": "the elimination engine", "eliminate": "the enumerator"}
ROLES = {"x": "X", "x0": 0, "x1": 1, "y": "Y"}


@pytest.mark.parametrize("method", ENGINES)
@pytest.mark.parametrize("exact", [False, True])
def test_every_route_is_taken_on_the_standard_model(standard, method, exact):
    check = xs.explain(standard, method=method, exact=exact).verify()
    assert check.ok is True
    assert check.routes == [ENGINES[method], "Theorem 2", "the plain interpreter"]
    assert len(check) == 5 + 3
    assert check.residual <= check.tolerance <= (0 if exact else 1e-12)


@pytest.mark.parametrize("place", range(12))
@pytest.mark.parametrize("error", [1e-11, float("nan"), Fraction(1, 10**40)])
def test_a_corrupted_term_fails_every_route(standard, place, error):
    r = xs.explain(standard, exact=isinstance(error, Fraction))
    r._terms[place] += error
    check = r.verify()
    assert check.ok is False
    assert not check
    for made in check:
        if made.independent:
            assert not made.residual <= check.tolerance
        elif error == error:
            assert made.residual <= check.tolerance  # The identities are blind to it.
    assert "FAILED" in str(r)


def test_the_tolerance_follows_the_outcomes_scale(standard):
    centre = standard.replace(Y="uniform([-1e9, 1e9/3, 2e9/3]) + X*W/7")
    assert xs.explain(centre, y="Y").verify().ok
    rare = xs.explain(standard.replace(Y="bernoulli(1e-20 * (1 + X + W))"))
    assert rare.verify().ok
    rare._terms[1] *= 1.001
    assert rare.verify().ok is False


def test_ok_is_none_without_a_second_route(standard):
    check = xs.explain(standard).verify(seconds=0)
    assert check.ok is None
    assert not check
    assert len(check.skipped) == 3
    assert str(check).startswith("Unverified")
    with pytest.raises(xs.QueryError, match="seconds"):
        xs.explain(standard).verify("long")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"X": "bernoulli(0.2 + 0.6*U)", "Y": "X*W + U"}, "U is an unobserved"),
        ({"W": "bernoulli(0.1 + 0.4*X + 0.4*U)", "Y": "X*W + U"}, "U is an unobserved"),
        ({"Z": "U", "W": "bernoulli(0.1 + 0.4*X + 0.4*U)"}, "U is an unobserved"),
        ({"Y": "bernoulli(0.5)", "X": "bernoulli(0.2 + 0.6*Y)"}, "Y is a cause of X"),
        ({"X": "Z"}, "positivity"),
        ({"W": "bernoulli(0.5*X)"}, "positivity"),
    ],
)
def test_theorem_2_is_not_used_where_it_does_not_hold(standard, changes, reason):
    m = xs.SCM({"U": "bernoulli(0.3)"}, {**standard.endogenous, **changes}, roles=ROLES)
    check = xs.explain(m, exact=True).verify()
    assert check.ok
    assert reason in check.skipped["Theorem 2"]


def test_theorem_2_holds_on_every_graph_that_it_accepts():
    used = 0
    for seed in range(150):
        rng = random.Random(seed)
        names = rng.sample("ABC", 3)
        names.insert(rng.randint(0, 2), "X")
        names.insert(rng.randint(3, 4), "Y")
        equations = {}
        for i, name in enumerate(names):
            read = [v for v in names[:i] if rng.random() < 0.6]
            read += [u for u in "UV" if rng.random() < 0.2]
            mixed = " + ".join(["1", *(f"{rng.randint(1, 6)}*{v}" for v in read)])
            equations[name] = f"bernoulli((1 + ({mixed})**2 % 7) / 9)"
        m = xs.SCM(dict.fromkeys("UV", "bernoulli(0.3)"), equations, roles=ROLES)
        r = xs.explain(m, exact=True)
        try:
            terms = routes.by_theorem_2(r._comparison(), 10)
        except routes.Unavailable:
            continue
        assert terms == r._terms, seed
        used += 1
    assert 40 < used < 140


@pytest.mark.parametrize("seed", range(40))
def test_random_models_verify(seed):
    m = build(random_model(seed, tables=0.3))
    coupling = ["monotone", "independent"][seed % 2]
    some = xs.explain(m).mediators[1:]
    for options in ({}, {"exact": True}, {"w": some, "coupling": coupling}):
        check = xs.explain(m, **options).verify()
        assert check.ok, check


def test_subnormal_means_are_not_taken_for_a_disagreement(standard):
    assert xs.explain(standard, y="Y * 1e-320").verify().ok


def test_no_elimination_is_ordered_where_the_cheaper_engine_is_too_slow(
    standard, monkeypatch
):
    planned = []

    def seconds(q, expression, given, method):
        planned.append(method)
        return 1.0

    question = xs.explain(standard)._comparison()
    monkeypatch.setattr(type(question), "seconds", seconds)
    with pytest.raises(routes.TooSlow):
        routes.by_engine(question, 2.5, "eliminate")
    assert planned == ["auto"] * 3
