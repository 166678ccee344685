import pickle
import tracemalloc
from dataclasses import astuple, replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from nearkin.errors import InputError
from nearkin.search import PointIndex, TooManyTies, engine, merge
from tests.search import naive
from tests.search.tables import KINDS, METRICS, points_and_queries


def assert_as_naive(points, queries, k, metric, mass=None, radii=None, own=None, own_mass=None):
    index = PointIndex(points, mass, radii=radii, **metric)
    found = index.search(queries, k, own=own, own_mass=own_mass)
    assert found.n_queries == len(queries)
    for q, (start, stop) in enumerate(pairwise(found.starts)):
        left = np.ones(len(points)) if mass is None else mass.copy()
        if own is not None and own[q] >= 0:
            left[own[q]] -= left[own[q]] if own_mass is None else own_mass[q]
        with np.errstate(over="ignore"):
            lengths = naive.distances(points, queries[q], **metric) / (
                1 if radii is None else radii
            )
        expected = naive.neighbourhood(lengths, left, k)
        listed = found.points[start:stop]
        assert sorted(listed) == sorted(expected)
        assert (found.queries[start:stop] == q).all()
        columns = np.array([found.distances, found.mass, found.before, found.tied])[:, start:stop]
        assert_allclose(columns.T, np.reshape([expected[i] for i in listed], (-1, 4)), rtol=1e-11)
        assert_array_equal(np.lexsort((listed, columns[0])), np.arange(len(listed)))


def assert_same(found, expected):
    for ours, theirs in zip(astuple(found), astuple(expected), strict=True):
        assert_array_equal(ours, theirs)


def fit_for(metric, kind):
    """Angles far below rounding have no reference value, so cosine keeps to the other kinds."""
    return metric.get("metric") != "cosine" or kind in (
        "gaussian",
        "grid",
        "sparse",
        "huge",
        "tiny",
    )


@pytest.mark.parametrize("kind", KINDS)
def test_every_metric_matches_the_naive_search(kind):
    rng = np.random.default_rng(0)
    for metric in (metric for metric in METRICS if fit_for(metric, kind)):
        for n_points, width in [(400, 2), (1100, 9)]:
            points, queries = points_and_queries(kind, rng, n_points, 5, width)
            assert_as_naive(points, queries, 7, metric)


@settings(max_examples=150)
@given(
    kind=st.sampled_from(list(KINDS)),
    metric=st.sampled_from(METRICS),
    n_points=st.sampled_from([1, 2, 15, 17, 64, 129, 500, 1300]),
    width=st.sampled_from([1, 2, 3, 4, 5, 8, 13, 33]),
    k=st.sampled_from([0.5, 1, 2.5, 5, 64, 300, np.inf]),
    seed=st.integers(0, 10**6),
)
def test_mass_radii_and_own_points_match_the_naive_search(kind, metric, n_points, width, k, seed):
    rng = np.random.default_rng(seed)
    kind = kind if fit_for(metric, kind) else "sparse"
    points, queries = points_and_queries(kind, rng, n_points, 6, width)
    extras = {}
    if rng.random() < 0.6:
        extras["mass"] = rng.choice([0, 0.01, 0.25, 1, 3], n_points)
    if rng.random() < 0.4:
        extras["radii"] = rng.lognormal(0, rng.choice([0.1, 2]), n_points)
    if rng.random() < 0.5:
        extras["own"] = rng.integers(-1, n_points, len(queries))
        extras["own_mass"] = np.full(len(queries), 0.25) if rng.random() < 0.5 else None
        queries = points[extras["own"]]
    assert_as_naive(points, queries, k, metric, **extras)


@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_queries_far_outside_the_points(metric):
    rng = np.random.default_rng(1)
    queries = rng.normal(size=(6, 3)) * np.array([3, 10, 1e3, 1e6, 1e30, 1e305])[:, None]
    assert_as_naive(rng.normal(size=(600, 3)), queries, 4, metric)


def test_a_small_case_worked_by_hand():
    index = PointIndex([[0], [2], [2], [5], [9]], mass=[1, 2, 0.5, 1, 1])
    found = index.search([[1], [5]], 3, own=[-1, 3], own_mass=[0, 0.25])
    assert found.starts.tolist() == [0, 3, 6]
    assert found.points.tolist() == [0, 1, 2, 3, 1, 2]
    assert found.distances.tolist() == [1, 1, 1, 0, 3, 3]
    assert found.mass.tolist() == [1, 2, 0.5, 0.75, 2, 0.5]
    assert found.before.tolist() == [0, 0, 0, 0, 0.75, 0.75]
    assert found.tied.tolist() == [3.5, 3.5, 3.5, 0.75, 2.5, 2.5]


def test_a_tie_group_is_anchored_at_its_nearest_point():
    found = PointIndex([[1], [1 + 0.8e-9], [1 + 1.6e-9], [1 + 3e-9]]).search([[0]], 2)
    assert found.before.tolist() == [0, 0, 2]


def test_mass_that_reaches_k_but_for_rounding_is_enough():
    found = PointIndex(np.arange(20.0)[:, None], np.full(20, 0.1)).search([[0]], 1)
    assert len(found.points) == 10


def test_tie_groups_longer_than_any_first_guess_come_back_whole():
    points = np.repeat([[0.0], [1.0]], [30_000, 5], axis=0)
    found = PointIndex(points).search([[1], [0], [0.5], [1]] * 5, 2)
    assert np.diff(found.starts).tolist() == [5, 30_000, 30_005, 5] * 5
    assert_array_equal(found.points[5:30_005], np.arange(30_000))


def test_a_search_stops_early_where_all_points_tie_with_many_queries():
    points, queries = points_and_queries("gaussian", np.random.default_rng(6), 20_000, 2500, 4)
    index = PointIndex(points)
    assert len(index.search(queries, 5, most_entries=12_500).points) == 12_500
    queries[:, 0] = 1e15
    tracemalloc.start()
    with pytest.raises(TooManyTies):
        index.search(queries, 5, most_entries=100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert len(index.search(queries[:1], 5, most_entries=10).points) == 20_000


def test_calls_cut_short_for_ctrl_c_give_the_same_result(monkeypatch):
    points, queries = points_and_queries("outliers", np.random.default_rng(5), 3000, 40, 8)
    index = PointIndex(points)
    expected = index.search(queries, 5)
    monkeypatch.setattr(engine, "_MEASURED_CELLS_A_CALL", 1000)
    assert_same(index.search(queries, 5), expected)


@pytest.mark.parametrize(("width", "p"), [(2, 2), (12, 1), (40, 2), (7, 2.5)])
def test_results_have_the_same_bits_in_any_batch_and_on_any_threads(width, p):
    points, queries = points_and_queries("tenths", np.random.default_rng(2), 4000, 700, width)
    index = PointIndex(points, p=p)
    together = index.search(queries, 9)
    assert_same(PointIndex(points, p=p, n_jobs=3).search(queries, 9, n_jobs=3), together)
    for q in range(0, 700, 35):
        alone, entries = index.search(queries[q : q + 1], 9), together.queries == q
        assert_array_equal(alone.points, together.points[entries])
        assert_array_equal(alone.distances, together.distances[entries])


@given(
    kind=st.sampled_from(["gaussian", "grid", "tenths", "copies"]),
    k=st.sampled_from([1, 3.5, 20, 1000]),
    cuts=st.lists(st.integers(0, 300), max_size=4),
)
def test_merged_shards_equal_one_search(kind, k, cuts):
    rng = np.random.default_rng(3)
    points, queries = points_and_queries(kind, rng, 300, 10, 3)
    mass = rng.choice([0, 0.1, 1, 2], 300)
    parts = []
    for start, stop in pairwise([0, *sorted(cuts), 300]):
        part = PointIndex(points[start:stop], mass[start:stop]).search(queries, k)
        parts.append(replace(part, points=part.points + start))
    assert_same(merge(parts, k), PointIndex(points, mass).search(queries, k))


def test_no_points_no_queries_or_no_columns():
    assert PointIndex(np.empty((0, 2))).search(np.ones((2, 2)), 1).starts.tolist() == [0, 0, 0]
    assert PointIndex(np.ones((3, 2))).search(np.empty((0, 2)), 1).n_queries == 0
    assert PointIndex(np.empty((3, 0))).search(np.empty((1, 0)), 1).tied.tolist() == [3, 3, 3]


def test_pickle_keeps_mass_metric_and_radii():
    rng = np.random.default_rng(4)
    points = rng.normal(size=(50, 3))
    index = PointIndex(points, rng.random(50), metric="cosine", radii=rng.random(50))
    assert_same(pickle.loads(pickle.dumps(index)).search(points, 3), index.search(points, 3))


@pytest.mark.parametrize(
    ("built", "asked", "message"),
    [
        ({"mass": [1, 1]}, {}, "mass must hold 3 values"),
        ({"mass": [1, -1, 1]}, {}, "mass must be finite"),
        ({"mass": [1, np.nan, 1]}, {}, "mass must be finite"),
        ({"radii": [1, 0, 1]}, {}, "radii must be above zero"),
        ({"radii": [1]}, {}, "radii must hold 3 values"),
        ({}, {"k": 0}, "k=0"),
        ({}, {"k": np.nan}, "k=nan"),
        ({}, {"own": [0]}, "own must hold 3 values"),
        ({}, {"own": [0, 1, 3]}, "from 0 to 2"),
        ({}, {"own": [0, 1, 2], "own_mass": [1]}, "own_mass must hold 3 values"),
    ],
)
def test_bad_arguments_are_named(built, asked, message):
    with pytest.raises(InputError, match=message):
        PointIndex(np.eye(3), **built).search(np.eye(3), **{"k": 1, **asked})


def test_merge_refuses_searches_of_different_queries():
    index = PointIndex(np.eye(3))
    with pytest.raises(InputError, match="same queries"):
        merge([index.search(np.eye(3), 1), index.search(np.eye(3)[:2], 1)], 1)
