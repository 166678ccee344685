import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from nearkin import AdaptiveKNNClassifier, InputError, KNNClassifier
from nearkin.estimators.adaptive import RULES

# Correct answers of 143 at k = 1, 3, … 17, as published by roboatory/kNN_adaptive_algorithm.
PUBLISHED = {
    "plain": [131, 132, 131, 130, 132, 133, 131, 130, 133],
    "inverse_distance": [131, 132, 131, 130, 132, 134, 132, 131, 132],
    "gaussian_ccw": [131, 130, 131, 135, 136, 135, 135, 132, 133],
    "local_gaussian": [131, 132, 132, 133, 132, 133, 134, 132, 134],
    "point_radii": [136, 133, 132, 131, 131, 131, 131, 129, 129],
    "mean_distance": [131, 133, 132, 132, 134, 132, 132, 132, 132],
    "fuzzy": [131, 132, 132, 131, 132, 134, 133, 132, 133],
}


def probabilities(rule, k, xs, labels, query, **params):
    model = AdaptiveKNNClassifier(k, rule=rule, scale=None, **params)
    return model.fit(np.array(xs)[:, None], list(labels)).predict_proba([[query]])[0]


def normalised(*scores):
    return np.array(scores) / sum(scores)


@pytest.mark.parametrize("rule", PUBLISHED)
def test_the_published_breast_cancer_table(rule):
    X, y = load_breast_cancer(return_X_y=True)
    train, test, y_train, y_test = train_test_split(minmax_scale(X[:, :10]), y, random_state=0)
    model = KNNClassifier() if rule == "plain" else AdaptiveKNNClassifier(rule=rule)
    ks, correct = range(1, 18, 2), []
    for k in ks:
        model.set_params(n_neighbors=k, scale=None).fit(train, y_train)
        correct.append((model.predict(test) == y_test).sum())
    assert correct == PUBLISHED[rule]
    assert (model.predict_each_k(test, ks).argmax(axis=2) == y_test).sum(axis=1).tolist() == correct


def test_inverse_distance():
    assert_allclose(probabilities("inverse_distance", 3, [1, 2, 4], "abb", 0), normalised(1, 0.75))
    assert_allclose(probabilities("inverse_distance", 3, [1, 2, 4], "abb", 1), [1, 0])


def test_fuzzy():
    assert_allclose(probabilities("fuzzy", 3, [1, 2, 4], "abb", 0), normalised(1, 1 / 4 + 1 / 16))
    assert_allclose(probabilities("fuzzy", 3, [1, 2, 4], "abb", 0, m=3), normalised(1, 0.75))


def test_gaussian_ccw():
    # Class a has mean 1 and deviation 1; class b has mean 6 and deviation 2. The neighbours 2 and 4
    # each lie one deviation out, so their densities are as 1/1 to 1/2.
    assert_allclose(
        probabilities("gaussian_ccw", 2, [0, 1, 2, 4, 6, 8], "aaabbb", 3), [2 / 3, 1 / 3]
    )


def test_local_gaussian():
    xs = [0, 2, 3, 7, 3.1]
    expected = normalised(norm.pdf(2.5, 1, 1), norm.pdf(2.5, 5, 2), 0)
    assert_allclose(probabilities("local_gaussian", 5, xs, "aabbc", 2.5), expected)
    assert_allclose(probabilities("local_gaussian", 3, [0, 2, 3], "aab", 2.9), [2 / 3, 1 / 3])


def test_point_radii():
    # From 4.4, the row at 0 is 4.4 / 5 radii away, and the rows at 4 and 5 are 0.4 and 0.6.
    assert_allclose(probabilities("point_radii", 3, [0, 4, 5, 6], "aabb", 4.4), [1 / 3, 2 / 3])
    assert_allclose(probabilities("point_radii", 1, [0, 4, 5], "aab", 3), [1, 0])
    assert_allclose(probabilities("point_radii", 1, [-9, 4, 5], "aab", 6), [0, 1])
    assert_allclose(probabilities("point_radii", 1, [-9, 4, 5], "aab", 7), [1, 0])


def test_mean_distance():
    # Centres 1 and 7. Class a: 2/3 × 2 / 1. Class b: 1/3 × 2 / 2.
    xs = [0, 2, 5, 9]
    assert_allclose(probabilities("mean_distance", 3, xs, "aabb", 3), normalised(4 / 3, 1 / 3))
    assert_allclose(probabilities("mean_distance", 3, xs, "aabb", 5), [0, 1])
    assert_allclose(probabilities("mean_distance", 3, [0, 2, 5], "aab", 3), [2 / 3, 1 / 3])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("width", [1, 600])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_results_are_finite_on_degenerate_tables(rule, width, unit):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(21), np.tile(rng.integers(0, 3, (7, width)), (3, 1))]) * unit
    y = [0, 1] * 10 + [2]
    queries = np.vstack([X, X + unit / 3, X * 1e6])
    values = AdaptiveKNNClassifier(rule=rule, scale=None).fit(X, y).predict_proba(queries)
    assert values.min() >= 0
    assert_allclose(values.sum(axis=1), 1)


def test_a_bad_rule_lists_the_six():
    with pytest.raises(InputError, match=", ".join(map(repr, RULES))):
        AdaptiveKNNClassifier(rule="nearest").fit([[0], [1]], [0, 1])
