"""A k-d tree whose leaves hold their points as codes for screening."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined, kernel
from nearkin.jit.lanes import Builder, Lanes, Memory, fold, types, vectorised
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.screening import PANEL, Codes, Scores

# A structured array. Inside a kernel its fields are attributes.
Records: TypeAlias = Any

NODE = np.dtype(
    [
        ("start", np.int64),  # The node's points are order[start:stop].
        ("stop", np.int64),
        ("child", np.int64),  # The first of its two adjacent children; 0 in a leaf.
        ("column", np.int64),  # Points with this column above `cut` tend to the second child.
        ("cut", np.float64),
        ("panel", np.int64),  # A leaf's first panel.
        ("scale", np.float64),  # A leaf's grid steps to a unit of distance.
        ("widest", np.float64),  # The largest radius among its points.
    ],
    align=True,
)
_SAMPLE = 32
# Rows that one call may partition before it hands back to Python, so that Ctrl-C is heard.
_ROWS_A_CALL = 4_000_000


class Tree(NamedTuple):
    order: Ints
    nodes: Records
    lows: Floats  # Each node's box, padded to a whole number of vectors.
    highs: Floats
    grid_lows: Floats  # The part of a leaf's box that its grid covers.
    grid_highs: Floats
    panels: Codes
    penalties: Scores  # By position in `order`: a factor on the score of a point of small radius.
    rounding: float  # Steps by which codes may overstate a distance.


@kernel
def split_nodes(
    points: Cells,
    order: Ints,
    nodes: Records,
    progress: tuple[int, int, int],
    leaf_size: int,
    spare: Ints,
    moments: Floats,
) -> tuple[int, int, int]:
    """Split nodes breadth first. `progress` counts the nodes done, nodes made and panels used."""
    done, made, n_panels = progress
    moved = 0
    while done < made and moved < _ROWS_A_CALL:
        node = nodes[done]
        size = node.stop - node.start
        done += 1
        if size <= leaf_size:
            node.child, node.panel = 0, n_panels
            n_panels += (size + PANEL - 1) // PANEL
            continue
        rows = order[node.start : node.stop]
        node.column, node.cut = _widest_column(points, rows, moments[0], moments[1])
        n_low = _partition(points, rows, node.column, node.cut, spare)
        # Boxes are measured afterwards, so any split is correct. This one bounds the depth.
        least = max(leaf_size // 4, size // 16)
        middle = node.start + min(max(n_low, least), size - least)
        node.child = made
        nodes[made].start, nodes[made].stop = node.start, middle
        nodes[made + 1].start, nodes[made + 1].stop = middle, node.stop
        made += 2
        moved += size + _SAMPLE * points.shape[1] // 8
    return done, made, n_panels


@inlined
def _widest_column(points: Cells, rows: Ints, mean: Floats, spread: Floats) -> tuple[int, float]:
    """The column of greatest mean deviation in a sample of the rows, and its mean there."""
    width, n_sampled = points.shape[1], min(_SAMPLE, len(rows) // 8)
    stride, share = len(rows) // n_sampled, 1 / n_sampled
    for column in range(width):
        mean[column] = spread[column] = 0.0
    for sampled in range(n_sampled):
        point = points[rows[sampled * stride]]
        for column in range(width):
            mean[column] += point[column] * share
    for sampled in range(n_sampled):
        point = points[rows[sampled * stride]]
        for column in range(width):
            spread[column] += abs(point[column] - mean[column])
    widest = 0
    for column in range(width):
        if spread[column] > spread[widest]:
            widest = column
    return widest, mean[widest]


@inlined
def _partition(points: Cells, rows: Ints, column: int, cut: float, spare: Ints) -> int:
    """Move the rows at or below the cut to the front, and count them.

    Both sides keep their order, so later passes read memory forwards. The cells are read in a loop
    of their own, where the waits for memory overlap. Each row is then written to both sides, as a
    branch would be mispredicted half of the time.
    """
    for position in range(len(rows)):
        spare[position] = points[np.uint64(rows[position]), np.uint64(column)] > cut
    n_high = 0
    for position in range(len(rows)):
        row, high = rows[position], spare[position]
        rows[np.uint64(position - n_high)] = spare[np.uint64(n_high)] = row
        n_high += high
    n_low = len(rows) - n_high
    for position in range(n_high):
        rows[np.uint64(n_low + position)] = spare[position]
    return n_low


@vectorised(types.void)
def prefetch_row(_: Builder, array: Memory, row: Lanes) -> None:
    """Ask for a row's first cache lines. On a longer row the processor follows by itself."""
    if len(array.shape) == 1:
        array.prefetch(row)
        return
    width = array.shape[1]
    for column in (0, 8, 16, 24):
        array.prefetch(row * width + (width - 1).minimum(column))


@vectorised(types.void)
def prefetch_whole(_: Builder, array: Memory, row: Lanes) -> None:
    first = row * array.shape[1]

    def step(column: Lanes) -> list[Lanes]:
        array.prefetch(first + column)
        return []

    fold(array.shape[1], 64 // array.item_size, [], step)
    array.prefetch(first + array.shape[1] - 1)


@inlined
def rows_ahead(cells: Cells) -> int:
    """How early to ask for a row, so that it arrives in time."""
    return min(1 + 4096 // (cells.shape[1] * cells.itemsize), 24)


@inlined
def home_of(nodes: Records, query: Floats) -> int:
    """Where the query's own leaf starts."""
    node = nodes[0]
    while node.child:
        node = nodes[node.child + (query[node.column] > node.cut)]
    return node.start


@kernel
def find_homes(nodes: Records, queries: Floats, homes: Ints) -> None:
    for query in range(len(queries)):
        homes[query] = home_of(nodes, queries[query])
