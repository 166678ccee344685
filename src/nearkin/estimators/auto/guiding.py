"""Fit the learners of a guide on the folds, and blend them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.mixing import choose_mix, leaning_penalties
from nearkin.estimators.auto import recipe
from nearkin.estimators.auto.cross_fitting import Split
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.estimators.auto.plan import guide_folds, guide_work
from nearkin.estimators.auto.user_learners import UserLearners, blended
from nearkin.numerics.networks import Networks
from nearkin.numerics.trees import Trees
from nearkin.progress import track
from nearkin.views.encodings import Encoding
from nearkin.views.guides.boosting import Boosting, sum_trees
from nearkin.views.guides.combinations import find_combinations
from nearkin.views.guides.features import Features, make_features
from nearkin.views.guides.heavy_tails import as_means, forgiving
from nearkin.views.guides.networks import NetworkTraining
from nearkin.views.guides.number_pairs import find_pairs
from nearkin.views.guides.skew import log_scale_of
from nearkin.views.guides.task import CrossFitted, Task
from nearkin.views.guides.view import Given, Score, Scorer
from nearkin.views.outside import Outside
from nearkin.views.scaling import Affine
from nearkin.views.view import View

Learner = Boosting | NetworkTraining

_MOST_LEARNERS = 7
_LEAST_STEPS = 0.75
"""Of those that the last of its kind took. A learner that can afford fewer would get no weight."""
_NOISE_FOR_LONG_TRAINING = 0.5
_ROWS_TO_PLACE_BENDS = 600
"""On fewer, a second opinion that fits no thresholds adds more than one that does."""
_SETUP_WORK = 0.03
"""For each feature of each row, in each fit."""
_PILOT_SHARE, _SHARE_FOR_HEAVY_TAILS = 0.06, 0.4
_ROWS_FOR_MORE_LEAVES, _MOST_GROWTH = 2000, 6.35
_ROWS_FOR_WIDE_NETWORKS = 3000
_STARTS = 150
_LEANING = 0.4
"""Each learner is a mean of several fits, so leaning on one is a smaller risk."""


@dataclass(frozen=True, eq=False)
class Guide:
    view: View
    """Its points are the scores: a standardised number, the second of two classes' probability,
    or each class's."""
    scores: Floats
    """Of the split's sample, each from the fits that had not seen the row."""


@dataclass(eq=False)
class _Course:
    """A guide in the making: what its learners read, their fits so far, and the work left."""

    task: Task
    features: Features
    work: float
    pace: float
    rng: np.random.Generator
    n_jobs: int | None
    fits: list[CrossFitted] = field(default_factory=list)

    def fit(self, learner: Learner, share: float, eased: Task | None = None) -> CrossFitted | None:
        """With at most `share` of the work that is left. What it does not use is left to others.
        `eased` is the task under a more forgiving loss."""
        task, n_folds = eased or self.task, len(self.task.splits)
        setup = _SETUP_WORK * n_folds * len(task.folds) * self.features.width
        each = n_folds * learner.step_work(task, self.features)
        usual = learner.usual_steps(task) * self.pace
        steps, kind = min(usual, share * self.work / each), isinstance(learner, NetworkTraining)
        needed = [fit.steps for fit in self.fits if isinstance(fit.scorer, Networks) == kind]
        if needed and steps < _LEAST_STEPS * min(needed[-1], usual):
            return None
        fit = learner.cross_fit(task, self.features, int(steps) + 1, self.rng, self.n_jobs)
        self.work = max(self.work - setup - each * fit.steps, 0)
        self.fits.append(as_means(fit, self.task) if eased else fit)
        return self.fits[-1]

    def widen(self, features: Features, at: int) -> None:
        """Read `features`, whose new ones stand from `at` on."""
        count, self.features = features.width - self.features.width, features
        self.fits = [fit.skipping(at, count) for fit in self.fits]

    def weights(self) -> Floats:
        return _blend(self.task, [fit.held_out for fit in self.fits])

    def held_out(self) -> Floats:
        return np.tensordot(self.weights(), [fit.held_out for fit in self.fits], 1)

    def noise(self) -> float:
        """The share of the loss of guessing that the fits so far leave."""
        held_out = self.held_out()
        left, guessing = self.task.loss(held_out), self.task.loss(0 * held_out)
        return float(np.clip(left / (guessing + 1e-12), 0, 1))

    def suited(self, network: NetworkTraining) -> NetworkTraining:
        """To the size of the table, and to what the last trees found in it."""
        wide = len(self.task.folds) * min(self.pace, 2) ** 2 >= _ROWS_FOR_WIDE_NETWORKS
        width = max(network.width, 32 * (2 + wide + (self.pace > 2)))
        gains = next(fit.gains for fit in self.fits[::-1] if fit.gains is not None)
        return replace(network, noise=self.noise(), width=width, gains=gains)

    def weight_of_trees(self) -> float:
        return float(self.weights() @ [not isinstance(fit.scorer, Networks) for fit in self.fits])


def fit_guide(
    rows: NormalisedRows,
    split: Split,
    pace: float,
    rng: np.random.Generator,
    n_jobs: int | None,
    directions: Mapping[int, int] | None = None,
    users: UserLearners | None = None,
) -> Guide | None:
    """None where there is nothing to learn from. `directions` bind the score, by column."""
    examples = rows.tamed.take(split.sample)
    folds = examples.folds(guide_folds(examples, split.folds.max() + 1), rng)
    task = Task(examples, np.unique(folds, return_inverse=True)[1])
    if len(task.splits) < 2 or not np.ptp(examples.targets):
        return None
    course = _pilot(task, rows, pace, rng, n_jobs, directions or {})
    if course is None:
        return None
    task = course.task
    theirs = list(users.cross_fit(task, rows)) if users else []
    for _ in track(_fit_learners(course), "Fitting guides", _MOST_LEARNERS):
        pass
    features, n_ours = course.features, len(course.fits)
    held_out = [fit.held_out for fit in course.fits] + [sums for _, sums in theirs]
    weights = _blend(task, held_out)
    scores = task.scores(np.tensordot(weights, held_out, 1))
    scorers: Any = _weighted([fit.scorer for fit in course.fits], weights[:n_ours])
    if users and weights[n_ours:].any():
        read, width = blended([fits for fits, _ in theirs], weights[n_ours:]), scores.shape[1]
        outside = Outside(users.schema, examples.columns, read, width)
        features = features.with_first(outside, Affine(np.zeros(width), np.ones(width), np.inf))
        at = features.first_encoded
        scorers = (*(scorer.skipping(at, width) for scorer in scorers), Given(at))
    offset = weights[:n_ours] @ [fit.offset for fit in course.fits]
    score = Score(scorers, task.baseline + offset, task.classify)
    steps = (*features.steps, features.scaling, score, *filter(None, [task.log_scale]))
    return Guide(View(features.basis, steps), scores)


def _pilot(
    task: Task,
    rows: NormalisedRows,
    pace: float,
    rng: np.random.Generator,
    n_jobs: int | None,
    directions: Mapping[int, int],
) -> _Course | None:
    """Shallow trees. They try a skewed target on both scales, and the smaller errors win."""
    targets = task.examples.targets
    varied = all(np.ptp(targets[inside]) for inside, _ in task.splits)  # Zeros alone have no log.
    log_scale = log_scale_of(targets, *rows.unit) if varied and not task.classify else None
    best, least, work = None, np.inf, guide_work(task, pace)
    for tried in [task, replace(task, log_scale=log_scale)] if log_scale else [task]:
        course = _Course(
            tried, _features(tried, rows.derived, directions, rng), work, pace, rng, n_jobs
        )
        if not np.ptp(course.features.by_fold[0], axis=0).any():
            return None
        course.fit(recipe.SHALLOW_TREES, _PILOT_SHARE)
        # A few squared errors would decide alone, and absolute ones would favour the median.
        errors = np.abs(tried.scores(course.fits[0].held_out) - task.outcomes) ** 1.5
        if (error := float(task.weights @ errors[:, 0])) < least:
            best, least = course, error
        work = course.work
    return best and replace(best, work=work)


def _features(
    task: Task,
    derived: tuple[Encoding, ...],
    directions: Mapping[int, int],
    rng: np.random.Generator,
) -> Features:
    """A column with a direction is read only as it is, and not by its cycles or gaps."""
    free = [e for e in derived if not directions.keys() & {e.column, getattr(e, "since", None)}]
    features = make_features(task, tuple(free), rng)
    if not directions:
        return features
    signs = np.zeros(features.width, np.int64)
    signs[features.basis.numbers.searchsorted(list(directions))] = list(directions.values())
    return replace(features, directions=signs)


def _fit_learners(course: _Course) -> Iterator[object]:
    """Trees and a network first. What they show decides which others are worth the rest."""
    (n_rows, n_outputs), pilot = course.task.outcomes.shape, course.fits[0]
    yield pilot
    if course.features.directions is not None:  # Only trees can keep to them.
        yield course.fit(recipe.DEEP_TREES, 0.8)
        yield course.fit(recipe.RANDOM_TREES, 1.0)
        return
    _add_pairs(course, pilot)
    # Mean targets are noisy, so they are sought in what a network missed too, if there is time.
    if hurried := pilot.ran_out and pilot.steps < recipe.SHALLOW_TREES.rounds * course.pace / 2:
        _add_combinations(course)
    yield (network := course.fit(course.suited(recipe.FREE_NETWORK), 0.25))
    if not hurried:
        _add_combinations(course)
    growth = max(n_rows / n_outputs / _ROWS_FOR_MORE_LEAVES, 1) ** 0.5 if pilot.ran_out else 1
    scarce = n_rows < _ROWS_TO_PLACE_BENDS
    deep = recipe.RANDOM_TREES if scarce else _grown(recipe.DEEP_TREES, growth)
    yield course.fit(deep, 0.8 if hurried else 0.5)
    trees = course.weight_of_trees()
    unfinished = network and network.ran_out and course.noise() < _NOISE_FOR_LONG_TRAINING
    another = course.suited(recipe.LONG_NETWORK if unfinished else recipe.CAUTIOUS_NETWORK)
    others: list[tuple[Learner, float]] = [
        (replace(recipe.PLAIN_NETWORK, noise=another.noise) if scarce else another, 1 - trees),
        (_grown(recipe.OBLIQUE_TREES, min(growth, _MOST_GROWTH) ** 0.5), trees),
    ]
    (first, weight), (second, _) = sorted(others, key=lambda other: -other[1])
    yield course.fit(first, weight)
    if hurried:
        return
    yield course.fit(second, 1.0)
    yield from _fit_forgiving(
        course, recipe.LONG_NETWORK if unfinished else recipe.FORGIVING_NETWORK, deep
    )


def _fit_forgiving(course: _Course, network: NetworkTraining, trees: Boosting) -> Iterator[object]:
    """Where errors have heavy tails: a network that forgives them and, if it leads, such trees."""
    if eased := forgiving(course.task, course.held_out()):
        course.work += _SHARE_FOR_HEAVY_TAILS * guide_work(eased, course.pace)
        yield (fit := course.fit(course.suited(network), 1.0, eased))
        # LightGBM has no forgiving loss for effects that multiply.
        if fit and not eased.log_scale and course.weights()[-1] >= 0.5:
            yield course.fit(trees, 1.0, eased)


def _grown(trees: Boosting, growth: float) -> Boosting:
    """More rows bear more and fuller leaves, for longer. Past a size, they bear longer steps."""
    size = min(growth, _MOST_GROWTH)
    return replace(
        trees,
        leaves=round(trees.leaves * size),
        leaf_rows=round(trees.leaf_rows * growth**1.07),
        column_share=trees.column_share / size**0.17,
        rounds=round(trees.rounds * size**0.4),
        rate=trees.rate * (growth / size) ** 0.4,
    )


def _add_pairs(course: _Course, pilot: CrossFitted) -> None:
    task, features = course.task, course.features
    numbers = replace(features.basis, encodings=()).encode(task.examples.cells)[:, features.numbers]
    usage = np.asarray(pilot.gains).sum(axis=0)[features.numbers]
    pairs, used = find_pairs(task, numbers, usage, pilot.held_out, course.rng)
    if len(pairs):
        course.widen(features.with_pairs(numbers, pairs, used), features.width)


def _add_combinations(course: _Course) -> None:
    task, old, held_out = course.task, course.features, course.held_out()
    n_starts = int(min(_STARTS, len(held_out) / 10) * course.pace) + 1
    if found := find_combinations(task, held_out, n_starts, course.rng):
        course.widen(old.with_combinations(task, found, course.rng), old.first_encoded)


def _blend(task: Task, held_out: list[Floats]) -> Floats:
    def losses(answers: Floats, part: float, base: Floats) -> Floats:
        return np.array([task.loss(base + part * sums) for sums in answers])

    units = None if task.examples.groups is None else task.examples.units
    n_units = len(task.folds) if units is None else units.max() + 1
    row_loss = _LEANING * min(map(task.loss, held_out)) / n_units
    penalties = partial(leaning_penalties, row_loss=row_loss)
    return choose_mix(np.array(held_out), losses, penalties, 2 * len(held_out))


def _weighted(scorers: list[Scorer], weights: Floats) -> tuple[Scorer, ...]:
    chosen = [s.times(float(weight)) for s, weight in zip(scorers, weights, strict=True) if weight]
    trees = [scorer for scorer in chosen if isinstance(scorer, Trees)]
    others = [scorer for scorer in chosen if not isinstance(scorer, Trees)]
    return (*([sum_trees(trees)] if trees else []), *others)
