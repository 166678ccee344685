"""Reasons by column: how much of a prediction each of a row's cells accounts for.

A walk starts at a training row and takes on the query's cells one column at a time, crediting each
change in the prediction to its column. The mean of many walks tends to the Shapley values. Most
are made through a stand-in; those through the model only measure what the stand-in misses, so a
smooth model needs few. Starts and orders are fixed, so no batch changes a row's reasons.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.explain.relevance import most_rows
from nearkin.explain.stand_in import MOST_COLUMNS, N_STARTS, StandIn, fit_stand_in, walk_orders
from nearkin.explain.training_rows import TrainingRows
from nearkin.search.threads import blocks_of, spans

_SHARED_STEPS = 8
_MOST_PREDICTIONS = 8192
# The stand-in counts as this many walks that found nothing amiss.
_TRUST = 16
# The squared error at which a row stops, as a share of its own and a typical row's reasons.
# A narrow table's walks are cheap, so it gets a tighter one, for each of its columns.
_TOLERANCE, _NARROW_TOLERANCE, _NARROW = 0.05, 0.00075, 10

_stand_ins: WeakKeyDictionary[Ensemble, dict[float | None, StandIn]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Reasons:
    """For one class's probability, or the predicted number."""

    baselines: Floats
    contributions: Floats
    """Queries × columns of cells."""

    def main_columns(self, count: int) -> Ints:
        """For each query, the columns with the largest contributions either way."""
        return np.argsort(-np.abs(self.contributions), axis=1, kind="stable")[:, :count]


def find_reasons(training: TrainingRows, cells: Floats, values: Floats, outputs: Ints) -> Reasons:
    """`values` are the predictions for `cells`, and `outputs` say which of each to account for.

    A walk stays with the members that serve its query, though it starts at another date.
    """
    baselines, contributions = np.empty(len(cells)), np.zeros(cells.shape)
    ends, predictor = values[np.arange(len(cells)), outputs], training.predictor
    shares = predictor.gate(cells)
    for share in np.unique(shares):
        rows = np.flatnonzero(shares == share)
        model, fitted = predictor.at(share), _stand_ins.setdefault(predictor, {})
        side = share if share in (0, 1) else None  # All mixtures make do with one stand-in.
        if side not in fitted:
            fitted[side] = fit_stand_in(training, predictor if side is None else model)
        walker = _Walker(training, model, fitted[side], np.unique(outputs[rows]))
        for block in blocks_of(len(rows), N_STARTS * walker.count + 1):
            at = rows[block]
            baselines[at], contributions[at] = walker.reasons(cells[at], outputs[at], ends[at])
    return Reasons(baselines, contributions + 0.0)


class _Walker:
    """It measures in the stand-in's unit."""

    def __init__(
        self, training: TrainingRows, model: Ensemble, stand_in: StandIn, wanted: Ints
    ) -> None:
        self._training, self._model, self._stand_in = training, model, stand_in
        self.count = min(int(training.profile.consulted.sum()), MOST_COLUMNS)
        self._orders, self._wanted = walk_orders(N_STARTS, self.count), wanted
        starts = stand_in.starts
        answers = (self._answers(starts[some]) for some in spans(N_STARTS, most_rows(model)))
        self._origins = np.concatenate([answer[:, wanted] for answer in answers]).T
        self._misses = self._origins - stand_in.last[wanted] @ stand_in.hidden(starts).T

    def reasons(self, cells: Floats, outputs: Ints, ends: Floats) -> tuple[Floats, Floats]:
        """Each row doubles its walks until its reasons stand out from their error."""
        stand_in, new, ends = self._stand_in, self._training.new, ends / self._stand_in.unit
        baselines = self._origins.mean(axis=1)[self._wanted.searchsorted(outputs)]
        found, (steps, shares) = np.zeros(cells.shape), self._steps(cells)
        guesses = stand_in.reasons(cells, outputs, new)
        misses = ends - stand_in.predict(cells, outputs, new)
        sums, squares = np.zeros((2, len(cells), self.count))
        rows = np.arange(len(cells) if self.count else 0)
        walks, tolerance = slice(0, 1), _TOLERANCE
        if self.count <= _NARROW:
            walks, tolerance = slice(0, 2), _NARROW_TOLERANCE * self.count
        while len(rows):
            changes = self._walk(cells[rows], outputs[rows], misses[rows], steps[rows], walks)
            sums[rows] += changes.sum(axis=1)
            squares[rows] += np.square(changes).sum(axis=1)
            weight, places = walks.stop + _TRUST, (rows[:, None], steps[rows])
            means = guesses[rows] + sums[places] * shares[rows] / weight
            # What is still unaccounted for goes to the columns where the stand-in errs most.
            sizes = (np.sqrt(squares[places]) + 1e-12) * shares[rows]
            gaps = ends[rows] - baselines[rows] - means.sum(axis=1)
            found[rows] = means + sizes * (gaps / sizes.sum(axis=1))[:, None]
            errors = squares[rows].sum(axis=1) / walks.stop / weight
            allowed = tolerance * (np.square(found[rows]).sum(axis=1) + stand_in.usual_size)
            walks = slice(walks.stop, 2 * walks.stop)
            affordable = walks.stop <= min(N_STARTS, _MOST_PREDICTIONS // self.count)
            rows = rows[(errors > allowed) & affordable]
        return baselines * stand_in.unit, found * stand_in.unit

    def _steps(self, cells: Floats) -> tuple[Ints, Floats]:
        """For each query and column: the step that changes it, and its share of that step's credit.

        Of a wide table, the columns that are least relevant and least unusual share a few steps.
        """
        profile, count = self._training.profile, self.count
        used = np.flatnonzero(profile.consulted)
        steps, shares = np.zeros(cells.shape, dtype=np.int64), np.zeros(cells.shape)
        if len(used) == count:
            steps[:, used], shares[:, used] = np.arange(count), 1.0
            return steps, shares
        view, own = profile.yardstick, count - _SHARED_STEPS
        typical, points = view.points(self._stand_in.starts), view.points(cells, self._training.new)
        places = np.arange(len(used))
        turns = np.where(places < own, places, own + places % _SHARED_STEPS)
        for at, row in enumerate((points - typical.mean(axis=0)) ** 2 + typical.var(axis=0)):
            sizes = np.bincount(view.basis.sources, row, cells.shape[1]) + np.finfo(float).eps
            ranked = used[np.argsort(-sizes[used], kind="stable")]
            steps[at, ranked] = turns
            shares[at, ranked] = sizes[ranked] / np.bincount(turns, sizes[ranked])[turns]
        return steps, shares

    def _walk(
        self, cells: Floats, outputs: Ints, ends: Floats, steps: Ints, walks: slice
    ) -> Floats:
        """Queries × walks × steps: the change that each makes in what the stand-in misses."""
        starts, orders = self._stand_in.starts[walks], self._orders[walks]
        origins = self._misses[self._wanted.searchsorted(outputs), walks]
        moving = np.zeros((len(cells), *orders.shape), dtype=bool)
        for walk, (start, order) in enumerate(zip(starts, orders, strict=True)):
            same = (cells == start) | (np.isnan(cells) & np.isnan(start))
            query, column = np.nonzero(~same & self._training.profile.consulted)
            moving[query, walk, order[steps[query, column]]] = True
        # Only a step that changes a cell needs a prediction, and the last of those is known.
        made = moving.cumsum(axis=2)
        asked = np.argwhere(moving & (made < made[..., -1:]))
        reached = np.empty((len(cells), len(starts), self.count + 1))
        reached[:], reached[..., 0] = ends[:, None, None], origins
        width = cells.shape[1] + len(self._stand_in.last) + len(self._stand_in.first)
        for part in blocks_of(len(asked), width):
            query, walk, turn = asked[part].T
            taken = orders[walk[:, None], steps[query]] <= turn[:, None]
            mixed = np.where(taken, cells[query], starts[walk])
            answers = self._answers(mixed)[np.arange(len(mixed)), outputs[query]]
            guesses = self._stand_in.predict(mixed, outputs[query], self._training.new)
            reached[query, walk, made[query, walk, turn]] = answers - guesses
        changes = np.diff(np.take_along_axis(reached, made, axis=2), prepend=origins[..., None])
        return np.take_along_axis(changes, orders[None], axis=2)

    def _answers(self, cells: Floats) -> Floats:
        queries = Queries(cells, new=self._training.new)
        return self._model.predict(queries, self._training.n_jobs) / self._stand_in.unit
