"""A small network that imitates a model on rows mixed from two training rows.

Its first layer is a sum over the columns, so a whole walk through it costs a running sum, and no
search. Reasons take many walks through it, and ask the model only where the two disagree.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.ensemble import Ensemble
from nearkin.core.indexes import Queries
from nearkin.explain.relevance import draw_rows, most_rows
from nearkin.explain.training_rows import TrainingRows
from nearkin.search.threads import spans
from nearkin.tables.examples import Examples
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.views.basis import Basis
from nearkin.views.encodings import OneHot
from nearkin.views.yardstick import pooled

MOST_COLUMNS, N_STARTS = 96, 256
_MOST_CLASSES = _MOST_LEVELS = 64
_MOST_LESSONS, _LESSONS_A_ROW, _BLOCK_CELLS = 8192, 64, 2**22
_UNITS, _BATCH_ROWS, _PASSES, _RATE, _DECAY = 48, 256, 16, 0.015, 2e-4
_POOL, _WALKS, _CACHED_ROWS = 1024, 64, 16
# Closer together towards either end, where a skewed column does most.
_KNOTS = (1 - np.cos(np.linspace(0, np.pi, 9))) / 2


@dataclass(frozen=True, eq=False)
class Inputs:
    """Each rises from 0 to 1 between two quantiles of a coordinate."""

    basis: Basis
    coordinates: Ints
    lows: Floats
    highs: Floats

    @cached_property
    def sources(self) -> Ints:
        return self.basis.sources[self.coordinates]

    def of(self, cells: Floats, new: NewValues = NONE_NEW) -> Floats:
        points = self.basis.encode(cells, new).take(self.coordinates, axis=1)
        return (points.clip(self.lows, self.highs) - self.lows) / (self.highs - self.lows)


@dataclass(frozen=True, eq=False)
class StandIn:
    """It answers in multiples of `unit`, and only up to a constant."""

    inputs: Inputs
    first: Floats
    offsets: Floats
    last: Floats
    """Outputs × hidden units. Of many classes, the rarer have zeros."""
    known: Ints
    """The other outputs."""
    unit: float
    starts: Floats
    """Training rows, in an order such that the first few always resemble them all."""

    def predict(self, cells: Floats, outputs: Ints, new: NewValues) -> Floats:
        return np.vecdot(self.hidden(cells, new), self.last[outputs])

    def reasons(self, cells: Floats, outputs: Ints, new: NewValues = NONE_NEW) -> Floats:
        """Rows × columns of cells: the mean of its walks from the first starts."""
        columns, orders, origins = self._walks
        found, walks = np.zeros(cells.shape), np.arange(len(orders))
        for rows in spans(len(cells), _CACHED_ROWS):
            parts, last = self._parts(cells[rows], new), self.last[outputs[rows]]
            hidden = (origins.sum(axis=0) + self.offsets)[:, None].repeat(len(last), axis=1)
            levels = [np.vecdot(np.maximum(hidden, 0), last)]
            for taken in orders.T:
                hidden += parts[taken]
                hidden -= origins[taken, walks, None]
                levels.append(np.vecdot(np.maximum(hidden, 0), last))
            changes = np.diff(levels, axis=0)[orders.argsort(axis=1).T, walks]
            found[rows, columns] = changes.mean(axis=1).T
        return found

    @cached_property
    def usual_size(self) -> float:
        """The sum of the squares of a typical row's reasons."""
        rows = self.starts[:_WALKS]
        likeliest = (self.hidden(rows) @ self.last[self.known].T).argmax(axis=1)
        return float(np.square(self.reasons(rows, self.known[likeliest])).sum(axis=1).mean())

    @cached_property
    def _walks(self) -> tuple[Ints, Ints, Floats]:
        columns = np.unique(self.inputs.sources)
        return columns, walk_orders(_WALKS, len(columns)), self._parts(self.starts[:_WALKS])

    def hidden(self, cells: Floats, new: NewValues = NONE_NEW) -> Floats:
        return np.maximum(self.inputs.of(cells, new) @ self.first + self.offsets, 0)

    def _parts(self, cells: Floats, new: NewValues = NONE_NEW) -> Floats:
        """Columns × rows × hidden units."""
        inputs, sources = self.inputs.of(cells, new), self.inputs.sources
        parts = [inputs[:, sources == j] @ self.first[sources == j] for j in np.unique(sources)]
        return np.reshape(parts, (len(parts), len(cells), _UNITS))


def walk_orders(walks: int, count: int) -> Ints:
    """Every other one is the reverse of the one before, and so errs the other way."""
    orders = np.random.default_rng(0).random((walks, count)).argsort(axis=1)
    orders[1::2] = orders[::2, ::-1]
    return orders


def fit_stand_in(training: TrainingRows, model: Ensemble) -> StandIn:
    ensemble, rng = training.sample or training.ensemble, np.random.default_rng(0)
    pool = draw_rows(ensemble, _POOL, rng)
    inputs = _fit_inputs(training, ensemble.examples, pool)
    known = np.argsort(-ensemble.examples.prior, kind="stable")[:_MOST_CLASSES]
    count = min(_MOST_LESSONS, _LESSONS_A_ROW * len(ensemble.examples))
    count = min(count, _BLOCK_CELLS // (len(inputs.lows) + len(ensemble.examples.prior)) + 1)
    lessons, answers = [], []
    for _ in range(0, count, size := most_rows(ensemble)):
        own, others = np.split(draw_rows(ensemble, 2 * size, rng), 2)
        mixed = np.where(rng.random(own.shape) < rng.random((size, 1)), own, others)
        lessons.append(inputs.of(mixed))
        answers.append(model.predict(Queries(mixed), training.n_jobs)[:, known])
    targets = np.concatenate(answers)
    largest = np.abs(targets).max() or 1.0  # keeps the squares of huge targets finite
    targets = (targets - targets[0]) / largest
    spread = max(targets.std(axis=0).max(), 1e-12)
    first, offsets, learned = _train(np.concatenate(lessons), targets / spread, rng)
    last = np.zeros((len(ensemble.examples.prior), _UNITS))
    last[known] = learned.T
    stand_in = StandIn(inputs, first, offsets, last, known, largest * spread, pool)
    effects = inputs.of(pool) * np.linalg.norm(first, axis=1), stand_in.hidden(pool) @ learned
    return replace(stand_in, starts=pool[_herd(effects)])


def _fit_inputs(training: TrainingRows, examples: Examples, pool: Floats) -> Inputs:
    """From the most relevant columns, with more of their categories told apart than usual."""
    influence, basis = training.profile.influence, training.profile.yardstick.basis
    columns = np.argsort(-influence, kind="stable")[: min(MOST_COLUMNS, (influence > 0).sum())]
    encodings = tuple(
        pooled(examples, e.column, _MOST_LEVELS) if isinstance(e, OneHot) else e
        for e in basis.encodings
        if e.column in columns
    )
    basis = replace(basis, encodings=encodings)
    read = np.flatnonzero(np.isin(basis.sources, columns))
    knots = np.quantile(basis.encode(pool)[:, read], _KNOTS, axis=0, method="nearest")
    knots[1:-1, read >= len(basis.numbers)] = knots[0, read >= len(basis.numbers)]  # one is enough
    rising = knots[1:] > knots[:-1]
    return Inputs(basis, read[rising.nonzero()[1]], knots[:-1][rising], knots[1:][rising])


def _train(inputs: Floats, targets: Floats, rng: np.random.Generator) -> tuple[Floats, ...]:
    """Least squares by Adam, at a rate that falls to nothing."""
    centres, targets = inputs.mean(axis=0), targets - targets.mean(axis=0)
    inputs = np.column_stack([inputs - centres, np.ones(len(inputs))])
    first = rng.normal(0, 0.5 / inputs.shape[1] ** 0.5, (inputs.shape[1], _UNITS))
    last, ends = np.zeros((_UNITS, targets.shape[1])), np.zeros(targets.shape[1])
    layers = [(weights, *np.zeros((2, *weights.shape))) for weights in (first, last, ends)]
    n_steps = _PASSES * max(len(inputs) // _BATCH_ROWS, 4)
    for step in range(1, n_steps + 1):
        rows = rng.integers(len(inputs), size=_BATCH_ROWS)
        hidden = np.maximum((batch := inputs[rows]) @ first, 0)
        errors = (hidden @ last + ends - targets[rows]) / _BATCH_ROWS
        slopes = batch.T @ (errors @ last.T * (hidden > 0)), hidden.T @ errors, errors.sum(axis=0)
        rate = _RATE * (1 - step / n_steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for (weights, mean, square), slope in zip(layers, slopes, strict=True):
            slope += _DECAY * weights
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            weights -= rate * mean / (np.sqrt(square) + 1e-6)
    return first[:-1], first[-1] - centres @ first[:-1], last


def _herd(tables: Iterable[Floats]) -> Ints:
    """Each next row is the one that brings the mean of those taken nearest to the mean of all."""
    centred = [table - table.mean(axis=0) for table in tables]
    points = np.hstack([table / (np.linalg.norm(table) or 1.0) for table in centred])
    products = points @ points.T
    costs, taken = np.diagonal(products) / 2, []
    for _ in range(N_STARTS):
        taken.append(int(costs.round(12).argmin()))
        costs = costs + products[taken[-1]]
        costs[taken[-1]] = np.inf
    return np.array(taken)
