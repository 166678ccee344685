"""The rows that a guide scored alike, as voters."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import SpaceIndex
from nearkin.core.members import Member, Space
from nearkin.estimators.auto.cross_fitting import Candidate, Split
from nearkin.estimators.auto.guiding import Guide
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.rules.band import Band
from nearkin.views.guides.sites import choose_sites
from nearkin.views.guides.view import GuideView, cell_hashes, nearest_sites
from nearkin.views.mean_targets import category_sums

_BAND = Band(ridge=1e-4)
_BAND_SHARE = 0.3
_LEANING = 0.1
"""A guide is a mix already, so leaning on it is less of a risk than leaning on one distance."""
_SITES, _SITES_FOR_MANY_CLASSES = 64, 128


def band_candidate(guide: Guide, rows: NormalisedRows, split: Split) -> Candidate:
    scores, basis = guide.scores, guide.view.basis
    keys = cell_hashes(rows.examples.cells[split.sample], basis)
    keys, equal, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sites = choose_sites(scores, _SITES if scores.shape[1] == 1 else _SITES_FOR_MANY_CLASSES)
    # Rows with equal cells stand together, even if they were in different folds.
    placed = nearest_sites(sites, category_sums(equal, scores) / counts[:, None])
    view = GuideView(basis, guide.view.steps, sites=sites, seen_keys=keys, seen_sites=placed)
    member = Member(Space(view, name="guide"), _BAND, 1, share=_BAND_SHARE)
    member = member.sized_for(rows.examples.total_mass)
    votes = _held_out_votes(member, rows, split, scores, sites[placed[equal]])
    return Candidate([(member,)], votes.T[None].astype(np.float32), sites.shape[1], _LEANING)


def _held_out_votes(
    member: Member, rows: NormalisedRows, split: Split, scores: Floats, points: Floats
) -> Floats:
    """By the rows of the other folds alone. `scores` and `points` are those of the sample."""
    votes = []
    for scored in split.scored:
        others: Ints = np.flatnonzero(split.folds[split.sample] != split.folds[scored[0]])
        voters = rows.examples.take(split.sample[others])
        sized = member.sized_for(voters.total_mass)
        queries = scores[split.sample.searchsorted(scored)]
        neighbors = SpaceIndex(member.space, voters, points[others]).search(queries, sized.k)
        votes.append(neighbors.scores(sized.weigh(neighbors, voters.prior[None])))
    return np.vstack(votes)
