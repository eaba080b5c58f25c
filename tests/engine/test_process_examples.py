"""The examples of policies, against simulations and recursions of their processes."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest
from reference.gumbel import gumbel_joint
from scipy.stats import binom


@pytest.fixture
def run(monkeypatch, capsys):
    """Call a script, and give its module and the number at the end of each line."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")

    def call(name):
        script = importlib.import_module(name)
        assert script.main().axes
        numbers = re.findall(r"\d+\.\d+$", capsys.readouterr().out, re.M)
        return script, [float(number) for number in numbers]

    return call


def test_decision_process(run):
    script, alive = run("decision_process")
    states, seen = list(script.COLOURS), script.STATES_SEEN
    policy = [script.MOVES[s, "wait" if s == "well" else "treat"] for s in states]

    def gumbel(p, q, i):
        return [float(gumbel_joint(p, q, i, j)) / p[i] for j in range(4)]

    def monotone(p, q, i):
        low = sum(p[:i])
        return np.diff(np.clip(np.cumsum([0, *q]), low, low + p[i])) / p[i]

    def independent(p, q, i):
        return np.eye(4)[i] if p is q else q

    expected = []
    for given in (lambda p, q, i: q, gumbel, monotone, independent):
        law = np.eye(4)[states.index(seen[0])]
        for day, action in enumerate(script.ACTIONS_SEEN):
            p, i = script.MOVES[seen[day], action], states.index(seen[day + 1])
            law = law @ [given(p, q, i) for q in policy]
        expected.append(1 - law[-1])
    assert alive == pytest.approx(expected, abs=1e-6)


def test_epidemic(run):
    script, means = run("epidemic")
    rng, runs = np.random.default_rng(0), 4000

    def simulated(has_rule, noises):
        left, cases = np.full(runs, script.PEOPLE - 1), np.ones(runs)
        for low, high in noises:
            p = np.where(has_rule & (cases >= 3), script.CHANCE / 2, script.CHANCE)
            cases = binom.ppf(rng.uniform(low, high, runs), left, 1 - (1 - p) ** cases)
            left = left - cases
        return script.PEOPLE - left

    # What was seen confines each generation's noise to an interval.
    left, cases, confined = script.PEOPLE - 1, 1, []
    for new in script.CASES_SEEN:
        confined.append(
            binom.cdf([new - 1, new], left, 1 - (1 - script.CHANCE) ** cases)
        )
        left, cases = left - new, new
    free = [(0, 1)] * len(confined)
    sizes = simulated(False, free), simulated(True, free), simulated(True, confined)
    for mean, size in zip(means, sizes, strict=True):
        assert abs(mean - size.mean()) < 4 * size.std() / runs**0.5
