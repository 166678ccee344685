import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

from nearkin import AutoKNNClassifier, AutoKNNRegressor, InputError
from nearkin.estimators.auto import cross_fitting, plan
from nearkin.estimators.auto.blas import one_blas_thread
from tests.models.estimators import mixed_table

X, CLASSES, AMOUNT = mixed_table(120)


def quick(**params):
    return AutoKNNClassifier(effort=0.1, **params)


def noise(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 20))).add_prefix("x")
    return table.assign(code=rng.integers(60, size=n_rows).astype(str)), rng.integers(
        2, size=n_rows
    )


def test_the_members_are_described_and_their_weights_sum_to_one():
    model = quick().fit(X, CLASSES)
    members = model.describe_members()
    assert list(members) == ["view", "p", "k", "bandwidth", "weight"]
    assert len(members) == len(model.members_)
    assert members["weight"].min() > 0
    assert sum(model.view_weights_.values()) == pytest.approx(1)


@pytest.mark.parametrize("name", ["view_weights_", "column_relevance_", "cross_fitted_votes_"])
def test_fitted_attributes_need_a_fit(name):
    with pytest.raises(NotFittedError):
        getattr(quick(), name)


def test_cross_fitted_votes_line_up_with_the_rows_classes_and_units_as_given():
    x = np.random.default_rng(0).permutation(90)[:, None]
    classes = np.array(["z", "a", "m"])[x[:, 0] // 30]
    votes = quick().fit(x, classes).cross_fitted_votes_
    assert (votes.idxmax(axis=1) == classes).mean() > 0.9
    assert_allclose(votes.sum(axis=1), 1, atol=1e-6)
    amounts = AutoKNNRegressor(0.1).fit(x, 1000 + 10 * x[:, 0]).cross_fitted_votes_
    assert_allclose(amounts["prediction"], 1000 + 10 * x[:, 0], atol=50)


def test_on_pure_noise_it_knows_that_it_knows_nothing():
    right, confidence = [], []
    for seed in range(4):
        table, labels = noise(500, seed)
        model = quick().fit(table[:400], labels[:400])
        right.append((model.cross_fitted_votes_.idxmax(axis=1) == labels[:400]).mean())
        confidence.append(model.predict_proba(table[400:]).max(axis=1).mean())
    assert np.mean(right) < 0.56
    assert np.mean(confidence) < 0.55


def test_copies_of_a_row_do_not_vouch_for_it():
    table, labels = noise(120)
    once = quick(text=None).fit(table[:100], labels[:100])
    twice = quick(text=None).fit(pd.concat([table[:100]] * 2), np.tile(labels[:100], 2))
    assert_allclose(twice.predict_proba(table[100:]), once.predict_proba(table[100:]), atol=1e-6)
    assert_allclose(twice.cross_fitted_votes_, np.tile(once.cross_fitted_votes_, (2, 1)), atol=1e-6)


def test_no_view_learns_from_a_row_that_it_votes_on(monkeypatch):
    taught, voted, prepare = [], [], cross_fitting.encode_training_points
    make_fold = cross_fitting._fold

    def record_training(examples, *rest):
        taught.append(set(examples.cells[:, 0]))
        return prepare(examples, *rest)

    def record_fold(*given):
        fold = make_fold(*given)
        voted.append(set(fold.searched.cells[fold.own, 0]))
        return fold

    monkeypatch.setattr(cross_fitting, "encode_training_points", record_training)
    monkeypatch.setattr(cross_fitting, "_fold", record_fold)
    quick().fit(np.arange(40.0)[:, None], np.arange(40) % 2)
    assert set().union(*voted) == set(range(40))
    assert not any(seen & held_out for seen, held_out in zip(taught, voted, strict=True))


def test_a_table_past_the_bounds_is_scored_on_a_sample_and_all_its_rows_vote(monkeypatch):
    for bound, rows in (("_SCORED_ROWS", 300), ("_SEARCHED_ROWS", 2000), ("_TRAINING_ROWS", 500)):
        monkeypatch.setattr(plan, bound, rows)
    x = np.random.default_rng(0).normal(size=(5000, 3))
    model = quick().fit(x, x[:, 0] > 0)
    votes = model.cross_fitted_votes_
    assert len(votes) < 100
    assert (votes.idxmax(axis=1) == (x[votes.index, 0] > 0)).mean() > 0.9
    assert len(model.ensemble_.examples) == 5000


def test_no_probability_is_zero_or_one_and_explanations_still_add_up():
    x = np.r_[np.arange(100.0), 1000 + np.arange(100.0)][:, None]
    model = quick().fit(x, x[:, 0] > 500)
    shares = model.predict_proba([[3.5]])[0]
    assert 0.001 < shares[1] < 0.01
    (why,) = model.explain([[3.5]])
    assert why.weights[why.rows >= 100].sum() == pytest.approx(shares[1])


def test_class_weight_changes_the_choice_of_members():
    plain, weighted = quick().fit(X, CLASSES), quick(class_weight={"low": 20}).fit(X, CLASSES)
    assert plain.view_weights_ != weighted.view_weights_


@pytest.mark.parametrize("n_rows", [1, 2, 5, 6, 7, 10])
def test_tiny_tables(n_rows):
    x = np.arange(n_rows, dtype=float)[:, None] ** 2
    classes = np.arange(n_rows) >= n_rows // 2
    assert_array_equal(AutoKNNClassifier().fit(x, classes).predict(x[[0, -1]]), classes[[0, -1]])
    assert_allclose(AutoKNNRegressor(0.1).fit(x, np.full(n_rows, 7.0)).predict(x), 7)


def test_a_column_that_varies_in_one_row_only():
    x = (np.arange(12) == 0)[:, None] * 1.0
    assert np.isfinite(quick().fit(x, np.arange(12) % 2).predict_proba(x)).all()


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_the_units_of_columns_and_target_change_nothing(unit):
    x = np.random.default_rng(0).normal(size=(60, 3))
    expected = AutoKNNRegressor(0.1).fit(x, x[:, 0]).predict(x + 0.1)
    scaled = AutoKNNRegressor(0.1).fit(x * unit, x[:, 0] * unit).predict((x + 0.1) * unit)
    assert_allclose(scaled / unit, expected)


def test_threads_change_no_bit():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 150)), rng.integers(3, size=400)
    answers = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            answers.append(quick(n_jobs=threads).fit(x, y).predict_proba(x[:20] + 1))
    assert_array_equal(*answers)


def test_overlapping_fits_hold_blas_to_one_thread_until_the_last_ends():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2):
        before = threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == before


def test_more_effort_learns_each_view_more_often():
    def fits(effort):
        model = AutoKNNRegressor(effort, guides=False).fit(X, AMOUNT)
        heaviest = next(iter(model.view_weights_))
        return len({member.space for member in model.members_ if member.space.name == heaviest})

    assert (fits(0.1), fits(2)) == (2, 7)


@pytest.mark.parametrize("effort", [0, 1000, "high", None, True])
def test_a_bad_effort_is_refused(effort):
    with pytest.raises(InputError, match=r"effort=.* from 0.1 to 100"):
        AutoKNNClassifier(effort).fit(X, CLASSES)
