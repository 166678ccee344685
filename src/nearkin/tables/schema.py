"""The columns that a model was fitted on, and new tables matched to them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError, Notice, notify
from nearkin.render.text import quoted_list
from nearkin.tables.columns import UNSEEN, Column, Values, infinity_error, learn_column
from nearkin.tables.frames import FEW_ROWS, CodedTable, InputTable, as_table
from nearkin.tables.names import match_names
from nearkin.tables.new_values import NewValues, is_new
from nearkin.tables.vectors import holds_lists, learn_vectors

Categorical = Iterable[str | int | bool] | str | None

_CELLS_SORTED_AT_ONCE = 2**16
_NEW_CATEGORY = "Cells with a category not seen in training, treated as neutral"
_NEW_BLANK = "Missing cells in a column that had none in training, treated as typical values"


class UnknownCells(Notice):
    """Carries its counts by column, so that those of several blocks can be added up."""

    def __init__(self, kind: str, counts: Mapping[str, int]) -> None:
        super().__init__(kind, counts)
        self.kind, self.counts = kind, counts

    def __str__(self) -> str:
        return f"{self.kind}: {sum(self.counts.values()):,}, in {quoted_list(list(self.counts))}."


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    """Every column given to `fit`, in the order given."""
    named: bool
    positions: Ints
    """Which of them vary or are needed anyway, in the canonical order of a matrix of cells."""
    constants: dict[int, float | str] = field(default_factory=dict)
    """By position, what every row holds in the others, since an added row may differ."""

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """The column behind each column of a matrix of cells."""
        return tuple(self.columns[position] for position in self.positions)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def levels(self) -> Ints:
        return np.array([len(column.levels) for column in self.used], dtype=np.int64)

    def without_constants(self) -> "Schema":
        """For a model file, which holds no value that the model does not use."""
        empty = {at: value for at, value in self.constants.items() if pd.isna(value)}
        return replace(self, constants=empty)

    def constant_cells(self, position: int, n_rows: int) -> tuple[Column, Floats]:
        """A column that does not vary, with its level if it has one, and its cells."""
        column, value = self.columns[position], self.constants.get(position, np.nan)
        if isinstance(value, str):
            return replace(column, levels=(value,)), np.zeros(n_rows)
        return column, np.full(n_rows, value)

    def cells(self, X: Any, owner: str = "the model", expected: Bools | None = None) -> Floats:
        """New rows as cells, with notices of new categories and of blanks in `expected` columns."""
        cells = self.read(X, owner)
        if self.levels.any():
            self._count(_NEW_CATEGORY, (cells == UNSEEN) & (self.levels > 0))
        if expected is not None:
            self._count(_NEW_BLANK, np.isnan(cells) & expected)
        return cells

    def read(self, X: Any, owner: str = "the model") -> Floats:
        """Frames are matched by name, arrays by position."""
        table = as_table(X)
        sources = self.locate(table, owner)[self.positions]
        if isinstance(table, CodedTable):
            cells = table.data.take(sources, axis=1)
            for j, source in enumerate(table.columns[at] for at in sources):
                if source.levels:
                    cells[:, j] = self.used[j].recoded(cells[:, j], source)
            return cells
        if isinstance(table.data, np.ndarray) and self._is_all_numbers:
            cells = table.data.take(sources, axis=1).astype(np.float64, copy=False)
            if np.isinf(cells).any():
                row, at = np.argwhere(np.isinf(cells))[0].tolist()
                raise infinity_error(row, self.used[at].name)
            return cells
        if len(table.data) <= FEW_ROWS and isinstance(table.data, pd.DataFrame):
            cells = self._plain_cells(table.data, sources)
            unread: Iterable[int] = np.flatnonzero(np.isinf(cells).any(axis=0)).tolist()
        else:
            cells, unread = np.empty((len(table.data), len(sources))), range(len(sources))
        for j in unread:
            cells[:, j] = self.used[j].cells(table.column(sources[j]))
        return cells

    def new_values(self, X: Any, cells: Floats) -> NewValues:
        """The texts and vectors of X that training did not have, given its `cells`."""
        found: dict[float, Any] = {}
        for j in self._texts_and_vectors:
            if len(rows := np.flatnonzero(is_new(cells[:, j]))):
                X = table = as_table(X)
                at = self.locate(table)[self.positions[j]]
                if isinstance(table, CodedTable):
                    contents = table.columns[at].contents_at(table.data[rows, at])
                else:
                    contents = self.used[j].contents(table.column(at).take(rows))
                found.update(zip(cells[rows, j].tolist(), contents, strict=True))
        return NewValues(found)

    @cached_property
    def _texts_and_vectors(self) -> list[int]:
        return [j for j, c in enumerate(self.used) if c.levels and type(c) is not Column]

    def _plain_cells(self, frame: pd.DataFrame, sources: Ints) -> Floats:
        try:
            rows = frame.to_numpy(object)[:, sources].tolist()
        except NotImplementedError:  # as for Arrow's string_view
            return np.full((len(frame), len(sources)), np.inf)
        return np.array([list(map(Column.plain_cell, self.used, row)) for row in rows], np.float64)

    def locate(self, table: InputTable, owner: str = "the model") -> Ints:
        """Where each of `columns` stands in `table`."""
        if not self.named or table.names is None or table.names == self.names:
            if table.data.shape[1] != len(self.columns):
                raise InputError(
                    f"X has {table.data.shape[1]} features, but {owner} is expecting "
                    f"{len(self.columns)} features as input."
                )
            return np.arange(len(self.columns))
        found = match_names(self.names, table.names, "The table")
        absent = [name for name in self.names if name not in found]
        if absent:
            raise InputError(f"The table lacks columns that {owner} needs: {quoted_list(absent)}.")
        return np.array([found[name] for name in self.names])

    @cached_property
    def _is_all_numbers(self) -> bool:
        return all(type(column) is Column and column.kind == "number" for column in self.used)

    def _count(self, kind: str, marked: Bools) -> None:
        if marked.any():
            counts = marked.sum(axis=0)
            by_name = {self.used[j].name: int(counts[j]) for j in np.flatnonzero(counts)}
            notify(UnknownCells(kind, by_name), stacklevel=5)


def learn_schema(
    table: InputTable, categorical: Categorical, kept: Ints | slice = slice(None)
) -> tuple[Schema, list[Floats]]:
    """Learn from the `kept` rows. Also returns their cells, an array for each used column."""
    read = (
        _without_absent_levels(c, cells[kept]) for c, cells in _read_columns(table, categorical)
    )
    columns: list[Column] = []
    varying, constants = [], {}
    while some := list(islice(read, 1 + _CELLS_SORTED_AT_ONCE // len(table.data))):
        for (column, cells), shape in zip(some, _shapes(some), strict=True):
            position = len(columns)
            columns.append(column.with_only(np.full(len(column.levels), shape is not None)))
            if shape is not None:
                varying.append(((shape, column.name if table.names else position), position, cells))
            elif type(column) is Column:
                constants[position] = column.levels[0] if column.levels else cells.item(0)
    varying.sort(key=lambda entry: entry[0])
    positions = np.array([position for _, position, _ in varying], dtype=np.int64)
    schema = Schema(tuple(columns), table.names is not None, positions, constants)
    return schema, [cells for _, _, cells in varying]


def code_table(X: Any, categorical: Categorical) -> CodedTable:
    """Read X once, for estimators with this `categorical`."""
    table = as_table(X)
    columns, cells = zip(*_read_columns(table, categorical), strict=True)
    return CodedTable(np.column_stack(cells), table.names, columns)


def _read_columns(table: InputTable, categorical: Categorical) -> Iterator[tuple[Column, Floats]]:
    if isinstance(table, CodedTable):
        return zip(table.columns, table.data.T.copy(), strict=True)
    names = table.names or [f"x{position}" for position in range(table.data.shape[1])]
    forced = categorical_positions(categorical, names)
    return (_learn(name, table.column(j), j in forced) for j, name in enumerate(names))


def _learn(name: str, values: Values, categorical: bool) -> tuple[Column, Floats]:
    if holds_lists(values):
        return learn_vectors(name, values)
    return learn_column(name, values, categorical)


def categorical_positions(
    categorical: Categorical, names: list[str], parameter: str = "categorical"
) -> set[int]:
    if categorical is None:
        return set()
    several = isinstance(categorical, Iterable) and not isinstance(categorical, str)
    given: list[Any] = list(categorical) if several else [categorical]
    if given and all(isinstance(flag, bool | np.bool_) for flag in given):
        if len(given) != len(names):
            raise InputError(
                f"{parameter} is a mask of length {len(given)}, for {len(names)} columns. "
                "Give True or False for every column, or the columns' names."
            )
        return {position for position, flag in enumerate(given) if flag}
    positions = set()
    for column in given:
        if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
            positions.add(int(column) % len(names))
        elif isinstance(column, str) and (found := match_names([column], names, "The table")):
            positions.add(found[column])
        else:
            raise InputError(
                f"{parameter} names {column!r}, which is not a column. Use positions from 0, "
                f"or names: {quoted_list(names)}."
            )
    return positions


def _without_absent_levels(column: Column, cells: Floats) -> tuple[Column, Floats]:
    if not column.levels:
        return column, cells
    present = ~np.isnan(cells)
    codes = cells[present].astype(np.int64)
    seen = np.bincount(codes, minlength=len(column.levels)) > 0
    if seen.all():
        return column, cells
    cells[present] = (np.cumsum(seen) - 1)[codes]
    return column.with_only(seen), cells


def _shapes(read: list[tuple[Column, Floats]]) -> list[tuple[float, ...] | None]:
    """Sort keys that ignore row order, names and units; None for a constant column.

    Ordering columns by what they hold gives a frame and its bare array the same model.
    """
    ordered = np.array([cells for _, cells in read])
    ordered.sort(axis=1)
    has_levels = np.array([bool(column.levels) for column, _ in read])
    n_rows = ordered.shape[1]
    n_present = n_rows - np.isnan(ordered).sum(axis=1)
    distinct = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) + (n_present > 0)

    ordered /= 2
    ordered -= ordered[:, :1].copy()
    span = ordered[np.arange(len(read)), n_present - 1]
    ordered /= np.where(span > 0, span, 1)[:, None]
    balance = np.round(np.nansum(ordered, axis=1) / np.maximum(n_present, 1), 9)
    for j in np.flatnonzero(has_levels):
        cells = read[j][1]
        balance[j] = np.bincount(cells[~np.isnan(cells)].astype(np.int64)).max()

    varies = distinct + (n_present < n_rows) > 1
    keys = zip(*(key.tolist() for key in (-distinct, has_levels, n_present, balance)), strict=True)
    return [key if varied else None for key, varied in zip(keys, varies, strict=True)]
