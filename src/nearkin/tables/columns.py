"""One column: its kind, and its values as cells.

A cell is a float: a number as it is, a date in seconds since 1970 (UTC), a category as its
position among the column's levels. NaN is a missing cell of any kind.
"""

import re
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import compress, zip_longest
from numbers import Integral, Real
from types import NoneType
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from nearkin.arrays import Bools, Floats
from nearkin.errors import InputError, bad_cell, check_choice
from nearkin.limits import MAX_LEVELS
from nearkin.tables.names import folded
from nearkin.tables.new_values import NONE_NEW, NewValues, is_new
from nearkin.tables.parsing.cells import EMPTY, LARGEST_EXACT, Location, TextCells
from nearkin.tables.parsing.dates import (
    DAY_FIRST,
    MONTH_FIRST,
    DateCells,
    clock_seconds,
    dates_among,
)
from nearkin.tables.parsing.kinds import are_versions, as_dates
from nearkin.tables.periods import DIGIT_DATES, digit_seconds, digit_spelling
from nearkin.tables.zones import local_seconds, moment_in, zone_named, zone_of

UNSEEN = -1
"""The cell of a category that training did not have."""

_FEWEST_MEASUREMENTS = 20
# What spoils a column of measurements: a mark for a missing one, #DIV/0!, about 12 or 12 kg.
_SPOILER = re.compile(r"[-?.]|NA|N/A|n/a|#\S+|[a-z]+ [\d.]+|[\d.]+ [a-z]+")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d\d?")
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DURATION_TYPES = {"timedelta", "timedelta64"}
_DATE_TYPES = {"date", "datetime", "datetime64", "period"}

Values: TypeAlias = np.ndarray | pd.Series


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    date_order: str | None = None
    """Whether dates that came as text had the day or the month first; or how digits spelt them."""
    zone: str | None = None
    """The time zone that training's dates had."""

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ("number", "date", "category"))
        check_choice("date_order", self.date_order, (DAY_FIRST, MONTH_FIRST, *DIGIT_DATES, None))
        if self.zone is not None and zone_named(self.zone) is None:
            raise InputError(f"Column {self.name!r} has the unknown time zone {self.zone!r}.")

    @property
    def shown_kind(self) -> str:
        """Texts and vectors are categories too, and go by their own names only here."""
        return self.kind

    def cells(self, values: Values) -> Floats:
        if self.kind == "category":
            return self._category_cells(*_distinct_texts(values))
        cells = self._seconds(values) if self.kind == "date" else _numbers(values, self.name)
        infinite = np.isinf(cells)
        if infinite.any():
            raise infinity_error(int(infinite.argmax()), self.name)
        return cells

    def plain_cell(self, value: Any) -> float:
        """The cell of a number, a known category or a gap; infinity where `cells` must decide."""
        kind = type(value) if type(self) is Column else None
        if kind is NoneType or (kind is float and value != value):
            return np.nan
        if self.kind == "number" and (kind is float or kind is int):
            return np.inf if abs(value) > LARGEST_EXACT else value
        if self.kind == "category" and (kind is str or kind is int):
            return self._codes.get(str(value), np.inf)
        return np.inf

    def value(self, cell: float, new: NewValues = NONE_NEW) -> float | str | pd.Timestamp | None:
        """A cell as the user gave it; None if it is missing or an unseen category."""
        if np.isnan(cell):
            return None
        if self.kind == "category":
            return new[cell] if is_new(cell) else None if cell == UNSEEN else self.levels[int(cell)]
        if self.kind == "date":
            return moment_in(cell, self.zone)
        return float(cell)

    def date_text(self, cell: float) -> str:
        """By the clocks of the column's zone, and without a time at midnight."""
        local = local_seconds(np.array([cell]), self.zone).item()
        return str(moment_in(local, None)).removesuffix(" 00:00:00")

    def recoded(self, cells: Floats, source: "Column") -> Floats:
        """The cells of `source`, which may have more levels, as this column's."""
        if self.levels == source.levels:
            return cells
        codes = np.where(np.isnan(cells), -1, cells).astype(np.int64)
        return self._category_cells(codes, list(source.levels))

    def contents(self, values: Values) -> list[Any]:
        """Categories that are all present, as this column would hold them."""
        codes, texts = _distinct_texts(values)
        return [texts[code] for code in codes.tolist()]

    def contents_at(self, cells: Floats) -> list[Any]:
        return [self.value(cell) for cell in cells]

    def with_more(self, contents: list[Any]) -> Self:
        """With these values, which it does not have, as its last levels."""
        return replace(self, levels=self.levels + tuple(sorted(set(contents))))

    def with_only(self, kept: Bools) -> Self:
        return replace(self, levels=tuple(compress(self.levels, kept)))

    def _category_cells(self, codes: np.ndarray, texts: list[str]) -> Floats:
        return np.array([*map(self._code, texts), np.nan])[codes]

    def _code(self, text: str) -> float:
        if text in self._codes:
            return self._codes[text]
        return np.nan if text.strip() in EMPTY else self._loose_codes.get(_loosely(text), UNSEEN)

    def _seconds(self, values: Values) -> Floats:
        given = pd.Series(values)
        if isinstance(given.dtype, pd.ArrowDtype):  # Its durations overflow at a null.
            given = given.astype(object)
        if isinstance(given.dtype, pd.PeriodDtype):
            given = given.dt.to_timestamp()
        if self.date_order in DIGIT_DATES:
            return self._spelt_in_digits(given, self.date_order)
        if given.dtype.kind in "iufb":
            # As text, pandas would take 20240131 or 2024 for a date.
            given = ("number " + given.astype(str)).where(given.notna())
        moments = pd.to_datetime(given, errors="coerce", utc=True, format="ISO8601")
        unread = (moments.isna() & given.notna()).to_numpy()
        seconds = (moments - _EPOCH).dt.total_seconds().to_numpy(np.float64, True, np.nan)
        if unread.any():
            dates = DateCells(TextCells.of(given.astype(str).where(unread, "")))
            place = _location(self.name)
            place.refuse(dates.text, dates.strays, "is not a date such as 2024-01-31", "")
            read = dates.read(self.date_order or dates.own_order(), place)[unread]
            seconds[unread] = (read - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return seconds

    def _spelt_in_digits(self, given: pd.Series, spelling: str) -> Floats:
        """New rows may as well spell their dates in another way."""
        numbers = pd.to_numeric(given.astype(object), errors="coerce").to_numpy(float, True, np.nan)
        seconds, spelt = digit_seconds(numbers, spelling), ~np.isnan(numbers)
        for row in np.flatnonzero(spelt & np.isnan(seconds)):
            held = f"{_text(numbers[row])} in column {self.name!r}"
            raise bad_cell(row, f"{held}, which needs a date as {spelling}", "Correct the cell.")
        return np.where(spelt, seconds, replace(self, date_order=None)._seconds(given.mask(spelt)))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _loose_codes(self) -> dict[str | float, int]:
        codes: dict[str | float, int] = {}
        for code, key in enumerate(map(_loosely, self.levels)):
            codes[key] = UNSEEN if key in codes else code
        return codes


def learn_column(name: str, values: Values, categorical: bool) -> tuple[Column, Floats]:
    kind = "category" if categorical else _kind(name, values)
    if kind != "category":
        column = Column(name, kind, zone=zone_of(values))
        cells = column.cells(values)
        if kind == "number" and (spelling := digit_spelling(cells)):
            return Column(name, "date", date_order=spelling), digit_seconds(cells, spelling)
        return column, cells
    codes, texts = _distinct_texts(values)
    if not categorical and not isinstance(values.dtype, pd.CategoricalDtype):
        if dates := _as_dates(name, codes, texts):
            dates.refuse_years_first(_location(name))
            column = Column(name, "date", date_order=dates.own_order() if dates.has_order else None)
            return column, column.cells(values)
        filled = [text.strip() for text in texts if text.strip() not in EMPTY]
        if filled and all(clock_seconds(text) is not None for text in filled):
            column = Column(name, "number")
            return column, column.cells(values)
        if not are_versions(filled[:1000], name):
            _refuse_numbers_as_text(name, texts)
    levels = sorted({text for text in texts if text.strip() not in EMPTY})
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(levels):,} categories; the limit is {MAX_LEVELS:,}. "
            "Leave it out, or group its values."
        )
    column = Column(name, kind, tuple(levels))
    return column, column._category_cells(codes, texts)


def infinity_error(row: int, name: str) -> InputError:
    advice = "Replace it with a number, or leave the cell missing."
    return bad_cell(row, f"infinity in column {name!r}", advice)


def _kind(name: str, values: Values) -> str:
    if isinstance(values, np.ndarray):
        return "number"
    if isinstance(values.dtype, pd.StringDtype | pd.CategoricalDtype):
        return "category"
    holds = infer_dtype(values, skipna=True)
    if holds in _NUMBER_TYPES | _DURATION_TYPES:
        return "number"
    if holds in _DATE_TYPES:
        return "date"
    if holds == "complex":
        raise InputError(f"Complex data not supported, and column {name!r} holds some.")
    if holds.startswith("mixed"):
        return _kind_of_mixed(name, values)
    return "category"


def _kind_of_mixed(name: str, values: pd.Series) -> str:
    present = values.notna().to_numpy()
    is_text = np.array([isinstance(value, str) for value in values])
    is_number = present & np.array([isinstance(value, Real | Decimal) for value in values])
    is_date = present & np.array([isinstance(value, date) for value in values])
    odd = present & ~is_text & ~is_number & ~is_date
    if odd.any():
        row = int(odd.argmax())
        raise TypeError(
            f"Row {row} (counting from 0) holds a {type(values.iloc[row]).__name__} in column "
            f"{name!r}, but each cell of the argument must be a string, a date or a number."
        )
    return "number" if is_number.any() else "date" if is_date.any() else "category"


def _as_dates(name: str, codes: np.ndarray, texts: list[str]) -> DateCells | None:
    """pandas leaves the dates of a CSV file as text."""
    if not dates_among([text.strip() for text in texts[:: len(texts) // 200 + 1]]):
        return None
    return as_dates(TextCells.coded([*texts, ""], codes % (len(texts) + 1)), _location(name))


def _location(name: str) -> Location:
    advice = "Convert the column with pandas.to_datetime, or fit with it in `categorical`."
    return Location(name, lambda row: f"Row {row} (counting from 0), column {name!r}", advice)


def _refuse_numbers_as_text(name: str, texts: list[str]) -> None:
    """One stray "?" makes pandas read a whole column of measurements as text."""
    if not any(text[-1:].isdigit() for text in texts[:1000]):
        return
    numbers = pd.to_numeric(np.array(texts[:1000], dtype=object), errors="coerce")
    finite = np.isfinite(numbers)
    strays = [text for text, is_number in zip(texts, finite, strict=False) if not is_number]
    spoilt = [bool(_SPOILER.fullmatch(text.strip())) for text in strays]
    fractions = (numbers[finite] % 1).any()
    if len(texts) >= _FEWEST_MEASUREMENTS:
        measured = finite.mean() >= 0.9 and (fractions or any(spoilt))
    else:
        measured = fractions and any(spoilt) and all(spoilt)
    if measured:
        raise InputError(
            f"Column {name!r} holds numbers as text"
            + (f", beside {strays[0][:60]!r}" if strays else "")
            + ". Convert it with pandas.to_numeric or read the file with nearkin.read_table; if "
            "they are codes, name the column in `categorical`."
        )


def _numbers(values: Values, name: str) -> Floats:
    if isinstance(values, np.ndarray):
        return values.astype(np.float64, copy=False)
    if values.dtype.kind in "iufb":
        return values.to_numpy(np.float64, na_value=np.nan)
    if infer_dtype(values, skipna=True) in _DURATION_TYPES:
        values = pd.to_timedelta(values).dt.total_seconds()
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, True, np.nan)
    unread = np.flatnonzero(np.isnan(numbers) & values.notna().to_numpy())
    codes, texts = _distinct_texts(values.iloc[unread])
    # Times of day are numbers only in a column of nothing else.
    seconds = [clock_seconds(text.strip()) for text in texts] if np.isnan(numbers).all() else []
    for code, (text, time) in enumerate(zip_longest(texts, seconds)):
        if time is None and text.strip() not in EMPTY:
            held = f"{text[:60]!r} in column {name!r}, which needs a number"
            advice = "Correct the cell, or fit with the column in `categorical`."
            raise bad_cell(unread[codes == code][0], held, advice)
    if seconds:
        numbers[unread] = np.array(seconds, dtype=np.float64)[codes]
    return numbers


def _distinct_texts(values: Values) -> tuple[np.ndarray, list[str]]:
    """Each value's position among the distinct values (-1 if missing), and those as text."""
    array: Any = values if isinstance(values, np.ndarray) else values.array
    if isinstance(array, pd.Categorical) and len(array.categories) <= len(array):
        codes, distinct = array.codes, array.categories
    else:
        codes, distinct = pd.factorize(array) if array is values else array.factorize()
    return codes, [value if type(value) is str else _text(value) for value in distinct.tolist()]


def _text(value: Any) -> str:
    # One missing cell turns a frame's whole numbers into floats, and 3.0 is still category 3.
    if isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer():
        return str(int(float(value)))
    return str(value)


def _loosely(text: str) -> str | float:
    """What is left of a category without spacing, letter case or the spelling of a number."""
    plain = folded(text)
    spelt = plain.replace(",", ".") if _DECIMAL_COMMA.fullmatch(plain) else plain
    try:
        number = float({"true": "1", "false": "0"}.get(plain, spelt))
    except ValueError:
        return plain
    return number if abs(number) < LARGEST_EXACT else plain
