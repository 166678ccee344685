"""Where a model came from."""

import hashlib
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

import nearkin as nk
from tests.cli.running import fit_knn, loans, run, saved

RELEASED = Path(__file__).parents[1] / "model_files" / "released"


def fitted(frame):
    return nk.KNNClassifier(3).fit(frame.drop(columns="outcome"), frame["outcome"])


def test_info_and_the_report_say_where_a_model_came_from(table, tmp_path):
    model, report, record = tmp_path / "m", tmp_path / "r.html", tmp_path / "r.json"
    fit_knn(table, "--folds", 2, "-o", model, "--report", report)
    shown = run("info", model, "--json", record).stdout
    origin = json.loads(record.read_text())
    assert origin["digest"] == hashlib.sha256(table.read_bytes()).hexdigest()
    assert abs(datetime.now(UTC) - datetime.fromisoformat(origin["fitted_at"])).seconds < 600
    assert (origin["version"], origin["rows"], origin["columns"]) == (nk.__version__, 60, 2)
    assert origin["estimate"].startswith("Error 0.0%")
    for text in (shown, report.read_text(encoding="utf-8")):
        assert all(origin[name] in text for name in ("digest", "fitted_at", "table"))
    assert re.search("Classes +bad and good", shown)
    assert str(tmp_path).encode() not in model.read_bytes()


@pytest.mark.parametrize("refit", ["--refit", "--no-refit"])
def test_edits_are_counted_and_an_erasure_takes_the_digest_and_the_estimate(table, refit, tmp_path):
    model = tmp_path / "m"
    fit_knn(table, "--folds", 2, "-o", model)
    first = nk.load(model).provenance_
    labels = tmp_path / "labels.csv"
    labels.write_text("row_number,outcome\n1,bad\n2,bad\n")  # The second is so already.
    more = saved(loans(4, seed=1), tmp_path / "more.csv")
    run("update", model, "--add", more, "--relabel", labels, refit)
    assert first.digest.encode() in model.read_bytes()
    assert "before the edits" in run("info", model).stdout

    run("update", model, "--remove-row", 5, "--remove-row", 6, refit)
    now = nk.load(model).provenance_
    assert (now.digest, now.estimate) == (None, None)
    assert (now.fitted_at, now.table) == (first.fitted_at, "loans.csv")
    assert first.digest.encode() not in model.read_bytes()
    assert "4 rows added, 1 row relabelled, 2 rows removed" in run("info", model).stdout


def test_a_file_does_not_depend_on_what_an_erased_row_held(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    one, other = loans(), loans()
    other.loc[7] = [-3.0, "boat", "good"]
    assert fitted(one).provenance_.digest != fitted(other).provenance_.digest
    assert fitted(one).provenance_ == fitted(one.iloc[::-1]).provenance_
    for name, frame in (("one", one), ("other", other)):
        nk.save(fitted(frame).remove_rows([7]), tmp_path / name)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "other").read_bytes()
    assert nk.load(tmp_path / "one").provenance_.refitted_at == "1970-01-02T00:00:00Z"


def test_a_new_fit_starts_a_new_record():
    frame = loans()
    model = fitted(frame).remove_rows([0]).fit(frame[["income"]], frame["outcome"])
    assert (model.provenance_.removed, model.provenance_.columns) == (0, 1)


def test_older_files_say_what_they_lack_and_count_their_edits(tmp_path):
    old = min(RELEASED.rglob("*.nearkin"), key=lambda path: path.stat().st_size)
    assert "Not recorded" in run("info", old).stdout
    nk.save(nk.load(old).remove_rows([0]), tmp_path / "m")
    assert re.search("Not recorded.*1 row removed", run("info", tmp_path / "m").stdout, re.DOTALL)


def test_a_model_without_a_target_has_a_record_too(tmp_path):
    nk.save(nk.NeighborOutliers().fit(loans()), tmp_path / "m")
    assert "given in Python, with 60 rows and 3 columns" in run("info", tmp_path / "m").stdout
