"""Rows with so many copies that they would outvote any neighbourhood that they fell into."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.copies import cell_hashes
from nearkin.tables.examples import Examples


@dataclass(frozen=True, eq=False)
class Crowds:
    """They are known by their cells, so rows may be added, removed or sharded freely."""

    keys: Ints
    """Sorted `cell_hashes`."""
    factors: Floats
    """For each key, the share of its mass that a row keeps."""

    def __post_init__(self) -> None:
        keys, factors = self.keys, self.factors
        fits = keys.ndim == 1 and len(keys) and factors.shape == keys.shape
        if not (fits and ((factors > 0) & (factors <= 1)).all()):
            raise ValueError("the crowds of copies are inconsistent")

    @classmethod
    def of(cls, cells: Floats, factors: Floats) -> "Crowds":
        keys, first = np.unique(cell_hashes(cells), return_index=True)
        return cls(keys, factors[first])


def discounted(examples: Examples, crowds: Crowds | None) -> Examples:
    if crowds is None:
        return examples
    keys = cell_hashes(examples.cells)
    places = np.minimum(crowds.keys.searchsorted(keys), len(crowds.keys) - 1)
    factors = np.where(crowds.keys[places] == keys, crowds.factors[places], 1.0)
    return replace(examples, mass=examples.mass * factors)
