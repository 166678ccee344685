"""Whether a row is of the kind that a model was trained on.

A row is unfamiliar if it is far from every training row, or if a cell that matters is out of range
or unknown. Columns count by the relevance that the caller gives them, and no target is read.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.explain.usual_cells import UsualCells
from nearkin.search import PointIndex, collapse
from nearkin.search.threads import spans
from nearkin.tables.examples import Examples
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.tables.wild import tame
from nearkin.views.yardstick import by_column, fit_yardstick, stretch_factors

DEFAULT_QUANTILE = 0.99

INDEXED_ROWS = 100_000
_MEASURED_ROWS = 2000
# Unknown cells matter from half the relevance of the leading column, or this if it is more.
_LEAST_LOST = 0.02
_NEAREST_LIMIT = 1e-100
_FIRST_TIER, _TIER_GROWTH = 2048, 6
_BLOCK_ROWS, _BLOCK_CELLS = 2**15, 2**20
_CELLS_FOR_A_SCAN = 2**21


@dataclass(frozen=True, eq=False)
class Unfamiliarity:
    """Why rows are unfamiliar, with an entry for each."""

    far: Bools
    """From every training row."""
    unknown: Ints
    """How many cells are missing, or hold a category that training did not have."""
    mostly_unknown: Bools
    out_of_range: Bools
    """Rows × columns."""
    lost: Bools
    """Rows × columns: unknown cells that matter, of a kind that training seldom had."""

    @property
    def unfamiliar(self) -> Bools:
        return self.far | self.mostly_unknown | (self.out_of_range | self.lost).any(axis=1)


class Familiarity:
    """The training rows on the yardstick.

    Most rows have some training row within the limit, and any such row settles the question. So
    the distinct points are shuffled into ever larger tiers, and few queries search them all.

    Of a very large table only a sample is indexed, and sets the limit, which is then a little
    wide. A query that is far from the sample is still checked against every row.

    `relevance` holds each column's share, and only `used` columns count. `dates` have no part in
    the distance, since new rows come later: they are out of range only by more than their span.
    """

    def __init__(self, table: Examples, relevance: Floats, used: Bools, dates: Bools) -> None:
        examples = table
        if len(table) > INDEXED_ROWS:
            examples = table.take(table.sample(INDEXED_ROWS, np.random.default_rng(0)))
        view = fit_yardstick(examples, stretch_factors(relevance) * (used & ~dates))
        self._examples, self._view, self._relevance, self._used = examples, view, relevance, used
        self._unindexed = table.cells if len(table) > len(examples) else table.cells[:0]
        self.usual = UsualCells(examples, relevance, dates)
        for block in self._blocks(len(table)):
            self.usual.admit(table.cells[block])
        points = view.points(examples.cells)
        first, inverse = collapse(points)
        rng = np.random.default_rng(0)
        shuffled = rng.permutation(len(first))
        self._measured = examples.sample(_MEASURED_ROWS, rng)
        self._rows = first[shuffled]
        self._own = np.argsort(shuffled)[inverse[self._measured]]
        large = points.size > _CELLS_FOR_A_SCAN
        self._tiers = [
            (tier, PointIndex(points[self._rows[tier]], may_scan=large))
            for tier in _tiers(len(first))
        ]
        self._limits: dict[float, tuple[float, float]] = {}

    def assess(
        self, cells: Floats, quantile: float, n_jobs: int | None, new: NewValues = NONE_NEW
    ) -> Unfamiliarity:
        farthest, most_unknown = self.limits(quantile, n_jobs)
        distances, unknown = np.empty(len(cells)), np.empty(len(cells), dtype=np.int64)
        outside, lost = np.zeros((2, *cells.shape), dtype=bool)
        for block in self._blocks(len(cells)):
            points = self._view.points(cells[block], new)
            distances[block] = self.nearest(points, farthest, n_jobs)
            unknown[block] = self.usual.count_unknown(cells[block])
            outside[block] = self.usual.out_of_range(cells[block]) & self._used
            if unknown[block].any():
                lost[block] = self._lost(cells[block], quantile)
        far = np.flatnonzero(distances > farthest)
        for block in self._blocks(len(far)):
            rows = far[block]
            points = self._view.points(cells[rows], new)
            distances[rows] = self._rescan(points, distances[rows], farthest, n_jobs)
        blank = (unknown == cells.shape[1]) & (unknown > 0)
        mostly_unknown = (unknown > most_unknown) | blank
        return Unfamiliarity(distances > farthest, unknown, mostly_unknown, outside, lost)

    def gaps(self, cells: Floats, new: NewValues) -> Floats:
        """For one row, each column's part of the squared distance to the nearest indexed row."""
        point = self._view.points(cells[None, :], new)
        found = [(self._rows[tier], index.search(point, 1)) for tier, index in self._tiers]
        rows, near = min(found, key=lambda each: each[1].distances[0])
        nearest = self._view.points(self._examples.cells[rows[near.points[:1]]])
        return by_column((point - nearest) ** 2, self._view.basis.sources, len(cells))[0]

    def _lost(self, cells: Floats, quantile: float) -> Bools:
        unknown = self.usual.seldom_unknown(cells, 1 - quantile) & self._used
        enough = max(self._relevance.max(initial=0) / 2, _LEAST_LOST)
        return unknown & (unknown @ self._relevance >= enough)[:, None]

    def limits(self, quantile: float, n_jobs: int | None) -> tuple[float, float]:
        """The greatest familiar distance, and the most unknown cells in a familiar row."""
        if quantile not in self._limits:
            cells = tame(self._examples).cells[self._measured]  # or a wild one might set the limit
            gap = self._gap_quantile(self._view.points(cells), quantile, n_jobs)
            # Where training rows are themselves mostly empty, such a row is nothing new.
            unknown = self._quantile(self.usual.count_unknown(cells), quantile)
            farthest = max(gap * (1 + 1e-9), _NEAREST_LIMIT)
            self._limits[quantile] = farthest, max(unknown, cells.shape[1] / 2)
        return self._limits[quantile]

    def _gap_quantile(self, points: Floats, quantile: float, n_jobs: int | None) -> float:
        """Of the distances from training rows to the rest, which leaves out a row's copies too:
        with every row present twice the limit would be 0, and all new rows unfamiliar."""
        rough = self.nearest(points, np.inf, n_jobs, self._own)
        if len(self._tiers) == 1:
            return self._quantile(rough, quantile)
        # The rows that look loneliest give a floor, and only gaps above it need to be exact.
        lonely = rough >= self._quantile(rough, quantile**4)
        gaps = np.zeros(len(points))
        gaps[lonely] = self.nearest(points[lonely], 0.0, n_jobs, self._own[lonely])
        floor = self._quantile(gaps, quantile)
        gaps[~lonely] = self.nearest(points[~lonely], floor, n_jobs, self._own[~lonely])
        return self._quantile(gaps, quantile)

    def _quantile(self, measures: Floats | Ints, quantile: float) -> float:
        mass = self._examples.mass[self._measured]
        return float(np.quantile(measures, quantile, method="inverted_cdf", weights=mass))

    def nearest(
        self, points: Floats, enough: float, n_jobs: int | None, own: Ints | None = None
    ) -> Floats:
        """The distance to the nearest training row, or to any that lies within `enough`."""
        distances = np.full(len(points), np.inf)
        pending = np.arange(len(points))
        for tier, index in self._tiers:
            skipped = None if own is None else _within(own[pending], tier)
            found = index.search(points[pending], 1, own=skipped, n_jobs=n_jobs)
            np.minimum.at(distances, pending[found.queries], found.distances)
            pending = pending[distances[pending] > enough]
            if not len(pending):
                break
        return distances

    def _rescan(
        self, points: Floats, distances: Floats, enough: float, n_jobs: int | None
    ) -> Floats:
        """Lower `distances` by going through the whole table, in pieces that are not kept."""
        for piece in self._blocks(len(self._unindexed)):
            pending = np.flatnonzero(distances > enough)
            if not len(pending):
                break
            index = PointIndex(self._view.points(self._unindexed[piece]))
            found = index.search(points[pending], 1, n_jobs=n_jobs)
            np.minimum.at(distances, pending[found.queries], found.distances)
        return distances

    def _blocks(self, count: int) -> list[slice]:
        return spans(count, min(_BLOCK_ROWS, _BLOCK_CELLS // self._view.basis.width + 1))


def _tiers(count: int) -> list[slice]:
    stops = [_FIRST_TIER]
    while 2 * stops[-1] < count:
        stops.append(stops[-1] * _TIER_GROWTH)
    return [slice(*ends) for ends in pairwise([0, *stops[:-1], count])]


def _within(points: Ints, tier: slice) -> Ints:
    return np.where((tier.start <= points) & (points < tier.stop), points - tier.start, -1)
