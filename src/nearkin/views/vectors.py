"""A vector's own numbers as coordinates, scaled together so that it counts as one column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from nearkin.arrays import Floats
from nearkin.tables.examples import Examples
from nearkin.tables.training import Training
from nearkin.tables.vectors import VectorAxis, VectorColumn
from nearkin.views.scaling import FARTHEST

_BLOCK_NUMBERS = 2**20
_AXIS_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class WholeVector:
    column: int
    source: VectorColumn
    mean: Floats
    """Stands in for a missing vector."""
    unit: float | None
    """None leaves the numbers as they are."""
    flagged: bool
    """Whether training had missing vectors, which one more coordinate then marks."""

    @property
    def width(self) -> int:
        return len(self.mean) + self.flagged

    def fill(self, cells: Floats, out: Floats) -> None:
        own, numbers = cells[:, self.column], out[:, : len(self.mean)]
        numbers[:] = self.mean
        numbers[own >= 0] = self.source.vectors[own[own >= 0].astype(np.int64)]
        numbers[:] = self._scaled(numbers)
        out[:, len(self.mean) :] = np.isnan(own)[:, None]

    def read(self, vectors: Sequence[Any]) -> Floats:
        scaled = self._scaled(np.array(vectors, np.float64))
        return np.pad(scaled, [(0, 0), (0, int(self.flagged))])

    def _scaled(self, numbers: Floats) -> Floats:
        if self.unit is None:
            return numbers
        with np.errstate(over="ignore"):
            return ((numbers - self.mean) / self.unit).clip(-FARTHEST, FARTHEST)


def fit_whole_vector(examples: Examples, column: int, scale: str | None) -> WholeVector:
    """Its variances add up to 1 or, for the scales that run from 0 to 1, to an even spread's."""
    source, mass = examples.columns[column], examples.level_mass(column)
    assert isinstance(source, VectorColumn)
    vectors, shares = source.vectors, mass[:-2] / (mass[:-2].sum() or 1.0)
    size = _BLOCK_NUMBERS // vectors.shape[1] + 1
    blocks = [slice(start, start + size) for start in range(0, len(vectors), size)]
    mean = np.sum([np.einsum("i,ij->j", shares[b], vectors[b]) for b in blocks], axis=0)
    largest = float(max(vectors.max(), -vectors.min())) or 1.0  # keeps the squares finite
    squares = (((vectors[b] - mean) / largest) ** 2 for b in blocks)
    variance = sum(np.einsum("i,ij->", shares[b], s) for b, s in zip(blocks, squares, strict=True))
    unit = largest * float(np.sqrt(variance * (1 if scale == "standard" else 12))) or np.inf
    return WholeVector(column, source, mean, None if scale is None else unit, bool(mass[-2]))


def vector_columns(examples: Examples) -> dict[int, VectorColumn]:
    return {j: c for j, c in enumerate(examples.columns) if isinstance(c, VectorColumn)}


def main_axes(examples: Examples, column: int, count: int) -> list[VectorAxis]:
    """The lines along which a column's vectors differ most."""
    source, cells = vector_columns(examples)[column], examples.cells[:, column]
    codes = cells[cells >= 0].astype(np.int64)
    sample = source.vectors[codes[:: len(codes) // _AXIS_ROWS + 1]].astype(np.float64)
    if not len(sample):
        return []
    centred = sample - sample.mean(axis=0)
    directions = randomized_svd(centred, min(count, *centred.shape), random_state=0)[2]
    return [VectorAxis(source.name, "number", direction=direction) for direction in directions]


def with_vector_axes(training: Training) -> Training:
    """Each column of vectors as one number: its place along its main axis."""
    examples = training.examples
    sources = vector_columns(examples)
    if not sources:
        return training
    axes, cells = {j: main_axes(examples, j, 1)[0] for j in sources}, examples.cells.copy()
    for j, axis in axes.items():
        cells[:, j] = axis.recoded(cells[:, j], sources[j])
    return training.recast(axes, cells)
