import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.model_selection import train_test_split

import nearkin as nk
from nearkin.explain import familiarity, profile
from tests.real_data import real_table

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


def fit(X):
    return nk.KNNClassifier().fit(X, np.arange(len(X)) % 2)


def naive_unfamiliar(X, queries, quantile):
    points, asked = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, queries))
    between = cdist(points, points)
    gaps = np.sort(np.where(between > 0, between, np.inf).min(axis=1))
    limit = gaps[np.searchsorted(np.arange(1, len(X) + 1), quantile * len(X))]
    return cdist(asked, points).min(axis=1) > limit * (1 + 1e-9)


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    quantile=st.sampled_from([0, 0.5, 0.9, 0.99, 1]),
    first_tier=st.sampled_from([3, 2048]),
)
def test_it_agrees_with_the_definition(seed, quantile, first_tier):
    rng = np.random.default_rng(seed)
    X, queries = rng.standard_t(3, (211, 3)).round(1), rng.standard_t(2, (300, 3))
    X[:20] = X[20:40]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(familiarity, "_FIRST_TIER", first_tier)
        marks = fit(X).unfamiliar(queries, quantile=quantile)
    np.testing.assert_array_equal(marks, naive_unfamiliar(X, queries, quantile))


def test_rows_left_out_of_a_large_tables_sample_still_count(monkeypatch):
    monkeypatch.setattr(profile, "INDEXED_ROWS", 100)
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[:5] += 30 * np.arange(1, 6)[:, None]
    model = fit(X)
    assert not model.unfamiliar(X).any()
    assert model.unfamiliar([[-200, 200]]).all()


def test_order_and_batch_do_not_matter():
    rng = np.random.default_rng(1)
    X, queries = rng.normal(size=(2500, 3)), 2 * rng.normal(size=(200, 3))
    model = fit(X)
    marks = model.unfamiliar(queries)
    assert 0 < marks.sum() < len(marks)
    np.testing.assert_array_equal(fit(rng.permutation(X)).unfamiliar(queries), marks)
    assert [why.unfamiliar for why in model.explain(queries)] == marks.tolist()


def test_mostly_missing_or_unseen_rows_are_unfamiliar():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    X["town"], X["fixed"] = ["Ely", "Rye"] * 100, 1.0
    usual = {"a": 0.0, "b": 0.0, "c": 0.0, "town": "Ely", "fixed": 1.0}
    changes = [{}, {"fixed": 1e9}, {"a": None}, {"a": None, "b": None, "town": "Hull"}]
    queries = pd.DataFrame([usual | change for change in changes] + [dict.fromkeys(usual)])
    assert fit(X).unfamiliar(queries).tolist() == [False, False, False, True, True]


def test_a_table_of_mostly_empty_rows_finds_such_rows_familiar():
    X, _ = real_table("uci20", "anneal")
    assert X.isna().mean(axis=None) > 0.5
    assert fit(X[::2]).unfamiliar(X[1::2]).mean() < 0.04


def test_image_segmentation():
    X, new, y, _ = train_test_split(*real_table("uci20", "imageSegmentation"), random_state=0)
    model = nk.KNNClassifier().fit(X, y)
    assert model.unfamiliar(new).mean() <= 0.03
    assert model.unfamiliar(new + 5 * X.std()).mean() >= 0.95
