"""Where a few errors dwarf the rest, squared error lets those few shape the whole fit.

A learner that minds them less finds the pattern from far fewer rows. What it then estimates is a
typical target, so a line through its held-out sums turns them into means again.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from nearkin.arrays import Floats
from nearkin.views.guides.task import CrossFitted, Task

_HEAVY = 0.75
"""The mean size of errors over their root mean square. Normal errors have 0.8."""
_SPREAD_PER_MEDIAN = 1.48
_LEAST_OF_THE_MEAN = 0.3
"""Where most targets are met exactly, as zeros may be, the median error says nothing."""


def forgiving(task: Task, held_out: Floats) -> Task | None:
    """`task` with a loss that forgives large errors, if those of `held_out` have heavy tails."""
    if task.classify:
        return None
    misses = task.misses(held_out)[:, 0]
    mean, square = (np.average(np.abs(misses) ** power, weights=task.weights) for power in (1, 2))
    if not mean < _HEAVY * square**0.5:
        return None
    spread = _SPREAD_PER_MEDIAN * np.median(np.abs(misses - np.median(misses)))
    return replace(task, usual_error=float(max(spread, _LEAST_OF_THE_MEAN * mean)))


def as_means(fit: CrossFitted, task: Task) -> CrossFitted:
    """Stretched and shifted to the least held-out loss on `task`, but never turned over: on noise,
    held-out sums run against their own fold's targets, which would then pass for skill."""

    def loss(line: Floats) -> float:
        return task.loss(line[0] * fit.held_out + line[1])

    line = minimize(loss, [1, 0], method="Nelder-Mead", bounds=[(0, None), (None, None)])
    slope, offset = map(float, line.x)
    held_out = slope * fit.held_out + offset
    return replace(fit, scorer=fit.scorer.times(slope), held_out=held_out, offset=offset)
