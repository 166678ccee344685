"""How errors grow with the time since training ended.

A few held-out blocks show too few long horizons to measure that directly. But the errors of one
series drift apart as time passes between them, and every pair of rows tells how fast: their mean
squared difference rises with the lag, as in a variogram.
"""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.errors import check_number
from nearkin.tables.wild import tamed

_DOUBLINGS = np.append(np.geomspace(1e-4, 10, 26), np.inf)
"""The lags at which the variance may have doubled, as shares of the longest."""
_TELLING_LAG = 0.2
"""Of the tested horizon. Shorter lags say nothing of how errors grow over the whole of it."""
_SPREAD_OF_SIZE = (np.pi / 2) ** 0.5


@dataclass(frozen=True)
class Widening:
    """deviation² = base² + drift² × horizon, where the horizon counts in `tested` ones.

    Beyond those, an error in the slope is as likely to blame, so it grows in proportion.
    """

    column: int
    first: float
    last: float
    tested: float
    base: float
    drift: float

    def __post_init__(self) -> None:
        check_number("column", self.column, 0)
        figures = self.first, self.last, self.tested, self.base, self.drift
        if not (np.isfinite(figures).all() and self.tested > 0 and self.base > 0):
            raise ValueError("its calibration is inconsistent")

    def of(self, cells: Floats) -> Floats:
        time = cells[:, self.column]
        ahead = np.maximum(np.maximum(time - self.last, self.first - time), 0)
        return self.at(np.nan_to_num(ahead, nan=self.tested))

    def at(self, ahead: Floats) -> Floats:
        horizons = ahead / self.tested
        return np.hypot(self.base, self.drift * np.sqrt(horizons) * np.maximum(horizons, 1) ** 0.5)


@dataclass(frozen=True, eq=False)
class Horizons:
    """Of some held-out rows of a table whose `column` runs from `first` to `last`."""

    column: int
    first: float
    last: float
    ahead: Floats
    runs: Ints
    """The rows of one run share a series and an origin."""


def fit_growth(errors: Floats, of: Horizons) -> Widening:
    tested, order = float(of.ahead.max()), np.lexsort((of.ahead, of.runs))
    horizons, runs = of.ahead[order] / tested, of.runs[order]
    errors = tamed(errors[order, None])[:, 0]
    gaps, lags = [np.empty(0)], [np.empty(0)]
    for step in 2 ** np.arange(len(errors).bit_length() - 1):
        paired = runs[step:] == runs[:-step]
        gaps.append(np.abs(errors[step:] - errors[:-step])[paired])
        lags.append((horizons[step:] - horizons[:-step])[paired])
    drift, sizes, apart = 0.0, np.concatenate(gaps), np.concatenate(lags)
    if sizes.any() and apart.max() >= _TELLING_LAG:
        doubling, unit = _likeliest(sizes, apart)
        drift = unit / doubling**0.5
    elif sizes.any():  # Rows come in waves, such as years: what drifted is a wave's shared error.
        shared = (np.bincount(runs, errors) / np.bincount(runs))[runs]
        drift = float(_SPREAD_OF_SIZE * np.abs(shared / np.sqrt(horizons)).mean())
    # What does not drift is judged on the errors themselves, which also show a steady bias.
    bases = np.geomspace(0.02, 1.2, 24)[:, None] * _SPREAD_OF_SIZE * (np.abs(errors).mean() or 1.0)
    deviations = np.hypot(bases, drift * np.sqrt(horizons))
    surprise = (np.log(deviations) + _SPREAD_OF_SIZE * np.abs(errors) / deviations).sum(axis=1)
    return Widening(of.column, of.first, of.last, tested, float(bases[surprise.argmin(), 0]), drift)


def _likeliest(sizes: Floats, lags: Floats) -> tuple[float, float]:
    """The lag that doubles the variance, and the deviation at lag 0. Sizes are taken as
    exponential, so that no outlier decides."""
    shapes = [np.sqrt(1 + lags / doubling) for doubling in _DOUBLINGS]
    units = np.array([np.mean(sizes / shape) for shape in shapes])
    best = np.argmin(np.log(units) + [np.log(shape).mean() for shape in shapes])
    return float(_DOUBLINGS[best]), float(units[best] * _SPREAD_OF_SIZE)
