"""Labels follow a declared order, and never the alphabet."""

import pickle
import random
from fractions import Fraction

import exactscm as xs
import pandas as pd
import pytest

LABELS = ["low", "medium", "high"]
ROWS = {0: [0.5, 0.3, 0.2], 1: [0.2, 0.3, 0.5]}


def grades(states=LABELS, ordered=True):
    rows = {x: dict(zip(states, row, strict=True)) for x, row in ROWS.items()}
    return xs.Table(["X"], rows, ordered=ordered)


def model(states=LABELS, ordered=True, **more):
    tables = dict.fromkeys("AB", grades(states, ordered))
    return xs.SCM(endogenous={"X": "bernoulli(0.5)", **tables, **more})


def random_label(rng, depth):
    """Text that hands a label on, with {0}, {1} and {2} for the three."""
    if depth == 0:
        return rng.choice("AB")
    a, b = random_label(rng, depth - 1), rng.choice(["A", "B", "{0}", "{1}", "{2}"])
    forms = [f"min({a}, {b})", f"max([{b}, A, {a}])", f"[{a}, {b}][X]"]
    return rng.choice([*forms, f"({a} if B > {b} else {b})", f"uniform([{a}, {b}])"])


def test_ordered_labels_behave_as_their_places_do():
    rng = random.Random(0)
    for _ in range(60):
        labels = rng.sample(["b", "a", "Z", "10", "9"], 3)
        equation, op = (
            random_label(rng, rng.randint(1, 3)),
            rng.choice(["<", "<=", ">"]),
        )
        event = f"Y(X=1) {op} {rng.choice(['{1}', 'Y', 'A(X=0)', 'max(B, {1})'])}"
        found = [
            model(states, Y=equation.format(*map(repr, states))).prob(
                event.format(*map(repr, states)), coupling="monotone", exact=True
            )
            for states in (labels, [0, 1, 2])
        ]
        assert found[0] == found[1], (equation, event)


@pytest.mark.parametrize(
    "text",
    [
        "A < B",
        'A >= "medium"',
        'max(A, "low") == "low"',
        '"a" < "b"',
        "[A, 1][X] < [B, 2][X]",
    ],
)
def test_other_labels_have_no_order(text):
    with pytest.raises(xs.QueryError, match="no declared order"):
        model(ordered=False).prob(text)
    with pytest.raises(xs.ModelError, match="no declared order"):
        model(ordered=False, Y=text)


def test_a_label_outside_the_order_and_two_orders_are_refused():
    with pytest.raises(xs.QueryError, match='"mid" has no place'):
        model().prob('A > "mid"')
    with pytest.raises(xs.QueryError, match="two declared orders"):
        model(C=grades(LABELS[::-1])).prob("A > C")


def test_the_order_outlives_copies_and_files(tmp_path):
    m = model()
    m.save(tmp_path / "m.toml")
    copies = [xs.load(tmp_path / "m.toml"), pickle.loads(pickle.dumps(m))]
    assert copies == [m, m] != [model(ordered=False)] * 2
    for copy in [*copies, m.replace(B=0), m.vary("p", "A", "low", {"X": 0})]:
        assert copy.prob('A(X=1) >= "medium"', exact=True) == Fraction(4, 5)
    assert m.bounds(
        "A(X=1) > A(X=0)", assume=["A(X=1) >= A(X=0)"]
    ).lower == pytest.approx(0.3)


def test_an_ordered_category_orders_an_outcome_and_a_fit():
    cells = [
        (x, y)
        for x, row in ROWS.items()
        for y, p in zip(LABELS, row, strict=True)
        for _ in range(round(100 * p))
    ]
    df = pd.DataFrame(cells, columns=["X", "Y"])
    df["Y"] = pd.Categorical(df["Y"], LABELS, ordered=True)
    roles = {"x": "X", "x0": 0, "x1": 1, "y": "Y >= 'medium'"}
    assert xs.estimate(df, **roles)["TV"] == pytest.approx(0.3)
    assert xs.fit(df, "X -> Y").prob("Y(X=1) >= 'medium'") == pytest.approx(0.8)
    with pytest.raises(xs.DataError, match="no declared order"):
        xs.estimate(df.astype({"Y": str}), **roles)


def test_a_label_is_not_ranked_last_because_the_first_row_leaves_it_out():
    rows = {0: {"medium": 0.5, "high": 0.5}, 1: {"low": 0.5, "medium": 0.5}}
    with pytest.raises(xs.ModelError, match="name all the states in the first row"):
        xs.Table(["X"], rows, ordered=True)
    rising = xs.Table(["X"], dict(reversed(rows.items())), ordered=True)
    assert rising.states == tuple(LABELS)
