"""Small networks, which follow smooth targets that trees can only climb in steps."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.numerics.networks import Networks, Ramps
from nearkin.search import map_threads
from nearkin.views.guides.features import Features
from nearkin.views.guides.task import CrossFitted, Task
from nearkin.views.guides.trainer import Trainer, batch_rows

_STEPS_PER_ROOT_ROW = 7.5
_CHECKS, _PATIENCE = 16, 3
_DECAY, _DROPOUT, _MOST_DROPOUT = 1.9, 1.9, 0.4
_LATE = 0.6
_MOST_RAMPED = 80


@dataclass(frozen=True, eq=False)
class NetworkTraining:
    caution: float = 1.0
    """A factor on the decay of weights, and on dropout."""
    noise: float = 1.0
    """The share of the loss of guessing that other learners leave."""
    width: int = 64
    ramps: int = 8
    """For each number."""
    length: float = 1.0
    """A factor on the usual number of steps."""
    gains: Floats | None = None
    """Folds × features. Those of more gain start out louder."""

    def usual_steps(self, task: Task) -> float:
        return self.length * _STEPS_PER_ROOT_ROW * max(len(task.folds), 100) ** 0.5

    def step_work(self, task: Task, features: Features) -> float:
        n_inputs = features.width + self.ramps * min(len(features.numbers), _MOST_RAMPED)
        weights = (self.width + len(task.baseline)) * (n_inputs + 2 * self.width)
        return 200 + weights * (0.012 + 5e-5 * batch_rows(len(task.splits[0][0])))

    def cross_fit(
        self,
        task: Task,
        features: Features,
        n_steps: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> CrossFitted:
        """The folds advance together, and keep the check after that at which they were best: their
        mean overfits later than any one of them."""
        ramps = _fit_ramps(features.by_fold, features.numbers, self.ramps)
        n_steps, runs = max(n_steps, _CHECKS), []
        decay = self.caution * _DECAY * self.noise**0.15 / n_steps
        dropout = self.caution * _DROPOUT * self.noise**0.7 / len(task.folds) ** 0.4
        for fold, stream in enumerate(rng.spawn(len(task.splits))):
            (inside, outside), matrix = task.splits[fold], features.by_fold[fold]
            gains = np.ones(features.width) if self.gains is None else self.gains[fold]
            trainer = Trainer(task, ramps, matrix, inside, self.width, gains, stream)
            runs.append(
                trainer.train(n_steps, decay, min(dropout, _MOST_DROPOUT), _CHECKS, outside)
            )
        least, best = np.inf, 0
        for check in range(1, _CHECKS + 1):
            losses, networks = zip(*map_threads(next, runs, n_jobs), strict=True)
            if sum(losses) < least or not best:
                least, best = sum(losses), check
            if check == best or (check == best + 1 and np.isfinite(sum(losses))):
                fits = networks
            elif check - best >= _PATIENCE:
                break
        held_out = np.empty(task.outcomes.shape)
        for own, matrix, (_, rows) in zip(fits, features.by_fold, task.splits, strict=True):
            sums = np.zeros((len(rows), len(task.mean)))
            own.add_scores(matrix[rows], sums)
            held_out[rows] = sums
        layers = zip(*((fit.first, fit.second, fit.last) for fit in fits), strict=True)
        first, second, last = map(np.vstack, layers)
        direct = np.sum([fit.direct for fit in fits], axis=0)
        mean = Networks(ramps, first, second, last, direct).times(1 / len(fits))
        return CrossFitted(mean, held_out, n_steps * check // _CHECKS, best > _LATE * _CHECKS)


def _fit_ramps(by_fold: list[Singles], numbers: Ints, most: int) -> Ramps:
    count = most * _MOST_RAMPED // max(len(numbers), _MOST_RAMPED)
    sources, starts, widths = [], [], []
    for j in numbers if count > 1 else ():
        values = next((fold[:, j] for fold in by_fold if fold[:, j].any()), by_fold[0][:, j])
        knots = _knots(values, count)
        if len(knots) > 2:
            sources += [j] * (len(knots) - 1)
            starts += knots[:-1].tolist()
            widths += np.maximum(np.diff(knots), 1e-6).tolist()
    slopes = np.reciprocal(widths, dtype=np.float32)
    return Ramps(np.array(sources, np.int64), np.array(starts, np.float32), slopes)


def _knots(values: Singles, count: int) -> Floats:
    """Each of a few values, or else quantiles. A common value counts for half a step at most, so
    that it does not swallow the knots of the rest."""
    distinct, counts = np.unique(values.astype(np.float64), return_counts=True)
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    usual = (distinct >= low) & (distinct <= high)
    distinct, counts = distinct[usual], np.minimum(counts[usual], len(values) / count / 2)
    if len(distinct) <= count + 3:
        return distinct
    ranks = np.cumsum(counts) - counts / 2
    places = np.interp(np.linspace(ranks[0], ranks[-1], count + 1), ranks, np.arange(len(ranks)))
    return np.unique(distinct[places.round().astype(np.int64)])
