"""Boosted trees, small networks and tilted weights. Each row's result has the same bits in any
batch, as no sum is reordered."""

import math

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.search.kernels.compiling import inlined, kernel
from nearkin.search.kernels.product import product

BRANCH = np.dtype([("feature", np.int32), ("threshold", np.float32), ("onward", np.int32, 2)])

_NEWTON_STEPS = 40
_SETTLED = 1e-18
_SOFT_LIMIT = 3.0


@kernel
def walk_trees(
    columns: Singles,
    starts: Ints,
    outputs: Ints,
    features: Ints,
    thresholds: Singles,
    split_leaves: Ints,
    values: Singles,
    leaves: np.ndarray,
    scores: Floats,
) -> None:
    """Add each tree's leaf value to `scores` (outputs × rows).

    A tree is replayed as it was grown: split i moves the rows of one leaf that lie above its
    threshold into the new leaf i + 1. Rows take no branches, so many go through at once.
    """
    n_rows = len(leaves)
    for tree in range(len(outputs)):
        first = starts[tree]
        for row in range(n_rows):
            leaves[row] = 0
        for split in range(first, starts[tree + 1]):
            feature, threshold = np.uint64(features[split]), thresholds[split]
            old, new = np.int32(split_leaves[split]), np.int32(split - first + 1)
            for row in range(n_rows):
                moves = (leaves[row] == old) & (columns[feature, row] > threshold)
                leaves[row] = new if moves else leaves[row]
        output = np.uint64(outputs[tree])
        for row in range(n_rows):
            scores[output, row] += values[np.uint64(first + tree + leaves[row])]


@kernel
def link_trees(
    starts: Ints, split_leaves: Ints, waiting: Ints, roots: Ints, branches: np.ndarray
) -> None:
    """Say where a row goes from each split: to the next split of its leaf, or else to that leaf's
    place among the values, inverted so that it is negative."""
    for tree in range(len(roots)):
        first, n_splits = starts[tree], starts[tree + 1] - starts[tree]
        for leaf in range(n_splits + 1):
            waiting[leaf] = ~(first + tree + leaf)
        for split in range(first + n_splits - 1, first - 1, -1):
            old, new = split_leaves[split], split - first + 1
            if 0 <= old < new:
                branches[split].onward[0], branches[split].onward[1] = waiting[old], waiting[new]
                waiting[old] = split
        roots[tree] = waiting[0]


@kernel
def descend_trees(
    row: Singles, roots: Ints, outputs: Ints, branches: np.ndarray, values: Singles, scores: Floats
) -> None:
    """`walk_trees` for a lone row, which meets only the splits on its way."""
    for tree in range(len(roots)):
        at = roots[tree]
        while at >= 0:
            branch = branches[at]
            at = branch.onward[np.uint64(row[np.uint64(branch.feature)] > branch.threshold)]
        scores[outputs[tree]] += values[~at]


@kernel
def expand(
    features: Singles, rows: Ints, sources: Ints, starts: Singles, slopes: Singles, out: Singles
) -> None:
    """Each feature, softly limited, and then ramps that rise from 0 to 1 along some of them."""
    width, one = features.shape[1], np.float32(1)
    for at in range(len(rows)):
        row, ramps = features[rows[at]], out[at, width:]
        for j in range(width):
            share = row[j] * np.float32(1 / _SOFT_LIMIT)
            out[at, j] = row[j] / np.sqrt(one + share * share)
        for j in range(len(sources)):
            rise = (row[np.uint64(sources[j])] - starts[j]) * slopes[j]
            ramps[j] = min(max(rise, np.float32(0)), one)


@inlined
def _rectified_layer(inputs: Singles, weights: Singles, out: Singles) -> None:
    """The last row of `weights` holds the offsets."""
    product(inputs, weights, weights[-1], out)
    for row in range(len(inputs)):
        for unit in range(out.shape[1]):
            out[row, unit] = max(out[row, unit], np.float32(0))


@kernel
def run_networks(
    inputs: Singles, first: Singles, second: Singles, last: Singles, units: Singles, scores: Floats
) -> None:
    """Add each network's outputs to `scores` (rows × outputs). `units` is 2 × rows × width."""
    width = units.shape[2]
    for network in range(len(first)):
        _rectified_layer(inputs, first[network], units[0])
        _rectified_layer(units[0], second[network], units[1])
        for output in range(scores.shape[1]):
            for row in range(len(inputs)):
                total = np.float64(last[network, width, output])
                for unit in range(width):
                    total += units[1, row, unit] * last[network, unit, output]
                scores[row, output] += total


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
