"""Dates in their common spellings. The order of day and month is never guessed."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import compress, takewhile
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.arrays import Bools
from nearkin.errors import notify
from nearkin.render.text import quoted
from nearkin.tables.names import folded
from nearkin.tables.parsing.cells import GAPS, Location, TextCells

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
DATE_TYPE = "datetime64[us]"

_MONTH_NAMES = (  # English, German, French, Spanish, Portuguese, Italian and Dutch
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai maj mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in (3, 4, 5, None)
    if name[:length] != "jui"
}
_ZONES = (  # each with the hours that it is ahead of UTC
    "hst-10 akst-9 akdt-8 pst-8 pdt-7 mst-7 mdt-6 cst-6 cdt-5 est-5 edt-4 z+0 utc+0 gmt+0 wet+0 "
    "west+1 bst+1 cet+1 mez+1 cest+2 mesz+2 eet+2 oez+2 sast+2 eest+3 oesz+3 msk+3 hkt+8 sgt+8 "
    "awst+8 jst+9 kst+9 aest+10 aedt+11 nzst+12 nzdt+13"
)
ZONE_HOURS = dict(re.findall(r"([a-z]+)(\S+)", _ZONES))
_WEEKDAY = (
    r"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-zç]+(?:tag|dag|di|dì|-feira)|mittwoch|dimanche"
    r"|lunes|martes|miércoles|jueves|viernes|s[aá]ba[dt]o|domingo|domenica)\.?,? )?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_NAME = r"(?P<name>[a-zäçéû]{3,10})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:[t:-]|,? (?:(?:at|um|à|kl\.?|klo|-) )?)(?P<hour>\d\d?)"
    r"(?:[:.h](?P<minute>\d\d)|(?= ?[ap]\.? ?m))"
    r"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.? ?m\.?|uhr)?"
    rf" ?(?P<zone>{'|'.join(ZONE_HOURS)})?"
    r"(?:(?P<ahead>[-+]\d\d??)(?::?(?P<ahead_minutes>\d\d))?(?: ?[(\[].*| [a-z]{3,5})?)?)?"
)
_NUMBERED_MONTHS = (
    r"(?P<year>(?:19|20)\d\d)[-m/.](?P<month>0[1-9]|1[0-2])",
    r"(?P<month>0?[1-9]|1[0-2])[-/.](?P<year>(?:19|20)\d\d)",
)
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<gap>[-/.]|\. )(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)\.?",
        r"(?P<one>\d\d?)(?P<gap>[-/.]) ?(?P<two>\d\d?)(?P=gap) ?(?P<year>\d{4})(?: ?[гr])?\.?",
        r"(?P<one>\d\d?)(?P<gap>[-/.]|\. )(?P<two>\d\d?)(?P=gap)(?P<year>\d\d)",
        rf"{_DAY}(?:[- /]| of | de )?{_NAME},?(?:[- /]| de )?{_YEAR}",
        rf"{_NAME}[- /]{_DAY},?[- /]{_YEAR}",
        rf"(?P<year>\d{{4}})\.?[- /]{_NAME}[- /]{_DAY}",
        rf"{_NAME}(?:[- /]| ?['’]| de )?{_YEAR}",
        rf"(?P<year>(?:19|20)\d\d)[- /]{_NAME}",
        *_NUMBERED_MONTHS,
    )
]
# Forms whose time does not simply follow the date.
_REWRITES = [
    (re.compile(r"^(.* \d\d?) (\d\d:\d\d:\d\d(?: [a-z]{3,4})?) (\d{4})$"), r"\1 \3 \2"),
    (re.compile(r"^(\d\d?:[\d:]+(?: ?[ap]m)?),? (\S+\d\d)$"), r"\2 \1"),
    (re.compile(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)"), r"\1-\2-\3t\4:\5:\6"),
]
# Quarters, halves and weeks of a year.
_PERIODS = [
    re.compile(r"(?:fy ?)?(?P<year>(?:19|20)\d\d)[-/ _:]?(?P<unit>[qhw]) ?(?P<count>\d\d?)"),
    re.compile(r"(?P<unit>[qhw])(?P<count>\d\d?)[-/ _](?:fy ?)?(?P<year>(?:19|20)\d\d)"),
    re.compile(r"(?P<count>[1-4])(?P<unit>q)[- ]?(?P<year>(?:19|20)\d\d)"),
]
_EAST_ASIAN = [
    (re.compile(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월]$"), r"\1-\2-1"),
    (re.compile(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일号] ?"), r"\1-\2-\3 "),
    (re.compile(r" ?(?:\(.\)|(?:星期|周).|.曜日|.요일) ?"), " "),  # the weekday
    (re.compile(r"(\d) ?[时時시] ?(\d\d) ?[分분](?: ?(\d\d) ?[秒초])?$"), r"\1:\2:\3"),
    (re.compile(r"(?:上午|午前|오전) ?([\d:]*\d):?$"), r"\1am"),
    (re.compile(r"(?:下午|午後|오후) ?([\d:]*\d):?$"), r"\1pm"),
]
# 45:30 and 1:23.45 are no times of day, but 45:30:00 is a duration.
_CLOCK = re.compile(
    r"(?:(?:[01]?\d|2[0-4])[:h][0-5]\d(?![:.])|\d{1,4}(?::[0-5]\d){2}"
    r"|(?:\d|1[0-2]) ?[aApP]\.?[mM]).*"
)
_CLOCK_PARTS = re.compile(_TIME.replace(r"<hour>\d\d?", r"<hour>\d+"), re.ASCII)
_NO_DATE = re.compile(r"\D*|-?\d+[.,]?\d*")  # on its own, 11.2024 is a number
_THREE_PAIRS = re.compile(r"(\d\d)[-/.](?:0[1-9]|1[0-2])[-/.](0[1-9]|[12]\d|3[01])(?!\d)")
_FIRST_SHORT_YEAR = 1940
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?Z?)?", re.ASCII)


def _parts(word: str) -> dict[str, Any] | None:
    if not 5 <= len(word) <= 80:
        return None
    lowered = folded(word)
    for period in filter(None, [form.fullmatch(lowered) for form in _PERIODS]):
        lowered = _first_day(int(period["year"]), period["unit"], int(period["count"]))
    for pattern, usual in _REWRITES if word.isascii() else _REWRITES + _EAST_ASIAN:
        lowered = pattern.sub(usual, lowered).rstrip(" :") if pattern.search(lowered) else lowered
    match = next(filter(None, (form.fullmatch(lowered) for form in _FORMS)), None)
    return match.groupdict() if match else None


def _first_day(year: int, unit: str, count: int) -> str:
    """Empty if the year has no such period."""
    with suppress(ValueError):
        if unit == "w":
            return f"{datetime.fromisocalendar(year, count, 1):%Y-%m-%d}"
        return f"{datetime(year, (count - 1) * (3 if unit == 'q' else 6) + 1, 1):%Y-%m-%d}"
    return ""


def _readings(word: str) -> tuple[str, str] | None:
    """The word in ISO form if the day comes first, and if the month does."""
    if _ISO.fullmatch(word):
        return word, word
    part = _parts(word)
    if part is None:
        return None
    year, time = int(part["year"]), _time(part)
    if len(part["year"]) == 2:
        year = full_year(year)

    def iso(month: str | int, day: str | int) -> str:
        return f"{year:04}-{int(month):02}-{int(day):02}{time}"

    if "one" in part:
        return iso(part["two"], part["one"]), iso(part["one"], part["two"])
    month = part.get("month") or _MONTHS.get(part["name"])
    return (iso(month, part.get("day", 1)),) * 2 if month else None


def full_year(year: int) -> int:
    """The year that its last two digits stand for."""
    return _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100


def _time(part: dict[str, Any]) -> str:
    if part["hour"] is None:
        return ""
    # Digits beyond a microsecond would make pandas switch to a unit that holds fewer years.
    second = (part["second"] or "00").replace(",", ".")[:9]
    ahead = part["ahead"] or ZONE_HOURS[part["zone"] or "utc"]
    zone = f"{ahead[0]}{ahead[1:]:0>2}:{part['ahead_minutes'] or '00'}"
    return f"T{_hour(part):02}:{part['minute'] or '00'}:{second}{zone.removeprefix('+00:00')}"


def _hour(part: dict[str, Any]) -> int:
    hour = int(part["hour"])
    return hour % 12 + 12 * (part["half"] == "p") if part["half"] and hour <= 12 else hour


def clock_seconds(word: str) -> float | None:
    """A time of day as the seconds since midnight, by its own clock."""
    match = _CLOCK.fullmatch(word) and _CLOCK_PARTS.fullmatch(f" {folded(word)}")
    if not match or (match["ahead"] and not match["second"]):  # 9:00-10 is a span of hours
        return None
    second = float((match["second"] or "0").replace(",", "."))
    return 3600 * _hour(match.groupdict()) + 60 * int(match["minute"] or 0) + second


def is_date(word: str) -> bool:
    return not _NO_DATE.fullmatch(word) and _readings(word) is not None


def dates_among(words: list[str]) -> list[str]:
    """Those that are dates. Months such as 11.2024 are, if all the numbers are like that."""
    numbers = [word for word in words if word[-1:].isdigit() and _NO_DATE.fullmatch(word)]
    months = [part["month"] for part in takewhile(bool, map(_parts, numbers)) if part]
    # An exchange rate may stay near 1.2024, but is not written 01.2024.
    telling = len(set(months)) > 1 or any(word[0] == "0" for word in numbers)
    return list(filter(is_date, words)) + numbers * (telling and len(months) == len(numbers))


def is_moment(word: str) -> bool:
    return is_date(word) or clock_seconds(word) is not None


def _moments(texts: list[str | None]) -> NDArray[Any]:
    # pandas 2 lends a cell's offset to the next one that has none, and stops short of 9999-12-31.
    plain = [None if text and len(text) > 19 and text[-6] in "+-" else text for text in texts]
    parsed = pd.to_datetime(pd.Index(plain, object), format="ISO8601", utc=True, errors="coerce")
    moments = parsed.tz_localize(None).to_numpy(DATE_TYPE, copy=True)
    for at in np.flatnonzero(np.isnat(moments)).tolist():
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(texts[at] or "")
            moments[at] = moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
    return moments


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

    def refuse_years_first(self, location: Location) -> None:
        """In 24-01-15, the end that varies less may well be the year."""
        words = compress(self.text.words, self.dates)
        parts = [one.groups() for one in takewhile(bool, map(_THREE_PAIRS.match, words)) if one]
        firsts, lasts = {one[0] for one in parts}, {one[1] for one in parts}
        if len(parts) == self.dates.sum() and firsts != {"01"} and len(lasts) > len(firsts) + 1:
            advice = "Write years with four digits or, if they come last, give --dates."
            location.refuse(self.text, self.dates, "may have its year first or last", advice)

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
                "Say which with --dates day-first or --dates month-first. If it is no date, use "
                f"--categorical {quoted(location.name)}.",
            )
        order = order or DAY_FIRST
        location.refuse(
            self.text,
            self.dates & ~self.fits[order],
            f"is not a date in the {order} order that the column is read in",
            "Write all its dates one way, and give that order with --dates.",
        )
        return self.moments[order][self.text.codes]
