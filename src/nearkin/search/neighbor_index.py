"""The public index: exactly k rows for each query."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearkin.arrays import Floats, Ints
from nearkin.dense import dense
from nearkin.errors import InputError, check_whole
from nearkin.limits import MAX_RADIUS_NEIGHBORS
from nearkin.search.boundary import as_matrix, as_metric, as_vector, check_finite, frozen, place
from nearkin.search.building import build_engine
from nearkin.search.duplicates import Copies, collapse
from nearkin.search.engine import NO_OWN, NO_REACH, scattered
from nearkin.search.join import join, measured
from nearkin.search.kernels.copies import list_copies
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.entries import ENTRY, RANKED
from nearkin.search.kernels.tree import Records
from nearkin.search.neighborhoods import Lists
from nearkin.search.threads import CELLS_A_CALL, map_threads, spans

# Queries are widened to float64, and scaled for cosine, so many cells at a time.
_CELLS_A_BLOCK = 8_000_000


class NeighborIndex:
    """Exact nearest neighbours among the rows of `X`.

    Parameters
    ----------
    X : array-like of shape (rows, columns)
        Finite numbers. The index keeps its own copy, as float32 if they are, or else as float64.
    metric : {"minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "haversine"}
        Under cosine, a row of zeros is at 0 from other rows of zeros, and at 1 from the rest.
        Haversine is the angle between places, given as latitude and longitude in radians.
    p : float
        The Minkowski order, from 1 to infinity.
    n_jobs : int, optional
        Threads to use; by default, the cores that this process may use.

    Examples
    --------
    >>> index = NeighborIndex([[0, 0], [3, 4], [6, 8]])
    >>> index.query([[3, 4]], k=2)
    (array([[0., 5.]]), array([[1, 0]]))
    """

    def __init__(
        self, X: ArrayLike, *, metric: str = "minkowski", p: float = 2, n_jobs: int | None = None
    ) -> None:
        self._options: dict[str, Any] = {"metric": metric, "p": p, "n_jobs": n_jobs}
        self._metric, self._n_jobs = as_metric(metric, p), n_jobs
        X = dense(X)
        self._rows = as_matrix(X, "X", keep_float32=True)
        if np.may_share_memory(self._rows, X):
            self._rows = _copied(self._rows, n_jobs)
        if not self._rows.size:
            raise InputError(f"X has the shape {self._rows.shape}. It needs a row and a column.")
        # Only the first of identical rows is searched, so that a million copies cost as one.
        first, inverse = collapse(self._rows, n_jobs=n_jobs)
        self._copies = None if len(first) == len(self._rows) else Copies(first[inverse])
        self._distinct = first
        mass = frozen(np.ones(len(self._rows)))
        self._engine = build_engine(
            self._rows, first, mass, None, self._metric, n_jobs, by_index=True
        )

    def query(self, Q: ArrayLike | None, k: int) -> tuple[Floats, Ints]:
        """The distances and indices of the `k` nearest rows, each of shape (queries, k).

        The nearest comes first, and rows at equal distances come by index. With `Q=None` the
        queries are the rows of `X`, and each is left out of its own search.
        """
        check_whole("k", k)
        n_rows = len(self._rows)
        if k > n_rows - (Q is None):
            others = (
                f"each row of X has {n_rows - 1} others" if Q is None else f"X has {n_rows} rows"
            )
            raise InputError(f"k={k} is too large: {others}. Ask for fewer neighbours.")
        queries = self._as_queries(Q)
        wanted = k + (Q is None)
        own = Q is None or (len(queries) == n_rows and np.array_equal(queries, self._rows))
        asked = self._distinct if own else np.arange(len(queries))
        listed, asked = join(self._engine, self._distinct, queries, asked, wanted, self._n_jobs)
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def write(lists: Lists) -> None:
            near, rows = self._as_rows(lists, wanted)
            if not (own and self._copies):
                put(lists.rows, near, rows)
                return
            asked, sources = self._copies.expand(lists.rows)
            for some in spans(len(asked), CELLS_A_CALL // wanted):
                put(asked[some], near[sources[some]], rows[sources[some]])

        def put(asked: Ints, near: Floats, rows: Ints) -> None:
            if Q is None:
                # Drop the row itself, by index. If earlier copies crowded it out, drop the last.
                others = rows != asked[:, None]
                others[:, -1] &= ~others.all(axis=1)
                near, rows = near[others].reshape(-1, k), rows[others].reshape(-1, k)
            distances[asked], indices[asked] = near, rows

        map_threads(
            lambda some: write(measured(self._engine, queries, some, wanted)), listed, self._n_jobs
        )
        self._search(queries, asked, wanted, write)
        return distances, indices

    def query_radius(
        self,
        Q: ArrayLike | None,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """The rows within `r` of each query, as in scikit-learn's `BallTree`.

        `r` is one distance, or one for each query. The answer holds an array of indices for each
        query; or is (indices, distances); or holds counts. The nearest row always comes first,
        whatever `sort_results` says, and `Q=None` leaves each row out of its own search.
        """
        queries = self._as_queries(Q)
        if count_only and return_distance:
            raise InputError("count_only and return_distance cannot both be true.")
        given = np.asarray(r)
        if given.dtype.kind not in "iuf" or not (given >= 0).all():
            raise InputError("r must be a distance of zero or more, or one for each query.")
        reach = as_vector(given if given.ndim else np.full(len(queries), r), "r", len(queries))
        counts, total = np.zeros(len(queries), np.int64), 0
        indices, distances = np.empty((2, len(queries)), object)

        def count(lists: Lists) -> tuple[Ints, Records]:
            slots = np.arange(len(lists.rows)).repeat(lists.sizes)
            within = lists.entries["distance"] <= reach[lists.rows[slots]]
            slots, entries = slots[within], lists.entries[within]
            copies = self._copies.counts[entries["point"]] if self._copies else None
            counts[lists.rows] = np.bincount(slots, copies, len(lists.rows)) - (Q is None)
            return slots, entries

        def write(lists: Lists) -> None:
            nonlocal total
            slots, entries = count(lists)
            total += counts[lists.rows].sum()
            _check_room(total)
            near, rows = entries["distance"], entries["point"]
            if self._copies:
                rows, sources = self._copies.expand(rows)
                order = np.lexsort((rows, near[sources], slots[sources]))
                rows, near, slots = rows[order], near[sources], slots[sources]
            others = rows != (lists.rows[slots] if Q is None else -1)
            ends = counts[lists.rows].cumsum()[:-1]
            for out, values in [(indices, rows), (distances, near)][: 1 + return_distance]:
                out[lists.rows] = np.fromiter(np.split(values[others], ends), object)

        # A few queries tell the size of the answer. Their largest counts may be rare ones.
        tried = scattered(len(queries), min(len(queries) // 8, 64))
        self._search(queries, tried, np.inf, count, reach, 1)
        typical = np.sort(counts[tried])[:-3].sum() / max(len(tried), 1)
        _check_room(0 if count_only else typical * len(queries))
        finish = count if count_only else write
        self._search(queries, np.arange(len(queries)), np.inf, finish, reach, int(typical) + 1)
        return counts if count_only else (indices, distances) if return_distance else indices

    def _as_queries(self, Q: ArrayLike | None) -> Cells:
        if Q is None:
            return self._rows
        queries = as_matrix(Q, "Q", self._rows.shape[1], keep_float32=True)
        check_finite(queries, "Q")
        return queries

    def _search(
        self,
        queries: Cells,
        asked: Ints,
        k: float,
        finish: Callable[[Lists], object],
        reach: Floats = NO_REACH,
        expected: int = 0,
    ) -> None:
        most = int(min(k, len(self._rows)))
        for block in spans(len(asked), _CELLS_A_BLOCK // queries.shape[1]):
            rows = asked[block]

            def rename(lists: Lists, rows: Ints = rows) -> None:
                finish(Lists(rows[lists.rows], lists.sizes, lists.entries))

            some = place(frozen(queries[rows], queries.dtype.type), self._metric)
            within = frozen(reach[rows]) if len(reach) else reach
            self._engine.search(some, k, most, NO_OWN, rename, self._n_jobs, within, expected)

    def _as_rows(self, lists: Lists, k: int) -> tuple[Floats, Ints]:
        nearest = lists.entries.reshape(len(lists.rows), -1)
        if self._copies is None:
            return nearest["distance"], nearest["point"]
        distances, indices = np.empty((len(nearest), k)), np.empty((len(nearest), k), np.int64)
        room = np.empty((2, min(k * nearest.shape[1], len(self._rows)) + RANKED), ENTRY)
        list_copies(nearest, self._copies.following, room, distances, indices)
        return distances, indices

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(NeighborIndex, **self._options), (self._rows,)


def _copied(rows: Cells, n_jobs: int | None) -> Cells:
    copy = np.empty_like(rows)
    pieces = spans(len(rows), CELLS_A_CALL // (rows.shape[1] + 1))
    map_threads(lambda piece: np.copyto(copy[piece], rows[piece]), pieces, n_jobs)
    return frozen(copy, copy.dtype.type)


def _check_room(n_neighbors: float) -> None:
    if n_neighbors > MAX_RADIUS_NEIGHBORS:
        raise InputError(
            f"The answer would hold some {n_neighbors:,.0f} neighbours or more; the limit is "
            f"{MAX_RADIUS_NEIGHBORS:,}. Use a smaller r, fewer queries at once, or count_only=True."
        )
