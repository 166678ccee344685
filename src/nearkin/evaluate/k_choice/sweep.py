"""Every k on one split, from one search wherever the estimator offers that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError
from nearkin.estimators.holdouts import Holdouts
from nearkin.evaluate.metrics import Measure
from nearkin.evaluate.predictions import Predictions, from_outputs, joined
from nearkin.evaluate.problem import Problem, Split, is_ours
from nearkin.evaluate.runner import fit_fold, score_rows


@dataclass(frozen=True)
class Sweep:
    problem: Problem
    estimator: Any
    ks: tuple[int, ...]
    metrics: tuple[Measure, ...]

    def score_splits(self, splits: Sequence[Split]) -> tuple[Floats, csr_array | None]:
        """Splits × metrics × k values, and the `confusions` of all these splits."""
        parts = self._predict_splits(splits)
        values = [self.score(part, *split) for part, split in zip(parts, splits, strict=True)]
        return np.array(values), confusions(parts)

    def predict_without(self, rows: Ints) -> Predictions:
        """Each of `rows` predicted by a model fitted on all the others."""
        every_row = np.arange(len(self.problem.y))
        splits = [(np.delete(every_row, row), every_row[[row]]) for row in rows]
        return joined(self._predict_splits(splits), along="rows")

    def predict_left_out(self) -> Predictions:
        """Each row predicted from all the others, by one fit and one search."""
        rows = np.arange(len(self.problem.y))
        fold = fit_fold(self.problem, self._widest, rows)
        return fold.predict(rows, lambda model, _: model.predict_each_k(None, self.ks))

    def score(self, predictions: Predictions, train: Ints | None, test: Ints) -> list[Floats]:
        """Each metric at each k. `train` is None where the predictions came from several fits."""

        def refit(candidate: int) -> Any:
            assert train is not None
            return fit_fold(self.problem, self._with_k(self.ks[candidate]), train).model

        values, model = [], None if train is None else refit
        for metric in self.metrics:
            try:
                values.append(score_rows(self.problem, metric, predictions, test, refit=model))
            except ValueError as error:
                raise InputError(f"Cannot score this table by {metric.name}: {error}") from error
        return values

    def _predict_splits(self, splits: Sequence[Split]) -> list[Predictions]:
        truth, classes = self.problem.truth, self.problem.classes
        shared: list[Floats | None] = [None] * len(splits)
        by_likeliest = getattr(self.estimator, "threshold", None) is None
        if is_ours(self.estimator) and searches_once(self.estimator) and by_likeliest:
            shared = self._holdouts.predict_each_k(splits, np.array(self.ks))
        return [
            self._predict_afresh(train, test)
            if outputs is None
            else from_outputs(outputs, classes, truth[test], classes)
            for outputs, (train, test) in zip(shared, splits, strict=True)
        ]

    def _predict_afresh(self, train: Ints, test: Ints) -> Predictions:
        model = self._widest
        if searches_once(model[-1] if isinstance(model, Pipeline) else model):
            return fit_fold(self.problem, model, train).predict(test, self._each_k)
        folds = (fit_fold(self.problem, self._with_k(k), train) for k in self.ks)
        parts = [fold.predict(test, with_scores=self._needs_scores) for fold in folds]
        return joined(parts, along="candidates")

    def _each_k(self, model: BaseEstimator, X: Any) -> Floats:
        if isinstance(model, Pipeline):
            model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
        return model.predict_each_k(X, self.ks)

    def _with_k(self, k: int) -> Any:
        return clone(self.estimator).set_params(**{k_parameter(self.estimator): k})

    @cached_property
    def _widest(self) -> Any:
        return self._with_k(max(self.ks))

    @cached_property
    def _holdouts(self) -> Holdouts:
        whole = fit_fold(self.problem, self._widest, np.arange(len(self.problem.y)))
        return Holdouts(whole.model, winners_only=not self._needs_scores)

    @property
    def _needs_scores(self) -> bool:
        return any(metric.needs_scores for metric in self.metrics)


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


def confusions(parts: Sequence[Predictions]) -> csr_array | None:
    """For each k, a flattened table of counts: predicted class × true class."""
    if parts[0].classes is None:
        return None
    size = len(parts[0].classes)
    cells = np.hstack([part.predicted * size + part.truth for part in parts])
    starts = np.arange(0, cells.size + 1, cells.shape[1])
    counts = csr_array((np.ones(cells.size, int), cells.ravel(), starts), (len(cells), size**2))
    counts.sum_duplicates()
    return counts
