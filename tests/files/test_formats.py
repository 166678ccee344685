"""ARFF, Excel and Parquet."""

import datetime
import decimal
import re
import sys
import zipfile

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nearkin import InputError, Notice, read_table
from nearkin.io.options import ReadOptions
from nearkin.io.tables import load_table
from nearkin.io.training import read_training
from tests.files.samples import FRAME, ROWS

openpyxl = pytest.importorskip("openpyxl")
pytest.importorskip("pyarrow")
pytest.importorskip("python_calamine")

ARFF_HEADER = """% Visits
@RELATION visits
@attribute age integer
@attribute\t'income' REAL
@attribute visit date "yyyy-MM-dd"
@attribute city string
@attribute class {good, bad}

@data
"""
ARFF = ARFF_HEADER + "".join(f"{a},{b},{c},'{d}',{e}\n" for a, b, c, d, e in ROWS[1:])
STORED = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_arff(save):
    table = load_table(save(ARFF, "visits.arff"))
    assert table.lines.tolist() == [10, 11, 12, 13, 14]
    assert_frame_equal(read_table(save(ARFF, "visits.arff")), FRAME)


def test_sparse_arff_keeps_declared_categories(save):
    header = "@relation r\n@attribute x numeric\n@attribute c {1,2}\n@data\n"
    frame = read_table(save(header + "{0 1.5}\n{1 2}\n"))
    assert frame.to_dict("list") == {"x": [1.5, 0], "c": ["1", "2"]}


@pytest.mark.parametrize("row", ["1,2,2024-01-01,x,100%", "1,2", "x,2,2024-01-01,x,bad"])
def test_a_bad_arff_row_is_named(save, row):
    with pytest.raises(InputError, match="line 15 is not valid ARFF"):
        read_table(save(ARFF + row))


def test_arff_dates_follow_their_declared_formats(save):
    header = "@relation r\n@attribute a date dd/MM/yy\n@attribute b date 'MM/dd/yyyy HH:mmXXX'\n"
    frame = read_table(save(header + "@data\n01/02/55,'01/02/2020 10:00+02:00'\n"))
    assert frame.iloc[0].tolist() == [pd.Timestamp("1955-02-01"), pd.Timestamp("2020-01-02 08:00")]
    with pytest.raises(InputError, match=r"line 5 .*'02/13/20' does not fit .* 'a'"):
        read_table(save(header + "@data\n02/13/20,?\n"))


@pytest.mark.parametrize(
    ("form", "cell"),
    [
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Wed Feb 03 16:05:00 CET 2021"),
        ("yyyy-MM-dd hh:mm", "2021-02-03 15:05"),
        ("d.M.yyyy kk:mm", "3.2.2021 15:05"),
        ("M/d/yy h:mm a z", "2/3/21 7:05 AM GMT-08:00"),
    ],
)
def test_arff_hours_and_zones(save, form, cell):
    frame = read_table(save(f"@relation r\n@attribute a date '{form}'\n@data\n'{cell}'\n"))
    assert frame["a"][0] == pd.Timestamp("2021-02-03 15:05")


def test_arff_weights_are_named_once(save):
    with pytest.warns(Notice, match="line 11 ends in a weight.*not used") as notices:
        assert_frame_equal(read_table(save(ARFF.replace("bad\n", "bad,{4}\n"))), FRAME)
    assert len(notices) == 1


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("@attribute bag relational\n@data\n", "line 2 .* type of 'bag'"),
        ("@attribute a {x,y\n@data\n", "line 2 .* type of 'a'"),
        ("@attribute a date yyyy-ww\n@data\n", "'ww' in a date format"),
        ("@attribute a string\n@data\n'open\n", "line 4 .* never closed"),
        ("@attribute a real\n@data\n{1 5}\n", "numbered from 0 to 0"),
        ("@attribute a real\n", "no @data"),
    ],
)
def test_faulty_arff_is_explained(save, rest, message):
    with pytest.raises(InputError, match=message):
        read_table(save("@relation r\n" + rest))


def test_merged_cells_fill_the_rows_and_columns_that_they_cover(tmp_path):
    rows = [
        ["farm", "spring", "autumn"],
        [],
        ["east", 1, 2],
        [None, 3],
        ["west", 5, 6],
        [None, 7, 8],
    ]
    rows += [["south", 9, 9], [], ["north", 0, 0]]
    book = openpyxl.load_workbook(workbook(tmp_path / "b.xlsx", S=rows))
    for cells in ("A1:A2", "B1:B2", "C1:C2", "A3:A4", "A5:A6", "B4:C4", "A7:A8", "B7:B8", "C7:C8"):
        book["S"].merge_cells(cells)
    book.save(tmp_path / "b.xlsx")
    table = load_table(tmp_path / "b.xlsx")
    assert table.rows.tolist() == [1, 2, 3, 4, 5, 6]
    expected = [["east", 1, 2], ["east", 3, 3], ["west", 5, 6], ["west", 7, 8]]
    assert table.frame.to_numpy().tolist() == [*expected, ["south", 9, 9], ["north", 0, 0]]


@pytest.mark.parametrize("stored", ["<v />", "<v></v>", "", "<v>0</v>", "<v>6</v>"])
def test_formulas_without_values_are_refused(tmp_path, stored):
    rows = [
        [None, "n", "twice", "y"],
        *([None, 3, f"=B{row}*2", "ab"[row % 2]] for row in (2, 3, 4)),
    ]
    with (
        zipfile.ZipFile(workbook(tmp_path / "a.xlsx", Notes=[["=1+1"]], S=rows)) as source,
        zipfile.ZipFile(path := tmp_path / "b.xlsx", "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, re.sub("<v ?/>|<v></v>", stored, source.read(name).decode()))
    options = ReadOptions(sheet="S")
    assert list(read_training(path, "y", options, drop=["twice"]).X) == ["n"]
    if "6" in stored:
        assert read_table(path, sheet="S")["twice"].tolist() == [6, 6, 6]
    else:
        with pytest.raises(InputError, match=r"column 'twice' has a formula .* save it"):
            read_table(path, sheet="S")


def test_an_error_cell_is_no_category(tmp_path):
    rows = [["n", "ward"], [1, "1st"], [2, "#N/A"], [3, "#REF!"], [4, "west"]]
    path = workbook(tmp_path / "b.xlsx", S=rows)
    with pytest.raises(InputError, match="row 4, column 'ward': '#REF!' is an error"):
        read_table(path)
    assert read_table(path, missing=["#REF!"])["ward"].dropna().tolist() == ["1st", "west"]


def test_codes_that_a_workbook_has_rounded_are_refused(tmp_path):
    rows = [["lot", "mass"], *([7_300_000_000_000_000_001 + n, 6.0 * 10**n] for n in (19, 20, 21))]
    path = workbook(tmp_path / "b.xlsx", S=rows)
    for options in ({}, {"categorical": "lot"}):
        with pytest.raises(InputError, match="row 2, column 'lot' has more digits"):
            read_table(path, **options)
    assert read_table(path, numeric="lot").iloc[0].tolist() == [7.3e18, 6e19]


def test_codes_that_a_workbook_stores_as_text_keep_their_zeros(tmp_path):
    codes = [f"{n * 431:05}" for n in range(30)]
    path = workbook(tmp_path / "b.xlsx", S=[["zip", "n"], *([code, 1] for code in codes)])
    assert read_table(path)["zip"].tolist() == codes


def test_durations_in_a_workbook_are_seconds(tmp_path):
    rows = [["n", "wait"], *([n, datetime.timedelta(hours=n)] for n in (1, 30))]
    assert read_table(workbook(tmp_path / "b.xlsx", S=rows))["wait"].tolist() == [3_600, 108_000]


def test_a_workbook_with_a_title_and_a_margin(tmp_path):
    rows = [[], [None, "Visits"], [], *([None, *row] for row in STORED)]
    path = workbook(tmp_path / "visits.XLSX", Data=rows)
    assert_frame_equal(read_table(path), FRAME)
    assert load_table(path).lines.tolist() == [5, 6, 7, 8, 9]


def test_the_sheet_is_chosen_or_named(tmp_path):
    path = workbook(tmp_path / "b.xlsx", Empty=[], Notes=[["note"], ["hello"]], Data=STORED)
    with pytest.warns(Notice, match="read from 'Data'"):
        assert_frame_equal(read_table(path), FRAME)
    assert list(read_table(path, sheet="notes")) == list(read_table(path, sheet=2)) == ["note"]
    with pytest.raises(InputError, match=r"no sheet 'Visits'.*'Notes'"):
        read_table(path, sheet="Visits")
    with pytest.raises(InputError, match="is empty"):
        read_table(path, sheet="Empty")


def test_an_error_cell_in_a_workbook_is_named(tmp_path):
    rows = [[None, "x", "y"], [None, 1.5, "a"], [None, "#DIV/0!", "b"], [None, 2, "a"]]
    with pytest.raises(InputError, match="sheet 'S', row 3, column 'x': '#DIV/0!'"):
        read_table(workbook(tmp_path / "b.xlsx", S=rows))


def test_stored_numbers_are_not_regrouped_by_a_decimal_comma(tmp_path):
    path = workbook(tmp_path / "b.xlsx", S=[["x", "y"], [1.234, "a"], ["1.234,5", "b"]])
    assert read_table(path, decimal=",")["x"].tolist() == [1.234, 1234.5]


def test_parquet(tmp_path):
    FRAME.set_axis(list("vwxyz")).to_parquet(tmp_path / "visits.parquet", row_group_size=2)
    assert_frame_equal(read_table(tmp_path / "visits.parquet"), FRAME)


def test_parquet_types(tmp_path):
    stored = {
        "flag": [True, None],
        "code": pd.Categorical(["1", "2"]),
        "digits": ["1", "2"],
        "price": [decimal.Decimal("1.234"), None],
        "day": [datetime.date(2024, 1, 31), None],
        "zoned": pd.to_datetime(["2024-01-31 01:00+01:00", None]),
        "wait": pd.to_timedelta([90, None], unit="s"),
        "nothing": [None, None],
        "count": pd.array([7, None], "Int64"),
    }
    pd.DataFrame(stored).to_parquet(tmp_path / "t.parquet")
    frame, day = read_table(tmp_path / "t.parquet"), pd.Timestamp("2024-01-31")
    assert frame.iloc[0].dropna().tolist() == ["True", "1", "1", 1.234, day, day, 90, 7]
    assert frame.iloc[1].dropna().tolist() == ["2", "2"]


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
def test_a_cut_file_is_called_damaged(tmp_path, kind):
    path = tmp_path / f"t.{kind}"
    workbook(path, S=STORED) if kind == "xlsx" else FRAME.to_parquet(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


@pytest.mark.parametrize(
    ("magic", "module", "extra"),
    [
        (b"PAR1PAR1", "pyarrow.parquet", "parquet"),
        (b"\xd0\xcf\x11\xe0", "python_calamine", "excel"),
        (b"$FL2", "pyreadstat", "stats"),
    ],
)
def test_a_missing_reader_is_named_with_its_install_line(save, monkeypatch, magic, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install .*\[{extra}\]"):
        read_table(save(magic))
