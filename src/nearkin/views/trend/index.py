"""A fitted index: one curve through time for the table, and one more for each series."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression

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
        knots, keys = self.knots, self.keys
        fits = self.common.shape == knots.shape and self.own.shape == (len(keys), len(knots))
        ordered = len(knots) > 1 and all((a[1:] >= a[:-1]).all() for a in (knots, keys))
        if not (fits and ordered and np.isfinite(np.append(self.own, self.common)).all()):
            raise ValueError("its index of time is inconsistent")

    def ordered(self, direction: int) -> "TimeIndex":
        """With the nearest curves that only rise (1) or fall (−1); for 0, as it is."""
        if not direction:
            return self
        curves = np.vstack([self.common, self.common + self.own])
        curves = np.array([isotonic_regression(c, increasing=direction > 0).x for c in curves])
        return replace(self, common=curves[0], own=curves[1:] - curves[0])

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
