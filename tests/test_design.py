"""Rules of the design that neither the linter nor the import contracts hold."""

import re
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src" / "nearkin"
SOURCES = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


def test_no_two_classes_share_a_name():
    names = Counter(re.findall(r"^class _?(\w+)", "\n".join(SOURCES.values()), re.M))
    assert [name for name, count in names.items() if count > 1] == []


def test_core_knows_no_period_and_no_guide():
    core = {path: text for path, text in SOURCES.items() if path.parts[0] == "core"}
    assert [path for path, text in core.items() if re.search("period|guide", text, re.I)] == []


def test_only_estimators_take_a_model_of_any_type():
    untyped = [path for path, text in SOURCES.items() if re.search(r"\bmodel: Any\b", text)]
    assert [path for path in untyped if path.parts[0] != "estimators"] == []
