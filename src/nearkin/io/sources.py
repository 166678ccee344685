"""Opening a table file of any format, and going through its rows of data."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from nearkin.arrays import Bools, Floats
from nearkin.errors import InputError, import_extra, missing_file, notify
from nearkin.io.formats.arff_file import is_arff, open_arff
from nearkin.io.formats.asides import TOTAL
from nearkin.io.formats.delimited import open_delimited
from nearkin.io.formats.json_file import is_json, open_json
from nearkin.io.formats.packing import TableFile, zipped_files, zipped_table
from nearkin.io.formats.source import Block, Expected, Request, Source, block_rows
from nearkin.io.formats.sqlite_file import open_sqlite
from nearkin.io.formats.stats_file import open_stats, stats_format
from nearkin.io.formats.text_file import open_text
from nearkin.io.formats.workbook import open_workbook
from nearkin.io.formats.workbook_archive import is_workbook
from nearkin.io.options import ReadOptions
from nearkin.io.parts import table_parts
from nearkin.limits import MAX_LINE_BYTES, MAX_UNPACKED_WHOLE_BYTES
from nearkin.progress import track
from nearkin.render.text import counted
from nearkin.tables.parsing.cells import TextCells
from nearkin.tables.parsing.numbers import NumberCells

FilePath = str | os.PathLike[str]
_SQLITE = b"SQLite format 3\0"


def open_source(path: FilePath, options: ReadOptions, expected: Expected | None = None) -> Source:
    """The format is told by the first bytes, so the extension does not matter.

    `expected` comes with a file to be predicted, which is streamed and may have any length.
    """
    whole, expected = expected is None, expected or Expected()
    file = TableFile(Path(path).expanduser())
    path = file.path
    magic = b"PAR1" if path.is_dir() and table_parts(path) else _first_bytes(path)
    if magic == b"PAR1" and (path.suffix.lower() != ".csv" or _first_bytes(path, -4) == magic):
        import_extra("pyarrow.parquet", "parquet", "Reading Parquet")
        from nearkin.io.formats.parquet import open_parquet

        return open_parquet(path, options.decimal)
    if magic.startswith(b"\x1f\x8b"):
        file = TableFile(path, "gzip")
    elif magic in (b"PK\3\4", b"PK\5\6") and not is_workbook(files := zipped_files(path)):
        # --sheet names one of several files, or else a sheet of the only one.
        file = zipped_table(path, files, options.sheet if len(files) > 1 else None)
        options = replace(options, sheet=None) if len(files) > 1 else options
    head = file.head()
    if file.packing and head.startswith((_SQLITE, b"PAR1\x15")):
        raise InputError(f"{path} holds a database or a Parquet file. Unpack it first.")
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return open_workbook(file, options, expected)
    if head.startswith(_SQLITE):
        return open_sqlite(path, options)
    if form := stats_format(head):
        return open_stats(file, form, options)
    json = is_json(head) and not options.separator
    longest_line = MAX_UNPACKED_WHOLE_BYTES if json else MAX_LINE_BYTES
    text = open_text(file, options.encoding, whole, expected.code_page, longest_line)
    if json:
        return open_json(text, options.decimal)
    if is_arff(text):
        return open_arff(text, options.decimal)
    return open_delimited(text, options, expected)


def _first_bytes(file: Path, offset: int = 0) -> bytes:
    if not file.exists():
        raise missing_file(file)
    if not file.is_file():
        what = "a folder" if file.is_dir() else "a pipe or a device, which cannot be read twice"
        raise InputError(f"{file} is {what}. Give the name of a table file.")
    try:
        with file.open("rb") as stream:
            stream.seek(offset, os.SEEK_END if offset < 0 else os.SEEK_SET)
            return stream.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def data_blocks(source: Source, request: Request, description: str) -> Iterator[Block]:
    """The blocks of a source, less its totals, and the bare rows and notes that may end it."""
    steps = source.most_rows // block_rows(request, len(source.layout.names)) + 1
    blocks = source.blocks(request)
    totals = cache(lambda: _totals_lines(source))
    # Empty rows are held back until a later one shows that they do not end the table.
    held: list[Block] = []
    found = False
    for block in track(blocks, description, steps) if steps > 2 else blocks:
        if block.totals and totals():
            block = block[~np.isin(block.lines, totals())]
        end = len(np.trim_zeros(~(block.bare | block.notes), "b"))
        if end:
            yield from held
            yield block if end == len(block) else block[:end]
            held, found = [], True
        if end < len(block):
            held.append(block[end:])
    if not found:
        raise InputError(
            f"{source.layout.file} has column names but no rows of data. "
            "If its only line is data, use --no-header."
        )
    if notes := [line for block in held for line in block.lines[block.notes].tolist()]:
        _notify_skipped(source, notes, "notes")


def _totals_lines(source: Source) -> list[int]:
    """The rows whose only word says "total", if they add up a column: it may be a category too."""
    width = len(source.layout.names)
    lines, totals, running, reached = [], [], [], np.zeros((3, width))
    for block in source.blocks(Request(range(width))):
        if not len(block := block[~(block.bare | block.notes)]):
            continue
        values, marked = _figures(block, source.layout.decimal)
        finite = np.nan_to_num(values, posinf=0, neginf=0)
        # For each column so far: its sum, its cells that are not 0, and its rows.
        steps = np.stack([finite, finite != 0, np.ones_like(finite)], axis=1)
        added = reached + (steps * ~marked[:, None, None]).cumsum(0)
        lines += block.lines[marked].tolist()
        totals += list(values[marked])
        running += list(added[marked])
        reached = added[-1]
    if not lines:
        return []

    def fits(stated: Floats, sums: Floats, terms: Floats) -> Bools:
        """To equal a single cell proves nothing."""
        return np.isclose(stated, sums, rtol=1e-3) & (sums != 0) & (terms > 1)

    # Most add up the rows since the one before.
    stated = np.array(totals)
    sums, terms, _ = np.diff(running, axis=0, prepend=0).swapaxes(0, 1)
    right, equal = fits(stated, sums, terms), np.isclose(stated, sums, rtol=1e-3) & (sums != 0)
    # One that the next adds in, such as Colgate Total, is data.
    added_in = fits(stated[1:], sums[:-1] + stated[:-1] + sums[1:], terms[:-1] + 1 + terms[1:])
    added_in &= ~equal[1:] & ~equal[:-1]
    data = np.append(added_in.any(axis=1), False)
    right[1:] |= added_in
    if (right[~data].sum(axis=0) > (~right & (terms != 1))[~data].sum(axis=0)).any():
        lines = np.array(lines)[~data].tolist()
    else:
        at_end = running[-1][2, 0] == reached[2, 0]
        lines = lines[-1:] if at_end and fits(stated[-1], *reached[:2]).any() else []
    if lines:
        _notify_skipped(source, lines, "totals")
    return lines


def _figures(block: Block, decimal: str | None) -> tuple[Floats, Bools]:
    """The numbers of a block, and the rows whose only word says "total"."""
    columns, words, totals = [], np.zeros(len(block)), np.zeros(len(block), bool)
    for cells in block.cells.values():
        if isinstance(cells, TextCells):
            numbers = NumberCells.of(cells)
            wordy = numbers.strays & [word[:1].isalpha() for word in cells.words]
            words += wordy[cells.codes]
            totals |= np.array([bool(TOTAL.fullmatch(word)) for word in cells.words])[cells.codes]
            cells = numbers.values(decimal or numbers.own_mark() or ".")
        columns.append(cells)
    return np.column_stack(columns), totals & (words <= 1)


def _notify_skipped(source: Source, lines: list[int], what: str) -> None:
    others = f", like {counted(len(lines) - 1, 'later row')}" if len(lines) > 1 else ""
    notify(f"{source.layout.where(lines[0])} holds {what}, not data, and is skipped{others}.")
