"""The one fold runner: fit a fresh copy of a model on some rows, predict others, and score them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from nearkin.arrays import Floats, Ints
from nearkin.core.decisions import Policy, read_policy, sought_class
from nearkin.errors import InputError
from nearkin.estimators.base import NeighborClassifier, NeighborModel
from nearkin.evaluate.metrics import Measure
from nearkin.evaluate.predictions import Predictions, StoredPredictor, from_estimator, from_outputs
from nearkin.evaluate.problem import Problem
from nearkin.tables.schema import code_table
from nearkin.tables.targets import class_factors

# From a fitted model and X: candidates × rows values, or candidates × rows × classes probabilities.
Outputs = Callable[[Any, Any], Any]


class FittedFold(NamedTuple):
    problem: Problem
    model: BaseEstimator
    fit_time: float

    def predict(
        self, rows: Ints, outputs: Outputs | None = None, with_scores: bool = True
    ) -> Predictions:
        """By `outputs`, or else by scikit-learn's `predict` and, if wanted, its class scores."""
        problem, model = self.problem, self.model
        X, truth = problem.rows_for(model, rows), problem.truth[rows]
        with _naming_rows_of(problem):
            if outputs is None:
                return from_estimator(model, X, truth, problem.classes, with_scores)
            values = np.asarray(outputs(model, X))
        answers = from_outputs(values, getattr(model, "classes_", None), truth, problem.classes)
        last = model[-1] if isinstance(model, Pipeline) else model
        ours = isinstance(last, NeighborClassifier)
        return answers.decided_by(last.training_rows().policy) if ours else answers


def fit_fold(problem: Problem, estimator: Any, train: Ints) -> FittedFold:
    model, X, y = clone(estimator), problem.rows_for(estimator, train), problem.y[train]
    if problem.classes is not None:
        absent = set(problem.classes) - set(y)
        if isinstance(model, NeighborClassifier) and model.threshold is not None:
            named = policy_of(problem, model).parameter(problem.classes)
            model.threshold = None if absent else named
        _drop_weights_of(absent, model)
    started = time.perf_counter()
    with _naming_rows_of(problem):
        model.fit(X, y, **_fit_parameters(problem, model, train))
    return FittedFold(problem, model, time.perf_counter() - started)


def policy_of(problem: Problem, model: BaseEstimator) -> Policy:
    """As on the whole table, since another class may be the rarer in a fold."""
    assert problem.classes is not None
    frequencies = np.bincount(problem.truth) / len(problem.truth)
    weights = class_factors(getattr(model, "class_weight", None), problem.classes, frequencies)
    threshold = model.threshold if isinstance(model, NeighborClassifier) else None
    return read_policy(threshold, problem.classes, sought_class(frequencies, weights))


def score_rows(
    problem: Problem,
    metric: Measure,
    predictions: Predictions,
    rows: Ints,
    *,
    fitted: Any = None,
    refit: Callable[[int], Any] | None = None,
) -> Floats:
    """A value for each candidate. A scorer gets the `fitted` model, or else a stand-in for each."""
    if metric.formula is not None:
        return metric.formula(predictions)
    assert metric.scorer is not None
    X, candidates = problem.rows(rows), range(len(predictions.predicted))
    models = [StoredPredictor(predictions, i, X, refit) for i in candidates]
    y = problem.y[rows]
    return np.array([metric.scorer(m if fitted is None else fitted, X, y) for m in models], float)


def _drop_weights_of(absent: set[Any], model: BaseEstimator) -> None:
    """A rare class may lie wholly in the test rows, and a weight for an absent class is refused."""
    for name, weights in model.get_params().items() if absent else ():
        if name.endswith("class_weight") and isinstance(weights, dict):
            model.set_params(**{name: {c: w for c, w in weights.items() if c not in absent}})


def _fit_parameters(problem: Problem, model: BaseEstimator, train: Ints) -> dict[str, Any]:
    """Our models take groups and time. A search whose own splitter uses groups takes those."""
    if isinstance(model, NeighborModel):
        return {k: v for k, v in problem.related(train).items() if has_fit_parameter(model, k)}
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        step, last = model.steps[-1]
        inner = _fit_parameters(replace(problem, groups_in_X=False), last, train)
        return {f"{step}__{name}": values for name, values in inner.items()}
    splitter: Any = getattr(model, "cv", None)
    if problem.groups is None or not hasattr(splitter, "get_metadata_routing"):
        return {}
    wanted = splitter.get_metadata_routing().consumes("split", ["groups"])
    return {"groups": problem.groups[train]} if wanted else {}


@contextmanager
def _naming_rows_of(problem: Problem) -> Iterator[None]:
    """A fold counts its own rows. Reading the whole table names a bad cell's place in that."""
    try:
        yield
    except InputError:
        code_table(problem.X, None)
        raise
