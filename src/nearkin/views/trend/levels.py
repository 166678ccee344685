"""The level of some series through time, and its forecast: a damped local linear trend.

    level ← level + damping × slope + noise        slope ← damping × slope + noise

A Kalman filter follows it under each of many settings, from a constant to a random walk. Each
setting forecasts from every origin in the past, and counts by how well it did.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.chance import beyond_chance

_TESTED_SHARE = 0.2
"""Of the period: how far ahead forecasts are judged."""
_WINDOWS = 10
"""How many independent forecasts all that judging is taken to be worth."""
UNKNOWN = 1e6
_SERIES_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Steps:
    """Some series' values, pooled in even steps of time."""

    means: Floats
    """Steps × series."""
    weights: Floats
    """About 1 for a usual step, and 0 for an empty one."""

    @classmethod
    def pooling(cls, values: Floats, mass: Floats, slots: Ints, shape: tuple[int, int]) -> "Steps":
        weights, sums = (np.bincount(slots, w, shape[0] * shape[1]) for w in (mass, mass * values))
        means = sums / np.where(weights > 0, weights, 1)
        return cls(means.reshape(shape), weights.reshape(shape).astype(np.float64))

    def __getitem__(self, part: Any) -> "Steps":
        return Steps(self.means[part], self.weights[part])


@dataclass(frozen=True, eq=False)
class Settings:
    """Each is a column with a row for each setting. Variances are in a step's noise."""

    level_noise: Floats
    slope_noise: Floats
    first_slope: Floats
    damping: Floats
    shares: Floats

    @classmethod
    def grid(cls, n_steps: int) -> "Settings":
        """The first is a constant. There is no slope, or one that lasts, or one that wanders and
        fades. Beforehand a lasting one is as likely as the others together."""
        slopes = [(0.0, 0.0, 1.0, 1.0), (0.0, 1.0, 1.0, 1.0), (0.0, 100 / n_steps**3, 1.0, 1.0)]
        for noise, life in product(np.array([1e2, 3e3, 1e5]) / n_steps**3, (0.25, 2)):
            slopes.append((noise, noise * n_steps, 1 - 1 / (life * n_steps), 1 / 6))
        levels = [0.0, *np.geomspace(3 / n_steps**2, 30, 7)]
        table = np.array([(level, *slope) for level, slope in product(levels, slopes)])
        table[:, 1:3] *= 1 + table[:, :1]
        level, slope, first, damping, shares = table.T[:, :, None]
        return cls(level, slope, first, damping.clip(0.5), shares / shares.sum())

    def only(self, shares: Floats) -> "Settings":
        kept = shares >= 0.03 * shares.max()
        parts = self.level_noise[kept], self.slope_noise[kept], self.first_slope[kept]
        return Settings(*parts, self.damping[kept], shares[kept, None] / shares[kept].sum())

    def carried(self, ahead: Floats) -> Floats:
        """Settings × horizons: how many times over a slope is added in so many steps."""
        damping = np.minimum(self.damping, 1 - 1e-9)
        return damping * (1 - damping**ahead) / (1 - damping)


@dataclass(frozen=True, eq=False)
class Filtered:
    """What is known after each step: steps × settings × series."""

    levels: Floats
    slopes: Floats
    doubts: Floats
    """The variance of each level, before its step's own values."""
    expected: Floats


def filtered(steps: Steps, settings: Settings, spread: float = UNKNOWN) -> Filtered:
    """`spread` is the variance of the series' first levels."""
    shape = len(settings.shares), steps.means.shape[1]
    level, slope, both = np.zeros((3, *shape))
    doubt, slope_doubt = np.full(shape, spread), settings.first_slope + np.zeros(shape)
    record, damping = np.empty((4, len(steps.means), *shape)), settings.damping
    for at, (means, weights) in enumerate(zip(steps.means, steps.weights, strict=True)):
        record[2:, at] = doubt, level
        trust = weights / (1 + weights * doubt)
        surprise = (means - level) * trust
        level, slope = level + doubt * surprise, slope + both * surprise
        slope_doubt = slope_doubt - both**2 * trust
        both, doubt = both / (1 + weights * doubt), doubt / (1 + weights * doubt)
        record[:2, at] = level, slope
        slope, slope_doubt = damping * slope, damping**2 * slope_doubt
        level = level + slope
        doubt = doubt + 2 * damping * both + slope_doubt + settings.level_noise
        both, slope_doubt = damping * both + slope_doubt, slope_doubt + settings.slope_noise
    return Filtered(*record)


def judged(steps: Steps, importance: Floats, spread: float = UNKNOWN) -> tuple[Settings, bool]:
    """The settings with their shares, and whether the level moves beyond chance. If it does not,
    the one setting is a constant. `importance` is what each series' errors count for."""
    tried = np.argsort(-importance * steps.weights.sum(axis=0), kind="stable")[:_SERIES_AT_ONCE]
    steps, importance = steps[:, tried], importance[tried]
    n_steps = len(steps.means)
    grid = Settings.grid(n_steps)
    known = filtered(steps, grid, spread)
    started = np.cumsum(steps.weights > 0, axis=0) > 0
    started[: n_steps // 4] = False
    losses = []
    for ahead in np.unique(np.linspace(1, max(_TESTED_SHARE * n_steps, 1), 5).round().astype(int)):
        forecasts = known.levels[:-ahead] + known.slopes[:-ahead] * grid.carried(ahead)
        weights = steps.weights[ahead:] * started[:-ahead] * importance
        errors = np.einsum("tgs,ts->tg", (forecasts - steps.means[ahead:, None]) ** 2, weights)
        losses.append(errors + 1e-300)
    # Each horizon counts alike, though its errors are larger.
    fits = -np.mean([np.log(errors.sum(axis=0)) for errors in losses], axis=0)
    shares = grid.shares[:, 0] * np.exp(_WINDOWS / 2 * (fits - fits.max()))
    gains = np.sqrt(losses[0][:, 0]) - np.sqrt(losses[0] @ shares / shares.sum())
    moves = beyond_chance(gains) and bool(fits @ shares / shares.sum() > fits[0])
    return grid.only(shares if moves else np.eye(len(shares))[0]), moves


def curves(steps: Steps, settings: Settings, ahead: Floats, spread: float = UNKNOWN) -> Floats:
    """Series × (the level at each step, then so many steps `ahead` of the last).

    Within the period, the filter's level is joined with what the later steps imply.
    """
    parts = []
    for start in range(0, steps.means.shape[1], _SERIES_AT_ONCE):
        some = steps[:, start : start + _SERIES_AT_ONCE]
        forward, backward = filtered(some, settings, spread), filtered(some[::-1], settings)
        trust, later = 1 / forward.doubts + some.weights[:, None], 1 / backward.doubts[::-1]
        later *= (np.cumsum(some.weights[::-1], axis=0)[::-1] > some.weights)[:, None]
        levels = (trust * forward.levels + later * backward.expected[::-1]) / (trust + later)
        future = forward.levels[-1] + forward.slopes[-1] * settings.carried(ahead).T[..., None]
        parts.append(np.einsum("tgs,g->st", np.vstack([levels, future]), settings.shares[:, 0]))
    return np.vstack(parts)
