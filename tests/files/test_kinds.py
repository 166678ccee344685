"""Numbers, dates and categories."""

import datetime
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin import InputError, Notice, read_table
from nearkin.io.layout import Layout
from nearkin.tables.names import tidy
from nearkin.tables.parsing.cells import GAPS, TextCells
from nearkin.tables.parsing.dates import DateCells
from nearkin.tables.parsing.kinds import parse_column
from nearkin.tables.parsing.numbers import NumberCells
from tests.files.samples import column

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
NAN = math.nan
MANY = [str(number) for number in range(20, 50)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "?", "NA", "n/a", "", "NaN", "null", "2"], [1, *[NAN] * 6, 2]),
        (["1e3", "-.5", "+2.", "−3", "１２"], [1000, -0.5, 2, -3, 12]),
        (["1,234", "5.5"], [1234, 5.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234,567", "12,34,567", "1'234", "1 234.5"], [1234567, 1234567, 1234, 1234.5]),
        (["1.234", "2"], [1.234, 2]),
        (["$1,200.50", "-$3", "", "$ 4"], [1200.5, -3, NAN, 4]),
        (["45%", "7.5 %"], [0.45, 0.075]),
        ([f"{number} kg" for number in MANY], list(range(20, 50))),
        ([number.zfill(5) for number in MANY], list(range(20, 50))),
        (["", "?"], [NAN, NAN]),
    ],
)
def test_numbers(save, cells, values):
    np.testing.assert_array_equal(read_table(save(column(*cells)))["x"], values)


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "NA", "n/a", "some"],
        ["None", "NA"],
        ["007", "008", "7"],
        ["+", "-", "-1", "+", "-"],
        ["TRUE", "false"],
        ["1a", "2a"],
        ["1.2.3", "1.10.2"],
        ["10-19", "20-29"],
        ["2", "3", "4", "5more"] * 5,
    ],
)
def test_categories_are_kept_as_typed(save, cells):
    assert read_table(save(column(*cells)))["x"].tolist() == cells


@pytest.mark.parametrize("stray", ["about 12", "12 kg", "#DIV/0!", "<5", "1_000", "-"])
@pytest.mark.parametrize("numbers", [MANY, ["1", "2"] * 3, MANY * 40])
def test_a_stray_cell_among_numbers_is_named(save, stray, numbers):
    with pytest.raises(InputError, match=f"line {len(numbers) + 2}, column 'x': '{stray}' is not"):
        read_table(save(column(*numbers, stray, stray)))


def test_numbers_with_many_words_become_categories_aloud(save):
    with pytest.warns(Notice, match="line 32, column 'x': 'PC 20'.*read as categories"):
        frame = read_table(save(column(*MANY, *(f"PC {number}" for number in MANY[:12]))))
    assert frame["x"].iloc[0] == "20"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (column("9,500", "1,234"), "line 2, column 'x': '9,500' may have a decimal comma"),
        ("x;y\n9;a\n1.200;b\n", "line 3, column 'x': '1.200' may have a decimal point"),
        (column("1.5", "2.5", "3,5"), "line 4, column 'x': '3,5' does not fit"),
        (column("1", "-inf"), "line 3, column 'x': the number is infinite"),
        (column("1.5", "1e999"), "line 3, column 'x': the number is infinite"),
        (column("01/02/2024", "03/04/2024"), "line 2, column 'x'.*--dates day-first"),
        (column("01.02.2024", "03.04.2024"), "line 2, column 'x'.*--dates day-first"),
        (column("13/01/2024", "14/01/2024", "01/15/2024"), "line 4.*day-first order"),
        (column("2024-01-01", "2024-02-30", "2024-03-01"), "line 3.*is not a date"),
        (column("2024-01-01", "soon", "2024-03-01"), "line 3.*is not a date"),
    ],
)
def test_an_ambiguous_cell_is_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_table(save(content))


def test_amounts_in_mixed_units_become_categories_aloud(save):
    with pytest.warns(Notice, match="amounts with 'kg' and 'lb'"):
        frame = read_table(save(column(*(f"{number} kg" for number in MANY), "90 lb")))
    assert frame["x"].iloc[-1] == "90 lb"


def test_one_column_settles_another(save):
    frame = read_table(save("a;b;c;d\n1.200;0,5;01/02/2024;13/01/2024\n950;2;03/02/2024;?\n"))
    assert frame["a"].tolist() == [1200, 950]
    assert frame["c"].dt.day.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("31 January 2024", "2024-01-31"),
        ("Wed, Jan 31st, 2024", "2024-01-31"),
        ("31-Jan-24", "2024-01-31"),
        ("31JAN2024", "2024-01-31"),
        ("1/31/99", "1999-01-31"),
        ("13/01/55", "1955-01-13"),
        ("13.2.24", "2024-02-13"),
        ("03/2024", "2024-03-01"),
        ("1st of March 2024", "2024-03-01"),
        ("Mon Jan 15 10:00:00 2024", "2024-01-15 10:00"),
        ("20240115T100000Z", "2024-01-15 10:00"),
        ("2024/1/31", "2024-01-31"),
        ("Sept 2024", "2024-09-01"),
        ("2024-09", "2024-09-01"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("31.01.2024 7:05:09", "2024-01-31 07:05:09"),
        ("2024-01-31T10:00:00+02:00", "2024-01-31 08:00"),
        ("2024-01-31 10:00:00.123456789", "2024-01-31 10:00:00.123456"),
    ],
)
def test_dates(save, cell, moment):
    read = read_table(save(column(cell, "9999-12-31", "n/a")))["x"]
    assert read.tolist() == [pd.Timestamp(moment), pd.Timestamp("9999-12-31"), pd.NaT]


def place(count):
    return Layout("file", "text", names=("x",)).location(0, np.arange(count))


@given(
    st.lists(st.decimals(-(10**9), 10**9, places=4).map(lambda d: d.normalize()), min_size=1),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " ")]),
)
@settings(max_examples=150)
def test_numbers_in_any_notation_read_back_or_are_refused(numbers, notation):
    marks = str.maketrans({".": notation[0], ",": notation[1]})
    numerals = parse_column(
        TextCells.of([f"{one:,f}".translate(marks) for one in numbers]), place(len(numbers))
    )
    assert numerals.own_mark() in (None, notation[0])
    try:
        values = numerals.read(numerals.own_mark(), place(len(numbers)), ";")
    except InputError:
        assert numerals.own_mark() is None
        values = numerals.read(notation[0], place(len(numbers)), ";")
    assert values.tolist() == [float(one) for one in numbers]


@given(
    st.lists(
        st.dates(datetime.date(1940, 1, 1), datetime.date(2039, 1, 1)), min_size=1, max_size=6
    ),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%Y", "%Y-%m-%d", "%b %d, %Y"]),
)
@settings(max_examples=100)
def test_day_and_month_are_never_swapped(days, form):
    dates = parse_column(TextCells.of([day.strftime(form) for day in days]), place(len(days)))
    both_fit = form[:2] in ("%d", "%m") and all(day.day <= 12 for day in days)
    if both_fit and any(day.day != day.month for day in days):
        with pytest.raises(InputError, match="--dates"):
            dates.read(dates.own_order(), place(len(days)))
        return
    assert dates.read(dates.own_order(), place(len(days))).astype("M8[D]").tolist() == days


PIECES = [
    *"0123456789",
    *".,-+/:e%$ '",
    "００",
    "²",
    "٣",
    "NA",
    "inf",
    "Jan",
    "2024",
    "T",
    "kg",
    "?",
]
CELLS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=5)


@given(st.lists(CELLS, min_size=1, max_size=6))
@settings(max_examples=400)
def test_typing_never_crashes_and_never_loses_a_cell(cells):
    cells = [cell.replace("\0", "") for cell in cells]
    where = place(len(cells))
    try:
        reading = parse_column(TextCells.of(cells), where)
        if isinstance(reading, NumberCells):
            values, gaps = reading.read(reading.own_mark(), where, ";"), GAPS
        elif isinstance(reading, DateCells):
            values, gaps = reading.read(reading.own_order(), where), GAPS
        else:
            values, gaps = reading.categories(), {"", "?"}
    except InputError as error:
        assert "column 'x'" in str(error)
    else:
        assert pd.isna(values).tolist() == [tidy(cell).lower() in gaps for cell in cells]


def test_years_of_two_digits_are_read_aloud(save):
    with pytest.warns(Notice, match="line 3, column 'x': '24-01-15' is read as 2015-01-24"):
        read_table(save(column("", "24-01-15", "23-11-30")))


@pytest.mark.parametrize("mark", ["-", "<0.5", "unknown"])
@pytest.mark.parametrize("count", [15, 300])
def test_a_mark_among_many_numbers_is_named_however_often_it_is_used(save, mark, count):
    with pytest.raises(InputError, match=f"line 32, column 'x': '{mark}' is not a number"):
        read_table(save(column(*MANY, *[mark] * count)))


def test_points_that_may_group_thousands_are_read_aloud(save):
    with pytest.warns(Notice, match="having a decimal point.*--decimal ,"):
        read_table(save("x\ty\n1.200\ta\n12.000\tb\n"))
