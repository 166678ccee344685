"""Dates in their common spellings. The order of day and month is never guessed."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Bools
from nearkin.errors import notify
from nearkin.render.text import quoted
from nearkin.tables.parsing.cells import GAPS, Location, TextCells

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
DATE_TYPE = "datetime64[us]"

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, None)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:t|,? (?:at )?)(?P<hour>\d\d?)(?P<minutes>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?"
)
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        r"(?P<one>\d\d?)(?P<gap>[-/.]) ?(?P<two>\d\d?)(?P=gap) ?(?P<year>\d{4})",
        r"(?P<one>\d\d?)(?P<gap>[-/.])(?P<two>\d\d?)(?P=gap)(?P<year>\d\d)",
        rf"{_DAY}(?:[- /]| of )?{_NAME},?[- /]?{_YEAR}",
        rf"{_NAME}[- /]{_DAY},?[- /]{_YEAR}",
        rf"(?P<year>\d{{4}})[- /]{_NAME}[- /]{_DAY}",
        rf"{_NAME}[- ](?P<year>\d{{4}})",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[0-2])",
        r"(?P<month>0?[1-9]|1[0-2])[-/](?P<year>(?:19|20)\d\d)",
    )
]
# Forms whose time does not simply follow the date.
_REWRITES = [
    (re.compile(r"^(.* \d\d?) (\d\d:\d\d:\d\d(?: utc| gmt)?) (\d{4})$"), r"\1 \3 \2"),
    (re.compile(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)"), r"\1-\2-\3t\4:\5:\6"),
]
_FIRST_SHORT_YEAR = 1940
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?Z?)?", re.ASCII)


def _parts(word: str) -> dict[str, Any] | None:
    if not 6 <= len(word) <= 60:
        return None
    lowered = " ".join(word.lower().split())
    for pattern, usual in _REWRITES:
        lowered = pattern.sub(usual, lowered)
    match = next(filter(None, (form.fullmatch(lowered) for form in _FORMS)), None)
    return match.groupdict() if match else None


def _readings(word: str) -> tuple[str, str] | None:
    """The word in ISO form if the day comes first, and if the month does."""
    if _ISO.fullmatch(word):
        return word, word
    part = _parts(word)
    if part is None:
        return None
    year = int(part["year"])
    if len(part["year"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100

    def iso(month: str | int, day: str | int) -> str:
        return f"{year:04}-{int(month):02}-{int(day):02}{_time(part)}"

    if "one" in part:
        return iso(part["two"], part["one"]), iso(part["one"], part["two"])
    month = part.get("month") or _MONTHS.get(part["name"])
    return (iso(month, part.get("day", 1)),) * 2 if month else None


def _time(part: dict[str, Any]) -> str:
    if part["hour"] is None:
        return ""
    hour = int(part["hour"])
    if part["half"] and hour <= 12:
        hour = hour % 12 + (12 if part["half"] == "pm" else 0)
    # Digits beyond a microsecond would make pandas switch to a unit that holds fewer years.
    return f"T{hour:02}{part['minutes'][:13]}{part['zone'] or ''}"


def is_date(word: str) -> bool:
    return _readings(word) is not None


def _moments(texts: list[str | None]) -> NDArray[Any]:
    parsed = pd.to_datetime(pd.Index(texts, object), format="ISO8601", utc=True, errors="coerce")
    return parsed.tz_localize(None).to_numpy(DATE_TYPE)


class DateCells:
    """A column's distinct texts, seen as dates. Times with a zone are moved to UTC."""

    def __init__(self, text: TextCells) -> None:
        self.text = text
        readings = [_readings(word) or (None, None) for word in text.words]
        days, months = [one[0] for one in readings], [one[1] for one in readings]
        self.has_order = days != months
        self.moments = {DAY_FIRST: _moments(days)}
        self.moments[MONTH_FIRST] = _moments(months) if self.has_order else self.moments[DAY_FIRST]
        self.fits = {order: ~np.isnat(moments) for order, moments in self.moments.items()}

    @property
    def dates(self) -> Bools:
        return self.fits[DAY_FIRST] | self.fits[MONTH_FIRST]

    @property
    def strays(self) -> Bools:
        return ~self.dates & ~self.text.among(GAPS)

    @property
    def two_ways(self) -> Bools:
        differ = self.moments[DAY_FIRST] != self.moments[MONTH_FIRST]
        return self.fits[DAY_FIRST] & self.fits[MONTH_FIRST] & differ

    def own_order(self) -> str | None:
        """The order that more of the cells fit."""
        days, months = (self.text.counts[fits].sum() for fits in self.fits.values())
        return None if days == months else DAY_FIRST if days > months else MONTH_FIRST

    def notify_short_years(self, moments: NDArray[Any], location: Location) -> None:
        """24-01-15 shows neither its century nor which end is the year."""
        row = int(np.isnat(moments).argmin())
        word = self.text.words[self.text.codes[row]]
        if (part := _parts(word)) and len(part["year"]) == 2:
            notify(
                f"{location.at(row)}: {quoted(word)} is read as {moments[row].astype('M8[D]')}. "
                "Years of two digits are taken to come last, and to lie from "
                f"{_FIRST_SHORT_YEAR} to {_FIRST_SHORT_YEAR + 99}. If not, write them with four."
            )

    def read(self, order: str | None, location: Location) -> NDArray[Any]:
        if order is None:
            location.refuse(
                self.text,
                self.two_ways,
                "is a date with either the day or the month first",
                "Say which with --dates day-first or --dates month-first.",
            )
        order = order or DAY_FIRST
        location.refuse(
            self.text,
            self.dates & ~self.fits[order],
            f"is not a date in the {order} order that the column is read in",
            "Write all its dates one way, and give that order with --dates.",
        )
        return self.moments[order][self.text.codes]
