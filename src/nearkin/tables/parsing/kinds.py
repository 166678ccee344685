"""Deciding whether a column holds numbers, dates or categories."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Bools
from nearkin.errors import notify
from nearkin.render.text import counted, quoted, quoted_list
from nearkin.tables.names import tidy
from nearkin.tables.parsing.cells import EMPTY, GAPS, Cells, Location, TextCells
from nearkin.tables.parsing.dates import DateCells, is_date
from nearkin.tables.parsing.numbers import (
    FEWEST_WITH_A_UNIT,
    NumberCells,
    Spelling,
    shared_unit,
    spelling,
    unit_of,
)

NUMBER, DATE, CATEGORY = "number", "date", "category"
FEW_CODES = 10

# How a column is to be read: as numbers, as dates, as categories, or as the values that it is.
ParsedCells = NumberCells | DateCells | TextCells | NDArray[Any]

_PADDED = re.compile(r"0\d\d+")
_SHEET_ERROR = re.compile(r"#[A-Z][A-Z/0]+[!?]|#{3,}|Err:\d+")
_FEW_MARKS = 3
_GLANCE = 2_000


def parse_column(cells: Cells, location: Location) -> ParsedCells:
    """Choose a column's kind. A few odd cells among numbers or dates are refused."""
    if not isinstance(cells, TextCells):
        return cells
    if dates := as_dates(cells, location):
        return dates
    filled = _glance(cells)
    wordy = len(filled) > 100 and all(spelling(word) == Spelling.WORD for word in filled)
    if not wordy or shared_unit(filled):
        numbers = NumberCells.of(cells)
        if cells.among(EMPTY).all():
            return numbers
        if are_codes(numbers):
            return cells
        if _prevails(numbers.numbers, numbers.strays, cells, location, NUMBER):
            return numbers
    _notify_mixed_units(filled, location)
    return cells


def as_dates(cells: TextCells, location: Location) -> DateCells | None:
    """The column as dates, if that is what it holds."""
    if not any(map(is_date, _glance(cells))):
        return None
    dates = DateCells(cells)
    return dates if _prevails(dates.dates, dates.strays, cells, location, DATE) else None


def _glance(cells: TextCells) -> list[str]:
    """Cells spread over the column rule a kind out without a look at every distinct text."""
    codes = np.unique(cells.codes[:: len(cells) // _GLANCE + 1])
    return [word for word in map(tidy, cells.distinct[codes]) if word.lower() not in GAPS]


def _notify_mixed_units(words: list[str], location: Location) -> None:
    units = Counter(filter(None, map(unit_of, words)))
    if len(units) <= 3 and units.total() >= max(FEWEST_WITH_A_UNIT, len(words) / 2):
        notify(
            f"Most cells of {quoted(location.name)} are amounts with {quoted_list(units)}, but not "
            "all alike, so the column is read as categories. For numbers, give each one unit."
        )


def kind_of(reading: ParsedCells) -> str:
    if isinstance(reading, np.ndarray):
        return DATE if reading.dtype.kind == "M" else NUMBER
    return {NumberCells: NUMBER, DateCells: DATE, TextCells: CATEGORY}[type(reading)]


def are_codes(numbers: NumberCells) -> bool:
    """A few values such as 007 are labels. Many are measurements from a fixed-width file."""
    return bool(numbers.numbers.sum() <= FEW_CODES) and is_padded(numbers)


def is_padded(numbers: NumberCells) -> bool:
    """Whether the numbers are whole, and one at least is written like 007."""
    whole = bool((numbers.spellings <= Spelling.WHOLE).all())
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
        notify(
            f"{location.first(text, strays)} is not a {kind}. With {counted(stray, 'such cell')} "
            f"beside {counted(fit, kind)}, the column is read as categories."
            + (
                f" To read numbers, use --numeric {quoted(location.name)}."
                if kind == NUMBER
                else ""
            )
        )
    return False


def _refuse_strays(strays: Bools, text: TextCells, location: Location, kind: str) -> None:
    others = int(text.counts[strays].sum()) - 1
    also = f", nor {'is' if others == 1 else 'are'} {counted(others, 'other cell')}"
    name = quoted(location.name)
    option = f"--numeric {name}" if kind == NUMBER else "--missing TEXT"
    location.refuse(
        text,
        strays,
        f"is not a {kind}{also if others else ''}, in a column of {kind}s",
        f"Correct the file, or use {option} to read such cells as missing, or --categorical "
        f"{name} to read the column as categories.",
    )
