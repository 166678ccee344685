"""From training rows to a member list."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Singles
from nearkin.core.members import Choice, Member, Space
from nearkin.estimators.auto.blas import one_blas_thread
from nearkin.estimators.auto.comparables import Shortlist, pick_comparables
from nearkin.estimators.auto.copies import with_copies
from nearkin.estimators.auto.cross_fitting import Candidate, Split, cross_fit, split_rows
from nearkin.estimators.auto.derived import derived_encodings
from nearkin.estimators.auto.guided_votes import by_score, neighborhoods
from nearkin.estimators.auto.guiding import fit_guide
from nearkin.estimators.auto.normalising import NormalisedRows, normalise_rows
from nearkin.estimators.auto.plan import FitPlan, make_plan
from nearkin.estimators.auto.recipe import NEIGHBORS, VIEWS
from nearkin.estimators.auto.selection import (
    Costs,
    HeldOutTargets,
    choose_smoothing,
    choose_weights,
)
from nearkin.estimators.auto.user_learners import UserLearners
from nearkin.estimators.calibrating import HeldOutVotes
from nearkin.rules import Uniform
from nearkin.rules.exponential import ExponentialKernel, FencedKernel
from nearkin.rules.isotonic import Isotonic
from nearkin.tables.examples import Examples
from nearkin.tables.wild import WIDE_GAP, tame_targets
from nearkin.views.basis import fit_basis
from nearkin.views.guides.boosting import load_lightgbm
from nearkin.views.guides.likeness import fit_likeness
from nearkin.views.view import View

_FEWEST_ROWS = 6
_UNLEARNED_BANDWIDTH = 0.25
_NO_COST = 0.005
"""Of the loss: what fewer voters may add to it. Two seeds differ by as much."""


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
    rows = normalise_rows(examples, class_weights)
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
            best = _mix(rows, split, distances, plan)
            return _nearest(best, shortlist) if shortlist else best.choice()
        sample = rows.tamed.take(split.sample)
        likeness = fit_likeness(sample, guide.view, guide.scores, rows.derived, rng)
        guided = neighborhoods(guide, likeness, rows, split)
        best = best_mix(rows, split, distances, list(guided), plan)
        if not shortlist:
            return best.choice()
        member, adjustments, vote = pick_comparables(
            shortlist, guide, likeness, rows, split, best.targets
        )
    errors = [best.targets.squared_error(each) + 1e-12 for each in (vote, best.vote)]
    cost = (errors[0] / errors[1]) ** (1 if examples.n_classes else 0.5) - 1
    held_out = _held_out(rows, split, vote)
    return Choice((member,), 0.0, {"held_out_": held_out, "voters_cost_": float(cost)}, adjustments)


@dataclass(frozen=True, eq=False)
class Mix:
    rows: NormalisedRows
    split: Split
    targets: HeldOutTargets
    members: tuple[Member, ...]
    vote: Singles
    """Classes × scored rows."""
    smoothing: float

    @property
    def losses(self) -> Floats:
        prior = self.rows.examples.prior[:, None]
        return self.targets.losses((1 - self.smoothing) * self.vote + self.smoothing * prior)

    def choice(self) -> Choice:
        rows, scored, members = self.rows, self.split.rows, self.members
        if rows.has_wild_targets:
            fence = _fence(rows.given)
            members = tuple(_fenced(member, *fence) for member in members)
        if rows.has_copies:
            members = with_copies(members, rows, scored, self.vote, self.smoothing, self.targets)
        held_out = _held_out(rows, self.split, self.vote)
        return Choice(members, self.smoothing, {"held_out_": held_out})


def _mix(rows: NormalisedRows, split: Split, candidates: list[Candidate], plan: FitPlan) -> Mix:
    votes = np.concatenate([candidate.votes for candidate in candidates])
    views = np.repeat(np.arange(len(candidates)), [len(c.votes) for c in candidates])
    targets = _targets(rows, split)
    widths = np.array([candidate.width for candidate in candidates])
    costs = Costs(widths, plan.coordinates, np.array([c.leaning for c in candidates]))
    shares = choose_weights(votes, views, targets, costs)
    vote = np.einsum("m,mcr->cr", shares, votes)
    smoothing = choose_smoothing(vote, rows.examples.prior, targets, _least_smoothing(rows))
    members = tuple(
        member
        for view, candidate in enumerate(candidates)
        for member in _members(candidate, shares[views == view], plan.spaces)
    )
    return Mix(rows, split, targets, members, vote, smoothing)


def best_mix(
    rows: NormalisedRows,
    split: Split,
    distances: list[Candidate],
    guided: list[Candidate],
    plan: FitPlan,
) -> Mix:
    """With the first of the `guided` neighbourhoods, the smallest, that costs no accuracy."""
    mixes = [_mix(rows, split, [*distances, *one], plan) for one in [[c] for c in guided] or [[]]]
    losses = np.array([each.losses for each in mixes])
    excess = (losses / (losses.min(axis=0) + 1e-12)).max(axis=1)
    return mixes[np.argmax(excess <= max(1 + _NO_COST, excess.min()))]


def _held_out(rows: NormalisedRows, split: Split, vote: np.ndarray) -> HeldOutVotes:
    given, votes = rows.as_given(split.rows, vote.T)
    return HeldOutVotes(given, votes, split.folds[rows.merged_into[given]])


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
    best = _mix(rows, split, [by_score(guide, rows, split, Isotonic(True), 1.0)], plan)
    member = replace(best.members[0], rule=Isotonic(rising))
    return Choice((member,), best.smoothing, {"held_out_": _held_out(rows, split, best.vote)})


def _nearest(best: Mix, shortlist: Shortlist) -> Choice:
    """Without a guide there is nothing to adjust by, so the leading distance serves as it is."""
    space = max(best.members, key=lambda member: member.weight).space
    member = shortlist.member(space.view, Uniform())
    return Choice((replace(member, space=replace(member.space, p=space.p)),))


def _least_smoothing(rows: NormalisedRows) -> float:
    """No class is ruled out: the class frequencies count as at least one more row."""
    return 1 / (len(rows.examples) + 1) if rows.examples.n_classes else 0.0


def _without_learning(rows: NormalisedRows, shortlist: Shortlist | None, level: bool) -> Choice:
    """A plain vote of near rows or, where it must be `level`, of all rows alike."""
    space = Space(View(fit_basis(rows.given, encode="onehot")), name="plain")
    if shortlist:
        return Choice((shortlist.member(space.view, Uniform()),))
    member = Member(space, ExponentialKernel(_UNLEARNED_BANDWIDTH), max(NEIGHBORS, len(rows.given)))
    return Choice((member,), 1.0 if level else _least_smoothing(rows))


def _targets(rows: NormalisedRows, split: Split) -> HeldOutTargets:
    examples, class_weights, scored = rows.tamed, rows.class_weights, split.rows
    targets, shares = examples.targets[scored], examples.mass[scored] * split.stands_for
    if class_weights is None:
        truth = targets[None, :].astype(np.float32)
    else:
        truth = (np.arange(examples.n_classes)[:, None] == targets).astype(np.float32)
        shares = shares * class_weights[targets]
    shares = shares / (shares.sum() or 1.0)
    units = None if examples.groups is None else examples.units
    by_unit = shares if units is None else np.bincount(units[scored], shares)
    return HeldOutTargets(truth, shares, class_weights, float(by_unit @ by_unit))


def _fence(given: Examples) -> tuple[float, float]:
    usual = tame_targets(given).targets
    low, high = float(usual.min()), float(usual.max())
    margin = WIDE_GAP / 2 * (high - low)  # halfway across the gap
    return low - margin, high + margin


def _fenced(member: Member, low: float, high: float) -> Member:
    """Distances were judged without wild targets, so those must not spread through them. A
    guide may not look at targets, and was judged with them as they are."""
    if isinstance(member.rule, ExponentialKernel):
        return replace(member, rule=FencedKernel(member.rule.bandwidth, low, high))
    return member


def _members(candidate: Candidate, shares: Floats, spaces: float) -> list[Member]:
    """Each chosen bandwidth shares its weight among the view's fits. A light view keeps only some
    of them, as their differences would hardly show."""
    fits = candidate.members[: int(np.ceil(round(shares.sum() * spaces, 6)))]
    return [
        replace(member, weight=float(share) / len(fits))
        for members in fits
        for member, share in zip(members, shares, strict=True)
        if share
    ]
