"""A few rows as the whole prediction. For a number, each is adjusted by how the guide's score for
the query differs from its own, so that only their own errors are left to average out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.adjustments import Terms, levelled
from nearkin.core.eligibility import Limit
from nearkin.core.indexes import Queries, RowIndex
from nearkin.core.members import Member, Space
from nearkin.estimators.auto.cross_fitting import Split, usual_gap
from nearkin.estimators.auto.guided_votes import Seen, held_out_rows
from nearkin.estimators.auto.guiding import Guide
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.estimators.auto.selection import HeldOutTargets
from nearkin.rules import Rule, Uniform
from nearkin.rules.exponential import ExponentialKernel
from nearkin.tables.examples import Examples
from nearkin.views.guides.likeness import Likeness
from nearkin.views.guides.sites import pool_means
from nearkin.views.view import View

_STRETCHES = (4.0, 1.0)
"""Of the traits beside the score. With adjustments, the score need not be matched."""
_LEAST_FACTOR = 0.02


@dataclass(frozen=True, eq=False)
class Appraisal:
    """From a guide's score to the factor and offset of an adjustment."""

    mean: float
    spread: float
    relative: bool
    """Whether a target is scaled by the ratio of two scores, or moved by their difference."""

    def apply(self, points: Floats) -> Floats:
        values, ones = self.mean + self.spread * points, np.ones(points.shape)
        if self.relative:
            return np.hstack([np.maximum(values / self.mean, _LEAST_FACTOR), 0 * ones])
        return np.hstack([ones, values])


@dataclass(frozen=True)
class Shortlist:
    """What the user asked for."""

    size: int
    limits: tuple[Limit, ...]

    def member(self, view: View, rule: Rule) -> Member:
        return Member(Space(view, name="comparables", limits=self.limits), rule, self.size)


def pick_comparables(
    wanted: Shortlist,
    guide: Guide,
    likeness: Likeness,
    rows: NormalisedRows,
    split: Split,
    targets: HeldOutTargets,
) -> tuple[Member, tuple[View, ...], Floats]:
    """The member, its adjustment, and its held-out vote (classes × scored rows)."""
    sample, (mean, spread) = rows.examples.take(split.sample), rows.unit
    scores = guide.scores[split.sample.searchsorted(split.rows)]

    def adjusted(appraisal: Appraisal) -> tuple[Member, tuple[View, ...], Floats]:
        view = View(guide.view.basis, (*guide.view.steps, appraisal))
        voters = levelled(replace(sample, targets=mean + spread * sample.targets), [view])
        terms = Terms(*appraisal.apply(scores).T)
        return best((m, (view,), (terms.restore(v) - mean) / spread) for m, v in tried(voters))

    def tried(voters: Examples) -> Iterator[tuple[Member, Floats]]:
        return _votes(wanted, guide, likeness, voters, split)

    def best(options: Iterable[tuple[Member, tuple[View, ...], Floats]]) -> Any:
        return min(options, key=lambda option: targets.squared_error(option[2]))

    if sample.n_classes:
        return best((member, (), vote) for member, vote in tried(sample))
    by_differences = adjusted(Appraisal(mean, spread, False))
    # Differences can take a count or a price below zero, and ratios cannot.
    if rows.given.targets.min() >= 0 > (mean + spread * by_differences[2]).min():
        return adjusted(Appraisal(mean, spread, True))
    return by_differences


def _votes(
    wanted: Shortlist, guide: Guide, likeness: Likeness, sample: Examples, split: Split
) -> Iterator[tuple[Member, Floats]]:
    seen = Seen(sample.cells, likeness.basis)
    for own in map(likeness.stretched, _STRETCHES):
        asked = own.step.beside(guide.scores, own.traits)
        numbers = seen.pools(asked, None)
        sites = pool_means(numbers, asked)
        member = wanted.member(seen.view((own.step,), sites, numbers, False), Uniform())
        found = []
        for scored, others in held_out_rows(split):
            index = RowIndex(member.space, sample.take(others), sites[numbers[others]])
            found.append(index.neighbors(Queries(sample.cells[scored]), asked[scored], wanted.size))
        bandwidths = () if sample.n_classes else (2 * usual_gap(found[0]), usual_gap(found[0]))
        for each in (member, *(replace(member, rule=ExponentialKernel(b)) for b in bandwidths)):
            votes = [near.scores(each.weigh(near, sample.prior[None])) for near in found]
            yield each, np.vstack(votes).T
