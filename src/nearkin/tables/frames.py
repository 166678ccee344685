"""Any table that users pass, as either a numeric matrix or a pandas frame."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.utils import check_array

from nearkin.arrays import Ints
from nearkin.dense import dense
from nearkin.errors import InputError
from nearkin.limits import MAX_COLUMNS
from nearkin.tables.columns import Column
from nearkin.tables.parsing.cells import LARGEST_EXACT
from nearkin.tables.zones import zone_named

NUMERIC_KINDS = "iuf"
FEW_ROWS = 16
"""pandas hands over all the cells of so few rows sooner than it does their columns."""
_FEW_COLUMNS = 200
"""Reading so many cells one by one is quicker than asking pandas for their types."""


@dataclass(frozen=True, eq=False)
class InputTable:
    data: np.ndarray | pd.DataFrame
    names: list[str] | None
    """None for an array, whose columns are known by position."""

    def column(self, position: int) -> np.ndarray | pd.Series:
        if isinstance(self.data, np.ndarray):
            return self.data[:, position]
        few = len(self.data) <= FEW_ROWS
        column = self.data.iloc[:, position] if few else self._series[position]
        if isinstance(column.dtype, pd.ArrowDtype) and "_view" in column.dtype.name:
            return pd.Series(list(column.array), dtype=object)  # pandas can do little else with it.
        return column.to_numpy() if _is_plain_number(column.dtype) else column

    @cached_property
    def _series(self) -> list[pd.Series]:
        return [column for _, column in cast(pd.DataFrame, self.data).items()]


@dataclass(frozen=True, eq=False)
class CodedTable(InputTable):
    """A table already read into cells, so that many folds of it need not each read it again.

    Estimators take it in place of X, and learn from its rows exactly what they would from X's.
    """

    data: np.ndarray
    columns: tuple[Column, ...]

    def take(self, rows: Ints) -> "CodedTable":
        return CodedTable(self.data.take(rows, axis=0), self.names, self.columns)


def as_table(X: Any) -> InputTable:
    if isinstance(X, InputTable):
        return X
    if isinstance(X := eager(X), pd.DataFrame):
        table = _from_pandas(X)
    elif _has_named_fields(X):
        one_row = isinstance(X, dict) and not any(map(is_list_like, X.values()))
        table = _from_pandas(pd.DataFrame([X] if one_row else X))
    elif not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        table = _from_pandas(pd.DataFrame({c.name: to_pandas(c) for c in frame.iter_columns()}))
    else:
        table = _from_array(dense(X))
    if table.data.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"The table has {table.data.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}."
        )
    return table


def eager(X: Any) -> Any:
    """A frame of a kind that narwhals reads, where X is a frame at all."""
    arrow = nw.dependencies.get_pyarrow()
    if arrow and isinstance(X, arrow.RecordBatch):
        return arrow.Table.from_batches([X])
    plain = isinstance(X, np.ndarray | pd.DataFrame)
    if not plain and isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise InputError(
            f"X is a lazy {type(X).__name__}. Collect it first, as with .collect() or .compute()."
        )
    return X


def as_series(values: Any) -> Any:
    """A column of polars or Arrow as one of pandas; anything else as it is."""
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    if isinstance(values, pd.Series) or not nw.dependencies.is_into_series(values):
        return values
    column = nw.from_native(values, series_only=True)
    return to_pandas(column).rename(column.name or None)


def as_rows(X: Any) -> Any:
    """`frame.iloc[3]` is how people ask for one row."""
    return pd.DataFrame([X]).infer_objects() if isinstance(X, pd.Series) else X


def _has_named_fields(X: Any) -> bool:
    """A dict of columns or of one row's cells, a list of rows as dicts, or a structured array."""
    if isinstance(X, np.ndarray):
        return X.dtype.names is not None
    # SciPy's sparse DOK matrix is a dict too.
    return type(X) is dict or (isinstance(X, list) and bool(X) and isinstance(X[0], dict))


def _from_pandas(frame: pd.DataFrame) -> InputTable:
    names = [str(name) for name in frame.columns.tolist()]
    if 0 in frame.shape:
        check_array(np.empty(frame.shape))
    if len(set(names)) < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise InputError(f"Several columns are called {repeated!r}. Give each its own name.")
    if len(frame) == 1 and len(names) <= _FEW_COLUMNS:
        return InputTable(frame, names)
    if all(_is_plain_number(dtype) for dtype in set(frame.dtypes.tolist())):
        matrix = frame.to_numpy()
        # Whole numbers past 2**53 may be category codes, which a cast to float would merge.
        if matrix.dtype.kind != "f" or not (np.abs(matrix[:1000]) > LARGEST_EXACT).any():
            return InputTable(matrix, names)
    return InputTable(frame, names)


def _is_plain_number(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in NUMERIC_KINDS


def to_pandas(column: nw.Series[Any]) -> pd.Series:
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Series(column.to_list(), dtype="category")
    values = column.to_numpy()
    has_null = column.dtype.is_integer() and values.dtype.kind == "f"
    if has_null and (np.abs(values) >= LARGEST_EXACT).any():  # As floats, codes would merge.
        return pd.Series(pd.array(column.to_list()))
    if (name := getattr(column.dtype, "time_zone", None)) and (zone := zone_named(name)):
        return pd.Series(values).dt.tz_localize("UTC").dt.tz_convert(zone)
    if values.ndim == 1:
        return pd.Series(values)
    return pd.Series(list(values), dtype=object).mask(column.is_null().to_numpy())


def _from_array(X: Any) -> InputTable:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in NUMERIC_KINDS:
        return InputTable(X, None)
    if isinstance(X, np.ma.MaskedArray):
        X = pd.DataFrame(X).to_numpy()
    array = check_array(X, dtype=None, ensure_all_finite=False)
    if array.dtype.kind in NUMERIC_KINDS:
        return InputTable(array, None)
    if array.dtype.kind in "US":
        # NumPy turns a whole table into text if one column is; give the numbers back.
        frame = pd.DataFrame(X if isinstance(X, list | tuple) else array.astype(str))
        return InputTable(frame.apply(_numbers_if_all_are), None)
    return InputTable(pd.DataFrame(array), None)


def _numbers_if_all_are(column: pd.Series) -> pd.Series:
    try:
        return column.astype(np.float64)
    except ValueError:
        return column
