"""`nearkin score`, and the same from Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import nearkin
from tests.cli.running import fit_knn, loans, refusal, run, saved
from tests.evaluate.tables import rare_defaults, slope, visits


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored(table, *options):
    result = run("score", "model", table, "--json", "s.json", *options)
    return result, json.loads(Path("s.json").read_text())


def test_the_figures_are_those_of_the_models_own_predictions():
    old, new = rare_defaults(500), rare_defaults(500, seed=1)
    model = nearkin.KNNClassifier(25).fit(old.iloc[:, :-1], old["status"])
    result, bad = nearkin.score(model, new, new["status"]), new["status"] == "bad"
    expected = sk.average_precision_score(bad, model.predict_proba(new)[:, 0])
    assert result.figures["average_precision"].value == pytest.approx(expected)
    prior = np.full(500, np.mean(old["status"] == "bad"))
    assert result.figures["log_loss"].no_model == pytest.approx(sk.log_loss(bad, prior))
    assert result.drift == []

    nearkin.save(model, "model")
    assert (
        scored(saved(new, "new.csv"))[1]["score"]
        == json.loads(json.dumps(result.to_dict()), parse_constant=lambda _: None)["score"]
    )


def test_numbers_with_missing_targets():
    X, y = slope(100)
    model, later = nearkin.KNNRegressor().fit(X[:50], y[:50]), np.append(y[50:-1], np.nan)
    with pytest.warns(nearkin.Notice, match="1 row with an empty target"):
        figures = nearkin.score(model, X[50:], later).figures
    assert figures["r2"].value == pytest.approx(model.score(X[50:-1], y[50:-1]))
    assert figures["rmse"].no_model == pytest.approx(
        np.sqrt(np.mean((y[50:-1] - y[:50].mean()) ** 2))
    )


@pytest.mark.parametrize("labelled", [True, False])
def test_drifted_columns_are_named_most_relevant_first(labelled):
    fit_knn(saved(loans(300), "t.csv"), "--folds", 0, "-o", "model")
    new = loans(200, seed=1).eval("income = income * 1000").assign(housing="<b>boat</b>")
    table = saved(new if labelled else new.drop(columns="outcome"), "new.csv")
    result, figures = scored(table, "--report", "r.html")
    assert [each["column"] for each in figures["drift"]] == ["income", "housing"]
    assert "Columns that have drifted" in result.stdout
    assert (figures["score"] is not None) == labelled == ("Scored on 200 rows" in result.stdout)
    assert "<b>boat" not in Path("r.html").read_text()


def test_visits_of_one_patient_do_not_narrow_the_interval():
    fit_knn(saved(visits(), "t.csv"), "--folds", 0, "-o", "model")
    new, model = visits(seed=1), nearkin.load("model")
    together, apart = (
        nearkin.score(model, X, new["label"]).figures["error"].interval
        for X in (new, new.drop(columns="patient_id"))
    )
    assert np.ptp(together) > 2 * np.ptp(apart)
    written = scored(saved(new, "new.csv"))[1]["score"]["figures"]["error"]["interval"]
    assert written == pytest.approx(together)


def test_a_file_is_read_as_people_save_it():
    fit_knn(saved(loans(), "t.csv"), "--target", "income", "--folds", 0, "-o", "model")
    clean = scored(saved(new := loans(seed=1), "new.csv"))[1]["score"]
    spaced = pd.concat([new[:9], new[:1].map(lambda _: None), new[9:]]).infer_objects()
    spaced.rename(columns=str.upper).iloc[:, ::-1].to_csv(
        "eu.csv", sep=";", decimal=",", index=False
    )
    assert scored("eu.csv")[1]["score"] == clean
    renamed = saved(new.rename(columns={"income": "pay"}), "pay.csv")
    assert scored(renamed, "--target", "pay")[1]["score"] == clean


def test_labels_match_numbered_classes_and_a_new_class_counts_as_wrong():
    frame = loans(classes=(0, 1))
    nearkin.save(nearkin.KNNClassifier().fit(frame.iloc[:, :2], frame["outcome"]), "model")
    frame.loc[:5, "outcome"] = 7
    result, figures = scored(saved(frame.astype({"outcome": float}), "new.csv"), "--report", "r")
    assert figures["score"]["figures"]["error"]["value"] == pytest.approx(0.1)
    assert "never seen '7.0'" in result.stderr
    assert "No label is a class" in refusal("score", "model", saved(loans(), "words.csv"))


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("target", ["income", "outcome"])
def test_a_tiny_table_is_scored_without_a_warning(rows, target):
    fit_knn(saved(loans(), "t.csv"), "--target", target, "--folds", 0, "-o", "model")
    result, figures = scored(saved(loans()[:rows], "new.csv"), "--report", "r.html")
    assert figures["score"]["rows"] == rows
    assert "Warning" not in result.stderr


def test_refusals():
    fit_knn(saved(loans(), "t.csv"), "--folds", 0, "-o", "model")
    assert "would overwrite" in refusal("score", "model", "t.csv", "--json", "t.csv")
    assert "outcome" in refusal("score", "model", "t.csv", "--target", "result")
    with pytest.raises(nearkin.InputError, match="y has 3"):
        nearkin.score(nearkin.load("model"), loans(), ["good"] * 3)
