"""Arrow's types as cells: numbers, dates, lists of numbers, and text for all the others."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from nearkin.io.formats.source import spell
from nearkin.tables.parsing.cells import LARGEST_EXACT, Cells, TextCells
from nearkin.tables.parsing.dates import DATE_TYPE


def cells_of(array: Any, as_text: bool) -> Cells:
    if isinstance(array, pa.ExtensionArray) and types.is_nested(array.type.storage_type):
        array = array.storage
    kind = array.type
    if types.is_timestamp(kind) or types.is_date(kind):
        values = array.to_numpy(zero_copy_only=False).astype(DATE_TYPE)
    elif types.is_duration(kind):
        values = array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    elif _is_number(kind):
        values = _floats(array)
        whole = types.is_integer(kind) or (types.is_decimal(kind) and kind.scale == 0)
        if whole and (np.abs(values) >= LARGEST_EXACT).any():
            return _text(array.cast("string"))
    elif types.is_nested(kind) and _is_number(getattr(kind, "value_type", kind)):
        return array.cast(pa.large_list(pa.float64()), safe=False).to_numpy(zero_copy_only=False)
    else:
        return _text(array)
    if not as_text:
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    return TextCells.coded(map(spell, distinct.tolist()), codes)


def _is_number(kind: Any) -> bool:
    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)


def _floats(array: Any) -> np.ndarray:
    if types.is_decimal(array.type):  # Arrow's direct cast can miss the nearest float.
        array = array.cast("string").cast("float64")
    return array.to_numpy(zero_copy_only=False).astype(np.float64)


def _text(array: Any) -> TextCells:
    try:
        coded = array if types.is_dictionary(array.type) else array.dictionary_encode()
        codes, used = pd.factorize(coded.indices.cast("int64").fill_null(-1).to_numpy())
        values = coded.dictionary.take(pa.array(used, mask=used < 0)).to_pylist()
    except pa.ArrowNotImplementedError:  # lists, maps, views and extension types
        return TextCells.of(list(map(spell, array.to_pylist())))
    return TextCells.coded(map(spell, values), codes)
