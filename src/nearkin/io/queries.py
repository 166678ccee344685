"""Reading a table to be predicted, block by block, with the column kinds that a model has."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError, notify
from nearkin.io.formats.source import Request, Source
from nearkin.io.layout import Layout
from nearkin.io.matching import expected_of, match_columns
from nearkin.io.options import ReadOptions
from nearkin.io.sources import FilePath, data_blocks, open_source
from nearkin.io.table_format import TableFormat
from nearkin.io.tables import frame_column
from nearkin.render.text import quoted
from nearkin.tables.parsing.cells import Cells, Location, TextCells
from nearkin.tables.parsing.dates import DATE_TYPE, DateCells
from nearkin.tables.parsing.kinds import CATEGORY, DATE, NUMBER, kind_of
from nearkin.tables.parsing.numbers import CLOCK, MAY_SHOW, OTHER_MARK, NumberCells, shared_unit


@dataclass(frozen=True, eq=False)
class QueryBlock:
    X: pd.DataFrame  # the model's columns, under its names and in its order
    carried: pd.DataFrame  # cells as typed; from Parquet, as stored
    rows: Ints  # each row's place among the rows of data, from 1
    lines: Ints  # each row's line in the file, or row in the sheet
    layout: Layout


def read_queries(
    path: FilePath,
    column_kinds: Mapping[str, str],
    table_format: Mapping[str, Any] | None = None,
    options: ReadOptions | None = None,
    *,
    carry: Iterable[str | int] = (),
    block_rows: int | None = None,
) -> Iterator[QueryBlock]:
    """Yield every row of data once, in order. How a cell is read never depends on `block_rows`.

    A fault in the file is raised when its block is reached.
    """
    trained, options = TableFormat.from_json(table_format), options or ReadOptions()
    options = replace(options, missing=(*options.missing, *trained.missing))
    names = [str(name) for name in column_kinds]
    source = open_source(path, options, expected_of(names, trained))
    layout = source.layout
    positions = match_columns(source, names, trained)
    carried = layout.positions(carry, "--carry")
    forced = layout.positions(options.numeric, "--numeric")
    sample = source.sample(positions)
    kinds = [kind if kind in (NUMBER, DATE) else CATEGORY for kind in column_kinds.values()]
    readers = [
        _ColumnReader(source, at, name, kind, trained, options, at in forced, sample[at])
        for at, name, kind in zip(positions, names, kinds, strict=True)
    ]
    as_text = {reader.at for reader in readers if reader.needs_text}
    request, done = Request(positions, as_text, carried, block_rows), 0
    for block in data_blocks(source, request, "Predicting"):
        X = {
            name: reader.read(block.cells[reader.at], block.lines)
            for name, reader in zip(column_kinds, readers, strict=True)
        }
        along = {layout.names[at]: as_written(block.carried[at]) for at in carried}
        frames = pd.DataFrame(X, copy=False), pd.DataFrame(along, index=pd.RangeIndex(len(block)))
        yield QueryBlock(*frames, done + 1 + np.arange(len(block)), block.lines, layout)
        done += len(block)


def as_written(cells: Any) -> Any:
    return pd.array(cells.as_typed(), dtype="str") if isinstance(cells, TextCells) else cells


@dataclass(eq=False)
class _ColumnReader:
    """Reads one column, with a decimal mark or date order that is fixed before the first block.

    The file's own evidence comes first. The training file's habit is followed only where the file
    shows nothing, and then with a notice if the other reading would give other values.
    """

    source: Source
    at: int
    name: str  # the model's
    kind: str
    trained: TableFormat
    options: ReadOptions
    forced: bool  # given to --numeric
    sample: TextCells
    mark: str | None = None
    order: str | None = None
    borrowed: bool = False  # whether the mark or order is the training file's, and not yet told

    def __post_init__(self) -> None:
        self.unit = self.trained.units.get(self.name, "")
        sample = self.sample.without(self.options.missing)
        if self.kind == NUMBER:
            # A model fitted on a frame has no record of its units.
            if not self.trained.width and shared_unit(sample.words) == CLOCK:
                self.unit = CLOCK
            self._settle_mark(sample, self.trained)
        elif self.kind == DATE:
            self._settle_order(sample, self.trained)

    @property
    def needs_text(self) -> bool:
        """Whether a format's own reading of the numbers could differ from ours."""
        if self.kind == DATE:  # 11.2024 may be a month.
            return self.source.layout.encoding is not None
        other_mark = (self.mark or ".") != (self.source.layout.decimal or ".")
        return self.kind == CATEGORY or self.unit == "%" or other_mark

    def _settle_mark(self, sample: TextCells, trained: TableFormat) -> None:
        layout, numbers = self.source.layout, NumberCells(sample, self.unit)
        self.mark = self.options.decimal or numbers.own_mark() or layout.decimal
        if self.mark is None and trained.decimal and layout.separator == trained.separator:
            self.mark, self.borrowed = trained.decimal, True
        elif self.mark is None and trained.decimal != ",":
            self.mark = numbers.assumed_mark(layout.separator, layout.names[self.at])

    def _settle_order(self, sample: TextCells, trained: TableFormat) -> None:
        dates = DateCells(sample)
        self.order = self.options.dates or dates.own_order()
        if self.order is None and (dates.has_order or not dates.dates.any()):
            texts = (b.cells[self.at] for b in self.source.blocks(Request([self.at], {self.at})))
            orders = (DateCells(text).own_order() for text in texts if isinstance(text, TextCells))
            self.order = next(filter(None, orders), None)
        if self.order is None:
            self.order, self.borrowed = trained.date_orders.get(self.name), True

    def read(self, cells: Cells, lines: Ints) -> Any:
        if self.kind == NUMBER and self.name in self.trained.empty:
            return np.full(len(lines), np.nan)
        location = self.source.layout.location(self.at, lines)
        if isinstance(cells, TextCells):
            cells = cells.without(self.options.missing)
            if self.kind != CATEGORY:
                cells = (self._numbers if self.kind == NUMBER else self._dates)(cells, location)
        elif kind_of(cells) != self.kind:
            for row in np.flatnonzero(~pd.isna(cells)).tolist():
                raise InputError(
                    f"{location.at(row)} holds a {kind_of(cells)}, where the model was trained on "
                    f"{self.kind}s. Save the column as {self.kind}s."
                )
            cells = np.full(len(cells), None, DATE_TYPE if self.kind == DATE else np.float64)
        return frame_column(cells, self.options, self.source.layout, location)

    def _numbers(self, text: TextCells, location: Location) -> Cells:
        was_forced = self.name in self.trained.numeric
        numbers = NumberCells(text, self.unit, self.trained.ledger or not was_forced)
        if self.forced or was_forced:
            numbers.notify_strays(location)
        else:
            location.refuse(
                text,
                numbers.strays,
                "is not a number, and the model was trained on numbers there",
                f"Correct it, or read such cells as missing: --numeric {quoted(location.name)}.",
            )
        if self.mark:
            two_ways = np.isin(numbers.spellings, [MAY_SHOW[OTHER_MARK[self.mark]], MAY_SHOW[","]])
            self._tell(text, two_ways, location, f"--decimal {self.mark}")
        values = numbers.read(self.mark, location, self.source.layout.separator)
        if self.unit == "%":
            self._refuse_bare_percentages(text, values, location)
        return values

    def _refuse_bare_percentages(self, text: TextCells, values: Floats, location: Location) -> None:
        """A spreadsheet stores 45% as 0.45, but a person may type it as 45."""
        largest = max(map(abs, self.trained.ranges.get(self.name, [np.inf])))
        large = np.zeros(len(text.words), dtype=bool)
        large[text.codes] = np.abs(values) > max(1, 2 * largest)
        location.refuse(
            text,
            large & ["%" not in word for word in text.words],
            "lacks the % sign that the column had in training",
            "Write 45% as 45% or as 0.45.",
        )

    def _dates(self, text: TextCells, location: Location) -> Cells:
        dates = DateCells(text)
        location.refuse(
            text,
            dates.strays,
            "is not a date, and the model was trained on dates there",
            "Write it like 2024-01-31, or use --missing TEXT to read it as missing.",
        )
        if self.order:
            self._tell(text, dates.two_ways, location, f"--dates {self.order}")
        return dates.read(self.order, location)

    def _tell(self, text: TextCells, two_ways: Bools, location: Location, option: str) -> None:
        if self.borrowed and two_ways.any():
            self.borrowed = False
            notify(
                f"{location.first(text, two_ways)} can be read in two ways. The column is read "
                f"as in the training file, with {option}; if that is wrong, give the other."
            )
