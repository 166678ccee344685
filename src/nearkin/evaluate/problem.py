"""A table checked for evaluation, and the splits on which it is evaluated."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, indexable

from nearkin.arrays import Ints
from nearkin.errors import InputError, check_choice, notify
from nearkin.tables.folds import default_folds
from nearkin.tables.frames import CodedTable
from nearkin.tables.schema import code_table
from nearkin.tables.targets import TASKS, guess_task, read_targets

Split = tuple[Ints, Ints]


@dataclass(frozen=True)
class DefaultFolds:
    """A `cv` of stratified, shuffled folds that keep groups and copied rows together."""

    n_splits: int = 10
    n_repeats: int = 1
    random_state: int = 0


@dataclass(frozen=True)
class Problem:
    X: Any
    y: np.ndarray
    truth: np.ndarray
    """Positions in `classes`, or the numbers to predict."""
    classes: np.ndarray | None
    groups: np.ndarray | None
    read_once: bool = False
    """Whether our own models get cells that were read once for all the folds."""
    _coded: dict[bytes, CodedTable] = field(default_factory=dict)

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    def rows(self, positions: Ints) -> Any:
        if isinstance(self.X, pd.DataFrame | np.ndarray):
            return self.X.take(positions, axis=0)
        return _safe_indexing(self.X, positions)

    def rows_for(self, estimator: Any, positions: Ints) -> Any:
        if not (self.read_once and is_ours(estimator)):
            return self.rows(positions)
        key = pickle.dumps(estimator.categorical)
        if key not in self._coded:
            self._coded[key] = code_table(self.X, estimator.categorical)
        return self._coded[key].take(positions)


def is_ours(estimator: Any) -> bool:
    """A subclass from elsewhere is not, since its methods may expect the table as it was given."""
    return type(estimator).__module__.startswith("nearkin.estimators.")


def as_problem(
    X: Any, y: Any, groups: Any = None, task: str | None = None, *, read_once: bool = False
) -> Problem:
    """Check a table. Without a `task`, the target decides."""
    X = indexable(X)[0]
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    y = read_targets(y, n_rows)
    groups = None if groups is None else np.asarray(groups)
    if groups is not None and len(groups) != n_rows:
        raise InputError(f"X has {n_rows} rows but groups has {len(groups)}.")
    task = task or _guess_task(y)
    check_choice("task", task, TASKS)
    try:
        if task == "regression":
            return Problem(X, y, y.astype(np.float64), None, groups, read_once)
        classes, truth = np.unique(y, return_inverse=True)
    except (TypeError, ValueError) as error:
        wanted = "numbers" if task == "regression" else "classes of one type, such as text"
        raise InputError(f"The target must hold {wanted} ({error}).") from error
    return Problem(X, y, truth, classes, groups, read_once)


def splits_of(problem: Problem, cv: Any) -> list[Split]:
    """Our default folds, or those of a scikit-learn `cv` exactly as `cross_validate` takes it."""
    if isinstance(cv, DefaultFolds):
        stratify, groups = problem.classes is not None, problem.groups
        return list(
            default_folds(problem.X, problem.y, stratify=stratify, groups=groups, **vars(cv))
        )
    try:
        splitter = check_cv(cv, problem.y, classifier=problem.classes is not None)
        if isinstance(cv, int) and problem.groups is not None:
            raise ValueError("a number of folds ignores groups; leave cv out, or use GroupKFold")
        every_row = np.arange(len(problem.y))
        splits = [
            (every_row[train], every_row[test])
            for train, test in splitter.split(problem.X, problem.y, problem.groups)
        ]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"Cannot split the table with this cv: {error}") from error
    if not splits or any(len(part) == 0 for split in splits for part in split):
        raise InputError("cv must give at least one split, each with training and test rows.")
    return splits


def overlap_of(splits: Sequence[Split]) -> float:
    """Test rows over training rows: the correction that the resampled t-test makes."""
    n_train, n_test = np.sum([(len(train), len(test)) for train, test in splits], axis=0)
    return float(n_test / n_train)


def task_of(estimators: Sequence[Any]) -> str | None:
    if estimators and all(map(is_classifier, estimators)):
        return "classification"
    return "regression" if estimators and all(map(is_regressor, estimators)) else None


def _guess_task(y: np.ndarray) -> str:
    if y.dtype.kind not in "iuf":
        return "classification"
    task, reason = guess_task(y.astype(np.float64))
    values = np.unique(y)
    numbered_classes = task == "classification" and np.array_equal(values, np.arange(len(values)))
    if len(values) > 2 and not numbered_classes and (values == values.round()).all():
        notify(
            f"The target is taken for {task}, as {reason}. To decide otherwise, pass a "
            "classifier or a regressor."
        )
    return task
