"""What a rule is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats, Ints
from nearkin.search import Neighborhoods
from nearkin.search.votes import shares_within, sum_by_class, sum_by_query

ROUNDING = 1e-9
"""Masses, distances and scores that agree to this, relatively, are equal."""


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Neighbourhoods with their targets. An entry stands for all rows at one point in one class.

    The search may have been for a larger k than a rule is asked about: entries past the k-th
    place have no share.
    """

    found: Neighborhoods
    targets: NDArray[Any]
    """Each entry's class code, or its rows' mean target."""
    n_classes: int
    query_points: Floats
    points: Floats
    """Indexed by `found.points`."""

    @property
    def sites(self) -> Ints:
        """The number by which the index that was searched knows each entry's site."""
        return self.found.points

    def shares(self, k: int) -> Floats:
        """Each entry's mass within the nearest k units: a plain vote."""
        return shares_within(self.found, k)

    @cached_property
    def slots(self) -> Ints:
        """Each entry's cell in a flattened queries × classes table (one column for regression)."""
        if not self.n_classes:
            return self.found.queries
        return self.found.queries * self.n_classes + self.targets

    def by_class(self, values: Floats) -> Floats:
        """Sum the entries' values into a queries × classes table."""
        if not self.n_classes:
            return self.by_query(values)[:, None]
        return sum_by_class(self.found, self.targets, self.n_classes, values)

    def by_query(self, values: Floats) -> Floats:
        return sum_by_query(self.found, values)

    def scores(self, weights: Floats) -> Floats:
        """The weight of each class; for regression, one column of weighted sums of targets."""
        return self.by_class(weights if self.n_classes else weights * self.targets)

    def nearest(self) -> Floats:
        """For each entry, the distance of its query's nearest neighbour."""
        return self.found.distances[self.found.starts[self.found.queries]]

    def spread(self, scores: Floats, shares: Floats) -> Floats:
        """Divide each class's score among its neighbours, in proportion to `shares`."""
        return shares * ratio(scores, self.by_class(shares)).ravel()[self.slots]


class Rule(Protocol):
    def weigh(self, neighbors: Neighbors, k: int) -> Floats:
        """A finite weight of at least 0 for each entry."""
        ...


def ratio(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """top / bottom where bottom is above 0. `top` has the shape of the result."""
    return np.divide(top, bottom, out=np.full(top.shape, otherwise), where=bottom > 0)
