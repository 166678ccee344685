"""Weka's ARFF, dense or sparse. Its header declares the names and the types."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from nearkin.errors import InputError, notify
from nearkin.io.formats.source import Source, stored_source
from nearkin.io.formats.text_file import TextFile
from nearkin.io.layout import Layout, check_width, column_names
from nearkin.render.text import quoted
from nearkin.tables.parsing.cells import LARGEST_EXACT
from nearkin.tables.parsing.dates import ZONE_HOURS, full_year

# A comment, a brace, quoted text, a word or an empty value. Commas and spaces only part them.
_TOKEN = re.compile(r"""%.*|[{}]|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^ \t\n,{}%]+|(?<=,)(?=,)""")
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|.)")
_ZONE = re.compile(rf"\b({'|'.join(ZONE_HOURS)})\b([-+]\d\d:?\d\d)?", re.IGNORECASE)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
# Java's SimpleDateFormat, in strptime's terms. Other runs of a letter mean what one does.
_DATE_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | {
    java: f"%{ours}" for java, ours in zip("yYMdDEHkhmsSaZXz", "YYmdjaHHIMSfpzzz", strict=True)
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    read: Callable[[str], Any]
    zero: Any  # what a sparse row means by leaving it out
    nominal: bool = False


def is_arff(file: TextFile) -> bool:
    filled = (line.strip() for line in islice(file.lines(), 100_000) if not line.isspace())
    first = next((line for line in filled if not line.startswith("%")), "")
    return first.lower().startswith("@relation")


def open_arff(file: TextFile, decimal: str | None) -> Source:
    layout = Layout(
        str(file.path), "ARFF", encoding=file.encoding, decimal=decimal or ".", line_word="line"
    )
    attributes, header_lines = _header(file, layout)
    layout = replace(layout, names=column_names([one.name for one in attributes], layout.file))
    weighted = False

    def rows() -> Iterator[tuple[int, list[Any]]]:
        nonlocal weighted
        for line, tokens in _statements(file, header_lines):
            if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
                if not weighted:
                    notify(f"{layout.where(line)} ends in a weight. Row weights are not used.")
                tokens, weighted = tokens[:-3], True
            try:
                yield line, _values(tokens, attributes)
            except ValueError as error:
                raise _invalid(layout, line, error) from None

    nominal = (at for at, one in enumerate(attributes) if one.nominal)
    return stored_source(layout, rows, file.line_count, nominal)


def _statements(file: TextFile, skip: int) -> Iterator[tuple[int, list[str]]]:
    """The number and tokens of each line that holds more than a comment."""
    for line, text in islice(enumerate(file.lines(), start=1), skip, None):
        tokens = _TOKEN.findall(text)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield line, tokens


def _header(file: TextFile, layout: Layout) -> tuple[list[_Attribute], int]:
    attributes: list[_Attribute] = []
    for line, (keyword, *tokens) in islice(_statements(file, 0), 1, None):
        if keyword.lower() == "@data" and attributes:
            return attributes, line
        try:
            if keyword.lower() != "@attribute" or len(tokens) < 2:
                raise ValueError("expected @attribute with a name and a type, or @data below them")
            attributes.append(_attribute(*map(_unquoted, tokens)))
        except ValueError as error:
            raise _invalid(layout, line, error) from None
        check_width(len(attributes), layout.file)
    raise InputError(f"{layout.file} is ARFF with no @data line. Fetch or write it again.")


def _attribute(name: str, kind: str, *details: str) -> _Attribute:
    kind = kind.lower()
    if kind.startswith(("numeric", "real", "integer")):
        return _Attribute(name, _number, 0.0)
    if kind == "string":
        return _Attribute(name, str, None)
    if kind == "date":
        return _Attribute(name, _date_reader(" ".join(details)), datetime(1970, 1, 1))
    if kind == "{" and details[-1:] == ("}",):
        return _Attribute(name, {one: one for one in details[:-1]}.__getitem__, details[0], True)
    raise ValueError(f"the type of {quoted(name)} must be numeric, string, date or a {{list}}")


def _values(tokens: list[str], attributes: list[_Attribute]) -> list[Any]:
    given: Iterable[tuple[int, str]] = enumerate(tokens)
    if tokens[0] == "{" and tokens[-1] == "}" and len(tokens) % 2 == 0:
        given = list(zip(map(int, tokens[1:-1:2]), tokens[2::2], strict=True))
        if not all(0 <= at < len(attributes) for at, _ in given):
            raise ValueError(f"attributes are numbered from 0 to {len(attributes) - 1}")
    elif len(tokens) != len(attributes):
        raise ValueError(f"expected {len(attributes)} values, and found {len(tokens)}")
    values = [one.zero for one in attributes]
    for at, token in given:
        text = _unquoted(token) if token[:1] in "'\"" else token
        try:
            values[at] = None if text in ("?", "") else attributes[at].read(text)
        except (ValueError, KeyError, OverflowError):
            name = quoted(attributes[at].name)
            raise ValueError(f"{quoted(text)} does not fit the declaration of {name}") from None
    return values


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if len(token) < 2 or token[-1] != token[0]:
        raise ValueError("a quotation mark is never closed")
    return _ESCAPE.sub(_escaped, token[1:-1])


def _escaped(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if match[1][1:] else _CONTROLS.get(match[1], match[1])


def _number(text: str) -> float | str:
    number = float(text)
    return text if abs(number) >= LARGEST_EXACT and text.lstrip("-").isdecimal() else number


def _date_reader(pattern: str) -> Callable[[str], datetime]:
    def field(match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1] or "'"
        if match[2] not in _DATE_FIELDS:
            raise ValueError(f"{match[0]!r} in a date format is not supported")
        return _DATE_FIELDS.get(match[0][:4], _DATE_FIELDS[match[2]])

    form = re.sub(r"'([^']*)'|([A-Za-z])\2*", field, pattern.replace("%", "%%"))
    if "%p" not in form:  # hh is a common slip for HH
        form = form.replace("%I", "%H")

    def read(text: str) -> datetime:
        text = _ZONE.sub(_offset, text) if "z" in pattern else text
        date = datetime.strptime(text, form) if form else datetime.fromisoformat(text)
        date = date.replace(year=full_year(date.year)) if "%y" in form else date
        return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date

    return read


def _offset(zone: re.Match[str]) -> str:
    return zone[2] or f"{int(ZONE_HOURS[zone[1].lower()]):+03}00"


def _invalid(layout: Layout, line: int, cause: Exception) -> InputError:
    return InputError(f"{layout.where(line)} is not valid ARFF: {cause}. Correct that line.")
