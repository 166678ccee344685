"""The part of a sharded table that explanations need: the sample, and the rows that voted."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from nearkin.arrays import Floats
from nearkin.core.adjustments import Terms, levelled
from nearkin.core.ensemble import Ensemble
from nearkin.distributed.shards import Shard, Shards
from nearkin.explain.training_rows import TrainingRows
from nearkin.tables.examples import Examples

_THE_REST = -1
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False, kw_only=True)
class ShardedRows(TrainingRows):
    """The rows of the sample, by their positions in the table whose ensemble is `whole`."""

    mass: Floats
    """Theirs within the whole table."""

    def holding(self, voters: csr_array) -> tuple[TrainingRows, csr_array]:
        sample, whole = replace(self.examples, mass=self.mass), self.predictor
        others = np.setdiff1d(voters.indices, self.names.positions)
        parts, values = zip(*cast(Shards, whole.indexes).gather(Shard.take, others), strict=True)
        known, new = sample.joined(*parts), reduce(or_, values, self.new)
        left = whole.examples.total_mass - known.total_mass
        totals = whole.voters.totals - levelled(known, whole.adjustments, new).totals
        rest = stand_ins(whole, totals, left, _ROUNDING * known.total_mass)
        ensemble = replace(whole, examples=known.joined(rest))
        positions = np.concatenate([self.names.positions, others, np.full(len(rest), _THE_REST)])
        names = replace(self.names, positions=positions)
        excerpt = replace(self, ensemble=ensemble, names=names, sample=self.ensemble, new=new)
        return excerpt, voters[:, positions[: len(known)]].sorted_indices()


def stand_ins(model: Ensemble, totals: Floats, total_mass: float, least: float = 0) -> Examples:
    """Rows with no cells that add up as some rows do: one a class, or one with their mean.

    `totals` are of the targets as they vote, levelled.
    """
    like = model.examples
    mass = totals if like.n_classes else np.array([total_mass])
    present = np.flatnonzero(mass > least)
    targets: np.ndarray = present if like.n_classes else totals[present] / mass[present]
    cells = np.full((len(present), len(like.levels)), np.nan)
    if model.adjustments:
        targets = Terms.of(model.adjustments, cells).restore(targets)
    return Examples(cells, like.levels, targets, like.n_classes, mass[present], like.columns)
