"""A model's predictions of rows that it has not seen, and all that follows from them."""

from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from nearkin.arrays import Floats, Ints
from nearkin.evaluate import metrics
from nearkin.evaluate.predictions import Predictions
from nearkin.evaluate.scorecard.by_group import ByGroup, by_group
from nearkin.evaluate.scorecard.figures import Coverage, Figure, class_figures, number_figures
from nearkin.evaluate.scorecard.thresholds import threshold_table
from nearkin.render.text import short_name

_MOST_PROBABILITIES = 50_000_000
_UNEVEN_RATIO = 2


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard:
    outputs: Predictions
    """From `model_outputs`: the model and, if it has class weights, the model without them."""
    guess: Predictions
    """What can be said without a model; from `guessed` or `best_guess`."""
    units: Ints
    """A number from 0 that rows which err together share."""
    class_weights: Floats | None
    focus: int
    """The position in `classes` of the one that people look for."""
    threshold: float | None
    """The probability from which that class was predicted, if not as the likeliest."""
    _: KW_ONLY
    coverage: Coverage | None = None
    naive: str | None = None
    """The name of `guess`, if it is a naive forecast."""
    by: pd.Series | None = None
    """Each row's group, for `by_group`."""

    @property
    def classes(self) -> np.ndarray | None:
        return self.outputs.classes

    @property
    def truth(self) -> np.ndarray:
        return self._labelled(self.outputs.truth)

    @property
    def predictions(self) -> np.ndarray:
        return self._labelled(self.outputs.predicted[0])

    @property
    def probabilities(self) -> Floats | None:
        return None if self.outputs.probabilities is None else self.outputs.probabilities[0]

    @cached_property
    def labels(self) -> list[str]:
        """The classes, as a report names them."""
        return [] if self.classes is None else list(map(short_name, self.classes))

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """By name. The first is the error, or the RMSE."""
        if self.classes is None:
            figures = number_figures(self.outputs, self.guess, self.units)
        else:
            figures = class_figures(self.outputs, self.guess, self.units, self.focus)
        covered = () if self.coverage is None else self.coverage.figures()
        return {figure.name: figure for figure in (*figures, *covered)}

    @cached_property
    def covered(self) -> Floats | None:
        """1 for a row whose interval or set held the truth; NaN for one that was given none."""
        if self.coverage is None:
            return None
        covered = np.full(len(self.units), np.nan)
        covered[self.coverage.rows] = self.coverage.held
        return covered

    @cached_property
    def by_group(self) -> ByGroup | None:
        if self.by is None:
            return None
        return by_group(self.by, self.outputs, self.units, self.focus, self.covered)

    @property
    def lead(self) -> Figure:
        return next(iter(self.figures.values()))

    @property
    def weighted(self) -> bool:
        return self.class_weights is not None and bool(np.ptp(self.class_weights))

    @property
    def uneven(self) -> bool:
        """Whether error is a poor judge, as some class is rare, or costs more to miss."""
        if "roc_auc" not in self.figures:
            return False
        sizes = self.outputs.counts.actual[self.outputs.counts.actual > 0]
        lopsided = bool(sizes.max() >= _UNEVEN_RATIO * sizes.min())
        return lopsided or self.weighted or self.threshold is not None

    @property
    def judged_by_ranking(self) -> bool:
        return self.uneven and self.naive is None

    @property
    def deciding(self) -> list[Figure]:
        """The figures on which the verdict rests."""
        names = ["error", "rmse", "mae"] + ["roc_auc", "log_loss"] * self.judged_by_ranking
        return [self.figures[name] for name in names if name in self.figures]

    @property
    def useful(self) -> bool:
        """Whether the model is clearly better than none."""
        return any(figure.beats_no_model for figure in self.deciding)

    def per_class(self, *, weighted: bool = True) -> pd.DataFrame:
        """Counts, precision, recall and coverage by class. A share of no rows is NaN."""
        counts, at = self.outputs.counts, 0 if weighted else -1
        rows, right = pd.Series(counts.actual, self.classes), counts.hits[at]
        predicted = pd.Series(counts.predicted[at], self.classes)
        columns = {"rows": rows, "missed": rows - right, "false_alarms": predicted - right}
        columns |= {"precision": right / predicted, "recall": right / rows}
        if self.covered is not None:
            shares = pd.Series(self.covered).groupby(self.outputs.truth).mean()
            columns["coverage"] = shares.reindex(range(len(rows))).set_axis(rows.index)
        return pd.DataFrame(columns)

    def thresholds(self) -> pd.DataFrame | None:
        """Of two classes: the share flagged, precision, recall and lift at a few thresholds."""
        if self.probabilities is None or self.probabilities.shape[1] != 2:
            return None
        if not len(metrics.contested_classes(self.outputs)):
            return None
        inside, scores = self.outputs.truth == self.focus, self.probabilities[:, self.focus]
        return threshold_table(inside, scores, self.threshold)

    def to_dict(self) -> dict[str, Any]:
        """The figures and tables, as plain values."""
        figures = {name: figure.to_dict() for name, figure in self.figures.items()}
        facts = {"rows": len(self.units), "useful": self.useful, "figures": figures}
        facts["naive_forecast"] = self.naive
        if self.classes is not None:
            facts["classes"] = records(self.per_class().rename_axis("class"))
            facts["threshold"] = self.threshold
        if (thresholds := self.thresholds()) is not None:
            facts["positive_class"] = np.asarray(self.classes).item(self.focus)
            facts["thresholds"] = records(thresholds)
        if self.by_group is not None:
            facts["by"] = self.by_group.to_dict()
        return facts

    def __repr__(self) -> str:
        shown = ", ".join(f"{name} {figure.text()}" for name, figure in self.figures.items())
        return f"<{type(self).__name__}: {shown}>"

    def _labelled(self, values: np.ndarray) -> np.ndarray:
        return values if self.classes is None else self.classes[values]


def keeps_probabilities(n_rows: int, classes: np.ndarray | None) -> bool:
    """Whether there is room for them. If not, only the predicted classes are judged."""
    return classes is None or n_rows * len(classes) <= _MOST_PROBABILITIES


def model_outputs(model: BaseEstimator, X: Any) -> list[Floats]:
    """Its values or probabilities and, if it has class weights, those without them."""
    if not is_classifier(model):
        return [model.predict(X)]
    if getattr(model, "class_weight", None) is None or not hasattr(model, "ensemble_"):
        return [model.predict_proba(X)]
    neutral = copy(model)
    neutral.ensemble_ = replace(model.ensemble_, class_weights=np.ones(len(model.classes_)))
    return [model.predict_proba(X), neutral.predict_proba(X)]


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.reset_index().to_dict("records")
