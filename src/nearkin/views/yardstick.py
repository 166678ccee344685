"""A plain distance between rows, which any table has whatever its model measures."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.tables.examples import Examples
from nearkin.views.basis import Basis, fit_basis
from nearkin.views.encodings import Encoding, OneHot, check_view_size
from nearkin.views.vectors import fit_whole_vector
from nearkin.views.view import Stretch, View

_MOST_SLOTS = 12
_LEAST_FACTOR = 0.03


def yardstick_basis(
    examples: Examples,
    scale: str | None = "standard",
    encode: Callable[[Examples, int], Encoding] | None = None,
) -> Basis:
    """Scaled numbers and vectors, and categories one-hot or as `encode` has them."""
    encodings = tuple(
        fit_whole_vector(examples, j, scale)
        if examples.kind(j) == "vector"
        else (encode or pooled)(examples, j)
        for j in np.flatnonzero(examples.levels).tolist()
    )
    numbers = fit_basis(examples, scale=scale, columns=np.flatnonzero(examples.levels == 0))
    basis = replace(numbers, encodings=encodings)
    check_view_size(len(examples), basis.width)
    return basis


def fit_yardstick(examples: Examples, factors: Floats, derived: Sequence[Encoding] = ()) -> View:
    """Each column times its factor. Each of the `derived` encodings counts as one more number."""
    plain = yardstick_basis(examples)
    basis = replace(plain, encodings=(*plain.encodings, *derived))
    widths = [np.ones(len(plain.sources)), *(np.full(e.width, e.width) for e in derived)]
    stretch = factors[basis.sources] / np.sqrt(np.concatenate(widths))
    return View(basis, (Stretch(stretch if len(factors) else np.ones(1)),))


def stretch_factors(relevance: Floats) -> Floats:
    """Under these, a column's part in the squared distance follows its relevance."""
    return np.maximum(np.sqrt(relevance / (relevance.max(initial=0) or 1.0)), _LEAST_FACTOR)


def by_column(squares: Floats, sources: Ints, n_columns: int) -> Floats:
    """Add up rows × coordinates by the column behind each coordinate."""
    totals = np.zeros((len(squares), n_columns))
    np.add.at(totals.T, sources, squares.T[: len(sources)])
    return totals


def pooled(examples: Examples, column: int, most: int = _MOST_SLOTS) -> OneHot:
    """New categories get a coordinate of their own or, among many, share that of the rarest."""
    mass = examples.level_mass(column)
    ranks = np.argsort(np.argsort(-mass, kind="stable"))
    slots = np.minimum(ranks, min(int(np.count_nonzero(mass)), most - 1))
    if examples.kind(column) == "text":  # A new text is as ordinary as a rare one.
        slots[-1] = slots[:-2].max()
    return OneHot(column, slots)
