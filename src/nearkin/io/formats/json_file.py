"""JSON records: a list of objects, or an object on each line. Their keys name the columns."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from nearkin.errors import InputError
from nearkin.io.formats.source import Source, check_unpacked, refusing_damage, stored_source
from nearkin.io.formats.text_file import TextFile
from nearkin.io.layout import Layout, check_width, column_names
from nearkin.limits import MAX_UNPACKED_WHOLE_BYTES

# Wider than what is read, so that other JSON is refused and not taken for delimited text.
_START = re.compile(
    rb"""\s*((//|```|#).*\n\s*)*+(\{\s*["'}/]|\[\s*[]\[{/\n]|\[[-\d"].*\]\s*(\n\[|\Z))"""
)
_FAULTS = (ValueError, RecursionError)


def is_json(head: bytes) -> bool:
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    return bool(_START.match(start))


def open_json(file: TextFile, decimal: str | None) -> Source:
    layout = Layout(str(file.path), "JSON", encoding=file.encoding, decimal=decimal or ".")
    first = [text.strip() for _, text in islice(_filled(file), 2)]
    if len(first) == 2 and first[0][0] + first[0][-1] == "{}":
        layout = replace(layout, format="JSON lines", line_word="line")
        records: Any = partial(_lines, file, layout)
    else:
        records = partial(enumerate, _document(file), 1)

    # For each key, whether all its values are lists of numbers.
    listed: dict[str, set[bool]] = defaultdict(set)
    count = 0
    for line, record in records():
        if not isinstance(record, dict):
            raise _not_records(layout.where(line))
        with refusing_damage(layout.file, "JSON file", RecursionError):
            for key, value in flat(record):
                listed[key].update(() if value is None else [is_vector(value)])
        check_width(len(listed), layout.file)
        count += 1
    # A null in place of an object is no column of its own.
    parents = {key.rpartition(".")[0] for key in listed if "." in key}
    keys = [key for key in listed if listed[key] or key not in parents]
    if not keys:
        raise InputError(f"{layout.file} is empty. Give a file that holds a table.")

    def rows() -> Iterator[tuple[int, list[Any]]]:
        return ((line, list(map(dict(flat(one)).get, keys))) for line, one in records())

    layout = replace(layout, names=column_names(keys, layout.file))
    vectors = [at for at, key in enumerate(keys) if listed[key] == {True}]
    return stored_source(layout, rows, count, vectors=vectors)


def _lines(file: TextFile, layout: Layout) -> Iterator[tuple[int, Any]]:
    for line, text in _filled(file):
        with refusing_damage(layout.where(line), "JSON record", *_FAULTS):
            yield line, json.loads(text)


def _filled(file: TextFile) -> Iterator[tuple[int, str]]:
    """Each line with its number, less comments and the fences of Markdown."""
    for line, text in enumerate(file.lines(), start=1):
        if not text.isspace() and not text.lstrip().startswith(("//", "```", "#")):
            yield line, text


def _document(file: TextFile) -> list[Any]:
    """The list that a file is, or the one list of records in it, or else its only record."""
    check_unpacked(file.path, file.size, MAX_UNPACKED_WHOLE_BYTES)
    with refusing_damage(file.path, "JSON file", *_FAULTS):
        content = json.loads("".join(text for _, text in _filled(file)))
    if isinstance(content, list):
        return content
    tables = [one for one in content.values() if one and type(one) is list and type(one[0]) is dict]
    if len(tables) == 1:
        return tables[0]
    if tables or all(type(one) in (list, dict) for one in content.values()):
        raise _not_records(str(file.path))
    return [content]


def flat(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """An object's members are named as `address.city` is."""
    for key, value in record.items():
        if type(value) is dict:
            yield from ((f"{key}.{inner}", one) for inner, one in flat(value))
        else:
            yield key, None if value == [] else value


def is_vector(value: Any) -> bool:
    return type(value) is list and {int, float}.issuperset(map(type, value))


def _not_records(place: str) -> InputError:
    return InputError(
        f'{place} is JSON, but not of records. Save the table as [{{"a": 1, "b": 2}}, ...] or '
        'with one such object on each line; in pandas, give orient="records".'
    )
