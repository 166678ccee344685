"""Small networks, which follow smooth targets that trees can only climb in steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.numerics.networks import Networks, Ramps
from nearkin.search import map_threads
from nearkin.views.guides.features import Features
from nearkin.views.guides.task import CrossFitted, Task
from nearkin.views.learned.layers import MEMORY, MOMENTUM

_FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS = 256, 1024
_STEPS_PER_ROOT_ROW = 5
_RATE, _PLAIN_RATE, _SCALE_RATE = 0.02, 0.01, 0.035
_NEGLIGIBLE = 1e-15  # Keeps what belongs to a dead unit from turning denormal, and slow.
_CHECKS, _PATIENCE, _CHECKED_ROWS = 16, 3, 3000
_LATE = 0.6
_MOST_RAMPED = 80


@dataclass(frozen=True, eq=False)
class NetworkTraining:
    decay: float
    dropout: float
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
        weights = self.width * (n_inputs + 2 * self.width + len(task.baseline))
        return 200 + weights * (0.012 + 5e-5 * _batch_rows(len(task.splits[0][0])))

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
        for fold, stream in enumerate(rng.spawn(len(task.splits))):
            (inside, outside), matrix = task.splits[fold], features.by_fold[fold]
            gains = np.ones(features.width) if self.gains is None else self.gains[fold]
            trainer = _Trainer(self, task, ramps, matrix, inside, gains, stream)
            runs.append(trainer.train(n_steps, outside))
        least, best = np.inf, 0
        for check in range(1, _CHECKS + 1):
            losses, layers = zip(*map_threads(next, runs, n_jobs), strict=True)
            if sum(losses) < least or not best:
                least, best = sum(losses), check
            if check == best or (check == best + 1 and np.isfinite(sum(losses))):
                fits = layers
            elif check - best >= _PATIENCE:
                break
        held_out = np.empty(task.outcomes.shape)
        for own, matrix, (_, rows) in zip(fits, features.by_fold, task.splits, strict=True):
            sums = np.zeros((len(rows), len(task.mean)))
            Networks(ramps, *(layer[None] for layer in own)).add_scores(matrix[rows], sums)
            held_out[rows] = sums
        first, second, last = map(np.stack, zip(*fits, strict=True))
        mean = Networks(ramps, first, second, last / len(fits))
        return CrossFitted(mean, held_out, n_steps * check // _CHECKS, best > _LATE * _CHECKS)


def _batch_rows(n_rows: int) -> int:
    return int(min(max(2 * n_rows**0.5, _FEWEST_BATCH_ROWS), _MOST_BATCH_ROWS, n_rows))


def _fit_ramps(by_fold: list[Singles], numbers: Ints, most: int) -> Ramps:
    """Between quantiles of each number."""
    count = most * _MOST_RAMPED // max(len(numbers), _MOST_RAMPED)
    sources, starts, widths = [], [], []
    for j in numbers if count > 1 else ():
        values = next((fold[:, j] for fold in by_fold if fold[:, j].any()), by_fold[0][:, j])
        knots = np.unique(np.quantile(values, np.linspace(0.002, 0.998, count + 1)))
        if len(knots) > 2:
            sources += [j] * (len(knots) - 1)
            starts += knots[:-1].tolist()
            widths += np.maximum(np.diff(knots), 1e-6).tolist()
    slopes = np.reciprocal(widths, dtype=np.float32)
    return Ramps(np.array(sources, np.int64), np.array(starts, np.float32), slopes)


class _Trainer:
    """Two hidden layers after a learned scale for each input.

    The hidden layers step along their orthogonalised momentum (Muon), which needs far fewer steps
    than Adam, as used for the rest. The result is a running mean of the weights.
    """

    def __init__(
        self,
        settings: NetworkTraining,
        task: Task,
        ramps: Ramps,
        matrix: Singles,
        rows: Ints,
        gains: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._task, self._ramps, self._matrix = settings, task, ramps, matrix
        self._rows, self._rng, self._size = rows, rng, _batch_rows(len(rows))
        width = settings.width
        sample = ramps.inputs(matrix, rng.permutation(rows)[:_CHECKED_ROWS])
        self._centres, n_inputs, n_outputs = sample.mean(axis=0), sample.shape[1], len(task.mean)
        self._varies = np.ptp(sample, axis=0) > 0
        self._shapes = [(n_inputs, width), (width, width), (width, n_outputs)]
        self._shapes += [(1, width), (1, width), (1, n_outputs), (n_inputs, 1)]
        self._ends = np.cumsum([a * b for a, b in self._shapes])
        self.weights = np.zeros(self._ends[-1], np.float32)
        first, second, *_, scales = self._parts(self.weights)
        first[:] = rng.normal(0, n_inputs**-0.5, first.shape)
        second[:] = rng.normal(0, width**-0.5, second.shape)
        loudness = (np.r_[gains, gains[ramps.sources]] / (gains.mean() or 1.0) + 0.01) ** 0.4
        scales[:, 0] = self._varies * loudness / np.sqrt(np.mean(loudness**2))
        kept = rng.random((5 * self._size, width)) >= settings.dropout
        self._masks = (kept / (1 - settings.dropout)).astype(np.float32)

    def train(self, n_steps: int, held_out: Ints) -> Iterator[tuple[float, list[Singles]]]:
        """At even intervals: the loss on `held_out`, and the layers."""
        size, rng = self._size, self._rng
        passes = range(n_steps * size // len(self._rows) + 1)
        order = np.concatenate([rng.permutation(self._rows) for _ in passes])
        checked = rng.permutation(held_out)[:_CHECKED_ROWS]
        inputs = self._ramps.inputs(self._matrix, checked)
        gradient, momentum, squares = np.zeros((3, len(self.weights)), np.float32)
        averaged = self.weights.copy()
        for step in range(1, n_steps + 1):
            self.backpropagate(order[(step - 1) * size : step * size], gradient)
            momentum += (1 - MOMENTUM) * (gradient + _NEGLIGIBLE - momentum)
            speed = min(1, step / 10, 1.5 * (1 - step / n_steps) + 0.05)
            self._descend(gradient, momentum, squares, step, speed)
            averaged += min(12 / n_steps, 0.5) * (self.weights - averaged)
            if step * _CHECKS % n_steps < _CHECKS:
                layers = self._layers(averaged)
                yield self._task.loss(_forward(layers, inputs), checked), layers

    def backpropagate(self, rows: Ints, gradient: Singles) -> None:
        first, second, last, *offsets, scales = self._parts(self.weights)
        by_part, task = self._parts(gradient), self._task
        layers, values, gates = [first * scales, second, last], [], []
        values.append(self._ramps.inputs(self._matrix, rows))
        values[0] -= self._centres
        for layer, start in enumerate(self._rng.integers(4 * self._size, size=2)):
            units = values[-1] @ layers[layer]
            units += offsets[layer]
            gates.append((units > 0) * self._masks[start : start + len(rows)])
            values.append(np.multiply(units, gates[-1], out=units))
        back = (task.errors(values[-1] @ last + offsets[-1], rows) / len(rows)).astype(np.float32)
        for layer in (2, 1, 0):
            np.matmul(values[layer].T, back, out=by_part[layer])
            by_part[3 + layer][:] = np.ones(len(rows), np.float32) @ back
            if layer:
                back = back.dot(layers[layer].T)
                back *= gates[layer - 1]
        by_part[-1][:, 0] = np.einsum("ij,ij->i", by_part[0], first) * self._varies
        by_part[0] *= scales

    def _descend(
        self, gradient: Singles, momentum: Singles, squares: Singles, step: int, speed: float
    ) -> None:
        *matrices, _, _, _, scales = self._parts(self.weights)
        for decayed in (*matrices, scales):
            decayed *= 1 - _RATE * speed * self._settings.decay
        for matrix, direction in zip(matrices[:2], self._parts(momentum), strict=False):
            matrix -= 0.2 * _RATE * speed * max(matrix.shape) ** 0.5 * _orthogonalised(direction)
        rest = slice(self._ends[1], None)
        squares[rest] += (1 - MEMORY) * (gradient[rest] ** 2 + _NEGLIGIBLE - squares[rest])
        unbias = (1 - MEMORY**step) ** 0.5 / (1 - MOMENTUM**step)
        moves = _PLAIN_RATE * speed * unbias * momentum[rest] / np.sqrt(squares[rest])
        moves[-len(scales) :] *= _SCALE_RATE / _PLAIN_RATE
        self.weights[rest] -= moves

    def _parts(self, flat: Singles) -> list[Singles]:
        ends = zip(self._ends.tolist(), self._shapes, strict=True)
        return [flat[end - a * b : end].reshape(a, b) for end, (a, b) in ends]

    def _layers(self, flat: Singles) -> list[Singles]:
        """As `Networks` stores them, with the scales and centres folded in."""
        first, second, last, *offsets, scales = self._parts(flat)
        first = first * scales
        offsets[0] = offsets[0] - self._centres @ first
        return [np.vstack(pair) for pair in zip((first, second, last), offsets, strict=True)]


def _forward(layers: list[Singles], values: Singles) -> Singles:
    for layer in layers[:-1]:
        values = np.maximum(values @ layer[:-1] + layer[-1], 0)
    return values @ layers[-1][:-1] + layers[-1][-1]


def _orthogonalised(matrix: Singles) -> Singles:
    """With its singular values brought near 1, by Jordan's quintic Newton-Schulz iteration."""
    if len(matrix) < matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (np.abs(matrix).max() + np.float32(1e-20))
    for turn in range(3):
        gram = matrix.T @ matrix
        if not turn:  # The largest singular value must start at 1 or less.
            bound = np.linalg.norm(gram) + np.float32(1e-20)
            gram /= bound
            matrix /= np.sqrt(bound)
        factor = 2.0315 * (gram @ gram) - 4.775 * gram
        factor.flat[:: len(factor) + 1] += 3.4445
        matrix = matrix @ factor
    return matrix
