"""Views that can be drawn: every column, categorical or not, is one axis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats
from nearkin.tables.examples import Examples
from nearkin.tables.wild import tame_targets
from nearkin.views.basis import fit_basis
from nearkin.views.encodings import Lookup, vdm_table
from nearkin.views.view import View


def fit_axes(examples: Examples, columns: Sequence[int], scale: str | None) -> View:
    """The view of `columns`. As in any view, a missing number is filled and flagged."""
    numbers = [column for column in columns if not examples.levels[column]]
    categories = []
    for column in filter(examples.levels.item, columns):
        places = scaled_ranks(category_ranks(examples, column), examples, column, scale)
        categories.append(Lookup(int(column), places[:, None]))
    basis = fit_basis(examples, scale=scale, columns=numbers)
    return View(replace(basis, encodings=tuple(categories)))


def category_ranks(examples: Examples, column: int) -> Floats:
    """The place in line of each level, then of missing, then of unseen.

    Categories are ordered by the first principal component of their VDM vectors. They are evenly
    spaced, so that two which look alike on their own can still differ beside another column. One
    without rows lies where the order crosses the class frequencies (or the mean target).
    """
    counts = examples.level_mass(column)
    seen = np.flatnonzero(counts)
    if len(seen) > 2:
        examples = tame_targets(examples)
        vectors = vdm_table(examples, column)[seen] - examples.prior
        leanings = _first_component(vectors, counts[seen])
        order = np.lexsort((counts[seen], leanings))
    else:  # Either order gives the same distances, so the labels play no part.
        leanings, order = np.zeros(len(seen)), np.arange(len(seen))
    ranks = np.full(len(counts), (len(seen) - 1 - np.sign(leanings).sum()) / 2)
    ranks[seen[order]] = np.arange(len(seen))
    return ranks


def scaled_ranks(ranks: Floats, examples: Examples, column: int, scale: str | None) -> Floats:
    """Categories take as much room as a number does. No label is used."""
    if scale is None or not np.ptp(ranks):
        return ranks
    if scale != "standard":
        return ranks / np.ptp(ranks)
    shares = examples.level_mass(column) / examples.total_mass
    centred = ranks - shares @ ranks
    return centred / (np.sqrt(shares @ centred**2) or 1.0)


def _first_component(vectors: Floats, counts: Floats) -> Floats:
    """Rounded, so that categories with the same class shares tie."""
    if vectors.shape[1] > 1:
        weighted = vectors * np.sqrt(counts)[:, None]
        direction: Floats = np.linalg.svd(weighted, full_matrices=False).Vh[0]
        leading = np.flatnonzero(np.abs(direction) > 1e-6)[0]
        return np.round(vectors @ direction * np.sign(direction[leading]), 9)
    return np.round(vectors[:, 0] / (float(np.abs(vectors).max()) or 1.0), 9)
