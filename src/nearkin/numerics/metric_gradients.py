"""What learning a metric needs done quickly: the gradient of a soft neighbour vote, and curves.

Arrays are float32, and points are coordinates × rows, so that every loop runs across rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.arrays import Ints, Singles
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import F32, Builder, Lanes, Memory, constant, fold, types, vectorised

ROW_LANES = 16
QUERY_BLOCK = 4
FAR = np.float32(1e9)

_SUM_LANES = 8
_ONE = np.float32(1)
_SMALLEST_SQUARE = np.float32(1e-6)
_WIDEST_GAP = np.float32(24)  # Any wider, and products of the weights turn denormal.
_SQUARINGS = 6
_GAP_UNIT = np.float32(2.0**-_SQUARINGS)


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows that vote for each other with weights exp(−distance − handicap).

    The rows, and the queries, each number a multiple of ROW_LANES.
    """

    targets: Singles
    handicaps: Singles
    """Minus the logarithm of each row's mass; FAR for padding."""
    importance: Singles
    """The weight in the loss of each query. The queries are the first rows."""
    regression: bool


def vote_gradient(points: Singles, batch: Batch, p: int, floor: float) -> Singles:
    """The gradient, by the points, of the loss of the queries' leave-one-out soft votes.

    For classes the loss is the mean of −log(`floor` + the vote for the right class). For numbers
    it is half the logarithm of the mean squared error, which is the same likelihood's.
    """
    points = np.ascontiguousarray(points, dtype=np.float32)
    n_rows, n_queries = points.shape[1], len(batch.importance)
    fits = len(batch.targets) == len(batch.handicaps) == n_rows >= n_queries
    if not fits or n_rows % ROW_LANES or n_queries % ROW_LANES:
        raise ValueError("The batch does not fit its points.")
    gradient = np.zeros_like(points)
    scratch = np.empty((QUERY_BLOCK + 3, n_rows), dtype=np.float32)
    rows = batch.targets, batch.handicaps, batch.importance
    squared_error = add_gradient(
        points, *rows, batch.regression, p == 1, np.float32(floor), scratch, gradient
    )
    gradient /= np.float32((squared_error if batch.regression else batch.importance.sum()) + 1e-6)
    return gradient


def curve_values(places: Singles, rows: Ints, heights: Singles) -> Singles:
    """Piecewise-linear curves, one a coordinate, at `places[:, rows]`.

    A place lies from 0 up to, but not at, the number of the last knot.
    """
    values = np.empty((len(places), len(rows)), dtype=np.float32)
    follow_curves(places, rows, heights, values)
    return values


def curve_gradient(places: Singles, rows: Ints, gradient: Singles, n_knots: int) -> Singles:
    """Turn a gradient by `curve_values` into one by the heights."""
    by_height = np.zeros((len(places), n_knots), dtype=np.float32)
    add_to_knots(places, rows, gradient, by_height)
    return by_height


def _distance_pass(add_term: Callable[[Lanes, Lanes], Lanes]) -> Any:
    @vectorised(types.void)
    def distances(builder: Builder, points: Memory, first: Lanes, out: Memory) -> None:
        """From each of QUERY_BLOCK rows to every row."""
        width, n_rows = points.shape

        def strip(row: Lanes) -> list[Lanes]:
            def step(coordinate: Lanes, *totals: Lanes) -> list[Lanes]:
                start = coordinate * n_rows
                values = points.load(start + row, ROW_LANES)
                return [
                    add_term(values - points.load(start + first + query), total)
                    for query, total in enumerate(totals)
                ]

            zeros = [constant(builder, F32, 0, ROW_LANES)] * QUERY_BLOCK
            for query, total in enumerate(fold(width, 1, zeros, step)):
                out.store(n_rows * query + row, total)
            return []

        fold(n_rows, ROW_LANES, [], strip)

    return distances


def _gradient_pass(slope: Callable[[Lanes], Lanes]) -> Any:
    @vectorised(types.void)
    def accumulate(
        builder: Builder, values: Memory, first: Lanes, pulls: Memory, out: Memory
    ) -> None:
        """Add, along one coordinate, the pulls between QUERY_BLOCK rows and every row."""
        (n_rows,) = values.shape
        own = [values.load(first + query).repeat(_SUM_LANES) for query in range(QUERY_BLOCK)]

        def step(row: Lanes, *totals: Lanes) -> list[Lanes]:
            others = values.load(row, _SUM_LANES)
            terms = [
                slope(others - value) * pulls.load(n_rows * query + row, _SUM_LANES)
                for query, value in enumerate(own)
            ]
            out.store(row, sum(terms, out.load(row, _SUM_LANES)))
            return [total + term for total, term in zip(totals, terms, strict=True)]

        zeros = [constant(builder, F32, 0, _SUM_LANES)] * QUERY_BLOCK
        for query, total in enumerate(fold(n_rows, _SUM_LANES, zeros, step)):
            out.store(first + query, out.load(first + query) - total.reduce())

    return accumulate


def _sign(gaps: Lanes) -> Lanes:
    return constant(gaps.builder, F32, 1, gaps.count).call("copysign", gaps)


_absolute_sums = _distance_pass(lambda gaps, total: total + abs(gaps))
_square_sums = _distance_pass(lambda gaps, total: gaps.call("fmuladd", gaps, total))
_pull_by_sign = _gradient_pass(_sign)
_pull_by_gap = _gradient_pass(lambda gaps: gaps)


def _reduction(start: float, combine: Callable[[Lanes, Lanes], Lanes]) -> Any:
    @vectorised(types.float32)
    def reduce(builder: Builder, values: Memory) -> Lanes:
        def step(row: Lanes, total: Lanes) -> list[Lanes]:
            return [combine(total, values.load(row, ROW_LANES))]

        (total,) = fold(
            values.shape[0], ROW_LANES, [constant(builder, F32, start, ROW_LANES)], step
        )
        return total.reduce(combine)

    return reduce


_total = _reduction(0, Lanes.__add__)
_least = _reduction(np.inf, Lanes.minimum)


@inlined
def _soft_weights(distances: Singles, handicaps: Singles, weights: Singles) -> None:
    """Softmax of minus the handicapped distances, with exp(−x) taken as (1 − x / 64) ** 64."""
    for row in range(len(weights)):
        weights[row] = distances[row] + handicaps[row]
    nearest = _least(weights)
    for row in range(len(weights)):
        weight = _ONE - min(weights[row] - nearest, _WIDEST_GAP) * _GAP_UNIT
        for _ in range(_SQUARINGS):
            weight *= weight
        weights[row] = weight
    scale = _ONE / _total(weights)
    for row in range(len(weights)):
        weights[row] *= scale


@inlined
def _soft_vote(weights: Singles, votes: Singles, scratch: Singles) -> np.float32:
    for row in range(len(weights)):
        scratch[row] = weights[row] * votes[row]
    return _total(scratch)


@kernel
def add_gradient(
    points: Singles,
    targets: Singles,
    handicaps: Singles,
    importance: Singles,
    regression: bool,
    manhattan: bool,
    floor: np.float32,
    scratch: Singles,
    out: Singles,
) -> float:
    """Add the loss's gradient to `out`, and return the queries' weighted squared error."""
    pulls, weights = scratch[:QUERY_BLOCK], scratch[QUERY_BLOCK]
    matches, products = scratch[QUERY_BLOCK + 1], scratch[QUERY_BLOCK + 2]
    votes = targets if regression else matches
    squared_error = 0.0
    for first in range(0, len(importance), QUERY_BLOCK):
        if manhattan:
            _absolute_sums(points, first, pulls)
        else:
            _square_sums(points, first, pulls)
        for query in range(first, first + QUERY_BLOCK):
            distances, target = pulls[query - first], targets[query]
            if not manhattan:
                for row in range(len(distances)):
                    distances[row] = np.sqrt(distances[row] + _SMALLEST_SQUARE)
            distances[query] = FAR
            for row in range(len(matches)):
                matches[row] = targets[row] == target
            _soft_weights(distances, handicaps, weights)
            vote = _soft_vote(weights, votes, products)
            squared_error += importance[query] * (target - vote) ** 2
            urge = importance[query] * (target - vote if regression else _ONE / (vote + floor))
            for row in range(len(distances)):
                pull = urge * weights[row] * (votes[row] - vote)
                distances[row] = pull if manhattan else pull / distances[row]
        for coordinate in range(len(points)):
            if manhattan:
                _pull_by_sign(points[coordinate], first, pulls, out[coordinate])
            else:
                _pull_by_gap(points[coordinate], first, pulls, out[coordinate])
    return squared_error


@kernel
def follow_curves(places: Singles, rows: Ints, heights: Singles, out: Singles) -> None:
    """Read each coordinate's curve at its rows' places: a knot's number plus a fraction."""
    for coordinate in range(len(places)):
        curve = heights[coordinate]
        for j in range(len(rows)):
            place = places[coordinate, np.uint64(rows[j])]
            knot = np.uint32(place)
            low, high = curve[knot], curve[knot + np.uint32(1)]
            out[coordinate, j] = low + (place - np.float32(knot)) * (high - low)


@kernel
def add_to_knots(places: Singles, rows: Ints, gradient: Singles, out: Singles) -> None:
    """The transpose of `follow_curves`: share each row's gradient between its two knots."""
    for coordinate in range(len(places)):
        curve = out[coordinate]
        for j in range(len(rows)):
            place = places[coordinate, np.uint64(rows[j])]
            knot = np.uint32(place)
            upper = (place - np.float32(knot)) * gradient[coordinate, j]
            curve[knot] += gradient[coordinate, j] - upper
            curve[knot + np.uint32(1)] += upper
