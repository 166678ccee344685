"""The vote of the rows that a guide scored like the query."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.errors import check_number, check_whole
from nearkin.numerics.tilting import tilt
from nearkin.rules.neighbors import Neighbors, ratio

_MARGIN = 1.05  # The band's last rows keep some weight, as they may be its only ones.
_MOST_TILTED = 10
"""Of more classes, only the query's likeliest are matched."""


@dataclass(frozen=True)
class Band:
    """(1 − (d / reach)²) × exp(λ · (score − query's score)), where the reach is the k-th distance.

    The nearest rows are lopsided in score wherever the scores thin out. λ corrects that: it makes
    the voters' mean score equal the query's. No label plays a part.
    """

    ridge: float
    """Holds λ back, so that a query beyond all scores does not rest on the last few rows."""
    n_scores: int | None = None
    """How many of the coordinates, the first, are scores. None for all."""
    angles: bool = False
    """Whether those stand for probabilities, as the angles whose squared sines they are."""

    def __post_init__(self) -> None:
        check_number("ridge", self.ridge, 1e-12, 1e12)
        check_whole("n_scores", self.n_scores, also=[None])

    def weigh(self, neighbors: Neighbors, k: int) -> Floats:
        found, shares = neighbors.found, neighbors.shares(k)

        def per_reach(lengths: Floats) -> Floats:
            reach = np.zeros(found.n_queries)
            np.maximum.at(reach, found.queries, lengths * (shares > 0))
            return ratio(np.ones(len(reach)), _MARGIN * reach)[found.queries] * (shares > 0)

        base = shares * (1 - (found.distances * per_reach(found.distances)) ** 2)
        offsets = self._offsets(neighbors)
        offsets *= per_reach(np.sqrt(np.vecdot(offsets, offsets)))[:, None]
        return tilt(found.starts, offsets, base, self.ridge)

    def _offsets(self, neighbors: Neighbors) -> Floats:
        found, asked = neighbors.found, neighbors.query_points[:, : self.n_scores]
        if asked.shape[1] > _MOST_TILTED:
            likeliest = np.argsort(-asked, axis=1, kind="stable")[:, :_MOST_TILTED]
            scores = neighbors.points[found.points[:, None], likeliest[found.queries]]
            asked = np.take_along_axis(asked, likeliest, axis=1)
        else:
            scores = neighbors.points[found.points, : self.n_scores]
        if self.angles:
            scores, asked = np.sin(scores) ** 2, np.sin(asked) ** 2
        return scores - asked[found.queries]
