"""The shape of a prediction interval, which calibration then stretches.

It starts from the quantiles of the vote. But neighbours are picked for sharing the query's mean,
not its noise, so a column on which only the noise depends leaves no trace in them. Such columns
show in the held-out errors, and each gives the interval a factor.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from nearkin.arrays import Floats, Ints
from nearkin.core.horizons import Widening
from nearkin.rules.neighbors import ratio
from nearkin.tables.chance import chance_chi_squared
from nearkin.tables.examples import Examples
from nearkin.tables.folds import stretches, time_ranks
from nearkin.tables.wild import tamed

_FLOORS = (0.3, 1.0, 4.0, 1000.0)
"""In mean errors. With the last, the vote's quantiles no longer count."""
_MOST_FACTORS = 12
_MOST_COLUMNS = 512
_MOST_LEVELS = 24
_CUTS = 200
_TESTS_IN_A_NUMBER = 10  # Neighbouring cuts are nearly the same test.
_PRIOR_ROWS = 10.0
_LEAST_FACTOR = 0.02
_PILE = 0.02
"""The share of rows at the largest target that marks a ceiling."""


@dataclass(frozen=True, eq=False)
class WidthFactor:
    source: int
    """A column of cells; −1 for the prediction."""
    edges: Floats
    factors: Floats
    """For each bin, then for a missing cell."""

    def __post_init__(self) -> None:
        if self.factors.shape != (len(self.edges) + 2,):
            raise ValueError("its calibration is inconsistent")

    def of(self, predictions: Floats, cells: Floats) -> Floats:
        values = predictions if self.source < 0 else cells[:, self.source]
        return self.factors[_bins(values, self.edges)]


@dataclass(frozen=True, eq=False)
class Widths:
    floor: float
    """Added to each reach of the vote, as a few voters may agree by chance."""
    factors: tuple[WidthFactor, ...] = ()
    lowest: float = -np.inf
    """0 for a target that is never negative."""
    growth: Widening | None = None
    zeros: WidthFactor | None = None
    """By prediction, the share of targets that are 0, where none is negative."""
    highest: float | None = None
    """The ceiling of a target that piles up at one."""
    tops: WidthFactor | None = None
    """By prediction, the share of targets at that ceiling."""

    def bounds(self, forecasts: Floats, cells: Floats, stretch: float, coverage: float) -> Floats:
        said = forecasts[:, :1]
        bounds = said + self.halves(forecasts, cells) * [-stretch, stretch]
        for side, pile, beyond in (0, self.zeros, -np.inf), (1, self.tops, np.inf):
            if pile:  # Short of it, these intervals would miss too often for that alone.
                bounds[pile.of(said[:, 0], cells) > 1 - coverage, side] = beyond
        highest = None if self.highest is None else np.maximum(self.highest, said)
        return bounds.clip(np.minimum(self.lowest, said), highest)

    def stretches(self, forecasts: Floats, cells: Floats, targets: Floats) -> Floats:
        """By how much each row's interval must be stretched to hold its target."""
        errors, (below, above) = targets - forecasts[:, 0], self.halves(forecasts, cells).T
        return np.maximum(-errors / below, errors / above)

    def halves(self, forecasts: Floats, cells: Floats) -> Floats:
        halves = forecasts[:, 1:] + self.floor
        for factor in self.factors:
            halves *= factor.of(forecasts[:, 0], cells)[:, None]
        return halves * self.growth.of(cells)[:, None] if self.growth else halves


class _Binned(NamedTuple):
    at: int
    edges: Floats
    bins: Ints
    ordered: bool


def fit_widths(held_out: Examples, forecasts: Floats, n_independent: int) -> Widths:
    """Fit a few figures only, so that the same rows can still say how far to stretch."""
    cells, targets, shares = held_out.cells, held_out.targets, held_out.mass / held_out.total_mass
    lowest = 0.0 if targets.min() >= 0 else -np.inf

    error = float(_capped(np.abs(targets - forecasts[:, 0])) @ shares)
    if not error:
        return Widths(1.0, (), lowest)
    sources = _sources(held_out, forecasts[:, 0])
    by_size = _by_size(held_out, forecasts[:, 0], n_independent)

    def fitted(floor: float) -> tuple[float, Widths]:
        widths = Widths(error * floor, by_size, lowest)
        while True:
            sizes = _capped(widths.stretches(forecasts, cells, targets))
            relative = _within_stretches(sizes, held_out.time)
            factor = _best_factor(sources, relative, shares * n_independent)
            if factor is None or len(widths.factors) == _MOST_FACTORS:
                break
            widths = replace(widths, factors=(*widths.factors, factor))
        # How wide its intervals are on a log scale, once stretched to take in the tail.
        halves = widths.halves(forecasts, cells).mean(axis=1)
        return np.log(halves) @ shares + np.log(sizes**2 @ shares) / 2, widths

    best = min(map(fitted, _FLOORS), key=lambda pair: pair[0])[1]
    if targets.min() == 0:
        best = replace(best, zeros=_pile(held_out, forecasts[:, 0], 0.0, rising=False))
    top = float(targets.max())
    # Later dates may pass what has been the highest so far.
    if held_out.time is None and np.sum(targets == top) >= max(_PRIOR_ROWS, _PILE * len(targets)):
        best = replace(best, highest=top, tops=_pile(held_out, forecasts[:, 0], top, rising=True))
    return best


def _pile(held_out: Examples, predictions: Floats, value: float, rising: bool) -> WidthFactor:
    """The share of targets at `value`, which grows as the prediction nears it."""
    distinct, places = np.unique(predictions, return_inverse=True)
    piled, mass = (np.bincount(places, held_out.mass * w) for w in (held_out.targets == value, 1))
    fit = isotonic_regression(piled / mass, weights=mass, increasing=rising)
    starts = fit.blocks[:-1]
    edges = distinct[starts[1:] - 1] / 2 + distinct[starts[1:]] / 2
    return WidthFactor(-1, edges, np.append(fit.x[starts], 0.0))


def _by_size(held_out: Examples, predictions: Floats, n: int) -> tuple[WidthFactor, ...]:
    """A power of the prediction, if errors follow one beyond chance. Series may differ in size a
    thousandfold, and their `n` runs of errors are too few to find that cut by cut."""
    if held_out.time is None or held_out.targets.min() < 0 or predictions.max() <= 0:
        return ()
    positive, shares = predictions[predictions > 0], held_out.mass / held_out.total_mass
    sizes = np.geomspace(np.quantile(positive, 0.02), 4 * positive.max(), _CUTS) / positive.mean()
    edges, errors = sizes[1:] * positive.mean(), np.abs(held_out.targets - predictions)
    tried = [WidthFactor(-1, edges, np.append(sizes, 1) ** power) for power in (0, 0.5, 0.75, 1)]
    widths = [factor.of(predictions, held_out.cells) for factor in tried]
    surprise = [np.log(w) @ shares + np.log(_capped(errors / w) @ shares) for w in widths]
    best = int(np.argmin(surprise))
    return (tried[best],) if 2 * n * (surprise[0] - surprise[best]) > chance_chi_squared(1) else ()


def _capped(sizes: Floats) -> Floats:
    """One wild target must not widen the intervals of its whole bin."""
    return tamed(sizes[:, None])[:, 0]


def _within_stretches(sizes: Floats, time: Floats | None) -> Floats:
    """In time, errors come in runs. A calm month says nothing of the next, nor of the values that
    its rows happened to have, so only differences within a stretch count."""
    if time is None:
        return sizes
    runs = stretches(time_ranks(time))
    return ratio(sizes, (np.bincount(runs, sizes) / np.bincount(runs))[runs])


def _bins(values: Floats, edges: Floats) -> Ints:
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def _sources(held_out: Examples, predictions: Floats) -> list[_Binned]:
    sources = []
    for at in [-1, *np.flatnonzero(held_out.levels <= _MOST_LEVELS)[:_MOST_COLUMNS].tolist()]:
        values = predictions if at < 0 else held_out.cells[:, at]
        if at >= 0 and held_out.time is not None and held_out.kind(at) == "date":
            continue  # Every later row would get the factor of the last few days.
        n_levels = 0 if at < 0 else held_out.levels[at]
        present = np.sort(values[~np.isnan(values)])
        edges = np.arange(n_levels) - 0.5
        if not n_levels and len(present):
            edges = np.unique(present[np.arange(1, _CUTS) * len(present) // _CUTS])
        sources.append(_Binned(at, edges, _bins(values, edges), ordered=not n_levels))
    return [source for source in sources if len(source.edges)]


def _best_factor(sources: list[_Binned], sizes: Floats, rows: Floats) -> WidthFactor | None:
    """The clearest difference in the sizes, if any is beyond chance: between the levels of a
    category, or the two sides of a number. `rows` is how many independent rows each counts as."""
    sizes = sizes / np.average(sizes, weights=rows)
    dispersion = np.average((sizes - 1) ** 2, weights=rows) + 1e-12
    best, best_excess = None, 0.0
    for at, edges, bins, ordered in sources:
        totals = np.array([np.bincount(bins, w, len(edges) + 2) for w in (rows, rows * sizes)])
        if ordered:
            below = totals[:, :-2].cumsum(axis=1)
            above = totals[:, :-1].sum(axis=1, keepdims=True) - below
            cuts = np.stack([below, above, totals[:, -1:].repeat(len(edges), axis=1)], axis=2)
            cut = _gains(*cuts)[0].argmax()
            edges, totals = edges[[cut]], cuts[:, cut]
        gain, factors = _gains(*totals)
        tests = len(sources) * (_TESTS_IN_A_NUMBER if ordered else 1)
        chance = chance_chi_squared(int(np.count_nonzero(totals[0])) - 1, tests)
        if (excess := float(gain / dispersion - chance)) > best_excess:
            best, best_excess = WidthFactor(at, edges, factors), excess
    return best


def _gains(counts: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """Twice the gain in log-likelihood from a factor for each bin along the last axis, taking the
    sizes as exponential; and those factors."""
    counts = np.maximum(counts, 0.0)
    factors = np.maximum(ratio(sums, counts), _LEAST_FACTOR) ** (counts / (counts + _PRIOR_ROWS))
    return 2 * (sums - counts * np.log(factors) - sums / factors).sum(axis=-1), factors
