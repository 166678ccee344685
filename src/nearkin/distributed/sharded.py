"""A model whose training rows stay on the workers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from distributed import Client, Future
from sklearn.base import clone, is_classifier

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import searches
from nearkin.distributed.cluster import Parcel, as_dask_frame, clear_failures, require_workers
from nearkin.distributed.excerpt import ShardedRows, stand_ins
from nearkin.distributed.sampling import sample_rows
from nearkin.distributed.shards import Blueprint, Shard, Shards
from nearkin.errors import InputError, check_choice, check_whole
from nearkin.estimators.base import NeighborModel
from nearkin.explain.explaining import explain
from nearkin.explain.explanation import Explanation
from nearkin.explain.familiarity import DEFAULT_QUANTILE
from nearkin.rules.adaptive import RULES_THAT_NEED_POINTS
from nearkin.tables.targets import class_factors


@dataclass(frozen=True, eq=False, kw_only=True)
class ShardedEnsemble(Ensemble):
    """Its `examples` only stand in for the table's class frequencies or mean target."""

    shards: Shards

    @property
    def indexes(self) -> Shards:
        return self.shards


@dataclass(frozen=True, eq=False)
class ShardedModel:
    """Made by `fit_sharded`. Queries are tables in memory; every shard answers each of them."""

    sample_model: NeighborModel
    """Fitted on the sample alone. It supplies the views, rules and member weights."""
    sample_positions: Ints
    ensemble: ShardedEnsemble

    @property
    def classes_(self) -> np.ndarray:
        return self.sample_model.classes_

    def predict_proba(self, X: Any) -> Floats:
        if not is_classifier(self.sample_model):
            raise InputError("A regression has no probabilities. Use predict.")
        return self._values(X)

    def predict(self, X: Any) -> np.ndarray:
        values = self._values(X)
        return self.classes_[values.argmax(1)] if is_classifier(self.sample_model) else values[:, 0]

    def unfamiliar(self, X: Any, quantile: float = DEFAULT_QUANTILE) -> Bools:
        """Judged against the sample."""
        return self.sample_model.unfamiliar(X, quantile=quantile)

    def explain(self, X: Any, quantile: float = DEFAULT_QUANTILE) -> list[Explanation]:
        """As an estimator's `explain`, with rows as positions in the whole table.

        Only the rows that voted are fetched. Where smoothing gives every row a little weight, the
        position −1 stands for the rest of a class.
        """
        rows, n_rows = self.sample_model._training_rows(), round(self.ensemble.examples.total_mass)
        names = replace(rows.names, positions=self.sample_positions, n_given=n_rows)
        sharded = ShardedRows(**vars(replace(rows, names=names, whole=self.ensemble)))
        return explain(sharded, X, quantile)

    def _values(self, X: Any) -> Floats:
        return self.ensemble.predict(self.sample_model._queries(X), None)


def fit_sharded(
    client: Client,
    estimator: NeighborModel,
    table: Any,
    target: Hashable,
    *,
    sample_size: int = 100_000,
) -> ShardedModel:
    """Fit a copy of `estimator` to a Dask frame, or to Parquet files, that stays on the workers.

    Views and member weights are learned from a sample of about `sample_size` rows, seeded by the
    estimator's `random_state`. Neighbours are then exact over all rows.
    """
    frame = as_dask_frame(table)
    check_choice("target", target, list(frame.columns))
    check_whole("sample_size", sample_size)
    require_workers(client)
    with clear_failures():
        parts = client.compute(frame.to_delayed())
        lengths = np.array(client.gather(client.map(len, parts)))
        if not lengths.any():
            raise InputError("The table has no rows.")
        parts = [part for part, length in zip(parts, lengths, strict=True) if length]
        starts = np.append(0, np.cumsum(lengths[lengths > 0]))
        seed = int(estimator._rng().integers(2**31))
        classes_in = target if is_classifier(estimator) else None
        sample = sample_rows(client, parts, starts, sample_size, seed, classes_in)
        rows = sample.reset_index(drop=True)
        model = clone(estimator).fit(rows.drop(columns=[target]), rows[target])
        ensemble = _shard(client, model, parts, starts, target)
    return ShardedModel(model, sample.index.to_numpy()[model.row_names_.positions], ensemble)


def _shard(
    client: Client, model: NeighborModel, parts: Sequence[Future], starts: Ints, target: Hashable
) -> ShardedEnsemble:
    fitted = model.ensemble_
    ks = searches(fitted.members)
    if any(space.is_tied_to_rows for space in ks):
        raise InputError(
            "Bootstrap samples and point radii belong to particular rows, so they cannot be "
            "learned from a sample. Use bootstrap=False or another rule."
        )
    needs_points = any(isinstance(m.rule, RULES_THAT_NEED_POINTS) for m in fitted.members)
    blueprint = Blueprint(model.schema_, getattr(model, "classes_", None), target, ks, needs_points)
    # A task, unlike scattered data, can be run again when its worker is lost.
    sent = client.submit(_unchanged, Parcel(blueprint), pure=False)
    pairs = zip(parts, starts.tolist(), strict=False)
    shards = Shards(client, [client.submit(Shard, *pair, sent, pure=False) for pair in pairs])
    totals = np.sum(shards.gather(Shard.totals), axis=0)
    summary = stand_ins(fitted.examples, totals, int(starts[-1]))
    weights = fitted.class_weights
    if weights is not None:
        weights = class_factors(model.class_weight, model.classes_, summary.prior)
    return ShardedEnsemble(fitted.members, summary, weights, fitted.smoothing, shards=shards)


def _unchanged(parcel: Parcel) -> Parcel:
    return parcel
