"""The rows that a guide scored alike, as voters: in neighbourhoods from a few dozen rows that
resemble the query, to a wide band that shares only its score."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import SpaceIndex
from nearkin.core.members import Member, Space
from nearkin.estimators.auto.cross_fitting import Candidate, Split
from nearkin.estimators.auto.guiding import Guide
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.rules import Rule
from nearkin.rules.band import Band
from nearkin.tables.copies import cell_hashes
from nearkin.views.basis import Basis
from nearkin.views.guides.likeness import Likeness
from nearkin.views.guides.sites import pool_means, pools
from nearkin.views.guides.view import GuideView
from nearkin.views.view import Step

_RIDGE, _RIDGE_OF_ONE = 1e-4, 0.25
"""The fewer the voters, the sooner a tilt would leave the vote to one or two."""
_FEWEST, _MOST, _GROWTH, _BAND_SHARE = 24, 6000, 2, 0.3
_BY_SCORE = (0.06, 0.3), (0.15, 0.15)
"""Shares of all rows, with the stretch of their traits."""
_SITES = 48
"""About this many hold a neighbourhood, so that a wide one costs no more than a narrow one."""
_EVEN_SIZE = 300
"""Here traits and score count alike. More voters are needed where the score must be finer, so
they are taken more by score."""
_LEANING, _ROWS_FOR_FULL_LEANING = 0.4, 300
"""A guide is a mix already, so leaning on it is less of a risk than leaning on one distance. The
more rows it was blended on, the less."""
_ODDS = 1.4
"""Held-out rows hear one fit of a guide. Queries hear the mean of all, which is better."""


def neighborhoods(
    guide: Guide, likeness: Likeness, rows: NormalisedRows, split: Split, fewest: float
) -> Iterator[Candidate]:
    """The smallest first, from `fewest` voters where the table has as many to spare."""
    if rows.has_wild_targets:
        return  # Held-out rows may all miss one in a small neighbourhood, but not in the band.
    total, scores, step = float(rows.voting_mass.sum()), guide.scores, likeness.step
    seen = Seen(rows.examples.cells[split.sample], likeness.basis)
    # Merged copies weigh more than 1, and must not crowd the other neighbours out.
    unit = rows.examples.mass[~rows.crowded].mean()
    for size, stretch in _sizes(int(np.count_nonzero(~rows.crowded)), fewest):
        own = likeness.stretched(stretch)
        asked, share = step.beside(scores, own.traits), size * unit / total
        pooled = size > 2 * _SITES
        numbers = seen.pools(asked, round(_SITES / share) if pooled else None)
        sites = step.beside(pool_means(numbers, scores), pool_means(numbers, own.traits))
        view = seen.view((own.step,), sites, numbers, pooled)
        space = Space(view, name="guide", crowds=rows.crowds)
        rule = Band(max(_RIDGE, _RIDGE_OF_ONE / size), scores.shape[1], step.angles)
        member = Member(space, rule, max(round(size * unit), 1), share=share if pooled else None)
        yield _candidate(member, rows, split, asked, sites[numbers])


def band(guide: Guide, rows: NormalisedRows, split: Split) -> Candidate:
    """The most voters, which follow the score most closely."""
    return by_score(guide, rows, split, Band(_RIDGE), _BAND_SHARE)


def _sizes(n_rows: int, fewest: float) -> Iterator[tuple[float, float]]:
    """Numbers of voters, each with what their traits count for beside the score."""
    most = max(min(_BAND_SHARE * n_rows, _MOST), _FEWEST)
    # Voters must grow with the rows, or the vote would stop improving; and more rows lie near.
    size = fewest = min(max(fewest, _FEWEST, n_rows**0.5 / 4), most)
    while size <= most:
        yield size, (_EVEN_SIZE / size) ** (1 / 3)
        size *= _GROWTH
    # Where the score is nearly exact, it is a mismatch in it that costs, more than few voters.
    yield from ((min(max(share * n_rows, fewest), _MOST), stretch) for share, stretch in _BY_SCORE)


def by_score(
    guide: Guide, rows: NormalisedRows, split: Split, rule: Rule, share: float
) -> Candidate:
    """A share of all rows, chosen by their scores alone."""
    seen = Seen(rows.examples.cells[split.sample], guide.view.basis)
    numbers = seen.pools(guide.scores, round(_SITES / share))
    sites = pool_means(numbers, guide.scores)
    view = seen.view(guide.view.steps, sites, numbers, True)
    space = Space(view, name="guide", crowds=rows.crowds)
    member = Member(space, rule, 1, share=share).sized_for(rows.examples)
    return _candidate(member, rows, split, guide.scores, sites[numbers])


class Seen:
    """The rows that a guide learned from. Those with equal cells stand together, even if they were
    in different folds."""

    def __init__(self, cells: Floats, basis: Basis) -> None:
        hashes, self._basis = cell_hashes(cells, basis.sources), basis
        self._keys, self._first, self._equal = np.unique(hashes, True, True)

    def pools(self, points: Floats, most: int | None) -> Ints:
        """A site for each row: one of at most so many, or its own."""
        if most is None:
            return self._equal
        numbers = pools(pool_means(self._equal, points)[self._equal], most)
        return np.unique(numbers[self._first][self._equal], return_inverse=True)[1]

    def view(
        self, steps: tuple[Step, ...], sites: Floats, numbers: Ints, pooled: bool
    ) -> GuideView:
        known = {"seen_keys": self._keys, "seen_sites": numbers[self._first]}
        return GuideView(self._basis, steps, sites=sites, pooled=pooled, **known)


def held_out_rows(split: Split) -> Iterator[tuple[Ints, Ints]]:
    """Places in the sample: of each fold's scored rows, and of the other folds' rows."""
    for scored in split.scored:
        others = np.flatnonzero(split.folds[split.sample] != split.folds[scored[0]])
        yield split.sample.searchsorted(scored), others


def _candidate(
    member: Member, rows: NormalisedRows, split: Split, asked: Floats, placed: Floats
) -> Candidate:
    """`asked` and `placed` are the sample's points as queries and as voters."""
    votes = []
    for scored, others in held_out_rows(split):
        known = rows.examples.take(split.sample[others])
        sized = member.sized_for(known, len(asked) / len(others))
        voters = replace(known, mass=rows.voting_mass[split.sample[others]])
        neighbors = SpaceIndex(member.space, voters, placed[others]).search(asked[scored], sized.k)
        votes.append(neighbors.scores(sized.weigh(neighbors, voters.prior[None])))
    stacked = np.vstack(votes).T[None].astype(np.float32)
    leaning = _LEANING * min(_ROWS_FOR_FULL_LEANING / len(asked), 1) ** 0.5
    return Candidate([(member,)], stacked, asked.shape[1], leaning, _ODDS)
