"""Delimited text: finding the separator and the table, and splitting lines into cells.

A batch of lines goes to pandas' parser (`plain_block`). If it holds anything irregular, the
csv module reads it again, record by record, and can name the line that is at fault.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice

import clevercsv

from nearkin.errors import InputError
from nearkin.io.formats.header import Row, Start, find_start
from nearkin.io.formats.plain_lines import Guess, plain_block, plain_numbers
from nearkin.io.formats.source import (
    SAMPLE_ROWS,
    Block,
    Expected,
    Request,
    Source,
    batches,
    block_of_rows,
    block_rows,
    long_cell,
)
from nearkin.io.formats.text_file import Lines, TextFile
from nearkin.io.layout import Layout, check_width
from nearkin.io.options import SEPARATORS, ReadOptions
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from nearkin.render.text import counted, quoted
from nearkin.tables.names import name_key
from nearkin.tables.parsing.cells import Cells, TextCells
from nearkin.tables.parsing.kinds import FEW_CODES
from nearkin.tables.parsing.numbers import NumberCells, Spelling, shared_mark, spelling

_BLOCK_CHARACTERS = 2**23
_HEAD_CHARACTERS = 2**18
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)
_SPACES = re.compile(r"[ \t]+")


def open_delimited(file: TextFile, options: ReadOptions, expected: Expected) -> Source:
    first = next(file.lines(), "")
    declared = _SEPARATOR_LINE.fullmatch(first)
    skip = max(options.skip or 0, bool(declared))
    with file.opened(skip) as lines:
        head = _head(lines)
        separator = options.separator or (declared[1] if declared else _separator(head, expected))
        form = "delimited text, gzipped" if file.gzipped else "delimited text"
        layout = Layout(str(file.path), form, encoding=file.encoding, separator=separator)
        head = list(map(_single_spaced, head)) if separator == " " else head
        rows, _ = _records(head, lines, skip, layout)
    start = find_start(rows, layout, options, expected)
    start = replace(start, lines_above=max(start.lines_above, skip))

    below = [row.cells for row in rows if row.line > start.lines_above]
    columns = zip(*(cells for cells in below if len(cells) == start.length), strict=True)
    numerals = [NumberCells(TextCells.of(cells)) for cells in columns]
    layout = replace(start.layout, decimal=options.decimal or shared_mark(numerals))
    mark = layout.decimal or ("." if separator == "," else None)
    plain = {at for at, column in enumerate(numerals) if mark and _is_plain(column, mark)}
    words = {at for at, column in enumerate(numerals) if column.strays.any()}
    reader = _Reader(file, replace(start, layout=layout), Guess(frozenset(plain), frozenset(words)))
    return Source(layout, reader.blocks, file.line_count)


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
    lines = _below_title(head)
    if any({name_key(line)} == expected.names for line in (*head[:1], *lines[:1])):
        # The model's only column, whose cells may hold decimal commas.
        return "\t" if "," in "".join(lines) else ","
    # The sample is short, and has no padding or quoted text that could pass for separators.
    sample = "".join(line[:-1][:200_000] + "\n" for line in lines[:80])
    sample = re.sub(r'(?<![^,;\t| \n])"(?:[^"]|"")*+"', "x", sample)
    if _has_spaces_and_decimal_commas(sample):
        return " "
    sample = re.sub(r" ?([,;\t|\n]) ?", r"\1", re.sub(" +", " ", sample))
    sample = "\n".join(_shortened(line) for line in sample.split("\n"))
    # Names and dates may hold spaces as evenly as separators, but seldom a semicolon or a bar.
    marked = any(all(sign in line for line in sample.splitlines()) for sign in ";|")
    candidates = [sign for sign in SEPARATORS.values() if sign != " " or not marked]
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    found = (dialect and dialect.delimiter) or ","
    # A file of one column may have a space in its name, or in a few of its cells.
    if found == " " and 2 * sum(" " in line.strip() for line in lines) <= len(lines):
        return ","
    return found


def _below_title(head: list[str]) -> list[str]:
    """The filled lines, less a few above a blank one: their spaces would sway a short table."""
    runs = [list(run) for blank, run in groupby(head, str.isspace) if not blank]
    titled = len(runs) > 1 and len(runs[1]) > len(runs[0])
    return list(chain.from_iterable(runs[titled:]))


def _has_spaces_and_decimal_commas(sample: str) -> bool:
    """As in `1,5 2,25 a`, which commas would split just as evenly."""
    rows = [line.split() for line in sample.splitlines()]
    with_comma = [cell for cells in rows for cell in cells if "," in cell]
    return (
        bool(with_comma)
        and not set(sample) & set(";\t|")
        and min(map(len, rows)) > 1
        and all(cell[0] != "," and spelling(cell) > Spelling.WORD for cell in with_comma)
    )


def _shortened(line: str) -> str:
    """The start of a line, cut after as many separators as in any other line."""
    return "".join(re.split(r"([,;\t| ])", line, maxsplit=100)[:200])[:5_000]


def _is_plain(column: NumberCells, mark: str) -> bool:
    """Whether pandas may parse a column as numbers. A few whole ones may yet prove to be codes."""
    varied = (column.spellings > Spelling.WHOLE).any() or column.numbers.sum() > FEW_CODES
    return bool(varied) and column.all_plain(mark)


def _single_spaced(text: str) -> str:
    return _SPACES.sub(" ", text).replace(" \n", "\n").replace("\n ", "\n").removeprefix(" ")


@contextmanager
def _cell_limit() -> Iterator[None]:
    before = csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _records(
    lines: list[str], rest: Iterable[str], above: int, layout: Layout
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
    with _cell_limit():
        while done < len(lines):
            line = lines[done]
            if len(line) > MAX_COLUMNS and '"' not in line:
                check_width(
                    line.rstrip(separator + "\n").count(separator) + 1,
                    layout.where(above + done + 1),
                )
            try:
                cells = next(reader)
            except csv.Error:
                raise long_cell(layout.where(above + done + 1)) from None
            if not line.isspace() or separator in line:
                rows.append(Row(above + done + 1, above + reader.line_num, cells))
            done = reader.line_num
    return rows, above + done


@dataclass(frozen=True)
class _Reader:
    file: TextFile
    start: Start
    guess: Guess

    def blocks(self, request: Request) -> Iterator[Block]:
        layout, above = self.start.layout, self.start.lines_above
        guess = Guess(self.guess.numbers - {*request.as_text, *request.carried}, self.guess.words)
        with self.file.opened(above) as lines:
            for text in self._batches(lines, request):
                if layout.separator == " ":
                    text = _single_spaced(text)
                plain = plain_block(text, above, self.start, guess, request)
                if plain:
                    block, above = plain
                    yield block
                    continue
                rows, above = _records(re.findall(".*\n", text), lines, above, layout)
                if rows:
                    yield self._block(rows, guess.numbers, request)

    def _batches(self, lines: Lines, request: Request) -> Iterator[str]:
        if request.rows:
            return map("".join, batches(lines, request.rows, len, _BLOCK_CHARACTERS))
        rows = block_rows(request, self.start.length)
        characters = min(rows * self.file.size // self.file.line_count, _BLOCK_CHARACTERS)
        return iter(lambda: lines.take(characters), "")

    def _block(self, rows: list[Row], numeric: frozenset[int], request: Request) -> Block:
        def cells(at: int, texts: Sequence[str]) -> Cells:
            numbers = plain_numbers(texts, self.start.layout) if at in numeric else None
            return TextCells.of(texts) if numbers is None else numbers

        checked = [self._checked(row) for row in rows]
        return block_of_rows(checked, [row.line for row in rows], request, cells)

    def _checked(self, row: Row) -> list[str]:
        layout, length = self.start.layout, self.start.length
        width, count = len(layout.names), len(row.cells)
        if not "".join(row.cells).strip():
            return [""] * width
        extra = next((at for at in range(width, count) if row.cells[at].strip()), None)
        if count == length and extra is None:
            return list(row.cells[:width])
        if count < length:
            cause = "too few"
            detail = f"it ends before column {quoted(layout.names[min(count, width - 1)])}"
            advice = "Give every column a cell, even an empty one"
        else:
            cause = "too many"
            detail = f"it goes on after column {quoted(layout.names[-1])}"
            advice = "Put a cell that holds the separator in quotation marks"
        raise InputError(
            f"{layout.where(row.line)} has {cause} cells: {count} for "
            f"{counted(width, 'column')}, so {detail}. {advice}. If the separator is not "
            f"{layout.separator!r}, use --separator; if the table starts lower down, use --skip."
        )
