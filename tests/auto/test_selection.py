import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from nearkin.estimators.auto import selection
from nearkin.estimators.auto.plan import even_sample, make_plan
from nearkin.estimators.auto.selection import (
    Costs,
    HeldOutTargets,
    choose_smoothing,
    choose_weights,
)
from nearkin.tables.examples import Examples


def regression_answers(targets):
    return HeldOutTargets(
        np.float32([targets]), np.full(len(targets), 1 / len(targets)), None, 1 / len(targets)
    )


def labelled(classes):
    n = len(classes)
    return Examples(np.zeros((n, 1)), np.zeros(1, np.int64), classes, classes.max() + 1, np.ones(n))


def naive_greedy(votes, answers):
    def loss(picks):
        mixed = np.einsum("m,mcr->cr", picks, votes) * answers.class_weights[:, None]
        return ((mixed / mixed.sum(axis=0) - answers.truth) ** 2).sum(axis=0) @ answers.shares

    picks = np.zeros(len(votes))
    for _ in range(selection._PICKS):
        picks = min((picks + one for one in np.eye(picks.size)), key=loss)
    return picks / picks.sum()


@given(st.integers(0, 999))
def test_the_picks_minimise_the_brier_score_of_the_class_weighted_vote(seed):
    rng = np.random.default_rng(seed)
    votes = rng.dirichlet(np.ones(3), (5, 20)).transpose(0, 2, 1).astype(np.float32)
    truth = np.eye(3, dtype=np.float32)[rng.integers(3, size=20)].T
    answers = HeldOutTargets(truth, rng.dirichlet(np.ones(20)), rng.uniform(0.2, 5, 3), 0.05)
    assert_allclose(
        choose_weights(votes, np.zeros(5, int), answers, Costs(np.ones(1), 9)),
        naive_greedy(votes, answers),
    )


def test_views_whose_errors_cancel_are_mixed_and_a_bad_one_is_dropped():
    votes = np.float32([1, -1, 5])[:, None, None] * np.ones(400, np.float32)
    weights = choose_weights(
        votes, np.arange(3), regression_answers(np.zeros(400)), Costs(np.ones(3), 9)
    )
    assert weights.ravel().tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize(("most", "used"), [(20, 2), (19, 1), (0, 1)])
def test_the_views_in_use_keep_within_the_memory_for_coordinates(most, used):
    votes = np.float32([1, -1])[:, None, None] * np.ones(400, np.float32)
    weights = choose_weights(
        votes, np.arange(2), regression_answers(np.zeros(400)), Costs(np.array([10, 10]), most)
    )
    assert np.count_nonzero(weights) == used


@pytest.mark.parametrize(("wrong", "expected"), [(0, 0.01), (20, 0.4), (50, 0.95)])
def test_smoothing_follows_how_often_certain_votes_are_wrong(wrong, expected):
    right = np.arange(100) >= wrong
    answers = HeldOutTargets(np.float32([right, ~right]), np.full(100, 0.01), np.ones(2), 0.01)
    certain = np.float32([[1] * 100, [0] * 100])
    assert choose_smoothing(certain, np.full(2, 0.5), answers, 0.01) == pytest.approx(expected)


def test_a_sample_favours_rare_classes_and_says_what_each_row_stands_for():
    classes = np.repeat([0, 1, 2], [10_000, 100, 1])
    rng = np.random.default_rng(0)
    rows, stands_for = even_sample(labelled(classes), np.arange(len(classes)), 222, rng)
    assert len(np.unique(rows)) == 222
    assert np.bincount(classes[rows])[1:].tolist() == [pytest.approx(20, abs=1), 1]
    assert_allclose(np.bincount(classes[rows], stands_for), [10_000, 100, 1])


def test_learning_and_scoring_stop_growing_with_the_rows():
    small, large = (make_plan(labelled(np.arange(n) % 2), 1.0, True) for n in (100_000, 1_000_000))
    assert large.n_fits == 1
    assert vars(small) | {"coordinates": 0} == vars(large) | {"coordinates": 0}
    assert large.coordinates * 10 == small.coordinates


def test_many_classes_are_also_judged_by_the_small_chances():
    truth = np.eye(3, dtype=np.float32)[[0] * 99 + [1]].T
    targets = HeldOutTargets(truth, np.full(100, 0.01), np.ones(3), 0.01)
    fine, coarse = (np.tile([[1 - 2 * p], [p], [p]], 100) for p in (0.005, 1e-9))
    squared, log = targets.losses(coarse) / targets.losses(fine)
    assert squared < 1.01
    assert log > 3
