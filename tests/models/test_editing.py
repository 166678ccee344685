"""Adding, relabelling and removing rows."""

import pickle
import warnings
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import nearkin as nk
from nearkin.io.updates import rows_to_erase
from tests.models.estimators import answers, each_classifier, each_estimator, fitted, mixed_table

X, CLASSES, AMOUNT = mixed_table(80)
QUERIES = mixed_table(25, seed=1)[0]


def targets(model):
    return CLASSES if is_classifier(model) else AMOUNT


def saved_bytes(model, path):
    nk.save(model, path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


cells = st.fixed_dictionaries(
    {
        "size": st.sampled_from([0.0, 1.0, 2.5, 7.0, np.nan]),
        "count": st.sampled_from([3.0, 3.0, 3.0, 4.0]),
        "colour": st.sampled_from(["red", "green", "blue", None]),
        "label": st.sampled_from("abc"),
        "weight": st.sampled_from([1.0, 1.0, 0.3, 5.0]),
    }
)
edits = st.one_of(
    st.tuples(st.just("add"), st.lists(cells, min_size=1, max_size=3), st.booleans()),
    st.tuples(st.sampled_from(["remove", *"abc"]), st.integers(0, 99), st.booleans()),
)


def edited_alike(model, rows, steps, columns):
    """Apply `steps` to the model, and to a dict of rows by their numbers, which is returned."""

    def parts(some):
        frame = pd.DataFrame(some).astype({"colour": "category"})
        return frame[columns], frame["label"], frame["weight"]

    model.fit(*parts(rows))
    present, n_given = dict(enumerate(rows)), len(rows)
    for action, what, refit in steps:
        if action == "add":
            model.add_rows(*parts(what), refit=refit)
            present |= dict(enumerate(what, n_given))
            n_given += len(what)
            continue
        row = list(present)[what % len(present)]
        if action != "remove":
            model.relabel_rows([row], [action], refit=refit)
            present[row] = present[row] | {"label": action}
        elif len(present) > 1:
            model.remove_rows([row], refit=refit)
            del present[row]
    return np.array(list(present)), parts(list(present.values()))


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(cells, min_size=1, max_size=6),
    st.lists(edits, max_size=6),
    st.sampled_from(["vdm", "onehot"]),
    st.integers(1, 4),
)
def test_with_fixed_scales_any_edits_equal_a_fresh_fit(rows, steps, encode, k):
    model = nk.KNNClassifier(k, scale=None, encode=encode, class_weight="balanced")
    numbers, table = edited_alike(model, rows, steps, ["size", "count", "colour"])
    fresh = clone(model).fit(*table)
    queries = pd.DataFrame(
        {"size": [0, 2, np.nan], "count": [3, 9, 4], "colour": ["red", None, "x"]}
    )
    assert_array_equal(model.classes_, fresh.classes_)
    assert_array_equal(model.predict_proba(queries), fresh.predict_proba(queries))
    for ours, theirs in zip(model.explain(queries), fresh.explain(queries), strict=True):
        assert_array_equal(ours.rows, numbers[theirs.rows])


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(cells, min_size=1, max_size=6), st.lists(edits, max_size=6), st.integers(1, 4))
def test_edits_that_keep_the_view_equal_a_fresh_fit_where_no_scale_matters(rows, steps, k):
    model = nk.KNNClassifier(k, weights="rank", class_weight="balanced")
    _, table = edited_alike(model, rows, steps, ["count"])
    if table[0]["count"].nunique() > 1:
        queries = pd.DataFrame({"count": [2.0, 3.5, 3.9]})
        expected = clone(model).fit(*table).predict_proba(queries)
        assert_allclose(model.predict_proba(queries), expected, atol=1e-9)


@each_estimator
def test_erased_rows_leave_the_model_that_never_saw_them(model, tmp_path):
    table = X.assign(same=7.0, family=[f"family {row % 9}" for row in range(len(X))])
    table.loc[[3, 70], ["size", "colour", "same", "family"]] = 1234.5678, "heliotrope", 8765.25, "Z"
    table.index = pd.Index([f"case-{row:03}" for row in range(len(X))], name="case")
    y, weights, rest = targets(model), 1 + np.arange(len(X)) % 3 / 7, ~X.index.isin([3, 70])
    edited = clone(model).fit(table[:60], y[:60], weights[:60], "family", "joined")
    edited.add_rows(table[60:], y[60:], weights[60:], refit=False)
    secrets = [
        b"heliotrope",
        b"case-003",
        b"case-070",
        *(np.float64(v).tobytes() for v in (1234.5678, 8765.25)),
    ]
    assert all(secret in saved_bytes(edited, tmp_path / "model") for secret in secrets)
    edited = nk.load(tmp_path / "model").remove_rows([3, 70])
    assert not any(secret in saved_bytes(edited, tmp_path / "model") for secret in secrets)
    fresh = clone(model).fit(table[rest], y[rest], weights[rest], "family", "joined")
    queries = QUERIES.assign(same=1.0)
    assert_array_equal(answers(nk.load(tmp_path / "model"), queries), answers(fresh, queries))
    shown = edited.explain(queries[:1])[0].to_frame()
    assert shown["case"].tolist() == [f"case-{row:03}" for row in shown["row"]]


@each_estimator
def test_edits_take_effect_at_once_in_the_views_that_were_learned(model, tmp_path):
    y = targets(model)
    edited = clone(model).fit(X, y)
    before, steps = set(vars(edited)), [member.space.view.steps for member in edited.members_]
    odd = QUERIES.iloc[[0] * 30].assign(size=2.5, colour="mauve")
    first, second = ("high", "low") if is_classifier(model) else (9.0, -9.0)

    def lean():
        answer = answers(edited, odd[:1])[0]
        return answer[0] - answer[1] if is_classifier(model) else answer

    added = np.arange(80, 110)
    edited.add_rows(odd, [first] * 30, refit=False)
    up = lean()
    assert set(edited.explain(odd[:1])[0].rows) & set(added)
    assert edited.explain(odd[:1])[0].to_frame()["colour"].eq("mauve").any()
    edited.relabel_rows(added, second, refit=False)
    assert lean() < up
    assert [member.space.view.steps for member in edited.members_] == steps
    assert before - set(vars(edited)) <= {"held_out_", "calibration_"}
    assert not hasattr(edited, "cross_fitted_votes_")
    nk.save(edited.remove_rows(added, refit=False), tmp_path / "model")
    original = answers(clone(model).fit(X, y), QUERIES)
    assert_allclose(answers(nk.load(tmp_path / "model"), QUERIES), original, atol=1e-9)


@each_classifier
def test_a_new_or_vanished_class_refits_and_says_so(model):
    edited = clone(model).fit(X[1:], CLASSES[1:])
    with pytest.warns(nk.Notice, match="did not have the class 'huge'"):
        edited.add_rows(X[:1], ["huge"])
    fresh = clone(model).fit(X, ["huge", *CLASSES[1:]])
    assert_array_equal(edited.predict_proba(QUERIES), fresh.predict_proba(QUERIES))
    with pytest.warns(nk.Notice, match="no row is left of the class 'huge'"):
        edited.relabel_rows(79, CLASSES[0])
    assert edited.classes_.tolist() == ["high", "low", "mid"]


def test_a_class_that_is_erased_leaves_the_class_weights_too():
    model = nk.KNNClassifier(class_weight={"rare": 9, "low": 2}).fit(X, ["rare", *CLASSES[1:]])
    assert model.remove_rows(0).class_weight == {"low": 2}


@pytest.mark.parametrize("constant", [7.0, "ash", np.nan, pd.Timestamp("2024-05-01")])
def test_a_column_that_starts_to_vary_is_learned(constant):
    other = {float: 8.0, str: "elm", pd.Timestamp: pd.Timestamp("2025-01-01")}[type(constant)]
    table = X.assign(late=[constant] * 70 + [other] * 10)
    model = (
        nk.KNNClassifier()
        .fit(table[:60], CLASSES[:60])
        .add_rows(table[60:70], CLASSES[60:70], refit=False)
    )
    with pytest.warns(nk.Notice, match="had ignored 'late'"):
        model.add_rows(table[70:], CLASSES[70:])
    expected = nk.KNNClassifier().fit(table, CLASSES).predict_proba(table)
    assert_array_equal(model.predict_proba(table), expected)


def test_a_loaded_model_says_that_it_cannot_learn_from_a_constant_column(tmp_path):
    nk.save(nk.KNNClassifier().fit(X[:60].assign(year=2023), CLASSES[:60]), tmp_path / "model")
    model, table = nk.load(tmp_path / "model").remove_rows([]), X.assign(year=X.index)
    with pytest.warns(nk.Notice, match="still ignores 'year'"):
        model.add_rows(table[60:], CLASSES[60:], refit=True)
    expected = nk.KNNClassifier().fit(X, CLASSES).predict_proba(X)
    assert_array_equal(model.predict_proba(table), expected)


@pytest.mark.parametrize("encode", ["vdm", "onehot"])
def test_a_new_category_is_neutral_until_a_refit_learns_it(encode):
    table = X.assign(colour=[*X["colour"][:60], *["aqua", "mauve"] * 10])
    model = nk.KNNClassifier(encode=encode).fit(table[:60], CLASSES[:60])
    with pytest.warns(nk.Notice, match="not seen"):
        cells = model.schema_.cells(table)
    expected = model.members_[0].space.view.points(cells)
    model.add_rows(table[60:], CLASSES[60:], refit=False)
    assert_array_equal(model.members_[0].space.view.points(model.schema_.cells(table)), expected)
    fresh = clone(model).fit(table, CLASSES)
    assert_array_equal(model.remove_rows([]).predict_proba(table), fresh.predict_proba(table))


def test_added_vectors_are_kept_whole_and_erased_whole(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(len(X), 5))
    table = X.assign(embedding=list(vectors))
    model = (
        nk.KNNRegressor()
        .fit(table[:60], AMOUNT[:60])
        .add_rows(table[60:], AMOUNT[60:], refit=False)
    )
    assert "position 79" in str(model.explain(table[79:])[0])
    assert model.score(None, AMOUNT) > 0.3
    assert vectors[79].tobytes() in saved_bytes(model, tmp_path / "model")
    model = nk.load(tmp_path / "model").remove_rows([0, 79])
    assert not any(
        vectors[row].tobytes() in saved_bytes(model, tmp_path / "model") for row in (0, 79)
    )
    fresh = nk.KNNRegressor().fit(table[1:79], AMOUNT[1:79])
    assert_array_equal(model.predict(table), fresh.predict(table))


def test_an_iknns_scores_follow_its_labels():
    model = nk.ikNNClassifier().fit(X, CLASSES)
    before = model.spaces_
    assert model.relabel_rows([], []).spaces_ == before
    model.relabel_rows(range(80), np.random.default_rng(0).permutation(CLASSES), refit=False)
    assert [space.columns for space in model.spaces_] == [space.columns for space in before]
    assert model.spaces_[0].score < before[0].score - 0.15


def test_one_row_is_added_as_people_hold_it():
    table = {"day": ["13/01/2024", "20/01/2024"], "size": [1, 2]}
    model = nk.KNNClassifier().fit(table, ["a", "b"], time="day")
    row = {"day": "01/02/2024", "size": 3}
    times = model.add_rows(row, "a").add_rows(pd.Series(row), "b").ensemble_.examples.time
    assert times[2] == times[3] == pd.Timestamp("2024-02-01").timestamp()


def test_the_order_of_added_rows_never_matters():
    first, second = (
        nk.FASBIRClassifier(9)
        .fit(X[:40], CLASSES[:40])
        .add_rows(X.iloc[rows], CLASSES[rows], refit=False)
        for rows in (np.arange(40, 80), np.arange(79, 39, -1))
    )
    assert_array_equal(first.predict_proba(QUERIES), second.predict_proba(QUERIES))


def test_row_numbers_never_shift_and_are_never_used_again():
    model = nk.KNNRegressor(1).fit([[0], [1], [2]], [0, 1, 2]).remove_rows([0, 2])
    with pytest.warns(nk.Notice):
        model.add_rows([[5], [4]], [5, 4])
    assert [why.rows.tolist() for why in model.explain([[1], [4], [5]])] == [[1], [4], [3]]
    assert model.row_weights([[4]])[0].toarray().tolist() == [[0, 0, 0, 0, 1]]
    assert model.kneighbors([[5]], return_distance=False).tolist() == [[3]]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.add_rows(X.drop(columns="size"), CLASSES), "'size'"),
        (lambda m: m.add_rows(X.assign(size=np.inf), CLASSES), "infinity"),
        (lambda m: m.add_rows(X, AMOUNT.round()), "not of the type"),
        (lambda m: m.add_rows(X, CLASSES, ids=[1]), "ids has 1"),
        (lambda m: m.relabel_rows([1, 1], ["low", "mid"]), "Row 1 is given two"),
        (lambda m: m.relabel_rows([1, 2], ["low"]), "1 labels for 2 rows"),
        (lambda m: m.relabel_rows([1], [None]), "missing"),
        (lambda m: m.remove_rows([2, 80]), "no row 80"),
        (lambda m: m.remove_rows([-1]), "no row -1"),
        (lambda m: m.remove_rows(CLASSES == "low"), "whole numbers"),
        (lambda m: m.remove_rows(range(80)), "every row"),
        (lambda m: m.add_rows(X[:1], ["huge"]), "fitted again"),
    ],
)
def test_a_failed_edit_changes_nothing(edit, message):
    model = fitted(nk.KNNClassifier(), X, CLASSES, AMOUNT)
    expected, before = model.predict_proba(QUERIES), pickle.dumps(model.ensemble_.examples.targets)
    attributes = vars(model).copy()
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((nk.InputError, nk.Notice), match=message),
    ):
        edit(model)
    assert all(vars(model)[name] is value for name, value in attributes.items())
    assert pickle.dumps(model.ensemble_.examples.targets) == before
    assert_array_equal(model.predict_proba(QUERIES), expected)


@pytest.mark.parametrize("route", ["fit", "name_rows", "add_rows"])
@pytest.mark.parametrize("by_weight", [True, False])
def test_a_row_that_is_left_out_is_not_its_lookalike(route, by_weight):
    who = pd.Index([*map(str, range(100, 178)), "007", "7"])
    weights, end = np.append(np.ones(79), 0), 80 if by_weight else 79
    who = who if by_weight else who.astype("category")

    def given(rows):
        table = X[rows] if route == "name_rows" else X[rows].set_axis(who[rows])
        return table, CLASSES[rows], weights[rows], who[rows]

    model = nk.KNNClassifier().fit(*given(slice(75 if route == "add_rows" else end)))
    if route == "add_rows":
        model.add_rows(*given(slice(75, end)))
    if route == "name_rows":
        model.name_rows(ids=who[:end])
    for ids, groups in ((["7"], []), ([], ["7"])):
        with pytest.raises(nk.InputError, match="No row"):
            rows_to_erase(model, ids, [], groups)
    found = rows_to_erase(model, ["007"], [], ["007"])
    assert [rows.tolist() for rows in found.values()] == [[78], [78]]


def test_a_model_with_no_record_of_its_spellings_learns_them_before_an_erasure():
    model = nk.KNNClassifier().fit(X.set_axis(["007", "7", *map(str, range(100, 178))]), CLASSES)
    model.row_names_ = replace(model.row_names_, exact_ids=False)  # as format 2 is loaded
    with pytest.raises(nk.InputError, match="No row"):
        rows_to_erase(model.remove_rows([1]), ["7"], [], [])
