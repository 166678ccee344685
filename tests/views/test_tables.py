"""Tables go in as they are."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import FASBIRClassifier, InputError, KNNClassifier, KNNRegressor, Notice
from nearkin.tables.examples import canonical_order
from tests.models.estimators import mixed_table

X, CLASSES, _ = mixed_table()
LIBRARIES = {
    "pandas nullable": lambda frame: frame.convert_dtypes(),
    "pandas arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "pandas object": lambda frame: frame.astype(object),
    "pandas category": lambda frame: frame.astype({"colour": "category"}),
    "polars": pl.from_pandas,
    "polars nan": lambda frame: pl.from_pandas(frame, nan_to_null=False),
    "polars category": lambda frame: pl.from_pandas(frame.astype({"colour": "category"})),
    "arrow": pa.Table.from_pandas,
    "numpy": lambda frame: frame.to_numpy(),
    "lists": lambda frame: frame.to_numpy().tolist(),
}


def distances(train, query, **params):
    model = KNNClassifier(len(train), **params).fit(train, np.arange(len(train)) % 2)
    found, rows = model.kneighbors(query)
    return found[0][np.argsort(rows[0])]


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_every_library_gives_the_same_model(convert):
    reference = FASBIRClassifier(5).fit(X, CLASSES)
    model = FASBIRClassifier(5).fit(convert(X), CLASSES)
    assert list(model.column_kinds_.values()) == [
        "number",
        "number",
        "category",
        "category",
        "date",
    ]
    assert_array_equal(model.predict_proba(convert(X)), reference.predict_proba(X))
    assert_array_equal(reference.predict_proba(convert(X)), reference.predict_proba(X))


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series, pa.array, pd.Categorical])
def test_targets_come_from_any_library(convert):
    model = KNNClassifier().fit(X, convert(CLASSES.tolist()))
    assert model.classes_.tolist() == ["high", "low", "mid"]


def test_units_change_nothing_once_scaled():
    stretched = X.assign(size=X["size"] * 1024 + 7)
    assert_allclose(
        FASBIRClassifier(5).fit(stretched, CLASSES).predict_proba(stretched),
        FASBIRClassifier(5).fit(X, CLASSES).predict_proba(X),
        atol=1e-9,
    )


def test_the_scalings_on_paper():
    train = [[0.0], [1.0], [5.0]]
    assert_allclose(distances(train, [[0]], scale="standard"), np.array([0, 1, 5]) / np.std(train))
    assert_allclose(distances(train, [[0]], scale="minmax"), [0, 0.2, 1])
    assert_allclose(distances(train, [[3]], scale="rank"), [1 / 2, 1 / 6, 1 / 6])


def test_a_missing_number_is_filled_and_its_absence_counts():
    train = [[0, 0], [2, 0], [10, 1], [np.nan, 0]]
    assert_allclose(distances(train, [[np.nan, 0]], scale=None, p=1), [3, 1, 10, 0])


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"p": 1}, [3, 1, 10]),
        ({"p": 2}, [5**0.5, 1, 66**0.5]),
        ({"metric": "chebyshev"}, [2, 1, 8]),
    ],
)
def test_an_absence_counts_where_training_had_none(params, expected):
    train, query = [[0, 0], [2, 0], [10, 1]], [[np.nan, 0]]
    assert_allclose(distances(train, query, scale=None, **params), expected)
    model = KNNRegressor(3, weights="distance", scale=None, **params).fit(train, [1, 2, 3])
    assert_allclose(model.predict(query), np.average([1, 2, 3], weights=1 / np.array(expected)))


def test_a_missing_category_is_a_category_and_an_unseen_one_is_neutral():
    train = pd.DataFrame({"c": ["a", "b", None], "n": [0, 0, 1]})
    query = pd.DataFrame({"c": [None], "n": [0]})
    params = {"encode": "onehot", "scale": None, "p": 1}
    assert_allclose(distances(train, query, **params), [2, 2, 1])
    with pytest.warns(Notice, match="not seen in training"):
        assert_allclose(distances(train, query.assign(c="z"), **params), [1, 1, 2])


@pytest.mark.parametrize(
    ("levels", "asked", "expected"),
    [
        (["red", "blue"], " RED ", "red"),
        (["café", "tea"], "cafe\u0301", "café"),
        (["hid", "hId"], "hId", "hId"),
        (["hid", "hId"], "HID", None),
        ([1, 2], 2.0, "2"),
        ([1, 2], "2.0", "2"),
        (["007", "7"], 7, "7"),
        ([True, False], "TRUE", "True"),
    ],
)
@pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
def test_a_category_matches_loosely_if_just_one_fits(levels, asked, expected):
    schema = KNNClassifier(categorical="c").fit(pd.DataFrame({"c": levels}), [0, 1]).schema_
    assert schema.used[0].value(schema.cells(pd.DataFrame({"c": [asked]}))[0, 0]) == expected


@pytest.mark.parametrize("categorical", [["b"], [1], "b", [False, True], [-1]])
def test_categorical_takes_names_positions_or_a_mask(categorical):
    model = KNNClassifier(categorical=categorical).fit(pd.DataFrame({"a": [1, 2], "b": 3}), [0, 1])
    assert model.column_kinds_ == {"a": "number", "b": "category"}


def test_dates_are_instants_in_any_form():
    days = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03"])
    model = KNNRegressor(1).fit(pd.DataFrame({"day": days}), [1, 2, 3])
    tokyo = pd.Timestamp("2024-01-02 18:00", tz="Asia/Tokyo")
    for day in ("2024-01-02", datetime.date(2024, 1, 2), tokyo):
        assert model.predict(pd.DataFrame({"day": [day]})) == [2]
    for unclear in ("01/02/2024", 20240102):
        with pytest.raises(InputError, match=r"column 'day': .* a date"):
            model.predict(pd.DataFrame({"day": [unclear]}))


def test_text_among_numbers_never_makes_a_category():
    with pytest.raises(InputError, match=r"Row 2 .* 'about 12' in column 'age'"):
        KNNClassifier().fit(pd.DataFrame({"age": [10, 11.5, "about 12"]}), [0, 1, 0])


@pytest.mark.parametrize("step", [1, 0.25])
def test_measurements_that_pandas_read_as_text_are_refused(step):
    table, y = pd.DataFrame({"age": [*map(str, np.arange(29) * step), "?"]}), [0, 1] * 15
    with pytest.raises(InputError, match=r"'age' holds numbers as text, beside '\?'"):
        KNNClassifier().fit(table, y)
    assert KNNClassifier(categorical="age").fit(table, y).column_kinds_ == {"age": "category"}


def test_repeated_column_names_are_refused():
    with pytest.raises(InputError, match="called 'a'"):
        KNNClassifier().fit(pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1])


def test_the_callers_table_is_neither_changed_nor_kept():
    table = np.array([[0.0, np.nan], [1.0, 2.0], [5.0, 3.0]])
    model, before = KNNRegressor(1).fit(table, [1, 2, 3]), table.copy()
    model.predict(table)
    assert_array_equal(table, before)
    table[:] = 0
    assert model.predict(before).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("table", "y", "params", "message"),
    [
        (lambda: np.zeros((2, 100_001)), [0, 1], {}, "100,001 columns; the limit"),
        (lambda: np.zeros((1_000_001, 1)), range(1_000_001), {}, "1,000,001 classes; the limit"),
        (lambda: np.arange(1_000_001)[:, None], None, {"categorical": [0]}, "1,000,001 categories"),
        (lambda: np.arange(40_000)[:, None], None, {"categorical": [0], "encode": "onehot"}, "×"),
    ],
)
def test_input_past_a_limit_is_refused(table, y, params, message):
    table = table()
    with pytest.raises(InputError, match=message):
        KNNClassifier(**params).fit(table, np.arange(len(table)) % 2 if y is None else y)


@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1.0, -2.5, np.nan])] * 3), min_size=1))
def test_canonical_order_is_a_lexical_sort(rows):
    table = np.array(rows)
    assert_array_equal(table[canonical_order(list(table.T))], table[np.lexsort(table.T[::-1])])


CELLS = st.one_of(
    st.none(), st.booleans(), st.floats(), st.integers(), st.text(max_size=3), st.dates()
)


@given(st.lists(CELLS, min_size=1, max_size=5), st.lists(CELLS, min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")
def test_any_column_gives_probabilities_or_a_clear_error(train, query):
    try:
        model = KNNClassifier().fit(pd.DataFrame({"c": train}), np.arange(len(train)) % 2)
        assert_allclose(model.predict_proba(pd.DataFrame({"c": query})).sum(axis=1), 1)
    except (InputError, TypeError) as error:
        assert "column 'c'" in str(error)
