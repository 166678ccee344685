import os

import pytest

from tests.cli.running import refusal, run


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_output_never_replaces_an_input(model, table, tmp_path, link):
    def another_name(path):
        if link is None:
            return tmp_path / ".." / tmp_path.name / path.name
        link(path, tmp_path / f"link-{path.name}")
        return tmp_path / f"link-{path.name}"

    before = table.read_bytes(), model.read_bytes()
    same_table, same_model = another_name(table), another_name(model)
    for command in (
        ["fit", table, "--target", "last", "-o", same_table],
        ["fit", table, "--target", "last", "--report", same_table],
        ["predict", model, table, "-o", same_table],
        ["predict", model, table, "-o", same_model],
    ):
        assert "would overwrite" in refusal(*command)
    assert (table.read_bytes(), model.read_bytes()) == before


def test_a_table_named_from_the_home_folder_is_an_input_too(table, monkeypatch):
    monkeypatch.setenv("HOME", str(table.parent))
    assert "would overwrite" in refusal("fit", f"~/{table.name}", "--target", "last", "-o", table)


def test_the_model_and_the_report_need_two_names(table, tmp_path):
    both = tmp_path / "out"
    message = refusal("fit", table, "--target", "last", "-o", both, "--report", both)
    assert "another output" in message


@pytest.mark.parametrize(
    ("name", "expected"),
    [("absent/model", "does not exist"), (".", "is a folder"), ("pipe", "not an ordinary file")],
)
def test_an_output_is_checked_before_the_table_is_read(tmp_path, name, expected):
    os.mkfifo(tmp_path / "pipe")
    assert expected in refusal("fit", "no-table.csv", "--target", "last", "-o", tmp_path / name)


@pytest.mark.parametrize("command", ["similar", "impute", "outliers"])
def test_a_dash_is_standard_output_and_no_place_in_the_folder(command, table, monkeypatch):
    monkeypatch.chdir(table.parent)
    (table.parent / "-").mkdir()
    assert run(command, table, "-o", "-").stdout == run(command, table).stdout != ""


def test_donors_go_to_standard_output_only_if_the_table_does_not(table, tmp_path):
    ran = run("impute", table, "-o", tmp_path / "filled.csv", "--donors", "-")
    assert "donor" in ran.stdout
    assert "cannot share" in refusal("impute", table, "--donors", "-")
