"""From training rows to a member list."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.members import Choice, Member, Space
from nearkin.estimators.auto.blas import one_blas_thread
from nearkin.estimators.auto.cross_fitting import Trials, cross_fit
from nearkin.estimators.auto.plan import make_plan
from nearkin.estimators.auto.recipe import NEIGHBORS, designs_for
from nearkin.estimators.auto.selection import Answers, choose_smoothing, choose_weights
from nearkin.estimators.auto.study_rows import StudyRows, study_rows
from nearkin.rules.exponential import ExponentialKernel
from nearkin.tables.examples import Examples
from nearkin.views.basis import fit_basis
from nearkin.views.view import View

_FEWEST_ROWS = 6
_UNLEARNED_BANDWIDTH = 0.25


@dataclass(frozen=True, eq=False)
class HeldOutVotes:
    rows: Ints
    votes: Floats
    """Rows × classes, before smoothing and class weights; for regression, one column."""


def pick_members(
    examples: Examples,
    class_weights: Floats | None,
    effort: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Choice:
    study = study_rows(examples, class_weights)
    if len(study.examples) < _FEWEST_ROWS or not len(examples.levels):
        return _without_learning(study)
    plan, designs = make_plan(study.examples, effort), designs_for(class_weights is None)
    with one_blas_thread():
        trials = cross_fit(study.examples, study.class_weights, designs, plan, rng, n_jobs)
        return choose(study, trials, plan.coordinates)


def choose(study: StudyRows, trials: Trials, most_coordinates: int) -> Choice:
    votes, answers = trials.votes, _answers(study, trials)
    widths = np.array([sum(trial.width for trial in fits) for fits in trials.by_design])
    shares = choose_weights(votes, answers, widths, most_coordinates)
    vote = np.einsum("vb,vbcr->cr", shares, votes)
    smoothing = choose_smoothing(vote, study.examples.prior, answers, _least_smoothing(study))
    held_out = HeldOutVotes(*study.as_given(trials.rows, vote.T))
    return Choice(_members(trials, shares), smoothing, {"held_out_": held_out})


def _least_smoothing(study: StudyRows) -> float:
    """No class is ruled out: the class frequencies count as at least one more row."""
    return 1 / (len(study.examples) + 1) if study.examples.n_classes else 0.0


def _without_learning(study: StudyRows) -> Choice:
    space = Space(View(fit_basis(study.given, encode="onehot")), name="plain")
    member = Member(
        space, ExponentialKernel(_UNLEARNED_BANDWIDTH), max(NEIGHBORS, len(study.given))
    )
    held_out = HeldOutVotes(np.arange(0), np.empty((0, max(study.given.n_classes, 1))))
    return Choice((member,), _least_smoothing(study), {"held_out_": held_out})


def _answers(study: StudyRows, trials: Trials) -> Answers:
    examples, class_weights = study.examples, study.class_weights
    targets, shares = examples.targets[trials.rows], examples.mass[trials.rows] * trials.stands_for
    if class_weights is None:
        truth = targets[None, :]
    else:
        truth = np.arange(examples.n_classes)[:, None] == targets
        shares = shares * class_weights[targets]
    return Answers(truth.astype(np.float32), shares / (shares.sum() or 1.0), class_weights)


def _members(trials: Trials, shares: Floats) -> tuple[Member, ...]:
    """A chosen view and bandwidth shares its weight among its fits."""
    return tuple(
        replace(member, weight=float(share) / len(fits))
        for fits, by_bandwidth in zip(trials.by_design, shares, strict=True)
        for trial in fits
        for member, share in zip(trial.members, by_bandwidth, strict=True)
        if share
    )
