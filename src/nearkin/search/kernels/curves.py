"""A piecewise-linear curve for each column."""

import numpy as np

from nearkin.arrays import Floats
from nearkin.search.kernels.compiling import kernel


@kernel
def follow_curves(
    points: Floats, knots: Floats, heights: Floats, slopes: Floats, pieces: np.ndarray, out: Floats
) -> None:
    """The tables are knots × columns. Counting the knots that a value has passed takes no branch,
    and serves a whole row at once."""
    width = points.shape[1]
    for row in range(len(points)):
        for j in range(width):
            pieces[j] = 0
        for knot in range(1, len(knots)):
            for j in range(width):
                pieces[j] += points[row, j] >= knots[knot, j]
        for j in range(width):
            piece, value = pieces[j], min(max(points[row, j], knots[0, j]), knots[-1, j])
            out[row, j] = slopes[piece, j] * (value - knots[piece, j]) + heights[piece, j]
