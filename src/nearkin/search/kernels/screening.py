"""Cheap scores that rule out most points before any exact distance is taken.

Each leaf lays a grid over its box and stores its points as 16-bit grid positions, called codes. A
query is moved to the nearest spot on the grid and coded likewise. A score is the p-th power of the
distance between two codes. Rounding moves each of the two by at most half a step a column, so
`score_bound` can say which scores a point within a given radius may have.

Codes are packed two columns to a 32-bit word. A panel holds 16 points: for each pair of columns
a vector of 16 words, and last a vector of their norms.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.jit.compiling import inlined
from nearkin.jit.lanes import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Builder,
    Lanes,
    Memory,
    Operand,
    assume,
    constant,
    fold,
    fold_columns,
    types,
    vectorised,
)

Codes: TypeAlias = NDArray[np.int32]
Scores: TypeAlias = NDArray[np.float32]

PANEL = 16
# Queries scored together: 4 × 16 sums fill half of AVX2's registers, and each load serves four.
GROUP = 4
# Scores compared at a time, one bit each.
WORD = 64
# Steps along a box's diagonal. Codes then fit 15 bits, and squared distances 31.
GRID_STEPS = 32000.0
# At order 1 the even columns of a run, and the odd ones, are summed in 16 bits.
RUN_PAIRS, RUN_STEPS = 32, 65500.0
# Above this order powers leave float32's range, and the largest gap alone is a close bound.
_HIGHEST_POWER = 32.0
# Other orders score (gap / 2 ** 15) ** p * 2 ** 100, which spends most of that range.
_CODE_BITS, _HEADROOM_BITS = 15, 100


@vectorised(types.int32)
def encode(
    _: Builder, row: Memory, low: Memory, high: Memory, scale: Lanes, p: Lanes, out: Memory
) -> Lanes:
    """Write the codes of `row` to `out`. Return their sum if p is 1, else their sum of squares."""
    cap = (p - 1) * GRID_STEPS + 1

    def step(column: Lanes, norm: Lanes, x: Lanes, least: Lanes, most: Lanes) -> Lanes:
        # `maximum` also clears the NaN of a box too wide for float64, whose scale is zero.
        code = (((x.minimum(most) - least) * scale).maximum(0) + 0.5).call("floor")
        out.store(column >> 1, code.to(I32).to(I16))
        return norm + code * code.minimum(cap)

    return fold_columns([row, low, high], step).reduce().to(I64).to(I32)


@vectorised(types.void)
def put_in_panel(_: Builder, codes: Memory, panel: Memory, lane: Lanes) -> None:
    def step(word: Lanes) -> list[Lanes]:
        panel.store(word * PANEL + lane, codes.load(word))
        return []

    fold(panel.shape[0], 1, [], step)


def _halves(words: Lanes) -> Lanes:
    return words.view(I16, 2 * PANEL)


def _add_pairs(wide: Lanes) -> Lanes:
    return wide.pick(range(0, 2 * PANEL, 2)) + wide.pick(range(1, 2 * PANEL, 2))


def _gaps(a: Lanes, b: Lanes) -> list[Lanes]:
    words = abs(a - b).view(I32, PANEL)
    return [(words & 0xFFFF).to(F32), (words >> 16).to(F32)]


def _add_minima(total: Lanes, a: Lanes, b: Lanes, _: Lanes) -> Lanes:
    """|a − b| = a + b − 2 min(a, b)."""
    return (_halves(total) + a.minimum(b)).view(I32, PANEL)


def _add_products(total: Lanes, a: Lanes, b: Lanes, _: Lanes) -> Lanes:
    """(a − b)² = a² + b² − 2ab, which is exact in whole numbers."""
    return total + _add_pairs(a.to(I32) * b.to(I32))


def _add_cubes(total: Lanes, a: Lanes, b: Lanes, _: Lanes) -> Lanes:
    for gap in _gaps(a, b):
        total = (gap * gap).call("fmuladd", gap, total)
    return total


def _add_fourths(total: Lanes, a: Lanes, b: Lanes, _: Lanes) -> Lanes:
    for gap in _gaps(a, b):
        total = (gap * gap).squared_plus(total)
    return total


def bent(line: Lanes, *coefficients: float) -> Lanes:
    """Read as a whole number, a float is its own logarithm, joined by straight lines between the
    powers of two. A polynomial bends each line onto the curve, and another undoes it."""
    part = line - line.call("floor")
    polynomial: Operand = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        polynomial = part.times_plus(polynomial, coefficient)
    return (part - part * part).times_plus(polynomial, line)


def _add_powers(total: Lanes, a: Lanes, b: Lanes, p: Lanes) -> Lanes:
    """gap ** p from below, to about 0.2% of the gap."""
    bias = p * -(127 + _CODE_BITS) + (127 + _HEADROOM_BITS)
    for gap in _gaps(a, b):
        logarithm = bent(gap.view(I32, PANEL).to(F32) * 2.0**-23, 0.415, -0.153)
        power = bent(logarithm.call("fmuladd", p, bias).maximum(0), -0.307, -0.08)
        total = total + (power * 2.0**23).to(I32).view(F32, PANEL)
    return total


def _keep_largest(total: Lanes, a: Lanes, b: Lanes, _: Lanes) -> Lanes:
    return _halves(total).maximum(abs(a - b)).view(I32, PANEL)


def _from_norms(total: Lanes, norms: Lanes) -> Lanes:
    return (norms - total - total).to(F32)


def _larger_half(total: Lanes, _: Lanes) -> Lanes:
    return (total & 0xFFFF).maximum(total >> 16).to(F32)


def _scanner(n_queries: int, add: Callable[..., Lanes], finish: Callable[..., Lanes] | None) -> Any:
    """Code that scores `n_queries` against panels, and keeps each query's lowest score."""

    @vectorised(types.void)
    def scan(
        builder: Builder, panels: Memory, queries: Memory, p: Lanes, scores: Memory, lowest: Memory
    ) -> None:
        n_panels, n_pairs = panels.shape[0], panels.shape[1] - 1
        starts = [queries.shape[1] * query for query in range(n_queries)]
        asked_norms = [queries.load(start + n_pairs) for start in starts]
        assume(n_pairs > 0)
        zeros = [constant(builder, I32 if finish else F32, 0, PANEL)] * n_queries

        def score_panel(panel: Lanes, *least: Lanes) -> list[Lanes]:
            first = panel * panels.shape[1]

            def add_pair(pair: Lanes, *totals: Lanes) -> list[Lanes]:
                points = _halves(panels.load((first + pair) * PANEL, PANEL))
                asked = [_halves(queries.load(start + pair).repeat(PANEL)) for start in starts]
                return [
                    add(total, points, one, p) for total, one in zip(totals, asked, strict=True)
                ]

            def add_run(start: Lanes, *totals: Lanes) -> list[Lanes]:
                length = (n_pairs - start).minimum(RUN_PAIRS)
                sums = fold(length, 1, zeros, lambda pair, *some: add_pair(start + pair, *some))
                return [t + (s & 0xFFFF) + (s >> 16) for t, s in zip(totals, sums, strict=True)]

            if add is _add_minima:
                totals = fold(n_pairs, RUN_PAIRS, zeros, add_run)
            else:
                totals = fold(n_pairs, 1, zeros, add_pair)
            norms = panels.load((first + n_pairs) * PANEL, PANEL)
            lower = []
            for query, total in enumerate(totals):
                if finish:
                    total = finish(total, norms + asked_norms[query])
                scores.store(scores.shape[1] * query + panel * PANEL, total)
                half = total.pick(range(PANEL // 2)).minimum(total.pick(range(PANEL // 2, PANEL)))
                lower.append(least[query].minimum(half))
            return lower

        endless = [constant(builder, F32, np.inf, PANEL // 2)] * n_queries
        for query, least in enumerate(fold(n_panels, 1, endless, score_panel)):
            lowest.store(query, least.reduce(Lanes.minimum))

    return scan


def _scanner_of_any_order(n_queries: int) -> Any:
    gaps = _scanner(n_queries, _add_minima, _from_norms)
    squares = _scanner(n_queries, _add_products, _from_norms)
    cubes = _scanner(n_queries, _add_cubes, None)
    fourths = _scanner(n_queries, _add_fourths, None)
    largest = _scanner(n_queries, _keep_largest, _larger_half)
    powers = _scanner(n_queries, _add_powers, None)

    def scan(
        panels: Codes, queries: Codes, p: float, rare: object, scores: Scores, lowest: Scores
    ) -> None:
        order = np.float32(p)
        if rare is None:  # Settled at compile time, so that most jobs compile only these two.
            if p == 2:
                squares(panels, queries, order, scores, lowest)
            else:
                gaps(panels, queries, order, scores, lowest)
        elif p == 3:
            cubes(panels, queries, order, scores, lowest)
        elif p == 4:
            fourths(panels, queries, order, scores, lowest)
        elif p > _HIGHEST_POWER:
            largest(panels, queries, order, scores, lowest)
        else:
            powers(panels, queries, order, scores, lowest)

    return inlined(scan)


scan_one, scan_group = _scanner_of_any_order(1), _scanner_of_any_order(GROUP)


def score_power(p: float) -> float:
    """The power of the distance that a score grows as."""
    return p if p <= _HIGHEST_POWER else 1.0


def rounding_steps(width: int, p: float) -> float:
    """How far coding can move two points apart, in steps."""
    return 1.001 * (width ** (1 / p) if p <= _HIGHEST_POWER else 1.0)


@inlined
def score_bound(steps: float, width: int, p: float) -> float:
    """The highest score of two codes that are at most `steps` apart."""
    if p == 1 or p > _HIGHEST_POWER:
        return steps * (1 + 1e-6)
    if p == 2:
        return steps * steps * (1 + 1e-6)
    float32_drift = 1.002 + width * 2.0**-22
    if p == 3 or p == 4:
        return steps * steps * steps * (steps if p == 4 else 1.0) * float32_drift
    return math.pow(steps * 2.0**-_CODE_BITS, p) * 2.0**_HEADROOM_BITS * float32_drift


@vectorised(types.int64)
def marks(_: Builder, scores: Memory, first: Lanes, bound: Lanes) -> Lanes:
    """A bit for each of the WORD scores from `first` on: whether it is at most `bound`."""
    # A byte at a time, as LLVM gathers the bits of a longer vector one by one.
    bits = [(scores.load(first + lane, 8) <= bound).view(I8) for lane in range(0, WORD, 8)]
    return reduce(Lanes.__add__, ((byte.to(I64) & 0xFF) << 8 * i for i, byte in enumerate(bits)))


@vectorised(types.void)
def blank_from(builder: Builder, scores: Memory, size: Lanes) -> None:
    """Set a word of scores from `size` on to NaN, which passes no comparison."""
    scores.store(size, constant(builder, F32, np.nan, WORD))


@vectorised(types.int64)
def lowest_bit(_: Builder, bits: Lanes) -> Lanes:
    return ((bits & bits * -1) - 1).call("ctpop")
