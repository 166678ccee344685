import re

import numpy as np
import pandas as pd
import pytest

import nearkin as nk
from tests.cli.running import fit_knn, printed_table, refusal, run, told
from tests.text.tables import embeddings, reviews

QUICK = "--target", "verdict", "--set", "effort=0.1"


@pytest.fixture
def files(tmp_path):
    X, y = reviews(150)
    labels = [f"R-{row:03}" for row in range(150)]
    table = X.assign(ref=labels, slug=X["comment"].str.replace(" ", "/"), verdict=y)
    table.to_csv(tmp_path / "old.csv", index=False)
    new, truth = reviews(30, seed=1)
    new.assign(slug=new["comment"].str.replace(" ", "/")).to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "old.csv", tmp_path / "new.csv", tmp_path / "m.nearkin", truth


def test_fit_reads_comments_and_still_drops_identifiers(files):
    old, new, model, truth = files
    fitted = run("fit", old, *QUICK, "--folds", 2, "-o", model)
    assert re.search(r"Words read in +comment\n", fitted.stdout)
    assert "Left out column 'ref'" in told(fitted)
    assert nk.load(model).column_kinds_ == {"comment": "text", "nights": "number"}
    predicted = run("predict", model, new)
    assert "not seen" not in told(predicted)
    assert np.mean(printed_table(predicted)["prediction"] == truth) > 0.9


def test_text_names_a_column_that_looks_like_an_identifier(files):
    old, _, model, _ = files
    run("fit", old, *QUICK, "--folds", 0, "--text", "slug", "--drop", "comment", "-o", model)
    assert nk.load(model).text_columns_ == ["slug"]
    assert "cannot be given to --text" in refusal("fit", old, *QUICK, "--text", "verdict")
    assert "automatic model" in refusal("fit", old, *QUICK[:2], "--model", "knn", "--text", "slug")


def test_other_models_leave_comments_out(files):
    assert "Left out column 'comment'" in told(fit_knn(files[0], "--folds", 0))


def test_embeddings_come_in_parquet(tmp_path):
    (X, y), (new, truth) = embeddings(100), embeddings(30, seed=1)
    X.assign(side=y).to_parquet(tmp_path / "old.parquet")
    new.to_parquet(tmp_path / "new.parquet")
    fitted = fit_knn(tmp_path / "old.parquet", "--folds", 2, "-o", tmp_path / "m.nearkin")
    assert re.search(r"Vectors +1: embedding", fitted.stdout)
    predicted = run("predict", tmp_path / "m.nearkin", tmp_path / "new.parquet")
    assert np.mean(printed_table(predicted)["prediction"].astype(int) == truth) > 0.9


@pytest.mark.parametrize("options", [(), ("--target", "verdict")])
def test_compare_lets_the_automatic_model_read_comments(files, tmp_path, options):
    models = "--models", "knn,auto:effort=0.1", "--folds", 2, "--jobs", 1
    run("compare", files[0], *options, *models, "-o", tmp_path / "out")
    errors = pd.read_csv(tmp_path / "out" / "runs.csv").groupby("model")["error"].mean()
    assert errors["auto:effort=0.1"] < 0.1 < errors["knn"]
