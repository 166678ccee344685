"""Training rows pooled by their points, so that thousands of voters are a few dozen sites."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.views.mean_targets import category_sums

_SMALLEST_SPREAD = 1e-7
_HALVED_AT_ONCE = 0.4


def pools(points: Floats, most: int) -> Ints:
    """A number for each row. Pools are halved, widest and fullest first, across their longest axis.

    Quantiles would put a long tail into one pool, and even steps the crowd.
    """
    numbers, count = np.zeros(len(points), np.int64), 1
    points = np.asfortranarray(points - points.mean(axis=0))
    squares, rows = points**2, np.arange(len(points))
    while count < most:
        sizes = np.bincount(numbers)
        means = category_sums(numbers, points) / sizes[:, None]
        variances = np.maximum(category_sums(numbers, squares) / sizes[:, None] - means**2, 0)
        axes, spreads = variances.argmax(axis=1), np.sqrt(variances.sum(axis=1))
        above = points[rows, axes[numbers]] > means[numbers, axes[numbers]]
        parted = np.bincount(numbers, above) % sizes > 0
        needs = sizes * spreads * (parted & (spreads > _SMALLEST_SPREAD))
        wanted = min(int(_HALVED_AT_ONCE * count) + 1, most - count, int(np.count_nonzero(needs)))
        if not wanted:
            break
        halves = np.zeros(count, np.int64)
        halves[np.argsort(-needs, kind="stable")[:wanted]] = count + np.arange(wanted)
        numbers = np.where(above & (halves[numbers] > 0), halves[numbers], numbers)
        count += wanted
    return numbers


def pool_means(numbers: Ints, values: Floats) -> Floats:
    return category_sums(numbers, values) / np.bincount(numbers)[:, None]
