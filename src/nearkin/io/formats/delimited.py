"""Delimited text: finding the table, and splitting lines into cells.

A batch of lines goes to pandas' parser (`fast_block`). If it holds anything irregular, the
csv module reads it again, record by record, and can name the line that is at fault.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise, zip_longest
from typing import IO

from nearkin.errors import InputError, notify
from nearkin.io.formats.fast_path import Numeric, fast_block, fast_numbers
from nearkin.io.formats.header import Row, find_start
from nearkin.io.formats.separator import find_separator
from nearkin.io.formats.source import (
    BLOCK_CHARACTERS,
    SAMPLE_ROWS,
    Block,
    Expected,
    Request,
    Source,
    batches,
    block_of_rows,
    block_rows,
    is_note,
    long_cell,
)
from nearkin.io.formats.text_file import TextFile, whole_lines
from nearkin.io.layout import Layout, check_width
from nearkin.io.options import ReadOptions
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from nearkin.render.spreadsheet import Records
from nearkin.render.text import counted, quoted
from nearkin.tables.names import name_key
from nearkin.tables.parsing.cells import FEW_CODES, Cells, TextCells
from nearkin.tables.parsing.kinds import only_look_like_numbers
from nearkin.tables.parsing.numbers import MAY_SHOW, SHOWS, NumberCells, Numeral, shared_mark

_HEAD_CHARACTERS = 2**18
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)
_SPACES = re.compile(r"[ \t]+")


def open_delimited(file: TextFile, options: ReadOptions, expected: Expected) -> Source:
    first = next(file.lines(), "")
    declared = _SEPARATOR_LINE.fullmatch(first)
    skip = max(options.skip or 0, bool(declared))
    with file.opened(skip) as stream:
        lines = whole_lines(stream)
        head = _head(lines)
        separator = options.separator or (declared[1] if declared else _separator(head, expected))
        form = f"delimited text, in {file.packed.packing}".removesuffix(", in ")
        layout = Layout(
            str(file.path), form, encoding=file.encoding, separator=separator, line_word="line"
        )
        if separator == " ":  # NumPy puts a # before the names.
            head = [re.sub("^# ", "", _single_spaced(line)) for line in head]
        rows, _ = _records(head, lines, skip, layout)
    layout = find_start(rows, layout, options, expected)
    layout = replace(layout, lines_above=max(layout.lines_above, skip))

    below = [row.cells for row in rows if row.line > layout.lines_above]
    columns = islice(zip_longest(*below, fillvalue=""), len(layout.names))
    parsed = dict(enumerate(NumberCells(TextCells.of(cells)) for cells in columns))
    numbers = {
        at: column
        for at, column in parsed.items()
        if not only_look_like_numbers(column.words[:100], layout.names[at])
    }
    layout = replace(layout, decimal=options.decimal or shared_mark(numbers.values()))
    mark = layout.decimal or ("." if separator == "," else None)
    numeric = {at: False for at, column in parsed.items() if column.strays.any()}
    numeric |= {at: True for at, column in numbers.items() if mark and _is_plain(column, mark)}
    # A file whose lines end in two carriage returns seems to have a blank line below each.
    spaced = len(rows) > 2 and all(b.line == a.last_line + 2 for a, b in pairwise(rows))
    keep_blank = len(layout.names) == 1 and not spaced
    reader = _Reader(file, layout, numeric, keep_blank)
    return Source(layout, reader.blocks, file.line_count, records=reader.records)


def _head(lines: Iterator[str]) -> list[str]:
    """The first lines: a fixed number of them, or fewer if they are long."""
    head: list[str] = []
    filled = characters = 0
    for line in islice(lines, 100 * SAMPLE_ROWS):
        head.append(line)
        filled, characters = filled + (not line.isspace()), characters + len(line)
        if filled >= SAMPLE_ROWS or (characters > _HEAD_CHARACTERS and filled >= 8):
            break
    return head


def _separator(head: list[str], expected: Expected) -> str:
    if any({name_key(line)} == expected.names for line in head[:20]):
        # The model's only column, whose cells may hold decimal commas.
        return "\t" if "," in "".join(head) else ","
    return find_separator(head, several_columns=len(expected.names) > 1)


def _is_plain(column: NumberCells, mark: str) -> bool:
    """Whether pandas may parse a column as numbers. A few that recur may prove to be codes."""
    agreeing = {Numeral.GAP, Numeral.WHOLE, SHOWS[mark], MAY_SHOW[mark]}
    fractions = (column.spellings > Numeral.WHOLE).any()
    few = min(FEW_CODES, len(column.text) // 2) if fractions else FEW_CODES
    return bool(column.numbers.sum() > few) and agreeing.issuperset(column.spellings.tolist())


def _single_spaced(text: str) -> str:
    return _SPACES.sub(" ", text).replace(" \n", "\n").replace("\n ", "\n").removeprefix(" ")


def _records(
    lines: list[str], rest: Iterable[str], above: int, layout: Layout, keep_blank: bool = False
) -> tuple[list[Row], int]:
    """The rows in `lines`, and the last line read: a quoted cell may run on into `rest`."""
    rows: list[Row] = []
    separator, done = layout.separator or ",", 0

    def never_closed() -> Iterator[str]:
        raise InputError(
            f"{layout.where(above + done + 1)}: a quotation mark opens a cell and is never "
            "closed. Close it, or remove it."
        )
        yield

    rest = map(_single_spaced, rest) if separator == " " else rest
    reader = csv.reader(
        chain(lines, rest, never_closed()), delimiter=separator, skipinitialspace=True
    )
    usual_limit = csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        while done < len(lines):
            line, number = lines[done], above + done + 1
            if len(line) > MAX_COLUMNS and '"' not in line:
                width = line.rstrip(separator + "\n").count(separator) + 1
                check_width(width, layout.where(number))
            cells = next(reader)
            if keep_blank or not line.isspace() or separator in line:
                rows.append(Row(number, above + reader.line_num, cells))
            done = reader.line_num
    except csv.Error:
        raise long_cell(layout.where(above + done + 1)) from None
    finally:
        csv.field_size_limit(usual_limit)
    return rows, above + done


@dataclass
class _ShortRows:
    """The rows so far that end before the last column."""

    lengths: Counter[int] = field(default_factory=Counter)
    first: Row | None = None
    last: Row | None = None
    last_full: int = 0  # the line of the last row that does not
    notes: list[Row] = field(default_factory=list)  # short rows too, if data follows them

    def count(self, rows: list[Row], layout: Layout) -> None:
        for row in rows:
            if not "".join(row.cells).strip():
                continue
            if is_note(row.cells, layout):
                self.notes += [row] * (len(row.cells) < len(layout.names))
                continue
            self.count_notes()
            if len(row.cells) >= len(layout.names):
                self.last_full = row.line
            else:
                self._add(row)

    def count_notes(self) -> None:
        for row in self.notes:
            self._add(row)
        self.notes = []

    def _add(self, row: Row) -> None:
        self.lengths[len(row.cells)] += 1
        self.first, self.last = self.first or row, row

    def refuse_torn_end(self, layout: Layout, ends_its_line: bool) -> None:
        """Rows that are short only at the end of the file are a torn row, or footnotes."""
        if not self.first or not self.last or self.last.line < self.last_full:
            return
        alone = self.first is self.last or set(self.lengths) == {1}
        footer = alone and self.first.line > self.last_full
        if footer or not ends_its_line:
            row = self.first if footer else self.last
            raise InputError(
                f"{layout.where(row.line)} has too few cells: it ends before column "
                f"{quoted(layout.names[len(row.cells)])}, so the file may be cut off. If it is "
                "whole, give that row all its separators; if the line is a note, delete it."
            )


@dataclass
class _Reader:
    file: TextFile
    layout: Layout
    numeric: Numeric
    keep_blank: bool  # in a file of one column, a blank line is a row with an empty cell
    told_of_short_rows: bool = False

    def blocks(self, request: Request) -> Iterator[Block]:
        layout, above = self.layout, self.layout.lines_above
        typed = {*request.as_text, *request.carried}
        numeric = {at: one for at, one in self.numeric.items() if not (one and at in typed)}
        short = _ShortRows()
        with self.file.opened(above) as stream:
            for text in self._batches(stream, request):
                if layout.separator == " ":
                    text = _single_spaced(text)
                if fast := fast_block(text, above, layout, numeric, request):
                    block, above = fast
                    short.count_notes()
                    short.last_full = int(block.lines[-1])
                    yield block
                    continue
                lines = re.findall(".*\n", text)
                rows, above = _records(lines, whole_lines(stream), above, layout, self.keep_blank)
                short.count(rows, layout)
                if rows:
                    yield self._block(rows, numeric, request)
        short.refuse_torn_end(layout, self.file.ends_its_line)
        if short.first and not self.told_of_short_rows:
            self.told_of_short_rows = True
            notify(
                f"{layout.file} has {counted(short.lengths.total(), 'short row')}, the first in "
                f"line {short.first.line}. Their last cells are taken to be missing."
            )

    def records(self) -> Records:
        layout, above = self.layout, self.layout.lines_above
        separator = layout.separator or ","
        with self.file.opened() as stream:
            lines = list(whole_lines(stream))
            line_end = "\r\n" if getattr(stream, "newlines", None) == "\r\n" else "\n"
        lines = list(map(_single_spaced, lines)) if separator == " " else lines
        # Apart, since a line that is skipped may open a quotation and never close it.
        titles = csv.reader(lines[:above], delimiter=separator, skipinitialspace=True)
        rows = _records(lines[above:], (), above, layout, keep_blank=True)[0]
        by_line = dict(enumerate(titles, 1)) | {row.line: list(row.cells) for row in rows}
        return Records(by_line, separator, self.file.encoding, line_end)

    def _batches(self, stream: IO[str], request: Request) -> Iterator[str]:
        if request.rows:
            return map("".join, batches(whole_lines(stream), request.rows, len))
        characters = (
            block_rows(request, self.layout.row_length) * self.file.size // self.file.line_count
        )
        return whole_lines(stream, min(characters, BLOCK_CHARACTERS))

    def _block(self, rows: list[Row], numeric: Numeric, request: Request) -> Block:
        def cells(at: int, texts: Sequence[str]) -> Cells:
            numbers = fast_numbers(texts, self.layout.decimal) if numeric.get(at) else None
            return TextCells.of(texts) if numbers is None else numbers

        checked = [self._checked(row) for row in rows]
        return block_of_rows(checked, [row.line for row in rows], self.layout, request, cells)

    def _checked(self, row: Row) -> list[str]:
        layout, length = self.layout, self.layout.row_length
        width, count = len(layout.names), len(row.cells)
        if not "".join(row.cells).strip():
            return [""] * width
        if count <= length and not "".join(row.cells[width:]).strip():
            return [*row.cells[:width], *[""] * (width - count)]
        raise InputError(
            f"{layout.where(row.line)} has too many cells: {count} for {counted(width, 'column')}, "
            f"so it goes on after column {quoted(layout.names[-1])}. Put a cell that holds the "
            f"separator in quotation marks. If the separator is not {layout.separator!r}, use "
            "--separator; if the table starts lower down, use --skip."
        )
