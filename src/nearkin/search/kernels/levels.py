"""Chebyshev among columns of few values, where nearly all rows may tie for the last place.

A full list takes a later row only if it is strictly nearer than the last. A Chebyshev distance is
one column's gap, so the next distance down is known, and ties can be ruled out unmeasured.
"""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined, kernel
from nearkin.search.kernels.distances import Cells
from nearkin.search.kernels.screening import Scores

# A column's row of levels holds their count, its least and greatest value, and then the levels.
MOST_LEVELS = 16
FIRST_LEVEL = 3


@kernel
def note_levels(cells: Cells, levels: Floats) -> None:
    """Add some rows' values to `levels`. A count above MOST_LEVELS means too many to list."""
    for row in range(len(cells)):
        for column in range(cells.shape[1]):
            cell, known = cells[row, column], levels[column]
            count, listed = int(known[0]), False
            for level in range(count if count <= MOST_LEVELS else 0):
                listed |= known[FIRST_LEVEL + level] == cell
            if not listed:
                known[1], known[2] = min(known[1], cell), max(known[2], cell)
                if count < MOST_LEVELS:
                    known[FIRST_LEVEL + count] = cell
                known[0] = min(count, MOST_LEVELS) + 1


@inlined
def next_below(query: Floats, levels: Floats, distance: float) -> float:
    """No row that is nearer than `distance` is farther than this."""
    below = 0.0
    for column in range(len(levels)):
        known, cell = levels[column], query[column]
        if known[0] > MOST_LEVELS:
            below = max(below, min(distance, max(cell - known[1], known[2] - cell)))
        for level in range(int(known[0]) if known[0] <= MOST_LEVELS else 0):
            gap = abs(cell - known[FIRST_LEVEL + level])
            below = max(below, gap if gap < distance else 0.0)
    return below


@inlined
def drop_later(scores: Scores, points: Ints, last: int, bound: np.float32) -> None:
    """Blank the scores above `bound` of the points that come after `last`."""
    for position in range(len(points)):
        score = scores[position]
        scores[position] = (
            np.float32(np.nan) if (points[position] > last) & (score > bound) else score
        )
