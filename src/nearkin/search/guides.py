"""The arithmetic of guides. Kernels trust their indices, so the records here check them first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.search.boundary import all_within
from nearkin.search.kernels.guides import (
    BRANCH,
    descend_trees,
    expand,
    link_trees,
    run_networks,
    tilt_weights,
    walk_trees,
)
from nearkin.search.threads import spans

_BLOCK_ROWS = 256


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of trees, each a list of splits in the order in which it was grown."""

    starts: Ints
    """Where each tree's splits begin, and where the last one's end."""
    outputs: Ints
    """The score that each tree adds to."""
    features: Ints
    thresholds: Singles
    split_leaves: Ints
    """The leaf that each split divides. Rows above the threshold go to a new leaf."""
    values: Singles
    """Tree after tree; each has one more leaf than splits."""

    def __post_init__(self) -> None:
        n_trees, n_splits = self.outputs.size, self.features.size
        _require(np.int64, (n_trees + 1,), self.starts)
        _require(np.int64, (n_trees,), self.outputs)
        _require(np.int64, (n_splits,), self.features, self.split_leaves)
        _require(np.float32, (n_splits,), self.thresholds)
        _require(np.float32, (n_splits + n_trees,), self.values)
        starts = self.starts
        if starts[0] or starts[-1] != n_splits or (starts[1:] < starts[:-1]).any():
            raise ValueError("a guide's trees are inconsistent")

    def add_scores(self, features: Singles, scores: Floats) -> None:
        _require(np.float32, (len(scores), features.shape[1]), features)
        _require_below(self._highest_feature, features.shape[1])
        _require_below(self.outputs, scores.shape[1])
        if len(features) == 1:
            descend_trees(features[0], *self._linked, self.values, scores[0])
            return
        trees = self.starts, self.outputs, self.features, self.thresholds, self.split_leaves
        for rows in spans(len(features), _BLOCK_ROWS):
            columns, sums = features[rows].T.copy(), scores[rows].T.copy()
            walk_trees(columns, *trees, self.values, np.empty(sums.shape[1], np.int32), sums)
            scores[rows] = sums.T

    @cached_property
    def _highest_feature(self) -> Ints:
        return np.sort(self.features.view(np.uint64))[-1:].copy().view(np.int64)

    @cached_property
    def _linked(self) -> tuple[Ints, Ints, np.ndarray]:
        roots, branches = np.empty_like(self.outputs), np.zeros(len(self.features), BRANCH)
        branches["feature"], branches["threshold"] = self.features, self.thresholds
        waiting = np.empty(len(branches) + 1, np.int64)
        link_trees(self.starts, self.split_leaves, waiting, roots, branches)
        return roots, self.outputs, branches


@dataclass(frozen=True, eq=False)
class Ramps:
    """Piecewise-linear encodings of some features, which let a network follow sharp bends."""

    sources: Ints
    starts: Singles
    slopes: Singles

    def __post_init__(self) -> None:
        _require(np.int64, (self.sources.size,), self.sources)
        _require(np.float32, self.sources.shape, self.starts, self.slopes)

    def inputs(self, features: Singles, rows: Ints) -> Singles:
        _require_below(self.sources, features.shape[1])
        _require_below(rows, len(features))
        out = np.empty((len(rows), features.shape[1] + len(self.sources)), np.float32)
        expand(features, rows, self.sources, self.starts, self.slopes, out)
        return out


@dataclass(frozen=True, eq=False)
class Networks:
    """A sum of networks with two layers of rectified units.

    Each layer is networks × (inputs, then a row of offsets) × outputs.
    """

    ramps: Ramps
    first: Singles
    second: Singles
    last: Singles

    def add_scores(self, features: Singles, scores: Floats) -> None:
        count, _, width = self.first.shape
        n_inputs = features.shape[1] + len(self.ramps.sources)
        _require(np.float32, (count, n_inputs + 1, width), self.first)
        _require(np.float32, (count, width + 1, width), self.second)
        _require(np.float32, (count, width + 1, scores.shape[1]), self.last)
        layers = [np.ascontiguousarray(layer) for layer in (self.first, self.second, self.last)]
        for rows in spans(len(scores), _BLOCK_ROWS):
            inputs = self.ramps.inputs(features, np.arange(rows.start, rows.stop))
            units = np.empty((2, len(inputs), width), np.float32)
            run_networks(inputs, *layers, units, scores[rows])


def tilt(starts: Ints, offsets: Floats, base: Floats, ridge: float) -> Floats:
    """Weights ∝ base × exp(λ · offset) that sum to 1 in each run of entries that `starts` marks.

    A run's λ brings its weighted mean offset to −ridge × λ: to zero, where that is within reach.
    """
    work, out = np.empty((offsets.shape[1] + 2, offsets.shape[1])), np.empty(len(base))
    tilt_weights(starts, np.ascontiguousarray(offsets), base, ridge, work, out)
    return out


def _require(dtype: type, shape: tuple[int, ...], *arrays: np.ndarray) -> None:
    if any(array.dtype != dtype or array.shape != shape for array in arrays):
        raise ValueError("a guide's arrays are inconsistent")


def _require_below(indices: Ints, end: int) -> None:
    if not all_within(indices, 0, end):
        raise ValueError("a guide's indices are inconsistent")
