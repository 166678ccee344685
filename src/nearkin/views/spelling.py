"""Texts as points that lie close where they are spelt alike, with nothing learned.

Each run of letters is hashed to one of a few coordinates, with a sign. Such a random projection
keeps rare words apart, where a text's main axes would keep only the common ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Singles
from nearkin.tables.examples import Examples, category_codes
from nearkin.tables.new_values import Reader
from nearkin.views.ngrams import blocks, hashed_ngrams

_WIDTH = 32


@dataclass(frozen=True, eq=False)
class Spelling:
    column: int
    table: Singles
    """A row of coordinates for each level, then one for missing, then one for unseen."""

    @property
    def width(self) -> int:
        return _WIDTH

    @property
    def read(self) -> Reader:
        return _points

    def fill(self, cells: Floats, out: Floats) -> None:
        out[:] = self.table[category_codes(cells[:, self.column], len(self.table) - 2)]


def fit_spelling(examples: Examples, column: int) -> Spelling:
    levels = examples.columns[column].levels
    return Spelling(column, np.vstack([_points(levels), np.zeros((2, _WIDTH), np.float32)]))


def _points(texts: Sequence[str]) -> Singles:
    """Of unit length, so that unrelated texts are as far apart as two categories."""
    points = np.vstack([hashed_ngrams(block, _WIDTH, True).toarray() for block in blocks(texts)])
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1)
