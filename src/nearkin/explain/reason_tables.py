"""The reasons for every row of a table."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import Queries
from nearkin.errors import InputError, check_whole
from nearkin.explain.reasons import Reasons, find_reasons
from nearkin.explain.relevance import most_rows
from nearkin.explain.training_rows import TrainingRows, column_values
from nearkin.progress import track
from nearkin.search.threads import spans
from nearkin.tables.columns import UNSEEN
from nearkin.tables.frames import as_rows, as_table


def reason_table(training: TrainingRows, X: Any, n: int | None, supporting: bool) -> pd.DataFrame:
    check_whole("n", n, also=[None])
    if X is None:
        raise InputError("X is None. Give the rows whose reasons you want.")
    X, schema = as_rows(X), training.schema
    training, cells = training.asked(X)
    blocks = spans(len(cells), 2 * most_rows(training.predictor))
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


def _given_values(training: TrainingRows, X: Any, cells: Floats, columns: Ints) -> np.ndarray:
    """For each row, its values in its own `columns`; a new category as it was typed."""
    schema, table = training.schema, as_table(X)
    sources, values = schema.locate(table)[schema.positions], np.empty(columns.shape, object)
    for j in np.unique(columns).tolist():
        rows, places = np.nonzero(columns == j)
        given = np.array(column_values(schema.used[j], cells[rows, j], training.new), object)
        if (unseen := (cells[rows, j] == UNSEEN) & (schema.levels[j] > 0)).any():
            given[unseen] = np.asarray(table.column(sources[j]))[rows[unseen]]
        values[rows, places] = given
    return values
