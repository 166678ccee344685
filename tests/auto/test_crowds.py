"""A row of placeholders, there hundreds of times, with a target unlike its neighbours'."""

from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nearkin as nk
from nearkin.core.crowds import Crowds

rng = np.random.default_rng(0)
X = np.vstack([rng.normal(size=(800, 6)), np.zeros((600, 6))])
Y = np.r_[X[:800, :2].sum(axis=1) + 0.5 * rng.normal(size=800), np.full(600, 3.0)]
NEW = rng.normal(size=(600, 6))
TRUTH = NEW[:, :2].sum(axis=1)


@pytest.fixture(scope="module")
def model():
    return nk.AutoKNNRegressor(0.1).fit(X, Y)


def error(model):
    return np.mean((model.predict(NEW) - TRUTH) ** 2)


def test_a_crowd_speaks_for_itself_and_outvotes_no_other_row(model):
    assert model.predict(X[-1:]) == pytest.approx(3, abs=0.05)
    assert error(model) < 0.04
    low, high = model.predict_interval(NEW).T
    outcomes = TRUTH + 0.5 * np.random.default_rng(1).normal(size=600)
    assert 0.83 < np.mean((low <= outcomes) & (outcomes <= high)) < 0.97


@pytest.mark.parametrize(
    ("settings", "most"),
    [({"guides": False}, 0.04), ({"monotonic_cst": {0: 1}}, 0.15), ({"voters": 10}, 0.07)],
)
def test_so_it_is_under_distances_alone_directions_and_comparables(settings, most):
    model = nk.AutoKNNRegressor(0.1, **settings).fit(X, Y)
    assert error(model) < most
    assert model.predict(X[-1:]) == pytest.approx(3, abs=0.1)


def test_its_copies_together_weigh_about_as_one_row_and_still_add_up(model):
    near = 0.2 * NEW[:20]
    neighbors, spread, shares = model.row_weights(near)
    weights = neighbors.toarray()
    assert weights[:, 800:].any()
    assert weights[:, 800:].sum(axis=1).max() < 3 * weights[:, :800].max()
    assert_allclose((weights + spread[:, None] * shares) @ Y, model.predict(near))


def test_it_stays_one_row_when_saved_and_edited(model, tmp_path):
    nk.save(model, tmp_path / "model.nearkin")
    assert_allclose(nk.load(tmp_path / "model.nearkin").predict(NEW), model.predict(NEW))
    fewer = deepcopy(model).remove_rows(np.arange(400), refit=False)
    assert error(fewer) < 0.08
    lone = deepcopy(model).remove_rows(np.arange(801, 1400), refit=False)
    assert lone.row_weights(0.01 * NEW[:1])[0][:, [800]].sum() > 0.02
    more = deepcopy(model).add_rows(np.zeros((9000, 6)), np.full(9000, 3), refit=False, force=True)
    assert error(more) == pytest.approx(error(model), abs=0.002)
    assert [m.k for m in more.members_] == pytest.approx([m.k for m in model.members_], abs=1)


def test_a_dozen_copies_are_a_crowd_among_single_rows_but_a_long_tail_has_none():
    def crowds(copies):
        rows = np.repeat(np.arange(len(copies)), copies)
        model = nk.AutoKNNRegressor(0.1, guides=False).fit(X[rows], Y[rows])
        return model.members_[0].space.crowds

    assert crowds([12] + [1] * 299).masses.tolist() == [12]
    assert crowds([300, 40, 2, 2] + [1] * 296).masses.sum() == 340
    assert crowds(1 + 100 // np.arange(1, 301)) is None


@pytest.mark.parametrize("n_crowds", [4, 20])
def test_several_crowds_outvote_no_more_than_one(n_crowds):
    copies = np.repeat(0.5 * X[:n_crowds, ::-1], 100, axis=0)
    rows, y = np.vstack([X[:800], copies]), np.r_[Y[:800], np.full(len(copies), 3.0)]
    assert error(nk.AutoKNNRegressor(0.1).fit(rows, y)) < 0.06
    classifier = nk.AutoKNNClassifier(0.1, guides=False).fit(rows, y > 0)
    assert len(classifier.members_[0].space.crowds.keys) == n_crowds


def test_a_very_rare_class_may_be_oversampled_too():
    rare = Y[:500] >= np.sort(Y[:500])[-10]
    rows = np.repeat(np.arange(500), np.where(rare, 40, 1))
    model = nk.AutoKNNClassifier(0.1, guides=False).fit(X[rows], rare[rows])
    assert len(model.cross_fitted_votes_) == len(rows)


def test_an_oversampled_class_is_no_crowd():
    rare = Y[:500] > 2.3
    rows = np.repeat(np.arange(500), np.where(rare, 15, 1))
    model = nk.AutoKNNClassifier(0.1).fit(X[rows], rare[rows])
    assert len(model.cross_fitted_votes_) == len(rows)
    assert model.predict_set(NEW[TRUTH > 2.3])[:, 1].mean() > 0.8


def test_a_crowd_is_found_though_it_is_most_of_the_table_and_of_its_weight():
    rows, weights = X[650:1100, :3], np.r_[np.ones(150), np.full(300, 1000)]
    y = rows[:, 0] + np.random.default_rng(0).normal(size=450)
    model = nk.AutoKNNRegressor(0.1).fit(rows, y, sample_weight=weights)
    assert len(model.cross_fitted_votes_) == 150
    assert np.mean((model.predict(NEW[:, :3]) - NEW[:, 0]) ** 2) < 0.4


@pytest.mark.parametrize(("masses", "most"), [([9], 0), ([np.nan], 1), ([9, 9], 1)])
def test_a_damaged_record_of_crowds_is_refused(masses, most):
    with pytest.raises(ValueError, match="inconsistent"):
        Crowds(np.array([1]), np.array(masses), most)
