"""What each column held in training, judged a cell at a time."""

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.tables.columns import UNSEEN
from nearkin.tables.examples import Examples
from nearkin.tables.wild import tamed
from nearkin.views.scaling import mean_and_spread, medians

# A column with all the relevance may pass its range by this part of the way from its median to
# that end; one with a quarter of it by twice as much, and so on.
_SLACK, _MOST_SLACK = 0.25, 5.0


class UsualCells:
    """`dates` marks the columns along which new rows are expected to move on."""

    def __init__(self, examples: Examples, relevance: Floats, dates: Bools) -> None:
        self._levels = examples.levels
        self.missing_rate = examples.mass @ np.isnan(examples.cells) / examples.total_mass
        self.new_rate = np.zeros(len(relevance))
        """How often a new row should bring a new category: the share of categories seen once."""
        for j in np.flatnonzero(self._levels).tolist():
            counts = np.bincount(examples.codes(j))[: self._levels[j]]
            self.new_rate[j] = np.count_nonzero(counts == 1) / len(examples)
        self._numbers = np.flatnonzero(self._levels == 0)
        slack = _SLACK / np.sqrt(np.maximum(relevance, (_SLACK / _MOST_SLACK) ** 2))
        given = examples.cells[:, self._numbers]
        with np.errstate(all="ignore"):
            self._low, self._high, self._least = _bounds(
                tamed(given), examples.mass, slack[self._numbers], dates[self._numbers]
            )
        self._wild: dict[int, Floats] = {}

    def admit(self, cells: Floats) -> None:
        """Let these training cells pass, however wild, and any value between two of them."""
        beyond = self.beyond_bounds(cells)
        for j in np.flatnonzero(beyond.any(axis=0)).tolist():
            self._wild[j] = np.union1d(self._wild.get(j, []), cells[beyond[:, j], j])

    def beyond_bounds(self, cells: Floats) -> Bools:
        numbers, beyond = cells[:, self._numbers], np.zeros(cells.shape, dtype=bool)
        tiny = (np.abs(numbers) < self._least) & (numbers != 0)
        beyond[:, self._numbers] = (numbers < self._low) | (numbers > self._high) | tiny
        return beyond

    def out_of_range(self, cells: Floats) -> Bools:
        outside = self.beyond_bounds(cells)
        for j, wild in self._wild.items():
            high = self._high[np.searchsorted(self._numbers, j)]
            for side in filter(len, (wild[wild <= high], wild[wild > high])):
                outside[:, j] &= (cells[:, j] < side[0]) | (cells[:, j] > side[-1])
        return outside

    def new(self, cells: Floats) -> Bools:
        return (cells == UNSEEN) & (self._levels > 0)

    def count_unknown(self, cells: Floats) -> Ints:
        return (np.isnan(cells) | self.new(cells)).sum(axis=1)

    def seldom_unknown(self, cells: Floats, rate: float) -> Bools:
        """Missing cells and new categories, in columns that had at most `rate` of them."""
        missing = np.isnan(cells) & (self.missing_rate <= rate)
        return missing | (self.new(cells) & (self.new_rate <= rate))


def with_calendar_numbers(examples: Examples, dates: Bools) -> Bools:
    """`dates`, and the numbers that only follow one of them, as a year or a running count does."""
    marks, numbers = dates.copy(), np.flatnonzero(examples.levels == 0)
    for j in np.flatnonzero(dates).tolist():
        rows = examples.cells[~np.isnan(examples.cells[:, j])]
        ranks = pd.DataFrame(rows[:, numbers]).rank(method="dense").groupby(rows[:, j])
        means, widths = ranks.mean(), ranks.max() - ranks.min()
        travel, span = means.diff().abs().sum() + widths.mean(), means.max() - means.min()
        marks[numbers] |= ((span > 0) & (travel <= 1.1 * span)).to_numpy() & (len(means) >= 20)
    return marks


def _bounds(numbers: Floats, mass: Floats, slack: Floats, dates: Bools) -> tuple[Floats, ...]:
    """The lowest and highest usual values, and the least usual size other than 0.

    The last catches a larger unit, which moves values towards 0 but hardly out of their range.
    """
    middle = medians(numbers, mass)
    filled = np.where(np.isnan(numbers), middle, numbers)
    low, high, spread = filled.min(axis=0), filled.max(axis=0), mean_and_spread(filled, mass)[1]
    below, above = (slack * np.maximum(reach, spread) for reach in (middle - low, high - middle))
    below, above = (np.where(dates, np.maximum(high - low, m), m) for m in (below, above))
    sizes = np.where(numbers == 0, np.nan, np.abs(numbers))
    smallest = np.fmin.reduce(sizes, axis=0)
    least = smallest * np.minimum(smallest / medians(sizes, mass), 0.1) ** slack
    return low - below, high + above, np.where(dates | (low < 0) & (high > 0), 0.0, least)
