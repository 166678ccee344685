"""Opening a table file of any format, and going through its rows of data."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from nearkin.errors import InputError, notify
from nearkin.io.formats.arff_file import is_arff, open_arff
from nearkin.io.formats.delimited import open_delimited
from nearkin.io.formats.parquet import open_parquet
from nearkin.io.formats.source import Block, Expected, Request, Source, block_rows
from nearkin.io.formats.text_file import open_text
from nearkin.io.formats.workbook import open_workbook
from nearkin.io.options import ReadOptions
from nearkin.progress import track
from nearkin.tables.parsing.cells import TextCells
from nearkin.tables.parsing.numbers import NumberCells

FilePath = str | os.PathLike[str]


def open_source(path: FilePath, options: ReadOptions, expected: Expected | None = None) -> Source:
    """The format is told by the first bytes, so the extension does not matter.

    `expected` comes with a file to be predicted, which is streamed and may have any length.
    """
    file, whole = Path(path).expanduser(), expected is None
    magic, expected = _first_bytes(file), expected or Expected()
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return open_workbook(file, magic.startswith(b"PK"), options, expected)
    if magic == b"PAR1" and (file.suffix.lower() != ".csv" or _first_bytes(file, -4) == magic):
        return open_parquet(file)
    text = open_text(file, magic.startswith(b"\x1f\x8b"), options.encoding, whole)
    return open_arff(text) if is_arff(text) else open_delimited(text, options, expected)


def _first_bytes(file: Path, offset: int = 0) -> bytes:
    if not file.exists():
        raise InputError(f"{file} does not exist. Check the name and the folder.")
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
    size = block_rows(request, len(source.layout.names))
    blocks = source.blocks(request)
    steps = source.most_rows // size + 1
    found = False
    for block in _without_ending(
        track(blocks, description, steps) if steps > 2 else blocks, source
    ):
        found = True
        yield block
    if not found:
        raise InputError(
            f"{source.layout.file} has column names but no rows of data. "
            "If its only line is data, use --no-header."
        )


def _without_ending(blocks: Iterable[Block], source: Source) -> Iterator[Block]:
    # Rows are held back until a later one shows that they do not end the table.
    held: list[Block] = []
    for block in blocks:
        filled = np.flatnonzero(~block.bare)
        data = filled[:-1] if len(filled) and block.totals[filled[-1]] else filled
        if len(data) or (len(filled) and any(one.totals.any() for one in held)):
            yield from held
            held = []
        end = data[-1] + 1 if len(data) else 0
        if end:
            yield block if end == len(block) else block[:end]
        if end < len(block):
            held.append(block[end:])
    for count, block in enumerate(held):
        for row in np.flatnonzero(block.totals):
            line = int(block.lines[row])
            if _adds_up(source, line):
                notify(f"{source.layout.where(line)} holds totals, not data, and is skipped.")
            else:
                yield from (*held[:count], block[: row + 1])


def _adds_up(source: Source, line: int) -> bool:
    """Whether a number in this line is the sum of its column: "total" may also be a category."""
    width = len(source.layout.names)
    sums, claimed, rows = np.zeros(width), np.full(width, np.nan), 0
    for block in source.blocks(Request(range(width))):
        rows += int(np.count_nonzero(block.lines < line))
        for at, values in block.cells.items():
            if isinstance(values, TextCells):
                numerals = NumberCells.of(values)
                values = numerals.values(source.layout.decimal or numerals.own_mark() or ".")
            sums[at] += np.nansum(values[block.lines < line])
            claimed[at] = next(iter(values[block.lines == line]), claimed[at])
    return rows > 1 and bool((np.isclose(sums, claimed, rtol=1e-3) & (sums != 0)).any())
