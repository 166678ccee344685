"""Figures by group, held to Fairlearn's."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearkin
from tests.cli.running import fit_knn, refusal, run, saved
from tests.evaluate.tables import rare_defaults, slope


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def applicants(seed):
    frame = rare_defaults(1200, seed)
    frame.insert(0, "region", np.select([frame["debt"] > 0.5, frame["a"] > 0], ["n", "s"], "w"))
    return frame


def test_rates_and_gaps_are_fairlearns():
    fair = pytest.importorskip("fairlearn.metrics")
    old, new = applicants(0), applicants(1)
    model = nearkin.KNNClassifier(25, threshold=0.1)
    model.fit(old.iloc[:, 1:-1], old["status"])
    result = nearkin.score(model, new, new["status"], by="region").by_group
    given = {"y_true": new["status"] == "bad", "y_pred": model.predict(new) == "bad"}
    given["sensitive_features"] = new["region"]
    names = ["selection_rate", "false_positive_rate", "false_negative_rate"]
    theirs = fair.MetricFrame(metrics={name: getattr(fair, name) for name in names}, **given)
    pd.testing.assert_frame_equal(result.to_frame()[names], theirs.by_group, check_index_type=False)
    assert len(result.gaps) == 3
    for name, gap in result.gaps.items():
        assert gap == pytest.approx(getattr(fair, name)(**given))


def test_calibration_and_coverage_are_those_of_the_models_own_answers():
    old, new = applicants(0), applicants(1)
    model = nearkin.KNNClassifier(25).fit(old.iloc[:, :-1], old["status"])
    result, bad = nearkin.score(model, new, new["status"], by=new["region"]), new["status"] == "bad"
    held = pd.Series(model.cover(new, 0.9)[np.arange(len(new)), (~bad).astype(int)])
    excess, table = model.predict_proba(new)[:, 0] - bad, result.by_group.to_frame()
    assert list(table["calibration"]) == pytest.approx(list(excess.groupby(new["region"]).mean()))
    assert list(table["coverage"]) == pytest.approx(list(held.groupby(new["region"]).mean()))
    by_class = held.groupby(new["status"]).mean()
    assert list(result.scorecard.per_class()["coverage"]) == pytest.approx(list(by_class))


def test_the_commands_divide_by_a_column_that_the_model_does_not_use():
    frame = applicants(0)
    frame.loc[:4, "region"], frame.loc[5:6, "region"] = "<b>isle", None
    options = "--by", "REGION", "--json", "t.json", "--report", "r.html"
    for command, card in [
        (lambda: fit_knn(saved(frame, "t.csv"), "--drop", "region", "-o", "m", *options), None),
        (lambda: run("score", "m", "t.csv", *options), "score"),
    ]:
        printed, written = command().stdout, json.loads(Path("t.json").read_text())
        groups = (written[card] if card else written["estimates"][0])["by"]["groups"]
        sizes = {group["value"]: group["rows"] for group in groups}
        assert sizes == {**frame["region"].value_counts(), None: 2}
        assert [group["value"] for group in groups if group["too_small"]] == ["<b>isle", None]
        assert "<b>isle *" in printed
        assert "In 90% sets" in printed
        assert "&lt;b&gt;isle" in Path("r.html").read_text()


def test_the_estimate_keeps_each_row_with_its_group():
    X, y = slope(400)
    noisy = np.arange(400) % 4 == 0
    y += 30 * noisy * np.random.default_rng(1).normal(size=400)
    frame = pd.DataFrame({"a": X[:, 0], "noisy": noisy, "y": y})
    fit_knn(saved(frame, "t.csv"), "--drop", "noisy", "--by", "noisy", "--json", "t.json")
    groups = json.loads(Path("t.json").read_text())["estimates"][0]["by"]["groups"]
    calm, wild = (group["figures"] for group in groups)
    assert wild["rmse"]["interval"][0] > 2 * calm["rmse"]["interval"][1]
    assert wild["coverage"]["value"] < 0.75 < 0.95 < calm["coverage"]["value"]


def test_refusals():
    frame = applicants(0).assign(n=np.arange(1200) / 7)
    fit = "fit", saved(frame, "t.csv"), "--target", "status"
    assert "at most 1,000 groups" in refusal(*fit, "--by", "n")
    assert "region" in refusal(*fit, "--by", "area")
    assert "--folds 0" in refusal(*fit, "--by", "region", "--folds", 0)
    model = nearkin.KNNClassifier().fit(frame[["a"]], frame["status"])
    with pytest.raises(nearkin.InputError, match="true answers"):
        nearkin.score(model, frame, by="region")


def test_a_tiny_groups_calibration_stays_within_what_is_possible():
    X, y = np.arange(20.0)[:, None], np.arange(20) % 2
    card = nearkin.score(nearkin.KNNClassifier(3).fit(X, y), X, y, by=np.arange(20) // 2).scorecard
    for group in card.by_group.groups:
        low, high = group.figures["calibration"].interval
        assert -1 <= low <= high <= 1


def test_gaps_are_in_points_and_a_page_can_set_each_interval_below_its_figure():
    frame = applicants(0)
    model = nearkin.KNNClassifier(25, threshold=0.1).fit(frame.iloc[:, 1:-1], frame["status"])
    result = nearkin.score(model, frame, frame["status"], by="region").by_group
    table, gap = result.table(), result.gaps["demographic_parity_difference"]
    assert f"by up to {100 * gap:.1f} points" in table.note
    assert all(" to " in cell.remark and " " not in cell.text for cell in table.rows[0][2:])
