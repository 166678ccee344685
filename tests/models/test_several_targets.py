"""Several targets at once: as scikit-learn has them, and as one model for each would."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import nearkin as nk
from nearkin.core.indexes import SpaceIndex
from nearkin.persist.model_file import load_predictor
from tests.cli.running import run
from tests.models.estimators import answers, mixed_table

each_task = pytest.mark.parametrize("kind", [nk.KNNClassifier, nk.KNNRegressor])


def problem(kind):
    X, classes, amount = mixed_table(90)
    rng = np.random.default_rng(1)
    if kind is nk.KNNClassifier:
        return X, pd.DataFrame({"grade": classes, "flag": rng.integers(0, 2, len(X))})
    return X, pd.DataFrame({"amount": amount, "noise": rng.normal(size=len(X))})


def by_target(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X).T


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 9), st.sampled_from(["uniform", "distance"]))
def test_several_targets_are_scikit_learns(seed, k, weights):
    rng = np.random.default_rng(seed)
    X, Q = np.split(rng.normal(size=(60, 3)), [50])
    numbers, labels = rng.normal(size=(50, 3)), rng.choice(list("abc"), (50, 2))
    ours = nk.KNNRegressor(k, weights=weights, scale=None).fit(X, numbers)
    theirs = KNeighborsRegressor(k, weights=weights).fit(X, numbers)
    for asked in (Q, None):
        assert_allclose(ours.predict(asked), theirs.predict(asked), atol=1e-12)
    assert_allclose(ours.score(Q, numbers[:10]), theirs.score(Q, numbers[:10]))
    assert_array_equal(ours.kneighbors(Q)[1], theirs.kneighbors(Q)[1])
    ours = nk.KNNClassifier(k, weights=weights, scale=None).fit(X, labels)
    theirs = KNeighborsClassifier(k, weights=weights).fit(X, labels)
    assert_allclose(ours.predict_proba(Q), theirs.predict_proba(Q), atol=1e-8)
    if weights == "distance":  # No vote is tied.
        assert_array_equal(ours.predict(Q), theirs.predict(Q))
        assert ours.score(Q, labels[:10]) == (theirs.predict(Q) == labels[:10]).all(axis=1).mean()


@each_task
def test_one_search_gives_each_targets_own_answer(kind, monkeypatch):
    (X, Y), weights = problem(kind), np.arange(90) % 4
    Q = X.head(30).astype(object).mask(np.arange(30)[:, None] * np.ones(5) == 3)
    model, searches, search = kind(weights="rank").fit(X, Y, weights), [], SpaceIndex.search
    monkeypatch.setattr(SpaceIndex, "search", lambda *a: searches.append(1) or search(*a))
    found = by_target(model, Q)
    assert len(searches) == 1
    for at, name in enumerate(Y):
        single = kind(weights="rank", encode="onehot").fit(X, Y[name], weights)
        assert_allclose(found[at], answers(single, Q), atol=1e-12)
        if is_classifier(model):
            assert model.predict(Q)[:, at].tolist() == single.predict(Q).tolist()


@each_task
def test_every_target_is_explained_by_the_same_voters(kind):
    X, Y = problem(kind)
    model = kind().fit(X, Y)
    (first,), (second,) = model.explain(X.head(1))
    voters = [dict(zip(why.rows, why.weights, strict=True)) for why in (first, second)]
    assert voters[0] == pytest.approx(voters[1])
    predicted = model.predict(X.head(1))[0].tolist()
    assert [first.prediction, second.prediction] == pytest.approx(predicted)
    assert Y.columns[1] in str(second)
    assert len(model.cover(X.head(3), 0.8)) == 2


@each_task
def test_edits_and_saving_give_a_fresh_fit(kind, tmp_path):
    X, Y = problem(kind)
    model = kind().fit(X[:80], Y[:80])
    model.predict(X)
    model.add_rows(X[80:], Y[80:].iloc[:, ::-1]).relabel_rows([5], Y[6:7]).remove_rows([0, 1])
    nk.save(model, tmp_path / "model")
    Y.iloc[5] = Y.iloc[6]
    expected = by_target(clone(model).fit(X[2:], Y[2:]), X)
    for other in (model, nk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert len({id(each.ensemble_.examples.cells) for each in other.estimators_}) == 1
        assert_allclose(np.column_stack(by_target(other, X)), np.column_stack(expected))
    with pytest.raises(nk.InputError, match="several targets"):
        load_predictor(tmp_path / "model")


def test_a_refused_edit_changes_no_target():
    X, Y = problem(nk.KNNRegressor)
    model = nk.KNNRegressor().fit(X, Y)
    before = model.predict(X)
    with pytest.raises(nk.InputError, match="missing value"):
        model.add_rows(X.head(1), [[1.0, np.nan]])
    with pytest.raises(nk.InputError, match="has 2 targets"):
        model.relabel_rows([0], [1.0])
    assert_array_equal(model.predict(X), before)
    assert model.fit(X, Y["amount"]).predict(X).shape == (90,)


@pytest.mark.parametrize(
    "model", [nk.AutoKNNRegressor(), nk.ikNNClassifier(), nk.KNNClassifier("auto")]
)
def test_other_models_name_the_wrappers(model):
    with pytest.raises(nk.InputError, match="MultiOutputRegressor or MultiOutputClassifier"):
        model.fit(np.eye(4), np.eye(4))


@each_task
def test_a_notebook_and_the_info_command_can_show_the_model(kind, tmp_path):
    X, Y = problem(kind)
    model = kind().fit(X, Y)
    assert "estimators_" in dir(model) and kind.__name__ in model._repr_html_()
    nk.save(model, tmp_path / "model")
    assert " and ".join(Y) in run("info", tmp_path / "model").stdout


@each_task
def test_targets_that_do_not_line_up_are_refused(kind):
    X, Y = problem(kind)
    model = kind().fit(X, Y)
    with pytest.raises(nk.InputError, match="90 rows but y has 1"):
        model.score(X, Y.head(1))
    misspelt = Y.iloc[:, ::-1].rename(columns={Y.columns[0]: "other"})
    with pytest.raises(nk.InputError, match=f"lacks the target '{Y.columns[0]}'"):
        model.add_rows(X, misspelt)


@pytest.mark.parametrize("weights", ["uniform", "distance", "rank"])
def test_identical_rows_are_searched_once_whatever_their_numbers(weights, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, np.nan], (300, 2))
    Y, mass, Q = rng.normal(size=(300, 2)), rng.integers(0, 4, 300), np.r_[X[:9], X[:9] + 0.3]
    model, sizes, search = nk.KNNRegressor(50, weights=weights), [], SpaceIndex.search
    expected = [clone(model).fit(X, y, mass).predict(Q) for y in Y.T]
    monkeypatch.setattr(
        SpaceIndex, "search", lambda *a: sizes.append(len((near := search(*a)).targets)) or near
    )
    assert_allclose(model.fit(X, Y, mass).predict(Q).T, expected, atol=1e-12)
    assert sum(sizes) <= 9 * len(Q)
