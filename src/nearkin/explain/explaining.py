"""What an estimator's `explain`, `unfamiliar` and `reasons` do."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.errors import InputError, check_number, check_whole
from nearkin.explain.explanation import Explanation
from nearkin.explain.reasons import Reasons, find_reasons
from nearkin.explain.relevance import most_rows
from nearkin.explain.trace import Intervals, Query, RowVote
from nearkin.explain.training_rows import TrainingRows, column_values
from nearkin.progress import track
from nearkin.search.threads import spans
from nearkin.tables.columns import UNSEEN
from nearkin.tables.frames import as_rows, as_table
from nearkin.tables.schema import Schema

_MOST_KEPT_ROWS = 4096


def explain(
    training: TrainingRows, X: Any, quantile: float, intervals: Intervals
) -> list[Explanation]:
    check_number("quantile", quantile, 0, 1)
    training, X, cells = _asked(training, X)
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
    check_number("quantile", quantile, 0, 1)
    training, _, cells = _asked(training, X)
    familiarity = training.profile.familiarity
    return familiarity.assess(cells, quantile, training.n_jobs, training.new).unfamiliar


def reason_table(training: TrainingRows, X: Any, n: int | None, supporting: bool) -> pd.DataFrame:
    check_whole("n", n, also=[None])
    training, X, cells = _asked(training, X)
    schema, blocks = training.schema, spans(len(cells), 2 * most_rows(training.predictor))
    parts = [_find(training, cells[some]) for some in track(blocks, "Finding reasons", len(blocks))]
    baselines, contributions, signs = map(np.concatenate, zip(*parts, strict=True))
    if supporting:
        contributions[contributions * signs[:, None] <= 0] = np.nan
    index = X.index if isinstance(X, pd.DataFrame) else None
    if n is None:
        whole = np.full((len(cells), len(schema.names)), np.nan if supporting else 0.0)
        whole[:, schema.positions] = contributions
        return pd.DataFrame(whole, index, schema.names)
    table: dict[str, Any] = {"baseline": baselines}
    main = Reasons(baselines, contributions).main_columns(n)
    amounts = np.take_along_axis(contributions, main, axis=1)
    names = np.array(schema.names, object)[schema.positions[main]]
    values = _given_values(training, X, cells, main)
    names[np.isnan(amounts)] = values[np.isnan(amounts)] = None
    for place in range(main.shape[1]):
        for heading, part in ("reason", names), ("value", values), ("contribution", amounts):
            table[f"{heading}_{place + 1}"] = part[:, place]
    return pd.DataFrame(table, index)


def _find(training: TrainingRows, cells: Floats) -> tuple[Floats, Floats, Floats]:
    """Baselines, contributions, and the sign of those that count towards each decision."""
    values = training.predictor.predict(Queries(cells, new=training.new), training.n_jobs)
    policy, outputs = training.policy, np.zeros(len(cells), np.int64)
    if policy is not None:
        decided = policy.choose(values)
        outputs = outputs + policy.sought if values.shape[1] == 2 else decided
    found = find_reasons(training, cells, values, outputs)
    upwards = values[:, 0] >= found.baselines if policy is None else outputs == decided
    return found.baselines, found.contributions, np.where(upwards, 1.0, -1.0)


def _asked(training: TrainingRows, X: Any) -> tuple[TrainingRows, Any, Floats]:
    """The training rows with the new values of X, then X as a table, and its cells."""
    if X is None:
        raise InputError("X is None. Give the rows to look at; for training rows, see `disputed`.")
    queries = training.queries(X := as_rows(X))
    return replace(training, new=queries.new), X, queries.cells


def _name_queries(X: Any, cells: Floats, schema: Schema) -> list[Query]:
    if isinstance(X, pd.DataFrame):
        names = [f"{X.index.name or 'index'} {label}" for label in X.index]
    else:
        names = [f"position {position}" for position in range(len(cells))]
    queries = [Query(name, row) for name, row in zip(names, cells, strict=True)]
    for j, rows, typed in _new_categories(X, cells, schema):
        for row, value in zip(rows, typed, strict=True):
            queries[row].unseen[j] = str(value)
    return queries


def _given_values(training: TrainingRows, X: Any, cells: Floats, columns: Ints) -> np.ndarray:
    """For each row, its values in its own `columns`."""
    schema, values = training.schema, np.empty(columns.shape, object)
    for j in np.unique(columns).tolist():
        rows, places = np.nonzero(columns == j)
        given = column_values(schema.used[j], cells[rows, j], training.new)
        values[rows, places] = np.array(given, object)
    for j, rows, typed in _new_categories(X, cells, schema):
        named, places = np.nonzero(columns[rows] == j)
        values[rows[named], places] = typed[named]
    return values


def _new_categories(X: Any, cells: Floats, schema: Schema) -> Iterator[tuple[int, Ints, Any]]:
    """Each column that has any, their rows, and how they were typed, which no cell tells."""
    if (unseen := (cells == UNSEEN) & (schema.levels > 0)).any():
        table = as_table(X)
        sources = schema.locate(table)[schema.positions]
        for j in np.flatnonzero(unseen.any(axis=0)).tolist():
            rows = np.flatnonzero(unseen[:, j])
            yield j, rows, np.asarray(table.column(sources[j]))[rows]
