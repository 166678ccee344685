"""The demo, and the pages that describe the commands."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from nearkin.cli.app import app
from tests.cli.running import run

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", ["demo", "fit", "predict", "score", "explain"])
def test_every_option_is_documented(name):
    page = (DOCS / "commands.md").read_text(encoding="utf-8")
    parameters = typer.main.get_command(app).commands[name].params
    flags = [flag for parameter in parameters for flag in parameter.opts if flag.startswith("-")]
    assert flags
    assert [flag for flag in flags if not re.search(f"`{flag}[` ]", page)] == []


def test_the_demo_makes_its_files_and_the_guide_runs_on_them(tmp_path, monkeypatch, least_effort):
    monkeypatch.chdir(tmp_path)
    guide = (DOCS / "guide.md").read_text(encoding="utf-8")
    first, *later = [
        shlex.split(line) for line in re.findall(r"^nearkin (.*)", guide, re.MULTILINE)
    ]
    printed = run(*first).stdout
    assert printed.endswith("nearkin serve nearkin-demo/tumours.nearkin --open\n")
    listed = re.findall(r"  (nearkin-demo/\S+)$", printed, re.MULTILINE)
    assert sorted(map(Path, listed)) == sorted(Path("nearkin-demo").iterdir())
    assert len(listed) == 6
    assert "T050" in Path("nearkin-demo/tumour-explanation.html").read_text(encoding="utf-8")

    monkeypatch.chdir("nearkin-demo")
    exec(re.search(r"^```python\n(import numpy.*?)^```", guide, re.MULTILINE | re.DOTALL)[1], {})
    for command in later:
        run(*command, *(["--folds", 2] if command[0] == "fit" else []))
    assert all(Path(name).exists() for name in ("report.html", "predictions.csv", "row-2.html"))
