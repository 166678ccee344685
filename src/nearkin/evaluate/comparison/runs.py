"""What a comparison records of one model on one fold."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from nearkin.arrays import Floats, Ints
from nearkin.evaluate.metrics import METRICS, Measure, roc_curve
from nearkin.evaluate.predictions import Predictions
from nearkin.evaluate.problem import Problem
from nearkin.evaluate.runner import FittedFold, fit_fold, score_rows

Run = dict[str, Any]

_ALWAYS = {
    "classification": ("error", "f1_macro", "precision_macro", "recall_macro"),
    "regression": ("rmse", "r2"),
}
_DETAILED = {"classification": ("roc_auc", "log_loss"), "regression": ()}

# Predicting every training row would take nine times as long as a tenfold test does.
_MOST_TRAINING_ROWS_SCORED = 5_000


@dataclass(frozen=True)
class Variants:
    """Several models that one fit answers for, through `predict_proba_each(X, settings)`.

    `settings` maps each model's name to its setting, in the form that the method takes.
    """

    estimator: Any
    settings: Mapping[str, Any]

    def outputs(self, fitted: Any, X: Any) -> Floats:
        return fitted.predict_proba_each(X, list(self.settings.values()))


Tried: TypeAlias = BaseEstimator | Variants


class Scoring(NamedTuple):
    """What is recorded of each run. The first of `wanted` decides which model is best."""

    wanted: tuple[Measure, ...]
    details: bool

    def lead(self, task: str) -> Measure:
        return self.wanted[0] if self.wanted else METRICS[_ALWAYS[task][0]]

    def metrics(self, task: str) -> list[Measure]:
        names = _ALWAYS[task] + (_DETAILED[task] if self.details else ())
        chosen = {name: METRICS[name] for name in names}
        return list((chosen | {metric.name: metric for metric in self.wanted}).values())


def record_fold(problem: Problem, task: tuple[Any, Ints, Ints, Scoring]) -> list[Run] | str:
    """The model's run (or a run for each variant), or else the error that stopped it."""
    try:
        return _record(problem, *task)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _record(problem: Problem, model: Tried, train: Ints, test: Ints, scoring: Scoring) -> list[Run]:
    fold = fit_fold(problem, model.estimator if isinstance(model, Variants) else model, train)
    predictions, values, predict_time = _test(fold, model, test, scoring.metrics(problem.task))
    if scoring.details:
        if len(train) > _MOST_TRAINING_ROWS_SCORED:
            train = np.random.default_rng(0).choice(train, _MOST_TRAINING_ROWS_SCORED, False)
        lead = scoring.lead(problem.task)
        seen = _test(fold, model, train, [lead])[1][lead.name]
        values |= {"train_score": seen, "gap": lead.sign * (seen - values[lead.name])}

    n_runs = len(predictions.predicted)
    times = {"fit_time": fold.fit_time, "predict_time": predict_time / n_runs}
    runs: list[Run] = [
        {name: float(value[i]) for name, value in values.items()} | times for i in range(n_runs)
    ]
    if scoring.details and problem.classes is not None:
        for i, run in enumerate(runs):
            if (curve := roc_curve(predictions, i)) is not None:
                run["roc"] = curve.round(4).tolist()
    return runs


def _test(
    fold: FittedFold, model: Tried, rows: Ints, metrics: list[Measure]
) -> tuple[Predictions, dict[str, Floats], float]:
    """The predictions of `rows`, each metric's values, and the seconds that predicting took."""
    outputs, fitted = (model.outputs, None) if isinstance(model, Variants) else (None, fold.model)
    started = time.perf_counter()
    predictions = fold.predict(rows, outputs, any(m.needs_scores and m.formula for m in metrics))
    seconds = time.perf_counter() - started
    score = partial(score_rows, fold.problem, predictions=predictions, rows=rows, fitted=fitted)
    return predictions, {metric.name: score(metric) for metric in metrics}, seconds
