import os
import threading
import time

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.search import NeighborIndex, map_threads, thread_count, threads


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_allowed_cores", lambda process: {os.getpid(): 8}[process])
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_n_jobs_counts_as_in_scikit_learn(eight_cores, monkeypatch):
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, -20, 3)] == [8, 8, 7, 1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert thread_count(None) == 2


def test_joblib_threads_get_one_thread_each(eight_cores):
    jobs = [joblib.delayed(thread_count)(None)] * 2
    assert joblib.Parallel(2, backend="threading")(jobs) == [1, 1]
    assert joblib.Parallel(1)(jobs) == [8, 8]


def test_joblib_processes_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(2, idle_worker_timeout=1)([joblib.delayed(thread_count)(None)])
    assert counts == [max(1, joblib.cpu_count() // 2)]


def test_dask_tasks_get_one_thread_each(eight_cores):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        assert client.submit(thread_count, None).result() == 1
        assert thread_count(None) == 8


def test_a_map_runs_side_by_side_and_keeps_its_order():
    both_here = threading.Barrier(2, timeout=20)

    def meet(item):
        both_here.wait()
        return item, thread_count(4)

    assert map_threads(meet, range(6), 2) == [(item, 1) for item in range(6)]
    assert thread_count(4) == 4


@pytest.mark.parametrize("failure", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failure_stops_the_maps_nested_in_other_threads(failure):
    started, stopped, steps = threading.Event(), threading.Event(), []

    def step(item):
        started.set()
        steps.append(item)
        time.sleep(0.01)

    def work(_):
        if threading.current_thread() is threading.main_thread():
            started.wait(20)
            raise failure
        try:
            map_threads(step, range(2000), 2)
        finally:
            stopped.set()

    with pytest.raises(failure):
        map_threads(work, range(2), 2)
    assert stopped.wait(20)
    assert len(steps) < 2000


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_one_index_serves_many_threads_and_then_a_forked_child():
    X = np.random.default_rng(0).normal(size=(3000, 8))
    index = NeighborIndex(X, n_jobs=2)
    expected = index.query(X, 5)[1]
    jobs = [joblib.delayed(index.query)(X, 5)] * 4
    for _, indices in joblib.Parallel(4, backend="threading")(jobs):
        assert_array_equal(indices, expected)
    if not (child := os.fork()):
        try:
            os._exit(int((index.query(X, 5)[1] != expected).any()))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
