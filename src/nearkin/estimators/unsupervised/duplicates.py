"""Telling a row that was entered twice from one that is merely the nearest.

No distance can: in a dense region strangers are close, and one mistyped cell puts a copy far off.
Instead, each cell of a pair gets the chance that a random row would come as close in it, and
Fisher's method combines these, with Brown's allowance for columns that go together. All neighbours
are surprising, so a duplicate must be far more so than the row's others, or differ in far fewer
columns than they do.
"""

import numpy as np
from scipy.special import gammaincc
from sklearn.metrics.pairwise import paired_cosine_distances

from nearkin.arrays import Bools, Floats, Ints
from nearkin.core.members import Space
from nearkin.search import NeighborIndex
from nearkin.tables.examples import category_codes
from nearkin.views.basis import Basis
from nearkin.views.spelling import Spelling

_NEAREST, _COLUMN_GROUPS, _NEAREST_WITHOUT_A_GROUP = 8, 3, 3
_FALSE_ALARMS = 0.05  # rows in a table
_RANDOM_PAIRS, _STRANGERS = 20_000, 5_000
_OFTEN, _CONFLICT = 0.25, 3.0
"""Cells conflict if this share of rows is as close. Each conflict but one adds to the surprise
that is needed, or relatives who share an address would count."""
_AGREEMENTS = 5
"""How many more equal cells than other neighbours make up for one that differs."""


def near_duplicates(
    cells: Floats, canonical: Ints, space: Space, n_jobs: int | None
) -> tuple[Ints, Ints, Floats]:
    """Each row that repeats an earlier one, the likeliest such row, and their distance.

    `canonical` lists the rows in an order that owes nothing to the one given.
    """
    if len(cells) < 2:
        return np.arange(0), np.arange(0), np.empty(0)
    basis, points = space.view.basis, space.view.points(cells)
    found = _candidates(points, basis.sources, n_jobs)
    evidence, repeats = _judged(cells, basis, found, _strangers(canonical))
    rows, places = np.nonzero(repeats)
    others = found[rows, places]
    later, earlier = np.maximum(rows, others), np.minimum(rows, others)
    order = np.lexsort((earlier, -evidence[rows, places].round(9), later))
    best = order[np.unique(later[order], return_index=True)[1]]
    return later[best], earlier[best], _distances(points[later[best]], points[earlier[best]], space)


def _judged(cells: Floats, basis: Basis, found: Ints, strangers: Ints) -> tuple[Floats, Bools]:
    """For each pair that was found: minus the log of its cells' chances, and the verdict."""
    n_rows, n_found = found.shape
    pairs = np.hstack([found, strangers])
    evidence, variance = np.zeros(pairs.shape), 0.0
    conflicts, differing = np.zeros((2, *pairs.shape), dtype=np.int32)
    spellings = {e.column: e for e in basis.encodings if isinstance(e, Spelling)}
    for j, column in enumerate(cells.T):
        chances, equal = _chances(column, pairs, ordered=j in basis.numbers)
        if j in spellings:
            chances = np.where(equal, chances, _spelling_chances(spellings[j], column, pairs))
        logs, present = np.log(chances), ~np.isnan(column)
        evidence -= logs
        variance += logs[:, n_found:].var()
        differing += ~equal
        conflicts += ~equal & (chances > _OFTEN) & present[:, None] & present[pairs]
    # So many columns say as much as one independent column would.
    overlap = max(evidence[:, n_found:].var() / (variance or 1.0), 1.0)
    evidence, conflicts, differing = (a[:, :n_found] for a in (evidence, conflicts, differing))
    chance = gammaincc(max(cells.shape[1], 1) / overlap, evidence / overlap)
    surprise = -np.log(np.maximum(chance, 1e-300))
    needed = np.log(n_rows * _NEAREST / _FALSE_ALARMS)
    unlikely = _lead(surprise) > needed + _CONFLICT * np.maximum(conflicts - 1, 0)
    misses = (differing + conflicts) / 2  # A near miss counts half.
    nearly_same = (_lead(-differing) >= _AGREEMENTS * misses) & (_lead(evidence) > needed)
    return evidence, (differing == 0) | unlikely | nearly_same


def _lead(scores: Floats | Ints) -> Floats:
    """Over the lower quartile of the row's pairs, which a few true copies cannot raise."""
    return scores - np.quantile(scores, 0.25, axis=1, keepdims=True)


def _strangers(canonical: Ints) -> Ints:
    """For each row, one or more others at random."""
    ring, n = np.random.default_rng(0).permutation(canonical), len(canonical)
    steps = np.arange(1, min(_STRANGERS // n + 2, n))
    return ring[(np.argsort(ring)[:, None] + steps) % n]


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
