"""95% intervals of figures, from each row's influence on them.

Rows of one unit (a group, a set of copies or a stretch of time) err together, so their influences
are added up before the variance is taken.
"""

import numpy as np
from scipy import stats

from nearkin.arrays import Bools, Floats, Ints
from nearkin.evaluate.metrics import ranking_counts

CONFIDENCE = 0.95
Interval = tuple[float, float]
UNKNOWN: Interval = (np.nan, np.nan)


def share_interval(hits: Bools, units: Ints) -> Interval:
    """Wilson's, for as many independent trials as would vary this much."""
    share = float(hits.mean())
    fewest = len(hits) ** 2 / np.square(np.bincount(units)).sum()
    trials = _trials(share, (hits - share) / len(hits), units)
    return _wilson(share, float(np.clip(trials, fewest, len(hits))), units)


def plain_interval(value: float, swings: Floats, units: Ints) -> Interval:
    """`value` moves as the mean of `swings` does."""
    reach = _critical_value(units) * np.sqrt(_variance(swings / len(swings), units))
    return value - reach, value + reach


def mean_interval(value: float, losses: Floats, units: Ints, power: float = 1.0) -> Interval:
    """`value` grows as the mean of `losses` to some `power`. The delta method, on a log scale."""
    if not losses.any():
        return value, value
    spread = np.sqrt(_variance((losses / losses.mean() - 1) / len(losses), units))
    low, high = value * np.exp(np.array([-1, 1]) * _critical_value(units) * spread * power)
    return low, high


def median_interval(values: Floats, units: Ints) -> Interval:
    """Woodruff's: the quantiles at the ends of the interval of the share below the median."""
    below = stats.rankdata(values) <= len(values) / 2
    if units.max() == 0:
        return UNKNOWN
    low, high = share_interval(below, units)
    reach = (high - low) / 2
    return np.quantile(values, 0.5 - reach), np.quantile(values, 0.5 + reach)


def roc_auc_interval(area: float, inside: Bools, scores: Floats, units: Ints) -> Interval:
    """DeLong's variance. `inside` and `scores` have a column for each class that is averaged."""
    influence = np.zeros(len(units))
    for own, score in zip(inside.T, scores.T, strict=True):
        step, hits, others = ranking_counts(own, score)
        beaten = 1 - (np.cumsum(others) - others / 2) / others.sum()
        ahead = (np.cumsum(hits) - hits / 2) / hits.sum()
        won = np.where(own, beaten[step], ahead[step])
        influence += (won - won[own].mean()) / np.where(own, hits.sum(), others.sum())
    return _ranking_interval(area, influence / inside.shape[1], units, 4 * _rarer_rows(inside))


def average_precision_interval(mean: float, inside: Bools, scores: Floats, units: Ints) -> Interval:
    influence = np.zeros(len(units))
    for own, score in zip(inside.T, scores.T, strict=True):
        step, hits, others = ranking_counts(own, score)
        flagged = np.cumsum(hits + others)
        precision = np.cumsum(hits) / flagged
        # A row also moves the precision at each row of the class that is ranked with or after it.
        up, down = (np.cumsum((hits * x / flagged)[::-1])[::-1] for x in (1, precision))
        as_hit = precision - hits @ precision / hits.sum() + up
        influence += (own * as_hit[step] - down[step]) / hits.sum()
    most = 2 * _rarer_rows(inside) / mean
    return _ranking_interval(mean, influence / inside.shape[1], units, most)


def _rarer_rows(inside: Bools) -> float:
    """Rows on the rarer side of a class; of several, as many as would give the same variance."""
    rarer = np.minimum(inside.sum(axis=0), (~inside).sum(axis=0))
    return float(len(rarer) ** 2 / (1 / rarer).sum())


def _ranking_interval(value: float, influence: Floats, units: Ints, most: float) -> Interval:
    """A few rows that all happen to rank well show no variance, so the trials have a ceiling."""
    return _wilson(value, min(_trials(value, influence, units) or most / 2, most), units)


def _trials(share: float, influence: Floats, units: Ints) -> float:
    variance = _variance(influence, units)
    return max(share * (1 - share), 0.0) / variance if variance > 1e-20 else 0.0


def _wilson(share: float, trials: float, units: Ints) -> Interval:
    pull = _critical_value(units) ** 2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = float(np.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)) / (1 + pull)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def _variance(influence: Floats, units: Ints) -> float:
    """The larger of the jackknife's, and that of units which are all drawn alike.

    A large unit pulls the figure to itself, so its own distance from it shows too little of its
    luck. The spread among the other units shows the rest.
    """
    influence, sizes = influence - influence.mean(), np.bincount(units)
    count, rows = len(sizes), len(units)
    if count < 2:
        return np.nan
    means = np.bincount(units, influence) / sizes
    jackknife = np.square(means * sizes / (1 - sizes / rows)).sum() * (count - 1) / count
    within = np.square(influence - means[units]).sum() / max(rows - count, 1)
    between = max(means.var(ddof=1) - within * np.mean(1 / sizes), 0.0)
    return float(max(jackknife, between * (sizes @ sizes) + within * rows))


def _critical_value(units: Ints) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, df=units.max()))
