"""A dated model follows a trend where there is one, and its intervals know the horizon."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk
from nearkin.views.trend.levels import Settings, Steps, curves

DAYS = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=500)})


def sales(n_rows, years, seed):
    """Prices rise 10% a year, and later houses are larger too."""
    rng = np.random.default_rng(seed)
    when = rng.uniform(*years, n_rows)
    area = rng.uniform(50, 150, n_rows) + 6 * when
    X = pd.DataFrame(
        {"sold": pd.Timestamp("2012") + pd.to_timedelta(when * 365.25, "D"), "area": area}
    )
    return X, 2000 * area * 1.1**when * rng.lognormal(0, 0.05, n_rows)


X, PRICE = sales(900, (0, 5), 0)
LATER, LATER_PRICE = sales(300, (5, 7), 1)


@pytest.fixture(scope="module")
def model():
    return nk.AutoKNNRegressor(0.1).fit(X, PRICE, time="sold")


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return (low <= y) & (y <= high)


def test_rising_prices_are_followed_and_told_from_larger_houses(model):
    assert np.median(model.predict(LATER) / LATER_PRICE) == pytest.approx(1, abs=0.03)
    assert covered(model, LATER, LATER_PRICE).mean() > 0.85
    index = model.trend_
    years = (index.index - index.index[0]).days / 365.25
    assert index.name == "factor"
    assert np.exp(np.polyfit(years[years < 5], np.log(index[years < 5]), 1)[0]) == pytest.approx(
        1.1, abs=0.01
    )


def test_each_voter_is_adjusted_from_its_date_to_the_querys(model):
    queries = pd.concat([LATER[:2], X[:1], LATER[:1].assign(sold=pd.NaT)])
    for why, value in zip(model.explain(queries), model.predict(queries), strict=True):
        assert why.weights @ (PRICE[why.rows] + why.adjustments) == pytest.approx(value, rel=1e-10)
    (why,) = model.explain(LATER[:1])
    years = (LATER["sold"][0] - X["sold"][why.rows]).dt.days / 365.25
    assert_allclose(1 + why.adjustments / PRICE[why.rows], 1.1**years, rtol=0.06)
    assert not why.grid()["area"].any()
    assert "risen" in str(why)


def test_intervals_widen_and_a_far_date_is_unfamiliar(model):
    rows = LATER[:1].merge(
        pd.Series(pd.to_datetime(["2017-02", "2018-02", "2020-02", "2040-02"]), name="at"), "cross"
    )
    rows = rows.assign(sold=rows["at"], area=120)
    widths = np.ptp(model.predict_interval(rows), axis=1)
    assert (np.diff(widths) > 0).all()
    assert model.unfamiliar(rows).tolist() == [False, False, False, True]


def test_a_row_with_no_cells_gets_the_plain_mean(model):
    (why,) = model.explain(pd.DataFrame({"sold": [pd.NaT], "area": [np.nan]}))
    assert why.prediction == pytest.approx(PRICE.mean())
    assert not why.adjustments.any()


def test_a_row_with_no_date_may_be_of_any(model):
    X, price = sales(300, (0, 5), 2)
    assert covered(model, X.assign(sold=pd.NaT), price).mean() > 0.85
    assert covered(model, X.assign(sold=pd.NaT, area=np.nan), price).mean() > 0.85


@pytest.mark.parametrize("placeholder", ["1900-01-01", "2250-12-31"])
def test_a_placeholder_for_unknown_dates_does_not_hide_the_trend(placeholder):
    table = X.assign(sold=X["sold"].mask(X.index % 50 == 0, pd.Timestamp(placeholder)))
    with pytest.warns(nk.Notice, match=placeholder):
        model = nk.AutoKNNRegressor(0.1).fit(table, PRICE, time="sold")
    assert np.median(model.predict(LATER) / LATER_PRICE) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(("n_waves", "days"), [(2, 1), (5, 1), (10, 3)])
def test_rows_that_come_in_waves_get_intervals_of_their_errors_size(n_waves, days):
    rng, rows = np.random.default_rng(0), np.arange(120 * (n_waves + 1))
    table = pd.DataFrame({"day": rows // 120 * 365 + rows % days, "x": rng.normal(size=len(rows))})
    y = 3 * table["x"] + rng.normal(size=len(rows))
    model = nk.KNNRegressor(15).fit(table[:-120], y[:-120], time="day")
    assert np.ptp(model.predict_interval(table[-120:]), axis=1).mean() < 7
    assert covered(model, table[-120:], y[-120:]).mean() > 0.8


def test_one_wild_target_does_not_widen_every_interval():
    price = np.where(X["sold"] == X["sold"].max(), 1e12, PRICE)
    model = nk.AutoKNNRegressor(0.1, voters=5).fit(X, price, time="sold")
    assert np.median(np.ptp(model.predict_interval(LATER), axis=1) / LATER_PRICE) < 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_stale_model_is_calibrated_only_on_rows_that_have_a_past():
    model = nk.AutoKNNRegressor(0.1).fit(X[:100], PRICE[:100], time="sold")
    model.add_rows(X[100:300], PRICE[100:300], refit=False)
    assert covered(model, LATER, LATER_PRICE).mean() > 0.8


def test_a_damaged_index_or_growth_is_refused(model):
    index, growth = model.ensemble_.adjustments[0].steps[-1], model.calibration().widths.growth
    for part, damage in [
        (index, {"knots": index.knots[::-1]}),
        (index, {"common": np.append(index.common[:-1], np.nan)}),
        (growth, {"tested": 0.0}),
        (growth, {"drift": np.nan}),
    ]:
        with pytest.raises(ValueError, match="inconsistent"):
            replace(part, **damage)


def test_a_trend_is_saved_and_serves_comparables_too(tmp_path):
    model = nk.AutoKNNRegressor(0.1, voters=5).fit(X, PRICE, time="sold")
    nk.save(model, tmp_path / "model")
    assert_array_equal(
        nk.load(tmp_path / "model").predict_interval(LATER), model.predict_interval(LATER)
    )
    assert np.median(model.predict(LATER) / LATER_PRICE) == pytest.approx(1, abs=0.04)
    (why,) = model.explain(LATER[:1])
    assert len(why.rows) == 5
    assert_allclose(why.grid().loc[why.rows].sum(axis=1), why.adjustments, rtol=1e-8)


def test_each_series_has_its_own_level_and_slope():
    rng, slopes = np.random.default_rng(0), {"north": 2.0, "south": -1.0, "east": 0.0, "west": 0.5}
    table = pd.MultiIndex.from_product([slopes, range(60)], names=["shop", "month"]).to_frame(
        index=False
    )
    y = table["shop"].map(slopes) * (table["month"] - 80) + rng.normal(0, 2, len(table))
    past = table["month"] < 48
    model = nk.AutoKNNRegressor(0.1).fit(table[past], y[past], time="month")
    assert np.sqrt(np.mean((model.predict(table[~past]) - y[~past]) ** 2)) < 3.5
    assert np.isfinite(model.predict([{"shop": "new", "month": 50}])).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_table_without_a_trend_gets_none(seed):
    rng = np.random.default_rng(seed)
    table = DAYS[:200].assign(size=rng.normal(size=200))
    model = nk.AutoKNNRegressor(0.1).fit(table, table["size"] + rng.normal(size=200), time="day")
    assert model.trend_ is None
    assert not model.explain(table[:1])[0].adjustments.any()


@pytest.mark.parametrize("estimator", [nk.AutoKNNRegressor(0.1, guides=False), nk.KNNRegressor()])
def test_random_walks_are_covered_near_and_far(estimator):
    hits, errors = [], []
    for seed in range(16):
        level = np.random.default_rng(seed).normal(size=len(DAYS)).cumsum()
        estimator.fit(DAYS[:400], level[:400], time="day")
        hits.append(covered(estimator, DAYS[400:], level[400:]))
        errors.append([estimator.predict(DAYS[400:]) - level[400:], level[399] - level[400:]])
    assert min(np.mean(hits, axis=0)[:10].mean(), np.mean(hits, axis=0)[70:].mean()) > 0.85
    ours, last_value = np.sqrt(np.square(errors).mean(axis=(0, 2)))
    assert ours < 1.1 * last_value


@given(st.integers(0, 10**6))
def test_the_filters_forecast_is_the_gaussian_expectation(seed):
    rng, n, ahead = np.random.default_rng(seed), 9, 3
    level, slope, first, damping = *rng.uniform(0.01, 1, 3), rng.uniform(0.5, 1)
    weights, values = rng.choice([0, 0.5, 2], n), rng.normal(size=n)
    settings = Settings(*np.array([level, slope, first, damping, 1.0])[:, None, None])
    steps = Steps(values[:, None], weights[:, None])
    # Each level as a sum of independent shocks: the first level and slope, then two a step.
    shocks = np.diag(np.sqrt([4.0, first, *[level, slope] * (n + ahead)]))
    now, rise, levels = shocks[0], shocks[1], []
    for step in range(1, n + ahead + 1):
        levels.append(now)
        now, rise = now + damping * rise + shocks[2 * step], damping * rise + shocks[2 * step + 1]
    known, last = np.array(levels)[:n][weights > 0], levels[-1]
    covariance = known @ known.T + np.diag(1 / weights[weights > 0])
    expected = last @ known.T @ np.linalg.solve(covariance, values[weights > 0])
    assert curves(steps, settings, np.array([ahead]), 4.0)[0, -1] == pytest.approx(
        expected, abs=1e-8
    )


def test_one_recent_wild_target_reaches_only_the_queries_nearest_to_it():
    spoilt = np.where(X["sold"] == X["sold"].max(), 1e11, PRICE)
    model = nk.AutoKNNRegressor(0.1).fit(X, spoilt, time="sold")
    assert np.mean(np.abs(model.predict(LATER) / LATER_PRICE - 1) > 0.3) < 0.1


def test_a_small_series_gets_a_narrow_interval_beside_a_large_one():
    rng, months = np.random.default_rng(0), pd.date_range("2010", periods=108, freq="MS")
    sizes = np.array([20, 100, 900, 7000, 90_000])
    X = pd.DataFrame({"month": months.repeat(5), "shop": list("abcde") * 108})
    y = (sizes * np.exp(rng.normal(0.003, 0.015, (108, 5)).cumsum(axis=0))).ravel()
    model = nk.AutoKNNRegressor(0.1).fit(X[:480], y[:480], time="month")
    assert (np.ptp(model.predict_interval(X[480:]), axis=1) < 0.6 * y[480:]).all()
    assert covered(model, X[480:], y[480:]).mean() > 0.85
