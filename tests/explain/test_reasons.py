"""Reasons by column add up, and find the terms of an additive target."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import nearkin as nk
from nearkin.explain import reasons
from tests.models.estimators import ESTIMATORS, answers, mixed_table, shared_fit

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


def contributions(model, X):
    frames = (why.reasons().set_index("column")["contribution"] for why in model.explain(X))
    return pd.DataFrame(frames).reset_index(drop=True)[list(X)]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_they_add_up_to_the_prediction(name):
    X, model = mixed_table()[0], shared_fit(name)
    queries = pd.concat([X[:1], X[1:2].assign(colour="mauve"), X[:1].map(lambda _: None)])
    for why, answer in zip(model.explain(queries), answers(model, queries), strict=True):
        table = why.reasons()
        assert list(table) == ["column", "value", "contribution"]
        assert table["contribution"].abs().is_monotonic_decreasing
        wanted = answer.max() if is_classifier(model) else answer
        assert why.baseline + table["contribution"].sum() == pytest.approx(wanted, abs=1e-8)


def test_they_are_near_the_shapley_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (300, 3)), columns=list("abc"))
    model = nk.KNNRegressor().fit(X, X["a"] * X["b"] + X["c"])
    query, exact = pd.DataFrame({"a": [2], "b": [2], "c": [0]}), pd.Series(0.0, X.columns)
    for order in permutations(X):
        mixed = X.copy()
        for column in order:
            before, mixed[column] = model.predict(mixed).mean(), query[column][0]
            exact[column] += (model.predict(mixed).mean() - before) / 6
    np.testing.assert_allclose(contributions(model, query).iloc[0], exact, atol=0.15)


def test_they_follow_the_terms_of_an_additive_target():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1230, 4)), columns=["line", "wave", "bowl", "useless"])
    X["shade"] = rng.choice(list("xyz"), len(X))
    terms = pd.DataFrame({"line": 2 * X["line"], "wave": 2 * np.sin(1.5 * X["wave"])})
    terms = terms.assign(bowl=X["bowl"].abs() * 2, shade=2.0 * (X["shade"] == "x"))
    y = terms.sum(axis=1) + rng.normal(0, 0.2, len(X))
    found = contributions(nk.AutoKNNRegressor(0.3).fit(X[30:], y[30:]), X[:30])
    true = (terms - terms.mean())[:30]
    assert found.corrwith(true).min() > 0.95
    assert np.corrcoef(found[list(true)].to_numpy().ravel(), true.to_numpy().ravel())[0, 1] > 0.95
    assert found["useless"].abs().mean() < 0.03 * found["line"].abs().mean()


def test_a_wide_table_gets_them_in_few_steps_and_alike_in_any_batch(monkeypatch):
    monkeypatch.setattr(reasons, "MOST_COLUMNS", 12)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 150)) / 30).add_prefix("x")
    X[["x7", "x140"]] *= 30
    model = nk.KNNRegressor(scale=None).fit(X, X["x7"] - X["x140"])
    queries = X[:3].assign(x7=1.5, x140=1.0)
    found = contributions(model, queries)
    assert (found["x7"] > 1).all()
    assert (found["x140"] < -0.6).all()
    values = model.predict(queries)
    batch = reasons.find_reasons(
        model.training_rows(), model._queries(queries).cells, values[:, None], np.zeros(3, int)
    )
    np.testing.assert_allclose(batch.contributions, found[[c.name for c in model.schema_.used]])
    np.testing.assert_allclose(batch.baselines + found.sum(axis=1), values, atol=1e-8)


def test_the_text_and_the_page_give_them_before_the_voters():
    X = pd.DataFrame({"age": [20, 21, 22, 60, 61, 62], "luck": [0, 1, 2] * 2})
    (why,) = nk.KNNClassifier(1).fit(X, list("aaabbb")).explain(X[5:])
    assert why.reasons().iloc[0][["column", "value"]].tolist() == ["age", 62]
    for text in (str(why), why.to_html()):
        assert text.index("Reasons") < text.index("luck") < text.index("The voters")


def test_of_two_classes_an_explanation_speaks_of_the_predicted_one():
    X = pd.DataFrame({"age": np.arange(30)})
    model = nk.KNNClassifier().fit(X, ["rare"] * 10 + ["common"] * 20)
    rows = X.iloc[[0, 29]]
    for why in model.explain(rows):
        assert why.reasons_for == why.to_dict()["reasons_for"] == why.prediction
        assert why.baseline + why.reasons()["contribution"].sum() == pytest.approx(1)
        assert f'adds to the probability of "{why.prediction}"' in " ".join(str(why).split())
    np.testing.assert_allclose(
        model.reasons(rows)["age"], contributions(model, rows)["age"] * [1, -1]
    )
    assert [why.reasons_for for why in model.set_params(threshold=0.3).explain(rows)] == [
        "rare"
    ] * 2


def test_the_average_prediction_is_told_apart_from_the_average_outcome():
    X = pd.DataFrame({"age": np.arange(30)})
    model = nk.KNNClassifier(15, class_weight={"rare": 5}).fit(X, ["rare"] * 10 + ["common"] * 20)
    (why,) = model.explain(X[:1])
    assert why.baseline > 0.4
    for text in (" ".join(str(why).split()), why.to_html()):
        assert "Average prediction" in text
        assert "differs from the average of their real outcomes, 33.3%." in text


def test_texts_dates_and_vectors_go_by_the_users_names():
    rng = np.random.default_rng(0)
    senior, hours, vectors = rng.random(400) < 0.5, rng.integers(0, 4800, 400), rng.random((400, 8))
    titles = [f"{'senior' if s else 'junior'} clerk of desk {n}" for n, s in enumerate(senior)]
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")
    X = pd.DataFrame({"title": titles, "when": when, "embedding": list(vectors)})
    terms = {"title": 3.0 * senior, "when": 2 * np.sin(hours * np.pi / 12)}
    terms = pd.DataFrame(terms).assign(embedding=4 * vectors[:, 0])
    model = nk.AutoKNNRegressor(text=["title"]).fit(X[12:], terms.sum(axis=1)[12:])
    assert list(model.column_relevance_) == list(X)
    assert contributions(model, X[:12]).corrwith(terms[:12]).min() > 0.9
    assert model.unfamiliar(X[:12]).mean() < 0.2
    assert "clerk of desk" in str(model.explain(X[:1])[0])


def test_a_smooth_model_is_asked_little(monkeypatch):
    X = np.random.default_rng(0).normal(size=(700, 12))
    model = nk.KNNRegressor(100).fit(X[100:], X[100:] @ np.arange(12))
    model.reasons(X[:1])
    asked, predict = [], type(model.ensemble_).predict

    def counting(ensemble, queries, n_jobs):
        asked.append(len(queries))
        return predict(ensemble, queries, n_jobs)

    monkeypatch.setattr(type(model.ensemble_), "predict", counting)
    found = model.reasons(X[:100])
    assert sum(asked) < 30 * 100
    assert np.corrcoef(found.to_numpy().ravel(), (X[:100] * np.arange(12)).ravel())[0, 1] > 0.9
