"""Learn each distance without a fold, and let it vote on that fold."""

from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.core.crowds import Crowds
from nearkin.core.indexes import SpaceIndex
from nearkin.core.members import Member, Space
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.estimators.auto.plan import FitPlan, even_sample
from nearkin.estimators.auto.recipe import BANDWIDTHS, NEIGHBORS
from nearkin.progress import track
from nearkin.rules import Neighbors
from nearkin.rules.exponential import ExponentialKernel
from nearkin.search import map_threads
from nearkin.tables.examples import Examples
from nearkin.views.learned import TrainingPoints, ViewLearner, encode_training_points
from nearkin.views.view import View

_NEGLIGIBLE_WEIGHT = 0.005
_FEWEST_SHARE = 1 / 8


@dataclass(frozen=True, eq=False)
class Candidate:
    """One kind of view, with the members that could be chosen from it."""

    members: list[tuple[Member, ...]]
    """For each of its fits, a member at each bandwidth."""
    votes: Singles
    """Bandwidths × classes (one for regression) × scored rows."""
    width: int
    """The coordinates of all its fits."""
    leaning: float = 1.0
    """A factor on the penalty for leaning on it."""
    odds: float = 1.0
    """A factor on the share that it wins."""


@dataclass(frozen=True, eq=False)
class Split:
    """The folds, and the rows on which members are judged."""

    folds: Ints
    """For every row."""
    sample: Ints
    """The rows that a guide learns from."""
    scored: list[Ints]
    """Rows of the sample, in each of the first folds."""
    stands_for: Floats
    """How many rows each of those represents."""

    @property
    def rows(self) -> Ints:
        return np.concatenate(self.scored)


@dataclass(frozen=True, eq=False)
class _Fold:
    training: TrainingPoints
    searched: Examples
    searched_points: Floats
    own: Ints | None
    """The held-out rows' positions in `searched`; None if they are not in it."""
    held_out_points: Floats
    crowds: Crowds | None


def split_rows(examples: Examples, plan: FitPlan, rng: np.random.Generator) -> Split:
    folds = np.unique(examples.folds(plan.n_folds, rng), return_inverse=True)[1]
    sample = examples.sample(plan.guide_rows or len(examples), rng)
    numbers = np.unique(folds[sample])[: plan.n_fits]
    scored = [
        even_sample(examples, sample[folds[sample] == number], plan.scored_rows, rng)
        for number in numbers
    ]
    return Split(folds, sample, [r for r, _ in scored], np.concatenate([n for _, n in scored]))


def cross_fit(
    rows: NormalisedRows,
    split: Split,
    learners: tuple[ViewLearner, ...],
    plan: FitPlan,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[Candidate]:
    by_fold = []
    for scored in track(split.scored, "Learning distances", len(split.scored)):
        outside = np.flatnonzero(split.folds != split.folds[scored[0]])
        training = _training_points(rows, outside, plan, rng)
        fold = _fold(rows, training, scored, outside, plan.searched_rows, rng)
        # Each learner has its own stream, so that threads cannot change what it draws.
        jobs = zip(learners, repeat(fold), repeat(plan.pace), rng.spawn(len(learners)))
        by_fold.append(map_threads(lambda job: _try(*job), jobs, n_jobs))
    return [
        Candidate(
            [fit.members[0] for fit in fits],
            np.dstack([fit.votes for fit in fits]),
            sum(fit.width for fit in fits),
        )
        for fits in zip(*by_fold, strict=True)
    ]


def _training_points(
    rows: NormalisedRows, outside: Ints, plan: FitPlan, rng: np.random.Generator
) -> TrainingPoints:
    known = rows.tamed.take(even_sample(rows.tamed, outside, plan.counted_rows, rng)[0])
    learned, _ = even_sample(known, np.arange(len(known)), plan.training_rows, rng)
    return encode_training_points(known, learned, rows.class_weights, rng, rows.derived)


def _fold(
    rows: NormalisedRows,
    training: TrainingPoints,
    scored: Ints,
    outside: Ints,
    most: int,
    rng: np.random.Generator,
) -> _Fold:
    """Independent rows hear from all other rows. Related ones hear from none of their own fold."""
    examples = replace(rows.tamed, mass=np.minimum(rows.tamed.mass, rows.voting_mass))
    encode, independent = training.basis.encode, not examples.rows_are_related
    if independent and len(examples) <= most:
        points = encode(examples.cells)
        return _Fold(training, examples, points, scored, points[scored], rows.crowds)
    others = np.delete(np.arange(len(examples)), scored) if independent else outside
    searched = examples.take(np.sort(rng.permutation(others)[:most]))
    held_out = encode(examples.cells[scored])
    return _Fold(training, searched, encode(searched.cells), None, held_out, rows.crowds)


def _try(learner: ViewLearner, fold: _Fold, pace: float, rng: np.random.Generator) -> Candidate:
    training = fold.training
    view = learner.learn(training, pace, rng) if len(training.best(1)) else View(training.basis)
    space = Space(view, p=learner.p, name=learner.name, crowds=fold.crowds)
    points = view.after_basis(fold.searched_points)
    index = SpaceIndex(space, fold.searched, points)
    # Merged copies weigh more than 1, and must not crowd the other neighbours out.
    k = round(NEIGHBORS * fold.searched.total_mass / len(fold.searched)) or 1
    if fold.own is None:
        neighbors = index.search(view.after_basis(fold.held_out_points), k)
    else:
        neighbors = index.search_left_out(fold.own, k)
    gap, prior = usual_gap(neighbors), fold.searched.prior[None, :]
    members, votes = [], []
    for share in BANDWIDTHS:
        member = Member(space, ExponentialKernel(gap * share), k)
        members.append(replace(member, k=_reach(neighbors, member.weigh(neighbors, prior), k)))
        votes.append(neighbors.scores(members[-1].weigh(neighbors, prior)).T)
    return Candidate([tuple(members)], np.array(votes, dtype=np.float32), points.shape[1])


def _reach(neighbors: Neighbors, weights: Floats, k: int) -> int:
    """How many of the k neighbours hold all but a negligible part of the weight."""
    found = neighbors.found
    held = np.cumsum(
        np.bincount(np.minimum(found.before + found.tied, k).astype(np.int64), weights)
    )
    needed = held.searchsorted((1 - _NEGLIGIBLE_WEIGHT) * held[-1])
    return int(min(max(needed, _FEWEST_SHARE * k, 1), k))


def usual_gap(neighbors: Neighbors) -> float:
    distances, starts = neighbors.found.distances, neighbors.found.starts
    gaps = distances[starts[1:] - 1] - distances[starts[:-1]]
    gaps = gaps[gaps > 1e-9]
    return float(np.median(gaps)) if len(gaps) else 1.0
