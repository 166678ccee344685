import numpy as np
import pandas as pd
import pytest

from nearkin import InputError, Notice
from nearkin.io.datasets import load_datasets
from nearkin.io.source_names import BUNDLED
from tests.evaluate.openml_stand_in import serve
from tests.evaluate.tables import blobs, write_suite
from tests.real_data import real_table, shared_path

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


@pytest.mark.parametrize("suite", ["uci20", "regression"])
def test_a_real_suite_is_read_as_its_catalog_says(suite):
    for table in load_datasets([shared_path(f"data/{suite}")]):
        X, y = real_table(suite, table.name)
        assert list(table.X.select_dtypes("number")) == list(X.select_dtypes("number"))
        pd.testing.assert_frame_equal(table.X.astype(X.dtypes), X)
        assert list(table.y) == pytest.approx(list(y))


def test_a_catalog_also_describes_a_file_named_alone(tmp_path):
    X, y = blobs()
    suite = write_suite(tmp_path / "suite", {"coded": (X.assign(code=["1", "2"] * 30), y)})
    (table,) = load_datasets([suite / "coded.csv"])
    assert list(table.X.select_dtypes("number")) == list("uvw")


def test_a_folder_without_a_catalog_gives_its_files_and_suites(tmp_path):
    X, y = blobs()
    write_suite(tmp_path / "suite", {"one": (X, y), "two": (X, y)})
    X.assign(kind=y).to_csv(tmp_path / "one.CSV", index=False)
    (tmp_path / "README.md").write_text("notes")
    with pytest.warns(Notice, match="predicting kind, by classification"):
        names = [table.name for table in load_datasets([tmp_path])]
    assert names == [str(tmp_path / "one.CSV"), str(tmp_path / "suite" / "one.csv"), "two"]


def test_bundled_tables():
    tasks = {table.name: table.task for table in load_datasets(BUNDLED)}
    assert tasks == dict.fromkeys(BUNDLED, "classification") | {"diabetes": "regression"}


OPENML = pd.DataFrame(
    {
        "dose": [0, 1.5, np.nan, 0, 2],
        "code": pd.Categorical(["01", "2", "2", None, "01"]),
        "town": pd.Categorical(["New York", "Oslo", "Oslo", "Oslo", "New York"]),
        "cost": [0, 0, 3.5, 0, 4],
        "kind": pd.Categorical(["1", None, "2", "1", "2"]),
    }
)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("described", [True, False])
def test_openml_keeps_the_declared_types(monkeypatch, tmp_path, sparse, described):
    frame = OPENML.dropna(subset="kind")
    serve(monkeypatch, tmp_path, {7: frame}, sparse=sparse, described=described)
    default, named = load_datasets(["openml:7", "openml:7:cost"])
    assert (default.task, default.y.tolist()) == ("classification", ["1", "2", "1", "2"])
    assert (named.task, named.y.tolist()) == ("regression", [0, 3.5, 0, 4])
    expected = frame.drop(columns="kind").reset_index(drop=True)
    pd.testing.assert_frame_equal(default.X, expected, check_categorical=False)


@pytest.mark.parametrize("sparse", [False, True])
def test_openml_rows_without_a_target_are_left_out(monkeypatch, tmp_path, sparse):
    serve(monkeypatch, tmp_path, {7: OPENML}, sparse=sparse)
    with pytest.warns(Notice, match="1 row with an empty target"):
        (table,) = load_datasets(["openml:7"])
    assert (table.y.tolist(), table.X["cost"].tolist()) == (["1", "2", "1", "2"], [0, 3.5, 0, 4])


def test_a_sparse_table_keeps_its_last_rows_of_zeros(monkeypatch, tmp_path):
    frame = pd.DataFrame({"dose": [1.5, 2, 0, 0], "kind": pd.Categorical(list("baaa"))})
    serve(monkeypatch, tmp_path, {7: frame}, sparse=True)
    (table,) = load_datasets(["openml:7"])
    assert (table.X["dose"].tolist(), table.y.tolist()) == ([1.5, 2, 0, 0], list("baaa"))
    with pytest.raises(InputError, match="no column 'cost' to learn"):
        load_datasets(["openml:7:cost"])


def test_openmls_other_targets_are_not_learned_from(monkeypatch, tmp_path):
    serve(monkeypatch, tmp_path, {7: OPENML}, targets=["cost", "kind"])
    with pytest.raises(
        InputError, match=r"targets 'cost' and 'kind'\. Name one as openml:7:COLUMN"
    ):
        load_datasets(["openml:7"])
    assert list(load_datasets(["openml:7:cost"])[0].X) == ["dose", "code", "town"]


@pytest.mark.filterwarnings("ignore:target_column='town' has flag")
def test_a_column_that_openml_withholds_can_be_the_target(monkeypatch, tmp_path):
    serve(monkeypatch, tmp_path, {7: OPENML}, targets=[], ignored=["town", "code"])
    (table,) = load_datasets(["openml:7:town"])
    assert (list(table.X), list(table.y)) == (["dose", "cost", "kind"], list(OPENML["town"]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("openml:7", "no default target"),
        ("openml:7:absent", "Cannot fetch openml:7 .*absent"),
        ("openml:8", "Cannot fetch openml:8 .*not found"),
        ("openml:iris", "as in openml:61"),
    ],
)
def test_what_openml_lacks_is_named(monkeypatch, tmp_path, source, message):
    serve(monkeypatch, tmp_path, {7: OPENML}, targets=[])
    with pytest.raises(InputError, match=message):
        load_datasets([source])


@pytest.mark.parametrize(
    ("catalog", "message"),
    [
        (None, "neither a suite nor any table"),
        ("{", "Cannot read"),
        ('{"a": {"task": "sorting"}}', "must describe each table"),
        ('{"a": {"task": "regression", "target": "y"}}', "a.csv does not exist"),
    ],
)
def test_a_faulty_folder_is_explained(tmp_path, catalog, message):
    if catalog is not None:
        (tmp_path / "catalog.json").write_text(catalog)
    with pytest.raises(InputError, match=message):
        load_datasets([tmp_path])
