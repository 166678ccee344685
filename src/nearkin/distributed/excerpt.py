"""The part of a sharded table that explanations need: the sample, and the rows that voted."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from nearkin.arrays import Floats
from nearkin.core.ensemble import Ensemble
from nearkin.distributed.shards import Shard, Shards
from nearkin.explain.training_rows import TrainingRows
from nearkin.tables.examples import Examples

_THE_REST = -1


class ShardedRows(TrainingRows):
    """The rows of the sample, by their positions in the table whose ensemble is `whole`."""

    def holding(self, voters: csr_array) -> tuple[TrainingRows, csr_array]:
        sample, whole = self.examples, self.predictor
        others = np.setdiff1d(voters.indices, self.names.positions)
        known = sample.joined(*cast(Shards, whole.indexes).gather(Shard.take, others))
        rest = stand_ins(
            sample, whole.examples.totals - known.totals, self.names.n_given - len(known)
        )
        ensemble = Ensemble(whole.members, known.joined(rest), whole.class_weights, whole.smoothing)
        positions = np.concatenate([self.names.positions, others, np.full(len(rest), _THE_REST)])
        names = replace(self.names, positions=positions)
        excerpt = replace(self, ensemble=ensemble, names=names, sample=self.ensemble)
        return excerpt, voters[:, positions[: len(known)]].sorted_indices()


def stand_ins(like: Examples, totals: Floats, n_rows: int) -> Examples:
    """Rows with no cells that add up as `n_rows` rows do: one a class, or one with their mean."""
    targets: np.ndarray
    if like.n_classes:
        targets = np.flatnonzero(totals > 0)
        mass = totals[targets]
    else:
        targets, mass = (totals / n_rows, np.array([float(n_rows)])) if n_rows else np.empty((2, 0))
    cells = np.full((len(mass), len(like.levels)), np.nan)
    return replace(like, cells=cells, targets=targets, mass=mass)
