"""Fit a guide on the folds, and let the rows that it scored alike vote on each held-out row."""

from dataclasses import replace
from typing import cast

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.core.indexes import SpaceIndex
from nearkin.core.members import Member, Space
from nearkin.estimators.auto.cross_fitting import Candidate, Split
from nearkin.estimators.auto.normalising import NormalisedRows
from nearkin.estimators.auto.recipe import BAND, BAND_SHARE, FIRST_TREES, guide_learners
from nearkin.progress import track
from nearkin.search.guides import Networks, Trees
from nearkin.views.guides.boosting import sum_trees
from nearkin.views.guides.features import Features, make_features
from nearkin.views.guides.number_pairs import find_pairs
from nearkin.views.guides.sites import choose_sites
from nearkin.views.guides.task import CrossFitted, Task
from nearkin.views.guides.view import GuideView, Score, Scorer, cell_hashes, nearest_sites
from nearkin.views.mean_targets import category_sums

_PICKS = 10
_SPREADING = 30.0
_SITES, _SITES_FOR_MANY_CLASSES = 64, 128


def fit_guide(
    rows: NormalisedRows, split: Split, pace: float, rng: np.random.Generator, n_jobs: int | None
) -> Candidate | None:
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
    keys = cell_hashes(task.examples.cells, features.basis)
    keys, equal, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sites = choose_sites(scores, _SITES if scores.shape[1] == 1 else _SITES_FOR_MANY_CLASSES)
    # Rows with equal cells stand together, even if they were in different folds.
    placed = nearest_sites(sites, category_sums(equal, scores, 0) / counts[:, None])
    score = Score(_weighted([fit.scorer for fit in fits], weights), task.baseline, task.classify)
    view = GuideView(
        features.basis,
        (*features.steps, features.scaling, score),
        sites=sites,
        seen_keys=keys,
        seen_sites=placed,
    )
    member = Member(Space(view, name="guide"), BAND, _band_mass(rows.examples.total_mass))
    votes = _held_out_votes(member, rows, split, scores, sites[placed[equal]])
    return Candidate([(member,)], votes.T[None].astype(np.float32), sites.shape[1])


def _fit_learners(
    task: Task, features: Features, pace: float, rng: np.random.Generator, n_jobs: int | None
) -> tuple[Features, list[CrossFitted]]:
    first = FIRST_TREES.cross_fit(task, features, pace, rng, n_jobs)
    numbers = replace(features.basis, encodings=()).encode(task.examples.cells)[:, features.numbers]
    splits = np.bincount(cast(Trees, first.scorer).features, minlength=numbers.shape[1])
    pairs, used = find_pairs(task, numbers, splits[features.numbers], first.held_out, rng)
    features = features.with_pairs(numbers, pairs, used) if len(pairs) else features
    learners = guide_learners(len(task.folds), len(task.mean), pace, first.ran_out)
    others = [
        learner.cross_fit(task, features, pace, rng, n_jobs)
        for learner in track(learners, "Fitting guides", len(learners))
    ]
    return features, [first, *others]


def _blend(task: Task, held_out: list[Floats]) -> Floats:
    """Greedy picks of learners, with a penalty on leaning on one, as for members."""
    spreading = _SPREADING * min(map(task.loss, held_out)) / len(task.folds)
    picks, total = np.zeros(len(held_out)), np.zeros(held_out[0].shape)
    for count in range(1, _PICKS + 1):
        losses = [task.loss((total + sums) / count) for sums in held_out]
        best = np.argmin(losses + spreading * 2 * picks / count**2)
        picks[best] += 1
        total += held_out[best]
    return picks / _PICKS


def _weighted(scorers: list[Scorer], weights: Floats) -> tuple[Scorer, ...]:
    chosen = [(s, float(weight)) for s, weight in zip(scorers, weights, strict=True) if weight]
    trees = {scorer: weight for scorer, weight in chosen if isinstance(scorer, Trees)}
    networks = [replace(s, last=s.last * w) for s, w in chosen if isinstance(s, Networks)]
    return (*([sum_trees(list(trees), np.array([*trees.values()]))] if trees else []), *networks)


def _band_mass(total: float) -> int:
    return max(round(BAND_SHARE * total), 1)


def _held_out_votes(
    member: Member, rows: NormalisedRows, split: Split, scores: Floats, points: Floats
) -> Floats:
    """By the rows of the other folds alone. `scores` and `points` are those of the sample."""
    votes = []
    for scored in split.scored:
        others: Ints = np.flatnonzero(split.folds[split.sample] != split.folds[scored[0]])
        voters = rows.examples.take(split.sample[others])
        k, queries = _band_mass(voters.total_mass), scores[split.sample.searchsorted(scored)]
        neighbors = SpaceIndex(member.space, voters, points[others]).search(queries, k)
        votes.append(neighbors.scores(replace(member, k=k).weigh(neighbors, voters.prior[None])))
    return np.vstack(votes)
