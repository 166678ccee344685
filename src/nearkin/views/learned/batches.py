"""Random batches of training rows, so that a training step costs the same on any table."""

from collections.abc import Iterator

import numpy as np

from nearkin.arrays import Ints
from nearkin.numerics.metric_gradients import FAR, ROW_LANES, Batch
from nearkin.views.learned.training_points import TrainingPoints

_BALANCE = 0.5
"""A row is drawn less often by this power of the size of its class."""


def batches(
    training: TrainingPoints, n_rows: int, n_queries: int, rng: np.random.Generator
) -> Iterator[tuple[Ints, Batch]]:
    """Endless batches, with their rows. Rows of rare classes are drawn more often."""
    n_drawn = min(n_rows, len(training))
    rows = np.zeros(n_drawn + -n_drawn % ROW_LANES, dtype=np.int64)
    targets = training.targets.astype(np.float32)
    importance = training.importance.astype(np.float32)
    handicaps = -np.log(training.mass).astype(np.float32)
    commonness = _commonness(training)
    while True:
        # The first to arrive in a race of exponential clocks are a sample without replacement.
        arrivals = rng.standard_exponential(len(training)) * commonness
        drawn = np.argpartition(arrivals, n_drawn - 1)[:n_drawn]
        rows[:n_drawn] = drawn[np.argsort(arrivals[drawn])]
        batch = Batch(
            targets[rows], handicaps[rows], importance[rows[:n_queries]], training.regression
        )
        batch.handicaps[n_drawn:], batch.importance[n_drawn:] = FAR, 0
        yield rows, batch


def _commonness(training: TrainingPoints) -> np.ndarray | float:
    if training.regression:
        return 1.0
    classes = training.targets.astype(np.int64)
    return np.bincount(classes)[classes] ** _BALANCE
