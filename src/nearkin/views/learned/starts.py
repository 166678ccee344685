"""Layers as they are before training.

A penalty is the precision of a Gaussian prior, so it counts for less as the rows grow.
"""

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.numerics.metric_gradients import curve_values
from nearkin.views.learned.layers import Curves, Mixer, Parameter, RectifiedMixer
from nearkin.views.learned.training_points import TrainingPoints

_SCALE_PENALTY, _BEND_PENALTY, _MIXER_PENALTY = 1.0, 4.0, 1.0
_MIXER_RATE, _OFFSET_RATE = 0.15, 0.05
_FEWEST_NETWORK_OUTPUTS = 8


def start_curves(
    training: TrainingPoints, coordinates: Ints, spreads: Floats, ranked: float, rate: float
) -> Curves:
    """Curves between straight lines and ranks, along which the rows have the given spreads."""
    all_knots, all_ranks, all_places = training.grid
    knots, ranks, places = all_knots[coordinates], all_ranks[coordinates], all_places[coordinates]
    widths = np.diff(knots)
    rises = widths ** (1 - ranked) * np.diff(ranks) ** ranked * (widths > 0)
    rises /= rises.sum(axis=1, keepdims=True)
    heights = np.pad(np.cumsum(rises, axis=1), ((0, 0), (1, 0))).astype(np.float32)
    reached = curve_values(places, np.arange(len(training)), heights).std(axis=1)
    rises *= (spreads / reached)[:, None]
    penalties = _SCALE_PENALTY / len(training), _BEND_PENALTY / len(training)
    return Curves(knots, places, rises, rate, penalties)


def start_linear_map(points: Singles, weights: Floats, outputs: int) -> Mixer:
    return _mixer(_principal_axes(points, weights, outputs), points)


def start_network(
    points: Singles, weights: Floats, units: int, outputs: int, rng: np.random.Generator
) -> RectifiedMixer:
    """It starts close to a linear map."""
    direct = _principal_axes(points, weights, outputs)
    direct = np.pad(direct, ((0, max(_FEWEST_NETWORK_OUTPUTS - len(direct), 0)), (0, 0)))
    inner = rng.normal(0, points.var(axis=1).sum() ** -0.5, (units, len(points)))
    outer = rng.normal(0, 0.3 / (units * len(direct)) ** 0.5, (len(direct), units))
    offsets = Parameter(rng.normal(0, 0.5, (units, 1)).astype(np.float32), _OFFSET_RATE, 0.0)
    return RectifiedMixer(
        _mixer(direct, points), _mixer(inner, points), offsets, _mixer(outer, points)
    )


def _mixer(matrix: Floats, points: Singles) -> Mixer:
    return Mixer(matrix, _MIXER_RATE, _MIXER_PENALTY / points.shape[1])


def _principal_axes(points: Singles, weights: Floats, most: int) -> Floats:
    """Of the weighted coordinates; those themselves, if they are few enough."""
    if len(points) <= most:
        return np.diag(weights)
    return np.linalg.eigh(np.cov(points * weights[:, None]))[1].T[-most:] * weights
