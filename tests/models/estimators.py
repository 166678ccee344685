"""One quick instance of every estimator, and a small table with every kind of column."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import nearkin as nk
from nearkin.estimators.adaptive import RULES

CLASSIFIERS = {
    "knn": nk.KNNClassifier(),
    "knn-auto-k": nk.KNNClassifier("auto", weights="rank"),
    **{rule: nk.AdaptiveKNNClassifier(rule=rule) for rule in RULES},
    "fasbir": nk.FASBIRClassifier(12),
    "fasbir-majority": nk.FASBIRClassifier(12, voting="majority", n_neighbors=(1, 9)),
    "iknn": nk.ikNNClassifier(),
    "auto": nk.AutoKNNClassifier(effort=0.1),
}
REGRESSORS = {
    "knn-regressor": nk.KNNRegressor(weights="distance"),
    "iknn-regressor": nk.ikNNRegressor(),
    "auto-regressor": nk.AutoKNNRegressor(effort=0.1),
}
ESTIMATORS = CLASSIFIERS | REGRESSORS

each_classifier = pytest.mark.parametrize("model", CLASSIFIERS.values(), ids=CLASSIFIERS)
each_estimator = pytest.mark.parametrize("model", ESTIMATORS.values(), ids=ESTIMATORS)


def mixed_table(n=60, seed=0):
    """X, classes and a numeric target. Coarse columns make many ties and some copies."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.15, np.nan, rng.integers(0, 6, n)),
            "count": rng.integers(0, 3, n),
            "colour": rng.choice(np.array(["red", "green", "blue", None]), n),
            "member": rng.random(n) < 0.5,
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 3, n), "D"),
        }
    )
    amount = X["count"] + (X["colour"] == "red") * 2 + rng.normal(0, 0.7, n)
    classes = np.array(["low", "mid", "high"])[np.digitize(amount, [0.8, 2])]
    return X, classes, amount.to_numpy()


def fitted(model, X, classes, amount, **fit_params):
    return clone(model).fit(X, classes if is_classifier(model) else amount, **fit_params)


@cache
def shared_fit(name):
    """On `mixed_table()`, for tests that change nothing. First reasons cost as much as a fit."""
    return fitted(ESTIMATORS[name], *mixed_table())


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)
