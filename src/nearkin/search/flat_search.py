"""The search by flat scan: whether it suits some points, and how they are coded for it."""

import math

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.target import GROUP, HAS_BYTES, HAS_VNNI
from nearkin.search.boundary import at_unit_length, frozen
from nearkin.search.engine import Engine, Room, aligned_codes, scattered
from nearkin.search.kernels.byte_codes import (
    LARGEST_CODE,
    TILE_PANELS,
    Table,
    fill_panels,
    words_for,
)
from nearkin.search.kernels.distances import Metric, Points
from nearkin.search.kernels.entries import ENTRY
from nearkin.search.kernels.power_tables import power_tables
from nearkin.search.kernels.rough import rough_error
from nearkin.search.kernels.scan import SCANNER, Flat, ScanWorkspace, scan_rows
from nearkin.search.kernels.screening import PANEL, WORD
from nearkin.search.kernels.shortlists import SearchRequest
from nearkin.search.kernels.strands import runs_for
from nearkin.search.kernels.tree import Records
from nearkin.search.threads import map_threads, spans

_LEAST_POINTS, _LEAST_CELLS = 1_000, 250_000
# With more columns, sums of products would leave 32 bits.
_WIDTHS = range(8, 60_000)
_HIGHEST_ORDER = 8
# A query's nearest row must be about this far, in squares, beside a typical one.
_LEAST_CONTRAST = 0.05
_MOST_POINTS_ANYWAY = 200_000
# The share of pairs of rows that may lie within two steps a column of each other.
_MOST_BLURRED = 0.25
_SAMPLED_ROWS, _SAMPLED_QUERIES, _SAMPLED_GAPS = 256, 16, 8_192
# The share of all powers that may be lost by cutting long gaps short.
_CUT_SHORT = 0.01
_CELLS_A_CALL = 500_000


class FlatSearch(Engine):
    def __init__(self, points: Points, metric: Metric, flat: Flat, table: Table) -> None:
        self.points, self.metric, self.n_points = points, metric, len(flat.order)
        self._flat, self._table = flat, table
        self.group, self.packet, self.least_packet = GROUP, 192, 96
        slowness = (1 if table is None else 3) * (1 if HAS_VNNI else 4)
        self.query_work = slowness * self.n_points * (len(flat.centre) + 32) // 8
        self.point_work = len(flat.centre) // 8 + 10

    def capacity(self, expected: int) -> int:
        return 2 * expected + 128

    def search_some(
        self, request: SearchRequest, rows: Ints, room: Room, sizes: Ints, found: Records
    ) -> tuple[int, int, bool]:
        packet, capacity, allowance, first_try = room
        n_grouped, kept = -(-packet // GROUP) * GROUP, (packet, 2 * capacity + WORD)
        waiting = packet, min(12 * capacity, 2 * self.n_points) + 2 * WORD
        work = ScanWorkspace(
            scanners=np.empty(packet, SCANNER),
            codes=np.zeros((n_grouped, self._flat.panels.shape[1]), np.int32),
            run_starts=np.zeros((n_grouped, runs_for(len(self._flat.centre))), np.int32),
            bounds=np.full(n_grouped, np.nan, np.float32),
            scores=np.empty((GROUP, WORD), np.float32),
            waiting=np.empty(waiting, np.int32),
            waiting_scores=np.empty(waiting, np.float32),
            kept=np.empty(kept, np.int64),
            kept_powers=np.empty(kept, np.float32),
            kept_mass=np.empty(kept),
            shortlists=np.empty((2, capacity), ENTRY),
            allowance=np.array([allowance + 4 * packet * capacity], np.int64),
            bold=first_try and not len(request.reach),
        )
        return scan_rows(self.points, self._flat, self._table, request, rows, work, sizes, found)


def flat_search(
    points: Points, order: Ints, metric: Metric, n_jobs: int | None
) -> FlatSearch | None:
    """The flat scan of the points in `order`, or None where the tree would do better."""
    width, p = points.cells.shape[1], metric.p
    large = len(order) >= _LEAST_POINTS and (p != 2 or len(order) * width >= _LEAST_CELLS)
    suited = width in _WIDTHS and 1 < p <= _HIGHEST_ORDER and not len(points.radii)
    if not (HAS_BYTES and large and suited and _moderate(points.lengths[:, 0])):
        return None
    with np.errstate(all="ignore"):
        sample = _sample(points, order, metric)
        centre = sample.mean(axis=0)
        sample -= centre
        unit = _longest_gap(sample, p) / LARGEST_CODE
        if not (_moderate(np.array([unit])) and _beats_tree(sample / unit, len(order), p)):
            return None
    order, table = order[scattered(len(order), len(order))], None if p == 2 else power_tables(p)
    n_words = words_for(width)
    panels = aligned_codes((-(-len(order) // WORD) * TILE_PANELS, n_words, PANEL))

    def fill(some: slice) -> float:
        rows, codes = order[some.start * PANEL : some.stop * PANEL], np.zeros(n_words, np.int32)
        return fill_panels(points, rows, centre, unit, table, panels[some], codes)

    rounding = max(map_threads(fill, spans(len(panels), _CELLS_A_CALL // (PANEL * width)), n_jobs))
    if rounding == np.inf:
        return None
    # Rows at unit length are rounded, and powers of tiny gaps underflow.
    noise = 1e-14 / unit * metric.cosine + (width * 1e-30) ** (1 / p)
    mass = points.mass[order] / (heaviest := points.mass.max())
    grain = float(np.square(mass).sum() / mass.sum() * heaviest)
    flat = Flat(order, panels, centre, unit, rounding, rough_error(width, p), noise, grain)
    return FlatSearch(points, metric, flat, table)


def _moderate(sizes: Floats) -> bool:
    return bool(((sizes > 1e-100) & (sizes < 1e100)).all())


def _sample(points: Points, order: Ints, metric: Metric) -> Floats:
    rows = points.cells[order[scattered(len(order), _SAMPLED_ROWS)]]
    if metric.cosine:
        return at_unit_length(frozen(rows, rows.dtype.type))[:, :-1].copy()
    return rows.astype(np.float64, copy=False)


def _beats_tree(sample: Floats, n_points: int, p: float) -> bool:
    """Judged on a centred sample, in steps. Either answer gives the same neighbours."""
    asked = np.arange(_SAMPLED_QUERIES)
    squares = np.einsum("ij,ij->i", sample, sample)
    # Not by BLAS, whose threads would go on spinning beside ours.
    apart = squares + squares[asked, None] - 2 * np.einsum("qj,ij->qi", sample[asked], sample)
    apart[asked, asked] = np.inf
    # Where even the nearest row is far, no box can be skipped, and bytes tell neighbours apart.
    shares = np.sort(apart.min(axis=1) / (squares[asked] + squares.mean()))
    if shares[len(shares) // 4] ** math.log(n_points, len(sample)) >= _LEAST_CONTRAST:
        return True
    # At other orders the tree scores so slowly that it must skip nearly all of very many rows.
    blurred = np.mean(apart < 4 * sample.shape[1])
    return p not in (2, 3, 4) and n_points <= _MOST_POINTS_ANYWAY and bool(blurred < _MOST_BLURRED)


def _longest_gap(sample: Floats, p: float) -> float:
    """The gap that a byte should reach. A shorter one gives finer codes, but cuts more short."""
    half = len(sample) // 2
    gaps = np.abs(sample[:half] - sample[half : 2 * half]).ravel()
    gaps = np.sort(gaps[scattered(len(gaps), _SAMPLED_GAPS)])[::-1]
    powers = (gaps / gaps[0]) ** p
    lost = powers.cumsum() - powers * np.arange(1, len(gaps) + 1)
    return float(gaps[np.count_nonzero(lost <= _CUT_SHORT * powers.sum()) - 1])
