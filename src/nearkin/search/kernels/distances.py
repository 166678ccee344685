"""Exact distances between rows, and lower bounds on the distance from a row to a box."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.arrays import Floats, Singles
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import (
    COLUMN_LANES,
    F64,
    Builder,
    Lanes,
    Memory,
    fold_columns,
    fold_rows,
    types,
    vectorised,
)

# Rows stay in the precision that they came in. Every cell is widened as it is read.
Cells: TypeAlias = Floats | Singles

# A sum of powers above this has lost nothing that matters to underflow.
_SAFE_SUM = 1e-280
# Rounding alone puts parallel unit vectors up to this far apart.
_COSINE_NOISE = 1e-30
# More than any error among subnormal numbers, and its inverse is finite.
_TINY = 1e-307


class Metric(NamedTuple):
    """Minkowski of order `p`. Cosine is order 2 between rows of unit length.

    There a row of zeros points along an extra last column. Queries come scaled and with that
    column, and points are scaled as they are read. On a sphere, kernels see only chords.
    """

    p: float
    cosine: bool = False
    sphere: bool = False


class Points(NamedTuple):
    cells: Cells
    mass: Floats
    radii: Floats  # Empty if the points have none.
    lengths: Floats  # Under cosine, what `measure_lengths` gives. Otherwise empty.


def _row_norm(term: Callable[[Lanes], Lanes], combine: Callable[[Lanes, Lanes], Lanes]) -> Any:
    @vectorised(types.float64)
    def between(_: Builder, a: Memory, b: Memory) -> Lanes:
        total = fold_columns([a, b], lambda _, total, x, y: combine(total, term(x - y)))
        return total.reduce(combine)

    return between


def _box_norm(term: Callable[[Lanes], Lanes], combine: Callable[[Lanes, Lanes], Lanes]) -> Any:
    @vectorised(types.float64)
    def to_box(_: Builder, row: Memory, low: Memory, high: Memory, scale: Lanes) -> Lanes:
        def step(_: Lanes, total: Lanes, x: Lanes, least: Lanes, most: Lanes) -> Lanes:
            return combine(total, term(((least - x).maximum(x - most) * scale).maximum(0)))

        return fold_columns([row, low, high], step).reduce(combine)

    return to_box


_NORMS: list[tuple[Callable[[Lanes], Lanes], Callable[[Lanes, Lanes], Lanes]]] = [
    (abs, Lanes.__add__),
    (lambda gap: gap * gap, Lanes.__add__),
    (lambda gap: gap * gap * abs(gap), Lanes.__add__),
    (abs, Lanes.maximum),
]
_sum_gaps, _sum_squares, _sum_cubes, largest_gap = (_row_norm(*norm) for norm in _NORMS)
_box_gaps, _box_squares, _box_cubes, _box_largest = (_box_norm(*norm) for norm in _NORMS)
_box_fourths = _box_norm(lambda gap: (gap * gap) * (gap * gap), Lanes.__add__)


@vectorised(types.float64)
def _squared_chord(_: Builder, row: Memory, largest: Lanes, scale: Lanes, query: Memory) -> Lanes:
    """Summed as `_sum_squares` would, but two vectors at a time, as division is slow."""
    halves = [[*range(first, first + COLUMN_LANES)] * 2 for first in (0, COLUMN_LANES)]

    def step(_: Lanes, total: Lanes, x: Lanes, asked: Lanes) -> list[Lanes]:
        gap = x / largest * scale - asked
        return [total + (gap * gap).pick(halves[0]) + (gap * gap).pick(halves[1])]

    return fold_rows([row, query], 2 * COLUMN_LANES, 1, step)[0].pick(range(COLUMN_LANES)).reduce()


@inlined
def distance(a: Floats, points: Points, point: int, metric: Metric) -> float:
    b, p = points.cells[point], metric.p
    if metric.cosine:
        largest, scale = points.lengths[point, 0], points.lengths[point, 1]
        if (scale == 0) != (a[-1] != 0):
            return 1.0
        total = _squared_chord(b, largest, scale, a)
        return total / 2 if total > 2 * _COSINE_NOISE else 0.0
    if p == 2:
        total = _sum_squares(a, b)
        if _SAFE_SUM < total < np.inf:
            return math.sqrt(total)
    elif p == 1:
        return _sum_gaps(a, b)
    elif p == 3:
        total = _sum_cubes(a, b)
        if _SAFE_SUM < total < np.inf:
            return total ** (1 / 3)
    largest = largest_gap(a, b)
    if p == np.inf or largest == 0 or largest == np.inf:
        return largest
    return _any_order(a, b, p, largest)


@inlined
def _any_order(a: Floats, b: Cells, p: float, largest: float) -> float:
    """Minkowski distance, in a unit that keeps the powers from overflow and underflow."""
    # Dividing by one or a power of two rounds nothing, so that equal sums stay exactly equal.
    exponent = math.floor(math.log2(largest) - 1e-9)
    if (abs(exponent) + 1) * p < 900:
        unit = 1.0
    else:
        unit = 2.0 ** max(float(exponent), -1074.0) if p < 900 else largest
    total = 0.0
    for column in range(len(a)):
        gap = abs(a[column] - b[column]) / unit
        total += gap ** int(p) if p <= 8 and p == int(p) else gap**p
    return unit * (math.sqrt(total) if p == 2 else total ** (1 / p))


@inlined
def ball_radius(limit: float, widest: float, metric: Metric) -> float:
    """A Minkowski radius that holds all points within `limit * widest`, whatever the rounding."""
    limit = (limit + _TINY) * widest
    if metric.cosine:
        limit = math.sqrt(2 * limit + 1000 * _COSINE_NOISE)
    return limit * (1 + 1e-9) + _TINY


@inlined
def share_to_box(row: Floats, low: Floats, high: Floats, radius: float, p: float) -> float:
    """At most (distance from `row` to the box / radius) ** p. Above 1, the box is out of reach."""
    # Ratios up to 1 only shrink under a higher power, so the next whole order gives a bound.
    if p == 1:
        return _box_gaps(row, low, high, 1 / radius)
    if p <= 2:
        return _box_squares(row, low, high, 1 / radius)
    if p <= 3:
        return _box_cubes(row, low, high, 1 / radius)
    if p <= 4:
        return _box_fourths(row, low, high, 1 / radius)
    return np.inf if _box_largest(row, low, high, 1 / radius) > 1 else 0.0


@inlined
def unit_factor(points: Points, point: int) -> float:
    """About what a point is multiplied by before it is measured."""
    return points.lengths[point, 1] / points.lengths[point, 0] if len(points.lengths) else 1.0


@vectorised(types.UniTuple(types.float64, 2))
def _largest_and_squares(_: Builder, row: Memory) -> list[Lanes]:
    """The largest cell (1 in a row of zeros), and the squares summed in order in that unit."""
    (most,) = fold_rows([row], 16, 1, lambda _, most, x: [abs(x).maximum(most)])
    largest = most.reduce(Lanes.maximum)
    largest = largest.where(largest > 0, 1)

    def step(_: Lanes, total: Lanes, x: Lanes) -> list[Lanes]:
        squares, so_far = (x / largest) * (x / largest), total.pick([0])
        for lane in range(8):
            so_far = so_far + squares.pick([lane])
        return [so_far.pick([0] * 8)]

    return [largest, fold_rows([row], 8, 1, step)[0].pick([0]).view(F64)]


@kernel
def measure_lengths(rows: Cells, lengths: Floats, scaled: Floats) -> None:
    """Two numbers a row: divided by the first and multiplied by the second, it has length 1.

    Dividing by the largest cell avoids overflow, and makes exact multiples identical. The second
    is zero for a row of zeros, and NaN for one that is not finite. Unless `scaled` is empty, the
    rows are written there at that length, with their extra column.
    """
    for row in range(len(rows)):
        largest, total = _largest_and_squares(rows[row])
        scale = 0.0 if total == 0 else 1 / math.sqrt(total)
        lengths[row, 0], lengths[row, 1] = largest, scale
        if len(scaled):
            for column in range(rows.shape[1]):
                scaled[row, column] = rows[row, column] / largest * scale
            scaled[row, rows.shape[1]] = total == 0
