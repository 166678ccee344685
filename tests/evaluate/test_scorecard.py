"""The figures, verdicts and notices by which a model is judged."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from nearkin import KNNClassifier
from nearkin.evaluate.estimate import findings
from nearkin.evaluate.estimate.estimating import estimate_error
from nearkin.evaluate.predictions import Predictions, from_outputs
from nearkin.evaluate.scorecard import result
from nearkin.evaluate.scorecard.naive import guessed
from nearkin.evaluate.scorecard.result import Scorecard
from nearkin.tables.leakage import giveaway_columns
from tests.cli.running import fit_knn, loans, printed_error, printed_table, refusal, run, saved
from tests.evaluate.tables import rare_defaults


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def card_of(rows, seed, shares=(0.85, 0.15), copies=1):
    """Coarse probabilities that know something of the class; without shares, skewed errors."""
    random, units = np.random.default_rng(seed), np.arange(rows).repeat(copies)
    if shares is None:
        truth = random.normal(size=rows)
        outputs = Predictions(truth, (truth + random.laplace(size=rows))[None]).take(units)
    else:
        classes, truth = np.arange(len(shares)), random.choice(len(shares), rows, p=shares)
        votes = 1 + random.poisson(6 * np.array(shares) + 2 * np.eye(len(shares))[truth])
        votes = (votes / votes.sum(axis=1, keepdims=True))[None]
        outputs = from_outputs(votes, classes, truth, classes).take(units)
    guess = guessed(outputs.truth, outputs.truth, outputs.classes)
    return Scorecard(outputs, guess, units, None, 1, None)


@pytest.mark.parametrize("shares", [(0.85, 0.15), (0.6, 0.3, 0.1)])
def test_figures_of_classes_are_scikit_learns(shares):
    card = card_of(300, 0, shares)
    flags, given = np.eye(len(shares))[card.truth], card.probabilities
    ranked = (flags[:, 1], given[:, 1]) if len(shares) == 2 else (flags, given)
    expected = {
        "roc_auc": (sk.roc_auc_score(*ranked), 0.5),
        "average_precision": (sk.average_precision_score(*ranked), ranked[0].mean()),
        "log_loss": [sk.log_loss(flags, p) for p in (given, [flags.mean(axis=0)] * 300)],
    }
    for name, values in expected.items():
        assert (card.figures[name].value, card.figures[name].no_model) == pytest.approx(values)


def test_each_error_of_numbers_is_under_its_own_name():
    card = card_of(300, 0, None)
    for name, metric in (("mae", sk.mean_absolute_error), ("median_ae", sk.median_absolute_error)):
        guess = np.full(300, np.median(card.truth))
        assert card.figures[name].value == pytest.approx(metric(card.truth, card.predictions))
        assert card.figures[name].no_model == pytest.approx(metric(card.truth, guess))


@pytest.mark.parametrize(("shares", "copies"), [((0.85, 0.15), 1), ((0.6, 0.3, 0.1), 3), (None, 3)])
def test_intervals_hold_the_true_figure_about_19_times_in_20(shares, copies):
    true = card_of(100_000, 1000, shares).figures
    samples = [card_of(300, seed, shares, copies).figures for seed in range(120)]
    for name in set(true) - {"balanced_accuracy", "r2"}:
        low, high = np.transpose([sample[name].interval for sample in samples])
        assert np.mean((low <= true[name].value) & (true[name].value <= high)) >= 0.87, name
        spread = np.std([sample[name].value for sample in samples])
        assert np.mean(high - low) == pytest.approx(3.92 * spread, rel=0.3), name


def test_a_rare_class_is_judged_by_ranking_and_its_thresholds_hold_in_predict():
    table = saved(rare_defaults(), "loans.csv")
    shown = fit_knn(table, "--set", "n_neighbors=60", "-o", "model", "--report", "r.html").stdout
    assert "The model is useful. The classes are uneven" in shown
    assert 'Flagging "bad"' in shown
    assert "Choosing a threshold" in Path("r.html").read_text()

    later = saved(new := rare_defaults(seed=1), "later.csv")
    run("score", "model", later, "--json", "later.json")
    rows = json.loads(Path("later.json").read_text())["score"]["thresholds"]
    for row in rows[0], rows[-1]:
        answers = printed_table(run("predict", "model", later, "--threshold", row["threshold"]))
        flagged, bad = answers["prediction"] == "bad", new["status"] == "bad"
        expected = flagged.mean(), bad[flagged].mean(), flagged[bad].mean()
        assert (row["flagged"], row["precision"], row["recall"]) == pytest.approx(expected)
    answers = printed_table(run("predict", "model", later, "--threshold", "GOOD=90%"))
    assert (answers["prediction"] == "good").equals(answers["p_good"].astype(float) >= 0.9)


@pytest.mark.parametrize(
    ("classes", "threshold", "message"),
    [
        ("ab", "20", "such as 0.2"),
        ("ab", "high", "such as 0.2"),
        ("ab", "z=0.2", "no class 'z'"),
        ("abc", "0.2", "two classes"),
    ],
)
def test_a_bad_threshold_is_refused(classes, threshold, message):
    fit_knn(saved(loans(classes=tuple(classes)), "t.csv"), "--folds", 0, "-o", "model")
    assert message in refusal("predict", "model", "t.csv", "--threshold", threshold)


def test_a_rare_class_of_random_rows_is_not_useful_even_if_they_are_copied():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3007, 4))).iloc[[*range(3007), *[*range(7)] * 4]]
    with pytest.warns(UserWarning, match="kept together"):
        estimate = estimate_error(KNNClassifier(), X, np.where(X.index < 7, "fraud", "fine"))
    assert estimate.per_class().at["fraud", "recall"] < 0.1
    assert not estimate.useful


def test_very_many_classes_are_judged_without_their_probabilities(monkeypatch):
    table = saved(loans(), "t.csv")
    monkeypatch.setattr(result, "_MOST_PROBABILITIES", 100)
    for shown in (
        fit_knn(table, "-o", "model", "--report", "r.html"),
        run("score", "model", table),
    ):
        assert printed_error(shown) == 0
        assert "Log loss" not in shown.stdout


def test_log_loss_is_of_the_probabilities_before_class_weights():
    X, y = rare_defaults(500).iloc[:, :-1], rare_defaults(500)["status"]
    plain, weighted = (
        estimate_error(KNNClassifier(25, class_weight=w), X, y, n_splits=2).figures
        for w in (None, {"bad": 9})
    )
    assert weighted["log_loss"].value == pytest.approx(plain["log_loss"].value)
    assert weighted["error"].value > plain["error"].value


def test_the_best_pair_allows_for_a_rare_class():
    frame = rare_defaults(4000)
    X = frame.iloc[:, :-1]
    estimate = estimate_error(KNNClassifier(), X, frame["status"], n_splits=2)
    (pair,) = findings.best_pairs(estimate, X, 1).spaces_
    assert set(pair.columns) == {"debt", "rate"}


@pytest.mark.parametrize("others", [[], ["size", "age"]])
def test_the_report_draws_no_pair_by_labels_that_few_rows_share(tmp_path, others):
    rng, shop = np.random.default_rng(0), np.arange(200) // 2
    frame = pd.DataFrame({"shop": [f"shop {n}" for n in shop]})
    frame[others] = rng.normal(size=(200, len(others)))
    frame["sales"] = rng.normal(size=100)[shop] + rng.normal(0, 0.1, 200)
    options = "--shuffle", "--folds", 2, "--report", tmp_path / "page.html"
    fit_knn(saved(frame, tmp_path / "shops.csv"), *options)
    drawn = re.findall("own space: ([a-z ]+)", (tmp_path / "page.html").read_text("utf-8"))
    assert set(drawn) == ({"size and age"} if others else set())


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (lambda t: t["a"] + 3 * t["debt"], ["a", "debt"]),
        (lambda t: t["a"] / t["rate"], ["a", "rate"]),
        (lambda t: np.exp(t["b"]), ["b"]),
        (lambda t: np.where(t["c"] > 11.5, "high", "low"), ["c"]),
        (lambda t: t["code"].str[0], ["code"]),
        (lambda t: t["a"] + t["b"] + t["c"], []),
        (lambda t: t["a"] + t["b"] + t["c"] / 4, []),
        (lambda t: np.where(t["c"] + t["a"] / 3 > 15, "high", "low"), []),
    ],
)
def test_columns_that_give_the_target_away(target, expected):
    X = rare_defaults(400).iloc[:, :-1] + 10
    X["code"] = np.random.default_rng(0).choice(["x1", "y1", "x2", "z1", "y2"], 400)
    y = np.asarray(target(X))
    assert giveaway_columns(X, y, y.dtype.kind != "f") == expected


def test_the_notice_names_them_and_reaches_the_json():
    frame = rare_defaults(100).iloc[:, :-1].eval("total = a + debt")
    assert "--drop 'a' --drop 'debt'" in fit_knn(saved(frame, "t.csv"), "--json", "t.json").stderr
    assert "give the target away" in json.loads(Path("t.json").read_text())["notices"][0]
