"""The examples in the manual and in docstrings run, and links between pages lead somewhere."""

import doctest
import importlib
import re
import shlex
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.cli.running import run

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]
PAGES_THAT_WRITE_THEIR_FILES = {"valuation.md", "no-target.md", "intervals.md", "decisions.md"}
FLAGS = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.xdist_group("cluster")] * (name == "dask.md"))
        for name, page in PAGES.items()
        if python_blocks(page)
    ],
)
def test_the_examples_on_a_page_run(name, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if name == "dask.md":  # The shared cluster is made by the call that the page shows.
        client = request.getfixturevalue("cluster_client")
        monkeypatch.setattr("nearkin.distributed.connect", lambda workers: nullcontext(client))
    if ">>> " not in PAGES[name].read_text(encoding="utf-8"):  # No figure is compared.
        request.getfixturevalue("least_effort")
    names = {"__name__": "example"}
    for block in python_blocks(PAGES[name]):
        if block.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(block, names, name, name, 0)
            assert (
                not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
            )
            names = example.globs
        else:
            exec(compile(block, name, "exec"), names)
    if name in PAGES_THAT_WRITE_THEIR_FILES:
        for line in re.findall(r"^nearkin (.*)", PAGES[name].read_text(encoding="utf-8"), re.M):
            run(*shlex.split(line, comments=True))


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_in_docstrings_hold(module):
    result = doctest.testmod(importlib.import_module(module), optionflags=FLAGS)
    assert result.attempted
    assert not result.failed


def test_every_example_is_in_a_block_that_runs():
    for name, page in PAGES.items():
        ran = sum(block.count(">>> ") for block in python_blocks(page))
        assert page.read_text(encoding="utf-8").count(">>> ") == ran, name


def test_links_lead_to_files():
    for page in PAGES.values():
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text(encoding="utf-8")
    assert [name for name in PAGES if f"docs/{name}" not in readme] == ["README.md"]
