"""One decision everywhere, its reasons for every row, and what would have turned it."""

import json
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold

import nearkin as nk
from nearkin.evaluate.estimate.estimating import estimate_error
from tests.cli.running import fit_knn, loans, printed_table, refusal, run, saved
from tests.models.estimators import ESTIMATORS, answers, mixed_table, shared_fit
from tests.real_data import shared_path

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.Notice")

CLASSIFIERS = [name for name, model in ESTIMATORS.items() if is_classifier(model)]


def applications(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": rng.random(rows).round(2), "late": rng.poisson(1, rows)})
    X["home"], X["branch"] = rng.choice(["own", "rent"], rows), "one"
    odds = np.exp(4 * X["debt"] + 0.7 * X["late"] + (X["home"] == "rent") - 5.5)
    return X, pd.Series(np.where(rng.random(rows) < odds / (1 + odds), "bad", "good"), name="end")


X, Y = applications()
NEW, NEW_Y = applications(40, seed=1)


@pytest.fixture(scope="module")
def lender():
    return nk.KNNClassifier(40, threshold=0.2).fit(X, Y)


def applied(row, changes):
    return row.assign(**dict(zip(changes["column"], changes["to"], strict=True)))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_keeps_to_its_threshold(name, tmp_path):
    nk.save(
        clone(ESTIMATORS[name]).set_params(threshold=0.15).fit(X[:200], Y[:200]), tmp_path / "m"
    )
    model = nk.load(tmp_path / "m")
    risks = model.predict_proba(NEW)[:, 0]
    wanted = np.where(risks.round(8) >= 0.15, "bad", "good").tolist()
    assert ((risks >= 0.15) & (risks < 0.5)).any()
    assert model.predict(NEW).tolist() == wanted
    assert [why.prediction for why in model.explain(NEW)] == wanted
    assert model.score(NEW, wanted) == 1
    assert nk.score(model, NEW, NEW_Y).scorecard.predictions.tolist() == wanted


@pytest.mark.parametrize("threshold", ["20%", "0,2", "BAD=0.2", {"bad": 0.2}, {"good": 0.8001}])
def test_a_threshold_may_be_spelt_in_many_ways_and_set_after_the_fit(lender, threshold):
    assert (copy(lender).set_params(threshold=threshold).predict(NEW) == lender.predict(NEW)).all()


@pytest.mark.parametrize(
    ("threshold", "message"),
    [(20, "threshold"), (np.nan, "threshold"), ({"ugly": 0.1}, "no class"), ({}, "threshold")],
)
def test_a_bad_threshold_is_refused_by_fit(threshold, message):
    with pytest.raises(nk.InputError, match=message):
        nk.KNNClassifier(threshold=threshold).fit(X, Y)


def test_the_estimate_and_the_choice_of_k_judge_the_decision(lender):
    estimate = estimate_error(lender, X, Y)
    assert ((estimate.predictions == "bad") == (estimate.probabilities[:, 0] > 0.2 - 1e-9)).all()
    folds, right = list(KFold(2).split(X)), []
    for train, test in folds:
        right.append(clone(lender).fit(X.iloc[train], Y[train]).score(X.iloc[test], Y[test]))
    choice = nk.choose_k(X, Y, estimator=lender, ks=[5, 40], cv=folds, scoring="accuracy")
    assert choice.scores[40].mean() == pytest.approx(np.mean(right))


@pytest.mark.parametrize("refit", [True, False])
def test_edits_never_hand_a_threshold_to_the_other_class(refit):
    model = nk.KNNClassifier(5, threshold=0.2).fit(np.arange(5)[:, None], list("aabbb"))
    model.add_rows([[20], [21], [22]], list("aaa"), refit=refit)
    assert model.predict([[3]]).tolist() == ["a"]
    with pytest.raises(nk.InputError, match="two classes"):
        model.add_rows([[9]], ["c"])


def test_the_commands_agree_on_the_decision(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, new = saved(X.join(Y), "t.csv"), saved(NEW.join(NEW_Y), "new.csv")
    shown = fit_knn(table, "--set", "n_neighbors=40", "--threshold", "0.2", "-o", "m").stdout
    assert "from a probability of 0.2" in " ".join(shown.split())
    for options, least in ([], 0.2), (["--threshold", "bad=10%"], 0.1):
        answers = printed_table(run("predict", "m", new, *options))
        risks, declined = answers["p_bad"].astype(float), answers["prediction"] == "bad"
        assert declined.equals(risks > least - 1e-9)
        row = risks[declined].idxmin() + 1
        assert 'end is "bad"' in run("explain", "m", new, "--row", row, *options).stdout
        run("score", "m", new, "--json", "s.json", *options)
        score = json.loads(Path("s.json").read_text())["score"]
        assert score["threshold"] == least
        assert least in [row["threshold"] for row in score["thresholds"]]
        assert score["figures"]["error"]["value"] == (answers["prediction"] != NEW_Y).mean()
    assert "--top" in refusal("predict", "m", new, "--top", 1)
    numbers = saved(loans().drop(columns="outcome"), "n.csv")
    assert "--threshold" in refusal("fit", numbers, "--target", "income", "--threshold", 0.2)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_batch_has_the_reasons_of_its_rows(name):
    model, rows = shared_fit(name), mixed_table()[0][3:6]
    found = model.reasons(rows)
    assert (list(found), list(found.index)) == (list(rows), list(rows.index))
    for at, answer in enumerate(answers(model, rows)):
        (why,) = model.explain(rows[at : at + 1])
        alone = why.reasons().set_index("column")["contribution"]
        np.testing.assert_allclose(found.iloc[at][alone.index], alone, atol=1e-9)
        assert why.baseline + found.iloc[at].sum() == pytest.approx(np.max(answer), abs=1e-8)


def test_reasons_have_one_sign_and_carry_the_values(lender):
    found, rows = lender.reasons(NEW), NEW.assign(home="tent")
    assert found["debt"].corr(NEW["debt"]) > 0.8
    assert not found["branch"].any()
    main = lender.reasons(rows, 9)
    assert list(main)[:5] == ["baseline", "reason_1", "value_1", "contribution_1", "reason_2"]
    totals = main["baseline"] + main.filter(like="contribution").sum(axis=1)
    np.testing.assert_allclose(totals, lender.predict_proba(rows)[:, 0], atol=1e-9)
    for place in 1, 2, 3:
        given = [rows.at[row, column] for row, column in main[f"reason_{place}"].items()]
        assert main[f"value_{place}"].tolist() == given


def test_supporting_reasons_count_towards_the_decision(lender):
    signs = np.where(lender.predict(NEW) == "bad", 1, -1)[:, None]
    every, kept = lender.reasons(NEW), lender.reasons(NEW, supporting=True)
    pd.testing.assert_frame_equal(kept, every.where(every * signs > 0))
    main = lender.reasons(NEW, 3, supporting=True)
    assert (
        main["reason_1"].dropna().tolist() == kept.dropna(how="all").abs().idxmax(axis=1).tolist()
    )
    assert main["value_3"].isna().equals(kept.count(axis=1) < 3)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_changes_turn_the_decision_with_cells_of_real_rows(name):
    table, classes, _ = mixed_table()
    model, row = shared_fit(name), table[4:5]
    (why,) = model.explain(row)
    changes = why.changes()
    assert list(changes)[:3] == ["column", "from", "to"]
    assert model.predict(applied(row, changes)) != why.prediction
    for at, (column, to, donor) in enumerate(changes[["column", "to", "row"]].to_numpy()):
        assert to in (table[column].iloc[donor], str(table[column].iloc[donor]))
        assert np.asarray(classes)[donor] != why.prediction
        assert model.predict(applied(row, changes.drop(at))) == why.prediction


def test_a_changed_vector_is_given_whole():
    vectors = np.random.default_rng(0).normal(size=(60, 12))
    table = pd.DataFrame({"picture": list(vectors)})
    model = nk.AutoKNNClassifier(effort=0.1, guides=False).fit(table, vectors[:, 0] > 0)
    (change,) = model.explain(table[:1])[0].changes().itertuples()
    np.testing.assert_array_equal(change.to, vectors[change.row])
    assert model.predict(pd.DataFrame({"picture": [change.to]})) != model.predict(table[:1])


def test_the_plot_of_spaces_keeps_to_the_threshold():
    model = nk.ikNNClassifier(threshold=0.15).fit(X[:200], Y[:200])
    row = NEW[(model.predict(NEW) == "bad") & (model.predict_proba(NEW)[:, 0] < 0.5)].iloc[0]
    title = model.graph_2d_spaces(row, 0, "bad").get_suptitle()
    assert "predicted bad" in title
    assert "correct" in title


def test_changes_cross_a_unanimous_vote_and_leave_fixed_columns():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 2, (900, 5)), columns=list("abcde"))
    model = nk.KNNClassifier(3).fit(table, table[list("abcd")].sum(axis=1) >= 3)
    (why,) = model.explain(table[:1] * 0)
    assert len(why.changes()) == 3
    assert set(why.changes(fixed="B")["column"]) == set("acd")
    with pytest.warns(nk.Notice, match="No change"):
        assert why.changes(fixed=["a", "b"]).empty
    with pytest.raises(nk.InputError, match="not a column"):
        why.changes(fixed=["z"])
    with pytest.raises(nk.InputError, match="predicts a number"):
        nk.KNNRegressor().fit(table, table["a"]).explain(table[:1])[0].changes()


def test_explain_shows_the_changes(tmp_path, monkeypatch, lender):
    monkeypatch.chdir(tmp_path)
    nk.save(lender, "m")
    new = saved(NEW.assign(debt=0.95, late=1), "new.csv")
    part = run("explain", "m", new, "--row", 1, "--fixed", "late").stdout.split("What would")[1]
    assert "debt" in part.split("\n\n")[0]
    fixed = [word for name in NEW for word in ("--fixed", name)]
    run("explain", "m", new, "--row", 1, *fixed, "-o", "page.html")
    assert "No change" in Path("page.html").read_text()
    assert "not a column" in refusal("explain", "m", new, "--row", 1, "--fixed", "age")


def test_a_declined_loan_is_explained_by_what_counts_against_it(tmp_path, monkeypatch):
    table = pd.read_csv(shared_path("data/everyday/lending_club.csv.gz"))
    monkeypatch.chdir(tmp_path)
    past, new = saved(table[:3000], "past.csv"), saved(table[-60:], "new.csv")
    run("fit", past, "--target", "Class", "--folds", 0, "-o", "m")
    options = "--threshold", "bad=0.1"
    answers = printed_table(run("predict", "m", new, *options, "--reasons", 4, "--supporting"))
    declined = answers[answers["prediction"] == "bad"]
    assert len(declined) > 3
    assert (declined.filter(like="contribution").replace("", "1").astype(float) > 0).all(axis=None)
    assert (declined["value_1"] != "").all()
    row = declined["p_bad"].astype(float).idxmin() + 1
    assert 'Class is "bad"' in run("explain", "m", new, "--row", row, *options).stdout
