"""A vote that never falls as the score rises."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from nearkin.arrays import Floats, Ints
from nearkin.rules.neighbors import Neighbors
from nearkin.tables.wild import tamed


@dataclass(frozen=True)
class Isotonic:
    """Sites along one score are pooled until their mean targets are in order. A query between two
    pools' mean scores gives its vote to those two, in proportion, and within each by mass.

    It must be given every site. As it pools them anew, the order holds after any edit.
    """

    rising: bool
    """Whether the target, or the second of two classes, goes up with the score."""

    def weigh(self, neighbors: Neighbors, k: int) -> Floats:
        found, asked = neighbors.found, neighbors.query_points[:, 0]
        scores, places = np.unique(neighbors.points[found.points, 0], return_inverse=True)
        slots, shape = found.queries * len(scores) + places, (found.n_queries, len(scores))
        mass, sums = (
            np.bincount(slots, values, shape[0] * shape[1]).reshape(shape).astype(float)
            for values in (found.mass, found.mass * neighbors.targets)
        )
        numeric = not neighbors.n_classes
        # Queries meet the same rows, unless each leaves one out.
        if (mass == mass[0]).all() and (sums == sums[0]).all():
            shares = self._per_mass(scores, mass[0], sums[0], asked, numeric)
        else:
            each = zip(mass, sums, asked[:, None], strict=True)
            shares = np.vstack([self._per_mass(scores, m, s, a, numeric) for m, s, a in each])
        return shares.ravel()[slots] * found.mass

    def _per_mass(
        self, scores: Floats, mass: Floats, sums: Floats, asked: Floats, numeric: bool
    ) -> Floats:
        """Queries × sites: the weight of a unit of mass."""
        held, shares = np.flatnonzero(mass), np.zeros((len(asked), len(scores)))
        means = sums[held] / mass[held]
        pools = self._pools(means, mass[held])
        if numeric and (wild := tamed(means[:, None])[:, 0] != means).any():
            # A wild target that is out of order would drag every site beyond it into its pool.
            kept = ~(wild & np.isin(pools, pools[~wild]))
            held, pools = held[kept], self._pools(means[kept], mass[held[kept]])
        totals = np.bincount(pools, mass[held])
        centres = np.bincount(pools, scores[held] * mass[held]) / totals
        places = np.interp(asked, centres, np.arange(len(centres)))
        shares[:, held] = np.maximum(1 - np.abs(places[:, None] - pools), 0) / totals[pools]
        return shares

    def _pools(self, means: Floats, mass: Floats) -> Ints:
        starts = isotonic_regression(means, weights=mass, increasing=self.rising).blocks
        return np.repeat(np.arange(len(starts) - 1), np.diff(starts))
