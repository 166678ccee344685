"""Who may vote: the rows within some limits of the query, searched exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import check_number
from nearkin.rules.neighbors import ROUNDING
from nearkin.search import Neighborhoods, merge
from nearkin.search.sphere import EARTH_RADIUS_KM, chord_of, on_sphere


@dataclass(frozen=True)
class Limit:
    columns: tuple[int, ...]
    """One, or a latitude and a longitude in degrees."""
    reach: float
    """In the cells' own unit, or in kilometres. A missing cell is within reach of nothing."""

    def __post_init__(self) -> None:
        check_number("columns", len(self.columns), 1, 2)
        check_number("reach", self.reach, 0)

    def places(self, cells: Floats) -> Floats:
        """Points that are within reach of each other if at most `radius` apart."""
        own = cells[:, self.columns]
        return own if len(self.columns) == 1 else on_sphere(np.radians(own))

    @property
    def radius(self) -> float:
        reach = self.reach if len(self.columns) == 1 else chord_of(self.reach / EARTH_RADIUS_KM)
        return float(reach) * (1 + ROUNDING)

    def holds(self, places: Floats, others: Floats) -> Bools:
        gaps = places - others
        apart = np.abs(gaps[:, 0]) if gaps.shape[1] == 1 else np.sqrt(np.vecdot(gaps, gaps))
        return apart <= self.radius


def eligible(limits: Sequence[Limit], query: Floats, cells: Floats) -> Bools:
    held = [limit.holds(limit.places(query[None]), limit.places(cells)) for limit in limits]
    return np.all([np.ones(len(cells), bool), *held], axis=0)


class Electorate:
    """The training rows, sorted along each limit."""

    def __init__(self, limits: Sequence[Limit], cells: Floats, points: Floats) -> None:
        self._limits, self._points = limits, points
        self._places = [limit.places(cells) for limit in limits]
        self._orders = [np.argsort(places[:, 0]) for places in self._places]
        self._sorted = [p[order, 0] for p, order in zip(self._places, self._orders, strict=True)]

    def nearest(
        self, found: Neighborhoods, cells: Floats, points: Floats, own: Ints | None, k: int
    ) -> Neighborhoods:
        """The k nearest eligible rows. `found` has the nearest of all rows, at least 2k of them.

        Where too few are eligible, the nearest others fill in, and count as lying beyond them.
        """
        places = [limit.places(cells) for limit in self._limits]
        allowed = self._allowed([own[found.queries] for own in places], found.points)
        short = np.bincount(found.queries, allowed, len(cells)) < k
        kept = allowed & ~short[found.queries]
        parts = [(found.queries[kept], found.points[kept], found.distances[kept])]
        windows = self._windows(places)
        for at in np.flatnonzero(short).tolist():
            narrowest = np.argmin(windows[:, 1, at] - windows[:, 0, at])
            rows = self._orders[narrowest][slice(*windows[narrowest, :, at])]
            for limit, mine, theirs in zip(self._limits, places, self._places, strict=True):
                rows = rows[limit.holds(mine[at], theirs[rows])]
            rows = rows if own is None else rows[rows != own[at]]
            distances = np.linalg.norm(self._points[rows] - points[at], axis=1)
            if len(rows) < k:
                others = np.arange(*found.starts[at : at + 2])
                others = others[~allowed[others]]
                rows = np.append(rows, found.points[others])
                beyond = distances.max(initial=0) + found.distances[others] + ROUNDING
                distances = np.append(distances, beyond * (1 + 2 * ROUNDING))
            else:
                near = distances <= np.partition(distances, k - 1)[k - 1] * (1 + 2 * ROUNDING)
                rows, distances = rows[near], distances[near]
            parts.append((np.full(len(rows), at), rows, distances))
        queries, rows, distances = map(np.concatenate, zip(*parts, strict=True))
        ones = np.ones(len(rows))
        return merge([Neighborhoods(found.starts, queries, rows, distances, ones, ones, ones)], k)

    def _allowed(self, places: list[Floats], rows: Ints) -> Bools:
        each = zip(self._limits, places, self._places, strict=True)
        return np.all([limit.holds(mine, theirs[rows]) for limit, mine, theirs in each], axis=0)

    def _windows(self, places: list[Floats]) -> Ints:
        """Limits × (start, stop) × queries: the sorted rows that the first axis leaves open."""
        windows = []
        for limit, mine, ascending in zip(self._limits, places, self._sorted, strict=True):
            along = np.nan_to_num(mine[:, 0], nan=-np.inf)
            low, high = along - limit.radius, along + limit.radius
            windows.append([ascending.searchsorted(low), ascending.searchsorted(high, "right")])
        return np.array(windows)
