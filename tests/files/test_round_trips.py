"""A random typed table, written to each typed format in varied ways, is read back the same."""

import datetime as dt
from itertools import groupby

import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from nearkin import read_table

openpyxl = pytest.importorskip("openpyxl")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pytest.importorskip("python_calamine")
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")

WORDS = ["north", "São Paulo", "it's", 'a "b"', "x,y", "50% off", "{z}", "back\\slash", "a\tb"]
VALUES = {
    "whole": st.integers(-(10**12), 10**12),
    "real": st.integers(-(10**9), 10**9).map(lambda thousandths: thousandths / 1000),
    "date": st.datetimes(dt.datetime(1901, 1, 1), dt.datetime(9999, 12, 31)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
    "word": st.sampled_from(WORDS),
}


@st.composite
def tables(draw):
    """The kind and the values of each column. The first has no gaps, so no row is empty."""
    rows = draw(st.integers(2, 12))
    table = {"count": ("whole", draw(st.lists(VALUES["whole"], min_size=rows, max_size=rows)))}
    for name in draw(st.lists(st.sampled_from(WORDS), unique=True, min_size=1, max_size=4)):
        kind = draw(st.sampled_from(list(VALUES)))
        rest = st.lists(st.none() | VALUES[kind], min_size=rows - 1, max_size=rows - 1)
        table[f"{name} {kind}"] = kind, [draw(VALUES[kind]), *draw(rest)]
    return table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("round") / "table"


def assert_read_back(path, table):
    frame = read_table(path)
    assert list(frame) == list(table)
    for name, (_, values) in table.items():
        assert [None if pd.isna(value) else value for value in frame[name]] == values


@given(tables(), st.data())
def test_parquet(path, table, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    arrays, encodings = {}, {}
    for name, (kind, values) in table.items():
        array = pa.array(values)
        if kind == "word":
            array = array.cast(one_of("string", "large_string", "binary"))
            encodings[name] = one_of("PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY")
        elif kind == "date":
            array = array.cast(pa.timestamp(one_of("s", "ms", "us"), one_of(None, "UTC", "+02:00")))
        elif one_of(False, True):
            array = array.cast("string").cast(pa.decimal128(one_of(18, 30), 3))
        else:
            packed = "DELTA_BINARY_PACKED" if kind == "whole" else "BYTE_STREAM_SPLIT"
            encodings[name] = one_of("PLAIN", packed)
        arrays[name] = array
    pq.write_table(
        pa.table(arrays),
        path,
        row_group_size=one_of(1, 5, 100),
        compression=one_of("none", "snappy", "zstd", "gzip"),
        data_page_version=one_of("1.0", "2.0"),
        store_schema=one_of(True, False),
        use_deprecated_int96_timestamps=one_of(False, True),
        **one_of({}, {"use_dictionary": False, "column_encoding": encodings}),
    )
    # Old versions of pyarrow write INT96 times before 1970 wrongly.
    written = pq.read_table(path, coerce_int96_timestamp_unit="us")
    for name in (name for name, (kind, _) in table.items() if kind == "date"):
        assume(written[name].cast("timestamp[us]").to_pylist() == table[name][1])
    assert_read_back(path, table)


@given(tables(), st.integers(1, 3), st.integers(1, 3), st.booleans(), st.booleans())
def test_workbook(path, table, top, left, merged, titled):
    book = openpyxl.Workbook()
    sheet = book.active
    if titled:
        sheet.cell(1, left, "Yearly report")
        sheet.merge_cells(None, 1, left, 1, left + len(table) - 1)
        top += 2
    for column, (name, (_, values)) in enumerate(table.items(), start=left):
        for row, value in enumerate([name, *values], start=top):
            sheet.cell(row, column, value)
        row = top + 1
        for _, run in groupby(values if merged and column > left else ()):
            if (length := len(list(run))) > 1:
                sheet.merge_cells(None, row, column, row + length - 1, column)
            row += length
    book.save(path)
    assert_read_back(path, table)


DATE_FORMS = {
    "": "%Y-%m-%dT%H:%M:%S",
    "dd/MM/yyyy HH:mm:ss": "%d/%m/%Y %H:%M:%S",
    "M.d.yyyy 'at' h:mm:ss a": "%m.%d.%Y at %I:%M:%S %p",
    "EEE, dd MMM yyyy HHmmssZ": "%a, %d %b %Y %H%M%S+0000",
}


@given(
    tables(),
    st.sampled_from([",", ", ", "\t", " ,\t"]),
    st.sampled_from("'\""),
    st.sampled_from(list(DATE_FORMS)),
    st.sampled_from(["", " % it's a note", ", {2.5}", " {3}% weighted"]),
    st.booleans(),
    st.booleans(),
)
def test_arff(path, table, separator, quote, date_form, ending, sparse, nominal):
    def spelt(value):
        if isinstance(value, dt.datetime):
            value = value.strftime(DATE_FORMS[date_form])
        if not isinstance(value, str):
            return "?" if value is None else str(value)
        for sign in "\\'\"%":
            value = value.replace(sign, f"\\{sign}")
        return quote + value.replace("\t", "\\t") + quote

    declared = {
        "whole": "INTEGER",
        "real": "real % a note",
        "date": f"date {spelt(date_form)}" if date_form else "date",
        "word": "{" + ", ".join(map(spelt, WORDS)) + "}" if nominal else "string",
    }
    lines = ["% A table", "@RELATION 'a table'"]
    lines += [f"@attribute\t{spelt(name)} {declared[kind]}" for name, (kind, _) in table.items()]
    lines += ["", "@data"]
    zeros = (0, WORDS[0]) if nominal else (0,)
    for row in zip(*(values for _, values in table.values()), strict=True):
        given = (f"{at} {spelt(value)}" for at, value in enumerate(row) if value not in zeros)
        cells = "{" + separator.join(given) + "}" if sparse else separator.join(map(spelt, row))
        lines.append(cells + ending)
    path.write_text("\n".join(lines), encoding="utf-8")
    assert_read_back(path, table)
