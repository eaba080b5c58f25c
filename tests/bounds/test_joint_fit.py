"""Assumptions that reach across components."""

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from bounds.test_cases import EFFECT, counts
from scipy.optimize import minimize

NO_HARM = "Y(X=1) >= Y(X=0)"
CHAIN = "X -> W -> Y"


def chain(w_rates, y_rates, size):
    """Counts in which W is 1 at a rate for each X, and Y at a rate for each W."""
    w, y = (np.c_[1 - np.array(rates), rates] for rates in (w_rates, y_rates))
    return counts("XWY", (size * w[:, :, None] * y).round().astype(int))


def test_a_slight_breach_gets_the_likeliest_fit():
    df = chain([0.5, 0.45], [0.2, 0.8], 200)
    b = xs.bounds(df, CHAIN, EFFECT, weights="n", assume=[NO_HARM])

    def loss(p):
        w, y = p[:2][df.X], p[2:][df.W]
        return -df.n @ np.log(np.where(df.W, w, 1 - w) * np.where(df.Y, y, 1 - y))

    rising = {"type": "ineq", "fun": lambda p: (p[1] - p[0]) * (p[3] - p[2])}
    box = [(0.01, 0.99)] * 4
    best = minimize(
        loss, [0.4, 0.5, 0.2, 0.8], bounds=box, constraints=rising, tol=1e-9
    )
    assert list(b) == pytest.approx([0, 0], abs=1e-9)
    assert "moved probabilities" in b.notes[0]
    for model in b.witnesses:
        rates = [model.mean(t) for t in ("W(X=0)", "W(X=1)", "Y(W=0)", "Y(W=1)")]
        assert rates == pytest.approx(best.x, abs=1e-4)
        assert model.prob(NO_HARM) == pytest.approx(1)
    low, high = b.bootstrap(20).lower
    assert -0.05 < low <= 0 <= high


def test_a_plain_breach_is_refused():
    df = chain([0.8, 0.2], [0.2, 0.8], 200)
    with pytest.raises(xs.DataError, match=r"W; Y together meet the assumptions.*p = "):
        xs.bounds(df, CHAIN, EFFECT, weights="n", assume=[NO_HARM])


@pytest.mark.parametrize("seed", range(12))
def test_sampling_error_alone_is_not_refused(seed):
    rng = np.random.default_rng(seed)
    x, w = rng.integers(2, size=3000), rng.integers(3, size=3000)
    rates = rng.uniform(0.1, 0.9, 3)
    df = pd.DataFrame({"X": x, "W": w, "Y": rng.random(3000) < rates[w]})
    b = xs.bounds(df, CHAIN, EFFECT, assume=[NO_HARM])
    assert -1e-9 <= b.lower <= b.upper < 0.05


def test_a_table_that_an_assumption_crosses_without_naming_is_tested():
    rows = [(0, 0, 10), (0, 1, 90), (1, 0, 90), (1, 1, 10)]
    df = pd.DataFrame(rows, columns=["X", "W", "n"]).eval("Y = W").eval("V = W")
    with pytest.raises(xs.DataError, match="probabilities of W"):
        xs.bounds(
            df,
            f"{CHAIN}; W -> V",
            "W",
            weights="n",
            weighting="counts",
            assume="Y(X=1) >= V(X=0)",
        )
