"""Files as they were published, and the public suites, with no options."""

import json

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from nearkin.io.training import read_training
from tests.files.samples import plain, queries
from tests.real_data import real_table, shared_path

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")


@pytest.mark.parametrize(
    ("name", "target", "shape", "numbers", "classes", "left_out"),
    [
        ("crx.data", "last", (690, 15), 6, 2, []),
        ("german.data", "last", (1000, 20), 7, 2, []),
        ("glass.data", "last", (214, 9), 9, 6, ["column1"]),
        ("hepatitis.data", 1, (155, 19), 19, 2, []),
        ("BreastTissue.xls", "class", (106, 9), 9, 6, ["Case #"]),
        ("soybean.arff", "class", (683, 35), 0, 19, []),
    ],
)
def test_published_files(name, target, shape, numbers, classes, left_out):
    path = shared_path(f"files/{name}")
    table = read_training(path, target)
    assert (table.X.shape, table.task, table.y.nunique()) == (shape, "classification", classes)
    assert (list(table.kinds.values()).count("number"), list(table.left_out)) == (numbers, left_out)
    assert_frame_equal(queries(path, table), plain(table.X))


@pytest.mark.parametrize("suite", ["uci20", "more", "large", "regression"])
def test_suites(suite):
    for name, entry in json.loads(shared_path(f"data/{suite}/catalog.json").read_text()).items():
        table = read_training(shared_path(f"data/{suite}/{name}.csv"), "last")
        X, y = real_table(suite, name)
        assert (table.task, list(table.X), table.y.tolist()) == (entry["task"], list(X), y.tolist())
        for column, kind in table.kinds.items():
            if kind == "number":
                # Only a catalogue can tell that digits stand for categories.
                np.testing.assert_allclose(table.X[column], X[column].astype(float), rtol=1e-15)
            else:
                assert column in entry["categorical"]
                assert table.X[column].astype("string").equals(X[column].astype("string"))
