"""Numbers that stand for periods.

Years and a spreadsheet's days are evenly spaced, and serve as they are. Those that spell a date in
their digits, such as 20200131, leap at the end of each month, so they are read as dates. So are
years with fractions, such as R's 1991.25 for April, whose seasons a number would hide.
"""

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints

FEWEST_PERIODS = 5
DIGIT_DATES = {
    "YYYYMMDDhhmmss": "%Y%m%d%H%M%S",
    "YYYYMMDDhhmm": "%Y%m%d%H%M",
    "YYYYMMDDhh": "%Y%m%d%H",
    "YYYYMMDD": "%Y%m%d",
    "YYYYMM": "%Y%m",
    "YYYYWW": "%G%V%u",
    "YYYYQ": "%Y%m",
    "YYYY.MM": "%Y%m",
    "YYYY.Q": "%Y%m",
    "YYYY.twelfths": "%Y%m",
}
# Years; a spreadsheet's days from 1980 to 2040; seconds and milliseconds from 1995 to 2040.
_CALENDARS = ((1800, 2100), (29_221, 51_136), (7.9e8, 2.2e9), (7.9e11, 2.2e12))


def may_be_periods(values: Floats) -> bool:
    """Whether numbers lie where a calendar's do."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return False
    years, days, *clocks = (low <= distinct[0] and distinct[-1] <= high for low, high in _CALENDARS)
    # Salaries lie among the days, but are either uneven or round.
    days = days and _are_regular(distinct) and (distinct % 10).any()
    return bool(years or days or any(clocks) or digit_spelling(distinct))


def lie_among_days(values: Floats) -> bool:
    low, high = _CALENDARS[1]
    return bool(low <= np.fmin.reduce(values) and np.fmax.reduce(values) <= high)


def digit_spelling(values: Floats) -> str | None:
    """The first of `DIGIT_DATES` that all the numbers follow."""
    largest = f"{np.fmax.reduce(values, initial=0):.0f}"
    if not largest.startswith(("19", "20")):
        return None
    for spelling in (each for each in DIGIT_DATES if len(each.split(".")[0]) == len(largest)):
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        # Prices near 2,000 may move by quarters too, but do not take each value equally often.
        if "." in spelling and not (
            (distinct % 1).any() and np.ptp(distinct) > 1 and _are_regular(counts.cumsum())
        ):
            continue
        if len(distinct) < FEWEST_PERIODS or np.isnan(digit_seconds(distinct[:99], spelling)).any():
            continue
        # Codes such as 200101 and 200203 may happen to fit a short spelling.
        seconds = digit_seconds(distinct, spelling)
        if not np.isnan(seconds).any() and ("D" in spelling or _are_regular(seconds)):
            return spelling
    return None


def digit_seconds(values: Floats, spelling: str) -> Floats:
    """The start of each period, in seconds since 1970; NaN for a number that spells none."""
    distinct, places = np.unique(values, return_inverse=True)
    if "." in spelling:
        distinct, spelling = _without_point(distinct, spelling)
    years = distinct / 10.0 ** (len(spelling) - 4)
    fits = (years >= _CALENDARS[0][0]) & (years < _CALENDARS[0][1]) & (distinct % 1 == 0)
    digits = pd.Series(np.where(fits, distinct, 0).astype(np.int64))
    if spelling == "YYYYQ":
        fits &= digits % 10 > 0
        digits = digits // 10 * 100 + digits % 10 * 3 - 2
    texts = (digits.astype(str) + "1" * (spelling == "YYYYWW")).where(fits)
    moments = pd.to_datetime(texts, format=DIGIT_DATES[spelling], errors="coerce")
    return (moments - pd.Timestamp(0)).dt.total_seconds().to_numpy()[places]


def _without_point(years: Floats, spelling: str) -> tuple[Floats, str]:
    """The same periods in whole digits, and their spelling. Twelfths may be rounded, as 0.08 is."""
    parts = {"YYYY.MM": 100, "YYYY.Q": 10}.get(spelling, 12)
    steps = (years * parts).round()
    steps[np.abs(steps - years * parts) > 0.05] = np.nan
    if parts == 12:
        return steps // 12 * 100 + steps % 12 + 1, "YYYYMM"
    return steps, spelling.replace(".", "")


def _are_regular(ascending: Floats | Ints) -> bool:
    """Whether most steps are the same, to the tenth by which months differ."""
    steps = np.diff(ascending)
    usual = np.quantile(steps, 0.5, method="lower")
    return bool(usual > 0 and np.mean(np.abs(steps / usual - 1) < 0.11) >= 0.6)
