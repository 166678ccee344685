import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import nearkin as nk
from nearkin.core.calibration import calibrate
from nearkin.core.forecasts import reaches
from tests.cli.running import fit_knn, printed_table, refusal, run, saved
from tests.model_files.test_released import QUERIES, RELEASED
from tests.models.estimators import ESTIMATORS, fitted, mixed_table


def uneven_noise(n, seed=0):
    """The last column sets the noise, tenfold, and says nothing of the mean."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 3))
    return X, 2 * X[:, 0] + X[:, 1] ** 2 + rng.normal(0, np.where(X[:, 2] > 0, 2, 0.2))


def cover(model, X, coverage=0.9):
    return (model.predict_set if is_classifier(model) else model.predict_interval)(X, coverage)


def held(model, X, y, coverage=0.9):
    answers = cover(model, X, coverage)
    if is_classifier(model):
        return answers[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    return (answers[:, 0] <= y) & (y <= answers[:, 1])


@pytest.mark.parametrize(
    "model", [nk.KNNRegressor(15), nk.ikNNRegressor(), nk.AutoKNNRegressor(0.3)], ids=repr
)
def test_the_calm_and_the_noisy_halves_are_each_covered(model):
    model, (X, y) = clone(model).fit(*uneven_noise(1500)), uneven_noise(3000, seed=1)
    inside, widths, noisy = held(model, X, y), np.ptp(cover(model, X), axis=1), X[:, 2] > 0
    assert_allclose([inside[noisy].mean(), inside[~noisy].mean()], 0.9, atol=0.05)
    assert widths[noisy].mean() > 4 * widths[~noisy].mean()
    assert held(model, X, y, 0.5).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    "model",
    [nk.KNNClassifier(25, weights="distance"), nk.AutoKNNClassifier(0.3, class_weight="balanced")],
    ids=["knn", "auto"],
)
def test_sets_cover_as_asked_and_grow_with_the_coverage(model):
    (X, y), (new, truth) = uneven_noise(1500), uneven_noise(3000, seed=1)
    model = clone(model).fit(X, np.digitize(y, [-1, 0, 2]))
    for coverage in (0.7, 0.9):
        share = held(model, new, np.digitize(truth, [-1, 0, 2]), coverage).mean()
        assert coverage - 0.01 < share < coverage + 0.05  # Each class aims a little higher.
    assert (cover(model, new, 0.7) <= cover(model, new, 0.9)).all()


@pytest.mark.parametrize("model", [nk.KNNRegressor(), nk.AutoKNNRegressor(0.3)], ids=repr)
def test_with_groups_it_is_new_groups_that_are_covered(model):
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(700), 5)
    X = rng.normal(size=(700, 3))[people] + rng.normal(0, 0.01, (3500, 3))
    y, old = X[:, 0] + rng.normal(size=700)[people], people < 300
    model = clone(model).fit(X[old], y[old], groups=people[old])
    assert held(model, X[~old], y[~old]).mean() == pytest.approx(0.9, abs=0.05)


def test_with_time_the_spread_is_not_that_between_neighbouring_days():
    days, rng = np.arange(1000.0), np.random.default_rng(0)
    y = rng.normal(size=1000).cumsum()
    shuffled, dated = (nk.KNNRegressor().fit(days[:, None], y, time=t) for t in (None, days))
    assert np.ptp(cover(dated, [[1050]])) > 3 * np.ptp(cover(shuffled, [[1050]]))


def dated_interval_widths(errors):
    """Of a later row, after held-out days whose predictions were off by `errors`."""
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=len(errors))})
    examples = nk.KNNRegressor(1).fit(X, errors, time="day").ensemble_.examples
    calibration = calibrate(examples, np.zeros((len(errors), 3)))
    return np.ptp(calibration.cover(np.zeros((1, 3)), examples.cells.max(keepdims=True) + 1, 0.9))


def test_a_calm_last_period_does_not_narrow_later_intervals_but_a_wild_one_widens_them():
    noise, last = np.random.default_rng(0).normal(size=1000), np.arange(1000) >= 800
    usual = dated_interval_widths(noise)
    assert dated_interval_widths(np.where(last, noise / 5, noise)) > 0.8 * usual
    assert dated_interval_widths(np.where(last, noise * 5, noise)) > 4 * usual


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_covers_whatever_the_order_and_batch_and_saves_its_calibration(
    name, tmp_path
):
    X, classes, amount = mixed_table(30)
    model = fitted(ESTIMATORS[name], X, classes, amount)
    answers = cover(model, X, 0.8)
    assert answers.shape == (30, len(getattr(model, "classes_", "ab")))
    assert_array_equal(cover(model, X[3:4], 0.8), answers[3:4])
    backwards = fitted(ESTIMATORS[name], X[::-1], classes[::-1], amount[::-1])
    assert_allclose(cover(backwards, X, 0.8), answers)
    nk.save(model, tmp_path / "m")
    assert_array_equal(nk.load(tmp_path / "m").calibration_.scores, model.calibration_.scores)


@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from(["uniform", "rank"]))
def test_the_reaches_are_those_of_the_explained_weights(seed, k, weights):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 4, (25, 2)), rng.integers(0, 9, 25) * 1.0
    model = nk.KNNRegressor(k, weights=weights).fit(X, y)
    queries = rng.integers(0, 4, (3, 2))
    found = reaches(model.ensemble_, model._queries(queries), 1)
    for why, own in zip(model.explain(queries), found, strict=True):
        ends = np.quantile(
            y[why.rows], [0.100001, 0.899999], weights=why.weights, method="inverted_cdf"
        )
        assert_allclose(own, np.maximum((ends - why.prediction) * [-1, 1], 0), atol=1e-9)


def test_too_few_rows_and_a_bad_coverage_are_refused():
    model = nk.KNNRegressor().fit(*uneven_noise(12))
    assert cover(model, [[0, 0, 0]]).shape == (1, 2)
    with pytest.raises(nk.InputError, match=r"0.95 needs at least 19 held-out rows.*has 12"):
        cover(model, [[0, 0, 0]], 0.95)
    with pytest.raises(nk.InputError, match="coverage=90"):
        cover(model, [[0, 0, 0]], 90)
    with pytest.raises(nk.InputError, match="has 0"):
        cover(nk.AutoKNNRegressor().fit([[1]], [2]), [[1]])


def test_rows_of_next_to_no_weight_do_not_count_as_enough():
    x = np.arange(100.0)
    model = nk.KNNRegressor().fit(x[:, None], x, np.where(x < 3, 1e6, 1))
    with pytest.raises(nk.InputError, match="has 3, allowing for any uneven weights"):
        model.predict_interval([[1.0]])


def test_an_interval_reaches_zero_where_zeros_are_common_and_only_there():
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 1, (3000, 1))
    spent = np.where(size[:, 0] < 0.5, rng.random(3000) > 0.15, 10) * rng.uniform(9, 11, 3000)
    low = (
        nk.KNNRegressor(5).fit(size[:2000], spent[:2000]).predict_interval(size[2000:], 0.95)[:, 0]
    )
    assert np.mean(low[size[2000:, 0] < 0.45] == 0) > 0.9
    assert low[size[2000:, 0] > 0.6].min() > 50


def test_an_interval_reaches_a_ceiling_where_it_is_common_and_never_passes_it():
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 1, (3000, 1))
    usual = np.where(age[:, 0] < 0.5, rng.uniform(9, 11, 3000), rng.uniform(40, 50, 3000))
    weeks = np.where((age[:, 0] > 0.5) & (rng.random(3000) < 0.12), 52, usual)
    model = nk.KNNRegressor(5).fit(age[:2000], weeks[:2000])
    high = model.predict_interval(age[2000:], 0.95)[:, 1]
    assert high.max() == 52
    assert np.mean(high[age[2000:, 0] > 0.55] == 52) > 0.9
    assert high[age[2000:, 0] < 0.4].max() < 20


def test_a_positive_target_gets_no_negative_bound_and_a_constant_one_no_width():
    X, y = uneven_noise(300)
    assert cover(nk.KNNRegressor().fit(X, np.exp(y)), X).min() == 0
    assert_allclose(cover(nk.KNNRegressor().fit(X, np.full(300, 7.0)), X), 7)


@pytest.mark.parametrize("name", ["auto-default-regressor", "auto-default", "knn-regressor"])
def test_a_released_file_calibrates_on_first_use(name):
    model = nk.load(RELEASED / "1" / f"{name}.nearkin")
    answers = cover(model, QUERIES, 0.8)
    assert answers.any() if is_classifier(model) else (np.diff(answers) > 0).all()


def test_a_large_edit_renews_the_calibration():
    X, y = uneven_noise(200)
    model = nk.KNNRegressor().fit(X, y)
    before = np.ptp(cover(model, X), axis=1).mean()
    assert np.ptp(
        cover(model.relabel_rows(range(200), 10 * y, False, force=True), X), axis=1
    ).mean() == pytest.approx(10 * before)


def test_an_edited_automatic_model_still_covers():
    X, y = uneven_noise(700)
    model = nk.AutoKNNRegressor(0.1).fit(X[:600], y[:600]).add_rows(X[600:], y[600:])
    assert held(model, *uneven_noise(2000, seed=1)).mean() == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize("classes", [False, True])
def test_the_commands_show_and_write_coverage(classes, tmp_path):
    for name, seed in (("old", 0), ("new", 1)):
        X, y = uneven_noise(600, seed)
        y = np.array(["a", "b", "c"])[np.digitize(y, [0, 1])] if classes else y
        saved(pd.DataFrame(X, columns=list("pqr")).assign(y=y), tmp_path / f"{name}.csv")
    model, new = tmp_path / "m", tmp_path / "new.csv"
    printed = fit_knn(tmp_path / "old.csv", "-o", model, "--set", "n_neighbors=25").stdout
    assert f"Coverage of 90% {'sets' if classes else 'intervals'}" in printed
    assert "calibration_" in vars(nk.load(model))
    table = printed_table(run("predict", model, new, "--coverage", 0.9))
    if classes:
        inside = [label in given.split(" | ") for label, given in zip(y, table["set"], strict=True)]
    else:
        inside = (table["low"].astype(float) <= y) & (y <= table["high"].astype(float))
    run("score", model, new, "--json", tmp_path / "score.json")
    figures = json.loads((tmp_path / "score.json").read_text())["score"]["figures"]
    assert figures["coverage"]["value"] == np.mean(inside) == pytest.approx(0.9, abs=0.05)
    assert "coverage=90" in refusal("predict", model, new, "--coverage", 90)


def test_score_warns_once_the_intervals_have_stopped_covering():
    model, (X, y) = nk.KNNRegressor(15).fit(*uneven_noise(600)), uneven_noise(600, seed=1)
    assert "too narrow" not in str(nk.score(model, X, y))
    assert "intervals are too narrow" in str(nk.score(model, X, y + 1))


def test_sets_allow_for_a_sample_that_thinned_the_common_class():
    (X, y), (new, truth) = uneven_noise(16_000), uneven_noise(8000, seed=1)
    model = nk.AutoKNNClassifier(0.1, guides=False).fit(X, y > 3)
    assert (y > 3)[model.cross_fitted_votes_.index].mean() > 1.5 * (y > 3).mean()
    assert held(model, new, truth > 3).mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("estimator", [nk.KNNRegressor(), nk.FASBIRClassifier(n_estimators=3)])
def test_parameters_set_after_a_fit_change_nothing_until_the_next(estimator, tmp_path):
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(120, 3)), np.arange(120) // 2
    y = X[:, 0] + rng.normal(size=120)
    y = y > 0 if is_classifier(estimator) else y
    kept, changed = (clone(estimator).fit(X, y, groups=groups) for _ in range(2))
    nk.save(changed.set_params(n_neighbors=1, random_state=7), tmp_path / "model")
    for model in (changed, nk.load(tmp_path / "model")):
        assert_array_equal(model.cover(X, 0.8), kept.cover(X, 0.8))
        assert_array_equal(model.predict(None), kept.predict(None))


def rare_classes(n, shares, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    return rng.normal(size=(n, 2)) + np.column_stack([y > 0, y > 1]), y


@pytest.mark.parametrize("model", [nk.KNNClassifier(80), nk.AutoKNNClassifier(0.3)], ids=repr)
def test_sets_hold_a_class_of_one_in_twenty_and_are_never_empty(model):
    model = clone(model).fit(*rare_classes(4000, [0.95, 0.05]))
    X, y = rare_classes(12_000, [0.95, 0.05], seed=1)
    inside = held(model, X, y)
    assert min(inside[y == 0].mean(), inside[y == 1].mean()) > 0.85
    assert cover(model, X).sum(axis=1).mean() < 1.8
    assert cover(model, X, 0.3).any(axis=1).all()


def test_classes_with_few_rows_are_covered_together():
    shares = [0.9] + [0.01] * 10
    model = nk.KNNClassifier(300).fit(*rare_classes(1500, shares))
    X, y = rare_classes(8000, shares, seed=1)
    assert held(model, X, y)[y > 0].mean() == pytest.approx(0.9, abs=0.06)
    assert held(model, X, y, 0.995)[y > 0].mean() > 0.97  # more than their 150 rows can vouch for
