"""With time, a model is judged against the best naive forecast."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.evaluate.scorecard import intervals
from tests.cli.running import fit_knn, run, saved


def passengers(shops=(1,)):
    months, random = pd.date_range("1949-01-01", periods=144, freq="MS"), np.random.default_rng(0)
    level = 110 * 1.004 ** np.arange(144) * (1 + 0.4 * np.sin(months.month * np.pi / 6))
    parts = [pd.DataFrame({"month": months, "shop": f"s{n}", "y": n * level}) for n in shops]
    frame = pd.concat(parts, ignore_index=True)
    return frame.assign(y=(frame["y"] * random.normal(1, 0.01, len(frame))).round(2))


def test_a_model_that_loses_to_last_year_is_not_called_useful(tmp_path):
    table, page, written = (tmp_path / name for name in ("t.csv", "r.html", "t.json"))
    result = fit_knn(saved(passengers(), table), "--json", written, "--report", page)
    estimate = json.loads(Path(written).read_text())["estimates"][0]
    assert (estimate["useful"], estimate["naive_forecast"]) == (False, "the value a year before")
    assert "is clearly worse than repeating the value a year before" in result.stdout
    y = passengers()["y"].to_numpy().reshape(6, 2, 12)
    expected = np.sqrt(np.mean((y[1:] - y[:-1, 1:]) ** 2))
    assert estimate["figures"]["rmse"]["no_model"] == pytest.approx(expected)
    assert "Each period is forecast from those before it" in page.read_text()


def test_a_model_that_follows_the_trend_is_useful_and_its_report_plots_the_index(tmp_path):
    page, quick = tmp_path / "r.html", ("--time", "month", "--set", "effort=0.1", "--folds", 2)
    table = saved(passengers(), tmp_path / "t.csv")
    assert "is useful" in run("fit", table, "--target", "y", *quick, "--report", page).stdout
    assert "moved along this index" in page.read_text()


@pytest.mark.parametrize("as_number", [False, True])
def test_score_repeats_each_series_own_season(as_number):
    frame = passengers(shops=(1, 5, 20))
    later = frame["month"] >= "1960"
    expected = np.sqrt(np.mean(frame.groupby("shop")["y"].diff(12)[later] ** 2))
    if as_number:
        frame["month"] = frame["month"].rank(method="dense")
    X, y = frame[["month", "shop"]], frame["y"]
    model = nearkin.KNNRegressor().fit(X[~later], y[~later], time="month")
    figures, said = nearkin.score(model, X[later], y[later]).figures, model.predict(X[later])
    assert figures["rmse"].no_model == pytest.approx(expected)
    assert figures["median_ape"].value == pytest.approx(np.median(np.abs(said / y[later] - 1)))
    assert figures["bias"].value == pytest.approx(said.sum() / y[later].sum() - 1)


def test_classes_that_last_are_judged_against_the_latest_one():
    frame = passengers(shops=range(1, 9))
    y = np.where(frame["shop"].isin(["s1", "s2"]) ^ (frame["month"] > "1959-11"), "on", "off")
    X, later = frame[["month", "shop"]], frame["month"] >= "1960"
    model = nearkin.KNNClassifier(100).fit(X[~later], y[~later], time="month")
    card = nearkin.score(model, X[later], y[later]).scorecard
    assert (card.naive, card.lead.no_model, card.useful) == ("the latest value", 0, False)


@pytest.mark.parametrize(
    "sizes", [400 // np.arange(1, 51), 500 // np.arange(1, 201), [950] + [50] * 19]
)
def test_intervals_cover_though_groups_are_uneven(sizes):
    random, units, held = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes), []
    for _ in range(300):
        errors = random.normal(size=len(sizes))[units] + random.normal(size=len(units))
        squares = intervals.mean_interval(np.mean(errors**2), errors**2, units)
        share = intervals.share_interval(errors > 0, units)
        median = intervals.median_interval(errors, units)
        pairs = zip((squares, share, median), (2, 0.5, 0), strict=True)
        held.append([low <= true <= high for (low, high), true in pairs])
    assert np.mean(held, axis=0).min() >= 0.93
