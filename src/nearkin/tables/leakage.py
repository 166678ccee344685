"""Columns that all but give the target away, as one recorded after the event does."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.tables.copies import MIN_DISTINCT_ROWS, cell_keys, mix, row_keys, turns
from nearkin.tables.schema import code_table

_MOST_ROWS, _MOST_PAIRED = 2_000, 500
_LEAST_ALONE, _LEAST_PAIRED = 0.98, 0.998


def giveaway_columns(X: pd.DataFrame, y: Any, classify: bool) -> list[str]:
    """One column of which the target is a recoding, or two of which it is a sum or a product."""
    if len(X) < MIN_DISTINCT_ROWS or X.shape[1] < 2:
        return []
    # In an order that owes nothing to the table's, and without copies, unless little else is left.
    keys = mix(row_keys(X), cell_keys(y))
    rows = np.unique(keys, return_index=True)[1]
    rows = rows if len(rows) >= MIN_DISTINCT_ROWS else np.argsort(keys)
    rows = rows[_sample(np.asarray(y)[rows], classify)]
    table, target = code_table(X.iloc[rows], None), pd.Series(np.asarray(y)[rows])
    if target.nunique() < 2:
        return []
    values = pd.factorize(target)[0] if classify else target.rank().to_numpy()
    alone = {
        column.name: _determination(cells, values, column.kind == "category", classify)
        for column, cells in zip(table.columns, table.data.T, strict=True)
        if column.kind != "date"
    }
    if alone and max(alone.values()) >= _LEAST_ALONE:
        return [max(sorted(alone), key=alone.__getitem__)]
    numeric = [j for j, column in enumerate(table.columns) if column.kind == "number"]
    if classify or len(numeric) < 2:
        return []
    numbers = np.column_stack([table.data[:, numeric[:_MOST_PAIRED]], target.to_numpy(np.float64)])
    with np.errstate(all="ignore"):
        pair = _linear_pair(numbers) or _linear_pair(np.log(numbers))
    return [table.columns[numeric[j]].name for j in pair]


def _sample(y: np.ndarray, classify: bool) -> Ints:
    """The first rows; of classes, as many of each, so that a rare one is seen."""
    waits = turns(pd.factorize(y)[0]) if classify else np.arange(len(y))
    return np.sort(np.argsort(waits, kind="stable")[:_MOST_ROWS])


def _determination(cells: Floats, target: np.ndarray, is_category: bool, classify: bool) -> float:
    """1 less the ratio of the target's steps along the sorted column to those between any rows."""
    order = np.argsort(cells, kind="stable")
    cells, target = np.nan_to_num(cells[order], nan=np.inf), target[order]
    steps = np.diff(target) != 0 if classify else np.diff(target) ** 2
    by_chance = (
        1 - np.square(np.bincount(target) / len(target)).sum() if classify else 2 * target.var()
    )
    tied = cells[1:] == cells[:-1]
    if tied.mean() >= 0.75 or (is_category and tied.mean() >= 0.5):
        return float(1 - steps[tied].mean() / by_chance)
    # Even a perfect column must step from each class to the next.
    needed = target.max() if classify else 0
    return 0.0 if is_category else float(1 - (steps.sum() - needed) / len(steps) / by_chance)


def _linear_pair(numbers: Floats) -> tuple[int, ...]:
    """The two columns that fit the last best, if that is nearly perfectly."""
    known = np.isfinite(numbers)
    usable = known.mean(axis=0) >= 0.9
    numbers = numbers[known[:, usable].all(axis=1)]
    if not usable[-1] or len(numbers) < MIN_DISTINCT_ROWS:
        return ()
    r = np.corrcoef(np.where(usable, numbers, 0.0), rowvar=False)
    between, own = r[:-1, :-1], r[:-1, -1]
    fit = (own[:, None] ** 2 + own**2 - 2 * np.outer(own, own) * between) / (1 - between**2)
    fit = np.where(np.abs(between) < 1 - 1e-9, np.nan_to_num(fit), 0.0)
    pair = np.unravel_index(fit.argmax(), fit.shape)
    return tuple(sorted(map(int, pair))) if fit.max() >= _LEAST_PAIRED else ()
