"""The trainable parts of a view. Each maps coordinates × rows forward, and gradients back."""

from dataclasses import dataclass, field

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.numerics.metric_gradients import curve_gradient, curve_values
from nearkin.views.learned.steps import Network, Warp
from nearkin.views.view import Project

MOMENTUM, MEMORY = 0.9, 0.99
_NEGLIGIBLE = 1e-12


@dataclass
class Parameter:
    """An array that Adam adjusts, under a Gaussian prior at zero."""

    values: Singles
    rate: float
    penalty: float
    _mean: Singles = field(init=False)
    _square: Singles = field(init=False)
    _updates: int = 0

    def __post_init__(self) -> None:
        self.values = np.ascontiguousarray(self.values, dtype=np.float32)
        self._mean, self._square = np.zeros_like(self.values), np.zeros_like(self.values)

    def descend(self, gradient: Singles, speed: float) -> None:
        self._updates += 1
        gradient = gradient + self.penalty * self.values
        self._mean += (1 - MOMENTUM) * (gradient - self._mean)
        self._square += (1 - MEMORY) * (gradient * gradient + _NEGLIGIBLE - self._square)
        unbias = (1 - MEMORY**self._updates) ** 0.5 / (1 - MOMENTUM**self._updates)
        self.values -= (self.rate * speed * unbias) * self._mean / np.sqrt(self._square)


class Curves:
    """A rising curve for each coordinate. What is learned is the logarithm of a factor on each
    curve as a whole, and of one on each rise from knot to knot."""

    def __init__(
        self,
        knots: Floats,
        places: Singles,
        rises: Floats,
        rate: float,
        penalties: tuple[float, float],
    ) -> None:
        self._knots, self._places = knots, places
        self._first_rises = rises.astype(np.float32)
        self._scales = Parameter(np.zeros((len(rises), 1), np.float32), rate, penalties[0])
        self._bends = Parameter(np.zeros(rises.shape, np.float32), rate, penalties[1])
        # Rises to heights. Knots are quantiles, so centring their heights centres the points.
        totals = np.triu(np.ones((rises.shape[1], knots.shape[1]), np.float32), 1)
        self._to_heights = totals - totals.mean(axis=1, keepdims=True)

    def forward(self, rows: Ints) -> Singles:
        self._rows, self._rises = rows, self._current_rises()
        return curve_values(self._places, rows, self._rises @ self._to_heights)

    def backward(self, gradient: Singles, speed: float) -> None:
        by_height = curve_gradient(self._places, self._rows, gradient, self._knots.shape[1])
        by_bend = by_height @ self._to_heights.T * self._rises
        self._bends.descend(by_bend, speed)
        self._scales.descend(by_bend.sum(axis=1, keepdims=True), speed)

    def step(self) -> Warp:
        rises = self._current_rises().astype(np.float64)
        heights = np.hstack([np.zeros((len(rises), 1)), np.cumsum(rises, axis=1)])
        return Warp(self._knots, heights - heights.mean(axis=1, keepdims=True))

    def _current_rises(self) -> Singles:
        return self._first_rises * np.exp(self._scales.values + self._bends.values)


class Mixer:
    """A linear map."""

    def __init__(self, matrix: np.ndarray, rate: float, penalty: float) -> None:
        self._matrix = Parameter(matrix, rate / matrix.shape[1] ** 0.5, penalty)

    def forward(self, points: Singles) -> Singles:
        self._points = points
        return self._matrix.values @ points

    def backward(self, gradient: Singles, speed: float) -> Singles:
        by_points = self._matrix.values.T @ gradient
        self._matrix.descend(gradient @ self._points.T, speed)
        return by_points

    def step(self) -> Project:
        return Project(np.ascontiguousarray(self._matrix.values.T, dtype=np.float64))


class RectifiedMixer:
    """A linear map, plus a linear map of rectified units."""

    def __init__(self, direct: Mixer, inner: Mixer, offsets: Parameter, outer: Mixer) -> None:
        self._direct, self._inner, self._offsets, self._outer = direct, inner, offsets, outer

    def forward(self, points: Singles) -> Singles:
        self._units = np.maximum(self._inner.forward(points) + self._offsets.values, 0)
        return self._direct.forward(points) + self._outer.forward(self._units)

    def backward(self, gradient: Singles, speed: float) -> Singles:
        by_units = self._outer.backward(gradient, speed) * (self._units > 0)
        self._offsets.descend(by_units.sum(axis=1, keepdims=True), speed)
        return self._direct.backward(gradient, speed) + self._inner.backward(by_units, speed)

    def step(self) -> Network:
        outer = np.vstack([self._direct.step().matrix, self._outer.step().matrix])
        offsets = self._offsets.values[:, 0].astype(np.float64)
        return Network(self._inner.step().matrix, offsets, outer)
