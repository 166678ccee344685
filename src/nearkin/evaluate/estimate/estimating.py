"""How well a model will do on new rows, from outer folds that repeat every choice of `fit`."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from nearkin.arrays import Floats, Ints
from nearkin.core.decisions import Policy
from nearkin.core.forecasts import reaches
from nearkin.estimators.base import NeighborModel, NeighborRegressor
from nearkin.evaluate import metrics
from nearkin.evaluate.predictions import Predictions, joined
from nearkin.evaluate.problem import Problem, Split, as_problem
from nearkin.evaluate.runner import Outputs, fit_fold, policy_of
from nearkin.evaluate.scorecard.naive import Forecasts, best_guess, guessed, naive_forecasts
from nearkin.evaluate.scorecard.result import Scorecard, keeps_probabilities, model_outputs, records
from nearkin.evaluate.tasks import in_order, run_tasks
from nearkin.explain.trace import COVERAGE
from nearkin.render.text import counted, exact_number
from nearkin.tables.columns import Column
from nearkin.tables.folds import Folds, stretches
from nearkin.tables.targets import class_factors

MAX_ROWS = 20_000
# Ten folds leave a small table most of its rows to train on; a larger one can spare a fifth.
MAX_ROWS_FOR_TEN_FOLDS = 2_000
# A model with guides takes long to fit, and a third of a table this large is a steady test.
MAX_ROWS_FOR_FIVE_GUIDED_FOLDS = 5_000
# It stops once it has tested this many.
ENOUGH_GUIDED_ROWS = 5_000
# Its second estimate, which only stands beside the first, stops once it has tested this many.
ENOUGH_SHUFFLED_ROWS = 1_500


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Scorecard):
    """Out-of-fold predictions, one for each of `rows`, and the figures that follow from them."""

    rows: Ints  # positions in the table
    reaches: Floats | None  # of a regression's votes; going forward, each fold's own intervals
    question: str  # the rows for which it holds, such as "for new patients"
    method: str
    sampled: bool
    periods: pd.DataFrame | None  # of forward folds: each one's span and error
    time: Floats | None  # of forward folds: each row's
    dated: bool
    folds: tuple[tuple[Any, Ints], ...]  # if kept: each fold's model, and its test positions

    def to_dict(self) -> dict[str, Any]:
        periods = {} if self.periods is None else {"folds": records(self.periods)}
        return {"question": self.question, "method": self.method} | super().to_dict() | periods


def estimate_error(
    model: BaseEstimator,
    X: pd.DataFrame,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    shuffled: bool = False,
    codes: pd.Series | None = None,
    n_splits: int | None = None,
    max_rows: int = MAX_ROWS,
    keep_models: bool = False,
) -> Estimate:
    """Cross-validate a fresh copy of `model`, on a sample if there are more than `max_rows`.

    `groups` and `time` reach each fit and, unless it is to be `shuffled`, shape the outer folds.
    `codes` are groups that shape the outer folds alone.
    """
    problem = as_problem(X, y, [model], groups=groups, time=time)
    classes, truth = problem.classes, problem.truth
    asked = problem
    if codes is not None:
        asked = replace(problem, groups=np.asarray(codes), group_name=str(codes.name))
    outer = problem.shuffled() if shuffled else asked
    forward, grouped = outer.time is not None, outer.groups is not None
    costly = n_splits is None and getattr(model, "guides", False)
    n_splits = n_splits or _fold_count(len(truth), costly, forward)
    folds = outer.folds(n_splits=n_splits, max_rows=max_rows)
    splits = list(folds)
    if costly and (shuffled or (not forward and len(truth) > MAX_ROWS_FOR_FIVE_GUIDED_FOLDS)):
        enough = ENOUGH_SHUFFLED_ROWS if shuffled else ENOUGH_GUIDED_ROWS
        splits = splits[: math.ceil(enough * len(splits) / len(folds.rows))]
    whole = keeps_probabilities(len(folds.rows), classes)
    test_fold = partial(_test_fold, model, model_outputs if whole else None, keep_models, forward)
    work = "Cross-validating on shuffled folds" if shuffled else "Cross-validating"
    done = run_tasks(test_fold, [problem], [(0, split) for split in splits], work)
    models, parts, spreads, forecasts = zip(*in_order(done), strict=True)
    tests = [test for _, test in splits]
    order = np.argsort(np.concatenate(tests))
    rows = np.concatenate(tests)[order]

    places, periods, naive = np.searchsorted(folds.rows, rows), None, None
    guess = guessed(truth[rows], truth[rows], classes)
    units = np.unique(folds.units[places], return_inverse=True)[1]
    if folds.time is not None:
        # The past is all that a guess could go by.
        guesses = [guessed(truth[past], truth[test], classes, None, whole) for past, test in splits]
        pooled = {name: np.concatenate([f[name] for f in forecasts]) for name in forecasts[0]}
        guess, naive = best_guess(joined(guesses, along="rows"), pooled)
        guess = guess.take(order)
        guesses = [guess.take(np.searchsorted(rows, test)) for test in tests]
        units = stretches(folds.time[places])
        periods = _periods(problem, splits, parts, guesses)
    weights, policy = None, Policy(0)
    if classes is not None:
        frequencies = np.bincount(truth) / len(truth)
        weights = class_factors(getattr(model, "class_weight", None), classes, frequencies)
        policy = policy_of(problem, model)
    return Estimate(
        outputs=joined(parts, along="rows").take(order),
        guess=guess,
        units=units,
        class_weights=weights,
        focus=policy.sought,
        threshold=policy.threshold,
        rows=rows,
        reaches=None if spreads[0] is None else np.concatenate(spreads)[order],
        question=asked.question(shuffled),
        method=_describe(folds, len(splits), len(truth), grouped, shuffled),
        sampled=len(folds.rows) < len(truth),
        periods=periods,
        time=problem.time[rows] if forward and problem.time is not None else None,
        dated=problem.dated,
        naive=naive,
        folds=tuple(zip(models, tests, strict=True)) if keep_models else (),
    )


def _fold_count(n_rows: int, costly: bool, forward: bool) -> int:
    if costly and n_rows > MAX_ROWS_FOR_FIVE_GUIDED_FOLDS:
        return 3
    return 10 if n_rows <= MAX_ROWS_FOR_TEN_FOLDS and not forward else 5


def _test_fold(
    model: BaseEstimator,
    outputs: Outputs | None,
    keep: bool,
    forward: bool,
    problem: Problem,
    split: Split,
) -> tuple[Any, Predictions, Floats | None, Forecasts]:
    fold = fit_fold(problem, model, split[0])
    predictions, spread = fold.predict(split[1], outputs, with_scores=False), None
    if isinstance(model, NeighborRegressor) and forward:
        spread = np.full((len(split[1]), 2), np.nan)
        if fold.model.calibration().allows(COVERAGE):
            spread = fold.model.cover(problem.rows_for(model, split[1]), COVERAGE)
    elif isinstance(model, NeighborRegressor):
        queries = fold.model.training_rows().queries(problem.rows_for(model, split[1]))
        spread = reaches(fold.model.ensemble_, queries, model.n_jobs)
    forecasts = _forecasts(fold.model, problem, split[1]) if forward else {}
    return fold.model if keep else None, predictions, spread, forecasts


def _forecasts(model: BaseEstimator, problem: Problem, test: Ints) -> Forecasts:
    if not isinstance(model, NeighborModel) or problem.time is None:
        return {}
    training = model.training_rows()
    cells = training.queries(problem.rows_for(model, test)).cells
    forecasts = naive_forecasts(training.examples, cells, problem.time[test], problem.dated)
    if problem.classes is None:
        return forecasts
    positions = np.searchsorted(problem.classes, model.classes_)
    return {name: positions[codes] for name, codes in forecasts.items()}


def _periods(problem: Problem, splits: list[Split], parts: Any, guesses: Any) -> pd.DataFrame:
    assert problem.time is not None
    metric = metrics.rmse if problem.classes is None else metrics.error
    rows, day = [], Column("time", "date").date_text
    for (train, test), part, guess in zip(splits, parts, guesses, strict=True):
        ends = problem.time[test].min(), problem.time[test].max()
        first, last = (day(round(end)) if problem.dated else exact_number(end) for end in ends)
        row = {"from": first, "to": last, "training_rows": len(train), "rows": len(test)}
        row |= {metric.__name__: metric(part)[0], "no_model": metric(guess)[0]}
        if problem.classes is not None:
            row["roc_auc"] = metrics.roc_auc(part)[0]
        rows.append(row)
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="fold"))


def _describe(folds: Folds, n_tested: int, table_rows: int, grouped: bool, shuffled: bool) -> str:
    rows = f"{table_rows:,} rows"
    if len(folds.rows) < table_rows:
        rows = f"a sample of {len(folds.rows):,} of the {rows}"
    together = ["groups"] * grouped + ["identical rows"] * folds.copies_together
    keeping = f", keeping {' and '.join(together)} together" if together else ""
    kind = "forward " if folds.time is not None else "shuffled " * shuffled
    part = f"{counted(n_tested, 'fold')} of " * (n_tested < len(folds))
    return f"{part}{folds.n_splits}-fold {kind}cross-validation on {rows}{keeping}"
