"""Lists of neighbours: sorting them, cutting them at k units of mass, and grouping their ties."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import (
    I64,
    Builder,
    Lanes,
    Memory,
    constant,
    fold,
    multiples,
    types,
    vectorised,
)
from nearkin.search.kernels.tree import Records

ENTRY = np.dtype([("distance", np.float64), ("point", np.int64), ("mass", np.float64)], align=True)
# Distances, and amounts of mass, that agree to this relative tolerance are equal.
TOLERANCE = 1e-9
# Entries ranked at a time. A list needs this much room past its end.
RANKED = 8
_WORDS = ENTRY.itemsize // 8
# Up to here, comparing all pairs in vectors beats a sort that branches.
_RUN = 96


@vectorised(types.int64)
def _ranks(builder: Builder, run: Memory, first: Lanes) -> Lanes:
    """The ranks within `run` of RANKED entries from `first` on, a byte each."""
    # Four lanes at a time: LLVM would narrow the comparisons of a longer vector, at a cost.
    words = [run.load((first + lane) * _WORDS, 4 * _WORDS) for lane in range(0, RANKED, 4)]
    keys = [[some.pick(range(field, 4 * _WORDS, _WORDS)) for field in (0, 1)] for some in words]

    # Distances are not negative, so their bits order as they do. True counts as −1: it turns the
    # strict comparison into "or equal" where the other entry has the lower point.
    def step(other: Lanes, *ranks: Lanes) -> list[Lanes]:
        distance, point = run.load(other), run.load(other + 1)
        return [
            rank - (distances - (points > point).to(I64) > distance).to(I64)
            for rank, (distances, points) in zip(ranks, keys, strict=True)
        ]

    ranks = fold(run.shape[0] * _WORDS, _WORDS, [constant(builder, I64, 0, 4)] * len(keys), step)
    shifts = multiples(builder, 8, 4)
    return ((ranks[0] << shifts) + (ranks[1] << shifts + 32)).reduce()


@inlined
def _merge(entries: Records, start: int, middle: int, stop: int, spare: Records) -> None:
    """Merge the sorted `spare[middle:stop]` into the sorted `entries[start:middle]`."""
    left, right = middle - 1, stop - 1
    while right >= middle and left >= start:
        ours, theirs = entries[left], spare[right]
        if ours.distance > theirs.distance or (
            ours.distance == theirs.distance and ours.point > theirs.point
        ):
            entries[left + right - middle + 1] = ours
            left -= 1
        else:
            entries[left + right - middle + 1] = theirs
            right -= 1
    for rest in range(right - middle + 1):
        entries[start + rest] = spare[middle + rest]


@inlined
def sort_entries(entries: Records, n_sorted: int, count: int, spare: Records) -> None:
    """Order `entries[:count]` by (distance, point), given that the first `n_sorted` are."""
    for start in range(n_sorted, count, _RUN):
        run = entries[start : min(start + _RUN, count)]
        for first in range(0, len(run), RANKED):
            ranks = _ranks(run, first)
            for lane in range(min(RANKED, len(run) - first)):
                spare[start + (ranks >> 8 * lane & 0xFF)] = run[first + lane]
    length = _RUN
    while length < count - n_sorted:
        for start in range(n_sorted, count - length, 2 * length):
            stop = min(start + 2 * length, count)
            for position in range(start + length, stop):
                entries[position] = spare[position]
            _merge(spare, start, start + length, stop, entries)
        length *= 2
    _merge(entries, np.int64(0), n_sorted, count, spare)


@inlined
def cut_at_mass(entries: Records, count: int, k: float) -> tuple[int, float]:
    """How many of the sorted entries the nearest k units of mass take in, and how far they go."""
    total = 0.0
    for position in range(count):
        total += entries[position].mass
        if total >= k * (1 - TOLERANCE):
            limit = entries[position].distance * (1 + TOLERANCE)
            size = position + 1
            while size < count and entries[size].distance <= limit:
                size += 1
            return size, limit
    return count, np.inf


@kernel
def cut_lists(entries: Records, sizes: Ints, k: float) -> None:
    """Cut consecutive sorted lists at k units of mass, and close up the gaps."""
    start = filled = 0
    for query in range(len(sizes)):
        size, _ = cut_at_mass(entries[start:], sizes[query], k)
        for position in range(size):
            entries[filled + position] = entries[start + position]
        start, filled = start + sizes[query], filled + size
        sizes[query] = size


@kernel
def lay_out(
    rows: Ints,
    entries: Records,
    starts: Ints,
    queries: Ints,
    points: Ints,
    distances: Floats,
    mass: Floats,
    before: Floats,
    tied: Floats,
) -> None:
    """Copy the consecutive lists of the queries `rows` to their places, and group their ties."""
    read = 0
    for query in rows:
        position, stop, nearer = starts[query], starts[query + 1], 0.0
        while position < stop:
            first, group = position, 0.0
            limit = entries[read].distance * (1 + TOLERANCE)
            while position == first or (position < stop and entries[read].distance <= limit):
                entry = entries[read]
                queries[position], points[position] = query, entry.point
                distances[position], mass[position] = entry.distance, entry.mass
                before[position] = nearer
                group += entry.mass
                position, read = position + 1, read + 1
            while first < position:
                tied[first] = group
                first += 1
            nearer += group
