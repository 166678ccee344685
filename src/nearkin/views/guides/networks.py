"""Small networks, which follow smooth targets that trees can only climb in steps."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Ints, Singles
from nearkin.numerics.networks import Networks, Ramps
from nearkin.search import map_threads
from nearkin.views.guides.features import Features
from nearkin.views.guides.task import CrossFitted, Task

_BATCH_ROWS = 256
_STEPS_PER_ROOT_ROW = 5
_RATE, _PLAIN_RATE, _SCALE_RATE = 0.02, 0.01, 0.035
_MOMENTUM, _MEMORY = 0.9, 0.99
_NEGLIGIBLE = 1e-15  # Keeps what belongs to a dead unit from turning denormal, and slow.
_CHECKS, _PATIENCE, _CHECKED_ROWS = 16, 3, 3000
_LATE = 0.6
_RAMPS_A_NUMBER, _MOST_RAMPS = 8, 640
_ROWS_FOR_FULL_WIDTH = 3000
_USUAL_INPUTS = 600
"""With more inputs than this, a network takes fewer steps."""


@dataclass(frozen=True)
class NetworkTraining:
    decay: float
    dropout: float

    def cross_fit(
        self,
        task: Task,
        features: Features,
        pace: float,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> CrossFitted:
        """`pace` multiplies the number of steps."""
        n_rows, ramps = len(task.folds), _fit_ramps(features.by_fold, features.numbers)
        n_inputs = features.by_fold[0].shape[1] + len(ramps.sources)
        steps = _STEPS_PER_ROOT_ROW * n_rows**0.5 * pace * min(_USUAL_INPUTS / n_inputs, 1) ** 0.5
        width = 32 * (2 + (n_rows >= _ROWS_FOR_FULL_WIDTH) * (pace >= 1) + (pace > 2))
        n_steps, best_steps = max(round(steps), _CHECKS), []
        held_out, streams = np.empty(task.outcomes.shape), rng.spawn(len(task.splits))

        def fit(fold: int) -> list[Singles]:
            (inside, outside), matrix = task.splits[fold], features.by_fold[fold]
            trainer = _Trainer(self, task, ramps, matrix, inside, width, streams[fold])
            layers, best_step = trainer.train(n_steps, outside)
            best_steps.append(best_step)
            sums = np.zeros((len(outside), len(task.mean)))
            Networks(ramps, *(layer[None] for layer in layers)).add_scores(matrix[outside], sums)
            held_out[outside] = sums
            return layers

        fits = map_threads(fit, range(len(streams)), n_jobs)
        first, second, last = map(np.stack, zip(*fits, strict=True))
        ran_out = sum(best_steps) > _LATE * n_steps * len(fits)
        return CrossFitted(Networks(ramps, first, second, last / len(fits)), held_out, ran_out)


def _fit_ramps(by_fold: list[Singles], numbers: Ints) -> Ramps:
    """Between quantiles of each number."""
    count = min(_RAMPS_A_NUMBER, _MOST_RAMPS // max(len(numbers), 1))
    sources, starts, widths = [], [], []
    for j in numbers:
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
    than Adam, as used for the rest. The result is a running mean of the weights, at its best on
    held-out rows.
    """

    def __init__(
        self,
        settings: NetworkTraining,
        task: Task,
        ramps: Ramps,
        matrix: Singles,
        rows: Ints,
        width: int,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._task, self._ramps, self._matrix = settings, task, ramps, matrix
        self._rows, self._rng = rows, rng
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
        scales[:, 0] = self._varies
        kept = rng.random((5 * _BATCH_ROWS, width)) >= settings.dropout
        self._masks = (kept / (1 - settings.dropout)).astype(np.float32)

    def train(self, n_steps: int, held_out: Ints) -> tuple[list[Singles], int]:
        size, rng = min(_BATCH_ROWS, len(self._rows)), self._rng
        passes = range(n_steps * size // len(self._rows) + 1)
        order = np.concatenate([rng.permutation(self._rows) for _ in passes])
        checked = rng.permutation(held_out)[:_CHECKED_ROWS]
        inputs = self._ramps.inputs(self._matrix, checked)
        gradient, momentum, squares = np.zeros((3, len(self.weights)), np.float32)
        averaged, every = self.weights.copy(), n_steps // _CHECKS
        least, best, best_step = np.inf, self._layers(averaged), 0
        for step in range(1, n_steps + 1):
            self.backpropagate(order[(step - 1) * size : step * size], gradient)
            momentum += (1 - _MOMENTUM) * (gradient + _NEGLIGIBLE - momentum)
            speed = min(1, step / 10, 1.5 * (1 - step / n_steps) + 0.05)
            self._descend(gradient, momentum, squares, step, speed)
            averaged += min(12 / n_steps, 0.5) * (self.weights - averaged)
            if (n_steps - step) % every == 0:
                layers = self._layers(averaged)
                if (loss := self._task.loss(_forward(layers, inputs), checked)) < least:
                    least, best, best_step = loss, layers, step
                elif step - best_step >= _PATIENCE * every:
                    break
        return best, best_step

    def backpropagate(self, rows: Ints, gradient: Singles) -> None:
        first, second, last, *offsets, scales = self._parts(self.weights)
        by_part, task = self._parts(gradient), self._task
        layers, values, gates = [first * scales, second, last], [], []
        values.append(self._ramps.inputs(self._matrix, rows))
        values[0] -= self._centres
        for layer, start in enumerate(self._rng.integers(4 * _BATCH_ROWS, size=2)):
            units = values[-1] @ layers[layer]
            units += offsets[layer]
            gates.append((units > 0) * self._masks[start : start + len(rows)])
            values.append(np.multiply(units, gates[-1], out=units))
        errors = task.scores(values[-1] @ last + offsets[-1]) - task.outcomes[rows]
        back = (errors * (task.weights[rows, None] / len(rows))).astype(np.float32)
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
        squares[rest] += (1 - _MEMORY) * (gradient[rest] ** 2 + _NEGLIGIBLE - squares[rest])
        unbias = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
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
