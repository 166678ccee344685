"""What holds for every estimator."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score

from nearkin import AutoKNNClassifier, InputError, KNNClassifier, Notice
from tests.models.estimators import answers, each_classifier, each_estimator, fitted, mixed_table
from tests.real_data import real_table

X, CLASSES, AMOUNT = mixed_table()
QUERIES = mixed_table(25, seed=1)[0]


@each_estimator
def test_the_order_of_rows_and_columns_never_matters(model):
    rng = np.random.default_rng(0)
    order, weights = rng.permutation(len(X)), rng.choice([0.3, 1, 2], len(X))
    first = fitted(model, X, CLASSES, AMOUNT, sample_weight=weights)
    shuffled = X.iloc[order, ::-1]
    second = fitted(model, shuffled, CLASSES[order], AMOUNT[order], sample_weight=weights[order])
    assert_array_equal(answers(first, QUERIES), answers(second, QUERIES))


@each_classifier
@pytest.mark.parametrize("name", ["balanceScale", "vote"])
def test_shuffling_a_table_full_of_ties_changes_nothing(model, name):
    table, y = real_table("uci20", name)
    order = np.random.default_rng(0).permutation(len(y))
    first, second = clone(model).fit(table, y), clone(model).fit(table.iloc[order], y.iloc[order])
    assert_array_equal(first.predict(table), second.predict(table))


@each_classifier
def test_the_names_of_classes_change_no_probability(model):
    renamed = pd.Series(CLASSES).map({"high": "z", "low": "y", "mid": "x"})
    first, second = clone(model).fit(X, CLASSES), clone(model).fit(X, renamed)
    assert_allclose(first.predict_proba(QUERIES), second.predict_proba(QUERIES)[:, ::-1], atol=1e-6)


@each_estimator
def test_sample_weights_are_relative_and_zero_removes_a_row(model):
    weights = np.where(np.arange(len(X)) < 45, 1500.0, 0.0)
    weighted = fitted(model, X, CLASSES, AMOUNT, sample_weight=weights)
    subset = fitted(model, X[:45], CLASSES[:45], AMOUNT[:45])
    assert_array_equal(answers(weighted, QUERIES), answers(subset, QUERIES))


@each_estimator
def test_constant_and_wholly_missing_columns_have_no_effect(model):
    padded = fitted(model, X.assign(same=7, void=np.nan, word="x"), CLASSES, AMOUNT)
    assert_array_equal(
        answers(padded, QUERIES.assign(same=1e9, void=3, word="y")),
        answers(fitted(model, X, CLASSES, AMOUNT), QUERIES),
    )


@each_estimator
def test_a_query_is_answered_alike_in_any_frame(model):
    model = fitted(model, X, CLASSES, AMOUNT)
    expected = answers(model, QUERIES)
    assert_array_equal(answers(model, QUERIES.iloc[:, ::-1].assign(extra="x")), expected)
    assert_array_equal(answers(pickle.loads(pickle.dumps(model)), QUERIES), expected)
    for row, cells in enumerate(QUERIES.to_dict("records")):
        assert_allclose(answers(model, pd.DataFrame([cells]))[0], expected[row], atol=1e-12)
    assert_array_equal(
        answers(model, QUERIES.assign(colour="red")), answers(model, QUERIES.assign(colour="RED "))
    )
    with pytest.warns(Notice, match="25, in 'colour'"):
        answers(model, QUERIES.assign(colour="mauve"))
    with pytest.raises(InputError, match="'colour'"):
        model.predict(QUERIES.drop(columns="colour"))

    blank = pd.DataFrame([dict.fromkeys(X)])
    if is_classifier(model):
        prior = [np.mean(label == CLASSES) for label in model.classes_]
        assert_allclose(model.predict_proba(blank), [prior], atol=1e-9)
    else:
        assert_allclose(model.predict(blank), AMOUNT.mean())
    assert model.unfamiliar(blank).all()


@each_estimator
def test_the_matrix_of_row_weights_gives_the_predictions(model):
    if is_classifier(model):
        model = clone(model).set_params(class_weight={"high": 3})
    model = fitted(model, X, CLASSES, AMOUNT, sample_weight=np.arange(len(X)) % 3)
    neighbors, spread, shares = model.row_weights(QUERIES)
    weights = neighbors.toarray() + np.outer(spread, shares)
    targets = CLASSES[:, None] == model.classes_ if is_classifier(model) else AMOUNT
    assert_allclose(weights @ targets, answers(model, QUERIES), atol=1e-9)
    assert not weights[:, ::3].any()


@each_estimator
def test_bad_cells_are_named_by_row_and_column(model):
    bad = X.copy()
    bad.loc[7, "size"] = np.inf
    with pytest.raises(InputError, match=r"Row 7 .* infinity in column 'size'"):
        fitted(model, bad, CLASSES, AMOUNT)
    with pytest.raises(InputError, match=r"Row 3 .* missing .* 'outcome'"):
        clone(model).fit(X, pd.Series(AMOUNT.round(), name="outcome").mask(X.index == 3))


@each_estimator
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes"), [(20, 1, 2), (20, 3, 1), (6, 40, 2), (1, 2, 1), (2, 2, 2)]
)
def test_odd_shapes_work(model, n_rows, n_columns, n_classes):
    table = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    y = np.arange(n_rows) % n_classes
    assert np.isfinite(answers(clone(model).fit(table, y), table)).all()


@each_classifier
def test_identical_rows_give_the_class_frequencies(model):
    model = clone(model).fit(np.ones((10, 2)), list("aaabbbbbbb"))
    assert_allclose(model.predict_proba(np.ones((1, 2))), [[0.3, 0.7]])


@each_classifier
def test_a_one_row_class_keeps_its_column(model):
    table, y = np.arange(21.0)[:, None], ["b"] * 10 + ["c"] * 10 + ["a"]
    model = clone(model).fit(table, y)
    assert model.predict_proba(table).shape == (21, 3)
    assert model.predict([[2.0], [14.0]]).tolist() == ["b", "c"]
    assert model.predict_proba(None)[20, 0] < 1e-12


@each_classifier
def test_random_labels_score_at_chance(model):
    rng = np.random.default_rng(0)
    table, y = pd.DataFrame(rng.integers(0, 60, (240, 5))).astype(str), np.arange(240) % 2
    assert abs(np.mean(clone(model).fit(table, y).predict(None) == y) - 0.5) < 0.1
    with pytest.warns(Notice):
        assert abs(cross_val_score(model, table, y, cv=2).mean() - 0.5) < 0.1


def test_a_model_that_learned_nothing_is_not_tipped_against_each_left_out_row():
    table = pd.DataFrame(np.random.default_rng(2).integers(0, 60, (240, 5))).astype(str)
    y = np.arange(240) % 2
    assert np.mean(AutoKNNClassifier(0.1).fit(table, y).predict(None) == y) > 0.38


@each_classifier
def test_class_weight_shifts_the_probabilities(model):
    plain = clone(model).fit(X, CLASSES).predict_proba(QUERIES)
    weighted = clone(model).set_params(class_weight={"high": 10}).fit(X, CLASSES)
    assert weighted.predict_proba(QUERIES)[:, 0].mean() > plain[:, 0].mean()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_predicting_on_threads_and_then_in_a_forked_child():
    table = np.random.default_rng(0).normal(size=(4000, 12))
    model = KNNClassifier(n_jobs=2).fit(table, table[:, 0] > 0)
    with ThreadPoolExecutor(3) as pool:
        expected, *others = pool.map(model.predict, [table] * 3)
    assert_array_equal(others, [expected] * 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.predict, [table]).get(60), expected)


@pytest.mark.parametrize(("n_rows", "n_queries"), [(5, 2_000_000), (1_000_000, 5)])
def test_memory_stays_near_that_of_input_and_output(n_rows, n_queries):
    rng = np.random.default_rng(0)
    table, queries = rng.normal(size=(n_rows, 4)), rng.normal(size=(n_queries, 4))
    y = np.arange(n_rows) % 2
    KNNClassifier().fit(table[:5000], y[:5000]).predict(queries[:5000])
    tracemalloc.start()
    KNNClassifier().fit(table, y).predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7 * (table.nbytes + queries.nbytes)
