"""Groups and time shape all that a model tunes, and its folds."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_validate

import nearkin as nk
from nearkin.tables.folds import default_folds
from tests.models.estimators import (
    answers,
    each_classifier,
    each_estimator,
    fitted,
    mixed_table,
)

X, CLASSES, AMOUNT = mixed_table()
QUERIES = mixed_table(25, seed=1)[0]
FAMILIES = np.array([f"family {row % 17}" for row in range(len(X))])


def visits(n_patients, n_visits=6, signal=1.0, seed=0):
    """Near-identical visits, with one noisy label a patient."""
    rng = np.random.default_rng(seed)
    patients = rng.normal(size=(n_patients, 5))
    labels = signal * (patients[:, 0] + patients[:, 1]) + rng.normal(size=n_patients) > 0
    patient = np.arange(n_patients).repeat(n_visits)
    return patients[patient] + rng.normal(0, 0.02, (len(patient), 5)), labels[patient], patient


@each_classifier
@pytest.mark.parametrize("relation", ["groups", "time"])
def test_a_rows_own_group_or_time_never_votes_on_it(model, relation):
    table, y, patient = visits(60, 4, signal=0)
    assert clone(model).fit(table, y, **{relation: patient}).score(None, y) < 0.68


def test_a_choice_of_k_is_made_for_new_groups():
    table, y, patient = visits(150)
    assert nk.KNNClassifier("auto").fit(table, y).n_neighbors_ <= 5
    assert nk.KNNClassifier("auto").fit(table, y, groups=patient).n_neighbors_ > 10


def test_iknn_does_not_choose_the_columns_that_recognise_a_patient():
    table, y, patient = visits(150, 10)
    table[:, :2] += np.random.default_rng(1).normal(0, 0.3, (len(y), 2))
    model = nk.ikNNClassifier(9, num_best_spaces=1)
    assert model.fit(table, y).spaces_[0].columns != ("x0", "x1")
    assert model.fit(table, y, groups=patient).spaces_[0].columns == ("x0", "x1")


@each_estimator
def test_names_and_arrays_agree_in_any_order_and_are_saved(model, tmp_path):
    weights, order = np.arange(len(X)) % 3 + 1, np.random.default_rng(0).permutation(len(X))
    by_array = fitted(
        model, X, CLASSES, AMOUNT, sample_weight=weights, groups=FAMILIES, time=X["joined"]
    )
    table = X.assign(w=weights, family=FAMILIES).iloc[order, ::-1]
    names = {"sample_weight": "w", "groups": "family", "time": "joined"}
    nk.save(fitted(model, table, CLASSES[order], AMOUNT[order], **names), tmp_path / "model")
    by_name = nk.load(tmp_path / "model")
    assert set(by_name.column_kinds_) == set(X)
    assert_array_equal(answers(by_name, QUERIES), answers(by_array, QUERIES))
    assert_array_equal(by_name.ensemble_.examples.units, by_array.ensemble_.examples.units)


@each_estimator
def test_two_groups_are_enough_and_one_is_refused_only_for_leaving_out(model):
    assert np.isfinite(answers(fitted(model, X, CLASSES, AMOUNT, groups=X["member"]), None)).all()
    alone = fitted(model, X, CLASSES, AMOUNT, groups=np.ones(len(X)))
    with pytest.raises(nk.InputError, match="two groups"):
        alone.predict(None)


def test_rows_without_a_group_stand_alone():
    plain = nk.KNNClassifier().fit(X, CLASSES).predict_proba(None)
    for groups in ([None] * len(X), np.arange(len(X))):
        assert_allclose(
            nk.KNNClassifier().fit(X, CLASSES, groups=groups).predict_proba(None), plain
        )


def test_positions_in_categorical_count_the_group_column():
    table = X.assign(family=FAMILIES)[["family", "size", "count"]]
    model = nk.KNNClassifier(categorical=[0, 2]).fit(table, CLASSES, groups="family")
    assert model.column_kinds_ == {"size": "number", "count": "category"}


@pytest.mark.parametrize(
    ("told", "message"),
    [
        ({"groups": "clan"}, "groups='clan' names no column"),
        ({"groups": [1, 2]}, "60 rows but groups has 2"),
        ({"time": "colour"}, "'colour' holds"),
        ({"time": 3}, "one value for each row"),
    ],
)
def test_bad_groups_and_times_are_named(told, message):
    with pytest.raises(nk.InputError, match=message):
        nk.KNNClassifier().fit(X, CLASSES, **told)


def test_metadata_routing_brings_groups_and_time_unasked():
    table, y, patient = visits(30)
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"groups": patient, "time": patient % 7}
        run = cross_validate(
            nk.KNNClassifier(), table, y, cv=GroupKFold(3), params=params, return_estimator=True
        )
    examples = run["estimator"][0].ensemble_.examples
    assert len(set(examples.groups)) == 20
    assert len(set(examples.time)) == 7


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 30), st.sampled_from([None, 8, 40]), st.integers(2, 6))
def test_forward_folds_learn_only_from_the_past_of_other_groups(seed, n_times, n_groups, n_splits):
    rng = np.random.default_rng(seed)
    table, y, time = rng.normal(size=(90, 2)), rng.random(90), rng.integers(n_times, size=90)
    groups = n_groups and rng.integers(n_groups, size=90)

    def splits(order):
        told = {"time": time[order], "groups": None if groups is None else groups[order]}
        folds = default_folds(table[order], y[order], stratify=False, n_splits=n_splits, **told)
        return [(sorted(order[train]), sorted(order[test])) for train, test in folds]

    found = splits(np.arange(90))
    assert 0 < len(found) <= n_splits
    assert found == splits(rng.permutation(90))
    for train, test in found:
        assert time[train].max() < time[test].min()
        if groups is None:
            assert len(train) + len(test) == np.sum(time <= time[test].max())
        else:
            assert not set(groups[train]) & set(groups[test])


def test_inner_folds_are_runs_of_time_from_the_latest():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)) // 3, "D")
    examples = nk.KNNClassifier().fit(X, CLASSES, time=days).ensemble_.examples
    folds = examples.folds(5, np.random.default_rng(0))
    assert folds[np.argsort(examples.time)].tolist() == np.arange(5).repeat(12)[::-1].tolist()
    with pytest.raises(nk.InputError, match="different times"):
        default_folds(X, CLASSES, time=np.ones(len(X)))


def test_copies_are_counted_within_each_class():
    rng = np.random.default_rng(0)
    table = np.vstack([rng.normal(size=(3000, 6)), rng.normal(size=(7, 6)).repeat(5, axis=0)])
    y = np.array(["sound"] * 3000 + ["fraud"] * 35)
    with pytest.warns(nk.Notice, match="28 of 3,035 rows repeat"):
        folds = default_folds(table, y)
    predicted = sklearn.model_selection.cross_val_predict(nk.KNNClassifier(), table, y, cv=folds)
    assert np.mean(predicted[3000:] == "fraud") < 0.15
