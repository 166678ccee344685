"""The metrics by name, each for many candidates at once. Each agrees with scikit-learn's.

scikit-learn spends about a millisecond checking the input of each call, which is more than a
whole neighbour search of a small table takes.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import get_scorer, get_scorer_names

from nearkin.arrays import Bools, Floats, Ints
from nearkin.errors import InputError
from nearkin.evaluate.predictions import Predictions

FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)

Formula = Callable[[Predictions], Floats]
Scorer = Callable[[Any, Any, Any], float]


@dataclass(frozen=True)
class Measure:
    """One of our formulas, or else a scikit-learn scorer."""

    name: str
    formula: Formula | None = None
    scorer: Scorer | None = None
    task: str | None = None
    sign: int = 1
    """1 where higher is better, -1 where lower is."""
    row_wise: bool = False
    """Whether it is a mean over rows, and so has a meaning for one row."""
    needs_scores: bool = False
    """Whether it may need probabilities as well as predictions."""

    def check_task(self, task: str) -> None:
        if self.task not in (None, task):
            fitting = sorted(name for name, other in METRICS.items() if other.task == task)
            raise InputError(
                f"{self.name} scores {self.task}, but this is a {task} task. "
                f"Use one of: {', '.join(fitting)}."
            )


def accuracy(given: Predictions) -> Floats:
    return (given.predicted == given.truth).mean(axis=1)


def error(given: Predictions) -> Floats:
    return (given.predicted != given.truth).mean(axis=1)


def class_precision(given: Predictions) -> Floats:
    return given.counts.hits / np.maximum(given.counts.predicted, 1)


def class_recall(given: Predictions) -> Floats:
    return given.counts.hits / np.maximum(given.counts.actual, 1)


def class_f1(given: Predictions) -> Floats:
    counts = given.counts
    return 2 * counts.hits / np.maximum(counts.predicted + counts.actual, 1)


def macro(per_class: Formula, given: Predictions) -> Floats:
    """The mean over the classes that are present or predicted."""
    in_play = given.counts.predicted + given.counts.actual > 0
    return per_class(given).sum(axis=1) / in_play.sum(axis=1)


def weighted(per_class: Formula, given: Predictions) -> Floats:
    return per_class(given) @ given.counts.actual / len(given.truth)


def balanced_accuracy(given: Predictions) -> Floats:
    return class_recall(given).sum(axis=1) / np.count_nonzero(given.counts.actual)


def log_losses(given: Predictions) -> Floats:
    """Candidates × rows."""
    if given.probabilities is None:
        return np.full(given.predicted.shape, np.nan)
    shares = given.probabilities[:, np.arange(len(given.truth)), given.truth]
    tiny = np.finfo(np.float64).eps
    return -np.log(np.clip(shares, tiny, 1 - tiny))


def log_loss(given: Predictions) -> Floats:
    return log_losses(given).mean(axis=1)


def ranking_counts(inside: Bools, scores: Floats) -> tuple[Ints, np.ndarray, np.ndarray]:
    """Each row's step down the distinct scores, and the rows inside and outside at each step."""
    step = np.unique(-scores, return_inverse=True)[1]
    return step, np.bincount(step, inside), np.bincount(step, ~inside)


def average_precision(inside: Bools, scores: Floats) -> float:
    _, hits, others = ranking_counts(inside, scores)
    return float(hits @ (np.cumsum(hits) / np.cumsum(hits + others)) / hits.sum())


def roc_auc(given: Predictions, classes: Ints | None = None) -> Floats:
    """Each class against the rest, averaged: the chance that its row outranks another's."""
    scores, contested = given.class_scores, contested_classes(given) if classes is None else classes
    if scores is None or not len(contested):
        return _undefined(given)
    inside = given.truth[:, None] == contested
    n_inside = inside.sum(axis=0)
    rank_sums = (rankdata(scores[:, :, contested], axis=1) * inside).sum(axis=1)
    pairs_won = rank_sums - n_inside * (n_inside + 1) / 2
    return (pairs_won / (n_inside * (len(inside) - n_inside))).mean(axis=1)


def roc_curve(given: Predictions, candidate: int) -> Floats | None:
    """True positive rates at `FALSE_POSITIVE_RATES`, averaged over classes as `roc_auc` is."""
    scores, contested = given.class_scores, contested_classes(given)
    if scores is None or not len(contested):
        return None
    curves = []
    for label in contested:
        _, hits, others = ranking_counts(given.truth == label, scores[candidate, :, label])
        true, false = np.cumsum(np.append(0, hits)), np.cumsum(np.append(0, others))
        curves.append(np.interp(FALSE_POSITIVE_RATES, false / false[-1], true / true[-1]))
    return np.mean(curves, axis=0)


def mse(given: Predictions) -> Floats:
    return np.square(given.predicted - given.truth).mean(axis=1)


def rmse(given: Predictions) -> Floats:
    # Squares of very large errors would overflow.
    scale = np.abs(given.predicted - given.truth).max() or 1.0
    return scale * np.sqrt(mse(Predictions(given.truth / scale, given.predicted / scale)))


def mae(given: Predictions) -> Floats:
    return np.abs(given.predicted - given.truth).mean(axis=1)


def median_ae(given: Predictions) -> Floats:
    return np.median(np.abs(given.predicted - given.truth), axis=1)


def r2(given: Predictions) -> Floats:
    if len(given.truth) < 2:
        return _undefined(given)
    variance = given.truth.var()
    return 1 - mse(given) / variance if variance > 0 else (mse(given) == 0).astype(np.float64)


def contested_classes(given: Predictions) -> Ints:
    """The classes that have a ROC curve in these rows. Of two classes, that is the second."""
    actual = given.counts.actual
    contested = np.flatnonzero((actual > 0) & (actual < len(given.truth)))
    return contested[1:] if len(actual) == 2 else contested


def _undefined(given: Predictions) -> Floats:
    return np.full(len(given.predicted), np.nan)


def _negative(formula: Formula, given: Predictions) -> Floats:
    return -formula(given)


def _by_name() -> dict[str, Measure]:
    classes = partial(Measure, task="classification")
    numbers = partial(Measure, task="regression")
    losses = {
        "neg_log_loss": classes("log_loss", log_loss, sign=-1, row_wise=True, needs_scores=True),
        "neg_mean_squared_error": numbers("mse", mse, sign=-1, row_wise=True),
        "neg_mean_absolute_error": numbers("mae", mae, sign=-1, row_wise=True),
        "neg_root_mean_squared_error": numbers("rmse", rmse, sign=-1),
    }
    metrics = [
        classes("accuracy", accuracy, row_wise=True),
        classes("error", error, sign=-1, row_wise=True),
        classes("balanced_accuracy", balanced_accuracy),
        classes("roc_auc", roc_auc, needs_scores=True),
        numbers("r2", r2),
    ]
    for name, per_class in PER_CLASS.items():
        metrics.append(classes(f"{name}_macro", partial(macro, per_class)))
        metrics.append(classes(f"{name}_weighted", partial(weighted, per_class)))
    for name, loss in losses.items():
        assert loss.formula is not None
        negated = replace(loss, name=name, formula=partial(_negative, loss.formula), sign=1)
        metrics += [loss, negated]
    return {metric.name: metric for metric in metrics}


PER_CLASS = {"f1": class_f1, "precision": class_precision, "recall": class_recall}
METRICS = _by_name()


def as_metric(scoring: str | Scorer, name: str | None = None) -> Measure:
    if callable(scoring):
        made = re.match(r"make_scorer\((\w+)", repr(scoring))
        own = made[1] if made else getattr(scoring, "__name__", "")
        name = name or (own if own.isidentifier() else "score")
        return Measure(name, scorer=scoring, needs_scores=True)
    if isinstance(scoring, str) and scoring in METRICS:
        return replace(METRICS[scoring], name=name or scoring)
    if isinstance(scoring, str) and scoring in get_scorer_names():
        return as_metric(get_scorer(scoring), name or scoring)
    raise InputError(
        f"scoring={scoring!r} is not valid. Use one of {', '.join(sorted(METRICS))}, the name of "
        "any other scikit-learn scorer, or a function of (estimator, X, y)."
    )
