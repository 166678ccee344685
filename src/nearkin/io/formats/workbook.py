"""Excel and ODS workbooks: choosing the sheet, and reading its cells."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

import numpy as np

from nearkin.errors import InputError, import_extra, notify
from nearkin.io.formats.header import Row, find_start
from nearkin.io.formats.packing import ZIP_FAULTS, TableFile
from nearkin.io.formats.source import (
    SAMPLE_ROWS,
    Block,
    Expected,
    Request,
    Source,
    chosen_name,
    refusing_damage,
    spell,
    stored_source,
)
from nearkin.io.formats.workbook_archive import SheetNotes, check_archive
from nearkin.io.layout import Layout
from nearkin.io.options import ReadOptions
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.parsing.cells import LARGEST_EXACT, Cells, Location, TextCells
from nearkin.tables.parsing.kinds import is_value

_ERRORS = {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!"}
_POWER = re.compile(r"-?\d(?:\.\d+)?e\+\d\d")
_TALLEST_HEADER = 4
_ARCHIVE_FAULTS = (*ZIP_FAULTS, ParseError, LookupError, ValueError)


def open_workbook(file: TableFile, options: ReadOptions, expected: Expected) -> Source:
    sheet, notes = _chosen_sheet(file, options.sheet)
    merged = sheet.merged_cell_ranges if notes.merged is None else notes.merged
    layout = Layout(str(file.path), "workbook", sheet=sheet.name, decimal=options.decimal or ".")
    skip = options.skip or 0
    head = islice(_rows(sheet, skip), min(SAMPLE_ROWS, 200_000 // (sheet.width + 1) + 10))
    rows = [Row(line, line, list(map(spell, values))) for line, values in head]
    layout = find_start(rows, layout, options, expected)
    above, left = layout.lines_above, sheet.start[1]
    if not layout.header:
        above = max(above, next(row.line for row in rows if any(row.cells)) - 1)
    # A name that is merged downwards makes the rows beside it part of the header.
    for (top, _), (bottom, _) in merged:
        if top + 1 == layout.header_line and bottom - top < _TALLEST_HEADER:
            above = max(above, bottom + 1)

    source = stored_source(layout, partial(_table_rows, sheet, merged, above, layout), sheet.height)

    def blocks(request: Request) -> Iterator[Block]:
        for at in request.columns:
            if (line := notes.uncalculated.get(left + at + 1, 0)) > above:
                raise InputError(
                    f"{layout.where(line, layout.names[at])} has a formula with no stored value, "
                    "as scripts write them. Open the workbook in a spreadsheet program and save "
                    "it, so that its formulas are calculated, or leave the column out with --drop."
                )
        for block in source.blocks(request):
            for at, text in block.cells.items():
                if not isinstance(text, TextCells):
                    continue
                broken = text.without(options.missing).among(_ERRORS)
                # Among numbers and dates, an error cell is refused as any stray word is.
                if broken.any() and not any(map(is_value, text.words)):
                    advice = "Correct it, or use --missing TEXT to read it as missing."
                    layout.location(at, block.lines).refuse(text, broken, "is an error", advice)
            yield block

    return replace(source, blocks=blocks)


def refuse_rounded_codes(cells: Cells, location: Location) -> None:
    """Long numbers that are all of one length are codes, whose last digits a workbook loses."""
    if isinstance(cells, TextCells):  # A stored number that long is spelt with a power of ten.
        stored = [float(word) if _POWER.fullmatch(word) else np.nan for word in cells.words]
        cells = np.take(stored, cells.codes)
    sizes = np.abs(cells[~np.isnan(cells)])
    if len(sizes) and sizes.min() >= LARGEST_EXACT and np.ptp(np.log10(sizes) // 1) == 0:
        raise InputError(
            f"{location.at(int(np.nanargmax(cells)))} has more digits than a workbook keeps of a "
            "number, so different codes may have become one. Export the column again as text, "
            f"leave it out with --drop, or use --numeric {quoted(location.name)} for amounts."
        )


def _rows(sheet: Any, skip: int = 0) -> Iterator[tuple[int, list[Any]]]:
    """Each row's number and values, from the first used column."""
    rows = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
    for line, values in islice(enumerate(rows, start=1), skip, None):
        yield line, [value if type(value) in (float, str) else _plain(value) for value in values]


def _plain(value: Any) -> Any:
    """A duration in seconds, and an error cell as its text, unless it only says "missing"."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    value = getattr(value, "value", value)
    return "" if value == "#N/A" else value


def _table_rows(
    sheet: Any, merged: list[Any], skip: int, layout: Layout
) -> Iterator[tuple[int, list[Any]]]:
    """`_rows`, with a merged cell's value in all that it covers, unless it spans the table."""
    left, width, spans = sheet.start[1], len(layout.names), defaultdict(list)
    covering: list[tuple[int, range, Any]] = []
    for (top, first), (bottom, last) in merged:
        if 0 <= first - left < width and last - first + 1 < max(width, 2):
            spans[top + 1].append((bottom + 1, range(first - left, min(last - left + 1, width))))
    for line, values in _rows(sheet, skip):
        covering = [span for span in covering if span[0] >= line]
        if covering and values.count("") == len(values):  # only the lower part of a tall row
            continue
        covering += [(end, columns, values[columns[0]]) for end, columns in spans.get(line, ())]
        for _, columns, value in covering:
            values[columns.start : columns.stop] = [value] * len(columns)
        if any(spell(value).strip() for value in values[width:]):
            raise InputError(
                f"{layout.where(line)} has a cell to the right of the last column, "
                f"{quoted(layout.names[-1])}. Name its column, or delete it."
            )
        yield line, [None if value == "" else value for value in values[:width]]


def _chosen_sheet(file: TableFile, wanted: str | int | None) -> tuple[Any, SheetNotes]:
    calamine, path = import_extra("python_calamine", "excel", "Reading workbooks"), file.path
    kind, notes = "workbook, or one with a password", {}
    with (
        file.seekable() as data,
        refusing_damage(path, kind, calamine.CalamineError, *_ARCHIVE_FAULTS),
    ):
        if data.read(2) == b"PK":
            notes = check_archive(ZipFile(data), str(path))
        is_ods = any(one.merged is not None for one in notes.values())
        data.seek(0)
        book = calamine.load_workbook(data)
        load = partial(book.get_sheet_by_name, load_merged_cells=not is_ods)
        plain = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        shown = [one.name for one in book.sheets_metadata if (one.visible, one.typ) == plain]
        names = shown if wanted is None else [chosen_name(book.sheet_names, wanted, path, "sheet")]
        name = names[0] if len(names) == 1 else _main(map(load, names), path)
        return load(name), notes.get(name, SheetNotes())


def _main(sheets: Iterator[Any], path: Path) -> str:
    """The first sheet that is not slight beside the fullest, as a cover or a description is."""
    sizes = {}
    for sheet in sheets:
        head = [len(values) - values.count("") for _, values in islice(_rows(sheet), 100)]
        if any(head):
            sizes[sheet.name] = sum(head) / len(head) * sheet.height
    if not sizes:
        raise InputError(f"{path} is empty. Give a workbook that holds a table.")
    chosen = next(name for name, size in sizes.items() if 2 * size >= max(sizes.values()))
    if len(sizes) > 1:
        notify(
            f"{path} has the sheets {quoted_list(sizes)}. The table is read from {quoted(chosen)}; "
            "choose another with --sheet."
        )
    return chosen
