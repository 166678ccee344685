"""How much each column, alone, says about the class."""

import numpy as np
from scipy.special import entr

from nearkin.arrays import Floats, Ints
from nearkin.tables.examples import Examples
from nearkin.tables.vectors import VectorColumn
from nearkin.views.vectors import main_axes, vector_columns

CRITERIA = ("entropy", "gini")

_BINS = 10
_AXES = 4


def information_gains(examples: Examples, criterion: str) -> Floats:
    """The fall in impurity from knowing each column. Numbers fall into ten quantile bins."""
    before = _impurity(examples.totals[None, :], criterion)
    gains, vectors = np.zeros(len(examples.levels)), vector_columns(examples)
    for column in range(len(gains)):
        for groups in _groupings(examples, column, vectors.get(column)):
            slots = groups * examples.n_classes + examples.targets
            table = np.bincount(slots, examples.mass, (groups.max() + 1) * examples.n_classes)
            gain = before - _impurity(table.reshape(-1, examples.n_classes), criterion)
            gains[column] = max(gains[column], gain)
    return gains


def _groupings(examples: Examples, column: int, vectors: VectorColumn | None) -> list[Ints]:
    """A vector counts for as much as the best of its main axes."""
    cells = examples.cells[:, column]
    if vectors is None:
        return [examples.codes(column) if examples.levels[column] else _bins(cells)]
    return [_bins(axis.recoded(cells, vectors)) for axis in main_axes(examples, column, _AXES)]


def _bins(numbers: Floats) -> Ints:
    """Bins by mid-rank, so that equal numbers stay together. Missing cells have their own."""
    ordered = np.sort(numbers)
    present = max(int(np.searchsorted(ordered, np.nan)), 1)
    twice_rank = np.searchsorted(ordered, numbers) + np.searchsorted(ordered, numbers, "right")
    return np.minimum(twice_rank * _BINS // (2 * present), _BINS)


def _impurity(table: np.ndarray, criterion: str) -> float:
    """The mean impurity of the rows of a groups × classes table of mass."""
    sizes = table.sum(axis=1, keepdims=True)
    shares = table / np.where(sizes > 0, sizes, 1.0)
    terms = entr(shares) / np.log(2) if criterion == "entropy" else shares * (1 - shares)
    return float((terms * sizes).sum() / sizes.sum())
