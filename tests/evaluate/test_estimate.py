import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from nearkin import AutoKNNClassifier, KNNClassifier
from nearkin.evaluate.estimate import estimating
from nearkin.evaluate.estimate.estimating import estimate_error
from nearkin.tables.folds import default_folds


def test_class_scores_agree_with_scikit_learn():
    X, y = load_wine(return_X_y=True, as_frame=True)
    estimate = estimate_error(KNeighborsClassifier(), X, y)
    predicted = cross_val_predict(KNeighborsClassifier(), X, y, cv=default_folds(X, y))
    np.testing.assert_array_equal(estimate.predictions, predicted)
    precision, recall, _, rows = metrics.precision_recall_fscore_support(y, predicted, average=None)
    by_class = estimate.per_class()[["precision", "recall", "rows"]]
    np.testing.assert_allclose(by_class.T, [precision, recall, rows])
    wilson = binomtest(int(np.sum(predicted != y)), len(y)).proportion_ci(method="wilson")
    assert estimate.lead.value == pytest.approx(np.mean(predicted != y))
    assert estimate.lead.interval == pytest.approx(wilson, abs=0.001)
    assert estimate.lead.no_model == pytest.approx(1 - 71 / 178)


@pytest.mark.parametrize("unit", [1, 1e200])
def test_numeric_scores_agree_with_scikit_learn_and_a_bootstrap(unit):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    estimate = estimate_error(KNeighborsRegressor(), X, y * unit)
    predicted = estimate.predictions / unit
    assert estimate.lead.value / unit == pytest.approx(
        metrics.root_mean_squared_error(y, predicted)
    )
    assert estimate.figures["r2"].value == pytest.approx(metrics.r2_score(y, predicted))
    resampled = np.random.default_rng(0).choice((predicted - y) ** 2, (2000, len(y)))
    expected = np.quantile(np.sqrt(resampled.mean(axis=1)), [0.025, 0.975])
    np.testing.assert_allclose(estimate.lead.interval, expected * unit, rtol=0.01)


def test_rows_of_a_group_do_not_narrow_the_interval():
    groups = np.arange(1000) // 20
    X, y = pd.DataFrame({"x": np.arange(1000.0)}), groups % 4 == 0
    low, high = estimate_error(DummyClassifier(), X, y, groups=groups).lead.interval
    assert (low, high) == pytest.approx(binomtest(13, 50).proportion_ci(method="wilson"), abs=0.01)


def test_a_one_row_class_keeps_its_probability_column():
    X = pd.DataFrame({"x": np.r_[np.arange(10.0), 50, 100 + np.arange(10.0)]})
    estimate = estimate_error(KNNClassifier(), X, ["a"] * 10 + ["b"] + ["c"] * 10)
    assert list(estimate.classes) == ["a", "b", "c"]
    assert list(estimate.predictions) == ["a"] * 11 + ["c"] * 10
    assert estimate.probabilities[10, 1] == 0


def test_a_large_table_is_sampled_and_says_so():
    X, y = load_wine(return_X_y=True, as_frame=True)
    estimate = estimate_error(KNeighborsClassifier(), X, y, max_rows=100, keep_models=True)
    assert estimate.method == "10-fold cross-validation on a sample of 100 of the 178 rows"
    np.testing.assert_array_equal(estimate.truth, y[estimate.rows])
    for model, test in estimate.folds:
        assert model.n_samples_fit_ == 90
        answers = estimate.predictions[np.isin(estimate.rows, test)]
        np.testing.assert_array_equal(model.predict(X.iloc[test]), answers)


def test_a_large_table_costs_the_default_model_few_fits(monkeypatch):
    monkeypatch.setattr(estimating, "MAX_ROWS_FOR_FIVE_GUIDED_FOLDS", 100)
    monkeypatch.setattr(estimating, "ENOUGH_SHUFFLED_ROWS", 50)
    X, y = load_wine(return_X_y=True, as_frame=True)
    model, groups = AutoKNNClassifier(effort=0.1), np.arange(178) // 2
    assert estimate_error(model, X, y, groups=groups).method.startswith("3-fold")
    second = estimate_error(model, X, y, groups=groups, shuffled=True)
    assert second.method == "1 fold of 3-fold shuffled cross-validation on 178 rows"
    assert len(second.rows) == 60
    assert second.lead.interval[0] <= second.lead.value < second.lead.interval[1] < 0.2


def test_random_labels_score_chance_though_k_and_the_encoding_are_learned():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 100, (400, 8))).astype(str).add_prefix("c")
    estimate = estimate_error(KNNClassifier(n_neighbors="auto"), X, random.integers(0, 2, 400))
    assert 0.42 < estimate.lead.value < 0.58
