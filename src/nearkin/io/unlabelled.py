"""A table with no target: its columns to compare rows by, and its cells as they were typed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError, notify
from nearkin.io.formats.source import Request, Source
from nearkin.io.identifiers import find_phrases, left_out_identifiers
from nearkin.io.options import ReadOptions
from nearkin.io.queries import QueryFile
from nearkin.io.sources import FilePath, data_blocks, open_source
from nearkin.io.table_format import TableFormat
from nearkin.io.tables import FileColumns, LoadedTable
from nearkin.limits import MAX_LEVELS
from nearkin.render.spreadsheet import PARQUET, Frames, safe_cell
from nearkin.render.text import counted
from nearkin.tables.filling import nearest
from nearkin.tables.names import names_an_identifier
from nearkin.tables.schema import Schema

_MOST_DECIMALS = 12
_WORD_OR_EMAIL = re.compile(r"\D+|\S+@\S+")


@dataclass(frozen=True, eq=False)
class UnlabelledTable:
    X: pd.DataFrame
    id_name: str | None
    loaded: LoadedTable
    source: Source

    @cached_property
    def typed(self) -> pd.DataFrame:
        """Every column and row of data, empty ones too; from Parquet, as stored."""
        names = self.source.layout.names
        blocks = data_blocks(self.source, Request([0], {0}, range(len(names))), "Reading")
        frames = (block.carried_frame(self.source.layout) for block in blocks)
        return pd.concat(frames, ignore_index=True)

    def typed_rows(self, positions: Ints) -> pd.DataFrame:
        return self.typed.iloc[self.loaded.rows[positions] - 1].reset_index(drop=True)

    def names(self, positions: Ints, heading: str = "row") -> dict[str, Any]:
        """Columns that give these rows of X their numbers in the file, and their identifiers."""
        names = {heading: self.loaded.rows[positions]}
        if self.id_name is not None:
            names[f"{heading}_id"] = self.typed_rows(positions)[self.id_name]
        return names

    def read_like(self, path: FilePath, schema: Schema, options: ReadOptions) -> pd.DataFrame:
        """Another file's rows. This one settles what that leaves open, such as the date order."""
        width = len(self.source.layout.names)
        # As if a target had followed the last column, which the other file may then lack.
        habits = replace(TableFormat.of(self.loaded, self.X, width, options), width=width + 1)
        kinds = {column.name: column.shown_kind for column in schema.columns}
        return QueryFile(path, kinds, habits.to_json(), options, schema).frame()

    def with_fills(self, filled: pd.DataFrame, output: Path | None) -> Frames:
        """The file with its gaps as `filled` has them, in its own form if `output` allows."""
        table = self._filled_cells(filled)
        records = self.source.records() if self.source.records else None
        if records is None or (output is not None and not records.suit(output)):
            if not str(output).lower().endswith(PARQUET):
                cells = table.select_dtypes(exclude="number").to_numpy().ravel()
                _tell_of_guards(sum(isinstance(c, str) and safe_cell(c) != c for c in cells))
            return table
        by_line = {line: list(map(safe_cell, cells)) for line, cells in records.by_line.items()}
        for name, column in filled.items():
            at, known = table.columns.get_loc(name), column.notna().to_numpy()
            texts = table[name].iloc[self.loaded.rows[known] - 1]
            # What was read as a number, such as -5 €, is no formula.
            texts = texts if column.dtype.kind == "f" else texts.map(safe_cell)
            for line, text in zip(self.loaded.lines[known].tolist(), texts, strict=True):
                by_line[line] += [""] * (table.shape[1] - len(by_line[line]))
                by_line[line][at] = text
        both = chain.from_iterable(map(zip, records.by_line.values(), by_line.values()))
        _tell_of_guards(sum(old != new and safe_cell(old) == new for old, new in both))
        return replace(records, by_line=by_line, encoding=records.encoding if output else "utf-8")

    def _filled_cells(self, filled: pd.DataFrame) -> pd.DataFrame:
        """Each fill is spelt like the rest of its column."""
        result, places = self.typed.copy(), self.loaded.rows - 1
        for name, column in self.X.items():
            gaps = (column.isna() & filled[name].notna()).to_numpy()
            if gaps.any():
                cells = result[name].array
                cells[places[gaps]] = self._spelt(column, filled[name][gaps], cells[places])
                result[name] = cells
        return result

    def _spelt(self, column: pd.Series, values: pd.Series, cells: Any) -> Any:
        present = np.flatnonzero(column.notna())
        if column.dtype.kind == "f" and cells.dtype.kind == "f":
            return values.to_numpy()
        mark = re.escape(self.loaded.layout.decimal or ".")
        plain = re.compile(rf"\s*[-+]?\d*(?:{mark}(\d*))?\s*")
        if column.dtype.kind == "f" and pd.api.types.is_string_dtype(cells.dtype):
            found = [plain.fullmatch(text) for text in cells[present].unique()]
            if all(found):
                decimals = min(max(len(match[1] or "") for match in found if match), _MOST_DECIMALS)
                texts = (f"{round(value, decimals) + 0.0:.{decimals}f}" for value in values)
                return [text.replace(".", self.loaded.layout.decimal or ".") for text in texts]
        # Dates, units and categories have too many spellings: copy the cell of the nearest value.
        return cells[present[nearest(_as_numbers(column)[present], _as_numbers(values))]]


def read_unlabelled(
    path: FilePath,
    options: ReadOptions,
    id_column: str | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    also_keep: Callable[[pd.DataFrame], set[str]] | None = None,
) -> UnlabelledTable:
    """Identifiers are left out of X unless they are in `keep`, or `also_keep` finds them."""
    source = open_source(path, options)
    layout, names = source.layout, source.layout.names
    id_at = None if id_column is None else layout.position(id_column, "--id")
    kept = layout.positions(keep, "--keep")
    aside = {id_at, *layout.positions(drop, "--drop")} - set(kept)
    wanted = [at for at in range(len(names)) if at not in aside]
    if not wanted:
        raise InputError(f"{layout.file} has no column left by which to compare its rows.")
    columns = FileColumns(source, options, wanted)
    loaded = columns.table()
    forced = {names[at] for at in (*kept, *columns.numeric)}
    forced |= also_keep(loaded.frame) if also_keep else set()
    X = loaded.frame.drop(columns=list(left_out_identifiers(loaded.frame, forced, layout.header)))
    return UnlabelledTable(X, None if id_at is None else names[id_at], loaded, source)


def find_readable(X: pd.DataFrame) -> set[str]:
    """All that a model can take, for one that tells identifiers by itself."""
    texts = X.select_dtypes("category")
    return set(X) - {name for name in texts if len(texts[name].cat.categories) > MAX_LEVELS}


def find_names(X: pd.DataFrame) -> set[str]:
    """What says who a row is about, and was not just handed out: words, and codes that repeat."""
    repeated = {name for name in find_readable(X) if not X[name].dropna().is_unique}
    texts = {name: column.cat.categories for name, column in X.select_dtypes("category").items()}
    worded = {name for name in texts if not names_an_identifier(name) and _are_words(texts[name])}
    return repeated | find_phrases(X) | worded


def _are_words(texts: pd.Index) -> bool:
    return 2 * sum(map(bool, map(_WORD_OR_EMAIL.fullmatch, texts))) > len(texts)


def _tell_of_guards(count: int) -> None:
    if count:
        notify(
            f"Changed {counted(count, 'cell')} that a spreadsheet might run: what could be a "
            "formula gains an apostrophe. An output named .parquet keeps every cell as it is."
        )


def _as_numbers(column: pd.Series) -> Floats:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(np.float64)
    return column.to_numpy().astype(np.float64)
