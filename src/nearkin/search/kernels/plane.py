"""Leave-one-out neighbourhood means in two dimensions, with no index to build.

Rows that agree in x, y and slot become one point, and the points are swept in order of x. A query
guesses its radius from the last query at a similar y, so it reads only a narrow strip and ranks
only a few candidates. Distances stay squared throughout.
"""

from collections.abc import Callable
from operator import add, gt, le
from typing import Any

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import (
    F64,
    I64,
    Builder,
    Lanes,
    Memory,
    constant,
    fold,
    types,
    vectorised,
)
from nearkin.search.kernels.screening import lowest_bit

Operation = Callable[[Lanes, Lanes], Lanes]

TIE = 2e-9  # a relative 1e-9, squared
TINY = 1e-300  # below this, squares are too coarse to be told from 0
HEADROOM = 1.45  # how much more area than the last query needed a guess takes in
BANDS = ANY_BAND = 12  # of y, each with its own guess; the latest guess of all comes after them
STRIDE = 12
BLOCK = 64
LANES = 8
GUESSES = 5

# The rows of the two work tables. Each has a column for each row, and at least SPARE more.
X, Y, X_OFF, Y_OFF, MASS, SUM, SQUARE, NEAR_MASS, SCRATCH, TOTAL, GUESS = range(11)
ORDER, START, SLOT, NEAR = range(4)
N_REALS, N_WHOLES, SPARE = 11, 4, BLOCK + 1

# An unsigned position spares Numba's test for a negative one, which would stop vectorising.
unsigned = np.uint64


@kernel
def fill_means(
    x: Floats,
    y: Floats,
    x_ranks: Ints,
    y_ranks: Ints,
    y_order: Ints,
    mass: Floats,
    slots: Ints,
    values: Floats,
    asked: Bools,
    k: float,
    reals: Floats,
    wholes: Ints,
    means: Floats,
) -> None:
    """Write to `means[:, row]` the mean target of each asked row's nearest k of other mass."""
    _sort_by_x(x_ranks, y_order, wholes)
    n_points, all_mass = _collapse(x, y, x_ranks, y_ranks, mass, slots, values, reals, wholes)
    for band in range(BANDS + 1):
        reals[GUESS, band] = 0.0
    for point in range(n_points):
        whole, own, own_share, taken = reals[MASS, point], -1.0, 0.0, 0.0
        for at in range(wholes[START, point], wholes[START, point + 1]):
            row = wholes[ORDER, at]
            if not asked[row]:
                continue
            if mass[row] != own:  # else this row has the neighbourhood of the one before it
                own, taken = mass[row], min(k, all_mass - mass[row])
                reals[MASS, point] = whole - own
                band = int(y_ranks[row] * (BANDS / len(mass)))
                count, kth = _search(reals, wholes, n_points, point, taken, band)
                share = _tally(reals, wholes, count, kth, taken, len(means))
                own_share = 1.0 if kth > TINY else share
            for slot in range(len(means)):
                means[slot, row] = reals[TOTAL, slot] * (1 / taken)
            rest = reals[TOTAL, slots[row]] - own_share * own * values[row]
            means[slots[row], row] = rest * (1 / taken)
        reals[MASS, point] = whole


@inlined
def _sort_by_x(x_ranks: Ints, y_order: Ints, wholes: Ints) -> None:
    """A rank is the place of the first row with that x, so it takes one stable pass."""
    for rank in range(len(y_order)):
        wholes[START, rank] = rank
    for at in range(len(y_order)):
        run = unsigned(x_ranks[unsigned(y_order[at])])
        wholes[ORDER, unsigned(wholes[START, run])] = y_order[at]
        wholes[START, run] += 1


@inlined
def _collapse(
    x: Floats,
    y: Floats,
    x_ranks: Ints,
    y_ranks: Ints,
    mass: Floats,
    slots: Ints,
    values: Floats,
    reals: Floats,
    wholes: Ints,
) -> tuple[int, float]:
    """Make the points. Returns their number and their total mass."""
    n, point, last, all_mass = len(mass), -1, -1, 0.0
    for at in range(n):
        row = unsigned(wholes[ORDER, at])
        key = (x_ranks[row] * n + y_ranks[row]) * n + slots[row]
        if key != last:
            point, last = point + 1, key
            reals[X, point], reals[X_OFF, point] = x[0, row], x[1, row]
            reals[Y, point], reals[Y_OFF, point] = y[0, row], y[1, row]
            reals[MASS, point], reals[SUM, point] = 0.0, 0.0
            wholes[START, point], wholes[SLOT, point] = at, slots[row]
        reals[MASS, unsigned(point)] += mass[row]
        reals[SUM, unsigned(point)] += mass[row] * values[row]
        all_mass += mass[row]
    wholes[START, point + 1] = n
    for side in (X, Y, X_OFF, Y_OFF):  # NaN is within no limit, so a block can pass the end
        for beyond in range(point + 1, point + 1 + BLOCK):
            reals[side, beyond] = np.nan
    return point + 1, all_mass


@inlined
def _search(
    reals: Floats, wholes: Ints, n_points: int, point: int, k: float, band: int
) -> tuple[int, float]:
    """Gather candidates, in ever wider circles. Returns their count and the k-th square."""
    limit = reals[GUESS, band] if reals[GUESS, band] > 0 else reals[GUESS, ANY_BAND]
    needed, attempt = k * (1 - 1e-9), 0
    while True:
        count = _gather(reals, wholes, n_points, point, limit * (1 + 2 * TIE))
        found = _mass_up_to(reals, count, limit)
        if found >= needed or limit == np.inf:
            break
        attempt += 1
        growth = max(HEADROOM * k / (found + 1), 1.5 * attempt)
        limit = limit * growth if limit > 0 and attempt < GUESSES else np.inf
    kth = _select(reals, count, min(needed, found), limit, found)
    if kth > 0:
        reals[GUESS, band] = reals[GUESS, ANY_BAND] = kth * HEADROOM
    return count, kth


@inlined
def _gather(reals: Floats, wholes: Ints, n_points: int, point: int, limit: float) -> int:
    """Make the points within `limit` the candidates. Returns their count."""
    x, first, count = reals[X, point], point, unsigned(0)
    while first > 0 and (x - reals[X, first - 1]) ** 2 <= limit:
        first = max(first - STRIDE, 0)
    while first <= point or (first < n_points and (reals[X, first] - x) ** 2 <= limit):
        hits = _measure_block(reals, first, point, limit)
        while hits:
            lane = unsigned(lowest_bit(hits))
            wholes[NEAR, count] = unsigned(first) + lane
            reals[SQUARE, count] = reals[SCRATCH, lane]
            reals[NEAR_MASS, count] = reals[MASS, unsigned(first) + lane]
            count, hits = count + unsigned(1), hits & (hits - 1)
        first += BLOCK
    for beyond in range(LANES):
        reals[SQUARE, count + unsigned(beyond)] = np.nan
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _select(reals: Floats, count: int, k: float, limit: float, found: float) -> float:
    """The least square up to which the mass is at least k.

    In a plane the mass grows about evenly with the square, so interpolating finds it in a few
    steps. Each step moves an end of the bracket past at least one candidate.
    """
    low, before = 0.0, 0.0
    high, through = _greatest_up_to(reals, count, limit), found
    while low < high:
        trial = low + (high - low) * min((k - before) / (through - before), 0.999)
        trial = trial if trial < high else low
        mass = _mass_up_to(reals, count, trial)
        if mass >= k:
            high, through = _greatest_up_to(reals, count, trial), mass
        else:
            low, before = _least_above(reals, count, trial), mass
    return high


@inlined
def _tally(reals: Floats, wholes: Ints, count: int, kth: float, k: float, n_slots: int) -> float:
    """Add up the neighbourhood by slot. Returns the share that the last tie group gets."""
    low = min(kth * (1 - TIE), 1e308) if kth > TINY else -1.0
    high = kth * (1 + TIE)
    before = _mass_up_to(reals, count, low)
    share = (k - before) / (_mass_up_to(reals, count, high) - before)
    _store_shares(reals, count, low, high, share)
    for slot in range(n_slots):
        reals[TOTAL, slot] = 0.0
    for at in range(count):
        point = unsigned(wholes[NEAR, at])
        reals[TOTAL, unsigned(wholes[SLOT, point])] += reals[SCRATCH, at] * reals[SUM, point]
    return share


@vectorised(types.int64)
def _measure_block(_: Builder, reals: Memory, first: Lanes, point: Lanes, limit: Lanes) -> Lanes:
    """Put the squares of BLOCK points in SCRATCH. Returns a bit for each that is within `limit`."""
    width = reals.shape[1]
    gaps = [
        reals.load(width * row + first, BLOCK) - reals.load(width * row + point)
        for row in (X, Y, X_OFF, Y_OFF)
    ]
    x, y, x_off, y_off = (gap * gap for gap in gaps)
    squares = (x + y) + (x_off + y_off)
    reals.store(width * SCRATCH, squares)
    return (squares <= limit).view(I64)


def _reduction(row: int, test: Operation, combine: Operation, neutral: float) -> Any:
    """Combine `row` over the candidates whose squares pass a test against a bound."""

    @vectorised(types.float64)
    def reduce(builder: Builder, reals: Memory, count: Lanes, bound: Lanes) -> Lanes:
        width, nothing = reals.shape[1], constant(builder, F64, neutral, LANES)

        def step(at: Lanes, total: Lanes) -> list[Lanes]:
            passed = test(reals.load(width * SQUARE + at, LANES), bound)
            return [combine(total, reals.load(width * row + at, LANES).where(passed, nothing))]

        return fold(count, LANES, [nothing], step)[0].reduce(combine)

    return reduce


_mass_up_to = _reduction(NEAR_MASS, le, add, 0.0)
_greatest_up_to = _reduction(SQUARE, le, Lanes.maximum, 0.0)
_least_above = _reduction(SQUARE, gt, Lanes.minimum, np.inf)


@vectorised(types.void)
def _store_shares(
    builder: Builder, reals: Memory, count: Lanes, low: Lanes, high: Lanes, share: Lanes
) -> None:
    """Put in SCRATCH: 1 for a square up to `low`, `share` for one up to `high`, and else 0."""
    width, one = reals.shape[1], constant(builder, F64, 1, LANES)

    def step(at: Lanes) -> list[Lanes]:
        squares = reals.load(width * SQUARE + at, LANES)
        tied = (one * share).where(squares <= high, 0)
        reals.store(width * SCRATCH + at, one.where(squares <= low, tied))
        return []

    fold(count, LANES, [], step)
