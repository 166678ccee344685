"""Graphs and sparse input, against scikit-learn's neighbours."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import nearkin as nk

SEEDS = st.integers(0, 10**6)


@settings(max_examples=40)
@given(
    seed=SEEDS,
    k=st.integers(1, 9),
    mode=st.sampled_from(["distance", "connectivity"]),
    metric=st.sampled_from(
        [
            {},
            {"p": 1},
            {"metric": "cosine"},
            {"metric": "l1", "algorithm": "ball_tree", "leaf_size": 9},
        ]
    ),
)
def test_the_graph_is_scikit_learns(seed, k, mode, metric):
    X, Q = np.split(np.random.default_rng(seed).normal(size=(50, 4)), [40])
    ours, theirs = (
        kind(n_neighbors=k, mode=mode, **metric)
        for kind in (nk.NeighborGraph, KNeighborsTransformer)
    )
    for ask in (
        lambda m: m.fit_transform(X),
        lambda m: m.transform(Q),
        lambda m: m.kneighbors_graph(),
    ):
        graph, expected = ask(ours), ask(theirs)
        assert type(graph) is type(expected) and graph.shape == expected.shape
        assert np.array_equal(graph.indptr, expected.indptr)
        assert np.array_equal(graph.indices, expected.indices)
        np.testing.assert_allclose(graph.data, expected.data, atol=1e-12)


@pytest.mark.parametrize(
    ("tool", "method"),
    [
        (
            TSNE(perplexity=5, metric="precomputed", init="random", max_iter=250, random_state=0),
            "fit_transform",
        ),
        (DBSCAN(eps=0.8, metric="precomputed"), "fit_predict"),
        (Isomap(n_neighbors=15, metric="precomputed", eigen_solver="dense"), "fit_transform"),
    ],
    ids=["TSNE", "DBSCAN", "Isomap"],
)
def test_tools_give_the_same_results_on_either_graph(tool, method):
    X, _ = make_blobs(120, n_features=3, center_box=(-3, 3), random_state=0)
    ours, theirs = (
        getattr(make_pipeline(kind(n_neighbors=20), tool), method)(X)
        for kind in (nk.NeighborGraph, KNeighborsTransformer)
    )
    assert len(np.unique(theirs)) > 2
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@settings(max_examples=25)
@given(seed=SEEDS, k=st.integers(1, 7), form=st.sampled_from([sparse.csr_matrix, sparse.csc_array]))
def test_sparse_rows_give_scikit_learns_answers(seed, k, form):
    rng = np.random.default_rng(seed)
    flags = OneHotEncoder().fit_transform(rng.integers(0, 4, (50, 2)))
    rows = sparse.hstack([flags, sparse.csr_matrix(rng.normal(size=(50, 1)))], "csr")
    X, Q, y = form(rows[:40]), form(rows[40:]), rng.integers(0, 3, 40)
    for ours, theirs, method in (
        (nk.KNNClassifier(k, scale=None), KNeighborsClassifier(k), "predict_proba"),
        (nk.KNNRegressor(k, scale=None), KNeighborsRegressor(k), "predict"),
    ):
        answer, expected = (getattr(model.fit(X, y), method)(Q) for model in (ours, theirs))
        np.testing.assert_allclose(answer, expected, atol=1e-8)
    assert np.array_equal(nk.NeighborIndex(X).query(Q, k)[1], theirs.kneighbors(Q)[1])


@pytest.mark.parametrize("model", [nk.KNNClassifier(), nk.NeighborGraph(), nk.NeighborOutliers()])
def test_a_sparse_matrix_too_large_to_fill_in_is_refused(model):
    with pytest.raises(nk.InputError, match="with its zeros; the limit is 500,000,000"):
        model.fit(sparse.eye(50_000, format="csr"), np.arange(50_000) % 2)
