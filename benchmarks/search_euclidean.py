"""Euclidean and cosine search of float32 rows, against FAISS and scikit-learn-intelex."""

import argparse
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np

from benchmarks.common import at_least, print_table
from benchmarks.embeddings import sentence_embeddings
from benchmarks.search_peers import (
    THREADS,
    Search,
    build_faiss,
    build_intelex,
    faiss_process,
    milliseconds,
    our_time,
    peer_time,
)
from nearkin.search import thread_count

N_QUERIES = 2_000
# Fewer would leave the peers' matrix products short of their full speed.
LEAST_QUERIES = 1_000
Shape = tuple[str, int, int]


@lru_cache(1)
def rows_and_queries(source: str, n_rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    if source == "embeddings":
        rows = sentence_embeddings(n_rows + N_QUERIES)
    else:
        rows = np.random.default_rng(width).standard_normal((n_rows + N_QUERIES, width), np.float32)
    return rows[:n_rows], rows[n_rows:]


def time_of(build: Callable[..., Search], shape: Shape, k: int, threads: int) -> float:
    X, Q = rows_and_queries(*shape)
    return peer_time(partial(build, X, k, 2, threads), Q, LEAST_QUERIES)


def compare(shapes: list[Shape], threads: int) -> Iterator[list[object]]:
    with faiss_process() as apart:
        for shape in shapes:
            for k in (10, 100):
                ours = [
                    our_time(*rows_and_queries(*shape), k, threads, metric=metric)
                    for metric in ("minkowski", "cosine")
                ]
                faiss = apart.submit(time_of, build_faiss, shape, k, threads).result()
                intelex = time_of(build_intelex, shape, k, threads)
                euclidean, cosine = (min(faiss, intelex) / each for each in ours)
                yield [
                    *(shape[0], f"{shape[1]:,}", f"{shape[2]:,}", k),
                    *milliseconds(*ours, faiss, intelex),
                    *(f"{euclidean:.1f}×", f"{cosine:.1f}×"),
                    at_least(min(euclidean, cosine), 1.5)[-1],
                ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[50_000, 200_000])
    parser.add_argument("--columns", nargs="*", type=int, default=[16, 64, 384, 1536])
    parser.add_argument("--embeddings", nargs="*", type=int, default=[50_000], help="their rows")
    options, threads = parser.parse_args(), thread_count(None)
    shapes = [("gaussian", n_rows, width) for n_rows in options.rows for width in options.columns]
    shapes += [("embeddings", n_rows, 384) for n_rows in options.embeddings]
    print_table(
        f"{N_QUERIES:,} queries, {THREADS}; build plus query, ms",
        [
            *("Data", "Rows", "Columns", "k", "nearkin, Euclidean", "nearkin, cosine"),
            *("FAISS", "intelex", "Lead, Euclidean", "Lead, cosine", "Both ≥ 1.5×"),
        ],
        compare(shapes, threads),
    )


if __name__ == "__main__":
    main()
