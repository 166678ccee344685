"""A distance kernel."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import check_number
from nearkin.rules.neighbors import Neighbors
from nearkin.rules.plain import Pointwise
from nearkin.search.votes import decays

_MOST_BANDWIDTHS = 100.0  # Further than this a weight is nothing, and would turn denormal.


@dataclass(frozen=True)
class ExponentialKernel(Pointwise):
    """exp(−d / bandwidth), relative to the nearest neighbour's."""

    bandwidth: float

    def __post_init__(self) -> None:
        check_number("bandwidth", self.bandwidth, 1e-300, 1e300)

    def strength(self, neighbors: Neighbors) -> Floats:
        powers = decays(neighbors.found, self.bandwidth, _MOST_BANDWIDTHS)
        return np.exp(powers, out=powers)


@dataclass(frozen=True)
class FencedKernel:
    """`ExponentialKernel`, among targets of which a few are wild.

    Even the faintest weight on a wild target would show. So it has the whole vote where it is the
    nearest row, and none elsewhere. Over all queries it still counts as about one row.
    """

    bandwidth: float
    low: float
    high: float

    def weigh(self, neighbors: Neighbors, k: int) -> Floats:
        wild = (neighbors.targets < self.low) | (neighbors.targets > self.high)
        nearest = neighbors.found.before == 0
        taken = (neighbors.by_query(1.0 * (wild & nearest)) > 0)[neighbors.found.queries]
        weights = ExponentialKernel(self.bandwidth).weigh(neighbors, k)
        return weights * np.where(taken, nearest, ~wild)
