"""The one bridge from the reference to the product."""

from fractions import Fraction

import exactscm as xs
import pytest

from reference.interpreter import Impossible, Table, ThirdRow
from reference.syntax import exact

METHODS = ("enumerate", "eliminate")


def build(spec):
    """The product's model for a reference spec."""
    endogenous = {
        name: xs.Table(*equation) if isinstance(equation, Table) else equation
        for name, equation in spec["endogenous"].items()
    }
    return xs.SCM(**spec | {"endogenous": endogenous})


def engines(exactly=True):
    """The options for every way to an answer: each engine, back end and number type."""
    found = [{}]
    found += [{"method": m, "backend": b} for m in METHODS for b in xs._core.backends()]
    if exactly:
        found += [{"method": m, "exact": True} for m in ("auto", *METHODS)]
    return found


def cells(series):
    """A result of `distribution` as the reference gives it."""
    assert series.index.is_unique
    keys = (k if isinstance(k, tuple) else (k,) for k in series.index.tolist())
    pairs = zip(keys, series.tolist(), strict=True)
    return {tuple(map(exact, key)): mass for key, mass in pairs if mass}


def assert_same(found, expected, options, scale=1):
    """Numbers, or nested dicts of them: identical if exact, or else within 1e-12."""
    if isinstance(expected, dict):
        assert set(found) == set(expected), options
        for key, value in expected.items():
            assert_same(found[key], value, options | {"at": key}, scale)
    elif options.get("exact"):
        assert isinstance(found, Fraction), options
        assert found == expected, f"{found} is not {expected}, with {options}"
    else:
        assert isinstance(found, float), options
        gap = abs(found - expected)
        assert gap <= 1e-12 * scale, f"{found} is not {float(expected)}, with {options}"


def assert_agree(ours, truth, ways, scale=1):
    """`ours(**options)` gives `truth()` in every way, or both refuse alike."""
    if any(options.get("coupling") == "gumbel" for options in ways):
        # Each of the two passes over some readings that cannot change the answer, so
        # either may meet a third row where the other does not.
        try:
            truth(), ours(**ways[0])
        except Impossible:
            pass
        except ThirdRow:
            return
        except xs.QueryError as refusal:
            if refusal.kind != "ThreeGumbelRows":
                raise
            return
    try:
        expected = truth()
    except Impossible:
        for options in ways:
            with pytest.raises(xs.ImpossibleEvidence):
                ours(**options)
    else:
        for options in ways:
            assert_same(ours(**options), expected, options, scale)
