"""Irrational states, far tails and tied maxima."""

import math

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats


@pytest.mark.parametrize("equation", ["sqrt(A)", "exp(-A)", "logistic(A / 3)"])
def test_an_irrational_state_is_found_by_its_float_on_every_route(equation):
    m = xs.SCM(endogenous={"A": "uniform(range(1, 9))", "B": equation})
    df = m.sample(20, seed=0)
    cells = df[["B"]].astype(float)
    for frame in cells, cells.map(lambda x: x if x % 0.5 == 0 else np.nextafter(x, 9)):
        for options in {}, {"method": "enumerate"}:
            assert m.mean("A", frame, **options).tolist() == pytest.approx(list(df.A))
        each = [m.mean("A", row) for _, row in frame.iterrows()]
        assert each == pytest.approx(list(df.A))
    with pytest.raises(xs.ImpossibleEvidence):
        m.mean("A", {"B": math.pi})


def counts(rate, most):
    return xs.SCM(endogenous={"Y": f"poisson(a, max={most})"}, parameters={"a": rate})


@pytest.mark.parametrize(("rate", "most"), [(2, 1), (2, 12), (1, 30), (0.001, 200)])
def test_the_derivative_of_a_poisson_tail(rate, most):
    m, rel = counts(rate, most), {"rel": 1e-9, "abs": 0}
    slope = stats.poisson.pmf(most - 1, rate)
    assert m.gradient(f"Y == {most}")["a"] == pytest.approx(slope, **rel)
    mean_slope = stats.poisson.cdf(most - 1, rate)
    assert m.gradient("Y")["a"] == pytest.approx(mean_slope, **rel)


def test_a_fit_to_counts_with_one_far_in_the_tail():
    seen = [0, 1, 2] * 100

    def depth(a):
        return -stats.poisson.logpmf(seen, a).sum() - stats.poisson.logsf(29, a)

    best = optimize.minimize_scalar(depth, (1, 1.2)).x
    found = counts(20, 30).fit(pd.DataFrame({"Y": [*seen, 30]}), starts=2)
    assert found.parameters["a"] == pytest.approx(best, rel=1e-6)


def test_an_interval_is_refused_where_tied_maxima_disagree():
    # The data have only X = 0 and X = 1, and so fix the square of b but not its sign.
    equations = {
        "X": "bernoulli(0.5)",
        "Y": "bernoulli(logistic((b*X)**2 + b*X*(X-1)))",
    }
    m = xs.SCM(endogenous=equations, parameters={"b": 0.9})
    found = m.at(b=0.1).fit(m.sample(5000, seed=0))
    low, high = found.interval("Y(X=1)")
    assert low < m.mean("Y(X=1)") < high
    with pytest.raises(xs.NotIdentified, match="two separate maxima"):
        found.interval("Y(X=2)")


def test_classes_that_swap_their_labels_keep_their_intervals():
    items = dict.fromkeys("ABC", "bernoulli(q if U else p)")
    m = xs.SCM({"U": "bernoulli(u)"}, items, {"u": 0.3, "p": 0.2, "q": 0.9})
    found = m.fit(m.sample(5000, seed=0))
    assert "another maximum" in str(found)
    for query, given in ("A", "B == 1"), ("U", "B == 1"), ("A(U=1)", None), ("q", None):
        low, high = found.interval(query, given, level=0.999)
        assert low < m.mean(query, given) < high
