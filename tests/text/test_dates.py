import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nearkin as nk
from nearkin.tables.training import read_training
from nearkin.views.calendar import Cycle, DateGap, phases, visible_cycles

START = pd.Timestamp("2021-01-01")


def moments(n, rng, days=900):
    return pd.Series(START + pd.to_timedelta(rng.integers(0, days * 1440, n), "min"))


def seconds(dates):
    return ((pd.DatetimeIndex(dates) - pd.Timestamp(0)) / pd.Timedelta("1s")).to_numpy()


def derived(model):
    encodings = {e for m in model.members_ for e in m.space.view.basis.encodings}
    return {getattr(e, "name", "gap") for e in encodings if isinstance(e, Cycle | DateGap)}


def test_phases_follow_the_calendar():
    dates = moments(200, np.random.default_rng(0), days=40_000) - pd.Timedelta(days=30_000)
    month = (dates.dt.day - 1) / dates.dt.days_in_month
    expected = {
        "hour": (dates.dt.hour + dates.dt.minute / 60) / 24,
        "weekday": (dates.dt.day_of_week - 3) % 7 / 7,
        "day of month": month,
        "day of year": (dates.dt.month - 1 + month) / 12,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(phases(seconds(dates), name), values, atol=1e-9)


@pytest.mark.parametrize("name", ["hour", "day of month", "day of year"])
def test_cycles_wrap_around(name):
    cells = seconds(["2023-12-31 23:59", "2024-01-01 00:01", "2024-07-16 12:00"])[:, None]
    points = np.empty((3, 3))
    Cycle(0, name).fill(cells, points)
    near, far = np.linalg.norm(points[1:] - points[0], axis=1)
    assert near < far / 8


@pytest.mark.parametrize(
    ("step", "count", "expected"),
    [
        ("h", 20, []),
        ("h", 100, ["hour"]),
        ("D", 100, ["weekday", "day of month"]),
        ("W", 100, ["day of month", "day of year"]),
        ("ME", 30, ["day of year"]),
        ("YS", 30, []),
    ],
)
def test_only_cycles_that_the_dates_can_show(step, count, expected):
    table = pd.DataFrame({"when": pd.date_range(START, periods=count, freq=step)})
    examples = read_training(table, np.arange(count), None, None, False).examples
    assert [cycle.name for cycle in visible_cycles(examples, 0)] == expected


def test_hours_and_weekdays_carry_over_to_later_dates(tmp_path):
    when = moments(1200, np.random.default_rng(0)).sort_values()
    y = 3.0 * (when.dt.day_of_week >= 5) + 2.0 * ~when.dt.hour.between(3, 21)
    X = when.to_frame("when")
    model = nk.AutoKNNRegressor(0.1).fit(X[:1000], y[:1000])
    assert derived(model) >= {"hour", "weekday"}
    assert model.score(X[1000:], y[1000:]) > 0.85
    assert list(model.column_relevance_) == ["when"]
    nk.save(model, tmp_path / "m.nearkin")
    np.testing.assert_array_equal(nk.load(tmp_path / "m.nearkin").predict(X), model.predict(X))
    assert nk.KNNRegressor().fit(X, y).members_[0].space.view.basis.width == 1


def test_two_dates_give_the_time_between_them():
    rng = np.random.default_rng(0)
    ordered, days = moments(500, rng), rng.uniform(0, 6, 500)
    X = pd.DataFrame({"ordered": ordered, "sent": ordered + pd.to_timedelta(days, "D")})
    X.loc[::50, "sent"] = pd.NaT
    model = nk.AutoKNNClassifier(0.1).fit(X[:400], days[:400] > 3)
    assert "gap" in derived(model)
    assert model.score(X[400:], days[400:] > 3) > 0.92


def test_an_unrelated_date_gives_no_cycles():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"when": moments(500, rng), "x": rng.normal(size=500)})
    assert derived(nk.AutoKNNRegressor(0.1).fit(X, X["x"] + rng.normal(size=500) / 2)) == set()


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "America/New_York", "UTC+05:30"])
def test_a_zoned_date_has_its_local_hour(zone):
    utc = moments(300, np.random.default_rng(0)).dt.tz_localize("UTC")
    local = utc.dt.tz_convert(zone)
    examples = read_training(local.to_frame("when"), np.arange(300), None, None, False).examples
    cycle = visible_cycles(examples, 0)[0]
    hours = 24 * phases(seconds(utc.dt.tz_localize(None)), cycle.name, cycle.zone)
    np.testing.assert_allclose(hours, local.dt.hour + local.dt.minute / 60, atol=1e-8)


def test_an_explanation_shows_local_times_and_likens_them_by_the_hour(tmp_path):
    when = moments(400, np.random.default_rng(0)).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    X = when.to_frame("when")
    nk.save(nk.AutoKNNRegressor(0.1).fit(X, np.cos(when.dt.hour / 4)), tmp_path / "m.nearkin")
    asked = pd.Timestamp("2022-03-01 03:00", tz="UTC")
    (why,) = nk.load(tmp_path / "m.nearkin").explain(pd.DataFrame({"when": [asked]}))
    assert "1 Mar 2022 12:00" in str(why)
    assert why.reasons()["value"][0] == asked
    assert why.to_frame(5)["when"].dt.hour.between(10, 13).all()
    compared = why.compare_columns().loc["when"]
    assert compared["difference"] < 0.7 * compared["usual_difference"]


def test_midnights_in_a_zone_with_summer_time_have_no_hour():
    table = pd.DataFrame({"day": pd.date_range(START, periods=300, tz="Europe/Oslo")})
    examples = read_training(table, np.arange(300), None, None, False).examples
    assert [cycle.name for cycle in visible_cycles(examples, 0)] == ["weekday", "day of month"]


def test_every_kind_of_frame_gives_its_zone():
    dates = pd.date_range(START, periods=9, tz="America/Lima")
    table = pa.table({"when": dates.to_series(), "day": dates.date})
    for frame in (table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        model = nk.KNNRegressor(1).fit(frame, np.arange(9))
        assert [column.zone for column in model.schema_.columns] == ["America/Lima", None]
        assert model.explain(frame)[4].to_frame()["when"][0] == dates[4]
