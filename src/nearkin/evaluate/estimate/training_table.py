"""What `fit` finds in a table read from a file, and the estimates that it gives for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from nearkin.arrays import Ints
from nearkin.errors import notify
from nearkin.estimators.fitted import FittedModel
from nearkin.evaluate.estimate.calibrating import calibrate_from
from nearkin.evaluate.estimate.estimating import Estimate, estimate_error
from nearkin.evaluate.estimate.summary import model_text
from nearkin.io.training import TrainingTable
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.leakage import giveaway_columns
from nearkin.tables.related_rows import find_related_rows


def with_found(table: TrainingTable, model: Any, wanted: Sequence[str]) -> TrainingTable | None:
    """The table as `--group` or `--time` would have read it, if it turns out to need one.

    A column of groups is left out, unless it is among those `wanted`.
    """
    if table.groups is not None or table.time is not None:
        return None
    X, layout = table.X, table.layout
    ids = None if table.ids is None else pd.Series(table.ids, name=table.id_name)
    found = find_related_rows(X, table.y, table.task == "classification", ids)
    if found is None:
        return None
    notify(f"{found}. If the rows are independent, use --shuffle.")
    if found.groups is None:
        return replace(table, time=X[found.name])
    # By their values, and not their codes: `update` and `score` must know the same groups again.
    table = replace(table, groups=X.get(found.name, ids))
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
    also_shuffled: bool,
    keep_models: bool,
) -> list[Estimate]:
    """The cautious one first, from which the fitted `model` also takes its calibration."""
    X, y, groups, time = table.X, table.y, table.groups, table.time
    estimate = partial(estimate_error, model, X, y, groups=groups, time=time, n_splits=folds)
    cautious = calibrate_from(estimate(keep_models=keep_models), model)
    return [cautious, estimate(shuffled=True)] if also_shuffled else [cautious]


def notify_giveaways(table: TrainingTable, rows: Ints) -> None:
    X = table.X.iloc[rows].drop(columns=getattr(table.time, "name", []), errors="ignore")
    if names := giveaway_columns(X, table.y.iloc[rows], table.task == "classification"):
        they, give = ("it", "gives") if len(names) == 1 else ("they", "give")
        notify(
            f"{quoted_list(names)} all but {give} the target away. Unless {they} will be known "
            f"when you predict, use {' '.join(f'--drop {quoted(name)}' for name in names)}."
        )


def to_dict(
    model: FittedModel, table: TrainingTable, estimates: Sequence[Estimate]
) -> dict[str, Any]:
    return {
        "model": model_text(model),
        "target": table.target_name,
        "task": table.task,
        "rows": len(table.y),
        "group": getattr(table.groups, "name", None),
        "time": getattr(table.time, "name", None),
        "estimates": [estimate.to_dict() for estimate in estimates],
    }
