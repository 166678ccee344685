"""Finding that rows are not independent: an identifier that repeats, or an order in time.

Both come down to one test. Take from the target what a rough model of the other columns explains,
sort the rows by the column in question, and see whether neighbours share what is left.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError
from nearkin.tables.additive import binned, residuals, target_scores
from nearkin.tables.columns import learn_column
from nearkin.tables.copies import Keys, cell_keys, mix, row_keys
from nearkin.tables.frames import as_table
from nearkin.tables.names import names_an_identifier, things_identified

_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS, _MOST_TRIED = 30, 20_000, 200, 8
# Fewer values than this are the levels of a category, which new rows will have too.
_FEWEST_GROUPS, _FEWEST_GIVEN_GROUPS, _FEWEST_DATES = 20, 5, 8
_LEAST_REPEATED = 0.1
# Standard errors above chance: about one false alarm in 700 tests.
_LEAST_Z = 3.0
# A correlation between neighbours is about the share by which shuffled folds can flatter the loss.
# A code that may be a mere predictor, such as a manager's, needs more than a patient's.
_LEAST_IN_GROUPS, _LEAST_IN_KNOWN_GROUPS, _LEAST_IN_TIME = 0.25, 0.1, 0.06
# What is shared must also be this much of the target's variance, or it may be the rough model's
# own misfit; more for a number that may be a measurement, which the model can only put in bins.
_LEAST_OF_TARGET, _LEAST_OF_TARGET_BY_NUMBER = 0.005, 0.1
_NEAR, _FAR = 2, 30
# Such a date is an age. No test can tell its effect from a trend, so the name must.
_AN_AGE = re.compile(
    r"birth|born|(?<![a-z])(?:dob|hired?|hiring|built|founded)(?![a-z])|hiredate", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class RelatedRows:
    """The column that relates rows, with either its `groups` or its `time`."""

    name: str
    groups: Floats | None = None
    time: Floats | None = None

    def __str__(self) -> str:
        if self.groups is None:
            return (
                f"Rows near each other in {self.name!r} share their target more than the other "
                "columns explain, so they are taken to be in time order"
            )
        return (
            f"{self.name!r} looks like an identifier that repeats, and rows that share it share "
            "their target, so they are kept together as groups"
        )


@dataclass(frozen=True, eq=False)
class _Column:
    name: str
    kind: str
    cells: Floats

    @cached_property
    def sizes(self) -> Ints:
        """The rows of each value."""
        return np.bincount(pd.factorize(self.cells)[0] + 1)[1:]


def find_related_rows(
    X: Any, y: Any, classify: bool, ids: pd.Series | None = None
) -> RelatedRows | None:
    """Look in a frame's columns, and in the named `ids` of its rows. Row order plays no part."""
    if not nw.dependencies.is_into_dataframe(X) or len(X) < _FEWEST_ROWS:
        return None
    columns = list(_read(X))
    given = [] if ids is None else list(_read(ids.astype("category").to_frame()))
    identifiers = [c for c in given if _repeats(c, _FEWEST_GIVEN_GROUPS)]
    identifiers += _likeliest(filter(_may_identify, columns))
    dates = _likeliest(filter(_may_order, columns))
    if not identifiers and not dates:
        return None

    table = _NeighborTest(columns, mix(row_keys(X), cell_keys(y)), target_scores(y, classify))
    shares = [table.shared_in_groups(c, c in given) for c in identifiers]
    group = _strongest(identifiers, shares)
    groups = None if group is None else _group_codes(group.cells)
    date = _strongest(dates, [table.shared_in_time(c, groups) for c in dates])
    # A few long series, such as shops' daily sales, will go on. Short ones get new company.
    if date is not None and (groups is None or (groups.max() + 1) ** 2 < len(groups)):
        return RelatedRows(date.name, time=date.cells)
    return None if group is None else RelatedRows(group.name, groups=group.cells)


def _likeliest(columns: Iterable[_Column]) -> list[_Column]:
    """A few, since each costs a fit: those with telling names, then those with the most values."""
    return sorted(columns, key=lambda c: (not _is_named(c), -len(c.sizes), c.name))[:_MOST_TRIED]


def _read(X: Any) -> Iterator[_Column]:
    """Each column that can be read. Refusing the others is the model's business."""
    try:
        table = as_table(X)
    except InputError:
        return
    for position, name in enumerate(table.names or ()):
        try:
            column, cells = learn_column(name, table.column(position), False)
        except (InputError, TypeError):
            continue
        yield _Column(name, column.kind, cells)


def _strongest(columns: Sequence[_Column], shares: Sequence[float]) -> _Column | None:
    return columns[int(np.argmax(shares))] if any(shares) else None


def _is_named(column: _Column) -> bool:
    return names_an_identifier(column.name) or things_identified(column.name) is not None


def _repeats(column: _Column, fewest: int) -> bool:
    sizes, n_rows = column.sizes, len(column.cells)
    enough = len(sizes) >= fewest and sizes.sum() - len(sizes) >= _LEAST_REPEATED * n_rows
    return bool(enough and sizes.max() <= n_rows / 4)


def _may_identify(column: _Column) -> bool:
    """Without a telling name it must have even groups; a category has a few common values."""
    cells = column.cells
    if column.kind == "date" or any((part > np.floor(part)).any() for part in (cells[:100], cells)):
        return False
    if not _repeats(column, _FEWEST_GROUPS):
        return False
    sizes = column.sizes
    even = sizes.var() <= sizes.mean() ** 2 / 2 and len(sizes) >= sizes.mean()
    return _is_named(column) or bool(even)


def _may_order(column: _Column) -> bool:
    if column.kind != "date" or _AN_AGE.search(column.name):
        return False
    sizes, n_rows = column.sizes, len(column.cells)
    enough = len(sizes) >= _FEWEST_DATES and sizes.sum() >= 0.9 * n_rows
    return bool(enough and sizes.max() <= n_rows / 2)


def _group_codes(cells: Floats) -> Ints:
    """A row with a missing cell is a group of its own."""
    return np.unique(cells, return_inverse=True, equal_nan=False)[1]


class _NeighborTest(NamedTuple):
    columns: list[_Column]
    keys: Keys
    scores: Floats

    def shared_in_groups(self, column: _Column, given: bool) -> float:
        group_keys = mix(cell_keys(column.cells), 1)
        keys = mix(self.keys, group_keys)
        rows = _distinct_rows(column, keys)
        rows = rows[np.lexsort((keys[rows], group_keys[rows]))][:_MOST_ROWS]
        others = [c for c in self.columns if c.name != column.name]
        known = given or things_identified(column.name) is not None
        # A few large groups, such as 40 shops, are levels that new rows will have too.
        many = len(column.sizes) >= column.sizes.mean()
        named = many and _is_named(column)
        if not (known or named or _describe_groups(others, column.cells, rows)):
            return 0.0
        # A measurement, such as an age, acts through its size; a code does not.
        code = given or names_an_identifier(column.name)
        measured, certain = column.kind == "number" and not code, known and code
        left, unexplained = self._residuals(others + [column] * measured, rows, group_keys)
        least = max(
            _LEAST_IN_KNOWN_GROUPS if certain else _LEAST_IN_GROUPS,
            (_LEAST_OF_TARGET_BY_NUMBER if measured else _LEAST_OF_TARGET) / unexplained,
        )
        return _correlation(left, _NEAR, least, column.cells[rows], same=True)

    def shared_in_time(self, column: _Column, groups: Ints | None) -> float:
        rows = _distinct_rows(column, self.keys)[:_MOST_ROWS]
        rows = rows[np.argsort(column.cells[rows], kind="stable")]
        others = [c for c in self.columns if c.kind != "date"]
        left, unexplained = self._residuals(others, rows, self.keys)
        # Where little can be predicted, as of a rare class, a small drift is a large part of it.
        least = float(np.clip((1 - unexplained) / 4, _LEAST_IN_TIME / 3, _LEAST_IN_TIME))
        least = max(least, _LEAST_OF_TARGET / unexplained)
        units = rows if groups is None else groups[rows]
        return max(_correlation(left, reach, least, units, same=False) for reach in (_NEAR, _FAR))

    def _residuals(self, columns: list[_Column], rows: Ints, halving: Keys) -> tuple[Floats, float]:
        """Also the share of the variance that they hold."""
        columns = sorted(columns, key=lambda column: column.name)[:_MOST_COLUMNS]
        numbers = [c.cells[rows] for c in columns if c.kind != "category"]
        categories = [c.cells[rows] for c in columns if c.kind == "category"]
        scores = self.scores[rows]
        left = residuals(numbers, categories, scores, mix(halving[rows], 2) % 2 == 0)
        return left, max(float(np.square(left).sum() / (np.square(scores).sum() or 1.0)), 1e-9)


def _distinct_rows(column: _Column, keys: Keys) -> Ints:
    """One of each set of copies, which would agree for no other reason, in the order of `keys`."""
    rows = np.unique(keys, return_index=True)[1]
    return rows[~np.isnan(column.cells[rows])]


def _describe_groups(columns: Sequence[_Column], groups: Floats, rows: Ints) -> bool:
    """Whether most columns differ far less within a group than across the table."""
    same: Bools = groups[rows[1:]] == groups[rows[:-1]]
    alike = []
    for column in columns[:_MOST_COLUMNS]:
        steps = np.abs(np.diff(binned(column.cells[rows], column.kind == "category")))
        steps = steps > 0 if column.kind == "category" else steps
        if steps.any() and same.any():
            alike.append(steps[same].mean() < steps[~same].mean() / 3)
    return len(alike) > 1 and bool(np.mean(alike) >= 0.5)


def _correlation(left: Floats, reach: int, least: float, units: np.ndarray, same: bool) -> float:
    """Between rows up to `reach` apart whose `units` are the same, or differ; 0 if it is slight."""
    lags = range(1, min(reach, len(left) - 1) + 1)
    products = [
        np.einsum("ij,ij->i", left[lag:], left[:-lag])[(units[lag:] == units[:-lag]) == same]
        for lag in lags
    ]
    pairs = np.concatenate([np.zeros(0), *products])
    # Scaled by the products themselves, so that one pair of rare rows proves nothing.
    if pairs.sum() <= _LEAST_Z * np.sqrt(pairs @ pairs):
        return 0.0
    correlation = float(pairs.mean() * len(left) / np.square(left).sum())
    return correlation if correlation >= least else 0.0
