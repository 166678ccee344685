"""Which columns name the series of a dated table, such as its shops or cities.

In a panel they are the fewest columns that, with the time, tell the rows apart. Where many rows
share a time, as sales do, it is the category within which a row's target best foretells the next.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.tables.chance import beyond_chance
from nearkin.tables.copies import Keys, cell_keys, mix
from nearkin.tables.examples import Examples

_MOST_ROWS, _MOST_TRIED, _MOST_IN_A_KEY = 50_000, 10, 3
_FEWEST_TIMES = 3
_NEARLY_ALL = 0.98


def series_columns(examples: Examples) -> tuple[int, ...]:
    """Positions in the cells; none for one series. A panel's may hold numbers, as of shops."""
    if examples.time is None:
        return ()
    known = np.flatnonzero(~np.isnan(examples.time))
    rows = known[np.argsort(examples.time[known], kind="stable")]
    times = np.unique(examples.time[rows])
    if len(times) < _FEWEST_TIMES:
        return ()
    since = min(examples.time[rows[-_MOST_ROWS:][0]], times[-_FEWEST_TIMES])
    rows = rows[examples.time[rows] >= since]
    cells, time = examples.cells[rows], examples.time[rows]
    counts = {j: len(pd.unique(column)) for j, column in enumerate(cells.T)}
    tried = [j for j, count in counts.items() if 1 < count <= len(rows) / 2]
    tried = sorted(tried, key=lambda j: not examples.levels[j])
    panel = next(_panel_keys(cells, time, tried), None)
    categories = [j for j in tried if examples.levels[j]]
    return panel or _best_category(examples.take(rows), categories)


def series_keys(cells: Floats, columns: Sequence[int]) -> Keys:
    """A key that the rows of one series share, in training and among queries alike."""
    return reduce(mix, (cell_keys(cells[:, j]) for j in columns), np.zeros(len(cells), np.uint64))


def _panel_keys(cells: Floats, time: Floats, tried: list[int]) -> Iterator[tuple[int, ...]]:
    moments = cell_keys(time)
    n_times = len(pd.unique(moments))

    def filled(columns: Sequence[int]) -> int:
        """The pairs of series and time that have a row; 0 if most of their grid is empty."""
        keys = series_keys(cells, columns)
        pairs = len(pd.unique(mix(keys, moments)))
        return pairs if _FEWEST_TIMES * pairs > len(pd.unique(keys)) * n_times else 0

    if n_times >= _NEARLY_ALL * len(time):
        return
    tried = [j for j in tried if filled([j]) > n_times][:_MOST_TRIED]
    for size in range(1, _MOST_IN_A_KEY + 1):
        keys = combinations(tried, size)
        yield from (key for key in keys if filled(key) >= _NEARLY_ALL * len(time))


def _best_category(ordered: Examples, categories: list[int]) -> tuple[int, ...]:
    """Rows of one time are shuffled, as their canonical order puts like ones side by side."""
    assert ordered.time is not None
    order = np.lexsort((np.random.default_rng(0).random(len(ordered)), ordered.time))
    targets = pd.Series(ordered.targets[order])
    targets = targets if ordered.n_classes else targets.rank()

    def misses(series: Floats | Ints) -> Floats:
        before = targets.groupby(series, dropna=False).shift().fillna(targets.shift()).bfill()
        steps = (targets - before).abs().to_numpy()
        return np.minimum(steps, 1) if ordered.n_classes else steps

    as_one = misses(np.zeros(len(order)))
    gains = {j: as_one - misses(ordered.cells[order, j]) for j in categories}
    best = max(gains, key=lambda j: gains[j].sum(), default=None)
    return (best,) if best is not None and beyond_chance(gains[best], tests=len(gains)) else ()
