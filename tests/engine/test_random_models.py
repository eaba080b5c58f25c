"""Every engine, back end and number type, against the reference interpreter."""

import random
from functools import cache, partial

import exactscm as xs
import pytest
from reference import (
    Fault,
    Reference,
    assert_agree,
    build,
    cells,
    engines,
    random_coupling,
    random_model,
    random_query,
    states,
)
from reference.syntax import exact

SEEDS = range(45)


@cache
def case(seed):
    """A third of the models have tables, and a fifth have irrational probabilities."""
    tables, irrational = seed % 3 == 0, seed % 5 == 0
    spec = random_model(seed, tables=0.5 * tables, irrational=irrational)
    coupling = {"coupling": random_coupling(seed // 3)} if tables else {}
    ways = [options | coupling for options in engines(exactly=not irrational)]
    return spec, Reference(**spec, **coupling), build(spec), ways


def largest(truth, text):
    return max(1, *(abs(value) for (value,) in truth.distribution(text)))


@pytest.mark.parametrize("seed", SEEDS)
def test_means(seed):
    spec, truth, model, ways = case(seed)
    for k in range(2):
        text, given = query = random_query(spec, 10 * seed + k)
        print(spec, query)
        ours = partial(model.mean, text, given=given)
        assert_agree(ours, partial(truth.mean, *query), ways, largest(truth, text))


@pytest.mark.parametrize("seed", SEEDS)
def test_probabilities(seed):
    spec, truth, model, ways = case(seed)
    text, given = query = random_query(spec, 10 * seed + 2, "condition")
    print(spec, query)
    ours = partial(model.prob, text, given=given)
    assert_agree(ours, partial(truth.mean, *query), ways)


@pytest.mark.parametrize("seed", SEEDS)
def test_distributions(seed):
    spec, truth, model, ways = case(seed)
    first, given = random_query(spec, 10 * seed + 3, "term")
    texts = [first, random_query(spec, 10 * seed + 4).text][: 1 + seed % 4]
    print(spec, texts, given)
    assert_agree(
        lambda **options: cells(model.distribution(*texts, given=given, **options)),
        partial(truth.distribution, *texts, given=given),
        ways,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_marginals(seed):
    spec, truth, model, ways = case(seed)
    given = random_query(spec, 10 * seed + 5).given
    print(spec, given)

    def ours(**options):
        found = model.marginals(given=given, **options)
        return {
            name: {exact(value): mass for value, mass in law.items() if mass}
            for name, law in found.items()
        }

    assert_agree(ours, partial(truth.marginals, given), ways)


@pytest.mark.parametrize("seed", SEEDS)
def test_reports(seed):
    spec, truth, model, ways = case(seed)
    x, y = spec["roles"]["x"], truth.outcome(spec["roles"]["y"])
    between = [v for v in sorted(truth.ancestors(y)) if x in truth.ancestors(v)]
    chosen = random.Random(seed).sample(between, len(between) // 2)
    scale = max(1, *(abs(v) for v in states(spec)[y] if not isinstance(v, str)), 1)
    for w in (None, chosen):
        print(spec, w)
        assert_agree(
            lambda w=w, **options: dict(xs.explain(model, w=w, **options)),
            partial(truth.explain, w),
            ways,
            scale,
        )
    report = xs.explain(model, **ways[-1])
    assert report.qii() == pytest.approx(truth.qii(), abs=1e-12 * scale)
    assert report.verify().ok


RISKS = ["1 / (1 - {})", "{{0: 5}}[{}]", "[7][{}]", "3 % (1 - {})"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fault_is_refused_just_where_a_unit_reaches_it(seed):
    spec, truth, model, ways = case(seed)
    a, b, guard = (
        random_query(spec, 10 * seed + k, "condition").text for k in (6, 7, 8)
    )
    risk = RISKS[seed % len(RISKS)].format(f"({a} & {b})")
    for query in ((f"{risk} if {guard} else 0", None), (risk, guard)):
        print(spec, query)
        ours = partial(model.mean, *query)
        try:
            assert_agree(ours, partial(truth.mean, *query), ways, scale=10)
        except Fault:
            for options in ways:
                with pytest.raises(xs.QueryError):
                    ours(**options)
