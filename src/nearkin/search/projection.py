"""Maps of points that give each row the same bits in any batch, which BLAS does not."""

from typing import Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.search.boundary import as_matrix, as_vector
from nearkin.search.kernels.curves import follow_curves
from nearkin.search.kernels.product import multiply
from nearkin.search.threads import spans

_PRODUCTS_A_CALL = 500_000_000


def project(points: Floats, matrix: Floats, offset: Floats | None = None) -> Floats:
    """`points @ matrix + offset`."""
    return Projector(matrix, offset)(points)


class Projector:
    """`project` for many calls, which checks the matrix and the offset only once."""

    def __init__(self, matrix: Floats, offset: Floats | None = None) -> None:
        self._given = matrix, offset
        self._matrix = as_matrix(matrix, "matrix")
        width = self._matrix.shape[1]
        self._offset = as_vector(np.zeros(width) if offset is None else offset, "offset", width)
        self._rows_a_call = _PRODUCTS_A_CALL // (self._matrix.size + 1)

    def __call__(self, points: Floats) -> Floats:
        points = as_matrix(points, "points", len(self._matrix))
        out = np.empty((len(points), len(self._offset)))
        for rows in spans(len(points), self._rows_a_call):
            multiply(points[rows], self._matrix, self._offset, out[rows])
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        return Projector, self._given


class Interpolator:
    """`np.interp` for each column, from tables of columns × a few knots."""

    def __init__(self, knots: Floats, heights: Floats) -> None:
        if knots.ndim != 2 or knots.shape != heights.shape or not knots.shape[1]:
            raise ValueError("a view's curves are inconsistent")
        runs, slopes = np.diff(knots), np.zeros(knots.shape)
        with np.errstate(over="ignore"):
            np.divide(np.diff(heights), runs, out=slopes[:, :-1], where=runs > 0)
        tables = knots, heights, np.nan_to_num(slopes)
        self._tables = [np.array(table.T, np.float64, order="C") for table in tables]

    def __call__(self, points: Floats) -> Floats:
        points = as_matrix(points, "points", self._tables[0].shape[1])
        out = np.empty(points.shape)
        follow_curves(points, *self._tables, np.empty(points.shape[1], np.uint64), out)
        return out
