"""Deciding between two classes by a threshold on the probability of one of them."""

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats
from nearkin.core.decisions import flagged

# The table aims to flag these multiples of the class's own share.
_MULTIPLES = np.array([0.2, 0.5, 1, 1.5, 2, 4, 8])
_MOST_FLAGGED = 0.8


def threshold_table(inside: Bools, probabilities: Floats, own: float | None) -> pd.DataFrame:
    """What follows from flagging rows at each of a few thresholds, all short enough to type,
    and at the model's `own`."""
    shares = _MULTIPLES * inside.mean()
    aims = np.quantile(probabilities, 1 - shares[shares <= _MOST_FLAGGED], method="higher")
    rows = {}
    tried = sorted({0.5, *(float(f"{aim:.2g}") for aim in aims)} - {0})
    for threshold in tried if own is None else [*tried, own]:
        chosen = flagged(probabilities, threshold)
        if chosen.any():
            precision = inside[chosen].mean()
            figures = chosen.mean(), precision, chosen[inside].mean(), precision / inside.mean()
            rows[chosen.sum()] = threshold, *figures
    columns = ["threshold", "flagged", "precision", "recall", "lift"]
    return pd.DataFrame(sorted(rows.values(), reverse=True), columns=columns).set_index("threshold")
