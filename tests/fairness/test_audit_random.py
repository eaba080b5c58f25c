"""Every key of an audit, stratum by stratum, against a list of all the units."""

from collections import defaultdict
from fractions import Fraction
from itertools import permutations

import exactscm as xs
import pytest
from reference import Reference, build, random_model
from reference.syntax import exact


def cast(spec):
    """X, then the last variable as the prediction and one more as the truth."""
    reference, x = Reference(**spec), spec["roles"]["x"]
    d = reference.outcome(spec["roles"]["y"])
    others = [name for name in reference.endogenous if name not in (x, d)]
    y = max(others, key=lambda name: x in reference.ancestors(name))
    return reference, x, d, y, [name for name in others if name != y]


def list_units(reference, x, d, y, features):
    """Each kind of unit: its group, features, and (D, Y) as is and in each group."""
    groups = list(reference.law(lambda unit: unit.variable(x)))
    worlds = {None: frozenset()} | {g: frozenset({(x, g)}) for g in groups}

    def read(unit):
        pairs = (
            (g, (unit.variable(d, world), unit.variable(y, world)))
            for g, world in worlds.items()
        )
        return unit.variable(x), tuple(map(unit.variable, features)), tuple(pairs)

    law = reference.law(read)
    return groups, [(g, s, dict(pairs), p) for (g, s, pairs), p in law.items()]


def laws(entries):
    """From (context, value, mass) to P(value | context)."""
    found = defaultdict(lambda: defaultdict(Fraction))
    for context, value, mass in entries:
        found[context][value] += mass
    return {
        context: {value: mass / sum(law.values()) for value, mass in law.items()}
        for context, law in found.items()
    }


def distance(p, q):
    return sum(abs(p.get(d, 0) - q.get(d, 0)) for d in {*p, *q}) / 2


def in_means(p, q):
    return abs(sum(d * (p.get(d, 0) - q.get(d, 0)) for d in {*p, *q}))


def brute_force(groups, units, positive, numeric, epsilon):
    """For each key, its gap by (group, other group, *context)."""
    found = defaultdict(dict)
    for a, b in permutations(groups, 2):

        def side(group, world, stratum, truth):
            return laws(
                (s * stratum + (at[world][1],) * truth, at[world][0], p)
                for g, s, at, p in units
                if g == group
            )

        sides = {
            "demographic_parity": (side(a, None, 0, 0), side(b, None, 0, 0)),
            "equalized_odds": (side(a, None, 0, 1), side(b, None, 0, 1)),
            "counterfactual_fairness": (side(a, None, 1, 0), side(a, b, 1, 0)),
            "counterfactual_odds": (side(a, None, 1, 1), side(a, b, 1, 1)),
        }
        for key, (left, right) in sides.items():
            for context in left.keys() & right.keys():
                pair = left[context], right[context]
                found[key][a, b, *context] = distance(*pair)
                if numeric:
                    found[key + "_mean"][a, b, *context] = in_means(*pair)
        changes = laws(
            (s, abs(new - old) > epsilon if numeric else new != old, p)
            for g, s, at, p in units
            for old, new in [(at[None][0], at[b][0])]
            if g == a
        )
        for stratum, law in changes.items():
            found["delta"][a, b, *stratum] = law.get(True, 0)
    for suffix in ("", "_mean"):
        odds = found["equalized_odds" + suffix]
        given = {cell: gap for cell, gap in odds.items() if cell[2] == positive}
        found["equal_opportunity" + suffix] = given
    return found


def listed(table):
    keys = (key if isinstance(key, tuple) else (key,) for key in table.index.tolist())
    return {
        tuple(map(exact, (key[0], other, *key[1:]))): gap
        for key, other, gap in zip(keys, table.other.tolist(), table.gap, strict=True)
    }


@pytest.mark.parametrize("seed", range(66))
def test_every_key_in_every_stratum(seed, monkeypatch):
    if seed % 4 < 2:  # the routes that a score takes over many strata
        monkeypatch.setattr("exactscm.fairness.subject.WIDE", 0)
    spec = random_model(seed, tables=0.3 * (seed % 3 == 0))
    reference, x, d, y, features = cast(spec)
    groups, units = list_units(reference, x, d, y, features)
    model = build(spec)
    numeric = not any(isinstance(value, str) for value in model.states(d))
    positive = units[0][2][None][1]
    epsilon = Fraction(numeric and seed % 5 > 1, 2)
    expected = brute_force(groups, units, positive, numeric, epsilon)
    for options in ({"exact": True}, {"method": ["enumerate", "eliminate"][seed % 2]}):
        audit = xs.audit(
            model,
            x,
            prediction=d,
            truth=y,
            epsilon=epsilon,
            groups=groups,
            positive=positive,
            coupling="monotone",
            **options,
        )
        assert audit["unaware"] is (x not in reference.parents(d))
        assert len(audit) == 12
        tolerance = 0 if "exact" in options else 1e-11
        for key in list(audit)[1:]:
            gaps = expected[key]
            if not gaps:
                with pytest.raises(xs.Error, match=key):
                    audit[key]
                continue
            assert type(audit[key]) is (Fraction if "exact" in options else float)
            assert abs(audit[key] - max(gaps.values())) <= tolerance, key
            found = listed(audit.table(key))
            assert found.keys() == gaps.keys(), key
            assert max(abs(found[cell] - gaps[cell]) for cell in gaps) <= tolerance
            worst = audit.worst(key)
            group, *context = map(exact, worst.stratum.values())
            assert (
                abs(gaps[group, exact(worst.other), *context] - worst.gap) <= tolerance
            )


@pytest.mark.parametrize("seed", range(100, 120))
def test_error_parts_follow_their_definitions(seed):
    spec = random_model(seed)
    reference, x, d, y, _ = cast(spec)
    x0, x1 = exact(spec["roles"]["x0"]), exact(spec["roles"]["x1"])
    inputs = reference.parents(d) & set(reference.endogenous) - {x, y}

    def rate(a, b, group, truth, value):
        def read(unit):
            inner = frozenset({(x, b), (y, truth)})
            held = {(name, unit.variable(name, inner)) for name in inputs}
            found = unit.variable(d, frozenset({(x, a), (y, truth), *held}))
            return (unit.variable(x), unit.variable(y)), found

        law = reference.law(read)
        return laws((*cell, p) for cell, p in law.items())[group, truth].get(value, 0)

    audit = xs.audit(build(spec), prediction=d, truth=y, exact=True)
    seen = reference.law(lambda unit: tuple(map(unit.variable, (x, y, d))))
    truths = {t for g, t, _ in seen if g == x0} & {t for g, t, _ in seen if g == x1}
    if not truths:
        with pytest.raises(xs.ImpossibleEvidence):
            audit.error_parts()
        return
    table = audit.error_parts()
    assert {exact(truth) for truth, _ in table.index} == truths
    observed = laws(((g, t), value, p) for (g, t, value), p in seen.items())
    for cell, row in table.iterrows():
        truth, value = map(exact, cell)
        rates = [observed[group, truth].get(value, 0) for group in (x0, x1)]
        switched, moved = (rate(x1, b, x0, truth, value) for b in (x0, x1))
        assert row.to_dict() == {
            "total": rates[1] - rates[0],
            "direct": switched - rates[0],
            "indirect": moved - switched,
            "spurious": rates[1] - moved,
        }
