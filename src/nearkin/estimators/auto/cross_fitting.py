"""Learn each view without a fold, and let it vote on that fold."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints, Singles
from nearkin.core.indexes import SpaceIndex
from nearkin.core.members import Member, Space
from nearkin.estimators.auto.plan import Plan, even_sample
from nearkin.estimators.auto.recipe import BANDWIDTHS, NEIGHBORS
from nearkin.progress import track
from nearkin.rules import Neighbors
from nearkin.rules.exponential import ExponentialKernel
from nearkin.search import map_threads
from nearkin.tables.examples import Examples
from nearkin.views.learned import Design, Lesson, prepare_lesson
from nearkin.views.view import View


@dataclass(frozen=True, eq=False)
class Trial:
    """One design on one fold: a member at each bandwidth, and their votes on the fold."""

    members: tuple[Member, ...]
    votes: Singles
    """Bandwidths × classes (one for regression) × rows."""
    width: int


@dataclass(frozen=True, eq=False)
class Trials:
    by_design: list[list[Trial]]
    """For each design, its trial on each fold."""
    rows: Ints
    """The rows that were voted on, fold after fold."""
    stands_for: Floats
    """How many rows of the table each of those represents."""

    @property
    def votes(self) -> Singles:
        """Designs × bandwidths × classes × rows."""
        return np.stack([np.dstack([trial.votes for trial in row]) for row in self.by_design])


@dataclass(frozen=True, eq=False)
class Fold:
    lesson: Lesson
    searched: Examples
    searched_points: Floats
    own: Ints | None
    """The held-out rows' positions in `searched`; None if they are not in it."""
    held_out_points: Floats


def cross_fit(
    examples: Examples,
    class_weights: Floats | None,
    designs: tuple[Design, ...],
    plan: Plan,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Trials:
    numbers = examples.folds(plan.n_folds, rng)
    by_fold, scored = [], []
    for number in track(range(plan.n_fits), "Learning views", plan.n_fits):
        inside, outside = np.flatnonzero(numbers == number), np.flatnonzero(numbers != number)
        rows, stands_for = even_sample(examples, inside, plan.scored_rows, rng)
        lesson = _lesson(examples, outside, class_weights, plan, rng)
        fold = _fold(examples, lesson, rows, plan.searched_rows, rng)
        by_fold.append(_try_each(designs, fold, plan.pace, rng, n_jobs))
        scored.append((rows, stands_for))
    rows, stands_for = map(np.concatenate, zip(*scored, strict=True))
    return Trials([list(trials) for trials in zip(*by_fold, strict=True)], rows, stands_for)


def _lesson(
    examples: Examples,
    rows: Ints,
    class_weights: Floats | None,
    plan: Plan,
    rng: np.random.Generator,
) -> Lesson:
    known = examples.take(even_sample(examples, rows, plan.counted_rows, rng)[0])
    taught, _ = even_sample(known, np.arange(len(known)), plan.lesson_rows, rng)
    return prepare_lesson(known, taught, class_weights)


def _fold(
    examples: Examples, lesson: Lesson, rows: Ints, most: int, rng: np.random.Generator
) -> Fold:
    encode = lesson.basis.encode
    if len(examples) <= most:
        points = encode(examples.cells)
        return Fold(lesson, examples, points, rows, points[rows])
    others = np.delete(np.arange(len(examples)), rows)
    searched = examples.take(np.sort(rng.permutation(others)[:most]))
    return Fold(lesson, searched, encode(searched.cells), None, encode(examples.cells[rows]))


def _try_each(
    designs: tuple[Design, ...],
    fold: Fold,
    pace: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[Trial]:
    # Each design has its own stream, so that threads cannot change what it draws.
    jobs = zip(designs, rng.spawn(len(designs)), strict=True)
    return map_threads(lambda job: _try(job[0], fold, pace, job[1]), jobs, n_jobs)


def _try(design: Design, fold: Fold, pace: float, rng: np.random.Generator) -> Trial:
    lesson = fold.lesson
    view = design.learn(lesson, pace, rng) if len(lesson.best(1)) else View(lesson.basis)
    space = Space(view, p=design.p, name=design.name)
    points = view.after_basis(fold.searched_points)
    index = SpaceIndex(space, fold.searched, points)
    # Merged copies weigh more than 1, and must not crowd the other neighbours out.
    k = round(NEIGHBORS * fold.searched.total_mass / len(fold.searched)) or 1
    if fold.own is None:
        neighbors = index.search(view.after_basis(fold.held_out_points), k)
    else:
        neighbors = index.search_left_out(fold.own, k)
    gap = _usual_gap(neighbors)
    members = tuple(Member(space, ExponentialKernel(gap * share), k) for share in BANDWIDTHS)
    prior = fold.searched.prior[None, :]
    votes = [neighbors.scores(member.weigh(neighbors, prior)).T for member in members]
    return Trial(members, np.array(votes, dtype=np.float32), points.shape[1])


def _usual_gap(neighbors: Neighbors) -> float:
    distances, starts = neighbors.found.distances, neighbors.found.starts
    gaps = distances[starts[1:] - 1] - distances[starts[:-1]]
    gaps = gaps[gaps > 1e-9]
    return float(np.median(gaps)) if len(gaps) else 1.0
