import datetime as dt
import json
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nearkin import InputError, read_table
from nearkin.io.datasets import load_datasets
from nearkin.io.options import ReadOptions
from nearkin.io.training import read_training
from tests.cli.running import refusal, run
from tests.files.samples import queries

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")

SALES = pd.DataFrame(
    {
        "amount": np.arange(24) * 7 % 24 + 0.5,
        "shop": np.repeat([2, 10, 31], 8),
        "town": np.tile(np.repeat(["A/B", "São Paulo"], 4), 3),
        "size": ["small", "large"] * 12,
    }
)


@pytest.fixture
def written(tmp_path):
    def write(columns, **settings):
        pq.write_table(pa.table(columns), tmp_path / "t.parquet", **settings)
        return tmp_path / "t.parquet"

    return write


def test_far_int96_dates_do_not_wrap(written):
    days = [dt.datetime(1, 1, 1), dt.datetime(2020, 5, 6, 7, 8, 9), dt.datetime(9999, 12, 31)]
    path = written({"until": days}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(path)["until"].to_numpy().tolist() == days


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: pa.array(np.array([1.5, 0], "float16"), mask=np.array([False, True])), 1.5),
        (lambda: pa.array([Decimal("0.1"), None], pa.decimal256(50, 30)), 0.1),
        (lambda: pa.array([2**64 - 1, None], pa.uint64()).cast("string"), str(2**64 - 1)),
        (lambda: pa.array([dt.date(1500, 1, 2), None], pa.date64()), dt.datetime(1500, 1, 2)),
        (lambda: pa.array(["Köln".encode(), None]), "Köln"),
        (lambda: pa.array([b"\xff\x01", None], pa.binary(2)), "ff01"),
        (lambda: pa.array(["north", None], pa.large_string()), "north"),
        (lambda: pa.array([["red", "round"], None]), "red, round"),
        (lambda: pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())), "('a', 1)"),
    ],
)
def test_logical_types(written, make, expected):
    column = read_table(written({"x": make(), "y": [1, 2]}))["x"]
    assert column[0] == expected
    assert pd.isna(column[1])


@pytest.mark.skipif(not hasattr(pa, "json_"), reason="this pyarrow does not write them")
def test_newer_logical_types(written):
    code = uuid.UUID(int=2**100)
    columns = {
        "code": pa.array([code.bytes], pa.uuid()),
        "json": pa.array([json.dumps({"a": 1})], pa.json_()),
        "view": pa.array(["north"], pa.string_view()),
        "flag": pa.array([1], pa.int8()).cast(pa.bool8()),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[1.0, 2]])),
    }
    *texts, tensor = read_table(written(columns)).iloc[0]
    assert texts == [str(code), '{"a": 1}', "north", "True"]
    assert tensor.tolist() == [1, 2]


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(20)])
def test_long_codes_stay_apart(written, kind):
    codes = [5, 6] + [7_300_000_000_000_000_001 + at % 3 for at in range(12)]
    frame = read_table(written({"lot": pa.array(codes, kind)}, row_group_size=2))
    assert frame["lot"].tolist() == list(map(str, codes))


def test_a_time_of_day_is_read_as_it_is_from_text(written, save):
    times = [dt.time(hour, 30, 15) for hour in range(24)]
    typed = "at,n\n" + "".join(f"{time},1\n" for time in times)
    assert_frame_equal(read_table(written({"at": times, "n": [1] * 24})), read_table(save(typed)))


def test_the_members_of_a_struct_are_columns(written):
    homes = [{"city": "Oslo", "in": {"floor": 3}}, None, {"city": "Rome", "in": {"floor": 1}}]
    frame = read_table(written({"home": homes, "n": [1, 2, 3]}))
    assert list(frame) == ["home.city", "home.in.floor", "n"]
    assert frame.dropna().to_numpy().tolist() == [["Oslo", 3, 1], ["Rome", 1, 3]]


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.large_list(pa.int16())])
def test_lists_of_numbers_stay_intact(written, kind):
    lists = [[1, 2], None, [3, 4], [5, 6], [1, 2]]
    path = written({"v": pa.array(lists, kind), "y": list("ababa")}, row_group_size=2)
    table = read_training(path, "y")
    for frame in (read_table(path), table.X, queries(path, table, block_rows=3)):
        assert [v.tolist() if np.ndim(v) else None for v in frame["v"]] == lists
    with pytest.raises(InputError, match="'v' holds lists of numbers"):
        read_training(path, "v")


def test_a_decimal_comma_applies_to_text_alone(written):
    stored = {"cost": [Decimal("2.375"), Decimal("4.000")], "mass": [1.125, 2], "y": ["a", "b"]}
    path, comma = written({"fee": ["0,5", "1,25"]} | stored), ReadOptions(decimal=",")
    table = read_training(path, "y", comma)
    for frame in (table.X, queries(path, table, comma)):
        assert frame.iloc[0].tolist() == [0.5, 2.375, 1.125]


@pytest.mark.parametrize("index", [pd.RangeIndex(100, 148, 2), pd.Index(list(range(48, 0, -2)))])
def test_a_named_index_stands_first(tmp_path, index):
    SALES.set_axis(index.rename("sale")).to_parquet(tmp_path / "t.parquet", row_group_size=5)
    table = read_training(tmp_path / "t.parquet", "last", id_column="sale")
    assert (table.target_name, table.layout.names[0]) == ("size", "sale")
    assert table.ids.tolist() == list(map(str, index))


def test_the_types_that_pandas_notes(tmp_path):
    months = pd.period_range("2023-11", periods=3, freq="M")
    pd.DataFrame({"month": months, "grade": pd.Categorical([3, 1, 3])}).to_parquet(tmp_path / "t")
    frame = read_table(tmp_path / "t")
    assert frame["month"].tolist() == months.to_timestamp().tolist()
    assert frame["grade"].tolist() == ["3", "1", "3"]


def test_a_partitioned_folder_is_the_table_that_was_written(tmp_path):
    folder, csv, model = tmp_path / "sales", tmp_path / "sales.csv", tmp_path / "m.nearkin"
    SALES.to_parquet(folder, partition_cols=["shop", "town"])
    SALES.to_csv(csv, index=False)
    assert_frame_equal(read_table(folder), read_table(csv))
    assert [table.X.shape for table in load_datasets([folder, tmp_path])] == [(24, 3)] * 3
    run("fit", folder, "--target", "last", "--model", "knn", "-o", model)
    assert run("predict", model, folder).stdout == run("predict", model, csv).stdout
    assert "São Paulo" in run("explain", model, folder, "--row", 5).stdout
    assert "an input" in refusal("predict", model, folder, "-o", next(folder.rglob("*.parquet")))


def test_parts_may_differ_in_types_but_not_in_names(tmp_path):
    day = dt.datetime(2020, 1, 2)
    for key, columns in {
        "007": {"n": [1], "day": [None]},
        "__HIVE_DEFAULT_PARTITION__": {"day": [day], "n": [2.5]},
    }.items():
        (tmp_path / f"ward={key}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"ward={key}" / "0.parquet")
    frame = read_table(tmp_path)
    assert [row.dropna().tolist() for _, row in frame.iterrows()] == [["007", 1], [2.5, day]]
    pq.write_table(pa.table({"n": [3]}), tmp_path / "other.parquet")
    with pytest.raises(InputError, match=r"not parts of one table .*day"):
        read_table(tmp_path)


def test_a_folder_of_several_tables_is_not_taken_for_one(tmp_path):
    for name in ("north", "south"):
        SALES.to_parquet(tmp_path / f"{name}.parquet")
    assert [table.name for table in load_datasets([tmp_path])] == ["north", "south"]


def test_a_delta_lake_table_is_refused(written, tmp_path):
    written({"n": [1]})
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        read_table(tmp_path)


def test_a_repeated_name_is_refused(tmp_path):
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="two columns called 'a'"):
        read_table(tmp_path / "t.parquet")
