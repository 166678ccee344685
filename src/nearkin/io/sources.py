"""Opening a table file of any format, and going through its rows of data."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from nearkin.errors import InputError, import_extra, missing_file, notify
from nearkin.io.formats.arff_file import is_arff, open_arff
from nearkin.io.formats.delimited import open_delimited
from nearkin.io.formats.source import Block, Expected, Request, Source, block_rows
from nearkin.io.formats.text_file import open_text
from nearkin.io.formats.workbook import open_workbook
from nearkin.io.options import ReadOptions
from nearkin.io.parts import table_parts
from nearkin.progress import track
from nearkin.tables.parsing.cells import TextCells
from nearkin.tables.parsing.numbers import NumberCells

FilePath = str | os.PathLike[str]


def open_source(path: FilePath, options: ReadOptions, expected: Expected | None = None) -> Source:
    """The format is told by the first bytes, so the extension does not matter.

    `expected` comes with a file to be predicted, which is streamed and may have any length.
    """
    file, whole = Path(path).expanduser(), expected is None
    magic = b"PAR1" if file.is_dir() and table_parts(file) else _first_bytes(file)
    expected = expected or Expected()
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return open_workbook(file, magic.startswith(b"PK"), options, expected)
    if magic == b"PAR1" and (file.suffix.lower() != ".csv" or _first_bytes(file, -4) == magic):
        import_extra("pyarrow.parquet", "parquet", "Reading Parquet")
        from nearkin.io.formats.parquet import open_parquet

        return open_parquet(file, options.decimal)
    text = open_text(
        file, magic.startswith(b"\x1f\x8b"), options.encoding, whole, expected.code_page
    )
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
    """The blocks of a source, less the bare rows and the totals that may end it."""
    steps = source.most_rows // block_rows(request, len(source.layout.names)) + 1
    blocks = source.blocks(request)
    totals_line = cache(lambda: _totals_line(source))
    # Empty rows are held back until a later one shows that they do not end the table.
    held: list[Block] = []
    found = False
    for block in track(blocks, description, steps) if steps > 2 else blocks:
        empty = block.bare | (block.totals and block.lines == totals_line())
        end = len(np.trim_zeros(~empty, "b"))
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


def _totals_line(source: Source) -> int | None:
    """The last line, if it says "total" and adds up a column: the word may be a category too."""
    width = len(source.layout.names)
    sums, last, rows, line = np.zeros(width), np.zeros(width), 0, None
    for block in source.blocks(Request(range(width))):
        if not len(filled := block[~block.bare]):
            continue
        rows, line = rows + len(filled), int(filled.lines[-1]) if block.totals else None
        for at, values in filled.cells.items():
            if isinstance(values, TextCells):
                numbers = NumberCells.of(values)
                values = numbers.values(source.layout.decimal or numbers.own_mark() or ".")
            if values.dtype.kind == "f":
                sums[at], last[at] = sums[at] + np.nansum(values), values[-1]
    if not (line and rows > 2 and (np.isclose(sums - last, last, rtol=1e-3) & (last != 0)).any()):
        return None
    notify(f"{source.layout.where(line)} holds totals, not data, and is skipped.")
    return line
