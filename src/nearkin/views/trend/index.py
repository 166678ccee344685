"""A fitted index: one curve through time for the table, and one more for each series."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.series import series_keys


@dataclass(frozen=True, eq=False)
class TimeIndex:
    """From a time and the cells that name a series, to the factor and offset of an adjustment."""

    knots: Floats
    """Ascending times, the last of which lie in the future. The curves are level beyond them."""
    common: Floats
    keys: Ints
    """Sorted `series_keys`. Any other series follows the common curve."""
    own: Floats
    """Series × knots: what each adds to the common curve."""
    relative: bool
    """Whether the curves are logarithms of factors, or offsets."""

    def __post_init__(self) -> None:
        n_knots = len(self.knots)
        if self.common.shape != (n_knots,) or self.own.shape != (len(self.keys), n_knots):
            raise ValueError("its index of time is inconsistent")

    def apply(self, points: Floats) -> Floats:
        heights = self.heights(points)
        ones = np.ones(len(points))
        return np.column_stack([np.exp(heights), 0 * ones] if self.relative else [ones, heights])

    def heights(self, points: Floats) -> Floats:
        places = np.interp(points[:, 0], self.knots, np.arange(len(self.knots)))
        before = np.minimum(places.astype(np.int64), len(self.knots) - 2)
        ends = np.stack([before, before + 1])
        heights = self.common[ends]
        if len(self.keys):
            keys = series_keys(points, range(1, points.shape[1])).view(np.int64)
            series = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
            heights = heights + self.own[series, ends] * (self.keys[series] == keys)
        return heights[0] + (places - before) * (heights[1] - heights[0])
