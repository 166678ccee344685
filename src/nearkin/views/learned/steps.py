"""The steps that only learned views use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats
from nearkin.numerics.projection import Interpolator, Projector


@dataclass(frozen=True, eq=False)
class LogTails:
    """Beyond ±start, values keep their order but grow so slowly that none outweighs the rest."""

    start: float

    def apply(self, points: Floats) -> Floats:
        within = points.clip(-self.start, self.start)
        far = np.nonzero(within != points)
        excess = points[far] - within[far]
        within[far] += np.copysign(2 * np.log1p(np.log1p(np.abs(excess)) / 2), excess)
        return within


@dataclass(frozen=True, eq=False)
class Warp:
    """A rising, piecewise-linear curve for each coordinate, level beyond its last knots."""

    knots: Floats
    """Coordinates × knots."""
    heights: Floats

    def apply(self, points: Floats) -> Floats:
        return self._curves(points)

    @cached_property
    def _curves(self) -> Interpolator:
        return Interpolator(self.knots, self.heights)


@dataclass(frozen=True, eq=False)
class Network:
    """A linear map of the coordinates and of one layer of rectified units."""

    inner: Floats
    offsets: Floats
    outer: Floats
    """A row for each coordinate, then one for each unit."""

    def apply(self, points: Floats) -> Floats:
        inner, outer = self._layers
        units = inner(points)
        np.maximum(units, 0.0, out=units)
        return outer(np.concatenate([points, units], axis=1))

    @cached_property
    def _layers(self) -> tuple[Projector, Projector]:
        return Projector(self.inner, self.offsets), Projector(self.outer)
