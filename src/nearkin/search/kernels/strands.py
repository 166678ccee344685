"""Keeping the flat scan's sums within 16 bits, at order 2 on processors without VNNI.

There, widening a product costs as much as taking it. So the products of a run of words are summed
as two strands, the words' low halves and their high ones, and only then widened. Codes are made
coarse enough that the lengths of two strands multiply to under 2 ** 15, and so their sum fits.
"""

import numpy as np

from nearkin.arrays import Floats
from nearkin.jit.compiling import inlined
from nearkin.jit.lanes import Builder, Lanes, Memory, fold_rows, types, vectorised
from nearkin.jit.target import VECTOR_WORDS
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.screening import Codes

RUN_WORDS = 8
# In steps. Rounding adds up to 2 to the length of a strand, and 1 to a pair.
_ROW_STRAND, _QUERY_STRAND, _QUERY_PAIR = 208, 154, 127


def runs_for(width: int) -> int:
    return -(-width // (4 * RUN_WORDS))


@inlined
def least_step(row: Cells, factor: float, centre: Floats, unit: float, is_query: bool) -> float:
    """The finest step, in the common unit, at which a row's codes cannot overflow."""
    strand = _longest_strand(row, factor, centre, 1 / unit)
    if is_query:
        return max(strand / _QUERY_STRAND, _largest_pair(row, factor, centre) / unit / _QUERY_PAIR)
    return strand / _ROW_STRAND


@inlined
def fill_run_starts(words: Codes, starts: Codes) -> None:
    """What a query's sums start from in each run, to undo the rows' shift of 128. On the way they
    may wrap around."""
    for run in range(len(starts)):
        low = high = 0
        for word in words[run * RUN_WORDS : (run + 1) * RUN_WORDS]:
            low -= 128 * int(np.int8(word) + np.int8(word >> 8))
            high -= 128 * int(np.int8(word >> 16) + np.int8(word >> 24))
        starts[run] = (low & 0xFFFF) | (high << 16)


@vectorised(types.float64)
def _largest_pair(_: Builder, row: Memory, factor: Lanes, centre: Memory) -> Lanes:
    """Two products are added at once, and must not wrap: a row's bytes reach 255."""

    def step(_: Lanes, largest: Lanes, x: Lanes, middle: Lanes) -> list[Lanes]:
        cells = x * factor - middle
        sums = cells + cells.pick([lane ^ 1 for lane in range(VECTOR_WORDS)])
        return [abs(sums).maximum(largest)]

    return fold_rows([row, centre], VECTOR_WORDS, 1, step)[0].reduce(Lanes.maximum)


@vectorised(types.float64)
def _longest_strand(_: Builder, row: Memory, factor: Lanes, centre: Memory, scale: Lanes) -> Lanes:
    def step(_: Lanes, longest: Lanes, x: Lanes, middle: Lanes) -> list[Lanes]:
        cells = (x * factor - middle) * scale
        squares, count = cells * cells, 4 * RUN_WORDS
        while count > 4:
            count //= 2
            squares = squares.pick(range(count)) + squares.pick(range(count, 2 * count))
        strands = squares + squares.pick([1, 0, 3, 2])
        return [strands.pick([0, 1, 2, 3] * RUN_WORDS).maximum(longest)]

    (longest,) = fold_rows([row, centre], 4 * RUN_WORDS, 1, step)
    return longest.pick(range(4)).reduce(Lanes.maximum).call("sqrt")
