"""Values typed as NAME=VALUE."""

import ast
import math
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from nearkin.errors import InputError
from nearkin.render.text import listed

WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Read `--set`: numbers, true, false, none, ranges such as `3,9`, and otherwise text."""
    split = (_split(pair, "--set", "n_neighbors=7") for pair in pairs or ())
    return {name.replace("-", "_"): _value(text) for name, text in split}


def parse_class_weights(pairs: Sequence[str], classes: Iterable[Any]) -> dict[Any, float] | str:
    """Read `--class-weight`. A class is named as the table spells it, so `007` is not `7`."""
    if list(pairs) == ["balanced"]:
        return "balanced"
    by_name = {str(label): label for label in classes}
    weights = {}
    for pair in pairs:
        name, text = _split(pair, "--class-weight", "DIE=10")
        label = by_name[_class_named(name, by_name)]
        if label in weights:
            raise InputError(f"--class-weight names the class '{label}' twice. Give it one weight.")
        weight = _value(text)
        if type(weight) not in (int, float) or not 0 <= weight < math.inf:
            raise InputError(f"--class-weight {pair}: the weight must be a number, 0 or more.")
        weights[label] = weight
    return weights


def parse_threshold(text: str, classes: Sequence[Any], sought: int) -> tuple[int, float]:
    """From `P` or `CLASS=P`: the position of the class to flag, and its least probability."""
    name, _, typed = (part.strip() for part in text.rpartition("="))
    try:
        threshold = float(typed.removesuffix("%").replace(",", ".")) / (100 if "%" in typed else 1)
    except ValueError:
        threshold = math.nan
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold {text} is not valid. Give a probability, such as 0.2.")
    names = [str(label) for label in classes]
    return names.index(_class_named(name, names, "--threshold")) if name else sought, threshold


def _class_named(name: str, names: Collection[str], flag: str = "--class-weight") -> str:
    if name in names:
        return name
    alike = [other for other in names if _folded(other) == _folded(name)]
    if len(alike) == 1:
        return alike[0]
    known = listed([f"'{other}'" for other in sorted(names)], limit=20)
    raise InputError(f"{flag}: there is no class '{name}'. The classes are {known}.")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _split(pair: str, flag: str, example: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in pair.rpartition("="))
    if not name or not value:
        raise InputError(f"{flag} takes a name and a value, such as {example}, but got '{pair}'.")
    return name, value


def _value(text: str) -> Any:
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
