"""Identical rows: finding them by hashing, and listing them again after a search."""

import numpy as np
from numba import types

from nearkin.arrays import Floats, Ints
from nearkin.search.kernels.compiling import inlined, kernel
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.entries import sort_entries
from nearkin.search.kernels.lanes import F64, I64, Builder, Lanes, vectorised
from nearkin.search.kernels.tree import Records

# 2 ** 64 divided by the golden ratio: odd, and without pattern in its bits.
_MIXER = 0x9E3779B97F4A7C15 - 2**64


@vectorised(types.int64)
def _bits(_: Builder, value: Lanes) -> Lanes:
    """A float's bits. Adding zero makes −0.0 into 0.0."""
    return (value.to(F64) + 0).view(I64)


@vectorised(types.int64)
def _mix(_: Builder, state: Lanes, word: Lanes) -> Lanes:
    # Round numbers differ only in their high bits, which a product alone would never bring down.
    state = state + word
    return (state + (state >> 32)) * _MIXER


@kernel
def hash_rows(points: Cells, labels: Ints, hashes: Ints) -> None:
    width = points.shape[1]
    for row in range(len(points)):
        # Two chains, as each step must wait for the product before it.
        even, odd = labels[row] * _MIXER, 1
        for pair in range(width // 2):
            even = _mix(even, _bits(points[row, 2 * pair]))
            odd = _mix(odd, _bits(points[row, 2 * pair + 1]))
        if width % 2:
            even = _mix(even, _bits(points[row, width - 1]))
        hashes[row] = _mix(_mix(_mix(even, 0), odd), 0)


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
