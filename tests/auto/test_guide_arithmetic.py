"""The kernels behind guides, against LightGBM, NumPy and SciPy."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.linear_model import Ridge

from nearkin.numerics.networks import Networks, Ramps
from nearkin.numerics.tilting import tilt
from nearkin.tables.examples import Examples
from nearkin.views.guides.boosting import read_trees
from nearkin.views.guides.networks import _knots
from nearkin.views.guides.oblique import ObliqueTrees, fit_directions
from nearkin.views.guides.skew import LogScale
from nearkin.views.guides.task import Task
from nearkin.views.guides.trainer import Trainer, _Whitener
from nearkin.views.mean_targets import MeanTargets

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(700, 5)).round(1).astype(np.float32)
RAMPS = Ramps(np.array([0, 0, 3]), np.float32([-1, 0, 0.5]), np.float32([1, 2, 4]))


def grown(n_classes=3, **settings):
    classes = (FEATURES[:, 0] * FEATURES[:, 1] + FEATURES[:, 2]).astype(int) % n_classes
    settings |= {"objective": "multiclass", "num_class": n_classes, "verbose": -1, "num_threads": 1}
    return lightgbm.train(settings, lightgbm.Dataset(FEATURES, classes), 6)


def scores_of(scorer, features, n_outputs=3):
    scores = np.zeros((len(features), n_outputs))
    scorer.add_scores(features, scores)
    return scores


@pytest.mark.parametrize("settings", [{}, {"extra_trees": True}, {"min_data_in_leaf": 600}])
def test_stored_trees_score_as_lightgbm_does_even_on_their_thresholds(settings):
    booster = grown(**settings)
    trees = read_trees(booster.model_to_string(), 3)
    edges = np.r_[trees.thresholds, np.nextafter(trees.thresholds, np.float32(9))]
    features = np.vstack([FEATURES, np.repeat(edges[np.abs(edges) > 1e-30, None], 5, axis=1)])
    expected = booster.predict(features, raw_score=True, num_threads=1)
    assert_allclose(scores_of(trees, features), expected, atol=1e-5)
    singly = [scores_of(trees, row[None])[0] for row in features]
    assert_array_equal(singly, scores_of(trees, features))


@pytest.mark.parametrize("field", ["starts", "outputs", "features", "values"])
@pytest.mark.parametrize("damage", [lambda a: a[:-1], lambda a: a.astype(int) - 10**6])
def test_damaged_trees_never_reach_the_kernel(field, damage):
    trees = read_trees(grown().model_to_string(), 3)
    with pytest.raises(ValueError, match="inconsistent"):
        scores_of(replace(trees, **{field: damage(getattr(trees, field))}), FEATURES)


def test_networks_score_as_matrix_products_do_and_alike_in_any_batch():
    layers = [RNG.normal(size=(2, *shape)).astype(np.float32) for shape in [(9, 6), (7, 6), (7, 3)]]
    ramps = np.clip((FEATURES[:, RAMPS.sources] - RAMPS.starts) * RAMPS.slopes, 0, 1)
    inputs = values = np.hstack([FEATURES / np.sqrt(1 + FEATURES**2 / 9), ramps])
    for layer in layers:
        sums = values @ layer[:, :-1] + layer[:, -1:]
        values = np.maximum(sums, 0)
    networks = Networks(RAMPS, *layers)
    assert_allclose(scores_of(networks, FEATURES), sums.sum(axis=0), atol=1e-4)
    networks = replace(networks, direct=RNG.normal(size=(8, 3)).astype(np.float32))
    expected = sums.sum(axis=0) + inputs @ networks.direct
    assert_allclose(scores_of(networks.times(0.5), FEATURES), expected / 2, atol=1e-4)
    assert_array_equal(scores_of(networks, FEATURES[9:10]), scores_of(networks, FEATURES)[9:10])
    for damage in [{"second": layers[1][:, :-1]}, {"direct": networks.direct[:-1]}]:
        with pytest.raises(ValueError, match="inconsistent"):
            scores_of(replace(networks, **damage), FEATURES)


def test_oblique_trees_read_the_features_and_then_their_sums():
    booster, directions = grown(), RNG.normal(size=(2, 3))
    oblique, two = (
        ObliqueTrees(directions, read_trees(booster.model_to_string(), 3)),
        FEATURES[:, :2],
    )
    read = np.hstack([two, two / np.sqrt(1 + two.astype(float) ** 2 / 9) @ directions])
    expected = booster.predict(read.astype(np.float32), raw_score=True, num_threads=1)
    assert_allclose(scores_of(oblique, two), expected, atol=1e-5)
    assert_array_equal(scores_of(oblique, two[9:10]), scores_of(oblique, two)[9:10])


def test_directions_are_weighted_regressions_on_their_own_features():
    weights, outcomes = RNG.uniform(0.1, 3, 700), FEATURES @ RNG.normal(size=(5, 1)) + 7
    limited = FEATURES / np.sqrt(1 + FEATURES.astype(float) ** 2 / 9)
    for direction in fit_directions(FEATURES, outcomes, weights, RNG).T:
        terms = np.flatnonzero(direction)
        ridge = Ridge(5 * len(terms) + weights.sum() / 100)
        ridge.fit(limited[:, terms], outcomes[:, 0], weights)
        assert_allclose(direction[terms], ridge.coef_, atol=1e-6)


@given(st.integers(0, 999), st.sampled_from([1, 7, 192, 193, 500]))
def test_a_whitener_is_the_inverse_root_of_each_block_of_damped_moments(seed, size):
    rows = np.random.default_rng(seed).exponential(size=(40, size)).astype(np.float32)
    whitener = _Whitener(size)
    whitener.observe(rows, renew=True)
    root = whitener(np.eye(size, dtype=np.float32))
    moments = rows.T @ rows / np.mean(np.sum(rows**2, axis=0)) + 0.1 * np.eye(size)
    assert_allclose(root @ (moments * (root != 0)) @ root, np.eye(size), atol=0.01)


def test_a_common_value_does_not_swallow_the_knots_of_the_rest():
    assert len(_knots(np.r_[np.zeros(900), np.arange(1, 101)].astype(np.float32), 8)) >= 7
    few = np.repeat(np.float32([-2, -1, 0, 1, 2, 3]), [20, 20, 900, 30, 20, 10])
    assert_array_equal(_knots(few, 8), [-2, -1, 0, 1, 2, 3])


def test_scorers_skip_features_that_were_inserted_after_their_fit():
    layers = [RNG.normal(size=(2, *shape)).astype(np.float32) for shape in [(9, 6), (7, 6), (7, 3)]]
    wider = np.insert(FEATURES, [2, 2], 9, axis=1)
    trees, direct = read_trees(grown().model_to_string(), 3), np.ones((8, 3), np.float32)
    oblique = ObliqueTrees(RNG.normal(size=(5, 2)), trees.skipping(1, 2))
    for scorer in (Networks(RAMPS, *layers), Networks(RAMPS, *layers, direct), trees, oblique):
        expected = scores_of(scorer, FEATURES)
        assert_allclose(scores_of(scorer.skipping(2, 2), wider), expected, atol=1e-4)


@pytest.mark.parametrize("log_scale", [None, LogScale(0.8)])
def test_a_networks_gradient_is_that_of_its_loss(log_scale):
    rows, targets = np.arange(200), np.arange(700) % 3 - (1.0 if log_scale else 0)
    examples = Examples(FEATURES, np.zeros(5, int), targets, 0 if log_scale else 3, np.ones(700))
    task = Task(examples, np.arange(700) % 2, log_scale)
    trainer = Trainer(task, RAMPS, FEATURES, rows, 8, np.arange(5), RNG)
    trainer.weights += RNG.normal(0, 0.2, len(trainer.weights))
    trainer.backpropagate(rows, np.ones((2, len(rows), 8), np.float32))
    gradient = trainer.gradient

    def loss(weights):
        sums = scores_of(trainer.network(weights), FEATURES[rows], len(task.mean))
        return task.loss(sums, rows) / (2 if log_scale else 1)

    for step in RNG.normal(0, 3e-4, (5, len(gradient))).astype(np.float32):
        change = loss(trainer.weights + step) - loss(trainer.weights - step)
        assert change == pytest.approx(2 * gradient @ step, rel=0.05, abs=3e-6)


@given(st.integers(0, 999), st.integers(1, 4), st.sampled_from([0.0, 0.3, 2.0]))
def test_tilted_weights_are_those_of_a_general_minimiser(seed, width, shift):
    rng = np.random.default_rng(seed)
    offsets, base = rng.uniform(-1, 1, (30, width)) + shift, rng.exponential(size=30)
    base[::7] = 0

    def objective(slope):
        return logsumexp(offsets @ slope, b=base) + 0.005 * slope @ slope

    slope = minimize(objective, np.zeros(width), tol=1e-10).x
    expected = softmax(np.where(base > 0, offsets @ slope + np.log(base + 1e-300), -np.inf))
    assert_allclose(tilt(np.array([0, 30]), offsets, base, 0.01), expected, atol=1e-3)


def test_a_rows_mean_target_comes_from_the_other_folds_alone():
    codes, folds = RNG.integers(6, size=60), RNG.integers(3, size=60)
    outcomes, mass = RNG.normal(size=(60, 1)), RNG.uniform(0.5, 2, 60)
    _, held_out = MeanTargets(outcomes, mass, folds).means(codes, 6, pull=2.0)
    others = (codes[:, None] == codes) * (folds[:, None] != folds) * mass
    assert_allclose(held_out, others @ outcomes / (others.sum(axis=1, keepdims=True) + 2))
