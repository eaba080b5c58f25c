"""Efficiency bounds, against closed forms and against numerical derivatives."""

from fractions import Fraction

import exactscm as xs
import numpy as np
import pytest
from exactscm.measures import KEYS

EFFECT = "E(Y(X=1)) - E(Y(X=0))"
ADJUSTED = (
    "sum(P(Z == z) * (E(Y, given=X == 1 and Z == z) - E(Y, given=X == 0 and Z == z))"
    " for z in Z)"
)


@pytest.mark.parametrize("formula", [EFFECT, ADJUSTED, "E(Y(X=1) - Y(X=0))"])
def test_hahns_bound(hahn, formula):
    assert xs.efficiency_bound(hahn, formula, exact=True) == Fraction(1033, 800)
    assert xs.efficiency_bound(hahn, formula) == pytest.approx(1033 / 800, rel=1e-14)


def tilted(masses):
    """Three binary variables with this joint distribution."""
    cell = f"categorical({dict(enumerate(map(str, masses)))})".replace("'", "")
    return xs.SCM({"U": cell}, {"Z": "U // 4", "X": "U // 2 % 2", "Y": "U % 2"})


@pytest.mark.parametrize(
    "formula",
    [
        ADJUSTED,
        "log(E(Y, given=X == 1) / E(Y, given=X == 0))",
        "(E(Y, given=Z == 1) - E(Y, given=Z == 0)) / (E(X, given=Z) - E(X))",
        "E(Y / (X + Z), given=X + Z > 0) * P(X != Y or Z == 1) ** 2",
        "max(E(X), E(Y)) + 2 * min(E(Z), E(Y)) - abs(E(X) - E(Z)) * 3",
        "logit(E(X)) + sqrt(E(Y)) + normal_cdf(E(Z)) - logistic(exp(E(X * Y)))",
        "E(X) ** E(Y) if E(X) > E(Z) and not E(Y) > 2 else -E(Z) ** 1.5",
        "P(X == 1 and Y == 0, given=X == 1) + P(X == 0, given=X == 1) + E(X) ** -2",
    ],
)
def test_against_the_slopes_toward_each_row(formula):
    weights = np.random.default_rng(len(formula)).integers(10, 99, 8).tolist()
    masses, step = [Fraction(w, sum(weights)) for w in weights], Fraction(1, 10**6)

    def value(row, by):
        moved = [(1 - by) * p + by * (k == row) for k, p in enumerate(masses)]
        return tilted(moved).evaluate(formula)

    slopes = [(value(k, step) - value(k, -step)) / (2 * step) for k in range(8)]
    expected = sum(p * slope**2 for p, slope in zip(masses, slopes, strict=True))
    assert xs.efficiency_bound(tilted(masses), formula) == pytest.approx(expected, 1e-6)


def test_offsets_empty_strata_and_rational_slopes(hahn):
    far = hahn.replace(Y=f"10**15 + {hahn.endogenous['Y']}")
    assert xs.efficiency_bound(far, f"abs({EFFECT})") == pytest.approx(
        1033 / 800, 1e-12
    )
    wider = ADJUSTED.replace("in Z", "in [0, 1, 2]")
    assert xs.efficiency_bound(hahn, wider, exact=True) == Fraction(1033, 800)
    assert xs.efficiency_bound(hahn, "log(E(Y))", exact=True) == Fraction(57, 43)
    assert xs.efficiency_bound(hahn, "b * E(Z)", exact=True) == Fraction(9, 100)
    assert xs.efficiency_bound(hahn, "b") == 0


@pytest.mark.parametrize("exact", [False, True])
def test_refusals(hahn, confounded, exact):
    for model, formula, refusal in [
        (confounded, EFFECT, xs.NotIdentified),
        (confounded, "E(U)", xs.NotIdentified),
        (hahn.at(b=0.8), EFFECT, xs.NotIdentified),
        (hahn, "P(Y(X=1) > Y(X=0))", xs.NotIdentified),
        (hahn, "max(E(X), E(Z))", xs.QueryError),
        (hahn, "abs(E(X) - 0.5)", xs.QueryError),
        (hahn, "round(E(Y), 1)", xs.QueryError),
        (hahn, "E(Y) > 0", xs.QueryError),
        (hahn, "E(Y, given=X == 2)", xs.ImpossibleEvidence),
        (hahn, None, xs.QueryError),
    ]:
        with pytest.raises(refusal):
            xs.efficiency_bound(model, formula, exact=exact)


def test_a_formula_of_too_many_variables():
    names = [f"V{k}" for k in range(21)]
    model = xs.SCM(endogenous=dict.fromkeys(names, "bernoulli(0.5)"))
    with pytest.raises(xs.TooLarge):
        xs.efficiency_bound(model, f"E({' + '.join(names)})")
    assert xs.efficiency_bound(model, "E(V1(V0=1))") == 0.25


def test_the_plug_in_attains_the_bound_of_each_measure(standard, population):
    counts = population(standard)
    counts["count"] *= 1000
    found = xs.estimate(
        counts, **standard.roles, z="Z", w="W", weights="count", method="plugin"
    )
    for key in KEYS:
        variance = found.se(key) ** 2 * counts["count"].sum()
        assert xs.efficiency_bound(standard, key) == pytest.approx(variance, rel=1e-3)


def test_a_study_takes_its_bound_from_the_columns_that_it_shows(hahn):
    def study(**how):
        return xs.crosscheck(
            hahn, lambda df: df.Y.mean(), 9, 9, estimands=EFFECT, **how
        )

    row = study().to_frame().iloc[0]
    assert row["efficiency"] * 9 * row["rmse"] ** 2 == pytest.approx(1033 / 800)
    blind = study(hide="Z")
    assert blind.to_frame()["efficiency"].isna().all()
    assert "no formula" in " ".join(str(blind).split())
