"""What a guide's learners read: numbers, indicators, and mean targets and counts of categories."""

from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.search.threads import blocks_of
from nearkin.views.basis import Basis, fit_basis
from nearkin.views.combined import Combinations
from nearkin.views.encodings import Encoding, Lookup
from nearkin.views.guides.task import Task
from nearkin.views.guides.view import CategoryPairs, NumberPairs, pair_keys
from nearkin.views.mean_targets import INNER_FOLDS, MOST_INDICATORS, MeanTargets
from nearkin.views.scaling import Affine
from nearkin.views.view import Step

MOST_ENCODED_CLASSES = 128

_RAREST_INDICATOR = 5
_PULL = 5.0
_MOST_PAIRS = 36
_PAIR_FIGURES = 2_000_000
_SCALED_ROWS = 50_000
_LEAST_RELATIVE = 0.05
_FARTHEST = 1e15  # Its square is finite in single precision.


@dataclass(frozen=True, eq=False)
class Features:
    basis: Basis
    steps: tuple[Step, ...]
    scaling: Affine
    """The last step. It comes before the rounding to single precision, which dates would feel."""
    by_fold: list[Singles]
    """Rows × features, with nothing in them from the labels of that fold."""
    numbers: Ints
    """The features that are the table's numbers, or are made from them."""
    directions: Ints | None = None
    """For each feature, 1 or −1 if a score may only rise or fall with it; else 0."""

    @property
    def width(self) -> int:
        return len(self.scaling.centers)

    @property
    def first_encoded(self) -> int:
        return len(self.basis.numbers) + len(self.basis.flagged)

    def with_combinations(
        self, task: Task, found: Combinations, rng: np.random.Generator
    ) -> "Features":
        """With their mean targets and counts, from `first_encoded` on."""
        keys = found.codes(task.examples.cells) @ found.factors
        known, table, blocks = _TargetEncoder(task, rng).encode_keys(keys)
        block, order = np.concatenate(blocks, axis=2), np.argsort(known)
        del blocks  # A fit's memory peaks here, with the old and the new features of every fold.
        scaling, at = _fit_scaling(block[0], np.full(block.shape[2], 2.0)), self.first_encoded
        for own in block:
            own[:] = scaling.apply(own)
        by_fold = [
            np.hstack([f[:, :at], own, f[:, at:]])
            for f, own in zip(self.by_fold, block, strict=True)
        ]
        encoding = replace(found, keys=known[order], table=table[order])
        return replace(self.with_first(encoding, scaling), by_fold=by_fold)

    def with_first(self, encoding: Encoding, scaling: Affine) -> "Features":
        """With one more encoding, from `first_encoded` on, and no rows to learn from."""
        old, at = self.scaling, np.full(encoding.width, self.first_encoded)
        centers = np.insert(old.centers, at, scaling.centers)
        scaling = Affine(centers, np.insert(old.spreads, at, scaling.spreads), old.clip)
        basis = replace(self.basis, encodings=(encoding, *self.basis.encodings))
        numbers = self.numbers + len(at) * (self.numbers >= at[0])
        return Features(basis, self.steps, scaling, [], numbers)

    def with_pairs(self, numbers: Floats, pairs: Ints, used: np.ndarray) -> "Features":
        """With pairs of `numbers` appended. Each fold sees only those that it `used`."""
        step = NumberPairs(pairs)
        values = step.apply(numbers)[:, numbers.shape[1] :]
        old, new = self.scaling, _fit_scaling(values, np.ones(len(pairs)))
        scaled = new.apply(values).astype(np.float32)
        return Features(
            self.basis,
            (*self.steps, step),
            Affine(np.r_[old.centers, new.centers], np.r_[old.spreads, new.spreads], old.clip),
            [np.hstack([f, scaled * mine]) for f, mine in zip(self.by_fold, used, strict=True)],
            np.r_[self.numbers, len(old.centers) + np.arange(len(pairs))],
        )


def make_features(task: Task, derived: tuple[Encoding, ...], rng: np.random.Generator) -> Features:
    examples = task.examples
    basis = fit_basis(examples, scale=None, columns=np.flatnonzero(examples.levels == 0))
    codes = {c: examples.codes(c) for c in np.flatnonzero(examples.levels).tolist()}
    counts = {c: np.bincount(codes[c], minlength=examples.levels[c] + 2) for c in codes}
    many = [column for column in codes if np.count_nonzero(counts[column]) > MOST_INDICATORS]
    indicators = [Lookup(column, _indicators(counts[column])) for column in codes]
    basis = replace(basis, encodings=tuple(e for e in (*indicators, *derived) if e.width))

    encoder = _TargetEncoder(task, rng) if many else None
    lookups, blocks, steps = [], [], []
    if encoder:
        for column in many:
            table, block = encoder.encode(codes[column], len(counts[column]))
            lookups.append(Lookup(column, table))
            blocks.append(block)
        if step := _category_pairs(encoder, [codes[column] for column in many], blocks):
            lookups += [Lookup(c, np.arange(len(counts[c]), dtype=float)[:, None]) for c in many]
            steps.append(step)

    def points(fold: int, rows: Ints | slice) -> Floats:
        plain = basis.encode(examples.cells[rows])[:, : len(basis.sources)]
        return np.hstack([plain, *(block[fold, rows] for block in blocks)])

    def scaled(fold: int) -> Singles:
        runs = blocks_of(len(examples), first.shape[1])
        return np.vstack([scaling.apply(points(fold, rows)).astype(np.float32) for rows in runs])

    first, n_numbers = points(0, examples.sample(_SCALED_ROWS, rng)), len(basis.numbers)
    # Networks learn best where one mean target does not start out as loud as a number.
    scaling = _fit_scaling(first, np.where(np.arange(first.shape[1]) < n_numbers, 1.0, 2.0))
    n_folds = len(task.splits)
    by_fold = list(map(scaled, range(n_folds))) if blocks else [scaled(0)] * n_folds
    basis = replace(basis, encodings=(*basis.encodings, *lookups))
    return Features(basis, tuple(steps), scaling, by_fold, np.arange(n_numbers))


class _TargetEncoder:
    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        outcomes = task.outcomes[:, :MOST_ENCODED_CLASSES]
        if task.log_scale:
            outcomes = task.log_scale.sums(outcomes, _LEAST_RELATIVE)
        self._task = task
        self.outcomes = outcomes - np.average(outcomes, axis=0, weights=task.weights)
        self._by_fold = [
            MeanTargets(
                self.outcomes[rows],
                task.weights[rows],
                task.examples.take(rows).folds(INNER_FOLDS, rng),
            )
            for rows, _ in task.splits
        ]
        self._all = MeanTargets(self.outcomes, task.weights, np.zeros(len(task.folds), np.int64))

    def encode(self, codes: Ints, size: int) -> tuple[Floats, Singles]:
        """Mean outcomes and the logarithm of a count: a table by category, for queries, and
        folds × rows × figures to learn from. A row counts the others, as a query would."""
        counts = np.bincount(codes, minlength=size)
        shape = len(self._by_fold), len(codes), self.outcomes.shape[1] + 1
        block = np.empty(shape, np.float32)
        block[:, :, -1] = np.log(counts[codes])
        for fold, (inside, outside) in enumerate(self._task.splits):
            table, block[fold, inside, :-1] = self._by_fold[fold].means(codes[inside], size, _PULL)
            block[fold, outside, :-1] = table[codes[outside]]
        return np.column_stack([self._all.means(codes, size, _PULL)[0], np.log1p(counts)]), block

    def encode_keys(self, keys: Ints) -> tuple[Ints, Floats, list[Singles]]:
        """Each column of `keys` in turn: its distinct keys, their table, and its block."""
        distinct, codes = zip(*(np.unique(own, return_inverse=True) for own in keys.T), strict=True)
        tables, blocks = zip(*map(self.encode, codes, map(len, distinct)), strict=True)
        return np.concatenate(distinct), np.vstack(tables), list(blocks)


def _category_pairs(
    encoder: _TargetEncoder, codes: list[Ints], blocks: list[Singles]
) -> CategoryPairs | None:
    """Appends each pair's figures to `blocks`."""
    most = min(_MOST_PAIRS, _PAIR_FIGURES // (encoder.outcomes.size + len(encoder.outcomes)))
    pairs = np.array(list(islice(combinations(range(len(codes)), 2), most)))
    if not len(pairs):
        return None
    keys, table, figures = encoder.encode_keys(pair_keys(np.column_stack(codes), pairs))
    blocks += figures
    return CategoryPairs(len(codes), pairs, keys, table)


def _indicators(counts: Ints) -> Floats:
    n_seen = np.count_nonzero(counts)
    most = MOST_INDICATORS if n_seen > 2 else n_seen - 1
    share = 0.01 if n_seen > MOST_INDICATORS else 0.001
    common = np.argsort(-counts, kind="stable")[:most]
    common = common[counts[common] >= max(_RAREST_INDICATOR, share * counts.sum())]
    codes = np.arange(len(counts))
    if np.count_nonzero(counts[:-2]) == 2:
        # Of two levels, "not the commoner" means the rarer, and an unknown cell is not that.
        codes[-2:][counts[-2:] < _RAREST_INDICATOR] = counts.argmax()
    return (codes[:, None] == common).astype(np.float64)


def _fit_scaling(points: np.ndarray, widening: Floats) -> Affine:
    """By the median and the deciles, which no wild cell moves. Indicators stay as they are."""
    centers, spreads = np.zeros(points.shape[1]), np.ones(points.shape[1])
    for j in np.flatnonzero(((points != 0) & (points != 1)).any(axis=0)):
        values = np.sort(points[:, j])
        low, centers[j], high = values[len(values) * np.array([1, 5, 9]) // 10]
        spread = high / 2.56 - low / 2.56
        if not spread:  # Mostly one value: go by how far the others usually lie from it.
            gaps = np.abs(values / 4 - low / 4)
            spread = np.quantile(gaps[gaps > 0], 0.5, method="lower") if gaps.any() else np.inf
        spreads[j] = spread * widening[j] if spread > 1e-300 else np.inf
    return Affine(centers, spreads, _FARTHEST)
