"""The rows of a request, read as those of a JSON file are."""

import re
from dataclasses import replace
from itertools import chain, compress
from math import isinf, isnan
from typing import Any

import numpy as np
import pandas as pd

from nearkin.arrays import Ints
from nearkin.errors import InputError
from nearkin.estimators.fitted import FittedModel
from nearkin.io.formats.json_file import flat, is_vector
from nearkin.io.formats.source import stored_source
from nearkin.io.layout import Layout
from nearkin.io.queries import QueryFile
from nearkin.io.table_format import TableFormat
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.names import match_names
from nearkin.tables.parsing.cells import Location
from nearkin.tables.vectors import VECTOR

Record = dict[str, Any]
Rows = list[list[Any]]

_FROM_ZERO = re.compile(r"^Row (\d+) \(counting from 0\)")


def _from_one(found: re.Match[str]) -> str:
    return f"Row {int(found[1]) + 1}"


class _RequestLayout(Layout):
    """Its messages name no file, and none of the commands' options."""

    def where(self, line: int, column: str | None = None) -> str:
        return f"Row {line}" if column is None else f"Row {line}, column {quoted(column)}"

    def location(self, at: int, lines: Ints) -> Location:
        advice = "Write numbers like 1234.5 and dates like 2024-01-31, or leave the cell empty."
        return replace(super().location(at, lines), advice=advice)


class RowReader:
    """Each request is read alone, since a cell's reading may depend on those beside it."""

    def __init__(self, model: FittedModel) -> None:
        self._schema, self._stored = model.schema_, getattr(model, "table_format_", None)
        self._used = {column.name: column for column in model.schema_.used}
        self._training = model.training_rows()
        self._expected = list(
            compress(model.schema_.used, self._training.examples.complete_columns)
        )
        trained = TableFormat.from_json(self._stored)
        percentages = {name for name, unit in trained.units.items() if unit == "%"}
        self._never_plain = self._used.keys() if trained.missing else percentages
        self._names = pd.Index(self._schema.names, dtype=object)

    def read(self, records: list[Record]) -> Rows:
        """Plain numbers and known categories need no reading, which is most of a row's cost."""
        records = [self._named(record, number) for number, record in enumerate(records, 1)]
        odd = {n for r in records for n, c in self._used.items() if isinf(c.plain_cell(r[n]))}
        unread = [name for name in self._used if name in odd or name in self._never_plain]
        if unread:
            for name, cells in self._parsed(records, unread).items():
                for record, cell in zip(records, cells.tolist(), strict=True):
                    record[name] = cell
        rows = [list(map(record.get, self._schema.names)) for record in records]
        # A refusal or a notice must reach this request, and none served with it.
        if unread or any(isnan(c.plain_cell(r[c.name])) for r in records for c in self._expected):
            try:
                self._training.queries(self.frame(rows))
            except InputError as error:
                raise InputError(_FROM_ZERO.sub(_from_one, str(error))) from None
        return rows

    def frame(self, rows: Rows) -> pd.DataFrame:
        cells = np.fromiter(chain.from_iterable(rows), object).reshape(len(rows), -1)
        return pd.DataFrame(cells, columns=self._names, dtype=object, copy=False)

    def _named(self, record: Record, number: int) -> Record:
        """A copy, under the model's names. A key that is absent is more likely misspelt than not
        known, so it is refused."""
        if record.keys() >= self._used.keys():
            return dict(record)
        cells = dict(flat(record))
        found = match_names(list(self._used), list(cells), f"Row {number}")
        given = list(cells.values())
        if absent := [name for name in self._used if name not in found]:
            raise InputError(
                f"Row {number} lacks the column {quoted_list(absent)}. Give null for a cell that "
                "is not known."
            )
        return {name: given[at] for name, at in found.items()}

    def _parsed(self, records: list[Record], names: list[str]) -> pd.DataFrame:
        kinds = {name: self._used[name].shown_kind for name in names}
        layout = _RequestLayout("The request", "JSON", tuple(names), decimal=".")
        rows = [(number, [one[name] for name in names]) for number, one in enumerate(records, 1)]
        for number, cells in rows:
            for name, cell in zip(names, cells, strict=True):
                fits = is_vector(cell) if kinds[name] == VECTOR else type(cell) not in (list, dict)
                if not fits and cell is not None:
                    raise InputError(f"{layout.where(number, name)}: give one {kinds[name]}.")
        vectors = [at for at, name in enumerate(names) if kinds[name] == VECTOR]
        source = stored_source(layout, lambda: rows, len(rows), vectors=vectors)
        return QueryFile(source, kinds, self._stored, schema=self._schema).frame()
