"""Values typed as NAME=VALUE."""

import ast
import math
from collections.abc import Iterable, Sequence
from typing import Any

from nearkin.errors import InputError
from nearkin.render.text import quoted_list
from nearkin.tables.names import class_named, match_names

WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Read `--set`: numbers, true, false, none, ranges such as `3,9`, and otherwise text."""
    settings = {}
    for name, text in (_split(pair, "--set", "n_neighbors=7") for pair in pairs or ()):
        if (name := name.replace("-", "_")) in settings:
            raise InputError(f"--set names '{name}' twice. Give it one value.")
        settings[name] = _value(text)
    return settings


def parse_class_weights(pairs: Sequence[str], classes: Sequence[Any]) -> dict[Any, float] | str:
    """Read `--class-weight`. A class is named as the table spells it, so `007` is not `7`."""
    if list(pairs) == ["balanced"]:
        return "balanced"
    weights = {}
    for pair in pairs:
        name, text = _split(pair, "--class-weight", "DIE=10")
        label = classes[class_named(name, classes, "--class-weight")]
        if label in weights:
            raise InputError(f"--class-weight names the class '{label}' twice. Give it one weight.")
        weight = _value(text)
        if type(weight) not in (int, float) or not 0 <= weight < math.inf:
            raise InputError(f"--class-weight {pair}: the weight must be a number, 0 or more.")
        weights[label] = weight
    return weights


def parse_limits(texts: Iterable[str], columns: Sequence[str]) -> dict[Any, Any]:
    """Read `--within`: `COLUMN`, `COLUMN=LIMIT`, or `LATITUDE,LONGITUDE=LIMIT`."""
    limits: dict[Any, Any] = {}
    for text in texts:
        name, limit = (text, "0") if text in columns or "=" not in text else text.rsplit("=", 1)
        names = [name] if name in columns else [part.strip() for part in name.split(",")]
        key = _named("--within", names, columns)
        limits[key if len(key) > 1 else key[0]] = limit
    return limits


def parse_directions(
    rises: Sequence[str], falls: Sequence[str], columns: Sequence[str]
) -> dict[str, int]:
    up, down = _named("--rises", rises, columns), _named("--falls", falls, columns)
    if both := [name for name in up if name in down]:
        raise InputError(f"--rises and --falls both name {quoted_list(both)}. Choose one.")
    return dict.fromkeys(up, 1) | dict.fromkeys(down, -1)


def _named(flag: str, names: Sequence[str], columns: Sequence[str]) -> tuple[str, ...]:
    found = match_names(list(dict.fromkeys(names)), columns, "The table")
    if absent := [name for name in names if name not in found]:
        raise InputError(
            f"{flag} names {quoted_list(absent)}, which the model does not read. Its columns are "
            f"{quoted_list(columns)}. To bring back one that was left out, add --keep."
        )
    return tuple(columns[found[name]] for name in names)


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
