"""What an explanation says, as frames, text and plots."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearkin as nk
from tests.models.estimators import ESTIMATORS, fitted, mixed_table, shared_fit

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")


def words(why):
    return " ".join(word for word in str(why).split() if word != "!")


def test_the_frame_holds_original_values_and_identifiers():
    X, classes, _ = mixed_table()
    X = X.rename(columns={"size": "weight"}).set_axis([f"case-{n}" for n in range(len(X))])
    (why,) = nk.KNNClassifier().fit(X.rename_axis("case"), classes).explain(X[:1])
    frame, given = why.to_frame(), X.iloc[why.rows]
    assert list(frame) == ["row", "weight", "label", "case", "weight (column)", *X.columns[1:]]
    assert frame["weight"].tolist() == why.weights.tolist()
    assert frame["label"].tolist() == classes[why.rows].tolist()
    assert frame["case"].tolist() == given.index.tolist()
    assert frame["joined"].tolist() == given["joined"].tolist()
    assert frame["colour"].fillna("").tolist() == given["colour"].fillna("").tolist()
    np.testing.assert_array_equal(frame["weight (column)"], given["weight"])
    assert len(why.to_frame(2)) == 2


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), n_classes=st.integers(2, 11), k=st.integers(1, 20))
def test_counterexamples_are_the_nearest_rows_of_other_classes(seed, n_classes, k):
    rng = np.random.default_rng(seed)
    y = np.arange(60) % n_classes
    X, query = rng.normal(size=(60, 3)) + y[:, None], rng.normal(size=(1, 3))
    (why,) = nk.KNNClassifier(k, scale=None, p=1).fit(X, y).explain(query)
    distances = np.where(y == why.prediction, np.inf, np.abs(X - query).sum(axis=1))
    rivals = why.counterexamples()
    assert rivals["row"].tolist() == np.argsort(distances)[:3].tolist()
    assert (rivals["weight"] > 0).tolist() == rivals["row"].isin(why.rows).tolist()


def test_columns_are_like_or_unlike_the_supporters():
    X = pd.DataFrame({"age": [20, 21, 22, 60, 61, 62], "town": ["Ely", "Ely", "Rye"] * 2})
    model = nk.KNNClassifier(3).fit(X, list("aaabbb"))
    (why,) = model.explain(pd.DataFrame({"town": ["Hull"], "age": [23]}))
    columns = why.compare_columns()
    assert columns["verdict"].to_dict() == {"age": "like", "town": "unlike"}
    assert columns["value"].tolist() == [23, "Hull"]
    assert "This row 23 Hull (new)" in words(why)


def test_columns_that_the_model_ignores_are_not_given_as_reasons():
    X = np.random.default_rng(0).normal(size=(80, 6))
    model = nk.ikNNClassifier(num_best_spaces=1).fit(X, X[:, 0] + X[:, 1] > 0)
    verdicts = model.explain(X[:1])[0].compare_columns()["verdict"]
    assert (verdicts == "not used").tolist() == [False] * 2 + [True] * 4


@pytest.mark.parametrize(("cost", "changed"), [(1, False), (1.5, False), (3, True)])
def test_it_says_when_class_weight_changed_the_outcome(cost, changed):
    model = nk.KNNClassifier(3, class_weight={"b": cost}).fit([[0], [1], [2]], list("aab"))
    (why,) = model.explain([[0.5]])
    assert why.changed_by_class_weight == changed
    told = 'give 67% to "a" and 33% to "b", but the model was told that a vote for "b" counts 3'
    assert (told in words(why)) == changed


def test_the_weight_that_is_not_shown_is_stated():
    X, y = np.arange(25.0)[:, None], ["a"] * 20 + ["b"] * 5
    (why,) = nk.KNNClassifier(25).fit(X, y).explain([[0.2]])
    assert "17 other voters 71% a 68.0%" in words(why)


def test_ties_and_twins_are_pointed_out():
    model = nk.KNNClassifier(2).fit([[0], [9]], ["a", "b"])
    tied, twin = map(words, model.explain([[8.9], [9]]))
    assert 'predicts "b"' in tied
    assert "The vote was tied" in tied
    assert "same values" not in tied
    assert "same values: position 1" in twin


def test_an_unfamiliar_row_is_told_why():
    X, classes, _ = mixed_table()
    (why,) = nk.KNNClassifier().fit(X, classes).explain(X[:1].assign(count=500, colour="mauve"))
    assert "range of the training rows: count (500)" in words(why)
    assert "Never seen in training: colour (mauve)" in words(why)


@pytest.mark.parametrize("name", ["knn", "iknn", "auto-regressor", "iknn-regressor"])
def test_the_plot_shows_an_iknns_own_space_and_keeps_text_as_text(name):
    X, classes, amount = mixed_table()
    X = X.rename(columns=lambda column: f"${column}^$\x1b[31m")
    hostile = np.char.add("_$x^$\x1b[bold]", classes)
    (why,) = fitted(ESTIMATORS[name], X, hostile, amount).explain(X[:1])
    figure = why.plot()
    figure.savefig(io.BytesIO(), format="svg")
    titles = " ".join(axes.get_title() for axes in figure.axes)
    assert ("The model's own space" in titles) == ("iknn" in name)
    assert "\x1b" not in str(why) + repr(why) + why._repr_html_()


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1, 1], [1, 1]], ["a", "b"]),
        ([[0]], ["a"]),
        ([[0], [1], [2]], ["a", "a", "a"]),
        ([[-1e308], [1e308], [0]], [1e300, -1e300, 0.5]),
        ([[0], [1], [np.nan]], [2.5, 2.5, 2.5]),
    ],
    ids=["constant", "one row", "one class", "huge", "constant target"],
)
def test_degenerate_tables_still_get_a_page(X, y):
    model = nk.KNNClassifier() if isinstance(y[0], str) else nk.KNNRegressor()
    (why,) = model.fit(X, y).explain(X[:1])
    assert why.weights.sum() == pytest.approx(1)
    assert len(why.compare_columns()) == len(model.schema_.used)
    assert "the model predicts" in str(why)
    assert "<h1>For position 0, the model predicts" in why.to_html()


def test_a_regression_draws_its_vote_as_a_histogram():
    (why,) = nk.KNNRegressor(4).fit([[0], [1], [2], [3], [9]], [10, 10, 10, 50, 99]).explain([[1]])
    (axes,) = (axes for axes in why.plot().axes if axes.get_title() == "The vote")
    assert [bar.get_height() for bar in axes.patches if bar.get_height()] == [0.75, 0.25]
    assert axes.lines[0].get_xdata()[0] == 20


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_dict_is_strict_json_and_adds_up(name):
    X, model = mixed_table()[0], shared_fit(name)
    for why in model.explain(pd.concat([X[:1].assign(colour="mauve"), X[:1].map(lambda _: None)])):
        record = why.to_dict(3)
        assert json.loads(json.dumps(record, allow_nan=False)) == record
        voters, rest = record["voters"], record["rest"]
        assert [voter["row"] for voter in voters] == why.rows[: min(3, record["n_voters"])].tolist()
        assert rest["weight"] + sum(voter["weight"] for voter in voters) == pytest.approx(1)
        whole, part = record["prediction"], rest["part"]
        votes = [voter["label"] for voter in voters]
        if label := record["reasons_for"]:
            whole, part = record["probabilities"][label], part[label]
            votes = [vote == label for vote in votes]
        assert part + why.weights[: len(votes)] @ votes == pytest.approx(whole)
        reasons = sum(reason["contribution"] for reason in record["reasons"])
        assert record["baseline"] + reasons == pytest.approx(whole)
