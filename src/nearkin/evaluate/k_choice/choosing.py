"""Score many values of k on many splits."""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

from nearkin import limits
from nearkin.arrays import Floats
from nearkin.errors import InputError, is_whole
from nearkin.estimators.catalog import make_model
from nearkin.evaluate.k_choice.constraint import Constraint, as_constraint
from nearkin.evaluate.k_choice.result import KChoice
from nearkin.evaluate.k_choice.sweep import Sweep, confusions, k_parameter, searches_once
from nearkin.evaluate.metrics import Scorer, as_metric
from nearkin.evaluate.predictions import joined
from nearkin.evaluate.problem import DefaultFolds, Problem, Split, as_problem, check_shuffle
from nearkin.evaluate.statistics import check_test, overlap_of
from nearkin.evaluate.tasks import in_order, run_tasks
from nearkin.render.text import counted

if TYPE_CHECKING:
    from distributed import Client

_LEAVE_ONE_OUT = ("loo", "leave-one-out")
# Twenty rounds of five holdouts, or fewer once they would test more than this many rows in all.
_ROWS_TESTED = 100_000
_FORWARD_FOLDS = 10
_EVERY_K_UP_TO = 30
_LARGEST_DEFAULT_K = 100
# Small splits share a task and its overhead, but few enough that their arrays stay in the cache.
_ROWS_A_TASK = 1_500

Spread = Callable[[Callable[..., Any], Any], list[Any]]
"""Calls a method of the sweep on batches of splits or rows, wherever the work is to run."""


def choose_k(
    X: Any,
    y: Any,
    *,
    ks: Iterable[int] | int | str | None = None,
    cv: Any = None,
    scoring: str | Scorer | None = None,
    estimator: Any = None,
    groups: Any = None,
    time: Any = None,
    shuffle: bool = False,
    constraint: str | Constraint | None = None,
    test: str = "corrected",
    alpha: float = 0.05,
    n_jobs: int | None = None,
    client: "Client | None" = None,
) -> KChoice:
    """Score each k on each split, and recommend one.

    Parameters
    ----------
    ks : whole numbers, the largest of them, or "all", optional
        By default 1 to about the square root of the training rows.
    cv : "loo", a scikit-learn `cv` argument or DefaultFolds, optional
        Used as given. The default is 100 stratified 80/20 holdouts (fewer on a large table) that
        keep `groups` and copied rows together; with `time`, ten forward folds.
    scoring : str or scorer, optional
        Any of scikit-learn's. By default accuracy, or R² for regression.
    estimator : optional
        Any estimator with an `n_neighbors`. With the plain (default) and adaptive models every k
        comes from one search a split; others are fitted once for each k.
    groups, time : a value for each row, or a column's name, optional
        Without either, the default splits look for them in a frame, unless `shuffle` is set.
    constraint : str or Constraint, optional
        Such as "recall of DIE at least 0.8".
    test : {"corrected", "paired"}
        The t-test between values of k, Holm-adjusted, at level `alpha`.
    n_jobs, client
        joblib's workers, or else a Dask client, over which the splits are spread.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> choose_k(*load_wine(return_X_y=True), ks=range(1, 10)).scores.shape
    (100, 9)
    """
    check_test(test, alpha)
    given = [] if estimator is None else [estimator]
    if given:
        k_parameter(estimator)
    check_shuffle(shuffle, groups, time)
    problem = as_problem(X, y, given, groups=groups, time=time, read_once=True)
    problem = problem if shuffle else problem.with_related_rows(cv)
    estimator = given[0] if given else make_model("knn", problem.task)
    splits, method = _splits(problem, cv)
    n_rows = len(problem.y)
    n_train = n_rows - 1 if splits is None else min(len(train) for train, _ in splits)

    condition = None if constraint is None else as_constraint(constraint)
    metrics = [as_metric(_default_scoring(problem, splits) if scoring is None else scoring)]
    metrics += [] if condition is None else [condition.metric(problem.classes)]
    for metric in metrics:
        metric.check_task(problem.task)
    sweep = Sweep(problem, estimator, _ks(ks, n_train, n_rows), tuple(metrics))
    _check_size(sweep, n_rows if splits is None else max(len(rows) for _, rows in splits))

    def spread(method: Callable[..., Any], items: Any) -> list[Any]:
        size = max(1, _ROWS_A_TASK // n_rows)
        tasks = [(0, items[start : start + size]) for start in range(0, len(items), size)]
        done = run_tasks(method, [sweep], tasks, "Scoring k", n_jobs=n_jobs, client=client)
        return in_order(done)

    if splits is None:
        values, counts = _leave_one_out(sweep, isinstance(cv, str), spread)
    else:
        values, counts = _on_splits(splits, spread)
    columns = pd.Index(sweep.ks, name="k")
    frames = [pd.DataFrame(each, columns=columns).rename_axis("split") for each in values]
    if frames[0].dropna().empty:
        raise InputError(f"{metrics[0].name} is undefined on every split. Use another scoring.")
    shuffled = None
    if problem.found:
        scores = _on_splits(problem.shuffled().splits(DefaultFolds(5)), spread)[0][0]
        shuffled = pd.DataFrame(scores, columns=columns).mean().rename(problem.question(True))
    return KChoice(
        scores=frames[0],
        scoring=metrics[0].name,
        sign=metrics[0].sign,
        method=method,
        overlap=1 / n_train if splits is None else overlap_of(splits),
        test=test,
        alpha=alpha,
        constraint=condition,
        constraint_scores=None if condition is None else frames[1].mean(),
        classes=problem.classes,
        confusions=counts,
        question=problem.question(),
        shuffled=shuffled,
    )


def _on_splits(splits: list[Split], spread: Spread) -> tuple[list[Floats], csr_array | None]:
    """Each metric's splits × k, and the confusions of all the splits."""
    scores, tables = zip(*spread(Sweep.score_splits, splits), strict=True)
    counts = None if tables[0] is None else sum(tables[1:], tables[0])
    return list(np.concatenate(scores).swapaxes(0, 1)), counts


def _splits(problem: Problem, cv: Any) -> tuple[list[Split] | None, str]:
    """The splits, or None for leaving each row out; and their description."""
    if isinstance(cv, str):
        if cv.lower() not in _LEAVE_ONE_OUT:
            raise InputError(f"cv={cv!r} is not valid. Use 'loo', a number or a splitter.")
        if problem.time is not None:
            raise InputError(
                "Leaving one row out would learn from later rows. Do not use it with time."
            )
        cv = LeaveOneOut() if problem.groups is None else LeaveOneGroupOut()
    if isinstance(cv, LeaveOneOut):
        if len(problem.y) < 2:
            raise InputError("Leave-one-out needs at least two rows.")
        return None, "leave-one-out"
    if cv is None and problem.time is not None:
        cv = DefaultFolds(_FORWARD_FOLDS)
    elif cv is None:
        cv = DefaultFolds(5, int(np.clip(_ROWS_TESTED // max(len(problem.y), 1), 1, 20)))
    splits = problem.splits(cv)
    ours = isinstance(cv, DefaultFolds)
    if ours and problem.time is not None:
        return splits, counted(len(splits), "forward fold")
    overlap = overlap_of(splits)
    tested = round(100 * overlap / (1 + overlap))
    grouped = " that keep groups together" * (ours and problem.groups is not None)
    return splits, f"{counted(len(splits), 'split')} of {100 - tested}/{tested}{grouped}"


def _default_scoring(problem: Problem, splits: list[Split] | None) -> str:
    if problem.classes is not None:
        return "accuracy"
    single_rows = splits is None or min(len(test) for _, test in splits) < 2
    return "neg_mean_squared_error" if single_rows else "r2"


def _ks(ks: Any, n_train: int, n_rows: int) -> tuple[int, ...]:
    if ks is None:
        largest = min(math.ceil(math.sqrt(n_train)), _LARGEST_DEFAULT_K)
        return tuple(k for k in range(1, largest + 1) if k <= _EVERY_K_UP_TO or k % 10 == 0)
    if isinstance(ks, str) and ks == "all":
        return tuple(range(1, n_train + 1))
    listed = range(1, ks + 1) if is_whole(ks) else ks if isinstance(ks, Iterable) else ()
    chosen = set()
    for k in listed:
        if not is_whole(k) or k >= n_rows:
            raise InputError(
                f"ks holds {k!r}. With {n_rows:,} rows, use whole numbers from 1 to {n_rows - 1:,}."
            )
        chosen.add(int(k))
    if not chosen:
        raise InputError(f"ks={ks!r} is not valid. Use whole numbers, such as range(1, 18).")
    return tuple(sorted(chosen))


def _check_size(sweep: Sweep, n_tested: int) -> None:
    classes = sweep.problem.classes
    cells = len(sweep.ks) * n_tested * (1 if classes is None else len(classes))
    if cells > limits.MAX_SWEEP_CELLS:
        raise InputError(
            f"{len(sweep.ks):,} values of k on {n_tested:,} test rows make {cells:,} scores at "
            f"once, and the limit is {limits.MAX_SWEEP_CELLS:,}. Try fewer values of k."
        )


def _leave_one_out(
    sweep: Sweep, may_share_fit: bool, spread: Spread
) -> tuple[list[Floats], csr_array | None]:
    """Each metric over all rows at once; but the first row by row, if it has a meaning for one."""
    rows = np.arange(len(sweep.problem.y))
    if may_share_fit and searches_once(sweep.estimator):
        pooled = sweep.predict_left_out()
    else:
        pooled = joined(spread(Sweep.predict_without, rows), along="rows")
    values = [each[None] for each in sweep.score(pooled, None, rows)]
    if (lead := sweep.metrics[0]).row_wise and lead.formula is not None:
        values[0] = np.array([lead.formula(pooled.take(slice(row, row + 1))) for row in rows])
    return values, confusions([pooled])
