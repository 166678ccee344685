"""Fit the learners of a guide on the folds, and blend them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from nearkin.arrays import Floats
from nearkin.core.mixing import choose_mix, leaning_penalties
from nearkin.estimators.auto import recipe
from nearkin.estimators.auto.cross_fitting import Split
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.numerics.networks import Networks
from nearkin.numerics.trees import Trees
from nearkin.progress import track
from nearkin.views.guides.boosting import Boosting, sum_trees
from nearkin.views.guides.features import Features, make_features
from nearkin.views.guides.networks import NetworkTraining
from nearkin.views.guides.number_pairs import find_pairs
from nearkin.views.guides.task import CrossFitted, Task
from nearkin.views.guides.view import Score, Scorer
from nearkin.views.view import View

_MOST_LEARNERS = 5
_THOROUGH_PACE = 0.5
_MOST_ROWS_FOR_SPARSE, _FEWEST_ROWS_FOR_DEEP, _ROWS_FOR_MORE_LEAVES = 10_000, 2000, 6000


@dataclass(frozen=True, eq=False)
class Guide:
    view: View
    """Its points are the scores: a standardised number, the second of two classes' probability,
    or each class's."""
    scores: Floats
    """Of the split's sample, each from the fits that had not seen the row."""


def fit_guide(
    rows: NormalisedRows, split: Split, pace: float, rng: np.random.Generator, n_jobs: int | None
) -> Guide | None:
    """None where there is nothing to learn from."""
    folds = np.unique(split.folds[split.sample], return_inverse=True)[1]
    task = Task(rows.tamed.take(split.sample), folds)
    if len(task.splits) < 2 or not np.ptp(task.examples.targets):
        return None
    features = make_features(task, rows.derived, rng)
    if not np.ptp(features.by_fold[0], axis=0).any():
        return None
    features, fits = _fit_learners(task, features, pace, rng, n_jobs)
    weights = _blend(task, [fit.held_out for fit in fits])
    scores = task.scores(np.tensordot(weights, [fit.held_out for fit in fits], 1))
    score = Score(_weighted([fit.scorer for fit in fits], weights), task.baseline, task.classify)
    return Guide(View(features.basis, (*features.steps, features.scaling, score)), scores)


def _fit_learners(
    task: Task, features: Features, pace: float, rng: np.random.Generator, n_jobs: int | None
) -> tuple[Features, list[CrossFitted]]:
    fits: list[CrossFitted] = []
    for learner in track(_learners(task, fits, pace), "Fitting guides", _MOST_LEARNERS):
        if learner:
            fits.append(learner.cross_fit(task, features, pace, rng, n_jobs))
        if learner is recipe.SHALLOW_TREES:
            features = _with_pairs(task, features, fits[0], rng)
    return features, fits


def _learners(
    task: Task, fits: list[CrossFitted], pace: float
) -> Iterator[Boosting | NetworkTraining | None]:
    """Each learner, or None where the `fits` so far show that it would not earn its time."""
    (n_rows, n_outputs), thorough = task.outcomes.shape, pace >= _THOROUGH_PACE
    yield recipe.SHALLOW_TREES
    yield recipe.FREE_NETWORK
    shallow, network = fits
    overfitted = not network.ran_out and n_rows <= _MOST_ROWS_FOR_SPARSE * pace
    yield recipe.SPARSE_NETWORK if thorough and overfitted else None
    deep = thorough and n_rows * pace >= _FEWEST_ROWS_FOR_DEEP and n_outputs <= 4
    growth = min(max(n_rows / _ROWS_FOR_MORE_LEAVES, 1), 3) if shallow.ran_out else 1
    leaves = round(recipe.DEEP_TREES.leaves * growth)
    yield replace(recipe.DEEP_TREES, leaves=leaves) if deep else None
    is_trees = [isinstance(fit.scorer, Trees) for fit in fits]
    trees_help = not deep or _blend(task, [fit.held_out for fit in fits]) @ is_trees > 0.25
    yield recipe.RANDOM_TREES if trees_help else None


def _with_pairs(
    task: Task, features: Features, trees: CrossFitted, rng: np.random.Generator
) -> Features:
    numbers = replace(features.basis, encodings=()).encode(task.examples.cells)[:, features.numbers]
    splits = np.bincount(cast(Trees, trees.scorer).features, minlength=numbers.shape[1])
    pairs, used = find_pairs(task, numbers, splits[features.numbers], trees.held_out, rng)
    return features.with_pairs(numbers, pairs, used) if len(pairs) else features


def _blend(task: Task, held_out: list[Floats]) -> Floats:
    def losses(answers: Floats, part: float, base: Floats) -> Floats:
        return np.array([task.loss(base + part * sums) for sums in answers])

    row_loss = min(map(task.loss, held_out)) / len(task.folds)
    penalties = partial(leaning_penalties, row_loss=row_loss)
    return choose_mix(np.array(held_out), losses, penalties, 2 * len(held_out))


def _weighted(scorers: list[Scorer], weights: Floats) -> tuple[Scorer, ...]:
    chosen = [(s, float(weight)) for s, weight in zip(scorers, weights, strict=True) if weight]
    trees = {scorer: weight for scorer, weight in chosen if isinstance(scorer, Trees)}
    networks = [replace(s, last=s.last * w) for s, w in chosen if isinstance(s, Networks)]
    return (*([sum_trees(list(trees), np.array([*trees.values()]))] if trees else []), *networks)
