"""The user's own scikit-learn estimators, as learners of the guide."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from nearkin.arrays import Floats
from nearkin.errors import InputError
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.progress import track
from nearkin.tables.schema import Schema
from nearkin.views.guides.skew import LogScale
from nearkin.views.guides.task import Task
from nearkin.views.guides.view import link
from nearkin.views.outside import frame_of


def check_guides(guides: Any) -> None:
    if isinstance(guides, bool | np.bool_):
        return
    listed = isinstance(guides, list | tuple) and not any(isinstance(g, type) for g in guides)
    if not (listed and guides and all(hasattr(g, "fit") and hasattr(g, "predict") for g in guides)):
        raise InputError(
            f"guides={guides!r} is not valid. Use True, False, or a list of scikit-learn "
            "estimators, such as [RandomForestClassifier()]."
        )


@dataclass(frozen=True, eq=False)
class UserFits:
    """A weighted sum of fitted estimators' answers, on the scale of a guide's sums."""

    fits: tuple[tuple[str, Any, float], ...]
    """The name, estimator and weight of each."""
    labels: np.ndarray | None
    """The class for each of the guide's codes."""
    unit: tuple[float, float]
    log_scale: LogScale | None
    baseline: Floats
    least: float
    """One row's share: no answer is taken to be surer than that."""

    def __call__(self, frame: pd.DataFrame) -> Floats:
        total = np.zeros((len(frame), len(self.baseline)))
        for name, model, weight in self.fits:
            with _blaming(name):
                total += weight * (self._sums(model, frame) - self.baseline)
                if not np.isfinite(total).all():
                    raise ValueError("its predictions are not all finite")
        return total

    def _sums(self, model: Any, frame: pd.DataFrame) -> Floats:
        if self.labels is None:
            scores = (np.reshape(model.predict(frame), (-1, 1)) - self.unit[0]) / self.unit[1]
            return self.log_scale.sums(scores, self.least) if self.log_scale else scores
        shares = np.zeros((len(frame), len(self.labels)))  # A fold may lack a class.
        shares[:, pd.Index(self.labels).get_indexer(model.classes_)] = _shares(model, frame)
        logs = np.log(shares + self.least)
        return np.diff(logs) if len(self.labels) == 2 else logs


@dataclass(frozen=True, eq=False)
class UserLearners:
    estimators: Sequence[Any]
    schema: Schema
    classes: np.ndarray | None

    def cross_fit(self, task: Task, rows: NormalisedRows) -> Iterator[tuple[UserFits, Floats]]:
        """For each estimator: the mean of its fits on the folds, and its held-out sums."""
        examples, (mean, spread) = task.examples, rows.unit
        frame = frame_of(examples.cells, self.schema, examples.columns)
        labels = None if self.classes is None else self.classes[np.argsort(rows.codes)]
        if labels is None:  # Rounding must not turn a zero negative.
            targets = np.maximum(examples.targets * spread + mean, rows.given.targets.min())
        else:
            targets = labels[examples.targets]
        empty = UserFits((), labels, rows.unit, task.log_scale, task.baseline, 1 / len(frame))
        for number, estimator in enumerate(self.estimators):
            name = f"guides[{number}], a {type(estimator).__name__},"
            keyword = _weight_keyword(estimator) if np.ptp(task.weights) else None
            held_out, fits = np.empty(task.outcomes.shape), []
            for inside, outside in track(task.splits, "Fitting your guides", len(task.splits)):
                extra = {keyword: task.weights[inside]} if keyword else {}
                with _blaming(name), config_context(enable_metadata_routing=False):
                    model = _fresh(estimator)
                    model.fit(frame.iloc[inside], targets[inside], **extra)
                queries = _as_queries(frame.iloc[outside], frame.iloc[inside])
                held_out[outside] = replace(empty, fits=((name, model, 1.0),))(queries)
                fits.append((name, model, 1 / len(task.splits)))
            yield replace(empty, fits=tuple(fits)), held_out


def blended(parts: Sequence[UserFits], weights: Floats) -> UserFits:
    pairs = zip(parts, weights, strict=True)
    fits = ((name, model, w * own) for part, w in pairs if w for name, model, own in part.fits)
    return replace(parts[0], fits=tuple(fits))


def _fresh(estimator: Any) -> Any:
    try:
        return clone(estimator)
    except RuntimeError:  # CatBoost copies its list of categories, which `clone` takes for a fault.
        return deepcopy(estimator)


def _weight_keyword(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (keyword := _weight_keyword(last)) and f"{step}__{keyword}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _as_queries(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """A query's unseen category is missing, so a held-out row's must be too."""
    rows = rows.copy()
    for name, cells in rows.select_dtypes("category").items():
        rows[name] = cells.where(cells.isin(known[name]), cells.cat.categories[-1])
    return rows


def _shares(model: Any, frame: pd.DataFrame) -> Floats:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(frame)
    if not hasattr(model, "decision_function"):
        return np.reshape(model.predict(frame), (-1, 1)) == model.classes_
    shares = link(model.decision_function(frame).reshape(len(frame), -1), classify=True)
    return np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} failed with {type(error).__name__}: {error}\nIt is given the table's own "
            "columns as a data frame, so it may need a pipeline that encodes and fills them."
        ) from error
