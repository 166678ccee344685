"""A frame, as `pandas.read_csv` leaves it, is read as its file is."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nearkin import InputError, KNNClassifier, VDMEncoder, read_table
from nearkin.io.training import read_training
from tests.files.samples import column, read_queries

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")


def learned(frame):
    schema = KNNClassifier(1).fit(frame[["x"]], np.arange(len(frame)) % 2).schema_
    return schema.columns[0].kind, schema.columns[0].levels, schema.cells(frame[["x"]]).tobytes()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["red", "?", "blue", ""], "category"),
        (["31/01/2024", "01/02/2024", "?"], "date"),
        (["Jan 31, 2024", "2024-02-01 10:30", "n/a"], "date"),
        (["2024-01", "2024-02"], "date"),
        (["10-19", "20-29"], "category"),
    ],
)
def test_kinds_and_cells(save, cells, kind):
    path = save(column(*cells))
    from_frame = learned(pd.read_csv(path, keep_default_na=False))
    assert from_frame == learned(read_table(path))
    assert from_frame[0] == kind
    assert "?" not in from_frame[1]


@pytest.mark.parametrize(
    ("cells", "problem"),
    [(["01/02/2024", "03/04/2024"], "either the day"), (["2024-01-31", "never"], "not a date")],
)
def test_both_refuse_doubtful_dates(save, cells, problem):
    path = save(column(*cells))
    with pytest.raises(InputError, match=f"line .*{problem}"):
        read_table(path)
    with pytest.raises(InputError, match=f"Row .*{problem}.*to_datetime"):
        learned(pd.read_csv(path))


def test_a_model_keeps_the_date_order_of_its_frame():
    days = pd.DataFrame({"x": ["13/01/2024", "01/02/2024", "02/01/2024"]})
    assert KNNClassifier(1).fit(days, list("abc")).predict(days[1:2]).tolist() == ["b"]


@pytest.mark.parametrize("name", ["mean_radius", "Mean-Radius", "MEAN.RADIUS"])
def test_names(save, name):
    model = KNNClassifier(1).fit(pd.DataFrame({"mean radius": [1, 9]}), ["a", "b"])
    path = save(f"other,{name}\n1,8\n9,2\n")
    (block,) = read_queries(path, model.column_kinds_)
    assert_array_equal(model.predict(block.X), ["b", "a"])
    assert_array_equal(model.predict(pd.read_csv(path)), ["b", "a"])


@pytest.mark.parametrize("dtype", [int, float, object])
@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([*range(30)] * 2, "regression"),
        ([120, 340, 560], "regression"),
        ([3, 7] * 3, "classification"),
    ],
)
def test_the_encoder_guesses_the_task_as_the_commands_do(save, y, task, dtype):
    table = read_training(save(column(*y)), "x")
    encoder = VDMEncoder().fit(table.X, np.array(y, dtype))
    assert (table.task, encoder.classes_ is None) == (task, task == "regression")
