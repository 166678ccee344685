"""Rows with so many copies that they would outvote any neighbourhood that they fell into."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.copies import cell_hashes
from nearkin.tables.examples import Examples


@dataclass(frozen=True, eq=False)
class Crowds:
    """They are known by their cells. Their masses are stored, as a shard holds only some copies."""

    keys: Ints
    """Sorted `cell_hashes`."""
    masses: Floats
    """Of all copies of each."""
    most: float
    """What they may weigh together."""

    def __post_init__(self) -> None:
        keys, masses = self.keys, self.masses
        fits = keys.ndim == 1 and len(keys) and masses.shape == keys.shape
        if not (fits and self.most > 0 and np.isfinite(masses).all()):
            raise ValueError("the crowds of copies are inconsistent")

    @classmethod
    def of(cls, crowded: Examples, most: float) -> "Crowds":
        keys, numbers = np.unique(cell_hashes(crowded.cells), return_inverse=True)
        return cls(keys, np.bincount(numbers, crowded.mass).astype(np.float64), most)

    def among(self, examples: Examples) -> "Crowds":
        """Weighed again, in a table that has changed."""
        masses = np.bincount(self.numbers(examples), examples.mass, len(self.keys) + 1)
        return replace(self, masses=masses[:-1].astype(np.float64))

    def numbers(self, examples: Examples) -> Ints:
        """Each row's crowd; one past the last for a row in none."""
        keys = cell_hashes(examples.cells)
        return np.where(np.isin(keys, self.keys), self.keys.searchsorted(keys), len(self.keys))


def discounted(examples: Examples, crowds: Crowds | None) -> Examples:
    if crowds is None:
        return examples
    factors = crowds.most / np.maximum(np.append(crowds.masses, 0), crowds.most)
    return replace(examples, mass=examples.mass * factors[crowds.numbers(examples)])
