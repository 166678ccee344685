"""Intervals and sets that hold the truth as often as asked: split conformal prediction.

Each held-out row gets a score, which says how far its interval or set had to be stretched to take
in its target. A new row's is stretched as far as the wanted share of those scores.
"""

import math
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Bools, Floats
from nearkin.core.widths import Widths, fit_widths
from nearkin.errors import InputError, check_number
from nearkin.tables.examples import Examples
from nearkin.tables.folds import time_ranks

_MOST_ROWS = 6_000
_MOST_PROBABILITIES = 20_000_000
_RECENT_SHARE = 0.2
# Of classes with equal shares of a vote, the commoner joins a set first.
_PRIOR_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Calibration:
    scores: Floats
    """Of the held-out rows, ascending."""
    reached: Floats
    """The share of their mass up to each."""
    n_independent: int
    """How many rows or, where rows come in groups, groups they are worth."""
    prior: Floats
    widths: Widths | None
    """None for classes."""

    def __post_init__(self) -> None:
        if self.scores.ndim != 1 or self.scores.shape != self.reached.shape:
            raise ValueError("its calibration is inconsistent")

    def allows(self, coverage: float) -> bool:
        return self.n_independent >= _rows_needed(coverage)

    def cover(self, forecasts: Floats, cells: Floats, coverage: float) -> Floats | Bools:
        """Rows × (low, high); for classes, rows × classes of booleans.

        One threshold on the probabilities gives the smallest sets on average.
        """
        limit = self._limit(coverage)
        if self.widths is None:
            return _class_scores(forecasts, self.prior) <= limit
        return self.widths.bounds(forecasts, cells, limit)

    def _limit(self, coverage: float) -> float:
        n = self.n_independent
        if not self.allows(coverage):
            raise InputError(
                f"A coverage of {coverage:g} needs at least {_rows_needed(coverage):,} held-out "
                f"rows (or groups, where rows have them), and the model has {n:,}, allowing for "
                "any uneven weights. Ask for a lower coverage, or fit on more rows."
            )
        # The new row is one of n + 1, and may itself be among the worst.
        level = math.ceil(round((n + 1) * coverage, 9)) / n
        return float(self.scores[np.searchsorted(self.reached[:-1], level - 1e-12)])


def most_held_out(n_classes: int) -> int:
    return min(_MOST_ROWS, _MOST_PROBABILITIES // max(n_classes, 1))


def check_coverage(coverage: float) -> None:
    check_number("coverage", coverage, 0.01, 0.9999)


def calibrate(held_out: Examples, forecasts: Floats) -> Calibration:
    """`forecasts` must come from votes in which the rows' own targets had no part."""
    groups = None if held_out.groups is None else held_out.units
    n = len(held_out) if groups is None else len(np.unique(groups))
    if not n:
        return Calibration(np.empty(0), np.empty(0), 0, np.empty(0), None)
    # A few heavy rows decide the limit all but alone.
    n = min(n, round(1 / np.square(held_out.mass / held_out.total_mass).sum()))
    widths = None if held_out.n_classes else fit_widths(held_out, forecasts, n)
    if widths is None:
        scores = _class_scores(forecasts, held_out.prior)[
            np.arange(len(held_out)), held_out.targets
        ]
    else:
        scores = widths.stretches(forecasts, held_out.cells, held_out.targets)
    order = np.argsort(scores, kind="stable")
    reached = np.cumsum(held_out.mass[order]) / held_out.total_mass
    if held_out.time is not None:  # Errors may be growing, so the latest rows must be covered too.
        ranks = time_ranks(held_out.time)
        recent = held_out.mass * (ranks >= np.quantile(ranks, 1 - _RECENT_SHARE))
        reached = np.minimum(reached, np.cumsum(recent[order]) / recent.sum())
    return Calibration(scores[order], reached, n, held_out.prior, widths)


def _class_scores(probabilities: Floats, prior: Floats) -> Floats:
    return -(probabilities.round(8) + _PRIOR_NUDGE * prior)


def _rows_needed(coverage: float) -> int:
    return math.ceil(round(coverage / (1 - coverage), 9))
