"""Telling columns that only label rows from measurements.

Such a column differs in nearly every row. Text that does so is a label, and so are numbers that
were handed out in turn. Other whole numbers may be either, and only then does the name count.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import pdtr

from nearkin.arrays import Floats
from nearkin.tables.chance import chance_level
from nearkin.tables.copies import MIN_DISTINCT_ROWS
from nearkin.tables.names import names_an_identifier
from nearkin.tables.periods import may_be_periods

_COUNTER_NAME = re.compile(
    r"(?:row|line|obs|observation|serial|s|sl|sr)?[\W_]*"
    r"(?:no|nr|num|number|index|idx|#)\.?|row|rownames|case|record|obs|unnamed: 0",
    re.IGNORECASE,
)
_NEARLY_ALL = 0.9
# In a handful of rows, any column may happen to differ in each.
_HANDFUL = 8
# A column may have this many rows to a value, or values in its span to a row.
_SPARSEST = 5
_OLDEST = 120


def identifier_reason(name: str, column: pd.Series, distinct_rows: Callable[[], int]) -> str | None:
    is_text, filled = isinstance(column.dtype, pd.CategoricalDtype), column.dropna()
    if 2 * len(filled) < len(column) or not (is_text or _are_whole(filled.to_numpy())):
        return None
    distinct = filled.drop_duplicates()
    if not nearly_all_differ(len(distinct), len(filled)):
        # Where whole rows were copied, their identifiers were copied with them.
        few = len(distinct) < max(MIN_DISTINCT_ROWS, len(filled) / _SPARSEST)
        if few or not nearly_all_differ(len(distinct), distinct_rows()):
            return None
        filled = distinct
    if len(filled) < 3:
        return None
    if is_text and len(filled) >= _HANDFUL:
        return "an identifier whose text differs in nearly every row"
    values = filled.to_numpy()
    if not is_text and _counts_rows(values):
        return "a row number"
    if not name or names_an_identifier(name):
        return "an identifier, by its name, that differs in nearly every row"
    counts = not is_text and ((np.diff(values) > 0).all() or _are_dense(values))
    return "a row number, by its name" if counts and _COUNTER_NAME.fullmatch(name) else None


def nearly_all_differ(n_values: int, n_rows: int) -> bool:
    """If so, a column labels rows. If not, it may label groups of them."""
    return n_values >= _NEARLY_ALL * n_rows


def _are_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind == "f" and not any((part % 1).any() for part in (values[:9], values))


def _are_dense(values: Floats) -> bool:
    return bool(np.ptp(values) < _SPARSEST * len(values))


def _counts_rows(values: Floats) -> bool:
    """Whether so many measurements in so short a span would have had more repeats."""
    distinct, rows, span = np.unique(values), len(values), np.ptp(values) + 1
    # Doses, ages and periods may be set out at even steps.
    ages = distinct[0] > _SPARSEST and distinct[-1] <= _OLDEST
    if not _are_dense(values) or np.diff(distinct).min() > 1 or ages or may_be_periods(values):
        return False
    if rows >= _HANDFUL and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return True
    expected = rows - span * (1 - (1 - 1 / span) ** rows)
    # Stricter than most tests, since a measurement that is left out costs accuracy.
    return bool(pdtr(rows - len(distinct), expected) < chance_level(rows))
