"""Reading a whole table file into a frame."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Ints
from nearkin.errors import InputError, check_choice, notify
from nearkin.io.formats.source import Request, Source, too_many_cells
from nearkin.io.layout import Layout
from nearkin.io.options import ReadOptions
from nearkin.io.sources import FilePath, data_blocks, open_source
from nearkin.io.values import forced_numbers, settled
from nearkin.limits import MAX_TABLE_CELLS
from nearkin.render.text import quoted
from nearkin.tables.parsing.cells import Cells, Location, TextCells
from nearkin.tables.parsing.dates import DateCells
from nearkin.tables.parsing.kinds import CATEGORY, NUMBER, ParsedCells, kind_of, parse_column
from nearkin.tables.parsing.numbers import NumberCells, shared_mark


@dataclass(frozen=True, eq=False)
class LoadedTable:
    """A table as it was read, with what was inferred about it."""

    frame: pd.DataFrame  # float64, datetime64 and category columns
    kinds: dict[str, str]  # "number", "date" or "category"
    layout: Layout
    rows: Ints  # each row's place among the rows of data, from 1
    lines: Ints  # each row's line in the file, or row in the sheet
    units: dict[str, str]  # the sign or unit that was taken off a column's numbers
    date_orders: dict[str, str]  # for columns whose dates need one


def read_table(path: FilePath, **overrides: Any) -> pd.DataFrame:
    """Read delimited text (plain or gzipped), ARFF, an Excel workbook or Parquet.

    Numbers come back numeric, dates as datetime64, and categories as the text that was typed.
    What cannot be read in one way only raises an `InputError` that names the line and the column.

    Parameters
    ----------
    path : str or path
    **overrides
        Any of `encoding`, `separator`, `header`, `skip`, `sheet`, `decimal`, `dates`, `missing`,
        `categorical` and `numeric`, to replace what would be inferred.
    """
    for name in overrides:
        check_choice("keyword", name, [one.name for one in fields(ReadOptions)])
    table = load_table(path, ReadOptions(**overrides))
    columns = {name: _plain(column, table.kinds[name]) for name, column in table.frame.items()}
    return pd.DataFrame(columns, copy=False)


def load_table(path: FilePath, options: ReadOptions | None = None) -> LoadedTable:
    """`read_table`, with what was inferred and where each row came from."""
    options = options or ReadOptions()
    source = open_source(path, options)
    every = range(len(source.layout.names))
    columns = FileColumns(source, options, every)
    return columns.table({at: columns.reading(at) for at in every})


def _plain(column: pd.Series, kind: str) -> pd.Series:
    if kind == CATEGORY:
        return column.astype("str")
    values = column.to_numpy()
    if kind == NUMBER and (values == np.round(values)).all() and np.abs(values).max() < 2**53:
        return column.astype(np.int64)
    return column


class FileColumns:
    """Chosen columns of a source, gathered from its blocks but not yet typed."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        wanted: Collection[int],
        as_text: Collection[int] = (),
    ) -> None:
        self.source, self.options, self.layout = source, options, source.layout
        self.numeric = set(self.layout.positions(options.numeric, "--numeric"))
        self.categorical = set(self.layout.positions(options.categorical, "--categorical"))
        for at in self.numeric & self.categorical:
            name = quoted(self.layout.names[at])
            raise InputError(f"{name} is given to both --numeric and --categorical. Choose one.")
        self.categorical |= source.categorical - self.numeric
        if source.most_rows * len(wanted) > MAX_TABLE_CELLS:
            raise too_many_cells(self.layout.file, source.most_rows * len(wanted))
        self.cells: dict[int, Cells] = {}
        self._gather(wanted, {*as_text, *self.categorical})

    def place(self, at: int) -> Location:
        return self.layout.location(at, self.lines)

    def text(self, at: int) -> TextCells:
        """A column as typed, read again if it came as numbers."""
        cells = self.cells[at]
        if isinstance(cells, TextCells):
            return cells
        self._gather([at], {at})
        return self.text(at)

    def reading(self, at: int) -> ParsedCells:
        cells = self.cells[at]
        if at in self.categorical or not isinstance(cells, TextCells):
            return cells
        if at in self.numeric:
            return forced_numbers(NumberCells.of(cells), self.place(at))
        return parse_column(cells, self.place(at))

    def table(self, readings: dict[int, ParsedCells]) -> LoadedTable:
        """Convert columns. One that leaves its decimal mark or date order open follows the rest."""
        numerals = {at: one for at, one in readings.items() if isinstance(one, NumberCells)}
        dates = {at: one for at, one in readings.items() if isinstance(one, DateCells)}
        mark = self.layout.decimal or shared_mark(numerals.values())
        own_orders = {at: one.own_order() for at, one in dates.items()}
        shown = set(own_orders.values()) - {None}
        order = shown.pop() if len(shown) == 1 else None
        orders = {at: self.options.dates or own or order for at, own in own_orders.items()}
        columns = {}
        for at, reading in readings.items():
            place = self.place(at)
            if isinstance(reading, NumberCells):
                reading = self._numbers(reading, mark, place)
            elif isinstance(reading, DateCells):
                reading = reading.read(orders[at], place)
                dates[at].notify_short_years(reading, place)
            columns[place.name] = settled(reading, self.options, self.layout.decimal, place)
        names = self.layout.names
        return LoadedTable(
            pd.DataFrame(columns, copy=False),
            {names[at]: kind_of(reading) for at, reading in readings.items()},
            replace(self.layout, decimal=mark),
            self.rows,
            self.lines,
            {names[at]: one.unit for at, one in numerals.items() if one.unit},
            {names[at]: one for at, one in orders.items() if one and dates[at].has_order},
        )

    def _numbers(self, numerals: NumberCells, shared: str | None, place: Location) -> NDArray[Any]:
        mark = self.options.decimal or numerals.own_mark() or shared
        mark = mark or numerals.assumed_mark(self.layout.separator, place.name)
        if numerals.unit:
            done = "divided by 100" if numerals.unit == "%" else "read without it"
            notify(
                f"Every number in {quoted(place.name)} has {quoted(numerals.unit)}, and is {done}."
            )
        if mark and shared and mark != shared:
            notify(f"Unlike other columns, {quoted(place.name)} has the decimal mark {mark!r}.")
        return numerals.read(mark, place, self.layout.separator)

    def _gather(self, wanted: Collection[int], as_text: set[int]) -> None:
        pieces: dict[int, list[Cells]] = {at: [] for at in wanted}
        lines, bare = [], []
        for block in data_blocks(self.source, Request(wanted, as_text), "Reading"):
            filled = block[~block.bare] if block.bare.any() else block
            for at, cells in filled.cells.items():
                pieces[at].append(cells)
            lines.append(filled.lines)
            bare.append(block.bare)
        self.lines, self.rows = np.concatenate(lines), np.flatnonzero(~np.concatenate(bare)) + 1
        joined = {at: self._joined(pieces.pop(at)) for at in wanted}
        self.cells |= {at: cells for at, cells in joined.items() if cells is not None}
        if mixed := {at for at, cells in joined.items() if cells is None}:
            self._gather(mixed, mixed)

    def _joined(self, pieces: list[Cells]) -> Cells | None:
        """One column from its blocks, or None if some came as numbers and others are not."""
        texts = [piece for piece in pieces if isinstance(piece, TextCells)]
        if len(texts) == len(pieces):
            return TextCells.joined(texts).without(self.options.missing)
        mark, values = self.layout.decimal or ".", []
        for piece in pieces:
            if isinstance(piece, TextCells):
                numerals = NumberCells(piece.without(self.options.missing))
                if not numerals.all_plain(mark):
                    return None
                piece = numerals.values(mark)
            values.append(piece)
        return np.concatenate(values)
