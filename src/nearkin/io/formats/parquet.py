"""A Parquet file, or a folder of them, read a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from nearkin.errors import InputError
from nearkin.io.formats.parquet_cells import cells_of
from nearkin.io.formats.source import (
    Block,
    Request,
    Source,
    block_rows,
    check_unpacked,
    long_cell,
    refusing_damage,
)
from nearkin.io.layout import Layout, check_width, column_names
from nearkin.io.parts import partition_values, table_parts
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_UNPACKED_TABLE_BYTES
from nearkin.render.text import quoted
from nearkin.tables.parsing.cells import FEW_CODES, TextCells

# What pandas and Dask call an index that has no name.
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")


def open_parquet(path: Path, decimal: str | None) -> Source:
    if (path / "_delta_log").exists():
        raise InputError(
            f"{path} is a Delta Lake table, whose files may hold deleted rows. Save it as Parquet."
        )
    parts = [_File(file, path) for file in table_parts(path)]
    parts = [part for part in parts if part.metadata.num_rows] or parts
    schema = _shared_schema(parts)
    names = column_names(schema.names, str(path))
    layout = Layout(str(path), "Parquet", names, decimal=decimal or ".")

    def blocks(request: Request) -> Iterator[Block]:
        fields = {at: schema.field(at) for at in (*request.columns, *request.carried)}
        done = 0
        for part in parts:
            for count, arrays in part.batches(fields, block_rows(request, len(fields))):
                lines = np.arange(done, done + count) + 1
                cells = {at: cells_of(arrays[at], at in request.as_text) for at in request.columns}
                for at, text in cells.items():
                    if isinstance(text, TextCells) and (long := _too_long(text)).any():
                        raise long_cell(layout.where(lines[long.argmax()], names[at]))
                carried = {at: _stored(arrays[at]) for at in request.carried}
                plain = np.zeros(count, bool)
                yield Block(cells, lines, plain, plain, carried=carried)
                done += count

    source = Source(layout, blocks, sum(part.metadata.num_rows for part in parts))
    first, stored = parts[0], dict(enumerate(schema))
    texts = [at for at, field in stored.items() if "string" in str(field.type)]
    sample = source.sample([at for at in texts if stored[at].name not in first.partition])
    codes = {at for at, text in sample.items() if _are_digit_codes(text)}
    declared = {
        at
        for at, field in stored.items()
        if pa.types.is_dictionary(field.type) or field.name in first.categorical
    }
    return replace(source, categorical=frozenset(codes | declared))


def _shared_schema(parts: list["_File"]) -> Any:
    """A writer that sees one part at a time may store its numbers or its gaps in another type."""
    schema = parts[0].schema
    for part in parts[1:]:
        try:
            if odd := set(schema.names) ^ set(part.schema.names):
                raise ValueError(f"only one has the column {min(odd)}")
            schema = pa.unify_schemas([schema, part.schema], promote_options="permissive")
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{parts[0].path} and {part.path} are not parts of one table ({quoted(error)}). "
                "Give one file, or a folder whose files have the same columns."
            ) from None
    return schema


def _are_digit_codes(text: TextCells) -> bool:
    """Whole numbers that were stored as text on purpose: they are few, or start with zeros."""
    words = list(filter(None, text.words))
    padded = any(len(word) > 1 and word[0] == "0" for word in words)
    return all(map(str.isdecimal, words)) and (padded or 0 < len(words) <= FEW_CODES)


def _too_long(text: TextCells) -> np.ndarray:
    return (np.strings.str_len(text.distinct) > MAX_CELL_CHARACTERS)[text.codes]


def _stored(array: Any) -> Any:
    plain = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    return pd.arrays.ArrowExtensionArray(plain)


class _File:
    """One file, with the columns that its folders' names and pandas' notes hold for it."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.path = path
        with self._opened() as file:
            self.metadata, stored = file.metadata, file.schema_arrow
        check_width(self.metadata.num_columns, str(path))
        if repeated := [name for name, count in Counter(stored.names).items() if count > 1]:
            raise InputError(f"{path} has two columns called {quoted(repeated[0])}. Rename one.")
        self.delta_encoded = self._checked_chunks()
        notes = stored.pandas_metadata or {"columns": [], "index_columns": []}
        noted = {one.get("field_name"): one for one in notes["columns"]}
        self.categorical = {
            key for key, one in noted.items() if one["pandas_type"] == "categorical"
        }
        dtypes = {name: str(one["numpy_type"]) for name, one in noted.items()}
        self.periods = {name: dtype for name, dtype in dtypes.items() if dtype.startswith("period")}
        index = notes["index_columns"]
        ranges = (one for one in index if isinstance(one, dict) and one["name"] is not None)
        self.ranges = {str(one["name"]): one for one in ranges if one["name"] not in stored.names}
        values = partition_values(path, folder).items()
        self.partition = {name: value for name, value in values if name not in stored.names}
        fields = [pa.field(name, pa.int64()) for name in self.ranges]
        fields += [pa.field(name, pa.string()) for name in self.partition]
        for field in stored:
            if not field.name.startswith(_UNNAMED_INDEX):
                fields.append(field.with_type(pa.date64()) if field.name in self.periods else field)
        # The index is stored last, but stands first. Partitions go back to their places.
        places = {name: -1 if name in index else at for at, name in enumerate(noted)}
        fields.sort(key=lambda field: places.get(field.name, -1))
        self.schema = pa.schema(leaf for field in fields for leaf in _leaves(field))

    def batches(self, fields: dict[int, Any], size: int) -> Iterator[tuple[int, dict[int, Any]]]:
        """The number of rows in each batch, and its columns in the types of `fields`."""
        names = {one.name for one in fields.values()} - {*self.ranges, *self.partition}
        # Texts stay packed as dictionaries where pyarrow can do so.
        texts = [one.name for one in self.schema if one.type in (pa.string(), pa.large_string())]
        packed = names.intersection(texts) - self.delta_encoded
        done = 0
        with self._opened(read_dictionary=list(packed)) as file:
            for batch in file.iter_batches(size, columns=list(names), use_threads=False):
                rows = np.arange(done, done + batch.num_rows)
                table = pa.Table.from_batches([batch])
                while any(map(pa.types.is_struct, table.schema.types)):
                    table = table.flatten()
                yield len(rows), {at: self._column(table, one, rows) for at, one in fields.items()}
                done += len(rows)

    def _column(self, table: Any, field: Any, rows: np.ndarray) -> Any:
        name = field.name
        if name in self.partition:
            return pa.repeat(pa.scalar(self.partition[name], pa.string()), len(rows))
        if name in self.ranges:
            return pa.array(self.ranges[name]["start"] + self.ranges[name]["step"] * rows)
        array = table[name].chunk(0)
        if name in self.periods:
            periods = pd.api.types.pandas_dtype(self.periods[name]).__from_arrow__(array)
            return pa.array(periods.to_timestamp())
        return array if pa.types.is_dictionary(array.type) else array.cast(field.type, safe=False)

    def _checked_chunks(self) -> set[str]:
        """Refuse a file past a limit. Returns the columns that have a delta encoding."""
        unpacked, delta_encoded = 0, set()
        for group in map(self.metadata.row_group, range(self.metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                size = chunk.total_uncompressed_size
                # A character takes at most four bytes, and statistics may repeat a cell twice.
                if size > (12 * MAX_CELL_CHARACTERS + 1_000) * max(chunk.num_values, 1):
                    raise long_cell(f"{self.path}, column {quoted(chunk.path_in_schema)}")
                unpacked += max(size, 8 * chunk.num_values)
                if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
                    delta_encoded.add(chunk.path_in_schema)
        check_unpacked(self.path, unpacked, MAX_UNPACKED_TABLE_BYTES)
        return delta_encoded

    @contextmanager
    def _opened(self, **settings: Any) -> Iterator[Any]:
        # No row group is fetched whole. In nanoseconds, INT96 dates wrap outside 1677 to 2262.
        settings |= {"buffer_size": 2**16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
        faults = pa.ArrowException, OSError, UnicodeError, OverflowError
        with (
            refusing_damage(self.path, "Parquet file", *faults),
            ParquetFile(self.path, **settings) as file,
        ):
            yield file


def _leaves(field: Any) -> list[Any]:
    """The field itself, or for a struct its members, named as `address.city` is."""
    if not pa.types.is_struct(field.type):
        return [field]
    return [leaf for member in field.flatten() for leaf in _leaves(member)]
