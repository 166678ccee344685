"""Whether a row is of the kind that a model was trained on.

Distance is measured on a yardstick that sees no label and every column, so that the answer is
the same for every model of a table, and a model cannot hide a strange cell by ignoring it.
"""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.search import PointIndex, collapse
from nearkin.tables.columns import UNSEEN
from nearkin.tables.examples import Examples
from nearkin.views.basis import fit_basis
from nearkin.views.encodings import Encoding, OneHot, check_view_size
from nearkin.views.vectors import fit_whole_vector
from nearkin.views.view import View

DEFAULT_QUANTILE = 0.99

INDEXED_ROWS = 100_000
_MEASURED_ROWS = 2000
_MOST_SLOTS = 12
# Far beyond any training row, yet near enough that not all rows are tied for nearest.
_CLIP = 1e4
_NEAREST_LIMIT = 1e-100
_FIRST_TIER, _TIER_GROWTH = 2048, 6
_BLOCK_ROWS, _BLOCK_CELLS = 2**15, 2**20


@dataclass(frozen=True, eq=False)
class Unfamiliarity:
    """Why rows are unfamiliar, with an entry for each."""

    reach: Floats
    """The distance to the nearest training row over the limit; exact only where it is above 1."""
    unknown: Ints
    """How many cells are missing, or hold a category that training did not have."""
    mostly_unknown: Bools

    @property
    def far(self) -> Bools:
        return self.reach > 1

    @property
    def unfamiliar(self) -> Bools:
        return self.far | self.mostly_unknown


class Familiarity:
    """The training rows on the yardstick.

    Most rows have some training row within the limit, and any such row settles the question. So
    the distinct points are shuffled into ever larger tiers, and few queries search them all.

    Of a very large table only a sample is indexed, and sets the limit, which is then a little
    wide. A query that is far from the sample is still checked against every row.
    """

    def __init__(self, examples: Examples, view: View, all_cells: Floats) -> None:
        self._examples, self._view = examples, view
        self._unindexed = all_cells if len(all_cells) > len(examples) else all_cells[:0]
        points = view.points(examples.cells)
        first, inverse = collapse(points)
        rng = np.random.default_rng(0)
        shuffled = rng.permutation(len(first))
        self._measured = examples.sample(_MEASURED_ROWS, rng)
        self._own = np.argsort(shuffled)[inverse[self._measured]]
        self._tiers = [
            (tier, PointIndex(points[first[shuffled[tier]]])) for tier in _tiers(len(first))
        ]
        self._limits: dict[float, tuple[float, float]] = {}

    def assess(self, cells: Floats, quantile: float, n_jobs: int | None) -> Unfamiliarity:
        farthest, most_unknown = self.limits(quantile, n_jobs)
        distances, unknown = np.empty(len(cells)), np.empty(len(cells), dtype=np.int64)
        for block in self._blocks(len(cells)):
            distances[block] = self.nearest(self._view.points(cells[block]), farthest, n_jobs)
            unknown[block] = count_unknown(cells[block], self._examples.levels)
        far = np.flatnonzero(distances > farthest)
        for block in self._blocks(len(far)):
            rows = far[block]
            distances[rows] = self._rescan(cells[rows], distances[rows], farthest, n_jobs)
        blank = (unknown == cells.shape[1]) & (unknown > 0)
        return Unfamiliarity(distances / farthest, unknown, (unknown > most_unknown) | blank)

    def limits(self, quantile: float, n_jobs: int | None) -> tuple[float, float]:
        """The greatest familiar distance, and the most unknown cells in a familiar row."""
        if quantile not in self._limits:
            cells = self._examples.cells[self._measured]
            gap = self._gap_quantile(self._view.points(cells), quantile, n_jobs)
            # Where training rows are themselves mostly empty, such a row is nothing new.
            unknown = self._quantile(count_unknown(cells, self._examples.levels), quantile)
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
        self, cells: Floats, distances: Floats, enough: float, n_jobs: int | None
    ) -> Floats:
        """Lower `distances` by going through the whole table, in pieces that are not kept."""
        for piece in self._blocks(len(self._unindexed)):
            pending = np.flatnonzero(distances > enough)
            if not len(pending):
                break
            index = PointIndex(self._view.points(self._unindexed[piece]))
            found = index.search(self._view.points(cells[pending]), 1, n_jobs=n_jobs)
            np.minimum.at(distances, pending[found.queries], found.distances)
        return distances

    def _blocks(self, count: int) -> list[slice]:
        size = min(_BLOCK_ROWS, _BLOCK_CELLS // self._view.basis.width + 1)
        return [slice(start, start + size) for start in range(0, count, size)]


def fit_yardstick(examples: Examples) -> View:
    """Standardised numbers and one-hot categories, the rarest of which share a coordinate."""
    numbers = np.flatnonzero(examples.levels == 0)
    encodings = tuple(_encoding(examples, j) for j in np.flatnonzero(examples.levels).tolist())
    basis = replace(fit_basis(examples, columns=numbers, clip=_CLIP), encodings=encodings)
    check_view_size(len(examples), basis.width)
    return View(basis)


def count_unknown(cells: Floats, levels: Ints) -> Ints:
    return (np.isnan(cells) | ((cells == UNSEEN) & (levels > 0))).sum(axis=1)


def _encoding(examples: Examples, column: int) -> Encoding:
    kind = examples.kind(column)
    if kind == "vector":
        return fit_whole_vector(examples, column, "standard")
    pooled = _pooled(examples, column)
    if kind == "text":  # A new text is as ordinary as a rare one.
        pooled.slots[-1] = pooled.slots[:-2].max()
    return pooled


def _pooled(examples: Examples, column: int) -> OneHot:
    """Missing and unseen cells that training never had take the last coordinate."""
    mass = np.bincount(examples.codes(column), examples.mass, examples.levels[column] + 2)
    ranks = np.argsort(np.argsort(-mass, kind="stable"))
    last = min(int(np.count_nonzero(mass)), _MOST_SLOTS)
    return OneHot(column, np.where(mass > 0, np.minimum(ranks, last - 1), last))


def _tiers(count: int) -> list[slice]:
    stops = [_FIRST_TIER]
    while 2 * stops[-1] < count:
        stops.append(stops[-1] * _TIER_GROWTH)
    stops[-1] = count
    return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]


def _within(points: Ints, tier: slice) -> Ints:
    return np.where((tier.start <= points) & (points < tier.stop), points - tier.start, -1)
