"""Wild values, long tails and groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearkin import AutoKNNClassifier, AutoKNNRegressor
from tests.real_data import real_table


@pytest.mark.parametrize("guides", [True, False])
def test_far_values_keep_their_order(guides):
    rng = np.random.default_rng(0)
    amounts = np.repeat([20, 1000, 50_000], [950, 38, 12]) * rng.normal(1, 0.05, 1000)
    X = np.column_stack([amounts, rng.normal(size=(1000, 2))])
    X[0, 1] = 1e12
    model = AutoKNNRegressor(0.3, guides=guides).fit(X, amounts / 10)
    assert_allclose(model.predict([[1000, 0, 0], [50_000, 0, 0]]), [100, 5000], rtol=0.1)
    assert model.predict([[20, 0, 0]])[0] == pytest.approx(2, abs=1)


def median_error(X, y, train, spoilt=None, **parameters):
    targets = y[train].copy()
    if spoilt is not None:
        targets[spoilt] *= 100
    model = AutoKNNRegressor(**parameters).fit(X[train], targets)
    return np.median(np.abs(model.predict(X[~train]) - y[~train]))


@pytest.mark.parametrize("spoilt", [3, 40, 77])
def test_one_wild_price_stays_with_its_neighbours(spoilt):
    X, y = real_table("regression", "autoPrice")
    y, train = y.to_numpy(float), np.arange(len(y)) % 3 > 0
    assert median_error(X, y, train, spoilt) < 1.5 * median_error(X, y, train)


def test_one_wild_target_does_not_ride_on_a_guides_band():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5))
    y = 1000 + 10 * (X[:, 0] > 0) + 5 * X[:, 1] + rng.normal(size=1000)
    train = np.arange(1000) < 700
    clean = median_error(X, y, train, effort=0.2)
    assert median_error(X, y, train, 5, effort=0.2) < 1.5 * clean


def test_skewed_claims_get_an_unbiased_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    claims = (rng.random(3000) < 0.2) * np.exp(X[:, 0] / 2 + 1.5 * rng.normal(size=3000))
    model = AutoKNNRegressor(0.1).fit(X, claims)
    assert model.predict(rng.normal(size=(3000, 4))).mean() == pytest.approx(claims.mean(), rel=0.1)


@pytest.mark.parametrize("n_claims", [1, 30])
def test_claims_that_all_lie_in_one_fold_are_fitted(n_claims):
    X = np.random.default_rng(0).normal(size=(120, 3))
    claims = np.maximum(n_claims - np.arange(120.0), 0)
    answers = AutoKNNRegressor(0.1).fit(X, claims, groups=np.arange(120) // 30).predict(X)
    assert 0 < answers.mean() < n_claims


def test_repeated_visits_make_it_no_surer_of_new_patients_than_it_should_be():
    rng = np.random.default_rng(0)
    patients = rng.normal(size=(2150, 6))
    labels = patients[:, 0] + patients[:, 1] + 1.5 * rng.normal(size=2150) > 0
    groups = np.repeat(np.arange(150), 6)
    visits = patients[groups] + rng.normal(0, 0.02, (900, 6))
    model = AutoKNNClassifier().fit(visits, labels[groups], groups=groups)
    one_visit = AutoKNNClassifier().fit(visits[::6], labels[:150])
    accuracy = model.score(patients[150:], labels[150:])
    confidence = model.predict_proba(patients[150:]).max(axis=1).mean()
    assert confidence == pytest.approx(accuracy, abs=0.05)
    assert accuracy > one_visit.score(patients[150:], labels[150:]) - 0.02
