"""Views that measure distance in units of the scatter that the label leaves unexplained."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.views.learned.training_points import TrainingPoints
from nearkin.views.view import Project, View

_MOST_COORDINATES = 128
_MOST_AXES = 32
_REST = 0.5
"""How much all whitened coordinates together count, beside one discriminant axis."""


@dataclass(frozen=True)
class Whitening:
    """Linear discriminant analysis with shrinkage, and the whitened coordinates beside it."""

    name: str
    p: int = 2

    def learn(self, training: TrainingPoints, pace: float, rng: np.random.Generator) -> View:
        coordinates = training.best(_MOST_COORDINATES)
        centred = training.points[coordinates]
        centred -= np.average(centred, axis=1, weights=training.mass, keepdims=True)
        roots = np.sqrt(training.mass / len(training))
        centred *= roots
        explained = centred @ _orthonormal(training.outcomes * roots[:, None])
        whiten = _whitener(centred @ centred.T - explained @ explained.T, len(training))
        axes = np.linalg.svd(whiten.T @ explained)[0][:, :_MOST_AXES]
        lengths = np.full(axes.shape[1], _REST / np.sqrt(max(axes.shape[1], 1)))
        lengths[: explained.shape[1]] = 1.0
        return training.view(coordinates, Project(whiten @ axes * lengths))


def _orthonormal(outcomes: Floats) -> Floats:
    """At least one column, so that a view has a coordinate even if the label is constant."""
    variances, axes = np.linalg.eigh(outcomes.T @ outcomes)
    kept = variances > 1e-9
    return outcomes @ (axes[:, kept] / np.sqrt(variances[kept])) if kept.any() else outcomes * 0


def _whitener(scatter: Floats, n_rows: int) -> Floats:
    width = len(scatter)
    shrinkage = 0.01 + 1.4 * width / (n_rows + 2 * width)
    variances, axes = np.linalg.eigh(scatter)
    variances = np.maximum(variances, 0.0)
    return axes / np.sqrt((1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-6)
