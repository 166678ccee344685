"""A dated model answers rows within its training period, and later ones, each in their own way."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk
from nearkin.core.indexes import Queries


def used_cars(n_rows, seed):
    """The date only describes the row, and matters most at its latest values."""
    rng = np.random.default_rng(seed)
    days, grade = rng.integers(11_000, size=n_rows), rng.integers(6, size=n_rows)
    price = 5 * grade + 60 * np.exp((days - 11_000) / 1500) + rng.normal(0, 3, n_rows)
    return pd.DataFrame({"registered": pd.to_datetime(days, unit="D"), "grade": grade}), price


X, PRICE = used_cars(700, 0)
NEW, NEW_PRICE = used_cars(2000, 1)
LATER = NEW[:20].assign(registered=pd.Timestamp("2004-01-01"))
MIXED = NEW[:5].assign(registered=pd.to_datetime(["1980", "1999", "2001", "2004", None]))


@pytest.fixture(scope="module")
def dated():
    return nk.AutoKNNRegressor(0.2).fit(X, PRICE, time="registered")


def test_rows_within_the_period_lose_nothing_to_the_time_order(dated):
    undated = nk.AutoKNNRegressor(0.2).fit(X, PRICE)
    errors, widths = [], []
    for model in (dated, undated):
        errors.append(np.linalg.norm(model.predict(NEW) - NEW_PRICE))
        low, high = model.predict_interval(NEW).T
        assert np.mean((low <= NEW_PRICE) & (high >= NEW_PRICE)) == pytest.approx(0.9, abs=0.04)
        widths.append(np.mean(high - low))
    assert errors[0] < 1.03 * errors[1]
    assert widths[0] < 1.1 * widths[1]


def test_with_a_trend_later_rows_meet_both_lists_alike(dated):
    later = copy(dated)
    later.ensemble_ = dated.ensemble_.at(0.5)
    assert_allclose(dated.predict(LATER), later.predict(LATER))
    assert not np.allclose(dated.predict(NEW), later.predict(NEW))


def test_the_next_days_of_a_wandering_series_are_covered():
    days, hits = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=404)}), []
    for seed in range(12):
        level = np.random.default_rng(seed).normal(size=len(days)).cumsum()
        model = nk.AutoKNNRegressor(0.1, guides=False).fit(days[:400], level[:400], time="day")
        low, high = model.predict_interval(days[400:]).T
        hits.append((low <= level[400:]) & (level[400:] <= high))
    assert np.mean(hits) > 0.85


def test_a_later_row_is_explained_by_the_members_that_answered_it(dated):
    model = copy(dated)
    period = replace(dated.ensemble_.period, lasting=0.0)
    # Later rows get the mean.
    model.ensemble_ = replace(dated.ensemble_, smoothing=1.0, period=period, adjustments=())
    within, later = (why.reasons()["contribution"] for why in model.explain(MIXED.iloc[[0, 3]]))
    assert within.abs().min() > 0.1
    assert_allclose(later, 0, atol=1e-9)


def test_a_mixed_batch_is_answered_explained_and_saved_as_its_rows_are(dated, tmp_path):
    values = dated.predict(MIXED)
    assert_array_equal(values, [dated.predict(MIXED[row : row + 1])[0] for row in MIXED.index])
    for why, value in zip(dated.explain(MIXED), values, strict=True):
        assert why.weights @ (PRICE[why.rows] + why.adjustments) == pytest.approx(value, abs=1e-8)
        assert why.baseline + why.reasons()["contribution"].sum() == pytest.approx(value, abs=1e-8)
        assert "predicts" in str(why)
    nk.save(dated, tmp_path / "model")
    loaded = nk.load(tmp_path / "model")
    assert_array_equal(loaded.predict_interval(MIXED), dated.predict_interval(MIXED))
    shares = loaded.describe_members().groupby("within_period")["weight"].sum()
    assert_allclose(shares, [0.5, 0.5])
    loaded.add_rows(NEW[:5], NEW_PRICE[:5])
    assert_allclose(loaded.predict(MIXED), values, rtol=0.1)


def test_the_vote_passes_gradually_from_one_list_to_the_other(dated):
    rows = NEW[:1].merge(pd.Series(pd.date_range("1999", "2005", freq="MS"), name="at"), "cross")
    cells = dated.schema_.cells(rows.assign(registered=rows["at"]))
    shares = dated.ensemble_.gate(cells)
    assert (shares[0], shares[-1]) == (1, 0.5)
    assert -0.03 < np.diff(shares).min() <= np.diff(shares).max() <= 0
    each = [
        dated.ensemble_.at(s).predict(Queries(c[None]), 1)
        for s, c in zip(shares, cells, strict=True)
    ]
    assert_allclose(np.ravel(each), dated.ensemble_.predict(Queries(cells), 1)[:, 0])


def test_a_mistyped_year_does_not_stretch_the_period():
    table = X[:100].copy()
    table.loc[0, "registered"] = pd.Timestamp("2199-01-01")
    model = nk.AutoKNNClassifier(0.1).fit(table, PRICE[:100] > 20, time="registered")
    assert model.ensemble_.period.last == table["registered"][1:].max().timestamp()


def test_a_time_that_new_rows_will_not_have_gives_one_list():
    model = nk.AutoKNNRegressor(0.1).fit(X[:100], PRICE[:100], time="registered")
    model.fit(X[["grade"]][:100], PRICE[:100], time=X["registered"][:100])
    assert "within_period" not in model.describe_members()
    assert not hasattr(model, "period_calibration_")
