"""A fitted guide: steps from cells to a score, and the sites at which training rows stand."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, softmax

from nearkin.arrays import Floats, Ints, Singles
from nearkin.numerics.networks import Networks
from nearkin.numerics.trees import Trees
from nearkin.search import PointIndex
from nearkin.tables.copies import cell_hashes
from nearkin.tables.new_values import NONE_NEW, NewValues
from nearkin.views.combined import look_up
from nearkin.views.guides.oblique import ObliqueTrees
from nearkin.views.view import View

_CODE_BITS = 27
_LARGEST = 1e300
_BLOCK_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class CategoryPairs:
    """Replaces the last coordinates, which are category codes, by figures on pairs of them."""

    n_codes: int
    pairs: Ints
    """Pairs × 2 positions among the codes."""
    keys: Ints
    """Sorted `pair_keys` of the combinations that training had."""
    table: Floats
    """A row for each key. Any other combination gets zeros."""

    def apply(self, points: Floats) -> Floats:
        keys = pair_keys(points[:, -self.n_codes :].astype(np.int64), self.pairs)
        return np.hstack([points[:, : -self.n_codes], look_up(self.keys, self.table, keys)])


def pair_keys(codes: Ints, pairs: Ints) -> Ints:
    """Rows × pairs: a number for each combination of a pair and its two codes."""
    firsts = (np.arange(len(pairs)) << _CODE_BITS) + codes[:, pairs[:, 0]]
    return (firsts << _CODE_BITS) + codes[:, pairs[:, 1]]


@dataclass(frozen=True, eq=False)
class NumberPairs:
    """Appends differences and ratios of coordinates."""

    pairs: Ints
    """A row of (first coordinate, second, whether to divide) for each."""

    def apply(self, points: Floats) -> Floats:
        firsts, seconds, divided = self.pairs.T
        return np.hstack([points, combine(points[:, firsts], points[:, seconds], divided > 0)])


def combine(first: Floats, second: Floats, divide: np.ndarray | bool) -> Floats:
    """first − second, or first / second with 0 for a division by zero."""
    with np.errstate(all="ignore"):
        values = np.where(divide, np.where(second != 0, first / second, 0.0), first - second)
    return values.clip(-_LARGEST, _LARGEST, out=values)


@dataclass(frozen=True)
class Given:
    """Sums that came ready-made, as the features from `first` on."""

    first: int

    def add_scores(self, features: Singles, scores: Floats) -> None:
        scores += features[:, self.first : self.first + scores.shape[1]]


Scorer = Trees | ObliqueTrees | Networks


@dataclass(frozen=True, eq=False)
class Score:
    """The sum of the learners, as a number or as probabilities."""

    scorers: tuple[Scorer | Given, ...]
    baseline: Floats
    """One for each output: a single one for numbers and for two classes."""
    classify: bool

    def apply(self, points: Floats) -> Floats:
        features = np.ascontiguousarray(points, dtype=np.float32)
        sums = self.baseline[None].repeat(len(points), axis=0)
        for scorer in self.scorers:
            scorer.add_scores(features, sums)
        return link(sums, self.classify)


def link(sums: np.ndarray, classify: bool) -> np.ndarray:
    if not classify:
        return sums
    return expit(sums) if sums.shape[1] == 1 else softmax(sums, axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class GuideView(View):
    """A query's point holds its score. A training row stands at a site.

    The learners fit their own rows too well, so those stand where the fold that had not seen them
    scored them. They are known by their cells, so rows may be added, removed or sharded freely.
    """

    sites: Floats
    seen_keys: Ints
    """Sorted `cell_hashes` of the rows that were learned from."""
    seen_sites: Ints
    pooled: bool
    """Whether any other row goes to the nearest site too, or stands at its own point."""

    is_a_distance: ClassVar = False

    def __post_init__(self) -> None:
        sites, keys = self.seen_sites, self.seen_keys
        fits = keys.ndim == 1 and sites.shape == keys.shape and self.sites.ndim == 2
        if not (fits and len(keys) and sites.min() >= 0 and sites.max() < len(self.sites)):
            raise ValueError("a guide's sites are inconsistent")

    def training_points(self, cells: Floats, new: NewValues = NONE_NEW) -> Floats:
        keys = cell_hashes(cells, self.basis.sources)
        places = np.minimum(self.seen_keys.searchsorted(keys), len(self.seen_keys) - 1)
        points = self.sites[self.seen_sites[places]]
        unseen = np.flatnonzero(self.seen_keys[places] != keys)
        for start in range(0, len(unseen), _BLOCK_ROWS):
            rows = unseen[start : start + _BLOCK_ROWS]
            own = self.points(cells[rows], new)
            points[rows] = self.sites[nearest_sites(self.sites, own)] if self.pooled else own
        return points


def nearest_sites(sites: Floats, scores: Floats) -> Ints:
    found = PointIndex(sites).search(scores, 1)
    return found.points[found.starts[:-1]]
