"""What an estimator's `explain` and `unfamiliar` do."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats
from nearkin.core.indexes import Queries
from nearkin.errors import InputError, check_number
from nearkin.explain.explanation import Explanation
from nearkin.explain.reasons import find_reasons
from nearkin.explain.trace import Intervals, Query, RowVote
from nearkin.explain.training_rows import TrainingRows
from nearkin.progress import track
from nearkin.tables.columns import UNSEEN
from nearkin.tables.frames import as_rows, as_table
from nearkin.tables.schema import Schema

_MOST_KEPT_ROWS = 4096
_ROWS_AT_ONCE = 128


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


def main_reasons(training: TrainingRows, X: Any, predictions: Any, count: int) -> pd.DataFrame:
    """For each row: the `baseline`, then `reason_1` (a column), `contribution_1` and so on."""
    training, cells = training.asked(X)
    names = np.array([column.name for column in training.schema.used], dtype=object)
    outputs = np.zeros(len(cells), int)
    if training.classes is not None:
        outputs = pd.Index(training.classes).get_indexer(predictions)
    size, frames = _ROWS_AT_ONCE, []
    for start in track(range(0, len(cells), size), "Finding reasons", -(-len(cells) // size)):
        block = cells[start : start + size]
        values = training.predictor.predict(Queries(block, new=training.new), training.n_jobs)
        found = find_reasons(training, block, values, outputs[start : start + size])
        table: dict[str, Any] = {"baseline": found.baselines}
        for place, columns in enumerate(found.main_columns(count).T, 1):
            table[f"reason_{place}"] = names[columns]
            table[f"contribution_{place}"] = found.contributions[np.arange(len(block)), columns]
        frames.append(pd.DataFrame(table))
    return pd.concat(frames, ignore_index=True)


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
