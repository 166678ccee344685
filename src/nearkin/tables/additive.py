"""A rough additive model of the target, cheap enough to run before any real one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.tables.copies import cell_keys

_MOST_CLASSES = 8
_MOST_BINS, _ROWS_IN_A_BIN = 16, 40
_PRIOR_ROWS, _RIDGE = 5, 0.1
_SWEEPS = 3


def target_scores(y: Any, classify: bool) -> Floats:
    """Rows × centred scores: flags of the commonest classes, or ranks, to tame wild values."""
    if classify:
        _, codes, sizes = np.unique(cell_keys(y), return_inverse=True, return_counts=True)
        kept = np.argsort(-sizes, kind="stable")[: min(max(len(sizes) - 1, 1), _MOST_CLASSES)]
        scores = (codes[:, None] == kept).astype(np.float64)
    else:
        scores = pd.Series(np.asarray(y)).rank(pct=True).to_numpy()[:, None]
    return scores - scores.mean(axis=0)


def binned(cells: Floats, is_category: bool) -> Ints:
    """A code for each category, or for each quantile of numbers; 0 for a missing cell."""
    missing = np.isnan(cells)
    if not is_category and not missing.all():
        count = int(np.clip(len(cells) // _ROWS_IN_A_BIN, 3, _MOST_BINS))
        edges = np.sort(cells[~missing])[np.arange(1, count) * (~missing).sum() // count]
        codes = np.searchsorted(edges, cells) + np.searchsorted(edges, cells, side="right")
        return np.where(missing, 0, codes + 1)
    return np.where(missing, -1, cells).astype(np.int64) + 1


def residuals(
    numbers: Sequence[Floats], categories: Sequence[Floats], scores: Floats, half: Bools
) -> Floats:
    """What is left of `scores` by a line in each number's rank, then an effect for each of its
    quantiles and for each category. Each `half` of the rows is judged by the other's fit."""
    codes = [binned(cells, False) for cells in numbers] + [binned(c, True) for c in categories]
    ranks = pd.DataFrame(np.reshape(numbers, (-1, len(scores))).T).rank(pct=True).fillna(0.5)
    ranks, left = ranks.to_numpy() - 0.5, scores.copy()
    for test in (half, ~half) if half.any() and not half.all() else ():
        known, targets = ranks[~test], scores[~test] - scores[~test].mean(axis=0)
        gram = known.T @ known + _RIDGE * np.eye(len(numbers))
        slopes = np.linalg.solve(gram, known.T @ targets)
        seen, unseen = [c[~test] for c in codes], [c[test] for c in codes]
        for j, slope in enumerate(slopes.T):
            steps = _backfit(seen, targets[:, j] - known @ slope, unseen, int(test.sum()))
            left[test, j] = _unexplained(scores[test, j], ranks[test] @ slope + steps)
    return left


def _backfit(seen: list[Ints], target: Floats, unseen: list[Ints], n_unseen: int) -> Floats:
    left = target - target.mean()
    sizes = [np.bincount(a, minlength=b.max() + 1) for a, b in zip(seen, unseen, strict=True)]
    effects = [np.zeros(len(size)) for size in sizes]
    for _ in range(_SWEEPS):
        for codes, size, effect in zip(seen, sizes, effects, strict=True):
            pulled = np.bincount(codes, left, len(size)) - _PRIOR_ROWS * effect
            step = pulled / (size + _PRIOR_ROWS)
            effect += step
            left -= step[codes]
    parts = (effect[codes] for effect, codes in zip(effects, unseen, strict=True))
    return sum(parts, np.zeros(n_unseen))


def _unexplained(target: Floats, fitted: Floats) -> Floats:
    """An overfitted model is scaled back, so that its own noise is not taken for the target's."""
    target, fitted = target - target.mean(), fitted - fitted.mean()
    return target - fitted * np.clip(target @ fitted / (fitted @ fitted or 1.0), 0, 1)
