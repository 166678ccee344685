"""Texts and vectors as a few coordinates: their main axes, and what they say about the label.

The second kind are ridge regressions. They would fit their own rows' labels all but perfectly, so
each value of the training rows is scored by a fit that saw none of its rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from nearkin.arrays import Floats, Ints, Singles
from nearkin.numerics.projection import project
from nearkin.search.threads import blocks_of
from nearkin.tables.examples import Examples, category_codes
from nearkin.tables.new_values import Reader
from nearkin.tables.vectors import VectorColumn
from nearkin.views.mean_targets import category_sums
from nearkin.views.ngrams import Ngrams, blocks, fit_ngrams, read_lengths

_TEXT_AXES, _VECTOR_AXES = 16, 32
_MOST_SCORES = 16
_FOLDS = 5
_RIDGE = 2.0
_MOST_READ = 3_000_000
"""The characters that a fit learns from."""
_MOST_NUMBERS = 2**23
_NEAR, _FAR = 1e-300, 1e6


@dataclass(frozen=True, eq=False)
class Projection:
    """A linear map of a text's n-grams or, without `ngrams`, of a vector."""

    ngrams: Ngrams | None
    matrix: Singles | Floats
    """In double precision for vectors, whose numbers may be of any size."""
    offsets: Floats

    def __call__(self, values: Sequence[Any]) -> Singles:
        if self.ngrams is not None:
            parts = (self.ngrams.rows(block) @ self.matrix for block in blocks(values))
        else:
            matrix = self.matrix.astype(np.float64, copy=False)
            vectors = (
                np.array(values[some], float) for some in blocks_of(len(values), len(matrix))
            )
            parts = (project(block.reshape(len(block), len(matrix)), matrix) for block in vectors)
        return np.vstack([(part + self.offsets).clip(-_FAR, _FAR) for part in parts], dtype="f4")


@dataclass(frozen=True, eq=False)
class Content:
    column: int
    table: Singles
    """A row of coordinates for each level, then one for missing, then one for unseen."""
    projection: Projection
    """For values that training did not have."""

    @property
    def width(self) -> int:
        return self.table.shape[1]

    @property
    def read(self) -> Reader:
        return self.projection

    def fill(self, cells: Floats, out: Floats) -> None:
        out[:] = self.table[category_codes(cells[:, self.column], len(self.table) - 2)]


@dataclass(frozen=True, eq=False)
class ContentFit:
    """A fit to some of a column's levels. Placing all the others waits until it proves useful."""

    column: int
    values: Sequence[Any]
    projection: Projection
    levels: Ints
    points: Singles

    def encoding(self, wanted: Ints | None = None) -> Content:
        """With the coordinates of the `wanted` levels, or of all."""
        table = np.zeros((len(self.values) + 2, self.points.shape[1]), np.float32)
        table[self.levels] = self.points
        rest = np.setdiff1d(np.arange(len(self.values)), self.levels)
        rest = rest if wanted is None else np.intersect1d(rest, wanted)
        if len(rest):
            table[rest] = self.projection([self.values[level] for level in rest.tolist()])
        return Content(self.column, table, self.projection)


def fit_content(
    examples: Examples, column: int, outcomes: Floats, rng: np.random.Generator
) -> ContentFit | None:
    """`outcomes` are rows × centred columns. None if the values have nothing in common."""
    source, codes = examples.columns[column], examples.codes(column)
    values: Any = source.vectors if isinstance(source, VectorColumn) else source.levels
    levels, first = np.unique(codes, return_index=True)
    levels, first = (part[levels < len(values)] for part in (levels, first))
    if len(levels) < 3:
        return None
    if isinstance(source, VectorColumn):
        kept = _affordable(np.full(len(levels), values.shape[1]), _MOST_NUMBERS, rng)
        ngrams, rows, mean, unit = None, *_standardised(values[levels[kept]])
    else:
        kept = _affordable(read_lengths([values[at] for at in levels]), _MOST_READ, rng)
        ngrams, rows = fit_ngrams([values[at] for at in levels[kept]])
        mean, unit = np.zeros(rows.shape[1]), 1.0
    if not rows.shape[1]:
        return None
    levels, first = levels[kept], first[kept]
    mass = examples.level_mass(column)[levels]
    sums = category_sums(codes, outcomes[:, :_MOST_SCORES] * examples.mass[:, None])
    means = sums[levels] / mass[:, None]
    weights = np.sqrt(mass / examples.mass.mean())
    axes = _main_axes(rows, _VECTOR_AXES if ngrams is None else _TEXT_AXES, rng)
    slopes, scores = _cross_fitted_ridge(rows, means, weights, examples.folds(_FOLDS, rng)[first])
    parts = [np.asarray(rows @ axes), scores]
    # Within each kind the coordinates keep their proportions, and have a mean variance of 1.
    spreads = np.concatenate([np.full(p.shape[1], np.sqrt(p.var(axis=0).mean())) for p in parts])
    spreads[spreads < 1e-6] = np.inf
    points, matrix = np.hstack(parts) / spreads, np.hstack([axes, slopes]) / spreads
    center, matrix = points.mean(axis=0), matrix.astype(np.float32) if ngrams else matrix / unit
    projection = Projection(ngrams, matrix, -center - mean @ matrix)
    return ContentFit(column, values, projection, levels, (points - center).astype(np.float32))


def _affordable(costs: Ints, budget: int, rng: np.random.Generator) -> Ints:
    order = rng.permutation(len(costs))
    return np.sort(order[: max(np.searchsorted(np.cumsum(costs[order]), budget, "right"), 3)])


def _standardised(vectors: np.ndarray) -> tuple[Floats, Floats, float]:
    """Centred, and of unit length on average, as texts are; with their mean and that unit."""
    mean = vectors.mean(axis=0, dtype=np.float64)
    centred = vectors - mean
    largest = max(float(np.abs(centred).max()), _NEAR)  # keeps the squares within range
    unit = largest * float(np.sqrt(np.mean(np.sum((centred / largest) ** 2, axis=1))) or 1.0)
    return centred / unit, mean, unit


def _main_axes(rows: Any, most: int, rng: np.random.Generator) -> Floats:
    seed = int(rng.integers(2**31))
    _, sizes, axes = randomized_svd(rows, min(most, *rows.shape), n_iter=3, random_state=seed)
    return axes[sizes > 1e-4 * sizes[0]].T


def _cross_fitted_ridge(
    rows: Any, targets: Floats, weights: Floats, folds: Ints
) -> tuple[Floats, Floats]:
    """The folds' mean coefficients, and each row's scores from the fit that left it out."""
    from sklearn.linear_model import ridge_regression  # Slow to import, and only fits need it.

    solver = "sparse_cg" if sparse.issparse(rows) else "cholesky"
    slopes, scores = np.zeros((rows.shape[1], targets.shape[1])), np.zeros(targets.shape)
    numbers = np.unique(folds)
    for out in (folds == number for number in numbers if len(numbers) > 1):
        fitted = ridge_regression(
            rows[~out], targets[~out], _RIDGE, sample_weight=weights[~out], solver=solver, tol=1e-2
        )
        fitted = fitted.reshape(targets.shape[1], -1).T
        scores[out] = rows[out] @ fitted
        slopes += fitted / len(numbers)
    return slopes, scores
