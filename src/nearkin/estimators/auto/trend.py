"""Whether a dated table's target has a trend, and its index if so. All is judged forward."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.adjustments import Terms, levelled
from nearkin.estimators.calibrating import HeldOutVotes, runs_forward
from nearkin.tables.examples import Examples
from nearkin.tables.series import series_columns, series_keys
from nearkin.tables.wild import tame_targets
from nearkin.views.basis import fit_basis
from nearkin.views.encodings import Lookup
from nearkin.views.guides.sites import pool_means
from nearkin.views.scaling import mean_and_spread
from nearkin.views.trend.index import TimeIndex
from nearkin.views.trend.levels import Settings, Steps, curves, judged
from nearkin.views.trend.residuals import Dated
from nearkin.views.view import View

_FEWEST_TIMES, _MOST_STEPS, _MOST_HEIGHTS = 6, 128, 2**21
_LEARNED_ROWS = 10_000
_ORIGINS = 0.8, 0.6
_AHEAD = np.geomspace(1 / 64, 2, 12)
"""Of the period. Further on, the index is level."""


@dataclass(frozen=True, eq=False)
class Trend:
    """The residuals of the rows that have a time, and how their levels are followed."""

    plain: View
    """Its points are a row's time, and the cells that name its series."""
    rows: Ints
    points: Floats
    mass: Floats
    residuals: Floats
    unit: float
    relative: bool
    direction: int
    """1 or −1 if the index may only rise or fall; else 0."""
    settings: tuple[Settings, Settings] | None = None
    """For the common curve, and for the series' own."""

    @cached_property
    def view(self) -> View:
        return replace(self.plain, steps=(self.index(np.ones(len(self.rows), bool)),))

    def restored(self, held_out: HeldOutVotes, examples: Examples) -> HeldOutVotes:
        """Votes on levelled targets, each restored by an index that had not seen its fold or, where
        folds are blocks of time, anything from that block on."""
        assert held_out.folds is not None
        votes, cells = held_out.votes.astype(np.float64), examples.cells[held_out.rows]
        priors = np.full(votes.shape, levelled(examples, [self.view]).prior)
        for own in (held_out.folds == fold for fold in np.unique(held_out.folds)):
            seen = ~np.isin(self.rows, held_out.rows[own])
            past = self.points[:, 0] < self.plain.points(cells[own])[:, 0].min()
            if runs_forward(examples) and past.any():
                seen = past
            view = replace(self.plain, steps=(self.index(seen),)) if seen.any() else self.view
            terms = Terms.of([view], cells[own])
            votes[own, 0], priors[own, 0] = map(terms.restore, (votes[own, 0], priors[own, 0]))
        return replace(held_out, votes=votes, priors=priors)

    def index(self, seen: Bools) -> TimeIndex:
        assert self.settings is not None
        (knots, steps), (keys, _) = self._steps, self._series
        ahead = np.unique(np.ceil(_AHEAD * len(knots)))
        (common,) = curves(self._common(seen), self.settings[0], ahead)
        own = np.zeros((0, len(common)))
        if len(keys) > 1:
            left, spread = self._own(seen, common[steps])
            own = curves(left, self.settings[1], ahead, spread)
        knots = np.append(knots, knots[-1] + ahead * (knots[1] - knots[0]))
        parts = common * self.unit, keys[: len(own)], own * self.unit
        return TimeIndex(knots, *parts, self.relative).ordered(self.direction)

    def judged(self, sizes: Floats) -> "Trend | None":
        """With its settings; None if no level moves. `sizes` weigh each row's error."""
        everyone, series = np.ones(len(self.rows), bool), self._series[1]
        common = self._common(everyone)
        settings, moves = judged(common, np.ones(1))
        own = settings
        if series.any():
            left, spread = self._own(
                everyone, curves(common, settings, np.empty(0))[0, self._steps[1]]
            )
            own, also = judged(left, pool_means(series, sizes[:, None])[:, 0], spread)
            moves |= also
        return replace(self, settings=(settings, own)) if moves else None

    @cached_property
    def _series(self) -> tuple[Ints, Ints]:
        keys = series_keys(self.points, range(1, self.points.shape[1])).view(np.int64)
        return np.unique(keys, return_inverse=True)

    @cached_property
    def _steps(self) -> tuple[Floats, Ints]:
        """Even knots, on the table's own beat if it has one, and the nearest to each row."""
        time = self.points[:, 0]
        beat = np.median(np.diff(np.unique(time)))
        most = np.clip(_MOST_HEIGHTS // len(self._series[0]), _FEWEST_TIMES, _MOST_STEPS)
        last = round(min(np.ptp(time) / beat, most - 1))
        steps = ((time - time.min()) / np.ptp(time) * last).round().astype(np.int64)
        return np.linspace(time.min(), time.max(), last + 1), steps

    def _common(self, seen: Bools) -> Steps:
        """Series come and go, so each is first freed of its own level."""
        (knots, steps), (keys, series) = self._steps, self._series
        steps, series = steps[seen], series[seen]
        values, mass = self.residuals[seen], self.mass[seen]
        levels = np.zeros(len(keys))
        for _ in range(_FEWEST_TIMES if len(keys) > 1 else 1):
            common = Steps.pooling(values - levels[series], mass, steps, (len(knots), 1))
            left = values - common.means[steps, 0]
            levels = Steps.pooling(left, mass, series, (len(keys), 1)).means[:, 0]
        return replace(common, weights=common.weights / self._usual_mass(self._steps[1]))

    def _own(self, seen: Bools, common: Floats) -> tuple[Steps, float]:
        """What the common curve leaves, and the variance of the series' levels over the noise's."""
        (knots, steps), (keys, series) = self._steps, self._series
        slots, left = steps * len(keys) + series, self.residuals - common
        own = Steps.pooling(left[seen], self.mass[seen], slots[seen], (len(knots), len(keys)))
        own = replace(own, weights=own.weights / self._usual_mass(slots))
        levels = (own.means * own.weights).sum(axis=0) / (own.weights.sum(axis=0) + 1e-300)
        noise = (own.weights * (own.means - levels) ** 2).sum() / np.count_nonzero(own.weights)
        return own, float(np.clip(levels.var() / (noise + 1e-12), 1e-6, 1e6))

    def _usual_mass(self, slots: Ints) -> float:
        return float(self.mass.sum() / np.count_nonzero(np.bincount(slots)))


class _Scale(NamedTuple):
    """A target as it is or as its logarithm, standardised, and what trees on its past explain."""

    dated: Dated
    unit: float
    relative: bool
    explained: Floats
    rounds: int
    roughness: float
    """The log of the residuals' mean step within a series, in the target's own unit."""


def fit_trend(
    examples: Examples,
    column: int,
    trees: bool,
    directions: Mapping[int, int],
    rng: np.random.Generator,
) -> Trend | None:
    """Without `trees`, the index is of the targets as they are, whatever the other columns hold."""
    rows = np.flatnonzero(~np.isnan(examples.cells[:, column]))
    known = tame_targets(examples.take(rows))
    time, targets = known.cells[:, column], known.targets
    if len(times := np.unique(time)) < _FEWEST_TIMES or not np.ptp(targets / 2):
        return None
    named = series_columns(examples) if examples.groups is None else ()  # Else they will be new.
    plain = _time_and_series(examples, column, tuple(j for j in named if j not in directions))
    points = plain.points(known.cells)
    series = np.unique(series_keys(points, range(1, points.shape[1])), return_inverse=True)[1]

    def some(rows: Bools) -> Ints:
        return np.sort(rng.permutation(np.flatnonzero(rows))[:_LEARNED_ROWS])

    ends = np.clip(np.quantile(time, _ORIGINS, method="lower"), times[1], times[-2])
    tests = [(some(time <= end), some(time > end)) for end in ends]
    scales = (True, False) if targets.min() >= 0 else (False,)
    tried = (
        _scale(known, column, series, relative, tests[0] if trees else None) for relative in scales
    )
    dated, unit, relative, explained, rounds, _ = min(tried, key=lambda scale: scale.roughness)
    residuals = dated.values - dated.explained(some(np.ones(len(rows), bool)), None, rounds)[0]
    sizes = targets / targets.max() if relative else np.ones(len(rows))
    scale = unit, relative, directions.get(column, 0)
    trend = Trend(plain, rows, points, known.mass, residuals, *scale).judged(sizes)
    if not (trend and trees and len(examples.levels) > points.shape[1]):
        return trend
    # Other columns may carry the movement better, as a temperature does a season's.
    for end, (seen, tested) in zip(ends, tests, strict=True):
        if end != ends[0]:
            explained = dated.explained(seen, None, rounds)[0]
        index = replace(trend, residuals=dated.values - explained).index(time <= end)
        forecasts = explained + index.heights(points) / unit, dated.without_index(seen, tested)
        with_it, without = np.abs(np.array(forecasts) - dated.values)[:, tested] @ sizes[tested]
        if with_it < without:
            return trend
    return None


def _scale(
    known: Examples, column: int, series: Ints, relative: bool, test: tuple[Ints, Ints] | None
) -> _Scale:
    values = known.targets
    if relative:  # Zeros, and values near them, are lifted to a part of the usual low ones.
        values = np.log(values + max(np.quantile(values[values > 0], 0.1) / 4 - values.min(), 0))
    (mean,), (unit,) = mean_and_spread(values[:, None], known.mass)
    unit = unit or 1.0
    dated = Dated.of(known, column, series, (values / 2 - mean / 2) / (unit / 2))
    explained, rounds = dated.explained(*test) if test else (np.zeros(len(known)), 0)
    order = np.lexsort((dated.time, series))
    steps = np.diff((dated.values - explained)[order])[np.diff(series[order]) == 0]
    roughness = np.log(np.abs(steps).sum() + 1e-12) + np.log(unit) + relative * mean
    return _Scale(dated, unit, relative, explained, rounds, roughness)


def _time_and_series(examples: Examples, column: int, series: tuple[int, ...]) -> View:
    numbers = [column, *(j for j in series if not examples.levels[j])]
    basis = fit_basis(examples, scale=None, columns=numbers)
    codes = tuple(
        Lookup(j, np.arange(examples.levels[j] + 2.0)[:, None])
        for j in series
        if examples.levels[j]
    )
    return View(replace(basis, flagged=np.arange(0), encodings=codes))
