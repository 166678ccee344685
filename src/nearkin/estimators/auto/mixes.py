"""Candidates weighed by their held-out votes, and made into members."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Singles
from nearkin.core.members import Choice, Member
from nearkin.estimators.auto.copies import with_copies
from nearkin.estimators.auto.cross_fitting import Candidate, Split
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.estimators.auto.plan import FitPlan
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

_OF_THE_GAIN, _OF_THE_LOSS = 0.005, (0.0011, 0.016)
"""What fewer voters may cost. On a noisy table, little of the loss is all that a model gains."""
_LEEWAY = 1.5
"""Held-out losses are noisy, so they may show this much more, or else what chance could."""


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
        held_out = held_out_votes(rows, self.split, self.vote)
        return Choice(members, self.smoothing, {"held_out_": held_out})


def mix_of(rows: NormalisedRows, split: Split, candidates: list[Candidate], plan: FitPlan) -> Mix:
    votes = np.concatenate([candidate.votes for candidate in candidates])
    views = np.repeat(np.arange(len(candidates)), [len(c.votes) for c in candidates])
    targets = _targets(rows, split)
    widths = np.array([candidate.width for candidate in candidates])
    costs = Costs(widths, plan.coordinates, np.array([c.leaning for c in candidates]))
    shares = choose_weights(votes, views, targets, costs)
    shares *= np.array([candidate.odds for candidate in candidates])[views]
    shares /= shares.sum()
    vote = np.einsum("m,mcr->cr", shares, votes)
    smoothing = choose_smoothing(vote, rows.examples.prior, targets, least_smoothing(rows))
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
    band: Candidate,
    neighborhoods: Callable[[float], Iterable[Candidate]],
    plan: FitPlan,
) -> Mix:
    """With the first of the `neighborhoods` that costs no accuracy, or else with the `band`.

    The mean of k targets adds about 1 / k to the squared error, which few held-out rows cannot
    show, and about twice that to the log loss of several classes. So `neighborhoods` is told the
    fewest voters that can be afforded.
    """
    widest = mix_of(rows, split, [*distances, band], plan)
    losses, guessing = widest.losses, replace(widest, smoothing=1.0).losses
    allowed = np.clip(_OF_THE_GAIN * (guessing - losses), *np.outer(_OF_THE_LOSS, losses)) + 1e-12
    chance = widest.targets.chance(losses, guessing)
    fewest = losses[0] / allowed[0] * (2 if rows.examples.n_classes > 2 else 1)
    most = losses + np.maximum(_LEEWAY * allowed, chance)
    mixes = (mix_of(rows, split, [*distances, each], plan) for each in neighborhoods(fewest))
    return next((mix for mix in mixes if (mix.losses <= most).all()), widest)


def held_out_votes(rows: NormalisedRows, split: Split, vote: np.ndarray) -> HeldOutVotes:
    """But for crowds: their own copies vote on them, and one miss would count hundreds of times."""
    usual = ~rows.crowded[split.rows]
    given, votes = rows.as_given(split.rows[usual], vote.T[usual])
    return HeldOutVotes(given, votes, split.folds[rows.merged_into[given]])


def least_smoothing(rows: NormalisedRows) -> float:
    """No class is ruled out: the class frequencies count as at least one more row."""
    return 1 / (len(rows.examples) + 1) if rows.examples.n_classes else 0.0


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
