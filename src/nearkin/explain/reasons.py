"""Reasons by column: how much of a prediction each of a row's cells accounts for.

A walk starts at a training row and takes on the query's cells one column at a time, crediting each
change in the prediction to its column. Each walk adds up exactly, so their mean does too, and it
tends to the Shapley values. Starts and orders are fixed, so no batch changes a row's reasons.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.explain.training_rows import TrainingRows

_MOST_STEPS, _SHARED_STEPS = 96, 8
_MOST_PREDICTIONS, _TOLERANCE = 8192, 0.15
_BLOCK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Reasons:
    """For the predicted class's probability, or the predicted number."""

    baselines: Floats
    contributions: Floats
    """Queries × columns of cells."""

    def main_columns(self, count: int) -> Ints:
        """For each query, the columns with the largest contributions either way."""
        return np.argsort(-np.abs(self.contributions), axis=1, kind="stable")[:, :count]


class _Rows(NamedTuple):
    model: Ensemble
    cells: Floats
    steps: Ints
    outputs: Ints
    ends: Floats

    def take(self, rows: Ints) -> "_Rows":
        model, cells, steps, outputs, ends = self
        return _Rows(model, cells[rows], steps[rows], outputs[rows], ends[rows])


def find_reasons(training: TrainingRows, cells: Floats, values: Floats, outputs: Ints) -> Reasons:
    """`values` are the predictions for `cells`, and `outputs` say which of each to account for.

    A walk stays with the members that serve its query, though it starts at another date.
    """
    baselines, contributions = np.empty(len(cells)), np.empty(cells.shape)
    period = training.predictor.members[0].period
    shares = period.shares(cells) if period else np.ones(len(cells))
    for rows in (shares == share for share in np.unique(shares)):
        model = training.predictor.at_date_of(cells[rows.argmax()])
        asked = cells[rows], values[rows], outputs[rows]
        baselines[rows], contributions[rows] = _reasons(training, model, *asked)
    return Reasons(baselines, contributions)


def _reasons(
    training: TrainingRows, model: Ensemble, cells: Floats, values: Floats, outputs: Ints
) -> tuple[Floats, Floats]:
    rounds = training.profile.starts
    _, walks, width = rounds.shape
    count = min(int(training.profile.consulted.sum()), _MOST_STEPS)
    rounds = rounds[: _MOST_PREDICTIONS // (walks * max(count, 1))]
    ends = values[np.arange(len(cells)), outputs]
    origins = np.stack([model.predict(Queries(s), training.n_jobs).T[outputs] for s in rounds])
    baselines = (origins / (walks * len(rounds))).sum(axis=(0, 2))
    contributions = np.zeros(cells.shape)
    size = _BLOCK_CELLS // (walks * max(count * width, 1)) + 1
    for start in range(0, len(cells) if count else 0, size):
        block = slice(start, start + size)
        steps, shares = _steps(training, cells[block], count)
        rows = _Rows(model, cells[block], steps, outputs[block], ends[block])
        changes = _mean_changes(training, rows, rounds, origins[:, block])
        # A row that stopped early saw only some of the starts, whose mean differs a little.
        gaps = ends[block] - baselines[block] - changes.sum(axis=1)
        sizes = np.abs(changes) + np.finfo(float).tiny
        changes += gaps[:, None] * (sizes / sizes.sum(axis=1, keepdims=True))
        contributions[block] = np.take_along_axis(changes, steps, axis=1) * shares
    return baselines, contributions + 0.0


def _mean_changes(training: TrainingRows, rows: _Rows, rounds: Floats, origins: Floats) -> Floats:
    """Queries × steps. Each row walks until its reasons stand out from their standard errors."""
    walks, count, rng = rounds.shape[1], rows.steps.max() + 1, np.random.default_rng(0)
    changes = np.zeros((len(rows.cells), len(rounds) * walks, count))
    means, pending = np.zeros((len(rows.cells), count)), np.arange(len(rows.cells))
    units = np.maximum(np.abs(origins).max(axis=(0, 2)), np.abs(rows.ends))[:, None] + 1e-300
    for at, starts in enumerate(rounds):
        orders = rng.random((walks, count)).argsort(axis=1)
        orders[1::2] = count - 1 - orders[::2]  # a walk and its reverse err oppositely
        made = _walk(training, rows.take(pending), starts, orders, origins[at, pending])
        changes[pending, at * walks : (at + 1) * walks] = made / units[pending, None]
        so_far = changes[pending, : (at + 1) * walks]
        means[pending], errors = so_far.mean(axis=1), so_far.std(axis=1) / np.sqrt(so_far.shape[1])
        pending = pending[errors.max(axis=1) > _TOLERANCE * np.abs(means[pending]).max(axis=1)]
        if not len(pending):
            break
    return means * units


def _steps(training: TrainingRows, cells: Floats, count: int) -> tuple[Ints, Floats]:
    """For each query and column: the step that changes it, and its share of that step's credit.

    Of a wide table, the columns that are least relevant and least unusual share a few steps.
    """
    profile = training.profile
    used = np.flatnonzero(profile.consulted)
    steps, shares = np.zeros(cells.shape, dtype=np.int64), np.zeros(cells.shape)
    if len(used) == count:
        steps[:, used], shares[:, used] = np.arange(count), 1.0
        return steps, shares
    view, own = profile.yardstick, count - _SHARED_STEPS
    typical = view.points(profile.starts[0])
    moves = (view.points(cells, training.new) - typical.mean(axis=0)) ** 2 + typical.var(axis=0)
    places = np.arange(len(used))
    ranked_steps = np.where(places < own, places, own + places % _SHARED_STEPS)
    for at, row in enumerate(moves):
        sizes = np.bincount(view.basis.sources, row, cells.shape[1]) + np.finfo(float).eps
        ranked = used[np.argsort(-sizes[used], kind="stable")]
        steps[at, ranked] = ranked_steps
        shares[at, ranked] = sizes[ranked] / np.bincount(ranked_steps, sizes[ranked])[ranked_steps]
    return steps, shares


def _walk(
    training: TrainingRows, rows: _Rows, starts: Floats, orders: Ints, origins: Floats
) -> Floats:
    """Queries × walks × steps: the change that each makes on the way from `origins`."""
    (model, cells, steps, outputs, ends), count = rows, orders.shape[1]
    turns = orders[:, steps].swapaxes(0, 1)  # queries × walks × columns: when each cell changes
    queries = cells[:, None]
    differs = (queries != starts) & ~(np.isnan(queries) & np.isnan(starts))
    differs &= training.profile.consulted
    moving = np.zeros((len(cells), len(starts), count), dtype=bool)
    moving[(*np.nonzero(differs)[:2], turns[differs])] = True
    # Only a step that changes a cell needs a prediction, and the last of those is known.
    made = moving.cumsum(axis=2)
    asked = np.argwhere(moving & (made < made[..., -1:]))
    reached = np.empty((len(cells), len(starts), count + 1))
    reached[:], reached[..., 0] = ends[:, None, None], origins
    width = cells.shape[1] + training.examples.n_classes
    for part in np.array_split(asked, len(asked) * width // _BLOCK_CELLS + 1):
        query, walk, turn = part.T
        mixed = np.where(turns[query, walk] <= turn[:, None], cells[query], starts[walk])
        values = model.predict(Queries(mixed, new=training.new), training.n_jobs)
        reached[query, walk, made[query, walk, turn]] = values[np.arange(len(part)), outputs[query]]
    changes = np.diff(np.take_along_axis(reached, made, axis=2), prepend=origins[..., None])
    return np.take_along_axis(changes, orders[None], axis=2)
