"""A graph of 15 neighbours, against the approximate ones of PyNNDescent and FAISS's HNSW."""

import argparse
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.common import print_table
from benchmarks.embeddings import sentence_embeddings
from benchmarks.search_peers import THREADS, best_time, faiss_process
from nearkin import NeighborGraph
from nearkin.search import thread_count

K = 15


def clustered(n_rows: int, width: int = 50) -> np.ndarray:
    """Thirty overlapping clusters. The j-th axis has the variance 1 / j, and is no column."""
    rng = np.random.default_rng(0)
    centres = 2 * rng.standard_normal((30, width), np.float32)
    rows = rng.standard_normal((n_rows, width), np.float32) + centres[rng.integers(30, size=n_rows)]
    axes = (
        np.linalg.qr(rng.normal(size=(width, width)))[0] / np.arange(1, width + 1)[:, None] ** 0.5
    )
    return rows @ axes.astype(np.float32)


def ours(X: np.ndarray, threads: int) -> np.ndarray:
    return NeighborGraph(K - 1, n_jobs=threads).fit_transform(X).indices.reshape(-1, K)


def descent(X: np.ndarray, threads: int) -> np.ndarray:
    from pynndescent import NNDescent

    return NNDescent(X, n_neighbors=K, n_jobs=threads).neighbor_graph[0]


def hnsw(X: np.ndarray, threads: int) -> np.ndarray:
    import faiss

    faiss.omp_set_num_threads(threads)
    index = faiss.IndexHNSWFlat(X.shape[1], 16)
    index.add(X)
    return index.search(X, K)[1]


def timed(
    build: Callable[..., np.ndarray], X: np.ndarray, threads: int
) -> tuple[float, np.ndarray]:
    """Each row counts among its own K neighbours."""
    graphs = []
    return best_time(lambda: graphs.append(build(X, threads)), 3, budget=2), graphs[0]


def recall(found: np.ndarray, exact: np.ndarray) -> str:
    return f"{(found[::10, :, None] == exact[::10, None]).any(axis=1).mean():.1%}"


def memory(X: np.ndarray, threads: int) -> float:
    """The most that is allocated at once, over the size of the rows and the graph."""
    tracemalloc.start()
    graph = NeighborGraph(K - 1, n_jobs=threads).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (X.nbytes + graph.data.nbytes + graph.indices.nbytes)


def compare(tables: list[tuple[str, Callable[[], np.ndarray]]], threads: int) -> Iterator[list]:
    for build in (ours, descent):  # PyNNDescent compiles more for a larger table.
        build(clustered(50_000), threads)
    with faiss_process() as apart:
        for name, make in tables:
            X = make()
            ours(X[:2_000], threads)
            (mine, exact), (theirs, near) = timed(ours, X, threads), timed(descent, X, threads)
            slower, rough = apart.submit(timed, hnsw, X, threads).result()
            yield [
                *(name, f"{len(X):,}", X.shape[1], f"{mine:.2f}"),
                f"{theirs:.2f} ({recall(near, exact)})",
                f"{slower:.2f} ({recall(rough, exact)})",
                f"{theirs / mine:.2f}×",
                f"{memory(X, threads):.1f}×",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", type=int, default=[50_000, 200_000, 1_000_000])
    parser.add_argument("--embeddings", nargs="*", type=int, default=[150_000], help="their rows")
    options = parser.parse_args()
    tables = [("clustered", partial(clustered, n_rows)) for n_rows in options.rows]
    tables += [("embeddings", partial(sentence_embeddings, count)) for count in options.embeddings]
    print_table(
        f"A graph of {K} neighbours, {THREADS}; seconds (recall)",
        [
            *("Data", "Rows", "Columns", "nearkin", "PyNNDescent", "HNSW"),
            *("Lead over PyNNDescent", "Memory over rows and graph"),
        ],
        compare(tables, thread_count(None)),
    )


if __name__ == "__main__":
    main()
