"""Weigh the members by their cross-fitted votes."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.core.mixing import choose_mix, leaning_penalties

_PICKS = 16
_LUCK = 2.0
"""The log-likelihood that the best of many useless members gains over the prior by chance."""
_CHANCE, _CHANCE_OF_ORDER = 1 / 3, 1.5
"""The order of pairs turns on a few rows of the rarer class."""
_SMOOTHINGS = np.concatenate([[0.0], np.geomspace(0.001, 0.3, 15), np.linspace(0.4, 0.95, 12)])


@dataclass(frozen=True, eq=False)
class HeldOutTargets:
    """What the votes are judged against."""

    truth: Singles
    """Classes × rows indicators; for regression, one row of targets."""
    shares: Floats
    """Each row's share of the loss."""
    class_weights: Floats | None
    one_row: float
    """One over the effective number of independent rows."""

    def weighted(self, votes: Singles) -> tuple[Singles, Floats]:
        """Votes (… × classes × rows) under the class weights, and their totals."""
        if self.class_weights is None:
            return votes, np.ones(votes[..., 0, :].shape)
        votes = votes * (self.class_weights / self.class_weights.max())[:, None].astype(np.float32)
        return votes, votes.sum(axis=-2, dtype=np.float64) + 1e-12

    def surprise(self, vote: np.ndarray) -> float:
        """Minus the mean log-likelihood of a vote (classes × rows)."""
        vote, totals = self.weighted(vote)
        if self.class_weights is None:
            return np.log((vote - self.truth)[0] ** 2 @ self.shares + 1e-12) / 2
        return -np.log((vote * self.truth).sum(axis=0) / totals + 1e-12) @ self.shares

    def squared_error(self, vote: np.ndarray) -> float:
        vote, totals = self.weighted(vote)
        return ((vote / totals - self.truth) ** 2).sum(axis=0) @ self.shares

    def losses(self, vote: np.ndarray) -> Floats:
        """The squared error. Few voters blur small chances, and that hardly minds, so also the
        share of pairs in the wrong order for two classes, and the log loss for more."""
        if len(vote) == 1:
            return np.array([self.squared_error(vote)])
        if len(vote) > 2:
            return np.array([self.squared_error(vote), self.surprise(vote)])
        places = np.unique(vote[1].round(9), return_inverse=True)[1]
        others, sought = (np.bincount(places, own * self.shares) for own in self.truth)
        wrong = others @ (np.cumsum(sought) - sought / 2) / (others.sum() * sought.sum() or 1.0)
        return np.array([self.squared_error(vote), wrong])

    def chance(self, losses: Floats, guessing: Floats) -> Floats:
        """Roughly how far the `losses` of two equally good votes lie apart on these rows."""
        factors = [_CHANCE, _CHANCE_OF_ORDER if len(self.truth) == 2 else _CHANCE]
        return np.sqrt(losses * guessing * self.one_row) * factors[: len(losses)]


@dataclass(frozen=True, eq=False)
class Costs:
    """What it takes to use each view."""

    widths: Ints
    most_width: int
    """The views in use have at most this many coordinates in all, unless one alone has more."""
    leaning: Floats | float = 1.0
    """A factor on the penalty for leaning on it."""


def choose_weights(votes: Singles, views: Ints, targets: HeldOutTargets, costs: Costs) -> Floats:
    """The mix of members with the least squared error.

    `votes` is members × classes × rows, and `views` has the number of each member's view.
    """
    votes, totals = targets.weighted(votes)
    # A mix's error is the sum of its members' errors over the sum of their totals.
    sums = totals[:, None].astype(np.float32)
    errors = votes - targets.truth * sums
    squares = np.einsum("mcr,mcr->mr", errors, errors)
    row_loss = (squares / totals**2 @ targets.shares).min() * targets.one_row

    def losses(_: Singles, part: float, base: Singles) -> Floats:
        error, total = base[:-1] / part, base[-1] / part
        products = np.einsum("mcr,cr->mr", errors, error)
        mixed = (error**2).sum(axis=0) + 2 * products + squares
        return mixed / (total + totals) ** 2 @ targets.shares

    def penalties(picks: Floats) -> Floats:
        by_view = np.bincount(views, picks).astype(np.float64)
        prices = leaning_penalties(by_view, row_loss) * costs.leaning
        if picks.any():
            room = costs.most_width - costs.widths @ (by_view > 0)
            prices[(by_view == 0) & (costs.widths > room)] = np.inf
        return prices[views]

    return choose_mix(np.hstack([errors, sums]), losses, penalties, _PICKS)


def choose_smoothing(vote: Singles, prior: Floats, targets: HeldOutTargets, least: float) -> float:
    """The share for the prior under which the targets are likeliest."""

    def loss(smoothing: float) -> float:
        smoothed = (1 - smoothing) * vote + smoothing * prior[:, None]
        return targets.surprise(smoothed) + _LUCK * targets.one_row * (1 - smoothing) ** 2

    return float(min(np.unique(np.maximum(_SMOOTHINGS, least)), key=loss))
