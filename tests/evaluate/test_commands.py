"""`choose-k` and `compare`, with the files that they write."""

import re

import pandas as pd
import pytest

from nearkin import choose_k
from nearkin.evaluate.k_choice.report import k_document
from tests.cli.running import loans, refusal, run, saved
from tests.evaluate.tables import blobs, slope

HOSTILE = ("<script>x</script>", "=1+1", "$x^$ [bold]\x1b[31m")
QUICK = ("--folds", 3, "--jobs", 1)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_choose_k_writes_every_table_and_keeps_text_as_text(tmp_path):
    table = saved(loans(classes=HOSTILE), tmp_path / "loans.csv")
    result = run("choose-k", table, "--target", "last", "--ks", "1-3,9", "--splits", 10, "-o", "k")
    assert re.search(r"Use k = \d", result.stdout)
    assert "\x1b" not in result.output
    assert list(pd.read_csv("k/scores.csv")) == ["split", "1", "2", "3", "9", "winners"]
    assert pd.read_csv("k/summary.csv")["wins"].sum() == pytest.approx(10)
    assert pd.read_csv("k/pairwise-tests.csv").shape == (4, 5)
    assert not pd.read_csv("k/cross-table.csv")["predicted"].str.startswith("=").any()
    page = (tmp_path / "k/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert {path.name for path in tmp_path.glob("k/*.png")} == {"scores.png", "wins.png"}


def test_choose_k_says_when_no_k_meets_the_constraint(tmp_path):
    X, y = blobs()
    table = saved(X.assign(y=y), tmp_path / "blobs.csv")
    options = ("--loo", "--model", "adaptive", "--constraint", "recall of b at least 99%")
    assert "No k has recall of b" in run("choose-k", table, "--target", "y", *options).stdout


@pytest.mark.parametrize("scoring", [None, "r2"])
def test_a_long_regression_sweep_is_shown_in_brief(scoring):
    choice = choose_k(*slope(70), ks="all", cv="loo", scoring=scoring)
    text = k_document(choice).as_text()
    assert len(re.findall(r"^  k = \d+", text, flags=re.MULTILINE)) == 40
    assert re.search(rf"k = {choice.best_k} .* recommended", text)
    assert len(choice.plot().axes[0].lines[0].get_xdata()) == 69


def test_compare_writes_every_table_and_resumes(tmp_path):
    table = saved(loans(), tmp_path / "$x^$ <b>.csv")
    models = ("--model", "knn,knn:n_neighbors=1:p=1", "--model", "naive-bayes")
    first = run("compare", table, "diabetes", *models, *QUICK)
    assert "naive-bayes on diabetes: naive-bayes predicts classes" in first.stdout
    assert re.search(r"diabetes +[\d.]+ \* +[\d.]+ [!=] +failed", first.stdout)
    folder = tmp_path / "nearkin-compare"
    assert len(pd.read_csv(folder / "runs.csv")) == 2 * 3 * 3
    assert pd.read_csv(folder / "summary.csv")["failed"].tolist() == [0, 0, 1]
    assert pd.read_csv(folder / "error-reduction.csv")["dataset"].iloc[-1] == "average"
    assert {path.stem for path in folder.glob("*.png")} == {"lines", "wins", "ranks", "roc"}
    page = (folder / "report.html").read_text()
    assert "<b>" not in page
    assert 'class="number best"' in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}

    again = run("compare", table, "diabetes", *models, *QUICK)
    assert "15 of 15 fits were already done" in again.stderr
    assert again.stdout == first.stdout


def test_results_never_replace_an_input(tmp_path):
    table = saved(loans(), tmp_path / "runs.csv")
    before = table.read_bytes()
    assert "would overwrite" in refusal("compare", table, "--model", "knn", *QUICK, "-o", ".")
    assert table.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "nowhere.csv"], "no file or folder nowhere.csv"),
        (["compare", "t.csv", "--model", "forrest"], "random-forest"),
        (["compare", "t.csv", "--model", "knn:k=3"], "n_neighbors"),
        (["compare", "t.csv", "--model", "svm:C=-1", *QUICK], "Every model failed"),
        (["compare", "t.csv", "--target", "age"], "age"),
        (["compare", "t.csv", "-o", "t.csv"], "-o takes a folder"),
        (["choose-k", "t.csv", "--target", "last", "--ks", "9-1"], "Write it like"),
        (["choose-k", "t.csv", "--target", "last", "--ks", "1-99999999999"], "from 1 to 59"),
        (["choose-k", "t.csv", "--target", "last", "--loo", "--splits", 5], "not both"),
        (["choose-k", "t.csv", "--target", "last", "--set", "n_neighbors=3"], "--ks"),
    ],
)
def test_refusals(tmp_path, arguments, message):
    saved(loans(), tmp_path / "t.csv")
    assert message in refusal(*arguments)
