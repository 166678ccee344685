"""The default folds: stratified, seeded, and the same whatever the order of rows or columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nearkin.arrays import Ints
from nearkin.errors import InputError, check_whole, notify
from nearkin.tables.copies import Keys, cell_keys, has_copied_rows, mix, row_keys
from nearkin.tables.examples import turns


@dataclass(frozen=True)
class Folds:
    """Iterates as (train, test) positions in the table, so it serves as scikit-learn's `cv`."""

    rows: Ints  # the positions that take part: all of them, or a sample
    units: Ints  # for each of `rows`, a number from 0 that rows kept together share
    assignments: Ints  # repeats × rows: the fold in which each is tested
    n_splits: int
    copies_together: bool

    def __len__(self) -> int:
        return len(self.assignments) * self.n_splits

    def __iter__(self) -> Iterator[tuple[Ints, Ints]]:
        for assignment in self.assignments:
            for fold in range(self.n_splits):
                yield self.rows[assignment != fold], self.rows[assignment == fold]


def default_folds(
    X: Any,
    y: Any,
    *,
    stratify: bool = True,
    groups: Any = None,
    n_splits: int = 10,
    n_repeats: int = 1,
    max_rows: int | None = None,
    random_state: int = 0,
) -> Folds:
    """Deal rows to `n_splits` folds, or to fewer if there are not that many rows or groups.

    Rows of one group share a fold. So do identical rows, with a notice, where they repeat more
    than coarse columns explain. Pass `stratify=False` for a numeric target. A table of more than
    `max_rows` rows is represented by a stratified sample.
    """
    check_whole("n_splits", n_splits, at_least=2)
    check_whole("n_repeats", n_repeats)
    contents = row_keys(X)
    targets = cell_keys(y)
    group_keys = None if groups is None else _group_keys(groups)
    _check_lengths(contents, targets, group_keys)
    copied = has_copied_rows(X, contents, targets)
    keys = mix(mix(contents, targets), 0 if group_keys is None else group_keys)
    # Interchangeable rows get keys of their own, so that they fall into folds at random.
    keys = mix(mix(keys, turns(keys)), random_state)
    strata = _strata(targets) if stratify else np.zeros(len(keys), dtype=np.int64)

    rows = _sample(keys, strata, max_rows)
    units = _codes((keys if group_keys is None else group_keys)[rows])
    if copied:
        joined = _join(units, _codes(contents[rows]))
        # Repeats can chain most groups into one, which would leave nothing to train on.
        copied = group_keys is None or np.bincount(joined).max() <= len(rows) / 2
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


def _check_lengths(contents: Keys, targets: Keys, groups: Keys | None) -> None:
    for name, keys in (("y", targets), ("groups", groups)):
        if keys is not None and len(keys) != len(contents):
            raise InputError(f"X has {len(contents)} rows but {name} has {len(keys)}.")
    if len(contents) < 2:
        raise InputError(f"Cross-validation needs at least two rows, not {len(contents)}.")


def _group_keys(groups: Any) -> Keys:
    # As text, since long identifiers would merge as floats.
    return cell_keys(pd.Series(np.asarray(groups)).astype(str))


def _codes(keys: Keys) -> Ints:
    return np.unique(keys, return_inverse=True)[1]


def _strata(targets: Keys) -> Ints:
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


def _deal(keys: Keys, strata: Ints, units: Ints, n_splits: int) -> Ints:
    """Deal units like cards: class by class, the largest first, and otherwise at random."""
    sizes = np.bincount(units)
    least_key, rarest_class = np.full(len(sizes), keys.max()), np.full(len(sizes), strata.max())
    np.minimum.at(least_key, units, keys)
    np.minimum.at(rarest_class, units, strata)
    order = np.lexsort((least_key, -sizes, rarest_class))
    return (np.argsort(order) % n_splits)[units]
