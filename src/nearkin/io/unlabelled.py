"""A table with no target: its columns to compare rows by, and its cells as they were typed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Floats, Ints
from nearkin.errors import InputError
from nearkin.io.formats.source import Request, Source
from nearkin.io.options import ReadOptions
from nearkin.io.queries import as_written
from nearkin.io.sources import FilePath, data_blocks, open_source
from nearkin.io.tables import FileColumns, LoadedTable
from nearkin.io.training import left_out_identifiers

_MOST_DECIMALS = 12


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
        frames = (
            pd.DataFrame({name: as_written(block.carried[at]) for at, name in enumerate(names)})
            for block in blocks
        )
        return pd.concat(frames, ignore_index=True)

    def typed_rows(self, positions: Ints) -> pd.DataFrame:
        return self.typed.iloc[self.loaded.rows[positions] - 1].reset_index(drop=True)

    def names(self, positions: Ints, heading: str = "row") -> dict[str, Any]:
        """Columns that give these rows of X their numbers in the file, and their identifiers."""
        names = {heading: self.loaded.rows[positions]}
        if self.id_name is not None:
            names[f"{heading}_id"] = self.typed_rows(positions)[self.id_name]
        return names

    def with_fills(self, filled: pd.DataFrame) -> pd.DataFrame:
        """The file's cells, with its gaps as `filled` has them, spelt like the rest."""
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
        return cells[present[_nearest(_as_numbers(column)[present], _as_numbers(values))]]


def read_unlabelled(
    path: FilePath,
    options: ReadOptions,
    id_column: str | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
) -> UnlabelledTable:
    """Identifiers are left out of X unless they are in `keep`."""
    source = open_source(path, options)
    layout, names = source.layout, source.layout.names
    id_at = None if id_column is None else layout.position(id_column, "--id")
    kept = layout.positions(keep, "--keep")
    aside = {id_at, *layout.positions(drop, "--drop")} - set(kept)
    wanted = [at for at in range(len(names)) if at not in aside]
    if not wanted:
        raise InputError(f"{layout.file} has no column left by which to compare its rows.")
    columns = FileColumns(source, options, wanted)
    loaded = columns.table({at: columns.parsed(at) for at in wanted})
    forced = {names[at] for at in (*kept, *columns.numeric)}
    X = loaded.frame.drop(columns=list(left_out_identifiers(loaded.frame, forced, layout.header)))
    return UnlabelledTable(X, None if id_at is None else names[id_at], loaded, source)


def _as_numbers(column: pd.Series) -> Floats:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(np.float64)
    return column.to_numpy().astype(np.float64)


def _nearest(values: Floats, wanted: Floats) -> Ints:
    distinct, first = np.unique(values, return_index=True)
    return first[np.searchsorted(distinct[:-1] / 2 + distinct[1:] / 2, wanted)]
