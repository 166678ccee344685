"""The scores of boosted trees."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.jit.compiling import kernel
from nearkin.numerics.checks import require, require_below
from nearkin.search.threads import spans

BRANCH = np.dtype([("feature", np.int32), ("threshold", np.float32), ("onward", np.int32, 2)])
BLOCK_ROWS = 256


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
        require(np.int64, (n_trees + 1,), self.starts)
        require(np.int64, (n_trees,), self.outputs)
        require(np.int64, (n_splits,), self.features, self.split_leaves)
        require(np.float32, (n_splits,), self.thresholds)
        require(np.float32, (n_splits + n_trees,), self.values)
        starts = self.starts
        if starts[0] or starts[-1] != n_splits or (starts[1:] < starts[:-1]).any():
            raise ValueError("a guide's trees are inconsistent")

    def add_scores(self, features: Singles, scores: Floats) -> None:
        require(np.float32, (len(scores), features.shape[1]), features)
        require_below(self._highest_feature, features.shape[1])
        require_below(self.outputs, scores.shape[1])
        if len(features) == 1:
            work = np.empty((2, len(self.outputs)), np.int64)
            descend_trees(features[0], *self._linked, self.values, work, scores[0])
            return
        trees = self.starts, self.outputs, self.features, self.thresholds, self.split_leaves
        for rows in spans(len(features), BLOCK_ROWS):
            columns, sums = features[rows].T.copy(), scores[rows].T.copy()
            walk_trees(columns, *trees, self.values, np.empty(sums.shape[1], np.int32), sums)
            scores[rows] = sums.T

    def skipping(self, at: int, count: int) -> "Trees":
        """For features among which `count` more were inserted."""
        return replace(self, features=self.features + count * (self.features >= at))

    def times(self, factor: float) -> "Trees":
        return replace(self, values=self.values * np.float32(factor))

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
    row: Singles,
    roots: Ints,
    outputs: Ints,
    branches: np.ndarray,
    values: Singles,
    work: Ints,
    scores: Floats,
) -> None:
    """`walk_trees` for a lone row, which meets only the splits on its way. `work` is 2 × trees.

    All trees take a step in turn, so that their waits for memory overlap.
    """
    places, moving, count = work[0], work[1], 0
    for tree in range(len(roots)):
        places[tree], moving[count] = roots[tree], tree
        count += roots[tree] >= 0
    while count:
        left = 0
        for turn in range(count):
            own = np.uint64(moving[turn])
            branch = branches[np.uint64(places[own])]
            at = branch.onward[np.uint64(row[np.uint64(branch.feature)] > branch.threshold)]
            places[own], moving[np.uint64(left)] = at, moving[turn]
            left += at >= 0
        count = left
    for tree in range(len(roots)):
        scores[outputs[tree]] += values[~places[tree]]
