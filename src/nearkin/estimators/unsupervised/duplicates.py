"""Telling a row that was entered twice from one that is merely the nearest.

No distance can: in a dense region strangers are close, and one mistyped cell puts a copy far off.
Instead, each cell of a pair gets the chance that a random row would come as close in it, and
Fisher's method combines these. Real columns go together, which makes all neighbours surprising, so
a duplicate must be far more surprising than the row's other neighbours.
"""

import numpy as np
from scipy.special import gammaincc
from sklearn.metrics.pairwise import paired_cosine_distances

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.members import Space
from nearkin.search import NeighborIndex
from nearkin.tables.examples import category_codes
from nearkin.views.spelling import Spelling

_NEAREST, _COLUMN_GROUPS, _NEAREST_WITHOUT_A_GROUP = 8, 3, 3
_FALSE_ALARMS = 0.05  # rows in a table
_RANDOM_PAIRS = 20_000


def near_duplicates(cells: Floats, space: Space, n_jobs: int | None) -> tuple[Ints, Ints, Floats]:
    """Each row that repeats an earlier one, the likeliest such row, and their distance."""
    if len(cells) < 2:
        return np.arange(0), np.arange(0), np.empty(0)
    basis, points = space.view.basis, space.view.points(cells)
    found = _candidates(points, basis.sources, n_jobs)
    evidence, same = np.zeros(found.shape), np.ones(found.shape, dtype=bool)
    spellings = {e.column: e for e in basis.encodings if isinstance(e, Spelling)}
    for j, column in enumerate(cells.T):
        chances, equal = _chances(column, found, ordered=j in basis.numbers)
        if j in spellings:
            chances = np.where(equal, chances, _spelling_chances(spellings[j], column, found))
        evidence -= np.log(chances)
        same &= equal
    surprise = -np.log(np.maximum(gammaincc(max(cells.shape[1], 1), evidence), 1e-300))
    usual = np.quantile(surprise, 0.25, axis=1, keepdims=True)
    needed = np.log(len(cells) * _NEAREST / _FALSE_ALARMS)
    rows, places = np.nonzero(same | (surprise > usual + needed))
    others = found[rows, places]
    later, earlier = np.maximum(rows, others), np.minimum(rows, others)
    order = np.lexsort((earlier, -surprise[rows, places].round(9), later))
    best = order[np.unique(later[order], return_index=True)[1]]
    return later[best], earlier[best], _distances(points[later[best]], points[earlier[best]], space)


def _candidates(points: Floats, sources: Ints, n_jobs: int | None) -> Ints:
    """Each row's nearest, and its nearest with each group of columns left out in turn. In one of
    those searches, a copy with one wrong cell lies at no distance at all."""
    views = [(points, _NEAREST)]
    for group in range(_COLUMN_GROUPS if len(np.unique(sources)) >= _COLUMN_GROUPS else 0):
        views.append((points[:, sources % _COLUMN_GROUPS != group], _NEAREST_WITHOUT_A_GROUP))
    most = len(points) - 1
    return np.hstack(
        [NeighborIndex(v, n_jobs=n_jobs).query(None, min(k, most))[1] for v, k in views]
    )


def _distances(these: Floats, those: Floats, space: Space) -> Floats:
    if space.metric == "cosine" and len(these):
        return paired_cosine_distances(these, those)
    return np.linalg.norm(these - those, np.inf if space.metric == "chebyshev" else space.p, axis=1)


def _chances(column: Floats, found: Ints, ordered: bool) -> tuple[Floats, Bools]:
    """For each pair: the share of other rows that are as close, and whether the cells are equal."""
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    own, theirs, ends = codes[:, None], codes[found], np.cumsum(counts)
    low, high = np.minimum(own, theirs), np.maximum(own, theirs)
    # Where values seldom meet at all, a match is far less likely than one in n.
    meetings = min(float(counts @ (counts - 1)) / len(column), 1.0)
    sharing = np.where(counts == 2, meetings, counts - 1)
    # A row could have lain as near on the other side too.
    close = np.where(own == theirs, sharing[own], 2 * (ends[high] - ends[low] + counts[low] - 1))
    missing = np.isnan(column)
    comparable = (own == theirs) | (ordered & ~missing[:, None] & ~missing[found])
    return np.where(comparable, np.minimum(close / (len(column) - 1), 1.0), 1.0), own == theirs


def _spelling_chances(spelling: Spelling, column: Floats, found: Ints) -> Floats:
    """For each pair, the share of random pairs that are spelt as alike."""
    codes = category_codes(column, len(spelling.table) - 2)

    def likeness(these: Ints, those: Ints) -> Floats:
        return np.einsum("ij,ij->i", spelling.table[these], spelling.table[those])

    random = np.sort(likeness(*np.random.default_rng(0).choice(np.sort(codes), (2, _RANDOM_PAIRS))))
    alike = np.column_stack([likeness(codes, codes[others]) for others in found.T])
    return np.maximum(1 - np.searchsorted(random, alike) / _RANDOM_PAIRS, 1 / (len(column) - 1))
