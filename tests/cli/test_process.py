"""What only a new process can show."""

import os
import signal
import subprocess
import sys

import pytest

from benchmarks.kills import Job, kill
from tests.cli.running import fit_knn, loans, run, saved

NEARKIN = [sys.executable, "-m", "nearkin"]

DEAF_TO_CTRL_C = """
import sys, time
from nearkin.cli.signals import stop_promptly
from nearkin.atomic import replacing

with stop_promptly(), replacing(sys.argv[1]):
    while True:
        try:
            print("working", flush=True)
            time.sleep(60)
        except KeyboardInterrupt:
            pass
"""


def imports_of(*arguments, folder=None):
    command = [sys.executable, "-X", "importtime", *NEARKIN[1:], *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    return result, imported


def test_help_imports_nothing_heavy():
    result, imported = imports_of("fit", "--help")
    assert "Fit a model" in result.stdout
    assert not imported & {"numpy", "numba"}


@pytest.mark.parametrize(
    "typed",
    [
        "fit nwe.csv --target y",
        "predict here nwe.csv",
        "score nwe.csv here",
        "explain here nwe.csv --row 1",
        "update here --add nwe.csv",
        "similar here --like nwe.csv",
        "impute nwe.csv",
        "outliers nwe.csv",
        "choose-k nwe.csv --target y",
        "compare iris nwe.csv",
        "study iknn --data nwe.csv",
    ],
)
def test_a_mistyped_path_is_named_before_anything_heavy_is_imported(typed, tmp_path):
    (tmp_path / "here").touch()
    result, imported = imports_of(*typed.split(), folder=tmp_path)
    assert result.returncode == 1
    assert "nwe.csv" in result.stderr.splitlines()[-1]
    assert not imported & {"numpy", "numba"}


def test_predict_imports_nothing_that_only_fitting_or_drawing_needs(table):
    model = table.with_suffix(".nearkin")
    run("fit", table, "--target", "last", "--folds", 0, "--set", "effort=0.1", "-o", model)
    result, imported = imports_of("predict", model, table)
    assert result.returncode == 0
    unneeded = ("ensemble", "feature_extraction", "linear_model", "metrics", "model_selection")
    assert not imported & {"lightgbm", "matplotlib", *(f"sklearn.{name}" for name in unneeded)}


def test_a_saved_model_predicts_in_a_new_process_into_a_pipe_that_closes(model, tmp_path):
    command = [*NEARKIN, "predict", model, saved(loans(20_000), tmp_path / "long.csv")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        head = [process.stdout.readline() for _ in range(2)]
        process.stdout.close()
        complaints = process.stderr.read()
    assert head == [b"prediction,p_bad,p_good,unfamiliar\n", b"good,0.0,1.0,False\n"]
    assert b"Error" not in complaints
    assert b"Traceback" not in complaints


def test_work_that_ignores_the_signal_is_ended_and_its_draft_removed(tmp_path):
    command = [sys.executable, "-c", DEAF_TO_CTRL_C, tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        try:
            assert process.wait(timeout=30) == 130
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="watches a process through /proc")
@pytest.mark.parametrize(
    ("name", "how"),
    [("fit", signal.SIGKILL), ("predict", signal.SIGKILL), ("predict", signal.SIGINT)],
)
def test_a_command_stopped_while_writing_damages_nothing(tmp_path, name, how):
    table, model = saved(loans(20_000), tmp_path / "long.csv"), tmp_path / "model"
    fit_knn(table, "--folds", 0, "-o", model)
    output = tmp_path / "results" / "out"
    output.parent.mkdir()
    fitting = ["fit", table, "--target", "last", "--model", "knn", "--folds", 0]
    arguments = [*(fitting if name == "fit" else ["predict", model, table]), "-o", output]
    run(*arguments)
    job = Job([*NEARKIN, *map(str, arguments)], output, b"old", output.read_bytes(), seconds=0)
    outcome = kill(job, how, delay=0, once_writing=True)
    assert outcome.stopped
    assert not outcome.damaged
    assert how == signal.SIGKILL or not outcome.leftovers


def test_help_prints_into_a_pipe_whose_code_page_lacks_its_signs():
    result = subprocess.run(
        [*NEARKIN, "choose-k", "--help"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"--target" in result.stdout
