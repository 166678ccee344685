"""The ways in which one table may be saved."""

import gzip
import unicodedata

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nearkin import InputError, Notice, read_table
from nearkin.io.tables import load_table
from tests.files.samples import FRAME, ROWS, text

CLEAN = text()
HEADER, BODY = text(ROWS[:1]), text(ROWS[1:])


def quote(cell):
    return f'"{cell}"'


SAME = {
    "commas": CLEAN,
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "runs of spaces": text(separator="  ", cell=lambda c: (quote(c) if " " in c else c).rjust(11)),
    "all quoted": text(cell=quote),
    "spaces around cells": text(cell=lambda cell: f" {cell} "),
    "spaces around quotes": text(cell=lambda cell: f' "{cell}" '),
    "trailing separator": text(end=",\n"),
    "trailing separator below the header": HEADER + text(ROWS[1:], end=",\n"),
    "trailing separator in the header": text(ROWS[:1], end=",\n") + BODY,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": text(separator="\t", end="\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "windows line ends": text(end="\r\n"),
    "doubled line ends": text(end="\r\r\n"),
    "old mac line ends": text(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "blank lines": "\n" + text(end="\n\n") + "  \n",
    "bare separators": text(ROWS[:3]) + ",,,,\n" + text(ROWS[3:]) + ",,,,\n,,\n",
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "title": "Visits, by city and class\n\n" + CLEAN,
    "padded title": "Visits,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported:,2024-06-01\nRows:,5\n# made by the billing system\n" + CLEAN,
    "group names": "Person,Person,Stay,Stay,Outcome\n" + CLEAN,
    "declared separator": "sep=;\n" + text(separator=";"),
    "decimal commas": text(separator=";").replace(".", ","),
    "quoted decimal commas": text(cell=quote).replace(".", ","),
    "thousands commas": CLEAN.replace("52000.5", '"52,000.5"').replace("1200.25", '"1,200.25"'),
    "thousands points": text(separator=";").replace(".", ",").replace("000,", ".000,"),
    "thousands spaces": text(separator=";").replace(".", ",").replace("000,", "\xa0000,"),
    "padding NULs": CLEAN.replace("good", "good\0\0"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_table(save, form):
    assert_frame_equal(read_table(save(SAME[form], "TABLE.CSV")), FRAME)


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (HEADER + "years,EUR,,,\n" + BODY, "line 2 holds units"),
        (HEADER + "(y),[€],(date),-,-\n" + BODY, "line 2 holds units"),
        (CLEAN + "Total,97151.5,,,\n,,,,\n", "line 7 holds totals"),
    ],
)
def test_rows_that_are_not_data_are_skipped_aloud(save, content, notice):
    with pytest.warns(Notice, match=notice):
        assert_frame_equal(read_table(save(content)), FRAME)


def test_a_row_that_only_looks_like_totals_or_units_is_data(save):
    assert len(read_table(save("loss,cost\npartial,5\ntotal,90\ntotal,70\n"))) == 3
    with pytest.raises(InputError, match="line 2, column 'a': 'about 12'"):
        read_table(save("a,b,c\nabout 12,5kg,\n1,2,x\n3,4,y\n"))


def test_a_file_with_no_header_keeps_its_first_row(save):
    numbered = FRAME.set_axis([f"column{at}" for at in range(1, 6)], axis=1)
    assert_frame_equal(read_table(save(BODY)), numbered)
    with pytest.warns(Notice, match="line 3 is the first of data"):
        assert_frame_equal(read_table(save("Visits,,,,\n,,,,\n" + BODY)), numbered)


@pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("colour,size\nred,big\nblue,small\nred,small\n", ["colour", "size"], 3),
        ("red,big\nblue,small\nred,small\n", ["column1", "column2"], 3),
        ("0,1,2\n5.5,3,1\n2.5,7,0\n", ["0", "1", "2"], 2),
        ("0,1,2,class\n5.5,3,1,a\n2.5,7,0,b\n", ["0", "1", "2", "class"], 2),
        ("1,2,3\n4,5,6\n7,8,9\n", ["column1", "column2", "column3"], 3),
        ("1,2,3,a\n4,9,6,b\n7,1,9,a\n", ["column1", "column2", "column3", "column4"], 3),
        ("land,2019,2020,2021\nA,5,3,4\nB,1,7,2\n", ["land", "2019", "2020", "2021"], 2),
        (",x,y\n0,1.5,a\n1,2.5,b\n", ["column1", "x", "y"], 2),
        ('"x" "y"\n"1" 1.5 "a"\n"2" 2.5 "b"\n"3" 4 "a"\n', ["column1", "x", "y"], 3),
        ("Na,kind\n1.5,a\n2.5,b\n", ["Na", "kind"], 2),
        ("?,?,a\n1.5,2,b\n2.5,3,b\n", ["column1", "column2", "column3"], 3),
        ("body mass\n1.5\n2.5\n3\n", ["body mass"], 3),
        ("Made by,Ann\nOn,2024-01-01\n\nx,y\n1.5,a\n2,b\n3,a\n4,b\n", ["x", "y"], 4),
        ("Source: lab; version 2\nx;y\n1,5;a\n2;b\n3;a\n", ["x", "y"], 3),
        ("# Station 4\n# north, dry\nx,y\n1.5,a\n2,b\n3,a\n4,b\n5,a\n", ["x", "y"], 5),
        ("x\n1.5\n", ["x"], 1),
        (
            "day of visit;ward\n26 Apr 2023;O'Neil\n17 Feb 2023;O'Neil\n",
            ["day of visit", "ward"],
            2,
        ),
        ("Our latest survey\n\nfirst day;y\n13 Nov 2023;0\n28 Jul 2023;1\n", ["first day", "y"], 2),
        ("Made on Monday\n\nx y\nred a\nblue b\nred b\n", ["x", "y"], 3),
        ("Exported: 2024-01-05\n\n1.5|2\n3|4\n9|1\n", ["column1", "column2"], 3),
        ("Exported: today\nSource: lab, site 2\n\nx,y\nred,a\nblue,b\nred,b\n", ["x", "y"], 3),
        ("Unnamed: 0,x\n\n0,1.5\n\n1,2.5\n", ["Unnamed: 0", "x"], 2),
        ("x,y\nkg,\n1.5,0\n2.5,1\n", ["x", "y"], 2),
        ("a b,c d\ne f g,1\nh i,2\n", ["a b", "c d"], 2),
    ],
)
def test_the_header_is_told_from_data(save, content, names, rows):
    frame = read_table(save(content))
    assert (list(frame.columns), len(frame)) == (names, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n,,\n", "is empty"),
        (HEADER, "no rows of data"),
        (CLEAN + "1,2,2024-01-01,Köln,bad,more\n", "line 7 has too many cells.*'class'"),
        (CLEAN + "1,2,2024-01-01,Köln\n", "line 7 has too few cells.*'class'"),
        (HEADER + "1,2,2024-01-01,Köln,bad,more\n" + BODY, "line 2 has too many cells"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2 has too many cells"),
        ("a,b,c\n1,2,3\n4,5,6,7\n8,9\n1,2,3\n", "line 3 has too many cells"),
        (CLEAN.replace(",bad\n", ',"bad\n', 1), "line 3: a quotation mark.*never closed"),
        ("about 1,2,3\n4,5,6\n7,8,9\n", "line 1, column 'column1'.*--no-header"),
        (bytes(range(256)) * 4, "is not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "incomplete gzip"),
    ],
)
def test_a_fault_is_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


def test_a_path_that_is_no_file_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_lines_are_counted_as_the_file_has_them(save):
    table = load_table(save('Title\n\na,b,c\n1,"two\nlines",3\n\n2,x,4\n,,\n3,y,5\n'))
    assert table.lines.tolist() == [4, 7, 9]
    assert table.rows.tolist() == [1, 2, 4]
    assert dict(table.layout.describe())["Header"] == "line 3"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_far_down_the_file_settles_the_encoding(save, encoding):
    content = "n,city\n" + "1,Amsterdam and Rotterdam\n" * 8_000 + "2,Zürich\n" * 15_000
    assert read_table(save(content.encode(encoding)))["city"].iloc[-1] == "Zürich"


@pytest.mark.parametrize(
    ("cell", "encoding"), [*((cell, "cp1252") for cell in ("°C", "É", "£", "€")), ("≥5", "utf-8")]
)
def test_signs_do_not_mislead_the_encoding(save, cell, encoding):
    for rows in (1, 40):
        content = "id,name\n" + f"1,{cell}\n" * rows
        assert read_table(save(content.encode(encoding)))["name"].iloc[0] == cell


def test_each_inference_can_be_overridden(save):
    content = "a:b\n1:2\n3:4\n01/02/2024:1.500\n05/06/2024:-999\n03/02/2024:Москва\n"
    with pytest.warns(Notice, match="line 6.*'Москва' is not a number"):
        frame = read_table(
            save(content.encode("cp1251")),
            encoding="cp1251",
            separator=":",
            skip=3,
            header=False,
            dates="month-first",
            decimal=",",
            missing="-999",
            numeric=[2],
        )
    assert frame["column1"].dt.month.tolist() == [1, 5, 3]
    assert frame["column2"].equals(pd.Series([1500, None, None], dtype=float))
    assert list(read_table(save("7,5\n1,2\n3,9\n"), header=True)) == ["7", "5"]
    assert read_table(save(CLEAN), categorical="AGE")["age"].tolist()[:2] == ["34", "51"]


@pytest.mark.parametrize(
    "override",
    [{"encoding": "rot13"}, {"separator": "::"}, {"decimal": ";"}, {"skip": -1}, {"dates": "us"}],
)
def test_a_bad_override_is_named(save, override):
    with pytest.raises(InputError, match=f"^{next(iter(override))}="):
        read_table(save(CLEAN), **override)


def test_spaces_separate_numbers_with_decimal_commas(save):
    frame = read_table(save("1,5 2,25 a\n3,5 4,75 b\n" * 10))
    assert frame.iloc[1].tolist() == [3.5, 4.75, "b"]
    assert read_table(save("zone,n\n" + "Area 5,12\n" * 9)).iloc[0].tolist() == ["Area 5", 12]


@pytest.mark.parametrize("first", ["unknown,,", "-,-,-", "missing,unknown,c"])
def test_a_first_row_of_missing_values_is_not_dropped_as_units(save, first):
    with pytest.raises(InputError, match=r"line 2, column 'a': .* is not a number"):
        read_table(save(f"a,b,c\n{first}\n1,2,x\n3,4,y\n5,6,x\n"))


def test_a_keyword_of_another_reader_is_named(save):
    with pytest.raises(InputError, match=r"'sep' is not valid.*'separator'"):
        read_table(save(CLEAN), sep=";")
