import gzip
import tracemalloc
import zipfile

import pandas as pd
import pytest

from nearkin import InputError, read_table
from nearkin.io import tables
from nearkin.io.formats import delimited, parquet, workbook_archive
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from tests.files.samples import FRAME, read_queries, text


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def refused(path, message):
    """Assert the refusal, and that it took little memory."""

    def read():
        with pytest.raises(InputError, match=message):
            read_table(path)

    assert peak_bytes(read) < 50e6


def test_too_many_columns(save):
    refused(save("1," * (MAX_COLUMNS + 5) + "1\n"), "100,006 columns, and the limit")


@pytest.mark.parametrize("above", [1, 1_500])
def test_a_cell_that_is_too_long(save, above):
    content = "x,y\n" + "1,a\n" * above + "2," + "b" * (MAX_CELL_CHARACTERS + 1) + "\n"
    refused(save(content), f"line {above + 2}: a cell is longer than the limit")


def test_a_cell_at_the_limit_is_read(save):
    frame = read_table(save("x,y\n1,a\n2," + "b" * MAX_CELL_CHARACTERS + "\n"))
    assert len(frame["y"][1]) == MAX_CELL_CHARACTERS


def test_gzip_of_one_endless_line(save):
    refused(save(gzip.compress(b"0" * 2**22) * 500), "line 1 is longer than the limit")


def test_gzip_that_unpacks_past_the_limit(save):
    path = save(gzip.compress(b"1,2\n" * 2**21) * 4_500)
    with pytest.raises(InputError, match=r"unpacks to more than .* 32 GiB"):
        next(read_queries(path, {"x": "number"}))


def test_too_many_cells_are_refused_from_the_start_of_the_file(save):
    path = save(gzip.compress(b"1,2\n" * 2**21) * 500 + b"a damaged end, never reached")
    refused(path, "cells, and the limit for a table held in memory")


def test_a_table_too_large_to_hold(save, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_CELLS", 20)
    refused(save(text()), "limit for a table held in memory")


@pytest.fixture
def book(tmp_path):
    pytest.importorskip("python_calamine")
    pytest.importorskip("openpyxl")
    FRAME.to_excel(tmp_path / "t.xlsx", index=False)
    return tmp_path / "t.xlsx"


def test_a_workbook_with_one_far_cell(book):
    loaded = pytest.importorskip("openpyxl").load_workbook(book)
    loaded.active["XFD1048576"] = 1
    loaded.save(book)
    refused(book, "spans 1,048,576 rows and 16,384 columns")


def test_a_workbook_that_unpacks_past_the_limit(book, monkeypatch):
    monkeypatch.setattr(workbook_archive, "MAX_UNPACKED_WHOLE_BYTES", 1_000)
    refused(book, "unpacks to more than")


def test_a_workbook_that_repeats_one_long_text(book):
    with zipfile.ZipFile(book) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    rows = (f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 5_000))
    parts["xl/worksheets/sheet1.xml"] = (
        f"<worksheet><sheetData>{''.join(rows)}</sheetData></worksheet>"
    )
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'a' * 900_000}</t></si></sst>"
    with zipfile.ZipFile(book, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    refused(book, "unpacks to more than")


def test_parquet_past_the_limits(tmp_path, monkeypatch):
    pytest.importorskip("pyarrow")
    path = tmp_path / "t.parquet"
    pd.DataFrame({"x": ["a", "b" * (MAX_CELL_CHARACTERS + 1)]}).to_parquet(path)
    refused(path, "row 2, column 'x': a cell is longer")
    pd.DataFrame({"x": [0] * 10_000}).to_parquet(path)
    monkeypatch.setattr(parquet, "MAX_UNPACKED_TABLE_BYTES", 10_000)
    refused(path, "unpacks to more than")


def test_blocks_stay_small_however_long_the_file(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 10_000)
    blocks = read_queries(save("x,y\n" + "1.5,abcde\n" * 20_000), {"x": "number"})
    sizes = [len(block.X) for block in blocks]
    assert sum(sizes) == 20_000
    assert max(sizes) <= 1_001
