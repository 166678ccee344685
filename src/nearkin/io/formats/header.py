"""Finding the column names and the first row of data, below titles and above units."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile, zip_longest

from nearkin.errors import InputError, notify
from nearkin.io.formats.asides import reads_as_note
from nearkin.io.formats.source import Expected
from nearkin.io.formats.stacked_header import FILLER, YEAR, continues_names, stacked_names
from nearkin.io.layout import Layout, check_width, column_names, unnamed
from nearkin.io.options import ReadOptions
from nearkin.render.text import quoted
from nearkin.tables.names import name_key, tidy
from nearkin.tables.parsing.dates import is_moment
from nearkin.tables.parsing.kinds import is_value, is_word

_MOST_ABOVE = 60
_MOST_PADDED_CELLS = 2_000_000
_SPOILT_VALUE = re.compile(r"^#\w|(?<!\S)\W?\d[\d.,]*[a-z]*(?!\S)")  # #DIV/0!, about 12, 12kg
_NO_VALUE = re.compile(r"[-–—.]+|unknown|missing|tbd|n\.?d\.?|not \w+", re.IGNORECASE)
_IMPORT_ID = re.compile(r"\{.*ImportId.*\}")  # the third row of a Qualtrics export
_NOTE = re.compile(r"|-+|[(\[].*[)\]]")


@dataclass(frozen=True)
class Row:
    line: int
    last_line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def used(self) -> int:
        """Cells up to the last filled one."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)

    @property
    def is_labelled(self) -> bool:
        """Whether it starts as export details do: `Source: lab`, or `# a comment`."""
        return ": " in f"{self.cells[0]} " or self.cells[0].startswith("# ")


def find_start(rows: list[Row], layout: Layout, options: ReadOptions, expected: Expected) -> Layout:
    """Work out from a file's first rows where its table starts, and what its columns are."""
    for row in rows:
        check_width(row.used, layout.where(row.line))
    rows = [replace(row, cells=[tidy(cell) for cell in row.cells]) for row in rows]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        where = f" below {layout.line_word} {options.skip}" if options.skip else ""
        raise InputError(f"{layout.file} is empty{where}. Give a file that holds a table.")
    preamble = _preamble(rows) if options.skip is None else 0
    rows = rows[preamble:]
    firsts = [reads_as_note(row.cells[0]) for row in rows if any(row.cells[1:])]
    layout = replace(layout, shows_notes=2 * sum(firsts[1:]) < len(firsts[1:]))
    head = _Head(_filled_out(rows), layout)
    header = _header(head, options, expected)
    if header is None:
        return _without_header(head, options, expected, bool(preamble))
    row, last = _names_row(head, header, expected)
    for note in head.rows[last + 1 : head.first_of_data(last + 1)]:
        notify(f"{layout.where(note.line)} holds units or notes, not data, and is skipped.")
        last += 1
    above, below = rows[last].last_line, rows[last + 1 :]
    cells = [""] * _numbers_rows(row, below) + list(row.cells)
    length = _usual_length(below) if below else len(cells)
    used = max([len(cells) - len(row.cells) + row.used] + [one.used for one in below])
    names = column_names(cells[:used], layout.where(row.line))
    # Rows may end in a separator that the header lacks, or the other way round.
    padded = len(names) <= length and all(
        one.used <= len(names) for one in below if len(one.cells) == length
    )
    length = length if padded else len(names)
    return replace(layout, names=names, header_line=row.line, lines_above=above, row_length=length)


def _filled_out(rows: list[Row]) -> list[Row]:
    """The rows, with the empty cells at their ends that some programs leave out."""
    usual = _usual_length(rows)
    at = next(at for at, row in enumerate(rows) if len(row.cells) >= usual)
    length, later = len(rows[at].cells), rows[at + 1 :]
    # A title may be longer than any row, but is followed by names.
    longest = all(len(row.cells) != length for row in later)
    title = longest and all(is_word(cell) for row in later[:1] for cell in row.filled)
    if title or length * len(later) > _MOST_PADDED_CELLS:
        return rows
    filled = [replace(row, cells=[*row.cells, *[""] * (length - len(row.cells))]) for row in later]
    return rows[: at + 1] + filled


def _names_row(head: "_Head", header: int, expected: Expected) -> tuple[Row, int]:
    """The names, joined with the rows above and below that are part of them, and the last row."""
    rows, row, last = head.rows[:200], head.rows[header], header
    for at in range(header + 1, min(header + 3, len(rows))):
        both = replace(row, cells=stacked_names(row.cells, rows[at].cells))
        data = [one.cells for one in rows[at + 1 :]]
        continued = bool(data) and continues_names(row.cells, rows[at].cells, data)
        wanted = expected.count(row.cells) < expected.count(both.cells) == len(expected.names)
        # pandas writes the name of the index below names of several rows.
        index = at > 1 and rows[at].used == 1 and not rows[0].cells[0] and not row.cells[0]
        if not (continued or wanted or index):
            break
        row, last = both, at
        notify(f"{head.layout.where(rows[at].line)} is read as part of the column names.")
    for lower, upper in pairwise(rows[max(header - 2, 0) : header + 1][::-1]):
        titled = not any(upper.cells[1:]) or upper.is_labelled or upper.last_line + 1 < lower.line
        # Names that are all there and all differ need no groups. A merged cell is in both rows.
        own = {name for name, top in zip_longest(row.cells, upper.cells) if name != top}
        own = {name for name in own if name and not FILLER.fullmatch(name)}
        both = replace(upper, cells=stacked_names(upper.cells, row.cells))
        if titled or len(set(both.filled)) <= len(own):
            break
        row = both
    # A frame that pandas read, and so a model that was fitted on it, has the names of one row.
    choices = [row, *rows[max(header - 1, 0) : last + 1]]
    return max(choices, key=lambda one: expected.count(one.cells)), last


def _preamble(rows: list[Row]) -> int:
    """How many rows stand above a blank line, and have not the shape of the table below it."""
    gaps = [later.line > earlier.last_line + 1 for earlier, later in pairwise(rows[:_MOST_ABOVE])]
    count = gaps.index(True) + 1 if any(gaps) else 0
    above, below = rows[:count], rows[count:]
    if len(below) <= count or not all(is_word(row.filled[0]) for row in above):
        return 0
    length = _usual_length(below)
    width = max(row.used for row in below if len(row.cells) == length)
    misfits = [row.used > length or len(row.cells) < width for row in above]
    aside = (misfit or row.is_labelled for misfit, row in zip(misfits, above, strict=True))
    return count if any(misfits) and all(aside) and not _numbers_rows(rows[0], below) else 0


def _header(head: "_Head", options: ReadOptions, expected: Expected) -> int | None:
    if options.header is False:
        return None
    above = head.rows[: _MOST_ABOVE if options.skip is None else 1]
    known = [expected.count(row.cells) for row in above]
    if 2 * max(known) > len(expected.names):
        return known.index(max(known))
    for at, row in enumerate(head.rows[2 : len(above) + 2]):
        if _IMPORT_ID.fullmatch(row.filled[0]):
            return at
    if options.header:
        found = head.header(len(above), sure=True)
        return found if found is not None else next(head.main_rows(len(above)), 0)
    # Words alone cannot show whether they are names, if none is a name that the model has.
    undecided = not head.typed and not max(known) and head.length in expected.widths
    if undecided and _starts_with_data(head.rows, expected):
        return None
    return head.header(len(above), sure=False)


def _starts_with_data(rows: list[Row], expected: Expected) -> bool:
    """The model's categories tell, and otherwise the habit of its training file."""
    familiar = [not expected.categories.isdisjoint(map(name_key, row.filled)) for row in rows[:4]]
    return familiar[0] if any(familiar) else expected.headerless or len(rows) == 1


def _without_header(
    head: "_Head", options: ReadOptions, expected: Expected, titled: bool
) -> Layout:
    first = 0 if options.skip is not None else head.titles()
    titled = titled or first > 0
    if titled:
        notify(f"{head.layout.where(head.rows[first].line)} is the first of data, below a title.")
    used = max(row.used for row in head.rows if len(row.cells) == head.length)
    width = max((one for one in expected.widths if used <= one <= head.length), default=used)
    names, above = tuple(map(unnamed, range(width))), head.rows[first].line - 1 if titled else 0
    return replace(
        head.layout, names=names, header=False, lines_above=above, row_length=head.length
    )


def _usual_length(rows: list[Row]) -> int:
    """The length of row that accounts for most cells, so that short notes do not outvote it."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda length: counts[length] * min(length, 3))


def _numbers_rows(header: Row, below: list[Row]) -> bool:
    """Whether rows start with their own number, for which R writes no cell in the header."""
    return (
        len(below) > 2
        and all(
            len(row.cells) == len(header.cells) + 1 and row.cells[0] == str(number)
            for number, row in enumerate(below, start=1)
        )
        and any(row.cells[-1] for row in below)
    )


def _is_series(cells: list[str]) -> bool:
    """Whether numbers run as column names do: 0, 1, 2 or 2019, 2020, 2021, or wavelengths."""
    try:
        steps = [later - earlier for earlier, later in pairwise(map(float, cells))]
    except ValueError:
        return False
    one_way = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    years = bool(steps) and all(map(YEAR.fullmatch, cells))
    return one_way and (years or len(steps) > 6 or (len(steps) > 1 and len(set(steps)) == 1))


class _Head:
    """The first filled rows of a file. Its later half shows what a row of data looks like."""

    def __init__(self, rows: list[Row], layout: Layout) -> None:
        self.rows, self.layout = rows, layout
        self.length = _usual_length(rows)
        usual = [row for row in rows if len(row.cells) == self.length]
        self.fullest = max(len(row.filled) for row in usual)
        main = [row for row in usual if 2 * len(row.filled) > self.fullest]
        self.body = main[len(main) // 2 :][-40:]
        # The columns of numbers or dates, each with whether it holds plain numbers.
        self.typed: dict[int, bool] = {}
        for at, cells in enumerate(zip(*(row.cells for row in self.body), strict=True)):
            values = set(filter(is_value, cells))
            words = sum(is_word(cell) for cell in cells if cell not in values)
            if 0 < sum(cell in values for cell in cells) >= words:
                self.typed[at] = not is_moment(max(values))

    def main_rows(self, count: int) -> Iterator[int]:
        return (at for at, row in enumerate(self.rows[:count]) if not self._is_slight(row))

    def header(self, count: int, sure: bool) -> int | None:
        """The header among the first `count` rows. `sure` says that the file has one."""
        candidates = []
        for at, row in enumerate(self.rows[:count]):
            if self._could_name(at, sure):
                candidates.append(at)
                if not self.typed and not self._is_slight(row):
                    return at
            elif not self._is_slight(row) and not self._split(row)[0]:
                break
        best = max(candidates, key=lambda at: self._merit(at, candidates[-1]), default=None)
        if best is None or (len(self.rows[best].filled) == 1 and self.fullest > 2):
            return None
        if any(is_value(cell) for cell in self.rows[best].filled) and not sure:
            notify(
                f"{self.layout.where(self.rows[best].line)} is read as column names, though it "
                "holds numbers. If it is data, use --no-header."
            )
        return best

    def titles(self) -> int:
        """How many rows at the top have one word in their first cell, and nothing else."""
        for at, row in enumerate(self.rows[:_MOST_ABOVE]):
            lone_word = row.used == 1 and is_word(row.cells[0]) and not self._recurring(at)
            if not lone_word or self.fullest <= 2:
                return at
        return 0

    def first_of_data(self, at: int) -> int:
        """The first row from this one on that holds no units, questions or other notes."""
        for below, row in enumerate(self.rows[at : at + 2], start=at + 1):
            if _IMPORT_ID.fullmatch(row.filled[0]):
                return below
        notes = takewhile(self._is_units, range(at, min(at + 3, len(self.rows))))
        return at + len(list(notes))

    def _is_units(self, at: int) -> bool:
        words, values, others = self._split(self.rows[at])
        if self.rows[at].filled[:2] == ["(1)", "(2)"]:
            return True
        brief = (word for word in words if word.count(" ") < 3)
        if values or not words or any(map(_SPOILT_VALUE.search, brief)):
            return False
        # A table of Markdown has dashes below its header too, but three or more.
        if all(_NO_VALUE.fullmatch(word) and "---" not in word for word in words):
            return False
        if all(map(_NOTE.fullmatch, others)):
            return len(words) > 1 or any(map(_NOTE.fullmatch, self.rows[at].cells))
        return len(set(words)) > 1 and not self._recurring(at)

    def _is_slight(self, row: Row) -> bool:
        """Whether a row has too little in it to be more than a title or a note."""
        short = len(row.cells) < self.length and len(row.filled) < self.fullest - 1
        return short or 2 * len(row.filled) <= self.fullest or len(row.filled) <= 2 < self.fullest

    def _merit(self, at: int, lowest: int) -> tuple[int, ...]:
        """Names outnumber group names and titles, and no blank line parts them from units."""
        row = self.rows[at]
        joined = self.rows[lowest].line - row.line == lowest - at
        names = {cell for cell in row.filled if not _NOTE.fullmatch(cell)}
        full = len(row.cells) == self.length
        return min(len(names), self.length), full, joined, not row.is_labelled

    def _split(self, row: Row) -> tuple[list[str], list[str], list[str]]:
        """Words and values in the columns of numbers or dates, and the other columns' cells."""
        words, values, others = [], [], []
        for at, cell in enumerate(row.cells):
            if at not in self.typed:
                others.append(cell)
            elif is_word(cell) or (self.typed[at] and is_moment(cell)):  # Jan-24 above amounts
                words.append(cell)
            elif is_value(cell):
                values.append(cell)
        return words, values, others

    def _recurring(self, at: int) -> int:
        """How many of a row's categories appear again further down their columns."""
        below = [row.cells for row in self.rows[at + 1 :] if len(row.cells) == self.length]
        return sum(
            any(cells[column] == cell for cells in below)
            for column, cell in enumerate(self.rows[at].cells[: self.length])
            if cell and column not in self.typed
        )

    def _could_name(self, at: int, sure: bool) -> bool:
        row = self.rows[at]
        words, values, others = self._split(row)
        if not values:
            if words:
                return True
            named = list(filter(None, others))
            varied = 2 * len(set(named)) >= len(named)
            return varied and "?" not in row.cells and 2 * self._recurring(at) < len(named)
        if self._is_slight(row):
            return False
        if _is_series(values) and not self._recurring(at):
            alike = sum(_is_series(self._split(one)[1]) for one in self.body)
            telling = len(values) > 3 or values[0] == "0" or words or any(others)
            if telling and 2 * alike < len(self.body):
                return True
        if words and at == next(self.main_rows(_MOST_ABOVE)) and not self._recurring(at):
            return sure or len(words) > len(values) or self._undecided(row, words[0], values[0])
        return False

    def _undecided(self, row: Row, word: str, value: str) -> bool:
        raise InputError(
            f"{self.layout.where(row.line, unnamed(row.cells.index(word)))}: {quoted(word)} "
            f"suggests column names, but {quoted(value)} suggests data. Say which it is with "
            "--header or --no-header, or pass over it with --skip."
        )
