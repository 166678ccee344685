"""What the views are there to learn, on tables whose rule is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from nearkin import AutoKNNClassifier, AutoKNNRegressor, KNNClassifier
from tests.real_data import real_table

RULES = {
    "thresholds": lambda X: (X[:, 0] > 0.5) | (X[:, 1] < -0.8),
    "slanted plane": lambda X: X[:, :6].sum(axis=1) > 0,
    "exclusive or": lambda X: X[:, 0] * X[:, 1] > 0,
    "spread": lambda X: (X[:, :3] ** 2).sum(axis=1) > 2.4,
}


def error(model, X, y, n_train):
    return 1 - model.fit(X[:n_train], y[:n_train]).score(X[n_train:], y[n_train:])


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_it_makes_a_third_of_the_errors_of_plain_knn_among_useless_columns(rule):
    X = np.random.default_rng(0).normal(size=(1000, 10))
    y = rule(X)
    assert error(AutoKNNClassifier(guides=False), X, y, 500) < error(KNNClassifier(), X, y, 500) / 3


def test_it_follows_a_curved_target_and_names_the_columns_that_matter():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(700, 6)), columns=list("fedcba")).assign(fixed=1)
    X["shade"], X["mood"] = rng.choice(list("xyz"), (2, 700))
    y = np.sin(2 * X["b"]) + X["e"] + (X["shade"] == "x")
    model = AutoKNNRegressor(guides=False).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.95
    relevance = pd.Series(model.column_relevance_)
    assert list(relevance.index) == list(X)
    assert set(relevance.nlargest(3).index) == {"b", "e", "shade"}
    assert relevance.sum() == pytest.approx(1)
    assert relevance["fixed"] == 0


def test_one_wild_cell_does_not_hide_its_column():
    X = np.random.default_rng(0).normal(size=(500, 5))
    y = X[:, 0] > 0
    X[y.argmax(), 0] = 1e12
    assert error(AutoKNNClassifier(0.3), X, y, 300) < 0.04


def test_it_finds_three_columns_among_5000():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 5000)), np.arange(300) % 2
    X[:, [7, 2500, 4999]] += 2 * y[:, None]
    assert error(AutoKNNClassifier(0.1), X, y, 150) < 0.15


def test_it_uses_10000_categories_that_matter_and_ignores_10000_that_do_not():
    rng = np.random.default_rng(0)
    shop, noise = rng.integers(10_000, size=(2, 41_000))
    X = pd.DataFrame({"shop": shop, "noise": noise, "x": rng.normal(size=len(shop))})
    y = rng.normal(size=10_000)[shop] + X["x"]
    model = AutoKNNRegressor(0.1, categorical=["shop", "noise"]).fit(X[:40_000], y[:40_000])
    with pytest.warns(UserWarning, match="shop"):
        assert model.score(X[40_000:], y[40_000:]) > 0.65  # x alone gives 0.5
    assert model.column_relevance_["noise"] < 0.01


def test_100_classes():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 100
    X = np.hstack([rng.normal(0, 5, (100, 5))[y], np.zeros((1000, 5))]) + rng.normal(
        size=(1000, 10)
    )
    assert error(AutoKNNClassifier(0.1), X, y, 700) < 0.1


def test_a_class_of_one_row_in_a_hundred_is_ranked_first_and_found_with_class_weight():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 6)), np.arange(5000) % 100 == 0
    X[y, 0] += 2.5
    plain = AutoKNNClassifier(0.1, guides=False).fit(X[:2500], y[:2500])
    weighted = AutoKNNClassifier(0.1, class_weight="balanced").fit(X[:2500], y[:2500])
    assert roc_auc_score(y[2500:], plain.predict_proba(X[2500:])[:, 1]) > 0.88
    assert balanced_accuracy_score(y[2500:], weighted.predict(X[2500:])) > 0.8


def test_rows_with_almost_no_weight_teach_almost_nothing():
    X = np.random.default_rng(0).normal(size=(600, 4))
    trusted = np.arange(600) % 3 == 0
    y = np.where(trusted, X[:, 0], X[:, 1]) > 0
    model = AutoKNNClassifier(0.3).fit(X, y, sample_weight=np.where(trusted, 1, 1e-3))
    assert model.column_relevance_[model.schema_.names[0]] > 0.8


@pytest.mark.parametrize(("name", "most"), [("balanceScale", 0.06), ("vowel", 0.05)])
def test_public_tables(name, most):
    X, y = real_table("uci20", name)
    order = np.random.default_rng(0).permutation(len(y))
    assert error(AutoKNNClassifier(), X.iloc[order], y.iloc[order], len(y) * 3 // 4) < most
