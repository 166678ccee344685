"""Writing tables, a block at a time, so that a spreadsheet or a terminal shows text as text."""

import gzip
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd

from nearkin.atomic import replacing
from nearkin.errors import InputError, import_extra

Frames: TypeAlias = "pd.DataFrame | Iterable[pd.DataFrame] | Records"

# A spreadsheet runs a cell that starts with one of these signs, unless it is a plain number.
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]")
_HARMLESS = re.compile(r"\s*(?:[-+]+|[-+]?(?:\d[\d.,]*+|\.\d+)(?:[eE][-+]?\d+)?%?)\s*")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Semicolons and tabs are quoted too, as some spreadsheets split at them whatever the file has.
_NEEDS_QUOTES = re.compile(r'[,;\t"\n]')
_ROWS_AT_ONCE = 20_000
PARQUET = ".parquet", ".pq"
_ONLY_READ = (
    *(".xlsx", ".xls", ".ods", ".arff", ".json", ".jsonl", ".ndjson", ".zip"),
    *(".sqlite", ".sqlite3", ".db", ".dta", ".sav", ".sas7bdat", ".xpt"),
)


@dataclass(frozen=True)
class Records:
    """All of a text file, with its titles and blank lines, to be written in the form that it had.
    Whoever holds them must see that each is a `safe_cell`."""

    by_line: dict[int, list[str]]
    separator: str
    encoding: str
    line_end: str

    def suit(self, path: Path) -> bool:
        """Whether a file of this name can be expected to have this form."""
        name = path.name.lower().removesuffix(".gz")
        if name.endswith(".csv"):
            return not self.separator.isspace()
        return self.separator == "\t" if name.endswith(".tsv") else not name.endswith(PARQUET)

    def encoded(self) -> bytes:
        # A spreadsheet that splits at another separator must not find a formula behind it.
        unsafe = re.compile(rf'["\n{re.escape(self.separator)}]|[,;\t]{_FORMULA.pattern}')
        lines = []
        for cells in self.by_line.values():
            unseen = len(cells) == 1 or self.separator == " "  # An empty cell would leave no trace.
            fields = (_quoted(c) if unsafe.search(c) or (unseen and not c) else c for c in cells)
            lines.append(self.separator.join(fields) + self.line_end)
        return "".join(lines).encode(self.encoding)


def write_table(frames: Frames, path: str | Path) -> None:
    """Write whole or not at all: Parquet, tab-separated or gzipped by extension, or else CSV."""
    name = Path(path).name.lower()
    if name.removesuffix(".gz").endswith(_ONLY_READ):
        raise InputError(f"Cannot write {path} in that format. Use .csv, .tsv, .gz or .parquet.")
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(path) as file:
        if name.endswith(PARQUET):
            _write_parquet(frames, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
                write_csv(frames, packed, separator)
        else:
            write_csv(frames, file, separator)


def write_csv(frames: Frames, stream: IO[bytes] | gzip.GzipFile, separator: str = ",") -> None:
    """Write UTF-8 with one header line and no index. Numbers keep all their digits."""
    if isinstance(frames, Records):
        stream.write(frames.encoded())
        return
    for number, frame in enumerate(_blocks(frames)):
        if number == 0:
            stream.write(
                f"{separator.join(_field(str(name)) for name in frame.columns)}\n".encode()
            )
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            rows = zip(*(_fields(column) for _, column in part.items()), strict=True)
            # A row of one empty cell would be a blank line, which readers skip.
            stream.write("".join([(separator.join(row) or '""') + "\n" for row in rows]).encode())


def safe_cell(text: str) -> str:
    """Text with control characters spelt out, and an apostrophe before what could be a formula."""
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def _blocks(frames: Any) -> Iterable[pd.DataFrame]:
    return [frames] if isinstance(frames, pd.DataFrame) else frames


def _field(text: str) -> str:
    text = safe_cell(text)
    return _quoted(text) if _NEEDS_QUOTES.search(text) else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _fields(column: pd.Series) -> list[str]:
    if column.dtype == object:
        # Factorising would take 1, 1.0 and True for one value.
        column = column.map(str, na_action="ignore")
    codes, distinct = pd.factorize(column)
    if column.dtype.kind in "biuf":
        texts = list(map(str, distinct.tolist()))
    else:
        texts = [_field(_shown(value)) for value in distinct.tolist()]
    return np.array([*texts, ""], dtype=object)[codes].tolist()


def _shown(value: Any) -> str:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _write_parquet(frames: Frames, file: IO[bytes]) -> None:
    arrow = import_extra("pyarrow", "parquet", "Writing Parquet")
    parquet = import_extra("pyarrow.parquet", "parquet", "Writing Parquet")
    writer = None
    try:
        for frame in _blocks(frames):
            table = arrow.Table.from_pandas(frame, preserve_index=False)
            if writer is None:
                fields = [(one.name, _lasting_type(one.type, arrow)) for one in table.schema]
                writer = parquet.ParquetWriter(file, arrow.schema(fields))
            writer.write_table(table.cast(writer.schema))
    finally:
        if writer is not None:
            writer.close()


def _lasting_type(kind: Any, arrow: Any) -> Any:
    """A type that will also hold later blocks, which may have other categories or fewer gaps."""
    if arrow.types.is_dictionary(kind):
        kind = kind.value_type
    return arrow.large_string() if arrow.types.is_null(kind) else kind
