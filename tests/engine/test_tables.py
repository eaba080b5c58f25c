"""A table gives probabilities, not a mechanism: no coupling is ever picked silently."""

from contextlib import suppress
from fractions import Fraction
from functools import partial

import exactscm as xs
import pytest
from reference import (
    Reference,
    Table,
    assert_agree,
    assert_same,
    build,
    engines,
    random_model,
    random_query,
    states,
)
from reference.syntax import literal, quote


def binary(parents, chances):
    rows = {k: {1: Fraction(p), 0: 1 - Fraction(p)} for k, p in chances.items()}
    return Table(parents, rows)


SPEC = {
    "endogenous": {
        "X": binary([], {(): "0.4"}),
        "Mid": binary(["X"], {(0,): "0.2", (1,): "0.7"}),
        "Late": binary(["Mid"], {(0,): "0.3", (1,): "0.6"}),
        "Sure": binary(["X"], {(0,): "0", (1,): "0.5"}),
        "Y": binary(
            ["X", "Mid"], {(0, 0): "0.1", (0, 1): "0.3", (1, 0): "0.5", (1, 1): "0.9"}
        ),
    }
}


@pytest.mark.parametrize(
    ("text", "given", "expected"),
    [
        ("Mid(X=1) - Mid(X=0)", None, "0.5"),
        ("(Mid(X=1) - Mid(X=0)) / 2", None, "0.25"),
        ("Mid(X=1)", "X == 0", "0.7"),
        ("Mid(X=1)", "X == 1 and Mid == 0", "0"),
        ("Y(X=1) == Y", "X == 1", "1"),
        ("Y(X=1)", "X == 1 and Mid == 1", "0.9"),
        ("Y(X=1) and Mid(X=1)", None, "0.63"),
        ("Y(X=1, Mid=Mid(X=0))", None, "0.58"),
        ("Y(X=1, Mid=Mid)", "X == 0", "0.58"),
        ("Y(X=X) == Y", None, "1"),
        ("Y(X=1, Mid=Mid(X=1)) == Y(X=1)", None, "1"),
        ("Sure(X=1) > Sure(X=0)", None, "0.5"),
        ("Sure(X=1)", "X == 0 and Sure == 0", "0.5"),
    ],
)
def test_what_is_identified_needs_no_coupling(text, given, expected):
    for options in engines():
        found = build(SPEC).mean(text, given=given, **options)
        assert_same(found, Fraction(expected), options)


@pytest.mark.parametrize(
    ("text", "given", "monotone", "independent"),
    [
        ("Mid(X=0) and Mid(X=1)", None, "0.2", "0.14"),
        ("Mid(X=1)", "X == 0 and Mid == 1", "1", "0.7"),
        ("Mid(X=1)", "Mid == 1", "1", "0.91"),
        ("Mid(X=0)", "Mid(X=1) == 1", "2/7", "0.2"),
        ("Mid(X=1) * Mid(X=0)", None, "0.2", "0.14"),
        ("abs(Mid(X=1) - Mid(X=0))", None, "0.5", "0.62"),
    ],
)
def test_what_is_not_identified_is_refused(text, given, monotone, independent):
    ask = partial(build(SPEC).mean, text, given=given)
    for options in engines():
        with pytest.raises(xs.NotIdentified) as refusal:
            ask(**options)
        assert all(
            word in str(refusal.value) for word in ("Mid", "coupling=", "bounds")
        )
        for coupling, value in {
            "monotone": monotone,
            "independent": independent,
        }.items():
            assert_same(ask(coupling=coupling, **options), Fraction(value), options)


def test_the_joint_of_two_worlds_is_refused():
    with pytest.raises(xs.NotIdentified):
        build(SPEC).distribution("Mid(X=0)", "Mid(X=1)")


def test_a_recanting_witness_is_refused():
    equations = SPEC["endogenous"] | {"Out": "Mid & Late"}
    model = build({"endogenous": equations})
    with pytest.raises(xs.NotIdentified, match="Mid"):
        xs.explain(model, x="X", x0=0, x1=1, y="Out", w=["Late"])


def test_monotone_reads_states_in_order_of_first_appearance():
    rows = {(0,): {"b": 0.5, "a": 0.5}, (1,): {"c": 0.25, "a": 0.5, "b": 0.25}}
    model = build({"endogenous": {"X": "bernoulli(0.5)", "Y": Table(["X"], rows)}})
    ask = partial(model.prob, coupling="monotone", exact=True)
    assert ask('Y(X=1) == "c"', given='Y(X=0) == "a"') == Fraction(1, 2)


@pytest.mark.parametrize("seed", range(30))
def test_an_answer_without_a_coupling_holds_under_every_coupling(seed):
    spec = random_model(seed, size=5, tables=0.7)
    model, answered = build(spec), set()
    for k in range(10):
        if k >= 3 and len(answered) >= 2:
            break
        text, given = query = random_query(spec, 10 * seed + k, "condition")
        print(spec, query)
        for coupling in ("monotone", "independent", "rotated"):
            truth = partial(Reference(**spec, coupling=coupling).mean, *query)
            # Evidence rules out the couplings under which it is impossible.
            if given and coupling != "independent" and not truth.func(given):
                continue
            with suppress(xs.NotIdentified):
                assert_agree(partial(model.prob, text, given=given), truth, engines())
                answered.add(k)
    assert len(answered) >= 2


@pytest.mark.parametrize("seed", range(20))
def test_reports_and_single_worlds_never_need_a_coupling(seed):
    spec = random_model(seed, size=5, tables=0.7)
    model, truth = build(spec), Reference(**spec, coupling="rotated")
    print(spec)
    x, x1 = quote(spec["roles"]["x"]), literal(spec["roles"]["x1"])
    a, b = (
        f"{quote(v)}({x}={x1}) == {literal(states(spec)[v][0])}"
        for v in truth.endogenous[:2]
    )
    for given in (b, f"{x} == {x1} and {b.replace(f'({x}={x1})', '')}"):
        ours = partial(model.prob, a, given=given)
        assert_agree(ours, partial(truth.mean, a, given), engines())
    assert dict(xs.explain(model, exact=True)) == truth.explain()


def test_two_couplings_that_agree_by_chance_do_not_identify():
    rows = {(x,): dict.fromkeys([0, 1, 2], Fraction(1, 3)) for x in (0, 1)}
    model = build({"endogenous": {"X": "bernoulli(0.5)", "Y": Table(["X"], rows)}})
    event = "Y(X=0) == 0 and Y(X=1) == 0 or Y(X=0) == 1 and Y(X=1) != 1"
    for coupling in ("monotone", "independent"):
        assert model.prob(event, coupling=coupling, exact=True) == Fraction(1, 3)
    with pytest.raises(xs.NotIdentified):
        model.prob(event)


@pytest.mark.parametrize("chance", ["1e-9", "1e-20", "1e-200"])
def test_a_rare_event_of_two_worlds_is_not_identified(chance):
    table = binary(["X"], {(0,): chance, (1,): chance})
    model = build({"endogenous": {"X": "bernoulli(0.5)", "Y": table}})
    with pytest.raises(xs.NotIdentified):
        model.prob("Y(X=0) and Y(X=1)")
    with pytest.raises(xs.NotIdentified):
        model.prob("Y(X=0)", given="Y(X=1)")
