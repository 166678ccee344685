"""Folds, for estimates and for the cross-fitting inside a fit.

They are stratified, seeded, and the same whatever the order of rows or columns. A group is never
split, nor are rows of equal time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError, check_length, check_whole, notify
from nearkin.tables.columns import learn_column
from nearkin.tables.copies import Keys, cell_keys, has_copied_rows, mix, row_keys, turns
from nearkin.tables.frames import as_series
from nearkin.tables.keys import group_hashes, hashed, spellings

NO_GROUP = 0
"""The key of a row whose group is missing. It stands alone."""
NEVER_TESTED = -1
_STRETCHES = 20


@dataclass(frozen=True)
class Folds:
    """Iterates as (train, test) positions in the table, so it serves as scikit-learn's `cv`."""

    rows: Ints  # the positions that take part: all of them, or a sample
    units: Ints  # for each of `rows`, a number from 0 that rows kept together share
    assignments: Ints  # repeats × rows: the fold in which each is tested, or NEVER_TESTED
    n_splits: int
    copies_together: bool
    time: Ints | None = None  # for forward folds, each row's rank among the distinct times

    def __len__(self) -> int:
        return len(self.assignments) * self.n_splits

    def __iter__(self) -> Iterator[tuple[Ints, Ints]]:
        for assignment in self.assignments:
            for fold in range(self.n_splits):
                test = assignment == fold
                train = ~test if self.time is None else _past(test, self.time, self.units)
                yield self.rows[train], self.rows[test]


def default_folds(
    X: Any,
    y: Any,
    *,
    stratify: bool = True,
    groups: Any = None,
    time: Any = None,
    n_splits: int = 10,
    n_repeats: int = 1,
    max_rows: int | None = None,
    random_state: int = 0,
) -> Folds:
    """Deal rows to `n_splits` folds, or to fewer if there are not that many rows, groups or times.

    Rows of one group share a fold. So do identical rows, with a notice, where they repeat more
    than coarse columns explain. Pass `stratify=False` for a numeric target. A table of more than
    `max_rows` rows is represented by a stratified sample.

    With `time` the folds run forward, and are not repeated: the rows are cut into `n_splits + 1`
    periods, and each but the first is predicted from those before it.
    """
    check_whole("n_splits", n_splits, at_least=2)
    check_whole("n_repeats", n_repeats)
    contents, targets = row_keys(X), cell_keys(y)
    grouped = None if groups is None else group_keys(groups)
    times = None if time is None else time_cells(time)
    for name, array in (("y", targets), ("groups", grouped), ("time", times)):
        if array is not None:
            check_length(name, len(array), len(contents))
    if len(contents) < 2:
        raise InputError(f"Cross-validation needs at least two rows, not {len(contents)}.")
    keys = mix(mix(contents, targets), 0 if grouped is None else grouped.view(np.uint64))
    keys = keys if times is None else mix(keys, cell_keys(times))
    # Interchangeable rows get keys of their own, so that they fall into folds at random.
    keys = mix(mix(keys, turns(keys)), random_state)
    strata = _strata(targets) if stratify else np.zeros(len(keys), dtype=np.int64)
    rows = _sample(keys, strata, max_rows)
    together = keys if grouped is None else np.where(grouped, grouped.view(np.uint64), keys)
    units = _codes(together[rows])
    if times is not None:
        ranks = time_ranks(times[rows])
        tested = _forward(ranks, units, _deal(keys[rows], strata[rows], units, len(rows)), n_splits)
        return Folds(rows, units, tested[None, :], int(tested.max()) + 1, False, ranks)

    if copied := has_copied_rows(X, contents, targets, by_class=stratify):
        joined = _join(units, _codes(contents[rows]))
        # Repeats can chain most groups into one, which would leave nothing to train on.
        copied = grouped is None or np.bincount(joined).max() <= len(rows) / 2
        units = joined if copied else units
    if copied:
        repeats = len(contents) - len(pd.unique(contents))
        notify(
            f"{repeats:,} of {len(contents):,} rows repeat another row, more than chance explains. "
            "Identical rows are kept together in one fold, so that none is tested on its own copy."
        )
    n_splits = min(n_splits, int(units.max()) + 1)
    if n_splits < 2:
        what = "distinct rows" if groups is None else "groups"
        raise InputError(f"Cross-validation needs at least two {what}, and there is only one.")
    deals = [_deal(mix(keys[rows], i), strata[rows], units, n_splits) for i in range(n_repeats)]
    return Folds(rows, units, np.array(deals), n_splits, bool(copied))


def inner_folds(
    strata: Ints, units: Ints | None, time: Floats | None, count: int, rng: np.random.Generator
) -> Ints:
    """A fold for each row, of at most `count`. Blocks of time are numbered from the latest."""
    keys = np.argsort(rng.permutation(len(strata)))
    if units is None:
        return _deal(keys, strata, np.arange(len(keys)), count)
    if time is None:
        return _deal(keys, _strata(strata), units, count)
    sizes = np.bincount(units)
    middles = np.bincount(units, time_ranks(time)) / sizes
    places = np.argsort(np.lexsort((rng.permutation(len(sizes)), -middles)))
    return _periods(places[units], count)


def related_units(groups: Ints | None, time: Floats | None) -> Ints | None:
    """A number that the rows of one group share or, without groups, those of one time.

    None if the rows are independent, or cannot be parted at all.
    """
    if groups is not None:
        alone = np.cumsum(groups == NO_GROUP) * (groups == NO_GROUP)
        codes = pd.factorize(np.where(alone, -alone, pd.factorize(groups)[0]))[0]
        if 0 < codes.max() < len(codes) - 1:
            return codes
    ranks = None if time is None else time_ranks(time)
    return ranks if ranks is not None and ranks.any() else None


def group_keys(groups: Any) -> Ints:
    """A hash of each row's `key_of`, so that a model file need not name its groups."""
    return read_groups(groups, (), False)[0]


def read_groups(groups: Any, known: Any, exact: bool) -> tuple[Ints, bool]:
    """`group_hashes`, for each row."""
    codes, labels = spellings(_one_column(groups, "groups"))
    keys, exact = group_hashes(labels.tolist(), known, exact)
    return np.append(np.where(keys == hashed([""]), NO_GROUP, keys), NO_GROUP)[codes], exact


def time_cells(time: Any) -> Floats:
    """Each row's time as a number; NaN where it is missing."""
    values = _one_column(time, "time")
    name = values.name if isinstance(values.name, str) else "time"
    column, cells = learn_column(name, values, categorical=False)
    if column.kind == "category":
        raise InputError(
            f"The time column {name!r} holds {str(values.dropna().iloc[0])[:60]!r}, but needs "
            "numbers, or dates such as 2024-01-31. Convert it, with pandas.to_datetime for example."
            if values.notna().any()
            else f"The time column {name!r} is empty."
        )
    return cells


def time_ranks(time: Floats) -> Ints:
    """Equal times share a rank. A missing time counts as the earliest."""
    return _codes(np.where(np.isnan(time), np.fmin.reduce(time), time))


def stretches(time: np.ndarray) -> Ints:
    """Units for rows in time order, whose errors come in runs."""
    earlier = np.searchsorted(np.sort(time), time)
    return _codes(earlier * _STRETCHES // len(time))


def _one_column(values: Any, name: str) -> pd.Series:
    values = as_series(values)
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if not array.ndim or array.size != len(array):
        raise InputError(
            f"{name} has the shape {array.shape}. Give one value for each row, or a column's name."
        )
    return pd.Series(array.ravel()).infer_objects()


def _codes(keys: np.ndarray) -> Ints:
    return np.unique(keys, return_inverse=True)[1]


def _strata(targets: np.ndarray) -> Ints:
    """Number the classes from the rarest."""
    codes = _codes(targets)
    return np.argsort(np.argsort(np.bincount(codes), kind="stable"))[codes]


def _sample(keys: Keys, strata: Ints, size: int | None) -> Ints:
    if size is None or len(keys) <= size:
        return np.arange(len(keys))
    evenly_spaced = np.arange(size) * len(keys) // size
    by_key = np.argsort(keys)
    return np.sort(by_key[np.argsort(strata[by_key], kind="stable")[evenly_spaced]])


def _join(first: Ints, second: Ints) -> Ints:
    """The units that keep together both the rows equal in `first` and those equal in `second`."""
    size = len(first)
    links = coo_array((np.ones(size), (first, size + second)), shape=(2 * size, 2 * size))
    return _codes(connected_components(links, directed=False)[1][first])


def _deal(keys: np.ndarray, strata: Ints, units: Ints, n_splits: int) -> Ints:
    """Deal units like cards: class by class, the largest first, and otherwise at random."""
    sizes = np.bincount(units)
    least_key, rarest_class = np.full(len(sizes), keys.max()), np.full(len(sizes), strata.max())
    np.minimum.at(least_key, units, keys)
    np.minimum.at(rarest_class, units, strata)
    order = np.lexsort((least_key, -sizes, rarest_class))
    return (np.argsort(order) % n_splits)[units]


def _periods(ranks: Ints, count: int) -> Ints:
    """At most `count` runs of consecutive ranks, with about as many rows in each."""
    sizes = np.bincount(ranks)
    middles = 2 * np.cumsum(sizes) - sizes
    return _codes(middles * count // (2 * len(ranks)))[ranks]


def _forward(ranks: Ints, units: Ints, places: Ints, n_splits: int) -> Ints:
    """The fold in which each row is tested.

    A group that began in an earlier period is tested in one fold only, by its place in the deal,
    since that fold cannot train on it.
    """
    periods = _periods(ranks, n_splits + 1)
    last = int(periods.max())
    began = np.full(units.max() + 1, last)
    np.minimum.at(began, units, periods)
    eligible = (began[units] == periods) | (places % max(last, 2) == periods - 1)
    tested = np.full(len(ranks), NEVER_TESTED)
    for period in range(1, last + 1):
        test = eligible & (periods == period)
        if test.any() and _past(test, ranks, units).any():
            tested[test] = tested.max() + 1
    if tested.max() == NEVER_TESTED:
        what = "groups" if last else "different times"
        raise InputError(f"Forward folds need more {what}: no row has a past to learn from.")
    return tested


def _past(test: np.ndarray, ranks: Ints, units: Ints) -> np.ndarray:
    return (ranks < ranks[test].min()) & ~np.isin(units, units[test])
