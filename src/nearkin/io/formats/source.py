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
from nearkin.io.layout import Layout
from nearkin.limits import MAX_CELL_CHARACTERS, MAX_TABLE_CELLS
from nearkin.render.spreadsheet import Records
from nearkin.render.text import quoted
from nearkin.tables.names import name_key
from nearkin.tables.parsing.cells import Cells, TextCells

SAMPLE_ROWS = 1_000
BLOCK_CHARACTERS = 2**23
LARGEST_EXACT = 2**53  # a float cannot tell larger whole numbers from their neighbours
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
    totals: bool = False  # whether the last filled row looks like the totals of those above
    carried: Mapping[int, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Any) -> "Block":
        return Block(
            {at: cells[rows] for at, cells in self.cells.items()},
            self.lines[rows],
            self.bare[rows],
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


def is_totals(cells: Iterable[object]) -> bool:
    """Whether the only word in a row is its first cell, and says that the row adds up others."""
    filled = (word for word in (spell(cell).strip() for cell in cells) if word)
    if next(filled, "").lower().rstrip(":") not in ("total", "totals", "grand total", "sum"):
        return False
    figures = list(filled)
    return bool(figures) and not any(word[0].isalpha() for word in figures)


def stored_source(
    layout: Layout,
    rows: Callable[[], Iterable[tuple[int, Sequence[Any]]]],
    most_rows: int,
    categorical: Iterable[int] = (),
) -> Source:
    """The source of a format that gives each row's number, and its values in their own types."""

    def characters(row: tuple[int, Sequence[Any]]) -> int:
        lengths = [len(value) for value in row[1] if type(value) in (str, bytes, list)]
        if max(lengths, default=0) > MAX_CELL_CHARACTERS:
            raise long_cell(layout.where(row[0]))
        return sum(lengths)

    def blocks(request: Request) -> Iterator[Block]:
        def cells(at: int, values: Sequence[Any]) -> Cells:
            if at not in request.as_text and {float, type(None)}.issuperset(map(type, values)):
                return np.array(values, dtype=np.float64)
            if layout.decimal == ",":  # A stored number has no points between its thousands.
                values = [spell(v).replace(".", ",") if type(v) is float else v for v in values]
            return TextCells.of(list(map(spell, values)))

        for batch in batches(rows(), block_rows(request, len(layout.names)), characters):
            lines, values = zip(*batch, strict=True)
            yield block_of_rows(values, lines, request, cells)

    return Source(layout, blocks, most_rows, frozenset(categorical))


def block_of_rows(
    rows: Sequence[Sequence[Any]],
    lines: Sequence[int],
    request: Request,
    convert: Callable[[int, Sequence[Any]], Cells],
) -> Block:
    columns = list(zip(*rows, strict=True))
    bare = np.array([not any(spell(cell).strip() for cell in row) for row in rows])
    return Block(
        {at: convert(at, columns[at]) for at in request.columns},
        np.array(lines, dtype=np.int64),
        bare,
        any(is_totals(rows[last]) for last in np.flatnonzero(~bare)[-1:]),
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


def too_large(file: str, limit: int) -> InputError:
    return InputError(
        f"{file} unpacks to more than the limit of {limit / 2**30:g} GiB. "
        "Split the table into smaller files."
    )
