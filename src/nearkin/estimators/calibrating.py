"""The one maker of a model's calibration, from forecasts of training rows that it had not seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.adjustments import Terms
from nearkin.core.calibration import Calibration, calibrate, most_held_out
from nearkin.core.ensemble import Ensemble
from nearkin.core.forecasts import forecasts, reaches
from nearkin.estimators.left_out import Pick, cross_folds, left_out
from nearkin.rules.neighbors import ratio


@dataclass(frozen=True, eq=False)
class HeldOutVotes:
    """The votes that chose a model's members."""

    rows: Ints
    votes: Floats
    """Rows × classes, before smoothing and class weights; for regression, one column."""


def calibration_of(
    ensemble: Ensemble,
    source: HeldOutVotes | Pick | None,
    rng: Callable[[], np.random.Generator],
    n_jobs: int | None,
) -> Calibration:
    """From the votes that chose the members, or else by cross-fitting with what picked them.
    `source` is None for members that learned nothing from labels."""
    examples = ensemble.examples
    if isinstance(source, HeldOutVotes):
        rows, answers = source.rows, _completed(ensemble, source, rng(), n_jobs)
    else:
        rows = _affordable_rows(ensemble, source is not None, rng)
        ask = partial(forecasts, n_jobs=n_jobs)
        answers = left_out(ensemble, rows, source, ask, rng()) if len(rows) else np.empty((0, 0))
    held_out = examples.take(rows)
    if examples.n_classes:  # A sample may have thinned the common classes.
        factors = ratio(examples.totals, held_out.totals)[held_out.targets]
        held_out = replace(held_out, mass=held_out.mass * factors)
    return calibrate(held_out, answers)


def _completed(
    ensemble: Ensemble, held_out: HeldOutVotes, rng: np.random.Generator, n_jobs: int | None
) -> Floats:
    """Choosing the members flatters their votes a little, and their having learned from fewer rows
    than the model allows for it."""
    prior, smoothing = ensemble.prior(), ensemble.smoothing
    if ensemble.adjustments and smoothing:
        terms = Terms.of(ensemble.adjustments, ensemble.examples.cells[held_out.rows])
        prior = terms.restore(prior[0])[:, None]
    values = held_out.votes * (1 - smoothing) + smoothing * prior
    if ensemble.class_weights is not None:
        values = values * ensemble.class_weights
        return ratio(values, values.sum(axis=1, keepdims=True))
    if not len(values):
        return values
    ask = partial(reaches, n_jobs=n_jobs)
    return np.hstack([values, left_out(ensemble, held_out.rows, None, ask, rng)])


def _affordable_rows(
    ensemble: Ensemble, refits: bool, rng: Callable[[], np.random.Generator]
) -> Ints:
    examples = ensemble.examples
    most, folds = most_held_out(examples.n_classes), cross_folds(examples, rng())
    if not folds.any():
        return np.arange(0)
    if not refits:
        return examples.sample(most, rng())
    # Each fold costs a fit, so a large table gives only its first folds: in time, its latest.
    needed = np.searchsorted(np.cumsum(np.bincount(folds)), most // 2)
    return np.sort(rng().permutation(np.flatnonzero(folds <= needed))[:most])
