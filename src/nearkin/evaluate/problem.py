"""A table checked for evaluation, and the splits on which it is evaluated."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, indexable

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError, check_choice, check_length, notify
from nearkin.render.text import quoted
from nearkin.tables.columns import learn_column
from nearkin.tables.folds import Folds, default_folds, time_cells
from nearkin.tables.frames import CodedTable, as_series, as_table, eager
from nearkin.tables.names import things_identified
from nearkin.tables.related_rows import find_related_rows
from nearkin.tables.schema import code_table
from nearkin.tables.targets import TASKS, guess_task, read_targets
from nearkin.tables.training import column_named
from nearkin.tables.wild import slips

Split = tuple[Ints, Ints]


@dataclass(frozen=True)
class DefaultFolds:
    """A `cv` of stratified folds that keep groups and copies together, and run forward in time."""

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
    groups: np.ndarray | None = None
    group_name: str | None = None
    time: Floats | None = None
    dated: bool = False
    """Whether `time` holds dates, as seconds."""
    groups_in_X: bool = False
    """Whether X still has the column `group_name`, which our own models are told to leave out."""
    found: bool = False
    """Whether the groups or time were found, not given, so that shuffled folds are shown too."""
    read_once: bool = False
    """Whether our own models get cells that were read once for all the folds."""
    _coded: dict[bytes, CodedTable] = field(default_factory=dict, init=False)

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    def question(self, shuffled: bool = False) -> str:
        """The rows for which an estimate holds, such as "for new patients"."""
        name = self.group_name
        things = things_identified(name or "") or f"groups{f' of {quoted(name)}' if name else ''}"
        if self.time is None:
            if self.groups is None:
                return "for new rows"
            return f"for more rows of these {things}" if shuffled else f"for new {things}"
        if shuffled:
            return "for more rows from the same period"
        later = "later dates" if self.dated else "later times"
        return f"for {later}" if self.groups is None else f"for new {things} at {later}"

    def with_related_rows(self, cv: Any) -> "Problem":
        """For the default folds, and unless either was given, look for groups or time."""
        if self.groups is not None or self.time is not None:
            return self
        if cv is not None and not isinstance(cv, DefaultFolds):
            return self
        found = find_related_rows(self.X, self.y, self.classes is not None)
        if found is None or found.worded:
            return self
        notify(f"{found}. If the rows are independent, use --shuffle (in Python, shuffle=True).")
        if found.groups is None:
            return replace(self.with_time(_column(self.X, "time", found.name)[1]), found=True)
        grouped = replace(self, groups=found.groups, group_name=found.name)
        return replace(grouped, found=True, groups_in_X=not found.may_predict)

    def with_time(self, time: Any) -> "Problem":
        cells = time_cells(time)
        kind = learn_column("time", pd.Series(np.ravel(time)).infer_objects(), False)[0].kind
        return replace(self, time=cells, dated=kind == "date")

    def splits(self, cv: Any) -> list[Split]:
        """Our default folds, or those of a scikit-learn `cv`, as `cross_validate` takes it."""
        if isinstance(cv, DefaultFolds):
            return list(self.folds(**vars(cv)))
        try:
            splitter = check_cv(cv, self.y, classifier=self.classes is not None)
            for name, other in (("groups", "GroupKFold"), ("time", "DefaultFolds")):
                if isinstance(cv, int) and getattr(self, name) is not None:
                    raise TypeError(
                        f"a number of folds ignores {name}; leave cv out, or use {other}"
                    )
            rows, parts = np.arange(len(self.y)), splitter.split(self.X, self.y, self.groups)
            splits = [(rows[train], rows[test]) for train, test in parts]
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(f"Cannot split the table with this cv: {error}") from error
        if not splits or any(len(part) == 0 for split in splits for part in split):
            raise InputError("cv must give at least one split, each with training and test rows.")
        return splits

    def folds(self, **options: Any) -> Folds:
        X, y, stratify = self.X, self.y, self.classes is not None
        time = None if self.time is None else np.where(slips(self.time), np.nan, self.time)
        return default_folds(X, y, stratify=stratify, groups=self.groups, time=time, **options)

    def shuffled(self) -> "Problem":
        """To be split as if the rows were independent."""
        return replace(self, groups=None, time=None)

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

    def related(self, rows: Ints) -> dict[str, Any]:
        """The `groups` and `time` of some rows, as our own models' `fit` takes them."""
        given = {"groups": self.groups, "time": self.time}
        parameters: dict[str, Any] = {k: v[rows] for k, v in given.items() if v is not None}
        return parameters | ({"groups": self.group_name} if self.groups_in_X else {})


def is_ours(estimator: Any) -> bool:
    """A subclass from elsewhere is not, since its methods may expect the table as it was given."""
    return type(estimator).__module__.startswith("nearkin.estimators.")


def as_problem(
    X: Any,
    y: Any,
    estimators: Sequence[Any],
    *,
    task: str | None = None,
    groups: Any = None,
    time: Any = None,
    read_once: bool = False,
) -> Problem:
    """Check a table. `groups` and `time` hold a value for each row, or name a column."""
    X = indexable(eager(X))[0]
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    y = read_targets(y, n_rows)
    task = task or _task_of(estimators, y)
    check_choice("task", task, TASKS)
    try:
        classes, truth = None, y.astype(np.float64) if task == "regression" else y
        if task == "classification":
            classes, truth = np.unique(y, return_inverse=True)
    except (TypeError, ValueError) as error:
        wanted = "numbers" if task == "regression" else "classes of one type, such as text"
        raise InputError(f"The target must hold {wanted} ({error}).") from error

    if isinstance(time, str):
        time = _column(X, "time", time)[1]
    if isinstance(groups, str):
        at, groups = _column(X, "groups", groups)
        frame = nw.from_native(X, eager_only=True)
        X = frame.drop([frame.columns[at]]).to_native()
    problem = Problem(X, y, truth, classes, read_once=read_once)
    if groups is not None:
        name = getattr(groups, "name", None)
        name = name if isinstance(name, str) else None
        if isinstance(groups := as_series(groups), pd.Series) and groups.hasnans:
            groups = groups.astype(object)  # As floats, long codes would merge.
        problem = replace(problem, groups=np.asarray(groups), group_name=name)
    if time is not None:
        problem = problem.with_time(time)
    for name, values in (("groups", problem.groups), ("time", problem.time)):
        if values is not None:
            check_length(name, len(np.atleast_1d(values)), n_rows)
    return problem


def check_shuffle(shuffle: bool, groups: Any, time: Any) -> None:
    if shuffle and (groups is not None or time is not None):
        raise InputError("shuffle says that rows are independent. Give it, or groups and time.")


def _column(X: Any, parameter: str, name: str) -> tuple[int, pd.Series]:
    table = as_table(X)
    at = column_named(table, parameter, name)
    return at, pd.Series(table.column(at), name=(table.names or [])[at])


def _task_of(estimators: Sequence[Any], y: np.ndarray) -> str:
    """The estimators' if they agree, and otherwise a guess."""
    if estimators and all(map(is_regressor, estimators)):
        return "regression"
    if y.dtype.kind not in "iuf" or (estimators and all(map(is_classifier, estimators))):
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
