"""Numbers as people write them: either decimal mark, grouped thousands, and a shared unit."""

import re
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Bools, Floats
from nearkin.errors import notify
from nearkin.render.text import counted, quoted
from nearkin.tables.parsing.cells import GAPS, Location, TextCells


class Spelling(IntEnum):
    GAP = 0
    WORD = 1
    WHOLE = 2
    POINT = 3  # 1.5 or 1,234,567: only a decimal point makes sense of it
    COMMA = 4
    POINT_OR_GROUP = 5  # 1.234
    COMMA_OR_GROUP = 6  # 1,234


SHOWS = {".": Spelling.POINT, ",": Spelling.COMMA}
MAY_SHOW = {".": Spelling.POINT_OR_GROUP, ",": Spelling.COMMA_OR_GROUP}
MARK_NAMES = {".": "point", ",": "comma"}
OTHER_MARK = {".": ",", ",": "."}

_DIGITS = r"(?:\d+|[1-9]\d{0,2}(?:[ ']\d{3})+)"
_POWER = r"(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(
    rf"""[-+]?(?:
      (?P<WHOLE> {_DIGITS}{_POWER} | (?i:inf|infinity) )
    | (?P<POINT_OR_GROUP> [1-9]\d{{0,2}}\.\d{{3}} )
    | (?P<COMMA_OR_GROUP> [1-9]\d{{0,2}},\d{{3}} )
    | (?P<POINT> (?:{_DIGITS}\.\d*|\.\d+){_POWER}
               | [1-9]\d{{0,2}}(?:(?:,\d{{3}})*|(?:,\d\d)+),\d{{3}}(?:\.\d*)? )
    | (?P<COMMA> {_DIGITS}?,\d+{_POWER} | [1-9]\d{{0,2}}(?:\.\d{{3}})+(?:,\d+)? )
    )""",
    re.VERBOSE,
)
_LOOKALIKES = str.maketrans("−–－＋．，’\u202f\u2009", "---+.,'  ")
_UNIT = re.compile(r"[-+]?([$€£¥₹]) ?[-+]?[\d.,' ]+|[-+]?[\d.,' ]*\d ?([^\d\s.,][^\d]{0,11})")
_SYMBOLS = frozenset("$€£¥₹%")
_SPELLINGS = {spelling.name: spelling.value for spelling in Spelling}
# A letter after a few different numbers is more often a code (1a, 2a) than a unit.
FEWEST_WITH_A_UNIT = 11


def spelling(word: str) -> int:
    match = _NUMBER.fullmatch(word if word.isascii() else word.translate(_LOOKALIKES))
    if match:
        return _SPELLINGS[match.lastgroup or ""]
    return Spelling.GAP if word.lower() in GAPS else Spelling.WORD


class NumberCells:
    """A column's distinct texts, seen as numbers."""

    def __init__(self, text: TextCells, unit: str = "") -> None:
        self.text, self.unit = text, unit
        self.words = [_without(unit, word) for word in text.words] if unit else text.words
        self.spellings: NDArray[Any] = np.fromiter(map(spelling, self.words), np.int8)

    @classmethod
    def of(cls, text: TextCells) -> "NumberCells":
        return cls(text, shared_unit(text.words))

    @property
    def numbers(self) -> Bools:
        return self.spellings > Spelling.WORD

    @property
    def strays(self) -> Bools:
        return self.spellings == Spelling.WORD

    def own_mark(self) -> str | None:
        """The decimal mark that most of the cells which show one have."""
        point, comma = (self.text.counts[self.spellings == SHOWS[mark]].sum() for mark in ".,")
        return None if point == comma == 0 else "." if point >= comma else ","

    def values(self, mark: str) -> Floats:
        """A value a row; NaN where there is no number with this decimal mark."""
        plain = str.maketrans({mark: ".", OTHER_MARK[mark]: None, " ": None, "'": None})
        readable = np.flatnonzero(self.numbers & (self.spellings != SHOWS[OTHER_MARK[mark]]))
        words = (self.words[at] for at in readable.tolist())
        values = np.full(len(self.words), np.nan)
        values[readable] = [float(word.translate(_LOOKALIKES).translate(plain)) for word in words]
        if self.unit == "%":
            values[["%" in word for word in self.text.words]] /= 100
        return values[self.text.codes]

    def notify_strays(self, location: Location) -> None:
        """Tell the user what a column that they declared numeric loses."""
        if count := int(self.text.counts[self.strays].sum()):
            notify(
                f"{location.first(self.text, self.strays)} is not a number, and is read as missing "
                f"({counted(count, 'such cell')})."
            )

    def assumed_mark(self, separator: str | None, name: str) -> str | None:
        """The point, if every number is like 1.234: whole ones would seldom all be that large."""
        dotted = self.spellings == Spelling.POINT_OR_GROUP
        if not dotted.any() or (self.numbers & ~dotted).any():
            return None
        if separator not in (",", " "):
            notify(
                f"Numbers such as {self.words[dotted.argmax()]} in {quoted(name)} are read with a "
                "decimal point. If the point separates thousands, use --decimal ,"
            )
        return "."

    def read(self, mark: str | None, location: Location, separator: str | None) -> Floats:
        """The values, unless a cell goes against the mark or cannot be read without one."""
        # Programs that separate cells with commas or spaces do not group thousands with points.
        doubtful = "" if mark else "," if separator in (",", " ") else ",."
        for sign in doubtful:
            location.refuse(
                self.text,
                self.spellings == MAY_SHOW[sign],
                f"may have a decimal {MARK_NAMES[sign]} or a thousands separator",
                "Give the decimal mark with --decimal , or --decimal .",
            )
        mark = mark or "."
        location.refuse(
            self.text,
            self.spellings == SHOWS[OTHER_MARK[mark]],
            f"does not fit the decimal mark {mark!r} that the column is read with",
            f"Correct the cell, or use --decimal {OTHER_MARK[mark]} if all numbers are like it.",
        )
        return self.values(mark)


def shared_mark(columns: Iterable[NumberCells]) -> str | None:
    """The decimal mark of a file, if its columns of numbers show one and agree on it."""
    marks = {one.own_mark() for one in columns if one.numbers.sum() > one.strays.sum()} - {None}
    return marks.pop() if len(marks) == 1 else None


def unit_of(word: str) -> str:
    """The currency sign or unit on a number; nothing if the word is no such thing."""
    match = _UNIT.fullmatch(word.translate(_LOOKALIKES)) if len(word) < 50 else None
    return (match[1] or match[2]) if match else ""


def shared_unit(words: list[str]) -> str:
    """The currency sign or unit that every filled cell has, if there is one."""
    filled = [word for word in words if word.lower() not in GAPS]
    unit = unit_of(filled[0]) if filled else ""
    likely = unit in _SYMBOLS or (unit and len(filled) >= FEWEST_WITH_A_UNIT)
    return unit if likely and all(unit_of(word) == unit for word in filled) else ""


def _without(unit: str, word: str) -> str:
    if word.lower() in GAPS:
        return word
    bare = re.sub(r"^([-+−]?)" + re.escape(unit) + " ?", r"\1", word) if unit in _SYMBOLS else word
    return bare.removesuffix(unit).strip() or word
