"""What every format offers: a layout, and the cells of chosen columns in blocks of rows."""

import datetime
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from nearkin.arrays import Bools, Ints
from nearkin.errors import InputError
from nearkin.io.formats.asides import LABEL_COLUMNS, mention_totals, reads_as_note
from nearkin.io.layout import Layout
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_TABLE_CELLS
from nearkin.render.spreadsheet import Records
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.names import name_key
from nearkin.tables.parsing.cells import LARGEST_EXACT, Cells, TextCells

SAMPLE_ROWS = 1_000
BLOCK_CHARACTERS = 2**23
Item = TypeVar("Item")


@dataclass(frozen=True)
class Request:
    columns: Collection[int]
    as_text: Collection[int] = frozenset()  # those of the columns that must come as typed
    carried: Collection[int] = ()  # also wanted as they are stored, to be written out again
    rows: int | None = None  # most rows in a block


@dataclass(frozen=True, eq=False)
class Block:
    cells: Mapping[int, Cells]
    lines: Ints
    bare: Bools  # rows with nothing in any cell
    notes: Bools  # rows that are notes, unless data follows them
    totals: bool = False  # whether some row may hold totals
    carried: Mapping[int, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Any) -> "Block":
        return Block(
            {at: cells[rows] for at, cells in self.cells.items()},
            self.lines[rows],
            self.bare[rows],
            self.notes[rows],
            self.totals,
            {at: cells[rows] for at, cells in self.carried.items()},
        )

    def carried_frame(self, layout: Layout) -> pd.DataFrame:
        columns = {
            layout.names[at]: pd.array(one.as_typed(), "str") if isinstance(one, TextCells) else one
            for at, one in self.carried.items()
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self)))


@dataclass(frozen=True)
class Source:
    layout: Layout
    blocks: Callable[[Request], Iterator[Block]]
    most_rows: int
    categorical: frozenset[int] = frozenset()  # columns that the file itself declares so
    records: Callable[[], Records] | None = None  # of delimited text
    stored: bool = False  # whether each value has a type of its own, so that 007 is text on purpose

    def sample(self, columns: Collection[int]) -> dict[int, TextCells]:
        """The first rows of these columns as text, whatever the size of later blocks."""
        first = next(self.blocks(Request(columns, set(columns), rows=SAMPLE_ROWS)), None)
        found = first.cells if first else {}
        return {
            at: text if isinstance(text := found.get(at), TextCells) else TextCells.of([])
            for at in columns
        }


@dataclass(frozen=True)
class Expected:
    """What a model knows of a file that it is to predict."""

    names: frozenset[str] = frozenset()  # as `name_key` gives them
    widths: frozenset[int] = frozenset()  # that a file with no header may have
    headerless: bool = False  # whether the training file had no header
    categories: frozenset[str] = frozenset()  # the commonest, as `name_key` gives them
    code_page: str | None = None  # the training file's encoding, unless that was Unicode

    def count(self, cells: Iterable[str]) -> int:
        """How many of the model's names are among these cells."""
        return len(self.names.intersection(map(name_key, cells))) if self.names else 0


def block_rows(request: Request, width: int) -> int:
    """Rows in a block: about a million cells, yet enough to repay the work done per column."""
    return request.rows or min(max(1_000_000 // max(width, 1), 200), 100_000)


def batches(items: Iterable[Item], count: int, size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Lists of `count` items, or of fewer where their characters fill a block."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if len(batch) >= count or total >= BLOCK_CHARACTERS:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def spell(value: object) -> str:
    """A stored value as a spreadsheet would show it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):  # Hive and Impala store text without saying that it is text.
        text = value.decode(errors="replace")
        return value.hex() if "\ufffd" in text or "\0" in text else text
    if isinstance(value, list):
        return ", ".join(map(spell, value))
    if value is None or value is pd.NaT or value != value:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def is_note(row: Sequence[Any], layout: Layout) -> bool:
    """Whether a row has only its first cell, and that reads like a remark."""
    lone = layout.shows_notes and not any(spell(cell).strip() for cell in row[1:])
    return lone and reads_as_note(spell(row[0]))


def stored_source(
    layout: Layout,
    rows: Callable[[], Iterable[tuple[int, Sequence[Any]]]],
    most_rows: int,
    categorical: Iterable[int] = (),
    vectors: Collection[int] = (),
) -> Source:
    """The source of a format that gives each row's number, and its values in their own types."""

    def characters(row: tuple[int, Sequence[Any]]) -> int:
        lengths = [len(value) for value in row[1] if type(value) in (str, bytes, list)]
        if max(lengths, default=0) > MAX_CELL_CHARACTERS:
            raise long_cell(layout.where(row[0]))
        return sum(lengths)

    def blocks(request: Request) -> Iterator[Block]:
        def cells(at: int, values: Sequence[Any]) -> Cells:
            if at in vectors:
                return np.fromiter((v and np.array(v, np.float64) for v in values), object)
            types = set(map(type, values))
            long = int in types and any(type(v) is int and abs(v) >= LARGEST_EXACT for v in values)
            if at not in request.as_text and types <= {float, int, type(None)} and not long:
                return np.array(values, dtype=np.float64)
            if layout.decimal == ",":  # A stored number has no points between its thousands.
                values = [spell(v).replace(".", ",") if type(v) is float else v for v in values]
            return TextCells.of(list(map(spell, values)))

        for batch in batches(rows(), block_rows(request, len(layout.names)), characters):
            lines, values = zip(*batch, strict=True)
            with refusing_damage(layout.file, "table", UnicodeError, OverflowError):
                yield block_of_rows(values, lines, layout, request, cells)

    return Source(layout, blocks, most_rows, frozenset(categorical), stored=True)


def block_of_rows(
    rows: Sequence[Sequence[Any]],
    lines: Sequence[int],
    layout: Layout,
    request: Request,
    convert: Callable[[int, Sequence[Any]], Cells],
) -> Block:
    columns = list(zip(*rows, strict=True))
    # Only text and sheets are laid out by people. In other formats every row is a record.
    laid_out = bool(layout.separator or layout.sheet)
    bare = np.array([laid_out and not any(spell(cell).strip() for cell in row) for row in rows])
    labels = (cell for row in rows for cell in row[:LABEL_COLUMNS] if type(cell) is str)
    return Block(
        {at: convert(at, columns[at]) for at in request.columns},
        np.array(lines, dtype=np.int64),
        bare,
        np.array([is_note(row, layout) for row in rows]),
        laid_out and mention_totals(labels),
        {at: TextCells.of([spell(cell) for cell in columns[at]]) for at in request.carried},
    )


@contextmanager
def refusing_damage(file: object, kind: str, *faults: type[Exception]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except faults as error:
        raise InputError(
            f"{file} is a damaged or incomplete {kind} ({quoted(error)}). Fetch or save it again."
        ) from None


def chosen_name(names: list[str], wanted: str | int | None, file: object, what: str) -> str:
    """The sheet, table or file that --sheet means by a name or a position, or else the only one."""
    by_key = {str(at): name for at, name in enumerate(names, start=1)}
    if isinstance(wanted, str):
        by_key |= {name_key(name): name for name in names}
    if wanted in names:
        return str(wanted)
    if not names:
        raise InputError(f"{file} holds no {what}. Give a file that holds a table.")
    if key := by_key.get("1" if wanted is None and len(names) == 1 else name_key(str(wanted or 0))):
        return key
    problem = f"several {what}s" if wanted is None else f"no {what} {quoted(wanted)}"
    raise InputError(
        f"{file} has {problem}. Give --sheet a position from 1, or one of {quoted_list(names, 20)}."
    )


def unknown_format(file: object) -> InputError:
    return InputError(
        f"{file} is not text, and is of an unknown format. Save the table as CSV, JSON, ARFF, "
        "Excel, ODS, Parquet, SQLite, Stata, SPSS or SAS."
    )


def long_cell(place: str) -> InputError:
    return InputError(
        f"{place}: a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or look for a quotation mark that is never closed."
    )


def too_many_cells(file: str, count: float) -> InputError:
    return InputError(
        f"{file} has about {count:,.0f} cells, and the limit for a table held in memory is "
        f"{MAX_TABLE_CELLS:,}. Use a sample of its rows."
    )


def check_unpacked(file: object, size: float, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{file} unpacks to more than the limit of {limit / 2**30:g} GiB. "
            "Split the table into smaller files."
        )
