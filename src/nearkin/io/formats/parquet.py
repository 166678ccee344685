"""Parquet, read a batch of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.errors import InputError, import_extra
from nearkin.io.formats.source import (
    Block,
    Request,
    Source,
    block_rows,
    long_cell,
    spell,
    too_large,
)
from nearkin.io.layout import Layout, check_width, column_names
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_UNPACKED_TABLE_BYTES
from nearkin.render.text import quoted
from nearkin.tables.parsing.cells import Cells, TextCells
from nearkin.tables.parsing.dates import DATE_TYPE
from nearkin.tables.parsing.kinds import FEW_CODES


def open_parquet(path: Path) -> Source:
    reader = _Reader(path)
    source = Source(reader.layout, reader.blocks, reader.metadata.num_rows)
    types = {at: str(field.type) for at, field in enumerate(reader.fields)}
    texts = source.sample([at for at, kind in types.items() if kind.endswith("string")])
    codes = {at for at, text in texts.items() if _are_digit_codes(text)}
    declared = {at for at, kind in types.items() if kind.startswith("dictionary")}
    return replace(source, categorical=frozenset(codes | declared))


def _are_digit_codes(text: TextCells) -> bool:
    """Whole numbers that were stored as text on purpose: they are few, or start with zeros."""
    words = list(filter(None, text.words))
    padded = any(len(word) > 1 and word[0] == "0" for word in words)
    return all(map(str.isdecimal, words)) and (padded or 0 < len(words) <= FEW_CODES)


class _Reader:
    def __init__(self, path: Path) -> None:
        self.parquet = import_extra("pyarrow.parquet", "parquet", "Reading Parquet")
        self.arrow = import_extra("pyarrow", "parquet", "Reading Parquet")
        self.path, self.layout = path, Layout(str(path), "Parquet", decimal=".")
        with self._undamaged(), self.parquet.ParquetFile(path) as file:
            self.metadata = file.metadata
            check_width(self.metadata.num_columns, str(path))
            self._check_size()
            # pandas stores an index that has no name as a column of this name.
            self.fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
        names = column_names([field.name for field in self.fields], str(path))
        self.layout = replace(self.layout, names=names)

    def blocks(self, request: Request) -> Iterator[Block]:
        stored = {at: self.fields[at].name for at in (*request.columns, *request.carried)}
        texts = [name for at, name in stored.items() if "string" in str(self.fields[at].type)]
        # Texts stay packed as dictionaries, and no row group is fetched whole.
        settings = {"read_dictionary": texts, "buffer_size": 2**16, "pre_buffer": False}
        for at in stored:
            self._check_type(at)
        done = 0
        with self._undamaged(), self.parquet.ParquetFile(self.path, **settings) as file:
            size = block_rows(request, len(stored))
            for batch in file.iter_batches(size, columns=list(stored.values()), use_threads=False):
                lines = np.arange(done + 1, done + 1 + batch.num_rows)
                cells = {
                    at: self._cells(batch[stored[at]], at in request.as_text, at, done)
                    for at in request.columns
                }
                carried = {at: self._stored(batch[stored[at]]) for at in request.carried}
                no_rows = np.zeros(len(lines), dtype=bool)
                yield Block(cells, lines, no_rows, no_rows, carried)
                done += batch.num_rows

    def _stored(self, array: Any) -> Any:
        if self.arrow.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        return pd.arrays.ArrowExtensionArray(array)

    def _cells(self, array: Any, as_text: bool, at: int, above: int) -> Cells:
        types, kind = self.arrow.types, array.type
        if types.is_timestamp(kind) or types.is_date(kind):
            if not as_text:
                return array.to_numpy(zero_copy_only=False).astype(DATE_TYPE)
        elif types.is_duration(kind):
            seconds = array.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
            return self._cells(self.arrow.array(seconds), as_text, at, above)
        elif types.is_decimal(kind):
            array = array.cast("string")
        elif types.is_integer(kind) or types.is_floating(kind):
            if not as_text:
                return array.to_numpy(zero_copy_only=False).astype(np.float64)
            array = array.cast("float64") if types.is_floating(kind) else array
        if types.is_null(kind):
            array = array.cast("string")
        if not types.is_dictionary(array.type):
            array = array.dictionary_encode()
        codes, used = pd.factorize(array.indices.cast("int64").fill_null(-1).to_numpy())
        values = array.dictionary.take(self.arrow.array(used, mask=used < 0)).to_pylist()
        texts = [spell(value) for value in values]
        if max(map(len, texts), default=0) > MAX_CELL_CHARACTERS:
            row = int(np.argmax(codes == np.argmax(list(map(len, texts)))))
            raise long_cell(self.layout.where(above + row + 1, self.layout.names[at]))
        return TextCells.coded(texts, codes)

    def _check_type(self, at: int) -> None:
        kind = self.fields[at].type
        if self.arrow.types.is_nested(kind) or "binary" in str(kind) or "extension" in str(kind):
            name = quoted(self.layout.names[at])
            raise InputError(
                f"{self.path}, column {name} holds {quoted(kind)} values, which are not numbers, "
                f"dates or text. Leave it out with --drop {name}, or save the table without it."
            )

    def _check_size(self) -> None:
        unpacked = 0
        for group in map(self.metadata.row_group, range(self.metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                size = chunk.total_uncompressed_size
                # A character takes at most four bytes, and statistics may repeat a cell twice.
                if size > (12 * MAX_CELL_CHARACTERS + 1_000) * max(chunk.num_values, 1):
                    raise long_cell(f"{self.path}, column {quoted(chunk.path_in_schema)}")
                unpacked += max(size, 8 * chunk.num_values)
        if unpacked > MAX_UNPACKED_TABLE_BYTES:
            raise too_large(str(self.path), MAX_UNPACKED_TABLE_BYTES)

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except (self.arrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
            raise InputError(
                f"{self.path} is a damaged or incomplete Parquet file ({quoted(error)}). "
                "Fetch or write it again."
            ) from None
