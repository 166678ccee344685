"""Keys that tell rows apart by their content alone, and the test for copied rows."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from nearkin.arrays import Bools, Floats, Ints
from nearkin.tables.chance import chance_errors
from nearkin.tables.frames import eager, to_pandas
from nearkin.tables.vectors import holds_lists, vector_digests

Keys = NDArray[np.uint64]

# Fewer distinct rows than this are the cells of a small cross table, however often they repeat.
MIN_DISTINCT_ROWS = 30
# Copies of a smaller share of the rows cannot move an estimate by more than that share.
NEGLIGIBLE_SHARE = 0.01
# Rows seen this often on average are copies only if they also agree on the target.
COMMON_ROW_COUNT = 5
# The same for one class, which is small enough for a pair or two to be an accident.
NEGLIGIBLE_CLASS_SHARE, NEGLIGIBLE_REPEATS = 0.1, 2
_CLASSES_TESTED = 5
_WORDS_SHUFFLED = 8


def mix(keys: Keys, more: ArrayLike) -> Keys:
    """Scramble `keys` together with `more`."""
    return pd.util.hash_array(keys * np.uint64(1_000_003) + np.asarray(more, dtype=np.uint64))


def cell_keys(column: Any) -> Keys:
    """A key for each cell, the same whichever type holds its value."""
    values = column if isinstance(column, pd.Series) else pd.Series(np.asarray(column))
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(dtype=np.float64, na_value=np.nan) + 0.0
        return pd.util.hash_array(np.where(np.isnan(numbers), np.nan, numbers))
    if holds_lists(values):
        return cell_keys(vector_digests(values))
    codes, levels = pd.factorize(values)
    spelled = np.array([*map(str, levels), "\0missing"], dtype=object)
    return pd.util.hash_array(spelled, categorize=False)[codes]


def row_keys(X: Any) -> Keys:
    """A key for each row, which depends on the order of neither the rows nor the columns."""
    return reduce(mix, _column_keys(X), np.zeros(np.shape(X)[0], dtype=np.uint64))


def cell_hashes(cells: Floats, columns: Ints | None = None) -> Ints:
    """A key for each row of cells. Model files hold these, so they must never change."""
    keys = np.zeros(len(cells), np.uint64)
    for source in range(cells.shape[1]) if columns is None else np.unique(columns):
        column = np.asarray(cells[:, source])
        keys ^= np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        for _ in range(2):
            keys ^= keys >> np.uint64(32)
            keys = keys * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return keys.view(np.int64)


def turns(keys: NDArray[Any]) -> Ints:
    """For each key, how many equal ones come before it."""
    order, numbers = np.argsort(keys, kind="stable"), np.empty(len(keys), dtype=np.int64)
    numbers[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return numbers


def has_copied_rows(X: Any, rows: Keys, targets: Keys, by_class: bool = False) -> bool:
    """Whether rows repeat more than they would if each column were shuffled on its own.

    With `by_class`, it is enough that the rows of one class do, however rare it is.
    """
    distinct = len(pd.unique(rows))
    if distinct == len(rows):
        return False
    with_target = pd.Series(mix(rows, targets)).value_counts().to_numpy()
    if distinct >= MIN_DISTINCT_ROWS and np.gcd.reduce(with_target) > 1:
        return True  # The whole table was copied.
    if distinct * COMMON_ROW_COUNT < len(rows) and (
        distinct < MIN_DISTINCT_ROWS or len(with_target) > 1.1 * distinct
    ):
        return False  # Coarse columns that depend on each other, which shuffling would hide.
    X = _in_words(X)
    if _beyond_chance(_column_keys(X), rows, NEGLIGIBLE_SHARE * len(rows)):
        return True
    return by_class and any(
        _beyond_chance((keys[inside] for keys in _column_keys(X)), rows[inside], negligible)
        for inside, negligible in _repetitive_classes(rows, targets)
    )


def _in_words(X: Any) -> Any:
    """A column that alone varies repeats as much when shuffled. A text's words do not."""
    varying = list(islice((c for _, c in _named_columns(X) if np.ptp(cell_keys(c))), 2))
    if len(varying) != 1 or varying[0].dtype.kind != "O" or holds_lists(varying[0]):
        return X
    return varying[0].astype(str).str.split(n=_WORDS_SHUFFLED, expand=True)


def _beyond_chance(columns: Iterator[Keys], rows: Keys, negligible: float) -> bool:
    random = np.random.default_rng(0)
    shuffled = (random.permutation(np.sort(cells)) for cells in columns)
    by_chance = len(pd.unique(reduce(mix, shuffled, np.zeros_like(rows))))
    noise = np.sqrt(min(by_chance, len(rows) - by_chance))
    return bool(by_chance - len(pd.unique(rows)) > max(chance_errors() * noise, negligible))


def _repetitive_classes(rows: Keys, targets: Keys) -> Iterator[tuple[Bools, float]]:
    """The rows of the few classes that repeat most, and how many repeats would not matter."""
    codes = pd.factorize(targets)[0]
    sizes = np.bincount(codes)
    repeats = np.bincount(codes, turns(mix(rows, targets)) > 0)
    negligible = np.maximum(NEGLIGIBLE_CLASS_SHARE * sizes, NEGLIGIBLE_REPEATS)
    digests = np.zeros(len(sizes), dtype=np.uint64)
    np.add.at(digests, codes, rows)
    for code in np.lexsort((digests, negligible / np.maximum(repeats, 1)))[:_CLASSES_TESTED]:
        if repeats[code] > negligible[code]:
            yield codes == code, negligible[code]


def _column_keys(X: Any) -> Iterator[Keys]:
    """Each column's keys, in an order set by the columns' contents and only then their names."""
    columns = _named_columns(X)
    columns.sort(key=lambda named: (int(cell_keys(named[1]).sum()), named[0].casefold()))
    return (cell_keys(column) for _, column in columns)


def _named_columns(X: Any) -> list[tuple[str, Any]]:
    if not isinstance(X, pd.DataFrame):
        frame: Any = nw.from_native(X := eager(X), eager_only=True, pass_through=True)
        if frame is not X:
            return [(column.name, to_pandas(column)) for column in frame.iter_columns()]
        X = pd.DataFrame(X).infer_objects()
    return [(str(name), column) for name, column in X.items()]
