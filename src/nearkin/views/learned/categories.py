"""Categories as a few coordinates that a metric can be learned on."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.examples import Examples
from nearkin.views.encodings import Lookup

MOST_INDICATORS = 24
"""A column with more categories has indicators for its commonest only, and label means for all."""
_MOST_MEANS = 8

_COMMON_SHARE = 0.02
_INNER_FOLDS = 10
_SIGNIFICANT_ERRORS = 2.0


def encode_column(
    examples: Examples, column: int, outcomes: Floats, rows: Ints
) -> tuple[Lookup, Floats]:
    """A column's encoding, and the coordinates of `rows` to learn from.

    A row's label is part of its category's means, which would make any column of rare categories
    look decisive. The coordinates to learn from therefore take their means from other rows.
    """
    codes, size = examples.codes(column), int(examples.levels[column]) + 2
    counts = np.bincount(codes, minlength=size)
    seen = np.flatnonzero(counts)
    if len(seen) <= MOST_INDICATORS:
        table = _indicators(seen, size)
        return Lookup(column, table), table[codes[rows]]
    common = seen[np.argsort(-counts[seen], kind="stable")[:MOST_INDICATORS]]
    common = common[counts[common] >= max(_COMMON_SHARE * len(codes), 2)]
    indicators = (np.arange(size)[:, None] == common) * np.sqrt(2)
    means, held_out = _label_means(codes, size, outcomes, examples.mass)
    lookup = Lookup(column, np.hstack([indicators, means]))
    return lookup, np.hstack([indicators[codes[rows]], held_out[rows]])


def _indicators(seen: Ints, size: int) -> Floats:
    """Any two categories lie 2 apart, like the values of a standardised coin. Others lie midway."""
    corners = np.array([[-1.0], [1.0]]) if len(seen) == 2 else np.eye(len(seen)) * np.sqrt(2)
    table = np.tile(corners.mean(axis=0), (size, 1))
    table[seen] = corners
    return table


def _label_means(codes: Ints, size: int, outcomes: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """Each category's shrunken mean outcome; and each row's, had its fold been absent."""
    pull = _prior_rows(codes, outcomes) * mass.mean()
    if np.isinf(pull):
        return np.empty((size, 0)), np.empty((len(codes), 0))
    weighted = outcomes * mass[:, None]

    def means(rows: np.ndarray) -> Floats:
        sums = _sums(codes[rows], weighted[rows], size)
        return sums / (np.bincount(codes[rows], mass[rows], size)[:, None] + pull)

    table = means(np.arange(len(codes)))
    # Rows come in a canonical order, which a golden-ratio stride spreads evenly over the folds.
    folds = (np.arange(len(codes)) * 0.6180339887 % 1 * _INNER_FOLDS).astype(np.int64)
    held_out = np.empty(outcomes.shape)
    for fold in range(_INNER_FOLDS):
        held_out[folds == fold] = means(folds != fold)[codes[folds == fold]]
    axes = np.linalg.eigh(held_out.T @ held_out)[1][:, -_MOST_MEANS:]
    axes /= np.sqrt(np.mean(table[codes] ** 2, axis=0).sum()) or 1.0
    return table @ axes, held_out @ axes


def _prior_rows(codes: Ints, outcomes: Floats) -> float:
    """The variance within categories over that between them: how many rows the prior is worth.

    Infinite where the categories differ no more than chance would make them.
    """
    _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    n_rows, n_groups = len(codes), len(counts)
    if n_rows == n_groups:
        return np.inf
    explained = (_sums(codes, outcomes, n_groups) ** 2 / counts[:, None]).sum()
    between = explained / (n_groups - 1)
    within = max((outcomes**2).sum() - explained, 0.0) / (n_rows - n_groups)
    error = np.sqrt(2 / (n_groups - 1) + 2 / (n_rows - n_groups))
    if between <= within * (1 + _SIGNIFICANT_ERRORS * error):
        return np.inf
    return max(within * n_rows / n_groups / (between - within), 0.01)


def _sums(codes: Ints, values: Floats, size: int) -> Floats:
    return np.column_stack([np.bincount(codes, column, size) for column in values.T])
