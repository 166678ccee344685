"""How well a model will do on new rows, from outer folds that repeat every choice of `fit`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone, is_classifier

from nearkin.arrays import Floats, Ints
from nearkin.errors import Notice
from nearkin.progress import reporting, track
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
    classify = is_classifier(model)
    if n_splits is None:
        n_splits = 10 if len(X) <= MAX_ROWS_FOR_TEN_FOLDS else 5
    folds = default_folds(
        X, y, stratify=classify, groups=groups, n_splits=n_splits, max_rows=max_rows
    )
    y = pd.Series(y)
    classes = np.sort(np.asarray(y.unique())) if classify else None
    answers = np.zeros(len(folds.rows) if classes is None else (len(folds.rows), len(classes)))
    kept = []
    for train, test in track(folds, "Cross-validating", len(folds)):
        fitted, fold_answers = _test_fold(
            model, X.iloc[train], y.iloc[train], X.iloc[test], classes
        )
        answers[np.searchsorted(folds.rows, test)] = fold_answers
        if keep_models:
            kept.append((fitted, test))

    truth = y.iloc[folds.rows].to_numpy()
    predictions = answers if classes is None else classes[answers.argmax(axis=1)]
    scores = _error_scores if classify else _rmse_scores
    score, interval, baseline = scores(truth, predictions, folds.units)
    return Estimate(
        rows=folds.rows,
        truth=truth,
        predictions=predictions,
        classes=classes,
        probabilities=answers if classify else None,
        score=score,
        interval=interval,
        baseline=baseline,
        method=_describe(folds, len(X), grouped=groups is not None),
        table_rows=len(X),
        folds=tuple(kept),
    )


def _test_fold(
    model: Any, X: pd.DataFrame, y: pd.Series, queries: pd.DataFrame, classes: np.ndarray | None
) -> tuple[Any, Floats]:
    model = clone(model)
    weights = getattr(model, "class_weight", None)
    if isinstance(weights, dict) and classes is not None:
        # A rare class may lie wholly in the test rows, and a weight for an absent class is refused.
        absent = set(classes) - set(y.unique())
        model.set_params(class_weight={c: w for c, w in weights.items() if c not in absent})
    # A fold's notices, such as of categories that it has not seen, are not about the user's model.
    with warnings.catch_warnings(action="ignore", category=Notice), reporting(None):
        model.fit(X, y)
        if classes is None:
            return model, model.predict(queries)
        probabilities = np.zeros((len(queries), len(classes)))
        probabilities[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(queries)
    return model, probabilities


def _error_scores(
    truth: np.ndarray, predictions: np.ndarray, units: Ints
) -> tuple[float, tuple[float, float], float]:
    """The error, its Wilson interval, and the error of the commonest class."""
    wrong = (truth != predictions).astype(float)
    error = float(wrong.mean())
    # Rows of one unit err together, so they count as fewer independent trials.
    trials = float(units.max() + 1)
    if (variance := _variance_of_mean(wrong, units)) > 0:
        trials = float(np.clip(error * (1 - error) / variance, trials, len(wrong)))
    pull = _critical_value(units) ** 2 / trials
    centre = (error + pull / 2) / (1 + pull)
    reach = float(np.sqrt(pull * error * (1 - error) + pull**2 / 4)) / (1 + pull)
    commonest = pd.Series(truth).value_counts().max()
    interval = (max(centre - reach, 0.0), min(centre + reach, 1.0))
    return error, interval, float(1 - commonest / len(truth))


def _rmse_scores(
    truth: Floats, predictions: Floats, units: Ints
) -> tuple[float, tuple[float, float], float]:
    """The RMSE, its interval by the delta method on a log scale, and the RMSE of the mean."""
    rmse = _root_mean_square(predictions - truth)
    baseline = _root_mean_square(truth - truth.mean()) if np.ptp(truth) > 0 else 0.0
    if rmse == 0:
        return 0.0, (0.0, 0.0), baseline
    relative_error = np.sqrt(_variance_of_mean(((predictions - truth) / rmse) ** 2, units)) / 2
    factor = float(np.exp(_critical_value(units) * relative_error))
    return rmse, (rmse / factor, rmse * factor), baseline


def _root_mean_square(values: Floats) -> float:
    return float(np.hypot.reduce(values) / np.sqrt(len(values)))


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
