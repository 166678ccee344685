"""Maps of points that give each row the same bits in any batch, which BLAS does not."""

import numpy as np

from nearkin.arrays import Floats
from nearkin.search.boundary import as_matrix, as_vector
from nearkin.search.kernels.curves import follow_curves
from nearkin.search.kernels.product import multiply
from nearkin.search.threads import spans

_PRODUCTS_A_CALL = 500_000_000


def project(points: Floats, matrix: Floats, offset: Floats | None = None) -> Floats:
    """`points @ matrix + offset`."""
    matrix = as_matrix(matrix, "matrix")
    points, width = as_matrix(points, "points", len(matrix)), matrix.shape[1]
    offset = as_vector(np.zeros(width) if offset is None else offset, "offset", width)
    out = np.empty((len(points), width))
    for rows in spans(len(points), _PRODUCTS_A_CALL // (matrix.size + 1)):
        multiply(points[rows], matrix, offset, out[rows])
    return out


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
