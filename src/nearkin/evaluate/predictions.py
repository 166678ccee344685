"""What one or more fitted models said about some rows, in a form that is cheap to score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from nearkin.arrays import Floats, Ints
from nearkin.core.decisions import Policy


class ClassCounts(NamedTuple):
    """Rows of each class: rightly predicted and predicted (candidates × classes), and present."""

    hits: Ints
    predicted: Ints
    actual: Ints


@dataclass(frozen=True)
class Predictions:
    """The first axis of each array but `truth` and `classes` runs over candidates, the second rows.

    Classes appear as positions in `classes`, the whole table's, whatever a fold's model saw.
    """

    truth: np.ndarray
    predicted: np.ndarray
    classes: np.ndarray | None = None
    probabilities: Floats | None = None
    margins: Floats | None = None

    @cached_property
    def counts(self) -> ClassCounts:
        assert self.classes is not None
        n_candidates, n_classes = len(self.predicted), len(self.classes)
        cells = self.predicted + n_classes * np.arange(n_candidates)[:, None]
        hits, predicted = (
            np.bincount(chosen, minlength=n_candidates * n_classes).reshape(-1, n_classes)
            for chosen in (cells[self.predicted == self.truth], cells.ravel())
        )
        return ClassCounts(hits, predicted, np.bincount(self.truth, minlength=n_classes))

    @property
    def class_scores(self) -> Floats | None:
        """Whatever ranks the rows for each class."""
        return self.margins if self.probabilities is None else self.probabilities

    def decided_by(self, policy: Policy | None) -> "Predictions":
        if policy is None or policy.threshold is None or self.probabilities is None:
            return self
        return replace(self, predicted=policy.choose(self.probabilities))

    def take(self, rows: Ints | slice) -> "Predictions":
        shares = None if self.probabilities is None else self.probabilities[:, rows]
        return Predictions(self.truth[rows], self.predicted[:, rows], self.classes, shares)


def from_outputs(
    outputs: Floats, seen: np.ndarray | None, truth: np.ndarray, classes: np.ndarray | None
) -> Predictions:
    """From values, or from probabilities of the classes `seen` in training."""
    if classes is None or seen is None:
        return Predictions(truth, outputs)
    probabilities = _aligned(outputs, seen, classes, absent=0.0)
    return Predictions(truth, probabilities.argmax(axis=2), classes, probabilities)


def from_estimator(
    model: BaseEstimator, X: Any, truth: np.ndarray, classes: np.ndarray | None, with_scores: bool
) -> Predictions:
    """Ask any fitted scikit-learn estimator; for its probabilities or margins too if wanted."""
    predicted = np.asarray(model.predict(X)).reshape(1, len(truth))
    if classes is None:
        return Predictions(truth, predicted.astype(np.float64))
    probabilities = margins = None
    if with_scores and hasattr(model, "predict_proba"):
        shares = np.asarray(model.predict_proba(X))[None]
        probabilities = _aligned(shares, model.classes_, classes, absent=0.0)
    elif with_scores and hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(X))
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        if scores.shape[1] == len(model.classes_):
            margins = _aligned(scores[None], model.classes_, classes, absent=scores.min())
    return Predictions(truth, _positions(predicted, classes), classes, probabilities, margins)


def joined(parts: Sequence[Predictions], *, along: str) -> Predictions:
    """Join along "candidates" (same rows) or "rows" (same candidates)."""
    axis = ("candidates", "rows").index(along)
    shares = [part.probabilities for part in parts if part.probabilities is not None]
    return Predictions(
        np.concatenate([part.truth for part in parts]) if axis else parts[0].truth,
        np.concatenate([part.predicted for part in parts], axis=axis),
        parts[0].classes,
        np.concatenate(shares, axis=axis) if shares else None,
    )


def _positions(labels: np.ndarray, classes: np.ndarray) -> Ints:
    positions = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    if (strays := classes[positions] != labels).any():
        raise ValueError(f"The model predicted {labels[strays][0]}, which is not a class.")
    return positions


def _aligned(scores: Floats, seen: np.ndarray, classes: np.ndarray, absent: float) -> Floats:
    if seen is classes or np.array_equal(seen, classes):
        return scores
    aligned = np.full((*scores.shape[:2], len(classes)), absent)
    aligned[..., _positions(np.asarray(seen), classes)] = scores
    return aligned


@dataclass(eq=False, repr=False)
class StoredPredictor(BaseEstimator):
    """Stands for one candidate before a scikit-learn scorer, and repeats its predictions of `X`.

    A scorer that asks anything else is passed on to the real model, if `refit` can supply one.
    """

    stored: Predictions
    candidate: int
    X: Any
    refit: Callable[[int], Any] | None = None

    @property
    def classes_(self) -> np.ndarray | None:
        return self.stored.classes

    def predict(self, X: Any) -> np.ndarray:
        if X is not self.X:
            return self._model.predict(X)
        predicted = self.stored.predicted[self.candidate]
        return predicted if self.classes_ is None else self.classes_[predicted]

    def predict_proba(self, X: Any) -> Floats:
        if X is not self.X or self.stored.probabilities is None:
            return self._model.predict_proba(X)
        return self.stored.probabilities[self.candidate]

    @cached_property
    def _model(self) -> Any:
        if self.refit is None:
            raise ValueError("here a scorer can only ask for predictions of the X that it is given")
        return self.refit(self.candidate)

    def __getattr__(self, name: str) -> Any:
        # Scorers probe for these, and a probe must not cost a fit.
        if name.startswith("_") or name == "decision_function":
            raise AttributeError(name)
        return getattr(self._model, name)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.classes_ is None:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags
