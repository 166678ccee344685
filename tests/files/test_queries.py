import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nearkin import InputError, Notice
from nearkin.io.options import ReadOptions
from nearkin.io.training import read_training
from tests.files.samples import FRAME, ROWS, plain, queries, read_queries, text

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
GERMAN = "x;day;y\n0,5;13.01.2024;a\n1.200,5;14.02.2024;b\n"


@pytest.fixture
def table(save):
    return read_training(save(text(), "train.csv"), "class")


@pytest.mark.parametrize("block_rows", [1, 2, None])
@pytest.mark.parametrize(
    "content",
    [
        text(),
        text([[name.upper() for name in ROWS[0]][::-1], *(row[::-1] for row in ROWS[1:])]),
        text([*row, "extra"] for row in ROWS),
        text(ROWS[1:]),
        text(row[:-1] for row in ROWS[1:]),
        text((row[:-1] for row in ROWS[1:]), end=",\n"),
        text(separator=";").replace(".", ",") + ";;;;\n\n;;;;\n",
        text() + "Total,97151.5,,,\n,,,,\n",
    ],
)
def test_the_training_rows_read_the_same_in_any_form(save, table, content, block_rows):
    assert_frame_equal(queries(save(content), table, block_rows=block_rows), plain(table.X))


@pytest.mark.parametrize("header", ["age,income,visit,city\n", ""])
def test_one_row_is_read_with_the_kinds_of_the_model(save, table, header):
    X = queries(save(header + "34,?,,?\n"), table)
    assert X.dtypes.equals(plain(table.X).dtypes)
    assert X.iloc[0].dropna().tolist() == [34]
    assert queries(save(header + "34,1,,007\n"), table)["city"].tolist() == ["007"]


@pytest.mark.parametrize("block_rows", [1, 2, None])
def test_bare_separators_between_rows_are_a_missing_row(save, table, block_rows):
    path = save(text(ROWS[:2]) + ",,,,\n\n,,\n" + text(ROWS[2:3]) + ",,,,\n,,,,\n")
    blocks = list(read_queries(path, table.kinds, block_rows=block_rows))
    X = pd.concat([block.X for block in blocks])
    assert X.isna().all(axis=1).tolist() == [False, True, True, False]
    assert np.concatenate([block.rows for block in blocks]).tolist() == [1, 2, 3, 4]
    assert np.concatenate([block.lines for block in blocks]).tolist() == [2, 3, 5, 6]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("age,visit,city\n1,,x\n", "lacks 1 column that the model needs: 'income'"),
        ("a,b,c,d\n1,2,,x\n", "lacks 4 columns"),
        ("1,2\n", "has 2 columns and none of the model's column names"),
        ("Age,AGE,income,visit,city\n1,2,3,,x\n", "each could be 'age'"),
        ("age,income,visit,city\n1,12 kg,,x\n", "line 2, column 'income': '12 kg' is not a number"),
        ("age,income,visit,city\n1,2,45322,x\n", "line 2, column 'visit': '45322' is not a date"),
        ("age,income,visit,city\n1,2,01/02/2024,x\n", "line 2, column 'visit'.*--dates"),
        ("age;income;visit;city\n1;1,200;;x\n", "line 2, column 'income'.*--decimal"),
        ("age,income,visit,city\n", "no rows of data"),
    ],
)
def test_a_fault_is_named(save, table, content, message):
    with pytest.raises(InputError, match=message):
        queries(save(content), table)


def test_the_training_file_settles_what_a_small_file_leaves_open(save):
    table = read_training(save(GERMAN, "train.csv"), "y")
    with pytest.warns(Notice, match="as in the training file") as notices:
        X = queries(save("x;day\n1.200;01.02.2024\n1,200;02.03.2024\n"), table, block_rows=1)
    assert len(notices) == 2
    assert (X["x"].tolist(), X["day"].dt.month.tolist()) == ([1200, 1.2], [2, 3])


def test_a_files_own_evidence_outranks_the_training_file(save):
    table = read_training(save(GERMAN, "train.csv"), "y")
    content = "x;day\n" + "1.200;01.02.2024\n" + "0.5;01.02.2024\n" * 1_100 + "2;01.13.2024\n"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        X = queries(save(content), table, block_rows=500)
    assert X.iloc[0].tolist() == [1.2, pd.Timestamp("2024-01-02")]


def test_a_late_cell_against_a_borrowed_mark_is_refused(save):
    table = read_training(save(GERMAN, "train.csv"), "y")
    with pytest.raises(InputError, match=r"line 1102, column 'x': '0\.5' does not fit"):
        queries(save("x;day\n" + "1.200;\n" * 1_100 + "0.5;\n"), table)


def test_units_and_missing_words_are_remembered(save):
    content = "price,t,y\n$1.5,-999,a\n$3,4,b\n"
    table = read_training(save(content, "train.csv"), "y", ReadOptions(missing=["-999"]))
    X = queries(save("price,t\n$2,-999.0\n3,5\n"), table)
    np.testing.assert_array_equal(X, [[2, np.nan], [3, 5]])
    with pytest.raises(InputError, match="'€2' is not a number"):
        queries(save("price,t\n€2,1\n"), table)


def test_files_with_no_header_may_lack_the_target_or_the_row_number(save):
    rows = [[n + 1, 1.5 + n / 100, 70 + n % 3, n % 2] for n in range(20)]
    table = read_training(save(text(rows), "train.csv"), "last")
    for part in (slice(None), slice(0, 3), slice(1, 4), slice(1, 3)):
        X = queries(save(text(row[part] for row in rows[10:11])), table)
        assert X.to_dict("list") == {"column2": [1.6], "column3": [71]}
    with pytest.raises(InputError, match=r"could be .* or .*Add a header"):
        queries(save("500,500,500\n"), table)


def test_one_row_of_words_is_data(save):
    table = read_training(save("red,big,a\nred,small,b\nblue,big,a\n", "train.csv"), "last")
    assert queries(save("blue,small\n"), table).to_numpy().tolist() == [["blue", "small"]]


def test_one_column_with_spaces_or_commas_is_not_split(save):
    for kind, cell, value in [("number", "1,5", 1.5), ("category", "New York", "New York")]:
        (block,) = read_queries(save(f"x\n{cell}\n{cell}\n"), {"x": kind})
        assert block.X["x"].tolist() == [value, value]


def test_columns_are_carried_as_typed(save, table):
    path = save("ref,age,income,visit,city\n007,34,1.50,,NA\nNA,51,?,,x\n")
    (block,) = read_queries(path, table.kinds, carry=["REF", 3])
    assert block.carried.to_dict("list") == {"ref": ["007", "NA"], "income": ["1.50", "?"]}
    np.testing.assert_array_equal(block.X["income"], [1.5, np.nan])


def test_parquet_comes_in_blocks_with_its_own_types_carried(tmp_path, table):
    pytest.importorskip("pyarrow")
    FRAME.assign(ref=2**60 + np.arange(5), tags=[[1]] * 5).to_parquet(tmp_path / "t.parquet")
    assert_frame_equal(queries(tmp_path / "t.parquet", table, block_rows=2), plain(table.X))
    blocks = read_queries(tmp_path / "t.parquet", table.kinds, carry=["ref"], block_rows=3)
    assert [(block.carried["ref"] - 2**60).tolist() for block in blocks] == [[0, 1, 2], [3, 4]]


@pytest.mark.parametrize("damage", [{"positions": {"age": 99}}, {"ranges": 3}, {"decimal": "x"}])
def test_a_damaged_record_of_the_training_file_is_refused(save, table, damage):
    with pytest.raises(InputError, match="damaged"):
        next(read_queries(save(text()), table.kinds, table.table_format | damage))


def test_columns_forced_to_be_numbers_are_remembered(save):
    path = save("x,y\n1.5,a\nlost,b\n3,a\n4,b\n")
    table = read_training(path, "y", ReadOptions(numeric=["X"]))
    np.testing.assert_array_equal(queries(path, table)["x"], [1.5, np.nan, 3, 4])


def test_a_column_that_was_empty_in_training_may_hold_anything(save):
    table = read_training(save("x,notes,y\n1.5,,a\n3,,b\n", "train.csv"), "y")
    X = queries(save("x,notes\n2,call back\n4,inf\n"), table)
    np.testing.assert_array_equal(X, [[2, np.nan], [4, np.nan]])


def test_a_percentage_without_its_sign_is_not_read_a_hundred_times_too_large(save):
    table = read_training(save("x,z,y\n10%,1,a\n45%,2,b\n", "train.csv"), "y")
    assert queries(save("x,z\n0.3,1\n250%,2\n"), table)["x"].tolist() == [0.3, 2.5]
    with pytest.raises(InputError, match=r"line 3, column 'x': '30.5' lacks the % sign"):
        queries(save("x,z\n0.3,1\n30.5,2\n"), table)


@pytest.mark.parametrize(("trained", "new"), [("", "colour,size\n"), ("colour,size,y\n", "")])
def test_the_models_categories_tell_a_header_from_a_row_of_words(save, trained, new):
    table = read_training(save(trained + "red,big,a\nblue,small,b\n" * 3, "train.csv"), "last")
    X = queries(save(new + "red,big\nblue,small\n"), table)
    assert X.to_numpy().tolist() == [["red", "big"], ["blue", "small"]]
