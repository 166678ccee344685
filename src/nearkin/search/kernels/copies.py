"""Identical rows: finding them by hashing, and listing them again after a search."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import (
    F64,
    I64,
    Builder,
    Lanes,
    Memory,
    Operand,
    fold_rows,
    multiples,
    types,
    vectorised,
)
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.entries import sort_entries
from nearkin.search.kernels.tree import Records

# 2 ** 64 divided by the golden ratio: odd, and without pattern in its bits.
_MIXER = 0x9E3779B97F4A7C15 - 2**64
# Each step of a chain must wait for the product before it, so several run side by side.
_CHAINS = 8


@vectorised(types.int64)
def _bits(_: Builder, value: Lanes) -> Lanes:
    """A float's bits. Adding zero makes −0.0 into 0.0."""
    return (value.to(F64) + 0).view(I64)


def _mix(state: Lanes, word: Operand) -> Lanes:
    # Round numbers differ only in their high bits, which a product alone would never bring down.
    state = state + word
    return (state + (state >> 32)) * _MIXER


@vectorised(types.int64)
def _hash(builder: Builder, row: Memory, label: Lanes) -> Lanes:
    def step(_: Lanes, state: Lanes, x: Lanes) -> list[Lanes]:
        return [_mix(state, (x + 0).view(I64, _CHAINS))]

    (state,) = fold_rows([row], _CHAINS, 1, step, I64)
    # A different number for each chain makes the order of the columns count.
    state = _mix(_mix(state, multiples(builder, 2**40 + 1, _CHAINS)), 0)
    return _mix(_mix(_mix(label, 0), (state + (state >> 29)).reduce()), 0)


@kernel
def hash_rows(points: Cells, labels: Ints, hashes: Ints) -> None:
    for row in range(len(points)):
        hashes[row] = _hash(points[row], labels[row])


@inlined
def _identical(a: Cells, b: Cells) -> bool:
    differences = 0
    for column in range(len(a)):
        differences |= _bits(a[column]) ^ _bits(b[column])
    return differences == 0


@kernel
def number_distinct(
    points: Cells,
    labels: Ints,
    hashes: Ints,
    rows: tuple[int, int],
    n_distinct: int,
    table: Ints,
    first: Ints,
    inverse: Ints,
) -> int:
    """Number the distinct pairs in a range of rows, and return how many there are so far.

    `table` is an open-addressed hash table of a power of two slots, holding row + 1 or zero.
    """
    last_slot = len(table) - 1
    for row in range(rows[0], rows[1]):
        slot = hashes[row] >> 24 & last_slot
        while table[slot]:
            other = table[slot] - 1
            alike = hashes[other] == hashes[row] and labels[other] == labels[row]
            if alike and _identical(points[other], points[row]):
                inverse[row] = inverse[other]
                break
            slot = (slot + 1) & last_slot
        else:
            table[slot], first[n_distinct], inverse[row] = row + 1, row, n_distinct
            n_distinct += 1
    return n_distinct


@kernel
def list_copies(
    nearest: Records, next_copy: Ints, lists: Records, distances: Floats, indices: Ints
) -> None:
    """Turn each query's k nearest distinct points into its k nearest rows.

    A point is named by its first row, and `next_copy` leads from there through the others to −1.
    """
    k, rows = indices.shape[1], lists[0]
    for query in range(len(nearest)):
        count = 0
        for entry in nearest[query]:
            if count >= k and entry.distance > rows[count - 1].distance:
                break
            row, stop = entry.point, count + k
            while row >= 0 and count < stop:
                rows[count].distance, rows[count].point = entry.distance, row
                row, count = next_copy[row], count + 1
        sort_entries(rows, np.int64(0), count, lists[1])
        for rank in range(k):
            distances[query, rank], indices[query, rank] = rows[rank].distance, rows[rank].point
