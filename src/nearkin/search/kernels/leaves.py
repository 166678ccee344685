"""Filling in a tree that has been split: boxes, grids, codes and radii."""

import math

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import (
    COLUMN_LANES,
    Builder,
    Lanes,
    Memory,
    fold_columns,
    types,
    vectorised,
)
from nearkin.search.kernels.distances import Cells, largest_gap
from nearkin.search.kernels.screening import (
    GRID_STEPS,
    PANEL,
    RUN_PAIRS,
    RUN_STEPS,
    Codes,
    encode,
    put_in_panel,
)
from nearkin.search.kernels.tree import Records, Tree, prefetch_row

# A radius counts in screening as at least this share of the widest in its leaf.
LEAST_RADIUS_SHARE = 1 / 16
_ROWS_AHEAD = 8
# A box this many typical gaps long gets a grid that reaches only so many from a typical point.
_STRETCHED, _GRID_REACH = 512, 32


@vectorised(types.float64)
def _widen(_: Builder, row: Memory, low: Memory, high: Memory) -> Lanes:
    """Stretch a box to hold `row`. Return zero, or NaN if the row is not finite."""

    def step(column: Lanes, zero: Lanes, x: Lanes) -> Lanes:
        # Adding zero keeps LLVM from making these masked stores, which some processors do slowly.
        low.store(column, x.minimum(low.load(column, COLUMN_LANES)) + 0)
        high.store(column, x.maximum(high.load(column, COLUMN_LANES)) + 0)
        return zero + (x - x)

    return fold_columns([row], step).reduce()


@kernel
def fill_leaves(points: Cells, tree: Tree, first: int, last: int, p: float, codes: Codes) -> bool:
    """Measure and code the leaves among nodes[first:last]. Return whether all was finite."""
    n_pairs = tree.panels.shape[1] - 1
    zero = 0.0
    for index in range(first, last):
        leaf, low, high = tree.nodes[index], tree.lows[index], tree.highs[index]
        if leaf.child:
            continue
        for column in range(len(low)):
            low[column], high[column] = np.inf, -np.inf
        rows, size = tree.order[leaf.start : leaf.stop], leaf.stop - leaf.start
        for slot in range(size):
            prefetch_row(points, rows[min(slot + _ROWS_AHEAD, size - 1)])
            zero += _widen(points[rows[slot]], low, high)
        grid_low, grid_high = tree.grid_lows[index], tree.grid_highs[index]
        _place_grid(points, rows, low, high, grid_low, grid_high)
        leaf.scale, leaf.widest = _grid_scale(grid_low, grid_high, p), 1.0
        for slot in range((size + PANEL - 1) // PANEL * PANEL):
            # The last point fills the rest of its panel, which leaves the lowest score true.
            point = points[rows[min(slot, size - 1)]]
            codes[n_pairs] = encode(point, grid_low, grid_high, leaf.scale, p, codes)
            put_in_panel(codes, tree.panels[leaf.panel + slot // PANEL], slot % PANEL)
    return zero == 0


@inlined
def _place_grid(
    points: Cells, rows: Ints, low: Floats, high: Floats, grid_low: Floats, grid_high: Floats
) -> None:
    """Cover the box, unless a few wild cells would make the grid too coarse for all the others.

    Points off the grid are coded at its edge. That only shortens distances, so none is missed.
    """
    stride, typical_gap, centre = len(rows) // 8, np.inf, 0
    for sampled in range(5 if stride else 0):
        row, gap = rows[sampled * stride], 0.0
        for other in range(sampled + 1, sampled + 4):
            gap = max(gap, largest_gap(points[row], points[rows[other * stride]]))
        if 0 < gap < typical_gap:
            typical_gap, centre = gap, row
    for column in range(len(low)):
        grid_low[column], grid_high[column] = low[column], high[column]
    if largest_gap(low, high) > _STRETCHED * typical_gap:
        for column in range(points.shape[1]):
            grid_low[column] = max(low[column], points[centre, column] - _GRID_REACH * typical_gap)
            grid_high[column] = min(
                high[column], points[centre, column] + _GRID_REACH * typical_gap
            )


@inlined
def _grid_scale(low: Floats, high: Floats, p: float) -> float:
    longest = largest_gap(low, high)
    if not 0 < longest < np.inf:
        return 0.0
    total = in_run = in_other_run = longest_run = 0.0
    for column in range(len(low)):
        side = (high[column] - low[column]) / longest
        total += side * side
        if column % (2 * RUN_PAIRS) == 0:
            in_run = in_other_run = 0.0
        in_run, in_other_run = in_other_run + side, in_run  # Even and odd columns take turns.
        longest_run = max(longest_run, in_run)
    steps = min(GRID_STEPS / math.sqrt(total), RUN_STEPS / longest_run if p == 1 else np.inf)
    return min(steps / longest, 1e308)


@kernel
def join_boxes(nodes: Records, lows: Floats, highs: Floats) -> None:
    """Give each inner node the box, and the widest radius, of its two children."""
    for index in range(len(nodes) - 1, -1, -1):
        child = nodes[index].child
        if child:
            nodes[index].widest = max(nodes[child].widest, nodes[child + 1].widest)
            for column in range(lows.shape[1]):
                lows[index, column] = min(lows[child, column], lows[child + 1, column])
                highs[index, column] = max(highs[child, column], highs[child + 1, column])


@kernel
def weigh_radii(tree: Tree, radii: Floats, power: float) -> None:
    """A leaf is searched as far as its widest radius needs; penalties make up for the others."""
    for leaf in tree.nodes:
        if leaf.child:
            continue
        leaf.widest = 0.0
        for position in range(leaf.start, leaf.stop):
            leaf.widest = max(leaf.widest, radii[tree.order[position]])
        for position in range(leaf.start, leaf.stop):
            share = max(radii[tree.order[position]] / leaf.widest, LEAST_RADIUS_SHARE)
            tree.penalties[position] = min(share**-power, 1e30)
