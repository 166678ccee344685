"""What the tree and the flat scan share: cutting the queries into pieces, and running them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.search.boundary import frozen
from nearkin.search.kernels.distances import Metric, Points
from nearkin.search.kernels.entries import ENTRY, RANKED, TOLERANCE
from nearkin.search.kernels.screening import Codes
from nearkin.search.kernels.shortlists import SearchRequest
from nearkin.search.kernels.tree import Records
from nearkin.search.neighborhoods import Lists
from nearkin.search.sphere import angle_of, chord_of
from nearkin.search.threads import map_threads, spans, thread_count

Result = TypeVar("Result")

NO_OWN, NO_REACH = (frozen([], np.int64), frozen([])), frozen([])
# Work is counted in the tree's column pairs at order 2, of which a core scans some 50 a nanosecond.
_WORK_A_CALL = 5_000_000_000
_WORK_A_THREAD = 25_000_000
_WORK_AN_ENTRY = 4_000
_MEASURED_CELLS_A_CALL = 150_000_000
_ENTRIES_A_CALL = 100_000
_ENTRIES_A_PACKET = 250_000
_CACHE_LINE = 64


class Room(NamedTuple):
    """What one call of a kernel may use."""

    packet: int
    capacity: int  # Of each query's list.
    allowance: int  # The points that it may look at, so that Ctrl-C is heard.
    first_try: bool


class Engine(ABC):
    points: Points
    metric: Metric
    n_points: int
    """Those that are searched."""
    group: int
    """Queries scored together."""
    packet: int
    """Queries that should share each pass over the codes."""
    least_packet: int
    """With fewer, much of the time goes into reading the codes."""
    query_work: int
    """The work of screening every point for one query."""
    point_work: int
    """The work, in cells, of looking at a point that passes the screen."""

    def arrange(self, queries: Floats) -> Ints:
        """The order in which to search the queries."""
        return np.arange(len(queries))

    def capacity(self, expected: int) -> int:
        """The room that a list is given at first."""
        return 2 * expected + 1024

    @abstractmethod
    def search_some(
        self, request: SearchRequest, rows: Ints, room: Room, sizes: Ints, found: Records
    ) -> tuple[int, int, bool]:
        """One kernel call.

        Returns the queries done, the entries written to `found`, and whether a packet had to be
        given up, as a list overflowed, a guess was wrong or the allowance ran out.
        """

    def search(
        self,
        queries: Floats,
        k: float,
        most: int,
        own: tuple[Ints, Floats],
        finish: Callable[[Lists], Result],
        n_jobs: int | None,
        reach: Floats = NO_REACH,
        expected: int = 0,
    ) -> list[Result]:
        """Search all queries, and pass each piece of the answer through `finish` on its thread.

        With `reach`, each query's search ends at about that distance, and finds some `expected`.
        """
        if self.metric.sphere:
            reach = frozen(chord_of(reach) * (1 + TOLERANCE))
        request = SearchRequest(queries, *own, float(k), most, self.metric, reach)
        rows, expected = self.arrange(queries), expected or math.ceil(min(k, self.n_points)) + 1
        if len(rows) == 1 and n_jobs in (None, 1):
            return self._search_piece(request, rows, expected, finish)
        measuring = self.points.cells.shape[1] * (20 if self.metric.p in (1, 2, 3, np.inf) else 400)
        work = self.query_work + expected * (_WORK_AN_ENTRY + measuring)
        size = _WORK_A_CALL // work
        size = min(max(size, min(self.least_packet, 4 * size)), _ENTRIES_A_CALL // expected)
        n_threads = thread_count(n_jobs, min(len(rows), len(rows) * work // _WORK_A_THREAD))
        if n_threads > 1:
            # Several pieces a thread, so that none is left with a long one at the end.
            least = min(self.least_packet, -(-len(rows) // n_threads))
            size = min(size, max(len(rows) // (8 * n_threads), least))

        def search(piece: slice) -> list[Result]:
            return self._search_piece(request, rows[piece], expected, finish)

        pieces = spans(len(rows), -(-size // self.group) * self.group)
        return [result for results in map_threads(search, pieces, n_threads) for result in results]

    def _search_piece(
        self, request: SearchRequest, rows: Ints, expected: int, finish: Callable[[Lists], Result]
    ) -> list[Result]:
        """Search some queries, in as many calls as it takes.

        Ties make lists of any length, and points that the screen cannot tell apart make work of
        any length. When the kernel gives up on either, try longer lists for fewer queries.
        """
        packet, capacity, first_try, results = self.packet, self.capacity(expected), True, []
        while len(rows):
            capacity = min(capacity, self.n_points + RANKED)
            packet = max(1, min(packet, len(rows), _ENTRIES_A_PACKET // capacity))
            room = Room(packet, capacity, _MEASURED_CELLS_A_CALL // self.point_work, first_try)
            sizes = np.empty(len(rows), np.int64)
            found = np.empty(2 * expected * len(rows) + (packet + 1) * capacity, ENTRY)
            done, filled, gave_up = self.search_some(request, rows, room, sizes, found)
            if done:
                # Shrinking in place returns the unused room without a copy.
                found.resize(filled, refcheck=False)
                if self.metric.sphere:
                    found["distance"] = angle_of(found["distance"])
                results.append(finish(Lists(rows[:done], sizes[:done], found)))
            rows = rows[done:]
            if gave_up:
                packet, capacity, first_try = packet // 4, capacity * 4, False
        return results


def scattered(n_items: int, count: int) -> Ints:
    """Distinct positions in a range, such that any first part of them is a fair sample."""
    stride = int(n_items * (math.sqrt(5) - 1) / 2)
    while math.gcd(stride, n_items) > 1:
        stride += 1
    return np.arange(min(count, n_items)) * stride % n_items


def aligned_codes(shape: tuple[int, ...]) -> Codes:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    if shape[0] <= 64:  # Finding the address would cost more than it saves.
        return np.empty(shape, np.int32)
    buffer = np.empty(4 * math.prod(shape) + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, np.int32, buffer, -buffer.ctypes.data % _CACHE_LINE)
