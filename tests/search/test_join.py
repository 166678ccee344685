"""Cells meeting cells give the bits of the ordinary search, on any points."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin import NeighborIndex
from nearkin.jit.target import HAS_BYTES
from nearkin.search import join
from nearkin.search.kernels.distances import Metric
from tests.search import naive
from tests.search.tables import KINDS

pytestmark = pytest.mark.skipif(not HAS_BYTES, reason="This processor uses only the tree.")


def falling(rng, shape):
    """Clusters of unlike widths, whose spectrum falls along no column."""
    labels = rng.integers(0, 12, shape[0])
    rows = rng.normal(size=(12, shape[1]))[labels] * 3
    rows += rng.normal(size=shape) * rng.lognormal(size=12)[labels, None]
    return rows / np.arange(1, shape[1] + 1) @ np.linalg.qr(rng.normal(size=(shape[1],) * 2))[0]


def line(rng, shape):
    """Here the planes between cells decide most."""
    return rng.exponential(size=(shape[0], 1)) ** 2 * rng.normal(size=shape[1]) + 1


def some_copies(rng, shape):
    rows = falling(rng, shape)
    rows[:3] = 0
    return rows[rng.integers(0, shape[0], shape[0])]


ALL_KINDS = KINDS | {"falling": falling, "line": line, "some copies": some_copies}


def searched(index, Q, k, joined):
    """The answer, and the number of queries that the join answered."""
    measured, measure = [], join.measure_lists

    def count(points, request, listed, *room):
        measured.append(len(listed))
        measure(points, request, listed, *room)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(join, "_pays", lambda engine, *_: joined and engine.n_points > 100)
        patch.setattr(join, "measure_lists", count)
        return index.query(Q, k), sum(measured)


@settings(max_examples=120)
@given(
    kind=st.sampled_from([*ALL_KINDS, *["falling", "line"] * 3]),
    metric=st.sampled_from(["euclidean", "cosine"]),
    n_rows=st.sampled_from([150, 900, 2500]),
    width=st.sampled_from([12, 17, 50, 131]),
    k=st.sampled_from([1, 4, 15, 70]),
    asked=st.sampled_from(["others", "itself", "new"]),
    seed=st.integers(0, 10**6),
)
def test_any_points_give_the_ordinary_searchs_bits(kind, metric, n_rows, width, k, asked, seed):
    X, new = np.split(ALL_KINDS[kind](np.random.default_rng(seed), (n_rows + 900, width)), [n_rows])
    index = NeighborIndex(X, metric=metric, n_jobs=1 + seed % 3)
    Q = {"others": None, "itself": X, "new": new}[asked]
    (found, n_joined), (expected, _) = (searched(index, Q, k, joined) for joined in (True, False))
    assert np.array_equal(found[0], expected[0]) and np.array_equal(found[1], expected[1])
    if kind in ("gaussian", "falling"):
        assert n_joined > 0.9 * len(found[0])


@settings(max_examples=20)
@given(width=st.sampled_from([160, 203, 384]), own=st.booleans(), seed=st.integers(0, 10**6))
def test_rows_met_in_several_stages_match_the_naive_search(width, own, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(1800, width)) * np.exp(-np.arange(width) * 3.5 / width)
    # These differ from earlier rows only in the columns that no tile holds.
    rows[1100:1300, : 3 * width // 4] = rows[:200, : 3 * width // 4]
    X, Q = (rows, rows) if own else (rows[:1200], rows[1200:])
    assert len(join.Axes(X, Metric(2.0), 9, 16).plan.stages) > 3
    (_, indices), n_joined = searched(NeighborIndex(X, n_jobs=1 + seed % 2), Q, 9, True)
    assert n_joined == len(Q)
    for row in range(0, len(Q), 97):
        assert np.array_equal(indices[row], naive.distances(X, Q[row]).argsort()[:9])
    assert np.array_equal(indices, searched(NeighborIndex(X), Q, 9, False)[0][1])


def test_a_large_graph_is_joined_and_matches_the_naive_search(monkeypatch):
    X = falling(np.random.default_rng(0), (12_000, 100)).astype(np.float32)
    X += np.random.default_rng(1).normal(0, 0.02, X.shape)
    index, left = NeighborIndex(X, n_jobs=2), []
    monkeypatch.setattr(index, "_search", lambda _, asked, *rest: left.extend(asked))
    distances, indices = index.query(X, 15)
    assert not left
    for row in range(0, len(X), 400):
        lengths = naive.distances(X.astype(float), X[row].astype(float))
        assert np.array_equal(indices[row], lengths.argsort()[:15])
        np.testing.assert_allclose(distances[row], lengths[indices[row]], rtol=1e-12)


def test_distances_too_small_for_float64_to_tell_apart_come_by_index():
    index = NeighborIndex(falling(np.random.default_rng(0), (400, 24)) * 1e-322)
    (found, _), (expected, _) = (searched(index, None, 6, joined) for joined in (True, False))
    assert np.array_equal(found[1], expected[1])


def test_wild_cells_do_not_blur_the_other_rows():
    X = falling(np.random.default_rng(0), (2000, 24))
    X[::200, 0] = 99_999_999
    assert searched(NeighborIndex(X), None, 6, True)[1] > 0.9 * len(X)


@pytest.mark.parametrize("apart", [0, 1e6])
def test_groups_too_far_apart_for_float32_are_not_joined(apart):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 24)) + 8 * rng.normal(size=(20, 24)).repeat(500, axis=0)
    X[:, 0] += apart * rng.integers(0, 2, len(X))
    assert join._pays(NeighborIndex(X)._engine, X, np.arange(len(X)), True, 15, 24) == (not apart)
