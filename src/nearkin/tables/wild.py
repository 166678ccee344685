"""Wild numbers: the few that lie beyond a wide gap from all the rest, as slips of the hand do.

They are at most a twentieth of their column at either end, and the gap is five times as wide as the
range of the rest. A long tail has no such gap, and is not wild.
"""

from dataclasses import replace

import numpy as np

from nearkin.arrays import Bools, Floats
from nearkin.tables.examples import Examples

WIDE_GAP = 5.0
_GAP_IN_TIME = 0.25
_ONE_IN = 20
_CELLS_SORTED_AT_ONCE = 2**20


def tamed(numbers: Floats, gap: float = WIDE_GAP) -> Floats:
    """With each column's wild numbers pulled in to the nearest of the rest. It is for learning
    scales and means; points are still made from the numbers as they are."""
    step = _CELLS_SORTED_AT_ONCE // len(numbers) + 1
    result = numbers
    for start in range(0, numbers.shape[1] if len(numbers) >= _ONE_IN else 0, step):
        ordered = numbers[:, start : start + step].T.copy()
        ordered.sort()
        present = len(numbers) - np.isnan(ordered).sum(axis=1)
        tail, each = present // _ONE_IN, np.arange(len(ordered))
        with np.errstate(over="ignore"):
            core = ordered[each, present - 1 - tail] - ordered[each, tail]
            spread_out = ordered[each, present - 1] - ordered[:, 0] > gap * core
        for j in np.flatnonzero(spread_out).tolist():
            values = ordered[j, : present[j]]
            # Where nearly all cells hold one value, the others are judged among themselves.
            low, high = _tame_ends(values, gap) if core[j] else _sparse_ends(values, gap)
            if low > values[0] or high < values[-1]:
                result = numbers.copy() if result is numbers else result
                result[:, start + j] = numbers[:, start + j].clip(low, high)
    return result


def period(time: Floats) -> tuple[float, float]:
    """The first and last of some times. These have no tail, so a far smaller gap marks a slip."""
    usual = tamed(time[:, None], _GAP_IN_TIME)
    return float(np.nanmin(usual)), float(np.nanmax(usual))


def slips(time: Floats) -> Bools:
    """The odd times beyond `period`. More than one in two hundred are a batch of their own, unless
    they are one or two wild values that stand for "unknown", as 1900-01-01 and 9999-12-31 do."""
    if np.isnan(time).all():
        return np.zeros(len(time), dtype=bool)
    first, last = period(time)
    beyond = (time < first) | (time > last)
    if beyond.sum() <= max(len(time) / 200, 1):
        return beyond
    wild = beyond & (tamed(time[:, None])[:, 0] != time)
    return wild & (len(np.unique(time[wild])) <= 2)


def tame(examples: Examples) -> Examples:
    """With its numbers, and a numeric target, `tamed`."""
    cells, numeric = examples.cells.copy(), examples.levels == 0
    cells[:, numeric] = tamed(cells[:, numeric])
    return tame_targets(replace(examples, cells=cells))


def tame_targets(examples: Examples) -> Examples:
    if examples.n_classes:
        return examples
    given = examples.targets[:, None]
    targets = tamed(given)
    return examples if targets is given else replace(examples, targets=targets[:, 0])


def _sparse_ends(ascending: Floats, gap: float) -> tuple[float, float]:
    usual = ascending[len(ascending) // 2]
    others = ascending[ascending != usual]
    if len(others) < 3:
        return ascending[0], ascending[-1]
    padded = np.sort(np.append(others, np.full(max(_ONE_IN - len(others), 2), usual)))
    return _tame_ends(padded, gap)


def _tame_ends(ascending: Floats, gap: float) -> tuple[float, float]:
    return -_last_tame(-ascending[::-1], gap), _last_tame(ascending, gap)


def _last_tame(ascending: Floats, gap: float) -> float:
    tail = len(ascending) // _ONE_IN
    top = ascending[-tail - 1 :]
    with np.errstate(over="ignore"):
        leaps = (np.diff(top) > gap * (top[:-1] - ascending[tail])) & (top[:-1] > ascending[tail])
    return float(top[np.append(leaps, True).argmax()])
