"""Voters that resemble the query; and with `voters`, a few adjusted rows as the whole vote."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearkin as nk
from nearkin.core.adjustments import by_column
from nearkin.core.eligibility import Limit
from nearkin.core.indexes import Queries, RowIndex
from nearkin.core.members import Space
from nearkin.estimators.auto.comparables import Appraisal
from nearkin.tables.examples import Examples
from nearkin.tables.new_values import NONE_NEW
from nearkin.views.basis import fit_basis
from nearkin.views.view import View
from tests.cli.running import run

WITHIN = {"district": 0, "area": 30, "sold": "6 months", ("lat", "lon"): "3 km"}


def houses(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, n_rows).round(),
            "district": rng.choice(["hill", "port", "mill"], n_rows),
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(700, size=n_rows), "D"),
            "lat": 47.6 + rng.uniform(-0.04, 0.04, n_rows),
            "lon": -122.3 + rng.uniform(-0.06, 0.06, n_rows),
        }
    )
    level = X["district"].map({"hill": 150, "port": 60, "mill": 0}).to_numpy(float)
    return X, 100 + 3 * X["area"].to_numpy() + level + rng.normal(0, 20, n_rows)


X, PRICE = houses(900, 0)
NEW, NEW_PRICE = houses(600, 1)


@pytest.fixture(scope="module")
def default():
    return nk.AutoKNNRegressor(0.1).fit(X, PRICE)


@pytest.fixture(scope="module")
def five():
    return nk.AutoKNNRegressor(0.1, voters=5, within=WITHIN).fit(X, PRICE)


def kilometres(one, others):
    lat, lon, lats, lons = np.radians(one[0]), np.radians(one[1]), *np.radians(others.T)
    sines = (
        np.sin((lats - lat) / 2) ** 2 + np.cos(lat) * np.cos(lats) * np.sin((lons - lon) / 2) ** 2
    )
    return 2 * 6371.0088 * np.arcsin(np.sqrt(sines))


def test_by_default_few_rows_hold_the_vote_and_they_resemble_the_query(default):
    whys, districts = default.explain(NEW[:20]), X["district"].to_numpy()
    assert min(why.weights[:60].sum() for why in whys) > 0.5
    same = [
        why.weights @ (districts[why.rows] == NEW["district"][at]) for at, why in enumerate(whys)
    ]
    assert np.mean(same) > 0.8
    assert not any(why.adjustments.any() for why in whys)


def test_a_few_adjusted_rows_are_the_whole_prediction_at_a_known_cost(default):
    model = nk.AutoKNNRegressor(0.1, voters=5).fit(X, PRICE)
    errors = [np.linalg.norm(each.predict(NEW) - NEW_PRICE) for each in (model, default)]
    assert errors[0] / errors[1] == pytest.approx(1 + model.voters_cost_, abs=0.06)
    assert errors[0] < 1.2 * errors[1]
    low, high = model.predict_interval(NEW).T
    assert np.mean((low <= NEW_PRICE) & (high >= NEW_PRICE)) == pytest.approx(0.9, abs=0.05)


def test_adjustments_add_up_and_spare_the_columns_that_agree(five):
    for (_, query), why in zip(NEW[:10].iterrows(), five.explain(NEW[:10]), strict=True):
        assert len(why.rows) == 5
        adjusted = PRICE[why.rows] + why.adjustments
        assert why.weights @ adjusted == pytest.approx(why.prediction, abs=1e-8)
        grid = why.grid().loc[why.rows]
        assert_allclose(grid.sum(axis=1), why.adjustments, atol=1e-8)
        assert not grid["district"][X["district"].to_numpy()[why.rows] == query["district"]].any()
        slopes = np.polyfit(query["area"] - X["area"][why.rows], grid["area"], 1)
        assert slopes[0] > 0


def test_a_wide_row_is_adjusted_by_column_in_little_memory():
    rng, width = np.random.default_rng(0), 1000
    rows = Examples(rng.normal(size=(2, width)), np.zeros(width, int), np.ones(2), 0, np.ones(2))
    summed = SimpleNamespace(apply=lambda points: points.sum(axis=1, keepdims=True))
    view = View(fit_basis(rows, scale=None), (summed, Appraisal(0.0, 1.0, False)))
    query = rng.normal(size=width)
    tracemalloc.start()
    changes = by_column([view], query, rows, NONE_NEW)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(changes, query - rows.cells, atol=1e-10)
    assert peak < 100e6


def test_limits_hold_wherever_enough_rows_meet_them(five):
    filled = 0
    for (_, query), why in zip(NEW[:60].iterrows(), five.explain(NEW[:60]), strict=True):
        allowed = (X["district"] == query["district"]) & ((X["area"] - query["area"]).abs() <= 30)
        allowed &= (X["sold"] - query["sold"]).abs() <= pd.Timedelta(days=182)
        allowed &= (
            kilometres(query[["lat", "lon"]].to_numpy(float), X[["lat", "lon"]].to_numpy()) <= 3
        )
        assert allowed[why.rows].sum() == min(allowed.sum(), 5)
        if allowed.sum() < 5:
            filled += 1
            assert "filled in" in str(why)
    assert 0 < filled < 30


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([0, 1, 3]), st.booleans())
def test_the_search_among_the_eligible_is_exact(seed, k, reach, leave_out):
    rng = np.random.default_rng(seed)
    cells, points = rng.integers(8, size=(120, 2)).astype(float), rng.normal(size=(120, 3))
    cells[rng.random(cells.shape) < 0.05] = np.nan
    examples = Examples(cells[:100], np.zeros(2, int), np.zeros(100), 0, np.ones(100))
    space = Space(View(fit_basis(examples)), limits=(Limit((0,), reach), Limit((1,), 1)))
    asked = np.arange(20) + (0 if leave_out else 100)
    queries = Queries(cells[asked], asked if leave_out else None)
    found = RowIndex(space, examples, points[:100]).neighbors(queries, points[asked], k).found
    for at, query in enumerate(asked):
        others = np.setdiff1d(np.arange(100), [query])
        allowed = (np.abs(cells[others] - cells[query]) <= [reach, 1]).all(axis=1)
        order = np.lexsort((np.linalg.norm(points[others] - points[query], axis=1), ~allowed))
        assert_array_equal(found.points[found.queries == at], others[order[:k]])


@pytest.mark.parametrize("guides", [True, False])
def test_classes_get_a_plain_vote_of_so_many_rows_whatever_their_weights(guides):
    weights = np.random.default_rng(0).choice([0.2, 5.0], len(X))
    model = nk.AutoKNNClassifier(0.1, voters=7, guides=guides).fit(X, PRICE > 530, weights)
    assert model.score(NEW, NEW_PRICE > 530) > 0.88
    for why in model.explain(NEW[:5]):
        assert len(why.rows) == 7
        assert_allclose(why.weights, weights[why.rows] / weights[why.rows].sum())


def test_comparables_are_saved_and_an_added_sale_is_one_at_once(five, tmp_path):
    nk.save(five, tmp_path / "model")
    model = nk.load(tmp_path / "model")
    assert_array_equal(model.predict_interval(NEW), five.predict_interval(NEW))
    sale = NEW[:1].assign(district="quay")
    model.add_rows(sale, NEW_PRICE[:1], refit=False)
    (why,) = model.explain(sale)
    assert why.adjustments[why.rows == len(X)] == pytest.approx([0])
    assert_allclose(model.predict(NEW[1:20]), five.predict(NEW[1:20]), rtol=0.03)


@pytest.mark.parametrize(
    ("within", "message"),
    [
        ({"ward": 0}, "'ward', which is not a column"),
        ({"sold": 30}, "'365 days'"),
        ({"area": "3 km"}, "own unit"),
        ({"area": -1}, "0 or more"),
        ({"district": 2}, "same value"),
        ({("lat", "lon"): 2}, "'2 km'"),
        ({("lon", "lat"): "2 km"}, "in that order"),
        (["district"], "Use a dict"),
    ],
)
def test_a_wrong_limit_is_refused_by_name(within, message):
    with pytest.raises(nk.InputError, match=message):
        nk.AutoKNNRegressor(voters=5, within=within).fit(X, PRICE)


@pytest.mark.filterwarnings("ignore:Cells with a category not seen")
@pytest.mark.parametrize(
    ("limit", "column", "usual", "other"),
    [
        ({"district": 0}, "district", "hill", "port"),
        ({"area": 30}, "area", 100.0, 131.0),
        ({"sold": "1 week"}, "sold", pd.Timestamp("2020-01-01"), pd.Timestamp("2020-02-01")),
        ({("lat", "lon"): "4 km"}, "lon", -122.3, -122.2),
    ],
)
def test_a_limit_on_a_constant_column_holds(limit, column, usual, other, tmp_path):
    model = nk.AutoKNNRegressor(0.1, voters=5, within=limit)
    nk.save(model.fit(X[:200].assign(**{column: usual}), PRICE[:200]), tmp_path / "m")
    near, far = (NEW[:3].assign(**{column: value}) for value in (usual, other))
    for each in (model, nk.load(tmp_path / "m")):
        assert not any("filled in" in str(why) for why in each.explain(near))
        assert all("filled in" in str(why) for why in each.explain(far))
    if column != "lon":  # The column itself says nothing about the price.
        assert_allclose(model.predict(far), model.predict(near), rtol=1e-6)


def test_a_limit_on_an_empty_column_gets_a_notice():
    model = nk.AutoKNNRegressor(0.1, voters=5, within={"area": 30})
    with pytest.warns(nk.Notice, match="no limit on 'area'"):
        model.fit(X[:60].assign(area=np.nan), PRICE[:60])


def test_limits_need_voters():
    with pytest.raises(nk.InputError, match="voters"):
        nk.AutoKNNRegressor(within={"district": 0}).fit(X, PRICE)


def test_the_commands_take_limits_say_the_cost_and_write_the_comparables(tmp_path):
    X.assign(price=PRICE).to_csv(tmp_path / "sales.csv", index=False)
    NEW[:4].to_csv(tmp_path / "new.csv", index=False)
    limits = ["--within", "district", "--within", "lat,lon=5km", "--within", "sold=1 year"]
    quick = ["--folds", 0, "--set", "effort=0.1", "-o", tmp_path / "m"]
    printed = run(
        "fit", tmp_path / "sales.csv", "--target", "price", "--voters", 3, *limits, *quick
    )
    assert "than with all voters" in printed.stdout
    run("predict", tmp_path / "m", tmp_path / "new.csv", "--voters", "-o", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    votes = written.filter(like="weight").to_numpy() * written.filter(like="adjusted").to_numpy()
    assert_allclose(np.nansum(votes, axis=1), written["prediction"], rtol=1e-3)


def test_adjusted_counts_are_never_negative():
    counts = np.random.default_rng(0).poisson(np.exp((X["area"] - 120) / 40))
    model = nk.AutoKNNRegressor(0.1, voters=5).fit(X, counts)
    assert model.predict(NEW).min() >= 0
    assert np.corrcoef(model.predict(NEW), np.exp((NEW["area"] - 120) / 40))[0, 1] > 0.85
    (why,) = model.explain(NEW[:1])
    assert why.weights @ (counts[why.rows] + why.adjustments) == pytest.approx(why.prediction)
