import doctest
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from nearkin import InputError, NeighborIndex
from nearkin.search import duplicates, neighbor_index, point_index
from tests.search import naive
from tests.search.tables import points_and_queries


def peak_bytes(run):
    tracemalloc.start()
    try:
        return run(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("module", [duplicates, neighbor_index, point_index])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize(
    "metric", [{"p": 1}, {"p": 2}, {"p": 3.5}, {"metric": "chebyshev"}, {"metric": "cosine"}]
)
@pytest.mark.parametrize("width", [3, 70])
def test_equals_scikit_learn_without_ties(metric, width):
    X, Q = points_and_queries("gaussian", np.random.default_rng(0), 2500, 21, width)
    distances, indices = NeighborIndex(X, **metric).query(Q, 10)
    expected = NearestNeighbors(algorithm="brute", **metric).fit(X).kneighbors(Q, 10)
    assert_array_equal(indices, expected[1])
    assert_allclose(distances, expected[0], atol=1e-12)


@given(
    n_rows=st.sampled_from([2, 9, 120, 400]),
    width=st.sampled_from([1, 2, 5, 12]),
    p=st.sampled_from([1, 2, 3, 4, np.inf]),
    share=st.floats(0, 1),
    unit=st.sampled_from([1, 2.0**-1000, 2.0**1000]),
)
def test_equal_distances_come_by_index(n_rows, width, p, share, unit):
    X, Q = points_and_queries("grid", np.random.default_rng(1), n_rows, 8, width)
    k = 1 + int(share**3 * (n_rows - 2))
    # Only whole and square roots are the same for a sum in any power-of-two unit.
    unit = unit if p in (1, 2, np.inf) else 1
    index = NeighborIndex(X * unit, p=p)
    assert_array_equal(index.query(Q * unit, k)[1], naive.nearest_on_grid(X, Q, k, p))
    assert_array_equal(index.query(None, k)[1], naive.nearest_on_grid(X, X, k, p, leave_out=True))


def test_k_may_be_every_row():
    X, Q = points_and_queries("grid", np.random.default_rng(2), 5000, 3, 9)
    assert_array_equal(NeighborIndex(X).query(Q, 5000)[1], naive.nearest_on_grid(X, Q, 5000, 2))


def test_a_large_offset_loses_nothing():
    distances, indices = NeighborIndex([[1.7e9], [1.7e9 + 3]]).query([[1.7e9 + 2]] * 10_000, 1)
    assert (indices == 1).all() and (distances == 1).all()


def test_subnormal_gaps_are_told_apart():
    X = np.arange(600.0)[:, None] * [3, 4] * 5e-324
    distances, indices = NeighborIndex(X).query(X[[300]], 3)
    assert indices.tolist() == [[300, 299, 301]]
    assert distances.tolist() == [[0, 25e-324, 25e-324]]


def test_cosine_of_zero_and_parallel_rows():
    index = NeighborIndex([[1, 2], [0, 0], [3, 6], [-1, -2], [0, 0], [0.1, 0.2]], metric="cosine")
    distances, indices = index.query([[0, 0], [7e200, 14e200]], 6)
    assert indices.tolist() == [[1, 4, 0, 2, 3, 5], [0, 2, 5, 1, 4, 3]]
    assert_allclose(distances, [[0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 2]])


def test_identical_rows_cost_little():
    X = np.ones((200_000, 3))
    (distances, indices), peak = peak_bytes(lambda: NeighborIndex(X).query(None, 3))
    assert indices[[0, 1, 2, 3, -1]].tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 3], *[[0, 1, 2]] * 2]
    assert not distances.any()
    assert peak < 8 * X.nbytes


def test_distinct_rows_that_all_tie_cost_little():
    X = (np.arange(2**14)[:, None] >> np.arange(14) & 1).astype(float)
    index = NeighborIndex(X, metric="chebyshev", n_jobs=1)
    (_, indices), peak = peak_bytes(lambda: index.query(X[-200:], 3))
    assert (indices[:, 1:] == [0, 1]).all()
    assert peak < 10e6


@pytest.mark.parametrize(("n_levels", "width"), [(2, 12), (2, 40), (3, 20), (17, 200)])
def test_chebyshev_ties_among_few_levels_come_by_index(n_levels, width):
    rng = np.random.default_rng(7)
    X, Q = rng.integers(0, n_levels, (3000, width)), rng.integers(-1, n_levels, (12, width))
    Q[::2] = X[-6:]
    # One column of many values, which sometimes decides and sometimes does not.
    X, Q = X * 50, Q * 50
    X[:, 0], Q[:, 0] = rng.integers(0, 60, len(X)), rng.integers(0, 60, len(Q))
    indices = NeighborIndex(X, metric="chebyshev").query(Q, 7)[1]
    assert_array_equal(indices, naive.nearest_on_grid(X, Q, 7, np.inf))


@pytest.mark.parametrize("metric", ["minkowski", "cosine"])
def test_float32_is_kept_as_it_is_and_measured_as_float64(metric):
    X = np.random.default_rng(8).normal(size=(3000, 100)).astype(np.float32)
    expected = NeighborIndex(X.astype(float), metric=metric).query(X[:9].astype(float), 5)
    assert_array_equal(NeighborIndex(X, metric=metric).query(X[:9], 5), expected)
    tracemalloc.start()
    index = NeighborIndex(X, metric=metric)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert index and held < 1.7 * X.nbytes


def test_rows_left_out_in_blocks_give_the_same_answer(monkeypatch):
    X, _ = points_and_queries("grid", np.random.default_rng(9), 100, 0, 3)
    monkeypatch.setattr(neighbor_index, "_CELLS_A_BLOCK", 40)
    assert_array_equal(NeighborIndex(X).query(None, 4)[1], naive.nearest_on_grid(X, X, 4, 2, True))


@pytest.mark.parametrize(("n_rows", "n_queries"), [(5, 500_000), (500_000, 5)])
def test_memory_stays_near_input_and_output(n_rows, n_queries):
    X, Q = points_and_queries("gaussian", np.random.default_rng(3), n_rows, n_queries, 4)
    NeighborIndex(X[:5]).query(Q[:5], 1)
    found, peak = peak_bytes(lambda: NeighborIndex(X, n_jobs=1).query(Q, 3))
    own_copy = X.nbytes
    assert peak < own_copy + 2 * sum(array.nbytes for array in (X, Q, *found))


def test_any_layout_of_input_gives_the_same_answer():
    X, _ = points_and_queries("grid", np.random.default_rng(4), 60, 0, 4)
    expected = NeighborIndex(X).query(X, 4)
    forms = [X.astype(np.float32), X.astype(int), np.asfortranarray(X), X.repeat(2, 1)[:, ::2]]
    for form in [*forms, X.tolist(), pd.DataFrame(X), pd.DataFrame(X).astype("Int64")]:
        assert_array_equal(NeighborIndex(form).query(form, 4), expected)
    assert X.flags.writeable


def test_pickle_keeps_the_metric():
    X = np.random.default_rng(5).normal(size=(40, 3))
    index = NeighborIndex(X, p=1.5)
    assert_array_equal(pickle.loads(pickle.dumps(index)).query(None, 3), index.query(None, 3))


def test_no_queries_give_empty_arrays():
    distances, indices = NeighborIndex(np.eye(3)).query(np.empty((0, 3)), 2)
    assert distances.shape == indices.shape == (0, 2)


@pytest.mark.parametrize("metric", ["minkowski", "cosine"])
@pytest.mark.parametrize(("cell", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_cell_that_is_not_finite_is_named(metric, cell, name):
    good = np.random.default_rng(6).normal(size=(3000, 5))
    bad = good.copy()
    bad[2345:, 4] = cell
    with pytest.raises(InputError, match=f"X holds {name} at row 2345, column 4"):
        NeighborIndex(bad, metric=metric)
    with pytest.raises(InputError, match=f"Q holds {name} at row 2345, column 4"):
        NeighborIndex(good, metric=metric).query(bad, 1)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([1, 2], {}, "must have rows and columns"),
        (np.empty((0, 2)), {}, "needs a row and a column"),
        ([["a"]], {}, "real numbers"),
        ([[1j]], {}, "real numbers"),
        ([[1, 2], [3]], {}, "real numbers"),
        (sparse.eye(100_000), {}, "10,000,000,000 cells with its zeros"),
        ([[1]], {"p": 0.5}, "p=0.5"),
        ([[1]], {"p": np.nan}, "p=nan"),
        ([[1]], {"metric": "hamming"}, "'chebyshev'"),
        ([[1]], {"n_jobs": 0}, "n_jobs=0"),
    ],
)
def test_bad_construction_is_refused(X, options, message):
    with pytest.raises(InputError, match=message):
        NeighborIndex(X, **options)


@pytest.mark.parametrize(
    ("Q", "k", "message"),
    [
        ([[1, 2]], 1, "Q has 2 columns, but 3"),
        ([[1, 2, 3]], 4, "X has 3 rows"),
        (None, 3, "has 2 others"),
        (None, 0, "k=0"),
        (None, 1.5, "k=1.5"),
    ],
)
def test_bad_queries_are_refused(Q, k, message):
    with pytest.raises(InputError, match=message):
        NeighborIndex(np.eye(3)).query(Q, k)


def test_changing_the_callers_array_changes_no_answer():
    X = np.array([[0.0], [5.0], [9.0]])
    index = NeighborIndex(X)
    X[:] = X[::-1].copy()
    assert index.query([[1.0]], 1)[1].tolist() == [[0]]
