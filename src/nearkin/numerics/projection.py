"""Maps of points that give each row the same bits in any batch, which BLAS does not."""

from typing import Any

import numpy as np

from nearkin.arrays import Floats, Singles
from nearkin.jit.compiling import called, inlined, kernel
from nearkin.jit.lanes import Builder, Lanes, Memory, fold, types, vectorised
from nearkin.jit.target import VECTOR_WORDS
from nearkin.search.boundary import as_matrix, as_vector
from nearkin.search.threads import spans

Reals = Floats | Singles

_BLOCK_ROWS = 4
_WIDE_BYTES, _NARROW_BYTES = 8 * VECTOR_WORDS, 32
_ROWS_IN_CACHE = 64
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


@kernel
def follow_curves(
    points: Floats, knots: Floats, heights: Floats, slopes: Floats, pieces: np.ndarray, out: Floats
) -> None:
    """The tables are knots × columns. Counting the knots that a value has passed takes no branch,
    and serves a whole row at once."""
    width = points.shape[1]
    for row in range(len(points)):
        for j in range(width):
            pieces[j] = 0
        for knot in range(1, len(knots)):
            for j in range(width):
                pieces[j] += points[row, j] >= knots[knot, j]
        for j in range(width):
            piece, value = pieces[j], min(max(points[row, j], knots[0, j]), knots[-1, j])
            out[row, j] = slopes[piece, j] * (value - knots[piece, j]) + heights[piece, j]


def _multiplier(n_bytes: int) -> Any:
    """Code that fills `out` in blocks of a few rows, each `n_bytes` (or one cell) wide. A block
    that would cross an edge is moved back, and so computes some cells twice."""

    @vectorised(types.void)
    def fill(_: Builder, points: Memory, matrix: Memory, offset: Memory, out: Memory) -> None:
        (n_rows, n_inputs), width = points.shape, out.shape[1]
        n_lanes = max(n_bytes // out.item_size, 1)

        def fill_strip(column: Lanes) -> list[Lanes]:
            column = column.minimum(width - n_lanes)

            def fill_block(first: Lanes) -> list[Lanes]:
                rows = [(first + row).minimum(n_rows - 1) for row in range(_BLOCK_ROWS)]

                def add(i: Lanes, *totals: Lanes) -> list[Lanes]:
                    weights = matrix.load(i * width + column, n_lanes)
                    return [
                        weights * points.load(row * n_inputs + i) + total
                        for row, total in zip(rows, totals, strict=True)
                    ]

                totals = fold(n_inputs, 1, [offset.load(column, n_lanes)] * _BLOCK_ROWS, add)
                for row, total in zip(rows, totals, strict=True):
                    out.store(row * width + column, total)
                return []

            return fold(n_rows, _BLOCK_ROWS, [], fill_block)

        fold(width, n_lanes, [], fill_strip)

    return fill


_fill_wide, _fill_narrow, _fill_singly = map(_multiplier, (_WIDE_BYTES, _NARROW_BYTES, 1))


@inlined
def _fill_one_row(point: Reals, matrix: Reals, offset: Reals, out: Reals) -> None:
    """Fetching the matrix is most of the work, so it is read in order, and only where needed."""
    for j in range(len(out)):
        out[j] = offset[j]
    for i in range(len(point)):
        factor, weights = point[i], matrix[i]
        if factor != 0:
            for j in range(len(out)):
                out[j] += weights[j] * factor


@called
def product(points: Reals, matrix: Reals, offset: Reals, out: Reals) -> None:
    """`out = points @ matrix + offset`, all in one precision."""
    n_bytes = out.shape[1] * out.itemsize
    if len(points) == 1:
        _fill_one_row(points[0], matrix, offset, out[0])
    elif n_bytes >= _WIDE_BYTES:
        _fill_wide(points, matrix, offset, out)
    elif n_bytes >= _NARROW_BYTES:
        _fill_narrow(points, matrix, offset, out)
    else:
        _fill_singly(points, matrix, offset, out)


@kernel
def multiply(points: Floats, matrix: Floats, offset: Floats, out: Floats) -> None:
    for first in range(0, len(points), _ROWS_IN_CACHE):
        stop = first + _ROWS_IN_CACHE
        product(points[first:stop], matrix, offset, out[first:stop])
