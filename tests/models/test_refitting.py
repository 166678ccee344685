"""Edits refit when they need to, and mistakes are refused."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import nearkin as nk
from tests.models import edit_cases
from tests.models.estimators import answers, each_estimator, mixed_table

pytestmark = pytest.mark.filterwarnings("error:The model was fitted again")

RNG = np.random.default_rng(0)
X, Y = edit_cases.shops(1400, RNG)
X["income"] = RNG.lognormal(10, 1, len(X))


@pytest.mark.parametrize(
    "make", [edit_cases.new_shop, edit_cases.step_up, edit_cases.region_relabelled]
)
def test_surprising_edits_give_the_fresh_fit_and_say_why(make):
    case = make()
    with pytest.warns(nk.Notice, match="fitted again, as it predicted the rows edited"):
        edited = case.edited(0.1)
    assert case.loss(edited) == pytest.approx(case.loss(case.fresh(0.1)))


def test_a_new_text_or_category_is_no_copy_of_every_other():
    case = edit_cases.new_text_among_copies()
    model, (X, y) = nk.AutoKNNClassifier(0.1).fit(*case.before), case.test
    assert "copies" in model.view_weights_
    edited = copy(model).add_rows(X[:1].assign(shop="east"), y[:1])
    assert_allclose(edited.predict_proba(X[1:200]), model.predict_proba(X[1:200]), atol=0.1)
    with pytest.warns(nk.Notice, match="not seen"):
        weights = edited.row_weights(X.iloc[[0, 0]].assign(shop=["east", "west"]))[0]
    same, other = weights.toarray()[:, -1]
    assert same > 2 * other


def test_small_edits_add_up_across_saving(tmp_path):
    model = nk.KNNRegressor().fit(X[:1000], Y[:1000])
    for start in range(1000, 1250, 50):
        nk.save(model.add_rows(X[start : start + 50], Y[start : start + 50]), tmp_path / "m")
        model = nk.load(tmp_path / "m")
    with pytest.warns(nk.Notice, match="came to 26% of those it had"):
        model.add_rows(X[1250:1260], Y[1250:1260])
    assert_array_equal(model.predict(X), clone(model).fit(X[:1260], Y[:1260]).predict(X))
    model.add_rows(X[1260:], Y[1260:])  # The count starts again, so this gives no notice.


@each_estimator
def test_single_edits_equal_a_batch(model):
    table, classes, amount = mixed_table(72)
    table["colour"] = [*table["colour"][:69], "teal", "aqua", "teal"]
    y = classes if is_classifier(model) else amount
    single = clone(model).fit(table[:60], y[:60])
    batch = copy(single).add_rows(table[60:], y[60:], refit=False)
    for row in range(60, 72):
        single.add_rows(table[row : row + 1], y[row : row + 1], refit=False)
    assert_allclose(answers(single, table), answers(batch, table), atol=1e-9)


@pytest.mark.parametrize("make", [edit_cases.more_of_the_same, edit_cases.new_shop])
def test_intervals_cover_without_a_refit_and_are_saved(make, tmp_path, monkeypatch):
    case = make()
    model = nk.AutoKNNRegressor(0.1).fit(*case.before)
    monkeypatch.setattr(nk.AutoKNNRegressor, "_pick_members", None)
    X, y = (part[1500:] for part in case.after)
    model.add_rows(X, y, refit=False)
    assert case.coverage(model) == pytest.approx(0.9, abs=0.03)
    nk.save(model, tmp_path / "m")
    assert "calibration_" in vars(nk.load(tmp_path / "m"))


@pytest.mark.parametrize(
    ("rows", "change", "message"),
    [
        (100, lambda X, y: (X, y * 1000), "the target 'y' holds"),
        (1, lambda X, y: (X, y + 9999), "In 1 row, the target"),
        (100, lambda X, y: (X, np.r_[y[:50], y[50:] * 1000]), "the target"),
        (100, lambda X, y: (X.assign(income=X["income"] / 1000), y), "the column 'income'"),
        (100, lambda X, y: (X.assign(price=X["price"] * 100), y), "the column 'price'"),
    ],
)
def test_another_unit_is_refused_by_name_unless_forced(rows, change, message):
    model = nk.KNNRegressor().fit(X[:1000], Y[:1000])
    before, added = model.ensemble_, change(X[1000 : 1000 + rows], Y[1000 : 1000 + rows])
    with pytest.raises(nk.InputError, match=message):
        model.add_rows(*added)
    assert model.ensemble_ is before
    assert len(model.add_rows(*added, refit=False, force=True).ensemble_.examples) == 1000 + rows


def test_labels_are_checked_too():
    with pytest.raises(nk.InputError, match="another unit"):
        nk.KNNRegressor().fit(X, Y).relabel_rows(range(50), Y[:50] * 1000)
    with pytest.raises(nk.InputError, match="'High ' looks like the class 'high'"):
        nk.KNNClassifier().fit(X, np.where(Y > 0, "high", "low")).relabel_rows([0], "High ")


def test_long_tails_and_new_levels_are_no_mistakes():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(
            np.hstack([rng.normal(size=(330, 10)), rng.lognormal(0, 2, (330, 10))])
        )
        y = rng.lognormal(0, 1, 330)
        nk.KNNRegressor(scale=None).fit(table[:300], y[:300]).add_rows(table[300:], y[300:])
    nk.KNNRegressor(scale=None).fit(X[:1000], Y[:1000]).add_rows(X[1000:], Y[1000:] + 500)


def test_a_small_step_counts_for_more_in_a_dated_table():
    rng, day = np.random.default_rng(0), np.arange(1030.0)
    table, y = pd.DataFrame({"day": day}), rng.normal(size=1030) + 0.9 * (day >= 1000)
    nk.KNNRegressor(50).fit(table[:1000], y[:1000]).add_rows(table[1000:], y[1000:])
    with pytest.warns(nk.Notice, match="much worse"):
        nk.KNNRegressor(50).fit(table[:1000], y[:1000], time="day").add_rows(table[1000:], y[1000:])


def test_a_short_step_shows_in_the_sign_of_the_errors():
    day = pd.DataFrame({"day": np.arange(744.0)})
    y = np.append(np.random.default_rng(0).normal(size=730), np.full(14, 1.2))
    model = nk.KNNRegressor(50).fit(day[:730], y[:730], time="day")
    copy(model).add_rows(day[730:], y[730:] * np.tile([1, -1], 7))  # As large, but no step.
    with pytest.warns(nk.Notice, match="much worse"):
        model.add_rows(day[730:], y[730:])
