"""Intervals and sets that hold the truth as often as asked: split conformal prediction.

Each held-out row gets a score, which says how far its interval or set had to be stretched to take
in its target. A new row's is stretched as far as the wanted share of those scores. Each
class has scores of its own (Sadinle, Lei and Wasserman, 2019), or a rare one would be the price
paid for covering the rest.
"""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import stdtrit

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.horizons import Horizons, fit_growth
from nearkin.core.widths import Widths, fit_widths
from nearkin.errors import InputError, check_number
from nearkin.tables.examples import Examples
from nearkin.tables.folds import time_ranks
from nearkin.tables.wild import tame_targets

_MOST_ROWS = 6_000
_MOST_PROBABILITIES = 20_000_000
RECENT_SHARE = 0.2
_BLOCKS_WORTH = 12
_DRIFT_DOUBT = 1.3
"""Noise shows in every row, but drift only in a few blocks: it is taken a standard error higher."""
# With fewer rows, one odd row would put its class into nearly every set.
_ROWS_FOR_OWN_LIMIT = 30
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
    pools: tuple["Calibration", ...] = ()
    """One for all the rare classes, then one for each other class. Without any, the limit is one
    for all classes, and a set may be empty."""
    pool_of: Ints | None = None

    def __post_init__(self) -> None:
        if self.scores.ndim != 1 or self.scores.shape != self.reached.shape:
            raise ValueError("its calibration is inconsistent")

    def allows(self, coverage: float) -> bool:
        return self.n_independent >= _rows_needed(coverage)

    def cover(self, forecasts: Floats, cells: Floats, coverage: float) -> Floats | Bools:
        """Rows × (low, high); for classes, rows × classes of booleans."""
        limit = self._limit(coverage)
        if self.widths is not None:
            return self.widths.bounds(forecasts, cells, limit, coverage)
        scores = _class_scores(forecasts, self.prior)
        if not self.pools:
            return scores <= limit
        limits = [pool._class_limit(coverage, limit) for pool in self.pools]
        sets = scores <= np.array(limits)[self.pool_of]
        empty = ~sets.any(axis=1)
        sets[empty, forecasts[empty].argmax(axis=1)] = True
        return sets

    def _class_limit(self, coverage: float, overall: float) -> float:
        """It aims one standard error higher, as a class's few rows may well be easy by chance."""
        if not self.allows(coverage):
            return float(self.scores.max(initial=overall))
        error = math.sqrt(coverage * (1 - coverage) / self.n_independent)
        return max(self._limit(coverage), self._score_at(coverage + error))

    def _limit(self, coverage: float) -> float:
        n = self.n_independent
        if not self.allows(coverage):
            raise InputError(
                f"A coverage of {coverage:g} needs at least {_rows_needed(coverage):,} held-out "
                f"rows (or groups, where rows have them), and the model has {n:,}, allowing for "
                "any uneven weights. Ask for a lower coverage, or fit on more rows."
            )
        # The new row is one of n + 1, and may itself be among the worst.
        return self._score_at(math.ceil(round((n + 1) * coverage, 9)) / n)

    def _score_at(self, level: float) -> float:
        return float(self.scores[np.searchsorted(self.reached[:-1], level - 1e-12)])


def most_held_out(n_classes: int) -> int:
    return min(_MOST_ROWS, _MOST_PROBABILITIES // max(n_classes, 1))


def check_coverage(coverage: float) -> None:
    check_number("coverage", coverage, 0.01, 0.9999)


def calibrate(
    held_out: Examples, forecasts: Floats, horizons: Horizons | None = None
) -> Calibration:
    """`forecasts` must come from votes in which the rows' own targets had no part."""
    if not (n := _worth(held_out)):
        return _ranked(held_out, np.empty(0))
    prior = held_out.prior
    if not held_out.n_classes:
        # Errors in time come in runs, which are all that counts as evidence of a pattern in them.
        widths = fit_widths(held_out, forecasts, horizons.runs.max() + 1 if horizons else n)
        stretches = widths.stretches(forecasts, held_out.cells, held_out.targets)
        if horizons is None:
            return replace(_ranked(held_out, stretches), prior=prior, widths=widths)
        growth = fit_growth(np.copysign(stretches, held_out.targets - forecasts[:, 0]), horizons)
        ranked = _ranked(held_out, stretches / growth.at(horizons.ahead))
        # A few blocks of time may all have been calm, so Student's t sets a floor.
        floors = stdtrit(_BLOCKS_WORTH, (1 + ranked.reached * n / (n + 1)) / 2)
        scores = np.maximum(ranked.scores, floors)
        growth = replace(growth, drift=growth.drift * _DRIFT_DOUBT)
        return replace(ranked, scores=scores, prior=prior, widths=replace(widths, growth=growth))
    targets = held_out.targets
    scores = _class_scores(forecasts[np.arange(len(targets)), targets], prior[targets])
    own = np.bincount(targets, minlength=len(prior)) >= _ROWS_FOR_OWN_LIMIT
    pool_of = own.cumsum() * own
    members = (pool_of[targets] == pool for pool in range(own.sum() + 1))
    pools = tuple(_ranked(held_out.take(rows), scores[rows]) for rows in members)
    return replace(_ranked(held_out, scores), prior=prior, pools=pools, pool_of=pool_of)


def spread_around(predictions: Floats, examples: Examples, coverage: float) -> Floats:
    """Intervals as wide as the targets are spread, where held-out errors say nothing."""
    examples = tame_targets(examples)
    targets, levels = examples.targets, [(1 - coverage) / 2, (1 + coverage) / 2]
    ends = np.quantile(targets, levels, method="inverted_cdf", weights=examples.mass)
    low, high = (predictions + (ends - examples.prior)).T
    low = np.minimum(np.maximum(low, targets.min()), predictions[:, 0])
    return np.column_stack([low, np.maximum(high, predictions[:, 0])])


def _worth(held_out: Examples) -> int:
    if not len(held_out):
        return 0
    n = len(held_out) if held_out.groups is None else len(np.unique(cast(Ints, held_out.units)))
    # A few heavy rows decide the limit all but alone.
    return min(n, round(1 / np.square(held_out.mass / held_out.total_mass).sum()))


def _ranked(held_out: Examples, scores: Floats) -> Calibration:
    if not len(scores):
        return Calibration(scores, scores, 0, np.empty(0), None)
    order = np.argsort(scores, kind="stable")
    reached = np.cumsum(held_out.mass[order]) / held_out.total_mass
    if held_out.time is not None:  # Errors may be growing, so the latest rows must be covered too.
        ranks = time_ranks(held_out.time)
        recent = held_out.mass * (ranks >= np.quantile(ranks, 1 - RECENT_SHARE))
        reached = np.minimum(reached, np.cumsum(recent[order]) / recent.sum())
    return Calibration(scores[order], reached, _worth(held_out), np.empty(0), None)


def _class_scores(probabilities: Floats, prior: Floats) -> Floats:
    return -(probabilities.round(8) + _PRIOR_NUDGE * prior)


def _rows_needed(coverage: float) -> int:
    return math.ceil(round(coverage / (1 - coverage), 9))
