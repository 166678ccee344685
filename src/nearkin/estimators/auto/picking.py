"""From training rows to a member list."""

from dataclasses import replace

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.members import Choice, Member, Space
from nearkin.estimators.auto.blas import one_blas_thread
from nearkin.estimators.auto.copies import with_copies
from nearkin.estimators.auto.cross_fitting import Candidate, Split, cross_fit, split_rows
from nearkin.estimators.auto.derived import derived_encodings
from nearkin.estimators.auto.guided_votes import band_candidate
from nearkin.estimators.auto.guiding import fit_guide
from nearkin.estimators.auto.normalising import NormalisedRows, normalise_rows
from nearkin.estimators.auto.plan import Plan, make_plan
from nearkin.estimators.auto.recipe import NEIGHBORS, VIEWS
from nearkin.estimators.auto.selection import (
    Costs,
    HeldOutTargets,
    choose_smoothing,
    choose_weights,
)
from nearkin.estimators.calibrating import HeldOutVotes
from nearkin.rules.exponential import ExponentialKernel, FencedKernel
from nearkin.tables.examples import Examples
from nearkin.tables.wild import WIDE_GAP, tame_targets
from nearkin.views.basis import fit_basis
from nearkin.views.guides.boosting import load_lightgbm
from nearkin.views.view import View

_FEWEST_ROWS = 6
_UNLEARNED_BANDWIDTH = 0.25


def pick_members(
    examples: Examples,
    class_weights: Floats | None,
    effort: float,
    guides: bool,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Choice:
    rows = normalise_rows(examples, class_weights)
    if len(rows.examples) < _FEWEST_ROWS or not len(examples.levels):
        return _without_learning(rows)
    plan = make_plan(rows.examples, effort, guides)
    if plan.guide_rows:
        load_lightgbm()  # If it is to fail, it does so before the distances are learned.
    split = split_rows(rows.examples, plan, rng)
    if not split.folds.any():
        return _without_learning(rows)
    with one_blas_thread():
        rows = replace(rows, derived=derived_encodings(rows.tamed, rows.class_weights, effort, rng))
        return choose(rows, split, fit_candidates(rows, split, plan, rng, n_jobs), plan)


def fit_candidates(
    rows: NormalisedRows, split: Split, plan: Plan, rng: np.random.Generator, n_jobs: int | None
) -> list[Candidate]:
    candidates = cross_fit(rows, split, VIEWS, plan, rng, n_jobs)
    guide = fit_guide(rows, split, plan.guide_pace, rng, n_jobs) if plan.guide_rows else None
    return [*candidates, band_candidate(guide, rows, split)] if guide else candidates


def choose(rows: NormalisedRows, split: Split, candidates: list[Candidate], plan: Plan) -> Choice:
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
    if rows.has_wild_targets:
        fence = _fence(rows.given)
        members = tuple(_fenced(member, *fence) for member in members)
    if rows.has_copies:
        members = with_copies(members, rows, split.rows, vote, smoothing, targets)
    held_out = HeldOutVotes(*rows.as_given(split.rows, vote.T))
    return Choice(members, smoothing, {"held_out_": held_out})


def _least_smoothing(rows: NormalisedRows) -> float:
    """No class is ruled out: the class frequencies count as at least one more row."""
    return 1 / (len(rows.examples) + 1) if rows.examples.n_classes else 0.0


def _without_learning(rows: NormalisedRows) -> Choice:
    space = Space(View(fit_basis(rows.given, encode="onehot")), name="plain")
    member = Member(space, ExponentialKernel(_UNLEARNED_BANDWIDTH), max(NEIGHBORS, len(rows.given)))
    return Choice((member,), _least_smoothing(rows))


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
