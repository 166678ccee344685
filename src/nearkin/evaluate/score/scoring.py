"""Judging a fitted model on rows that came after its training."""

from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.decisions import sought_class
from nearkin.errors import InputError, check_length, notify, silencing
from nearkin.estimators.base import NeighborModel
from nearkin.estimators.fitted import FittedModel
from nearkin.evaluate.predictions import Predictions, from_outputs
from nearkin.evaluate.score.result import ModelScore
from nearkin.evaluate.scorecard.by_group import check_groups
from nearkin.evaluate.scorecard.figures import COVERAGE, Coverage
from nearkin.evaluate.scorecard.naive import Forecasts, best_guess, guessed, naive_forecasts
from nearkin.evaluate.scorecard.result import Scorecard, keeps_probabilities, model_outputs
from nearkin.explain.drift import drifted_columns
from nearkin.render.text import counted, quoted_list
from nearkin.tables.columns import UNSEEN, Column
from nearkin.tables.folds import group_keys, related_units, stretches
from nearkin.tables.frames import as_table
from nearkin.tables.names import match_names
from nearkin.tables.schema import UnknownCells
from nearkin.tables.training import column_named

_FEWEST_STRETCHES = 5


def score(
    model: NeighborModel, X: Any, y: Any = None, *, groups: Any = None, by: Any = None
) -> ModelScore:
    """The figures of `fit`'s estimate for a fitted model, and the columns that have drifted.

    Parameters
    ----------
    model : a fitted nearkin estimator
    X : rows that it has not seen
    y : their targets, optional
        Without them there are no figures. Rows whose target is missing are left out of those.
    groups : a value for each row, optional
        Rows of one group err together, which widens the intervals. By default, the column of X
        that held the groups in `fit`.
    by : a value for each row, or the name of a column of X, optional
        The figures are also given for each value, as `by_group`. The model need not use it.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from nearkin import KNNClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> result = score(KNNClassifier().fit(X[::2], y[::2]), X[1::2], y[1::2])
    >>> result.figures["error"].value < 0.1, result.drift
    (True, [])
    """
    if not isinstance(model, NeighborModel):
        raise InputError(f"score takes a fitted nearkin model, not a {type(model).__name__}.")
    unfamiliar = model.unfamiliar(X)
    if isinstance(by, str):
        table = as_table(X)
        by = pd.Series(table.column(column_named(table, "by", by)), name=by)
    if by is not None and y is None:
        raise InputError("Figures by group need the true answers. Give them, or leave out by.")
    for name, values in (("y", y), ("groups", groups), ("by", by)):
        if values is not None:
            check_length(name, np.size(values), len(unfamiliar))
    if by is not None:
        name = getattr(by, "name", "") or "group"
        check_groups(by := pd.Series(np.asarray(by, dtype=object).ravel(), name=name))
    with silencing(UnknownCells):  # Told once above.
        drift = drifted_columns(model.training_rows(), X)
        card = None if y is None else _scorecard(model, X, y, by, groups)
    target = model.row_names_.target_name or "the target"
    return ModelScore(card, drift, unfamiliar, target, hasattr(model, "classes_"))


def _scorecard(
    model: FittedModel, X: Any, y: Any, by: pd.Series | None, groups: Any
) -> Scorecard | None:
    seen, examples = getattr(model, "classes_", None), model.ensemble_.examples
    labels = pd.Series(np.asarray(y, dtype=object).ravel()).infer_objects()
    if seen is None:
        classes, truth = None, Column("y", "number").cells(labels)
    else:
        classes, truth = _class_positions(labels, seen)
    known = ~np.isnan(truth)
    if not known.all():
        notify(f"Left {counted((~known).sum(), 'row')} with an empty target out of the figures.")
    if not known.any():
        return None

    policy = model.training_rows().policy
    truth, weights, focus = truth[known], model.class_weights_, 0
    if classes is None or weights is None:
        outputs = Predictions(truth, model.predict(X)[None, known])
    else:
        truth, new = truth.astype(np.int64), (0, len(classes) - len(weights))
        focus, weights = sought_class(examples.prior, weights), np.pad(weights, new, "minimum")
        if policy and policy.threshold is not None:
            focus = policy.sought
        if keeps_probabilities(len(known), classes):
            shares = np.pad(np.array(model_outputs(model, X))[:, known], [(0, 0), (0, 0), new])
            outputs = from_outputs(shares, classes, truth, classes).decided_by(policy)
        else:
            predicted = pd.Index(classes).get_indexer(model.predict(X))
            outputs = Predictions(truth, predicted[None, known], classes)
    time, forecasts = _in_time(model, X, known)
    units, coverage = _units(model, X, groups, time, known), None
    if keeps_probabilities(len(known), seen) and model.calibration().allows(COVERAGE):
        coverage = Coverage.of(model.cover(X, COVERAGE)[known], truth, units)
    guess, naive = best_guess(guessed(examples.targets, truth, classes, examples.mass), forecasts)
    by = None if by is None else by[known]
    threshold = policy.threshold if policy else None
    return Scorecard(
        outputs, guess, units, weights, focus, threshold, coverage=coverage, naive=naive, by=by
    )


def _in_time(model: FittedModel, X: Any, known: Bools) -> tuple[Floats, Forecasts]:
    """The rows' time, NaN if the model has no column for it; and a dated model's naive rivals."""
    training, time, dated = model.training_rows(), np.full(known.sum(), np.nan), False
    if (examples := training.examples).time is None:
        return time, {}
    cells = training.queries(X).cells[known]
    if (j := examples.time_column) is not None:
        time, dated = cells[:, j], examples.kind(j) == "date"
    return time, naive_forecasts(examples, cells, time, dated)


def _class_positions(labels: pd.Series, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The model's classes followed by any new ones, and each label's place; NaN if it is missing.

    Labels are matched as categories are, so that the text "1" of a file is the class 1.
    """
    positions = Column("y", "category", tuple(map(str, seen))).cells(labels)
    new = positions == UNSEEN
    if not new.any():
        return seen, positions
    codes, names = pd.factorize(labels[new].astype(str), sort=True)
    if new[~np.isnan(positions)].all():
        raise InputError(
            f"No label is a class of the model. The table has {quoted_list(names)}, and the model "
            f"knows {quoted_list(seen)}. Spell the labels as in training."
        )
    notify(
        f"The model has never seen {quoted_list(names)}, so it is wrong on "
        f"{counted(new.sum(), 'row')} whatever they hold."
    )
    positions[new] = len(seen) + codes
    return np.array([*seen.tolist(), *names], dtype=object), positions


def _units(model: FittedModel, X: Any, groups: Any, time: Floats, known: Bools) -> Ints:
    table, names = as_table(X), model.row_names_
    if groups is None and names.group_name:
        found = match_names([names.group_name], table.names or [], "The table")
        groups = table.column(found[names.group_name]) if found else None
    if groups is not None and (units := related_units(group_keys(groups)[known], None)) is not None:
        return units
    units = stretches(time)
    return units if units.max() >= _FEWEST_STRETCHES else np.arange(len(time))
