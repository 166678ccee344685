"""Choosing a mix: greedy picks with replacement, as in ensemble selection (Caruana and others,
2004). Few picks keep the shares coarse and most of them zero, so there is little to overfit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Floats

Losses = Callable[[NDArray[Any], float, NDArray[Any]], Floats]
"""The loss of `base + part * answer` for each of `answers`, given (answers, part, base)."""

_SPREADING = 30.0


def choose_mix(
    answers: NDArray[Any], losses: Losses, penalties: Callable[[Floats], Floats], n_picks: int
) -> Floats:
    """The share of each of the held-out `answers`. Of equally good ones, the first is picked.

    Given how often each was picked so far, `penalties` adds to the loss of picking it next.
    """
    picks, total = np.zeros(len(answers)), np.zeros_like(answers[0])
    for count in range(1, n_picks + 1):
        tried = losses(answers, 1 / count, total / count)
        best = np.argmin(tried + penalties(picks))
        picks[best] += 1
        total += answers[best]
    return picks / n_picks


def leaning_penalties(picks: Floats, row_loss: float) -> Floats:
    """What one more pick adds to the sum of the squared shares, priced so that leaning wholly on
    one answer must gain as much as some thirty rows' loss. It steadies the choice on few rows."""
    return _SPREADING * row_loss * 2 * picks / (picks.sum() + 1) ** 2
