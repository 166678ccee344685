"""How often intervals or sets cover, judged on an estimate's out-of-fold answers."""

from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.calibration import calibrate, most_held_out
from nearkin.estimators.fitted import FittedModel
from nearkin.evaluate.estimate.estimating import Estimate
from nearkin.evaluate.scorecard.figures import Coverage
from nearkin.explain.trace import COVERAGE
from nearkin.tables.examples import Examples


def with_coverage(estimate: Estimate, model: FittedModel) -> Estimate:
    """`model` was fitted on the estimate's table."""
    examples, forecasts = model.ensemble_.examples, estimate.probabilities
    if estimate.reaches is not None and estimate.periods is not None:
        return replace(estimate, coverage=_of_intervals(estimate, estimate.reaches))
    if estimate.reaches is not None:
        forecasts = np.column_stack([estimate.predictions, estimate.reaches])
    if forecasts is None:
        return estimate
    forward = estimate.periods is not None
    rows = np.argsort(model.row_names_.positions)[estimate.rows]
    order = np.argsort(rows)
    order = order[:: len(order) // most_held_out(examples.n_classes) + 1]
    related = forward or estimate.units.max() + 1 < len(rows)
    # Independent rows are numbered as the file has them, which must play no part.
    units = estimate.units[order] if related else np.arange(len(order))
    examples, forecasts = examples.take(rows[order]), forecasts[order]
    coverage = _coverage(examples, forecasts, units, forward)
    return replace(estimate, coverage=coverage and replace(coverage, rows=order[coverage.rows]))


def _of_intervals(estimate: Estimate, bounds: Floats) -> Coverage | None:
    if not len(rows := np.flatnonzero(~np.isnan(bounds[:, 0]))):
        return None
    return Coverage.of(bounds[rows], estimate.outputs.truth, estimate.units, rows)


def _coverage(examples: Examples, forecasts: Floats, units: Ints, forward: bool) -> Coverage | None:
    """Each half of the rows is judged under the other's calibration or, in time, only the later."""
    second = units > np.median(units) if forward else units % 2 == 1
    answers, tested = [], [second] if forward else [second, ~second]
    for half in tested:
        calibration = calibrate(examples.take(~half), forecasts[~half])
        if not half.any() or not calibration.allows(COVERAGE):
            return None
        answers.append(calibration.cover(forecasts[half], examples.cells[half], COVERAGE))
    rows = np.concatenate([np.flatnonzero(half) for half in tested])
    return Coverage.of(np.concatenate(answers), examples.targets, units, rows)
