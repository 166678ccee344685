"""What calamine does not tell of an .xlsx or .ods archive: above all, its sizes.

It unpacks a sheet whole, as a full rectangle, so the sizes must be known first.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from nearkin.errors import InputError
from nearkin.io.formats.source import check_unpacked, long_cell, unknown_format
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_SHEET_CELLS, MAX_UNPACKED_WHOLE_BYTES
from nearkin.render.text import quoted

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,9})(\d{1,12})["'][^>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^>]*><(?:\w+:)?v>(\d{1,12})""")
# Column, row and value. The value of a formula for text may rightly be empty.
_FORMULA = re.compile(
    rb"""\sr="([A-Z]{1,9})(\d{1,12})"(?![^>]*t="str")[^>]*><(?:\w+:)?f\b"""
    rb"""(?:[^>]*/>|[^<]*<[^>]*>)(?:<(?:\w+:)?v>([^<]*))?"""
)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_LONGEST_ITEM = 8 * MAX_CELL_CHARACTERS


@dataclass
class SheetNotes:
    # For each column with a formula that was never calculated, the last such row; both from 1.
    uncalculated: dict[int, int] = field(default_factory=dict)
    # The first and last row and column of merged cells, from 0, where calamine does not give them.
    merged: list[tuple[tuple[int, int], tuple[int, int]]] | None = None


def is_workbook(parts: Collection[str]) -> bool:
    return "xl/workbook.xml" in parts or ("content.xml" in parts and "mimetype" in parts)


def check_archive(archive: ZipFile, file: str) -> dict[str, SheetNotes]:
    """Refuse a workbook past a limit, and take notes on each sheet."""
    if not is_workbook(archive.namelist()):
        raise unknown_format(file)
    size = sum(part.file_size for part in archive.infolist())
    check_unpacked(file, size, MAX_UNPACKED_WHOLE_BYTES)
    return (_xlsx_notes if "xl/workbook.xml" in archive.namelist() else _ods_notes)(archive, file)


def _check_sheet(file: str, name: str, height: int, width: int, text_bytes: int) -> None:
    check_unpacked(file, text_bytes, MAX_UNPACKED_WHOLE_BYTES)
    if height * width > MAX_SHEET_CELLS:
        raise InputError(
            f"{file}, sheet {quoted(name)} spans {height:,} rows and {width:,} columns, and the "
            f"limit is {MAX_SHEET_CELLS:,} cells. Delete any stray cells far from the table, or "
            "save it as CSV."
        )


def _ods_notes(archive: ZipFile, file: str) -> dict[str, SheetNotes]:
    """A few bytes may stand for any number of equal rows, cells or spaces."""
    uncalculated: dict[int, int] = {}
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = []
    sheets = {}
    above = height = width = text_bytes = 0
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag == f"{_ODS}table":
            sheets[element.get(f"{_ODS}name", "")] = SheetNotes(uncalculated, merged)
            uncalculated, merged = {}, []
            above = height = width = 0
        elif element.tag == f"{_ODS}table-row":
            rows, left = _count(element, "rows-repeated"), 0
            for cell in element:
                columns = _count(cell, "columns-repeated")
                if len(cell) or any(key.endswith(("value", "value-type")) for key in cell.attrib):
                    height, width = above + rows, max(width, left + columns)
                    spaces = (
                        int(n) for one in cell.iterfind(".//{*}s") for n in one.attrib.values()
                    )
                    text_bytes += rows * columns * (sum(map(len, cell.itertext())) + sum(spaces))
                elif f"{_ODS}formula" in cell.attrib:
                    uncalculated[left + 1] = above + 1
                down, across = (_count(cell, f"{way}-spanned") - 1 for way in ("rows", "columns"))
                last = above + down, left + across
                merged += [((above, left), last)] * (last != (above, left))
                left += columns
            above += rows
            _check_sheet(file, str(len(sheets) + 1), height, width, text_bytes)
            element.clear()
    return sheets


def _count(element: ElementTree.Element, what: str) -> int:
    return max(int(element.get(f"{_ODS}number-{what}", 1)), 1)


def _xlsx_notes(archive: ZipFile, file: str) -> dict[str, SheetNotes]:
    texts = _pieces(archive, "xl/sharedStrings.xml", b"si>")
    sizes = [len(item) for piece in texts for item in re.split(rb"</(?:\w+:)?si>", piece)[:-1]]
    # XlsxWriter stores 0 for every formula, and asks whoever opens the file to calculate.
    stale = b"fullCalcOnLoad" in archive.open("xl/workbook.xml").read(_LONGEST_ITEM)
    notes = {}
    for name, part in _sheets(archive):
        height = width = text_bytes = 0
        last_rows: defaultdict[bytes, dict[int, int]] = defaultdict(dict)
        for piece in _pieces(archive, part, b"row>"):
            cells = _FILLED_CELL.findall(piece)
            height = max([height, *map(int, {row for _, row in cells})])
            width = max([width, *map(_column, {letters for letters, _ in cells})])
            text_bytes += sum(sizes[int(at)] for at in _SHARED_TEXT.findall(piece))
            _check_sheet(file, name, height, width, text_bytes)
            for letters, row, value in _FORMULA.findall(piece) if b"f>" in piece else ():
                last_rows[value if value in (b"", b"0") else b"other"][_column(letters)] = int(row)
        zeros = last_rows[b"0"] if stale and not last_rows[b"other"] else {}
        notes[name] = SheetNotes(zeros | last_rows[b""])
    return notes


def _sheets(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and the part of the archive that holds it."""
    links, book = (
        ElementTree.fromstring(archive.open(part).read(_LONGEST_ITEM))
        for part in ("xl/_rels/workbook.xml.rels", "xl/workbook.xml")
    )
    parts = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in book.iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        yield sheet.attrib["name"], str(PurePosixPath("/xl", parts[link]))[1:]


def _pieces(archive: ZipFile, part: str, end: bytes) -> Iterator[bytes]:
    """A part's XML in pieces that each stop after a closing tag that ends with `end`."""
    if part not in archive.namelist():
        return
    left = b""
    with archive.open(part) as file:
        while chunk := file.read(2**20):
            piece, found, left = (left + chunk).rpartition(end)
            if len(left) > _LONGEST_ITEM:
                raise long_cell(f"{archive.filename or part}")
            yield piece + found


def _column(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1]))
