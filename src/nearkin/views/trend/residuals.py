"""What is left of a target once the columns other than time have explained what they can.

Later houses are larger, and later computers faster, so a plain mean by date is no index of prices.
Boosted trees learn the other columns from differences among rows of about one time and series:
before each tree, whatever a coarse curve through time and a level for each series can explain is
taken out of the errors. So a column that merely grows with time gets no part of the trend.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.examples import Examples
from nearkin.views.calendar import DAY, phases, visible_cycles
from nearkin.views.guides.boosting import QUIET_AND_SERIAL, load_lightgbm

Remainder = Callable[[Floats], Floats]

_YEAR = 365.25 * DAY
_PIECES, _MOST_PIECES = 6, 30
_ROUNDS, _ROUNDS_A_CHECK = 150, 10
_RECENCY = 3.0
"""Seasons and prices change, and what matters is to explain the latest rows."""
_MOST_LEVELS = 255
_SETTINGS = {"num_leaves": 16, "learning_rate": 0.2, "max_bin": 63, "min_data_in_leaf": 8}
_SETTINGS |= QUIET_AND_SERIAL | {"boost_from_average": False}


@dataclass(frozen=True, eq=False)
class Dated:
    """Rows with a time, as the trees read them."""

    features: Floats
    categorical: list[int]
    time: Floats
    series: Ints
    values: Floats
    season: float
    """A year, if the trees may learn its seasons; else 0."""

    @classmethod
    def of(cls, examples: Examples, column: int, series: Ints, values: Floats) -> "Dated":
        time, levels = examples.cells[:, column], examples.levels
        span = float(np.ptp(time))
        cycles = visible_cycles(examples, column) if examples.kind(column) == "date" else []
        # Until a season has come round again, it cannot be told from a trend.
        cycles = [c for c in cycles if c.name != "day of year" or span > 1.5 * _YEAR]
        kept = np.flatnonzero((levels <= _MOST_LEVELS) & (np.arange(len(levels)) != column))
        places = [phases(time, cycle.name, cycle.zone) for cycle in cycles]
        yearly = any(cycle.name == "day of year" for cycle in cycles)
        features = np.column_stack([examples.cells[:, kept], *places])
        categorical = np.flatnonzero(levels[kept]).tolist()
        return cls(features, categorical, time, series, values, _YEAR * yearly)

    def explained(
        self, seen: Ints, tested: Ints | None, rounds: int = _ROUNDS
    ) -> tuple[Floats, int]:
        """The trees' part of every row's value, and how many there were: as many as help on the
        rows that are `tested`."""
        return self._boosted(self.features, seen, tested, rounds, self._within)

    def without_index(self, seen: Ints, tested: Ints) -> Floats:
        """Every row's value by trees that read the time like any other column."""
        features, mean = np.column_stack([self.features, self.time]), self.values[seen].mean()
        return (
            mean + self._boosted(features, seen, tested, _ROUNDS, lambda _: lambda e: e - mean)[0]
        )

    def _boosted(
        self,
        features: Floats,
        seen: Ints,
        tested: Ints | None,
        rounds: int,
        remainder: Callable[[Ints], Remainder],
    ) -> tuple[Floats, int]:
        if not (rounds and (features[seen] != features[seen[0]]).any()):
            return np.zeros(len(features)), 0
        lightgbm, left, ones = load_lightgbm(), remainder(seen), np.ones(len(seen))
        settings = _SETTINGS | {"objective": "none", "feature_pre_filter": False}
        rows = lightgbm.Dataset(
            features[seen], ones, categorical_feature=self.categorical, params=settings
        )
        if not any(map(rows.construct().feature_num_bin, range(features.shape[1]))):
            return np.zeros(len(features)), 0
        booster, losses = lightgbm.Booster(settings, rows), []
        weights = self._recency(seen)
        judge, sums = None if tested is None else remainder(tested), np.zeros(1)
        for done in range(0, rounds, _ROUNDS_A_CHECK):
            if judge:
                losses.append(np.square(judge(self.values[tested] - sums)).sum())
                if len(losses) - np.argmin(losses) > 2:
                    break
            for _ in range(_ROUNDS_A_CHECK):
                booster.update(
                    fobj=lambda sums, _: (-left(self.values[seen] - sums) * weights, weights)
                )
            if judge:
                sums = sums + booster.predict(
                    features[tested], done, _ROUNDS_A_CHECK, num_threads=1
                )
        if losses and not (rounds := int(np.argmin(losses)) * _ROUNDS_A_CHECK):
            return np.zeros(len(features)), 0
        return booster.predict(features, num_iteration=rounds, num_threads=1), rounds

    def _recency(self, rows: Ints) -> Floats:
        return np.exp(_RECENCY * (self.time[rows] - self.time[rows].max()) / np.ptp(self.time))

    def _within(self, rows: Ints) -> Remainder:
        """A function that takes the coarse curve and the series' levels out of their values."""
        time, series = self.time[rows], np.unique(self.series[rows], return_inverse=True)[1]
        pieces = max(int(np.ptp(time) / self.season), 1) if self.season else _PIECES
        knots = np.linspace(time.min(), time.max(), min(pieces, _MOST_PIECES) + 1)
        weights = self._recency(rows)
        shares, roots = weights / np.bincount(series, weights)[series], np.sqrt(weights)

        def centred(values: Floats) -> Floats:
            return (values - np.bincount(series, values * shares)[series]) * roots

        hats = np.column_stack([centred(np.interp(time, knots, hat)) for hat in np.eye(len(knots))])
        axes, sizes, _ = np.linalg.svd(hats, full_matrices=False)
        axes = axes[:, sizes > 1e-6]
        return lambda values: ((own := centred(values)) - axes @ (own @ axes)) / roots
