import csv
import io
import os

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nearkin import InputError, read_table
from nearkin.render.spreadsheet import write_csv, write_table
from tests.files.samples import FRAME


def written(frames):
    stream = io.BytesIO()
    write_csv(frames, stream)
    return list(csv.reader(io.StringIO(stream.getvalue().decode())))


@pytest.mark.parametrize(
    "cell", ["+", "-", "-1", "+1.5e3", "007", "NA", "<script>", "$x^$", 'a "b",\nc', "é;"]
)
def test_harmless_text_is_unchanged(cell):
    assert written(pd.DataFrame({cell: [cell]})) == [[cell], [cell]]


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("=1+1", "'=1+1"),
        ("+A1", "'+A1"),
        ("-1+1", "'-1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\t=1", "'\t=1"),
        ("\x1b[31mred\r\x9b", r"\x1b[31mred\r\x9b"),
    ],
)
@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_formulas_and_escapes_stay_text(cell, shown, dtype):
    assert written(pd.DataFrame({cell: [cell]}, dtype=dtype)) == [[shown], [shown]]


def test_numbers_keep_their_digits_and_gaps_keep_their_rows():
    assert written(pd.DataFrame({"x": [0.1 + 0.2, np.nan, -1e-300]})) == [
        ["x"],
        ["0.30000000000000004"],
        [""],
        ["-1e-300"],
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.csv.gz", "t.parquet"])
def test_blocks_read_back_as_one_table(tmp_path, name):
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    write_table((part for part in (FRAME[:2], FRAME[2:])), tmp_path / name)
    assert_frame_equal(read_table(tmp_path / name), FRAME)


def test_parquet_takes_blocks_with_other_categories_and_keeps_text_raw(tmp_path):
    pytest.importorskip("pyarrow")
    first = pd.DataFrame({"c": pd.Categorical(["=1+1"]), "d": [None]})
    write_table([first, pd.DataFrame({"c": pd.Categorical(["b"]), "d": ["x"]})], tmp_path / "t.pq")
    assert pd.read_parquet(tmp_path / "t.pq").fillna("").to_dict("list") == {
        "c": ["=1+1", "b"],
        "d": ["", "x"],
    }


def test_a_fault_in_a_later_block_leaves_the_old_file(save):
    def blocks():
        yield FRAME
        raise InputError("a bad cell")

    path = save("old")
    with pytest.raises(InputError):
        write_table(blocks(), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a pipe"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
