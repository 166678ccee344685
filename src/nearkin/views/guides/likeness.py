"""Rows that were scored alike for the same reasons.

Beside its score, a row's point has the columns that the score depends on: each by rank, and
stretched by how much of the score it explains. Rows that are near in this space would be taken for
alike by a person, and still differ little in what the guide expects of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.examples import Examples
from nearkin.views.basis import Basis
from nearkin.views.encodings import Encoding, Lookup
from nearkin.views.guides.boosting import QUIET_AND_SERIAL, load_lightgbm
from nearkin.views.learned.steps import Warp
from nearkin.views.mean_targets import INNER_FOLDS, MeanTargets
from nearkin.views.view import Select, Step, View

_ROWS, _TREES, _MOST_AXES = 6_000, 30, 3
_MOST_COORDINATES = 14
_KNOTS = 33
_RING = 0.5
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
_SETTINGS = {"num_leaves": 12, "learning_rate": 0.25, "max_bin": 63, "min_data_in_leaf": 5}


@dataclass(frozen=True, eq=False)
class ScoreAndTraits:
    """A row's score, then its traits."""

    width: int
    """The first coordinates, which `scoring` reads."""
    scoring: tuple[Step, ...]
    angles: bool
    """Whether probabilities become angles, in which a difference is equally telling anywhere."""
    coordinates: Ints
    traits: Warp

    def apply(self, points: Floats) -> Floats:
        scores = points[:, : self.width]
        for step in self.scoring:
            scores = step.apply(scores)
        return self.beside(scores, self.traits.apply(points.take(self.coordinates, axis=1)))

    def beside(self, scores: Floats, traits: Floats) -> Floats:
        return np.hstack([np.arcsin(np.sqrt(scores.clip(0, 1))) if self.angles else scores, traits])


@dataclass(frozen=True, eq=False)
class Likeness:
    basis: Basis
    step: ScoreAndTraits
    traits: Floats
    """Of the rows that it was fitted on. They spread as widely as their scores."""

    def stretched(self, factor: float) -> "Likeness":
        warp = replace(self.step.traits, heights=self.step.traits.heights * factor)
        return Likeness(self.basis, replace(self.step, traits=warp), self.traits * factor)


def fit_likeness(
    examples: Examples,
    guide: View,
    scores: Floats,
    derived: Sequence[Encoding],
    rng: np.random.Generator,
) -> Likeness:
    """From the rows' held-out `scores`. Their targets play no part."""
    old, angles = guide.basis, examples.n_classes > 0
    placed = np.arcsin(np.sqrt(scores.clip(0, 1))) if angles else scores
    axes, rows = _main_axes(placed), examples.sample(_ROWS, rng)
    mass = examples.mass / examples.mass.mean()
    means = MeanTargets(axes[:, :1], mass, rng.integers(INNER_FOLDS, size=len(examples)))
    categories = np.flatnonzero(examples.levels).tolist()
    rings = [_ring(examples, j) for j in categories]
    basis = replace(old, encodings=(*old.encodings, *rings))
    coded = (means.means(examples.codes(j), examples.levels[j] + 2, 1.0)[1] for j in categories)

    plain = [True] * (len(old.numbers) + len(old.flagged))
    plain += [any(e is d for d in derived) for e in old.encodings for _ in range(e.width)]
    numbers, points = np.flatnonzero(plain), basis.encode(examples.cells[rows])
    inputs = np.column_stack([points[:, numbers], *(own[rows] for own in coded)])
    gains = _gains(inputs, axes[rows])
    widths = [1] * len(numbers) + [ring.width for ring in rings]
    coordinates = np.append(numbers, np.arange(len(plain), len(basis.sources)))
    gains = np.repeat(gains, widths)
    kept = np.sort(np.argsort(-gains, kind="stable")[:_MOST_COORDINATES])
    coordinates, gains = coordinates[kept], gains[kept]

    warp = _ranks(points[:, coordinates], coordinates < len(plain), np.sqrt(gains))
    step = ScoreAndTraits(len(plain), guide.steps, angles, coordinates, warp)
    traits = View(basis, (Select(coordinates), warp)).points(examples.cells)
    spread = np.sqrt(traits.var(axis=0).sum())
    factor = (np.sqrt(placed.var(axis=0).sum()) or 1.0) / (spread or 1.0)
    return Likeness(basis, step, traits).stretched(factor)


def _main_axes(scores: Floats) -> Floats:
    centred = scores - scores.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_MOST_AXES]
    return centred @ axes / (np.abs(centred).max() or 1.0)


def _ring(examples: Examples, column: int) -> Lookup:
    """Categories far apart round a cylinder, the commonest at one end, and unseen ones on its axis.

    Placing them by their mean score would leak: a row's label is in its fellows' scores.
    """
    counts = examples.level_mass(column)
    order = np.argsort(counts, kind="stable")
    heights, turns = np.empty((2, len(counts)))
    heights[order] = (2 * np.cumsum(counts[order]) - counts[order]) / counts.sum()
    turns[order] = _GOLDEN_ANGLE * np.cumsum(counts[order] > 0)
    if np.count_nonzero(counts) <= 2:
        return Lookup(column, heights[:, None])
    radii = _RING * (counts > 0)
    return Lookup(
        column, np.column_stack([heights / 2, radii * np.cos(turns), radii * np.sin(turns)])
    )


def _gains(inputs: Floats, axes: Floats) -> Floats:
    """How much of the scores a few trees explain by each input."""
    lightgbm, gains = load_lightgbm(), np.zeros(inputs.shape[1])
    # Ranks keep apart what single precision would not, such as the seconds of one day.
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in inputs.T])
    settings = _SETTINGS | QUIET_AND_SERIAL
    for axis in axes.T:
        rows = lightgbm.Dataset(ranks.astype(np.float32), axis, params=settings)
        gains += lightgbm.train(settings, rows, _TREES).feature_importance("gain")
    return gains / gains.sum() if gains.any() else np.ones(len(gains))


def _ranks(values: Floats, ranked: np.ndarray, factors: Floats) -> Warp:
    """From 0 to 2 times `factors`. Coordinates that are not `ranked` are only stretched."""
    ordered = np.sort(values.T)
    knots = ordered[:, np.linspace(0, len(values) - 1, _KNOTS).round().astype(np.int64)]
    knots[~ranked] = np.linspace(-2, 2, _KNOTS)
    heights = knots.copy()
    for j in np.flatnonzero(ranked):
        own = ordered[j]
        heights[j] = (own.searchsorted(knots[j]) + own.searchsorted(knots[j], "right")) / len(own)
    return Warp(knots, heights * factors[:, None])
