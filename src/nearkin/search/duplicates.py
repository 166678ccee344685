"""Identical points, found once so that they are searched once."""

import numpy as np
from numpy.typing import ArrayLike

from nearkin.arrays import Ints
from nearkin.search.boundary import as_matrix, as_vector, frozen
from nearkin.search.kernels.copies import hash_rows, number_distinct
from nearkin.search.threads import CELLS_A_CALL, map_threads, spans


def collapse(
    points: ArrayLike, labels: ArrayLike | None = None, *, n_jobs: int | None = 1
) -> tuple[Ints, Ints]:
    """The first row of each distinct (point, label) pair, and the number of each row's pair.

    Pairs are numbered in order of first appearance. Labels are numbers.

    >>> collapse([[1.0, 0.0], [2.0, 0.0], [1.0, -0.0]])
    (array([0, 1]), array([0, 1, 0]))
    """
    cells = as_matrix(points, "points", keep_float32=True)
    n_rows, width = cells.shape
    tags = _as_tags(labels, n_rows)
    hashes = np.empty(n_rows, np.int64)
    pieces = spans(n_rows, CELLS_A_CALL // (width + 1))
    map_threads(lambda rows: hash_rows(cells[rows], tags[rows], hashes[rows]), pieces, n_jobs)
    table = np.zeros(1 << (2 * n_rows).bit_length(), np.int64)
    first, inverse, n_distinct = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64), 0
    for rows in pieces:
        n_distinct = number_distinct(
            cells, tags, hashes, (rows.start, rows.stop), n_distinct, table, first, inverse
        )
    return first[:n_distinct], inverse


class Copies:
    """Identical rows, given the first row that each is identical to."""

    def __init__(self, firsts: Ints) -> None:
        self._order = order = firsts.argsort(kind="stable")
        self.counts = np.bincount(firsts)
        self._ends = self.counts.cumsum()
        self.following = np.full(len(order), -1)
        same = firsts[order[:-1]] == firsts[order[1:]]
        self.following[order[:-1][same]] = order[1:][same]

    def expand(self, firsts: Ints) -> tuple[Ints, Ints]:
        """All the rows that some first rows stand for, and the position in `firsts` of each."""
        counts = self.counts[firsts]
        sources = np.arange(len(firsts)).repeat(counts)
        offsets = (self._ends[firsts] - counts.cumsum())[sources]
        return self._order[np.arange(len(sources)) + offsets], sources


def _as_tags(labels: ArrayLike | None, n_rows: int) -> Ints:
    """Whole numbers that are equal where the labels are."""
    if labels is None:
        return frozen(np.zeros(n_rows, np.int64), np.int64)
    values = np.asarray(labels)
    if values.dtype.kind == "f":
        values = np.add(values, 0.0, dtype=np.float64).view(np.int64)
    return as_vector(values, "labels", n_rows, np.int64)
