"""Writing values into the gaps of a user's table, in the types that its columns have."""

from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from nearkin.arrays import Floats, Ints
from nearkin.tables.columns import Column, learn_column
from nearkin.tables.frames import InputTable, as_table, eager
from nearkin.tables.periods import DIGIT_DATES
from nearkin.tables.schema import Schema

Fills = dict[int, tuple[Ints, np.ndarray]]
"""By position in a schema: rows, and numbers, dates in seconds, or categories as given."""


def typed_levels(table: InputTable, schema: Schema) -> dict[int, list[Any]]:
    """By position, a value as it was given for each distinct cell, ascending: of whole numbers, of
    categories that were not text, and of dates and times that were text or digits."""
    typed = {}
    for at, column in enumerate(schema.columns):
        given, is_category = pd.Series(table.column(at)), column.shown_kind == "category"
        as_given = is_category or column.date_order in DIGIT_DATES
        if column.kind == "number" and infer_dtype(given).startswith(("integer", "floating")):
            sizes = np.abs(column.cells(given))
            if not ((sizes % 1 > 0) | (sizes >= 2**64)).any():
                whole = given.dropna().drop_duplicates().sort_values()
                typed[at] = list(map(int, whole[~whole.astype(float).duplicated()]))
        elif as_given or (column.kind != "category" and given.dtype.kind in "OU"):
            distinct = given.dropna().drop_duplicates()
            reader = learn_column(column.name, distinct, True)[0] if is_category else column
            cells = reader.cells(distinct)
            present = ~np.isnan(cells)
            first = np.unique(cells[present], return_index=True)[1]
            values = distinct[present].iloc[first].tolist()
            kept = int | float | bytes if as_given else str
            if values and all(isinstance(value, kept) for value in values):
                typed[at] = values
    return typed


def as_values(column: Column, typed: list[Any] | None, cells: Floats, known: Floats) -> np.ndarray:
    """Voted cells as a column's values. A date is the nearest that is `known`, so that days stay
    whole days and text keeps its spelling."""
    if column.levels:
        return np.array(typed or column.levels, dtype=object)[cells.astype(np.int64)]
    if typed:
        return np.array(typed, dtype=object)[nearest(np.unique(known), cells)]
    return known[nearest(known, cells)] if column.kind == "date" else cells


def nearest(values: Floats, wanted: Floats) -> Ints:
    distinct, first = np.unique(values, return_index=True)
    return first[np.searchsorted(distinct[:-1] / 2 + distinct[1:] / 2, wanted)]


def with_fills(X: Any, schema: Schema, fills: Fills) -> Any:
    """The schema's columns of X, as an array or in X's kind of frame."""
    table = as_table(X := eager(X))
    sources = schema.locate(table).tolist()
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(table.data, columns=table.names)
    columns = [frame.iloc[:, source] for source in sources]
    for at, (rows, values) in fills.items():
        columns[at] = filled(columns[at], schema.columns[at].kind, rows, values)
    if isinstance(X, pd.DataFrame) or not nw.dependencies.is_into_dataframe(X):
        result = pd.concat(columns, axis=1)
        return result.to_numpy() if table.names is None else result
    given = nw.from_native(X, eager_only=True)
    changed = [_scattered(given[:, sources[at]], fills[at][0], columns[at]) for at in fills]
    return given.with_columns(*changed)[:, sources].to_native()


def filled(column: pd.Series, kind: str, rows: Ints, values: np.ndarray) -> pd.Series:
    dtype, column = column.dtype, column.copy()
    new: Any = pd.Series(values).infer_objects()
    if new.dtype.kind == "f" and dtype.kind not in "iuf":
        new = _typed_like(new, column, kind)
    if isinstance(dtype, pd.CategoricalDtype):
        if kind == "category":  # The bins of `pandas.cut` are known by their text.
            spelt = {str(level): level for level in dtype.categories}
            new = pd.Series([spelt.get(value, value) for value in new])
        column = column.cat.add_categories(pd.Index(new.unique()).difference(dtype.categories))
    elif isinstance(dtype, pd.StringDtype):
        new = new.astype(str)
    elif dtype.kind in "iuf" and new.dtype.kind in "iuf":
        new = (new if dtype.kind == "f" else new.round()).astype(dtype)
    elif dtype.kind not in (new.dtype.kind, "b") and not isinstance(dtype, pd.ArrowDtype):
        column = column.astype(object)
    column.iloc[rows] = new.array
    return column


def _typed_like(numbers: pd.Series, column: pd.Series, kind: str) -> pd.Series:
    """Decimals, dates, times and durations of the type that `column` holds. Other numbers stay."""
    example = next(iter(column.dropna()[:1]), None)
    if isinstance(example, Decimal):
        return numbers.map(lambda number: Decimal(number).quantize(example))
    if column.dtype.kind == "m" or isinstance(example, timedelta):
        return pd.to_timedelta(numbers.round(), unit="s")
    if kind != "date" and not isinstance(example, time):
        return numbers
    moments = pd.to_datetime(numbers.round(), unit="s", utc=True)
    moments = moments.dt.tz_convert(getattr(column.dtype, "tz", None))
    if isinstance(column.dtype, pd.PeriodDtype):
        return moments.dt.to_period(column.dtype.freq)
    if isinstance(example, time):
        return moments.dt.time
    return moments.dt.date if type(example) is date else moments


def _scattered(given: nw.Series[Any], rows: Ints, column: pd.Series) -> nw.Series[Any]:
    """Only the fills come from pandas, which would not give every other cell back as it was."""
    whole, native = given.dtype.is_integer(), given.to_native()
    values = [round(value) if whole else value for value in column.iloc[rows].tolist()]
    if not given.implementation.is_pyarrow():
        new = nw.new_series(given.name, values, backend=given.implementation)
        return given.scatter(rows.tolist(), new.cast(given.dtype))
    # Arrow cannot scatter into every type.
    arrow, cells = nw.get_native_namespace(given), np.array(given.to_list(), dtype=object)
    cells[rows] = values if whole else arrow.array(values).cast(native.type).to_pylist()
    scattered = nw.from_native(arrow.chunked_array([cells], native.type), series_only=True)
    return scattered.alias(given.name)
