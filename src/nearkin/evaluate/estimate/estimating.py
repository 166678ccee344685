"""How well a model will do on new rows, from outer folds that repeat every choice of `fit`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from nearkin.arrays import Floats, Ints
from nearkin.evaluate import metrics
from nearkin.evaluate.predictions import Predictions, joined
from nearkin.evaluate.problem import Problem, Split, as_problem, task_of
from nearkin.evaluate.runner import fit_fold
from nearkin.evaluate.tasks import run_tasks
from nearkin.tables.folds import Folds, default_folds

MAX_ROWS = 20_000
# Ten folds leave a small table most of its rows to train on; a larger one can spare a fifth.
MAX_ROWS_FOR_TEN_FOLDS = 2_000
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """Out-of-fold answers, one for each of `rows`, and the scores that follow from them."""

    rows: Ints  # positions in the table
    truth: np.ndarray
    predictions: np.ndarray
    classes: np.ndarray | None  # sorted, as a model's `classes_`; None for a numeric target
    probabilities: Floats | None  # rows × classes
    score: float  # the share of wrong answers, or the RMSE
    interval: tuple[float, float]
    baseline: float  # the score of always answering with the commonest class, or the mean
    method: str
    table_rows: int
    folds: tuple[tuple[Any, Ints], ...]  # if kept: each fold's model, and its test positions

    @property
    def sampled(self) -> bool:
        return len(self.rows) < self.table_rows

    @property
    def r2(self) -> float:
        return 1 - (self.score / self.baseline) ** 2 if self.baseline > 0 else float("nan")

    def per_class(self) -> pd.DataFrame:
        """Counts, precision and recall by class. A share of no rows is NaN."""

        def count(labels: np.ndarray) -> pd.Series:
            return pd.Series(labels).value_counts().reindex(self.classes, fill_value=0)

        rows, predicted = count(self.truth), count(self.predictions)
        right = count(self.truth[self.truth == self.predictions])
        return pd.DataFrame(
            {
                "rows": rows,
                "missed": rows - right,
                "false_alarms": predicted - right,
                "precision": right / predicted,
                "recall": right / rows,
            }
        )


def estimate_error(
    model: Any,
    X: pd.DataFrame,
    y: Any,
    *,
    groups: Any = None,
    n_splits: int | None = None,
    max_rows: int = MAX_ROWS,
    keep_models: bool = False,
) -> Estimate:
    """Cross-validate a fresh copy of `model`, on a sample if there are more than `max_rows`."""
    problem = as_problem(X, y, groups, task_of([model]))
    classes, classify = problem.classes, problem.classes is not None
    if n_splits is None:
        n_splits = 10 if len(X) <= MAX_ROWS_FOR_TEN_FOLDS else 5
    folds = default_folds(
        X, y, stratify=classify, groups=groups, n_splits=n_splits, max_rows=max_rows
    )
    splits = list(folds)
    test_fold = partial(_test_fold, model, keep_models)
    done = dict(run_tasks(test_fold, [problem], [(0, s) for s in splits], "Cross-validating"))
    models, parts = zip(*(done[i] for i in range(len(splits))), strict=True)
    tests = [test for _, test in splits]
    pooled = joined(parts, along="rows").take(np.argsort(np.concatenate(tests)))
    score, interval, baseline = (_error_scores if classify else _rmse_scores)(pooled, folds.units)
    return Estimate(
        rows=folds.rows,
        truth=problem.y[folds.rows],
        predictions=pooled.predicted[0] if classes is None else classes[pooled.predicted[0]],
        classes=classes,
        probabilities=None if pooled.probabilities is None else pooled.probabilities[0],
        score=score,
        interval=interval,
        baseline=baseline,
        method=_describe(folds, len(X), grouped=groups is not None),
        table_rows=len(X),
        folds=tuple(zip(models, tests, strict=True)) if keep_models else (),
    )


def _test_fold(model: Any, keep: bool, problem: Problem, split: Split) -> tuple[Any, Predictions]:
    fold = fit_fold(problem, model, split[0])
    method = "predict" if problem.classes is None else "predict_proba"
    predictions = fold.predict(split[1], lambda fitted, X: [getattr(fitted, method)(X)])
    return fold.model if keep else None, predictions


def _error_scores(pooled: Predictions, units: Ints) -> tuple[float, tuple[float, float], float]:
    """The error, its Wilson interval, and the error of the commonest class."""
    wrong = (pooled.truth != pooled.predicted[0]).astype(float)
    error = float(wrong.mean())
    # Rows of one unit err together, so they count as fewer independent trials.
    trials = float(units.max() + 1)
    if (variance := _variance_of_mean(wrong, units)) > 0:
        trials = float(np.clip(error * (1 - error) / variance, trials, len(wrong)))
    pull = _critical_value(units) ** 2 / trials
    centre = (error + pull / 2) / (1 + pull)
    reach = float(np.sqrt(pull * error * (1 - error) + pull**2 / 4)) / (1 + pull)
    interval = (max(centre - reach, 0.0), min(centre + reach, 1.0))
    return error, interval, float(1 - pooled.counts.actual.max() / len(wrong))


def _rmse_scores(pooled: Predictions, units: Ints) -> tuple[float, tuple[float, float], float]:
    """The RMSE, its interval by the delta method on a log scale, and the RMSE of the mean."""
    truth, predictions = pooled.truth, pooled.predicted[0]
    guess = truth.mean() if np.ptp(truth) > 0 else truth[0]
    rmse = float(metrics.rmse(pooled)[0])
    baseline = float(metrics.rmse(replace(pooled, predicted=np.full((1, 1), guess)))[0])
    if rmse == 0:
        return 0.0, (0.0, 0.0), baseline
    relative_error = np.sqrt(_variance_of_mean(((predictions - truth) / rmse) ** 2, units)) / 2
    factor = float(np.exp(_critical_value(units) * relative_error))
    return rmse, (rmse / factor, rmse * factor), baseline


def _variance_of_mean(losses: Floats, units: Ints) -> float:
    totals = np.bincount(units, losses - losses.mean())
    return float(totals.var(ddof=1) * len(totals) / len(losses) ** 2)


def _critical_value(units: Ints) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, df=units.max()))


def _describe(folds: Folds, table_rows: int, grouped: bool) -> str:
    rows = f"{table_rows:,} rows"
    if len(folds.rows) < table_rows:
        rows = f"a sample of {len(folds.rows):,} of the {rows}"
    together = ["groups"] * grouped + ["identical rows"] * folds.copies_together
    keeping = f", keeping {' and '.join(together)} together" if together else ""
    return f"{folds.n_splits}-fold cross-validation on {rows}{keeping}"
