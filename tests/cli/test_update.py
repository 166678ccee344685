"""`nearkin update`."""

import os
import re
import shlex
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from numpy.testing import assert_array_equal

import nearkin as nk
from nearkin.cli import update
from nearkin.cli.options import Reading
from tests.cli.running import fit_knn, loans, refusal, run, saved

LOANS = loans().assign(case=[f"L{row:03}" for row in range(60)])[["case", *loans()]]


def fit(folder, frame, *options, name="model"):
    table = saved(frame, folder / f"{name}.csv")
    fit_knn(table, "--folds", 0, "-o", folder / name, *options)
    return folder / name


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def labels(path):
    table = nk.load(path).disputed()
    return table.sort_values("row")["label"].tolist()


def test_rows_are_added_as_predict_would_read_them(tmp_path):
    model = fit(tmp_path, LOANS[:50], "--id", "case")
    new = LOANS[50:].iloc[:, ::-1].rename(columns=str.upper).assign(HOUSING="boat")
    new.loc[59, "OUTCOME"] = None
    new.to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    result = run("update", model, "--add", tmp_path / "new.csv")
    assert "Added 9 rows" in result.stdout
    assert "Left out 1 row" in result.stderr
    last = nk.load(model).disputed().sort_values("row").iloc[-1]
    shown = last[["row", "row_number", "case", "income", "housing", "label"]].tolist()
    assert shown == [58, 59, "L058", LOANS["income"][58], "boat", "good"]
    assert "already has 9 rows" in refusal("update", model, "--add", tmp_path / "new.csv")


def test_a_column_that_was_empty_is_learned_once_rows_fill_it(tmp_path):
    table = LOANS.assign(pet=[None] * 50 + ["cat", "dog"] * 5)[["pet", *LOANS]]
    model, whole = fit(tmp_path, table[:50]), fit(tmp_path, table, name="whole")
    assert "'pet'" in run("update", model, "--add", saved(table[50:], tmp_path / "new.csv")).stderr
    ours, theirs = (run("predict", path, tmp_path / "whole.csv").stdout for path in (model, whole))
    assert ours == theirs


def test_a_refit_saves_a_calibration_and_an_edit_of_nothing_saves_nothing(tmp_path):
    model = fit(tmp_path, LOANS, "--id", "case")
    assert "Saved" not in run("update", model, "--relabel", tmp_path / "model.csv").stdout
    run("update", model, "--remove", "L001")
    assert len(nk.load(model).calibration_.scores) == 59


def test_rows_with_embeddings_are_added(tmp_path):
    table = LOANS.assign(e=list(np.random.default_rng(0).normal(size=(60, 4))))[["e", *loans()]]
    table[:50].to_parquet(tmp_path / "old.parquet"), table[50:].to_parquet(tmp_path / "new.parquet")
    fit_knn(tmp_path / "old.parquet", "--folds", 0, "-o", tmp_path / "model")
    run("update", tmp_path / "model", "--add", tmp_path / "new.parquet")
    assert nk.load(tmp_path / "model").kneighbors(table[55:56], 1)[1] == [[55]]


def test_added_rows_bring_their_groups_and_times(tmp_path):
    days = pd.date_range("2024-01-01", periods=60)
    table = LOANS.assign(case=np.arange(60) % 7, day=days)[["case", "day", *loans()]]
    options = "--group", "case", "--time", "day", "--drop", "day"
    model, whole = fit(tmp_path, table[:50], *options), fit(tmp_path, table, *options, name="whole")
    run("update", model, "--add", saved(table[50:], tmp_path / "new.csv"), "--refit")
    ours, theirs = (nk.load(path).ensemble_.examples for path in (model, whole))
    assert_array_equal(ours.groups, theirs.groups)
    assert_array_equal(ours.time, theirs.time)
    assert "Removed 9 rows" in run("update", model, "--remove-group", 3).stdout
    assert "lacks 'case'" in refusal("update", model, "--add", saved(loans(), tmp_path / "new.csv"))


@pytest.mark.parametrize("options", [[], ["--id", "patient_id"]])
@pytest.mark.parametrize("spelling", ["P{:03}", "{}"])
def test_groups_that_fit_found_are_known_by_their_names(tmp_path, spelling, options):
    rng, patient = np.random.default_rng(0), np.arange(200) // 5
    names = [spelling.format(1000 + 7 * number) for number in patient]
    ill = rng.choice(["ill", "well"], 40)[patient]
    table = pd.DataFrame({"patient_id": names, "pulse": rng.normal(size=200), "outcome": ill})
    model = fit(tmp_path, table, *options)
    run("update", model, "--add", saved(table[:1], tmp_path / "new.csv"))
    assert "Removed 6 rows" in run("update", model, "--remove-group", names[0]).stdout


@pytest.mark.parametrize("words_only", [False, True])
def test_an_erased_row_leaves_nothing_in_the_file_or_beside_it(tmp_path, words_only):
    table = LOANS.copy()
    table.loc[7, ["income", "housing", "outcome"]] = 98765.4321, "lighthouse", "forgiven"
    table = table.drop(columns="income") if words_only else table
    model = fit(tmp_path, table, "--id", "case", "--class-weight", "forgiven=3")
    draft = tmp_path / ".model.0123abcd.part"
    draft.write_bytes(model.read_bytes())
    secrets = [b"L007", b"lighthouse", b"forgiven", b"98765.4321", np.float64(98765.4321).tobytes()]
    assert all(secret in contents(model) for secret in secrets[: 3 if words_only else 5])
    run("update", model, "--remove", "L007")
    assert not any(secret in contents(model) for secret in secrets)
    assert not draft.exists()
    fresh = fit(tmp_path, table.drop(7), "--id", "case", name="fresh")
    assert nk.load(model).table_format_ == nk.load(fresh).table_format_
    assert_array_equal(nk.load(model).predict_proba(LOANS), nk.load(fresh).predict_proba(LOANS))


@pytest.mark.parametrize("identified", [True, False])
def test_disputed_rows_are_corrected_and_given_back(tmp_path, identified):
    table = LOANS.assign(case="=" + LOANS["case"]).replace({"bad": "@risk"})
    right = table["outcome"].tolist()
    table.loc[[4, 9], "outcome"] = "@risk", "good"
    model = fit(tmp_path, table, *["--id", "case"] * identified)
    before = model.read_bytes()
    run("update", model, "--disputed", tmp_path / "doubts.csv")
    assert model.read_bytes() == before
    doubts = pd.read_csv(tmp_path / "doubts.csv")
    assert sorted(doubts["row_number"]) == [5, 10]
    assert "of 0 rows" in run("update", model, "--relabel", tmp_path / "doubts.csv").stdout
    corrected = saved(doubts.assign(outcome=doubts["suggested"]), tmp_path / "doubts.csv")
    assert "of 2 rows" in run("update", model, "--relabel", corrected).stdout
    assert labels(model) == right


@pytest.mark.parametrize(
    ("model", "y", "typed", "expected"),
    [
        (nk.KNNClassifier(), np.arange(60) % 2, "1.0", 1),
        (nk.KNNClassifier(), np.arange(60) % 2 > 0, "TRUE", True),
        (nk.KNNRegressor(), np.arange(60) / 7, "2.5", 2.5),
    ],
)
def test_a_model_from_python_is_corrected_by_position(tmp_path, model, y, typed, expected):
    nk.save(model.fit(LOANS[["income"]], y), tmp_path / "model")
    (tmp_path / "fix.csv").write_text(f"row,label\n4,{typed}\n")
    run("update", tmp_path / "model", "--relabel", tmp_path / "fix.csv")
    assert labels(tmp_path / "model") == [*y[:4], expected, *y[5:]]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("case,outcome\nL001,good\n", ["--remove", "L999"], "has the case 'L999'"),
        ("case,outcome\nL001,good\nL001,bad\n", [], "two different labels"),
        ("case,row_number,outcome\nL001,3,good\n", [], "line 2 .* not name the same row"),
        ("name,outcome\nL001,good\n", [], "needs a column that names the rows"),
        ("case,outcome\nL001,good\n", ["--remove-group", "x"], "no groups"),
    ],
)
def test_a_failed_update_leaves_the_file_as_it_was(tmp_path, text, flags, message):
    model = fit(tmp_path, LOANS, "--id", "case")
    before = model.read_bytes()
    (tmp_path / "fix.csv").write_text(text)
    assert re.search(message, refusal("update", model, "--relabel", tmp_path / "fix.csv", *flags))
    assert model.read_bytes() == before


def test_a_second_update_waits_and_loses_no_rows(tmp_path, monkeypatch):
    model = fit(tmp_path, LOANS[:54], "--id", "case")
    waiting = threading.Event()
    monkeypatch.setattr(update, "tell", lambda text: "Waiting" in text and waiting.set())
    added = [saved(LOANS[57:], tmp_path / "new.csv")]
    second = threading.Thread(target=update.update, args=(model, Reading(), added))
    with FileLock(tmp_path / ".model.lock"):
        first = nk.load(model)
        second.start()
        assert waiting.wait(60)
        nk.save(first.add_rows(LOANS[54:57], LOANS["outcome"][54:57]), model)
    second.join()
    assert sorted(nk.load(model).row_names_.ids) == LOANS["case"].tolist()


def test_the_manuals_commands_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "editing.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    saved(LOANS[:50].assign(outcome=["bad", *LOANS["outcome"][1:50]]), "loans.csv")
    saved(LOANS[50:], "june.csv")
    for line in re.findall(r"^nearkin (.*)", page, re.MULTILINE):
        run(*shlex.split(line, comments=True))
    assert len(nk.load("loans.nearkin").row_names_.ids) == 59


@pytest.mark.parametrize("typed", ["00006", "6", " 6.0"])
@pytest.mark.parametrize("in_python", [False, True])
def test_a_customer_has_one_key_however_it_came_in(tmp_path, typed, in_python):
    rng, customer = np.random.default_rng(0), np.arange(400) // 10
    table = pd.DataFrame({"customer_id": [f"{number:05}" for number in customer]})
    table = table.assign(spend=rng.normal(size=400), outcome=rng.choice(["a", "b"], 40)[customer])
    model = fit(tmp_path, table)
    if in_python:
        X = table[["spend"]].assign(customer_id=customer).set_axis(pd.Index(customer, name="who"))
        nk.save(nk.KNNClassifier().fit(X, table["outcome"], groups="customer_id"), model)
    new = saved(table[60:61].assign(who="00006"), tmp_path / "new.csv")
    run("update", model, "--add", new)
    other = tmp_path / "other"
    other.write_bytes(model.read_bytes())
    printed = run("update", model, "--remove-group", typed).stdout
    assert f"Removed 11 rows:\n  customer_id {typed!r}, 11 rows" in printed
    assert not {*range(60, 70), 400} & {*nk.load(model).row_names_.positions}
    if in_python:
        assert "Removed 11 rows" in run("update", other, "--remove", typed).stdout


def test_identifiers_that_the_table_tells_apart_stay_two_people(tmp_path):
    model = fit(tmp_path, LOANS.assign(case=["007", "7", *LOANS["case"][2:]]), "--id", "case")
    assert "has the case '07'" in refusal("update", model, "--remove", "07")
    assert "tells '007' apart from '7'" in run("update", model, "--remove", "7").stderr
    assert {"007", "7"} & {*nk.load(model).row_names_.ids} == {"007"}


@pytest.mark.parametrize(("gone", "other"), [("7", "007"), ("007", "7")])
@pytest.mark.parametrize("refit", ["--refit", "--no-refit"])
def test_erasing_someone_twice_never_takes_their_lookalike(tmp_path, gone, other, refit):
    table = LOANS.assign(case=[gone, other, *LOANS["case"][2:]])
    model = fit(tmp_path, table, "--id", "case")
    run("update", model, "--remove", gone, refit)
    run("update", model, "--remove", "L030")
    before = model.read_bytes()
    assert f"has the case '{gone}'" in refusal("update", model, "--remove", gone)
    again = saved(table[:1], tmp_path / "again.csv")
    assert f"has the case '{gone}'" in refusal("update", model, "--relabel", again)
    assert model.read_bytes() == before
    run("update", model, "--add", again)
    assert "Removed 1 row" in run("update", model, "--remove", other).stdout
    assert {gone, other} & {*nk.load(model).row_names_.ids} == {gone}


def test_an_identifier_may_lose_its_zeros_after_another_is_erased(tmp_path):
    model = fit(tmp_path, LOANS.assign(case=[f"{n:05}" for n in range(60)]), "--id", "case")
    run("update", model, "--remove", 6)
    run("update", model, "--remove", 7)
    assert not {"00006", "00007"} & {*nk.load(model).row_names_.ids}


def test_groups_that_the_table_tells_apart_stay_two_people(tmp_path):
    table = LOANS.assign(who=["007", "7", "008", "8.0", "9", "10"] * 10).drop(columns="case")
    model = fit(tmp_path, table[:54], "--group", "who", "--target", "outcome")
    run("update", model, "--add", saved(table[54:55], tmp_path / "new.csv"))
    result = run("update", model, "--remove-group", "007")
    assert "tells '7' apart from '007'" in result.stderr
    assert {*range(55)} - {*nk.load(model).row_names_.positions} == {*range(0, 55, 6)}
    assert "No row" in refusal("update", model, "--remove-group", "007")
    assert "Removed 18 rows" in run("update", model, "--remove-group", "8").stdout


@pytest.mark.parametrize(("back", "other"), [("7", "007"), ("007", "7")])
@pytest.mark.parametrize("both_erased", [False, True])
def test_a_group_that_returns_is_never_erased_for_its_lookalike(tmp_path, back, other, both_erased):
    table = LOANS.assign(who=[back, other, "008", "9", "10", "11"] * 10).drop(columns="case")
    model = fit(tmp_path, table[:54], "--group", "who", "--target", "outcome")
    run("update", model, "--remove-group", back)
    if both_erased:
        run("update", model, "--remove-group", other)
    run("update", model, "--add", saved(table[54:55], tmp_path / "new.csv"))
    if not both_erased:
        assert "Removed 9 rows" in run("update", model, "--remove-group", other).stdout
    assert "No row" in refusal("update", model, "--remove-group", other)
    assert "Removed 1 row" in run("update", model, "--remove-group", back).stdout
    run("update", model, "--add", saved(table[56:57].assign(who="8"), tmp_path / "new.csv"))
    assert "Removed 10 rows" in run("update", model, "--remove-group", "008").stdout


def test_identifiers_that_an_added_table_tells_apart_stay_two_people(tmp_path):
    table = LOANS.assign(case=["007", "008"] * 29 + ["007", "7"])
    model = fit(tmp_path, table[:58], "--id", "case")
    run("update", model, "--add", saved(table[58:], tmp_path / "new.csv"))
    assert "Removed 1 row" in run("update", model, "--remove", "7").stdout


def test_a_group_that_an_added_table_spells_in_two_ways_is_noticed(tmp_path):
    table = LOANS.assign(who=["7", "8", "9"] * 19 + ["7", "007", "9"]).drop(columns="case")
    model = fit(tmp_path, table[:57], "--group", "who", "--target", "outcome")
    result = run("update", model, "--add", saved(table[57:], tmp_path / "new.csv"))
    assert "Erasing either takes those too" in result.stderr


def unlabelled(table, row):
    return table.assign(outcome=table["outcome"].mask(table.index == row))


@pytest.mark.parametrize(("absent", "other"), [("7", "007"), ("007", "7")])
@pytest.mark.parametrize(("option", "erase"), [("--id", "--remove"), ("--group", "--remove-group")])
@pytest.mark.parametrize("added", [False, True])
def test_a_row_without_a_target_is_not_its_lookalike(tmp_path, absent, other, option, erase, added):
    table = unlabelled(LOANS.assign(case=[*LOANS["case"][2:], other, absent]), 59)
    model = fit(tmp_path, table[:55] if added else table, option, "case", "--target", "outcome")
    if added:
        run("update", model, "--add", saved(table[55:], tmp_path / "new.csv"))
    run("update", model, "--refit")
    assert "No row" in refusal("update", model, erase, absent)
    run("update", model, "--add", saved(table[59:].assign(outcome="good"), tmp_path / "late.csv"))
    assert "Removed 1 row" in run("update", model, erase, absent).stdout
    assert 58 in nk.load(model).row_names_.positions
    assert "Removed 1 row" in run("update", model, erase, other).stdout


@pytest.mark.parametrize("prefix", ["C", "10"])
def test_groups_that_are_found_are_told_apart_by_the_whole_column(tmp_path, prefix):
    rng, who = np.random.default_rng(0), np.arange(401) // 10
    names = np.array(["007", *(f"{prefix}{number}" for number in range(39)), "7"])
    table = pd.DataFrame({"customer_id": names[who], "spend": rng.normal(size=401)})
    table = unlabelled(table.assign(outcome=rng.choice(["a", "b"], 41)[who]), 400)
    for options in ((), ("--id", "customer_id")):
        model = fit(tmp_path, table, *options)
        assert "No row" in refusal("update", model, "--remove-group", "7")
        assert "Removed 10 rows" in run("update", model, "--remove-group", "007").stdout


def test_groups_that_are_found_among_numbers_keep_their_spelling(tmp_path):
    rng, who = np.random.default_rng(0), np.arange(410) // 10
    names = np.array(["007", "7", "NA", *map(str, range(100, 138))])
    table = pd.DataFrame({"customer_id": names[who], "spend": rng.normal(size=410)})
    model = fit(tmp_path, table.assign(outcome=rng.choice(["a", "b"], 41)[who]))
    assert "No row" in refusal("update", model, "--remove-group", "NA")
    assert "Removed 10 rows" in run("update", model, "--remove-group", "7").stdout
    assert {*range(410)} - {*nk.load(model).row_names_.positions} == {*range(10, 20)}


def test_a_row_without_a_label_keeps_its_lookalike_from_passing_for_it(tmp_path):
    model = fit(tmp_path, LOANS[:58].assign(case=["007", *LOANS["case"][1:58]]), "--id", "case")
    new = saved(unlabelled(LOANS[58:].assign(case=["007", "7"]), 58), tmp_path / "new.csv")
    assert "has the case '7'" in refusal("update", model, "--relabel", new)
    assert "Added 1 row" in run("update", model, "--add", new).stdout
    assert "Removed 1 row" in run("update", model, "--remove", "7").stdout
    assert "007" in nk.load(model).row_names_.ids


def test_an_identifier_is_never_taken_for_a_row_number(tmp_path):
    model = fit(tmp_path, LOANS.assign(case=np.arange(60, 0, -1)), "--drop", "case")
    before = model.read_bytes()
    assert "--remove-row" in refusal("update", model, "--remove", 17)
    assert model.read_bytes() == before
    printed = run("update", model, "--remove-row", 17).stdout
    assert f"income {LOANS['income'][16]}" in printed
    assert 17 not in nk.load(model).row_names_.numbers


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_whoever_may_write_the_model_may_take_its_lock(tmp_path):
    model, mask = fit(tmp_path, LOANS), os.umask(0o077)
    try:
        with update._locked(model):
            assert (tmp_path / ".model.lock").stat().st_mode & 0o666 == 0o666
    finally:
        os.umask(mask)


def test_a_mistake_is_refused_and_a_forced_one_refits(tmp_path):
    model = fit(tmp_path, LOANS[:50], "--id", "case")
    before = model.read_bytes()
    new = saved(LOANS[50:].assign(income=LOANS["income"] * 1000), tmp_path / "new.csv")
    assert re.search("'income' .* another unit.*--force", refusal("update", model, "--add", new))
    assert model.read_bytes() == before
    more = saved(LOANS[:9].assign(case=range(9)), tmp_path / "more.csv")
    result = run("update", model, "--add", new, "--add", more, "--force")
    assert result.stderr.count("fitted again, as") == 1
    assert len(nk.load(model).calibration_.scores) == 69
