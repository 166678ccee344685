"""The Dask frame of a table, with the types that the same files have on one machine."""

import os
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from pyarrow.dataset import ParquetFileFormat

from nearkin.errors import InputError
from nearkin.io.parts import partition_values, table_parts
from nearkin.tables.parsing.cells import TextCells
from nearkin.tables.parsing.kinds import are_codes
from nearkin.tables.parsing.numbers import NumberCells


def as_dask_frame(table: Any) -> dd.DataFrame:
    if isinstance(table, str | os.PathLike):
        return _read_parquet(table)
    if not isinstance(table, dd.DataFrame):
        raise InputError(
            f"Expected a Dask frame or the path of Parquet files, not a {type(table).__name__}."
        )
    return table


def _read_parquet(path: str | os.PathLike[str]) -> dd.DataFrame:
    """Dask would wrap far INT96 dates, and make categories of the numbers in folders' names."""
    folder = Path(path).expanduser()
    parts = table_parts(folder) if folder.is_dir() else []
    keys = pd.DataFrame([partition_values(part, folder) for part in parts], dtype=object)
    settings = {"format": ParquetFileFormat(coerce_int96_timestamp_unit="us")}
    # Dask passes the format on only if the partitioning is spelt out, even where there is none.
    settings["partitioning"] = {"flavor": "hive"}
    if len(keys.columns):
        settings["partitioning"]["schema"] = pa.schema(dict.fromkeys(keys, pa.string()))
    frame = dd.read_parquet(path, dataset=settings)
    return frame.astype({name: "float64" for name in keys if _are_numbers(keys[name].dropna())})


def _are_numbers(texts: pd.Series) -> bool:
    plain = pd.to_numeric(texts, errors="coerce").notna().all()
    return plain and not are_codes(NumberCells(TextCells.of(texts.to_numpy())))
