"""The flat scan's screen: rows as one byte a column, scored a tile at a time.

A row is centred and put into a common unit, giving y, and then coded as step × code + error.

At order 2 each row has its own step. For a query z, the product z·y is the product of the codes to
within |z| |y's error| + |z's error| |y|, so a score is a lower bound on the squared distance.

At other orders the step is 1. A score is Σ gap × table[gap] over the gaps between codes, where the
table holds a multiple of gap ** (p − 1), rounded down. Codes and gaps that do not fit a byte are
cut short, which only lowers the score.

Codes are packed four columns to a word. A panel holds 16 rows: a vector of 16 words for each four
columns, and then N_TERMS vectors of float32 terms. A coded query has the same words and terms.
"""

import math
from functools import reduce
from itertools import cycle
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Builder,
    Lanes,
    Memory,
    assume,
    constant,
    fold,
    fold_rows,
    types,
    vectorised,
)
from nearkin.jit.target import (
    BLOCK_VECTORS,
    GROUP,
    HAS_VNNI,
    VECTOR_WORDS,
    WORDS_A_STEP,
    add_byte_products,
    as_bytes,
    look_up,
    paired_products,
    widened,
)
from nearkin.search.kernels.distances import Cells, Points, unit_factor
from nearkin.search.kernels.screening import PANEL, WORD, Codes, put_in_panel
from nearkin.search.kernels.strands import RUN_WORDS, least_step
from nearkin.search.kernels.tree import prefetch_row, prefetch_whole, rows_ahead

# None at order 2. A kernel is compiled for one case or the other.
Table: TypeAlias = NDArray[np.int8] | None

TILE_PANELS = WORD // PANEL
N_TERMS = 5
LARGEST_CODE = 127
# A row longer than this, in the common unit, would take scores out of float32's range.
_LONGEST = 1e15
# More than all the rounding of a score in float32, relative to its terms.
_DRIFT = 2e-6
_LANES = VECTOR_WORDS


@vectorised(types.float64)
def _largest_cell(_: Builder, row: Memory, factor: Lanes, centre: Memory) -> Lanes:
    def step(_: Lanes, largest: Lanes, x: Lanes, middle: Lanes) -> list[Lanes]:
        return [abs(x * factor - middle).maximum(largest)]

    return fold_rows([row, centre], _LANES, 1, step)[0].reduce(Lanes.maximum)


@vectorised(types.UniTuple(types.float64, 3))
def _encode(
    _: Builder, row: Memory, factor: Lanes, centre: Memory, scale: Lanes, shift: Lanes, out: Memory
) -> list[Lanes]:
    """Write the codes plus `shift`. Return, in steps, the squares of the length and of the error
    in rounding, and the sum of the codes."""

    def step(
        column: Lanes, length: Lanes, error: Lanes, total: Lanes, x: Lanes, middle: Lanes
    ) -> list[Lanes]:
        steps = (x * factor - middle) * scale
        within = steps.maximum(-LARGEST_CODE).minimum(LARGEST_CODE)
        code = within.call("rint")
        out.store(column >> 2, (code.to(I32) + shift.to(I32)).to(I8))
        return [steps.times_plus(steps, length), (within - code).squared_plus(error), total + code]

    return [total.reduce() for total in fold_rows([row, centre], _LANES, 3, step)]


@inlined
def encode(
    row: Cells, factor: float, centre: Floats, unit: float, table: Table, is_query: bool, out: Codes
) -> float:
    """Write a row's codes and terms, and return the length of its error in rounding.

    A row too long to be coded gets zeros, and an infinite error.
    """
    step, shift = 1.0, 0
    if table is None:
        step = _largest_cell(row, factor, centre) / LARGEST_CODE / unit
        if not HAS_VNNI:
            step = max(step, least_step(row, factor, centre, unit, is_query))
        step = max(step, 1 / _LONGEST)
        # One side of a product is unsigned. A query's sums start so as to undo the shift.
        shift = 0 if is_query else 128
    squares, errors, total = _encode(row, factor, centre, 1 / (step * unit), shift, out)
    length, error = math.sqrt(squares) * step, math.sqrt(errors) * step
    first = len(out) - N_TERMS
    out[first] = out[first + 1] = 0
    if not length < _LONGEST:
        for word in range(len(out)):
            out[word] = 0
        return np.inf
    if table is None:
        out[first] = -128 * int(total) * HAS_VNNI
        _put_float(out, first + 1, length * length * (1 - _DRIFT))
        _put_float(out, first + 2, -2 * step if is_query else step)
        _put_float(out, first + 3, -2 * length if is_query else error + _DRIFT * (length + error))
        _put_float(out, first + 4, -2 * error if is_query else (length + error) * (1 + _DRIFT))
    return error


@inlined
def set_table(query: Codes, start: int, factor: float) -> None:
    """Have a coded query use the table at `start`, and multiply its sums by `factor`."""
    first = len(query) - N_TERMS
    _put_float(query, first + 2, factor)
    query[first + 3] = start


@vectorised(types.void)
def _put_float(_: Builder, words: Memory, position: Lanes, value: Lanes) -> None:
    words.store(position, value.to(F32))


def words_for(width: int) -> int:
    """The length of a coded row. Words past its columns must start as zeros."""
    return -(-width // (4 * WORDS_A_STEP)) * WORDS_A_STEP + N_TERMS


@kernel
def fill_panels(
    points: Points,
    rows: Ints,
    centre: Floats,
    unit: float,
    table: Table,
    panels: Codes,
    codes: Codes,
) -> float:
    """Code `rows`. Return the longest error in rounding, or infinity if a row cannot be coded."""
    worst, n_ahead = 0.0, rows_ahead(points.cells)
    for slot in range(len(panels) * PANEL):
        if slot < len(rows):
            later = rows[min(slot + n_ahead, len(rows) - 1)]
            prefetch_whole(points.cells, later)
            if len(points.lengths):
                prefetch_row(points.lengths[later], 0)
            row, factor = points.cells[rows[slot]], unit_factor(points, rows[slot])
            worst = max(worst, encode(row, factor, centre, unit, table, np.bool_(False), codes))
        else:
            _put_float(codes, panels.shape[1] - N_TERMS + 1, np.nan)  # It passes no comparison.
        put_in_panel(codes, panels[slot // PANEL], slot % PANEL)
    return worst


@vectorised(types.int64)
def scan_tile(
    builder: Builder,
    panels: Memory,
    tile: Lanes,
    queries: Memory,
    first: Lanes,
    run_starts: Memory,
    table: Memory | None,
    bounds: Memory,
    scores: Memory,
) -> Lanes:
    """Score GROUP queries from `first` on against the WORD rows of a tile.

    The result has a bit for each query that has a score within its bound.
    """
    n_words = panels.shape[1] - N_TERMS
    starts = [(first + query) * queries.shape[1] for query in range(GROUP)]
    assume(n_words > 0)

    def factors(start: Lanes, rows: Lanes, query: Lanes) -> tuple[Lanes, Lanes]:
        if table is None:
            return rows, query
        gaps = abs(rows.call("ssub.sat", query))
        return gaps, look_up(table, queries.load(start + n_words + 3).to(I64), gaps)

    def for_block(words: Memory, places: list[Lanes], offset: Lanes) -> list[Lanes]:
        """A word of each query, for each of its vectors of sums."""
        loaded = [words.load(place + offset).repeat(VECTOR_WORDS) for place in places]
        return [word for word in loaded for _ in range(n_vectors)]

    def score_block(lane: Lanes, *least: Lanes) -> list[Lanes]:
        lanes = [lane + vector * VECTOR_WORDS for vector in range(n_vectors)]
        places = [
            (tile * TILE_PANELS + (each >> 4)) * panels.shape[1] * PANEL + (each & PANEL - 1)
            for each in lanes
        ]

        def row_words(word: Lanes) -> list[Lanes]:
            return [panels.load(place + word * PANEL, VECTOR_WORDS) for place in places]

        def add_words(word: Lanes, *totals: Lanes) -> list[Lanes]:
            words = [word + step for step in range(WORDS_A_STEP)]
            added: list[Lanes] = []
            vectors = [
                list(map(as_bytes, each)) for each in zip(*map(row_words, words), strict=True)
            ]
            for start in starts:
                asked = [
                    as_bytes(queries.load(start + each).repeat(VECTOR_WORDS)) for each in words
                ]
                for rows in vectors:
                    pairs = [factors(start, *pair) for pair in zip(rows, asked, strict=True)]
                    added.append(add_byte_products(totals[len(added)], pairs))
            return added

        def add_run(run: Lanes, *totals: Lanes) -> list[Lanes]:
            def add_pairs(step: Lanes, *sums: Lanes) -> list[Lanes]:
                word = run * RUN_WORDS + step
                vectors = list(map(as_bytes, row_words(word)))
                asked = map(as_bytes, for_block(queries, starts, word))
                pairs = zip(sums, cycle(vectors), asked)
                return [total + paired_products(*both) for total, *both in pairs]

            places = [(first + query) * run_starts.shape[1] for query in range(GROUP)]
            sums = [each.view(I16, 2 * VECTOR_WORDS) for each in for_block(run_starts, places, run)]
            sums = fold((n_words - run * RUN_WORDS).minimum(RUN_WORDS), 1, sums, add_pairs)
            return [total + widened(each) for total, each in zip(totals, sums, strict=True)]

        shifts = for_block(queries, starts, n_words)
        if table is None and not HAS_VNNI:
            totals = iter(fold(run_starts.shape[1], 1, shifts, add_run))
        else:
            totals = iter(fold(n_words, WORDS_A_STEP, shifts, add_words))
        lowest = list(least)
        for query, start in enumerate(starts):
            asked = [queries.load(start + n_words + term).view(F32) for term in range(1, N_TERMS)]
            terms = zip(*(row_words(n_words + term) for term in range(1, N_TERMS)), strict=True)
            for each, row_terms in zip(lanes, terms, strict=True):
                square, step, error, length = (term.view(F32, VECTOR_WORDS) for term in row_terms)
                score = next(totals).to(F32)
                if table is None:
                    score = (score * step).times_plus(asked[1], square + asked[0])
                    score = length.times_plus(asked[3], error.times_plus(asked[2], score))
                else:
                    score = score.times_plus(asked[1], square)
                scores.store(each + query * WORD, score)
                lowest[query] = score.minimum(lowest[query])
        return lowest

    n_vectors = BLOCK_VECTORS if table is None else BLOCK_VECTORS // 2
    endless = [constant(builder, F32, np.inf, VECTOR_WORDS)] * GROUP
    lowest = fold(constant(builder, I64, WORD), n_vectors * VECTOR_WORDS, endless, score_block)
    within = ((some <= bounds.load(first + query)).bits() for query, some in enumerate(lowest))
    return reduce(
        Lanes.__or__, (bits.is_not(0).bits() << query for query, bits in enumerate(within))
    )
