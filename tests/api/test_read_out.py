"""A large model or answer is refused, or stops at Ctrl-C, as the engines do."""

import pytest

COINS = "(m := xs.SCM(endogenous={{f'V{{i}}': 'bernoulli(0.4)' for i in range({})}}))"


@pytest.mark.parametrize(("coins", "options"), [(24, ""), (19, "memory=3e7")])
def test_a_distribution_past_the_memory_is_refused(capped, coins, options):
    code = f"{COINS.format(coins)}.distribution(*m.endogenous, {options})"
    assert capped(code, seconds=10).startswith("TooLarge")


def test_a_callable_that_runs_out_of_memory_is_refused(capped):
    code = "xs.SCM(endogenous={'A': 'bernoulli(0.5)', 'Y': lambda A: len('y' * 2**33)})"
    assert capped(code).startswith("TooLarge")
