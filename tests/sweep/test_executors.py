"""`executor=` gives the bits of a local run, on threads, processes and Dask."""

import logging
import multiprocessing
import os
import pickle
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import exactscm as xs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reference import METHODS, build, random_model, random_query

GRID = {"g0": np.linspace(-2, 2, 37), "gx": np.linspace(-1, 3, 11), "gz": [0.1, 2]}


class Counting(Executor):
    """Passes tasks on, and keeps their futures."""

    def __init__(self, executor):
        self.executor, self.futures = executor, []

    def submit(self, *task):
        self.futures.append(self.executor.submit(*task))
        return self.futures[-1]


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(params=["threads", "processes"])
def pool(request):
    return Counting(request.getfixturevalue(request.param))


@pytest.fixture(scope="module")
def tangle():
    """Every pair of 18 coins meets in some variable, so elimination must slice."""
    coins = {f"U{k}": f"bernoulli({(k + 3) / 37})" for k in range(18)}
    pairs = [(a, b) for a in range(18) for b in range(a)]
    chain = {"S0": "X"}
    for k, (a, b) in enumerate(pairs):
        chain[f"S{k + 1}"] = f"S{k} ^ (U{a} {'&|'[k % 3 == 0]} U{b})"
    roles = {"x": "X", "x0": 0, "x1": 1, "y": "Y"}
    ends = {"X": "U0 | U5", "Y": f"S{len(pairs)} & (X | U7)"}
    return xs.SCM(coins, chain | ends, roles=roles)


def test_a_sweep_is_split_by_points(logistic, pool):
    rows = pd.DataFrame({"g0": np.linspace(0, 1, 999), "gw": np.linspace(3, 1, 999)})
    for over in (GRID, rows, {"g0": [0], "gx": [1, 2]}):
        pool.futures.clear()
        shared = xs.explain(logistic, over=over, executor=pool)
        assert shared.to_frame().equals(xs.explain(logistic, over=over).to_frame())
        assert len(pool.futures) >= 2


def test_tasks_may_meet_different_values(pool):
    equations = {
        "X": "bernoulli(p)",
        "Y": "2 if p > 0.5 else 3",
        "Z": lambda X, Y: X * Y,
    }
    m = xs.SCM(endogenous=equations, parameters={"p": 0.5})
    asked = {"given": "X == 1", "over": {"p": [0, 0.2, 0.9, 0, 1]}}
    law = m.distribution("Z", **asked, executor=pool)
    assert law.to_frame().equals(m.distribution("Z", **asked).to_frame())
    assert_array_equal(law[2], [np.nan, 0, 1, np.nan, 1])


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_one_query_is_split_by_slices(tangle, pool, method, exact):
    options = {"method": method, "exact": exact}
    for ask in [
        lambda **more: tangle.prob("Y(X=1) == 1", "X == 0", **options, **more),
        lambda **more: tangle.distribution("Y", "X", **options, **more).to_dict(),
    ][: 2 - exact]:
        pool.futures.clear()
        assert ask(executor=pool) == ask()
        assert len(pool.futures) >= 2


def test_a_report_outlives_its_executor(tangle):
    with ThreadPoolExecutor(2) as threads:
        pool = Counting(threads)
        report = xs.explain(tangle, executor=pool)
    assert len(pool.futures) >= 2
    assert dict(report) == dict(xs.explain(tangle))
    assert report.ett() == pytest.approx(report["ETT(x0,x1)"])
    with pytest.raises(xs.QueryError, match=r"executor failed.*shutdown"):
        xs.explain(tangle, executor=threads)


@pytest.mark.parametrize("seed", range(12))
def test_random_models_give_the_same_bits(seed, threads):
    spec = random_model(seed, tables=0.3, irrational=seed % 2 == 0)
    m, query = build(spec), random_query(spec, seed)
    for method in METHODS:
        options = {"method": method, "coupling": "monotone"}
        assert xs.explain(m, **options, executor=threads) == xs.explain(m, **options)
        assert m.marginals(**options, executor=threads) == m.marginals(**options)
        if m.parameters:
            options["over"] = {"p": [0, 0.2, 0.8, 1], "q": [0.2, 0.8], "t": [-1, 2]}
            found = m.mean(*query, **options, executor=threads)
            assert_array_equal(found, m.mean(*query, **options))


def test_a_network_gives_the_same_bits(shared, pool):
    m = xs.load(shared / "networks" / "water.bif.gz")
    query = 'CNON_12_45 == "4_MG_L"', 'CKNI_12_45 == "20_MG_L"'
    for memory in (None, 200_000):
        assert m.prob(*query, memory=memory, executor=pool) == m.prob(
            *query, memory=memory
        )
    assert len(pool.futures) >= 2


def test_refusals_and_progress_come_back(linear, pool):
    with pytest.raises(xs.ModelError, match=r"d = 0\.9"):
        linear.prob("Y == 1", over={"d": [0, 0.1, 0.9]}, executor=pool)
    shares = []
    linear.prob("Y == 1", over={"d": [0, 0.1]}, executor=pool, progress=shares.append)
    assert shares[-1] == 1
    for over in (None, {"d": [0]}, {"d": [0, 0.1]}):
        with pytest.raises(xs.QueryError, match="must be a concurrent"):
            linear.prob("Y == 1", over=over, executor="dask")


def test_a_repeated_query_has_tasks_of_its_own(logistic, threads):
    """Dask would take an equal task for one that an interrupted run had cancelled."""
    sent = []

    class Listening(Counting):
        def submit(self, *task):
            sent.append(pickle.dumps(task))
            return super().submit(*task)

    for _ in range(2):
        xs.explain(logistic, over=GRID, executor=Listening(threads))
    assert len(set(sent)) == len(sent) >= 4


def test_dask_with_a_worker_lost_midway(logistic, tangle, tmp_path):
    distributed = pytest.importorskip("distributed")
    flag = tmp_path / "lost"

    def deadly(task, *arguments):
        try:
            flag.touch(exist_ok=False)
        except FileExistsError:
            return task(*arguments)
        os._exit(1)

    class Losing(Counting):
        """The worker that takes the fourth task dies in it, after three are done."""

        def submit(self, *task):
            if len(self.futures) != 3:
                return super().submit(*task)
            for future in self.futures:
                future.result(timeout=60)
            return super().submit(deadly, *task)

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        pool = Counting(client.get_executor())
        assert dict(xs.explain(tangle, executor=pool)) == dict(xs.explain(tangle))
        assert len(pool.futures) >= 2
        before = set(client.nthreads())
        swept = xs.explain(logistic, over=GRID, executor=Losing(client.get_executor()))
        assert flag.exists()
        assert len(before - set(client.nthreads())) == 1
    assert swept.to_frame().equals(xs.explain(logistic, over=GRID).to_frame())
