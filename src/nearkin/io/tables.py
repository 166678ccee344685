"""Reading a whole table file into a frame."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError, check_choice, notify
from nearkin.io.formats.source import Request, Source, too_many_cells
from nearkin.io.formats.workbook import refuse_rounded_codes
from nearkin.io.layout import Layout
from nearkin.io.options import ReadOptions
from nearkin.io.sources import FilePath, data_blocks, open_source
from nearkin.limits import MAX_TABLE_CELLS
from nearkin.render.text import quoted
from nearkin.tables.parsing.cells import LARGEST_EXACT, Cells, Location, TextCells
from nearkin.tables.parsing.dates import DateCells
from nearkin.tables.parsing.kinds import ParsedCells, is_padded, kind_of, parse_column
from nearkin.tables.parsing.numbers import CLOCK, NEGATIVE_MARKS, NumberCells, agreed, shared_mark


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
    """Read delimited text, JSON, ARFF, a workbook, Parquet, SQLite, Stata, SPSS or SAS.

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
    frame = load_table(path, ReadOptions(**overrides)).frame
    return pd.DataFrame({name: _plain(column) for name, column in frame.items()}, copy=False)


def load_table(path: FilePath, options: ReadOptions | None = None) -> LoadedTable:
    """`read_table`, with what was inferred and where each row came from."""
    options = options or ReadOptions()
    source = open_source(path, options)
    return FileColumns(source, options, range(len(source.layout.names))).table()


def _plain(column: pd.Series) -> pd.Series:
    """Categories as text, and whole numbers as integers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype("str").mask(column.isna())
    whole = column.dtype.kind == "f" and (column == column.round()).all()
    return column.astype(np.int64) if whole and column.abs().max() < LARGEST_EXACT else column


def frame_column(cells: Cells, options: ReadOptions, layout: Layout, location: Location) -> Any:
    """Categories, dates, or finite numbers less those that the user says mean "missing"."""
    if isinstance(cells, TextCells):
        return cells.categories()
    if cells.dtype.kind != "f":
        return cells
    if options.missing:
        stand_ins = NumberCells(TextCells.of(options.missing)).values(layout.decimal or ".")
        cells = np.where(np.isin(cells, stand_ins), np.nan, cells)
    for row in np.flatnonzero(np.isinf(cells)).tolist():
        advice = location.advice or "Correct the cell, or use --missing inf to read it as missing."
        raise InputError(
            f"{location.at(row)}: the number is infinite, so no distance to it can be measured. "
            f"{advice}"
        )
    return cells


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
        self.layout.refuse_both("--numeric", self.numeric, "--categorical", self.categorical)
        self.categorical |= source.categorical - self.numeric
        if source.most_rows * len(wanted) > MAX_TABLE_CELLS:
            raise too_many_cells(self.layout.file, source.most_rows * len(wanted))
        self.cells: dict[int, Cells] = dict.fromkeys(wanted, np.empty(0))
        self._gather(wanted, {*as_text, *self.categorical})
        for at in set(wanted) - self.numeric if self.layout.sheet else ():
            refuse_rounded_codes(self.cells[at], self.location(at))

    def location(self, at: int) -> Location:
        return self.layout.location(at, self.lines)

    def text(self, at: int) -> TextCells:
        """A column as typed, read again if it came as numbers."""
        cells = self.cells[at]
        if isinstance(cells, TextCells):
            return cells
        if cells.dtype == object:
            name = quoted(self.layout.names[at])
            raise InputError(f"{name} holds lists of numbers, not labels. Choose another column.")
        self._gather([at], {at})
        return self.text(at)

    def parsed(self, at: int) -> ParsedCells:
        cells = self.cells[at]
        if at in self.categorical or not isinstance(cells, TextCells):
            return cells
        if self.source.stored and at not in self.numeric and is_padded(NumberCells(cells)):
            return cells
        if at not in self.numeric:
            return parse_column(cells, self.location(at))
        numbers = NumberCells.of(cells)
        numbers.notify_strays(self.location(at))
        return numbers

    def table(self, parsed: dict[int, ParsedCells] | None = None) -> LoadedTable:
        """Convert columns. One that leaves its decimal mark or date order open follows the rest."""
        parsed = parsed or {at: self.parsed(at) for at in self.cells}
        numbers = {at: one for at, one in parsed.items() if isinstance(one, NumberCells)}
        dates = {at: one for at, one in parsed.items() if isinstance(one, DateCells)}
        mark = self.layout.decimal or shared_mark(numbers.values())
        own_orders = {at: one.own_order() for at, one in dates.items()}
        order = agreed(own_orders.values())
        orders = {at: self.options.dates or own or order for at, own in own_orders.items()}
        separator, names = self.layout.separator, self.layout.names
        marks = {at: self.options.decimal or one.own_mark() or mark for at, one in numbers.items()}
        for at in marks:
            marks[at] = marks[at] or numbers[at].assumed_mark(separator, names[at])
        columns = {}
        for at, cells in parsed.items():
            location = self.location(at)
            if isinstance(cells, NumberCells):
                cells = self._numbers(cells, marks[at], mark, location)
            elif isinstance(cells, DateCells):
                if not self.options.dates:
                    cells.refuse_years_first(location)
                cells = cells.read(orders[at], location)
                dates[at].notify_short_years(cells, location)
            columns[location.name] = frame_column(cells, self.options, self.layout, location)
        return LoadedTable(
            pd.DataFrame(columns, copy=False),
            {names[at]: kind_of(cells) for at, cells in parsed.items()},
            replace(self.layout, decimal=mark or agreed(marks.values())),
            self.rows,
            self.lines,
            {names[at]: one.unit for at, one in numbers.items() if one.unit},
            {names[at]: one for at, one in orders.items() if one and dates[at].has_order},
        )

    def _numbers(
        self, numbers: NumberCells, mark: str | None, shared: str | None, location: Location
    ) -> Floats:
        if numbers.unit == CLOCK:
            notify(f"The times in {quoted(location.name)} are read as seconds since midnight.")
        elif numbers.unit.endswith(NEGATIVE_MARKS):
            notify(f"Amounts with {numbers.unit[-2:]} in {quoted(location.name)} are negative.")
        elif numbers.unit:
            done = "divided by 100" if numbers.unit == "%" else "read without it"
            notify(
                f"Numbers in {quoted(location.name)} have {quoted(numbers.unit)}, and are {done}."
            )
        if mark and shared and mark != shared:
            notify(f"Unlike other columns, {quoted(location.name)} has the decimal mark {mark!r}.")
        return numbers.read(mark, location, self.layout.separator)

    def _gather(self, wanted: Collection[int], as_text: set[int]) -> None:
        pieces: dict[int, list[Any]] = {at: [] for at in wanted}
        lines, bare = [], []
        for block in data_blocks(self.source, Request(wanted, as_text), "Reading"):
            filled = block[~block.bare] if block.bare.any() else block
            for at, cells in filled.cells.items():
                pieces[at].append(cells)
            lines.append(filled.lines)
            bare.append(block.bare)
        self.lines, self.rows = np.concatenate(lines), np.flatnonzero(~np.concatenate(bare)) + 1
        mixed = set()
        for at in wanted:
            parts = pieces.pop(at)
            texts = [part for part in parts if isinstance(part, TextCells)]
            if not texts:
                self.cells[at] = np.concatenate(parts)
            elif len(texts) == len(parts):
                self.cells[at] = TextCells.joined(texts).without(self.options.missing)
            else:
                mixed.add(at)
        if mixed:  # Some blocks came as numbers, and others did not.
            self._gather(mixed, mixed)
