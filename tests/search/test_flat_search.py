"""The flat scan gives the naive search's neighbours and the tree's bits, on any points."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.errors import InputError
from nearkin.jit.target import HAS_BYTES
from nearkin.search import PointIndex, engine, flat_search
from nearkin.search.flat_search import FlatSearch
from tests.search.tables import KINDS, points_and_queries
from tests.search.test_point_index import assert_as_naive, assert_same

pytestmark = pytest.mark.skipif(not HAS_BYTES, reason="This processor uses only the tree.")

METRICS = [*({"p": p} for p in (1.01, 1.5, 2, 2, 2.5, 3, 4, 8)), {"metric": "cosine"}]


@contextmanager
def flat_or_tree(flat):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flat_search, "_LEAST_POINTS", 64)
        patch.setattr(flat_search, "_LEAST_CELLS", 0)
        patch.setattr(flat_search, "_beats_tree", lambda *_: flat)
        yield


def index_of(points, flat, **options):
    with flat_or_tree(flat):
        return PointIndex(points, **options)


def is_flat(index):
    return isinstance(index._engine, FlatSearch)


def assert_as_tree(points, queries, k, asked=None, **options):
    flat, tree = (index_of(points, flat, **options) for flat in (True, False))
    assert is_flat(flat) and not is_flat(tree)
    assert_same(flat.search(queries, k, **asked or {}), tree.search(queries, k, **asked or {}))


@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_wide_rows_match_the_naive_search(metric):
    points, queries = points_and_queries("gaussian", np.random.default_rng(0), 1700, 7, 150)
    assert is_flat(PointIndex(points, **metric))
    assert_as_naive(points, queries[:2], 20, metric)


@settings(max_examples=200)
@given(
    kind=st.sampled_from(list(KINDS)),
    metric=st.sampled_from(METRICS),
    n_points=st.sampled_from([129, 500, 2100]),
    width=st.sampled_from([8, 9, 13, 16, 33, 70]),
    k=st.sampled_from([0.5, 1, 2.5, 10, 100, 700, np.inf]),
    seed=st.integers(0, 10**6),
)
def test_any_points_mass_and_own_points_give_the_trees_bits(kind, metric, n_points, width, k, seed):
    rng = np.random.default_rng(seed)
    points, queries = points_and_queries(kind, rng, n_points, 8, width)
    mass = rng.choice([0, 0.01, 0.25, 1, 30], n_points) if rng.random() < 0.6 else None
    asked = {}
    if rng.random() < 0.5:
        asked = {"own": rng.integers(-1, n_points, 8), "own_mass": np.full(8, 0.25)}
        queries = points[asked["own"]]
    flat, tree = (index_of(points, flat, mass=mass, **metric) for flat in (True, False))
    assert_same(flat.search(queries, k, **asked), tree.search(queries, k, **asked))


@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_wild_queries_wild_points_and_zeros(metric):
    rng = np.random.default_rng(1)
    points, queries = points_and_queries("gaussian", rng, 900, 9, 12)
    queries *= np.array([0, 1e-300, 3, 10, 1e3, 1e6, 1e14, 1e30, 1e305])[:, None]
    points[[1, 2, 4, 6]] *= np.array([0, 0, 1e-20, 1e4])[:, None]
    assert_as_tree(points, np.vstack([queries, points[:8]]), 4, **metric)


@pytest.mark.parametrize("p", [1.01, 1.5, 2, 2.7, 4, 8])
@pytest.mark.parametrize("width", [8, 301])
@pytest.mark.parametrize("spread", [1e-2, 1e-4, 1e-6])
def test_a_shell_of_nearly_equal_distances_is_ranked_exactly(p, width, spread):
    rng = np.random.default_rng(2)
    centre, directions = rng.normal(size=width), rng.normal(size=(900, width))
    lengths = 1 + spread * rng.permutation(900) / 900
    shell = centre + directions * (lengths / np.linalg.norm(directions, p, axis=1))[:, None]
    index = index_of(shell, True, p=p)
    assert is_flat(index)
    assert index.search([centre], 20).points.tolist() == lengths.argsort()[:20].tolist()


@pytest.mark.parametrize("p", [1.5, 2, 4])
def test_errors_in_rounding_that_all_point_one_way(p):
    # Rows along the diagonal round alike in every column, and fill the narrow sums to the brim.
    rng = np.random.default_rng(3)
    rows = rng.uniform(-1, 1, (1060, 1)) * np.ones(64)
    rows[:, 0] = rng.choice([-1, 1], len(rows))
    assert_as_tree(rows[:1000], rows[1000:], 3, p=p)


@pytest.mark.parametrize("filled", [1, 2, 3, 9, 32])
def test_rows_that_are_parallel_in_a_few_columns_overflow_no_sum(filled):
    rng = np.random.default_rng(9)
    rows = 0.01 * rng.normal(size=(560, 77))
    rows[:, 32 : 32 + filled] += rng.uniform(-1, 1, (560, 1))
    assert_as_tree(rows[:500], rows[500:], 3)


@pytest.mark.parametrize("p", [1.5, 2])
def test_the_widest_rows_keep_their_sums_within_32_bits(p):
    # Every cell of a row takes the largest code, with one sign.
    rows = np.linspace(1, 1.1, 68)[:, None] * np.ones(flat_search._WIDTHS[-1])
    rows[::2] *= -1
    rows[:, 0] = np.random.default_rng(8).uniform(-1, 1, len(rows))
    assert_as_tree(rows[:64], rows[64:], 3, p=p)


def test_a_wrong_guess_is_put_right(monkeypatch):
    points, queries = points_and_queries("gaussian", np.random.default_rng(4), 3000, 10, 16)
    # Unscattered, the nearest rows of one query all come first, and mislead it.
    points = points[np.linalg.norm(points - queries[5], axis=1).argsort()]
    monkeypatch.setattr(
        flat_search, "scattered", lambda n_items, count: np.arange(min(n_items, count))
    )
    assert_as_tree(points, queries, 100)


def test_calls_cut_short_and_threads_give_the_same_result(monkeypatch):
    points, queries = points_and_queries("tenths", np.random.default_rng(5), 3000, 500, 20)
    queries[::50, 0] = 1e15
    monkeypatch.setattr(engine, "_MEASURED_CELLS_A_CALL", 1000)
    monkeypatch.setattr(engine, "_WORK_A_THREAD", 1)
    assert_as_tree(points, queries, 5, {"n_jobs": 3}, n_jobs=3)


def test_the_tree_keeps_points_that_it_can_prune():
    rng = np.random.default_rng(6)
    assert is_flat(PointIndex(rng.normal(size=(20_000, 24))))
    assert not is_flat(PointIndex(rng.normal(size=(20_000, 3)) @ rng.normal(size=(3, 24))))
    assert not is_flat(PointIndex(KINDS["clusters"](rng, (20_000, 24))))


@pytest.mark.parametrize("row", [0, 1])  # In the sample, and outside it.
def test_a_cell_that_is_not_finite_is_named(row):
    points = np.random.default_rng(7).normal(size=(3000, 100))
    points[row, 5] = np.nan
    with pytest.raises(InputError, match=f"X holds NaN at row {row}, column 5"):
        PointIndex(points)
