"""On random models, a sweep equals the reference at each point, and a gradient equals
its finite differences, which are taken in exact arithmetic."""

import random
from fractions import Fraction
from functools import cache
from itertools import count, product

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from exactscm.measures import KEYS
from reference import (
    METHODS,
    PARAMETERS,
    Impossible,
    Reference,
    build,
    engines,
    random_model,
    random_query,
)
from reference.syntax import exact, names

SEEDS = range(20)

# Probabilities of 0 and 1, cuts that tie with each other, and cuts that cross.
GRID = {"q": [0, 0.35, 0.65, 1], "t": PARAMETERS["t"], "p": [0, 0.2, 0.35, 0.5, 1]}
POINTS = [dict(zip(GRID, point, strict=True)) for point in product(*GRID.values())]


@cache
def case(seed):
    """A model whose equations read a parameter, and the options that it needs."""
    tables, irrational = seed % 4 == 0, seed % 5 == 0
    for attempt in count(1000 * seed):
        spec = random_model(
            attempt, size=5, draws=4, tables=0.3 * tables, irrational=irrational
        )
        equations = [*spec["exogenous"].values(), *spec["endogenous"].values()]
        if any(names(e) & {"p", "q"} for e in equations if isinstance(e, str)):
            break
    coupling = ("monotone", "independent")[seed // 4 % 2]
    return spec, build(spec), {"coupling": coupling} if tables else {}


def truth_at(seed, point):
    spec, _, options = case(seed)
    return Reference(**spec | {"parameters": spec["parameters"] | point}, **options)


def or_nan(ask, *arguments):
    try:
        return ask(*arguments)
    except (Impossible, xs.ImpossibleEvidence):
        return np.nan


def assert_close(found, expected, context):
    expected = np.array(expected, dtype=float)
    scale = np.fmax.reduce(abs(expected), None, initial=1)
    np.testing.assert_allclose(found, expected, 0, 1e-12 * scale, err_msg=str(context))


def chosen(seed, number):
    return sorted(random.Random(seed).sample(range(len(POINTS)), number))


@pytest.mark.parametrize("seed", SEEDS)
def test_means(seed):
    spec, model, options = case(seed)
    query = random_query(spec, seed, ("number", "condition")[seed % 2])
    print(spec, query)
    plain = [or_nan(lambda p=p: model.at(**p).mean(*query, **options)) for p in POINTS]
    places = chosen(seed, 8)
    truth = [or_nan(truth_at(seed, POINTS[k]).mean, *query) for k in places]
    for way in engines(exactly=False):
        found = model.mean(*query, over=GRID, **way, **options)
        assert_close(found.ravel(), plain, way)
        assert_close(found.ravel()[places], truth, way)
        rows = pd.DataFrame(POINTS).iloc[places[::-1]]
        scattered = model.mean(*query, over=rows, **way, **options)
        np.testing.assert_array_equal(scattered[::-1], found.ravel()[places], str(way))


@pytest.mark.parametrize("seed", SEEDS)
def test_distributions(seed):
    spec, model, options = case(seed)
    first, given = random_query(spec, seed + 1, "term")
    texts = [first, random_query(spec, seed + 2, "condition").text]
    print(spec, texts, given)
    laws = {
        k: or_nan(
            lambda k=k: truth_at(seed, POINTS[k]).distribution(*texts, given=given)
        )
        for k in chosen(seed, 8)
    }
    for method in METHODS:
        swept = model.distribution(
            *texts, given=given, over=GRID, method=method, **options
        )
        arrays = {tuple(map(exact, key)): each.ravel() for key, each in swept.items()}
        for k, law in laws.items():
            found = [each[k] for each in arrays.values()]
            if isinstance(law, dict):
                assert law.keys() <= arrays.keys()
                assert_close(found, [law.get(key, 0) for key in arrays], method)
            else:
                assert np.isnan(found).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_reports(seed):
    spec, model, options = case(seed)
    print(spec)
    reports = [
        xs.explain(model, over=GRID, **way, **options) for way in engines(exactly=False)
    ]
    for k in chosen(seed, 4):
        truth = or_nan(truth_at(seed, POINTS[k]).explain)
        for report in reports:
            found = {key: report[key].ravel()[k] for key in KEYS}
            if isinstance(truth, dict):
                assert_close([*found.values()], [truth[key] for key in KEYS], POINTS[k])
            else:
                assert np.isnan(found["TV"])
                assert report.impossible
    checks = reports[seed % len(reports)].verify()
    assert checks.ok, checks
    assert not checks.skipped


def differences(seed, point, name, ask):
    """The slopes on either side of a point, where the model is defined there."""
    step = Fraction(1, 10**7 if seed % 5 == 0 else 10**20)
    here = exact(point[name])
    middle = ask(truth_at(seed, point))
    return [
        float((ask(truth_at(seed, point | {name: here + h})) - middle) / h)
        for h in (-step, step)
        if 0 <= here + h <= 1
    ]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("where", [(0.317, 0.742), (0, 0.59), (0.83, 1)])
def test_gradients(seed, where):
    spec, model, options = case(seed)
    point = dict(zip("pq", where, strict=True))
    query, key = random_query(spec, seed + 3), KEYS[seed % len(KEYS)]
    print(spec, query, key, point)
    model = model.at(**point)
    pairs = [
        (lambda r: r.mean(*query), lambda **way: model.gradient(*query, **way)),
        (lambda r: r.explain()[key], lambda **w: xs.explain(model, **w).gradient(key)),
    ]
    for ask, gradient in pairs:
        try:
            sides = {name: differences(seed, point, name, ask) for name in point}
        except Impossible:
            with pytest.raises((xs.ImpossibleEvidence, xs.QueryError)):
                gradient(**options)
            continue
        tolerance = 1e-5 if seed % 5 == 0 else 1e-10
        for method in METHODS:
            try:
                found = gradient(method=method, **options)
            except xs.QueryError as refusal:
                # Only at an edge can a parameter empty one of the groups of a resample.
                if refusal.kind != "EmptyGroupInGradient" or not {0, 1} & set(where):
                    raise
                continue
            assert list(found) == list(model.parameters)
            for name, slopes in sides.items():
                for slope in slopes:
                    close = pytest.approx(slope, rel=tolerance, abs=tolerance)
                    assert found[name] == close, (method, name)
