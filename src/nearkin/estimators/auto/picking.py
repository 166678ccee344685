"""From training rows to a member list."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.members import Choice, Member, Space
from nearkin.estimators.auto.blas import one_blas_thread
from nearkin.estimators.auto.comparables import Shortlist, pick_comparables
from nearkin.estimators.auto.cross_fitting import Split, cross_fit, split_rows
from nearkin.estimators.auto.derived import derived_encodings
from nearkin.estimators.auto.guided_votes import band, by_score, neighborhoods
from nearkin.estimators.auto.guiding import fit_guide
from nearkin.estimators.auto.mixes import Mix, best_mix, held_out_votes, least_smoothing, mix_of
from nearkin.estimators.auto.normalising import NormalisedRows, normalise_rows
from nearkin.estimators.auto.plan import FitPlan, make_plan
from nearkin.estimators.auto.recipe import NEIGHBORS, VIEWS
from nearkin.estimators.auto.user_learners import UserLearners
from nearkin.rules import Uniform
from nearkin.rules.exponential import ExponentialKernel
from nearkin.rules.isotonic import Isotonic
from nearkin.tables.examples import Examples
from nearkin.views.basis import fit_basis
from nearkin.views.guides.boosting import load_lightgbm
from nearkin.views.guides.likeness import fit_likeness
from nearkin.views.view import View

_FEWEST_ROWS = 6
_UNLEARNED_BANDWIDTH = 0.25


def pick_members(
    examples: Examples,
    class_weights: Floats | None,
    effort: float,
    guides: bool | UserLearners,
    rng: np.random.Generator,
    n_jobs: int | None,
    shortlist: Shortlist | None,
    directions: Mapping[int, int],
) -> Choice:
    # These leave no room for a vote of copies, so there the guide must know a crowd itself.
    rows = normalise_rows(
        examples, class_weights, spread_crowds=bool(guides and (directions or shortlist))
    )
    if len(rows.examples) < _FEWEST_ROWS or not len(examples.levels):
        return _without_learning(rows, shortlist, bool(directions))
    plan = make_plan(rows.examples, effort, bool(guides))
    if plan.guide_rows:
        load_lightgbm()  # If it is to fail, it does so before the distances are learned.
    split = split_rows(rows.examples, plan, rng)
    if not split.folds.any():
        return _without_learning(rows, shortlist, bool(directions))
    with one_blas_thread():
        rows = replace(rows, derived=derived_encodings(rows.tamed, rows.class_weights, effort, rng))
        if directions:
            return _monotonic(rows, split, plan, directions, rng, n_jobs)
        distances = cross_fit(rows, split, VIEWS, plan, rng, n_jobs)
        users = guides if isinstance(guides, UserLearners) else None
        guide = fit_guide(rows, split, plan.guide_pace, rng, n_jobs, {}, users) if guides else None
        if guide is None:
            best = mix_of(rows, split, distances, plan)
            return _nearest(best, shortlist) if shortlist else best.choice()
        sample = rows.tamed.take(split.sample)
        likeness = fit_likeness(sample, guide.view, guide.scores, rows.derived, rng)
        smaller = partial(neighborhoods, guide, likeness, rows, split)
        best = best_mix(rows, split, distances, band(guide, rows, split), smaller, plan)
        if not shortlist:
            return best.choice()
        member, adjustments, vote = pick_comparables(
            shortlist, guide, likeness, rows, split, best.targets
        )
    errors = [best.targets.squared_error(each) + 1e-12 for each in (vote, best.vote)]
    cost = (errors[0] / errors[1]) ** (1 if examples.n_classes else 0.5) - 1
    held_out = held_out_votes(rows, split, vote)
    return Choice((member,), 0.0, {"held_out_": held_out, "voters_cost_": float(cost)}, adjustments)


def _monotonic(
    rows: NormalisedRows,
    split: Split,
    plan: FitPlan,
    directions: Mapping[int, int],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Choice:
    """Near rows could undo the order, so the one member votes by a score that keeps it."""
    rising = not len(rows.codes) or bool(rows.codes[-1])  # The guide numbers classes its own way.
    signs = {
        column: direction if rising else -direction for column, direction in directions.items()
    }
    if not (guide := fit_guide(rows, split, plan.guide_pace, rng, n_jobs, signs)):
        return _without_learning(rows, None, True)
    best = mix_of(rows, split, [by_score(guide, rows, split, Isotonic(True), 1.0)], plan)
    member = replace(best.members[0], rule=Isotonic(rising))
    return Choice((member,), best.smoothing, {"held_out_": held_out_votes(rows, split, best.vote)})


def _nearest(best: Mix, shortlist: Shortlist) -> Choice:
    """Without a guide there is nothing to adjust by, so the leading distance serves as it is."""
    space = max(best.members, key=lambda member: member.weight).space
    member = shortlist.member(space.view, Uniform())
    return Choice((replace(member, space=replace(member.space, p=space.p)),))


def _without_learning(rows: NormalisedRows, shortlist: Shortlist | None, level: bool) -> Choice:
    """A plain vote of near rows or, where it must be `level`, of all rows alike."""
    space = Space(View(fit_basis(rows.given, encode="onehot")), name="plain")
    if shortlist:
        return Choice((shortlist.member(space.view, Uniform()),))
    member = Member(space, ExponentialKernel(_UNLEARNED_BANDWIDTH), max(NEIGHBORS, len(rows.given)))
    return Choice((member,), 1.0 if level else least_smoothing(rows))
