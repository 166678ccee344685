"""Many queries at once, at order 2 or under cosine: cells of queries meet cells of rows.

Near cells meet first, and two that a plane parts by more than their rows' radii never do. Where the
rows are their own queries, a pair is met once for both. All this only draws up shortlists, which
are then measured as in any other search.
"""

from contextlib import nullcontext
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from nearkin.arrays import Bools, Ints, Singles
from nearkin.jit.target import HAS_BYTES
from nearkin.search.boundary import frozen, place
from nearkin.search.cells import Axes
from nearkin.search.engine import NO_OWN, NO_REACH, Engine, scattered
from nearkin.search.flat_search import FlatSearch
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.entries import ENTRY, RANKED
from nearkin.search.kernels.meeting import KEY_LANES, JoinCell, MeetingPlan, meet, room_for_visitors
from nearkin.search.kernels.shortlists import SearchRequest, measure_lists
from nearkin.search.neighborhoods import Lists
from nearkin.search.threads import map_threads

_LEAST_ROWS, _WIDTHS, _LARGEST_K = 10_000, range(20, 2049), 256
# By rank of nearness. Cells are ruled out from the third round on, when radii are nearly settled.
_ROUNDS = 0, 1, 6, 16, 40, np.inf


class Shortlists(NamedTuple):
    asked: Ints
    points: NDArray[np.int32]  # For each of those queries, all that may be neighbours, then −1s.


def join(
    engine: Engine, names: Ints, queries: Cells, asked: Ints, k: int, n_jobs: int | None
) -> tuple[list[Shortlists], Ints]:
    """Lists of the points `names`, for as many of `queries[asked]` as it pays to; and the others.

    If `asked` is `names`, the queries must be the points.
    """
    rows, n_keys = engine.points.cells, (k + 3) // KEY_LANES * KEY_LANES + KEY_LANES
    if not _pays(engine, queries, asked, asked is names, k, n_keys):
        return [], asked
    try:
        with threadpool_limits(1, "blas"):  # The cells are shared out among our own threads.
            sampled = scattered(len(names), min(max(len(names) // 12, 4096), 16_384))
            axes = Axes(rows[names[sampled]], engine.metric, k, n_keys)
            theirs = axes.cells(rows, names, n_jobs)
            ours = theirs if asked is names else axes.cells(queries, asked, n_jobs)
            _meet_all(ours, theirs, axes.plan, n_jobs)
    except FloatingPointError:
        return [], asked
    lists, left = [], []
    for cell in ours:
        squares = (cell.keys >> 32).astype(np.int32).view(np.float32)
        within = squares <= np.square(cell.radii[: len(squares), None])
        full = within[:, -1]  # Such a list may have lost a row that ties.
        points = np.where(within, cell.keys.astype(np.int32), -1)
        lists += [] if full.all() else [Shortlists(cell.names[~full], points[~full])]
        left.append(cell.names[full])
    return lists, np.concatenate(left)


def measured(engine: Engine, queries: Cells, listed: Shortlists, k: int) -> Lists:
    asked, points = listed
    placed, entries = place(frozen(queries[asked]), engine.metric), np.empty(len(asked) * k, ENTRY)
    request = SearchRequest(placed, *NO_OWN, float(k), k, engine.metric, NO_REACH)
    room = np.empty((2, points.shape[1] + RANKED), ENTRY)
    measure_lists(engine.points, request, points.astype(np.int64), room, entries)
    return Lists(asked, np.full(len(asked), k), entries)


def _pays(engine: Engine, queries: Cells, asked: Ints, own: bool, k: int, n_keys: int) -> bool:
    """The tree is quicker in few dimensions. The scan, whose codes are finer, is quicker in very
    many, and is beaten only by meeting each pair once. Ties would overflow the lists, and far from
    the centre float32 makes ties of all near rows."""
    n_rows, width, scans = engine.n_points, queries.shape[1], isinstance(engine, FlatSearch)
    least = max(_LEAST_ROWS * (4 if scans else 1), 50 * width)
    large = n_rows >= least and len(asked) >= max(_LEAST_ROWS, n_rows // 4)
    suited = HAS_BYTES and engine.metric.p == 2 and width in _WIDTHS and k <= _LARGEST_K
    if not (large and suited and (own or not scans)):
        return False
    count = max(n_keys, 24)
    tried = place(frozen(queries[asked[scattered(len(asked), 32)]]), engine.metric)
    found = engine.search(tried, count, count, NO_OWN, lambda some: some.entries["distance"], 1)
    near = np.concatenate(found).reshape(-1, count) ** (0.5 if engine.metric.cosine else 1)
    with np.errstate(all="ignore"):  # In d dimensions, neighbours grow as the distance to the d.
        dimensions = np.log(3) / np.log(np.median(near[:, -1] / near[:, count // 3]))
        margins = np.linalg.norm(tried - np.median(tried, axis=0), axis=1) * width * 2e-6
    few_ties = np.mean(near[:, n_keys - 1] / 1.001 <= near[:, k - 1] + margins) < 0.25
    return bool(few_ties and (dimensions < 60 if scans else dimensions > 8))


def _meet_all(
    ours: list[JoinCell], theirs: list[JoinCell], plan: MeetingPlan, n_jobs: int | None
) -> None:
    same = ours is theirs
    locks = [Lock() if same else nullcontext() for _ in range(max(len(ours), len(theirs)))]
    centres = np.stack([cell.centre for cell in theirs])
    apart = np.stack([np.linalg.norm(centres - cell.centre, axis=1) for cell in ours])
    ranks = apart.argsort(axis=1).argsort(axis=1)
    ranks = np.minimum(ranks, ranks.T) if same else ranks
    begins, needed = np.full((2, *apart.shape), -np.inf, np.float32), np.ones(apart.shape, bool)

    def visit(one: int, wanted: Bools) -> None:
        cell, ways = ours[one], _ways(ours[one], centres)
        group = room_for_visitors(cell)
        for other in sorted(np.flatnonzero(wanted), key=apart[one].__getitem__):
            with locks[one], locks[other] if one != other else nullcontext():
                meet(cell, theirs[other], same, ways[other], *begins[:, one, other], plan, group)

    for low, high in pairwise(_ROUNDS):
        if low == _ROUNDS[2]:
            out = _extents(ours, theirs, n_jobs)
            back = out if same else _extents(theirs, ours, n_jobs)
            begins[:] = apart / plan.stretch - [[cell.margins.max()] for cell in ours] - back.mT
            if not same:  # Their rows want no neighbours.
                begins[1] = np.inf
            needed = (out[1] >= begins[0]) | (out[0] >= begins[1])
        wanted = needed & (low <= ranks) & (ranks < high)
        # With only later cells to visit, no two threads can wait for each other's locks.
        map_threads(lambda job: visit(*job), enumerate(np.triu(wanted) if same else wanted), n_jobs)


def _ways(cell: JoinCell, centres: Singles) -> Singles:
    gaps = centres - cell.centre
    return gaps / (np.linalg.norm(gaps, axis=1, keepdims=True) + 1e-15)


def _extents(cells: list[JoinCell], others: list[JoinCell], n_jobs: int | None) -> Singles:
    """How far each cell's rows, and then their radii, reach towards each of `others`."""
    centres = np.stack([cell.centre for cell in others])

    def extents(cell: JoinCell) -> Singles:
        along = (cell.points - cell.centre) @ _ways(cell, centres).T
        rows = along.max(axis=0)
        along += cell.radii[: len(along), None]
        return np.stack([rows, along.max(axis=0)]) + cell.margins.max()

    return np.stack(map_threads(extents, cells, n_jobs), axis=1)
