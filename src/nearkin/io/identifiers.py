"""Telling columns that only label rows from measurements."""

import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nearkin.errors import notify
from nearkin.io.layout import unnamed
from nearkin.limits import MAX_LEVELS
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.names import names_an_identifier
from nearkin.tables.texts import are_phrases

_COUNTER_NAME = re.compile(
    r"(?:row|line|obs|observation|serial|s|sl|sr)?[\W_]*"
    r"(?:no|nr|num|number|index|idx|#)\.?|row|rownames|case|record|obs|unnamed: 0|",
    re.IGNORECASE,
)
_NEARLY_ALL = 0.9
_MANY_ROWS = 30
_MOST_COPIES = 5
_GLANCE = 10_000


def left_out_identifiers(X: pd.DataFrame, kept: Collection[str], header: bool) -> dict[str, str]:
    """The columns to leave out as identifiers, each with the reason. The user is told."""
    distinct_rows = cache(lambda: len(X) - int(X.select_dtypes(exclude=object).duplicated().sum()))
    # A header that names every column but the first stands above a frame's index.
    names = {name: "" if header and name == unnamed(0) else name for name in X if name not in kept}
    found = {name: why for name in names if (why := _reason(names[name], X[name], distinct_rows))}
    if found and len(found) == X.shape[1]:
        notify(
            f"Kept {quoted_list(found)}, which may only label the rows, as there is nothing else."
        )
        return {}
    for name, why in zip(map(quoted, found), found.values(), strict=True):
        notify(f"Left out column {name} as {why}. To learn from it, use --keep {name}.")
    return found


def find_phrases(X: pd.DataFrame) -> set[str]:
    """Titles, names and comments differ in nearly every row too, but can be read."""
    levels = {name: column.cat.categories for name, column in X.select_dtypes("category").items()}
    return {
        name
        for name, texts in levels.items()
        if len(texts) <= MAX_LEVELS and not names_an_identifier(name) and are_phrases(sorted(texts))
    }


def _reason(name: str, column: pd.Series, distinct_rows: Callable[[], int]) -> str | None:
    is_text = isinstance(column.dtype, pd.CategoricalDtype)
    filled = column.dropna()
    if 2 * len(filled) < len(column) or not (is_text or _are_varied_and_whole(filled.to_numpy())):
        return None
    judge = _text_reason if is_text else _number_reason
    distinct = filled.drop_duplicates()
    if len(distinct) >= _NEARLY_ALL * len(filled):
        return judge(name, filled.to_numpy())
    # Where whole rows were copied, their identifiers were copied with them.
    if len(distinct) < max(_MANY_ROWS, len(filled) / _MOST_COPIES):
        return None
    reason = judge(name, distinct.to_numpy())
    return reason if reason and len(distinct) >= _NEARLY_ALL * distinct_rows() else None


def _are_varied_and_whole(values: NDArray[Any]) -> bool:
    glance = values[:_GLANCE]
    return bool(
        values.dtype.kind == "f"
        and (glance == glance.round()).all()
        and _MOST_COPIES * len(pd.unique(glance)) >= len(glance)
        and (values == values.round()).all()
    )


def _text_reason(name: str, values: NDArray[Any]) -> str | None:
    # In a handful of rows, any category may happen to differ in each.
    enough = len(values) >= (3 if names_an_identifier(name) else 8)
    return "an identifier whose text differs in nearly every row" if enough else None


def _number_reason(name: str, values: NDArray[Any]) -> str | None:
    if len(values) < 3:
        return None
    if _counts_rows(name, values):
        return "a row number"
    named = names_an_identifier(name) or (not name and len(values) >= _MANY_ROWS)
    return "an identifier whose number differs in nearly every row" if named else None


def _counts_rows(name: str, values: NDArray[Any]) -> bool:
    """Whether whole numbers that nearly all differ were handed out in turn, and not measured."""
    rows, low, span = len(values), values.min(), np.ptp(values) + 1
    steps, named = np.diff(values), bool(_COUNTER_NAME.fullmatch(name))
    rising, hinted = bool((steps > 0).all()), named or name == unnamed(0)
    if named and rising and rows >= _MANY_ROWS:
        return True
    if low >= 1500 and low + span <= 2200:  # years
        return False
    # The less the name says, the more rows it takes to rule out a measurement that rises by ones.
    if span == rows and low in (0, 1):
        return rows >= (5 if hinted and rising else 12 if rising or hinted else _MANY_ROWS)
    if span == rows:
        return rows >= (8 if hinted else 12 if rising and low >= 1000 else 100)
    # Some rows of a numbered table. So many measurements in so short a span would have repeats.
    if np.mean(steps == 1) >= 0.7:
        return rows >= (_MANY_ROWS if hinted or low <= 5 else 100)
    if rows < _MANY_ROWS or span > 4 * rows or len(pd.unique(values)) < rows:
        return False
    if hinted:
        return bool(rising or rows**2 >= 16 * span)
    # A dose or a time may have been set at even steps.
    return bool(rows**2 >= 40 * span and np.ptp(np.diff(np.sort(values))) > 0)
