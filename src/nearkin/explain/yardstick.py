"""A plain distance between rows, which any table has whatever its model measures."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats
from nearkin.tables.examples import Examples
from nearkin.views.basis import fit_basis
from nearkin.views.encodings import Encoding, OneHot, check_view_size
from nearkin.views.vectors import fit_whole_vector
from nearkin.views.view import View

_MOST_SLOTS = 12
_LEAST_FACTOR = 0.03
# Far beyond any training row, yet near enough that not all rows are tied for nearest.
_CLIP = 1e4


@dataclass(frozen=True, eq=False)
class Stretch:
    factors: Floats

    def apply(self, points: Floats) -> Floats:
        return points.clip(-_CLIP, _CLIP) * self.factors


def fit_yardstick(examples: Examples, factors: Floats) -> View:
    """Standardised numbers and one-hot categories, each column times its factor."""
    numbers = np.flatnonzero(examples.levels == 0)
    encodings = tuple(_encoding(examples, j) for j in np.flatnonzero(examples.levels).tolist())
    basis = replace(fit_basis(examples, columns=numbers), encodings=encodings)
    check_view_size(len(examples), basis.width)
    return View(basis, (Stretch(factors[basis.sources] if len(factors) else np.ones(1)),))


def stretch_factors(relevance: Floats) -> Floats:
    """Under these, a column's part in the squared distance follows its relevance."""
    return np.maximum(np.sqrt(relevance / (relevance.max(initial=0) or 1.0)), _LEAST_FACTOR)


def _encoding(examples: Examples, column: int) -> Encoding:
    kind = examples.kind(column)
    if kind == "vector":
        return fit_whole_vector(examples, column, "standard")
    pooled = _pooled(examples, column)
    if kind == "text":  # A new text is as ordinary as a rare one.
        pooled.slots[-1] = pooled.slots[:-2].max()
    return pooled


def _pooled(examples: Examples, column: int) -> OneHot:
    """New categories get a coordinate of their own or, among many, share that of the rarest."""
    mass = examples.level_mass(column)
    ranks = np.argsort(np.argsort(-mass, kind="stable"))
    return OneHot(column, np.minimum(ranks, min(int(np.count_nonzero(mass)), _MOST_SLOTS - 1)))
