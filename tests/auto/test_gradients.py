"""The kernels and layers against finite differences of a naive float64 loss."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from nearkin.numerics.metric_gradients import (
    FAR,
    Batch,
    curve_gradient,
    curve_values,
    vote_gradient,
)
from nearkin.tables.examples import Examples
from nearkin.views.learned import encode_training_points
from nearkin.views.learned.layers import Curves, Mixer, Parameter, RectifiedMixer

FLOOR = 0.1


def naive_loss(points, batch, p):
    rows = points.T[batch.handicaps < FAR]
    targets, total = batch.targets[: len(rows)], 0.0
    for query in np.flatnonzero(batch.importance):
        others = np.arange(len(rows)) != query
        distances = np.linalg.norm(rows[others] - rows[query], p, axis=1)
        weights = np.exp(-distances - batch.handicaps[: len(rows)][others])
        if batch.regression:
            loss = (np.average(targets[others], weights=weights) - targets[query]) ** 2
        else:
            loss = -np.log(FLOOR + np.average(targets[others] == targets[query], weights=weights))
        total += batch.importance[query] * loss
    mean = total / batch.importance.sum()
    return np.log(mean) / 2 if batch.regression else mean


def slope(function, at, direction, step=1e-6):
    return (function(at + step * direction) - function(at - step * direction)) / (2 * step)


@given(st.integers(0, 999), st.integers(1, 7), st.integers(5, 32), st.booleans(), st.booleans())
def test_the_gradient_is_that_of_the_naive_loss(seed, width, n_rows, regression, manhattan):
    rng, p, real = np.random.default_rng(seed), 2 - manhattan, np.arange(32) < n_rows
    # Evenly spaced values keep clear of the distance's kink at zero.
    points = np.array([rng.permutation(32) / 32 for _ in range(width)])
    targets = (
        rng.normal(size=32) if regression else rng.permutation(n_rows)[np.arange(32) % n_rows] % 2
    )
    handicaps, importance = np.where(real, rng.random(32), FAR), (rng.random(32) * real)[:16]
    batch = Batch(*(a.astype(np.float32) for a in (targets, handicaps, importance)), regression)
    gradient = vote_gradient(points, batch, p, FLOOR).astype(np.float64)
    for direction in (gradient, rng.normal(size=points.shape)):
        expected = slope(lambda moved: naive_loss(moved, batch, p), points, direction)
        scale = np.linalg.norm(gradient) * np.linalg.norm(direction)
        assert np.sum(gradient * direction) == pytest.approx(expected, abs=0.06 * scale + 1e-9)


def test_a_batch_that_does_not_fit_is_refused_before_the_kernel_runs():
    zeros = np.zeros(16, dtype=np.float32)
    with pytest.raises(ValueError, match="does not fit"):
        vote_gradient(np.zeros((2, 32)), Batch(zeros, zeros, zeros, False), 2, FLOOR)


@given(st.integers(0, 999))
def test_curves_interpolate_and_their_gradient_is_the_transpose(seed):
    rng = np.random.default_rng(seed)
    places, heights = rng.random((3, 20), np.float32) * 3.99, rng.random((3, 5), np.float32)
    rows, gradient = rng.integers(20, size=9), rng.random((3, 9), np.float32)
    values = curve_values(places, rows, heights)
    expected = [np.interp(places[j, rows], range(5), heights[j]) for j in range(3)]
    assert_allclose(values, expected, atol=1e-6)
    by_height = curve_gradient(places, rows, gradient, 5)
    assert np.sum(by_height * heights) == pytest.approx(np.sum(gradient * values), rel=1e-5)


def network(rng, width):
    shapes = (4, width), (6, width), (4, 6)
    direct, inner, outer = (Mixer(rng.normal(size=shape), 0.1, 0.0) for shape in shapes)
    return RectifiedMixer(direct, inner, Parameter(rng.normal(size=(6, 1)), 0.1, 0.0), outer)


def test_the_steps_of_a_view_compute_what_its_layers_were_trained_on():
    rng = np.random.default_rng(0)
    cells = np.column_stack([rng.lognormal(size=90), rng.integers(0, 3, 90), np.arange(90) == 7])
    examples = Examples(cells, np.zeros(3, np.int64), rng.normal(size=90), 0, np.ones(90))
    training = encode_training_points(examples, np.arange(90), None, rng)
    knots, _, places = training.grid
    curves, mixer = Curves(knots, places, np.diff(knots), 0.3, (0.0, 0.0)), network(rng, 3)
    for _ in range(3):
        points = mixer.forward(curves.forward(np.arange(90)))
        curves.backward(mixer.backward(points, 1.0), 1.0)
    view = training.view(np.arange(3), curves.step(), mixer.step())
    assert_allclose(view.points(cells).T, mixer.forward(curves.forward(np.arange(90))), atol=2e-3)
    assert (np.diff(curves.step().heights) >= 0).all()


def test_the_network_passes_back_the_gradient_of_its_input():
    rng = np.random.default_rng(1)
    mixer = network(rng, 3)
    points, direction, upstream = (
        rng.normal(size=(3, 9)),
        rng.normal(size=(3, 9)),
        rng.random((4, 9)),
    )
    expected = slope(lambda moved: np.sum(mixer.forward(moved) * upstream), points, direction)
    assert np.sum(mixer.backward(upstream, 0.0) * direction) == pytest.approx(expected, rel=1e-4)
