"""Radius queries and great-circle distance, against scikit-learn and the naive search."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import BallTree, KNeighborsClassifier, KNeighborsRegressor

from nearkin import InputError, KNNClassifier, KNNRegressor, NeighborIndex, load, save
from nearkin.explain.places import kilometres_text
from nearkin.search import neighbor_index
from tests.search.tables import KINDS, METRICS, points_and_queries
from tests.search.test_flat_search import flat_or_tree

SEEDS = st.integers(0, 10**6)


def places(rng, count, spread=1.0):
    """Round a point on the date line, or anywhere."""
    rows = rng.uniform(-1, 1, (count, 2)) * [np.pi / 2, np.pi] * spread
    rows[:, 1] = (rows[:, 1] + 2 * np.pi) % (2 * np.pi) - np.pi
    return rows


@settings(max_examples=40)
@given(seed=SEEDS, metric=st.sampled_from(["euclidean", "manhattan", "chebyshev", "haversine"]))
def test_radius_queries_are_scikit_learns(seed, metric):
    rng = np.random.default_rng(seed)
    X, Q = np.split(places(rng, 1540), [1500])
    r = rng.uniform(0, 3, len(Q)) if seed % 2 else rng.uniform(0, 0.5)
    ours, theirs = NeighborIndex(X, metric=metric), BallTree(X, metric=metric)
    found = ours.query_radius(Q, r, return_distance=True)
    expected = theirs.query_radius(Q, r, return_distance=True, sort_results=True)
    for rows, near, their_rows, their_near in zip(*found, *expected, strict=True):
        assert np.array_equal(np.sort(rows), np.sort(their_rows))
        np.testing.assert_allclose(near, their_near, rtol=1e-9)
    counts = theirs.query_radius(Q, r, count_only=True)
    assert np.array_equal(ours.query_radius(Q, r, count_only=True), counts)
    assert list(map(len, ours.query_radius(Q, r))) == counts.tolist()


@settings(max_examples=120)
@given(
    kind=st.sampled_from(list(KINDS)),
    metric=st.sampled_from(METRICS),
    flat=st.booleans(),
    own=st.booleans(),
    seed=SEEDS,
)
def test_a_radius_takes_the_rows_of_a_full_ranking_up_to_itself(kind, metric, flat, own, seed):
    rng = np.random.default_rng(seed)
    X, Q = points_and_queries(kind, rng, 80 if own else 1300, 9, 9)
    with flat_or_tree(flat):
        index = NeighborIndex(X, **metric)
    Q = None if own else Q
    distances, indices = index.query(Q, len(X) - own)
    r = distances[np.arange(len(distances)), rng.integers(0, len(X) - 1, len(distances)) // 9]
    rows, near = index.query_radius(Q, r, return_distance=True)
    for query, within in enumerate(distances <= r[:, None]):
        assert np.array_equal(rows[query], indices[query, within])
        assert np.array_equal(near[query], distances[query, within])


def test_an_answer_too_large_is_refused_before_it_is_made():
    index = NeighborIndex(np.random.default_rng(0).normal(size=(30_000, 2)))
    with pytest.raises(InputError, match=r"the limit is 250,000,000.*count_only"):
        index.query_radius(None, 100)


def test_an_answer_that_a_few_queries_make_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(neighbor_index, "MAX_RADIUS_NEIGHBORS", 99)
    index = NeighborIndex(np.zeros((100, 1)))
    with pytest.raises(InputError, match="100 neighbours or more"):
        index.query_radius([[0]], 0)
    assert index.query_radius([[0], [1]], 0, count_only=True).tolist() == [100, 0]


@pytest.mark.parametrize("r", [-1, np.nan, [1, 2], "far", None])
def test_a_bad_radius_is_refused(r):
    with pytest.raises(InputError, match=r"^r must"):
        NeighborIndex([[0.0]]).query_radius([[0.0]], r)


@settings(max_examples=30)
@given(seed=SEEDS, k=st.integers(1, 30), spread=st.sampled_from([1, 1e-4]))
def test_haversine_neighbours_are_scikit_learns(seed, k, spread):
    X, Q = np.split(places(np.random.default_rng(seed), 520, spread), [500])
    distances, indices = NeighborIndex(X, metric="haversine").query(Q, k)
    expected = BallTree(X, metric="haversine").query(Q, k)
    assert np.array_equal(indices, expected[1])
    np.testing.assert_allclose(distances, expected[0], rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("rows", [[[51.5, -0.1]], [[0.1, 0.2, 0.3]]])
def test_haversine_refuses_degrees_and_other_columns(rows):
    with pytest.raises(InputError, match="latitude and then longitude, in radians"):
        NeighborIndex(rows, metric="haversine")
    with pytest.raises(InputError, match=r"latitude.*longitude"):
        KNNRegressor(metric="haversine").fit(rows, [1])


@settings(max_examples=25)
@given(seed=SEEDS, k=st.integers(1, 9), weights=st.sampled_from(["uniform", "distance"]))
def test_haversine_votes_are_scikit_learns(seed, k, weights):
    rng = np.random.default_rng(seed)
    (X, Q), y = np.split(places(rng, 70), [60]), rng.integers(0, 3, 60)
    if seed % 3 == 0:
        X[:, 0] = Q[:, 0] = 0.9
    for kinds, method in (
        ((KNNClassifier, KNeighborsClassifier), "predict_proba"),
        ((KNNRegressor, KNeighborsRegressor), "predict"),
    ):
        ours, theirs = (kind(k, weights=weights, metric="haversine").fit(X, y) for kind in kinds)
        for asked in (Q, None):
            expected = getattr(theirs, method)(asked)
            np.testing.assert_allclose(getattr(ours, method)(asked), expected, atol=1e-8)
        np.testing.assert_allclose(ours.kneighbors(Q)[0], theirs.kneighbors(Q)[0], rtol=1e-9)


@pytest.mark.parametrize("constant", [[0], [1], [0, 1]], ids=str)
def test_a_constant_latitude_or_longitude_still_counts(constant, tmp_path):
    (X, Q), y = np.split(places(np.random.default_rng(0), 50), [40]), np.arange(40.0)
    X[:, constant] = 0.7
    model = KNNRegressor(3, metric="haversine").fit(X, y)
    save(model, tmp_path / "m")
    loaded = load(tmp_path / "m")
    cases = [
        (model, X),
        (loaded, X),
        (KNNRegressor(3, metric="haversine").fit(X, np.c_[y, -y]), X),
        (copy(loaded).remove_rows([0]), X[1:]),
        (copy(loaded).add_rows(Q[:2], y[:2], refit=False, force=True), np.vstack([X, Q[:2]])),
    ]
    for each, rows in cases:
        expected = BallTree(rows, metric="haversine").query(Q, 3)[0]
        np.testing.assert_allclose(each.kneighbors(Q)[0], expected, rtol=1e-9)
    angle = BallTree(X, metric="haversine").query(Q[:1], 1)[0].item()
    assert kilometres_text(6371.0088 * angle) in str(model.explain(Q[:1])[0])


def test_a_model_of_places_is_explained_edited_and_saved(tmp_path):
    X = places(np.random.default_rng(0), 200, 0.2)
    y = np.where(X[:, 0] > 0, "north", "south")
    save(
        KNNClassifier(metric="haversine").fit(X[5:], y[5:]).add_rows(X[1:5], y[1:5]), tmp_path / "m"
    )
    model = load(tmp_path / "m")
    (why,) = model.explain(X[:1])
    nearest = BallTree(np.vstack([X[5:], X[1:5]]), metric="haversine").query(X[:1], 5)[1]
    assert set(why.rows) == set(nearest[0])
    assert len(why.counterexamples()) and y[0] in why.to_html()


@pytest.mark.parametrize("names", [["lat", "lon"], ["y", "x"], ["a", "b"]])
@pytest.mark.parametrize("seed", [0, 1])
def test_an_explanation_gives_the_voters_true_kilometres(names, seed):
    radians = np.random.default_rng(seed).uniform(0.8, 0.9, (60, 2)) * [1, 1 - 2 * seed]
    X = pd.DataFrame(radians, columns=names)
    model = KNNRegressor(3, metric="haversine").fit(X[1:], radians[1:, 0])
    text = str(model.explain(X[:1])[0])
    for angle in BallTree(radians[1:], metric="haversine").query(radians[:1], 3)[0][0]:
        assert kilometres_text(6371.0088 * angle) in text


def test_radians_are_not_shown_as_degrees_under_another_metric():
    X = pd.DataFrame(np.random.default_rng(0).uniform(0.8, 0.9, (60, 2)), columns=["lat", "lon"])
    for table, mapped in ((X, False), (np.degrees(X), True)):
        (why,) = KNNRegressor().fit(table[1:], X.lat[1:]).explain(table[:1])
        assert ("Distance" in str(why)) == mapped
