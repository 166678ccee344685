"""How far a fitted model's voters are evidence that a person would accept."""

import lightgbm
import numpy as np
import pandas as pd
from sklearn.base import is_classifier

QUERIES = 100


def half_and_unlike(model, X, y, X_test):
    """The median number of rows that hold half a vote; and the voters' mean difference from the
    query over that of all rows. Numbers differ by rank, and columns count by LightGBM's gain."""
    asked = X_test.sample(min(QUERIES, len(X_test)), random_state=0)
    table = pd.concat([X, asked], ignore_index=True).set_axis(range(X.shape[1]), axis=1)
    kind = lightgbm.LGBMClassifier if is_classifier(model) else lightgbm.LGBMRegressor
    judge = kind(importance_type="gain", n_jobs=1, verbose=-1).fit(table[: len(X)], y)
    apart = np.zeros((len(asked), len(X)))
    for gain, (_, column) in zip(judge.feature_importances_, table.items(), strict=True):
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        values = column.cat.codes if is_category else column.rank(pct=True, na_option="top")
        gaps = np.abs(np.subtract.outer(*np.split(values.to_numpy(float), [len(X)]))).T
        apart += gain * np.minimum(2 * gaps, 1)
    neighbors, spread, shares = model.row_weights(asked)
    weights = neighbors.toarray() + np.outer(spread, shares)
    held = np.cumsum(-np.sort(-weights, axis=1), axis=1)
    return np.median((held < 0.5).sum(axis=1) + 1), (weights * apart).sum(
        axis=1
    ).mean() / apart.mean()
