"""`nearkin explain` and `nearkin fit --report`."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import fit_knn, loans, printed_table, refusal, run, saved
from tests.real_data import shared_path


def page_text(path):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", path.read_text(encoding="utf-8"))).split())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    table = loans().assign(case=[f"L{n:03}" for n in range(1, 61)])[["case", *loans().columns]]
    table.loc[0, "outcome"] = None  # left out, yet the later rows keep their numbers
    fit_knn(saved(table, folder / "loans.csv"), "--id", "case", "--folds", 0, "-o", folder / "m")
    return folder / "m"


@pytest.fixture
def new(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("case,income,housing\nN1,0.5,own\n\nN2,19.5,rent\n,,\nN4,900,own\n")
    return path


def test_it_leaves_no_doubt_which_row_it_was(model, new):
    text = run("explain", model, new, "--row", 2).stdout
    assert text.startswith('For row 2, the model predicts that outcome is "bad", with 100%')
    assert 'Data row 2 of new.csv (line 4 of the file), which gives case "N2"' in text
    assert re.search(r"This row +19.5 +rent", text)
    named = re.findall(r"L(\d+) \(row (\d+)\)", text)
    assert len(named) == 6  # five voters, and one for what would have changed it
    assert all(int(case) == int(row) for case, row in named)


def test_rows_count_as_predict_writes_them(model, new):
    predictions = printed_table(run("predict", model, new))
    assert predictions["unfamiliar"].tolist() == ["False", "False", "True", "True"]
    for row, line in enumerate(predictions.itertuples(), 1):
        text = run("explain", model, new, "--row", row).stdout
        assert f'outcome is "{line.prediction}"' in text
        assert ("This row is unfamiliar" in text) == (line.unfamiliar == "True")


def test_a_row_that_is_not_there_is_refused(model, new):
    assert "count from 1" in refusal("explain", model, new, "--row", 0)
    assert "has 4 rows of data" in refusal("explain", model, new, "--row", 5)
    assert "would overwrite" in refusal("explain", model, new, "--row", 1, "-o", new)


def test_pages_hold_only_the_rows_that_they_show(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"case": [f"case{n:03}x" for n in range(300)]})
    table["income"] = rng.choice(np.arange(10**7, 10**8, 1013), 300, replace=False)
    table["outcome"] = np.where(table["income"] > rng.normal(5e7, 5e6, 300), "good", "bad")
    model, page, report = tmp_path / "m", tmp_path / "page.html", tmp_path / "report.html"
    options = "--id", "case", "--keep", "income", "--set", "n_neighbors=60", "--report", report
    fit_knn(saved(table, tmp_path / "t.csv"), *options, "-o", model)
    new = saved(pd.DataFrame({"income": [5e7]}), tmp_path / "new.csv")
    run("explain", model, new, "--row", 1, "-o", page)

    def held(path, column):
        text = path.read_text().replace(",", "")
        return {row for row, cell in enumerate(table[column]) if str(cell) in text}

    assert 8 <= len(held(page, "case")) <= 11
    assert set() < held(page, "income") <= held(page, "case")
    assert 0 < len(held(report, "case")) <= 15
    assert not held(report, "income")


@pytest.mark.parametrize("name", ["knn", "auto"])
def test_weighing_deaths_halves_the_missed_ones_and_the_report_shows_the_cost(name, tmp_path):
    def errors(*options):
        effort = ["--set", "effort=0.3"] * (name == "auto")
        table = shared_path("data/uci20/hepatitis.csv")
        printed = run("fit", table, "--target", "last", "--model", name, *effort, *options).stdout
        return map(int, re.search(r"DIE +32 +\S+ +\S+ +(\d+) +(\d+)", printed).groups())

    missed_before, alarms_before = errors()
    missed, alarms = errors("--class-weight", "DIE=10", "--report", tmp_path / "report.html")
    assert missed <= missed_before / 2
    text = page_text(tmp_path / "report.html")
    assert f"misses {missed} of its 32 rows" in text
    assert f"The price is {alarms} false alarms" in text
    if name == "knn":  # whose members do not depend on the weights
        assert f"instead of {missed_before}. The price" in text
        assert f"false alarms instead of {alarms_before}." in text


def test_the_report_says_what_was_left_out_and_when_a_model_is_no_use(tmp_path):
    table = loans().assign(income=np.random.default_rng(1).normal(size=60), secret=range(60))
    report = tmp_path / "report.html"
    path = saved(table, tmp_path / "t.csv")
    run("fit", path, "--target", "outcome", "--model", "knn", "--report", report)
    assert "Left out secret" in page_text(report)
    assert "not clearly better than guessing" in page_text(report)


def test_predict_adds_the_reasons_that_explain_gives(model, new):
    table = printed_table(run("predict", model, new, "--reasons", 5))
    added = [
        "baseline",
        *(f"{part}_{n}" for n in "12" for part in ("reason", "value", "contribution")),
    ]
    assert list(table)[-7:] == added
    assert table.loc[1, ["value_1", "value_2"]].tolist() == ["19.5", "rent"]
    sums = table[added[::3]].astype(float).sum(axis=1)
    np.testing.assert_allclose(sums, table["p_good"].astype(float), atol=1e-8)
    assert table["prediction"][1] == "bad"  # So `explain` speaks of the other class.
    points = f"{-100 * float(table['contribution_1'][1]):+.1f}"
    text = run("explain", model, new, "--row", 2).stdout
    assert re.search(rf"{table['reason_1'][1]} +19.5 +[-+]+ +{re.escape(points)}\n", text)


def test_json_is_for_the_row_that_was_asked(model, new, tmp_path):
    run("explain", model, new, "--row", 2, "--json", tmp_path / "why.json")
    record = json.loads((tmp_path / "why.json").read_text())
    assert (record["name"], record["target"], record["prediction"]) == ("row 2", "outcome", "bad")
    assert [int(voter["id"][1:]) for voter in record["voters"]] == [
        voter["row_number"] for voter in record["voters"]
    ]
    assert sum(voter["weight"] for voter in record["voters"]) == pytest.approx(1)
    assert "would overwrite" in refusal("explain", model, new, "--row", 1, "--json", new)


@pytest.mark.parametrize("k", [3, 14])
def test_predict_writes_voters_that_add_up(k, tmp_path):
    table = loans().assign(case=[f"L{n:03}" for n in range(60)])
    path, model = saved(table, tmp_path / "t.csv"), tmp_path / "m"
    options = "--id", "case", "--model", "knn", "--set", f"n_neighbors={k}", "--folds", 0
    run("fit", path, "--target", "income", *options, "-o", model)
    run("predict", model, path, "--voters", "-o", tmp_path / "out.parquet")
    out = pd.read_parquet(tmp_path / "out.parquet")
    weights, votes = (out.filter(regex=f"^{name}_").fillna(0) for name in ("weight", "adjusted"))
    np.testing.assert_allclose(weights.to_numpy(float).sum(axis=1), 1)
    sums = (weights.to_numpy(float) * votes.to_numpy(float)).sum(axis=1)
    np.testing.assert_allclose(sums, out["prediction"])
    incomes = table.set_index("case")["income"]
    np.testing.assert_allclose(out["target_2"].to_numpy(float), incomes[out["voter_2"]])


def test_predict_leaves_the_places_of_absent_voters_empty(model, new):
    table = printed_table(run("predict", model, new, "--voters"))
    assert table.loc[1, ["target_5", "weight_5", "weight_rest"]].tolist() == ["bad", "0.2", "0.0"]
    assert table.loc[1, ["voter_6", "target_6", "weight_6"]].tolist() == [""] * 3
    assert table.loc[2, ["voter_1", "weight_rest"]].tolist() == ["", "1.0"]
