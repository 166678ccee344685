"""Many queries at once, at order 2 or under cosine: cells of queries meet cells of rows.

Near cells meet first, and two that a plane parts by more than their rows' radii never do. Where the
rows are their own queries, a pair is met once for both. All this only draws up shortlists, which
are then measured as in any other search.
"""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import pairwise
from threading import Lock

import numpy as np
from threadpoolctl import threadpool_limits

from nearkin.arrays import Bools, Ints, Singles
from nearkin.jit.target import HAS_BYTES
from nearkin.search.boundary import frozen, place
from nearkin.search.cells import Axes
from nearkin.search.engine import NO_OWN, NO_REACH, Engine, scattered
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.entries import ENTRY, RANKED
from nearkin.search.kernels.meeting import KEY_LANES, Cell, Plan, meet, room_for_visitors
from nearkin.search.kernels.shortlists import SearchRequest, measure_lists
from nearkin.search.neighborhoods import Lists
from nearkin.search.threads import map_threads

_LEAST_ROWS, _WIDTHS, _LARGEST_K = 10_000, range(12, 2049), 256
# By rank of nearness. Cells are ruled out from the third round on, when radii are nearly settled.
_ROUNDS = 0, 1, 6, 16, 40, np.inf


def join(
    engine: Engine,
    names: Ints,
    queries: Cells,
    asked: Ints,
    k: int,
    finish: Callable[[Lists], None],
    n_jobs: int | None,
) -> Ints:
    """Pass the nearest k of the points `names` to `finish`, for as many of `queries[asked]` as it
    pays to. Return the others. If `asked` is `names`, the queries must be the points."""
    rows, metric, n_keys = engine.points.cells, engine.metric, (k + 11) // KEY_LANES * KEY_LANES
    if not (_pays(engine, len(asked), k) and _few_ties(engine, queries, asked, k, n_keys)):
        return asked
    try:
        with threadpool_limits(1, "blas"):  # The cells are shared out among our own threads.
            axes = Axes(rows[names[scattered(len(names), 4096)]], metric, k, n_keys)
            theirs = axes.cells(rows, names, n_jobs)
            ours = theirs if asked is names else axes.cells(queries, asked, n_jobs)
            _meet_all(ours, theirs, axes.plan, n_jobs)
    except FloatingPointError:
        return asked

    def measure(cell: Cell) -> Ints:
        squares = (cell.keys >> 32).astype(np.int32).view(np.float32)
        within = squares <= np.square(cell.radii[: len(squares), None])
        sure = ~within[:, -1]  # A full list may have lost a row that ties.
        if len(done := cell.names[sure]):
            listed = np.where(within, cell.keys & 0xFFFFFFFF, -1)[sure]
            placed, entries = place(frozen(queries[done]), metric), np.empty(len(done) * k, ENTRY)
            request = SearchRequest(placed, *NO_OWN, float(k), k, metric, NO_REACH)
            room = np.empty((2, n_keys + RANKED), ENTRY)
            measure_lists(engine.points, request, listed, room, entries)
            finish(Lists(done, np.full(len(done), k), entries))
        return cell.names[~sure]

    return np.concatenate(map_threads(measure, ours, n_jobs))


def _pays(engine: Engine, n_queries: int, k: int) -> bool:
    n_rows, width = engine.n_points, engine.points.cells.shape[1]
    large = n_queries >= max(_LEAST_ROWS, n_rows // 4) and n_rows >= max(_LEAST_ROWS, 50 * width)
    return large and HAS_BYTES and engine.metric.p == 2 and width in _WIDTHS and k <= _LARGEST_K


def _few_ties(engine: Engine, queries: Cells, asked: Ints, k: int, n_keys: int) -> bool:
    tried = place(frozen(queries[asked[scattered(len(asked), 32)]]), engine.metric)
    found = engine.search(tried, n_keys, n_keys, NO_OWN, lambda some: some.entries["distance"], 1)
    near = np.concatenate(found).reshape(-1, n_keys)
    return bool(np.mean(near[:, -1] / 1.001 <= near[:, k - 1]) < 0.25)


def _meet_all(ours: list[Cell], theirs: list[Cell], plan: Plan, n_jobs: int | None) -> None:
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
            mutual = bool(same and one != other)
            with locks[one], locks[other] if mutual else nullcontext():
                meet(cell, theirs[other], mutual, ways[other], *begins[:, one, other], plan, group)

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


def _ways(cell: Cell, centres: Singles) -> Singles:
    gaps = centres - cell.centre
    return gaps / (np.linalg.norm(gaps, axis=1, keepdims=True) + 1e-15)


def _extents(cells: list[Cell], others: list[Cell], n_jobs: int | None) -> Singles:
    """How far each cell's rows, and then their radii, reach towards each of `others`."""
    centres = np.stack([cell.centre for cell in others])

    def extents(cell: Cell) -> Singles:
        along = (cell.points - cell.centre) @ _ways(cell, centres).T
        rows = along.max(axis=0)
        along += cell.radii[: len(along), None]
        return np.stack([rows, along.max(axis=0)]) + cell.margins.max()

    return np.stack(map_threads(extents, cells, n_jobs), axis=1)
