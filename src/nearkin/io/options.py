"""Overrides for what the table reader would otherwise infer. Light enough for `--help`."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

from nearkin.errors import InputError, check_choice, check_whole

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table file. Whatever is left as None is inferred.

    Columns are given by name in any letter case, by position from 1, or as "last".
    """

    encoding: str | None = None
    separator: str | None = None  # one character, or a name in SEPARATORS
    header: bool | None = None
    skip: int | None = None  # lines above the table
    sheet: str | int | None = None  # a name, or a position from 1
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()  # further cell texts that mean "missing"
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()  # cells of these columns that are not numbers become missing

    def __post_init__(self) -> None:
        check_choice("header", self.header, (True, False, None))
        check_choice("decimal", self.decimal, (".", ",", None))
        check_choice("dates", self.dates, ("day-first", "month-first", None))
        check_whole("skip", self.skip, at_least=0, also=[None])
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        for name in ("missing", "categorical", "numeric"):
            given = getattr(self, name)
            several = isinstance(given, Iterable) and not isinstance(given, str)
            values = given if several else [] if given is None else [given]
            object.__setattr__(self, name, tuple(map(str, values)))


def _check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"encoding={encoding!r} is not known. Use a name such as utf-8, cp1252 or shift_jis."
        ) from None


def _separator(given: str) -> str:
    separator = {**SEPARATORS, "\\t": "\t"}.get(str(given).lower(), str(given))
    if len(separator) != 1 or separator in '"\r\n\0':
        raise InputError(
            f"separator={given!r} is not valid. Use one character, or one of: "
            f"{', '.join(SEPARATORS)}."
        )
    return separator
