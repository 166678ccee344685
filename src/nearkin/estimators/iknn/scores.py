"""What every candidate space of ikNN predicts for rows whose labels it never saw, and its score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearkin.arrays import Bools, Floats, Ints, Singles
from nearkin.progress import track
from nearkin.search import map_threads, thread_count
from nearkin.search.plane import Line, PlaneSearch
from nearkin.search.threads import spans
from nearkin.tables.copies import turns
from nearkin.tables.examples import Examples
from nearkin.tables.wild import tame_targets
from nearkin.views.axes import category_ranks, scaled_ranks
from nearkin.views.basis import fit_basis
from nearkin.views.scaling import standardised

Columns = tuple[int, ...]

MOST_ROWS = 2_000
_ROWS_OF_ANY_CLASS = 30
_K_NEVER_SHRUNK = 50
_CROSS_FITS = 5
_KEPT_NUMBERS = 2**25
_BLOCK_NUMBERS = 2**17
_LEAST_MASS = 1e-6
_NO_MASS = 1e-30  # a row must have some to be searched from, but this much has no say


class Sample:
    """The rows on which spaces are scored, sorted along each column when it is first needed."""

    def __init__(self, examples: Examples, scale: str | None, rng: np.random.Generator) -> None:
        rows = draw_rows(examples, rng)
        self.share = len(rows) / len(examples)
        self.examples = examples = _compact(tame_targets(examples).take(rows))
        self._scale = scale
        folds = examples.folds(_CROSS_FITS, rng)
        self._folds = [folds == fold for fold in np.unique(folds)]
        self._without_folds = [replace(examples, mass=examples.mass * ~own) for own in self._folds]
        if examples.n_classes:
            slots, values = examples.targets, np.ones(len(rows))
        else:
            slots, values = np.zeros(len(rows), np.int64), examples.targets
        self._search = PlaneSearch(examples.mass, slots, values)
        self._searches_apart = [
            PlaneSearch(np.where(held, _NO_MASS, examples.mass), slots, values)
            for held in (self._folds if examples.rows_are_related else ())
        ]
        self.truth: Singles = np.zeros(self._search.shape, np.float32)
        """Classes × rows, of 0 and 1; for regression, one row of standardised targets."""
        self.truth[slots, np.arange(len(rows))] = values
        self.mass: Singles = examples.mass.astype(np.float32)

        basis = fit_basis(examples, scale=scale, columns=np.flatnonzero(examples.levels == 0))
        scaled = basis.encode(examples.cells)
        self._numbers = {column: scaled[:, at] for at, column in enumerate(basis.numbers.tolist())}
        self._flat = [self._search.line(np.zeros(len(rows)))]
        self._lines: dict[int, list[Line]] = {}

    def fill(self, means: Singles, columns: Columns, k: int) -> None:
        """Write each row's class shares (or mean target) in one space, among the other rows or,
        if rows are related, the other folds."""
        if len(columns) == 2:
            a, b = map(self._kept_versions, columns)
        else:  # Not kept: of thousands of columns, only a few go on to be paired.
            a, b = self._versions(*columns) if columns else self._flat, self._flat
        if self._searches_apart:
            for fold, search in enumerate(self._searches_apart):
                search.fill(means, a[fold % len(a)], b[fold % len(b)], k, self._folds[fold])
            return
        if len(a) == len(b) == 1:
            self._search.fill(means, a[0], b[0], k)
            return
        askers: dict[tuple[Line, Line], Bools] = {}
        for fold, held in enumerate(self._folds):
            lines = a[fold % len(a)], b[fold % len(b)]
            askers[lines] = askers[lines] | held if lines in askers else held
        for lines, asked in askers.items():
            self._search.fill(means, *lines, k, asked)

    def _kept_versions(self, column: int) -> list[Line]:
        if column not in self._lines:
            self._lines[column] = self._versions(column)
        return self._lines[column]

    def _versions(self, column: int) -> list[Line]:
        """One line or, if its order comes from labels, one for each fold without its labels."""
        examples, line = self.examples, self._search.line
        if not examples.levels[column]:
            return [line(self._numbers[column], np.isnan(examples.cells[:, column]).astype(float))]
        codes = examples.codes(column)
        learners = self._without_folds if np.count_nonzero(np.bincount(codes)) > 2 else [examples]
        orders = [tuple(category_ranks(seen, column).tolist()) for seen in learners]
        # Folds that arrive at the same order share a line, and so a search.
        lines = {
            order: line(scaled_ranks(np.array(order), examples, column, self._scale)[codes])
            for order in set(orders)
        }
        return [lines[order] for order in orders]


class Candidates:
    """Spaces at one k. Each is searched once, and its answers are kept while memory allows."""

    def __init__(self, sample: Sample, k: int, n_jobs: int | None) -> None:
        self.sample = sample
        self.capacity = max(_KEPT_NUMBERS // sample.truth.size, 16)
        """How many spaces' answers fit in memory."""
        # A neighbourhood that is large for the table must not swallow the whole sample.
        self._k = min(k, max(round(k * sample.share), _K_NEVER_SHRUNK))
        self._n_jobs = n_jobs
        self._scores: dict[Columns, float] = {}
        self._kept: dict[Columns, Singles] = {}

    def scores(self, spaces: Sequence[Columns]) -> Floats:
        """Macro F1, or R² for regression."""
        new = [space for space in spaces if space not in self._scores]
        size = min(max(_BLOCK_NUMBERS // self.sample.truth.size, 1), 32)
        blocks = [new[some] for some in spans(len(new), size)]
        batches = [blocks[some] for some in spans(len(blocks), 8 * thread_count(self._n_jobs))]
        for batch in track(batches, "Scoring spaces", len(batches)):
            results = map_threads(self._score, batch, self._n_jobs)
            for block, (means, scores) in zip(batch, results, strict=True):
                self._scores.update(zip(block, scores.tolist(), strict=True))
                if len(block[0]) > 1 and len(self._kept) < self.capacity:
                    self._kept.update(zip(block, means, strict=True))
        return np.array([self._scores[space] for space in spaces])

    def means(self, spaces: Sequence[Columns]) -> Singles:
        """Spaces × classes × rows."""
        means = np.empty((len(spaces), *self.sample.truth.shape), np.float32)

        def fill(at: int) -> None:
            if spaces[at] in self._kept:
                means[at] = self._kept[spaces[at]]
            else:
                self.sample.fill(means[at], spaces[at], self._k)

        searching = any(space not in self._kept for space in spaces)
        map_threads(fill, range(len(spaces)), self._n_jobs if searching else 1)
        return means

    def _score(self, spaces: Sequence[Columns]) -> tuple[Singles, Floats]:
        means, sample = self.means(spaces), self.sample
        if not sample.examples.n_classes:
            return means, r_squared(means, sample).round(6)
        votes, truth = winners(means), sample.truth * sample.mass
        hits = np.vecdot(votes, truth).astype(np.float64)
        f1 = 2 * hits / (np.vecdot(votes, sample.mass) + truth.sum(axis=1))
        return means, f1.mean(axis=1).round(6)


def winners(shares: Singles) -> Singles:
    """One vote for each row, divided among the classes that tie for it."""
    votes = (shares >= shares.max(axis=1, keepdims=True) - 1e-6).astype(np.float32)
    votes /= votes.sum(axis=1, keepdims=True)
    return votes


def r_squared(means: Singles, sample: Sample) -> Floats:
    """The targets are standardised, and the masses have a mean of 1."""
    squares = np.square(means[:, 0] - sample.truth)
    return 1 - np.vecdot(squares, sample.mass).astype(np.float64) / len(sample.mass)


def draw_rows(examples: Examples, rng: np.random.Generator) -> Ints:
    """Rows from each class in proportion, but enough of a rare class for it to win votes."""
    if len(examples) <= MOST_ROWS or not examples.n_classes:
        return examples.sample(MOST_ROWS, rng)
    rows = rng.permutation(len(examples))
    classes = examples.targets[rows]
    turn, sizes = turns(classes), np.bincount(classes)[classes]
    waits = np.where(turn < _ROWS_OF_ANY_CLASS, turn - _ROWS_OF_ANY_CLASS, turn / sizes)
    return np.sort(rows[np.lexsort((classes, waits))[:MOST_ROWS]])


def _compact(sample: Examples) -> Examples:
    """Drop absent classes and levels, and bring masses and targets within reach of float32."""
    mass = np.maximum(sample.mass / sample.mass.mean(), _LEAST_MASS)
    cells, levels = sample.cells, sample.levels.copy()
    for column in np.flatnonzero(levels > len(sample)).tolist():
        present, cells[:, column] = np.unique(sample.codes(column), return_inverse=True)
        levels[column] = len(present)
    targets = sample.targets if sample.n_classes else standardised(sample.targets, mass)
    return replace(sample, levels=levels, targets=targets, mass=mass).nameless()
