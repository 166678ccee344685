"""One mistyped cell or target changes only the answers near it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import nearkin as nk
from nearkin.tables.wild import tamed
from tests.models.estimators import CLASSIFIERS, each_classifier

LOCAL = {name: model for name, model in CLASSIFIERS.items() if name not in ("auto", "fasbir")}
LOCAL["fasbir"] = nk.FASBIRClassifier(60)
REGRESSORS = [
    nk.KNNRegressor(),
    nk.KNNRegressor("auto", scale="minmax"),
    nk.ikNNRegressor(num_best_spaces=1),
]


def cars(n, seed):
    rng = np.random.default_rng(seed)
    make = rng.integers(6, size=n)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["power", "age", "noise"])
    price = 20_000 + 4000 * table["power"] + 2000 * make + rng.normal(0, 500, n)
    return table.assign(make=pd.Categorical(make)), price.to_numpy().copy()


TABLE, PRICE = cars(300, 0)
NEW, NEW_PRICE = cars(300, 1)


@pytest.mark.parametrize("model", LOCAL.values(), ids=LOCAL)
def test_one_wild_cell_does_not_hide_its_column(model):
    spoilt = TABLE.copy()
    spoilt.loc[5, "power"] = -9_999_999
    clean, wild = (
        clone(model).fit(table, PRICE > 25_000).score(NEW, NEW_PRICE > 25_000)
        for table in (TABLE, spoilt)
    )
    assert wild > clean - 0.03


@pytest.mark.parametrize("model", REGRESSORS)
def test_one_wild_target_bends_no_category_mean_or_choice(model):
    spoilt = PRICE * np.where(np.arange(len(PRICE)) == 5, 100, 1)
    clean, wild = (
        np.median(np.abs(clone(model).fit(TABLE, y).predict(NEW) - NEW_PRICE))
        for y in (PRICE, spoilt)
    )
    assert wild < 1.2 * clean


@pytest.mark.parametrize("scale", ["standard", "minmax", "rank"])
@pytest.mark.parametrize("model", [nk.KNNRegressor(), nk.ikNNRegressor(5)])
def test_far_values_keep_their_order(model, scale):
    rng = np.random.default_rng(0)
    amount = np.repeat([20, 1000, 50_000], [2000, 36, 12]) * rng.normal(1, 0.02, 2048)
    model = clone(model).set_params(scale=scale).fit(amount[:, None], amount / 10)
    assert_allclose(model.predict([[20], [1000], [50_000]]), [2, 100, 5000], rtol=0.05)


def test_long_tails_and_rare_flags_are_not_wild():
    rng = np.random.default_rng(0)
    numbers = np.column_stack([rng.lognormal(0, 1.5, 2000), rng.random(2000) < 0.002])
    assert tamed(numbers) is numbers
    spoilt = np.vstack([numbers, [[1e9, 0], [-1e300, 0], [1e6, 0], [np.nan, np.nan]]])
    low, high = numbers[:, 0].min(), numbers[:, 0].max()
    assert_array_equal(tamed(spoilt)[-4:, 0], [high, low, high, np.nan])


def test_queries_that_tie_with_every_row_take_little_memory():
    rng = np.random.default_rng(0)
    table, queries = rng.normal(size=(20_000, 4)), rng.normal(size=(900, 4))
    model = nk.KNNRegressor().fit(table, table[:, 1])
    model.predict(queries)
    queries[500:, 0] = 1e15
    tracemalloc.start()
    predictions = model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert_allclose(predictions[500:], table[:, 1].mean())


@each_classifier
def test_score_takes_booleans_held_as_objects(model):
    passed = pd.Series(PRICE > 25_000, dtype=object)
    model = clone(model).fit(TABLE, passed)
    assert model.score(TABLE, passed) == model.score(TABLE, passed.astype(bool))


def test_score_without_a_table_is_leave_one_out():
    weights = np.arange(len(PRICE)) % 2
    model = nk.KNNRegressor().fit(TABLE, PRICE, sample_weight=weights)
    errors = model.predict(None) - PRICE[1::2]
    assert model.score(None, PRICE) == pytest.approx(1 - np.mean(errors**2) / PRICE[1::2].var())


def test_numpys_booleans_serve_as_flags():
    y = PRICE > 25_000
    assert (
        nk.FASBIRClassifier(2, bootstrap=np.False_).fit(TABLE, y).members_[0].space.counts is None
    )
    nk.ikNNClassifier(weight_by_score=np.True_).fit(TABLE, y)
