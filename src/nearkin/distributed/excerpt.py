"""Explaining a sharded model from an excerpt of its table: the sample, and the rows that voted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.core.members import searches
from nearkin.core.voting import Decision
from nearkin.distributed.cluster import Parcel, clear_failures
from nearkin.distributed.shards import Candidates, Shard, Voters
from nearkin.explain.explaining import read_queries
from nearkin.explain.explanation import Explanation, Vote
from nearkin.explain.training_rows import TrainingRows
from nearkin.tables.examples import Examples

if TYPE_CHECKING:
    from nearkin.distributed.sharded import ShardedEnsemble, ShardedModel

_THE_REST = -1


def explain_from_shards(model: "ShardedModel", X: Any, quantile: float) -> list[Explanation]:
    cells, queries = read_queries(model.sample_model._training_rows(), X, quantile)
    explanations = []
    for block, decision in model.ensemble.decisions(Queries(cells), None):
        voters = _fetch_voters(model.ensemble, decision)
        training, rows = _excerpt(model, voters)
        owners = np.concatenate([part.queries for part in voters])
        weights = np.concatenate([part.weights for part in voters])
        for at, query in enumerate(queries[block]):
            distinct, inverse = np.unique(rows[owners == at], return_inverse=True)
            summed = np.bincount(inverse, weights[owners == at]).astype(np.float64)
            vote, values = Vote(distinct, summed, decision.prior_weight[at]), decision.values[at]
            explanations.append(Explanation(training, query, values, vote, quantile))
    return explanations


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


def _fetch_voters(ensemble: "ShardedEnsemble", decision: Decision) -> list[Voters]:
    numbers = {space: number for number, space in enumerate(searches(ensemble.members))}
    origins = {b.member.space: cast(Candidates, b.neighbors).origins for b in decision.ballots}
    asked = Parcel(
        [
            (query, numbers[space], origins[space][entries], weights)
            for query in range(len(decision.values))
            for space, (entries, weights) in decision.site_weights(query).items()
        ]
    )
    client = ensemble.client
    with clear_failures():
        return client.gather(
            [client.submit(Shard.voters, shard, asked, pure=False) for shard in ensemble.shards]
        )


def _excerpt(model: "ShardedModel", voters: Sequence[Voters]) -> tuple[TrainingRows, Ints]:
    """The excerpt, which begins with the sample, and where each of the voters stands in it."""
    fitted, whole = model.sample_model, model.ensemble
    sample = fitted.ensemble_.examples
    positions = np.concatenate([model.sample_positions, *[part.positions for part in voters]])
    places, distinct = pd.factorize(positions)
    first = np.unique(places, return_index=True)[1]
    known = _joined([sample, *[part.examples for part in voters]]).take(first)
    n_rows = round(whole.examples.total_mass)
    rest = stand_ins(sample, whole.examples.totals - known.totals, n_rows - len(known))
    ensemble = Ensemble(whole.members, _joined([known, rest]), whole.class_weights, whole.smoothing)
    positions = np.append(distinct, np.full(len(rest), _THE_REST))
    names = replace(fitted.row_names_, positions=positions, n_given=n_rows)
    excerpt = replace(
        fitted._training_rows(), ensemble=ensemble, names=names, sample=fitted.ensemble_
    )
    return excerpt, places[len(sample) :]


def _joined(parts: Sequence[Examples]) -> Examples:
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("cells", "targets", "mass")
    }
    return replace(parts[0], **arrays)
