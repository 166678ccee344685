import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin import InputError, KNNClassifier, KNNRegressor
from tests.models import naive

WEIGHTS = ["uniform", "distance", "rank"]


@st.composite
def tied_problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.integers(3, 30))
    X = rng.integers(0, 3, (n, 2)).astype(float)
    X[:2] = [[0, 0], [2, 2]]
    weighted = draw(st.booleans())
    mass = rng.choice([0.2, 1, 1500], n) if weighted else np.ones(n)
    params = {
        "n_neighbors": draw(st.integers(1, 12)),
        "weights": draw(st.sampled_from(WEIGHTS)),
        "p": draw(st.sampled_from([1, 2, 3])),
        "scale": None,
    }
    return X, rng.integers(0, 3, n), mass, rng.integers(0, 5, (6, 2)) / 2, params


def naive_weights(X, mass, query, params):
    d = naive.distances(X, query, params["p"])
    weights = naive.row_weights(d, mass, params["n_neighbors"], params["weights"])
    return weights / weights.sum()


@given(tied_problems())
def test_votes_match_the_naive_reference(problem):
    X, y, mass, queries, params = problem
    weights = [naive_weights(X, mass / mass.mean(), query, params) for query in queries]
    classifier = KNNClassifier(**params).fit(X, y, sample_weight=mass)
    expected = [naive.class_scores(w, y, classifier.classes_) for w in weights]
    assert_allclose(classifier.predict_proba(queries), expected, atol=1e-8)
    regressor = KNNRegressor(**params).fit(X, y, sample_weight=mass)
    assert_allclose(regressor.predict(queries), np.array(weights) @ y, atol=1e-8)


@given(tied_problems())
def test_leave_one_out_removes_the_row_and_not_its_copies(problem):
    X, y, mass, _, params = problem
    others = mass / mass.mean() * (1 - np.eye(len(X)))
    weights = [naive_weights(X, others[row], X[row], params) for row in range(len(X))]
    classifier = KNNClassifier(**params).fit(X, y, sample_weight=mass)
    expected = [naive.class_scores(w, y, classifier.classes_) for w in weights]
    assert_allclose(classifier.predict_proba(None), expected, atol=1e-8)
    regressor = KNNRegressor(**params).fit(X, y, sample_weight=mass)
    assert_allclose(regressor.predict(None), np.array(weights) @ y, atol=1e-8)


@given(tied_problems(), st.sampled_from([KNNClassifier, KNNRegressor]))
def test_every_k_from_one_search_equals_refitting(problem, estimator):
    X, y, mass, queries, params = problem
    model, ks = estimator(**params), [1, 2, 7, 4, 40]
    each = model.fit(X, y, sample_weight=mass).predict_each_k(queries, ks)
    for k, values in zip(ks, each, strict=True):
        refit = clone(model).set_params(n_neighbors=k).fit(X, y, sample_weight=mass)
        if estimator is KNNRegressor:
            assert_allclose(values, refit.predict(queries), atol=1e-9)
        else:
            assert_allclose(values, refit.predict_proba(queries), atol=1e-9)
            assert_array_equal(refit.classes_[values.argmax(axis=1)], refit.predict(queries))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    "metric",
    [{"p": 1}, {"p": 2}, {"p": 2.5}, {"metric": "euclidean", "p": 1}]
    + [{"metric": name} for name in ("chebyshev", "cosine", "manhattan", "l1", "l2", "cityblock")],
)
def test_unscaled_results_equal_scikit_learns(metric, weights):
    rng = np.random.default_rng(0)
    X, queries, y = rng.normal(size=(200, 6)), rng.normal(size=(40, 6)), rng.integers(0, 2, 200)
    ours = KNNClassifier(scale=None, weights=weights, **metric).fit(X, y)
    theirs = KNeighborsClassifier(weights=weights, **metric).fit(X, y)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    assert_array_equal(ours.predict(None), theirs.predict(None))
    for asked in (queries, None):
        assert_allclose(ours.kneighbors(asked, 7), theirs.kneighbors(asked, 7))
    amounts = rng.normal(size=200)
    assert_allclose(
        KNNRegressor(scale=None, weights=weights, **metric).fit(X, amounts).predict(queries),
        KNeighborsRegressor(weights=weights, **metric).fit(X, amounts).predict(queries),
    )


@pytest.mark.parametrize("step", [1, -1])
def test_equally_near_rows_share_the_vote(step):
    model = KNNClassifier(1).fit([[0], [2]][::step], ["a", "b"][::step])
    assert model.predict_proba([[1]]).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("labels", [["a", "b"], ["b", "a"]])
def test_a_tied_vote_goes_to_the_nearer_class(labels):
    model = KNNClassifier(2).fit([[0], [9]], labels)
    assert model.predict([[8.9]]) == [labels[1]]
    assert_allclose(model.predict_proba([[8.9]]), 0.5, atol=1e-9, rtol=0)


@pytest.mark.parametrize("labels", ["abb", "baa"])
def test_then_to_the_more_frequent_class(labels):
    assert KNNClassifier(2).fit([[0], [2], [9]], list(labels)).predict([[1]]) == [labels[1]]


@pytest.mark.parametrize("weights", WEIGHTS)
def test_identical_rows_share_the_places(weights):
    X, y = [[1.0]] * 10 + [[50.0]], list("aaabbbbbbba")
    for rows in (10, 11):
        model = KNNClassifier(3, weights=weights).fit(X[:rows], y[:rows])
        assert_allclose(model.predict_proba([[1.0]]), [[0.3, 0.7]])


def test_two_hundred_thousand_identical_rows():
    model = KNNClassifier().fit(np.ones((200_000, 2)), np.repeat(["a", "b"], [120_000, 80_000]))
    assert_allclose(model.predict_proba(np.ones((5000, 2))), [[0.6, 0.4]] * 5000)


@pytest.mark.parametrize("batch", [1, 10_000])
def test_a_large_offset_loses_nothing(batch):
    model = KNNClassifier(1, scale=None).fit([[1.7e9], [1.7e9 + 3]], ["a", "b"])
    assert set(model.predict(np.full((batch, 1), 1.7e9 + 2))) == {"b"}


@pytest.mark.parametrize("scale", ["standard", "minmax", "rank", None])
@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_any_magnitude_scales(scale, unit):
    model = KNNClassifier(1, scale=scale).fit(np.array([[-1], [0], [3]]) * unit, list("abc"))
    assert model.predict(np.array([[-0.9], [0.2], [2.5]]) * unit).tolist() == list("abc")


def test_exact_matches_take_a_distance_weighted_vote():
    model = KNNRegressor(3, weights="distance").fit([[0], [0], [5]], [2, 4, 100])
    assert model.predict([[0]]) == pytest.approx([3])


def test_with_fewer_rows_than_k_all_vote():
    model = KNNClassifier(5).fit([[0], [1], [2]], list("aab"))
    assert_allclose(model.predict_proba([[2]]), [[2 / 3, 1 / 3]])
    with pytest.raises(InputError, match="n_neighbors=5 is more than the 3 training rows"):
        model.kneighbors([[2]])


def test_class_weight_multiplies_the_scores():
    X, y = [[0], [1], [2]], list("aab")
    model = KNNClassifier(3, class_weight={"b": 3}).fit(X, y)
    assert_allclose(model.predict_proba([[0]]), [[0.4, 0.6]])
    balanced = KNNClassifier(3, class_weight="balanced").fit(X, y)
    assert_allclose(balanced.predict_proba([[0]]), [[0.5, 0.5]], atol=1e-9)
    with pytest.raises(InputError, match=r"'c'.*'a', 'b'"):
        KNNClassifier(class_weight={"c": 3}).fit(X, y)


def test_kneighbors_gives_positions_as_given_with_ties_in_order():
    X = [[5], [1], [9], [1], [1]]
    model = KNNClassifier(2).fit(X, list("abcde"), sample_weight=[1, 0, 1, 1, 1])
    assert model.kneighbors([[1]], 3, return_distance=False).tolist() == [[3, 4, 0]]


def test_auto_picks_the_k_with_the_least_leave_one_out_error():
    X, y = load_breast_cancer(return_X_y=True)
    errors = [(KNNClassifier(k).fit(X, y).predict(None) != y).sum() for k in range(1, 31)]
    assert errors[KNNClassifier("auto").fit(X, y).n_neighbors_ - 1] == min(errors)


def test_auto_is_not_fooled_by_an_encoding_that_saw_the_labels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 100, (300, 4))).astype(str)
    assert KNNRegressor("auto").fit(X, rng.normal(size=300)).n_neighbors_ > 15


def test_works_inside_scikit_learns_tools():
    X, y = load_breast_cancer(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), KNNClassifier(scale=None))
    search = GridSearchCV(pipeline, {"knnclassifier__n_neighbors": [1, 9]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.95
    assert TunedThresholdClassifierCV(KNNClassifier(), cv=3).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    ("params", "listed"),
    [
        ({"weights": "gauss"}, "'uniform', 'distance', 'rank'"),
        ({"metric": "hamming"}, "'minkowski', 'chebyshev', 'cosine'"),
        ({"scale": "z"}, "'standard', 'minmax', 'rank', None"),
        ({"encode": "x"}, "'vdm', 'onehot'"),
        ({"n_neighbors": 0}, "at least 1, or 'auto'"),
        ({"n_neighbors": 2.5}, "whole number"),
        ({"p": 0.5}, "at least 1"),
        ({"class_weight": "even"}, "'balanced'"),
        ({"categorical": ["nope"]}, "'x0'"),
    ],
)
def test_a_bad_parameter_lists_the_valid_values(params, listed):
    with pytest.raises(InputError, match=listed):
        KNNClassifier(**params).fit([[0], [1]], [0, 1])


def test_rank_weights_take_no_memory_for_places_that_no_row_fills():
    model = KNNClassifier(10**12, weights="rank").fit([[0], [1], [2], [3]], list("abbb"))
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75]], atol=1e-9)
