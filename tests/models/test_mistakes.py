"""Added rows that are refused as a table added twice, a mistyped date or swapped columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nearkin as nk
from nearkin.errors import InputError

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "day": pd.date_range("2022-01-01", periods=440),
        "nights": RNG.integers(1, 9, 440),
        "meal": RNG.choice(["none", "half", "full"], 440),
        "country": RNG.choice(["PT", "ES", "FR"], 440),
    }
)
Y = 50 + RNG.normal(size=440).round(2)


def fitted(table=X, y=Y, **facts):
    return nk.KNNRegressor().fit(table[:400], y[:400], **facts)


def size(model):
    return len(model.ensemble_.examples)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_table_that_was_added_before_is_refused(frame, tmp_path):
    month = frame(X[400:].reset_index(drop=True))
    nk.save(fitted(time="day").add_rows(month, Y[400:], refit=False), tmp_path / "model")
    model = nk.load(tmp_path / "model")
    with pytest.raises(InputError, match="already has 40 of these 40 rows"):
        model.add_rows(month, Y[400:])
    assert size(model) == 440
    assert size(model.add_rows(month, Y[400:], refit=False, force=True)) == 480


def test_an_export_of_all_rows_so_far_is_refused():
    with pytest.raises(InputError, match="already has 400 of these 440 rows"):
        fitted().add_rows(X, Y)


def test_rows_that_repeat_by_chance_or_are_other_peoples_are_taken():
    coarse, y = X[["nights", "meal"]], Y.round()
    assert size(fitted(coarse, y).add_rows(coarse[400:], y[400:], refit=False)) == 440
    assert size(fitted().add_rows(X[:1], Y[:1], refit=False)) == 401
    model = fitted(groups=np.arange(400) // 2)
    assert size(model.add_rows(X[:9], Y[:9], groups=[777] * 9, refit=False)) == 409


def test_a_mistyped_year_is_refused():
    model, month = fitted(time="day"), X[400:].copy()
    month.loc[410, "day"] = pd.Timestamp("2032-02-15")
    with pytest.raises(InputError, match=r"In 1 row, the time is far .* 2032-02-15"):
        model.add_rows(month, Y[400:])
    assert size(model.add_rows(X[439:], Y[439:], refit=False)) == 401  # after a pause


def test_swapped_categories_are_refused_and_new_ones_are_not():
    swapped = X[400:].rename(columns={"meal": "country", "country": "meal"})
    with pytest.raises(InputError, match="'meal' holds values of 'country'"):
        fitted().add_rows(swapped, Y[400:])
    for country in (["DE", "IT"] * 20, "none"):
        new = X[400:].assign(country=country)
        assert size(fitted().add_rows(new, Y[400:], refit=False)) == 440
