"""Tests, ranks and wins over a table of scores: one row a split, one column a candidate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import check_choice, check_number

TESTS = {"corrected": "corrected resampled t-test", "paired": "plain paired t-test"}

# Means of the same scores, added in another order, differ by about this much.
_ROUNDING = 1e-12


def check_test(test: str, alpha: float) -> None:
    check_choice("test", test, TESTS)
    check_number("alpha", alpha, 0, 1)


def overlap_of(splits: Sequence[tuple[Ints, Ints]]) -> float:
    """Test rows over training rows: the correction that the resampled t-test makes."""
    n_train, n_test = np.sum([(len(train), len(test)) for train, test in splits], axis=0)
    return float(n_test / n_train)


def standard_errors(differences: Floats, overlap: float) -> Floats:
    """The standard error of each column's mean.

    Splits share training rows, so their scores are correlated. Nadeau and Bengio widen the
    variance from s²/n to s²(1/n + overlap), where overlap is test rows / training rows.
    An overlap of 0 treats the splits as independent.
    """
    n = len(differences)
    if n < 2:
        return np.full(differences.shape[1:], np.nan)
    return np.sqrt(differences.var(axis=0, ddof=1) * (1 / n + overlap))


def t_test(differences: Floats, overlap: float) -> Floats:
    """Two-tailed p-values that each column's mean is zero; NaN with fewer than two splits."""
    n = len(differences)
    return _p_values(differences.sum(axis=0) / max(n, 1), standard_errors(differences, overlap), n)


def _p_values(means: Floats, errors: Floats, n_splits: int) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(means == 0, 0.0, np.abs(means) / errors)
    return 2 * stats.t.sf(t, n_splits - 1)


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment: the i-th smallest of m is multiplied by m - i + 1."""
    order = np.argsort(p_values)
    stepped = p_values[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return adjusted


def pairwise_tests(scores: Floats, overlap: float) -> Floats:
    """A symmetric matrix of p-values between columns, Holm-adjusted over all pairs."""
    n, n_columns = scores.shape
    first, second = np.triu_indices(n_columns, 1)
    means = scores.mean(axis=0)
    # One matrix product gives the variance of every pair's differences.
    products = (scores - means).T @ (scores - means) / max(n - 1, 1)
    variances = products[first, first] + products[second, second] - 2 * products[first, second]
    errors = np.sqrt(np.maximum(variances, 0) * (1 / n + overlap))
    adjusted = np.ones((n_columns, n_columns))
    adjusted[first, second] = holm(_p_values(means[first] - means[second], errors, n))
    adjusted[second, first] = adjusted[first, second]
    return adjusted


def equal(a: ArrayLike, b: ArrayLike) -> Bools:
    return np.isclose(a, b, rtol=_ROUNDING, atol=0)


def winners(merits: Floats) -> Bools:
    """Which candidates have each row's highest merit. A NaN never wins."""
    return equal(merits, np.fmax.reduce(merits, axis=-1, keepdims=True))


def shared_wins(merits: Floats) -> Floats:
    """Each column's wins; candidates that tie for a row share its one win."""
    won = winners(merits)
    return (won / np.maximum(won.sum(axis=1, keepdims=True), 1)).sum(axis=0)


def head_to_head(merits: Floats) -> Floats:
    """For each row, 1 where candidate i beats j, ½ for a tie, 0 for a loss, NaN if either is."""
    mine, theirs = merits[:, :, None], merits[:, None, :]
    outcome = np.where(equal(mine, theirs), 0.5, mine > theirs)
    return np.where(np.isnan(mine) | np.isnan(theirs), np.nan, outcome)


def ranks(merits: Floats) -> Floats:
    """Ranks within each row, 1 for the highest merit, ties averaged; a NaN has no rank."""
    beaten_by = np.nansum(head_to_head(merits), axis=1)
    return np.where(np.isnan(merits), np.nan, beaten_by + 0.5)


def error_reduction(errors: Floats, baseline: Floats) -> Floats:
    """1 - error / baseline. Against a faultless baseline: 0 if faultless too, otherwise -1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(baseline == 0, 0.0 - np.sign(errors), 1 - errors / baseline)
