"""What `fit` finds in a table read from a file, and the estimates that it gives for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from nearkin.arrays import Ints
from nearkin.errors import notify
from nearkin.estimators.fitted import FittedModel
from nearkin.evaluate.estimate.coverage import with_coverage
from nearkin.evaluate.estimate.estimating import Estimate, estimate_error
from nearkin.evaluate.estimate.summary import model_text
from nearkin.io.training import TrainingTable
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.keys import share_a_key
from nearkin.tables.leakage import giveaway_columns
from nearkin.tables.related_rows import RelatedRows, find_related_rows


def related_rows_of(table: TrainingTable) -> RelatedRows | None:
    """Look for groups or time, unless either was given, and tell the user."""
    if table.groups is not None or table.time is not None:
        return None
    found = find_related_rows(table.X, table.y, table.task == "classification", _ids(table))
    if found is not None:
        notify(f"{found}. If the rows are independent, use --shuffle.")
    return found


def _ids(table: TrainingTable) -> pd.Series | None:
    return None if table.ids is None else pd.Series(table.ids, name=table.id_name)


def with_found(
    table: TrainingTable, found: RelatedRows | None, model: BaseEstimator, wanted: Sequence[str]
) -> TrainingTable:
    """The table as `--group` or `--time` would have read it.

    A column of groups is left out, unless it is among those `wanted`.
    """
    if found is None or found.may_predict:
        return table
    X, layout = table.X, table.layout
    if found.groups is None:
        return replace(table, time=X[found.name])
    # By their values, and not their codes: `update` and `score` must know the same groups again.
    groups = X.get(found.name, _ids(table))
    if groups.dtype.kind == "f" and share_a_key(typed := table.read_as_groups(found.name)):
        groups = typed.mask(groups.isna())  # As numbers, 007 and 7 would be erased together.
    table = replace(table, groups=groups)
    kept = [layout.names[at] for at in layout.positions(wanted, "--keep")]
    # A parameter that lists columns may name this one, or count positions past it.
    listed = model.categorical is not None or getattr(model, "text", None) not in (None, "auto")
    if listed or found.name in kept or found.name not in X or X.shape[1] == 1:
        return table
    return table.without(found.name, "an identifier that repeats")


def estimates_of(
    model: FittedModel,
    table: TrainingTable,
    folds: int | None,
    *,
    found: RelatedRows | None,
    keep_models: bool,
) -> list[Estimate]:
    """The cautious one first."""
    X, y, groups, time = table.X, table.y, table.groups, table.time
    estimate = partial(estimate_error, model, X, y, groups=groups, time=time, n_splits=folds)
    questions: list[dict[str, Any]] = [{}, {"shuffled": True}] if found else [{}]
    if found and found.may_predict:
        codes = {"codes": X[found.name]}
        questions = [{}, codes] if found.worded else [codes, codes | {"shuffled": True}]
    first = estimate(keep_models=keep_models, **questions[0])
    first = replace(first, by=None if table.by is None else table.by.iloc[first.rows])
    estimates = [first, *(estimate(**question) for question in questions[1:])]
    own = int("codes" in questions[0])  # the question for which the model is tuned and calibrated
    estimates[own] = with_coverage(estimates[own], model)
    return estimates


def notify_giveaways(table: TrainingTable, rows: Ints) -> None:
    X = table.X.iloc[rows].drop(columns=getattr(table.time, "name", []), errors="ignore")
    if names := giveaway_columns(X, table.y.iloc[rows], table.task == "classification"):
        they, give = ("it", "gives") if len(names) == 1 else ("they", "give")
        notify(
            f"{quoted_list(names)} all but {give} the target away. Unless {they} will be known "
            f"when you predict, use {' '.join(f'--drop {quoted(name)}' for name in names)}."
        )


def to_dict(
    model: FittedModel,
    table: TrainingTable,
    estimates: Sequence[Estimate],
    found: RelatedRows | None,
) -> dict[str, Any]:
    held_out = found.name if found and found.may_predict else None
    return {
        "model": model_text(model),
        "target": table.target_name,
        "task": table.task,
        "rows": len(table.y),
        "group": getattr(table.groups, "name", held_out),
        "time": getattr(table.time, "name", None),
        "estimates": [estimate.to_dict() for estimate in estimates],
    }
