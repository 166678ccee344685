"""The vote of the rows that a guide scored like the query."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import check_number
from nearkin.numerics.tilting import tilt
from nearkin.rules.neighbors import Neighbors, ratio

_MARGIN = 1.05  # The band's last rows keep some weight, as they may be its only ones.


@dataclass(frozen=True)
class Band:
    """(1 − (d / reach)²) × exp(λ · (point − query)), where the reach is the k-th distance.

    A wide band is steady, but lopsided wherever the scores thin out. λ corrects that: it makes the
    voters' mean score equal the query's. No label plays a part.
    """

    ridge: float
    """Holds λ back, so that a query beyond all scores does not rest on the last few rows."""

    def __post_init__(self) -> None:
        check_number("ridge", self.ridge, 1e-12, 1e12)

    def weigh(self, neighbors: Neighbors, k: int) -> Floats:
        found, shares = neighbors.found, neighbors.shares(k)
        reach = np.zeros(found.n_queries)
        np.maximum.at(reach, found.queries, found.distances * (shares > 0))
        per_reach = ratio(np.ones(len(reach)), _MARGIN * reach)[found.queries] * (shares > 0)
        offsets = neighbors.points[found.points] - neighbors.query_points[found.queries]
        base = shares * (1 - (found.distances * per_reach) ** 2)
        return tilt(found.starts, offsets * per_reach[:, None], base, self.ridge)
