"""Numbers put on a common scale."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats
from nearkin.tables.wild import tamed

SCALES = ("standard", "minmax", "rank", None)

FARTHEST = 1e150  # keeps an absurd query finite after scaling
_SOFT_DEVIATIONS = 4.0
_MOST_KNOTS = 1024


@dataclass(frozen=True, eq=False)
class Affine:
    centers: Floats
    spreads: Floats
    """Infinite for a constant column, which then has no effect."""
    clip: float

    def apply(self, numbers: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = (numbers / 2 - self.centers / 2) / (self.spreads / 2)
        return scaled.clip(-self.clip, self.clip, out=scaled)


@dataclass(frozen=True, eq=False)
class Unscaled:
    varies: Floats

    def apply(self, numbers: Floats) -> Floats:
        return numbers * self.varies


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each number's mid-rank in training, from 0 to 1, interpolated between knots."""

    knots: tuple[Floats, ...]
    ranks: tuple[Floats, ...]

    def apply(self, numbers: Floats) -> Floats:
        scaled = np.empty(numbers.shape)
        for j, (knots, ranks) in enumerate(zip(self.knots, self.ranks, strict=True)):
            scaled[:, j] = np.interp(numbers[:, j], knots, ranks)
        return scaled


Scaling = Affine | Unscaled | Ranks


def fit_scaling(numbers: Floats, mass: Floats, scale: str | None) -> Scaling:
    """`numbers` has no missing cell."""
    if scale == "rank":
        curves = [_rank_curve(column, mass) for column in numbers.T]
        return Ranks(tuple(knots for knots, _ in curves), tuple(ranks for _, ranks in curves))
    numbers = numbers if scale is None else tamed(numbers)
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    varies = high > low
    if scale is None:
        return Unscaled(varies.astype(np.float64))
    if scale == "minmax":
        centers, spreads = low, 2 * np.minimum(high / 2 - low / 2, np.finfo(float).max / 2)
    else:
        centers, spreads = mean_and_spread(numbers, mass)
    usable = varies & (spreads > np.finfo(float).tiny)
    return Affine(centers, np.where(usable, spreads, np.inf), FARTHEST)


def softened(scaled: Floats) -> Floats:
    """Standard scores as they are near 0, and ever more compressed far out, in the same order."""
    return _SOFT_DEVIATIONS * np.arcsinh(scaled / _SOFT_DEVIATIONS)


def mean_and_spread(numbers: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each column, at any magnitude."""
    largest = np.maximum(numbers.max(axis=0), -numbers.min(axis=0))
    unit = np.ldexp(0.5, np.frexp(largest)[1])  # a power of two divides without rounding
    shares = mass / mass.sum()
    reduced = numbers / unit
    mean = np.einsum("i,ij->j", shares, reduced)
    reduced -= mean
    return mean * unit, np.sqrt(np.einsum("i,ij,ij->j", shares, reduced, reduced)) * unit


def standardised(targets: Floats, mass: Floats) -> Floats:
    (mean,), (spread,) = mean_and_spread(targets[:, None], mass)
    return (targets / 2 - mean / 2) / (spread / 2) if np.ptp(targets / 2) else targets * 0.0


def medians(numbers: Floats, mass: Floats) -> Floats:
    """Of each column's cells that are present, by mass; 0 where there is none."""
    if mass.min() < mass.max():
        return np.array([_weighted_median(column, mass) for column in numbers.T])
    ordered = numbers.T.copy()
    ordered.sort()
    present, columns = len(numbers) - np.isnan(ordered).sum(axis=1), np.arange(len(ordered))
    middle = ordered[columns, (present - 1) // 2] / 2 + ordered[columns, present // 2] / 2
    return np.where(present > 0, middle, 0.0)


def _weighted_median(values: Floats, mass: Floats) -> float:
    present = ~np.isnan(values)
    if not present.any():
        return 0.0
    order = np.argsort(values[present])
    ordered, reached = values[present][order], np.cumsum(mass[present][order])
    lower, upper = np.searchsorted(reached, reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(ordered[lower] / 2 + ordered[upper] / 2)


def _rank_curve(values: Floats, mass: Floats) -> tuple[Floats, Floats]:
    knots, inverse = np.unique(values, return_inverse=True)
    shares = np.bincount(inverse, mass) / mass.sum()
    ranks = np.cumsum(shares) - shares / 2
    if len(knots) <= _MOST_KNOTS:
        return knots, ranks
    kept = np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], _MOST_KNOTS)))
    return knots[kept], ranks[kept]
