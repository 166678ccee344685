"""Two axes on which to draw rows of many columns."""

import numpy as np

from nearkin.arrays import Floats
from nearkin.tables.examples import Examples
from nearkin.views.view import View

# A few extreme cells would otherwise set both axes.
_CLIP = 4.0


def fit_projection(yardstick: View, examples: Examples, side: Floats) -> Floats:
    """Coordinates of the yardstick × 2: across, the direction in which `side` grows; up, the widest
    spread that remains."""
    points = yardstick.points(examples.cells).clip(-_CLIP, _CLIP)
    points -= points.mean(axis=0)
    side = side / (np.abs(side).max() or 1.0)
    across = _unit((side - side.mean()) @ points)
    if not across.any():
        across = _widest(points)
    up = _widest(points - np.outer(points @ across, across))
    return np.column_stack([across, up])


def _widest(points: Floats) -> Floats:
    _, spreads, directions = np.linalg.svd(points, full_matrices=False)
    return directions[0] * (spreads[0] > 1e-9)


def _unit(direction: Floats) -> Floats:
    length = np.linalg.norm(direction)
    return direction / length if length > 1e-9 else np.zeros(len(direction))
