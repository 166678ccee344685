"""The last stage of every search: exact distances for the points that no bound has ruled out."""

from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import called, inlined, kernel
from nearkin.search.kernels.distances import Metric, Points, distance
from nearkin.search.kernels.entries import cut_at_mass, sort_entries
from nearkin.search.kernels.tree import Records, prefetch_whole

# What is left of a point after its own query took its share is rounding, if below this part of it.
_MASS_RESIDUE = 1e-12


class SearchRequest(NamedTuple):
    queries: Floats
    own: Ints  # Empty if no query gives up mass.
    own_mass: Floats
    k: float
    most: int  # Entries kept for a query, however many tie.
    metric: Metric
    reach: Floats  # For each query, the farthest distance wanted. Empty if there is none.


@inlined
def reach_of(request: SearchRequest, row: int) -> float:
    return request.reach[row] if len(request.reach) else np.inf


@kernel
def measure_lists(
    points: Points, request: SearchRequest, listed: Ints, room: Records, found: Records
) -> None:
    """The nearest `request.most` among each query's listed points, which −1s follow."""
    for row in range(len(listed)):
        size = 0
        for position in range(listed.shape[1]):
            prefetch_whole(points.cells, max(listed[min(row + 1, len(listed) - 1), position], 0))
            room[0, position].point = listed[row, position]
            size += listed[row, position] >= 0
        measure_shortlist(points, request, row, room[0], np.int64(0), size, np.inf, room[1])
        for position in range(request.most):
            found[row * request.most + position] = room[0, position]


@called
def measure_shortlist(
    points: Points,
    request: SearchRequest,
    row: int,
    shortlist: Records,
    n_sorted: int,
    size: int,
    limit: float,
    spare: Records,
) -> tuple[int, float]:
    """Measure `shortlist[n_sorted:size]` and sort it in. Return the new size and limit."""
    query, fresh = request.queries[row], shortlist[n_sorted:size]
    own = request.own[row] if len(request.own) else -1
    for entry in fresh:
        point = np.uint64(entry.point)
        entry.distance = distance(query, points, point, request.metric)
        entry.mass = points.mass[point]
        if len(points.radii):
            entry.distance /= points.radii[point]
        if entry.point == own:
            left = entry.mass - request.own_mass[row]
            entry.mass = left if left > _MASS_RESIDUE * entry.mass else 0.0
    count = n_sorted
    # A full list takes no later point that merely ties, which spares sorting huge tie groups.
    last, full = shortlist[max(count - 1, 0)], count == request.most
    for entry in fresh:
        crowded_out = full and entry.distance >= last.distance and entry.point > last.point
        wanted = (entry.distance <= limit) & (entry.mass > 0) & (not crowded_out)
        shortlist[count] = entry
        count += wanted
    sort_entries(shortlist, n_sorted, count, spare)
    count, reached = cut_at_mass(shortlist, count, request.k)
    return min(count, request.most), min(limit, reached)
