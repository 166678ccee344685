"""A few rows and long batches take shortcuts of their own, which must change no answer."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from nearkin import AutoKNNRegressor, InputError, KNNRegressor
from nearkin.numerics.projection import Interpolator, project
from nearkin.tables.frames import FEW_ROWS

COLUMNS = {
    "floats": pd.Series([0.5, np.nan, -3.0, 1e300]),
    "singles": pd.Series([0.1, 0.2, np.nan, 0.4], dtype="float32"),
    "whole": pd.Series([1, 2, 2**53 + 1, -4]),
    "nullable": pd.Series([1, None, 3, 4], dtype="Int64"),
    "decimals": pd.Series([Decimal("1.1"), None, Decimal(2), Decimal(3)]),
    "flags": pd.Series([True, False, True, True]),
    "objects": pd.Series([True, None, False, True]),
    "texts": pd.Series(["a", None, "?", "B"]),
    "ordered": pd.Series([3, 1, None, 2], dtype="category"),
    "codes": pd.Series([7, 8, 2**53 + 1, 2**53]),
    "dates": pd.Series(pd.to_datetime(["2024-01-31", None, "1999-12-01", "2001-02-03"])),
    "waits": pd.Series([1, 2, None, 4], dtype="timedelta64[ns]"),
    "clock": pd.Series(["10:30", "11:45:10", None, "00:01"]),
}


@pytest.mark.parametrize("names", [list(COLUMNS), ["waits"], ["dates"], ["singles", "texts"]])
@pytest.mark.parametrize("arrow", [False, True])
def test_a_few_rows_are_read_as_many_are(names, arrow):
    X = pd.concat([pd.DataFrame(COLUMNS)[names]] * FEW_ROWS)
    model = KNNRegressor(categorical=[n for n in names if n == "codes"])
    schema = model.fit(X, np.arange(len(X))).schema_
    new = X.convert_dtypes(dtype_backend="pyarrow") if arrow else X.replace({"B": " b", "a": "z"})
    new = new[names[::-1]]
    many = schema.read(new)[:4]
    np.testing.assert_array_equal(schema.read(new[:4]), many)
    np.testing.assert_array_equal([schema.read(new.iloc[[row]])[0] for row in range(4)], many)


def test_infinity_in_a_few_rows_is_refused():
    model = KNNRegressor().fit(pd.DataFrame({"size": [1.0, 2.0], "kind": ["a", "b"]}), [1, 2])
    with pytest.raises(InputError, match=r"Row 1 .* infinity in column 'size'"):
        model.predict(pd.DataFrame({"size": [1.0, -np.inf], "kind": "a"}))


def test_threads_and_batches_change_no_bit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1700, 4))).assign(kind=rng.choice(list("abc"), 1700))
    y = X[0] * X[1] + X[2] + rng.normal(size=1700)
    model = AutoKNNRegressor(effort=0.1, n_jobs=3).fit(X[:600], y[:600])
    assert {member.space.name == "guide" for member in model.members_} == {True, False}
    threaded = model.predict(X[600:])
    assert threaded.tolist() == model.set_params(n_jobs=1).predict(X[600:]).tolist()
    assert threaded[-9:].tolist() == [model.predict(X.iloc[[row]])[0] for row in range(-9, 0)]


@pytest.mark.parametrize("width", [1, 3, 4, 7, 8, 16, 17, 45])
@pytest.mark.parametrize("n_rows", [1, 5, 70])
def test_a_product_of_any_shape_is_summed_in_order(n_rows, width):
    rng = np.random.default_rng(width)
    points, (offset, *matrix) = rng.normal(size=(n_rows, 6)), rng.normal(size=(7, width))
    expected = sum((points[:, [i]] * matrix[i] for i in range(6)), offset)
    assert project(points, matrix, offset).tolist() == expected.tolist()


@pytest.mark.parametrize("n_knots", [1, 2, 9])
def test_curves_are_those_of_numpy(n_knots):
    rng = np.random.default_rng(0)
    knots = np.sort(rng.integers(-4, 5, (21, n_knots))) / 3  # Some repeat.
    heights = rng.random(knots.shape).cumsum(axis=1)
    points = np.vstack([knots.T, rng.normal(size=(50, 21)), np.outer([-1e300, 1e300], [1] * 21)])
    expected = np.array(list(map(np.interp, points.T, knots, heights))).T
    np.testing.assert_allclose(Interpolator(knots, heights)(points), expected, rtol=1e-14)
