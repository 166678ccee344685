"""Every k on one split, from one search wherever the estimator offers that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError
from nearkin.estimators.holdouts import Holdouts
from nearkin.evaluate.answers import Answers, Replay, ask, from_outputs, joined
from nearkin.evaluate.measures import Measure
from nearkin.evaluate.problem import Problem, Split, is_ours


@dataclass(frozen=True)
class Sweep:
    problem: Problem
    estimator: Any
    ks: tuple[int, ...]
    measures: tuple[Measure, ...]

    @cached_property
    def widest(self) -> Any:
        return self.with_k(max(self.ks))

    @cached_property
    def holdouts(self) -> Holdouts | None:
        if not (is_ours(self.estimator) and searches_once(self.estimator)):
            return None
        winners_only = not any(measure.needs_scores for measure in self.measures)
        return Holdouts(self.widest, self.problem.X, self.problem.y, winners_only)

    def with_k(self, k: int) -> Any:
        return clone(self.estimator).set_params(**{k_parameter(self.estimator): k})


@dataclass(frozen=True)
class Scored:
    values: list[Floats]
    """For each measure, splits × k."""
    cells: Ints
    """Flat positions in a k × predicted class × true class array; they may repeat."""
    counts: Ints


def k_parameter(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{k_parameter(last)}"
    params = estimator.get_params() if hasattr(estimator, "get_params") else ()
    found = [name for name in params if name.rpartition("__")[2] == "n_neighbors"]
    if len(found) != 1:
        raise InputError(
            f"estimator must have one n_neighbors parameter, and {type(estimator).__name__} has "
            f"{len(found)}. Use one such as KNNClassifier()."
        )
    return found[0]


def searches_once(estimator: Any) -> bool:
    return hasattr(estimator, "predict_each_k")


def score_splits(sweep: Sweep, splits: Sequence[Split]) -> Scored:
    answered = zip(_answer_splits(sweep, splits), splits, strict=True)
    return gathered([score(sweep, answers, *split) for answers, split in answered])


def answer_without(sweep: Sweep, rows: Ints) -> Answers:
    """Each of `rows` predicted by a model fitted on all the others."""
    every_row = np.arange(len(sweep.problem.y))
    splits = [(np.delete(every_row, row), every_row[[row]]) for row in rows]
    return joined(_answer_splits(sweep, splits), along="rows")


def _answer_splits(sweep: Sweep, splits: Sequence[Split]) -> list[Answers]:
    truth, classes = sweep.problem.truth, sweep.problem.classes
    shared: list[Floats | None] = [None] * len(splits)
    if sweep.holdouts is not None:
        shared = sweep.holdouts.predict_each_k(splits, np.array(sweep.ks))
    return [
        _answer_afresh(sweep, train, test)
        if outputs is None
        else from_outputs(outputs, classes, truth[test], classes)
        for outputs, (train, test) in zip(shared, splits, strict=True)
    ]


def _answer_afresh(sweep: Sweep, train: Ints, test: Ints) -> Answers:
    problem, model = sweep.problem, sweep.widest
    X, y, queries = problem.rows_for(model, train), problem.y[train], problem.rows_for(model, test)
    if isinstance(model, Pipeline) and searches_once(model[-1]):
        if len(model) > 1:
            steps = clone(model[:-1])
            X, queries = steps.fit_transform(X, y), steps.transform(queries)
        model = model[-1]
    if searches_once(model):
        return _each_k(sweep, model, X, y, queries, problem.truth[test])
    with_scores = any(measure.needs_scores for measure in sweep.measures)
    fits = (sweep.with_k(k).fit(X, y) for k in sweep.ks)
    truth, classes = problem.truth[test], problem.classes
    answers = [ask(fit, queries, truth, classes, with_scores=with_scores) for fit in fits]
    return joined(answers, along="candidates")


def answer_left_out(sweep: Sweep) -> Answers:
    """Each row predicted from all the others, by one fit and one search."""
    problem = sweep.problem
    return _each_k(sweep, sweep.widest, problem.X, problem.y, None, problem.truth)


def score(sweep: Sweep, answers: Answers, train: Ints | None, test: Ints) -> Scored:
    """Score one split's answers. `train` is None where they came from several fits."""
    values = [_measured(sweep, measure, answers, train, test)[None] for measure in sweep.measures]
    if answers.classes is None:
        return Scored(values, np.empty(0, np.int64), np.empty(0, np.int64))
    size = len(answers.classes)
    cells = (np.arange(len(sweep.ks))[:, None] * size + answers.predicted) * size + answers.truth
    return Scored(values, cells.ravel(), np.ones(cells.size, np.int64))


def gathered(parts: Sequence[Scored]) -> Scored:
    values = [np.concatenate(each) for each in zip(*(part.values for part in parts), strict=True)]
    cells, where = np.unique(np.concatenate([part.cells for part in parts]), return_inverse=True)
    counts = np.bincount(where, np.concatenate([part.counts for part in parts]))
    return Scored(values, cells, counts.astype(np.int64))


def _each_k(sweep: Sweep, model: Any, X: Any, y: Any, queries: Any, truth: np.ndarray) -> Answers:
    fitted = clone(model).fit(X, y)
    outputs = np.asarray(fitted.predict_each_k(queries, sweep.ks))
    return from_outputs(outputs, getattr(fitted, "classes_", None), truth, sweep.problem.classes)


def _measured(
    sweep: Sweep, measure: Measure, answers: Answers, train: Ints | None, test: Ints
) -> Floats:
    if measure.formula is not None:
        return measure.formula(answers)
    problem = sweep.problem
    X = problem.rows(test)

    def refit(k: int, rows: Ints) -> Any:
        return sweep.with_k(k).fit(problem.rows(rows), problem.y[rows])

    def stand_in(i: int) -> Replay:
        return Replay(answers, i, X, None if train is None else partial(refit, sweep.ks[i], train))

    try:
        return measure.of(answers, X, problem.y[test], stand_in)
    except ValueError as error:
        raise InputError(f"Cannot score this table by {measure.name}: {error}") from error
