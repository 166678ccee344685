"""How the search and its peers are timed: build plus query, on the same threads."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks import common
from nearkin.search import NeighborIndex, thread_count

Search = Callable[[np.ndarray], object]
# With one thread (OMP_NUM_THREADS=1), CPU time says the same, and a busy machine disturbs it less.
_ALONE = thread_count(None) == 1
THREADS = "one thread, CPU time" if _ALONE else f"{thread_count(None)} threads, wall time"
best_time = partial(common.best_time, clock=time.process_time if _ALONE else time.perf_counter)


def our_time(X: np.ndarray, Q: np.ndarray, k: int, threads: int, **metric: object) -> float:
    NeighborIndex(X[:20_000], **metric).query(Q[:2], k)  # Compiling is timed elsewhere.
    return best_time(lambda: NeighborIndex(X, n_jobs=threads, **metric).query(Q, k), 5, budget=4)


def build_sklearn(X: np.ndarray, k: int, p: int, threads: int) -> Search:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, p=p, n_jobs=threads).fit(X).kneighbors


def build_intelex(X: np.ndarray, k: int, p: int, threads: int) -> Search:
    from sklearnex.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, p=p, algorithm="brute", n_jobs=threads).fit(X).kneighbors


def build_faiss(X: np.ndarray, k: int, p: int, threads: int) -> Search:
    import faiss

    faiss.omp_set_num_threads(threads)
    metric = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2}.get(p, faiss.METRIC_Lp)
    index = faiss.IndexFlat(X.shape[1], metric)
    index.metric_arg = p
    index.add(X)
    return partial(index.search, k=k)


def build_scipy(X: np.ndarray, k: int, p: int, threads: int) -> Search:
    from scipy.spatial import cKDTree

    return partial(cKDTree(X).query, k=k, p=p, workers=threads)


def peer_time(build: Callable[[], Search], Q: np.ndarray, count: int = 8) -> float:
    """A slow peer gets only enough queries for 0.4 s, but at least `count`. Its time is scaled."""
    building, search = best_time(build, 3, budget=4), build()
    while (querying := best_time(partial(search, Q[:count]), 1)) < 0.4 and count < len(Q):
        count = min(4 * count, len(Q))
    if querying < 1:
        querying = min(querying, best_time(partial(search, Q[:count]), 6, budget=0.4))
    return building + querying * len(Q) / count


def faiss_process() -> ProcessPoolExecutor:
    """FAISS runs apart, as its OpenMP runtime would leave scikit-learn with one thread.

    Its wheels hold an old OpenBLAS, which takes a new processor for a very old one and runs at a
    quarter of its speed. So it is told what NumPy's OpenBLAS found.
    """
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            os.environ["OPENBLAS_CORETYPE"] = library["architecture"]
    return ProcessPoolExecutor(1, mp_context=get_context("spawn"))


def milliseconds(*seconds: float) -> list[str]:
    return [f"{1000 * each:,.{int(each < 0.1)}f}" for each in seconds]
