"""The fast path for delimited text: lines that each hold one full record, parsed by pandas."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats
from nearkin.io.formats.header import Start
from nearkin.io.formats.source import Block, Request, is_totals
from nearkin.io.formats.text_file import count_byte
from nearkin.io.layout import Layout
from nearkin.limits import MAX_CELL_CHARACTERS
from nearkin.tables.parsing.cells import GAPS, Cells, TextCells

_GAP_SPELLINGS = sorted(GAPS | {gap.upper() for gap in GAPS} | {"NaN", "None"})


@dataclass(frozen=True)
class Guess:
    """The columns that began as plain numbers, and those that began with words in them."""

    numbers: frozenset[int]
    words: frozenset[int]


def plain_block(
    text: str, above: int, start: Start, guess: Guess, request: Request
) -> tuple[Block, int] | None:
    """The block that whole lines hold and its last line, or None if they need a closer look."""
    separator, data = start.layout.separator or ",", text.encode()
    lengths = np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1)
    lines = above + 1 + np.flatnonzero(lengths > 1)
    if not len(lines) or lengths.max() > MAX_CELL_CHARACTERS or not separator.isascii():
        return None
    # pandas pads every row to the length of the first, which must therefore not be huge.
    if (
        data.count(separator.encode(), 0, lengths[: lines[0] - above].sum())
        > 2 * start.length + 100
    ):
        return None
    columns = _columns(data, start, guess)
    if columns is None or len(columns[0]) != len(lines):
        return None
    # pandas refuses a row that is too long, so the count proves that none is too short.
    between = count_byte(data, separator) - _quoted_separators(data, columns, separator)
    spare = columns[len(start.layout.names) :]
    if (
        between != len(lines) * (start.length - 1)
        or any(not isinstance(cells, TextCells) or any(cells.words) for cells in spare)
        or _has_empty_row(columns)
    ):
        return None
    last = data[-lengths[lines[-1] - above - 1 :].sum() :].decode().rstrip("\n")
    bare, totals = np.zeros((2, len(lines)), dtype=bool)
    totals[-1] = is_totals(cell.strip(' "') for cell in last.split(separator))
    cells = {at: columns[at] for at in request.columns}
    carried = {at: columns[at] for at in request.carried}
    return Block(cells, lines, bare, totals, carried), above + len(lengths)


def plain_numbers(texts: Sequence[str], layout: Layout) -> Floats | None:
    """One column's cells as numbers, or None unless pandas can read them all."""
    data = "".join(f"0|{text}\n" for text in texts).encode()
    frame = None if b'"' in data else _parsed(data, "|", layout, {}, [1])
    if frame is None or frame.shape != (len(texts), 2) or frame[1].dtype.kind not in "iuf":
        return None
    return frame[1].to_numpy(np.float64)


def _parsed(
    data: bytes, separator: str, layout: Layout, types: dict[int, Any], numeric: Collection[int]
) -> pd.DataFrame | None:
    try:
        return pd.read_csv(
            io.BytesIO(data),
            sep=separator,
            decimal=layout.decimal or ".",
            header=None,
            dtype=types,
            na_values=dict.fromkeys(numeric, _GAP_SPELLINGS),
            keep_default_na=False,
            # It slows the parser down, and matters only before a quotation mark or a gap.
            skipinitialspace=b" " in data and (b'"' in data or f"{separator} ".encode() in data),
            low_memory=False,
        )
    except (ValueError, IndexError, OverflowError):
        return None


def _columns(data: bytes, start: Start, guess: Guess) -> list[Cells] | None:
    # pandas is quickest where it infers the type. What it infers against our guess is read again.
    types = dict.fromkeys(set(range(start.length)) - guess.numbers - guess.words, object)
    frame = _parsed(data, start.layout.separator or ",", start.layout, types, guess.numbers)
    if frame is None or frame.shape[1] != start.length:
        return None
    columns = [column for _, column in frame.items()]
    borne_out = Guess(
        frozenset(at for at in guess.numbers if columns[at].dtype.kind in "iuf"),
        frozenset(at for at in guess.words if columns[at].dtype == "str"),
    )
    if borne_out != guess:
        return _columns(data, start, borne_out)
    return [
        column.to_numpy(np.float64, copy=True) if at in guess.numbers else _text(column)
        for at, column in enumerate(columns)
    ]


def _text(column: pd.Series) -> TextCells:
    codes, distinct = column.array.factorize()
    return TextCells.coded(distinct.tolist(), codes)


def _quoted_separators(data: bytes, columns: list[Cells], separator: str) -> int:
    if b'"' not in data:
        return 0
    texts = (cells for cells in columns if isinstance(cells, TextCells))
    return sum(int(np.strings.count(text.distinct, separator) @ text.counts) for text in texts)


def _has_empty_row(columns: list[Cells]) -> bool:
    rows = np.arange(len(columns[0]))
    for cells in sorted(columns, key=lambda cells: isinstance(cells, TextCells)):
        if isinstance(cells, TextCells):
            rows = rows[np.strings.strip(cells.distinct[cells.codes[rows]]) == ""]
        else:
            rows = rows[np.isnan(cells[rows])]
        if not len(rows):
            return False
    return True
