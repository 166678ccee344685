"""Trees that may also split along weighted sums of features, and so follow a slanting border."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Singles
from nearkin.numerics.networks import SOFT_LIMIT
from nearkin.numerics.projection import Projector
from nearkin.numerics.trees import Trees
from nearkin.search.threads import blocks_of

_MOST_DIRECTIONS, _MOST_TERMS = 24, 96
_RIDGE_ROWS = 5.0


@dataclass(frozen=True, eq=False)
class ObliqueTrees:
    directions: Floats
    """Features × sums. The trees read the features, and then the sums."""
    trees: Trees

    def add_scores(self, features: Singles, scores: Floats) -> None:
        self.trees.add_scores(with_sums(features, self._projector), scores)

    def skipping(self, at: int, count: int) -> "ObliqueTrees":
        """For features among which `count` more were inserted."""
        directions = np.insert(self.directions, [at] * count, 0, axis=0)
        return ObliqueTrees(directions, self.trees.skipping(at, count))

    def times(self, factor: float) -> "ObliqueTrees":
        return replace(self, trees=self.trees.times(factor))

    @cached_property
    def _projector(self) -> Projector:
        return Projector(self.directions)


def with_sums(features: Singles, projector: Projector) -> Singles:
    blocks = list(blocks_of(*features.shape)) or [slice(0)]
    sums = np.vstack([projector(_limited(features[rows])).astype(np.float32) for rows in blocks])
    return np.hstack([features, sums])


def n_directions(n_features: int) -> int:
    return min(n_features, _MOST_DIRECTIONS)


def fit_directions(
    features: Singles, outcomes: Floats, weights: Floats, rng: np.random.Generator
) -> Floats:
    """Ridge regressions, each of one outcome on a random set of a few or of many features."""
    points, n_features = _limited(features), features.shape[1]
    points -= np.average(points, axis=0, weights=weights)
    directions = np.zeros((n_features, n_directions(n_features)))
    outputs = np.resize(rng.permutation(outcomes.shape[1]), directions.shape[1])
    for direction, output in zip(directions.T, outputs, strict=True):
        size = max(int(min(n_features, _MOST_TERMS) ** rng.uniform(0.3, 1)), 2)
        terms = rng.permutation(n_features)[:size]
        weighted = points[:, terms].T * weights
        ridge = (_RIDGE_ROWS * size + 0.01 * weights.sum()) * np.eye(len(terms))
        moments = weighted @ points[:, terms] + ridge
        direction[terms] = np.linalg.solve(moments, weighted @ outcomes[:, output])
    return directions


def _limited(features: Singles) -> Floats:
    """Softly, as for networks, so that no wild cell decides a sum."""
    points = features.astype(np.float64)
    return points / np.sqrt(1 + points**2 / SOFT_LIMIT**2)
