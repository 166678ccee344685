"""How the coordinates of incomplete points vary together, as a Gaussian would have it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.numerics.projection import project
from nearkin.search.threads import blocks_of
from nearkin.views.scaling import softened

COVARIANCE_ROWS = 5_000
"""How many rows are enough to learn from."""

_ROUNDS = 5
# Added along every axis before whitening, or the rounding of related columns would rule.
_LEAST_VARIANCE = 0.1


@dataclass(frozen=True, eq=False)
class Covariance:
    means: Floats
    matrix: Floats
    """Shrunk towards its diagonal, so that it can be inverted."""

    @cached_property
    def precision(self) -> Floats:
        return np.asarray(np.linalg.inv(self.matrix))

    def completed(self, points: Floats, missing: Bools) -> Floats:
        """Centred points, with each missing coordinate at its expectation given the others."""
        centred = np.where(missing, 0.0, points - self.means)
        mostly = _mostly(missing)
        # Either way takes the cube of the count, so each row goes by its gaps or by its cells.
        pulls = project(centred, self.precision)
        for rows, gaps, blocks in _blocks(self.precision, missing & ~mostly):
            centred[rows, gaps] = -np.linalg.solve(blocks, pulls[rows, gaps][..., None])[..., 0]
        for rows, known, blocks in _blocks(self.matrix, ~missing & mostly):
            weights = np.linalg.solve(blocks, centred[rows, known][..., None])[..., 0]
            centred[rows, known] = weights
            centred[rows[:, 0]] = project(centred[rows[:, 0]], self.matrix)
        return centred

    def coefficients(self, predicted: Ints) -> Floats:
        """Coordinates × `predicted`: the regression of those coordinates on all the others."""
        own = self.precision[np.ix_(predicted, predicted)]
        coefficients: Floats = np.asarray(-np.linalg.solve(own, self.precision[predicted]).T)
        coefficients[predicted] = 0.0
        return coefficients

    def uncertainty(self, missing: Bools) -> Floats:
        """The scatter, summed over the rows, that `completed` leaves out."""
        mostly, matrix = _mostly(missing), self.matrix
        scatter = _inverses(self.precision, missing & ~mostly)
        if mostly.any():
            explained = project(project(matrix, _inverses(matrix, ~missing & mostly)), matrix)
            scatter += mostly.sum() * matrix - explained
        return scatter


def _mostly(missing: Bools) -> Bools:
    return np.asarray(2 * missing.sum(axis=1, keepdims=True) > missing.shape[1])


def _blocks(matrix: Floats, marked: Bools) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Rows with equally many coordinates marked, those coordinates, and their part of `matrix`."""
    counts = marked.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for rows in (alike[some] for some in blocks_of(len(alike), count**2)):
            own = marked[rows].nonzero()[1].reshape(-1, count)
            yield rows[:, None], own, matrix[own[:, :, None], own[:, None, :]]


def _inverses(matrix: Floats, marked: Bools) -> Floats:
    """The inverse of each row's part of `matrix`, added up in its place."""
    total = np.zeros(matrix.size)
    for _, own, blocks in _blocks(matrix, marked):
        places = own[:, :, None] * len(matrix) + own[:, None, :]
        np.add.at(total, places.ravel(), np.linalg.inv(blocks).ravel())
    return total.reshape(matrix.shape)


@dataclass(frozen=True, eq=False)
class Whitened:
    """A step that fills the gaps and makes the coordinates independent, each staying nearest to
    what it was. Its input has numbers, then a flag for each, then the rest; the flags go."""

    covariance: Covariance
    n_numbers: int

    def apply(self, points: Floats) -> Floats:
        completed = self.covariance.completed(*split_flags(points, self.n_numbers))
        return project(completed, self._matrix)

    @cached_property
    def _matrix(self) -> Floats:
        variances, axes = np.linalg.eigh(self.covariance.matrix)
        return axes / np.sqrt(variances + _LEAST_VARIANCE) @ axes.T


def split_flags(points: Floats, n_numbers: int) -> tuple[Floats, Bools]:
    values = np.delete(points, np.s_[n_numbers : 2 * n_numbers], axis=1)
    missing = np.zeros(values.shape, dtype=bool)
    missing[:, :n_numbers] = points[:, n_numbers : 2 * n_numbers]
    return softened(values), missing


def fit_covariance(points: Floats, missing: Bools) -> Covariance:
    """By a few rounds of expectation-maximisation. The points are on a unit scale."""
    n_rows, width = points.shape
    means = np.where(missing, 0.0, points).sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
    shrinkage = 0.002 + width / (2 * n_rows + width)
    centred, unseen = np.where(missing, 0.0, points - means), np.zeros((width, width))
    for rounds_left in reversed(range(_ROUNDS if missing.any() else 1)):
        matrix = (project(centred.T, centred) + unseen) / n_rows
        fitted = Covariance(means, matrix + np.diag(shrinkage * matrix.diagonal() + 1e-6))
        if rounds_left:
            centred, unseen = fitted.completed(points, missing), fitted.uncertainty(missing)
    return fitted
