"""An estimate's out-of-fold answers are just what calibration needs, and cost nothing more."""

from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.calibration import Calibration, calibrate, most_held_out
from nearkin.estimators.base import NeighborModel
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.scorecard.coverage import SHOWN_COVERAGE, Coverage
from nearkin.tables.examples import Examples


def calibration_from(estimate: Estimate, model: NeighborModel) -> Calibration | None:
    """For a model fitted on the estimate's table; None if the folds saw only a sample of it, as
    their errors would be too large."""
    found = _held_out(estimate, model)
    return None if found is None or estimate.sampled else calibrate(*found[:2])


def with_coverage(estimate: Estimate, model: NeighborModel) -> Estimate:
    """Each half of the rows is judged under the other's calibration or, in time, only the later."""
    if (found := _held_out(estimate, model)) is None:
        return estimate
    examples, forecasts, units = found
    forward = estimate.periods is not None
    second = units > np.median(units) if forward else units % 2 == 1
    answers, tested = [], [second] if forward else [second, ~second]
    for half in tested:
        calibration = calibrate(examples.take(~half), forecasts[~half])
        if not half.any() or not calibration.allows(SHOWN_COVERAGE):
            return estimate
        answers.append(calibration.cover(forecasts[half], examples.cells[half], SHOWN_COVERAGE))
    rows = np.concatenate([np.flatnonzero(half) for half in tested])
    coverage = Coverage.of(np.concatenate(answers), examples.targets[rows], units[rows])
    return replace(estimate, coverage=coverage)


def _held_out(estimate: Estimate, model: NeighborModel) -> tuple[Examples, Floats, Ints] | None:
    """The tested rows in the model's order, their forecasts, and their units."""
    examples, forecasts = model.ensemble_.examples, estimate.probabilities
    if estimate.reaches is not None:
        forecasts = np.column_stack([estimate.predictions, estimate.reaches])
    if forecasts is None:
        return None
    rows = np.argsort(model.row_names_.positions)[estimate.rows]
    order = np.argsort(rows)
    order = order[:: len(order) // most_held_out(examples.n_classes) + 1]
    related = estimate.periods is not None or estimate.units.max() + 1 < len(rows)
    # Independent rows are numbered as the file has them, which must play no part.
    units = estimate.units[order] if related else np.arange(len(order))
    return examples.take(rows[order]), forecasts[order], units
