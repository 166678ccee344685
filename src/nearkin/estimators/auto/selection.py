"""Weigh the members by their cross-fitted votes."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints, Singles

_PICKS = 30
_SPREADING = 30.0
"""Leaning wholly on one view must gain as much as this many rows' loss."""
_LUCK = 2.0
"""The log-likelihood that the best of many useless members gains over the prior by chance."""
_SMOOTHINGS = np.concatenate([[0.0], np.geomspace(0.001, 0.3, 15), np.linspace(0.4, 0.95, 12)])


@dataclass(frozen=True, eq=False)
class Answers:
    """What the votes are judged against."""

    truth: Singles
    """Classes × rows indicators; for regression, one row of targets."""
    shares: Floats
    """Each row's share of the loss."""
    class_weights: Floats | None

    @property
    def one_row(self) -> float:
        """One over the effective number of rows."""
        return float(self.shares @ self.shares)

    def weighted(self, votes: Singles) -> tuple[Singles, Floats]:
        """Votes (… × classes × rows) under the class weights, and their totals."""
        if self.class_weights is None:
            return votes, np.ones(votes[..., 0, :].shape)
        votes = votes * (self.class_weights / self.class_weights.max())[:, None].astype(np.float32)
        return votes, votes.sum(axis=-2, dtype=np.float64) + 1e-12


def choose_weights(votes: Singles, answers: Answers, widths: Ints, most_width: int) -> Floats:
    """Greedy picks, with replacement, for the least squared error of the mixed vote.

    `votes` is views × bandwidths × classes × rows, and the result views × bandwidths. The views
    that are used have at most `most_width` coordinates in all, unless one alone has more.
    """
    votes, totals = answers.weighted(votes)
    # A mix's error is the sum of its members' errors over the sum of their totals.
    errors = votes - answers.truth * totals[:, :, None].astype(np.float32)
    squares = np.einsum("vbcr,vbcr->vbr", errors, errors)
    spreading = _SPREADING * (squares / totals**2 @ answers.shares).min() * answers.one_row
    picks = np.zeros(votes.shape[:2])
    error, total = np.zeros_like(answers.truth), np.zeros(len(answers.shares))
    for count in range(1, _PICKS + 1):
        products = np.einsum("vbcr,cr->vbr", errors, error)
        losses = ((error**2).sum(axis=0) + 2 * products + squares) / (total + totals) ** 2
        by_view = picks.sum(axis=1)
        penalties = spreading * 2 * by_view / count**2
        if count > 1:
            penalties[(by_view == 0) & (widths > most_width - widths @ (by_view > 0))] = np.inf
        best = np.unravel_index(
            np.argmin(losses @ answers.shares + penalties[:, None]), picks.shape
        )
        picks[best] += 1
        error, total = error + errors[best], total + totals[best]
    return picks / _PICKS


def choose_smoothing(vote: Singles, prior: Floats, answers: Answers, least: float) -> float:
    """The share for the prior under which the answers are likeliest."""

    def surprise(smoothing: float) -> float:
        smoothed, totals = answers.weighted((1 - smoothing) * vote + smoothing * prior[:, None])
        if answers.class_weights is None:
            return np.log((smoothed - answers.truth)[0] ** 2 @ answers.shares + 1e-12) / 2
        return -np.log((smoothed * answers.truth).sum(axis=0) / totals + 1e-12) @ answers.shares

    def loss(smoothing: float) -> float:
        return surprise(smoothing) + _LUCK * answers.one_row * (1 - smoothing) ** 2

    return float(min(np.unique(np.maximum(_SMOOTHINGS, least)), key=loss))
