"""What was inferred about a file, and how its columns and cells are named to users."""

import difflib
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nearkin.arrays import Ints
from nearkin.errors import InputError, notify
from nearkin.io.options import SEPARATORS
from nearkin.limits import MAX_COLUMNS
from nearkin.render.text import quoted, quoted_list
from nearkin.tables.names import match_names, tidy
from nearkin.tables.parsing.cells import Location
from nearkin.tables.parsing.numbers import MARK_NAMES


@dataclass(frozen=True)
class Layout:
    file: str
    format: str
    names: tuple[str, ...] = ()
    header: bool = True
    header_line: int | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: str | None = None  # None while no number has shown it
    lines_above: int = 0  # the data begins after this line
    row_length: int = 0  # cells in a row of data, counting empty ones after the last column
    line_word: str = "row"  # what this kind of file calls the thing that holds one record
    shows_notes: bool = False  # whether a note below the table would differ from its first column

    def where(self, line: int, column: str | None = None) -> str:
        sheet = f", sheet {quoted(self.sheet)}" if self.sheet else ""
        place = f"{self.file}{sheet}, {self.line_word} {line}"
        return place if column is None else f"{place}, column {quoted(column)}"

    def location(self, at: int, lines: Ints) -> Location:
        return Location(self.names[at], lambda row: self.where(int(lines[row]), self.names[at]))

    def describe(self) -> list[tuple[str, str]]:
        """Labelled facts, ready to print."""
        separators = {character: name for name, character in SEPARATORS.items()}
        header = f"{self.line_word} {self.header_line}" if self.header_line else None
        facts = {
            "Format": self.format,
            "Encoding": self.encoding,
            "Separator": separators.get(self.separator or "", self.separator),
            "Sheet": self.sheet,
            "Header": header if self.header else "none (columns are numbered from 1)",
            "Decimal mark": MARK_NAMES.get(self.decimal or ""),
        }
        return [(label, text) for label, text in facts.items() if text]

    def find(self, name: str | None) -> int | None:
        """The position of the column with this name, or else of one that is spelt alike."""
        return match_names([name], self.names, self.file).get(name) if name else None

    def position(self, column: str | int, option: str) -> int:
        """The column that a user means by a name, a position from 1 or "last"."""
        text = str(column).strip()
        if isinstance(column, str) and (found := self.find(text)) is not None:
            return found
        if text.lower() == "last":
            return len(self.names) - 1
        if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        close = difflib.get_close_matches(text, self.names, n=1) if self.header else []
        hint = f" Did you mean {quoted(close[0])}?" if close else ""
        raise InputError(
            f"{option} {quoted(text)} is not a column of {self.file}.{hint} Give a position from "
            f"1 to {len(self.names)}, 'last', or one of the names {quoted_list(self.names, 20)}."
        )

    def positions(self, columns: Iterable[str | int | None], option: str) -> list[int]:
        return list(dict.fromkeys(self.position(one, option) for one in columns if one is not None))

    def refuse_both(self, one: str, given: Iterable[int], other: str, also: Iterable[int]) -> None:
        for at in sorted(set(given) & set(also)):
            name = quoted(self.names[at])
            raise InputError(f"{name} is given to both {one} and {other}. Choose one.")


def unnamed(position: int) -> str:
    return f"column{position + 1}"


def check_width(count: int, place: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{place} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save it with fewer columns, and one row an example."
        )


def column_names(cells: Sequence[str], place: str) -> tuple[str, ...]:
    """Names from a header. A blank one is numbered, and so is a repeat, as pandas does it."""
    check_width(len(cells), place)
    names = [tidy(cell) or unnamed(at) for at, cell in enumerate(cells)]
    taken, repeats, renamed = set(names), Counter[str](), []
    for at, name in enumerate(names):
        if repeats[name]:
            numbered = (f"{name}.{number}" for number in itertools.count(repeats[name]))
            names[at] = next(new for new in numbered if new not in taken)
            taken.add(names[at])
            renamed.append(names[at])
        repeats[name] += 1
    if renamed:
        repeated = quoted_list(name for name in repeats if repeats[name] > 1)
        notify(f"{place} repeats {repeated}. The later columns are called {quoted_list(renamed)}.")
    return tuple(names)
