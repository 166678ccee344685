"""What the folds of an estimate show besides its score."""

import warnings

import numpy as np
import pandas as pd

from nearkin.errors import Notice
from nearkin.estimators.iknn.estimators import InterpretableModel, ikNNClassifier, ikNNRegressor
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.explain.disputes import Disputes, find_disputes, jury_votes
from nearkin.tables.copies import row_keys

_PAIRS_TESTED = 200
_FEWEST_OF_A_CLASS = 20


def disputes(estimate: Estimate, X: pd.DataFrame) -> Disputes:
    """With an entry for each of `estimate.rows`, judged by a model that never saw the row."""
    classes = estimate.classes
    votes = np.zeros((len(estimate.rows), 1 if classes is None else len(classes)))
    for model, test in estimate.folds:
        with warnings.catch_warnings(action="ignore", category=Notice):
            queries = model._queries(X.iloc[test])
        columns = np.arange(1) if classes is None else np.searchsorted(classes, model.classes_)
        places = np.ix_(np.searchsorted(estimate.rows, test), columns)
        votes[places] = jury_votes(model.ensemble_, queries, model.n_jobs)
    return find_disputes(estimate.outputs.truth, votes, classify=classes is not None)


def best_pairs(estimate: Estimate, X: pd.DataFrame, count: int) -> InterpretableModel:
    """An ikNN of the pairs of columns that predict best, each by itself.

    Among uneven classes every pair would vote for the commonest, so the common ones are thinned.
    """
    X, y = X.iloc[estimate.rows], estimate.truth
    if estimate.uneven:
        sizes, order = estimate.outputs.counts.actual, np.argsort(row_keys(X), kind="stable")
        most = max(np.quantile(sizes[sizes > 0], 0.5, method="lower"), _FEWEST_OF_A_CLASS)
        kept = order[pd.Series(order).groupby(estimate.outputs.truth[order]).cumcount() < most]
        X, y = X.iloc[kept], y[kept]
    family = ikNNRegressor if estimate.classes is None else ikNNClassifier
    model = family(num_best_spaces=count, selection="individual", max_spaces_tested=_PAIRS_TESTED)
    with warnings.catch_warnings(action="ignore", category=Notice):
        return model.fit(X, y)
