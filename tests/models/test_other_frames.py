"""Columns of polars and Arrow, and time zones, mean what the plainest pandas would."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_array_equal

import nearkin as nk
from nearkin.evaluate.problem import as_problem
from nearkin.tables.folds import group_keys
from tests.models.estimators import mixed_table

CODES = [None, *(10**18 + row % 20 for row in range(59))]
Y = np.arange(60.0)


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_long_whole_numbers_beside_a_null_stay_apart(frame):
    X = frame({"code": CODES, "size": Y})
    model = nk.KNNRegressor(categorical=["code"]).fit(X, Y)
    assert len(model.schema_.columns[0].levels) == 20
    expected = group_keys(pd.array(CODES, "Int64"))
    assert_array_equal(group_keys(X["code"]), expected)
    for groups in ("code", X["code"]):
        assert_array_equal(group_keys(as_problem(X, Y, [model], groups=groups).groups), expected)
    assert {
        *model.set_params(categorical=None).fit(X, Y, groups="code").ensemble_.examples.groups
    } == {*expected}


def test_a_record_batch_is_matched_by_name():
    X, classes, _ = mixed_table(60)
    model = nk.KNNClassifier().fit(X, classes)
    batch = pa.RecordBatch.from_pandas(X.iloc[:, ::-1])
    assert_array_equal(model.predict_proba(batch), model.predict_proba(X))
    assert nk.NeighborImputer().fit(batch).transform(batch).column_names == batch.column_names


def test_a_lazy_frame_must_be_collected():
    with pytest.raises(nk.InputError, match="Collect it first"):
        nk.KNNRegressor().fit(pl.LazyFrame({"size": Y}), Y)


@pytest.mark.parametrize(
    "held", [pa.table, pl.from_arrow, lambda t: t.to_pandas(types_mapper=pd.ArrowDtype)]
)
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["a", "b", "c"], pa.string_view()),
        ([b"a", b"\xff", b"c"], pa.binary()),
        ([Decimal("1.5"), Decimal("2.5"), Decimal("7.0")], pa.decimal128(4, 1)),
        ([datetime(2020, 1, day) for day in (1, 2, 9)], pa.timestamp("ns", "Europe/Oslo")),
    ],
)
def test_rarer_types_are_read_as_plain_ones(held, values, kind):
    cells = [*values, None] * 15
    X, plain = held(pa.table({"v": pa.array(cells, kind)})), pd.DataFrame({"v": cells})
    expected = nk.KNNRegressor().fit(plain, Y).predict(plain)
    model = nk.KNNRegressor().fit(X, Y)
    assert model.predict(X) == pytest.approx(expected)
    assert model.predict(X[:4]) == pytest.approx(expected[:4])


@pytest.mark.parametrize(
    ("zone", "name"),
    [
        (tz.gettz("Europe/Oslo"), "Europe/Oslo"),
        (tz.tzoffset(None, 18_000), "UTC+05:00"),
        ("+05:00", "UTC+05:00"),
        (tz.tzutc(), "UTC"),
    ],
)
def test_a_zone_is_kept_whoever_made_it(zone, name):
    X = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=60, tz=zone)})
    arrow = pa.Table.from_pandas(X)
    for table in (X, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        assert nk.KNNRegressor().fit(table, Y).schema_.columns[0].zone == name
