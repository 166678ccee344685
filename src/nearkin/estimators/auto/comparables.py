"""A few rows as the whole prediction. For a number, each is adjusted by how the guide's score for
the query differs from its own, so that only their own errors are left to average out."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.adjustments import levelled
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
from nearkin.views.guides.likeness import Likeness
from nearkin.views.guides.sites import pool_means
from nearkin.views.view import View

_STRETCHES = (4.0, 1.0)
"""Of the traits beside the score. With adjustments, the score need not be matched."""


@dataclass(frozen=True, eq=False)
class Appraisal:
    """From a guide's score to the factor and offset of an adjustment."""

    mean: float
    spread: float

    def apply(self, points: Floats) -> Floats:
        return np.hstack([np.ones(points.shape), self.mean + self.spread * points])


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
    sample, numeric = rows.examples.take(split.sample), not rows.examples.n_classes
    seen, tried = Seen(sample.cells, likeness.basis), []
    if numeric:
        sample = levelled(sample, [_adjustment(guide, 0.0, 1.0)])
    for own in map(likeness.stretched, _STRETCHES):
        asked = own.step.beside(guide.scores, own.traits)
        numbers = seen.pools(asked, None)
        sites = pool_means(numbers, asked)
        member = wanted.member(seen.view((own.step,), sites, numbers, False), Uniform())
        found = []
        for scored, others in held_out_rows(split):
            index = RowIndex(member.space, sample.take(others), sites[numbers[others]])
            queries = Queries(sample.cells[scored])
            found.append(index.neighbors(queries, asked[scored], wanted.size))
        gap = usual_gap(found[0])
        rules: list[Rule] = [Uniform(), *map(ExponentialKernel, (2 * gap, gap) * numeric)]
        for each in (replace(member, rule=rule) for rule in rules):
            vote = np.vstack([near.scores(each.weigh(near, sample.prior[None])) for near in found])
            if numeric:
                vote += guide.scores[split.sample.searchsorted(split.rows)]
            tried.append((each, vote.T))
    member, vote = min(tried, key=lambda pair: targets.squared_error(pair[1]))
    return member, (_adjustment(guide, *rows.unit),) * numeric, vote


def _adjustment(guide: Guide, mean: float, spread: float) -> View:
    return View(guide.view.basis, (*guide.view.steps, Appraisal(mean, spread)))
