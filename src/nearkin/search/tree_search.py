"""The search by k-d tree: building it, and giving its kernel room to work in."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.lanes import COLUMN_LANES
from nearkin.search.boundary import at_unit_length, check_finite
from nearkin.search.engine import Engine, Room, aligned_codes
from nearkin.search.kernels.distances import Cells, Metric, Points
from nearkin.search.kernels.entries import ENTRY
from nearkin.search.kernels.leaves import LEAST_RADIUS_SHARE, fill_leaves, join_boxes, weigh_radii
from nearkin.search.kernels.levels import FIRST_LEVEL, MOST_LEVELS, note_levels
from nearkin.search.kernels.screening import GROUP, PANEL, WORD, rounding_steps, score_power
from nearkin.search.kernels.shortlists import SearchRequest
from nearkin.search.kernels.tree import NODE, Records, Tree, find_homes, split_nodes
from nearkin.search.kernels.walk import SEEKER, Rare, Workspace, search_rows
from nearkin.search.threads import CELLS_A_CALL, map_threads, spans

_QUERIES_A_CALL = 100_000
_SMALL = 1024


class TreeSearch(Engine):
    """It takes `order` over, and rearranges it. `by_index` says that ties will be cut short."""

    def __init__(
        self, points: Points, order: Ints, metric: Metric, by_index: bool, n_jobs: int | None
    ) -> None:
        self.points, self.metric, self.n_points = points, metric, len(order)
        cells = at_unit_length(points.cells) if metric.cosine else points.cells
        self._width = cells.shape[1]
        self.tree = _build_tree(cells, order, points.radii, metric, n_jobs)
        self._rare = None
        if metric.p not in (1, 2):
            self._rare = Rare(_levels(cells if by_index and metric.p == np.inf else cells[:0, :0]))
        self.group, self.least_packet = GROUP, 32
        self._idle: dict[tuple[int, int], Workspace] = {}
        # Large packets pay only when the codes are too many for the cache.
        self.packet = 128 if len(order) * self._width > 100_000 else 16
        slowness = 1 if metric.p in (1, 2, np.inf) else 4 if metric.p in (3, 4) else 16
        self.query_work = slowness * len(order) * (self._width + 4)
        self.point_work = slowness * self._width + 40

    def arrange(self, queries: Floats) -> Ints:
        """Queries of one leaf go together: they need the same leaves, and share their loads."""
        if len(queries) == 1 or len(self.tree.nodes) == 1:
            return np.arange(len(queries))
        homes = np.empty(len(queries), np.int64)
        for rows in spans(len(queries), _QUERIES_A_CALL):
            find_homes(self.tree.nodes, queries[rows], homes[rows])
        return homes.argsort()

    def search_some(
        self, request: SearchRequest, rows: Ints, room: Room, sizes: Ints, found: Records
    ) -> tuple[int, int, bool]:
        # Making room costs a lone query more than its search. No two threads can pop the same.
        work = self._idle.pop(room[:2], None) or self._workspace(room.packet, room.capacity)
        work.allowance[0] = room.allowance
        outcome = search_rows(self.points, self.tree, self._rare, request, rows, work, sizes, found)
        if room.packet == 1 and room.capacity < 2 * _SMALL:
            self._idle = {room[:2]: work}
        return outcome

    def _workspace(self, packet: int, capacity: int) -> Workspace:
        return Workspace(
            seekers=np.empty(packet, SEEKER),
            shortlists=np.empty((packet + 1, capacity), ENTRY),
            active=np.empty(packet, np.int64),
            stack=np.empty((len(self.tree.nodes) + 2, 4), np.int64),
            codes=np.zeros((GROUP, _code_words(self._width)), np.int32),
            scores=np.empty((GROUP, _leaf_size(self.n_points, self._width) + WORD), np.float32),
            lowest=np.empty(GROUP, np.float32),
            allowance=np.empty(1, np.int64),
        )


def _leaf_size(n_points: int, width: int) -> int:
    """Few columns prune well, so leaves are small. With many, long scans are the cheaper way."""
    few_columns = 2 if n_points <= _SMALL else 6
    return 256 if width <= few_columns else 1024


def _code_words(width: int) -> int:
    """Room for one row's codes, written a vector at a time, and for their norm."""
    return (width + COLUMN_LANES) // 2 + 1


def _levels(cells: Cells) -> Floats:
    """The values of each column; or nothing, if the first rows show that none has few."""
    levels = np.zeros((cells.shape[1], FIRST_LEVEL + MOST_LEVELS))
    levels[:, 1:FIRST_LEVEL] = np.inf, -np.inf
    for rows in spans(len(cells), CELLS_A_CALL // (cells.shape[1] + 1)):
        note_levels(cells[rows], levels)
        if levels[:, 0].min() > MOST_LEVELS:
            return levels[:0]
    return levels


def _build_tree(
    cells: Cells, order: Ints, radii: Floats, metric: Metric, n_jobs: int | None
) -> Tree:
    width = cells.shape[1]
    nodes, n_panels = _split(cells, order)
    corners = np.empty((4, len(nodes), -(-width // COLUMN_LANES) * COLUMN_LANES))
    panels = aligned_codes((n_panels, (width + 1) // 2 + 1, PANEL))
    penalties = np.empty(len(radii), np.float32)
    # A penalty magnifies the rounding along with the distance.
    rounding = rounding_steps(width, metric.p) / (LEAST_RADIUS_SHARE if len(radii) else 1)
    lows, highs, grid_lows, grid_highs = corners[0], corners[1], corners[2], corners[3]
    tree = Tree(order, nodes, lows, highs, grid_lows, grid_highs, panels, penalties, rounding)

    def fill(some: slice) -> bool:
        codes = np.empty(_code_words(width), np.int32)
        return fill_leaves(cells, tree, some.start, some.stop, metric.p, codes)

    pieces = spans(len(nodes), len(nodes) * CELLS_A_CALL // (len(order) * width + 1))
    if not all(map_threads(fill, pieces, n_jobs)):
        check_finite(cells, "X")
    if len(radii):
        # A cosine distance is a square already, so its radii act on the score as they are.
        weigh_radii(tree, radii, 1.0 if metric.cosine else score_power(metric.p))
    if len(nodes) > 1:
        join_boxes(nodes, lows, highs)
    return tree


def _split(cells: Cells, order: Ints) -> tuple[Records, int]:
    size = _leaf_size(len(order), cells.shape[1])
    # No split leaves under a quarter of a full leaf on either side.
    nodes = np.zeros(2 * (len(order) // (size // 4)) + 1, NODE)
    nodes["stop"][0] = len(order)
    if len(order) <= size:
        return nodes[:1], -(-len(order) // PANEL)
    spare, moments = np.empty_like(order), np.empty((2, cells.shape[1]))
    done, made, n_panels = 0, 1, 0
    while done < made:
        progress = done, made, n_panels
        done, made, n_panels = split_nodes(cells, order, nodes, progress, size, spare, moments)
    return nodes[:made], n_panels
