"""Writing values into the gaps of a user's table, in the types that its columns have."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from nearkin.arrays import Ints
from nearkin.tables.columns import learn_column
from nearkin.tables.frames import InputTable, as_table
from nearkin.tables.schema import Schema

Fills = dict[int, tuple[Ints, np.ndarray]]
"""By position in a schema: rows, and numbers, dates in seconds, or categories as given."""


def typed_levels(table: InputTable, schema: Schema) -> dict[int, list[Any]]:
    """By position, the levels of categories that were given as numbers or booleans, not text."""
    typed = {}
    for at, column in enumerate(schema.columns):
        if column.shown_kind == "category":
            distinct = pd.Series(table.column(at)).dropna().drop_duplicates()
            values = distinct.tolist()
            if values and all(isinstance(value, int | float) for value in values):
                codes = learn_column(column.name, distinct, True)[1]
                typed[at] = [values[first] for first in np.unique(codes, return_index=True)[1]]
    return typed


def with_fills(X: Any, schema: Schema, fills: Fills) -> Any:
    """The schema's columns of X, as an array or in X's kind of frame."""
    table = as_table(X)
    sources = schema.locate(table).tolist()
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(table.data, columns=table.names)
    columns = [frame.iloc[:, source] for source in sources]
    for at, (rows, values) in fills.items():
        columns[at] = filled(columns[at], schema.columns[at].kind, rows, values)
    if isinstance(X, pd.DataFrame) or not nw.dependencies.is_into_dataframe(X):
        result = pd.concat(columns, axis=1)
        return result.to_numpy() if table.names is None else result
    given = nw.from_native(X, eager_only=True)
    changed = [_like(given[:, sources[at]], columns[at]) for at in fills]
    return given.with_columns(*changed)[:, sources].to_native()


def filled(column: pd.Series, kind: str, rows: Ints, values: np.ndarray) -> pd.Series:
    dtype, column = column.dtype, column.copy()
    new: Any = pd.Series(values).infer_objects()
    if kind == "date":
        new = pd.to_datetime(new.round(), unit="s", utc=True)
        new = new.dt.tz_convert(getattr(dtype, "tz", None))
    elif dtype.kind == "m":
        new = pd.to_timedelta(new.round(), unit="s")
    if isinstance(dtype, pd.CategoricalDtype):
        column = column.cat.add_categories(pd.Index(new.unique()).difference(dtype.categories))
    elif isinstance(dtype, pd.StringDtype):
        new = new.astype(str)
    elif dtype.kind in "iuf" and new.dtype.kind in "iuf":
        new = (new if dtype.kind == "f" else new.round()).astype(dtype)
    elif dtype.kind not in (new.dtype.kind, "b"):
        column = column.astype(object)
    column.iloc[rows] = new.array
    return column


def _like(given: nw.Series[Any], column: pd.Series) -> nw.Series[Any]:
    values = (column.round() if given.dtype.is_integer() else column).tolist()
    return nw.new_series(given.name, values, backend=given.implementation).cast(given.dtype)
