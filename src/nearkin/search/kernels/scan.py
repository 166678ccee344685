"""The flat scan: a packet of queries meets every row, with no tree.

Rows that pass a query's screen wait. Now and then the most promising get a rough distance, which
lowers the bound and rules most of the others out unread. Only those left at the end are measured.

The rows are scattered, so a tenth of them hold about a tenth of a query's neighbours. A bold scan
bounds by that guess, with room for chance. At the end it checks that k units of mass did lie within
the guess, and gives up if they did not.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import called, inlined, kernel
from nearkin.jit.target import GROUP, HAS_VNNI
from nearkin.search.kernels.byte_codes import (
    N_TERMS,
    TILE_PANELS,
    Table,
    encode,
    scan_tile,
    set_table,
)
from nearkin.search.kernels.distances import Points, ball_radius, unit_factor
from nearkin.search.kernels.entries import RANKED, TOLERANCE
from nearkin.search.kernels.power_tables import choose_table
from nearkin.search.kernels.rough import rough_power
from nearkin.search.kernels.screening import WORD, Codes, Scores, blank_from, lowest_bit, marks
from nearkin.search.kernels.selection import cut_for_mass, keep_within, mass_up_to
from nearkin.search.kernels.shortlists import SearchRequest, measure_shortlist, reach_of
from nearkin.search.kernels.strands import fill_run_starts
from nearkin.search.kernels.tree import Records, prefetch_row, prefetch_whole, rows_ahead

# The state of one query of the packet.
SCANNER = np.dtype(
    [
        ("row", np.int64),
        ("n_waiting", np.int64),
        ("n_kept", np.int64),
        ("patience", np.int64),  # So many may wait before some are looked at.
        ("highest", np.float32),  # The rough power within which k units of mass should lie.
        ("rounding", np.float64),  # The length of the error in its codes.
    ],
    align=True,
)
# Powers beyond this may have been cut short.
_HIGHEST_POWER = 1e30


class Flat(NamedTuple):
    order: Ints  # The points, as they lie in the panels.
    panels: Codes
    centre: Floats
    unit: float
    rounding: float  # The longest error in a row's codes.
    error: float  # Of a rough distance: relative,
    noise: float  # and in the unit.
    grain: float  # The mass of the point that a typical unit of mass belongs to.


class ScanWorkspace(NamedTuple):
    scanners: Records
    codes: Codes
    run_starts: Codes
    bounds: Scores  # For each scanner, the highest score that passes.
    scores: Scores
    waiting: NDArray[np.int32]  # For each scanner, places in `order`,
    waiting_scores: Scores
    kept: Ints  # and points with a rough power.
    kept_powers: Scores
    kept_mass: Floats
    shortlists: Records
    allowance: Ints  # One number: the rough distances that this call may still take.
    bold: bool


@kernel
def scan_rows(
    points: Points,
    flat: Flat,
    table: Table,
    request: SearchRequest,
    rows: Ints,
    work: ScanWorkspace,
    sizes: Ints,
    found: Records,
) -> tuple[int, int, bool]:
    """Like `walk.search_rows`, for one packet. `table` is None at order 2."""
    n_scanners, n_tiles = len(work.scanners), len(flat.panels) // TILE_PANELS
    for slot in range(n_scanners):
        scanner, codes = work.scanners[slot], work.codes[slot]
        query = request.queries[rows[slot]][: len(flat.centre)]
        scanner.rounding = encode(query, 1.0, flat.centre, flat.unit, table, np.bool_(True), codes)
        radius = ball_radius(reach_of(request, rows[slot]), 1.0, request.metric)
        highest = (radius / flat.unit) ** request.metric.p
        scanner.highest = highest if highest < _HIGHEST_POWER else np.inf
        scanner.row, work.bounds[slot] = rows[slot], np.inf
        scanner.n_waiting = scanner.n_kept = 0
        scanner.patience = WORD - 1
        if table is not None:
            set_table(codes, *choose_table(np.inf, 1, request.metric.p))
        elif not HAS_VNNI:
            fill_run_starts(codes[:-N_TERMS], work.run_starts[slot])
    for tile in range(n_tiles):
        for first in range(0, n_scanners, GROUP):
            hits = scan_tile(
                flat.panels,
                tile,
                work.codes,
                first,
                work.run_starts,
                table,
                work.bounds,
                work.scores,
            )
            while hits:
                member, hits = lowest_bit(hits), hits & hits - 1
                slot, seen = first + member, (tile + 1) / (n_tiles + 1)
                due = _enqueue(work, np.uint64(slot), np.uint64(member), tile * WORD)
                if due and not _settle(points, flat, table, request, work, slot, seen):
                    return 0, 0, True
    filled, shortlist, spare = 0, work.shortlists[0], work.shortlists[1]
    for slot in range(n_scanners):
        if not _settle(points, flat, table, request, work, slot, 1.0):
            return slot, filled, True
        count = work.scanners[slot].n_kept
        for position in range(count):
            shortlist[position].point = point = work.kept[slot, position]
            prefetch_row(points.cells, point)
            _prefetch_facts(points, point)
        limit = reach_of(request, rows[slot])
        sizes[slot], _ = measure_shortlist(
            points, request, rows[slot], shortlist, np.int64(0), count, limit, spare
        )
        for position in range(sizes[slot]):
            found[filled + position] = shortlist[position]
        filled += sizes[slot]
    return n_scanners, filled, False


@inlined
def _enqueue(work: ScanWorkspace, slot: np.uint64, member: np.uint64, first: int) -> bool:
    """Have the rows that passed wait. Return whether it is time to look at some."""
    scanner, passed = work.scanners[slot], marks(work.scores[member], 0, work.bounds[slot])
    count = np.uint64(scanner.n_waiting)
    while passed:
        lane = lowest_bit(passed)
        work.waiting[slot, count] = first + lane
        work.waiting_scores[slot, count] = work.scores[member, np.uint64(lane)]
        count, passed = count + np.uint64(1), passed & passed - 1
    scanner.n_waiting = count
    return scanner.n_waiting > scanner.patience


@called
def _settle(
    points: Points,
    flat: Flat,
    table: Table,
    request: SearchRequest,
    work: ScanWorkspace,
    slot: int,
    seen: float,
) -> bool:
    """Look at waiting rows in batches, best scores first: at all of them, once the share of the
    rows `seen` is 1. Return False on giving up."""
    scanner, kept = work.scanners[slot], work.kept[slot]
    waiting, scores = work.waiting[slot], work.waiting_scores[slot]
    powers, mass = work.kept_powers[slot], work.kept_mass[slot]
    wanted, most_waiting = request.k * (1 - TOLERANCE / 2), len(waiting) - 2 * WORD
    if work.bold:
        due = seen * request.k
        wanted = min(wanted, due + 3.5 * math.sqrt(due * flat.grain) + 2.5 * flat.grain)
    first_batch = batch = int(min(wanted, len(flat.order))) + 1
    while True:
        cut = cut_for_mass(scores, None, scanner.n_waiting, float(batch))
        n_old = n_kept = scanner.n_kept
        n_left = 0
        for position in range(scanner.n_waiting):
            place, score = waiting[position], scores[position]
            taken = (score <= cut) & (n_kept < len(kept) - WORD)
            kept[np.uint64(n_kept)] = waiting[np.uint64(n_left)] = place
            scores[np.uint64(n_left)] = score
            n_kept, n_left = n_kept + taken, n_left + 1 - taken
        work.allowance[0] -= n_kept - n_old
        _take_rough(points, flat, table, request, scanner.row, kept, powers, mass, n_old, n_kept)
        highest = cut_for_mass(powers, mass, n_kept, wanted)
        if highest < min(scanner.highest, _HIGHEST_POWER):
            scanner.highest = highest
        reach, work.bounds[slot] = _bounds(flat, table, scanner, work.codes[slot], request.metric.p)
        scanner.n_kept = keep_within(powers, kept, mass, n_kept, np.float32(reach))
        scanner.n_waiting = keep_within(scores, waiting, None, n_left, work.bounds[slot])
        crowded = scanner.n_kept + RANKED > work.shortlists.shape[1]
        if crowded or (work.allowance[0] < 0 and len(work.scanners) > 1):
            return False
        if scanner.n_waiting <= (most_waiting // 2 if seen < 1 else 0):
            scanner.patience = min(3 * scanner.n_waiting + 4 * first_batch + 16, most_waiting)
            if seen < 1 or not work.bold or scanner.highest == np.inf:
                return True
            blank_from(powers, scanner.n_kept)
            return mass_up_to(powers, mass, scanner.n_kept, scanner.highest) >= wanted
        batch = min(2 * batch, len(waiting))


@inlined
def _take_rough(
    points: Points,
    flat: Flat,
    table: Table,
    request: SearchRequest,
    row: int,
    kept: Ints,
    powers: Scores,
    mass: Floats,
    start: int,
    stop: int,
) -> None:
    """Turn the places `kept[start:stop]` into points, with their rough powers and their mass."""
    query, own = request.queries[row], request.own[row] if len(request.own) else -1
    for position in range(start, stop):
        kept[position] = point = flat.order[np.uint64(kept[position])]
        _prefetch_facts(points, point)
    n_ahead = rows_ahead(points.cells)
    for position in range(start, min(start + n_ahead, stop)):
        prefetch_whole(points.cells, kept[position])
    scale = 1 / flat.unit
    for position in range(start, stop):
        point, later = np.uint64(kept[position]), kept[min(position + n_ahead, stop - 1)]
        cells, ahead = points.cells[point], points.cells[np.uint64(later)]
        factor = unit_factor(points, point)
        power = rough_power(cells, ahead, factor, query, scale, request.metric.p, table)
        if request.metric.cosine and (factor == 0) != (query[-1] != 0):
            power += scale * scale  # A row of zeros points along a column of its own.
        powers[position] = power
        mass[position] = points.mass[point] if kept[position] != own else 0.0


@inlined
def _prefetch_facts(points: Points, point: int) -> None:
    prefetch_row(points.mass, point)
    if len(points.lengths):
        prefetch_row(points.lengths[point], 0)


@inlined
def _bounds(
    flat: Flat, table: Table, scanner: Records, codes: Codes, p: float
) -> tuple[float, float]:
    """The highest rough power, and the highest score, that a neighbour of the scanner can have."""
    highest = np.float64(scanner.highest)
    if table is None:
        radius = (math.sqrt(highest) + 3 * flat.noise) * (1 + 3 * flat.error)
        return radius * radius, radius * radius if scanner.rounding < np.inf else np.inf
    radius = (highest ** (1 / p) + 3 * flat.noise) * (1 + 3 * flat.error)
    # An error in rounding is known by its length at order 2, and is at most a half in each column.
    steps, width = radius, len(flat.centre)
    for length in (scanner.rounding, flat.rounding):
        steps += length * width ** (1 / p - 0.5) if p < 2 else (2 * length) ** (2 / p) / 2
    set_table(codes, *choose_table(radius, width, p))
    return radius**p, steps**p * (1 + flat.error)
