"""The training of one small network."""

from collections.abc import Iterator

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.numerics.networks import Networks, Ramps
from nearkin.search.threads import spans
from nearkin.views.guides.task import Task
from nearkin.views.learned.layers import MEMORY

_FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS = 128, 1024
_RATE, _PLAIN_RATE, _SCALE_RATE, _MOMENTUM = 0.0042, 0.008, 0.05, 0.82
_STEPS_AT_FULL_RATE = 250
_NEGLIGIBLE = 1e-15  # Keeps what belongs to a dead unit from turning denormal, and slow.
_CHECKED_ROWS = 3000
_RAMP_LOUDNESS = 0.3
_BLOCK_INPUTS, _DAMPING = 192, 0.1


def batch_rows(n_rows: int) -> int:
    return int(min(max(1.3 * n_rows**0.5, _FEWEST_BATCH_ROWS), _MOST_BATCH_ROWS, n_rows))


class Trainer:
    """Two hidden layers after a learned scale for each input, beside a direct path from the inputs.

    That path takes up what columns do by themselves. The layers start out hearing the ramps
    faintly, and so follow a sharp bend only where the rows insist. The result is a running mean
    of the weights.
    """

    def __init__(
        self,
        task: Task,
        ramps: Ramps,
        matrix: Singles,
        rows: Ints,
        width: int,
        gains: Floats,
        rng: np.random.Generator,
    ) -> None:
        """Features of more `gains` start out louder."""
        self._task, self._ramps, self._matrix = task, ramps, matrix
        self._rows, self._rng = rows, rng
        sample = ramps.inputs(matrix, rng.permutation(rows)[:_CHECKED_ROWS])
        self._centres, n_inputs, n_outputs = sample.mean(axis=0), sample.shape[1], len(task.mean)
        self._varies = np.ptp(sample, axis=0) > 0
        self._shapes = [(n_inputs, width), (width, width), (width, n_outputs)]
        self._shapes += [(n_inputs, n_outputs), (1, width), (1, width), (1, n_outputs)]
        self._shapes += [(n_inputs, 1)]
        self._ends = np.cumsum([a * b for a, b in self._shapes]).tolist()
        self.weights, self.gradient = np.zeros((2, self._ends[-1]), np.float32)
        self.by_part, self.slopes = self.parts(self.weights), self.parts(self.gradient)
        first, second, *_, scales = self.by_part
        first[:] = rng.normal(0, n_inputs**-0.5, first.shape)
        second[:] = rng.normal(0, width**-0.5, second.shape)
        loudness = (np.r_[gains, gains[ramps.sources]] / (gains.mean() or 1.0) + 0.01) ** 0.27
        scales[:, 0] = self._varies * loudness / np.sqrt(np.mean(loudness**2))
        scales[len(gains) :] *= _RAMP_LOUDNESS

    def train(
        self, n_steps: int, decay: float, dropout: float, n_checks: int, held_out: Ints
    ) -> Iterator[tuple[float, Networks]]:
        """At even intervals: the loss on `held_out`, and the network."""
        size, rng, weights = batch_rows(len(self._rows)), self._rng, self.weights
        passes = range(n_steps * size // len(self._rows) + 1)
        order = np.concatenate([rng.permutation(self._rows) for _ in passes])
        checked = rng.permutation(held_out)[:_CHECKED_ROWS]
        kept = rng.random((5 * size, 2, self._shapes[0][1])) >= dropout
        masks = (kept.transpose(1, 0, 2) / (1 - dropout)).astype(np.float32, order="C")
        descent, averaged = _Descent(self, decay, n_steps), weights.copy()
        for step, start in enumerate(rng.integers(4 * size, size=n_steps).tolist(), 1):
            rows = order[(step - 1) * size : step * size]
            values = self.backpropagate(rows, masks[:, start : start + size])
            descent.step(step, min(1, step / 10, 1.3 * (1 - step / n_steps) + 0.05), values)
            averaged += min(9 / n_steps, 0.5) * (weights - averaged)
            if step * n_checks % n_steps < n_checks:
                network, sums = (
                    self.network(averaged),
                    np.zeros((len(checked), len(self._task.mean))),
                )
                network.add_scores(self._matrix[checked], sums)
                yield self._task.loss(sums, checked), network

    def backpropagate(self, rows: Ints, masks: Singles) -> list[Singles]:
        """Fills `gradient`. Returns what each layer read, the first before its scales."""
        first, second, last, direct, *offsets, scales = self.by_part
        slopes, layers, gates = self.slopes, [first * scales, second, last], []
        values = [self._ramps.inputs(self._matrix, rows)]
        values[0] -= self._centres
        for layer in (0, 1):
            units = values[-1] @ layers[layer]
            units += offsets[layer]
            gates.append((units > 0) * masks[layer])
            values.append(np.multiply(units, gates[-1], out=units))
        sums = values[-1] @ last + values[0] @ direct + offsets[-1]
        back = (self._task.errors(sums, rows) / len(rows)).astype(np.float32)
        slopes[3][:] = values[0].T @ back * self._varies[:, None]
        for layer in (2, 1, 0):
            np.matmul(values[layer].T, back, out=slopes[layer])
            slopes[4 + layer][:] = np.ones(len(rows), np.float32) @ back
            if layer:
                back = back.dot(layers[layer].T)
                back *= gates[layer - 1]
        slopes[-1][:, 0] = np.vecdot(slopes[0], first) * self._varies
        slopes[0] *= scales
        return values

    def network(self, flat: Singles) -> Networks:
        """With the scales and centres folded in."""
        first, second, last, direct, *offsets, scales = self.parts(flat)
        first = first * scales
        offsets[0] = offsets[0] - self._centres @ first
        offsets[2] = offsets[2] - self._centres @ direct
        a, b, c = (np.vstack(p)[None] for p in zip((first, second, last), offsets, strict=True))
        return Networks(self._ramps, a, b, c, direct.copy())

    def parts(self, flat: Singles) -> list[Singles]:
        ends = zip(self._ends, self._shapes, strict=True)
        return [flat[end - a * b : end].reshape(a, b) for end, (a, b) in ends]


class _Descent:
    """The hidden layers step along their whitened momentum, which needs far fewer steps than Adam,
    as used for the rest. The scales share one variance, so those of idle inputs move little."""

    def __init__(self, trainer: Trainer, decay: float, n_steps: int) -> None:
        self._trainer = trainer
        # Over more steps, shorter ones get as far, and wander less.
        self._calm = min(_STEPS_AT_FULL_RATE / n_steps, 1) ** 0.5
        self._momentum, self._decays = np.zeros((2, len(trainer.weights)), np.float32)
        for part, factor in zip(trainer.parts(self._decays), [1, 1, 1, 1, 0, 0, 0, 2], strict=True):
            part[:] = decay * factor
        self._directions = trainer.parts(self._momentum)[:2]
        self._whiteners = [(_Whitener(len(d)), _Whitener(d.shape[1])) for d in self._directions]
        self._rest = slice(sum(d.size for d in self._directions), None)
        self._squares = np.zeros_like(self._momentum[self._rest])

    def step(self, step: int, speed: float, values: list[Singles]) -> None:
        trainer, momentum = self._trainer, self._momentum
        momentum *= _MOMENTUM
        momentum += trainer.gradient
        momentum += _NEGLIGIBLE
        trainer.weights *= 1 - speed * self._decays
        scales = trainer.by_part[-1]
        for layer, (inputs, outputs) in enumerate(self._whiteners):
            renew = step & (step - 1) == 0 or step % 64 == 0
            if renew or step % 8 == 4:
                inputs.observe(values[layer] if layer else values[0] * scales.T, renew)
                outputs.observe(trainer.slopes[layer], renew)
            move = inputs(outputs(self._directions[layer].T).T)
            move *= _RATE * speed * (self._calm * move.size) ** 0.5 / (np.linalg.norm(move) + 1e-20)
            trainer.by_part[layer] -= move
        squares, n_scales = self._squares, len(scales)
        squares += (1 - MEMORY) * (trainer.gradient[self._rest] ** 2 + _NEGLIGIBLE - squares)
        squares[-n_scales:] = squares[-n_scales:].sum() / n_scales
        unbias = (1 - MEMORY**step) ** 0.5 * (1 - _MOMENTUM) / (1 - _MOMENTUM**step)
        moves = _PLAIN_RATE * speed * self._calm * unbias * momentum[self._rest] / np.sqrt(squares)
        moves[-n_scales:] *= _SCALE_RATE / _PLAIN_RATE
        trainer.weights[self._rest] -= moves


class _Whitener:
    """The inverse square root of the second moments of what it observed lately. It takes them in
    blocks, so that its cost grows only in step with their number."""

    def __init__(self, size: int) -> None:
        self._blocks = list(spans(size, -(-size // -(-size // _BLOCK_INPUTS))))
        self._moments = [np.zeros((block.stop - block.start,) * 2) for block in self._blocks]
        self._roots: list[Singles] = []

    def observe(self, rows: Singles, renew: bool) -> None:
        for block, moments in zip(self._blocks, self._moments, strict=True):
            moments *= 0.7
            moments += rows[:, block].T @ rows[:, block]
        if renew:
            mean = sum(map(np.trace, self._moments)) / rows.shape[1] + 1e-60
            axes = (
                np.linalg.eigh((moments / mean).astype(np.float32)) for moments in self._moments
            )
            self._roots = [(v / np.sqrt(np.abs(e) + _DAMPING)) @ v.T for e, v in axes]

    def __call__(self, matrix: Singles) -> Singles:
        out = np.empty(matrix.shape, np.float32)
        for block, root in zip(self._blocks, self._roots, strict=True):
            np.matmul(root, matrix[block], out=out[block])
        return out
