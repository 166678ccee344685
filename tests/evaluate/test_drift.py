"""Drift inside the range: named, ranked by its effect, and seldom seen where there is none."""

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.explain.drift import drifted_columns


def readings(rows, seed, shares=(0.7, 0.2, 0.1)):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(50, 10, (rows, 2)), columns=["heat", "idle"])
    X["flag"] = (random.random(rows) < 0.1).astype(int)
    X["plant"] = random.choice(list("abc"), rows, p=shares)
    X["part"] = [f"p{n}" for n in random.zipf(1.5, rows)]
    X["load"] = np.where(random.random(rows) < 0.1, np.nan, random.lognormal(size=rows))
    return X, X["heat"] + 10 * X["flag"] + 5 * (X["plant"] == "c")


@pytest.fixture(scope="module")
def training():
    return nearkin.KNNRegressor().fit(*readings(1500, 0)).training_rows()


pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


@pytest.mark.parametrize(
    ("change", "column", "kind", "words"),
    [
        ("heat = 50", "heat", "stuck", "50 in 100% of rows"),
        ("flag = 0", "flag", "stuck", "in 100% of rows, against 9"),
        ("heat = heat + 10", "heat", "shifted", "the middle half lies from 5"),
    ],
)
def test_a_change_inside_the_range_is_named(training, change, column, kind, words):
    (drift,) = drifted_columns(training, readings(300, 1)[0].eval(change))
    assert (drift.column, drift.kind) == (column, kind)
    assert words in drift.text


def test_shares_that_move_are_named(training):
    (drift,) = drifted_columns(training, readings(300, 1, (0.1, 0.2, 0.7))[0])
    assert (drift.column, drift.share) == ("plant", pytest.approx(0.6, abs=0.06))


def test_a_slight_change_is_not_named_however_many_rows_show_it(training):
    assert drifted_columns(training, readings(20_000, 1)[0].eval("heat = heat + 1")) == []


def test_the_effect_ranks_and_not_the_relevance_or_the_size(training):
    X = readings(1000, 1)[0].assign(flag=1)
    X["heat"] += 5
    X["idle"] += 15
    found = drifted_columns(training, X)
    assert [drift.column for drift in found] == ["flag", "heat", "idle"]
    assert found[0].relevance < found[1].relevance
    assert found[0].effect == pytest.approx(9, rel=0.25)


def test_texts_that_were_always_new_are_no_drift_and_emptied_ones_are():
    def table(seed):
        X, y = readings(200, seed)
        words = np.random.default_rng(seed).choice(
            ["pump", "seal", "worn", "loud", "hot"], (200, 6)
        )
        return X[["heat"]].assign(note=list(map(" ".join, words))), y

    training, new = nearkin.AutoKNNRegressor(0.1).fit(*table(0)).training_rows(), table(1)[0]
    assert drifted_columns(training, new) == []
    (drift,) = drifted_columns(training, new.assign(note=new["note"].mask(new.index < 80)))
    assert (drift.kind, drift.share) == ("emptied", 0.4)


@pytest.mark.parametrize("visits", [1, 10])
def test_healthy_tables_seldom_have_a_column_named(visits):
    alarms = 0
    for seed in range(5):
        X, y = readings(400, seed)
        who = np.repeat(np.arange(400 // visits), visits)
        model = nearkin.KNNRegressor().fit(X.iloc[who], y[who], groups=who)
        for rows in 5, 10, 20, 50, 100, 200, 500, 1000:
            new = readings(rows, 1000 * seed + rows + 7)[0]
            alarms += bool(
                drifted_columns(model.training_rows(), new.loc[new.index.repeat(visits)])
            )
    assert alarms <= 2
