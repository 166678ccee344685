"""A matrix product in which every cell is summed in the same order."""

from typing import Any

from numba import types

from nearkin.arrays import Floats
from nearkin.search.kernels.compiling import called, inlined, kernel
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.lanes import Builder, Lanes, Memory, fold, vectorised
from nearkin.search.kernels.target import VECTOR_WORDS

_BLOCK_ROWS = 4
_WIDE_BYTES, _NARROW_BYTES = 8 * VECTOR_WORDS, 32
_ROWS_IN_CACHE = 64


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
def _fill_one_row(point: Cells, matrix: Cells, offset: Cells, out: Cells) -> None:
    """Fetching the matrix is most of the work, so it is read in order, and only where needed."""
    for j in range(len(out)):
        out[j] = offset[j]
    for i in range(len(point)):
        factor, weights = point[i], matrix[i]
        if factor != 0:
            for j in range(len(out)):
                out[j] += weights[j] * factor


@called
def product(points: Cells, matrix: Cells, offset: Cells, out: Cells) -> None:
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
