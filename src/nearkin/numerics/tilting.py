"""Exponential tilting of weights, by Newton's method."""

import math

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.jit.compiling import inlined, kernel

_NEWTON_STEPS = 40
_SETTLED = 1e-18


def tilt(starts: Ints, offsets: Floats, base: Floats, ridge: float) -> Floats:
    """Weights ∝ base × exp(λ · offset) that sum to 1 in each run of entries that `starts` marks.

    A run's λ brings its weighted mean offset to −ridge × λ: to zero, where that is within reach.
    """
    work, out = np.empty((offsets.shape[1] + 2, offsets.shape[1])), np.empty(len(base))
    tilt_weights(starts, np.ascontiguousarray(offsets), base, ridge, work, out)
    return out


@inlined
def _tilted(offsets: Floats, base: Floats, tilt: Floats, ridge: float, out: Floats) -> float:
    """Fill `out` with weights that sum to 1, and return the function that the tilt minimises."""
    top, total, penalty = -np.inf, 0.0, 0.0
    for entry in range(len(base)):
        power = 0.0
        for j in range(len(tilt)):
            power += tilt[j] * offsets[entry, j]
        out[entry] = power if base[entry] > 0 else -np.inf
        top = max(top, out[entry])
    for entry in range(len(base)):
        out[entry] = base[entry] * math.exp(out[entry] - top)
        total += out[entry]
    for entry in range(len(base)):
        out[entry] /= total
    for j in range(len(tilt)):
        penalty += tilt[j] ** 2
    return math.log(total) + top + ridge * penalty / 2


@inlined
def _newton_step(
    offsets: Floats, weights: Floats, tilt: Floats, ridge: float, hessian: Floats, step: Floats
) -> float:
    """Fill `step`, and return twice the fall that it promises."""
    width, fall = len(tilt), 0.0
    for i in range(width):
        mean = 0.0
        for entry in range(len(weights)):
            mean += weights[entry] * offsets[entry, i]
        step[i] = mean
        for j in range(i + 1):
            total = ridge if i == j else 0.0
            for entry in range(len(weights)):
                total += weights[entry] * (offsets[entry, i] - mean) * (offsets[entry, j] - step[j])
            hessian[i, j] = hessian[j, i] = total
    for i in range(width):
        step[i] += ridge * tilt[i]
    for i in range(width):  # The ridge makes elimination safe without pivoting.
        fall += step[i] ** 2 / hessian[i, i]
        for below in range(i + 1, width):
            factor = hessian[below, i] / hessian[i, i]
            step[below] -= factor * step[i]
            for j in range(i, width):
                hessian[below, j] -= factor * hessian[i, j]
    for i in range(width - 1, -1, -1):
        for j in range(i + 1, width):
            step[i] -= hessian[i, j] * step[j]
        step[i] /= hessian[i, i]
    return fall


@kernel
def tilt_weights(
    starts: Ints, offsets: Floats, base: Floats, ridge: float, work: Floats, out: Floats
) -> None:
    """For each query, weights ∝ base × exp(tilt · offset) under which the mean offset is near 0."""
    width = offsets.shape[1]
    hessian, tilt, step = work[:width], work[width], work[width + 1]
    for query in range(len(starts) - 1):
        start, end = starts[query], starts[query + 1]
        mine, my_base, weights = offsets[start:end], base[start:end], out[start:end]
        for j in range(width):
            tilt[j] = 0.0
        value = _tilted(mine, my_base, tilt, ridge, weights)
        for _ in range(_NEWTON_STEPS):
            fall = _newton_step(mine, weights, tilt, ridge, hessian, step)
            if not fall > _SETTLED:
                break
            size, move = 1.0, 1.0
            while True:  # Halve the step until it goes downhill.
                for j in range(width):
                    tilt[j] -= move * step[j]
                reached = _tilted(mine, my_base, tilt, ridge, weights)
                if reached <= value + 1e-12 or size < 1e-9:
                    break
                size /= 2
                move = -size
            value = reached
