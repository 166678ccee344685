"""Clusters of rows that stand for one thing: which pairs to judge, and which matches to join."""

from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.estimators.unsupervised.agreement import read_field
from nearkin.estimators.unsupervised.links import are_bridges
from nearkin.estimators.unsupervised.matching import probable_matches
from nearkin.search import NeighborIndex, collapse, map_threads
from nearkin.tables.examples import Examples
from nearkin.views.view import Stretch, View

_ORDERS, _BLOCK_ROWS, _NEAREST = 6, 512, 3


def linked_rows(examples: Examples, view: View, n_jobs: int | None) -> tuple[Ints, Floats]:
    """Two arrays of rows that match, and the probabilities. A copy has 1, unless it is so empty
    that different things would look the same."""
    fields = [read_field(examples, j) for j in range(len(examples.levels))]
    rows = np.arange(len(examples))
    distinct, copy_of = collapse(np.column_stack([0 * rows, *(field.codes for field in fields)]))
    fields = [replace(field, codes=field.codes[distinct]) for field in fields]
    held = sum(((f.codes >= 0) * f.information for f in fields), np.zeros(len(distinct)))
    copies = rows[(distinct[copy_of] != rows) & (2 * held >= held.mean())[copy_of]]
    links, chances = np.array([distinct[copy_of[copies]], copies]), np.ones(len(copies))
    if len(distinct) < 3 or not held.any():
        return links, chances
    worth = np.array([field.information * field.filled**2 for field in fields])
    view = replace(view, steps=(Stretch(np.sqrt(worth)[view.basis.sources]),))
    keys = [fields[j].codes for j in np.argsort(-worth, kind="stable")[:_ORDERS]]
    pairs = _candidates(examples.cells[distinct], view, keys, n_jobs)
    pairs, probabilities = probable_matches([f for f in fields if f.information], pairs, n_jobs)
    kept = ~are_bridges(pairs, len(distinct))
    return np.hstack([links, distinct[pairs[:, kept]]]), np.append(chances, probabilities[kept])


def _candidates(cells: Floats, view: View, keys: list[Ints], n_jobs: int | None) -> Ints:
    """The rows are sorted by each key in turn. A row is paired with the one before, and with its
    nearest in its block of that order, so time grows with the rows and not with their square."""
    n_rows, found = len(cells), []

    def search(rows: Ints) -> Ints:
        index = NeighborIndex(view.points(cells[rows]).astype(np.float32), n_jobs=1)
        return rows[index.query(None, min(_NEAREST, len(rows) - 1))[1]]

    for lead in range(len(keys)):
        order = np.lexsort((keys[lead:] + keys[:lead])[::-1])
        nearest = map_threads(search, np.array_split(order, n_rows // _BLOCK_ROWS + 1), n_jobs)
        others = np.vstack([np.vstack(nearest).T, np.roll(order, 1)])
        found.append(np.minimum(order, others) * n_rows + np.maximum(order, others))
    coded = np.sort(found, axis=None)
    return np.array(np.divmod(coded[np.diff(coded, prepend=-1) > 0], n_rows))
