"""Neighbourhood components analysis: train a view so that near rows predict each other."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.numerics.metric_gradients import Batch, vote_gradient
from nearkin.views.learned.batches import batches
from nearkin.views.learned.layers import Curves, Mixer, RectifiedMixer
from nearkin.views.learned.starts import start_curves, start_linear_map, start_network
from nearkin.views.learned.training_points import TrainingPoints
from nearkin.views.view import View

_QUERIES = 64
_FLOOR = 0.1
"""Added to the vote for the right class, so that a mislabelled row cannot pull without bound."""
_FIRST_SPREAD = 3.0
_FIRST_MANHATTAN_SPREAD = 4.0
_NOISY_ROWS = 2000
"""Noise guards against overfitting, and fades past this many rows."""


@dataclass(frozen=True)
class Components:
    """A rising curve for each coordinate, then optionally a linear map or a small network."""

    name: str
    p: int
    steps: int
    batch_rows: int = 256
    most_coordinates: int = 96
    ranked: float = 0.5
    """Where the curves start, between straight lines (0) and ranks (1)."""
    head_start: float = 0.0
    """The power of its relevance by which each coordinate is weighted at the start."""
    curve_rate: float = 0.0
    """The curves' learning rate. At 0 they stay as they start."""
    outputs: int = 0
    """The most coordinates that the linear map or the network gives; 0 for neither."""
    units: int = 0
    """The network's rectified units; 0 for a linear map."""
    dropout: float = 0.0
    """For classes: the share of the view's coordinates that each step ignores."""
    swaps: float = 0.0
    """For classes: the share of the queries' values that each step takes from other rows."""

    def learn(self, training: TrainingPoints, pace: float, rng: np.random.Generator) -> View:
        """`pace` multiplies the number of steps, and makes the batches somewhat larger."""
        coordinates = training.best(self.most_coordinates)
        curves, mixer = self._start(training, coordinates, rng)
        noise = 0.0 if training.regression else min(_NOISY_ROWS / len(training), 1.0)
        n_steps = round(self.steps * pace)
        n_rows = round(self.batch_rows * min(max(pace, 1.0) ** 0.5, 2.0))
        drawn = islice(batches(training, n_rows, _QUERIES, rng), n_steps)
        for done, (rows, batch) in enumerate(drawn):
            speed = min(1.0, 2 * (1 - done / n_steps))
            points = curves.forward(rows)
            _swap(points, batch, self.swaps * noise, rng)
            points = mixer.forward(points) if mixer else points
            gradient = self._gradient(points, batch, self.dropout * noise, rng)
            gradient = mixer.backward(gradient, speed) if mixer else gradient
            if self.curve_rate:
                curves.backward(gradient, speed)
        return training.view(coordinates, curves.step(), *([mixer.step()] if mixer else []))

    def _start(
        self, training: TrainingPoints, coordinates: Ints, rng: np.random.Generator
    ) -> tuple[Curves, Mixer | RectifiedMixer | None]:
        """Layers under which the soft vote is neither flat nor all one row's."""
        weights = _head_starts(training.relevance[coordinates], self.head_start)
        spreads = training.points[coordinates].std(axis=1)
        weights /= np.linalg.norm(spreads * weights)
        if not self.outputs:
            manhattan = _FIRST_MANHATTAN_SPREAD / len(coordinates) ** 0.25
            spreads *= weights * (manhattan if self.p == 1 else _FIRST_SPREAD)
        curves = start_curves(training, coordinates, spreads, self.ranked, self.curve_rate)
        if not self.outputs:
            return curves, None
        points = curves.forward(np.arange(len(training)))
        if self.units:
            shape = self.units, self.outputs
            return curves, start_network(points, weights * _FIRST_SPREAD, *shape, rng)
        return curves, start_linear_map(points, weights * _FIRST_SPREAD, self.outputs)

    def _gradient(
        self, points: Singles, batch: Batch, dropout: float, rng: np.random.Generator
    ) -> Singles:
        if not dropout:
            return vote_gradient(points, batch, self.p, _FLOOR)
        kept = (rng.random((len(points), 1)) > dropout) * np.float32(1 / (1 - dropout))
        return vote_gradient(points * kept, batch, self.p, _FLOOR) * kept


def _swap(points: Singles, batch: Batch, share: float, rng: np.random.Generator) -> None:
    if share:
        queries = points[:, : len(batch.importance)]
        donors = points[:, ::-1][:, : len(batch.importance)].copy()
        np.copyto(queries, donors, where=rng.random(queries.shape) < share)


def _head_starts(relevance: Floats, power: float) -> Floats:
    return (relevance / (relevance.mean() or 1.0) + 0.1) ** power
