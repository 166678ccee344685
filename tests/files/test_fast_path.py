"""pandas' parser must never disagree with the csv module, in blocks of any size."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin import InputError, read_table
from nearkin.io.formats import delimited
from nearkin.io.options import ReadOptions
from tests.files.samples import read_queries

WORDS = st.text("ab 07,;\"\n'é#\\", max_size=4) | st.sampled_from(["True", "NA", "1.0", "007"])
NUMBERS = st.floats(allow_nan=False, allow_infinity=False).map(repr) | st.sampled_from(["", "N/a"])


@given(
    rows=st.lists(st.tuples(WORDS, NUMBERS, WORDS), max_size=6),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block_rows=st.sampled_from([1, 2, None]),
)
@settings(max_examples=80)
def test_any_cells_come_back(tmp_path_factory, rows, separator, quoting, block_rows):
    rows = [("first", "0.5", "row"), *rows, ("last", "2.5", "row")]
    content = io.StringIO()
    csv.writer(content, delimiter=separator, quoting=quoting).writerows([("a", "x", "b"), *rows])
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_bytes(content.getvalue().encode())
    options = ReadOptions(separator=separator, encoding="utf-8")
    kinds = {"x": "number", "a": "category"}
    blocks = list(read_queries(path, kinds, None, options, carry=["a", "b"], block_rows=block_rows))
    carried = pd.concat([block.carried for block in blocks])
    assert [(a.strip(), b.strip()) for a, b in carried.to_numpy()] == [
        (a.strip(), b.strip()) for a, _, b in rows
    ]
    expected = [np.nan if x in ("", "N/a") else float(x) for _, x, _ in rows]
    # pandas 2 may round the seventeenth digit the other way.
    read = np.concatenate([block.X["x"] for block in blocks])
    np.testing.assert_allclose(read, expected, rtol=1e-15)


@pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
@given(st.lists(st.sampled_from([*'1,,,\n\n" a.', "2.5,b\n", "2.5,b\n"]), max_size=10).map("".join))
@settings(max_examples=100)
def test_both_parsers_give_one_table_or_one_message(tmp_path_factory, tail):
    path = tmp_path_factory.getbasetemp() / "tail.csv"
    path.write_text("x,y\n" + "1.5,a\n" * 6 + tail)

    def outcome():
        try:
            return read_table(path, separator=",").to_csv()
        except InputError as error:
            return str(error)

    fast = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "fast_block", lambda *_: None)
        assert outcome() == fast


def test_a_late_change_of_kind_is_seen_in_every_row(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 8_000)
    early = "".join(f"{n}.50,{n}.5,,a\n" for n in range(1_200))
    late = "".join(f'w{n},"1,{n:03}.5",2024-01-31,007\n' for n in range(1_000))
    with pytest.warns(match="column 'a'.*read as categories"):
        frame = read_table(save("a,b,c,d\n" + early + late))
    assert frame.iloc[0, [0, 1, 3]].tolist() == ["0.50", 0.5, "a"]
    assert frame.iloc[-1].tolist() == ["w999", 1999.5, pd.Timestamp("2024-01-31"), "007"]
