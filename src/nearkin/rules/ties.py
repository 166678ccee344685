"""Tied votes go to the nearer class, then to the more frequent one. Names play no part."""

from collections.abc import Callable

import numpy as np

from nearkin.arrays import Bools, Floats
from nearkin.rules.neighbors import ROUNDING, ratio

# Together these move no probability by as much as 1e-9.
_TIED = 4e-10
_NUDGE = 1e-10


def mean_distances(distance_sums: Floats, shares: Floats) -> Floats:
    return ratio(distance_sums, shares, otherwise=np.inf)


def winners(tied: Bools, distances: Floats, frequencies: Floats) -> Bools:
    """Narrow the `tied` classes of each query. Several remain if nothing tells them apart."""
    nearest = np.where(tied, distances, np.inf).min(axis=-1, keepdims=True)
    tied = tied & (distances <= nearest * (1 + ROUNDING))
    commonest = np.where(tied, frequencies, 0.0).max(axis=-1, keepdims=True)
    return tied & (frequencies >= commonest * (1 - ROUNDING))


def settle(probabilities: Floats, distances: Callable[[], Floats], frequencies: Floats) -> None:
    """Nudge tied probabilities in place, so that their argmax is the winner."""
    tied = probabilities >= probabilities.max(axis=-1, keepdims=True) - _TIED
    contested = tied.sum(axis=-1) > 1
    if not contested.any():
        return
    tied, before = tied[contested], probabilities[contested]
    frequencies = np.broadcast_to(frequencies, probabilities.shape)[contested]
    won = winners(tied, distances()[contested], frequencies)
    n_tied, n_won = tied.sum(axis=1, keepdims=True), won.sum(axis=1, keepdims=True)
    level = (before * tied).sum(axis=1, keepdims=True) / n_tied
    probabilities[contested] = np.where(tied, level + _NUDGE * (won - n_won / n_tied), before)


def one_vote_each(scores: Floats, distances: Callable[[], Floats], frequencies: Floats) -> Floats:
    """1 for each query's winning class, or a share of it where nothing tells several apart."""
    won = scores >= scores.max(axis=-1, keepdims=True) * (1 - ROUNDING)
    if (tied := won.sum(axis=-1) > 1).any():
        frequencies = np.broadcast_to(frequencies, won.shape)
        won[tied] = winners(won[tied], distances()[tied], frequencies[tied])
    return won / won.sum(axis=-1, keepdims=True)
