"""A model whose training rows stay on the workers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client, Future
from sklearn.base import clone, is_classifier

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.members import Member, searches
from nearkin.core.ranking import likeliest
from nearkin.distributed.cluster import clear_failures, require_workers, send_to_all
from nearkin.distributed.excerpt import ShardedRows, stand_ins
from nearkin.distributed.frames import as_dask_frame
from nearkin.distributed.sampling import sample_rows
from nearkin.distributed.shards import WEIGHT, Blueprint, Shard, Shards
from nearkin.errors import InputError, check_choice, check_whole
from nearkin.estimators.base import NeighborModel
from nearkin.estimators.table_estimator import generator
from nearkin.explain.explaining import explain
from nearkin.explain.explanation import Explanation
from nearkin.explain.familiarity import DEFAULT_QUANTILE
from nearkin.rules.adaptive import RULES_THAT_NEED_POINTS
from nearkin.rules.band import Band
from nearkin.rules.isotonic import Isotonic
from nearkin.tables.targets import class_factors, read_weights


@dataclass(frozen=True, eq=False)
class ShardedModel:
    """Made by `fit_sharded`. Queries are tables in memory; every shard answers each of them."""

    sample_model: NeighborModel
    """Fitted on the sample alone. It supplies the views, rules and member weights."""
    sample_positions: Ints
    ensemble: Ensemble
    """It searches the shards. Its `examples` only stand in for the class frequencies or mean."""
    blueprint: Blueprint

    @property
    def classes_(self) -> np.ndarray:
        return self.sample_model.classes_

    def predict_proba(self, X: Any) -> Floats:
        if not is_classifier(self.sample_model):
            raise InputError("A regression has no probabilities. Use predict.")
        return self._values(X)

    def predict(self, X: Any) -> np.ndarray:
        if not is_classifier(self.sample_model):
            return self._values(X)[:, 0]
        training = self.sample_model.training_rows()
        if training.policy and training.policy.threshold is not None:
            return self.classes_[training.policy.choose(self._values(X))]
        codes, _ = likeliest(self.ensemble, training.queries(X), 1, None)
        return self.classes_[codes[:, 0].astype(np.int64)]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Calibrated on the sample, whose errors are larger, so it errs on the wide side."""
        if is_classifier(self.sample_model):
            raise InputError("A classification has no intervals. Use predict_set.")
        return self.sample_model.cover(X, coverage, self.ensemble)

    def predict_set(self, X: Any, coverage: float = 0.9) -> Bools:
        """Calibrated on the sample, as `predict_interval` is."""
        if not is_classifier(self.sample_model):
            raise InputError("A regression has no sets. Use predict_interval.")
        return self.sample_model.cover(X, coverage, self.ensemble)

    def unfamiliar(self, X: Any, quantile: float = DEFAULT_QUANTILE) -> Bools:
        """Judged against the sample."""
        return self.sample_model.unfamiliar(X, quantile=quantile)

    def explain(self, X: Any, quantile: float = DEFAULT_QUANTILE) -> list[Explanation]:
        """As an estimator's `explain`, with rows as positions in the whole table.

        Only the rows that voted are fetched. Where smoothing gives every row a little weight, the
        position −1 stands for the rest of a class.
        """
        rows, blueprint = self.sample_model.training_rows(), self.blueprint
        names = replace(rows.names, positions=self.sample_positions, n_given=blueprint.n_rows)
        weights = names.weights
        mass = rows.examples.mass if weights is None else weights / blueprint.mean_weight
        sharded = ShardedRows(**vars(replace(rows, names=names, whole=self.ensemble)), mass=mass)
        return explain(sharded, X, quantile, self.sample_model.intervals(self.ensemble))

    def _values(self, X: Any) -> Floats:
        return self.ensemble.predict(self.sample_model.training_rows().queries(X), None)


def fit_sharded(
    client: Client,
    estimator: NeighborModel,
    table: Any,
    target: Hashable,
    *,
    sample_size: int = 100_000,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
) -> ShardedModel:
    """Fit a copy of `estimator` to a Dask frame, or to Parquet files, that stays on the workers.

    Views and member weights are learned from a sample of about `sample_size` rows, seeded by the
    estimator's `random_state`. Neighbours are then exact over all rows. `sample_weight`, `groups`
    and `time` are as in `fit`: the name of a column, or an array in the table's order.
    """
    frame = as_dask_frame(table)
    check_choice("target", target, list(frame.columns))
    check_whole("sample_size", sample_size)
    require_workers(client)
    with clear_failures():
        parts = client.compute(frame.to_delayed())
        starts = np.cumsum([0, *client.gather(client.map(len, parts))]).tolist()
        given = {"sample_weight": sample_weight, "groups": groups, "time": time}
        told = {name: _checked(name, value, frame, starts[-1]) for name, value in given.items()}
        weights = told["sample_weight"]
        parts = [
            client.submit(_placed, part, start, _piece(weights, slice(start, stop)), pure=False)
            for part, (start, stop) in zip(parts, pairwise(starts), strict=True)
            if start < stop
        ]
        sizes = np.array(client.gather(client.map(_size, parts)))
        if not sizes.any():
            raise InputError("The table has no rows" + (" with a weight." if parts else "."))
        parts = [part for part, (length, _) in zip(parts, sizes, strict=True) if length]
        n_present, total_weight = sizes.sum(axis=0)
        seed = int(generator(estimator.random_state).integers(2**31))
        classes_in = target if is_classifier(estimator) else None
        sample = sample_rows(client, parts, n_present, sample_size, seed, classes_in)
        positions, rows = sample.index.to_numpy(), sample.reset_index(drop=True)
        facts = {name: _piece(value, positions) for name, value in told.items()}
        X = rows.drop(columns=[target, WEIGHT], errors="ignore")
        model = clone(estimator).fit(X, rows[target], **facts)
        members = _for_whole_table(model.ensemble_, n_present)
        blueprint = _blueprint(model, members, target, starts[-1], total_weight / n_present)
        ensemble = _shard(client, model, members, parts, blueprint, n_present)
    return ShardedModel(model, positions[model.row_names_.positions], ensemble, blueprint)


def _checked(parameter: str, given: Any, frame: Any, n_rows: int) -> np.ndarray | str | None:
    if given is None or isinstance(given, str):
        check_choice(parameter, given, [None, *frame.columns])
        return given
    if len(values := np.atleast_1d(given)) != n_rows:
        raise InputError(f"The table has {n_rows:,} rows but {parameter} has {len(values):,}.")
    return values


def _piece(given: np.ndarray | str | None, rows: slice | Ints) -> np.ndarray | str | None:
    return given[rows] if isinstance(given, np.ndarray) else given


def _placed(part: pd.DataFrame, start: int, weights: np.ndarray | str | None) -> pd.DataFrame:
    """Indexed by position in the table, with any weights in one column and no weightless row."""
    part = part.copy(deep=False)
    part.index = pd.RangeIndex(start, start + len(part))
    if weights is None:
        return part
    part[WEIGHT] = read_weights(part[weights] if isinstance(weights, str) else weights, len(part))
    return part[part[WEIGHT] > 0]


def _size(part: pd.DataFrame) -> tuple[float, float]:
    return len(part), part[WEIGHT].sum() if WEIGHT in part else len(part)


def _for_whole_table(sampled: Ensemble, mass: float) -> tuple[Member, ...]:
    """Shares of the rows, and crowds of copies, are as much larger there as the table is."""
    times = mass / sampled.examples.total_mass
    crowds = cache(lambda old: old and replace(old, masses=times * old.masses))
    space = cache(lambda old: replace(old, crowds=crowds(old.crowds)) if old.crowds else old)
    sized = (member.sized_for(sampled.examples, times) for member in sampled.members)
    return tuple(replace(member, space=space(member.space)) for member in sized)


def _blueprint(
    model: NeighborModel, members: Sequence[Member], target: Hashable, n_rows: int, weight: float
) -> Blueprint:
    ks = searches(members)
    if any(space.is_tied_to_rows for space in ks):
        raise InputError(
            "Bootstrap samples and point radii belong to particular rows, so they cannot be "
            "learned from a sample. Use bootstrap=False or another rule."
        )
    weighted = model.row_names_.weights is not None
    if any(space.limits or (weighted and space.limits is not None) for space in ks):
        raise InputError(
            "A sharded model cannot keep to `within`, nor weigh its `voters` by sample weights. "
            "Leave those out, or fit in memory."
        )
    needs_points = any(
        isinstance(m.rule, (*RULES_THAT_NEED_POINTS, Band, Isotonic)) for m in members
    )
    classes = getattr(model, "classes_", None)
    adjustments = model.ensemble_.adjustments
    return Blueprint(model.schema_, classes, target, ks, adjustments, needs_points, n_rows, weight)


def _shard(
    client: Client,
    model: NeighborModel,
    members: tuple[Member, ...],
    parts: Sequence[Future],
    blueprint: Blueprint,
    mass: float,
) -> Ensemble:
    fitted = model.ensemble_
    sent = send_to_all(client, blueprint)
    futures = [client.submit(Shard, part, sent, pure=False) for part in parts]
    shards = Shards(client, futures, list(blueprint.ks))
    summary = stand_ins(fitted, np.sum(shards.gather(Shard.totals), axis=0), mass)
    weights = fitted.class_weights
    if weights is not None:
        weights = class_factors(model.class_weight, model.classes_, summary.prior)
    whole = replace(fitted, members=members, examples=summary, class_weights=weights)
    return whole.searching(shards)
