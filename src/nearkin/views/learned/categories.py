"""Categories as a few coordinates that a metric can be learned on."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.chance import chance_errors
from nearkin.tables.examples import Examples
from nearkin.views.encodings import Lookup
from nearkin.views.mean_targets import MOST_INDICATORS, MeanTargets, category_sums

_MOST_MEANS = 8

_COMMON_SHARE = 0.02


def encode_column(
    examples: Examples, column: int, targets: MeanTargets, rows: Ints
) -> tuple[Lookup, Floats]:
    """A column's encoding, and the coordinates of `rows` to learn from."""
    codes, size = examples.codes(column), int(examples.levels[column]) + 2
    counts = np.bincount(codes, minlength=size)
    seen = np.flatnonzero(counts)
    if len(seen) <= MOST_INDICATORS:
        table = _indicators(seen, size)
        return Lookup(column, table), table[codes[rows]]
    common = seen[np.argsort(-counts[seen], kind="stable")[:MOST_INDICATORS]]
    common = common[counts[common] >= max(_COMMON_SHARE * len(codes), 2)]
    indicators = (np.arange(size)[:, None] == common) * np.sqrt(2)
    means, held_out = _label_means(codes, size, targets)
    lookup = Lookup(column, np.hstack([indicators, means]))
    return lookup, np.hstack([indicators[codes[rows]], held_out[rows]])


def _indicators(seen: Ints, size: int) -> Floats:
    """Any two categories lie 2 apart, like the values of a standardised coin. Others lie midway."""
    corners = np.array([[-1.0], [1.0]]) if len(seen) == 2 else np.eye(len(seen)) * np.sqrt(2)
    table = np.tile(corners.mean(axis=0), (size, 1))
    table[seen] = corners
    return table


def _label_means(codes: Ints, size: int, targets: MeanTargets) -> tuple[Floats, Floats]:
    """Each category's shrunken mean outcome; and each row's, had its fold been absent."""
    pull = _prior_rows(codes, targets.outcomes) * targets.mass.mean()
    if np.isinf(pull):
        return np.empty((size, 0)), np.empty((len(codes), 0))
    table, held_out = targets.means(codes, size, pull)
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
    explained = (category_sums(codes, outcomes, n_groups) ** 2 / counts[:, None]).sum()
    between = explained / (n_groups - 1)
    within = max((outcomes**2).sum() - explained, 0.0) / (n_rows - n_groups)
    error = np.sqrt(2 / (n_groups - 1) + 2 / (n_rows - n_groups))
    if between <= within * (1 + chance_errors() * error):
        return np.inf
    return max(within * n_rows / n_groups / (between - within), 0.01)
