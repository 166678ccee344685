"""The fast path for delimited text: lines that each hold one full record, parsed by pandas."""

import io
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from nearkin.arrays import Floats
from nearkin.io.formats.asides import LABEL_COLUMNS, mention_totals
from nearkin.io.formats.source import Block, Request, is_note
from nearkin.io.formats.text_file import count_byte
from nearkin.io.layout import Layout
from nearkin.limits import MAX_CELL_CHARACTERS
from nearkin.tables.parsing.cells import GAPS, Cells, TextCells
from nearkin.tables.parsing.kinds import LONG_CODE_DIGITS

_GAP_SPELLINGS = sorted(GAPS | {gap.upper() for gap in GAPS} | {"NaN", "None"})

# By position, True for a column that began as plain numbers and False for one with words in it.
Numeric = Mapping[int, bool]


def fast_block(
    text: str, above: int, layout: Layout, numeric: Numeric, request: Request
) -> tuple[Block, int] | None:
    """The block that whole lines hold and its last line, or None if they need a closer look."""
    separator, data = layout.separator or ",", text.encode()
    lengths = np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1)
    lines = above + 1 + np.flatnonzero(lengths > 1)
    if not len(lines) or lengths.max() > MAX_CELL_CHARACTERS or not separator.isascii():
        return None
    if len(layout.names) == 1 and len(lines) < len(lengths):  # A blank line is a row there.
        return None
    # pandas pads every row to the length of the first, which must therefore not be huge.
    if text.count(separator, 0, lengths[: lines[0] - above].sum()) > 2 * layout.row_length + 100:
        return None
    columns = _parsed(data, separator, layout.decimal, layout.row_length, numeric)
    if columns is None or len(first := columns[0]) != len(lines):
        return None
    gaps = (
        np.isnan(first) if isinstance(first, np.ndarray) else np.strings.strip(first.distinct) == ""
    )
    if gaps.any() and re.search(rf'\n[ \t"{re.escape(separator)}]+\n', "\n" + text):
        return None  # for a row of bare separators
    # pandas refuses a row that is too long, so the count proves that none is too short.
    texts = [cells for cells in columns if isinstance(cells, TextCells) and '"' in text]
    inside = sum(np.strings.count(cells.distinct, separator) @ cells.counts for cells in texts)
    spare = columns[len(layout.names) :]
    if count_byte(data, separator) - inside != len(lines) * (layout.row_length - 1) or any(
        not isinstance(cells, TextCells) or any(cells.words) for cells in spare
    ):
        return None
    if layout.shows_notes and is_note(_last_row(columns), layout):
        return None
    labels = (
        one.distinct.tolist() for one in columns[:LABEL_COLUMNS] if isinstance(one, TextCells)
    )
    totals, plain = any(map(mention_totals, labels)), np.zeros(len(lines), bool)
    cells = {at: columns[at] for at in request.columns}
    carried = {at: columns[at] for at in request.carried}
    return Block(cells, lines, plain, plain, totals, carried), above + len(lengths)


def _last_row(columns: list[Cells]) -> list[object]:
    return [one[-1:].words[0] if isinstance(one, TextCells) else one[-1] for one in columns]


def fast_numbers(texts: Sequence[str], decimal: str | None) -> Floats | None:
    """One column's cells as numbers, or None unless pandas can read them all."""
    data = "".join(f"{text}|\n" for text in texts).encode()
    columns = None if b'"' in data else _parsed(data, "|", decimal, 2, {0: True})
    numbers = columns[0] if columns else None
    return numbers if isinstance(numbers, np.ndarray) and len(numbers) == len(texts) else None


def _parsed(
    data: bytes, separator: str, decimal: str | None, length: int, numeric: Numeric
) -> list[Cells] | None:
    """pandas is quickest where it infers the type. What it infers against us is read again."""
    try:
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=separator,
            decimal=decimal or ".",
            header=None,
            dtype={at: object for at in range(length) if at not in numeric},
            na_values={at: _GAP_SPELLINGS for at in numeric if numeric[at]},
            keep_default_na=False,
            # It slows the parser down, and matters only before a quotation mark or a gap.
            skipinitialspace=b" " in data and (b'"' in data or f"{separator} ".encode() in data),
            low_memory=False,
        )
    except (ValueError, IndexError, OverflowError):
        return None
    columns = [column for _, column in frame.items()]
    if len(columns) != length:
        return None
    confirmed = {at: numbers for at, numbers in numeric.items() if _holds(columns[at], numbers)}
    if confirmed != numeric:
        return _parsed(data, separator, decimal, length, confirmed)
    return [
        column.to_numpy(np.float64, copy=True) if numeric.get(at) else TextCells.of(column)
        for at, column in enumerate(columns)
    ]


def _holds(column: pd.Series, numbers: bool) -> bool:
    if not numbers:
        return infer_dtype(column) == "string"
    values = column.to_numpy()
    return values.dtype.kind in "iuf" and not (abs(values) >= 10 ** (LONG_CODE_DIGITS - 1)).any()
