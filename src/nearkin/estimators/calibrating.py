"""The one maker of a model's calibration, from forecasts of training rows that it had not seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.calibration import Calibration, calibrate, most_held_out
from nearkin.core.ensemble import Ensemble
from nearkin.core.forecasts import forecasts, reaches
from nearkin.core.horizons import Horizons
from nearkin.estimators.left_out import Pick, cross_folds, left_out
from nearkin.rules.neighbors import ratio
from nearkin.tables.copies import mix
from nearkin.tables.examples import Examples
from nearkin.tables.series import series_columns, series_keys
from nearkin.tables.wild import period


@dataclass(frozen=True, eq=False)
class HeldOutVotes:
    """The votes that chose a model's members."""

    rows: Ints
    votes: Floats
    """Rows × classes, before smoothing and class weights; for regression, one column."""
    folds: Ints | None
    priors: Floats | None = None
    """What smoothing draws each vote towards, where that differs by row."""


def runs_forward(examples: Examples) -> bool:
    """Whether folds are blocks of time, and a number's interval can know its query's horizon."""
    return not examples.n_classes and examples.groups is None and examples.time_column is not None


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
        rows, folds = source.rows, source.folds
        answers = _completed(ensemble, source, rng(), n_jobs)
    else:
        rows, folds = _affordable_rows(ensemble, source is not None, rng)
        ask, answers = partial(forecasts, n_jobs=n_jobs), np.empty((0, 0))
        if len(rows):
            answers = left_out(ensemble, rows, source, ask, rng(), forward=runs_forward(examples))
    if runs_forward(examples) and folds is not None:
        ahead = _horizons(examples, rows, folds)
        if (later := ahead > 0).any():
            return _with_growth(examples, rows[later], answers[later], ahead[later], folds[later])
    held_out = examples.take(rows)
    if examples.n_classes:  # A sample may have thinned the common classes.
        factors = ratio(examples.totals, held_out.totals)[held_out.targets]
        held_out = replace(held_out, mass=held_out.mass * factors)
    return calibrate(held_out, answers)


def _horizons(examples: Examples, rows: Ints, folds: Ints) -> Floats:
    """How long after the time before its block each row is dated; 0 if there is none."""
    time, ahead = examples.cells[:, examples.time_column], np.zeros(len(rows))
    for own in (folds == fold for fold in np.unique(folds)):
        past = time[time < np.fmin.reduce(time[rows[own]])]
        ahead[own] = np.nan_to_num(time[rows[own]] - past.max()) if len(past) else 0
    return ahead


def _with_growth(
    examples: Examples, rows: Ints, answers: Floats, ahead: Floats, folds: Ints
) -> Calibration:
    held_out, column = examples.take(rows), cast(int, examples.time_column)
    series = series_keys(held_out.cells, series_columns(examples))
    runs = np.unique(mix(series, folds.astype(np.uint64)), return_inverse=True)[1]
    dates = period(examples.cells[:, column])
    return calibrate(held_out, answers, Horizons(column, *dates, ahead, runs))


def _completed(
    ensemble: Ensemble, held_out: HeldOutVotes, rng: np.random.Generator, n_jobs: int | None
) -> Floats:
    """Choosing the members flatters their votes a little, and their having learned from fewer rows
    than the model allows for it."""
    prior = ensemble.prior() if held_out.priors is None else held_out.priors
    values = held_out.votes * (1 - ensemble.smoothing) + ensemble.smoothing * prior
    if ensemble.class_weights is not None:
        values = values * ensemble.class_weights
        return ratio(values, values.sum(axis=1, keepdims=True))
    if not len(values):
        return values
    ask = partial(reaches, n_jobs=n_jobs)
    return np.hstack([values, left_out(ensemble, held_out.rows, None, ask, rng)])


def _affordable_rows(
    ensemble: Ensemble, refits: bool, rng: Callable[[], np.random.Generator]
) -> tuple[Ints, Ints]:
    """Rows, and their folds."""
    examples = ensemble.examples
    most, folds = most_held_out(examples.n_classes), cross_folds(examples, rng())
    if not folds.any():
        return np.arange(0), np.arange(0)
    # Each fold costs a fit, so a large table gives only its first folds: in time, its latest.
    needed = np.searchsorted(np.cumsum(np.bincount(folds)), most // 2)
    if runs_forward(examples):  # Earlier blocks have too little past to be like the model.
        needed = min(needed, (folds.max() - 1) * 2 // 3)
    rows = np.sort(rng().permutation(np.flatnonzero(folds <= needed))[:most])
    rows = rows if refits or runs_forward(examples) else examples.sample(most, rng())
    return rows, folds[rows]
