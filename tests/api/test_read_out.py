"""Reading out an answer, and tabulating a callable, keep to the memory."""

import exactscm as xs
import pytest

COIN = "bernoulli(0.5)"


def test_a_distribution_past_the_memory_is_refused():
    m = xs.SCM(endogenous={f"V{i}": COIN for i in range(19)})
    with pytest.raises(xs.TooLarge, match="the distribution would take"):
        m.distribution(*m.endogenous, memory=3e7)


def test_a_callable_that_runs_out_of_memory_is_refused():
    with pytest.raises(xs.TooLarge, match="memory"):
        xs.SCM(endogenous={"A": COIN, "Y": lambda A: len("y" * 2**60)})
