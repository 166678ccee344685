"""Deciding whether a column holds numbers, dates or categories."""

import re
from collections import Counter
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Bools
from nearkin.errors import notify
from nearkin.render.text import counted, quoted, quoted_list
from nearkin.tables.names import tidy
from nearkin.tables.parsing.cells import EMPTY, FEW_CODES, GAPS, Location, TextCells, glance
from nearkin.tables.parsing.dates import DateCells, dates_among, is_date, is_moment
from nearkin.tables.parsing.numbers import (
    NumberCells,
    Numeral,
    shared_unit,
    signed,
    spelling,
    unit_of,
)

NUMBER, DATE, CATEGORY = "number", "date", "category"

# How a column is to be read: as numbers, as dates, as categories, or as the values that it is.
ParsedCells = NumberCells | DateCells | TextCells | NDArray[Any]

_PADDED = re.compile(r"0\d\d+")
_BRACKETED = re.compile(r"\(\d\d?\)")
_SHEET_ERROR = re.compile(r"#[A-Z][A-Z/0]+[!?]|#{3,}|Err:\d+")
_DOTTED = re.compile(r"\d+(?:\.\d+)+")
_IP_ADDRESS = re.compile(r"(?:(?:[1-9]?\d|1\d\d|2[0-4]\d|25[0-5])\.?\b){4}")
_MONTH_AND_NUMBER = re.compile(r"(\D+)(\d\d)")
_VERSION_NAME = re.compile(
    r"(?:(?:^|[\W_])(?i:versi[oó]ne?|ver|firmware)|Version)(?i:\W?n[or]\.?|.number)?$"
)
_DATE_NAME = re.compile(r"dat[eu]|day|(?:^|[\W_])tag$", re.IGNORECASE)
LONG_CODE_DIGITS = 16  # a float no longer holds all numbers of so many
_LOW_COUNTS = frozenset(map(str, range(30)))
_FEW_MARKS = 3


def parse_column(cells: TextCells, location: Location) -> ParsedCells:
    """Choose a column's kind. A few odd cells among numbers or dates are refused."""
    if dates := as_dates(cells, location):
        return dates
    filled = _glance(cells)
    if are_versions(filled, location.name):
        return cells
    if _counts_past_nine(filled):
        _refuse_merging(cells, location)
    wordy = len(filled) > 100 and all(spelling(signed(word)) == Numeral.WORD for word in filled)
    if not wordy or shared_unit(filled):
        numbers = NumberCells.of(cells)
        if cells.among(EMPTY).all():
            return numbers
        if are_codes(numbers) or _are_long_codes(numbers):
            return cells
        if _prevails(numbers.numbers, numbers.strays, cells, location, NUMBER):
            return numbers
    _notify_mixed_units(filled, location)
    return cells


def as_dates(cells: TextCells, location: Location) -> DateCells | None:
    """The column as dates, if that is what it holds."""
    filled = _glance(cells)
    found = dates_among(filled)
    if not found or are_versions(filled, location.name) or _are_not_months(found, filled):
        return None
    dates = DateCells(cells)
    return dates if _prevails(dates.dates, dates.strays, cells, location, DATE) else None


def only_look_like_numbers(words: list[str], name: str) -> bool:
    """Whether these may be versions or months, whose points are no decimal marks."""
    return _are_versions(words, name) or _counts_past_nine(words) or bool(dates_among(words[:20]))


def are_versions(words: list[str], name: str) -> bool:
    """Whether cells such as 3.10 or 3.10.12 number releases or hosts, not amounts or days."""
    versions = _are_versions(words, name)
    if versions != _are_versions(words, ""):
        kind, option = ("versions", "--numeric") if versions else ("dates", "--categorical")
        notify(
            f"The cells of {quoted(name)}, such as {quoted(words[0])}, can be read in two ways. By "
            f"its name, they are taken for {kind}. If that is wrong, rename it or use {option}."
        )
    return versions


def _are_versions(words: list[str], name: str) -> bool:
    """The name counts only where the cells would fit numbers or dates as well."""
    parts = [word.split(".") for word in words if _DOTTED.fullmatch(word)]
    if not parts or any(word.startswith(("-", "+", "−")) and is_value(word) for word in words):
        return False
    counts = _counts_past_nine(words)
    if all(map(_IP_ADDRESS.fullmatch, filter(None, words))) or (
        counts and any(one[1] == "11" for one in parts)
    ):
        return True
    named = bool(_VERSION_NAME.search(name))
    triples = [one for one in parts if len(one) == 3 and len(one[0]) < 3 and len(one[2]) < 3]
    if 5 * len(triples) <= len(words):
        measured = len(words) > FEW_CODES and not counts and all(len(one) == 2 for one in parts)
        return named and not measured and not all(map(is_date, words))
    if any(len(one[2]) < 2 or "0" in one for one in triples):  # No day is written so.
        return True
    if named or _DATE_NAME.search(name):
        return named
    # Dates share their last part, the year, and versions their first.
    majors, _, patches = map(set, zip(*triples, strict=True))
    return len(majors) < len(patches) and any(len(part) < 2 for one in triples for part in one)


def _counts_past_nine(words: list[str]) -> bool:
    """Whether what follows the point may be a count, as in 1.9 and 1.10.

    Decimals that were typed now with a last zero and now without also have 1.05 or 1.50.
    """
    counts = {word.partition(".")[2] for word in words if _DOTTED.fullmatch(word)}
    return "10" in counts and counts <= _LOW_COUNTS and min(map(len, counts)) == 1


def _refuse_merging(cells: TextCells, location: Location) -> None:
    shortened = {f"{word}0" for word in cells.words if _DOTTED.fullmatch(word)}
    name = quoted(location.name)
    location.refuse(
        cells,
        cells.among(shortened),
        "is also there without its last zero, so these may be versions or sections",
        f"Use --categorical {name} to keep them apart, or --numeric {name} to read numbers.",
    )


def _are_not_months(found: list[str], filled: list[str]) -> bool:
    """Jan-24 is a month, but among Jan-01 to Jan-31 it is a day, and OUT-24 may be a code."""
    parts = [match.groups() for match in map(_MONTH_AND_NUMBER.fullmatch, found) if match]
    numbers = sorted(int(number) for _, number in parts)
    return len(parts) == len(found) and (
        len({name for name, _ in parts}) < (2 if len(found) == len(filled) else 6)
        or (1 <= numbers[0] <= 9 and 28 <= numbers[-1] <= 31)
    )


def _are_long_codes(numbers: NumberCells) -> bool:
    """Whether they are all long, or a float would lose digits of one."""
    words = {numbers.words[at].replace(" ", "") for at in np.flatnonzero(numbers.numbers).tolist()}
    whole = (word.lstrip("+-").isdecimal() for word in words)
    if max(map(len, words), default=0) < LONG_CODE_DIGITS or not all(whole):
        return False
    rounded = any(Decimal(repr(float(word))) != Decimal(word) for word in words)
    return rounded or min(map(len, words)) >= LONG_CODE_DIGITS - 1


def is_value(cell: str) -> bool:
    """Whether one cell, on its own, is a number, a date or a time."""
    amount = signed(cell).removeprefix("-").strip("$€£¥₹% ")
    return spelling(amount or cell) > Numeral.WORD or is_moment(cell)


def is_word(cell: str) -> bool:
    return spelling(cell) != Numeral.GAP and not is_value(cell)


def _glance(cells: TextCells) -> list[str]:
    """Cells spread over the column rule a kind out without a look at every distinct text."""
    texts = cells.distinct
    if len(glance(texts)) < len(texts):
        texts = texts.take(np.unique(glance(cells.codes)))
    words = map(tidy, texts.tolist())
    return [word for word in words if word.lower() not in GAPS]


def _notify_mixed_units(words: list[str], location: Location) -> None:
    units = Counter(filter(None, map(unit_of, words)))
    if len(units) <= 3 and units.total() >= max(FEW_CODES + 1, len(words) / 2):
        notify(
            f"Most cells of {quoted(location.name)} are amounts with {quoted_list(units)}, but not "
            "all alike, so the column is read as categories. For numbers, give each one unit."
        )


def kind_of(parsed: ParsedCells) -> str:
    if isinstance(parsed, np.ndarray):
        return {"M": DATE, "O": CATEGORY}.get(parsed.dtype.kind, NUMBER)
    return {NumberCells: NUMBER, DateCells: DATE, TextCells: CATEGORY}[type(parsed)]


def are_codes(numbers: NumberCells) -> bool:
    """A few values such as 007 or (1) are labels. Many are measurements from a fixed-width file."""
    return bool(numbers.numbers.sum() <= FEW_CODES) and (
        is_padded(numbers) or all(map(_BRACKETED.fullmatch, filter(None, numbers.text.words)))
    )


def is_padded(numbers: NumberCells) -> bool:
    """Whether the numbers are whole, and one at least is written like 007."""
    whole = bool((numbers.spellings <= Numeral.WHOLE).all())
    return whole and any(map(_PADDED.fullmatch, numbers.words))


def _prevails(
    fitting: Bools, strays: Bools, text: TextCells, location: Location, kind: str
) -> bool:
    """Whether the column is of this kind, given which distinct texts fit it and which do not."""
    fit, stray = int(text.counts[fitting].sum()), int(text.counts[strays].sum())
    if not fit or not stray:
        return fit > 0
    share = stray / (fit + stray)
    broken = all(_SHEET_ERROR.fullmatch(text.words[at]) for at in np.flatnonzero(strays))
    # As in doors = 2, 3, 4, 5more: a short list of values, in which the words recur.
    recurring = fitting.sum() <= FEW_CODES and stray >= 5 * strays.sum() and share >= 0.02
    few = share <= 0.2 or (stray < 5 and stray <= fit)
    # As in 3.1, <0.5, 7.25, unknown: many values, and a mark or two however often they are used.
    marked = fitting.sum() > FEW_CODES and strays.sum() <= _FEW_MARKS
    if broken or marked or (few and not recurring):
        _refuse_strays(strays, text, location, kind)
    if share <= 0.8:
        advice = f" To read numbers, use --numeric {quoted(location.name)}."
        notify(
            f"{location.first(text, strays)} is not a {kind}. With {counted(stray, 'such cell')} "
            f"beside {counted(fit, kind)}, the column is read as categories."
            + (advice if kind == NUMBER else "")
        )
    return False


def _refuse_strays(strays: Bools, text: TextCells, location: Location, kind: str) -> None:
    others = int(text.counts[strays].sum()) - 1
    also = f", nor {'is' if others == 1 else 'are'} {counted(others, 'other cell')}"
    name = quoted(location.name)
    option = f"--missing {quoted(text.words[strays.argmax()])}"
    option += f" or --numeric {name}" if kind == NUMBER else ""
    location.refuse(
        text,
        strays,
        f"is not a {kind}{also if others else ''}, in a column of {kind}s",
        f"Correct the file, or use {option} to read such cells as missing, or --categorical "
        f"{name} to read the column as categories.",
    )
