"""Guides are members like any other, and keep every promise."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import nearkin
from nearkin import AutoKNNClassifier, AutoKNNRegressor, InputError
from nearkin.core.indexes import Queries
from nearkin.estimators.auto.recipe import SHALLOW_TREES
from nearkin.progress import reporting
from nearkin.views.combined import Combinations
from nearkin.views.guides.features import make_features
from nearkin.views.guides.heavy_tails import as_means
from nearkin.views.guides.task import Task

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


def ruled_table(n_rows, seed=0):
    """Exact rules among useless columns, which trees find and distances blur."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("x")
    X["shop"], X["street"] = rng.integers(30, size=(2, n_rows)).astype(str)
    X.loc[::9, "x7"] = np.nan
    level = (X["x0"] > 0.3) * 1 + (X["x1"] > 0) * (X["x2"] < 0.5)
    return X, np.array(["low", "mid", "top"])[level]


X, CLASSES = ruled_table(600)
NEW, NEW_CLASSES = ruled_table(200, seed=1)


@pytest.fixture(scope="module")
def model():
    return AutoKNNClassifier(0.3, n_jobs=1).fit(X, CLASSES)


def guide_of(model):
    (guide,) = (member for member in model.members_ if member.space.name == "guide")
    return guide


def test_a_guide_gets_the_vote_where_it_helps_and_can_be_left_out(model):
    steps = []
    with reporting(lambda items, description, total: steps.append(description) or items):
        without = clone(model).set_params(guides=False).fit(X, CLASSES)
    assert steps == ["Learning distances"]
    assert model.view_weights_["guide"] > 0.3
    assert "guide" not in without.view_weights_
    assert model.score(NEW, NEW_CLASSES) > max(without.score(NEW, NEW_CLASSES), 0.95)


def test_order_names_threads_and_batches_change_nothing(model, capfd):
    order, names = np.random.default_rng(0).permutation(600), {"low": "c", "mid": "b", "top": "a"}
    other = clone(model).set_params(n_jobs=2)
    other.fit(X.iloc[order, ::-1], [names[name] for name in CLASSES[order]])
    assert capfd.readouterr() == ("", "")
    expected = model.predict_proba(NEW)
    assert_allclose(other.predict_proba(NEW)[:, ::-1], expected, atol=1e-12)
    assert_array_equal(model.predict_proba(NEW[7:8]), expected[7:8])


def test_the_weights_of_named_rows_are_the_prediction(model):
    for why, shares in zip(model.explain(NEW[:3]), model.predict_proba(NEW[:3]), strict=True):
        assert why.weights.min() >= 0
        sums = [why.weights[CLASSES[why.rows] == name].sum() for name in model.classes_]
        assert_allclose(sums, shares, atol=1e-8)


def test_a_guides_weights_do_not_look_at_the_voters_labels(model):
    alone = replace(model.ensemble_, members=(guide_of(model),))
    relabelled = replace(alone.examples, targets=np.roll(alone.examples.targets, 200))
    queries = Queries(model.schema_.cells(NEW[:20], "test"))
    before, after = (
        next(ensemble.row_weights(queries, 1)).neighbors.toarray()
        for ensemble in (alone, replace(alone, examples=relabelled))
    )
    assert_allclose(before, after, atol=1e-9)
    assert (before > 0).sum(axis=1).min() >= guide_of(model).k


def test_rows_stand_where_they_did_in_any_company_and_new_ones_beside_their_scores(model):
    view, seen = replace(guide_of(model).space.view, pooled=False), model.ensemble_.examples.cells
    new = model.schema_.cells(NEW, "test")
    mixed = view.training_points(np.vstack([new, seen[::-3]]))
    assert_array_equal(mixed[len(new) :], view.training_points(seen)[::-3])
    assert_array_equal(mixed[: len(new)], view.points(new))
    gaps = np.linalg.norm(view.points(new)[:, None] - view.sites, axis=2)
    pooled = replace(view, pooled=True)
    assert_array_equal(pooled.training_points(new), view.sites[gaps.argmin(axis=1)])
    wide, examples = replace(guide_of(model), share=0.3), model.ensemble_.examples
    assert wide.sized_for(examples, 6000 / len(examples)).k == 1800


def test_a_saved_model_needs_no_boosting_library_and_a_fit_says_that_it_does(
    model, tmp_path, monkeypatch
):
    nearkin.save(model, tmp_path / "model.nearkin")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    loaded = nearkin.load(tmp_path / "model.nearkin")
    assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    with pytest.raises(InputError, match=r"needs LightGBM.*guides=False"):
        AutoKNNClassifier(0.1).fit(X, CLASSES)


def test_a_missing_openmp_library_is_named_before_any_distance_is_learned(monkeypatch, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open it')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.delattr("nearkin.estimators.auto.picking.cross_fit")
    with pytest.raises(InputError, match="apt install libgomp1"):
        AutoKNNClassifier(0.1).fit(X, CLASSES)


def test_random_labels_with_many_valued_columns_score_at_chance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(300, size=(1500, 3)).astype(str)).assign(x=rng.random(1500))
    labels = rng.integers(2, size=1500)
    fitted = AutoKNNClassifier(0.2).fit(table.rename(columns=str), labels)
    assert roc_auc_score(labels, fitted.cross_fitted_votes_[1]) < 0.56
    assert fitted.predict_proba(table.rename(columns=str)).max(axis=1).mean() < 0.6


def test_it_finds_a_pair_of_categories_that_matter_only_together():
    rng = np.random.default_rng(0)
    codes = rng.integers(30, size=(6000, 2))
    y = rng.normal(size=(30, 30))[*codes.T] + rng.normal(0, 0.3, 6000)
    fitted = AutoKNNRegressor(0.1, categorical=[0, 1]).fit(codes[:5000], y[:5000])
    assert fitted.score(codes[5000:], y[5000:]) > 0.75


def test_it_finds_customers_who_are_known_only_by_their_traits_and_saves_them(tmp_path):
    rng = np.random.default_rng(0)
    traits, effects = rng.integers(4, size=(400, 6)), rng.normal(size=400)
    who = rng.integers(400, size=3000)
    table = np.column_stack([traits[who], rng.integers(4, size=(3000, 3))])
    y = effects[who] + rng.normal(0, 0.3, 3000)
    fitted = AutoKNNRegressor(0.3).fit(table[:2500], y[:2500])
    encodings = guide_of(fitted).space.view.basis.encodings
    (found,) = (encoding for encoding in encodings if isinstance(encoding, Combinations))
    assert set(range(6)) <= set(fitted.schema_.positions[found.exact])
    assert fitted.score(table[2500:], y[2500:]) > 0.8
    nearkin.save(fitted, tmp_path / "model.nearkin")
    assert_array_equal(
        nearkin.load(tmp_path / "model.nearkin").predict(table), fitted.predict(table)
    )


def test_a_skewed_target_does_as_well_as_its_logarithm_and_stays_in_its_units(tmp_path):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 6))
    means = 1000 * np.exp(table @ np.linspace(0.2, 0.5, 6))
    y = means[:1000] * rng.lognormal(-0.02, 0.2, 1000)
    fitted = AutoKNNRegressor(0.3).fit(table[:1000], y)
    logged = np.exp(AutoKNNRegressor(0.3).fit(table[:1000], np.log(y)).predict(table[1000:]))
    nearkin.save(fitted, tmp_path / "model.nearkin")
    own = nearkin.load(tmp_path / "model.nearkin").predict(table[1000:])
    assert np.abs(own - means[1000:]).mean() < 1.1 * np.abs(logged - means[1000:]).mean()
    (why,) = fitted.explain(table[1000:1001])
    assert why.weights @ y[why.rows] == pytest.approx(own[0])


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes"), [(50, 3, 2), (600, 3, 30), (60, 4200, 2)]
)
def test_few_rows_many_classes_and_many_columns_all_get_a_guide(n_rows, n_columns, n_classes):
    table = np.random.default_rng(0).random((n_rows, n_columns))
    labels = (table[:, 0] * n_classes).astype(int)
    fitted = AutoKNNClassifier(0.1, voters=5).fit(table, labels)
    assert fitted.voters_cost_ < np.inf  # Only a guide sets it.


def test_it_finds_a_ratio_of_two_wide_ranging_numbers():
    rng = np.random.default_rng(0)
    table = np.exp(rng.normal(0, 2, (1500, 6)))
    table[:, 1] = table[:, 4] * rng.uniform(0.9, 1.1, 1500)
    y = table[:, 1] > table[:, 4]
    assert AutoKNNClassifier(0.1).fit(table[:1000], y[:1000]).score(table[1000:], y[1000:]) > 0.97


def test_a_querys_copies_vote_where_copies_agree_and_new_rows_are_not_misled():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 4))
    labels = rows[:, 0] + rng.normal(size=400) > 0
    drawn = rng.integers(200, size=500)
    fitted = AutoKNNClassifier(0.1).fit(rows[drawn], labels[drawn])
    assert fitted.score(rows[drawn], labels[drawn]) > 0.98
    confidence = fitted.predict_proba(rows[200:]).max(axis=1).mean()
    assert confidence == pytest.approx(fitted.score(rows[200:], labels[200:]), abs=0.08)
    assert sum(fitted.view_weights_.values()) == pytest.approx(1)


@pytest.mark.parametrize(("factor", "slope"), [(1 / 3, 3), (-1, 0)])
def test_a_forgiving_learner_is_stretched_but_never_turned_over(factor, slope):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 2)), rng.normal(size=100)
    task = Task(nearkin.KNNRegressor().fit(X, y).ensemble_.examples, np.arange(100) % 2)
    fit = SHALLOW_TREES.cross_fit(task, make_features(task, (), rng), 8, rng, 1)
    sums = factor * task.outcomes + 1
    line = as_means(replace(fit, held_out=sums), task)
    assert_allclose(line.held_out, slope * sums + line.offset, atol=0.01)


def test_rare_large_errors_do_not_hide_the_pattern_or_bias_the_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6))
    usual = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) - 5
    y = usual + 0.05 * rng.normal(size=1500) + 10 * (rng.random(1500) < 0.1)
    model = AutoKNNRegressor(0.3).fit(X[:800], y[:800])
    errors = model.predict(X[800:]) - (usual[800:] + 1)
    assert np.mean(errors**2) < 0.42  # Learners of squared error alone leave 0.55 to 0.7.
    assert abs(errors.mean()) < 0.3  # The typical target is 1 below the mean.
    scores = guide_of(model).space.view.points(X[800:])[:, 0]
    assert abs(scores.mean()) < 0.15


def test_a_weak_signal_keeps_more_voters_than_a_strong_one():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(3000, 4)), rng.normal(size=3000)

    def voters(strength):
        model = AutoKNNRegressor(0.1).fit(X, strength * X[:, 0] + noise)
        return next(member.k for member in model.members_ if member.space.name == "guide")

    # With a tenth of the variance explained, what is allowed is the noise in a mean of 900 rows.
    assert voters(1 / 3) >= 900 > 150 >= voters(3) >= 50
