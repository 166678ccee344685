from functools import partialmethod

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.io.queries import QueryFile
from tests.cli.running import fit_knn, loans, printed_table, refusal, run, saved, told


def test_gives_the_librarys_answers_in_order(model, tmp_path):
    new = loans(40, seed=1).assign(income=np.linspace(0, 60, 40).round(2))
    written = printed_table(run("predict", model, saved(new.iloc[:, ::-1], tmp_path / "new.csv")))
    assert list(written) == ["prediction", "p_bad", "p_good", "unfamiliar"]
    loaded = nearkin.load(model)
    assert list(written["prediction"]) == list(loaded.predict(new))
    np.testing.assert_allclose(
        written[["p_bad", "p_good"]].astype(float), loaded.predict_proba(new)
    )
    assert list(written["unfamiliar"].iloc[[0, -1]]) == ["False", "True"]


def test_a_file_gets_what_standard_output_would(model, table, tmp_path):
    assert run("predict", model, table, "-o", tmp_path / "out.csv").stdout == ""
    assert (tmp_path / "out.csv").read_bytes() == run("predict", model, table).stdout_bytes


def test_carried_columns_come_as_typed_and_never_replace_an_answer(model, tmp_path):
    new = loans(2).assign(account=["007", "1.50"], prediction="old", input_prediction="older")
    carry = [f"--carry={name}" for name in ("ACCOUNT", "prediction", "input_prediction")]
    result = run("predict", model, saved(new, tmp_path / "new.csv"), *carry)
    written = printed_table(result)
    assert list(written["account"]) == ["007", "1.50"]
    assert list(written["prediction"]) == ["good", "bad"]
    assert list(written["input_input_prediction"]) == ["old", "old"]
    assert "carried as 'input_input_prediction'" in result.stderr


def test_classes_come_back_as_typed(tmp_path):
    classes = ("007", "None", "NA", "+", "-", "-1", "prediction", "unfamiliar")
    table = saved(loans(80, classes), tmp_path / "odd.csv")
    fit_knn(table, "--folds", 0, "--drop", "housing", "-o", tmp_path / "model")
    written = printed_table(run("predict", tmp_path / "model", table))
    assert tuple(written["prediction"][:8]) == classes
    assert written.shape == (80, 10)


def test_one_row_is_read_with_the_models_column_kinds(model, tmp_path):
    (tmp_path / "one.csv").write_text("income,housing\n20,?\n")
    assert list(printed_table(run("predict", model, tmp_path / "one.csv"))["prediction"]) == ["bad"]


def test_a_header_alone_is_refused(model, tmp_path):
    (tmp_path / "none.csv").write_text("income,housing\n")
    assert "no rows" in refusal("predict", model, tmp_path / "none.csv")


def test_an_absent_column_is_named(model, tmp_path):
    new = saved(loans().drop(columns="housing"), tmp_path / "new.csv")
    assert "housing" in refusal("predict", model, new)


def test_swapped_arguments_are_refused(model, table):
    assert "loans.csv" in refusal("predict", table, model)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(QueryFile, "blocks", partialmethod(QueryFile.blocks, block_rows=7))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_blocks_change_neither_answers_nor_notices(model, tmp_path, request, suffix):
    new, path = loans(30).assign(housing="boat"), tmp_path / f"new{suffix}"
    new.loc[::3, "income"] = None
    saved(new, path) if suffix == ".csv" else new.to_parquet(path)
    whole = run("predict", model, path, "--carry", "income")
    request.getfixturevalue("small_blocks")
    in_blocks = run("predict", model, path, "--carry", "income")
    assert in_blocks.stdout == whole.stdout
    assert told(in_blocks) == told(whole)
    assert "30, in 'housing'" in whole.stderr
    assert "10, in 'income'" in whole.stderr


def test_a_folder_of_parquet_files_is_one_table(model, table, tmp_path):
    folder = tmp_path / "parts"
    folder.mkdir()
    for number in range(12):
        loans().iloc[5 * number : 5 * number + 5].to_parquet(folder / f"part.{number}.parquet")
    loans().iloc[:0].to_parquet(folder / "part.3b.parquet")
    (folder / "_draft.parquet").write_text("not a table")
    whole = run("predict", model, table, "--carry", "income")
    assert run("predict", model, folder, "--carry", "income").stdout == whole.stdout
    assert "would overwrite" in refusal("predict", model, folder, "-o", folder / "part.3.parquet")


@pytest.mark.xdist_group("cluster")
def test_a_cluster_gives_the_same_output(model, tmp_path, cluster_client, small_blocks):
    new = saved(loans().assign(housing="boat"), tmp_path / "new.csv")
    command = ["predict", model, new, "--carry", "income"]
    here, there = run(*command), run(*command, "--scheduler", cluster_client.scheduler.address)
    assert (there.stdout, told(there)) == (here.stdout, told(here))


def test_parquet_output_keeps_types(model, table, tmp_path, small_blocks):
    run("predict", model, table, "-o", tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert list(written["prediction"]) == list(loans()["outcome"])
    assert (written["p_bad"].dtype, written["unfamiliar"].dtype) == (float, bool)


def test_a_late_bad_row_leaves_no_output(model, table, tmp_path, small_blocks):
    table.write_text(table.read_text() + "about 12,own,good\n")
    assert "about 12" in refusal("predict", model, table)
    output = tmp_path / "out.csv"
    output.write_text("yesterday's")
    assert "62" in refusal("predict", model, table, "-o", output)
    assert output.read_text() == "yesterday's"
    assert set(tmp_path.iterdir()) == {model, table, output}
