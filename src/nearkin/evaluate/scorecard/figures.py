"""The figures of a scorecard. To add one, yield it here: text, page and JSON all follow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal

import numpy as np

from nearkin.arrays import Bools, Floats, Ints
from nearkin.evaluate import metrics
from nearkin.evaluate.predictions import Predictions
from nearkin.evaluate.scorecard import intervals
from nearkin.evaluate.scorecard.intervals import UNKNOWN, Interval
from nearkin.explain.trace import COVERAGE
from nearkin.render.text import fixed, number, percent

_MOST_CLASSES_RANKED = 100


@dataclass(frozen=True)
class Figure:
    """A measure of a model, its 95% `interval`, and its value with `no_model`; NaN if unknown."""

    name: str
    label: str
    value: float
    interval: Interval = UNKNOWN
    no_model: float = np.nan
    sign: int = -1
    """1 where higher is better, -1 where lower is."""
    unit: Literal["share", "score", "target"] = "score"

    def __post_init__(self) -> None:
        # NumPy's scalars would show as np.float64(...) in a notebook.
        object.__setattr__(self, "value", float(self.value))
        object.__setattr__(self, "interval", tuple(map(float, self.interval)))
        object.__setattr__(self, "no_model", float(self.no_model))

    @property
    def beats_no_model(self) -> bool:
        """Whether the whole interval does."""
        return all(self.sign * (end - self.no_model) > 0 for end in self.interval)

    @property
    def loses_to_no_model(self) -> bool:
        """Whether the whole interval does."""
        return all(self.sign * (end - self.no_model) < 0 for end in self.interval)

    def to_dict(self) -> dict[str, Any]:
        return {"value": self.value, "interval": self.interval, "no_model": self.no_model}

    def text(self, value: float | None = None) -> str:
        value = self.value if value is None else value
        if self.unit == "share":
            return percent(value, 1)
        return number(value) if self.unit == "target" else fixed(value, 3)


@dataclass(frozen=True, eq=False)
class Coverage:
    held: Bools
    sizes: Floats
    """Each interval's width, or the number of classes in each set."""
    units: Ints
    of_sets: bool
    rows: Ints
    """Their positions among the scorecard's."""

    @classmethod
    def of(
        cls, answers: np.ndarray, truth: np.ndarray, units: Ints, rows: Ints | None = None
    ) -> "Coverage":
        """From the intervals or sets of `rows`. No set holds a class that the model never saw."""
        rows = np.arange(len(units)) if rows is None else rows
        truth, units = truth[rows], np.unique(units[rows], return_inverse=True)[1]
        if answers.dtype != bool:
            low, high = answers.T
            return cls((low <= truth) & (truth <= high), high - low, units, False, rows)
        seen = truth < answers.shape[1]
        held = seen & answers[np.arange(len(truth)), truth * seen]
        return cls(held, answers.sum(axis=1).astype(np.float64), units, True, rows)

    def figures(self) -> Iterator[Figure]:
        kind = f"{percent(COVERAGE)} {'sets' if self.of_sets else 'intervals'}"
        size = self.sizes.mean()
        yield share_figure("coverage", f"Coverage of {kind}", self.held, self.units)
        if self.of_sets:
            yield Figure("set_size", f"Classes in {kind}", size)
        else:
            yield Figure("width", f"Width of {kind}", size, unit="target")


def share_figure(name: str, label: str, hits: Bools, units: Ints) -> Figure:
    return Figure(name, label, hits.mean(), intervals.share_interval(hits, units), unit="share")


def class_figures(
    given: Predictions, guess: Predictions, units: Ints, focus: int
) -> Iterator[Figure]:
    error = share_figure("error", "Error", given.predicted[0] != given.truth, units)
    yield replace(error, no_model=metrics.error(guess)[0])

    if given.probabilities is not None and len(given.counts.actual) > 1:
        yield from _probability_figures(given, guess, units, focus)
    balanced, no_model = metrics.balanced_accuracy(given)[0], 1 / (given.counts.actual > 0).sum()
    yield Figure("balanced_accuracy", "Balanced accuracy", balanced, UNKNOWN, no_model, 1, "share")


def _probability_figures(
    given: Predictions, guess: Predictions, units: Ints, focus: int
) -> Iterator[Figure]:
    """Class weights bend probabilities, so log loss is of the last candidate, which has none."""
    assert given.probabilities is not None
    ranked = metrics.contested_classes(given)
    if 0 < len(ranked) <= _MOST_CLASSES_RANKED:
        ranked = np.array([focus]) if given.probabilities.shape[2] == 2 else ranked
        inside, scores = given.truth[:, None] == ranked, given.probabilities[0][:, ranked]
        area = metrics.roc_auc(given, ranked)[0]
        interval = intervals.roc_auc_interval(area, inside, scores, units)
        yield Figure("roc_auc", "ROC AUC", area, interval, 0.5, sign=1)
        mean, share = fmean(map(metrics.average_precision, inside.T, scores.T)), inside.mean()
        interval = intervals.average_precision_interval(mean, inside, scores, units)
        yield Figure("average_precision", "Average precision", mean, interval, share, sign=1)
    losses = metrics.log_losses(given)[-1]
    interval = intervals.mean_interval(losses.mean(), losses, units)
    yield Figure("log_loss", "Log loss", losses.mean(), interval, metrics.log_loss(guess)[0])


def error_figures(given: Predictions, units: Ints) -> tuple[Figure, Figure]:
    sizes = np.abs(given.predicted[0] - given.truth)
    rmse, mae = metrics.rmse(given)[0], metrics.mae(given)[0]
    squares = intervals.mean_interval(rmse, (sizes / (rmse or 1.0)) ** 2, units, 0.5)
    interval = intervals.mean_interval(mae, sizes, units)
    return (
        Figure("rmse", "RMSE", rmse, squares, unit="target"),
        Figure("mae", "Mean absolute error", mae, interval, unit="target"),
    )


def number_figures(given: Predictions, guess: Predictions, units: Ints) -> Iterator[Figure]:
    """`guess` has two candidates: the mean, which is best for RMSE, and the median."""
    rmse, mae = error_figures(given, units)
    yield replace(rmse, no_model=metrics.rmse(guess)[0])
    yield replace(mae, no_model=metrics.mae(guess)[1])
    sizes, median = np.abs(given.predicted[0] - given.truth), metrics.median_ae(given)[0]
    interval, no_model = intervals.median_interval(sizes, units), metrics.median_ae(guess)[1]
    yield Figure("median_ae", "Median absolute error", median, interval, no_model, unit="target")

    own_mean = replace(given, predicted=np.full_like(given.predicted, given.truth.mean()))
    spread = metrics.rmse(own_mean)[0] if np.ptp(given.truth) > 0 else np.nan
    r2, no_model = 1 - (np.array([rmse.value, metrics.rmse(guess)[0]]) / spread) ** 2
    yield Figure("r2", "R²", r2, UNKNOWN, round(no_model, 12), sign=1)
    if given.truth.min() > 0:
        yield from _percent_figures(given.predicted[0], guess.predicted[1], given.truth, units)


def _percent_figures(said: Floats, guess: Floats, truth: Floats, units: Ints) -> Iterator[Figure]:
    sizes, no_model = np.abs(said / truth - 1), float(np.median(np.abs(guess / truth - 1)))
    median, interval = float(np.median(sizes)), intervals.median_interval(sizes, units)
    yield Figure("median_ape", "Median percent error", median, interval, no_model, unit="share")
    ratio = said.mean() / truth.mean()
    interval = intervals.plain_interval(ratio - 1, (said - ratio * truth) / truth.mean(), units)
    yield Figure("bias", "Bias", ratio - 1, interval, unit="share")
