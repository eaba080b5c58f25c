"""Jobs of random sizes keep within `memory=`, never abort, and stop at Ctrl-C."""

import random
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they read /proc")

_SETUP = """
import itertools, os, re, signal, numpy as np, pandas
from fractions import Fraction

def model(p=0.3, **equations):
    return xs.SCM(endogenous=equations, parameters={"p": p})

def coins(n, p=0.3):
    return model(p, **{f"V{i}": "bernoulli(p)" for i in range(n)})

def joint(n, p=0.3, **options):
    return coins(n, p).distribution(*(f"V{i}" for i in range(n)), **options)

def lattice(n):
    return model(**{
        f"V{i}_{j}": "bernoulli(p" + f" + 0.31*V{i-1}_{j}" * (i > 0)
        + f" + 0.27*V{i}_{j-1}" * (j > 0) + ")"
        for i, j in itertools.product(range(n), repeat=2)
    })

def resident(name):
    status = open("/proc/self/status").read()
    size = lambda name: 1024 * int(re.search(name + r":\\s*(\\d+)", status)[1])
    return size(name) - size("RssFile")

def report(call):
    "Prints how a call ends, and its peak, from a process of its own."
    if os.fork() == 0:
        before, outcome = resident("VmRSS"), "answered"
        try:
            call()
        except (xs.TooLarge, KeyboardInterrupt) as error:
            outcome = type(error).__name__
        print(outcome, resident("VmHWM") - before, flush=True)
        os._exit(0)
    assert os.wait()[1] == 0

def interrupted(seconds, call):
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    call()
"""


def outcomes(capped, calls, seconds=6):
    program = "\n".join([_SETUP, *(f"report(lambda: {call})" for call in calls)])
    printed = capped(f"exec({program!r}, {{'xs': xs}}) or ''", seconds)
    return [(line.split()[0], int(line.split()[1])) for line in printed.splitlines()]


def growing(rng):
    """Calls, each with sizes from one that fits 10⁸ bytes to one that does not."""
    rows = [int(rng.uniform(0.9, 1.1) * 2**k * 1e6) for k in range(4)]
    points = "{{'p': np.broadcast_to(0.5, {})}}"
    return {
        "joint({}, **o)": [18, 19, 20],
        "joint({}, over={{'p': [0.1, 0.2]}}, **o)": [12, 16, 22],
        "joint(13, Fraction(1, 10**{}), exact=True, **o)": [rng.randint(5, 20), 1500],
        "coins(3).sample({}, 0, **o)": rows[:3],
        "coins(3).sample({}, 0, randomize='V0', **o)": [rows[0] // 2, *rows[:2]],
        f"coins(2).mean('V0', over={points}, **o)": rows[2:],
    }


def test_the_peak_is_within_memory_whether_a_call_is_answered_or_refused(capped):
    rng, calls, ends = random.Random(0), [], []
    memory = rng.randint(95, 105) * 10**6
    for call, sizes in growing(rng).items():
        sized = call.replace("**o", f"memory={memory}, threads=2")
        calls += map(sized.format, sizes)
        ends += ["answered", *[None] * (len(sizes) - 2), "TooLarge"]
    found = outcomes(capped, calls)
    for call, end, (outcome, peak) in zip(calls, ends, found, strict=True):
        assert peak <= 1.2 * memory, call
        assert end in (None, outcome), call


def test_what_the_process_cannot_hold_is_refused(capped):
    n = random.Random(0).randint(20, 24)
    calls = [
        f"joint({n}, over={{'p': [0.1, 0.2]}})",
        f"coins(1).sample(10**{n // 2}, memory=1e20)",
        f"coins(1).mean('[' + '1,' * {n} * 10**6 + '1][V0]')",
    ]
    assert [outcome for outcome, _ in outcomes(capped, calls)] == ["TooLarge"] * 3


def test_ctrl_c_reaches_work_that_would_pass_the_cap_on_time(capped):
    rng = random.Random(0)
    draws = "model(Z='uniform(range(300))', Y='binomial(300, Z/300)')"
    slow = [f"{draws}.prob('Y(Z=299-Z) == Y')", "lattice(26).gradient('V25_25')"]
    calls = [f"interrupted({rng.uniform(0.5, 1)}, lambda: {call})" for call in slow]
    found = outcomes(capped, calls, seconds=2)
    assert [outcome for outcome, _ in found] == ["KeyboardInterrupt"] * 2
