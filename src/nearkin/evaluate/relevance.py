"""The relevance of columns, judged on labelled rows."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.errors import InputError, check_length, silencing
from nearkin.estimators.fitted import FittedModel
from nearkin.explain.relevance import skill_lost

MAX_COLUMNS = 2_000
_PREDICTIONS = 40_000
_FEWEST_ROWS, _MOST_ROWS = 50, 1_000


def column_relevance(model: FittedModel, X: pd.DataFrame, y: Any) -> pd.DataFrame:
    """For a fitted model and rows that it has not seen: each column's `relevance` and the
    standard `error` of that, the most relevant first.

    Relevance is the skill lost when the column is shuffled. Skill is R², or the Brier skill score
    for classes: 1 for a perfect model and 0 for one that ignores every column.
    """
    check_length("y", len(y), len(X))
    training = model.training_rows()
    schema, columns = training.schema, np.flatnonzero(training.profile.consulted)
    if len(schema.names) > MAX_COLUMNS:
        raise InputError(f"Relevance is measured for at most {MAX_COLUMNS:,} columns.")
    # The rows of a small table are each shuffled several times.
    count = np.clip(_PREDICTIONS // len(schema.names), _FEWEST_ROWS, _MOST_ROWS)
    rows = np.random.default_rng(0).permutation(len(X))[:count]
    shuffles = count // len(rows)
    truth = np.asarray(y)[np.tile(rows, shuffles), None]
    wanted = (truth if training.classes is None else truth == training.classes).astype(np.float64)
    with silencing():
        queries = training.queries(pd.DataFrame(X).iloc[np.tile(rows, shuffles)])
    each = skill_lost(training.ensemble, queries, wanted, list(columns[:, None]), model.n_jobs)
    lost = np.zeros((len(schema.names), len(rows)))
    lost[schema.positions[columns]] = each.reshape(len(columns), shuffles, len(rows)).mean(axis=1)
    table = {"relevance": lost.mean(axis=1), "error": lost.std(axis=1) / np.sqrt(len(rows))}
    frame = pd.DataFrame(table, pd.Index(schema.names, name="column"))
    return frame.sort_values("relevance", ascending=False, kind="stable")
