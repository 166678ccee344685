"""Differences and ratios of two numbers, which trees can only approach by many small steps."""

from itertools import combinations

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.chance import FALSE_ALARMS, chance_chi_squared
from nearkin.views.guides.task import Task
from nearkin.views.guides.view import combine
from nearkin.views.mean_targets import category_sums

_BINS = 16
_MOST_ROWS = 8000
_MOST_CELLS = 2**24
_CELLS_PER_ROW = 4096
_BLOCK_CELLS = 2**17
_EDGE_ROWS = 512
_MOST_PAIRS = 12
_FEWEST_VALUES = 9


def find_pairs(
    task: Task, numbers: Floats, usage: Ints, held_out: Floats, rng: np.random.Generator
) -> tuple[Ints, np.ndarray]:
    """Pairs along which a first learner's errors vary more than by chance, and folds × pairs
    booleans: each fold chooses by the rows outside it.

    Where not all pairs can be tried, the numbers of most `usage` are.
    """
    rows = rng.permutation(len(numbers))[:_MOST_ROWS]
    values = np.ascontiguousarray(numbers[rows].T)
    ranked = np.argsort(-usage, kind="stable")[: int(_CELLS_PER_ROW**0.5)]
    ranked = ranked[[len(np.unique(values[j])) >= _FEWEST_VALUES for j in ranked]]
    columns = np.sort(ranked[: int((_MOST_CELLS / len(rows)) ** 0.5)])
    couples = np.array(list(combinations(columns, 2)), np.int64).reshape(-1, 2)
    if not len(couples):
        return np.empty((0, 3), np.int64), np.empty((len(task.splits), 0), bool)
    scores = task.scores(held_out)[rows]
    errors = task.errors(held_out[rows], rows)
    # Squared errors guard against heavy tails, and expected ones against bins with no rare class.
    expected = scores * (1 - scores) * task.weights[rows, None] ** 2
    variances = (errors**2 + (expected if task.classify else np.mean(errors**2))) / 2
    blocks = np.array_split(couples, -(-len(couples) * len(rows) // _BLOCK_CELLS))
    tried = (combine(values[b[:, 0]], values[b[:, 1]], by) for by in (False, True) for b in blocks)
    gains = np.vstack([_gains(some, errors, variances, task.folds[rows]) for some in tried]).T
    if (units := task.examples.units) is not None:
        inflation = np.ones(len(values))
        inflation[columns] = [_inflation(values[j], errors, units[rows]) for j in columns]
        gains /= np.tile(inflation[couples].mean(axis=1), 2)
    pairs = np.vstack([np.insert(couples, 2, divide, axis=1) for divide in (0, 1)])
    used = np.zeros((len(task.splits), len(pairs)), bool)
    # A useless pair costs far less than a missed one, so every other fold may take one.
    least = chance_chi_squared((_BINS - 1) * errors.shape[1], len(pairs) * FALSE_ALARMS * 2)
    for mine, gain in zip(used, gains, strict=False):
        best = np.argsort(-gain, kind="stable")[: min(_MOST_PAIRS, len(columns))]
        mine[best] = gain[best] > least
    return pairs[used.any(axis=0)], used[:, used.any(axis=0)]


def _inflation(values: Floats, errors: Floats, units: Ints) -> float:
    """How many times too strong evidence along a number looks, where related rows repeat it."""
    above = values > np.median(values)
    terms = errors * (above - above.mean())[:, None]
    return max(np.sum(category_sums(units, terms) ** 2) / (np.sum(terms**2) + 1e-12), 1.0)


def _gains(candidates: Floats, errors: Floats, variances: Floats, folds: Ints) -> Floats:
    """Candidates × folds: the chi-squared of the errors over quantile bins, without that fold."""
    sample = np.sort(candidates[:, :_EDGE_ROWS], axis=1)
    bins = np.zeros(candidates.shape, np.uint8)
    for edge in sample[:, np.arange(1, _BINS) * sample.shape[1] // _BINS].T:
        bins += candidates > edge[:, None]
    shape = len(candidates), folds.max() + 1, _BINS
    slots = ((np.arange(shape[0])[:, None] * shape[1] + folds) * _BINS + bins).ravel()

    def outside(values: Floats) -> Floats:
        sums = np.bincount(slots, np.tile(values, shape[0]), int(np.prod(shape))).reshape(shape)
        return sums.sum(axis=1, keepdims=True) - sums

    spreads = (outside(variance) + 4 * variance.mean() + 1e-12 for variance in variances.T)
    terms = zip(map(outside, errors.T), spreads, strict=True)
    return np.sum([(sums**2 / spread).sum(axis=2) for sums, spread in terms], axis=0)
