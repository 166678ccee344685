"""The search against scikit-learn, FAISS, scikit-learn-intelex and SciPy, on the same threads."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_sample_images
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import nearkin
from benchmarks.common import (
    argument_parser,
    at_least,
    at_most,
    load_table,
    print_table,
)
from benchmarks.search_peers import (
    THREADS,
    best_time,
    build_faiss,
    build_intelex,
    build_scipy,
    build_sklearn,
    faiss_process,
    milliseconds,
    our_time,
    peer_time,
)
from nearkin.search import thread_count

N_ROWS, N_QUERIES, K = 50_000, 2_000, 10
# Order: the least ratios to scikit-learn, and to the faster of FAISS and scikit-learn-intelex.
TARGETS = {1: (12, 2), 2: (2, 1), 3: (100, 30)}
# Patch shapes by number of columns.
PATCHES = {2: (1, 2), 3: (1, 3), 4: (2, 2), 16: (4, 4), 64: (8, 8), 256: (16, 16)}
VERDICT = ["Target", "Met"]


def gaussian(width: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(width)
    return rng.normal(size=(N_ROWS, width)), rng.normal(size=(N_QUERIES, width))


def photographs(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Grey patches of scikit-learn's two photographs. No query shares a pixel with any row."""
    grey = np.stack(load_sample_images().images) @ [0.299, 0.587, 0.114]
    patches = sliding_window_view(grey, PATCHES[width], axis=(1, 2))
    rng = np.random.default_rng(width)
    phase, side = np.arange(patches.shape[2]) % 128, PATCHES[width][1]

    def draw(allowed: np.ndarray, count: int) -> np.ndarray:
        lefts = np.flatnonzero(allowed)
        shape = (*patches.shape[:2], len(lefts))
        image, top, left = np.unravel_index(rng.choice(np.prod(shape), count, replace=False), shape)
        return patches[image, top, lefts[left]].reshape(count, width)

    return draw(phase <= 96 - side, N_ROWS), draw((phase >= 96) & (phase <= 128 - side), N_QUERIES)


def many_columns(orders: list[int], threads: int) -> Iterator[list[object]]:
    apart = faiss_process()
    for p in orders:
        over_sklearn, over_fastest = TARGETS[p]
        for source in (gaussian, photographs):
            for width in (16, 64, 256):
                X, Q = source(width)
                # These two get float32, their best case, and the conversion is not counted.
                X32, Q32 = X.astype(np.float32), Q.astype(np.float32)
                ours = our_time(X, Q, K, threads, p=p)
                # At p = 2 the peers multiply matrices, which is quick only for many queries.
                least = len(Q) if p == 2 else 8
                sklearn = peer_time(partial(build_sklearn, X, K, p, threads), Q, least)
                build_flat = partial(build_faiss, X32, K, p, threads)
                flat = apart.submit(peer_time, build_flat, Q32, least).result()
                intelex = peer_time(partial(build_intelex, X32, K, p, threads), Q32, least)
                yield [
                    *(p, source.__name__, width),
                    *milliseconds(ours, sklearn, flat, intelex),
                    *at_least(sklearn / ours, over_sklearn, "{:.1f}×"),
                    *at_least(min(flat, intelex) / ours, over_fastest, "{:.1f}×"),
                ]
    apart.shutdown()


def few_columns(threads: int) -> Iterator[list[object]]:
    for source in (gaussian, photographs):
        for width in (2, 3, 4):
            X, Q = source(width)
            ours = our_time(X, Q, K, threads)
            sklearn = peer_time(partial(build_sklearn, X, K, 2, threads), Q)
            scipy = peer_time(partial(build_scipy, X, K, 2, threads), Q)
            yield [
                *(source.__name__, width),
                *milliseconds(ours, sklearn, scipy),
                *at_least(sklearn / ours, 1.5, "{:.1f}×"),
                *at_least(scipy / ours, 0.9, "{:.1f}×"),
            ]


def other_orders(threads: int) -> Iterator[list[object]]:
    for source in (gaussian, photographs):
        for width in (4, 16, 64, 256):
            X, Q = source(width)
            times = [our_time(X, Q, K, threads, p=p) for p in (2, 1.5, 4)]
            slowest = at_most(max(times[1:]) / times[0], 5, "{:.1f}×")
            yield [source.__name__, width, *milliseconds(*times), *slowest]


def binary_columns(threads: int) -> Iterator[list[object]]:
    for width in (16, 64, 256):
        X, Q = gaussian(width)
        usual = our_time(X, Q, K, threads, metric="chebyshev")
        binary = our_time(1.0 * (X > 0), 1.0 * (Q > 0), K, threads, metric="chebyshev")
        yield [width, *milliseconds(usual, binary), *at_most(binary / usual, 5, "{:.1f}×")]


def one_row(data: Path) -> Iterator[list[object]]:
    table = load_table(data, "large", "letter")
    for form, X in (("array", table.X.to_numpy(float)), ("frame", table.X)):
        rows = [X[start : start + 1] for start in range(200)]
        models = (nearkin.KNNClassifier(), KNeighborsClassifier())
        ours, sklearn = (predict_time(model.fit(X[200:], table.y[200:]), rows) for model in models)
        yield [form, f"{ours * 1e6:.0f}", f"{sklearn * 1e6:.0f}", *at_least(sklearn / ours, 3)]


def predict_time(model: KNeighborsClassifier, rows: list) -> float:
    model.predict(rows[0])
    return best_time(lambda: [model.predict(row) for row in rows], 5) / len(rows)


def two_threads() -> Iterator[list[object]]:
    for p in TARGETS:
        for width in (16, 64, 256):
            one, two = (our_time(*gaussian(width), K, threads, p=p) for threads in (1, 2))
            yield [p, width, *milliseconds(one, two), *at_least(one / two, 1.7)]


def first_calls() -> Iterator[list[object]]:
    script = "import nearkin; nearkin.NeighborIndex([[0], [1], [1]]).query(None, 1)"
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        run = partial(subprocess.run, [sys.executable, "-c", script], env=environment, check=True)
        first, later = (best_time(run, 1, clock=lambda: sum(os.times()[2:4])) for _ in range(2))
    yield ["empty cache", *at_most(first, 20, "{:.1f} s")]
    yield [
        "a later process",
        f"{later:.1f} s",
        "no compiling",
        "yes" if later < first / 3 else "NO",
    ]


def main() -> None:
    threads = thread_count(None)
    parser = argument_parser(__doc__)
    parts = ["many", "few", "orders", "binary", "row", "threads", "compile"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="tables to print")
    parser.add_argument("--orders", nargs="+", type=int, choices=TARGETS, default=[*TARGETS])
    options = parser.parse_args()
    case = f"{N_ROWS:,} rows, {N_QUERIES:,} queries, k = {K}, {THREADS}; build plus query, ms"
    timed = ["Data", "Columns", "nearkin", "scikit-learn"]
    versus = ["Against scikit-learn", *VERDICT]
    tables = {
        "many": (
            f"Many columns: {case}",
            ["p", *timed, "FAISS", "intelex", *versus, "Against the faster", *VERDICT],
            many_columns(options.orders, threads),
        ),
        "few": (
            f"Few columns, p = 2: {case}",
            [*timed, "cKDTree", *versus, "Against cKDTree", *VERDICT],
            few_columns(threads),
        ),
        "orders": (
            f"Other orders: {case}",
            ["Data", "Columns", "p = 2", "p = 1.5", "p = 4", "The slower over p = 2", *VERDICT],
            other_orders(threads),
        ),
        "binary": (
            f"Chebyshev: {case}",
            ["Columns", "Gaussian", "Binary", "Binary over Gaussian", *VERDICT],
            binary_columns(threads),
        ),
        "row": (
            "Predicting one row of letter, µs",
            ["Input", "nearkin", "scikit-learn", *versus],
            one_row(options.data),
        ),
        "threads": (
            "Two threads against one: Gaussian points; build plus query, ms",
            ["p", "Columns", "One", "Two", "Gain", *VERDICT],
            two_threads(),
        ),
        "compile": (
            "A new process, up to its first answer, CPU time",
            ["Case", "Time", *VERDICT],
            first_calls(),
        ),
    }
    with threadpool_limits(threads):
        for part in options.only:
            print_table(*tables[part])


if __name__ == "__main__":
    main()
