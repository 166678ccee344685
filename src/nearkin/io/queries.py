"""Reading a table to be predicted, block by block, with the column kinds that a model has."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError, notify
from nearkin.estimators.fitted import FittedModel
from nearkin.io.formats.source import Block, Request, Source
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
from nearkin.tables.parsing.numbers import (
    CLOCK,
    MAY_SHOW,
    OTHER_MARK,
    NumberCells,
    is_currency,
    shared_unit,
)
from nearkin.tables.schema import Schema

_DIGITS = re.compile(r"(?:19|20)\d{3,12}(?:\.0)?")
_YEARS = re.compile(r"\d{4}(?:[.,]\d+)?")


@dataclass(frozen=True, eq=False)
class QueryBlock:
    X: pd.DataFrame  # the model's columns, under its names and in its order
    carried: pd.DataFrame  # cells as typed; from Parquet, as stored
    rows: Ints  # each row's place among the rows of data, from 1
    lines: Ints  # each row's line in the file, or row in the sheet
    layout: Layout


class QueryFile:
    """A file, opened for the columns that a model has and with its training file's habits."""

    def __init__(
        self,
        path: FilePath | Source,
        column_kinds: Mapping[str, str],
        table_format: Mapping[str, Any] | None = None,
        options: ReadOptions | None = None,
        schema: Schema | None = None,
    ) -> None:
        # Only the model knows whether 1997.08 is August, or a twelfth into the year.
        self.in_years = (
            {c.name for c in schema.used if "." in (c.date_order or "")} if schema else ()
        )
        self.kinds, self.trained = column_kinds, TableFormat.from_json(table_format)
        options = options or ReadOptions()
        self.options = replace(options, missing=(*options.missing, *self.trained.missing))
        names = list(map(str, column_kinds))
        if not isinstance(path, Source):
            path = open_source(path, self.options, expected_of(names, self.trained))
        self.source, self.layout = path, path.layout
        self.positions = match_columns(self.source, names, self.trained)
        self.numeric = self.layout.positions(options.numeric, "--numeric")

    def blocks(
        self, carry: Iterable[str | int] = (), block_rows: int | None = None
    ) -> Iterator[QueryBlock]:
        """Every row of data once, in order. How a cell is read never depends on `block_rows`.

        A fault in the file is raised when its block is reached.
        """
        carried = self.layout.positions(carry, "--carry")
        sample = self.source.sample(self.positions)
        readers = {
            name: _ColumnReader(self, at, str(name), kind, sample[at])
            for at, (name, kind) in zip(self.positions, self.kinds.items(), strict=True)
        }
        as_text = {reader.at for reader in readers.values() if reader.needs_text}
        request, done = Request(self.positions, as_text, carried, block_rows), 0
        for block in data_blocks(self.source, request, "Predicting"):
            X = {name: reader.read(block) for name, reader in readers.items()}
            rows = done + 1 + np.arange(len(block))
            along = block.carried_frame(self.layout)
            yield QueryBlock(pd.DataFrame(X, copy=False), along, rows, block.lines, self.layout)
            done += len(block)

    def frame(self) -> pd.DataFrame:
        X = pd.concat([block.X for block in self.blocks()], ignore_index=True)
        # Blocks with different categories are joined as text, which could be taken for dates.
        texts = [name for name in X if X[name].dtype.kind == "O" and self.kinds[name] != "vector"]
        return X.astype(dict.fromkeys(texts, "category"))


def open_queries(
    path: FilePath, model: FittedModel, options: ReadOptions | None = None
) -> QueryFile:
    habits = getattr(model, "table_format_", None)
    return QueryFile(path, model.column_kinds_, habits, options, model.schema_)


class _ColumnReader:
    """Reads one column, with a decimal mark or date order that is fixed before the first block.

    The file's own evidence comes first. The training file's habit is followed only where the file
    shows nothing, and then with a notice if the other reading would give other values.
    """

    def __init__(self, file: QueryFile, at: int, name: str, kind: str, sample: TextCells) -> None:
        self.file, self.at, self.name = file, at, name  # the model's name
        self.kind = kind if kind in (NUMBER, DATE) else CATEGORY
        filled = [word for word in sample.words if word[-1:].isdigit()] if kind == DATE else []
        if filled and all(map((_YEARS if name in file.in_years else _DIGITS).fullmatch, filled)):
            kind = self.kind = NUMBER  # The model knows whether they spell dates, as 20200131 does.
        self.unit = file.trained.units.get(name, "")
        self.mark: str | None = None
        self.order: str | None = None
        self.borrowed = False  # whether the mark or order is the training file's, and not yet told
        if kind == NUMBER:
            self._settle_mark(sample.without(file.options.missing), file.layout, file.trained)
        elif kind == DATE:
            self._settle_order(DateCells(sample.without(file.options.missing)))

    @property
    def needs_text(self) -> bool:
        """Whether a format's own reading of the numbers could differ from ours."""
        if self.kind == DATE:  # 11.2024 may be a month.
            return self.file.layout.encoding is not None
        other_mark = (self.mark or ".") != (self.file.layout.decimal or ".")
        return self.kind == CATEGORY or self.unit == "%" or other_mark

    def _settle_mark(self, sample: TextCells, layout: Layout, trained: TableFormat) -> None:
        # A model fitted on a frame has no record of its units.
        own = shared_unit(sample.words)
        if (own == CLOCK and not trained.width) or (is_currency(own) and not self.unit):
            self.unit = own
        numbers = NumberCells(sample, self.unit)
        self.mark = self.file.options.decimal or numbers.own_mark() or layout.decimal
        if self.mark is None and trained.decimal and layout.separator == trained.separator:
            self.mark, self.borrowed = trained.decimal, True
        elif self.mark is None and trained.decimal != ",":
            self.mark = numbers.assumed_mark(layout.separator, layout.names[self.at])

    def _settle_order(self, dates: DateCells) -> None:
        self.order = self.file.options.dates or dates.own_order()
        if self.order is None and (dates.has_order or not dates.dates.any()):
            blocks = self.file.source.blocks(Request([self.at], {self.at}))
            texts = (block.cells[self.at] for block in blocks)
            orders = (DateCells(text).own_order() for text in texts if isinstance(text, TextCells))
            self.order = next(filter(None, orders), None)
        if self.order is None:
            self.order, self.borrowed = self.file.trained.date_orders.get(self.name), True

    def read(self, block: Block) -> Any:
        if self.kind == NUMBER and self.name in self.file.trained.empty:
            return np.full(len(block), np.nan)
        cells, location = block.cells[self.at], self.file.layout.location(self.at, block.lines)
        if isinstance(cells, TextCells):
            cells = cells.without(self.file.options.missing)
            if self.kind != CATEGORY:
                cells = (self._numbers if self.kind == NUMBER else self._dates)(cells, location)
        elif kind_of(cells) != self.kind:
            for row in np.flatnonzero(~pd.isna(cells)).tolist():
                raise InputError(
                    f"{location.at(row)} holds a {kind_of(cells)}, where the model was trained on "
                    f"{self.kind}s. Save the column as {self.kind}s."
                )
            cells = np.full(len(cells), None, DATE_TYPE if self.kind == DATE else np.float64)
        return frame_column(cells, self.file.options, self.file.layout, location)

    def _numbers(self, text: TextCells, location: Location) -> Cells:
        was_forced = self.name in self.file.trained.numeric
        numbers = NumberCells(text, self.unit, self.file.trained.ledger or not was_forced)
        if self.at in self.file.numeric or was_forced:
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
        values = numbers.read(self.mark, location, self.file.layout.separator)
        if self.unit == "%":
            self._refuse_bare_percentages(text, values, location)
        return values

    def _refuse_bare_percentages(self, text: TextCells, values: Floats, location: Location) -> None:
        """A spreadsheet stores 45% as 0.45, but a person may type it as 45."""
        largest = max(map(abs, self.file.trained.ranges.get(self.name, [np.inf])))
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
