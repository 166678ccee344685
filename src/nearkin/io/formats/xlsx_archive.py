"""What calamine does not tell of an .xlsx archive: its sizes, and formulas that have no value.

It unpacks a sheet whole, as a full rectangle, so the sizes must be known first.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from nearkin.errors import InputError
from nearkin.io.formats.source import long_cell, too_large
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_SHEET_CELLS, MAX_UNPACKED_WORKBOOK_BYTES
from nearkin.render.text import quoted

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,9})(\d{1,12})["'][^>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^>]*><(?:\w+:)?v>(\d{1,12})""")
# Column, row and value. The value of a formula for text may rightly be empty.
_FORMULA = re.compile(
    rb"""\sr="([A-Z]{1,9})(\d{1,12})"(?![^>]*t="str")[^>]*><(?:\w+:)?f\b"""
    rb"""(?:[^>]*/>|[^<]*<[^>]*>)(?:<(?:\w+:)?v>([^<]*))?"""
)
_LONGEST_ITEM = 8 * MAX_CELL_CHARACTERS


def check_archive(archive: ZipFile) -> dict[str, dict[int, int]]:
    """Refuse a workbook past a limit, and find the formulas that were never calculated.

    For each sheet, returns the last row that has one in each column, both counted from 1.
    """
    file = str(archive.filename)
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError(
            f"{file} is a zip archive, but not an .xlsx workbook. Unpack the table that it holds, "
            "or save the table as .xlsx or CSV."
        )
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_WORKBOOK_BYTES:
        raise too_large(file, MAX_UNPACKED_WORKBOOK_BYTES)
    texts = _pieces(archive, "xl/sharedStrings.xml", b"si>")
    sizes = [len(item) for piece in texts for item in re.split(rb"</(?:\w+:)?si>", piece)[:-1]]
    # XlsxWriter stores 0 for every formula, and asks whoever opens the file to calculate.
    stale = b"fullCalcOnLoad" in archive.open("xl/workbook.xml").read(_LONGEST_ITEM)
    uncalculated = {}
    for name, part in _sheets(archive):
        height = width = text_bytes = 0
        last_rows: defaultdict[bytes, dict[int, int]] = defaultdict(dict)
        for piece in _pieces(archive, part, b"row>"):
            cells = _FILLED_CELL.findall(piece)
            height = max([height, *map(int, {row for _, row in cells})])
            width = max([width, *map(_column, {letters for letters, _ in cells})])
            text_bytes += sum(sizes[int(at)] for at in _SHARED_TEXT.findall(piece))
            if text_bytes > MAX_UNPACKED_WORKBOOK_BYTES:
                raise too_large(file, MAX_UNPACKED_WORKBOOK_BYTES)
            if height * width > MAX_SHEET_CELLS:
                raise InputError(
                    f"{file}, sheet {quoted(name)} spans {height:,} rows and {width:,} columns, "
                    f"and the limit is {MAX_SHEET_CELLS:,} cells. Delete any stray cells far from "
                    "the table, or save it as CSV."
                )
            for letters, row, value in _FORMULA.findall(piece) if b"f>" in piece else ():
                last_rows[value if value in (b"", b"0") else b"other"][_column(letters)] = int(row)
        zeros = last_rows[b"0"] if stale and not last_rows[b"other"] else {}
        uncalculated[name] = zeros | last_rows[b""]
    return uncalculated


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
                raise long_cell(str(archive.filename))
            yield piece + found


def _column(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1]))
