"""A distance kernel."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import check_number
from nearkin.rules.neighbors import Neighbors
from nearkin.rules.plain import Pointwise

_MOST_BANDWIDTHS = 100.0  # Further than this a weight is nothing, and would turn denormal.


@dataclass(frozen=True)
class ExponentialKernel(Pointwise):
    """exp(−d / bandwidth), relative to the nearest neighbour's."""

    bandwidth: float

    def __post_init__(self) -> None:
        check_number("bandwidth", self.bandwidth, 1e-300, 1e300)

    def strength(self, neighbors: Neighbors) -> Floats:
        gaps = neighbors.found.distances - neighbors.nearest()
        return np.exp(np.minimum(gaps, _MOST_BANDWIDTHS * self.bandwidth) / -self.bandwidth)
