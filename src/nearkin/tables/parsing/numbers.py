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
from nearkin.tables.parsing.cells import FEW_CODES, GAPS, Location, TextCells
from nearkin.tables.parsing.dates import clock_seconds


class Numeral(IntEnum):
    GAP = 0
    WORD = 1
    WHOLE = 2
    POINT = 3  # 1.5 or 1,234,567: only a decimal point makes sense of it
    COMMA = 4
    POINT_OR_GROUP = 5  # 1.234
    COMMA_OR_GROUP = 6  # 1,234


SHOWS = {".": Numeral.POINT, ",": Numeral.COMMA}
MAY_SHOW = {".": Numeral.POINT_OR_GROUP, ",": Numeral.COMMA_OR_GROUP}
MARK_NAMES = {".": "point", ",": "comma"}
OTHER_MARK = {".": ",", ",": "."}
# Programs that separate cells with commas or spaces do not group thousands with points.
_POINTED = (",", " ")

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
_LOOKALIKES = str.maketrans("−–－＋．，’٫\u202f\u2009", "---+.,'.  ")
_CURRENCY = (
    r"[A-Z]{0,2}[$€£¥￥₹₩₽₺₪₫₱฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|[SND][EOK]K|(?:kr|Rs|Fr)\.?"
)
_UNIT = re.compile(
    rf"[-+]?({_CURRENCY}) ?[-+]?[\d.,' ]+|[-+]?[\d.,' ]*\d ?([^\d\s.,][^\d]{{0,11}})"
)
_SYMBOL = re.compile(rf"{_CURRENCY}|%")
# As ledgers write them: $ - for nothing, 12,- for a whole amount, 10.25+ for a positive one, and
# (10.25), $(10.25), - $10.25 or 10.25- for a negative.
_LEDGER = [
    (re.compile(r"^\+ +(?=.*\d)"), ""),
    (re.compile(r"^[-−–] +(?=.*\d)"), "-"),
    (re.compile(rf"^({_CURRENCY}) *[-–]$|^[-–] +({_CURRENCY})$"), r"\1\g<2>0"),
    (re.compile(r"(?<=\d)[.,][-–]+(?= |$)|(?<=\d[.,]\d\d)\+$"), ""),
    (re.compile(r"^([^\d(]{0,4})\( ?([^\d()]{0,4}\d[^()]*?) ?\)(\D{0,4})$"), r"-\1\2\3"),
    (re.compile(r"^([^-]*\d) ?[-−–]( ?[€$£%]| [A-Z]{3})?$"), r"-\1\2"),
]
_LEDGER_SIGN = re.compile(r"[(]|.[-−–+]|^[-−–+] ")
_CREDIT_OR_DEBIT = re.compile(r"(.{0,40}[\d€$£](?= )|.{0,40}[.,]\d\d) ?(CR|DR)\.?", re.IGNORECASE)
NEGATIVE_MARKS = ("-CR", "-DR")  # end the unit of a column in which that mark is a minus sign
CLOCK = "hh:mm"  # the unit of times of day, which are read as seconds
_SPELLINGS = {spelling.name: spelling.value for spelling in Numeral}


def spelling(word: str) -> int:
    match = _NUMBER.fullmatch(word if word.isascii() else word.translate(_LOOKALIKES))
    if match:
        return _SPELLINGS[match.lastgroup or ""]
    return Numeral.GAP if word.lower() in GAPS else Numeral.WORD


def signed(word: str) -> str:
    """An amount of a ledger, with its minus sign in front."""
    for pattern, plain in _LEDGER if len(word) < 50 and _LEDGER_SIGN.search(word) else ():
        word = pattern.sub(plain, word)
    return word


class NumberCells:
    """A column's distinct texts, seen as numbers."""

    def __init__(self, text: TextCells, unit: str = "", ledger: bool = True) -> None:
        self.text, self.unit = text, unit
        self.words = [_without(unit, word) for word in text.words] if unit else text.words.copy()
        self.spellings: NDArray[Any] = np.fromiter(map(spelling, self.words), np.int8)
        for at in np.flatnonzero(self.strays).tolist() if ledger else ():
            self.words[at] = _without(unit, signed(text.words[at]))
            self.spellings[at] = spelling(self.words[at])

    @classmethod
    def of(cls, text: TextCells) -> "NumberCells":
        return cls(text, shared_unit(text.words))

    @property
    def numbers(self) -> Bools:
        return self.spellings > Numeral.WORD

    @property
    def strays(self) -> Bools:
        return self.spellings == Numeral.WORD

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
        """The likely decimal mark, where numbers are like 1.234 or 1,234 and none shows it."""
        plain = [self.words[at] for at in np.flatnonzero(self.spellings == Numeral.WHOLE)]
        digits = max((len(word.lstrip("+-")) for word in plain), default=0)
        for sign in ",.":
            doubtful = [self.words[at] for at in np.flatnonzero(self.spellings == MAY_SHOW[sign])]
            if not doubtful or len(doubtful) + len(plain) < self.numbers.sum():
                continue
            if sign == "." and separator in _POINTED:
                return "."
            # A program that writes 950 for 950,000 would not write 1,100 for 1,1.
            padded = digits == 3 and any(word.endswith("0") for word in doubtful)
            grouped = padded or (0 < digits <= 3 and separator == ",")
            # Whole numbers would seldom all be over a thousand.
            if grouped or (sign == "." and not plain):
                mark = OTHER_MARK[sign] if grouped else sign
                notify(
                    f"Numbers such as {doubtful[0]} in {quoted(name)} are read as "
                    f"{'thousands' if grouped else 'having a decimal point'}. If that is wrong, "
                    f"use --decimal {OTHER_MARK[mark]}"
                )
                return mark
        return None

    def read(self, mark: str | None, location: Location, separator: str | None) -> Floats:
        """The values, unless a cell goes against the mark or cannot be read without one."""
        doubtful = "" if mark else "," if separator in _POINTED else ",."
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
    return agreed(one.own_mark() for one in columns if one.numbers.sum() > one.strays.sum())


def agreed(choices: Iterable[str | None]) -> str | None:
    made = set(choices) - {None}
    return made.pop() if len(made) == 1 else None


def unit_of(word: str) -> str:
    """The currency sign or unit on a number; nothing if the word is no such thing."""
    if clock_seconds(word) is not None:
        return CLOCK
    plain = signed(word if word.isascii() else word.translate(_LOOKALIKES))
    match = _UNIT.fullmatch(plain) if len(word) < 50 else None
    return (match[1] or match[2]) if match else ""


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def shared_unit(words: list[str]) -> str:
    """The currency sign or unit that every filled cell has, or the only currency among numbers."""
    filled = [word for word in words if word.lower() not in GAPS]
    marks = {_marked(word)[1] for word in filled}
    if len(marks) > 1:
        # A statement marks both sides, or only the rarer one.
        amounts = [_marked(word)[0] for word in filled]
        return shared_unit(amounts) + ("-DR" if "DR" in marks else "-CR")
    # Among bare amounts, people type a currency sign now and then.
    marked = (word for word in filled if spelling(signed(word)) == Numeral.WORD)
    if is_currency(unit := unit_of(next(marked, ""))):
        return unit if all(unit_of(word) == unit for word in marked) else ""
    # A letter after a few different numbers is more often a code (1a, 2a) than a unit.
    likely = unit == CLOCK or _SYMBOL.fullmatch(unit) or (unit and len(filled) > FEW_CODES)
    return unit if likely and all(unit_of(word) == unit for word in filled) else ""


def _marked(word: str) -> tuple[str, str]:
    """An amount, and its CR or DR if it has one."""
    match = _CREDIT_OR_DEBIT.fullmatch(word) if word.endswith(("r", "R", ".")) else None
    return (match[1], match[2].upper()) if match else (word, "")


def _without(unit: str, word: str) -> str:
    if not unit or word.lower() in GAPS:
        return word
    if unit.endswith(NEGATIVE_MARKS):
        amount, mark = _marked(word)
        return "-" * (mark == unit[-2:]) + _without(unit[:-3], amount)
    if unit == CLOCK:
        seconds = clock_seconds(word)
        # With a power of ten, so as to show no decimal mark.
        return word if seconds is None else f"{round(seconds * 1e6)}e-6"
    sign, _, rest = word.partition(unit)
    bare = sign + rest.lstrip() if rest and sign in ("", "-", "+", "−") else word
    return bare.removesuffix(unit).strip() or word
