from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from nearkin import InputError, KNNClassifier, ikNNClassifier, ikNNRegressor, load, save
from nearkin.estimators.iknn import picking as iknn_picking
from nearkin.estimators.iknn import scores as iknn_scores
from nearkin.tables.examples import Examples
from nearkin.views.axes import category_ranks, scaled_ranks
from tests.models.estimators import mixed_table


def noise(n_rows, n_columns, seed=0):
    cells = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return pd.DataFrame(cells).add_prefix("c")


def pairs(model):
    return [space.columns for space in model.spaces_]


def plain_space(learner, X, y, columns):
    """A scikit-learn kNN on two standardised columns, and its scaler."""
    scaler = StandardScaler().fit(X[list(columns)])
    return learner.fit(scaler.transform(X[list(columns)]), y), scaler


@pytest.mark.parametrize("method", ["use proba", "simple majority"])
@pytest.mark.parametrize("weight_by_score", [True, False])
def test_individual_selection_is_the_published_loop(method, weight_by_score):
    X, queries = noise(120, 5), noise(30, 5, seed=1)
    y = X.c0 + X.c1 * X.c2 > 0
    spaces = {
        pair: plain_space(KNeighborsClassifier(15), X, y, pair) for pair in combinations(X, 2)
    }
    scores = {p: f1_score(y, knn.predict(None), average="macro") for p, (knn, _) in spaces.items()}
    best = sorted(scores, key=scores.get, reverse=True)[:3]
    total = 0
    for pair in best:
        knn, scaler = spaces[pair]
        shares = knn.predict_proba(scaler.transform(queries[list(pair)]))
        vote = shares if method == "use proba" else shares > 0.5
        total += vote * (scores[pair] if weight_by_score else 1)

    settings = {"method": method, "weight_by_score": weight_by_score, "num_best_spaces": 3}
    model = ikNNClassifier(selection="individual", **settings).fit(X, y)
    assert pairs(model) == best
    assert [s.score for s in model.spaces_] == pytest.approx([scores[p] for p in best], abs=1e-6)
    expected = total / total.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(queries), expected, atol=1e-6)


@pytest.mark.parametrize("method", ["use proba", "simple majority"])
def test_regression_is_the_weighted_mean_of_its_spaces(method):
    X, queries = noise(150, 5), noise(20, 5, seed=1)
    y = 1e6 + X.c0 * X.c1 + X.c3
    model, expected = ikNNRegressor(num_best_spaces=3, method=method).fit(X, y), 0
    for space in model.spaces_:
        knn, scaler = plain_space(KNeighborsRegressor(15), X, y, space.columns)
        assert space.score == pytest.approx(r2_score(y, knn.predict(None)), abs=1e-5)
        expected += space.weight * knn.predict(scaler.transform(queries[list(space.columns)]))
    np.testing.assert_allclose(model.predict(queries), expected, rtol=1e-12)
    assert ("c0", "c1") in pairs(model)


def test_a_score_with_missing_cells_and_weights_is_that_of_plain_knn():
    rng = np.random.default_rng(0)
    X, weights = noise(100, 2).round(1), rng.uniform(0.2, 3, 100)
    y = X.c0 + rng.normal(size=100) > 0
    X = X.mask(rng.random(X.shape) < 0.2).dropna(how="all")
    y, weights = y[X.index], weights[X.index]
    answers = KNNClassifier(15).fit(X, y, weights).predict(None)
    (space,) = ikNNClassifier().fit(X, y, weights).spaces_
    expected = f1_score(y, answers, average="macro", sample_weight=weights)
    assert space.score == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", ["use proba", "simple majority"])
@pytest.mark.parametrize("pattern", ["c7 ** 2 + c21 ** 2 < 1.4", "c7 * c21 < 0"])
def test_finds_two_columns_among_thirty_of_noise(pattern, method):
    X, queries = noise(300, 32), noise(300, 32, seed=1)
    y, truth = X.eval(pattern), queries.eval(pattern)
    model = ikNNClassifier(method=method).fit(X, y)
    assert pairs(model)[0] == ("c7", "c21")
    assert model.score(queries, truth) > max(
        0.9, KNNClassifier().fit(X, y).score(queries, truth) + 0.25
    )


def test_finds_categories_that_say_nothing_alone():
    X = pd.MultiIndex.from_product([list("abc")] * 4 + [range(3)]).to_frame(index=False).iloc[:, :4]
    y = X[1] == X[3]
    model = ikNNClassifier().fit(X, y)
    assert pairs(model)[0] == ("1", "3")
    assert model.score(X, y) == 1


def test_a_joint_choice_covers_what_the_best_spaces_all_miss():
    X, queries = noise(400, 7), noise(400, 7, seed=1)
    y, truth = (np.where(t.c0 > 0, 2 + (t.c1 > 0), t.c2 > 0) for t in (X, queries))
    for table in (X, queries):
        table[["c3", "c4"]] = table[["c1"]].to_numpy() + 0.05 * table[["c3", "c4"]]
        table["c2"] += 0.4 * table.c5
    joint, individual = (
        ikNNClassifier(num_best_spaces=2, selection=selection).fit(X, y)
        for selection in ("joint", "individual")
    )
    assert ("c0", "c2") in pairs(joint)
    assert ("c0", "c2") not in pairs(individual)
    assert joint.score(queries, truth) > individual.score(queries, truth) + 0.1


@pytest.mark.parametrize("n_rows", [300, 2500])
def test_no_score_comes_from_an_axis_that_saw_the_label(n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(n_rows // 2, size=(n_rows, 3)).astype(str))
    model = ikNNClassifier(num_best_spaces=-1).fit(X, rng.integers(2, size=n_rows))
    assert max(space.score for space in model.spaces_) < 0.58
    model = ikNNRegressor(num_best_spaces=-1).fit(X, rng.normal(size=n_rows))
    assert max(space.score for space in model.spaces_) < 0.03


def test_categories_lie_in_the_order_of_their_class_shares():
    codes, shares = np.repeat([0, 1, 2, np.nan], 10), np.repeat([9, 1, 7, 2], 10)
    labels = (np.tile(np.arange(10), 4) < shares).astype(np.int64)
    examples = Examples(codes[:, None], np.array([3]), labels, 2, np.ones(40))
    # The three levels, missing, and then unseen, between the shares on either side of the mean.
    ranks = category_ranks(examples, 0)
    assert ranks.tolist() == [0, 3, 1, 2, 1.5]
    assert np.ptp(scaled_ranks(ranks, examples, 0, "minmax")) == 1
    assert scaled_ranks(ranks, examples, 0, "standard")[:4].std() == pytest.approx(1)


def test_past_the_budget_only_the_best_columns_are_paired():
    X = noise(200, 12)
    y = X.c2 + X.c5 + X.c9 > 0
    model = ikNNClassifier(max_spaces_tested=3).fit(X, y)
    assert sorted(pairs(model)) == list(combinations(["c2", "c5", "c9"], 2))
    for most, expected in [(1, 1), (8, 8), (500, 66), (-1, 66)]:
        model = ikNNClassifier(max_spaces_tested=most, num_best_spaces=-1).fit(X, y)
        assert model.n_spaces_tested_ == len(set(pairs(model))) == expected


def test_weights_are_equal_unless_by_score():
    X, y = load_wine(return_X_y=True)
    assert [s.weight for s in ikNNClassifier(weight_by_score=False).fit(X, y).spaces_] == [0.2] * 5
    weights = [s.weight for s in ikNNClassifier().fit(X, y).spaces_]
    assert weights == sorted(weights, reverse=True)
    assert weights[0] > weights[-1] > 0
    assert sum(weights) == pytest.approx(1)


def test_one_column_is_plain_knn():
    X, queries = noise(60, 1), noise(20, 1, seed=1)
    model, plain = (m.fit(X, X.c0 > 0.3) for m in (ikNNClassifier(), KNNClassifier(15)))
    assert pairs(model) == [("c0",)]
    np.testing.assert_allclose(model.predict_proba(queries), plain.predict_proba(queries))


def test_a_large_table_is_scored_on_a_sample_that_holds_its_rare_class(monkeypatch):
    X, sizes = noise(40_000, 4), []
    y = np.where((X.c1 > 1.9) & (X.c3 > 1.7), "rare", "common")
    search = iknn_scores.PlaneSearch
    monkeypatch.setattr(
        iknn_scores, "PlaneSearch", lambda *a: sizes.append(len(a[0])) or search(*a)
    )
    model = ikNNClassifier(num_best_spaces=1).fit(X, y)
    assert sizes == [iknn_scores.MOST_ROWS]
    assert pairs(model) == [("c1", "c3")]
    assert model.predict([[0, 2.4, 0, 2.2]]) == "rare"


def test_answers_that_were_not_kept_are_searched_again(monkeypatch):
    X = noise(80, 10)
    y = X.c0 + X.c4 > X.c7
    monkeypatch.setattr(iknn_picking, "_MOST_CONTENDERS", 16)
    roomy = ikNNClassifier().fit(X, y).spaces_
    monkeypatch.setattr(iknn_scores, "_KEPT_NUMBERS", 1)
    assert ikNNClassifier(n_jobs=2).fit(X, y).spaces_ == roomy


def test_many_settings_at_once_equal_refitting():
    X, classes, amount = mixed_table()
    grid = {
        "n_neighbors": [3, 9],
        "method": ["use proba", "simple majority"],
        "max_spaces_tested": [4, -1],
    }
    settings = [*ParameterGrid(grid), {"weight_by_score": False}, {"selection": "individual"}, {}]
    model = ikNNClassifier(class_weight="balanced").fit(X, classes)
    refitted = [clone(model).set_params(**s).fit(X, classes).predict_proba(X) for s in settings]
    np.testing.assert_allclose(model.predict_proba_each(X, settings), refitted, atol=1e-12)
    (each,) = ikNNRegressor().fit(X, amount).predict_each(X, [{"n_neighbors": 4}])
    np.testing.assert_allclose(each, ikNNRegressor(4).fit(X, amount).predict(X))
    with pytest.raises(InputError, match="'n_neighbors'"):
        model.predict_proba_each(X, [{"scale": None}])


def test_a_saved_model_keeps_its_spaces(tmp_path):
    X, classes, _ = mixed_table()
    model = ikNNClassifier().fit(X, classes)
    save(model, tmp_path / "model")
    assert load(tmp_path / "model").spaces_ == model.spaces_


def test_too_many_pairs_are_refused():
    with pytest.raises(InputError, match="1,124,250 pairs"):
        ikNNClassifier(max_spaces_tested=-1).fit(noise(4, 1500), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("method", "proba", "'simple majority', 'use proba'"),
        ("selection", "best", "'joint', 'individual'"),
        ("n_neighbors", 0, "at least 1"),
        ("weight_by_score", "yes", "True, False"),
        ("max_spaces_tested", 0, "or -1"),
        ("num_best_spaces", -2, "or -1"),
    ],
)
def test_a_bad_parameter_lists_the_good_values(name, value, hint):
    with pytest.raises(InputError, match=f"{name}=.*{hint}"):
        ikNNClassifier(**{name: value}).fit([[0], [1]], [0, 1])
