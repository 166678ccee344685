import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.model_selection import train_test_split

import nearkin as nk
from nearkin.explain import familiarity
from nearkin.explain.drift import drifted_columns
from nearkin.tables.examples import Examples
from tests.real_data import real_table

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


def fit(X):
    return nk.KNNClassifier().fit(X, np.arange(len(X)) % 2)


def naive_far(X, queries, relevance, quantile):
    points, asked = (rows / X.std(axis=0) * np.sqrt(relevance) for rows in (X, queries))
    between = cdist(points, points)
    gaps = np.sort(np.where(between > 0, between, np.inf).min(axis=1))
    limit = gaps[np.searchsorted(np.arange(1, len(X) + 1), quantile * len(X))]
    return cdist(asked, points).min(axis=1) > limit * (1 + 1e-9)


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    quantile=st.sampled_from([0, 0.5, 0.9, 0.99, 1]),
    first_tier=st.sampled_from([3, 2048]),
)
def test_it_agrees_with_the_definition(seed, quantile, first_tier):
    rng = np.random.default_rng(seed)
    X, queries = rng.normal(size=(211, 3)).round(1), rng.standard_t(2, (300, 3))
    X[:20] = X[20:40]
    relevance, everywhere = rng.dirichlet([5, 5, 5]), np.ones(3, dtype=bool)
    unlabelled = Examples(X, np.zeros(3, dtype=int), np.zeros(len(X)), 0, np.ones(len(X)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(familiarity, "_FIRST_TIER", first_tier)
        judge = familiarity.Familiarity(unlabelled, relevance, everywhere, ~everywhere)
    marks = judge.assess(queries, quantile, 1).far
    np.testing.assert_array_equal(marks, naive_far(X, queries, relevance, quantile))


def test_rows_left_out_of_a_large_tables_sample_still_count(monkeypatch):
    monkeypatch.setattr(familiarity, "INDEXED_ROWS", 100)
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[:5] += 30 * np.arange(1, 6)[:, None]
    model = fit(X)
    assert not model.unfamiliar(X).any()
    assert model.unfamiliar([[-200, 200]]).all()


def test_order_and_batch_do_not_matter():
    rng = np.random.default_rng(1)
    X, queries = rng.normal(size=(2500, 3)), 2 * rng.normal(size=(200, 3))
    model = fit(X)
    marks = model.unfamiliar(queries)
    assert 0 < marks.sum() < len(marks)
    np.testing.assert_array_equal(fit(rng.permutation(X)).unfamiliar(queries), marks)
    assert [why.unfamiliar for why in model.explain(queries)] == marks.tolist()


def test_mostly_missing_or_unseen_rows_are_unfamiliar():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    X["town"], X["fixed"] = ["Ely", "Rye"] * 100, 1.0
    usual = {"a": 0.0, "b": 0.0, "c": 0.0, "town": "Ely", "fixed": 1.0}
    changes = [{}, {"fixed": 1e9}, {"a": None}, {"a": None, "b": None, "town": "Hull"}]
    queries = pd.DataFrame([usual | change for change in changes] + [dict.fromkeys(usual)])
    assert nk.KNNRegressor().fit(X, X["c"]).unfamiliar(queries).tolist() == [
        False,
        False,
        False,
        True,
        True,
    ]


def test_a_table_of_mostly_empty_rows_finds_such_rows_familiar():
    X, _ = real_table("uci20", "anneal")
    assert X.isna().mean(axis=None) > 0.5
    assert fit(X[::2]).unfamiliar(X[1::2]).mean() < 0.04


def test_image_segmentation():
    X, new, y, _ = train_test_split(*real_table("uci20", "imageSegmentation"), random_state=0)
    model = nk.KNNClassifier().fit(X, y)
    assert model.unfamiliar(new).mean() <= 0.03
    assert model.unfamiliar(new + 5 * X.std()).mean() >= 0.95


def sales(count, seed):
    """`income` decides, `age` helps, and the other columns are noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(count, 4))).add_prefix("noise")
    X["income"], X["age"] = rng.lognormal(10, 0.5, count), rng.uniform(20, 70, count)
    X["town"] = rng.choice(["Ely", "Rye", "Wem"], count)
    return X, 4 * np.log(X["income"]) + X["age"] / 20 + rng.normal(0, 0.2, count)


@pytest.fixture(scope="module", params=["knn", "auto"])
def model(request):
    unfitted = nk.KNNRegressor() if request.param == "knn" else nk.AutoKNNRegressor(0.1)
    return unfitted.fit(*sales(800, 0))


def warning(model, row):
    return " ".join(line[2:] for line in str(model.explain(row)[0]).split("\n") if line[:1] == "!")


def test_healthy_rows_are_seldom_marked_and_no_column_has_drifted(model):
    new = sales(500, 1)[0]
    assert model.unfamiliar(new).mean() < 0.04
    assert drifted_columns(model.training_rows(), new) == []


@pytest.mark.parametrize(
    ("factor", "kind"), [(np.nan, "emptied"), (100, "other unit"), (1e-3, "other unit")]
)
def test_the_most_relevant_column_emptied_or_in_another_unit(model, factor, kind):
    new = sales(200, 1)[0]
    new["income"] *= factor
    assert model.unfamiliar(new).mean() > 0.97
    assert "income" in warning(model, new[:1])
    assert "noise" not in warning(model, new[:1])
    (drift,) = drifted_columns(model.training_rows(), new)
    assert (drift.column, drift.kind) == ("income", kind)


@pytest.mark.parametrize(("column", "factor"), [("income", 100), ("age", -20)])
def test_a_column_that_is_far_off_in_only_some_rows_has_drifted(model, column, factor):
    new = sales(200, 1)[0]
    new.loc[:19, column] *= factor
    (drift,) = drifted_columns(model.training_rows(), new)
    assert (drift.column, drift.kind, drift.share) == (column, "shifted", 0.1)


def test_drifted_columns_come_most_relevant_first(model):
    new = sales(200, 1)[0]
    new = new.assign(town="Hull", income=2.2 * new["income"], age=new["age"].mask(new.index < 60))
    found = drifted_columns(model.training_rows(), new)
    expected = [("income", "other unit"), ("age", "emptied"), ("town", "new categories")]
    assert [(drift.column, drift.kind) for drift in found] == expected
    assert "about 2." in found[0].text


@pytest.mark.parametrize("ask", ["predict", "predict_interval", "explain", "unfamiliar", "reasons"])
def test_a_blank_that_training_never_had_is_counted_in_a_notice(ask):
    (X, y), new = sales(60, 0), sales(4, 1)[0]
    X.loc[0, "noise0"] = new["noise0"] = new.loc[:2, "age"] = new.loc[0, "town"] = np.nan
    with pytest.warns(nk.Notice, match=r"had none in training.*: 4, in 'age'.* 'town'\.$") as told:
        getattr(nk.KNNRegressor().fit(X, y), ask)(new)
    assert len(told) == 1


@pytest.mark.parametrize("others", [{}, {"income": 1e9}])
def test_the_explanation_names_such_a_blank_whether_or_not_the_row_is_unfamiliar(others):
    X, y = sales(200, 0)
    model, row = nk.KNNRegressor().fit(X, y), X[:1].assign(noise1=np.nan, **others)
    assert model.unfamiliar(row)[0] == bool(others)
    assert warning(model, row).count("in training: noise1.") == 1


def test_a_column_counts_by_its_relevance():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(600, 5)), rng.normal(size=(200, 5))
    model = nk.AutoKNNRegressor(0.1).fit(X, X[:, 0] + X[:, 1])
    assert model.unfamiliar(new + np.array([7, 0, 0, 0, 0])).mean() > 0.95
    assert model.unfamiliar(new + np.array([0, 0, 0, 0, 4])).mean() < 0.1
    assert not model.unfamiliar([[0, 0, 0, 0, np.nan]]).any()


@pytest.mark.parametrize("count", [60, 600])
@pytest.mark.parametrize("column", ["age", "noise0"])
def test_one_wild_training_cell_bends_nothing(column, count):
    (X, y), new = sales(count, 0), sales(200, 1)[0]
    far = new.assign(**{column: new[column] + 40 * X[column].std()})
    X.loc[0, column] = -9_999_999
    model = nk.KNNRegressor().fit(X, y)
    assert model.unfamiliar(far).all()
    assert model.unfamiliar(new).mean() < 0.1
    assert column in warning(model, far[:1])


def test_the_next_month_is_familiar_and_another_century_is_not():
    X, y = sales(900, 0)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index // 5, "D")
    X["week"] = X.index // 35
    model = nk.KNNRegressor().fit(X[:750], (y + X.index / 50)[:750])
    assert model.unfamiliar(X[750:]).mean() < 0.04
    assert drifted_columns(model.training_rows(), X[750:]) == []
    assert "day (1 Jan 1924)" in warning(model, X[:1].assign(day=pd.Timestamp("1924-01-01")))


def test_an_odd_combination_of_usual_values_is_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"height": rng.normal(size=500), "luck": rng.normal(size=500)})
    X["span"] = X["height"] + rng.normal(0, 0.1, 500)
    model = nk.KNNRegressor().fit(X, X["height"])
    text = warning(model, pd.DataFrame({"height": [2], "span": [-2], "luck": [0]}))
    assert "height (2)" in text
    assert "luck" not in text
