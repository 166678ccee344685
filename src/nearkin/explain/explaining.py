"""What an estimator's `explain` and `unfamiliar` do."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats
from nearkin.core.indexes import Queries
from nearkin.errors import InputError, check_number
from nearkin.explain.explanation import Explanation
from nearkin.explain.trace import Intervals, Query, RowVote
from nearkin.explain.training_rows import TrainingRows
from nearkin.tables.columns import UNSEEN
from nearkin.tables.frames import as_rows, as_table
from nearkin.tables.schema import Schema

_MOST_KEPT_ROWS = 4096


def explain(
    training: TrainingRows, X: Any, quantile: float, intervals: Intervals
) -> list[Explanation]:
    X = as_rows(X)
    training, cells = _asked(training, X, quantile)
    queries, explanations = iter(_name_queries(X, cells, training.schema)), []
    always_kept = len(cells) == 1 or training.whole is not None
    for run in training.predictor.row_weights(Queries(cells, new=training.new), training.n_jobs):
        rows, weights = training.holding(run.neighbors)
        for at, values in enumerate(run.values):
            vote = RowVote.of(weights, at, run.prior_weight[at])
            kept = vote if always_kept or len(vote.rows) <= _MOST_KEPT_ROWS else None
            explanations.append(Explanation(rows, next(queries), values, kept, quantile, intervals))
    return explanations


def unfamiliar(training: TrainingRows, X: Any, quantile: float) -> Bools:
    training, cells = _asked(training, as_rows(X), quantile)
    familiarity = training.profile.familiarity
    return familiarity.assess(cells, quantile, training.n_jobs, training.new).unfamiliar


def _name_queries(X: Any, cells: Floats, schema: Schema) -> list[Query]:
    if isinstance(X, pd.DataFrame):
        names = [f"{X.index.name or 'index'} {label}" for label in X.index]
    else:
        names = [f"position {position}" for position in range(len(cells))]
    queries = [Query(name, row) for name, row in zip(names, cells, strict=True)]
    unseen = (cells == UNSEEN) & (schema.levels > 0)
    if unseen.any():
        table = as_table(X)
        sources = schema.locate(table)[schema.positions]
        for j in np.flatnonzero(unseen.any(axis=0)).tolist():
            given = np.asarray(table.column(sources[j]))
            for row in np.flatnonzero(unseen[:, j]):
                queries[row].unseen[j] = str(given[row])
    return queries


def _asked(training: TrainingRows, X: Any, quantile: float) -> tuple[TrainingRows, Floats]:
    check_number("quantile", quantile, 0, 1)
    if X is None:
        raise InputError("X is None. Give the rows to look at; for training rows, see `disputed`.")
    return training.asked(X)
