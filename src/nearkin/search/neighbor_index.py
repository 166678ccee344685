"""The public index: exactly k rows for each query."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearkin.arrays import Floats, Ints
from nearkin.dense import dense
from nearkin.errors import InputError, check_whole
from nearkin.search.boundary import as_matrix, as_metric, check_finite, frozen, place
from nearkin.search.building import build_engine
from nearkin.search.duplicates import collapse
from nearkin.search.engine import NO_OWN
from nearkin.search.kernels.copies import list_copies
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.entries import ENTRY, RANKED
from nearkin.search.neighborhoods import Lists
from nearkin.search.threads import map_threads, spans

_CELLS_A_COPY = 220_000
# Queries are widened to float64, and scaled for cosine, so many cells at a time.
_CELLS_A_BLOCK = 8_000_000


class NeighborIndex:
    """Exact nearest neighbours among the rows of `X`.

    Parameters
    ----------
    X : array-like of shape (rows, columns)
        Finite numbers. The index keeps its own copy, as float32 if they are, or else as float64.
    metric : {"minkowski", "chebyshev", "cosine"}
        Under cosine, a row of zeros is at 0 from other rows of zeros, and at 1 from the rest.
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
        self._metric = as_metric(metric, p)
        X = dense(X)
        self._rows = as_matrix(X, "X", keep_float32=True)
        if np.may_share_memory(self._rows, X):
            self._rows = _copied(self._rows, n_jobs)
        if not self._rows.size:
            raise InputError(f"X has the shape {self._rows.shape}. It needs a row and a column.")
        # Only the first of identical rows is searched, so that a million copies cost as one.
        first, inverse = collapse(self._rows, n_jobs=n_jobs)
        self._next_copy = None if len(first) == len(self._rows) else _chain_copies(inverse)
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
        n_rows, width = self._rows.shape
        if k > n_rows - (Q is None):
            others = (
                f"each row of X has {n_rows - 1} others" if Q is None else f"X has {n_rows} rows"
            )
            raise InputError(f"k={k} is too large: {others}. Ask for fewer neighbours.")
        queries = self._rows if Q is None else as_matrix(Q, "Q", width, keep_float32=True)
        if Q is not None:
            check_finite(queries, "Q")
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        for block in spans(len(queries), _CELLS_A_BLOCK // width):
            first_row = block.start if Q is None else None
            self._fill(queries[block], first_row, distances[block], indices[block])
        return distances, indices

    def _fill(
        self, queries: Cells, first_row: int | None, distances: Floats, indices: Ints
    ) -> None:
        """With `first_row`, the queries are the rows from there on, each to be left out."""
        k = indices.shape[1]
        wanted = k + (first_row is not None)

        def write(lists: Lists) -> None:
            near, rows = self._as_rows(lists, wanted)
            if first_row is not None:
                # Drop the row itself, by index. If earlier copies crowded it out, drop the last.
                others = rows != first_row + lists.rows[:, None]
                others[:, -1] &= ~others.all(axis=1)
                near, rows = near[others].reshape(-1, k), rows[others].reshape(-1, k)
            distances[lists.rows], indices[lists.rows] = near, rows

        queries = place(queries, self._metric)
        self._engine.search(queries, wanted, wanted, NO_OWN, write, self._options["n_jobs"])

    def _as_rows(self, lists: Lists, k: int) -> tuple[Floats, Ints]:
        nearest = lists.entries.reshape(len(lists.rows), -1)
        if self._next_copy is None:
            return nearest["distance"], nearest["point"]
        distances, indices = np.empty((len(nearest), k)), np.empty((len(nearest), k), np.int64)
        room = np.empty((2, min(k * nearest.shape[1], len(self._rows)) + RANKED), ENTRY)
        list_copies(nearest, self._next_copy, room, distances, indices)
        return distances, indices

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(NeighborIndex, **self._options), (self._rows,)


def _copied(rows: Cells, n_jobs: int | None) -> Cells:
    copy = np.empty_like(rows)
    pieces = spans(len(rows), _CELLS_A_COPY // (rows.shape[1] + 1))
    map_threads(lambda piece: np.copyto(copy[piece], rows[piece]), pieces, n_jobs)
    return frozen(copy, copy.dtype.type)


def _chain_copies(inverse: Ints) -> Ints:
    """For each row, the next row that is identical to it, or −1."""
    order = inverse.argsort(kind="stable")
    following = np.full(len(order), -1)
    same = inverse[order[:-1]] == inverse[order[1:]]
    following[order[:-1][same]] = order[1:][same]
    return following
