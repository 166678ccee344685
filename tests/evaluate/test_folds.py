import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearkin.errors import InputError, Notice
from nearkin.tables.folds import default_folds

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.errors.Notice")


def mixed_table(rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
            "count": random.integers(0, 50, rows),
            "colour": random.choice(["red", "green", "blue"], rows),
        }
    )
    return X, random.choice(["a", "b", "c"], rows, p=[0.7, 0.2, 0.1])


def contents_of_folds(X, y, **options):
    spelled = np.array([repr(row) for row in zip(X["size"], X["count"], y, strict=True)])
    return [sorted(spelled[test]) for _, test in default_folds(X, y, **options)]


@given(st.lists(st.integers(0, 3), min_size=2, max_size=40), st.integers(2, 10))
def test_each_row_is_tested_once_and_classes_are_spread_evenly(labels, n_splits):
    y = np.array(labels)
    splits = list(default_folds(np.arange(len(y))[:, None], y, n_splits=n_splits))
    assert len(splits) == min(n_splits, len(y))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    assert all(sorted([*train, *test]) == list(range(len(y))) for train, test in splits)
    counts = np.array([np.bincount(y[test], minlength=4) for _, test in splits])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.parametrize("max_rows", [None, 60])
@pytest.mark.parametrize("copies", [1, 2])
def test_order_of_rows_and_columns_does_not_matter(copies, max_rows):
    X, y = mixed_table(100)
    rows = np.tile(np.arange(100), copies)
    shuffled = np.random.default_rng(1).permutation(rows)
    assert contents_of_folds(X.iloc[rows], y[rows], max_rows=max_rows) == contents_of_folds(
        X.iloc[shuffled, ::-1], y[shuffled], max_rows=max_rows
    )


def test_names_and_kind_of_frame_do_not_matter():
    X, y = mixed_table(100)
    expected = default_folds(X, y).assignments
    for same in (X.set_axis(["z", "y", "x"], axis=1), X.to_numpy(), pl.from_pandas(X)):
        np.testing.assert_array_equal(default_folds(same, y).assignments, expected)


def test_seeds_and_repeats_give_other_folds():
    X, y = mixed_table(100)
    first, second = default_folds(X, y, n_repeats=2).assignments
    assert np.mean(first == second) < 0.3
    assert np.mean(first == default_folds(X, y, random_state=1).assignments[0]) < 0.3


def test_a_sample_keeps_the_shares_of_the_classes():
    X, y = mixed_table(2000)
    rows = default_folds(X, y, max_rows=200).rows
    assert len(set(rows)) == 200
    assert all(abs(np.sum(y[rows] == name) - np.sum(y == name) / 10) <= 1 for name in "abc")


def test_groups_and_copies_both_stay_in_one_fold():
    X, y = mixed_table(200)
    rows = np.r_[np.arange(200), np.arange(0, 200, 10)]
    groups = np.r_[np.arange(200) // 4, 50 + np.arange(20) // 2]
    for train, test in default_folds(X.iloc[rows], y[rows], groups=groups):
        assert not set(groups[train]) & set(groups[test])
        assert not set(rows[train]) & set(rows[test])


def test_few_groups_give_few_folds_and_one_is_refused():
    X, y = mixed_table(30)
    assert len(default_folds(X, y, groups=np.arange(30) % 3)) == 3
    with pytest.raises(InputError, match="at least two groups"):
        default_folds(X, y, groups=["same"] * 30)


GRID = np.array(list(itertools.product(range(5), repeat=4)))
FINE = np.random.default_rng(0).normal(size=(300, 3))


@pytest.mark.parametrize(
    ("X", "rows"),
    [
        (FINE, np.tile(np.arange(300), 2)),
        (FINE, np.r_[np.arange(300), np.arange(30)]),
        (FINE, np.random.default_rng(0).integers(0, 300, 3000)),
        (GRID, np.tile(np.arange(625), 2)),
    ],
    ids=["twice", "a tenth twice", "ten times on average", "a full grid twice"],
)
def test_copies_are_kept_together_with_a_notice(X, rows):
    y = np.random.default_rng(1).integers(0, 2, len(X))
    with pytest.warns(Notice, match="Identical rows are kept together"):
        folds = default_folds(X[rows], y[rows])
    assert not any(set(rows[train]) & set(rows[test]) for train, test in folds)


@pytest.mark.parametrize(
    "X",
    [
        np.random.default_rng(0).integers(0, 2, (500, 3)),
        np.random.default_rng(0).integers(0, 5, (500, 4)),
        np.eye(10)[np.random.default_rng(0).integers(0, 10, 500)],
        np.zeros((50, 2)),
    ],
    ids=["three flags", "four ratings", "one-hot", "constant"],
)
def test_repeats_that_coarse_columns_explain_are_left_alone(X):
    folds = default_folds(X, X[:, 0] > 0)
    assert not folds.copies_together
    assert len(folds) == 10
