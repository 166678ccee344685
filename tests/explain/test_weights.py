"""The weights of an explanation are the prediction."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import nearkin as nk
from nearkin.estimators.fasbir.estimator import VOTES
from nearkin.estimators.iknn.picking import METHODS
from nearkin.rules import WEIGHTS
from tests.models.estimators import ESTIMATORS, answers, fitted, mixed_table

EVERY_VOTE = (
    ESTIMATORS
    | {f"knn-{name}": nk.KNNClassifier(4, weights=name, p=1) for name in WEIGHTS}
    | {f"regressor-{name}": nk.KNNRegressor(4, weights=name, metric="cosine") for name in WEIGHTS}
    | {f"fasbir-{name}": nk.FASBIRClassifier(6, voting=name) for name in VOTES}
    | {f"iknn-{name}": nk.ikNNClassifier(method=name) for name in METHODS}
)


def assert_reproduces(model, queries, y):
    for why, answer in zip(model.explain(queries), answers(model, queries), strict=True):
        rows, weights = why.rows, why.weights
        assert len(set(rows)) == len(rows)
        assert (weights > 0).all()
        assert (np.diff(weights) <= 0).all()
        assert weights.sum() == pytest.approx(1, abs=1e-8)
        if is_classifier(model):
            summed = [weights[y[rows] == label].sum() for label in model.classes_]
            assert summed == pytest.approx(answer, abs=1e-8)
            assert why.prediction == model.classes_[answer.argmax()]
        else:
            assert weights @ y[rows] == pytest.approx(answer, abs=1e-8)
            assert why.prediction == answer


@pytest.mark.filterwarnings("ignore::nearkin.Notice")
@pytest.mark.parametrize("model", EVERY_VOTE.values(), ids=EVERY_VOTE)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), weighted=st.booleans(), cost=st.sampled_from([1, 0, 7.5]))
def test_weights_reproduce_the_prediction(model, tmp_path_factory, seed, weighted, cost):
    rng = np.random.default_rng(seed)
    X, classes, amount = mixed_table(30, seed)
    X = X.iloc[rng.integers(0, 20, 30)]  # copies, whose labels may differ
    classes[:3] = "low", "mid", "high"
    mass = np.append([1, 1, 1], rng.choice([0, 0.3, 1, 4], 27)) if weighted else np.ones(30)
    if is_classifier(model):
        model = clone(model).set_params(class_weight={"mid": cost})
    model = fitted(model, X, classes, amount, sample_weight=mass)
    strangers = mixed_table(4, seed + 1)[0].assign(colour=["red", "mauve", None, "blue"])
    queries = pd.concat([X[:3], strangers, strangers[:1].map(lambda _: None)])
    y = classes if is_classifier(model) else amount
    assert_reproduces(model, queries, y)
    assert all(mass[why.rows].all() for why in model.explain(queries))

    path = tmp_path_factory.mktemp("saved") / "model"
    nk.save(model, path)
    assert_reproduces(nk.load(path), queries, y)


def test_tied_rows_share_a_place_by_their_weight():
    model = nk.KNNClassifier(2).fit([[0], [2], [2], [9]], list("abab"), [1, 1.5, 0.5, 1])
    (why,) = model.explain([[0.1]])
    assert why.rows.tolist() == [0, 1, 2]
    assert why.weights == pytest.approx([0.5, 0.375, 0.125])
    assert why.probabilities.to_dict() == pytest.approx({"a": 0.625, "b": 0.375})


def test_an_empty_row_is_explained_by_all_training_rows():
    (why,) = nk.KNNRegressor(1).fit([[0], [1], [2]], [3, 4, 8]).explain([[np.nan]])
    assert (why.prediction, why.unfamiliar) == (pytest.approx(5), True)
    assert why.weights == pytest.approx([1 / 3] * 3)
    assert "only the mean" in str(why)


def test_a_batch_does_not_hold_a_weight_for_every_query_and_row():
    X, y = np.arange(20_000)[:, None] % 2, np.arange(20_000) % 3
    model = nk.KNNClassifier().fit(X, y)
    queries = np.append(np.zeros(100), np.full(100, np.nan))[:, None]
    model.explain(queries[:2])
    tracemalloc.start()
    explanations = model.explain(queries)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1_000_000
    assert [len(why.rows) for why in explanations[::100]] == [10_000, 20_000]
    assert_reproduces(model, queries[::100], y)


def test_explaining_changes_nothing_and_refitting_changes_no_explanation():
    X, classes, _ = mixed_table()
    model = nk.KNNClassifier().fit(X, classes)
    model.predict(X)
    before = pickle.dumps(model)
    (why,) = model.explain(X[:1])
    text = str(why)
    assert pickle.dumps(model) == before
    (later,) = model.explain(X[:1])
    model.fit(X[["count"]], classes[::-1])
    assert str(later) == str(pickle.loads(pickle.dumps(why))) == text


def test_one_row_may_be_a_series():
    X, classes, _ = mixed_table()
    model = nk.KNNClassifier().fit(X, classes)
    assert str(model.explain(X.iloc[7])[0]) == str(model.explain(X)[7])


@pytest.mark.parametrize("method", ["explain", "unfamiliar"])
def test_bad_calls_are_refused(method):
    with pytest.raises(NotFittedError):
        getattr(nk.KNNClassifier(), method)([[0]])
    ask = getattr(nk.KNNClassifier().fit([[0], [1]], [0, 1]), method)
    with pytest.raises(nk.InputError, match="quantile=99"):
        ask([[0]], quantile=99)
    with pytest.raises(nk.InputError, match="X is None"):
        ask(None)
