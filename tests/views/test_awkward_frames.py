"""Frames as `pandas.read_csv` leaves them, and other things that people pass as a table."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from nearkin import InputError, KNNClassifier

X = pd.DataFrame({"age": [20.0, 30, 50, 70], "Blood type": list("AOAB")})
Y = ["p", "p", "q", "q"]


pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")


def kind(cells, **parameters):
    labels = np.arange(len(cells)) % 2
    return KNNClassifier(**parameters).fit(pd.DataFrame({"x": cells}), labels).column_kinds_["x"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-01-31", None, "2024-02-01 10:30:00"], "date"),
        (pd.Categorical(["2024-01-31", "2024-02-01"]), "category"),
        (["2024-01-31", "never", "soon"], "category"),
        ([Decimal("1.5"), 2.5], "number"),
        (["1.5", "2.5", "large"], "category"),
        (["1", "2", "?"], "category"),
    ],
)
def test_kinds(cells, expected):
    assert kind(cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        [*map(str, range(40)), "about 12"],
        [*map(str, range(40)), "12 kg"],
        [*map(str, range(40)), "#DIV/0!"],
        ["1.5", "2.5", "?"],
        [datetime.date(2024, 1, 31), "never"],
    ],
)
def test_one_odd_cell_does_not_turn_measurements_into_categories(cells):
    with pytest.raises(InputError, match=rf"'{cells[-1].replace('?', '[?]')}'"):
        kind(cells)
    assert kind(cells, categorical="x") == "category"


@pytest.mark.parametrize(
    "query",
    [
        X.rename(columns=str.upper),
        X.rename(columns={"Blood type": "blood_type"}),
        X.to_dict("list"),
        X.to_dict("records"),
        X.to_records(index=False),
    ],
)
def test_the_same_rows_in_another_form(query):
    model = KNNClassifier(2, weights="rank").fit(X, Y)
    np.testing.assert_array_equal(model.predict_proba(query), model.predict_proba(X))


def test_a_name_that_two_columns_could_have_is_not_guessed():
    query = X.rename(columns={"age": "Age"}).assign(AGE=1.0)
    with pytest.raises(InputError, match="each could be 'age'"):
        KNNClassifier().fit(X, Y).predict(query)


def test_a_short_mask_is_not_taken_for_positions():
    with pytest.raises(InputError, match="mask of length 1, for 2 columns"):
        KNNClassifier(categorical=[True]).fit(X, Y)


def test_an_empty_label_is_a_missing_target():
    with pytest.raises(InputError, match=r"Row 2 .* empty text in the target"):
        KNNClassifier().fit(X, ["p", "p", "", "q"])


def test_a_numbered_category_matches_with_either_decimal_mark():
    model = KNNClassifier(1, categorical=[0]).fit([[1.0], [1.5]], ["p", "q"])
    assert model.predict(pd.DataFrame({"x": ["1,5", "1,0"]})).tolist() == ["q", "p"]
