"""Labelled rows, as everything that learns sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Bools, Floats, Ints
from nearkin.tables.columns import Column
from nearkin.tables.folds import inner_folds, related_units

_BY_ROW = ("cells", "targets", "mass", "groups", "time")


@dataclass(frozen=True, eq=False)
class Examples:
    cells: Floats
    levels: Ints
    """The number of categories in each column; 0 for numbers and dates."""
    targets: NDArray[Any]
    """Class codes from 0, or the numbers to predict."""
    n_classes: int
    """0 for regression."""
    mass: Floats
    columns: tuple[Column, ...] = ()
    """What each column holds, for views that read dates, texts or vectors."""
    groups: Ints | None = None
    """A key that the rows of one group share."""
    time: Floats | None = None

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def totals(self) -> Floats:
        """The mass of each class; for regression, the sum of the targets by mass."""
        if self.n_classes:
            return np.bincount(self.targets, self.mass, self.n_classes).astype(np.float64)
        return np.array([np.sum(self.targets * self.mass)])

    @cached_property
    def total_mass(self) -> float:
        return float(self.mass.sum())

    @cached_property
    def complete_columns(self) -> Bools:
        """Those in which no cell is missing, but for texts: to say nothing is no gap."""
        is_text = np.array([self.kind(j) == "text" for j in range(len(self.levels))], bool)
        return ~is_text & ~np.isnan(self.cells.min(axis=0, initial=0))

    @property
    def prior(self) -> Floats:
        """The class frequencies, or the mean target."""
        return self.totals / self.total_mass

    def kind(self, column: int) -> str:
        return self.columns[column].shown_kind

    def codes(self, column: int) -> Ints:
        """None is negative: a shard's new text or vector has the last, that of unseen ones."""
        codes = category_codes(self.cells[:, column], self.levels[column])
        return np.where(codes < 0, self.levels[column] + 1, codes)

    def level_mass(self, column: int) -> Floats:
        """The mass of each level of a column, then of missing cells, then of unseen ones."""
        size = self.levels[column] + 2
        return np.bincount(self.codes(column), self.mass, size).astype(np.float64, copy=False)

    @cached_property
    def units(self) -> Ints | None:
        """For related rows, a number from 0 for each row's group or, without groups, its time."""
        return related_units(self.groups, self.time)

    @cached_property
    def time_column(self) -> int | None:
        """The column that holds the rows' time, if new rows will have it too."""
        if self.time is None:
            return None
        numbers = np.flatnonzero(self.levels == 0).tolist()
        return next((j for j in numbers if np.array_equal(self.cells[:, j], self.time, True)), None)

    @property
    def rows_are_related(self) -> bool:
        """If so, no row may vote on another of its own fold."""
        return self.units is not None

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, **{name: array[rows] for name, array in self._by_row().items()})

    def joined(self, *others: "Examples") -> Self:
        """Groups and time are kept only if every part has them."""
        parts = [self._by_row(), *(other._by_row() for other in others)]
        shared = [name for name in _BY_ROW if all(name in part for part in parts)]
        arrays: Any = {name: np.concatenate([part[name] for part in parts]) for name in shared}
        return replace(self, **dict.fromkeys(_BY_ROW) | arrays)

    def _by_row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _BY_ROW if getattr(self, name) is not None}

    def sample(self, most: int, rng: np.random.Generator) -> Ints:
        """At most `most` rows, drawn at random, in order."""
        if len(self) <= most:
            return np.arange(len(self))
        return np.sort(rng.choice(len(self), most, replace=False))

    @cached_property
    def class_ranks(self) -> Ints:
        """Each class's place by first appearance, in which names play no part; absent ones last."""
        first = np.full(self.n_classes, len(self))
        np.minimum.at(first, self.targets, np.arange(len(self)))
        return np.argsort(np.argsort(first, kind="stable"))

    def nameless(self) -> Self:
        """With the classes that are present renumbered by `class_ranks`."""
        if not self.n_classes:
            return self
        codes = self.class_ranks[self.targets]
        return replace(self, targets=codes, n_classes=int(codes.max()) + 1)

    def folds(self, count: int, rng: np.random.Generator) -> Ints:
        """A fold for each row: whole groups, blocks of time, or else each class spread evenly.

        There are fewer than `count` if there are not that many rows, groups or times.
        """
        strata = self.class_ranks[self.targets] if self.n_classes else np.zeros(len(self), np.int64)
        return inner_folds(strata, self.units, self.time, count, rng)


def category_codes(cells: Floats, n_levels: int) -> Ints:
    """Codes that index a table of `n_levels + 2` rows: the levels, missing, then unseen."""
    return np.where(np.isnan(cells), n_levels, cells).astype(np.int64)


def canonical_order(keys: list[NDArray[Any]]) -> Ints:
    """Sort rows by the first key, then the next. Later keys touch only rows that are still tied."""
    order = np.arange(len(keys[0]))
    tied, runs = order.copy(), np.zeros(len(order), dtype=np.int64)
    for key in keys:
        values = np.nan_to_num(key[order[tied]], nan=np.inf)
        within = np.lexsort((values, runs))
        order[tied], values = order[tied[within]], values[within]
        repeats = (values[1:] == values[:-1]) & (runs[1:] == runs[:-1])
        still = np.append(repeats, False) | np.append(False, repeats)
        if not still.any():
            break
        tied, runs = tied[still], np.cumsum(np.append(True, ~repeats))[still]
    return order
